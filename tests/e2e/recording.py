"""What the tests of workloads share."""

import json
import os
from pathlib import Path

import jsonschema
from conftest import ROOT, is_sanitized, needs

JOBS = ROOT / "tests/jobs"
SHIPPED = ROOT / "examples/workloads"
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "reports/model/schema/workload.schema.json").read_text())
)


def put_python_on_path(assay):
    """The one that has the torch which assay was built for."""
    needs(is_sanitized())
    found = json.loads(assay("probe", "--json", "--backend", "cpu").stdout)["python"]
    needs("; ".join(text for name, text in found["lacks"].items() if name != "Inductor"))
    folder = assay.folder / "bin"
    folder.mkdir()
    (folder / "python").write_text(f'#!/bin/sh\nexec "{found["program"]}" "$@"\n')
    (folder / "python").chmod(0o755)
    assay.env["PATH"] = f"{folder}{os.pathsep}{assay.env['PATH']}"
    return assay


def record(assay, script, *options, words=(), **more):
    """Of a file, or of a script's text. The result has the `workload`, if one was written."""
    if not isinstance(script, Path):
        (assay.folder / "job.py").write_text(script)
        script = "job.py"
    done = assay(
        "record", "--out", "job.workload", *options, "--", "python", *words, script, **more
    )
    path = assay.folder / "job.workload"
    done.workload = json.loads(path.read_text()) if path.exists() else None
    return done


def calls_of(workload, operator):
    return [call for call in workload["calls"] if call["operator"] == operator]


def argument(call, name):
    (found,) = (entry for entry in call["arguments"] if entry["name"] == name)
    return found


def shares_of(reports):
    return {share["bound"]: share for share in reports.json["summary"]["workload"]}


def tensor(shape, dtype="fp32", storage=0, **more):
    strides = [1]
    for size in reversed(shape[1:]):
        strides.insert(0, strides[0] * size)
    layout = {"shape": shape, "strides": strides[: len(shape)], "storage": storage, "offset": 0}
    return {"tensor": {"dtype": dtype} | layout | more}


def call(operator, result=None, dtype="fp32", **arguments):
    return {
        "operator": operator,
        "arguments": [{"name": name} | value for name, value in arguments.items()],
        "results": [] if result is None else [{"dtype": dtype, "shape": result}],
        "count": 1,
        "seconds": 0.001,
    }


def product(rows=8, inner=9, columns=10):
    operands = {"self": tensor([rows, inner]), "mat2": tensor([inner, columns], storage=1)}
    return call("aten::mm", [rows, columns], **operands)


def write_workload(assay, *calls, name="made.workload", **members):
    head = {"format": "assay.workload/1", "torch": "2.11.0", "device": "cpu", "threads": 1}
    head |= {"processes": 1, "steps": 1, "partial": False, "unseen": {}, "step_seconds": 0.1}
    content = head | {"step": list(range(len(calls))), "calls": calls} | members
    (assay.folder / name).write_text(json.dumps(content))
    return name
