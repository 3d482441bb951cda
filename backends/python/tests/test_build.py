"""A campaign resumes on the same Python code, and starts again on any other."""

import os
import shutil
import subprocess
import sys

import pytest
from conftest import HARNESS, ROOT, Backend

EXAMPLE = (ROOT / "docs/examples/python/numpy_backend.py").read_text()
DIGEST = "from ulphound_worker.build import digest_of_build\nprint(digest_of_build(object))"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def digest(folder):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/backends/python/src"}
    return subprocess.check_output([sys.executable, "main.py"], cwd=folder, env=environment)


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ("import mine", "mine.py"),
        ("def kernel():\n    import os as system, mine", "mine.py"),
        ("def kernel():\n    from package.outer import f", "package/inner/deep.py"),
        ("def kernel():\n    import first", "mine.py"),
        ("preamble = ['from mine import f']", "mine.py"),
        ("def kernel(op):\n    __import__('mi' + op)", "mine.py"),
        ("def kernel(load):\n    load('out/libmine.so')", "out/libmine.so"),
    ],
)
def test_code_counts_even_if_only_a_kernel_would_load_it(tmp_path, source, file):
    write(tmp_path, {"main.py": f"{source}\n{DIGEST}", "first.py": "import mine", file: "f = 1"})
    before = digest(tmp_path)
    write(tmp_path, {file: "f = 2"})
    assert digest(tmp_path) != before


def test_the_folder_and_files_that_nothing_loads_do_not_count(tmp_path):
    write(tmp_path / "a", {"main.py": f"import mine\n{DIGEST}", "mine/__init__.py": "f = 1"})
    before = digest(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    write(tmp_path / "b", {"repro.py": "", "mine/log.txt": ""})
    assert digest(tmp_path / "b") == before


def test_a_campaign_is_not_green_after_a_lazily_imported_kernel_broke(tmp_path):
    if not HARNESS.exists():
        pytest.skip("needs ci/test to have built ulphound")
    adapter = EXAMPLE.replace("np.add(", "kernels.add(").replace('return ["np.', 'return ["import kernels", "np.')
    write(tmp_path, {"adapter.py": adapter, "kernels.py": "from numpy import add"})
    backend = Backend(f"env 'PYTHONPATH={ROOT}/backends/python/src' '{sys.executable}' adapter.py", None, tmp_path)

    def campaign():
        return backend.harness(
            "fuzz", "--jobs", 1, "--seed", 1, "--cases", 50, "--ops", "add", "--out", "out"
        ).returncode

    assert (campaign(), campaign(), (tmp_path / "out/earlier").exists()) == (0, 0, False)
    write(tmp_path, {"kernels.py": "from numpy import subtract as add"})
    assert (campaign(), (tmp_path / "out/earlier").exists()) == (1, True)
