"""A device is blamed only for what happens again, and never for what the host lacks."""

import json
import os
import re
import shlex
import signal

import pytest
from conftest import is_sanitized, needs
from test_known_defects import run as run_with_defect

DEADLINE = ("--timeout", 3)


def scripted(misbehaving, case_id, steps, *options, command="run"):
    """The case takes these steps on sim:1, and passes on two other devices."""
    env = {"MISBEHAVE_DEVICES": "1", "MISBEHAVE_SCRIPT": f"{case_id}={steps}"}
    deadline = DEADLINE if "hang" in steps else ()
    options = ("--devices", 3, *deadline, *options)
    reports = misbehaving.run(*options, command=command, backend="sim", filters=[case_id], env=env)
    case = reports.cases[1]
    assert bool(reports.json["summary"]["drain_reason"]) == (case.get("cause") == "device")
    return case


@pytest.mark.parametrize(
    ("steps", "status", "cause"),
    [
        ("fail", "fail", "device"),
        ("fail,pass", "flaky", "unknown"),
        ("crash,pass", "flaky", "unknown"),
        ("fail,pass,pass,pass,fail,pass", "flaky", "device"),
        ("fail,pass,hang,pass", "flaky", "unknown"),
        ("fail,kill,fail", "fail", "device"),
        ("fail,threads", "fail", "unknown"),
        ("threads,threads,pass", "pass", None),
        ("threads", "fail", "environment"),
    ],
)
def test_a_case(misbehaving, steps, status, cause):
    case = scripted(misbehaving, "devices.scripted", steps)
    assert (case["status"], case.get("cause")) == (status, cause)


@pytest.mark.parametrize(
    ("steps", "status", "cause"),
    [
        ("hang,pass", "flaky", "unknown"),
        ("crash,pass", "flaky", "unknown"),
        ("hang", "timeout", "device"),
        ("files", "fail", "environment"),
        ("fail,pass", "fail", "device"),
    ],
)
def test_a_reading(misbehaving, steps, status, cause):
    case = scripted(misbehaving, "health.scripted_reading", steps)
    assert (case["status"], case.get("cause")) == (status, cause)


@pytest.mark.parametrize(
    ("steps", "status", "cause"),
    [
        ("crash,pass", "crash", "unknown"),
        ("crash", "crash", "device"),
        ("fail,pass,pass,fail,pass", "fail", "device"),
        ("crash,pass,fail,pass", "crash", "unknown"),
        ("threads,pass", "pass", None),
        ("threads", "fail", "environment"),
    ],
)
def test_a_load(misbehaving, steps, status, cause):
    case = scripted(misbehaving, "burn.scripted_load", steps, "--duration", 2, command="burn")
    assert (case["status"], case.get("cause")) == (status, cause)


@pytest.mark.parametrize(("steps", "cause"), [("crash", "device"), ("crash,pass", "unknown")])
def test_a_burn_in_that_fails_fast_still_tries_again(misbehaving, steps, cause):
    options = ("--duration", "1h", "--fail-fast")
    assert (
        scripted(misbehaving, "burn.scripted_load", steps, *options, command="burn")["cause"]
        == cause
    )


def test_an_intermittent_failure_of_all_devices_is_the_stacks(misbehaving):
    env = {"MISBEHAVE_DEVICES": "012", "MISBEHAVE_SCRIPT": "devices.scripted=fail,pass,fail"}
    reports = misbehaving.run("--devices", 3, backend="sim", filters=["devices.scripted"], env=env)
    assert {(case["status"], case["cause"]) for case in reports.cases} == {("flaky", "stack")}


def test_an_unconfirmed_defect_never_hides_one_bad_device(misbehaving):
    env = {"MISBEHAVE_DEVICES": "1", "MISBEHAVE_SCRIPT": "defects.reproduction/trigger=kill"}
    cases = run_with_defect(misbehaving, env=env).cases
    assert [(c["status"], c.get("cause")) for c in cases] == [("pass", None), ("fail", "device")]


def test_a_probe_that_hangs_once_is_asked_again(misbehaving):
    env = {"MISBEHAVE_DRIVER": "hang_once"}
    done = misbehaving("probe", "--json", "--backend", "cpu", "--timeout", 3, env=env)
    (wedged,) = (b for b in json.loads(done.stdout)["backends"] if b["name"] == "wedged")
    assert not wedged["probe_failed"]


@pytest.mark.parametrize(
    ("failures", "cause"), [(2, None), (-1, None), (99, "environment"), (-99, "environment")]
)
def test_a_group_that_could_not_start_is_no_result(misbehaving, failures, cause):
    options = ("--devices", 2 if failures < 0 else 4, "--jobs", 1, *DEADLINE)
    reports = misbehaving.run(
        *options,
        backend="unreliable",
        filters=["ranks.zz_after_ranks"],
        env={"MISBEHAVE_CONNECTIONS": str(failures)},
    )
    assert {case.get("cause") for case in reports.cases} == {cause}
    assert reports.verdict == ("fail" if cause else "pass")


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("devices.one_is_bad=fail,kill,fail", "known"),
        ("devices.one_is_bad=fail,hang,fail", "known"),
        ("devices.one_is_bad=fail,threads,fail", "known"),
        ("devices.one_is_bad=fail,kill", "not_run"),
        ("defects.reproduction/trigger=kill,kill,fail", "known"),
        ("defects.reproduction/trigger=kill", "not_run"),
        ("defects.reproduction/control=kill,pass", "known"),
        ("defects.reproduction/control=threads", "not_run"),
    ],
)
def test_a_known_defect_whose_confirmation_is_disturbed(misbehaving, script, status):
    reports = run_with_defect(misbehaving, *DEADLINE, env={"MISBEHAVE_SCRIPT": script})
    assert [case["status"] for case in reports.cases] == [status] * 2
    assert reports.verdict == ("pass" if status == "known" else "incomplete")
    assert ("not confirmed: it looks like the known defect" in reports.text) == (status != "known")


def test_a_known_defect_whose_confirmation_is_interrupted(misbehaving):
    run_with_defect(misbehaving)
    env = {"MISBEHAVE_DEVICES": "0", "MISBEHAVE_TRIGGER": "1"}
    env["MISBEHAVE_SCRIPT"] = "devices.one_is_bad=fail,hang"
    options = ("--device", "sim:0", "--known-defects", "list.json")
    with misbehaving.start("run", *options, "--filter", "devices.one_is_bad", env=env) as process:
        misbehaving.wait_for_file("hanging")
        process.send_signal(signal.SIGTERM)
        assert "not confirmed" in process.communicate()[0]
    assert process.returncode == 3


def test_a_missing_temporary_folder_is_named(assay):
    filters = ["training.checkpoint_round_trip"]
    env = {"TMPDIR": str(assay.folder / "absent")}
    reports = assay.run("--level", "smoke", "--devices", 2, backend="sim", filters=filters, env=env)
    assert {case["cause"] for case in reports.cases} == {"environment"}
    assert f"cannot write in {env['TMPDIR']}: No such file" in reports.text


def test_a_full_temporary_folder_is_named(assay):
    mount = "unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=4k none disk && {}'"
    (assay.folder / "disk").mkdir()
    needs(assay.shell(mount.format("true")).stderr)
    run = "assay run --backend cpu --level smoke --filter training.checkpoint_round_trip"
    done = assay.shell(mount.format(f"cat /dev/zero >disk/filler; TMPDIR=disk {run}"))
    assert {case["cause"] for case in assay.reports().cases} == {"environment"}
    assert "ran out of disk space" in done.stdout
    assert "cannot write in disk: No space left" in done.stdout


def under_limit(assay, flag, value):
    """What `--format drain` does on healthy devices, and the results if there are any."""
    # Root is exempt from the limit on processes. Another user needs one right to reach the files.
    user = (
        f"--reuid {3_000_000 + os.getpid()} --inh-caps +dac_override --ambient-caps +dac_override"
    )
    options = "--backend sim --devices 3 --level smoke --timeout 10 --format drain"
    filters = "--filter 'basics.*' --filter health.ecc --filter clipping.by_norm/ddp/32_true"
    command = f"ulimit -{flag} {value}; exec assay run {options} {filters} --out {value}"
    done = assay.shell(f"{f'setpriv {user}' if flag == 'u' else ''} bash -c {shlex.quote(command)}")
    out = assay.folder / str(value)
    return done, assay.reports(out).cases if (out / "report.json").exists() else []


@pytest.mark.parametrize(
    ("flag", "values"),
    [("u", [2, 9, 14, 28]), ("v", [600_000, 700_000, 757_760]), ("n", [12, 24, 36])],
)
def test_a_limit_of_the_host_is_named_and_never_drains(assay, flag, values):
    needs(flag == "u" and os.getuid() != 0 and "needs root, to become a user with no processes")
    needs(flag == "v" and is_sanitized())
    was_met = False
    for value in values:
        done, cases = under_limit(assay, flag, value)
        assert done.stdout == "", value
        assert {case.get("cause") for case in cases} <= {None, "environment"}, value
        if done.returncode != 0:
            was_met = True
            assert re.search(f"ran out of .*ulimit -{flag} ", done.stderr), done.stderr
    assert was_met


def test_the_progress_counts_what_the_summary_does(assay):
    terminal, other_end = os.openpty()
    filters = ("--filter", "health.*", "--filter", "basics.*")
    options = ("--backend", "sim", "--level", "smoke", *filters)
    with assay.start("run", *options, stdout=other_end, env={"TERM": "xterm"}):
        os.close(other_end)
        text = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                text += os.read(terminal, 65536)
    os.close(terminal)
    assert set(map(int, re.findall(rb"\d+/(\d+) cases", text))) == {len(assay.reports().cases)}


def test_the_burn_in_says_that_a_result_differs(assay):
    options = ("--inject", "burn.stuck_memory_bit", "--device", 5, "--duration", 1)
    reports = assay.run(*options, command="burn", backend="sim", filters=["burn.memory"])
    assert reports.verdict == "fail"
    assert "differs from the first result: " in reports.text
