"""One file for each task, and one report for them all."""

import os
import shutil
import socket
import unittest

from harness import BWTEST, Case, needs_simulator
from test_saved import save


class Survey(Case):
    def setUp(self):
        super().setUp()
        narrow = [{"id": "link-below-capability", "message": "It runs at x4."}]
        self.files = [
            save(self, f"{n}.json", f"node{n}", gb_per_s=50 + n / 10) for n in range(9)
        ] + [
            save(self, "weak.json", "weak", gb_per_s=44),
            save(self, "narrow.json", "narrow", gb_per_s=13, findings=narrow),
            save(self, "old.json", "old", "Older GPU", gb_per_s=42),
        ]

    def test_like_cards_are_grouped_and_outliers_listed_worst_first(self):
        survey = self.run_bwtest("--report", *self.files, "--json").json
        self.assertEqual(
            [
                (group["name"], group["count"], group["median_gb_per_s"])
                for group in survey["groups"]
            ],
            [("Test GPU", 11, 50.3), ("Older GPU", 1, 42)],
        )
        self.assertEqual([outlier["host"] for outlier in survey["outliers"]], ["narrow", "weak"])
        self.assertEqual([problem["host"] for problem in survey["problems"]], ["narrow"])
        words = self.run_bwtest("--report", *self.files).words
        self.assertRegex(words, r"narrow: GPU 0 .* faulty.* weak: GPU 0 .* below the median of 50.3 ")

    def test_an_invalid_figure_leads_the_list_and_stays_out_of_the_group(self):
        false = save(self, "false.json", "false", gb_per_s=900, verdict="invalid")
        survey = self.run_bwtest("--report", *self.files, false, "--json", status=3).json
        self.assertEqual(
            (survey["outliers"][0]["host"], survey["groups"][0]["max_gb_per_s"]), ("false", 50.8)
        )

    def test_an_unreadable_file_is_named_and_the_rest_are_shown(self):
        (self.dir / "cut.json").write_text('{"schema": 1, "resu')
        outcome = self.run_bwtest(
            "--report", "cut.json", *self.files, "--output=all", "--json", status=1
        )
        self.assertIn("cut.json: it is cut short", outcome.err)
        self.assertIn("1 file could not be read.", outcome.words)
        again = self.run_bwtest("--report", "all", "--json", status=1).json
        self.assertEqual((len(again["runs"]), len(again["unreadable"])), (12, 1))


@needs_simulator
class Launchers(Case):
    TASK = "--backend=cuda", "--sysfs=sys", "--memory=pinned", "--size=1M", "--output=%h-%r.json"

    def test_slurms_rank(self):
        self.run_bwtest(*self.TASK, sim="", SLURM_PROCID="7")
        saved = self.run_bwtest("--report", f"{socket.gethostname()}-7.json", "--json").json
        self.assertEqual((saved["host"], saved["rank"]), (socket.gethostname(), 7))

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "needs Open MPI")
    def test_open_mpi(self):
        simulated = self.environment(sim="")
        settings = [
            f"{name}={simulated[name]}"
            for name in ("LD_PRELOAD", "LD_LIBRARY_PATH", "BWTEST_BACKEND_PATH")
        ]
        launcher = ["--oversubscribe", "-n", "3"] + ["--allow-run-as-root"] * (os.geteuid() == 0)
        local = "--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"
        self.run_bwtest(
            *launcher, *local, "env", *settings, BWTEST, *self.TASK, program="mpirun.openmpi"
        )
        survey = self.run_bwtest("--report", *sorted(self.dir.glob("*.json")), "--json").json
        self.assertEqual([run["rank"] for run in survey["runs"]], [0, 1, 2])
        self.assertEqual(
            ([group["count"] for group in survey["groups"]], survey["outliers"]), ([1, 1], [])
        )
