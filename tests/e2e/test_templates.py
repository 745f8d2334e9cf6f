"""The Slurm scripts, run as slurmd runs them but against mock commands, and the sample policies."""

import json
import os
import re
import subprocess

import pytest
from conftest import POLICY_SCHEMA, ROOT

POLICIES = sorted((ROOT / "examples/policies").glob("*.json"))
PROLOG = "slurm-prolog.sh"
HEALTH_CHECK = "slurm-health-check.sh"
FAULTY = "--inject health.ecc_counts_rise"
WAIVER = {"cases": ["health.*"], "reason": "awaits repair", "expires": "2020-01-01"}
WHOLE_NODE = "0,1,2,3,4,5,6,7"


def load_policy(path):
    return json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text()))


class Node:
    """Eight simulated devices, on which job 42 is about to start."""

    def __init__(self, assay, script):
        self.script = script
        self.folder = assay.folder
        self.scratch = self.folder / "scratch"
        self.scratch.mkdir()
        (self.folder / "bin").mkdir()
        self.policy = load_policy(ROOT / "examples/policies/health-check.json")
        self.policy["expect"]["backend"] = "sim"
        self.policy["allow"] |= {"simulated": True, "injected": True}
        self.mock("scontrol", "echo NodeName=node1; echo '   State=IDLE'")
        self.mock("squeue", "echo 42")
        self.mock("logger", "")
        self.mock("assay", f'exec "{assay.bin}/assay" "$@"')
        self.env = dict([assay.mark.split("=")]) | {
            "PATH": "",
            "ASSAY": self.folder / "bin/assay",
            "ASSAY_POLICY": self.folder / "policy.json",
            "ASSAY_LIBTORCH": os.environ.get("ASSAY_LIBTORCH", ""),
            "ASSAY_EVIDENCE": self.folder / "evidence.json",
            "ASSAY_SCRATCH": self.scratch,
            "ASSAY_DEADLINE": "300",
            "SLURM_BIN": self.folder / "bin",
            "SLURMD_NODENAME": "node1",
        }
        if script == PROLOG:
            self.env["SLURM_JOB_ID"] = "42"
            self.grant(WHOLE_NODE)

    def grant(self, gpus):
        self.env |= {"SLURM_JOB_GPUS": gpus, "CUDA_VISIBLE_DEVICES": gpus}

    def mock(self, name, body):
        path = self.folder / "bin" / name
        path.write_text(f'#!/bin/bash\necho "$*" >>"$0.calls"\n{body}\n')
        path.chmod(0o755)

    def calls(self, name):
        path = self.folder / "bin" / f"{name}.calls"
        return path.read_text() if path.exists() else ""

    def run(self, options=""):
        (self.folder / "policy.json").write_text(json.dumps(self.policy))
        done = subprocess.run(
            [ROOT / "examples/templates" / self.script],
            cwd=self.scratch,
            env=self.env | {"ASSAY_OPTIONS": f"--backend sim {options}"},
            capture_output=True,
            timeout=360,
        )
        assert not list(self.scratch.iterdir())
        return done.returncode

    def stays_in_service(self, options=""):
        assert self.run(options) == 0
        assert "update" not in self.calls("scontrol")

    def finds_a_fault(self, options=""):
        """Returns the reason that it gave Slurm, if it gave one."""
        assert self.run(options) == (1 if self.script == PROLOG else 0), self.calls("logger")
        drain = re.search("update nodename=node1 state=drain reason=(.+)", self.calls("scontrol"))
        return drain[1] if drain else ""


@pytest.fixture(params=[PROLOG, HEALTH_CHECK])
def node(assay, request):
    return Node(assay, request.param)


def test_a_healthy_node_stays_in_service(node):
    node.stays_in_service()
    assert node.calls("logger") == ""
    assert ("--passive" in node.calls("assay")) == (node.script == HEALTH_CHECK)


def test_a_faulty_device_drains(node):
    assert "sim:5" in node.finds_a_fault(FAULTY)
    assert json.loads((node.folder / "evidence.json").read_text())["verdict"] == "fail"


def test_a_missing_device_drains(node):
    node.policy["expect"]["devices"] = 9
    assert node.finds_a_fault().startswith("assay: ")


@pytest.mark.parametrize("scontrol", ["echo '   Reason=new fans [root]'", "exit 1"])
def test_a_reason_that_is_or_may_be_there_stays(node, scontrol):
    node.mock("scontrol", scontrol)
    assert node.finds_a_fault(FAULTY) == ""
    assert "sim:5" in node.calls("logger")


def test_a_bug_of_the_stack_does_not_drain(assay):
    node = Node(assay, PROLOG)
    bug = "--inject optimizers.fused_adam_ignores_maximize"
    # The bug is in cases that the prolog does not run by itself.
    node.stays_in_service(f"{bug} --filter optimizers.fused_loss_scale/adam/fp32/finite/first")
    assert re.search("exit 1,.* no device is at fault: 8 cases failed", node.calls("logger"))


def test_an_expired_waiver_does_not_drain(node):
    node.policy["waivers"] = [WAIVER]
    node.stays_in_service()
    assert node.calls("assay")
    assert node.calls("logger") == ""


def test_a_bad_policy_does_not_drain(node):
    node.policy["expects"] = {}
    node.stays_in_service(FAULTY)
    assert re.search("exit 2,.* not checked: .*expects", node.calls("logger"))


def test_a_full_disk_does_not_drain(node, assay):
    node.mock("assay", f'trap "" XFSZ; ulimit -f 1; exec "{assay.bin}/assay" "$@"')
    node.stays_in_service()
    assert "not draining" in node.calls("logger")


@pytest.mark.parametrize("setting", ["ASSAY", "ASSAY_POLICY", "ASSAY_SCRATCH"])
def test_a_wrong_path_does_not_drain(node, setting):
    node.env[setting] = node.folder / "absent"
    node.stays_in_service()
    assert node.calls("logger")


def test_an_unloadable_libtorch_does_not_drain(node):
    node.env["ASSAY_LIBTORCH"] = node.folder / "absent"
    node.stays_in_service()
    assert re.search("exit [13],.* not checked: .*needs LibTorch.*absent", node.calls("logger"))


def test_the_prolog_drains_for_a_device_that_computes_wrongly(assay):
    reason = Node(assay, PROLOG).finds_a_fault("--inject accelerator.one_bad_device")
    assert "sim:5 failed accelerator.available" in reason


def test_a_hang_ends_in_time_and_does_not_drain(node):
    node.mock("assay", 'trap "" TERM; echo "sim:5 is faulty"; sleep 1000')
    node.env["ASSAY_DEADLINE"] = "1"
    node.stays_in_service()
    assert "not draining; not checked" in node.calls("logger")


@pytest.mark.parametrize(
    ("gpus", "squeue"),
    [
        ("2,3", "echo 42"),
        ("", "echo 42"),
        (WHOLE_NODE, "echo 41; echo 42"),
        (WHOLE_NODE, "exit 1"),
        (WHOLE_NODE, "sleep 100"),
    ],
)
def test_the_prolog_only_reads_a_node_that_may_be_shared(assay, gpus, squeue):
    node = Node(assay, PROLOG)
    node.grant(gpus)
    node.mock("squeue", squeue)
    node.mock("assay", 'echo "visible: ${CUDA_VISIBLE_DEVICES-all}" >>"$0.calls"')
    node.stays_in_service()
    assert "--passive" in node.calls("assay")
    assert "visible: all" in node.calls("assay")


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.name)
def test_a_sample_policy_matches_the_schema(path):
    POLICY_SCHEMA.validate(load_policy(path))


def test_gate_loads_the_sample_policies(assay):
    assay.run("--level", "smoke", filters=["basics.*"])
    assert POLICIES
    for path in POLICIES:
        done = assay("gate", "--policy", path, assay.out / "report.json", "--out", "gate")
        # Each expects GPUs, which this report lacks.
        assert done.returncode in (1, 3), done.stderr
