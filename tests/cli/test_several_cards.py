"""The concurrent and peer tests."""

from harness import Case, findings, needs_pocl_itself, needs_simulator

SMALL = "--size=1000003", "--samples=3"
TWO_CPUS = {"POCL_DEVICES": "pthread pthread"}


class Concurrent(Case):
    def switch(self, upstream):
        """GPUs 0 and 1 behind one switch. GPU 2 is known to NVML alone."""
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
        self.card = "memory=192"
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

    @needs_simulator
    def test_both_ways_behind_a_switch(self):
        self.switch("16.0 GT/s|16")
        args = "--test=concurrent", "--memory=pinned", "--direction=bidir", "--output=r.json"
        self.assertRegex(self.sim("cards=2,switch=2", *args).words, "both: to host cuda:1 26.* 13")
        row = self.run_bwtest("--report", "r.json", "--json").row(variant="together")
        self.assertEqual(
            [(p["device"], p["direction"], round(p["gb_per_s"])) for p in row["parts"]],
            [(f"cuda:{card}", way, 13) for way in ("h2d", "d2h") for card in (0, 1)]
            + [("cuda:0+cuda:1", way, 27) for way in ("h2d", "d2h")],
        )
        self.assertAlmostEqual(row["limit_gb_per_s"], 2 * 31.508, places=2)

    @needs_simulator
    def test_min_applies_to_each_share(self):
        args = "--test=concurrent", "--memory=pinned", "--htod", "--size=16M", "--min=20GB/s"
        self.sim("cards=3", *args)
        failed = self.sim("cards=3,switch=2", *args, "--json", status=4).json["failed_checks"]
        self.assertEqual([line.split()[0] for line in failed], ["cuda:0", "cuda:1"])

    @needs_simulator
    def test_sixteen_sound_cards_have_no_findings(self):
        args = "--test=concurrent", "--direction=all", "--size=1M", "--samples=5", "--json"
        rows = self.sim("cards=16,switch=2,memory=12", *args).rows()
        self.assertEqual({(r["verdict"], *findings(r)) for r in rows}, {("valid",)})

    @needs_pocl_itself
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
            ("nvlink", "nvlink", "valid", "N"),
            ("nvlink,no-nvlink-calls", "nvlink", "unchecked", "N"),
            ("peer,no-nvml", "direct", "unchecked", "D"),
        ]:
            table = self.sim(f"cards=3,memory=24,{script}", "--test=peer", *SMALL, "--output=r.json")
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
    def test_every_pattern(self):
        table = self.sim("cards=3,memory=24,peer", "--peer=all", *SMALL, "--output=r.json")
        for words in "one way, pulled, by kernel", "one load; median ns", "all-to-one-pull kernel":
            self.assertIn(words, table.words)
        outcome = self.run_bwtest("--report", "r.json", "--json")
        self.assertEqual(len(outcome.rows()), 4 * 9 + 8 * 3 + 6)
        self.assertEqual({(r["verdict"], *findings(r)) for r in outcome.rows()}, {("valid",)})
        for variant in "one-to-all", "one-to-all-pull", "all-to-one", "all-to-one-pull":
            row = outcome.row(variant=variant, method="copy", device="cuda:1")
            ends = [("cuda:1", "cuda:0"), ("cuda:1", "cuda:2")]
            self.assertEqual(
                [(p["device"], p["peer"]) for p in row["parts"]],
                ends if variant.startswith("one") else [end[::-1] for end in ends],
            )
            self.assertAlmostEqual(row["gb_per_s"] / row["limit_gb_per_s"], 0.85, delta=0.06)

    @needs_simulator
    def test_the_card_that_pulls_does_the_work(self):
        outcome = self.sim(
            "cards=2,peer,drop-byte@1", "--peer=push,pull", "--dtod", *SMALL, "--json", status=3
        )
        self.assertEqual(
            {(r["device"], r.get("variant")) for r in outcome.rows(verdict="invalid")},
            {("cuda:1", None), ("cuda:0", "pull")},
        )

    @needs_simulator
    def test_more_than_eight_peers(self):
        args = "--peer=pairs,one-to-all", "--dtod", "--size=64K", "--samples=1", "--json"
        outcome = self.sim("cards=11,peer,memory=48", *args)
        self.assertEqual([r["path"] for r in outcome.rows()], ["direct"] * 121)
        self.assertIn("cuda:0 reaches only 8 of the other GPUs", outcome.json["notes"][0])

    @needs_simulator
    def test_only_a_push_by_copy_goes_through_the_host(self):
        rows = self.sim("cards=2", "--peer=all", *SMALL, "--json").rows()
        self.assertEqual(
            {(r.get("variant"), r["method"]) for r in rows if r["verdict"] != "skipped"},
            {(None, "copy")},
        )

    @needs_simulator
    def test_a_bad_pair_is_named_and_fails_min_peer(self):
        self.slots(4)
        args = "--dtod", "--size=16M", "--samples=1", "--min-peer=20GB/s", "--json"
        self.assertFalse(any(map(findings, self.sim("cards=4,peer", *args).rows())))
        for script, words in [
            ("peer,bad-pair=103", "run as root to check both"),
            ("peer,cut-pair=103", "goes through the host"),
            ("nvlink,cut-pair=103", "goes through the host"),
        ]:
            outcome = self.sim(f"cards=4,{script}", *args, status=4)
            odd = [row for row in outcome.rows() if findings(row)]
            self.assertEqual([row["device"] for row in odd], ["cuda:1", "cuda:3"])
            self.assertEqual(findings(odd[0]), {"odd-pair"})
            self.assertIn(words, odd[0]["findings"][0]["message"])
            self.assertEqual(len(outcome.json["failed_checks"]), 2)

    @needs_simulator
    def test_a_bad_pair_has_one_cause_and_the_last_word(self):
        args = "--test=bandwidth,peer", "--memory=pinned", "--size=16M", "--samples=1"
        self.assertRegex(self.sim("cards=3,peer", *args).words, r"The links are healthy\.$")
        words = self.sim("cards=3,peer,bad-pair=1", *args).words
        self.assertRegex(words, r"all valid\. 2 GPUs faulty, 1 healthy\. 1 pair of GPUs is slow or indirect\.$")
        self.assertNotIn("slow:", words)

    @needs_simulator
    def test_a_slow_direct_copy_is_not_blamed_on_the_hosts_memory(self):
        args = "--test=peer", "--dtod", "--size=16M", "--samples=1"
        words = self.sim("cards=2,peer,bad-pair=1", *args).words
        self.assertIn("nvidia-smi topo -m", words)
        self.assertNotIn("memory channels", words)

    @needs_simulator
    def test_an_odd_pair_names_the_iommu(self):
        self.slots(3)
        self.put("bus/pci/devices/0000:11:00.0/iommu_group/type", "DMA-FQ\n")
        table = self.sim("cards=3,peer,cut-pair=1", "--test=peer", "--dtod", *SMALL)
        self.assertIn("The IOMMU translates peer traffic", table.words)

    @needs_simulator
    def test_min_peer_fails_where_nothing_is_direct(self):
        outcome = self.sim("cards=2", "--min-peer=1GB/s", *SMALL, status=4)
        self.assertIn("--min-peer could not be checked", outcome.words)

    @needs_simulator
    def test_one_card_opened_as_two(self):
        rows = self.twin("", "--test=concurrent", "--peer=all", *SMALL, "--json").rows()
        self.assertEqual({row["verified"] for row in rows}, {True})

    @needs_simulator
    def test_one_card_is_skipped_with_the_reason(self):
        self.assertIn(
            "needs two GPUs",
            self.sim("", "--test=peer", "--json", status=1).row(verdict="skipped")["reason"],
        )

    @needs_pocl_itself
    def test_on_two_pocl_devices(self):
        rows = self.pocl(
            "--test=peer", "--size=9000001", "--samples=2", "--json", **TWO_CPUS
        ).rows()
        self.assertEqual([(row["path"], row["verified"]) for row in rows], [("host", True)] * 3)
