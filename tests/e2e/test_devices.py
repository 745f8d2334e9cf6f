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


def test_no_two_groups_share_a_device(misbehaving):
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


def test_every_pair_of_devices_copies(assay):
    reports = assay.run("--devices", 4, backend="sim", filters=["accelerator.pair_copies/small"])
    assert reports.verdict == "pass"
    assert len(set(by_device(reports, "status"))) == 6


def test_ranks_share_one_device_only_when_asked_and_are_marked(assay):
    filters = ["basics.rendezvous", "basics.peer_copy", "basics.allocation"]
    alone = assay.run("--device", 3, backend="sim", filters=filters)
    assert alone.case("basics.rendezvous")["status"] == "skip"
    reports = assay.run("--share-devices", "--device", 3, backend="sim", filters=filters)
    assert [reports.case(name)["status"] for name in filters] == ["pass", "skip", "pass"]
    shared = reports.case("basics.rendezvous")
    assert (shared["devices"], shared["shared_device"]) == (["sim:3", "sim:3"], True)
    assert "shared_device" not in reports.case("basics.allocation")
    assert "ranks shared one" in reports.text
    assert assay.shell(shared["reproduce"]).returncode == 0


def test_the_smoke_level_passes_on_a_shared_device(assay):
    options = ["--level", "smoke", "--exclude", "operators.*", "--share-devices", "--device", 3]
    reports = assay.run(*options, backend="sim")
    assert reports.verdict == "pass", reports.text
    for strategy in ("ddp", "ddp_spawn"):
        assert reports.case(f"strategies.ddp_buffers/{strategy}")["status"] == "pass"


def test_an_asynchronous_error_is_charged_to_its_case_and_retires_the_worker(misbehaving):
    filters = ["sticky.*"]
    reports = misbehaving.run("--jobs", 1, backend="sticky", filters=filters)
    assert list(reports.statuses().values()) == ["pass", "fail", "pass"]
    assert "illegal memory access" in reports.case("sticky.launches/bad")["message"]


def test_another_libtorch_at_run_time_is_incomplete_and_names_both(assay):
    built_for = json.loads(assay("probe", "--json").stdout)["torch"]["version"].split("+")[0]
    other = assay.bin.parent / "standins/libother_release.so"
    wrapper = assay.folder / "worker"
    wrapper.write_text(f'#!/bin/sh\nLD_PRELOAD="{other}" exec "{assay.bin}/assay-worker" "$@"\n')
    wrapper.chmod(0o755)
    reports = assay.run(env={"ASSAY_WORKER": str(wrapper)})
    assert reports.verdict == "incomplete"
    assert f"built for LibTorch {built_for}, but 2.7.9 was loaded" in reports.text
