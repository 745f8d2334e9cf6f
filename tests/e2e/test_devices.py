"""Cases cover every device, name the bad one, and never pass on hardware that is not there."""

import json

import pytest

BAD = "devices.one_is_bad"


def by_device(reports, key):
    return {",".join(case["devices"]): case.get(key) for case in reports.cases}


def test_one_bad_device_of_eight_is_named(misbehaving):
    reports = misbehaving.run(backend="sim", filters=[BAD], env={"MISBEHAVE_DEVICES": "5"})
    assert by_device(reports, "cause") == {f"sim:{i}": None for i in range(8)} | {"sim:5": "device"}
    assert reports.json["run"]["simulated"]
    assert "FAIL (SIMULATED devices)" in reports.text
    names = reports.junit.xpath("//testcase/@name")
    assert len(names) == len(set(names)) == 9


def test_a_failure_on_all_devices_is_the_stacks(misbehaving):
    reports = misbehaving.run(
        "--devices", "2,0", backend="sim", filters=[BAD], env={"MISBEHAVE_DEVICES": "02"}
    )
    assert by_device(reports, "cause") == {"sim:2": "stack", "sim:0": "stack"}


def test_a_device_can_be_named_by_uuid(misbehaving):
    uuid = "sim-00000000-0000-0000-0000-000000000003"
    reports = misbehaving.run("--device", uuid, backend="sim", filters=[BAD])
    assert by_device(reports, "status") == {"sim:3": "pass"}


def test_multi_rank_cases_cover_an_odd_count(misbehaving):
    reports = misbehaving.run("--devices", 5, backend="sim", filters=["ranks.one_rank/none"])
    assert list(by_device(reports, "status")) == ["sim:0,sim:1", "sim:2,sim:3", "sim:3,sim:4"]
    assert reports.verdict == "pass"


def test_no_two_jobs_share_a_device(misbehaving):
    reports = misbehaving.run("--jobs", 8, backend="sim", filters=["devices.exclusive"])
    assert (reports.verdict, len(reports.cases)) == ("pass", 3 * (8 + 4 + 3))


def test_devices_work_in_parallel(misbehaving):
    options = ["--devices", 4, "--jobs", 4, "--timeout", 20]
    reports = misbehaving.run(*options, backend="sim", filters=["devices.in_parallel"])
    assert reports.verdict == "pass"


def test_a_broken_basic_is_one_finding_and_holds_back_only_its_device(misbehaving):
    filters = ["basics.*", "bad.before", "ranks.one_rank/none"]
    env = {"MISBEHAVE_BASIC": "1"}
    reports = misbehaving.run("--devices", 4, backend="sim", filters=filters, env=env)
    assert [(f["id"], f["devices"]) for f in reports.json["summary"]["failures"]] == [
        ("basics.first_basic", ["sim:1"])
    ]
    for case in reports.cases:
        if "sim:1" not in case["devices"]:
            assert case["status"] == "pass"
        elif case["id"] != "basics.first_basic":
            assert case["message"] == "held back: basics.first_basic failed on sim:1"


def test_ranks_that_cannot_meet_hold_back_only_collectives(misbehaving):
    filters = ["basics.connects", "bad.before", "ranks.one_rank/none"]
    reports = misbehaving.run(filters=filters, env={"MISBEHAVE_RENDEZVOUS": "1"})
    assert [reports.case(name)["status"] for name in filters] == ["fail", "pass", "not_run"]


def test_a_skip_names_every_unmet_requirement_and_skips_alone_never_pass(misbehaving):
    reports = misbehaving.run(filters=["skips.needs_much", "skips.refused"])
    torch = reports.json["machine"]["torch"]["version"]
    reason = (
        f"Requires: [GPUs>=1, 0 selected + torch>=99.1, {torch} installed + "
        "HPU, the backend is cpu + nccl collectives, cpu has gloo]"
    )
    assert [case["message"] for case in reports.cases] == [reason, "the backend refuses it"]
    assert reason in reports.text
    assert reason in reports.junit.xpath("//skipped/@message")
    assert reports.verdict == "incomplete"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--backend", "wedged"], "can not run on this system: its driver is missing"),
        (["--backend", "sim", "--devices", 9], "9 devices were asked for, but sim has 8"),
        (["--backend", "sim", "--device", 8], "device 8 was asked for"),
        (["--backend", "sim", "--device", "GPU-1234"], "device GPU-1234 was asked for"),
    ],
)
def test_absent_hardware_is_incomplete(misbehaving, options, words):
    done = misbehaving("run", *options)
    assert done.returncode == 3
    assert words in done.stdout
    assert misbehaving.reports().verdict == "incomplete"
    assert misbehaving("probe", *options).returncode == 3


@pytest.mark.parametrize(
    ("driver", "words"),
    [
        ("hang", "its probe hung: no answer within 5 s"),
        ("crash", "its probe was killed by SIGABRT"),
        ("throw", "the driver is confused"),
        ("unusable", "its driver is missing"),
    ],
)
def test_a_bad_driver_is_reported_and_auto_does_not_fall_back(misbehaving, driver, words):
    misbehaving.env |= {"MISBEHAVE_DRIVER": driver, "CUDA_VISIBLE_DEVICES": ""}
    machine = json.loads(misbehaving("probe", "--json", "--timeout", 5).stdout)
    backends = {backend["name"]: backend for backend in machine["backends"]}
    assert words in backends["wedged"]["reason"]
    assert backends["cpu"]["available"]
    options = ["--probe-timeout", 5, "--filter", "bad.before"]
    assert misbehaving.run(*options, backend="auto").verdict == "incomplete"
    assert misbehaving.run(*options, backend="cpu").verdict == "pass"


def test_a_worker_that_cannot_start_is_incomplete(assay):
    broken = assay.folder / "worker"
    broken.write_text("#!/bin/sh\necho 'libtorch_cpu.so: cannot open' >&2\nexit 127\n")
    broken.chmod(0o755)
    reports = assay.run(env={"ASSAY_WORKER": str(broken)})
    assert reports.verdict == "incomplete"
    assert "libtorch_cpu.so: cannot open" in reports.text
