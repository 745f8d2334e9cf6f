"""The replay of workload files, which needs no Python."""

import json
import os
import random
import re
import shutil

import pytest
from recording import SCHEMA, SHIPPED, call, product, shares_of, tensor, write_workload

TILE = "workload.one_shape_has_a_wrong_tile"
NO_PYTHON = {"ASSAY_PYTHON": "/no/python"}


def replayed(reports):
    return [case for case in reports.cases if "call" in case]


@pytest.mark.parametrize("name", ["llama", "moe", "vit", "resnet"])
def test_a_shipped_workload_passes_under_derived_bounds(assay, name):
    SCHEMA.validate(json.loads((SHIPPED / f"{name}.workload").read_text()))
    reports = assay.run("--workload", name, env=NO_PYTHON)
    assert reports.verdict == "pass", reports.text
    assert shares_of(reports)["derived"]["time"] > 0.95
    assert sum(share["calls"] for share in shares_of(reports).values()) == pytest.approx(1)
    listed = json.loads(assay("list", "--workload", name, "--json").stdout)
    assert {case["id"] for case in replayed(reports)} == {own["id"] for own in listed["calls"]}


def test_ids_and_checksums_are_fixed_for_ever(assay):
    scaled = call("aten::mul.Tensor", [4], self=tensor([4]), other={"real": 0.123})
    name = write_workload(assay, product(), scaled, checksum="b953601d")
    listed = json.loads(assay("list", "--workload", name, "--json").stdout)
    assert [own["id"] for own in listed["calls"]] == [
        "workload.mm/fp32/8x9_9x10_57d57be3",
        "workload.mul/fp32/4_fc3bc299",
    ]


def test_a_fault_in_one_shape_passes_the_suite_and_fails_the_replay_which_names_the_call(assay):
    products = [f"operators.{name}" for name in ("mm", "linear", "matmul")]
    assert assay.run("--inject", TILE, filters=products).verdict == "pass"
    assay.run("--workload", "moe", filters=["workload.mm"])
    shutil.copytree(assay.out, assay.folder / "good")

    reports = assay.run("--workload", "moe", "--inject", TILE, filters=["workload.mm"])
    failures = [case for case in reports.cases if case["status"] == "fail"]
    assert failures
    assert all("688_" in case["id"] for case in failures)
    assert failures[0]["call"]["text"] in reports.text
    assert failures[0]["call"]["text"] in (assay.out / "junit.xml").read_text()
    assert assay.shell(failures[0]["reproduce"]).returncode == 1
    compared = assay("compare", "good", assay.out, "--out", "compared")
    assert (compared.returncode, failures[0]["id"] in compared.stdout) == (1, True)


LENIENT = {
    "switches": {
        "tf32_products": True,
        "tf32_convolutions": True,
        "reduced_precision_reductions": True,
        "autotuning": True,
        "deterministic_convolutions": True,
    }
}


@pytest.mark.parametrize("dtype", ["bf16", "fp32"])
def test_switches_that_allow_large_errors_hide_no_wrong_tile(assay, dtype):
    """One term of 4,096 is far within what TF32 or partial sums in bf16 may lose."""
    long = product(64, 4096, 688)
    for own in (*(entry["tensor"] for entry in long["arguments"]), *long["results"]):
        own["dtype"] = dtype
    options = ["--workload", write_workload(assay, long | LENIENT), "--devices", 1]
    assert assay.run(*options, backend="sim").verdict == "pass"
    assert assay.run(*options, "--inject", TILE, backend="sim").verdict == "fail"


def convolution(image, outputs, dtype):
    dims = len(image) - 2
    weight = tensor([outputs, image[1], *[3] * dims], dtype, 1)
    ones = {name: {"integers": [1] * dims} for name in ("stride", "padding", "dilation")}
    plain = {"transposed": {"flag": False}, "output_padding": {"integers": [0] * dims}}
    options = ones | plain | {"groups": {"integer": 1}}
    result = [image[0], outputs, *image[2:]]
    return call(
        "aten::convolution", result, dtype, input=tensor(image, dtype), weight=weight, **options
    )


def test_the_kernel_that_lenient_switches_choose_for_a_convolution_is_checked_closely(assay):
    """On the job's own values, the bound is larger than the result."""
    name = write_workload(assay, convolution([2, 1024, 6, 6], 8, "bf16") | LENIENT)
    options = ["--workload", name, "--devices", 1]
    assert assay.run(*options, backend="sim").verdict == "pass"
    fault = ["--inject", "workload.last_elements_are_wrong"]
    (failure,) = replayed(assay.run(*options, *fault, backend="sim"))
    (bound,) = re.findall(r"on values of 0, 1 and -1\).* bound (\S+)", failure["message"])
    assert float(bound) < 1


def test_a_convolution_whose_reference_would_pass_the_deadline_is_unchecked(assay):
    name = write_workload(assay, product(), convolution([1, 80, 64, 64, 64], 1, "fp32"))
    (skipped,) = (case for case in replayed(assay.run("--workload", name)) if case["message"])
    assert skipped["message"] == "Unchecked: convolution: its reference would take too long"


def attention(shape, **more):
    operands = {name: tensor(shape, storage=i) for i, name in enumerate(["query", "key", "value"])}
    return call("aten::scaled_dot_product_attention", shape, **operands, **more)


def test_samples_differ_in_long_sequences_too(assay):
    name = write_workload(assay, attention([3, 3, 2048, 8]))
    assert assay.run("--workload", name).verdict == "pass"
    fault = ["--inject", "workload.attention_reads_the_first_sample"]
    assert assay.run("--workload", name, *fault).verdict == "fail"


def test_the_gradient_of_a_learned_attention_bias_is_checked(assay):
    shape = [2, 2, 24, 8]
    more = {"attn_mask": tensor([2, 2, 24, 24], storage=3), "gradient": tensor(shape, storage=4)}
    backward = attention(shape, **more, mask_gradient={"flag": True})
    name = write_workload(assay, backward | {"backward": True, "results": []})
    assert assay.run("--workload", name).verdict == "pass"
    wrong = assay.run("--workload", name, "--inject", "workload.last_elements_are_wrong")
    assert "gradient of attn_mask by math" in replayed(wrong)[0]["signature"]


def test_the_norm_of_an_embeddings_gradient_meets_its_defect_which_hides_no_other(assay):
    sizes = [[128256, 1024], *[[768]] * 99]
    tensors = [tensor(shape, storage=i) for i, shape in enumerate(sizes)]
    norms = call("aten::_foreach_norm.Scalar", self={"list": tensors})
    name = write_workload(assay, norms | {"results": [{"dtype": "fp32", "shape": []}] * 100})
    (case,) = replayed(assay.run("--workload", name))
    assert case.get("defect") == "long_norm_loses_terms"
    wrong = assay.run("--workload", name, "--inject", "workload.last_elements_are_wrong")
    assert wrong.verdict == "fail"


def test_shares_are_given_only_where_they_are_known(assay):
    calls = [product(), call("aten::no_such_operator", [3], self=tensor([3]))]
    name = write_workload(assay, *calls, device="cuda")
    reports = assay.run("--workload", name)
    assert shares_of(reports)["derived"] == {"bound": "derived", "distinct": 1, "calls": 0.5}
    assert re.search(r"derived bound +1 +50.0% +unknown", reports.text)
    assert "workload" not in assay.run("--workload", name, filters=["workload.mm"]).json["summary"]


def test_one_bad_device_is_named(assay):
    fault = ["--inject", "burn.workload_has_other_bits", "--devices", "4,5,6"]
    options = ["--workload", "moe", *fault]
    reports = assay.run(*options, "--duration", 1, command="burn", backend="sim")
    assert reports.json["summary"]["suspects"] == ["sim:5"]
    (failure,) = (case for case in reports.cases if case["status"] == "fail")
    assert "workload._log_softmax_backward_data/fp32/" in failure["message"]


def layer_norm_backward():
    rows = {"input": tensor([2000, 16], "bf16"), "gradient": tensor([2000, 16], "bf16", 1)}
    rows["gradient"]["tensor"]["statistics"] = {"min": 0.9, "max": 1.1, "mean": 1, "deviation": 0.1}
    weights = {"weight": tensor([16], "bf16", 2), "bias": tensor([16], "bf16", 3)}
    shape = {"normalized_shape": {"integers": [16]}}
    return call("aten::layer_norm", **rows, **weights, **shape) | {"backward": True}


def test_the_report_says_in_which_call_a_model_meets_a_known_defect(assay):
    name = write_workload(assay, product(), layer_norm_backward())
    reports = assay.run("--workload", name)
    (known,) = (case for case in reports.cases if case["status"] == "known")
    assert (reports.verdict, known["defect"]) == ("pass", "layer_norm_sums_in_16_bits")
    assert f"your model meets it in {known['id']}\n" in reports.text
    assert assay.run("--workload", name, "--strict").verdict == "fail"


def test_each_call_is_derived_estimated_or_unchecked_with_its_reason(assay):
    huge = 2**19
    name = write_workload(
        assay,
        product(),
        call("aten::cumsum", [50], self=tensor([50]), dim={"integer": 0}),
        call("aten::randperm", [9], "int64", n={"integer": 9}),
        call("aten::no_such_operator", [3], self=tensor([3])),
        call("aten::neg", [3], self=tensor([3]), from_the_future={"flag": True}),
        product(huge, 1, huge),
    )
    reports = assay.run("--workload", name)
    found = sorted((case["call"]["bound"], case["message"][:16]) for case in replayed(reports))
    assert found == [
        ("derived", ""),
        ("estimated", "its bound is onl"),
        ("unchecked", "Not implemented:"),
        ("unchecked", "Not implemented:"),
        ("unchecked", "Too large: the c"),
        ("unchecked", "Unchecked: randp"),
    ]
    assert "aten::no_such_operator" in reports.json["summary"]["unimplemented"]
    assert shares_of(reports)["unchecked"]["calls"] == pytest.approx(4 / 6)
    assert "4 distinct calls of the workload" in reports.text

    wrong = assay.run("--workload", name, "--inject", "workload.last_elements_are_wrong")
    assert "its bound is only estimated" in wrong.text
    assert [case["status"] for case in replayed(wrong)].count("fail") == 2


def test_it_never_passes_with_nothing_checked(assay):
    beyond_float64 = {"size": {"integers": [7]}, "fill_value": {"integer": 2**62}}
    name = write_workload(
        assay,
        call("aten::randperm", [9], "int64", n={"integer": 9}),
        call("aten::full", [7], "int64", **beyond_float64),
    )
    assert assay.run("--workload", name).verdict == "incomplete"
    assert assay.run("--workload", name, backend="sim").verdict == "incomplete"


def test_a_workload_meets_no_policy_for_the_suites_and_can_be_required(assay):
    assay.run("--workload", write_workload(assay, product()))
    for policy, code in (
        ({"level": "smoke", "allow": {"filtered": True}}, 1),
        ({"require": ["*"]}, 1),
        ({"require": ["workload.*"]}, 0),
    ):
        (assay.folder / "policy.json").write_text(json.dumps(policy))
        done = assay("gate", "--policy", "policy.json", assay.out, "--out", "gate")
        assert done.returncode == code, done.stdout + done.stderr


COLLECTIVES = {
    "all_reduce": {"reduce": {"word": "max"}},
    "reduce": {},
    "broadcast": {},
    "all_gather": {},
    "all_gather_into_tensor": {},
    "reduce_scatter": {},
    "reduce_scatter_tensor": {},
    "all_to_all_single": {},
    "send": {},
}


def collectives():
    return [
        call(
            f"c10d::{name}", input=tensor([3000], "fp16"), output=tensor([2100], storage=1), **more
        )
        | {"group": {"number": 0, "size": size}}
        for name, more in COLLECTIVES.items()
        for size in (3, 512)
    ]


def test_collectives_run_on_as_many_ranks_as_there_are(assay):
    name = write_workload(assay, *collectives())
    reports = assay.run("--workload", name, "--devices", 4)
    assert {(case["status"], len(case["devices"])) for case in replayed(reports)} == {
        ("pass", 3),
        ("pass", 4),
    }, reports.text
    fault = ["--inject", "collectives.receive_is_lost"]
    assert assay.run("--workload", name, *fault, filters=["workload.send"]).verdict == "fail"


def test_bench_times_each_call_and_the_step_and_a_wrong_call_has_no_figure(assay):
    in_place = call("aten::mul_.Tensor", [999], self=tensor([999]), other={"real": 0.001})
    name = write_workload(assay, product(64, 64, 688), in_place, step=[0, 1, 0, 0])
    reports = assay.run("--workload", name, command="bench")
    rates = {rate["id"].split("/")[0]: rate for rate in reports.json["benchmarks"]}
    assert rates.keys() == {"workload.step", "workload.mm", "workload.mul_"}, reports.text
    figures = rates["workload.mm"]["figures"]
    assert figures["ms_per_step"] == pytest.approx(3 * figures["call_ms"])
    assert rates["workload.step"]["figures"]["recorded_ms"] == 100
    wrong = assay.run("--workload", name, "--inject", TILE, command="bench")
    assert wrong.verdict == "fail"
    assert not [rate for rate in wrong.json["benchmarks"] if "mm" in rate["id"]]


def test_a_step_that_a_device_cannot_make_whole_has_no_figure(assay):
    name = write_workload(assay, product(), call("aten::no_such", [3], self=tensor([3])))
    step = assay.run("--workload", name, command="bench").case("bench.workload.step")
    assert (step["status"], "no_such" in step["message"]) == ("skip", True)
    burn = assay.run("--workload", name, "--duration", "0.1", command="burn")
    assert "the step lacks calls that cannot be made here: no_such" in burn.text


def test_a_call_that_is_too_large_to_check_is_still_in_the_step(assay):
    size = 2**24 + 1
    name = write_workload(assay, product(), call("aten::erfinv", [size], self=tensor([size])))
    burn = assay.run("--workload", name, "--duration", "0.1", "--devices", 1, command="burn")
    assert (burn.verdict, "the step lacks" in burn.text) == ("pass", False)


def with_tensor(**members):
    return call("aten::neg", [2], self={"tensor": tensor([2])["tensor"] | members})


@pytest.mark.parametrize(
    ("calls", "members", "cause"),
    [
        ([call("aten::from_file", filename={"word": "secret"})], {}, "is never replayed"),
        ([call("aten::from_file.out", filename={"word": "x"})], {}, "is never replayed"),
        ([call("prim::PythonOp")], {}, "neither an operator of aten nor a collective"),
        ([call("c10d::monitored_barrier_")], {}, "neither an operator of aten nor a collective"),
        ([call("aten::gelu", self=tensor([2]), approximate={"word": "/etc"})], {}, "plain name"),
        (
            [call("aten::_assert_async.msg", self=tensor([1]), assert_msg={"word": "a"})],
            {},
            "must be",
        ),
        ([call("aten::mm", self={"word": "fp32"}, mat2=tensor([2, 2]))], {}, "must be Tensor"),
        ([call("aten::mm", self={"integers": [1]}, mat2=tensor([2, 2]))], {}, "is no list"),
        ([with_tensor(shape=[2**30, 2**30], strides=[1, 1])], {}, "more than 2^40 elements"),
        ([with_tensor(strides=[2**62])], {}, "spans more than"),
        ([with_tensor(strides=[-1])], {}, "negative stride"),
        ([with_tensor(strides=[])], {}, "a stride for each size"),
        ([with_tensor(dtype="\x1b[2J")], {}, r'"\x1b[2J" is no dtype'),
        ([with_tensor(bytes="00")], {}, "do not fit its shape"),
        ([product(), product()], {}, "call 1: it repeats an earlier one"),
        ([product(rows) for rows in range(20_001)], {}, "more than 20000 calls"),
        ([product()], {"step": [1]}, "the step names call 1"),
        ([product()], {"format": "assay.workload/2"}, "this assay reads assay.workload/1"),
        ([product()], {"checksum": "00000000"}, "it is damaged"),
        ([], {}, "it has no calls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_file_is_refused_with_the_cause(assay, calls, members, cause):
    done = assay("run", "--backend", "cpu", "--workload", write_workload(assay, *calls, **members))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stdout + done.stderr
    assert not (assay.out / "report.json").exists()


def test_what_is_no_workload_is_refused(assay):
    with (assay.folder / "large").open("wb") as file:
        file.truncate(200 << 20)
    os.mkfifo(assay.folder / "pipe")
    (assay.folder / "report").write_text('{"schema": "assay.report/1"}')
    (assay.folder / "vit").write_text("")
    for name, cause in {
        "large": "larger than the limit of 192 MiB",
        "pipe": "must be a regular file",
        "report": "it is not a workload file",
        "lama": "did you mean llama?",
        "vit": "for the file, give ./vit",
    }.items():
        done = assay("list", "--workload", name)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert "needs --workload" in assay("run", "--filter", "workload.mm").stderr


def test_any_damage_is_refused_and_another_layout_of_the_json_is_none(assay):
    text = (SHIPPED / "vit.workload").read_text()
    path = assay.folder / "copy"
    listed = assay("list", "--workload", "vit").stdout
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(json.dumps(json.loads(text), indent=1, sort_keys=True), encoding)
        assert assay("list", "--workload", "copy").stdout == listed
    chance = random.Random(0)
    for _ in range(40):
        place = chance.randrange(len(text) - 1)
        cut = text[:place] + chance.choice(["", "7" + text[place:], text[place + 1 :]])
        path.write_text(cut)
        done = assay("list", "--workload", "copy")
        # The name of the checksum itself may be what is lost, or a line's end.
        assert done.returncode == 2 or done.stdout == listed, cut[place - 20 : place + 20]
