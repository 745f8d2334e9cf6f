"""Fresh Python environments, outside the checkout, for the tests of the wheel."""

import json
import os
import subprocess
from pathlib import Path

from conftest import ROOT, needs


def python_with_torch():
    """The Python whose torch the programs under test were built for."""
    needs("" if "ASSAY_PYTHON" in os.environ else "ASSAY_PYTHON must name a Python with torch")
    return Path(os.environ["ASSAY_PYTHON"])


def packages_of(python):
    script = "import sysconfig; print(sysconfig.get_path('purelib'))"
    return Path(subprocess.check_output([python, "-c", script], text=True).strip())


class Environment:
    """It is never activated, and none of assay's variables is set."""

    def __init__(self, folder, with_torch=True):
        self.folder = folder / "my env"
        self.work = folder / "elsewhere"
        self.work.mkdir(parents=True)
        subprocess.run([python_with_torch(), "-m", "venv", self.folder], check=True)
        self.packages = packages_of(self.folder / "bin/python")
        # Links, since a copy of torch takes gigabytes.
        for package in packages_of(python_with_torch()).iterdir() if with_torch else []:
            link = self.packages / package.name
            if not link.exists() and not link.name.startswith(("pip", "setuptools", "torch_assay")):
                link.symlink_to(package)
        hidden = ("ASSAY_", "PYTHON", "VIRTUAL_ENV", "LIBTORCH", "CONDA_", "PYTEST_", "MAKE")
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(hidden)
        }

    def __call__(self, program, *words, env=None):
        return subprocess.run(
            [self.folder / "bin" / program, *map(str, words)],
            cwd=self.work,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
        )

    def succeed(self, program, *words, env=None):
        done = self(program, *words, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def report(self, folder="assay-report"):
        return json.loads((self.work / folder / "report.json").read_text())

    def expect_smoke_to_pass(self):
        self.succeed("assay", "run", "--backend=cpu", "--level=smoke")
        report = self.report()
        assert report["summary"]["counts"]["pass"] > 900
        assert report["machine"]["environment"]["ASSAY_LIBTORCH"] == str(self.packages / "torch")
        assert "other_torch" not in report["run"]


def git_url(folder):
    """Of a repository with the files of this checkout, committed or not."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT)
    pack = ["tar", "-c", "--null", "--ignore-failed-read", "-T", "-"]
    archive = subprocess.check_output(pack, cwd=ROOT, input=names)
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    author = ["-c", "user.name=assay", "-c", "user.email=assay@example.com"]
    for words in ["init", "-q"], ["add", "-A"], [*author, "commit", "-q", "-m", "All"]:
        subprocess.run(["git", *words], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"
