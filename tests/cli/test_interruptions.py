"""Signals, hung devices and outputs that cannot be written."""

import json
import os
import resource
import signal
import subprocess
import time
import unittest

from harness import BWTEST, FORMAT_1, Case, needs_simulator

ROWS = "--memory=pinned", "--htod", "--size=1M,12345,2M"


@needs_simulator
class Stopping(Case):
    def stop(self, number, script, word, *args):
        """Sends the signal once the simulator has logged `word`."""
        log = self.dir / f"log-{number}"
        log.touch()
        command = BWTEST, "--backend=cuda", *args, "--output=r.json"
        env = self.environment(sim=script, BWTEST_SIM_LOG=str(log))
        with subprocess.Popen(
            command,
            env=env,
            cwd=self.dir,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(
                number, signal.SIG_DFL
            ),  # the suite may be under nohup
        ) as process:
            while word not in log.read_text() and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(number)
            out, err = process.communicate(timeout=100)
        saved = json.loads((self.dir / "r.json").read_text())
        self.assertEqual((process.returncode, saved["complete"]), (1, False))
        self.assertIn("interrupted", err)
        return out, saved["results"], log.read_text()

    def test_a_signal_while_the_device_hangs(self):
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            out, rows, _ = self.stop(number, "hang=12345", "hung", *ROWS)
            self.assertEqual([(row["bytes"], row["verdict"]) for row in rows], [(1 << 20, "valid")])
            self.assertIn("The run is incomplete.", out)

    def test_a_row_that_is_cut_short_gives_no_number(self):
        _, rows, _ = self.stop(signal.SIGINT, "", "pinned", *ROWS, "--samples=100000")
        self.assertEqual(rows, [])

    def test_a_time_out_keeps_the_earlier_rows(self):
        outcome = self.sim("hang=12345,memory=12", *ROWS, "--timeout=3", "--json", status=1)
        self.assertEqual([row["verdict"] for row in outcome.rows()], ["valid", "error", "error"])
        self.assertIn("timed out", outcome.rows()[1]["reason"])
        self.assertFalse(outcome.json["complete"])

    def test_an_unwritable_output_fails_before_measuring(self):
        for path in "missing/r.json", "logs":
            outcome = self.sim("", f"--output={path}", status=1)
            self.assertIn(f"cannot write {path}: ", outcome.err)
            self.assertEqual((outcome.out, "pinned" in outcome.log), ("", False))


class Writing(Case):
    def report(self, *args, **more):
        return self.run_bwtest("--report", FORMAT_1, *args, **more)

    def test_a_full_disk_leaves_the_old_file_whole(self):
        (self.dir / "r.json").write_text("old")
        full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))}
        outcome = self.report("--output=r.json", status=1, options=full)
        self.assertIn("cannot write r.json", outcome.err)
        self.assertIn("results", outcome.out)
        self.assertEqual((self.dir / "r.json").read_text(), "old")
        self.assertEqual(list(self.dir.glob(".*")), [])

    def test_a_failed_write_is_an_error(self):
        self.assertIn("No space left", self.report("--output=/dev/full", status=1).err)
        with open("/dev/full", "w") as full:
            self.assertIn("standard output", self.report(status=1, options={"stdout": full}).err)

    def test_a_link_stays_a_link_and_a_mode_is_kept(self):
        real = self.dir / "real"
        real.touch(0o600)
        (self.dir / "r.csv").symlink_to(real)
        self.report("--output=r.csv")
        self.assertTrue((self.dir / "r.csv").is_symlink())
        self.assertEqual((real.stat().st_mode & 0o777, real.read_text()[:5]), (0o600, "host,"))

    @unittest.skipIf(os.geteuid() == 0, "root may write anything")
    def test_a_read_only_file_is_left_alone(self):
        (self.dir / "r.json").touch(0o444)
        self.assertIn("Permission denied", self.report("--output=r.json", status=1).err)

    def test_an_input_is_not_overwritten(self):
        (self.dir / "r.json").write_bytes(FORMAT_1.read_bytes())
        self.refused("--report", "r.json", "--format=html", "--output=./r.json", saying="would be overwritten")

    def test_several_outputs_by_extension(self):
        starts = {
            "a.json": "{",
            "a.csv": "host,",
            "a.HTML": "<!DOCTYPE",
            "a.prom": "# HELP",
            "a": "GPU 0",
        }
        self.assertIn("GPU 0", self.report(*[f"--output={name}" for name in starts]).out)
        for name, start in starts.items():
            self.assertTrue((self.dir / name).read_text().startswith(start), name)
