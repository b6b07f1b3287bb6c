"""The commands in deploy/, on the simulator. scripts/test-deploy tries them with the real tools."""

import json
import os
import re
import shutil
import subprocess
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

    def test_slurm_drains_only_for_a_card(self):
        def check(script, **more):
            env = {"SLURMD_NODENAME": "n1", "BWTEST_SETTINGS": "/nonexistent"}
            return self.shell(script, DEPLOY / "slurm-health-check", **env, **more)

        self.assertEqual(check(""), "")
        drain = r"^scontrol\|update\|NodeName=n1\|State=DRAIN\|Reason=bwtest: "
        self.assertRegex(check("drop-byte"), drain + "GPU 0 .* faulty")
        self.assertRegex(check("", more="--expect-cards=2"), drain + "1 GPU found")
        self.assertRegex(check("", more="--output=/dev/full", status=1), "^logger.*cannot write")

    def test_the_rule_of_node_problem_detector(self):
        (rule,) = json.loads((DEPLOY / "node-problem-detector.json").read_text())["rules"]
        out = self.shell("", *rule["args"], more="--output=%h.json", NODE_NAME="n1")
        self.assertEqual(out, "OK: 1 GPU healthy\n")
        self.assertTrue((self.dir / "n1.json").exists())
        self.shell("drop-byte", *rule["args"], NODE_NAME="n1", status=1)


class Alerts(unittest.TestCase):
    @unittest.skipUnless(shutil.which("promtool"), "needs promtool")
    def test_the_rules(self):
        command = "promtool", "test", "rules", SOURCE / "tests/data/alerts-test.yml"
        process = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(process.returncode, 0, process.stdout + process.stderr)
