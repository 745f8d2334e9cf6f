"""What the first release saved still opens, and is judged as it was then."""

import gzip
import json

from released import RELEASED, decisions

# The release charged a burn-in with the floors of `bench`.
CORRECTED = {"gate init-bench burn": "1 expect.devices"}


def test_every_decision_is_that_of_the_release(assay):
    expected = json.loads((RELEASED / "decisions.json").read_text())
    assert decisions(assay.bin / "assay", assay.folder) == expected | CORRECTED


def test_its_list_of_known_defects_opens(assay):
    text = gzip.decompress((RELEASED / "known-defects.json.gz").read_bytes())
    (assay.folder / "list.json").write_bytes(text)
    reports = assay.run("--known-defects", "list.json", filters=["basics.allocation"])
    assert reports.verdict == "pass"
