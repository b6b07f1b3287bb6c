"""Every way to be false, and every reason to be slow, on the simulator."""

from harness import Case, findings, needs_pocl, needs_simulator

PINNED = "--memory=pinned", "--htod", "--json"


@needs_simulator
class Falsehoods(Case):
    def test_a_rate_above_the_link(self):
        outcome = self.sim(
            "", "--link=gen2x16", "--memory=pageable,pinned", "--output=r.json", status=3
        )
        self.assertRegex(outcome.words, r"pinned copy to device 26.7 ±0% INVALID")
        self.assertIn("more than the 8.0 GB/s that PCIe 2.0 x16 can carry", outcome.words)
        self.assertIn("2 INVALID, 2 valid", outcome.words)
        self.assertNotIn("Pinning is", outcome.words)

    def test_one_false_part_makes_the_whole_invalid(self):
        row = self.sim(
            "one-engine",
            "--memory=pinned",
            "--direction=bidir",
            "--link=20GB/s",
            "--json",
            status=3,
        ).row()
        self.assertLess(row["gb_per_s"], row["limit_gb_per_s"])
        self.assertEqual([part["verdict"] for part in row["parts"]], ["invalid", "valid"])

    def test_a_single_dropped_byte(self):
        copies = "--memory=pageable,pinned,write-combined", "--direction=all", "--size=100001"
        for row in self.sim("drop-byte", *copies, "--samples=2", "--json", status=3).rows():
            self.assertEqual((row["verdict"], row["verified"]), ("invalid", False))
            self.assertIn("data-mismatch", findings(row))
            self.assertEqual(row.get("parts", [row])[0]["first_bad_offset"] % 102400, 50000)

    def test_a_good_transfer_does_not_erase_a_bad_one(self):
        every = "--test=all", "--memory=pageable,pinned", "--access=direct,staged", "--size=1M"
        for fault, way in ("flip-down", "d2h"), ("flip-up", "h2d"):
            script = f"{fault}=10,cards=2,memory=6"
            outcome = self.sim(script, *every, "--samples=13", "--json", status=3)
            rows = [
                row
                for row in outcome.rows()
                if row["method"] in ("copy", "staged")
                and row["bytes"] > 8
                and (row["direction"] == way or row["test"] in ("overlap", "peer"))
            ]
            self.assertGreater(len(rows), 20)
            for row in rows:
                self.assertEqual(row["verdict"], "invalid", row)

    def test_a_faulty_fill_or_check_is_not_blamed_on_the_transfer(self):
        for script, way, words in [
            ("bad-fill", "--dtoh", "the fill failed"),
            ("bad-fill", "--htod", "the fill failed"),  # in the padding
            ("bad-check", "--htod", "the check failed"),
            ("no-kernels,flip-down=1", "--htod", "the check failed"),
        ]:
            size = "--size=4096" if way == "--dtoh" else "--size=5000"
            row = self.sim(script, "--memory=pinned", way, size, "--json", status=1).row()
            self.assertEqual(findings(row), {"device-error"})
            self.assertIn(words, row["reason"])

    def test_wrong_bytes_without_kernels_are_a_mismatch(self):
        for fault, way in ("drop-byte", "--htod"), ("drop-byte", "--dtoh"), ("flip-down=1", "--dtoh"):
            args = "--memory=pinned", way, "--size=5000", "--json"
            row = self.sim(f"no-kernels,{fault}", *args, status=3).row()
            self.assertEqual(findings(row), {"data-mismatch"})

    def test_no_test_overlooks_a_dropped_byte(self):
        outcome = self.sim(
            "drop-byte,cards=2,memory=24",
            "--test=all",
            "--access=all",
            "--size=64K",
            "--samples=1",
            "--json",
            status=3,
        )
        rows = [
            row
            for row in outcome.rows()
            if row["method"] in ("copy", "staged") and row["bytes"] > 8
        ]
        self.assertEqual(
            {row["test"] for row in rows},
            {"bandwidth", "overlap", "host", "scatter", "contention", "numa", "concurrent", "peer"},
        )
        self.assertEqual({row["verdict"] for row in rows}, {"invalid"})

    def test_bad_time_stamps_give_the_host_figure(self):
        self.card = "memory=192"
        for script in "zero-stamps", "reversed-stamps", "close-stamps":
            for row in self.sim(
                script, "--memory=pinned", "--direction=h2d,bidir", "--json"
            ).rows():
                self.assertEqual((row["verdict"], row["clock"]), ("valid", "host"))
                self.assertEqual(findings(row), {"clock-mismatch"})
                self.assertAlmostEqual(row["gb_per_s"] / row["limit_gb_per_s"], 0.85, delta=0.01)

    def test_one_direction_without_stamps_puts_the_window_on_the_hosts_clock(self):
        row = self.sim("one-way-stamps", "--memory=pinned", "--direction=bidir", "--json").row()
        self.assertEqual((row["clock"], findings(row)), ("host", {"clock-mismatch"}))

    def test_the_counters_catch_a_false_figure_below_the_limit(self):
        for memory in "mapped", "pinned,mapped":  # without and with a row that proves the counters
            for row in self.sim("cached", f"--memory={memory}", "--json", status=3).rows(
                method="kernel"
            ):
                self.assertLess(row["gb_per_s"], row["limit_gb_per_s"])
                self.assertEqual(findings(row), {"not-on-link"})

    def test_the_counters_abstain_without_good_evidence_and_say_so(self):
        for script, more, said in [
            ("cached,dead-counters", [], {"uncounted"}),
            ("cached,no-counters", [], set()),
            ("cached", ["--exclude=pinned"], {"uncounted"}),
        ]:
            row = self.sim(script, "--memory=mapped", "--htod", "--json", *more).row()
            self.assertEqual((row["verdict"], findings(row)), ("valid", said))

    def test_one_low_window_is_followed_by_another(self):
        self.card = "memory=192"
        row = self.sim(
            "cached", "--memory=mapped", "--htod", "--json", "--samples=2", status=3
        ).row()
        self.assertEqual((findings(row), len(row["samples_gb_per_s"])), ({"not-on-link"}, 2))

    def test_counters_that_lag_invalidate_nothing(self):
        rows = self.sim(
            "lagging-counters", "--memory=pinned,mapped", "--samples=30", "--json"
        ).rows()
        self.assertEqual({row["verdict"] for row in rows}, {"valid"})

    def test_a_window_that_could_wrap_proves_nothing(self):
        self.assertIsNone(self.sim("efficiency=0.005", *PINNED).row()["link_bytes_ratio"])
        self.assertAlmostEqual(
            self.sim("", *PINNED, "--samples=20").row()["link_bytes_ratio"], 1.077, places=3
        )


@needs_simulator
class Limits(Case):
    def test_a_link_that_wakes_under_load(self):
        self.card = "memory=192"
        outcome = self.sim("idle=0.2", *PINNED)
        self.assertEqual((outcome.row()["verdict"], outcome.row()["findings"]), ("valid", []))
        self.assertAlmostEqual(min(outcome.row()["samples_gb_per_s"]), 0.85 * 31.508, delta=0.1)
        self.assertEqual(outcome.json["devices"][0]["link"]["generation"], 4)

    def test_errors_count_only_once_the_link_has_woken(self):
        for spell, found in ("until=0.1", set()), ("from=0.1", {"link-errors"}):
            row = self.sim(f"idle=0.2,spell-replays=5,{spell}", *PINNED).row()
            self.assertEqual(findings(row), found)

    def test_a_link_that_never_wakes(self):
        row = self.sim("idle=1000", *PINNED).row()
        self.assertEqual((row["verdict"], row["limit_gb_per_s"]), ("valid", 4))
        self.assertEqual(findings(row), {"link-below-capability"})

    def test_no_pcie_limit_where_pcie_is_not_the_path(self):
        self.slot()
        for script in "c2c,c2c-unrated", "host-page-tables", "integrated":
            row = self.sim(script, *PINNED).row()
            self.assertGreater(row["gb_per_s"], 300)
            self.assertEqual((row["verdict"], row["findings"]), ("unchecked", []))
        self.assertEqual(self.sim("hmm", *PINNED).row()["verdict"], "valid")

    def test_an_unknown_link(self):
        self.assertEqual(self.sim("no-nvml", *PINNED).row()["verdict"], "unchecked")


@needs_simulator
class Findings(Case):
    def test_a_narrow_slot(self):
        self.slot(width=4, port_width=4)
        (finding,) = self.sim("width=4", *PINNED).row()["findings"]
        self.assertIn("x4 in a narrower slot", finding["message"])

    def test_slow_is_for_large_copies_under_any_limit(self):
        rows = self.sim("efficiency=0.3", *PINNED, "--direction=bidir", "--size=1M,16M").rows()
        slow = [(row["direction"], row["bytes"]) for row in rows if "slow" in findings(row)]
        self.assertEqual(slow, [("h2d", 16 << 20), ("bidir", 16 << 20)])
        self.assertIn("upper bound", rows[1]["findings"][0]["message"])

    def test_errors_count_only_when_they_rise(self):
        self.slot(aer_dev_correctable="RxErr 9\nTOTAL_ERR_COR 9")
        self.assertEqual(self.sim("", *PINNED).row()["findings"], [])
        self.assertEqual(findings(self.sim("replays", *PINNED).row()), {"link-errors"})

    def test_another_process(self):
        self.assertEqual(findings(self.sim("busy", *PINNED).row()), {"device-busy"})

    def test_a_refused_binding_is_a_note_and_the_pages_are_found(self):
        self.slot(numa_node=900)
        outcome = self.sim("", *PINNED)
        self.assertIn("NUMA node 900", outcome.json["notes"][0])
        self.assertEqual(self.sim("", *PINNED, "--numa=off").json["notes"], [])
        if outcome.row()["numa_node"] is None:
            self.skipTest("this system does not tell where pages are")
        self.assertEqual(
            (outcome.row()["verdict"], findings(outcome.row())), ("valid", {"remote-numa"})
        )
        node = outcome.row()["numa_node"]
        self.assertEqual(self.sim("", *PINNED, f"--numa={node}").row()["numa_node"], node)


class SelfCheck(Case):
    @needs_simulator
    def test_all_four_are_caught_on_a_card(self):
        rows = {row["variant"]: row for row in self.sim("", "--self-check", "--json").rows()}
        catches = {
            "map-once": "not-on-link",
            "no-wait": "exceeds-link",
            "moved-buffer": "not-on-link",
            "drop-half": "data-mismatch",
        }
        self.assertEqual(set(rows), set(catches))
        for name, check in catches.items():
            self.assertEqual(rows[name]["verdict"], "invalid")
            self.assertIn(check, rows[name]["reason"])
            self.assertLess(rows[name]["true_gb_per_s"], min(rows[name]["gb_per_s"], 31.508))

    @needs_pocl
    def test_a_cpu_says_where_it_has_no_evidence(self):
        outcome = self.pocl("--self-check", "--size=1M", "--samples=3", "--json")
        self.assertIn("data-mismatch", outcome.row(variant="drop-half")["reason"])
        self.assertEqual(
            outcome.row(variant="map-once")["reason"], "this device offers no evidence"
        )
