"""Decisions over several reports."""

import copy
import json

import pytest
from conftest import EXIT_CODES, backend_of
from saved import edit_cases, real_report, save

pytest_plugins = ["saved"]

CASE = "basics.allocation"


def compare(assay, *reports):
    files = [save(assay.folder / f"{i}.json", report) for i, report in enumerate(reports)]
    done = assay("compare", *files)
    found = json.loads((assay.out / "compare.json").read_text())
    assert done.returncode == EXIT_CODES[found["verdict"]]
    return found["verdict"], found["comparisons"][-1], done.stdout


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"status": "fail", "cause": "stack"}, "newly_failing"),
        ({"status": "known", "defect": "d"}, "newly_failing"),
        ({"status": "waived"}, "newly_failing"),
        ({"status": "skip"}, "went_missing"),
        ({"host_fallbacks": ["aten::add"]}, "went_missing"),
        ({"id": "basics.renamed"}, "went_missing"),
    ],
)
def test_a_pass_that_becomes_anything_else_is_a_regression(assay, run, changes, kind):
    worse = edit_cases(copy.deepcopy(run), CASE, **changes)
    verdict, found, _ = compare(assay, run, run, worse)
    assert (verdict, [change["id"] for change in found[kind]]) == ("fail", [CASE])
    if "id" not in changes:
        verdict, found, _ = compare(assay, worse, run)
        assert (verdict, [change["id"] for change in found["newly_passing"]]) == ("pass", [CASE])


def test_it_says_what_a_backend_lacks_and_how_far_off_it_is(assay, run):
    wrong = edit_cases(copy.deepcopy(run), CASE, status="known", defect="rounds", margin=12.5)
    on_host = edit_cases(copy.deepcopy(run), CASE, host_fallbacks=["aten::add"])
    lacking = edit_cases(copy.deepcopy(run), CASE, status="skip", missing_operator="aten::add")
    reports = enumerate([run, wrong, on_host, lacking])
    text = assay("compare", *(save(assay.folder / f"{n}.json", r) for n, r in reports)).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert f"pass known {CASE} 12.5 times the bound" in rows
    assert "rounds 1 case, 12.5 times the bound" in rows
    assert "aten::add on the host missing" in rows


def test_other_seeds_and_levels_are_compared_as_far_as_is_sound(assay, run):
    other = copy.deepcopy(run)
    other["cases"] = [case for case in other["cases"] if case["id"] != CASE]
    run["run"] |= {"level": "deep", "seed": 7}
    verdict, _, text = compare(assay, run, other)
    assert verdict == "pass"
    assert "the seeds differ" in text
    assert "the levels differ" in text


def test_reports_with_nothing_in_common_do_not_pass(assay, run, bench):
    assert compare(assay, run, bench)[0] == "incomplete"


def test_environment_support_and_margins(assay, run):
    other = copy.deepcopy(run)
    other["machine"]["torch"]["version"] = "9.9.9"
    for case in other["cases"]:
        case["margin"] /= 2
    verdict, found, text = compare(assay, run, other)
    assert verdict == "pass"
    assert found["margins"]
    assert all(entry["after"] == entry["before"] / 2 for entry in found["margins"])
    assert "9.9.9" in text.partition("What differs")[2]
    assert "basics bf16" in text.partition("Support")[2]


@pytest.mark.parametrize(
    ("value", "spread", "model", "noise", "verdict"),
    [
        (96, 0.01, None, True, "pass"),
        (70, 0.2, None, True, "pass"),
        (70, 0.01, None, False, "fail"),
        (140, 0.01, None, False, "pass"),
        (70, 0.01, "cheaper", False, "pass"),
    ],
)
def test_benchmark_ratios(assay, bench, value, spread, model, noise, verdict):
    other = copy.deepcopy(bench)
    for rate in other["benchmarks"]:
        rate |= {"value": value, "spread": spread}
    for device in backend_of(other)["devices"]:
        device["name"] = model or device["name"]
    result, found, _ = compare(assay, bench, other)
    assert result == verdict
    assert {(entry["ratio"], entry["within_noise"]) for entry in found["benchmarks"]} == {
        (value / 100, noise)
    }


def test_one_device_that_gets_worse_is_a_regression(assay, run, bench):
    other = copy.deepcopy(bench)
    other["benchmarks"][0]["value"] = 50
    assert compare(assay, bench, other)[0] == "fail"
    run["cases"][0] |= {"status": "fail", "cause": "device"}
    worse = edit_cases(copy.deepcopy(run), CASE, status="fail", cause="device")
    assert [compare(assay, run, after)[0] for after in (run, worse)] == ["pass", "fail"]


@pytest.mark.parametrize(("one", "rest"), [("skip", "skip"), ("fail", "skip"), ("known", "known")])
def test_passes_are_missed_although_another_device_did_not_pass(assay, run, one, rest):
    next(case for case in run["cases"] if case["id"] == CASE)["status"] = one
    verdict, found, _ = compare(assay, run, edit_cases(copy.deepcopy(run), CASE, status=rest))
    assert (verdict, [change["id"] for change in found["went_missing"]]) == ("fail", [CASE])


def test_a_wider_collective_is_not_held_to_a_narrower_one(assay, bench):
    other = copy.deepcopy(bench)
    for rate in other["benchmarks"]:
        rate |= {"value": 70, "devices": ["sim:0", "sim:1"]}
    verdict, _, text = compare(assay, bench, other)
    assert verdict == "pass"
    assert "number of devices or threads differs" in text


def pool_of(report, count=8):
    nodes = {f"n{i}": copy.deepcopy(report) for i in range(count)}
    for name, node in nodes.items():
        node["machine"]["host"] = name
    return nodes


def fleet(assay, nodes, *options):
    for name, node in nodes.items():
        save(assay.folder / "pool" / name / "report.json", node)
    done = assay("fleet", "pool", "--json", *options)
    outliers = json.loads(done.stdout)["outliers"]
    assert done.returncode == (1 if outliers else 0)
    return [(entry["host"], entry["kind"], *entry["devices"]) for entry in outliers]


def test_each_kind_of_outlier_is_named_and_nobody_else(assay, bench):
    nodes = pool_of(bench, 12)
    for number, node in enumerate(nodes.values()):
        for rate in node["benchmarks"]:
            rate["value"] += number / 10
    nodes["n0"]["benchmarks"][0]["value"] = 94
    assert fleet(assay, nodes, "--hosts", "n[0-11]") == []

    nodes["n1"]["benchmarks"][2]["value"] = 80
    nodes["n2"]["machine"]["torch"]["version"] = "2.1.0"
    del backend_of(nodes["n3"])["devices"][7]
    nodes["n4"]["verdict"] = "incomplete"
    nodes["n5"]["run"]["backend"] = "cpu"
    assert fleet(assay, nodes, "--hosts", "n[0-12]") == [
        ("n1", "slow", "sim:1"),
        ("n12", "no_report"),
        ("n2", "version_drift"),
        ("n3", "missing_devices"),
        ("n4", "incomplete"),
        ("n5", "missing_devices"),
    ]
    assert ("n0", "slow", "sim:0") in fleet(assay, nodes, "--min-effect", 0.02)


def test_a_node_that_was_checked_less_than_its_like_is_named(assay, run, bench):
    nodes = pool_of(bench)
    del nodes["n1"]["run"]["devices"][1:]
    nodes["n2"] = pool_of(run)["n2"]
    backend_of(nodes["n3"])["devices"][2]["name"] = "other"
    nodes["n4"]["cases"][0]["status"] = "waived"
    nodes["n5"]["run"]["problems"] = ["interrupted, which its policy allows"]
    kinds = ["untested", "untested", "mixed_devices", "failure", "incomplete"]
    assert fleet(assay, nodes) == [(f"n{i}", kind) for i, kind in enumerate(kinds, 1)]


def test_a_nodes_own_policy_does_not_hide_that_it_is_incomplete(assay, run):
    nodes = pool_of(run)
    for node in nodes.values():
        cases = node.pop("cases")
        node["policy"] = {"file": "p", "breaches": [], "notes": [], "allows_incomplete": True}
        node["cases"] = cases
    nodes["n2"]["cases"][0]["status"] = "not_run"
    assert fleet(assay, nodes) == [("n2", "incomplete")]


def test_a_misconfigured_node_has_lost_no_device(assay, run):
    nodes = pool_of(run)
    backend_of(nodes["n2"]).update(findings=["a finding"], misconfigured=["a finding"])
    nodes["n2"]["run"]["problems"] = ["a finding"]
    assert fleet(assay, nodes) == [("n2", "incomplete")]


def test_merge_takes_no_part_that_a_policy_judged(assay, run):
    save(assay.folder / "parts/a/report.json", run)
    breach = {"rule": "level", "message": "too low", "hardware": False}
    ruling = {"file": "p", "breaches": [breach], "notes": [], "allows_incomplete": False}
    save(assay.folder / "parts/b/report.json", run | {"policy": ruling})
    done = assay("merge", "parts")
    assert done.returncode == 3
    assert "with no policy" in done.stdout


def test_a_slot_that_is_slower_in_every_node_is_no_outlier(assay, bench):
    bench["benchmarks"][3]["value"] = 60
    nodes = pool_of(bench)
    nodes["n2"]["benchmarks"][3]["value"] = 40
    assert fleet(assay, nodes) == [("n2", "slow", "sim:1")]


def test_other_hardware_is_a_group_of_its_own(assay, bench):
    nodes = pool_of(bench)
    for device in backend_of(nodes["n1"])["devices"]:
        device["name"] = "older"
    for rate in nodes["n1"]["benchmarks"]:
        rate["value"] = 30
    assert fleet(assay, nodes) == []


def test_a_fingerprint_is_held_against_those_of_its_stack(assay, tmp_path_factory):
    nodes = pool_of(
        real_report(tmp_path_factory, "burn", "--duration", 0.1, "--filter", "burn.replay/32_true")
    )
    for node in nodes.values():
        node["benchmarks"] = []
    nodes["n3"]["fingerprints"][1]["steps"][4] += "0"
    for entry in nodes["n6"]["fingerprints"]:
        entry |= {"stack": "another seed", "steps": ["1"]}
    assert fleet(assay, nodes) == [("n3", "fingerprint", "sim:1")]
    assert "at step 5, in blocks.2.bias" in assay("fleet", "pool").stdout


def test_failures_and_damage_count_against_their_nodes(assay):
    pool = assay.folder / "pool"
    assay.run("--inject", "health.ecc_counts_rise", "--passive", backend="sim")
    text = (assay.out / "report.json").read_text()
    host = json.loads(text)["machine"]["host"]
    for name, content in {
        "a": text,
        "cut/x": text[:-200],
        "empty": "",
        "deep": "[" * 10**6,
    }.items():
        (pool / name).mkdir(parents=True)
        (pool / name / "report.json").write_text(content)
    (pool / "loop").symlink_to(pool)
    (assay.folder / "hosts.txt").write_text("\ufeffCUT.example.org  # rack 1\r\nempty\r\n")
    assert set(fleet(assay, {}, "--hosts", "hosts.txt")) == {
        (host, "failure", "sim:5"),
        ("cut", "damaged_report"),
        ("empty", "damaged_report"),
        ("deep", "damaged_report"),
    }


def test_an_empty_folder_is_no_pass(assay):
    assert assay("fleet", assay.folder).returncode == 3
    assert assay("fleet", "nowhere").returncode == 2
