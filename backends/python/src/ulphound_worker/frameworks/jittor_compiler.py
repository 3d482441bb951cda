"""Speeds up the compiling of Jittor's kernels, and finds the cause in what Jittor throws."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ..identity import Verdict

# Every fused kernel includes this, and parsing it takes two thirds of the compiler's time.
HEADER = '#define JIT 1\n#include "fused_op.h"\n'

# Jittor runs `PYTHON asm_tuner.py --cc_path=COMPILER SOURCE FLAGS...`, and this stands in for PYTHON.
# The tuner edits the assembly only where the source says "@begin". The compiler and its flags stay Jittor's.
LAUNCHER = """#!/bin/sh
tuner=$1 compiler=${{2#--cc_path=}} source=$3
shift 3
set -- "$@" -fdiagnostics-color=never
if grep -q '^#include "fused_op.h"' "$source"; then set -- -include {header} "$@"; fi
if grep -q @begin "$source"; then
  {python} "$tuner" "--cc_path=$compiler" "$source" "$@"
else
  "$compiler" "$source" "$@"
fi 2>"$source.log" || {{ cat "$source.log"; exit 1; }}
rm -f "$source.log"
"""

COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
LOG_PREFIX = re.compile(r"\[f \d+ [\d:.]+ \w+ (\S+?):\d+\]")


def precompile_headers(jittor: Any) -> None:
    """A kernel then takes a third of the time. An exported script compiles it in Jittor's own way."""
    flags = jittor.flags
    words = [word for word in shlex.split(flags.cc_flags) if not word.startswith(("-l", "-L", "-Wl,", "-shared"))]
    digest = hashlib.sha256(repr((LAUNCHER, HEADER, flags.python_path, words)).encode())
    for path in sorted(Path(flags.jittor_path, "src").rglob("*.h")):
        digest.update(path.read_bytes())
    folder = Path(flags.cache_path, f"ulphound-{digest.hexdigest()[:12]}")
    if not folder.exists():
        # Workers start side by side, so the folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=flags.cache_path) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            (draft / "kernel.h").write_text(HEADER)
            paths = {"header": shlex.quote(str(folder / "kernel.h")), "python": shlex.quote(flags.python_path)}
            (draft / "compile").write_text(LAUNCHER.format(**paths))
            (draft / "compile").chmod(0o755)
            # If this fails, the compiler reads the header itself.
            command = [flags.cc_path, *words, "-x", "c++-header", "kernel.h", "-o", "kernel.h.gch"]
            subprocess.run(command, cwd=draft, check=False)
            try:
                os.rename(draft, folder)
            except OSError:
                if not folder.exists():
                    raise
    flags.python_path = str(folder / "compile")


def _compiler_output(command: str) -> str:
    """Jittor prints it and throws without it. The launcher keeps a copy; nvcc has to be asked again."""
    words = shlex.split(command)
    for word in words:
        if word.endswith(".cc") and (log := Path(f"{word}.log")).exists():
            return log.read_text(errors="replace")
    return subprocess.run(words, capture_output=True, text=True, errors="replace", check=False).stderr


def first_diagnostic(output: str) -> str:
    """Without its place and the compiler's guesses."""
    found = re.search(r"\berror: (.*)", COLOUR.sub("", output))
    if not found:
        return "the compiler failed with no diagnostic"
    words = re.sub(r"; did you mean .*| \{aka [^}]*\}", "", found[1])
    # Quoted text is no part of a fault's identity, but here it is all that tells two faults apart.
    return re.sub(r"^\W(\w+)\W(?= was not declared)", r"\1", words)


def diagnose(error: Exception) -> tuple[Verdict, str]:
    text = COLOUR.sub("", str(error))
    reason = text.rpartition("[Reason]:")[2].partition("\n*****")[0]
    if failed := re.search(r"Run cmd failed: (.*)", reason):
        return Verdict.compile_error, first_diagnostic(_compiler_output(failed[1]))
    # A failed binding lists its overloads before it says why.
    reason = reason.rpartition("Failed reason:")[2].replace(
        "Something wrong... Could you please report this issue?", ""
    )
    words = " ".join(LOG_PREFIX.sub(r"\1:", reason).split())
    # In quotes, a tensor's type does not split one fault into a family for each dtype.
    words = re.sub(r"\b[a-z]+\d*\[[\d,]*\]", r"'\g<0>'", words)
    return Verdict.error, words if isinstance(error, RuntimeError) else f"{type(error).__name__}: {words}"
