"""`pip install git+URL`, to the end. It compiles assay, so pytest takes this file only by name."""

import pytest
from environments import Environment, git_url


@pytest.mark.parametrize("flags", [["--no-build-isolation"], []], ids=["bare", "isolated"])
def test_it_builds_against_the_torch_that_is_there(tmp_path, flags):
    user = Environment(tmp_path)
    user.succeed("python", "-m", "pip", "install", *flags, git_url(tmp_path / "assay"))
    user.expect_smoke_to_pass()
