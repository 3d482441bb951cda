"""`check`: the saved cases of a kernel, and then a campaign up to its first fault."""

import contextlib
import dataclasses
import enum
import json
import math
import os
import shutil
import tempfile
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ulphound_worker.dtypes import Array

from . import repro
from .contracts import Clauses, stated
from .definition import write_call
from .engine import Engine, is_fault, symptom
from .errors import InconclusiveError, KernelError
from .references import Reference
from .serving import KernelWorker
from .settings import current
from .subject import Kernel, Subject, name_of
from .tensors import dtype_named, is_tensor, to_numpy

USUAL_CASES = 1000
FEWEST_CASES = 30
MOST_REFUSED = 1 / 3
"""A kernel that refuses more may do so just where it would be wrong. What `only_if` rules out is never drawn."""
LARGEST_EXAMPLE = 1 << 22


@dataclasses.dataclass(frozen=True)
class Report:
    """What a check that passed has covered."""

    cases: int
    checked: int
    """Those that passed within bounds tight enough to mean something."""
    definition: str
    """The reference as an op, which shows the extents that varied and the conditions on them."""
    text: str

    def __str__(self) -> str:
        return self.text


def check(
    kernel: Kernel,
    reference: Reference,
    like: Sequence[Any],
    *,
    dense: bool = False,
    only_if: Callable[..., object] | None = None,
    dtypes: Sequence[Any] | None = None,
    contract: Clauses = None,
    grad: bool = False,
    seed: int = 1,
    cases: int | None = None,
    effort: float = 1,
) -> Report:
    """Raises KernelError, an AssertionError, unless `kernel` computes what `reference` does, on many sizes and data.

    Args:
        kernel: A function or module that returns a tensor, or several.
        reference: A PyTorch function or module with the same arguments, or an op, as in "softmax(axis=0)".
        like: An example of each argument. It gives ranks and dtypes, and the trace says which extents are tied.
        dense: The kernel takes only row-major tensors.
        only_if: The kernel takes only arguments for which this holds. They have shapes and strides, but no data.
        dtypes: Each takes in turn the place of the first float dtype in `like`.
        contract: Clauses of arithmetic to add to the usual ones, as a Contract or a dict.
        grad: Also checks the gradients that autograd gives through the kernel.
        seed: Decides the cases.
        cases: How many to draw: 1,000 for each dtype, or fewer for a module with many parameters.
        effort: Scales how many of them are large.

    Raises:
        InconclusiveError: Too few cases could be checked.
        TraceError: The reference uses an op that ulphound lacks.
    """
    __tracebackhide__ = True
    if dtypes is not None and (isinstance(dtypes, str) or not dtypes):
        raise TypeError("`dtypes` is a list of one or more, such as [torch.float16, torch.bfloat16]")
    each_dtype = [None] if dtypes is None else dict.fromkeys(map(dtype_named, dtypes))
    subjects = [Subject.of(kernel, reference, like, contract, grad, True, dtype) for dtype in each_dtype]
    worker = KernelWorker(name_of(kernel, "kernel"), subjects, dense, only_if)
    _warn_of_fixed_values(subjects[0])
    definitions = "".join(each.definition.text for each in subjects)
    saved = current.folder_for(getattr(kernel, "__qualname__", type(kernel).__name__), definitions)

    overrides = current.overrides()
    budget: dict[str, Any] = {"seed": seed, "cases": cases, "effort": effort, "seconds": None} | overrides
    if budget["seconds"] is not None and "cases" not in overrides:
        budget["cases"] = None
    elif budget["cases"] is None:
        budget["cases"] = _usual_cases(subjects)
    flags = [f"--{name.replace('seconds', 'time')}={each}" for name, each in budget.items() if each is not None]
    ops = ",".join(each.definition.name for each in subjects)

    call = [worker.name, repr(reference) if isinstance(reference, str) else name_of(reference, "reference")]
    with Engine(worker, worker.survives_fork) as engine:

        def campaign(origin: str, *own: object) -> dict[str, Any]:
            __tracebackhide__ = True
            out = tempfile.mkdtemp(dir=engine.folder)
            summary: dict[str, Any]
            summary, _ = engine.call(
                "fuzz", f"--ops={ops}", "--nodes=1", "--jobs=1", "--fail-fast", f"--out={out}", *own
            )
            if summary["findings"]:
                raise _failure(summary["findings"][0], origin, worker, call, contract, saved)
            return summary

        _replay_saved(engine, saved)
        for example in filter(None, (_example_case(engine.folder, each, like) for each in subjects)):
            if is_fault(result := engine.run_file(example)):
                # A campaign shrinks it, unless it is too large for one.
                with contextlib.suppress(ValueError):
                    campaign("The example", "--cases=1", "--around", example)
                raise KernelError(f"it fails on the example in `like`\n{symptom(result)}", result["verdict"])
        summary = campaign(f"Seed {budget['seed']}", *flags)
    counts = summary["counts"].rstrip()
    if (
        summary["shortfalls"]
        or summary["unfinished"]
        or summary["verdicts"]["unsupported"] > MOST_REFUSED * summary["cases"]
    ):
        advice = "If it refused cases, name those it takes with `only_if`. If they were inconclusive, check a part."
        raise InconclusiveError(f"{worker.name} was not checked enough to pass:\n{counts}\n{advice}")
    return Report(summary["cases"], summary["verdicts"]["pass"] + summary["retries"]["pass"], definitions, counts)


def _warn_of_fixed_values(subject: Subject) -> None:
    """An example made in haste, with a batch of 1 or integers that are all 0, would keep much out of the check."""
    operands = subject.definition.operands
    if 1 in operands[0].shape:
        axis = operands[0].shape.index(1)
        warnings.warn(f"axis {axis} of tensor 1 is checked only at 1, as in its example", stacklevel=3)
    for at, operand in enumerate(operands):
        if operand.limits is not None and operand.limits[0] == operand.limits[1]:
            only = f"tensor {at + 1} is checked only at {operand.limits[0]}, as in its example"
            warnings.warn(f"{only}, unless the reference uses it as indices", stacklevel=3)


def _usual_cases(subjects: Sequence[Subject]) -> int:
    """No case is smaller than a module's parameters and constants."""
    definition = subjects[0].definition
    held = (
        sum(math.prod(each.shape) for each in definition.operands if each.role == "parameter")
        + len(definition.text) // 10
    )
    return len(subjects) * max(min(USUAL_CASES, (USUAL_CASES << 15) // held), FEWEST_CASES)


def _example_case(folder: Path, subject: Subject, like: Sequence[Any]) -> Path | None:
    """The user's own sizes and values, which the draws may never reach. Floats that are all alike are replaced."""
    operands = subject.definition.operands
    if sum(math.prod(each.shape) for each in operands) > LARGEST_EXAMPLE:
        return None
    data: list[Array | str] = [f"fill=normal, seed={at}" for at in range(len(operands))]
    for at, values in enumerate(to_numpy(each) for each in like if is_tensor(each)):
        if not operands[at].dtype.is_float or (values != values.flat[:1]).any():
            data[at] = values.astype(operands[at].dtype.long_name)
        else:
            data[at] = f"fill=positive, seed={at}"
    return write_call(folder, subject.definition, data, [""] * len(operands))


def _replay_saved(engine: Engine, saved: Path) -> None:
    """A case is forgotten once it passes. One that no longer fits the reference or the kernel is left alone."""
    __tracebackhide__ = True
    for case in sorted(saved.glob("*.ulp")):
        try:
            result = engine.run_file(case)
        except ValueError:
            continue
        if is_fault(result):
            script = case.with_suffix(".py")
            lines = script.read_text().strip() if script.exists() else ""
            raise KernelError(
                f"the saved case {case} still fails\n{symptom(result)}{_offered(lines)}", result["verdict"], lines
            )
        if result["verdict"] == "pass":
            for suffix in (".ulp", ".py", ".npz"):
                case.with_suffix(suffix).unlink(missing_ok=True)
    if saved.is_dir() and not any(saved.glob("*.ulp")):
        for data in saved.glob("*.safetensors"):
            data.unlink()
        if not any(saved.iterdir()):
            saved.rmdir()


def _offered(lines: str) -> str:
    return f"\n\nTo reproduce it:\n\n{textwrap.indent(lines, '    ')}" if lines else ""


def _spelt(contract: Clauses) -> list[str]:
    clauses = stated(contract)

    def literal(item: Any) -> str:
        if isinstance(item, Mapping):
            return f"{{{', '.join(f'{key!r}: {literal(each)}' for key, each in item.items())}}}"
        if isinstance(item, list | tuple | set | frozenset):
            return f"[{', '.join(map(literal, item))}]"
        if type(item).__module__.startswith("ulphound"):
            return (
                f"ulphound.{type(item).__name__}.{item.name}" if isinstance(item, enum.Enum) else f"ulphound.{item!r}"
            )
        return repr(item if isinstance(item, int | float | str) else dtype_named(item).short_name)

    return [f"contract={literal(clauses)}"] if clauses else []


def _failure(
    finding: dict[str, Any], origin: str, worker: KernelWorker, call: list[str], contract: Clauses, saved: Path
) -> KernelError:
    folder, case = Path(finding["file"]).parent, saved / f"{finding['id']}.ulp"
    report = [
        line
        for line in (folder / "report.txt").read_text(errors="replace").splitlines()
        if not line.startswith("replay: ")
    ]
    try:
        saved.mkdir(parents=True, exist_ok=True)
        for data in folder.glob("*.safetensors"):
            shutil.copy(data, saved)
        shutil.copyfile(finding["file"], case.with_suffix(".part"))
        os.replace(case.with_suffix(".part"), case)
        kept = f"The case is in {case}, and runs first next time."
    except OSError as error:
        kept, case = f"The case could not be saved: {error}", Path(tempfile.mkdtemp(prefix="ulphound-")) / case.name
    lines = ""
    if (folder / repro.INPUTS).exists():
        op, inputs = repro.decoded((folder / repro.INPUTS).read_text())
        subject = next(each for each in worker.subjects if each.definition.name == op)
        lines = repro.script(subject, inputs, call, _spelt(contract), case.with_suffix(".npz").absolute())
        case.with_suffix(".py").write_text(lines + "\n")
        if not all(each.is_dense for each in inputs):
            report.append("hint: if the kernel is not meant for such strides, say dense=True")
    if json.loads((folder / "finding.json").read_text())["harm"]["place"] == "input":
        report.append("hint: if the kernel is meant to work in place, check `lambda x: kernel(x.clone())`")
    report.append(f"{origin} found it. {kept}")
    return KernelError("\n".join(report) + _offered(lines), finding["verdict"], lines)
