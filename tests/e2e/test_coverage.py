"""No decision passes without the evidence for it."""

import copy
import json
import resource
import shutil

import pytest
from conftest import Assay, is_sanitized, needs
from saved import SIMULATED, edit_cases, put, real_report, save, text_on

pytest_plugins = ["saved"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Folders of real reports, by name."""
    program = Assay(tmp_path_factory.mktemp("made"))
    cpu = ("--backend", "cpu", "--level", "smoke")
    for name, options in {
        "smoke": cpu,
        "connector": (*cpu, "--filter", "connector.*"),
        "others": (*cpu, "--exclude", "connector.*"),
        "copy": (*cpu, "--filter", "basics.copy"),
        "failing": (
            *cpu,
            "--filter",
            "accelerator.*",
            "--inject",
            "accelerator.multiply_flips_low_bit",
        ),
        "skipped": (*cpu, "--devices", 1, "--filter", "basics.rendezvous"),
        "unusable": ("--backend", "hpu"),
    }.items():
        assert program("run", *options, "--out", name).returncode != 2
    return program.folder


def gate(assay, *words, policy=None):
    return assay("gate", "--policy", save(assay.folder / "p.json", policy or {}), *words)


def outliers(assay, *options):
    done = assay("fleet", "pool", "--json", *options)
    found = [(entry["host"], entry["kind"]) for entry in json.loads(done.stdout)["outliers"]]
    assert done.returncode == (1 if found else 0)
    return sorted(set(found))


def fill_pool(assay, made, names):
    for number, name in enumerate(names):
        put(assay.folder / f"pool/n{number}/report.json", text_on(f"n{number}", made / name))


def test_a_report_that_lost_its_cases_is_damaged(assay, made):
    lines = (made / "smoke/report.json").read_text().splitlines(keepends=True)
    first = lines.index('  "cases": [\n') + 1
    report = put(assay.folder / "pool/n1/report.json", "".join(lines[:first] + lines[-6:]))
    assert len(json.loads(report.read_text())["cases"]) == 4
    for done in (gate(assay, report), assay("compare", made / "smoke", report)):
        assert done.returncode == 2
        assert "the cases and the summary disagree" in done.stderr
    assert outliers(assay) == [("n1", "damaged_report")]
    assert assay("merge", "pool").returncode == 3


def test_a_report_whose_summary_was_adjusted_still_falls_short_of_its_plan(assay, made):
    report = json.loads((made / "smoke/report.json").read_text())
    plan = copy.deepcopy(report["run"]["plan"])
    report["cases"] = [case for case in report["cases"] if "conv" not in case["id"]]
    save(assay.folder / "r.json", report)
    report["run"]["plan"] = plan
    done = gate(assay, put(assay.folder / "r.json", json.dumps(report)))
    assert done.returncode == 1
    assert "selected cases of operators have a result" in done.stdout


def test_a_selected_device_without_a_result_is_a_gap_also_under_a_filter(assay, bench):
    bench["run"]["devices"].append("sim:7")
    done = gate(assay, save(assay.folder / "r.json", bench), policy=SIMULATED)
    assert "sim:7 has no result" in done.stdout


def test_no_policy_allows_a_saved_failure_that_nothing_explains(assay, run):
    report = save(assay.folder / "r.json", run | {"verdict": "fail"})
    policy = {"allow": {"simulated": True, "incomplete": True}}
    assert gate(assay, report, policy=policy).returncode == 1


def merge(assay, made, names, *options):
    for number, name in enumerate(names):
        shutil.copytree(made / name, assay.folder / f"parts/{number}")
    done = assay("merge", "parts", *options)
    whole = gate(assay, assay.out, "--out", "g", policy={"level": "smoke"}).returncode == 0
    return done, whole


@pytest.mark.parametrize("names", [["copy"] * 3, ["copy"], ["copy", "connector"]])
def test_a_merge_names_the_missing_parts(assay, made, names):
    done, whole = merge(assay, made, names, "--total", 3)
    assert (done.returncode, whole) == (3, False)
    assert "of 3 parts are missing: no part has " in done.stdout
    left_out = assay.reports().json["run"]["plan"]["left_out"]
    assert "basics.cast" in left_out
    assert "basics.copy" not in left_out


@pytest.mark.parametrize("total", [[], ["--total", 2]])
@pytest.mark.parametrize(("other", "is_whole"), [("copy", False), ("others", True)])
def test_a_merge_is_whole_only_if_its_parts_cover_the_level(assay, made, total, other, is_whole):
    done, whole = merge(assay, made, ["connector", other], *total)
    assert (done.returncode, whole) == (0, is_whole)


@pytest.mark.parametrize(
    "names",
    [
        ("skipped", "skipped"),
        ("unusable", "unusable"),
        ("unusable", "smoke"),
        ("smoke", "connector"),
    ],
)
def test_a_comparison_in_which_nothing_ran_is_incomplete(assay, made, names):
    assert assay("compare", *(made / name for name in names)).returncode == 3


def test_a_comparison_of_two_unfinished_runs_is_incomplete(assay, run):
    edit_cases(run, "basics.allocation", status="not_run")
    report = save(assay.folder / "r.json", run)
    done = assay("compare", report, report)
    assert done.returncode == 3
    assert "A is incomplete: 4 cases did not run" in done.stdout


def test_a_comparison_of_what_the_environment_spoilt_is_incomplete(assay, run):
    edit_cases(run, "basics.allocation", status="fail", cause="environment")
    report = save(assay.folder / "r.json", run)
    assert assay("compare", report, report).returncode == 3


def test_hosts_that_checked_no_hardware_are_untested_however_many(assay, made):
    fill_pool(assay, made, ["connector", "connector", "smoke"])
    assert outliers(assay) == [("n0", "untested"), ("n1", "untested")]


def test_a_part_without_a_plan_does_not_make_a_merge_whole(assay, made):
    old = json.loads((made / "copy/report.json").read_text())
    del old["run"]["plan"]
    save(assay.folder / "parts/-old/report.json", old)
    done, whole = merge(assay, made, ["connector"], "--total", 2)
    assert (done.returncode, whole) == (0, False)


def test_a_line_that_stands_in_for_another_is_damage(assay, made):
    lines = text_on("n1", made / "copy").splitlines(keepends=True)
    lines[-4] = lines[-5]
    report = put(assay.folder / "pool/n1/report.json", "".join(lines))
    assert "is repeated" in gate(assay, report).stderr
    assert outliers(assay) == [("n1", "damaged_report")]


def test_a_pass_says_when_it_covers_only_a_selection(assay, made):
    fill_pool(assay, made, ["copy"] * 2)
    for done in (gate(assay, "pool"), assay("fleet", "pool")):
        assert done.returncode == 0
        assert "2 covered only a selection of the cases" in done.stdout
    done = assay("compare", made / "smoke", made / "copy", "--format", "brief")
    assert "cases of A could not be compared" in done.stdout


@pytest.mark.parametrize("order", [("smoke", "failing"), ("failing", "smoke"), ("smoke", "smoke")])
def test_two_reports_in_one_file_are_damaged(assay, made, order):
    fill_pool(assay, made, ["smoke"] * 3)
    both = "".join(text_on("n1", made / name) for name in order)
    report = put(assay.folder / "pool/n1/report.json", both)
    assert outliers(assay) == [("n1", "damaged_report")]
    assert "more follows its end" in gate(assay, report).stderr


def test_fleet_sees_a_changed_status_among_the_cases(assay, made):
    text = text_on("n1", made / "smoke").replace('"status":"pass"', '"status":"fail"', 1)
    put(assay.folder / "pool/n1/report.json", text)
    assert outliers(assay) == [("n1", "damaged_report")]


@pytest.mark.parametrize("hosts", [2, 5])
@pytest.mark.parametrize("partial", ["connector", "others"])
def test_a_host_that_ran_a_selection_is_untested(assay, made, hosts, partial):
    fill_pool(assay, made, [partial] + ["smoke"] * (hosts - 1))
    assert outliers(assay) == [("n0", "untested")]
    put(assay.folder / "pool/n0/again/report.json", text_on("n0", made / "smoke"))
    assert outliers(assay) == []


def pool_of(assay, report, edits):
    for number, edit in enumerate(edits):
        node = copy.deepcopy(report)
        node["machine"]["host"] = f"n{number}"
        edit(node)
        save(assay.folder / f"pool/n{number}/report.json", node)


def unchanged(_):
    pass


def skip_health(node):
    for case in node["cases"]:
        if case["id"].startswith("health."):
            case["status"] = "skip"


@pytest.mark.parametrize(
    ("first", "others", "expected"),
    [
        (unchanged, lambda node: node["run"].update(level="deep"), [("n0", "untested")]),
        (lambda node: node["run"].update(level="deep"), unchanged, []),
        (skip_health, unchanged, [("n0", "untested")]),
        (
            lambda node: node["run"]["plan"].update(duration=1),
            lambda node: node["run"]["plan"].update(duration=600),
            [("n0", "untested")],
        ),
    ],
)
def test_a_host_that_showed_less_than_its_like_is_untested(assay, run, first, others, expected):
    pool_of(assay, run, [first, others, others, others])
    assert outliers(assay) == expected


@pytest.mark.parametrize(
    "edit", [lambda node: node["run"].update(threads=4), lambda node: node.update(benchmarks=[])]
)
def test_a_host_whose_rates_cannot_be_compared_is_untested(assay, bench, edit):
    pool_of(assay, bench, [edit, unchanged, unchanged])
    assert outliers(assay) == [("n0", "untested")]


def at_rate(value):
    return lambda node: [rate.update(value=value) for rate in node["benchmarks"]]


@pytest.mark.parametrize(
    ("rates", "slow"),
    [
        ([1, 67, 80, 100, 120, 133], [0]),
        ([50, 67, 80, 100, 120, 133], [0]),
        ([60, 67, 80, 100, 120, 133], []),
        ([1, 100], [0]),
        ([70, 100], []),
        ([1, 1, 100, 100], [0, 1]),
        ([0, 100, 100], [0]),
        ([1000, 100, 100], []),
    ],
)
def test_noise_never_excuses_a_factor_of_two(assay, bench, rates, slow):
    pool_of(assay, bench, map(at_rate, rates))
    assert outliers(assay) == [(f"n{number}", "slow") for number in slow]


def test_a_slow_host_cannot_outvote_the_others_with_copies(assay, bench):
    pool_of(assay, bench, map(at_rate, [10, 100, 100]))
    for number in range(4):
        shutil.copytree(assay.folder / "pool/n0", assay.folder / f"pool/copy{number}")
    assert outliers(assay) == [("n0", "slow")]


def test_gate_looks_into_a_folder_of_nodes(assay, made):
    fill_pool(assay, made, ["smoke"] * 3)
    assert "3 of 3 reports passed" in gate(assay, "pool").stdout
    put(assay.folder / "pool/rack/n9/run/report.json", text_on("n9", made / "failing"))
    done = gate(assay, "pool")
    assert done.returncode == 1
    assert "3 of 4 reports passed" in done.stdout


def test_a_node_that_left_an_empty_folder_is_not_overlooked(assay, made):
    fill_pool(assay, made, ["smoke"] * 2)
    (assay.folder / "pool/out").mkdir()
    assert outliers(assay, "--out", "pool/out") == []
    (assay.folder / "pool/n7/run").mkdir(parents=True)
    assert outliers(assay, "--out", "pool/out") == [("n7", "no_report")]
    put(assay.folder / "pool/n7/slurm.out", "killed")
    assert "n7 has no report.json" in gate(assay, "pool").stderr


@pytest.mark.parametrize(
    ("pattern", "waived", "not_waived"),
    [
        ("gpu[10-12]", ["gpu10", "gpu12", "GPU11.example.org"], ["gpu1", "gpu0", "gpu2", "gpu13"]),
        ("gpu[01-02,7],login", ["gpu02", "gpu7", "login"], ["gpu1", "gpu2"]),
        ("r[9-10]-[ab]*", ["r10-a3", "r9-b"], ["r1-a3", "r9-c"]),
    ],
)
def test_the_hosts_of_a_waiver_are_a_host_list(assay, run, pattern, waived, not_waived):
    edit_cases(run, "basics.allocation", status="fail", cause="stack")
    waiver = {"cases": ["*"], "reason": "r", "expires": "2999-01-01", "scope": {"hosts": [pattern]}}
    for host in waived + not_waived:
        run["machine"]["host"] = host
        done = gate(
            assay, save(assay.folder / "r.json", run), policy=SIMULATED | {"waivers": [waiver]}
        )
        assert done.returncode == (0 if host in waived else 1), host


def test_so_is_a_range_of_its_devices(assay, run):
    run["cases"][1] |= {"status": "fail", "cause": "device"}
    assert run["cases"][1]["devices"] == ["sim:1"]
    report = save(assay.folder / "r.json", run)
    for devices, code in (("sim:[10-12]", 1), ("sim:[0-3]", 0)):
        waiver = {"cases": ["*"], "reason": "r", "expires": "2999-01-01"}
        waiver["scope"] = {"devices": [devices]}
        assert gate(assay, report, policy=SIMULATED | {"waivers": [waiver]}).returncode == code


@pytest.mark.parametrize(
    "words",
    [
        ["gate", "--policy", "absent.json", "pool"],
        ["gate", "--policy", "", "pool"],
        ["gate", "--polcy", "p.json", "pool"],
        ["gate", "--policy", "p.json", "absent", "--out=assay-report"],
        ["compare", "pool/n0", "absent"],
        ["fleet", "pool", "--hosts", "n[2-1]"],
    ],
)
def test_an_error_leaves_no_earlier_pass_behind(assay, made, words):
    fill_pool(assay, made, ["smoke"])
    earlier = {"gate": lambda: gate(assay, "pool"), "fleet": lambda: assay("fleet", "pool")}
    assert earlier.get(words[0], lambda: assay("compare", "pool/n0", "pool/n0"))().returncode == 0
    assert assay(*words).returncode == 2
    assert list(assay.out.iterdir()) == []


def test_an_error_removes_no_file_of_the_users(assay):
    files = [put(assay.out / name, "{}") for name in ("gate.json", "gate.md", "junit.xml")]
    assert assay("gate", "--policy", files[0], "absent").returncode == 2
    assert all(file.exists() for file in files)


def with_padding(made, padding):
    return (made / "smoke/report.json").read_text().replace("{", '{"later": ' + padding + ",", 1)


def gate_within(assay, report, mebibytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20, mebibytes << 20))

    return assay("gate", "--policy", "p.json", report, preexec_fn=limit)


def test_running_out_of_memory_is_incomplete_and_leaves_no_pass(assay, made):
    needs(is_sanitized())
    assert gate(assay, made / "smoke").returncode == 0
    large = put(assay.folder / "r.json", with_padding(made, "[" + "{}," * 3_000_000 + "{}]"))
    assert gate_within(assay, large, 64).returncode == 0
    done = gate_within(assay, large, 8)
    assert done.returncode == 3
    assert "ran out of memory (limits: ulimit -d 8192" in done.stderr
    assert list(assay.out.iterdir()) == []


def test_a_floor_of_the_burn_in_is_not_breached_by_a_benchmark(assay, bench, tmp_path_factory):
    burn = real_report(tmp_path_factory, "burn", "--duration", 0.1, "--filter", "burn.gemm/fp32")
    files = [save(assay.folder / "bench.json", bench), save(assay.folder / "burn.json", burn)]
    policy = json.loads(assay("gate", "--init", *files).stdout)
    assert gate(assay, *files, policy=policy).returncode == 0
    done = gate(assay, files[0], policy=policy)
    assert done.returncode == 3
    assert "needs a report of `assay burn` for its floors" in done.stdout
    policy["floors"].append({"benchmark": "burn", "min": 1})
    assert gate(assay, files[0], policy=policy | {"per_command": True}).returncode == 0


def test_init_says_how_low_its_floors_are(assay, bench):
    bench["benchmarks"][0]["spread"] = 0.3
    done = assay("gate", "--init", save(assay.folder / "r.json", bench))
    assert "the floors are 85% of the slowest device's measured rate" in done.stderr
    assert "of gemm/fp32/256 is only 50% of the measured rate, which varied by 30%" in done.stderr


def test_drain_names_every_host(assay):
    fault = ("--inject", "health.ecc_counts_rise", "--passive", "--backend", "sim")
    assert assay("run", *fault, "--out", "bad").returncode == 1
    hosts = [f"node-{number:02}" for number in range(40)]
    for host in hosts:
        put(assay.folder / f"pool/{host}/report.json", text_on(host, assay.folder / "bad"))
    lines = gate(assay, "pool", "--format", "drain").stdout.splitlines()
    assert lines == [f"assay: {host}: (injected) sim:5 failed health.ecc" for host in hosts]


def test_compare_names_the_device_that_slowed(assay, bench):
    bench["benchmarks"][0]["value"] = 40
    other = copy.deepcopy(bench)
    other["benchmarks"][2]["value"] = 50
    done = assay(
        "compare", save(assay.folder / "a.json", bench), save(assay.folder / "b.json", other)
    )
    assert done.returncode == 1
    assert "slower on the same hardware: gemm/fp32/256 on sim:1\n" in done.stdout


def test_compare_misses_a_benchmark(assay, bench):
    first = save(assay.folder / "a.json", bench)
    del bench["benchmarks"][1]
    done = assay("compare", first, save(assay.folder / "b.json", bench))
    assert done.returncode == 1
    assert "no longer measured: copy" in done.stdout
