"""What `bench` and `burn` report. The self-test shows that they catch each kind of fault."""

import json
import re
import signal

import pytest
from conftest import wait_until


def test_benchmarks_have_figures_that_agree_with_each_other(assay):
    reports = assay.run("--level", "smoke", command="bench")
    assert reports.verdict == "pass", reports.text
    rates = {rate["id"]: rate for rate in reports.json["benchmarks"]}
    passed = {case["id"] for case in reports.cases if case["status"] == "pass"}
    assert passed == {f"bench.{name}" for name in rates}
    assert {"gemm/fp32/256", "copy", "optimizer/adamw/fused", "training/ddp/bf16_mixed"} <= set(
        rates
    )
    assert all(0 < rate["value"] <= rate["best"] for rate in rates.values())
    assert rates["training/ddp/32_true"]["figures"]["scaling_efficiency"] > 0
    assert "gemm/fp32/256" in reports.text
    assert 'assay_benchmark{command="bench"' in (assay.out / "metrics.prom").read_text()


def test_a_figure_of_the_processor_says_how_many_threads_it_took(assay):
    reports = assay.run(command="bench", filters=["gemm/fp32/256", "processor_gemm/fp32/1024"])
    cores = reports.json["machine"]["cpu"]["cores"]
    threads = {rate["id"]: rate["threads"] for rate in reports.json["benchmarks"]}
    assert threads == {"gemm/fp32/256": 1, "processor_gemm/fp32/1024": cores}
    assert re.search(r"TFLOP/s on 1 thread .* gemm/fp32/256", reports.text)
    assert re.search(rf"TFLOP/s on {cores} thread.* processor_gemm/fp32/1024", reports.text)


def test_an_accelerator_has_no_skip_for_the_processors_benchmarks(assay):
    """A policy that requires `bench.*` would be breached by one."""
    reports = assay.run("--devices", 1, command="bench", backend="sim", filters=["*copy"])
    assert (reports.verdict, reports.statuses()) == ("pass", {"bench.copy": "pass"})
    assert "threads" not in reports.json["benchmarks"][0]


def test_a_burn_in_takes_every_core_and_says_how_busy_it_kept_them(assay):
    reports = assay.run("--duration", 1, command="burn", filters=["burn.gemm/fp32"])
    rates = reports.json["benchmarks"]
    assert sum(rate["threads"] for rate in rates) >= reports.json["machine"]["cpu"]["cores"]
    assert all(0 < rate["figures"]["busy"] < 1.1 for rate in rates)


def test_bus_bandwidth_is_that_of_nccl_tests(assay):
    reports = assay.run("--devices", 3, command="bench", filters=["*/1k"])
    factors = {"all_reduce": 4 / 3, "broadcast": 1, "reduce": 1, "send_receive": 1}
    assert len(reports.json["benchmarks"]) == 9, reports.text
    for rate in reports.json["benchmarks"]:
        figures = rate["figures"]
        algorithm = figures["bytes"] / figures["latency_us"] / 1e3
        assert figures["algorithm_bandwidth"] == pytest.approx(algorithm)
        assert rate["value"] == pytest.approx(algorithm * factors.get(rate["id"][:-3], 2 / 3))
        assert (rate["transport"], len(rate["devices"])) == ("TCP", 3)


def test_fast_and_wrong_has_no_figure(assay):
    fault = "bench.product_is_fast_and_wrong"
    reports = assay.run("--inject", fault, command="bench", filters=["gemm/fp32/256"])
    assert (reports.verdict, reports.json["benchmarks"]) == ("fail", [])


def test_a_case_of_another_command_is_pointed_out(assay):
    done = assay("run", "--filter", "bench.copy")
    assert done.returncode == 2
    assert "assay bench" in done.stderr


def test_the_shortest_burn_visits_every_load_on_every_device(assay):
    reports = assay.run("--duration", "0.1s", "--devices", 3, command="burn", backend="sim")
    assert reports.verdict == "pass", reports.text
    loads = {"gemm/fp32", "gemm/bf16", "gemm/fp16", "gemm/fp64", "memory", "replay/32_true"}
    loads |= {"gemm/tf32", "gemm/fp8", "gemm/int8"}
    loads |= {"replay/bf16_mixed", "collective/all_reduce", "collective/all_gather"}
    sampled = {(series["id"], series["device"]) for series in reports.json["series"]}
    names = loads | {"temperature", "power", "clock"}
    assert sampled == {(name, f"sim:{index}") for name in names for index in range(3)}
    prints = reports.json["fingerprints"]
    assert len(prints) == 6
    assert len({(entry["stack"], *entry["steps"]) for entry in prints}) == 2
    assert len(set(prints[0]["steps"])) == 6
    assert "health.ecc" in reports.statuses()


def burn_with(assay, fault, load):
    reports = assay.run(
        "--duration", 3, "--inject", fault, command="burn", backend="sim", filters=[load]
    )
    (failure,) = (case for case in reports.cases if case["status"] not in ("pass", "skip"))
    assert failure["devices"] == reports.json["summary"]["suspects"] == ["sim:5"]
    return failure["message"]


def test_one_flipped_bit_is_reported_with_its_time_operation_and_bits(assay):
    message = burn_with(assay, "burn.rare_bit_flip", "burn.gemm/fp32")
    assert re.search(
        r"^after [\d.]+ s, by \d{4}-.*Z: .* of mm: 1 of \d+ elements.* bits 0x1 ", message
    )


def test_the_odd_device_is_named_with_its_first_step_and_tensor(assay):
    message = burn_with(assay, "burn.trains_to_other_bits", "burn.replay/32_true")
    assert "7 like devices at step 1, in the gradient of blocks.1.body.1.bias" in message


@pytest.mark.parametrize(
    ("env", "signature", "words"),
    [
        ({}, ["out of memory"], "sim:1 is out of memory"),
        (
            {"MISBEHAVE_ON_HOST": "1"},
            ["out of memory", "the host's limits"],
            "the host ran out of memory",
        ),
    ],
)
def test_running_out_of_memory_is_not_corruption(misbehaving, env, signature, words):
    options = ["--duration", 0.1, "--devices", 3]
    reports = misbehaving.run(*options, command="burn", backend="sim", env=env)
    (failure,) = (case for case in reports.cases if case["status"] == "fail")
    assert failure["signature"] == signature
    assert failure["cause"] == "environment"
    assert words in failure["message"]
    assert reports.json["summary"]["drain_reason"] == ""


def test_an_interrupt_keeps_the_results_so_far(assay):
    report = assay.out / "report.json"
    with assay.start("burn", "--backend", "cpu", "--duration", "1.5h") as process:
        wait_until(lambda: report.exists() and json.loads(report.read_text())["series"], "a sample")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 3
    reports = assay.reports()
    assert reports.json["series"]
    assert reports.cases[0]["status"] == "pass"
    assert reports.json["run"]["problems"] == ["interrupted by SIGINT"]


@pytest.mark.parametrize(
    "text", ["", "0", "-5", "10 m", "10M", "1d", "1e3", "nan", "inf", "1h30m", "m"]
)
def test_any_other_duration_is_bad_input(assay, text):
    done = assay("burn", f"--duration={text}")
    assert done.returncode == 2
    assert "--duration" in done.stderr
    assert not assay.out.exists()


def test_the_judgement_of_speed_can_be_excluded(assay):
    options = ["--duration", 0.1, "--devices", 2, "--filter", "burn.gemm/fp32"]
    assert "burn.speed" in assay.run(*options, command="burn", backend="sim").statuses()
    reports = assay.run(*options, "--exclude", "burn.speed", command="burn", backend="sim")
    assert set(reports.statuses()) == {"burn.gemm/fp32"}


def test_google_benchmarks_own_variables_change_nothing(assay):
    env = {"BENCHMARK_DRY_RUN": "true"}
    assert assay.run(command="bench", filters=["gemm/fp32/256"], env=env).verdict == "pass"


def test_every_fault_of_bench_and_burn_is_caught(assay):
    chosen = ["--filter", "bench.*", "--filter", "burn.*"]
    done = assay("selftest", "--backend", "cpu", *chosen)
    assert done.returncode == 0, done.stdout + done.stderr
    faults = assay("selftest", "--list", *chosen).stdout.splitlines()
    assert done.stdout.count("caught by") == len(faults)
