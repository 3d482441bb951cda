"""Prints what `gpu run` left in a folder: what ran, on which card, and each finding. Exits with 1 on a failure."""

import json
import sys
from pathlib import Path
from typing import Any

OUTCOMES = {"0": "passed", "3": "FAILED: too little was checked", "124": "FAILED: out of time", "skipped": "skipped"}


def read_json(file: Path) -> Any:
    return json.loads(file.read_text(encoding="utf-8"))


def summary_of(job: Path) -> str:
    """A campaign's verdicts, or else the last line that the job printed."""
    if (job / "campaign.json").exists():
        verdicts = read_json(job / "campaign.json")["verdicts"]
        return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items() if count > 0)
    lines = job.with_suffix(".txt").read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return lines[-1] if lines else ""


def rows_of(job: Path) -> list[list[str]]:
    card, status, note = job.with_suffix(".row").read_text(encoding="utf-8").splitlines()
    rows = [[job.name, card, OUTCOMES.get(status, f"FAILED with status {status}"), note or summary_of(job)]]
    for file in sorted(job.glob("findings/*/finding.json")):
        finding = read_json(file)
        rows.append([f"  {finding['id']}", "", f"{finding['verdict']}, {finding['reach']}", finding["title"]])
    return rows


def main(results: Path) -> int:
    rows = [["What ran", "Card and driver", "Outcome", ""]]
    for file in sorted(results.glob("*.row")):
        rows += rows_of(file.with_suffix(""))
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("".join(filter(str.isprintable, line)).rstrip())
    outcomes = [row[2] for row in rows]
    return int("passed" not in outcomes or any(outcome.startswith("FAILED") for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
