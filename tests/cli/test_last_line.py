"""Whatever ends a --check, its last line is the reason, for Slurm and node-problem-detector."""

import os
import resource

from harness import Case, needs_simulator, unsanitized
from test_saved import save


@needs_simulator
class LastLine(Case):
    def last(self, script, *args, **more):
        return self.sim(script, "--check", *args, **more).out.splitlines()[-1]

    def test_a_failed_write(self):
        self.assertEqual(
            self.last("", "--output=/dev/full", status=1),
            "FAIL: cannot write /dev/full: No space left on device",
        )
        self.assertRegex(
            self.last("drop-byte", "--output=/dev/full", status=3),
            r"^FAIL: GPU 0 \S+ faulty.*\(and 1 more\)$",
        )

    def test_what_is_refused_before_measuring(self):
        for args, status, reason in [
            (["--output=none/x.prom"], 1, "cannot write none/x.prom: No such file"),
            (["--baseline=none.json"], 1, "--baseline: none.json: No such file"),
            (["--device=7"], 2, "--device"),
            (["--expect-link=fast"], 2, "--expect-link: bad value"),
        ]:
            self.assertIn(f"FAIL: {reason}", self.last("", *args, status=status))
        for args, status in (["--typo", "--check"], 2), (["--report", "none", "--check"], 1):
            self.assertRegex(self.run_bwtest(*args, status=status).out, "^FAIL: .*(typo|none)")
        self.assertEqual(self.sim("", "--check", "--json", "--device=7", status=2).out, "")


@needs_simulator
class NodeProblemDetector(Case):
    def npd(self, script, *args, **more):
        out = self.sim(script, "--check=npd", *args, **more).out
        self.assertRegex(out, "^[^\n]+\n$")
        self.assertLessEqual(len(out.encode()), 80)
        return out

    def test_passing(self):
        self.assertEqual(self.npd("cards=2"), "OK: 2 GPUs healthy\n")
        self.assertEqual(self.npd("", "--test=latency,bandwidth", "--output=a.json")[:3], "OK:")

    def test_a_faulty_or_missing_card_is_1(self):
        self.slots(1)
        for script in "efficiency=0.2", "drop-byte":
            self.assertIn("faulty", self.npd(script, status=1))
        self.assertIn("faulty", self.npd("drop-byte", "--output=/dev/full", status=1))
        self.assertIn("2 expected", self.npd("", "--expect-cards=2", status=1))
        self.slots(2)
        self.assertIn("0000:11:00.0 unseen", self.npd("", status=1))

    def test_anything_else_is_2(self):
        for args in ["--min=99%"], ["--output=/dev/full"], ["--output=none/x"], ["--typo"], ["--json"]:
            self.assertIn("FAIL: ", self.npd("", *args, status=2))
        self.assertIn("no GPU", self.npd("no-driver", status=2))
        self.assertIn("unproven", self.npd("efficiency=0.2", status=2))

    @unsanitized
    def test_cards_that_bwtest_could_not_ask_for_are_not_missing(self):
        self.slots(1)

        def few_files():
            resource.setrlimit(resource.RLIMIT_NOFILE, (6, 6))

        self.npd("", "--expect-cards=1", status=2, options={"preexec_fn": few_files})


@needs_simulator
class Names(Case):
    def test_host_names_the_record_and_the_file(self):
        self.sim("", "--check", "--host=node 7", "--output=%h.json")
        self.assertEqual(self.run_bwtest("--report", "node 7.json", "--json").json["host"], "node 7")
        for bad in "../x", "a/b", "":
            self.refused(f"--host={bad}", saying="--host")

    def test_the_table_is_always_utf8(self):
        name = os.fsdecode(b"caf\xe9 \xe2\x82")
        outcome = self.run_bwtest("--report", save(self, f"{name}.json"), f"{name}2", status=1)
        self.assertIn("caf\ufffd", (outcome.out + outcome.err).encode().decode())
