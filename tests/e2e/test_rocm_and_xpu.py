"""The backends rocm and xpu, on simulated devices and stand-ins for HIP and Level Zero."""

import pytest
from conftest import BIN, backend_of, needs
from machines import Machine

STANDINS = BIN.parent / "standins"
CARDS = {
    "rocm": ("0x1002", "0x74a1", "0x120000", "amdgpu"),
    "xpu": ("0x8086", "0x56a0", "0x030000", "i915"),
}
VISIBLE = {"rocm": "HIP_VISIBLE_DEVICES", "xpu": "ZE_AFFINITY_MASK"}
QUICK = ["basics.allocation"]


class Node:
    """Has two sound cards, and shows them."""

    def __init__(self, assay, vendor):
        self.assay, self.vendor, self.machine = assay, vendor, Machine(assay)
        if vendor == "xpu" and not (STANDINS / "libze_loader.so.1").exists():
            needs("needs Level Zero's header, which Debian has in libze-dev")
        assay.env |= {"STANDIN_VENDOR": vendor, "STANDIN_CARDS": "01"}
        for number in range(2):
            self.machine.add_drm_card(number, *CARDS[vendor])

    def run(self, filters=QUICK, **env):
        plugin = ["--plugin", STANDINS / "libstandin_gpus.so"]
        return self.assay.run(*plugin, backend="auto", filters=filters, env=env)


@pytest.fixture(params=CARDS)
def node(assay, request):
    return Node(assay, request.param)


def test_devices_have_a_model_a_size_and_an_address(node):
    reports = node.run()
    backend = backend_of(reports.json)
    assert (reports.verdict, backend["name"], backend["on_bus"]) == ("pass", node.vendor, 2)
    last = backend["devices"][1]
    assert (last["name"], last["memory_bytes"] >> 30, last["uuid"]) == {
        "rocm": ("AMD Instinct (simulated)", 192, "GPU-" + "1" * 16),
        "xpu": ("Intel Arc (simulated)", 16, "00000000-0000-0000-0000-000000000001"),
    }[node.vendor]
    assert last["bus_id"] == "0000:11:00.0"


@pytest.mark.parametrize(
    ("third", "words"),
    [
        ({}, "0000:12:00.0 is granted to this process, but LibTorch does not show it"),
        ({"responds": False}, "0000:12:00.0 has fallen off the PCI bus"),
        ({"driver": None}, "driver does not have it"),
        ({"granted": False}, None),
    ],
)
def test_two_of_three_cards(node, third, words):
    card = dict(zip(("vendor", "device", "kind", "driver"), CARDS[node.vendor], strict=True))
    node.machine.add_drm_card(2, **card | third)
    reports = node.run()
    assert reports.verdict == ("incomplete" if words else "pass")
    assert (words or "1 device on the PCI bus") in reports.text


@pytest.mark.parametrize(("visible", "verdict"), [("0,1", "pass"), ("0,1,2", "incomplete")])
def test_a_variable_may_hide_cards_but_not_those_that_it_names(node, visible, verdict):
    node.machine.add_drm_card(2, *CARDS[node.vendor])
    assert node.run(**{VISIBLE[node.vendor]: visible}).verdict == verdict


@pytest.mark.parametrize(
    "env", [{"ONEAPI_DEVICE_SELECTOR": "level_zero:*"}, {"ZE_AFFINITY_MASK": ""}]
)
def test_a_variable_that_hides_nothing_excuses_nothing(assay, env):
    node = Node(assay, "xpu")
    node.machine.add_drm_card(2, *CARDS["xpu"])
    assert node.run(**env).verdict == "incomplete"


def test_a_passive_run_tries_no_format(assay):
    Node(assay, "xpu")
    plugin = ["--plugin", STANDINS / "libstandin_gpus.so"]
    reports = assay.run(*plugin, "--passive", backend="xpu")
    assert backend_of(reports.json)["devices"][0]["fp64"] == "unknown"


def test_no_device_passes_on_the_results_of_its_neighbour(assay, node):
    node.machine.add_drm_card(2, *CARDS[node.vendor])
    reports = node.run(STANDIN_CARDS="012", STANDIN_PROBED=str(assay.folder / "probed"))
    assert "pass" not in {case["status"] for case in reports.cases}
    assert "the process asked for the device" in reports.cases[0]["message"]
    assert reports.json["hardware"] == "unknown"


def test_the_memory_test_is_sized_by_what_is_free(assay):
    reports = Node(assay, "rocm").run(["health.memory/random/small"])
    assert reports.verdict == "pass"
    # A twentieth of what is free, less the blocks that the check itself needs.
    assert reports.cases[0]["message"] == "56 MiB"


def test_a_model_without_fp64_passes_and_says_so(assay):
    reports = Node(assay, "xpu").run(["basics.cast/*"])
    assert reports.verdict == "pass"
    assert reports.statuses()["basics.cast/fp64"] == "skip"
    assert "fp64: Intel Arc (simulated) has none" in reports.json["summary"]["not_tested"]


def test_a_device_that_alone_refuses_fp64_fails(assay):
    reports = Node(assay, "xpu").run(["basics.cast/fp64"], STANDIN_NO_FP64_ON="0")
    assert [case["status"] for case in reports.cases] == ["fail", "pass"]
