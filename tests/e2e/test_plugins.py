"""The example plug-in, built against the installed package, and plug-ins that cannot load."""

import json
import re
import runpy
import subprocess
import sys

import pytest
import test_known_defects as known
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


@pytest.mark.parametrize(("listed_for", "status"), [("external", "known"), ("cpu", "fail")])
def test_a_defect_of_the_cpu_excuses_only_what_ran_on_the_host(
    misbehaving, installed, listed_for, status
):
    entry = known.ENTRY | {"backends": [listed_for]}
    (misbehaving.folder / "list.json").write_text(json.dumps([entry]))
    options = ["--plugin", installed / "toy/libtoy.so", "--known-defects", "list.json"]
    reports = misbehaving.run(
        *options, backend="toy", filters=["devices.one_is_bad"], env=known.PRESENT
    )
    assert [case["status"] for case in reports.cases] == [status] * 2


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
        ("int crash = (__builtin_trap(), 0);", "as it loaded, the process was killed by SIGILL"),
        ('extern "C" int pause(); int hang = pause();', "as it loaded, the process hung"),
        ('extern "C" void assay_plugin_1() { throw 1; }', "something other than a std::exception"),
        (
            '#include <stdexcept>\nint bad = (throw std::runtime_error("no firmware"), 0);',
            "no firmware",
        ),
    ],
)
def test_a_library_that_cannot_serve(assay, source, words):
    if source:
        command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", assay.folder / "bad.so"]
        subprocess.run(command, input=source, text=True, check=True)
    done = assay("run", "--plugin", "bad.so", "--probe-timeout", 1)
    assert (done.returncode, assay.out.exists()) == (2, False)
    assert re.search(f"--plugin .*bad.so: (?s:.*){re.escape(words)}", done.stderr)


def test_a_plug_in_that_fails_to_load_in_one_worker_says_nothing_of_the_hardware(assay):
    """Like a library that takes a lock as it loads."""
    source = """
        #include <fcntl.h>
        #include <unistd.h>
        extern "C" void assay_plugin_1() {
          int loads = open("loads", O_WRONLY | O_CREAT | O_APPEND, 0600);
          if (write(loads, "x", 1) == 1 && lseek(loads, 0, SEEK_CUR) > LOADS) __builtin_trap();
        }"""
    options = ["--plugin", "late.so", "--devices", 2]
    for allowed in (1000, None):
        # The second time, only the last of the two devices' processes crashes.
        allowed = allowed or (assay.folder / "loads").stat().st_size - 1
        (assay.folder / "loads").unlink(missing_ok=True)
        command = ["c++", "-shared", "-fPIC", f"-DLOADS={allowed}", "-xc++", "-", "-o", "late.so"]
        subprocess.run(command, input=source, text=True, check=True, cwd=assay.folder)
        reports = assay.run(*options, backend="sim", filters=["basics.allocation"])
    assert (reports.verdict, reports.json["hardware"]) == ("fail", "unknown")
    assert {case.get("cause") for case in reports.cases} - {None} == {"environment"}
    assert "late.so did not load in rank 0 on sim:" in reports.text


def test_python_has_every_method_of_the_header():
    header = (ROOT / "harness/include/assay/plugin.h").read_text().partition("class Registry")[2]
    registry = runpy.run_path(ROOT / "harness/torch/python/bridge.py")["Registry"]
    methods = [name for name in vars(registry) if not name.startswith("_")]
    assert methods == re.findall(r"virtual void (\w+)", header)


@pytest.mark.parametrize(
    ("module", "files", "words"),
    [
        ("absent", {}, "No module named 'absent'"),
        ("vendor", {"vendor.py": "raise SystemExit('no card')"}, "SystemExit: no card"),
        ("vendor", {"vendor.py": "import os; os.abort()"}, "was killed by SIGABRT"),
        ("vendor", {"vendor.py": "def assay_plugin(r): r.set_mark_step(1)"}, "1 is not a function"),
        ("vendor", {"vendor.py": ""}, "adds no device type"),
        (
            "vendor",
            {"vendor.py": "def assay_plugin(r): r.add_version('a', '1')"},
            "no plug-in adds",
        ),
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
