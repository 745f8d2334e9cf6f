"""A case that goes wrong costs that one case, and the report says how."""

import zipfile

import pytest

# Healthy cases must meet it too, on a busy machine.
DEADLINE = 5
NEIGHBOURS = {"bad.before": "pass", "bad.zz_after": "pass"}


def run_between_neighbours(misbehaving, case_id, *args):
    reports = misbehaving.run("--jobs", 1, *args, filters=[*NEIGHBOURS, case_id])
    assert reports.verdict == "fail"
    assert NEIGHBOURS.items() <= reports.statuses().items()
    assert reports.case(case_id)["reproduce"] in reports.text
    return reports.case(case_id)


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("nan_against_nan", "fail", "the reference is not finite"),
        ("huge_integer/small", "fail", "count: 1 of 1 element"),
        ("huge_integer/nearby", "fail", "cannot be compared exactly"),
        ("gtest_assertion", "fail", "ctx.rank()"),
        ("checks_nothing", "fail", "made no check"),
        ("throws", "fail", "no such kernel"),
        ("throws_an_int", "fail", "other than a std::exception"),
        ("fails_then_skips", "fail", "first: does not hold"),
        ("aborts", "crash", "rank 0 on cpu:0 was killed by SIGABRT"),
        ("exits_with_zero", "crash", "exited with status 0"),
    ],
)
def test_each_way_to_fail(misbehaving, name, status, words):
    case = run_between_neighbours(misbehaving, f"bad.{name}")
    assert case["status"] == status
    assert words in case["message"]


def test_a_mismatch_is_actionable(misbehaving):
    case = run_between_neighbours(misbehaving, "bad.wrong_element", "--seed", 7)
    assert case["message"].startswith(
        "weights: 2 of 6 elements differ; the worst is at [1, 1]: "
        "expected 1, actual 1.5, bound 0.125 [cpu:0, rank 0, cases.cpp:"
    )
    assert case["margin"] == 4
    first = (misbehaving.out / "report.json").read_text()
    assert misbehaving.shell(case["reproduce"]).returncode == 1
    assert (misbehaving.out / "report.json").read_text() == first
    again = misbehaving.reports(misbehaving.folder / "assay-reproduction")
    assert "--out assay-reproduction-2 " in again.cases[0]["reproduce"]
    assert misbehaving.shell(case["reproduce"] + " --out mine").returncode == 1
    assert (misbehaving.folder / "mine/report.json").exists()
    assert [c["message"] for c in again.cases] == [case["message"]]
    assert again.json["run"]["seed"] == 7


def test_a_crash_has_its_signal_output_and_stack(misbehaving):
    case = run_between_neighbours(misbehaving, "bad.crashes")
    (rank,) = case["ranks"]
    assert (case["status"], rank["signal"]) == ("crash", "SIGSEGV")
    assert rank["output"] == "about to crash\n"
    assert "assay::raise_sigsegv(assay::Context&)" in rank["stack"]


def test_a_hang_has_its_deadline_output_and_stack(misbehaving):
    case = run_between_neighbours(misbehaving, "bad.hangs", "--timeout", DEADLINE)
    assert case["status"] == "timeout"
    assert f"rank 0 on cpu:0 did not finish within the deadline of {DEADLINE} s" in case["message"]
    assert "about to hang" in case["ranks"][0]["output"]
    assert "assay::wait_for_ever()" in case["ranks"][0]["stack"]


@pytest.mark.parametrize("name", ["ignores_signals", "floods_for_ever"])
def test_nothing_escapes_the_deadline(misbehaving, name):
    case = run_between_neighbours(misbehaving, f"bad.{name}", "--timeout", DEADLINE)
    assert case["status"] == "timeout"
    assert len(case["ranks"][0]["output"]) <= 32768


def test_any_bytes_stay_text(misbehaving):
    reports = misbehaving.run(filters=["bad.prints_every_byte"])
    (failure,) = reports.junit.xpath("//testcase[@classname='bad.prints_every_byte']/failure")
    for text in (failure.text, failure.get("message"), reports.text):
        assert ']]> <tag a="&amp;"> \\x1b[31m' in text
        assert "café" in text
    assert "\x1b" not in reports.text
    assert "<tag" not in reports.html


def test_running_out_of_memory_is_not_the_devices_fault(misbehaving):
    assert run_between_neighbours(misbehaving, "bad.runs_out_of_memory")["cause"] == "environment"


def test_failing_once_is_flaky(misbehaving):
    case = run_between_neighbours(misbehaving, "bad.fails_once")
    assert (case["status"], case["cause"]) == ("flaky", "unknown")


def test_order_dependence_is_told_from_flakiness(misbehaving):
    reports = misbehaving.run(
        "--jobs", 1, filters=["bad.pollutes", "bad.needs_clean_state", "bad.has_own_process"]
    )
    case = reports.case("bad.needs_clean_state")
    assert case["status"] == "fail"
    assert "Order-dependent" in case["message"]
    assert reports.case("bad.has_own_process")["status"] == "pass"
    assert misbehaving.shell(case["reproduce"]).returncode == 1


@pytest.mark.parametrize(
    ("case_id", "status", "words"),
    [
        ("one_rank/crash", "crash", "rank 1 on cpu:1 was killed by SIGSEGV"),
        ("one_rank/exit", "crash", "rank 1 on cpu:1 exited with status 0"),
        ("one_rank/throw", "fail", "no such kernel [cpu:1, rank 1]"),
        ("one_rank/hang", "timeout", "rank 1 on cpu:1 did not finish"),
        ("one_skips", "fail", "only some ranks skipped"),
        ("spawned/crash", "crash", "was killed by SIGSEGV"),
        ("spawned/exit", "crash", "exited with status 0"),
        ("spawned/throw", "fail", "no such kernel [cpu:1, rank 1]"),
        ("spawned/hang", "timeout", "did not finish"),
    ],
)
def test_one_bad_rank_is_named_and_its_group_replaced(misbehaving, case_id, status, words):
    healthy = ["ranks.one_rank/none", "ranks.spawned/none", "ranks.zz_after_ranks"]
    deadline = ["--timeout", DEADLINE] if status == "timeout" else []
    reports = misbehaving.run("--jobs", 1, *deadline, filters=[*healthy, f"ranks.{case_id}"])
    assert reports.statuses() == dict.fromkeys(healthy, "pass") | {f"ranks.{case_id}": status}
    assert words in reports.case(f"ranks.{case_id}")["message"]


def test_fail_fast_starts_no_further_case(misbehaving):
    reports = misbehaving.run("--fail-fast", "--jobs", 1, filters=[*NEIGHBOURS, "bad.throws"])
    assert list(reports.statuses().values()) == ["pass", "fail", "not_run"]
    assert reports.verdict == "fail"


def test_googletest_variables_cannot_drop_cases(misbehaving):
    env = {"GTEST_FILTER": "none", "GTEST_TOTAL_SHARDS": "9", "GTEST_SHARD_INDEX": "8"}
    assert misbehaving.run(filters=NEIGHBOURS, env=env).statuses() == NEIGHBOURS


def test_dumped_inputs_depend_on_seed_and_id_alone(misbehaving):
    def drawn(*args, **options):
        reports = misbehaving.run("--dump-tensors", "--devices", 1, *args, **options)
        (path,) = reports.case("bad.wrong_element")["tensors"]
        with zipfile.ZipFile(path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("data/0"))
            return archive.read(name)

    alone = drawn(filters=["bad.wrong_element"])
    assert alone == drawn(filters=["bad.before", "bad.wrong_element"], backend="sim")
    assert alone != drawn("--seed", 1, filters=["bad.wrong_element"])


@pytest.mark.parametrize(
    ("case_id", "code"),
    [
        ("bad.before", 0),
        ("ranks.one_rank/none", 0),
        ("bad.wrong_element", 1),
        ("bad.exits_with_zero", 1),
        ("ranks.one_rank/throw", 1),
        ("bad.crashes", -11),
        ("skips.needs_much", 3),
    ],
)
def test_in_process_runs_the_case_in_the_started_process(misbehaving, case_id, code):
    done = misbehaving("run", "--backend", "cpu", "--in-process", "--filter", case_id)
    assert done.returncode == code
    assert not misbehaving.out.exists()
