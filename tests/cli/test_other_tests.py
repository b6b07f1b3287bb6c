"""The overlap, latency and host tests."""

import json

from harness import EXCLUDED, Case, findings, needs_pocl, needs_simulator


class Overlap(Case):
    @needs_simulator
    def test_pinned_streams_overlap_and_pageable_ones_are_explained(self):
        outcome = self.sim("", "--test=overlap", "--size=16M", "--json")
        serial = outcome.row(memory="pinned", variant="one-stream")
        self.assertEqual(
            (serial["speedup"], serial["overlap_percent"], len(serial["timeline"])), (1, 0, 24)
        )
        first = [span["end_seconds"] - span["start_seconds"] for span in serial["timeline"][:2]]
        self.assertAlmostEqual(first[1] / first[0], 1, delta=0.2)  # the kernel matches a copy
        for variant in "by-stream", "by-stage":
            row = outcome.row(memory="pinned", variant=variant)
            self.assertAlmostEqual(row["ideal_speedup"], 24 / 10, delta=0.1)
            self.assertAlmostEqual(row["speedup"], row["ideal_speedup"], delta=0.1)
            self.assertAlmostEqual(row["overlap_percent"], 80, delta=3)
            self.assertEqual((row["verdict"], row["findings"]), ("valid", []))
        self.assertEqual(outcome.row(memory="mapped")["verdict"], "valid")
        (finding,) = outcome.row(memory="pageable", variant="by-stream")["findings"]
        self.assertIn("pageable memory", finding["message"])

    @needs_simulator
    def test_each_size_keeps_its_own_kernel(self):
        like = {"memory": "pageable", "variant": "by-stage", "bytes": 16 << 20}
        alone, in_a_sweep = (
            self.sim("", "--test=overlap", f"--size={sizes}", "--samples=2", "--json").row(**like)
            for sizes in ("16M", "8M,16M")
        )
        self.assertAlmostEqual(alone["speedup"], in_a_sweep["speedup"], delta=0.01)

    @needs_simulator
    def test_one_copy_engine_is_named(self):
        outcome = self.sim("one-engine", "--test=overlap", "--memory=pinned", "--size=4M", "--json")
        self.assertIn("one copy engine", outcome.row(variant="by-stream")["findings"][0]["message"])
        self.assertEqual(outcome.row(variant="by-stage")["findings"], [])

    @needs_simulator
    def test_bad_stamps_give_no_timeline(self):
        for script in "zero-stamps", "reversed-stamps", "close-stamps":
            for row in self.sim(
                script, "--test=overlap", "--memory=pinned", "--size=4M", "--json"
            ).rows():
                self.assertEqual((findings(row), "timeline" in row), ({"clock-mismatch"}, False))

    @needs_simulator
    def test_the_drawing_and_the_trace(self):
        outcome = self.sim(
            "", "--test=overlap", "--memory=pinned", "--size=4M", "--streams=3", "--trace=t.json"
        )
        self.assertRegex(outcome.out, r"upload \|0+1+2+\n +compute \| +0")
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        spans = [event for event in events if event["ph"] == "X"]
        self.assertEqual(len(spans), 3 * 9 + 3)
        self.assertEqual({event["tid"] for event in spans}, {0, 1, 2})
        self.assertTrue(all(event["dur"] > 0 and event["ts"] >= 0 for event in spans))

    @needs_pocl
    def test_on_pocl_at_awkward_sizes(self):
        rows = self.pocl(
            "--test=overlap", "--size=3,1000003", "--streams=5", "--samples=2", "--json"
        ).rows()
        self.assertEqual([row["verified"] for row in rows], [True] * 14)


class Latency(Case):
    @needs_simulator
    def test_the_modelled_times(self):
        outcome = self.sim("", "--test=latency", "--json")
        for variant, seconds in ("queued", 2e-6), ("round-trip", 5e-6), ("pointer-chase", 1e-6):
            row = outcome.row(variant=variant, direction="h2d")
            self.assertAlmostEqual(row["seconds"] / seconds, 1, delta=0.02)
            self.assertAlmostEqual(row["p99_seconds"] / seconds, 1, delta=0.02)
            self.assertEqual(row["verdict"], "valid")

    @needs_pocl
    def test_on_pocl(self):
        rows = self.pocl("--test=latency", "--samples=20", "--json").rows()
        self.assertEqual([row["verified"] for row in rows], [True] * 5)


class Host(Case):
    @needs_simulator
    def test_when_pinning_pays(self):
        outcome = self.sim("", "--test=host", "--size=4M", "--json")
        kinds = {"pageable", "pinned", "mapped", "managed", "registered", "write-combined"}
        self.assertEqual(
            {row["memory"] for row in outcome.rows(verified=True)}, kinds - set(EXCLUDED)
        )
        # Pinning costs 0.5 ns a byte, and saves 1 / 7.88 - 1 / 26.8 = 0.09 on each transfer.
        self.assertEqual(outcome.row(memory="pinned", method="copy")["break_even_transfers"], 6)

    @needs_simulator
    def test_whether_the_cpu_may_touch_managed_memory(self):
        for script, words in ("", "may touch managed"), ("no-concurrent", "that is a bus error"):
            self.assertIn(words, self.sim(script, "--test=host", "--size=4K", "--samples=1").words)

    @needs_pocl
    def test_on_pocl(self):
        rows = self.pocl(
            "--test=host", "--memory=pinned", "--size=100003", "--samples=2", "--json"
        ).rows()
        self.assertEqual(
            [row["method"] for row in rows], ["cpu-read", "cpu-write", "allocate", "copy"] * 2
        )
        self.assertTrue(all(row["verified"] for row in rows))
