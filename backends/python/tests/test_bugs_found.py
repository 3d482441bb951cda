"""The table in docs/bugs-found.md counts the causes that each framework's section lists."""

import re

import pytest
from conftest import ROOT

PAGE = (ROOT / "docs/bugs-found.md").read_text()


def causes(section):
    """The links to cases, but for the numbered ones and those in a sentence that says they do not count."""
    counted = re.sub(r"(?s)Not counted.*?\n\n|\[[^]]*\]\(\S*\),\s+which\s+is\s+not\s+counted", "", section)
    return re.findall(r"\[(?!\d+\])[^]]+\]\(\.\./(fuzz/ledgers/[^)]+)\)", counted)


@pytest.mark.parametrize("library", ["ONNX Runtime", "PyTorch", "MNN", "Jittor"])
def test_the_table_counts_each_link_text_once(library):
    title, present, fixed = re.search(rf"\| ({library} \S+) \| (\d+) \| (\d*)", PAGE).groups()
    files = causes(PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0])
    must_pass = ["#: verdict pass" in (ROOT / file).read_text() for file in files]
    assert len(set(files)) == len(files)
    assert (must_pass.count(False), must_pass.count(True)) == (int(present), int(fixed or 0))
