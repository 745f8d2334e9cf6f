"""Every operator that today's models dispatch in a training step has a case."""

import json

from training_steps import STEPS, operators_of


def test_no_model_dispatches_an_operator_without_a_case(assay):
    done = assay("list", "--coverage", "--json", "--backend", "cpu")
    assert done.returncode == 0, done.stderr
    covered = {entry["name"] for entry in json.loads(done.stdout) if entry["cases"]}
    dispatched = {step.__name__: operators_of(step) for step in STEPS}
    assert "aten::_ctc_loss_backward.Tensor" in dispatched["speech"]
    assert {name: missing for name, ops in dispatched.items() if (missing := ops - covered)} == {}
