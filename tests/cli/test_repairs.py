"""From a fleet's results to a list of repairs, and from a retest to a confirmed repair."""

import csv
import json
import re
import shlex
import time

from harness import needs_simulator
from test_history import Fleet, run
from test_open_faults import with_xid

KEYS = {"host", "card", "pci", "slot", "serial", "problem", "action", "first_seen", "file", "retest"}


def ahead(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


class Report(Fleet):
    def survey(self, *args, status):
        return self.run_bwtest("--report", "runs", "--check", "--json", *args, status=status).json


class TheList(Report):
    def test_each_fault_is_one_row_in_every_format(self):
        board = {"board": {"slot": "<4>", "serial": "=S1"}}
        broken = run("b", cards=(0, 1), device={1: {"xids": [{"xid": 79}], **board}})
        self.keep(run("a"), broken, run("c", rate=10))
        problems = self.survey(status=4)["problems"]
        self.assertEqual([(p["host"], p["card"]) for p in problems], [("b", 1), ("c", 0)])
        self.assertLessEqual(KEYS, set(problems[0]))
        self.assertEqual([problems[0][key] for key in ("pci", "slot", "serial", "file")], ["0000:11:00.0", "<4>", "=S1", "runs/1.json"])
        text = self.run_bwtest("--report", "runs").out
        self.assertRegex("\n".join(text.splitlines()[:6]), r"(?m)^b +1 .*<4> +=S1 +Xid 79")
        self.assertEqual(text.count(problems[0]["retest"]), 1)
        page = self.run_bwtest("--report", "runs", "--format=html").out
        self.assertNotIn("<4>", page)
        targets = re.findall('href="#([^"]+)"', page)
        self.assertGreaterEqual(len(targets), 2)
        for target in targets:
            self.assertIn(f'id="{target}"', page)
        table = list(csv.DictReader(self.run_bwtest("--report", "runs", "--csv").out.splitlines()))
        self.assertIn("<4>", {line["slot"] for line in table})

    def test_a_faults_advice_is_given_once(self):
        for runs in [with_xid(0)], [with_xid(0), run("b")]:
            self.forget()
            self.keep(*runs)
            self.assertEqual(self.run_bwtest("--report", "runs", "--check", status=4).out.count("nvidia-bug-report.sh"), 1)

    def test_a_fault_keeps_the_day_on_which_it_was_first_seen(self):
        self.keep(run("a"), with_xid(1), with_xid(2))
        (problem,) = self.survey(status=4)["problems"]
        self.assertEqual((problem["first_seen"], problem["files"]), (run("a", 1)["time"], ["runs/1.json", "runs/2.json"]))

    def test_a_gpu_that_has_left_the_bus_is_placed_by_an_earlier_run(self):
        self.keep(run("a", cards=(0, 1), device={1: {"board": {"slot": "7", "serial": "S"}}}), run("a", 1))
        (problem,) = self.survey("--expect-cards=2", status=4)["problems"]
        self.assertEqual((problem["pci"], problem["slot"]), ("0000:11:00.0", "7"))

    def test_a_repair_is_confirmed_for_two_days(self):
        for uuid, outcome in (None, "passed"), ("GPU-new", "replaced"):
            self.forget()
            self.keep(with_xid(0), run("a", 1, uuid=uuid), run("a", 2, uuid=uuid))
            survey = self.survey(status=0)
            (cleared,) = survey["cleared"]
            self.assertLessEqual(KEYS, set(cleared))
            self.assertEqual((survey["problems"], cleared["cleared_by"], cleared["outcome"]), ([], "runs/1.json", outcome))
            self.assertIn(outcome, self.run_bwtest("--report", "runs").out)
            self.keep(run("a", 4, uuid=uuid))
            self.assertEqual(self.survey(status=0)["cleared"], [])


class NothingLost(Report):
    def test_a_merged_report_that_is_an_input_keeps_its_runs(self):
        self.keep(with_xid(0), run("b"))
        self.run_bwtest("--report", "runs", "--output=all.json")
        self.forget()
        self.keep(run("c"))
        (self.dir / "all.json").rename(self.dir / "runs/all.json")
        for _ in range(2):
            self.gate("--output=runs/all.json", status=4)
            self.assertEqual(len(json.loads((self.dir / "runs/all.json").read_text())["runs"]), 3)

    def test_a_pass_from_the_future_clears_nothing(self):
        for seconds, status in (9 * 3600, 4), (300, 0):
            self.forget()
            self.keep(with_xid(0, time=ahead(0)), run("a", time=ahead(seconds)))
            self.gate(status=status)
            self.assertEqual("future" in self.run_bwtest("--report", "runs").out, status == 4)

    def test_a_damaged_line_is_the_only_one_lost(self):
        lines = [json.dumps(document) for document in (run("b"), run("c"), with_xid(0), run("d"))]
        for length in 1, 30, 200, len(lines[1]) - 1:
            (self.dir / "all.jsonl").write_text("\n".join([lines[0], lines[1][:length], *lines[2:]]) + "\n")
            outcome = self.run_bwtest("--report", "all.jsonl", "--json", status=1)
            self.assertEqual(sorted(r["host"] for r in outcome.json["runs"]), ["a", "b", "d"])
            self.assertEqual(re.findall(r"line (\d)", outcome.err), ["2"])

    def test_an_output_never_replaces_the_program_or_its_script(self):
        (self.dir / "p").write_text("#!/bin/sh\n")
        (self.dir / "p").chmod(0o755)
        (self.dir / "link").symlink_to("p")
        for words in ("--output=p", "--", "./p"), ("--trace=p", "--", "sh", "p"), ("--output=link", "--", "sh", "./p"):
            self.refused(*words, saying="overwritten")
            self.assertEqual((self.dir / "p").read_text(), "#!/bin/sh\n")

    def test_a_programs_arguments_are_not_saved(self):
        self.run_bwtest("--output=job.json", "--output=job.html", "--", "true", "--api-key=SECRET")
        for name in "job.json", "job.html":
            self.assertNotIn("SECRET", (self.dir / name).read_text())
        old = run("a", program={"command": ["python", "serve.py"], "seconds": 1, "exit_status": 0})
        self.keep(old)
        self.assertEqual(self.survey(status=0)["program"]["command"], ["python", "serve.py"])


@needs_simulator
class Retests(Report):
    def setUp(self):
        super().setUp()
        (self.dir / "runs").mkdir()

    def age(self):
        """Only a later run clears a fault, and times have whole seconds."""
        for path in self.dir.glob("runs/*"):
            document = json.loads(path.read_text())
            stamp = time.mktime(time.strptime(document["time"], "%Y-%m-%dT%H:%M:%SZ")) - 60
            path.write_text(json.dumps({**document, "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.localtime(stamp))}))
        return {path: path.read_bytes() for path in self.dir.glob("runs/*")}

    def retest(self, broken, fixed, *args, asked=()):
        self.forget()
        self.sim(broken, *args, "--output=runs/first.json", status=(0, 1, 3, 4))
        for script, statuses in (broken, (1, 3, 4)), (fixed, (0,)):
            before = self.age()
            commands = {problem["retest"] for problem in self.survey(*asked, status=(3, 4))["problems"]}
            self.assertTrue(commands, broken)
            text = self.run_bwtest("--report", "runs", *asked, status=(0, 3, 4)).out
            for command in commands:
                self.assertIn(command, text)
                name, *words = shlex.split(command)
                self.assertEqual(name, "bwtest")
                self.run_bwtest(*words, sim=script, status=statuses)
            self.assertEqual({path: path.read_bytes() for path in before}, before)
        survey = self.survey(*asked, status=0)
        self.assertEqual(survey["problems"], [], broken)
        self.assertTrue(survey["cleared"], broken)

    def test_faults_of_a_check(self):
        self.slots(1)
        for broken in "flip-down=1", "xid=79", "efficiency=0.2", "ecc-errors=2":
            self.retest(broken, "", "--check")
        self.retest("efficiency=0.7", "", "--check", "--min=25GB/s")
        self.retest("efficiency=0.7", "", "--check", asked=["--min=25GB/s"])

    def test_faults_of_other_tests(self):
        self.slots(1)
        self.retest("drop-byte-of=100003", "", "--memory=pageable", "--size=100003")
        self.retest("bad-gather", "", "--test=scatter", "--size=512", "--pieces=33", "--samples=2")

    def test_a_missing_gpu(self):
        self.slots(1)
        self.retest("", "cards=2", "--check", "--link=gen4x16", asked=["--expect-cards=2"])
        self.slots(2)
        self.retest("", "cards=2", "--check")

    def test_a_pair_without_peer_access(self):
        self.retest("cards=2,hgx,cut-pair=1", "cards=2,hgx", "--check")

    def test_a_soak_tests_errors_are_cleared_only_by_a_soak_test(self):
        self.card += ",gen=1"
        broken, soak = "spell-errors-per-gb=50,from=1,until=3", ("--test=soak",)
        self.sim(broken, *soak, "--duration=4", "--output=runs/soak.json", status=(0, 4))
        for number, passing in enumerate([("--check",), (*soak, "--duration=2")]):
            self.age()
            self.sim("", *passing, f"--output=runs/{number}.json")
            self.gate(status=4)
        self.retest(broken, "", *soak, "--duration=4")

    def test_a_record_that_tests_no_gpu_or_one_shows_none_missing(self):
        self.slots(2)
        self.sim("cards=2", "--check", "--output=runs/check.json")
        self.age()
        self.run_bwtest("--sysfs=sys", "--output=runs/job.json", "--", "true")
        self.gate("--expect-cards=2")
        self.age()
        self.sim("cards=2", "--check", "--device=0", "--output=runs/one.json")
        self.gate("--expect-cards=2")
        self.gate("--expect-cards=3", status=4)
