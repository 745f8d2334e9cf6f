"""The unchanged cuda backend on rehearsed GPUs, and the controls of the rehearsal itself."""

import json
import tarfile

import pytest
from conftest import BIN, backend_of
from rehearsed import HERE, PYTHON, rehearse, reports_of

SMOKE = ["run", "--level", "smoke"]
SEVERAL_DEVICES = ["basics.*", "accelerator.*", "strategies.ddp_*", "collectives.send_receive"]


def test_the_rehearsal_refuses_what_a_gpu_does(assay):
    done = rehearse(assay, "", PYTHON, HERE / "controls.py")
    ends = json.loads(done.stdout)
    refusals = {
        "stream_wait": "no wait for another stream",
        "collective_wait": "no wait for another stream",
        "host_read": "SIGSEGV",
        "fork": "CUDA error 3",
        "empty_grid": "invalid configuration",
        "memory": "CUDA out of memory",
        "argument_check": "not implemented for 'Long'",
    }
    assert ends.keys() == refusals.keys()
    for name, words in refusals.items():
        right, wrong = ends[name]
        assert (name, right) == (name, "ok")
        assert words in wrong


def test_smoke_passes_on_one_gpu_with_two_contexts_and_is_no_evidence_of_hardware(assay):
    reports = reports_of(assay, "--gpus 1", *SMOKE)
    run = reports.json["run"]
    assert reports.verdict == "pass", reports.text
    assert (run["backend"], run["simulated"], run["group_starts"]) == ("cuda", True, 2)
    assert (reports.contexts, reports.communicator_ranks) == (2, 1)
    assert {"defaults", "fast"} < {case["params"].get("settings") for case in reports.cases}
    kernels = {name for case in reports.cases for name in case.get("attention_kernels", [])}
    assert kernels == {"math", "flash", "efficient", "cudnn"}
    assert "attention kernel" not in reports.text
    (assay.folder / "policy.json").write_text('{"expect": {"backend": "cuda", "bf16": true}}')
    gate = assay("gate", "--policy", "policy.json", assay.out, "--out", "gate", "--json")
    (judged,) = json.loads(gate.stdout)["reports"]
    assert [breach["rule"] for breach in judged["breaches"]] == ["allow.simulated"]


def test_smoke_passes_on_four_a100s(assay):
    """The operators need one device, and have run on one."""
    reports = reports_of(assay, "--gpu a100 --gpus 4", *SMOKE, "--exclude", "operators.*")
    assert reports.verdict == "pass", reports.text
    assert reports.json["summary"]["suites"]["sync_batchnorm"].keys() == {"pass"}


def test_the_defects_of_cudas_host_code_are_known_and_cost_no_start(assay):
    expected = {
        "operators.attention/bf16/causal/contiguous/empty/wide": "cudnn_attention_of_no_batch",
        "operators.attention/bf16/scale/key_channels_last/chunks/same_sign": "efficient_attention",
        "operators.embedding/fp16/by_frequency/weight_transposed/empty/whole": "embedding_of_no",
        "collectives.reduce_scatter_tensor/min/fp16/small/output_transposed/all": "nccl_ignores",
        "collectives.all_gather_coalesced/bf16/medium/output_strided/all": "nccl_ignores",
    }
    reports = reports_of(assay, "--gpus 1", "run", filters=expected)
    for case_id, defect in expected.items():
        assert reports.case(case_id)["status"] == "known", reports.text
        assert reports.case(case_id)["defect"].startswith(defect)
    assert reports.contexts == 1


def test_a_gpu_without_fp8_loses_no_suite(assay):
    filters = ["basics.*", "operators.scaled_mm"]
    reports = reports_of(assay, "--gpu a100", "run", filters=filters)
    assert reports.json["summary"]["suites"]["operators"].keys() == {"skip"}
    assert reports.verdict == "pass", reports.text


def test_a_fused_attention_kernel_that_never_ran_is_not_tested(assay):
    filters = ["operators.attention/fp32/plain/contiguous/small/ordinary"]
    reports = reports_of(assay, "--gpus 1", "run", filters=filters)
    assert reports.cases[0]["attention_kernels"] == ["efficient", "math"]
    assert [
        line for line in reports.json["summary"]["not_tested"] if "attention kernel" in line
    ] == [
        "the cudnn attention kernel: it never ran on cuda:0",
        "the flash attention kernel: it never ran on cuda:0",
    ]


@pytest.mark.parametrize(
    ("operator", "settings", "uses_tf32"),
    [
        ("mm", "", False),
        ("mm", "/defaults", False),
        ("mm", "/fast", True),
        ("conv2d", "", False),
        ("conv2d", "/defaults", True),
    ],
)
def test_each_setting_has_the_precision_that_it_promises(assay, operator, settings, uses_tf32):
    """The rehearsal cuts factors to TF32 where LibTorch's switches allow it. A fault that cuts them
    must fail just where they do not."""
    fault = {
        "mm": "bench.product_is_fast_and_wrong",
        "conv2d": "operators.convolution_reads_ten_bits",
    }
    case_id = f"operators.{operator}/fp32/plain/contiguous/small/ordinary"
    case_id += ("/out" if operator == "mm" else "") + settings
    assert reports_of(assay, "", "run", filters=[case_id]).verdict == "pass"
    injected = reports_of(assay, "", "run", "--inject", fault[operator], filters=[case_id])
    assert injected.verdict == ("pass" if uses_tf32 else "fail")


@pytest.mark.parametrize(
    ("posing", "words"),
    [
        ("--gpu v100", "no kernels for compute capability 7.0, only for 7.5, 8.0"),
        ("--compute-mode prohibited", "its compute mode admits no process"),
    ],
)
def test_a_sound_gpu_that_cannot_be_tested_is_incomplete_and_not_drained(assay, posing, words):
    reports = reports_of(assay, posing, "run")
    assert (reports.verdict, reports.json["hardware"]) == ("incomplete", "unknown")
    assert words in reports.text
    assert reports.json["summary"]["drain_reason"] == ""
    passive = reports_of(assay, posing, "run", "--passive")
    assert (passive.verdict, passive.contexts) == ("pass", 0)


def test_an_exclusive_gpu_never_has_two_processes(assay):
    posing = "--gpus 2 --compute-mode exclusive"
    reports = reports_of(assay, posing, *SMOKE, filters=SEVERAL_DEVICES)
    assert reports.verdict == "pass", reports.text
    assert reports_of(assay, posing, *SMOKE, "--share-devices").verdict == "incomplete"


def test_slices_of_one_gpu_train_together(assay):
    reports = reports_of(assay, "--gpu mig --gpus 1", *SMOKE, filters=SEVERAL_DEVICES)
    assert reports.verdict == "pass", reports.text
    assert [device["uuid"][:4] for device in backend_of(reports.json)["devices"]] == ["MIG-"] * 2
    assert reports.case("basics.rendezvous")["status"] == "pass"


def test_a_missing_gpu_is_found_beside_slices(assay):
    env = {"STANDIN_GPUS": "mgg", "REHEARSAL_MISSING_CARD": "2"}
    reports = reports_of(assay, "--gpu mig --gpus 3", "run", filters=["basics.allocation"], env=env)
    assert (reports.verdict, reports.json["hardware"]) == ("incomplete", "faulty")
    assert "the GPU at 0000:12:00.0, but LibTorch finds nothing of it" in reports.text


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_memory_statistics_follow_every_allocator(assay, allocator):
    env = {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    reports = reports_of(assay, "", "run", filters=["accelerator.memory_stats"], env=env)
    assert reports.verdict == "pass", reports.text


def test_a_production_size_takes_no_more_memory_than_is_free(assay):
    filters = ["operators.softmax/fp64/last/contiguous/production/ordinary"]
    reports = reports_of(assay, "--gpu consumer --offered-mib 6000", "run", filters=filters)
    assert reports.verdict == "pass", reports.text
    assert "the free memory holds" in reports.cases[0]["message"]


def test_sending_and_receiving_makes_no_further_communicator(assay):
    reports = reports_of(assay, "--gpus 3", *SMOKE, filters=["collectives.send_receive/*/3"])
    assert (reports.verdict, reports.communicator_ranks) == ("pass", 3)


def test_the_selftest_knows_cudas_dropout_and_a_lone_device(assay):
    faults = [
        "--filter=operators.dropout_rate_is_off",
        "--filter=sync_batchnorm.*",
        "--filter=*_root",
    ]
    done = rehearse(assay, "--gpus 1", "assay", "selftest", *faults)
    assert done.returncode == 0, done.stdout
    assert "PASS: 1 of 1 fault caught; 5 not applicable" in done.stdout


def test_a_job_that_was_recorded_on_a_gpu_replays_there_and_on_the_cpu(assay):
    (assay.folder / "job.py").write_text(
        "import torch\n"
        "layer = torch.nn.TransformerEncoderLayer(64, 2, 96, 0, batch_first=True).cuda()\n"
        "optimizer = torch.optim.AdamW(layer.parameters(), fused=True)\n"
        "x, bias = torch.randn(2, 2, 2, 16, 16, device='cuda', requires_grad=True)\n"
        "torch.nn.functional.scaled_dot_product_attention(x, x, x, bias).sum().backward()\n"
        "while True:\n"
        "    with torch.autocast('cuda', torch.bfloat16):\n"
        "        loss = layer(torch.randn(2, 24, 64, device='cuda')).square().mean()\n"
        "    loss.backward()\n"
        "    optimizer.step()\n"
    )
    done = rehearse(assay, "", "assay", "record", "--out=job", "--steps=2", "--", PYTHON, "job.py")
    assert done.returncode == 0, done.stderr
    assert json.loads((assay.folder / "job").read_text())["device"] == "cuda"
    assert "mask_gradient" in (assay.folder / "job").read_text()
    for backend in ("cuda", "cpu"):
        reports = reports_of(assay, "", "run", "--backend", backend, "--workload", "job")
        assert reports.verdict == "pass", reports.text
        passed = {case["id"].split("/")[0] for case in reports.cases if case["status"] == "pass"}
        assert "workload.scaled_dot_product_attention_backward" in passed
        assert "workload._fused_adamw_" in passed


def test_the_acceptance_script_runs_step_by_step_into_one_archive(assay):
    script = [PYTHON, BIN.parent / "gpu-acceptance/acceptance.py"]
    assert rehearse(assay, "", *script, "probe").returncode == 0
    assert rehearse(assay, "--gpu v100", *script, "burn").returncode == 3
    with tarfile.open(assay.folder / "assay-acceptance/assay-acceptance.tar.gz") as archive:
        steps = json.load(archive.extractfile("assay-acceptance/steps.json"))
        assert "assay-acceptance/burn/report.json" in archive.getnames()
    assert {name: step["outcome"] for name, step in steps.items()} == {
        "probe": "pass",
        "burn": "incomplete",
    }
