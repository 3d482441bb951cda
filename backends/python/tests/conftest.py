"""Runs the built `ulphound` command on a framework's worker."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BIN = Path(os.environ.get("ULPHOUND_BUILD", ROOT / "build")) / "bin"
LEDGERS = ROOT / "fuzz/ledgers"
HARNESS = Path(os.environ.get("ULPHOUND", BIN / "ulphound"))


class Backend:
    """`command` is what `--backend` takes, and `python` runs its exported scripts."""

    def __init__(self, command, python, folder):
        self.command = command
        self.python = python
        self.folder = folder

    def harness(self, *arguments):
        command = [HARNESS, *map(str, arguments), "--backend", self.command]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder, check=False)

    def file(self, case):
        """A path as it is, or a file that holds these statements."""
        if isinstance(case, Path):
            return case
        (self.folder / "case.ulp").write_text(f"ulphound 1\n{case}\n")
        return self.folder / "case.ulp"

    def results(self, cases):
        """Each result's JSON: `verdict`, `message` and so on."""
        done = self.harness("run", self.file(cases), "--json")
        assert done.returncode in (0, 1, 3), done.stderr
        return json.loads(done.stdout)["results"]

    def run(self, case):
        return self.results(case)[0]

    def verdicts(self, cases):
        """Of a list of cases, which share a worker."""
        return [result["verdict"] for result in self.results("\n---\n".join(cases))]

    def fuzz(self, *arguments):
        done = self.harness("fuzz", "--jobs", 1, "--json", *arguments)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def exported(self, case, *flags, **environment):
        """Exports the case, and runs the script without ulphound. The flags go to Python."""
        done = self.harness("export", self.file(case), "--to", "python", "-o", "repro.py")
        assert done.returncode == 0, done.stderr
        command = [self.python, "-I", *flags, "repro.py"]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=self.folder, env=os.environ | environment, check=False
        )


@pytest.fixture
def backend(tmp_path):
    """`backend("torch", "mode=compile")`. It skips the test if the framework is not set up."""

    def start(name, *options):
        if not HARNESS.exists() or not (BIN / f"ulphound-{name}").exists():
            pytest.skip(f"needs ci/test to have built ulphound, and `ci/frameworks {name}`")
        return Backend(" ".join([f"'{BIN}/ulphound-{name}'", *options]), ROOT / ".deps" / name / "bin/python", tmp_path)

    return start


@pytest.fixture
def subclass(backend):
    """`subclass("torch", lines)` is a backend whose class `Mine` those lines define."""

    def start(name, lines, *options):
        made = backend(name)
        fixed = dict(option.split("=") for option in options)
        source = f"from ulphound_worker import *\n{textwrap.dedent(lines)}\nserve(lambda: Mine, {fixed})\n"
        (made.folder / "mine.py").write_text(source)
        made.command = f"env 'PYTHONPATH={ROOT}/backends/python/src' '{made.python}' mine.py"
        return made

    return start


@pytest.fixture
def reports():
    """The folder of the cases that public reports came down to, and of others that frameworks share."""
    return ROOT / "properties/cases/frameworks"
