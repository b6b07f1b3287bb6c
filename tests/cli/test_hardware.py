"""On real GPUs, with the caller's environment, and so with the caller's BWTEST_EXCLUDE."""

import functools
import os
import subprocess
import unittest

from harness import BWTEST, EXCLUDED, findings, strict_json


def run(*args):
    # Drivers leak, replace the signal stack, and map memory where a sanitizer would not allow it.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:use_sigaltstack=0:protect_shadow_gap=0"}
    process = subprocess.run(
        [BWTEST, "--json", *args], env=env, capture_output=True, text=True, timeout=3600
    )
    return process.returncode, strict_json(process.stdout)


@functools.lru_cache(maxsize=None)
def gpus():
    return [device for device in run("--list")[1]["devices"] if device["type"] == "gpu"]


class Hardware(unittest.TestCase):
    def setUp(self):
        if not gpus():
            self.skipTest("no GPU")

    def assert_sound(self, *args):
        status, document = run(*args)
        for row in document["results"]:
            self.assertTrue(row["verdict"] == "skipped" or row["verified"], row)
            self.assertNotEqual(row["verdict"], "invalid", row)
            self.assertFalse({row["memory"], row["method"]} & set(EXCLUDED))
        self.assertEqual((status, document["complete"]), (0, True))

    def test_the_default_run(self):
        self.assert_sound()

    def test_every_cell_at_awkward_sizes(self):
        cells = "--memory=all", "--access=all", "--direction=all"
        self.assert_sound(*cells, "--size=1,4097,33554433", "--samples=4")

    def test_every_test(self):
        self.assert_sound("--test=all", "--size=10000001", "--samples=3")

    def test_beyond_4_gib(self):
        if min(device["memory_bytes"] for device in gpus()) < 20 << 30:
            self.skipTest("needs 20 GiB on the GPU")
        self.assert_sound(
            "--memory=pinned,mapped", "--htod", "--dtod", "--size=4294971393", "--samples=1"
        )

    def test_an_impossible_link_makes_results_invalid(self):
        status, document = run("--memory=pinned", "--size=1M", "--link=1KB/s")
        self.assertEqual(status, 3)
        self.assertTrue(all("exceeds-link" in findings(row) for row in document["results"]))

    def test_dropped_data_is_caught(self):
        rows = [row for row in run("--self-check")[1]["results"] if row["variant"] == "drop-half"]
        self.assertEqual(["data-mismatch" in findings(row) for row in rows], [True] * len(gpus()))
