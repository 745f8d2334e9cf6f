"""What an `assay` program decides on the files of the first release: released.py ASSAY"""

import gzip
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = Path(__file__).resolve().parent.parent / "released"


def unpack(folder):
    """Leaves NAME/report.json for each report, and returns the names."""
    texts = {path.stem: path.read_bytes() for path in RELEASED.glob("*-fails.json")}
    for path in (RELEASED / "reports").iterdir():
        texts[path.name.removesuffix(".json.gz")] = gzip.decompress(path.read_bytes())
    for name, text in texts.items():
        (folder / name).mkdir()
        (folder / name / "report.json").write_bytes(text)
    return sorted(texts)


def decisions(program, folder):
    def decide(*words):
        done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True)
        saved = "report" if words[0] == "merge" else words[0]
        assert done.returncode != 2, done.stderr
        return str(done.returncode), json.loads((folder / f"assay-report/{saved}.json").read_text())

    found = {}
    names = unpack(folder)
    for policy, name in itertools.product(sorted((RELEASED / "policies").iterdir()), names):
        code, gate = decide("gate", "--policy", policy, name)
        (entry,) = gate["reports"]
        rules = sorted({breach["rule"] for breach in entry["breaches"]})
        drain = ["drains"] if entry["drain_reason"] else []
        found[f"gate {policy.stem} {name}"] = " ".join([code, *rules, *drain])
    pairs = [("merged", "part-copy"), ("stack-fails", "device-fails"), ("smoke", "no-gpu")]
    for a, b in [*zip(names, names, strict=True), *pairs, *(pair[::-1] for pair in pairs)]:
        found[f"compare {a} {b}"] = decide("compare", a, b)[0]
    for name in names:
        code, fleet = decide("fleet", name)
        found[f"fleet {name}"] = " ".join([code, *(entry["kind"] for entry in fleet["outliers"])])
    for name in ("part-copy", "part-cast"):
        shutil.copytree(folder / name, folder / "parts" / name)
    for total in ([], ["--total", "2"]):
        code, merged = decide("merge", "parts", *total)
        found[" ".join(["merge", *total])] = " ".join([code, *merged["run"]["filters"]])
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(decisions(Path(sys.argv[1]).resolve(), Path(scratch)), indent=0))
