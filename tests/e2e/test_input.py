"""Options and files as people give them, and what they say about the hardware that was meant."""

import json
import re

import pytest
from conftest import ROOT
from saved import put, text_on

QUICK = ("--filter", "basics.allocation")
NO_GPU = dict.fromkeys(["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"], "")
COMMANDS = "probe list run bench burn gate baseline compare fleet selftest merge".split()  # noqa: SIM905


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_refuses_an_empty_value(assay, command):
    options = re.findall(r"(?m)^ +(--[a-z-]+) [A-Z]+\b", assay(command, "--help").stdout)
    assert options
    for option in options:
        for words in ([option, ""], [option, " "], [f"{option}="], [option, "--help"]):
            done = assay(command, *words)
            assert done.returncode == 2, words
            assert option in done.stderr
    assert not assay.out.exists()


def on_the_processor(assay, *options, **env):
    """Under `auto`, where the only accelerator is one that the worker lacks."""
    return assay("run", "--filter", "bad.before", *options, "--format", "brief", env=NO_GPU | env)


@pytest.fixture
def bare(misbehaving):
    (misbehaving.folder / "root").mkdir()
    misbehaving.env["ASSAY_SYSTEM_ROOT"] = str(misbehaving.folder / "root")
    return misbehaving


@pytest.mark.parametrize(
    ("options", "env"),
    [
        (["--device", 3], {}),
        (["--devices", "0-1"], {}),
        (["--device", "GPU-8f6e-41c2"], {}),
        ([], {"CUDA_VISIBLE_DEVICES": "0"}),
        ([], {"ROCR_VISIBLE_DEVICES": "0,1"}),
        ([], {"NVIDIA_VISIBLE_DEVICES": "all"}),
    ],
)
def test_auto_does_not_pass_on_the_processor_where_a_gpu_was_meant(bare, options, env):
    assert on_the_processor(bare, *options, **env).returncode == 3
    assert "--backend cpu" in bare.reports().json["summary"]["reasons"][0]
    for command in ("probe", "list"):
        assert bare(command, *options, env=env).returncode == 3
    assert on_the_processor(bare, "--backend", "cpu", **env).returncode == 0


@pytest.mark.parametrize(
    ("options", "env"), [([], {}), (["--devices", 8], {}), ([], {"CUDA_VISIBLE_DEVICES": "-1"})]
)
def test_otherwise_the_verdict_says_that_only_the_processor_was_checked(bare, options, env):
    words = "PASS (only the processor was checked)"
    assert on_the_processor(bare, *options, **env).stdout.startswith(words)
    policy = put(bare.folder / "p.json", "{}")
    assert words in bare("gate", "--policy", policy, bare.out).stdout


def fake_python(folder, version="9.8.7"):
    put(folder / "pyvenv.cfg", "")
    put(folder / "bin/python3", "").chmod(0o755)
    torch = folder / "lib/python3.12/site-packages/torch"
    return put(torch / "version.py", f"__version__ = '{version}+cu130'\n").parent


@pytest.mark.parametrize("variable", ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "ASSAY_PYTHON"])
def test_the_verdict_warns_that_the_active_python_has_another_torch(assay, variable):
    venv = assay.folder / "venv"
    torch = fake_python(venv)
    assay.env.pop("VIRTUAL_ENV", None)
    value = {
        "PATH": f"{venv}/bin:{assay.env['PATH']}",
        "VIRTUAL_ENV": venv,
        "PYTHONPATH": torch.parent,
        "ASSAY_PYTHON": venv / "bin/python3",
    }
    reports = assay.run(*QUICK, env={variable: str(value[variable])})
    checked = reports.json["machine"]["torch"]
    warning = f"(LibTorch {checked['version']}; WARNING: not the active Python's torch 9.8.7)"
    assert f"PASS {warning}: " in reports.text
    assert str(torch) in reports.text

    (torch / "lib").symlink_to(f"{checked['root']}/lib")
    assert "PASS: " in assay.run(*QUICK, env={variable: str(value[variable])}).text


@pytest.mark.parametrize(
    ("options", "indices"),
    [
        (["--device", "sim:1"], [1]),
        (["--backend", "sim", "--device", "SIM:1", "--device", "3"], [1, 3]),
        (["--devices", "sim:2,sim:5"], [2, 5]),
        (["--backend", "sim", "--devices", "0-3"], [0, 1, 2, 3]),
        (["--backend", "sim", "--devices", "1-2,6"], [1, 2, 6]),
        (["--backend", "sim", "--devices", "[0,1]"], [0, 1]),
        (["--backend", "sim", "--devices", "[2, 4]"], [2, 4]),
        (["--backend", "sim", "--devices", "[3]"], [3]),
    ],
)
def test_devices_as_people_write_them(assay, options, indices):
    assert assay("run", *QUICK, *options).returncode == 0
    assert assay.reports().json["run"]["devices"] == [f"sim:{index}" for index in indices]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--backend", "cpu", "--device", "sim:1"], "are of sim, but --backend is cpu"),
        (["--devices", "sim:0,cuda:1"], "both sim and cuda"),
        (["--devices", "3-1"], "neither a device index"),
        (["--devices", "0-2,1"], "device 1 is repeated"),
        (["--devices", "[]"], "neither a device index"),
        (["--device", "cdua:0"], "did you mean cuda"),
    ],
)
def test_devices_that_make_no_sense(assay, options, words):
    done = assay("run", *options)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.fixture
def report(assay):
    assay.run(*QUICK, "--out", assay.out)
    put(assay.folder / "p.json", "{}")
    return text_on("n1", assay.out)


@pytest.mark.parametrize(
    "text",
    [
        "n1 slots=8\nn2 slots=8 max_slots=16\n",
        "n1 slots = 8\r\nuser@n2\tslots=8 # spare\r\n",
        "n1:8\nn2:8:ifhn=n2-ib\n",
        "n1:2 binding=user:0\nn2 8\n",
        "n1 slots=2,n2 slots=2",
        "n1 binding=user:0,1\nn2\n",
        "n1\nn1\nn2\nn2\n",
        "n[1-2]:8\r",
    ],
)
def test_an_mpi_host_file(assay, report, text):
    put(assay.folder / "pool/n1/report.json", report)
    done = assay("fleet", "pool", "--json", "--hosts", put(assay.folder / "hostfile", text))
    assert [(o["host"], o["kind"]) for o in json.loads(done.stdout)["outliers"]] == [
        ("n2", "no_report")
    ]


def test_a_line_of_settings_names_no_host(assay):
    done = assay("fleet", ROOT / "docs", "--hosts", put(assay.folder / "h", "n1\nNodeName=n2\n"))
    assert done.returncode == 2
    assert "does not begin with a host" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_report_as_an_editor_saves_it(assay, report, encoding):
    file = put(assay.folder / "pool/n1/report.json", "")
    file.write_bytes(("\ufeff" + report.replace("\n", "\r\n")).encode(encoding))
    assert assay("gate", "--policy", "p.json", file).returncode == 0
    assert assay("fleet", "pool").returncode == 0


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:5000], "it is cut off after 5000 bytes"),
        (lambda data: data[:-3], "it is cut off after"),
        (lambda data: data.replace(b'"passive": false', b'"passive": 0'), "must be true or false"),
        (
            lambda data: data.replace(b'"plugins": [', b'"plugins": [' + b'"",' * 10**6 + b'""'),
            "more than 1000000 entries",
        ),
        (lambda data: b"", "it is empty"),
        (lambda data: data.decode().encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (lambda data: data + b"\0" + data, "it holds a zero byte"),
        (lambda data: b"Loading modules\n" + data, "it is not JSON at byte 1"),
        (lambda data: data.replace(b"{", b'{"verdict": "fail",', 1), '"verdict" is repeated'),
    ],
)
def test_a_spoilt_report_is_refused_with_the_cause(assay, report, spoil, words):
    (assay.folder / "r.json").write_bytes(spoil(report.encode()))
    done = assay("gate", "--policy", "p.json", "r.json")
    assert done.returncode == 2
    assert words in done.stderr
    assert "json.exception" not in done.stderr
