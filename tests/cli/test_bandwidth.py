"""The main job. The simulated link is Gen4 x16, and its pinned copies reach 85% of it."""

import os
import pty
import subprocess

from harness import BWTEST, EXCLUDED, Case, findings, needs_pocl, needs_simulator, unless_excluded

EVERY_CELL = "--memory=all", "--access=all", "--direction=all", "--json"
SHARED_CELLS = """pageable/direct/copy pageable/staged/staged pinned/direct/copy pinned/mapped/kernel
    mapped/direct/copy mapped/mapped/kernel device/direct/copy device/mapped/kernel"""


def allowed(cells):
    return {c for c in cells.split() if not {c.split("/")[0], c.split("/")[2]} & set(EXCLUDED)}


def cells_of(rows):
    return {f"{row['memory']}/{row['access']}/{row['method']}" for row in rows}


@needs_simulator
class Simulated(Case):
    def test_the_default_run(self):
        self.card = "memory=192"
        outcome = self.sim("", "--json")
        expected = """pageable/direct/copy pinned/direct/copy mapped/mapped/kernel
            managed/direct/prefetch managed/mapped/fault device/direct/copy"""
        self.assertEqual(cells_of(outcome.rows()), allowed(expected))
        self.assertEqual({row["bytes"] for row in outcome.rows()}, {32 << 20})  # a small GPU
        self.assertEqual(outcome.row(direction="bidir")["memory"], "pinned")
        self.assertEqual(outcome.row(direction="d2d")["verdict"], "unchecked")
        pinned = outcome.row(memory="pinned", direction="h2d")
        self.assertAlmostEqual(pinned["gb_per_s"], 0.85 * 31.508, delta=0.1)
        self.assertEqual(
            (pinned["verdict"], pinned["clock"], pinned["findings"]), ("valid", "device", [])
        )
        self.assertEqual(outcome.row(memory="pageable", direction="h2d")["clock"], "host")

    def test_every_cell_at_awkward_sizes(self):
        rows = self.sim("hmm,memory=24", *EVERY_CELL, "--size=1,4097,1000003", "--samples=2").rows()
        own = """ pageable/mapped/fault managed/direct/prefetch managed/mapped/fault
            registered/direct/copy registered/mapped/kernel
            write-combined/direct/copy write-combined/mapped/kernel untouched/direct/copy"""
        self.assertEqual(cells_of(rows), allowed(SHARED_CELLS + own))
        for row in rows:
            self.assertTrue(row["verified"], row)
            self.assertEqual(row["verdict"], "unchecked" if row["direction"] == "d2d" else "valid")
            self.assertEqual(len(row["samples_gb_per_s"]), 2)

    def test_a_size_beyond_4_gib_is_not_cut_to_32_bits(self):
        size = (4 << 30) + 4097
        row = self.sim("", "--memory=pinned", "--htod", f"--size={size}", "--json", status=1).row()
        self.assertEqual(row["bytes"], size)
        self.assertIn("a buffer of 4097 MiB does not fit", row["reason"])

    @unless_excluded("managed", "fault")
    def test_managed_pages_cross_the_link_in_every_sample(self):
        rows = self.sim("", "--memory=managed", "--size=4M", "--samples=3", "--json").rows()
        shares = [max(row["samples_gb_per_s"]) / 31.508 for row in rows]
        for share, modelled in zip(shares, [0.7, 0.7, 0.3, 0.2]):
            self.assertAlmostEqual(share, modelled, delta=0.02)
        self.assertEqual([row["batch"] for row in rows], [1] * 4)
        self.assertEqual([row["clock"] for row in rows], ["device", "device", "device", "host"])

    @unless_excluded("managed", "fault")
    def test_pages_return_by_request_so_that_they_never_thrash(self):
        args = "--memory=managed,pageable", "--access=mapped,direct", "--size=4K", "--samples=9"
        self.assertNotIn("thrashing", self.sim("hmm", *args).log)

    @unless_excluded("managed", "fault")
    def test_nothing_migrates_where_the_card_uses_the_hosts_memory_in_place(self):
        for script in "integrated", "host-page-tables":
            outcome = self.sim(script, "--memory=managed", "--size=1M", "--json", status=1)
            self.assertEqual([row["verdict"] for row in outcome.rows()], ["skipped"] * 4)

    @unless_excluded("managed")
    def test_managed_memory_needs_concurrent_access_and_room(self):
        for row in self.sim("no-concurrent", "--memory=managed", "--json", status=1).rows():
            self.assertEqual(row["verdict"], "skipped")
            self.assertIn("concurrentManagedAccess", row["reason"])
        outcome = self.sim("", "--memory=managed", "--size=97M", "--json", status=1)
        self.assertIn("half of the device's free memory", outcome.rows()[0]["reason"])
        self.assertNotIn("managed", outcome.log)

    def test_both_ways_is_one_window_with_parts(self):
        self.card = "memory=192"
        both = "--memory=pinned", "--direction=bidir", "--json"
        row = self.sim("", *both).row()
        self.assertAlmostEqual(row["gb_per_s"], 2 * 0.85 * 31.508, delta=0.2)
        self.assertAlmostEqual(row["limit_gb_per_s"], 63.015, places=2)
        self.assertEqual(
            [(p["direction"], p["verdict"]) for p in row["parts"]],
            [("h2d", "valid"), ("d2h", "valid")],
        )
        # With one engine the two are serialized, and a sum of their rates would flatter.
        self.assertAlmostEqual(
            self.sim("one-engine", *both).row()["gb_per_s"], 0.85 * 31.508, delta=0.2
        )

    def test_the_slower_way_is_timed_while_the_other_is_loaded(self):
        both = "--memory=pinned", "--direction=bidir", "--size=32M,512K", "--json"
        large, small = self.sim("gen=2,down=0.8,both-ways=0.7", *both).rows()
        up, down = (part["gb_per_s"] / (0.85 * 8) for part in large["parts"])
        self.assertAlmostEqual(up, 1, delta=0.01)
        self.assertAlmostEqual(down, 0.8 * 0.7, delta=0.01)
        for row in large, small:
            parts = sum(part["gb_per_s"] for part in row["parts"])
            self.assertAlmostEqual(row["gb_per_s"] / parts, 1, delta=0.01)

    def test_both_ways_is_timed_once_the_host_has_settled(self):
        self.card = "memory=192"
        args = "--memory=pinned", "--direction=h2d,bidir", "--samples=3", "--json"
        alone, both = self.sim("gen=1,settle=0.012", *args).rows()
        self.assertAlmostEqual(alone["gb_per_s"] / (0.85 * 4), 0.8, delta=0.01)
        for part in both["parts"]:
            self.assertAlmostEqual(part["gb_per_s"] / (0.85 * 4), 1, delta=0.01)
            self.assertAlmostEqual(part["link_bytes_ratio"], alone["link_bytes_ratio"], delta=0.01)

    def test_the_settling_load_does_not_vouch_for_the_timed_part(self):
        args = "--memory=pinned", "--direction=bidir", "--size=32M", "--samples=2", "--json"
        for part in self.sim("gen=1,drop-byte", *args, status=3).row()["parts"]:
            self.assertEqual(findings(part) - {"card-limited"}, {"data-mismatch"})
            self.assertLess(part["first_bad_offset"], 16 << 20)

    def test_a_recurring_fault_cannot_hide_in_the_settling_load(self):
        args = "--memory=pinned", "--direction=bidir", "--size=16M", "--json"
        # These periods fall in step with the settling load, and miss every timed sample.
        for fault, way in ("flip-up=7", "h2d"), ("flip-up=14", "h2d"), ("flip-down=8", "d2h"):
            parts = self.sim(fault, *args, status=3).row()["parts"]
            wrong = [part["direction"] for part in parts if "data-mismatch" in findings(part)]
            self.assertEqual(wrong, [way], fault)

    def test_a_size_that_does_not_fit_is_refused_and_the_rest_run(self):
        self.card = "memory=192"
        for script, size, where in [
            ("", "192M", "the device's free memory"),
            ("integrated,memory=1e9", "200T", "'s free memory"),
        ]:
            outcome = self.sim(
                script, "--memory=pinned", "--htod", f"--size={size},1M", "--json", status=1
            )
            large, small = outcome.rows()
            self.assertEqual(
                (large["verdict"], large["gb_per_s"], small["verified"]), ("error", None, True)
            )
            self.assertIn(where, large["reason"])
            self.assertNotIn("refused", outcome.log)

    def test_a_range_includes_its_end(self):
        outcome = self.sim(
            "",
            "--memory=pinned",
            "--htod",
            "--json",
            "--start=1000",
            "--end=3000",
            "--increment=1000",
        )
        self.assertEqual([row["bytes"] for row in outcome.rows()], [1000, 2000, 3000])
        self.assertEqual(len(outcome.log["pinned"]), 1)

    def test_a_shmoo_gives_advice(self):
        outcome = self.sim(
            "memory=1600",
            "--memory=pinned",
            "--htod",
            "--mode=shmoo",
            "--samples=1",
            "--output=s.json",
        )
        rows = self.run_bwtest("--report", "s.json", "--json").rows()
        self.assertEqual((rows[0]["bytes"], rows[-1]["bytes"]), (4096, 256 << 20))
        self.assertAlmostEqual(rows[-1]["plateau_gb_per_s"], 0.85 * 31.508, delta=0.1)
        self.assertAlmostEqual(rows[-1]["fixed_seconds"], 2e-6, delta=1e-7)  # as modelled
        self.assertEqual(
            (rows[-1]["half_plateau_bytes"], rows[-1]["near_plateau_bytes"]), (65536, 524288)
        )
        self.assertIn("64 KiB reaches 50% of it, and 512 KiB 90%", outcome.words)
        self.assertIn("size, on a log scale", outcome.out)

    def test_staging_with_any_number_of_threads(self):
        for threads in 1, 5:
            for row in self.sim(
                "",
                "--access=staged",
                f"--threads={threads}",
                "--size=20000001",
                "--samples=2",
                "--json",
            ).rows():
                self.assertEqual(
                    (row["verdict"], row["threads"], row["clock"]), ("valid", threads, "host")
                )

    def test_staging_goes_round_its_ring_at_any_size(self):
        sizes = "--size=1,65537,262144,1048577,3000001"
        args = "--access=staged", "--direction=h2d,d2h,bidir", sizes, "--samples=1", "--json"
        for script in "", "zero-stamps":
            rows = self.sim(script, "--threads=3", *args).rows()
            self.assertEqual([row["verified"] for row in rows], [True] * 15)

    def test_the_table(self):
        self.slot()
        outcome = self.sim("", "--memory=pageable,pinned", "--access=direct,staged")
        self.assertIn(
            "GPU 0: Simulated GPU (0000:10:00.0) PCIe 4.0 x16, at most 31.5 GB/s", outcome.words
        )
        self.assertIn("pinned copy to device 26.7 ±0% 84%", outcome.words)
        self.assertIn(
            "6 results, all valid. The link is healthy. Pinning is 3.4x faster than pageable. Staging is",
            outcome.words,
        )
        self.assertLessEqual(max(map(len, outcome.out.splitlines())), 80)
        self.assertEqual((outcome.err, "\033" in outcome.out), ("", False))

    def on_a_terminal(self, **env):
        ours, theirs = pty.openpty()
        command = BWTEST, "--backend=cuda", "--memory=pinned", "--size=1M,2M", "--samples=3"
        with subprocess.Popen(
            command, env=self.environment(sim="", TERM="xterm", **env), stdout=theirs, stderr=theirs
        ):
            os.close(theirs)
            text = b""
            try:
                while piece := os.read(ours, 4096):
                    text += piece
            except OSError:  # how Linux says that the other side has closed
                pass
        os.close(ours)
        return text.decode()

    def test_progress_and_colour_on_a_terminal(self):
        text = self.on_a_terminal(NO_COLOR="")
        self.assertRegex(text, r"\[\d/4\] cuda:0 pinned copy")
        self.assertIn("\033[1mGPU 0", text)
        self.assertNotIn("\033[1m", self.on_a_terminal(NO_COLOR="1"))


@needs_pocl
class OnPocl(Case):
    def test_every_cell_at_awkward_sizes(self):
        rows = self.pocl(*EVERY_CELL, "--size=1,1000003", "--samples=2").rows()
        own = " pageable/mapped/map pinned/mapped/map managed/mapped/svm untouched/direct/copy"
        self.assertEqual(cells_of(rows), allowed(SHARED_CELLS + own))
        for row in rows:
            self.assertEqual(
                (row["verified"], row["verdict"], row["limit_gb_per_s"]),
                (True, "unchecked", None),
                row,
            )
            if row["method"] in ("map", "svm", "staged"):
                self.assertEqual(row["clock"], "host")

    def test_it_says_that_this_is_a_cpu(self):
        outcome = self.pocl("--memory=pinned", "--access=mapped", "--size=1M", "--samples=2")
        self.assertIn("This is a CPU with no link", outcome.words)
        self.assertRegex(outcome.words, "pinned kernel to device .* pinned map to host")

    def test_a_given_link_holds_for_any_device(self):
        row = self.pocl(
            "--memory=pinned", "--htod", "--size=1M", "--link=1KB/s", "--json", status=3
        ).row()
        self.assertIn("exceeds-link", findings(row))

    def test_missing_time_stamps(self):
        row = self.pocl("--memory=pinned", "--htod", "--size=1M", "--json", shim="no-stamps").row()
        self.assertEqual((row["clock"], row["gb_per_s"]), ("host", row["host_gb_per_s"]))
        self.assertIn("clock-mismatch", findings(row))
