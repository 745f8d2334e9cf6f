"""The example plug-in, built against the installed package, and plug-ins that cannot load."""

import subprocess
import sys

import pytest
from conftest import BIN, ROOT, backend_of


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a package")
    prefix = f"-DCMAKE_PREFIX_PATH={folder}"
    for command in (
        ["--install", BIN.parent, "--prefix", folder],
        ["-S", ROOT / "examples/plugin", "-B", folder / "toy", prefix],
        ["--build", folder / "toy"],
    ):
        done = subprocess.run(["cmake", *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.fixture
def toy(assay, installed):
    """Runs the installed assay with the plug-in."""
    assay.env["PATH"] = f"{installed / 'bin'}:{assay.env['PATH']}"
    plugin = ["--plugin", installed / "toy/libtoy.so"]
    return lambda *filters, **env: assay.run(*plugin, backend="auto", filters=filters, env=env)


def test_a_vendors_device_and_group_run_unchanged_cases(toy):
    trains = "strategies.follows_single_device/ddp/32_true/1/mlp/2"
    reports = toy("basics.*", "toy.*", trains)
    assert (reports.verdict, reports.json["run"]["devices"]) == ("pass", ["toy:0", "toy:1"])
    assert {case["status"] for case in reports.cases} == {"pass"}
    assert reports.case(trains)["devices"] == ["toy:0", "toy:1"]
    backend = backend_of(reports.json, "toy")
    assert (backend["collectives"], backend["devices"][1]["uuid"]) == (["toyccl"], "TOY-1")
    assert "libtoy.so" in reports.json["machine"]["torch"]["libraries"]


def test_missing_operators_and_host_fallbacks_are_named_and_counted(toy):
    tail = "fp32/plain/contiguous/tail/ordinary"
    reports = toy(f"operators.mish/{tail}", f"operators.exp/{tail}", "toy.transfer")
    summary = reports.json["summary"]
    assert summary["unimplemented"] == {"aten::mish": 2}
    assert summary["host_fallbacks"]["aten::exp"] == 2
    for case in reports.cases:
        assert ("aten::exp" in case.get("host_fallbacks", [])) == ("exp" in case["id"])
    assert "Ran on the host, not the device" in reports.text
    assert "unless through LibTorch's cpu_fallback" in reports.text


def test_a_suite_that_is_lost_to_a_missing_operator_is_no_pass(toy):
    reports = toy("operators.mish/fp32/plain/contiguous/tail/ordinary", "toy.transfer")
    assert reports.verdict == "incomplete"
    assert "aten::mish is not implemented" in reports.json["summary"]["reasons"][0]


@pytest.mark.parametrize(
    ("speed", "status", "words"),
    [
        ("slow", "pass", "Warning: the fan is slow"),
        ("stopped", "fail", "the fan has stopped"),
        ("", "skip", "Unknown: the sensor does not answer"),
    ],
)
def test_a_health_reading(assay, toy, speed, status, words):
    reports = toy("health.toy_fan", TOY_FAN_SPEED=speed)
    assert [case["status"] for case in reports.cases] == ["pass", status]
    assert words in reports.text
    if status == "fail":
        assert reports.cases[1]["cause"] == "device"
        assay.env["TOY_FAN_SPEED"] = speed
        assert assay.shell(reports.cases[1]["reproduce"]).returncode == 1


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "there is no such file"),
        ("int nothing;", "adds no device type to LibTorch, replaces no kernel"),
        ("void gone(); void use() { gone(); }", "undefined symbol: _Z4gonev; was it built for"),
        (
            'extern const char stamp[] = "assay plug-in for LibTorch 1.13.0";'
            "int crash = (__builtin_trap(), 0);",
            "it was built for LibTorch 1.13.0, and assay for 2.",
        ),
    ],
)
def test_a_library_that_cannot_serve(assay, source, words):
    if source:
        command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", assay.folder / "bad.so"]
        subprocess.run(command, input=source, text=True, check=True)
    done = assay("run", "--plugin", "bad.so")
    assert (done.returncode, assay.out.exists()) == (2, False)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("module", "files", "words"),
    [
        ("absent", {}, "No module named 'absent'"),
        ("vendor", {"vendor.py": "raise SystemExit('no card')"}, "SystemExit: no card"),
        ("vendor", {"vendor.py": ""}, "adds no device type"),
        ("vendor", {"torch/__init__.py": ""}, "but assay was built for the LibTorch in"),
        ("os'); print('", {}, "No module named"),
    ],
)
def test_a_module_that_cannot_serve(assay, module, files, words):
    for name, text in files.items():
        (assay.folder / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (assay.folder / "site" / name).write_text(text)
    # The test tools' Python has no torch.
    env = {"ASSAY_PYTHON": sys.executable, "PYTHONPATH": str(assay.folder / "site")}
    done = assay("probe", "--plugin", f"python:{module}", env=env)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize(("env", "verdict"), [({}, "pass"), ({"STANDIN_WRONG": "1"}, "fail")])
def test_a_library_that_only_replaces_a_kernel_is_run_and_recorded(assay, env, verdict):
    library = assay.bin.parent / "standins/libstandin_kernels.so"
    reports = assay.run("--plugin", library, filters=["basics.peer_copy"], env=env)
    assert reports.verdict == verdict
    assert reports.json["run"]["replaced_operators"] == ["aten::neg (CPU)"]
    assert "aten::neg (CPU)" in reports.text
