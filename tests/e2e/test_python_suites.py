"""The Python suites: what they find, and what becomes of them without their tools."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import ROOT, is_sanitized, needs

QUICK = "recompute.layer/reentrant/dropout/32_true"
COMPILED = "compile.dynamic_shapes/inductor"
LIGHTNING = "lightning.accelerator"
NATIVE = "basics.allocation"
POLICY = ROOT / "examples/policies/python-stack.json"
SUITES = [
    "compile",
    "recompute",
    "sharding",
    "tensor_parallel",
    "pipeline",
    "checkpoint",
    "lightning",
]


@pytest.fixture
def stack(assay):
    """With a temporary folder of its own, which every run must leave empty."""
    needs(is_sanitized())
    found = json.loads(assay("probe", "--json", "--backend", "cpu").stdout)["python"]
    needs("; ".join(found["lacks"].values()))
    assay.python = found["program"]
    temporary = assay.folder / "tmp"
    temporary.mkdir()
    assay.env |= {"TMPDIR": str(temporary), "PYTHONPATH": str(assay.folder / "modules")}
    yield assay
    assert list(temporary.iterdir()) == []


def write(assay, name, text):
    path = assay.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def expect_lack(reports, case_id, name, words):
    assert (reports.verdict, reports.case(NATIVE)["status"]) == ("pass", "pass"), reports.text
    assert reports.case(case_id)["status"] == "skip"
    assert words in reports.case(case_id)["message"]
    lines = reports.json["summary"]["not_tested"]
    assert any(line.startswith(f"the cases that need {name}: ") and words in line for line in lines)


def test_smoke_has_no_python_and_standard_has_every_suite(assay):
    def suites(level):
        cases = json.loads(assay("list", "--json", "--backend", "sim", "--level", level).stdout)
        return {case["id"].split(".")[0] for case in cases if "Python" in case["requires"]}

    assert (suites("smoke"), suites("standard")) == (set(), set(SUITES))
    assert "python" not in assay.run(filters=[NATIVE]).json["machine"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo broken; exit 1", "does not run: broken"),
        ("exec sleep 600", "hung: no answer within 2 s"),
    ],
)
def test_a_python_that_does_not_run_costs_only_its_cases(assay, script, words):
    env = {"ASSAY_PYTHON": write(assay, "python", f"#!/bin/sh\n{script}\n")}
    reports = assay.run("--probe-timeout", 2, filters=[NATIVE, QUICK], env=env)
    expect_lack(reports, QUICK, "Python", words)
    assert "ASSAY_PYTHON" in reports.case(QUICK)["message"]


def test_a_policy_can_require_them(assay):
    filters = [NATIVE, "compile.model", "recompute.model", "lightning.converges"]
    reports = assay.run("--policy", POLICY, filters=filters, env={"ASSAY_PYTHON": "/bin/false"})
    assert reports.verdict == "fail"
    assert "compile.model/* must pass, but" in reports.text


def test_another_torch_is_not_used(stack):
    write(stack, "modules/torch/__init__.py", "")
    expect_lack(stack.run(filters=[NATIVE, QUICK]), QUICK, "Python", "but assay was built for")


def test_a_torch_that_crashes_as_it_loads_costs_only_its_cases(stack):
    write(stack, "modules/typing_extensions.py", "import os; os.write(2, b'rotten'); os.abort()")
    expect_lack(stack.run(filters=[NATIVE, QUICK]), QUICK, "Python", "rotten")


def test_a_lightning_that_crashes_as_it_loads_costs_no_other_suite(stack):
    write(stack, "modules/lightning/__init__.py", "import os; os.abort()")
    reports = stack.run(filters=[NATIVE, QUICK, LIGHTNING])
    assert reports.case(QUICK)["status"] == "pass"
    expect_lack(reports, LIGHTNING, "Lightning", "it cannot be imported")


def test_an_old_lightning_and_no_compiler_are_named_with_their_remedies(stack):
    write(stack, "modules/lightning-1.9.0.dist-info/METADATA", "Name: lightning\nVersion: 1.9.0\n")
    reports = stack.run(filters=[NATIVE, QUICK, LIGHTNING, COMPILED], env={"CXX": "absent++"})
    expect_lack(reports, LIGHTNING, "Lightning", "1.9.0 is too old; run ")
    expect_lack(reports, COMPILED, "Inductor", "there is no compiler absent++; install g++")
    assert reports.case(QUICK)["status"] == "pass"


def test_a_temporary_folder_that_inductor_cannot_use_is_named(stack):
    (stack.folder / "my files").mkdir()
    reports = stack.run(filters=[NATIVE, COMPILED], env={"TMPDIR": str(stack.folder / "my files")})
    expect_lack(reports, COMPILED, "Inductor", "set TMPDIR")


def test_lightning_takes_nothing_from_the_users_job(stack):
    write(stack, "hpc_ckpt_1.ckpt", "of another model")
    env = {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "train", "LT_PRECISION": "64-true"}
    filters = ["lightning.multiple_optimizers", "lightning.keeps_custom_plugins/fabric"]
    reports = stack.run("--launcher", "none", filters=filters, env=env)
    assert set(reports.statuses().values()) == {"pass"}, reports.text


def test_a_compiler_that_hangs_on_a_kernel_costs_only_its_case(stack):
    hangs = 'case "$*" in */inductor/*) exec sleep 600;; esac'
    script = f'#!/bin/sh\n{hangs}\nexec {shutil.which("g++")} "$@"\n'
    env = {"CXX": write(stack, "g++", script)}
    reports = stack.run("--timeout", 5, filters=[NATIVE, QUICK, COMPILED], env=env)
    assert reports.statuses() == {NATIVE: "pass", QUICK: "pass", COMPILED: "timeout"}
    assert reports.json["hardware"] != "faulty"
    assert "cpp_builder.py" in reports.case(COMPILED)["ranks"][0]["output"]


def test_torch_is_imported_once_and_the_users_settings_and_caches_are_left_out(stack):
    log, cache = stack.folder / "imports", stack.folder / "cache"
    hook = "lambda event, what: event == 'import' and what[0] == 'torch._C' and note()"
    write(
        stack,
        "modules/sitecustomize.py",
        f"import os, sys\ndef note(): open({str(log)!r}, 'a').write(f'{{os.getpid()}} ')\n"
        f"sys.addaudithook({hook})",
    )
    env = {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TORCH_COMPILE_DISABLE": "1"}
    filters = ["compile.memory_budget/aot_eager/1", "sharding.clips/*/2", LIGHTNING]
    reports = stack.run(filters=filters, env=env)
    assert set(reports.statuses().values()) == {"pass"}, reports.text
    assert reports.json["run"]["group_starts"] >= 4
    assert len(set(log.read_text().split())) == 1
    assert not cache.exists()


def test_a_failing_program_is_shrunk_and_its_stage_is_named(stack):
    options = ["--inject", "compile.autograd_ignores_a_roll"]
    (case,) = stack.run(*options, filters=["compile.idioms/aot_eager/updates"]).cases
    assert (case["status"], case["signature"]) == ("fail", ["v2 after roll"])
    program = "def program(a, b, unique, repeated):\n    v2 = a.roll(1, 0)\n    return {'v2': v2}\n"
    assert program in case["message"]
    assert "The fault is in AOTAutograd" in case["message"]


def with_spoilt_graphs(stack, statement):
    """The statement runs for each roll in a graph of aot_eager, which has the operators `names`."""
    plugin = f"""
import torch._dynamo.backends.debugging as debugging
real = debugging.boxed_nop
def spoilt(module, inputs):
    names = [str(node.target) for node in module.graph.nodes]
    for node in module.graph.nodes:
        if str(node.target) == "aten.roll.default":
            {statement}
    module.recompile()
    return real(module, inputs)
debugging.boxed_nop = spoilt
def assay_plugin(registry): registry.add_case("spoiler.unused", print)
"""
    write(stack, "modules/spoiler.py", plugin)
    options = ["--plugin", "python:spoiler"]
    env = {"ASSAY_PYTHON": stack.python, "TORCHINDUCTOR_CACHE_DIR": str(stack.folder / "cache")}
    (case,) = stack.run(*options, filters=["compile.idioms/aot_eager/updates"], env=env).cases
    return case


def test_a_program_for_which_the_compiler_throws_is_shrunk(stack):
    case = with_spoilt_graphs(stack, "raise KeyError('roll')")
    assert (case["status"], case["signature"]) == ("fail", ["KeyError after roll"])
    assert "repeated):\n    v2 = a.roll(1, 0)\n    return" in case["message"]
    assert "The fault is in AOTAutograd" in case["message"]


def test_a_fault_that_needs_another_program_in_the_graph_is_printed_with_it(stack):
    case = with_spoilt_graphs(stack, "'aten.t.default' in names and node.update_arg(1, [0])")
    assert case["signature"] == ["v2 after index_add_ roll"]
    other = "# (4, 11): a.t()[1].mul_(3); a[1].add_(b[0])"
    assert (
        f"number 1 in one graph with these, each on inputs of its own:\n{other}\nunique"
        in (case["message"])
    )


def test_many_gathers_in_flight_do_not_corrupt_the_heap(stack):
    """With Gloo's two threads, this crashes almost at once."""
    script = """
import gloo_threads, torch, torch.distributed as dist
gloo_threads.limit()
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
group, one = dist.new_group([0]), torch.ones(1)
for _ in range(100):
    for work in [group.allgather_coalesced([[one + 1]], [one]) for _ in range(200)]:
        work.wait()
print(group._get_backend(one.device).options._threads)
"""
    env = {"PYTHONPATH": str(ROOT / "harness/torch/python"), "GLOO_SOCKET_IFNAME": "lo"}
    command = [stack.python, "-B", "-c", script]
    assert subprocess.check_output(command, env=os.environ | env).split()[-1] == b"1"


def test_two_ranks_run_in_process(stack):
    done = stack("run", "--backend", "cpu", "--in-process", "--filter", "sharding.clips/fsdp/2")
    assert (done.returncode, done.stdout.count("pass sharding.clips")) == (0, 2), done.stderr


@pytest.mark.wheel
@pytest.mark.skipif("ASSAY_EXPECT_CUDA_BUILD" not in os.environ, reason="needs PyPI's torch 2.11")
def test_the_suites_find_the_defects_and_hazards_of_the_release(stack):
    kinds = ["compile.idioms/inductor/*", "compile.memory_budget/aot_eager/*", "checkpoint.saving*"]
    kinds += ["tensor_parallel.operators/losses/*", "tensor_parallel.writes*", "recompute.*"]
    reports = stack.run(filters=kinds)
    assert reports.verdict == "pass", reports.text
    listed = json.loads((ROOT / "suites/defects/known-defects.json").read_text())
    in_python = {entry["id"] for entry in listed if entry["cases"][0].split(".")[0] in SUITES}
    only_at_deep = {e["id"] for e in listed if e["cases"][0].startswith("compile.generated/")}
    fixed = {e["id"] for e in listed if e.get("max_torch") == "2.11"}
    found = {e["id"] for e in reports.json["defects"] if e["present"]}
    assert found == in_python - only_at_deep - fixed
    assert {case["id"].split("/")[0] for case in reports.cases if "hazard" in case} == {
        "recompute.running_statistics",
        "tensor_parallel.writes_through_a_slice",
    }
