"""`assay record`: what it keeps of a job, and that the job does not notice."""

import json
import signal

import pytest
from conftest import wait_until
from recording import JOBS, SCHEMA, argument, calls_of, put_python_on_path, record, shares_of

# Its optimizer only has the range that PyTorch's have, since importing those takes seconds.
LOOP = """
import os, sys, torch
torch.manual_seed(0)
secret_layer = torch.nn.Sequential(torch.nn.Linear(24, 40), torch.nn.Dropout(), torch.nn.GELU())
def step(number):
    with torch.autocast("cpu"):
        loss = secret_layer(torch.randn(6, 24)).float().square().mean()
    loss.backward()
    with torch.autograd.profiler.record_function("Optimizer.step#Plain.step"), torch.no_grad():
        for parameter in secret_layer.parameters():
            parameter.add_(parameter.grad, alpha=-0.01 / (number + 1))
            parameter.grad = None
    print(number, loss.item().hex())
"""


@pytest.fixture
def job(assay):
    return put_python_on_path(assay)


def test_a_job_gives_the_same_bits_and_each_call_is_kept_once(job):
    done = record(job, LOOP + "for number in range(5): step(number)\nprint(sys.argv)")
    assert (done.returncode, done.stdout) == (0, job.shell("python job.py").stdout)
    workload = done.workload
    SCHEMA.validate(workload)
    assert (workload["steps"], workload["partial"], workload["unseen"]) == (5, False, {})

    (forward,) = calls_of(workload, "aten::addmm")
    weight = argument(forward, "mat2")["tensor"]
    assert (weight["dtype"], weight["shape"], weight["strides"]) == ("bf16", [24, 40], [1, 24])
    assert 0.1 < weight["statistics"]["deviation"] < 0.14
    assert forward["count"] == 5
    # The learning rate differs from step to step, and that makes no further call.
    assert [call["count"] for call in calls_of(workload, "aten::add_.Tensor")] == [5, 5]
    order = [workload["calls"][place]["operator"] for place in workload["step"]]
    assert order.index("aten::addmm") < order.index("aten::gelu_backward") < len(order) - 2
    assert not {"aten::linear", "aten::t", "aten::uniform_"} & set(order)

    text = (job.folder / "job.workload").read_text()
    assert not [word for word in ("secret", "job.py", str(job.folder), "bytes") if word in text]
    listed = job("list", "--workload", "job.workload").stdout
    assert "It holds no tensor's values." in listed
    assert "mat2=bf16[24, 40] strides [1, 24]" in listed


def test_steps_end_the_job_before_its_clean_up_and_keep_its_output(job):
    script = LOOP + "try:\n  for number in range(9): step(number)\nfinally: open('saved', 'w')"
    done = record(job, script, "--steps", 3)
    assert (done.returncode, done.workload["steps"], done.workload["partial"]) == (0, 3, False)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["0", "1"]
    assert not (job.folder / "saved").exists()


def test_steps_end_a_script_around_the_job_too_and_take_in_every_optimizer(job):
    (job.folder / "job.py").write_text("""
import torch
models = [torch.nn.Linear(3, width) for width in (5, 7)]
optimizers = [torch.optim.SGD(model.parameters()) for model in models]
while True:
    for model, optimizer in zip(models, optimizers):
        model(torch.randn(2, 3)).sum().backward()
        optimizer.step()
""")
    done = job("record", "--out", "w", "--steps", 3, "--", "sh", "-c", "python job.py; touch next")
    assert (done.returncode, (job.folder / "next").exists()) == (0, False)
    workload = json.loads((job.folder / "w").read_text())
    step = [workload["calls"][place] for place in workload["step"]]
    assert [own["results"][0]["shape"] for own in step if own["operator"] == "aten::addmm"] == [
        [2, 7],
        [2, 5],
    ]


@pytest.mark.parametrize(
    ("ending", "code"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 11)", -signal.SIGSEGV)]
)
def test_a_job_that_fails_passes_on_its_ending_and_leaves_a_partial_recording(job, ending, code):
    done = record(job, f"{LOOP}step(0)\ntorch.ones(77).cos()\n{ending}")
    assert (done.returncode, done.workload["partial"]) == (code, True)
    assert "the recording is partial" in done.stderr
    assert calls_of(done.workload, "aten::cos")
    reports = job.run("--workload", "job.workload")
    assert reports.verdict == "pass", reports.text
    assert "its recording is partial" in reports.text


def test_a_step_that_throws_is_no_step(job):
    script = """
import torch
weight = torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([weight])
optimizer.step(lambda: weight.cos().sum().backward())
optimizer.step(lambda: weight.tan() + 1 / 0)
"""
    done = record(job, script, "--steps", 2)
    assert (done.returncode, done.workload["steps"], done.workload["partial"]) == (1, 1, True)
    assert "ZeroDivisionError" in done.stderr


def test_a_signal_reaches_the_job(job):
    handles = "import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(42))"
    (job.folder / "job.py").write_text(f"{LOOP}{handles}\nstep(0)\nopen('up', 'w')\nsignal.pause()")
    with job.start("record", "--out", "job.workload", "--", "python", "job.py") as process:
        job.wait_for_file("up")
        process.terminate()
        wait_until(lambda: process.poll() is not None, "the job has ended")
    assert process.returncode == 42
    assert json.loads((job.folder / "job.workload").read_text())["partial"]


def test_recording_nothing_is_an_error_that_keeps_an_earlier_file(job):
    (job.folder / "job.workload").write_text("{}")
    done = record(job, "print('no torch')")
    assert (done.returncode, done.stdout, done.workload) == (3, "no torch\n", {})
    assert "nothing was recorded" in done.stderr
    assert record(job, "raise SystemExit(5)").returncode == 5


def test_the_jobs_words_and_its_own_sitecustomize_are_left_alone(job):
    (job.folder / "own").mkdir()
    (job.folder / "own/sitecustomize.py").write_text("MARK = 1")
    script = "import sitecustomize, sys; print(sitecustomize.MARK, sys.argv[1:])"
    words = ["--out", "", "[a,b]", "--", "--steps"]
    done = job(
        *("record", "--out", "w", "--", "python", "-c", script, *words), env={"PYTHONPATH": "own"}
    )
    assert done.stdout == f"1 {words}\n"


def test_another_torch_is_refused_before_the_job_runs(job):
    (job.folder / "torch").mkdir()
    (job.folder / "torch/__init__.py").write_text("__version__ = '1.13.1+cpu'")
    done = record(job, "import torch; print('ran')")
    assert (done.returncode, done.stdout) == (3, "")
    assert "the job has torch 1.13.1+cpu, but this assay was built for" in done.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("-- true", "needs --out"),
        ("--out w", "needs a job"),
        ("--out w python train.py", "the job goes after --"),
        ("--out no/such/w -- true", "no folder that you may write to"),
        ("--out . -- true", "must be a regular file"),
        ("--out w --steps 0 -- true", "--steps must be"),
        ("--out w --filter x -- true", "requires --tensors"),
        ("--out w -- no-such-program", "cannot run no-such-program"),
    ],
)
def test_a_bad_command_line_runs_nothing(assay, words, complaint):
    done = assay("record", *words.split())
    assert done.returncode == 2
    assert complaint in done.stderr


def test_it_says_what_it_could_not_see_and_keeps_those_names_out_of_the_file(job):
    script = """
import torch
torch.library.define("acme::twice", "(Tensor x) -> Tensor")
torch.library.impl("acme::twice", "cpu", lambda x: x.tanh())
class AcmeKernel(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.sin())
    backward = staticmethod(lambda ctx, g: g)
x = torch.randn(5, requires_grad=True)
torch.ops.acme.twice(x.detach())
AcmeKernel.apply(x).sum().backward()
x.detach().to_sparse() * 2
torch.compile(lambda t: t.exp(), backend="eager")(x)
torch.empty(3, device="meta").erf()
try:
    torch.ones(2, 3).mm(torch.ones(4, 5))
except RuntimeError:
    pass
"""
    done = record(job, script)
    assert done.workload["unseen"] == {
        "compiled_regions": 1,
        "custom_functions": 1,
        "custom_operators": 1,
        "unsupported_calls": 2,
    }
    assert "acme::twice, AcmeKernel" in done.stderr
    assert "acme" not in json.dumps(done.workload).lower()
    operators = {call["operator"] for call in done.workload["calls"]}
    assert {"aten::tanh", "aten::sin", "aten::exp"} <= operators
    assert not {"aten::erf", "aten::mm"} & operators
    reports = job.run("--workload", "job.workload")
    assert reports.verdict == "pass", reports.text
    assert "in the job, 1 run of compiled regions" in reports.text


def test_real_values_show_a_fault_that_generated_ones_miss(job):
    """The fault strikes one value of bf16."""
    script = """
import torch
x = torch.randn(3000).bfloat16()
x[1234] = -float.fromhex("0x1.36p-40")
torch.nn.functional.silu(x), x.tanh(), x.sigmoid(), torch.zeros(2**24 + 1).neg()
"""
    replay = ["--workload", "job.workload", "--inject", "operators.silu_is_wrong_at_one_value"]
    record(job, script)
    assert job.run(*replay).verdict == "pass"
    done = record(job, script, "--tensors")
    assert done.workload["unseen"] == {"values_over_the_limit": 1}
    assert "REAL VALUES" in job("list", "--workload", "job.workload").stdout
    (failure,) = (case for case in job.run(*replay).cases if case["status"] == "fail")
    assert "the worst is at [1234]" in failure["message"]
    only = record(job, script, "--tensors", "--filter", failure["id"]).workload
    assert json.dumps(only).count('"bytes"') == 1


def expect_clean_replay(assay, least_time=0.95):
    reports = assay.run("--workload", "job.workload")
    assert reports.verdict == "pass", reports.text
    assert shares_of(reports)["derived"]["time"] > least_time, reports.text
    return reports


def test_lightning_on_two_ranks(job):
    done = job(
        *("record", "--out", "job.workload", "--steps", 2, "--"),
        *("python", JOBS / "lightning_resnet.py", 16, 2),
    )
    assert done.returncode == 0, done.stderr
    workload = json.loads((job.folder / "job.workload").read_text())
    assert (workload["processes"], workload["steps"], workload["partial"]) == (2, 2, False)
    assert calls_of(workload, "c10d::all_reduce")[0]["group"]["size"] == 2
    expect_clean_replay(job)


def test_fsdp2_under_torchrun(job):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    done = record(job, JOBS / "fsdp.py", "--steps", 2, words=torchrun)
    assert (done.returncode, done.workload["processes"]) == (0, 2), done.stderr
    assert done.workload["unseen"] == {}
    ranks = {
        case["id"].split("/")[0]: case["devices"]
        for case in expect_clean_replay(job).cases
        if case["status"] == "pass" and len(case["devices"]) > 1
    }
    assert {"workload.all_gather_into_tensor", "workload.reduce_scatter_tensor"} <= ranks.keys()


def test_many_kinds_of_call_raise_no_false_alarm_and_every_derived_check_can_fail(job):
    assert record(job, JOBS / "assorted.py").returncode == 0
    reports = expect_clean_replay(job, least_time=0.5)
    assert all(share["distinct"] > 0 for share in shares_of(reports).values())

    fault = ["--inject", "workload.last_elements_are_wrong", "--strict"]
    struck = [
        case
        for case in job.run("--workload", "job.workload", *fault, filters=["*/fp32/*"]).cases
        if case.get("injected") and case["call"]["bound"] == "derived"
    ]
    assert len({case["id"].split("/")[0] for case in struck}) > 40
    assert [case["id"] for case in struck if case["status"] == "pass"] == []
    checks = {name for case in struck for name in case["signature"]}
    assert checks >= {f"gradient of {name}" for name in ("input", "weight", "bias", "self")}
    assert checks >= {f"gradient of {name} by flash" for name in ("query", "key", "value")}
