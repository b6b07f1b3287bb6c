"""What real programs pay: scattered pieces, new pages, and other work beside a copy."""

from harness import Case, findings, needs_pocl, needs_simulator

ODD = "--test=scatter", "--size=1,17,4097", "--pieces=33", "--samples=2", "--json"


class Scatter(Case):
    @needs_simulator
    def test_the_default_rows_and_the_advice(self):
        self.card = "memory=192"
        table = self.sim("", "--test=scatter", "--samples=1", "--output=r.json")
        rows = self.run_bwtest("--report", "r.json", "--json").rows()
        self.assertEqual([(r["verdict"], r["clock"]) for r in rows], [("valid", "host")] * 30)
        self.assertEqual(
            [(row["bytes"], row["pieces"]) for row in rows[:5]],
            [(512, 4096), (4096, 4096), (32768, 512), (262144, 64), (2097152, 8)],
        )
        self.assertAlmostEqual(rows[0]["seconds"], 2e-6, delta=1e-7)  # the modelled cost of a call
        self.assertRegex(
            table.words,
            r"cuda:0 to device: gather wins at 512 B \(\d+x\), 4 KiB .*one copy per piece will do at .*2 MiB",
        )
        self.assertRegex(
            table.words, r"For pieces of 512 B, gather is \d+x faster than one copy per piece.$"
        )

    @needs_simulator
    def test_odd_sizes_and_wrong_bytes(self):
        self.assertEqual([row["verified"] for row in self.sim("", *ODD).rows()], [True] * 18)
        for script, methods in ("bad-gather", {"gather"}), ("flip-down=50", {"copy", "batch"}):
            rows = self.sim(script, *ODD, "--dtoh", status=3).rows(verdict="invalid")
            self.assertEqual({row["method"] for row in rows}, methods)
        rows = self.sim("bad-gather", *ODD, "--htod", status=3).rows(method="gather")
        self.assertEqual([findings(row) for row in rows], [{"data-mismatch"}] * 3)

    @needs_simulator
    def test_an_older_driver_has_no_batch(self):
        for row in self.sim("driver=12040", *ODD).rows(method="batch"):
            self.assertEqual((row["verdict"], "CUDA 12.8" in row["reason"]), ("skipped", True))

    @needs_pocl
    def test_on_pocl(self):
        outcome = self.pocl(*ODD)
        self.assertEqual(len(outcome.rows(verified=True)), 12)
        self.assertEqual(len(outcome.rows(method="batch", verdict="skipped")), 6)


class Untouched(Case):
    @needs_simulator
    def test_every_download_is_checked(self):
        args = "--memory=untouched", "--size=100003", "--samples=9", "--json"
        self.assertEqual(self.sim("", *args).row(direction="d2h")["verdict"], "valid")
        self.assertEqual(self.sim("flip-down=9", *args, status=3).row()["first_bad_offset"], 25000)


class Contention(Case):
    ARGS = "--test=contention", "--htod", "--samples=3", "--json"

    @needs_simulator
    def test_each_load_is_shown_beside_the_idle_copy(self):
        self.card = "memory=192"
        idle, kernels, threads = self.sim("", *self.ARGS).rows()
        self.assertEqual(kernels["alone_gb_per_s"], idle["gb_per_s"])
        self.assertAlmostEqual(kernels["load_gb_per_s"], 400, delta=12)  # as modelled
        # Its threads run in real time, which a busy machine may deny them.
        self.assertTrue(threads.get("load_gb_per_s") or threads["verdict"] == "skipped")

    @needs_simulator
    def test_a_load_that_does_not_cover_the_copy_gives_no_figure(self):
        row = self.sim("serial", *self.ARGS).row(variant="device-load")
        self.assertEqual(row["verdict"], "skipped")
        self.assertIn("did not run throughout", row["reason"])
