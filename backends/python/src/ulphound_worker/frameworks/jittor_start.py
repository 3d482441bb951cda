"""Imports Jittor without the downloads that its import makes by default.

`python -m ulphound_worker.frameworks.jittor_start HOME` gives the running virtual environment a Jittor home of its own.
"""

import json
import os
import platform
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..table import UnsupportedError, require

# Each of the first four would be fetched or started. A crash would attach gdb, and the import would fork a pool.
QUIET = {
    "use_cutt": "0",
    "use_cutlass": "0",
    "use_nccl": "0",
    "use_mpi": "0",
    "gdb_path": "",
    "DISABLE_MULTIPROCESSING": "1",
}


def onednn_folder(home: Path) -> Path:
    """Jittor downloads oneDNN unless this has lib/libmkldnn.so. Any version 2 will do, whatever the name says."""
    suffix = "_aarch64" if platform.machine() == "aarch64" else ""
    return home / ".cache/jittor/mkl" / f"dnnl_lnx_2.2.0_cpu_gomp{suffix}"


def _home() -> Path:
    """As jittor_utils.home(), whose import already runs the compiler and makes folders."""
    saved = Path.home() / ".cache/jittor/config.json"
    settings = json.loads(saved.read_text()) if saved.exists() else {}
    return Path(os.environ.get("JITTOR_HOME") or settings.get("JITTOR_HOME") or Path.home())


def _python_config() -> dict[str, str]:
    """Jittor looks for this program beside the interpreter, where a virtual environment has none."""
    path = Path(sysconfig.get_config_var("BINDIR"), f"python{sysconfig.get_python_version()}-config")
    return {"python_config_path": str(path)} if path.exists() else {}


def _refuse(url: str, *_: object) -> None:
    raise UnsupportedError(f"its import wants to download {url}; import it once yourself to allow that")


def import_jittor(device: str) -> Any:
    """Raises ImportError or UnsupportedError with the reason if Jittor cannot start from what is here."""
    if find_spec("jittor") is None:
        raise ImportError("No module named 'jittor'")
    folder = onednn_folder(_home())
    require(
        os.environ.get("use_mkl", "1") != "1" or (folder / "lib/libmkldnn.so").is_file(),  # noqa: SIM112
        f"its oneDNN is missing, and a worker downloads nothing. Link {folder} to a oneDNN 2 with include/ and "
        "lib/libmkldnn.so, or set use_mkl=0 to do without",
    )
    nvcc = os.environ.get("nvcc_path") or shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")  # noqa: SIM112
    require(device == "cpu" or nvcc, "device=cuda needs nvcc, on PATH or in nvcc_path")
    os.environ.update(
        _python_config() | dict(os.environ) | QUIET | {"nvcc_path": nvcc or "" if device == "cuda" else ""}
    )
    # With this set, the import joins a classroom's job queue over a socket.
    os.environ.pop("SKEY", None)
    # It colours its messages by this, even into a pipe.
    os.environ["TERM"] = "dumb"
    try:
        import jittor_utils.misc

        # Every download goes through this one function.
        jittor_utils.misc.download_url_to_local = _refuse
        import jittor
    except (ImportError, UnsupportedError):
        raise
    except Exception as error:
        raise UnsupportedError(f"its import failed: {str(error).strip()[:400]}") from error
    require(device == "cpu" or jittor.has_cuda, "it found no CUDA device")
    return jittor


def settle(home: Path, include: Path, library: Path) -> None:
    """Every run of this environment's Python gets these settings, so an exported script downloads nothing either.

    JITTOR_HOME will not do in place of HOME: Jittor saves it in the user's own home, for all their other installations.
    """
    folder = onednn_folder(home)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder)
    (folder / "lib").mkdir(parents=True)
    (folder / "include").symlink_to(include)
    for name in ("libmkldnn.so", "libdnnl.so.2"):
        (folder / "lib" / name).symlink_to(library.resolve())
    # Without cache_name, the cache is named after the checkout's branch, and each branch compiles Jittor again.
    fixed = QUIET | _python_config() | {"HOME": str(home), "JITTOR_HOME": str(home), "cache_name": "default"}
    Path(sysconfig.get_path("purelib"), "ulphound_jittor.pth").write_text(
        f"import os; os.environ.update({fixed!r}); os.environ.setdefault('nvcc_path', '')\n"
    )


if __name__ == "__main__":
    settle(*map(Path, sys.argv[1:]))
