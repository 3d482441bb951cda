"""report.py ULPHOUND Command|Page: `ulphound report`, through an XML parser or in headless Chromium.

Each test edits a copy of one real campaign.
"""

# The standard library is all that this may need, so it uses unittest.
# ruff: noqa: PT009

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from browser import Browser, find_chromium

ULPHOUND = os.path.abspath(sys.argv.pop(1))

MARKUP = "</code></pre></title></svg>\"'><img src=x onerror=alert(1)><script>alert(1)</script>]]><!--&amp;é"
HOSTILE = MARKUP + "\0\x1b\uffff\u202e"
SHOWN = MARKUP + r"\x00\x1b\uffff\u202e"


def ulphound(*arguments):
    return subprocess.run([ULPHOUND, *arguments], capture_output=True, text=True, errors="replace", check=False)


@contextmanager
def edited(file):
    state = json.loads(file.read_text())
    yield state
    file.write_text(json.dumps(state))


def ledger_entry(state, text=""):
    return {"file": f"{state}{text}.ulp", "note": text, "state": state, "detail": text, "digest": ""}


class Reports(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)
        cls.real = cls.scratch / "real"
        scope = [
            "--ops",
            "reduce_max",
            "--dtypes",
            "f32",
            "--nodes",
            "1",
            "--seed",
            "1",
            "--cases",
            "300",
            "--jobs",
            "1",
        ]
        run = ulphound("fuzz", "--backend", "faulty maximum-tail", *scope, "--out", cls.real)
        assert run.returncode == 1, run.stdout + run.stderr

    def setUp(self):
        self.work = Path(tempfile.mkdtemp(dir=self.scratch))
        self.html = self.work / "page.html"

    def campaign(self, *findings, name="campaign", **fields):
        """Each of `findings` is the fields to change in a copy of the real finding. Their ids are f0 and on."""
        folder = self.work / name
        (folder / "known").mkdir(parents=True)
        shutil.copy(self.real / "campaign.json", folder)
        with edited(folder / "campaign.json") as state:
            real = state["findings"][0]
            state["findings"] = [real | {"id": f"f{i}"} | changes for i, changes in enumerate(findings)]
            state.update(fields)
        for family in state["findings"]:
            source = self.real / "findings" / real["id"]
            if family["first_case"] < 0:
                shutil.copy(source / "case.ulp", folder / "known" / f"{family['id']}.ulp")
            else:
                shutil.copytree(source, folder / "findings" / family["id"])
        return folder

    def mixed_campaign(self):
        return self.campaign(
            {"ledger_file": "fails.ulp", "first_case": -1},
            {"baseline": "old"},
            {"baseline": "unknown"},
            {"baseline": "new"},
            {"baseline": "new", "ledger_file": "fails.ulp"},
            ledger=[ledger_entry(state) for state in ("passes", "fails", "not_run", "fixed", "broken")],
        )

    def hostile_campaign(self):
        texts = {"headline": HOSTILE, "title": HOSTILE}
        texts |= {name: [HOSTILE] for name in ("needs", "indifferent", "wrong_kernels", "right_kernels")}
        runs = {"runs": 1, "passed": 0}
        folder = self.campaign(
            texts,
            texts | {"ledger_file": HOSTILE, "first_case": -1},
            name=os.fsdecode(b'<img src=x>"\xff'),
            settings={"backend": HOSTILE, "version": HOSTILE, HOSTILE: HOSTILE},
            gaps=[HOSTILE],
            ledger=[ledger_entry("broken", HOSTILE), ledger_entry(HOSTILE)],
            coverage={
                "ops": {HOSTILE: {"f32": {"pass": 1}}},
                "kernels": [runs | {"label": HOSTILE}],
                "unlisted": runs,
                "fusions": {HOSTILE: {HOSTILE: list(range(16))}},
            },
        )
        for name in (
            "case.ulp",
            "report.txt",
            "report.md",
            "repro.cpp",
            "repro.cu",
            "repro.py",
            "benchdnn.txt",
            "test.cpp",
        ):
            (folder / "findings/f0" / name).write_bytes(b"\n" + HOSTILE.encode() + b"\xff\xe2\x82")
        with edited(folder / "findings/f0/finding.json") as finding:
            finding["message"] = HOSTILE
            finding["wrong_map"] = wrong_map(["#."], [2], HOSTILE)
        return folder

    def report(self, *folders, status=0):
        """Writes the page, and returns the root of the XML."""
        run = ulphound("report", *folders, "--html", self.html, "--junit", self.work / "junit.xml")
        self.assertEqual(run.returncode, status, run.stderr)
        return ElementTree.parse(self.work / "junit.xml").getroot()


def wrong_map(rows, shape, text="y"):
    return {
        "output": text,
        "dtype": "f32",
        "shape": shape,
        "wrong": 1,
        "width": shape[-1],
        "cell_width": -(-shape[-1] // 64),
        "cell_height": -(-shape[0] // 32) if len(shape) > 1 else 1,
        "rows": rows,
        "axes": [{"count": 1, "runs": [[0, 0]]} for _ in shape],
        "samples": [{"at": [0] * len(shape), "actual": text, "allowed": text}],
    }


def outcomes(suite):
    return {
        case.get("name").split(":")[0]: case[0].tag.replace("system-out", "pass") for case in suite.iter("testcase")
    }


class Command(Reports):
    def test_with_no_flag_both_files_go_into_the_folder(self):
        folder = self.campaign({})
        self.assertEqual(ulphound("report", folder).returncode, 0)
        failure = ElementTree.parse(folder / "junit.xml").find(".//failure")
        printed, replay = (folder / "findings/f0/report.txt").read_text().split("replay: ")
        self.assertIn(str(self.real), replay)
        self.assertEqual(failure.text, printed + "replay: ulphound run case.ulp --backend 'faulty maximum-tail'\n")
        self.assertIn("1 new finding", (folder / "report.html").read_text())

    def test_only_new_findings_and_broken_cases_fail(self):
        root = self.report(self.mixed_campaign(), self.campaign(name="clean"))
        expected = {
            "pass": ["campaign", "ledger passes.ulp", "ledger fixed.ulp"],
            "skipped": ["finding f0", "finding f4", "ledger fails.ulp", "ledger not_run.ulp"],
            "failure": ["finding f1", "finding f2", "finding f3", "ledger broken.ulp"],
        }
        self.assertEqual(outcomes(root[0]), {name: outcome for outcome in expected for name in expected[outcome]})
        self.assertEqual(outcomes(root[1]), {"campaign": "pass"})
        self.assertEqual(
            [root.get(total) for total in ("tests", "failures", "errors", "skipped")], ["12", "4", "0", None]
        )
        self.assertEqual(root[0].get("skipped"), "4")

    def test_a_campaign_that_checked_nothing_is_not_green(self):
        refused = self.campaign(cases=9, verdicts={"unsupported": 9}, retries={})
        no_trial = self.campaign(
            name="huge", settings={"backend": "b", "version": "b", "tier": "huge"}, trials={"after": 1}
        )
        with edited(no_trial / "campaign.json") as state:
            del state["request"]
            state["format"] = 2
        self.assertEqual(self.report(refused, no_trial).get("errors"), "2")
        self.assertIn("2 campaigns that checked too little", self.html.read_text())

    def test_hostile_text_stays_text(self):
        root = self.report(self.hostile_campaign())
        self.assertEqual(root.find(".//failure").get("message"), f"{SHOWN}: {SHOWN}")
        self.assertEqual(root.find(".//failure").text, "\n" + SHOWN + r"\xff\xe2\x82")
        self.assertEqual(root.find(".//skipped").get("message"), f"known: {SHOWN}")
        self.assertIn(SHOWN, root.find(".//error").get("message"))
        *_, broken, unknown = (failure.get("message") for failure in root.iter("failure"))
        self.assertEqual((broken, unknown), (f"broken: {SHOWN}", "broken"))

    def test_a_damaged_file_is_a_note_in_its_place(self):
        folder = self.campaign({}, {}, {})
        shutil.rmtree(folder / "findings/f0")
        (folder / "findings/f1/finding.json").write_text('{"message": "cut sho')
        with edited(folder / "findings/f2/finding.json") as finding:
            finding["wrong_map"] = wrong_map([], [2])
        (self.work / "private").write_text("not for the page")
        (folder / "findings/f2/repro.cpp").unlink(missing_ok=True)
        (folder / "findings/f2/repro.cpp").symlink_to(self.work / "private")
        self.assertEqual(self.report(folder).get("failures"), "3")
        page = self.html.read_text()
        for note in (
            "f0/case.ulp: No such",
            "f1/finding.json is damaged",
            "not well formed",
        ):
            self.assertIn(note, page)
        self.assertNotIn("not for the page", page)

    def test_a_finding_that_a_kill_left_as_a_draft_is_whole(self):
        folder = self.campaign({})
        with edited(folder / "campaign.json") as state:
            state["findings"][0]["variants"] = [state["findings"][0] | {"id": "a1"}]
        (folder / "findings/f0").rename(folder / "findings/f0.part")
        self.assertIn("shrunk from", self.report(folder).find(".//failure").text)
        self.assertIn("findings/f0/variants/a1.ulp", self.html.read_text())

    def test_an_unreadable_campaign_is_an_error_that_spares_the_others(self):
        cut = self.campaign(name="cut")
        (cut / "campaign.json").write_text('{"format": 2, "sett')
        causes = {
            cut: "cut/campaign.json is damaged",
            self.work / "absent": "absent/campaign.json: No such file",
            self.campaign(name="odd", coverage={"ops": 7}): "odd/campaign.json is damaged",
            self.campaign(name="later", format=99): "has format 99",
            self.campaign({"id": "../f0"}, name="astray"): "is no finding's id",
        }
        for folder, cause in causes.items():
            run = ulphound("report", folder, "--html", self.html)
            self.assertEqual((run.returncode, self.html.exists()), (2, False))
            self.assertIn(cause, run.stderr)
        root = self.report(*causes, self.campaign({}), status=2)
        self.assertEqual((root.get("errors"), root.get("failures")), ("5", "1"))


class Page(Reports):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.browser = Browser(cls.scratch / "profile")
        cls.addClassCleanup(cls.browser.close)

    def show(self, *folders, **view):
        self.report(*folders)
        self.browser.open(self.html, **view)
        self.assertEqual(
            [sent["request"]["url"] for sent in self.browser.heard("Network.requestWillBeSent")], [self.html.as_uri()]
        )
        self.assertEqual(self.browser.heard("Log.entryAdded"), [])

    def assert_fits_when_open(self):
        self.browser.each("details", "e.open = true")
        self.assertEqual(self.browser.each("html", "e.scrollWidth - e.clientWidth"), [0])

    def test_a_real_campaign_shows_all_that_it_recorded(self):
        self.show(self.real)
        each = self.browser.each
        passes = json.loads((self.real / "campaign.json").read_text())["verdicts"]["pass"]
        self.assertEqual(each(".note"), [])
        self.assertEqual(each("#new .finding b")[0], "reduce_max is less accurate than it may be")
        self.assertIn(each(".map td")[0] + " is " + each(".map td")[1], each("#new pre")[0])
        self.assertEqual(each("#new pre")[1], next(self.real.glob("findings/*/report.md")).read_text())
        self.assertEqual(each(".matrix .cell"), [str(passes)])
        self.assertEqual(each(".x-title"), ["seconds"])

    def test_what_is_new_comes_first(self):
        self.show(self.mixed_campaign())
        each = self.browser.each
        self.assertEqual(each("h1"), ["2 new findings, 1 broken ledger case"])
        order = each(".finding > div", "e.closest('section').id + ' ' + e.id.slice(-2)")
        self.assertEqual(order, ["new f3", "new f2", "old f1", "known f4", "known f0"])
        self.assertEqual(each("#ledger .badge"), ["broken", "fixed", "not run", "still failing", "still passing"])
        self.assertNotIn(False, each("a", "!!document.querySelector(e.getAttribute('href'))"))

    def test_a_dot_of_the_plot_opens_its_finding(self):
        self.show(self.campaign(*[{"baseline": "old"}] * 11))
        self.assertEqual(self.browser.each("#old [open]"), [])
        self.browser.each("#time a:last-child circle", "e.dispatchEvent(new MouseEvent('click', {bubbles: true}))")
        self.browser.value("new Promise(requestAnimationFrame)")
        self.assertEqual(self.browser.each("#old > [open] [open] > div", "e.id"), ["finding-1-f10"])

    def test_the_map_is_red_where_the_elements_are_wrong(self):
        rows = ["..##.", "#...3", ".#"]
        folder = self.campaign({})
        with edited(folder / "findings/f0/finding.json") as finding:
            finding["wrong_map"] = wrong_map(rows, [3, 5])
        self.show(folder)
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                red = self.browser.each(".map .wrong", f"e.isPointInFill(new DOMPoint({x}.5, {y}.5))")
                self.assertEqual(any(red), cell != ".", (x, y))

    def test_hostile_text_stays_text(self):
        self.show(self.hostile_campaign(), width=340)
        each = self.browser.each
        self.assertEqual(each("img, script, [onerror], [src]"), [])
        self.assertEqual(each("#new pre"), ["\n" + SHOWN + r"\xff\xe2\x82"] * 8)
        for place in (
            "#campaigns h3 span",
            ".map td + td",
            "#ledger p",
            ".matrix tbody th",
            "#coverage code",
        ):
            self.assertIn(SHOWN, each(place), place)
        self.assert_fits_when_open()

    def test_coverage_tells_a_pass_from_a_refusal_and_from_nothing(self):
        abs_op = {"all": {"pass": 1500, "unsupported": 500}, "f32": {"pass": 1500}, "i8": {"unsupported": 500}}
        add_op = {"all": {"inconclusive": 1}, "f32": {"inconclusive": 1}}
        runs = {"runs": 4, "passed": 3}
        coverage = {"ops": {"abs": abs_op, "add": add_op}, "kernels": [runs | {"label": "jit"}], "unlisted": runs}
        coverage["fusions"] = {}
        self.show(self.campaign(coverage=coverage), width=340)
        each = self.browser.each
        rows = each(".matrix tr", "[...e.cells].map(cell => cell.textContent).join('|')")
        self.assertEqual(
            rows, ["Op|f32|i8|Cases|Inconclusive|Unsupported", "abs|1.5k|0|2,000|0%|25.0%", "add|0||1|100%|0%"]
        )
        self.assertEqual(each(".cell", "e.classList[2]"), ["good", "quiet", "warn"])
        self.assertEqual(each("#coverage dd")[0], "add")
        self.assertIn("Kernels: over 1 reached, 1 in a pass", each("#coverage summary"))
        self.assert_fits_when_open()

    def test_the_page_follows_the_colour_scheme(self):
        folder = self.campaign({})
        for scheme in ("light", "dark"):
            self.show(folder, scheme=scheme)
            colours = self.browser.each("body", "[getComputedStyle(e).backgroundColor, getComputedStyle(e).color]")[0]
            paper, ink = (sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in colours)
            self.assertGreater(paper - ink if scheme == "light" else ink - paper, 150)

    def test_200_findings_of_a_million_elements_make_a_short_list(self):
        folder = self.campaign(*[{}] * 200)
        for finding in (folder / "findings").iterdir():
            with edited(finding / "finding.json") as fields:
                fields["wrong_map"] = wrong_map(["#.5." * 16] * 32, [1024, 1024])
        (folder / "findings/f0/case.ulp").write_text(f"x: f32[1024,1024] = input(data=[{'1,' * 2**20}])")
        self.show(folder)
        self.assertLess(self.html.stat().st_size, 10e6)
        self.assertLess(self.browser.each("#new", "e.offsetHeight")[0], 200 * 80)
        self.assertIn("only the opening of case.ulp", self.browser.each("#new .note")[0])


if __name__ == "__main__":
    if sys.argv[1:] == ["Page"] and not find_chromium():
        print("skipped: there is no chromium or google-chrome on PATH")
        sys.exit(77)
    unittest.main()
