"""The concurrent and peer tests."""

from harness import Case, findings, needs_pocl, needs_simulator

SMALL = "--size=1000003", "--samples=3"
TWO_CPUS = {"POCL_DEVICES": "pthread pthread"}


class Concurrent(Case):
    def switch(self, upstream):
        """Cards 0 and 1 behind one switch. Card 2 is known to NVML alone."""
        for card in 0, 1:
            self.lay_out(f"""0000:00:01.0|8086:352a|060400|{upstream}|{upstream}
                    0000:01:00.0|1000:c010|060400|{upstream}|{upstream}
                    0000:02:0{card}.0|1000:c010|060400|16.0 GT/s|16|16.0 GT/s|16
                    0000:1{card}:00.0|10de:20b0|030200|16.0 GT/s|16|16.0 GT/s|16""")

    @needs_simulator
    def test_cards_behind_one_switch_are_held_against_it(self):
        self.switch("16.0 GT/s|16")
        outcome = self.sim(
            "cards=3,efficiency=0.3", "--test=concurrent", "--memory=pinned", *SMALL, "--json"
        )
        self.assertEqual(len(outcome.rows(variant="alone", verdict="valid")), 6)
        row = outcome.row(variant="together", direction="h2d")
        self.assertAlmostEqual(row["limit_gb_per_s"], 2 * 31.508, places=2)
        self.assertEqual(
            [part["device"] for part in row["parts"]],
            ["cuda:0", "cuda:1", "cuda:2", "cuda:0+cuda:1"],
        )
        self.assertEqual(
            (row["parts"][3]["path"], row["parts"][3]["limit_gb_per_s"]), ("0000:00:01.0", 31.5077)
        )
        self.assertEqual(
            row["parts"][1]["alone_gb_per_s"],
            outcome.row(device="cuda:1", direction="h2d")["gb_per_s"],
        )

    @needs_simulator
    def test_a_total_above_the_shared_link_is_invalid(self):
        self.switch("8.0 GT/s|4")
        outcome = self.sim("cards=2", "--test=concurrent", *SMALL, "--output=r.json", status=3)
        self.assertIn(
            "cuda:0+cuda:1 share the link at 0000:00:01.0, of at most 3.9 GB/s", outcome.words
        )
        for row in self.run_bwtest("--report", "r.json", "--json", status=3).rows(
            variant="together"
        ):
            self.assertIn("exceeds-link", findings(row["parts"][2]))

    @needs_simulator
    def test_a_slow_card_does_not_lower_the_others_share(self):
        args = "--test=concurrent", "--memory=pinned", "--htod", "--json"
        row = self.sim("cards=3,width@1=4", *args).row(variant="together")
        self.assertAlmostEqual(row["gb_per_s"] / (0.85 * 31.508), 2.25, delta=0.02)

    @needs_simulator
    def test_a_shared_link_is_no_truer_than_its_cards(self):
        self.switch("16.0 GT/s|16")
        args = "--test=concurrent", "--memory=pinned", "--htod", *SMALL, "--json"
        outcome = self.sim("cards=2,efficiency=0.3,drop-byte@1", *args, status=3)
        self.assertEqual(
            [(p["verdict"], p["verified"]) for p in outcome.row(variant="together")["parts"]],
            [("valid", True), ("invalid", False), ("invalid", False)],
        )

    @needs_pocl
    def test_on_two_pocl_devices(self):
        outcome = self.pocl("--test=concurrent", *SMALL, "--json", **TWO_CPUS)
        together = outcome.rows(variant="together")
        self.assertEqual(
            [(row["verified"], len(row["parts"])) for row in together], [(True, 2)] * 4
        )


class Peer(Case):
    @needs_simulator
    def test_each_kind_of_path(self):
        for script, path, verdict, cell in [
            ("", "host", "valid", "H"),
            ("peer", "direct", "valid", "D"),
            ("nvlink", "nvlink", "unchecked", "N"),
            ("peer,no-nvml", "direct", "unchecked", "D"),
        ]:
            table = self.sim(f"cards=3,{script}", "--test=peer", *SMALL, "--output=r.json")
            self.assertRegex(table.words, rf"cuda:1 [\d.]+ {cell} - [\d.]+ {cell}")
            outcome = self.run_bwtest("--report", "r.json", "--json")
            self.assertEqual([len(outcome.rows(direction=way)) for way in ("d2d", "bidir")], [6, 3])
            self.assertEqual(
                {(r["path"], r["verdict"], r["verified"]) for r in outcome.rows()},
                {(path, verdict, True)},
            )

    @needs_simulator
    def test_a_direct_copy_does_not_use_the_link_above_its_switch(self):
        Concurrent.switch(self, "8.0 GT/s|4")
        rows = self.sim("cards=2,peer", "--test=peer", *SMALL, "--json").rows(direction="d2d")
        self.assertEqual(
            {(row["verdict"], row["limit_gb_per_s"]) for row in rows}, {("valid", 31.5077)}
        )

    @needs_simulator
    def test_one_card_is_skipped_with_the_reason(self):
        self.assertIn(
            "needs two cards",
            self.sim("", "--test=peer", "--json", status=1).row(verdict="skipped")["reason"],
        )

    @needs_pocl
    def test_on_two_pocl_devices(self):
        rows = self.pocl(
            "--test=peer", "--size=9000001", "--samples=2", "--json", **TWO_CPUS
        ).rows()
        self.assertEqual([(row["path"], row["verified"]) for row in rows], [("host", True)] * 3)
