"""The suites under ctest: every device, one merged report, and no pass on missing hardware."""

import json
import shlex


def ctest(assay, arguments, **settings):
    """On a copy of the test file, so that it shares no log with the ctest that runs this."""
    tests = assay.folder / "ctest"
    tests.mkdir(exist_ok=True)
    (tests / "CTestTestfile.cmake").write_text(
        (assay.bin.parent / "ctest/CTestTestfile.cmake").read_text()
    )
    assay.env |= {"ASSAY_OUT": str(assay.out)}
    assay.env |= {f"ASSAY_{name.upper()}": value for name, value in settings.items()}
    return assay.shell(f"ctest --test-dir {shlex.quote(str(tests))} {arguments}")


def test_one_labelled_test_per_case_that_claims_every_device(assay):
    shown = json.loads(ctest(assay, "--show-only=json-v1", backend="sim").stdout)
    tests = {t["name"]: {p["name"]: p["value"] for p in t["properties"]} for t in shown["tests"]}
    cases = json.loads(assay("list", "--json", "--backend", "sim").stdout)
    assert set(tests) == {c["id"].split("/")[0] for c in cases} | {"assay.start", "assay.report"}
    assert tests["clipping.by_norm"]["LABELS"] == ["clipping", "smoke", "standard"]
    assert len(tests["clipping.by_norm"]["RESOURCE_GROUPS"]) == 8


def test_a_run_covers_every_device_and_ends_in_one_report(assay):
    assert ctest(assay, "-j2 -L basics", backend="sim", devices="6,1,3").returncode == 0
    reports = assay.reports()
    assert reports.verdict == "pass"
    allocations = [c["devices"] for c in reports.cases if c["id"] == "basics.allocation"]
    assert allocations == [["sim:1"], ["sim:3"], ["sim:6"]]

    assert ctest(assay, "-R accelerator.available").returncode == 0
    assert set(assay.reports().statuses()) == {"accelerator.available"}


def test_skips_show_as_skips_and_alone_do_not_pass(assay):
    mixed = ctest(assay, "-L basics", backend="cpu", devices="1")
    assert mixed.returncode == 0
    assert "basics.rendezvous (Skipped)" in mixed.stdout
    assert ctest(assay, "-R basics.rendezvous").returncode != 0
    assert assay.reports().verdict == "incomplete"


def test_missing_hardware_fails(assay):
    done = ctest(assay, "-L basics", backend="sim", devices="9")
    assert done.returncode != 0
    assert "Skipped" not in done.stdout
    assert "9 devices were asked for" in assay.reports().json["summary"]["reasons"][0]


def test_a_mistyped_setting_fails(assay):
    done = ctest(assay, "", backend="cdua")
    assert done.returncode != 0
    assert "cuda?" in done.stderr


def test_a_damaged_part_makes_the_merged_report_incomplete(assay):
    assert ctest(assay, "-L basics", backend="cpu").returncode == 0
    (assay.out / "parts/basics.copy/report.json").write_text('{"schema": "assay.rep')
    assert assay("merge", assay.out / "parts").returncode == 3
    assert "basics.copy" in assay.reports().json["summary"]["reasons"][0]
