"""One bad GPU costs the others nothing, and no worker outlives the run."""

import ctypes
import fcntl
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import BWTEST, Case, findings, needs_pocl, needs_simulator

ROWS = "--memory=pinned", "--size=12345", "--samples=2", "--timeout=3"
FAULTS = [
    ("abort", "crashed", "signal 6"),
    ("hang", "hung", "timed out"),
    ("sticky", "device-error", "sticky error"),
]


def verdicts(outcome, **like):
    return [(row["device"][5:], row["verdict"]) for row in outcome.rows(**like)]


@needs_simulator
class BadCard(Case):
    def test_its_rows_say_what_happened_and_the_others_are_measured(self):
        for fault, finding, words in FAULTS:
            outcome = self.sim(f"cards=3,{fault}@1=12345", *ROWS, "--json", status=1)
            self.assertEqual(
                [row["verdict"] for row in outcome.rows()],
                ["valid"] * 2 + ["error"] * 2 + ["valid"] * 2,
            )
            for row in outcome.rows(device="cuda:1"):
                self.assertEqual(findings(row), {finding})
                self.assertIn(words, row["reason"])
            self.assertFalse(outcome.json["complete"])

    def test_what_a_driver_prints_goes_to_standard_error(self):
        outcome = self.sim("abort=12345", *ROWS, "--json", status=1)
        self.assertIn("last words", outcome.err)
        self.assertEqual(len(outcome.rows()), 2)

    def test_it_is_found_among_cards_that_are_open_together(self):
        for fault in "abort@1=12345", "sticky@1=12345", "abort-open@1":
            outcome = self.sim(
                f"cards=3,{fault}", "--test=concurrent", "--htod", *ROWS, "--json", status=1
            )
            self.assertEqual(
                verdicts(outcome, test="concurrent"),
                [("0", "valid"), ("1", "error"), ("2", "valid"), ("all", "valid")],
            )
            parts = outcome.row(variant="together")["parts"]
            self.assertEqual([part["device"] for part in parts], ["cuda:0", "cuda:2"])

    def test_only_its_own_pairs_fail(self):
        outcome = self.sim("cards=3,abort@1=12345", "--test=peer", *ROWS, "--json", status=1)
        for row in outcome.rows(test="peer"):
            bad = "cuda:1" in (row["device"], row["peer"])
            self.assertEqual(row["verdict"], "error" if bad else "valid")
        blamed = {row["device"] for row in outcome.rows() if "crashed" in findings(row)}
        self.assertEqual(blamed, {"cuda:1"})

    def test_cards_keep_their_names_when_one_falls_off_the_bus(self):
        script = "cards=3,falls-off,sticky@0=12345,drop-byte@2"
        outcome = self.sim(script, *ROWS, "--htod", "--json", status=3)
        self.assertEqual(verdicts(outcome), [("0", "error"), ("1", "valid"), ("2", "invalid")])

    def test_a_crash_while_it_is_described(self):
        outcome = self.sim("cards=3,abort-describe@1", *ROWS, "--htod", "--json", status=1)
        self.assertEqual(verdicts(outcome), [("0", "valid"), ("2", "valid")])
        self.assertIn("cuda:1 is left out: crashed", outcome.err)

    @needs_pocl
    def test_a_backend_that_crashes_as_it_starts(self):
        outcome = self.run_bwtest(*ROWS[:3], "--json", sim="abort-start", shim="", status=1)
        self.assertEqual(len(outcome.rows(device="opencl:0", verified=True)), 2)
        self.assertIn("cuda: crashed", outcome.err)

    @needs_pocl
    def test_another_backend_tries_after_a_crash_but_not_after_a_hang(self):
        for fault, verdict in ("abort", "unchecked"), ("hang", "error"):
            args = *ROWS[:3], "--htod", "--timeout=2", "--link=none", "--json"
            outcome = self.run_bwtest(*args, sim=f"{fault}=12345,as-gpu,khr-pci", shim="", status=1)
            self.assertEqual(outcome.row(device="opencl:0")["verdict"], verdict)

    @needs_pocl
    def test_exclusive_mode_through_both_backends(self):
        both = "--test=bandwidth,concurrent", *ROWS[:3], "--link=none", "--json"
        outcome = self.run_bwtest(*both, sim="exclusive,as-gpu,khr-pci", shim="")
        self.assertEqual({d["card"] for d in outcome.json["devices"]}, {0})
        self.assertEqual([row["verified"] for row in outcome.rows()], [True] * 12)

    def test_a_card_that_someone_else_holds_exclusively(self):
        with open(self.dir / "log.card0", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            env = self.environment(sim="cards=2,exclusive", BWTEST_SIM_LOG=str(self.dir / "log"))
            process = subprocess.run([BWTEST, *ROWS, "--json"], env=env, capture_output=True)
        rows = json.loads(process.stdout)["results"]
        self.assertEqual([row["verdict"] for row in rows], ["error"] * 2 + ["valid"] * 2)


@needs_simulator
class Lifetimes(Case):
    def until_hung(self, *args, **popen):
        """Returns the supervisor, and the process id of its hung worker."""
        log = self.dir / "log"
        log.touch()
        process = subprocess.Popen(
            [BWTEST, "--backend=cuda", "--memory=pinned", "--size=1M,12345", "--htod", *args],
            env=self.environment(sim="hang=12345", BWTEST_SIM_LOG=str(log)),
            cwd=self.dir,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **popen,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        while "hung" not in log.read_text():
            self.assertIsNone(process.poll())
            time.sleep(0.01)
        return process, int(log.read_text().split()[-1])

    def test_only_workers_load_a_backend(self):
        process, worker = self.until_hung("--backend=all")
        self.assertNotEqual(worker, process.pid)
        self.assertNotRegex(Path(f"/proc/{process.pid}/maps").read_text(), "(?i)opencl")

    def test_no_worker_outlives_a_killed_supervisor(self):
        process, worker = self.until_hung()
        with open(f"/proc/{worker}/stat") as stat:
            process.kill()
            for _ in range(6000):
                try:
                    if os.pread(stat.fileno(), 200, 0).split()[2] == b"Z":
                        return
                except ProcessLookupError:
                    return
                time.sleep(0.01)
        self.fail("the worker lives on")

    def test_a_worker_that_cannot_be_killed_is_left_behind(self):
        process, worker = self.until_hung("--timeout=3", "--json")
        seize, detach, stop_at_exit = 0x4206, 17, 0x40
        ptrace = ctypes.CDLL(None).ptrace
        if ptrace(seize, worker, None, ctypes.c_long(stop_at_exit)) != 0:
            self.skipTest("needs ptrace")
        self.addCleanup(ptrace, detach, worker, None, None)
        out, _ = process.communicate(timeout=100)
        self.assertEqual(process.returncode, 1)
        self.assertIn("cannot be killed", json.loads(out)["notes"][0])

    def test_nohup_is_respected(self):
        ignore = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
        process, _ = self.until_hung("--timeout=3", **ignore)
        process.send_signal(signal.SIGHUP)
        out, err = process.communicate(timeout=100)
        self.assertIn("timed out", out)
        self.assertNotIn("interrupted", err)

    def test_a_signal_ends_the_wait_for_a_fifo(self):
        os.mkfifo(self.dir / "pipe")
        process, _ = self.until_hung("--timeout=1", "--output=pipe", "--output=r.json")
        while not (self.dir / "r.json").exists():
            time.sleep(0.01)
        process.terminate()
        out, err = process.communicate(timeout=100)
        self.assertEqual(process.returncode, 1)
        self.assertIn("cannot write pipe: Interrupted", err)
        self.assertIn("1 valid", out)
