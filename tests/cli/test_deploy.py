"""The commands in deploy/, on the simulator. scripts/test-deploy tries them with the real tools."""

import json
import os
import re
import shutil
import subprocess
import time
import unittest

from harness import BWTEST, SOURCE, Case, needs_simulator, unsanitized

DEPLOY = SOURCE / "deploy"


@needs_simulator
@unsanitized  # the shell cannot load a sanitized simulator
class Commands(Case):
    def setUp(self):
        super().setUp()
        self.slots(1)
        self.bin = self.dir / "bin"
        self.bin.mkdir()
        (self.bin / "bwtest").symlink_to(BWTEST)
        for tool in "scontrol", "sinfo", "logger":
            (self.bin / tool).write_text(f'#!/bin/sh\nprintf "%s|" {tool} "$@"\n')
            (self.bin / tool).chmod(0o755)

    def shell(self, script, *args, more="", **env):
        env["BWTEST_RESULTS"] = str(self.dir / "kept")
        args = [str(word).replace("/usr/share/bwtest/deploy", str(DEPLOY)).replace("%H", "n1") for word in args]
        env["PATH"] = f"{self.bin}:{os.environ['PATH']}"
        env["BWTEST_OPTIONS"] = f"--backend=cuda --sysfs=sys {more}"
        return self.run_bwtest(*args, program="/bin/sh", sim=script, **env).out

    def test_the_service_writes_every_metric_that_the_alerts_read(self):
        (command,) = re.findall("^ExecStart=(.*)", (DEPLOY / "bwtest.service").read_text(), re.M)
        self.shell("", "-c", command, BWTEST_METRICS=".")
        metrics = (self.dir / "bwtest.prom").read_text()
        read = set(re.findall(r"(?<!:)\bbwtest_\w+", (DEPLOY / "alerts.yml").read_text()))
        self.assertGreater(len(read), 4)
        for name in read:
            self.assertRegex(metrics, f"(?m)^{name}{{.*host=")

    def slurm(self, script, **more):
        env = {"SLURMD_NODENAME": "n1", "BWTEST_SETTINGS": "/nonexistent"}
        return self.shell(script, DEPLOY / "slurm-health-check", **env, **more)

    def detector(self, script, **more):
        (rule,) = json.loads((DEPLOY / "node-problem-detector.json").read_text())["rules"]
        return self.shell(script, *rule["args"], NODE_NAME="n1", **more)

    def service(self, script):
        (command,) = re.findall("^ExecStart=(.*)", (DEPLOY / "bwtest.service").read_text(), re.M)
        self.shell(script, "-c", command, BWTEST_METRICS=".", status=(0, 1))
        return re.findall('^bwtest_health.*state="(\\w+)"} 1', (self.dir / "bwtest.prom").read_text(), re.M)

    def test_slurm_drains_only_for_a_gpu(self):
        self.assertEqual(self.slurm(""), "")
        self.assertRegex(self.slurm("", more="--output=/dev/full", status=1), "^logger.*cannot write")
        drain = r"^scontrol\|update\|NodeName=n1\|State=DRAIN\|Reason=bwtest: "
        self.assertRegex(self.slurm("", more="--expect-cards=2"), drain + ".*1 GPU found")
        shutil.rmtree(self.dir / "kept")
        self.assertRegex(self.slurm("drop-byte"), drain + ".*GPU 0 .* faulty")

    def test_a_run_that_skips_a_gpu_clears_nothing(self):
        self.assertEqual(self.detector(""), "OK: 1 GPU healthy\n")
        time.sleep(1)  # times have whole seconds
        self.detector("drop-byte", status=1)
        time.sleep(1)
        self.detector("busy", status=1)
        self.assertIn("State=DRAIN", self.slurm("busy"))
        self.assertEqual(self.service("busy"), ["faulty"])
        self.assertEqual(self.service(""), ["healthy"])
        self.assertEqual((self.detector("busy")[:2], self.slurm("busy")), ("OK", ""))

    def test_old_results_are_deleted_unless_they_hold_an_open_fault(self):
        def age():
            files = set((self.dir / "kept/n1").iterdir())
            for file in files:
                os.utime(file, (0, 0))
            time.sleep(1)
            return files

        self.detector("drop-byte", status=1)
        old = age()
        self.detector("busy", status=1)
        self.assertLess(old, age())
        self.detector("")
        self.assertEqual(len(age()), 1)


class Alerts(unittest.TestCase):
    @unittest.skipUnless(shutil.which("promtool"), "needs promtool")
    def test_the_rules(self):
        command = "promtool", "test", "rules", SOURCE / "tests/data/alerts-test.yml"
        process = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)
