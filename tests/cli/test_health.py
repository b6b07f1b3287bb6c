"""Each state of a GPU, and the machines that must not get a better one."""

import json
import re

from harness import BUILD, SOURCE, Case, Live, findings, needs_pocl, topology
from test_saved import MINIMAL

CARD = "bus/pci/devices/0000:10:00.0"


class States(Live):
    def test_a_sound_card_by_two_rows(self):
        self.slot()
        outcome = self.check("", "healthy", "uploads reach 84% of the link, and downloads 84%")
        self.assertEqual([row["direction"] for row in outcome.rows()], ["h2d", "d2h"])
        self.assertEqual(
            self.sim("", "--check").out.splitlines(),
            [f"GPU 0 (0000:10:00.0) healthy: {outcome.health()['reason']}", "OK: 1 GPU healthy"],
        )

    def test_rates(self):
        self.slot()
        self.check("efficiency=0.1", "faulty", "uploads reach 9% of the link")
        self.check("efficiency=0.43", "faulty", "uploads reach 42% of the link")
        self.check("down=0.38", "faulty", "downloads reach 32%")
        outcome = self.check("down=0.57", "limited", "downloads reach 48%")
        self.assertEqual(outcome.health()["causes"], ["slow", "lopsided"])
        self.check("up=0.8", "healthy", "lopsided")

    def test_a_busy_host_is_named_as_the_limit_and_costs_no_further_tries(self):
        outcome = self.check("gen=3,efficiency=0.6", "healthy", "the host is the limit")
        self.assertEqual(outcome.health()["causes"], ["slow"])
        for row in outcome.rows():
            self.assertEqual((findings(row), row.get("earlier_gb_per_s")), ({"slow"}, None))

    def test_the_table_and_the_verdict_give_the_same_share(self):
        table = self.sim("efficiency=0.649", "--memory=pinned")
        self.assertEqual(set(re.findall(r"\b(6[0-4]|65(?!% or more))%", table.words)), {"64"})

    def test_a_slow_host_memory_is_told_from_a_slow_wire(self):
        self.slot()
        outcome = self.check("host-memory=9", "limited", "the host's memory is the limit")
        self.assertEqual(outcome.health()["causes"], ["host-bound"])
        self.assertGreater(outcome.row(direction="h2d")["cached_gb_per_s"], 31.5 / 2)
        self.check("host-memory=9,up=0.4", "limited", "the host's memory is the limit")
        self.check("host-memory=2", "faulty", "reach 6%")

    def test_wrong_bytes_from_the_cache_are_not_lost(self):
        self.slot()
        self.check("efficiency=0.4,drop-byte-of=4194304", "faulty", "data-mismatch", status=3)

    def test_a_remote_node_explains_a_rate_down_to_a_tenth(self):
        if "define HAVE_NUMA" not in (BUILD / "config.h").read_text():
            self.skipTest("needs libnuma")
        self.slot(numa_node=0)
        self.check("nodes=2,policy=1,efficiency=0.16", "limited", "remote NUMA node")
        self.check("nodes=2,policy=1,efficiency=0.15", "faulty", "reach 8%")
        self.check("nodes=2,policy=1,efficiency=0.04", "faulty", "reach 2%")

    def test_one_direction_proves_an_upper_bound(self):
        self.check("efficiency=0.49", "unproven", "48%")
        self.check("up=0.5", "limited", "uploads reach 42% of the link")
        self.check("up=0.3", "faulty", "uploads reach 25% of the link")

    def test_nvlink_to_the_processor(self):
        self.card = "memory=192"
        outcome = self.check("c2c,down=0.4", "healthy", "downloads 3")
        self.assertEqual(outcome.json["devices"][0]["link"]["limit_gb_per_s"], 450)
        self.assertEqual([(r["verdict"], r["findings"]) for r in outcome.rows()], [("valid", [])] * 2)
        self.check("c2c,efficiency=0.4", "faulty", "reach 39%")
        self.check("c2c,efficiency=1.2", "unproven", "exceeds-link", status=3)
        self.check("c2c,c2c-unrated,efficiency=0.4", "healthy", "gives no limit")

    def test_a_card_with_no_link(self):
        self.check("integrated", "healthy", "no link")
        self.check("integrated,drop-byte", "faulty", "data-mismatch", status=3)

    def test_both_ways_at_a_third(self):
        self.slot()
        outcome = self.check(
            "duplex=0.41", "limited", "lopsided", "--direction=bidir", "--memory=pinned"
        )
        self.assertEqual(findings(outcome.row(direction="bidir")), {"slow", "lopsided"})

    def test_a_low_figure_gets_three_tries(self):
        self.slot()
        row = self.check("spell-efficiency=0.2,until=0.2", "healthy", "84%").row(direction="h2d")
        self.assertAlmostEqual(row["earlier_gb_per_s"][0], 0.2 * 31.5, delta=0.1)
        row = self.check("efficiency=0.2", "faulty", "19%").row(direction="h2d")
        self.assertEqual(len(row["earlier_gb_per_s"]), 2)

    def test_failures(self):
        self.slot()
        self.check("flip-down=4", "faulty", "data-mismatch", status=3)
        for fault, words in ("hang", "hung"), ("abort", "crashed"), ("sticky", "device error"):
            sizes = "--size=16M,17M", "--timeout=4"
            self.check(f"{fault}={17 << 20}", "faulty", words, *sizes, status=1)

    def test_a_size_that_does_not_fit_is_no_fault(self):
        self.slot()
        self.check("", "healthy", "84%", "--size=16M,1G", status=1)

    def test_link_errors_in_either_direction(self):
        self.slot()
        for script in "replays", "bad-tlps=1":
            outcome = self.check(script, "faulty", "link-errors")
            self.assertEqual(outcome.health()["causes"], ["link-errors"])

    def test_link_errors_during_peer_rows_blame_the_card_that_has_them(self):
        outcome = self.sim("cards=3,peer,replays@1=1", "--test=peer", "--size=1M", "--json")
        states = [outcome.health(card)["state"] for card in range(3)]
        self.assertEqual(states, ["unproven", "faulty", "unproven"])

    def test_errors_per_terabyte_count_every_byte_that_moved(self):
        self.slot()
        for args in ["--htod"], ["--direction=bidir"], ["--test=overlap"], ["--htod", "--link=none"]:
            outcome = self.sim("errors-per-gb=1000", "--memory=pinned", "--size=16M", *args, "--json")
            rate = float(re.search(r"(\d+) per terabyte", outcome.health()["reason"])[1])
            self.assertAlmostEqual(rate / 1e6, 1, delta=0.1, msg=args)

    def test_earlier_errors_are_on_the_page_and_do_not_count(self):
        self.slot(aer_dev_correctable="TOTAL_ERR_COR 900")
        self.check("", "healthy", "84%")
        self.assertNotIn("replays", self.sim("", "--memory=pinned", "--output=r.html").words)
        self.assertIn("replays 7, aer-correctable 1800", (self.dir / "r.html").read_text())

    def test_doubtful_or_missing_evidence(self):
        self.check("efficiency=0.4", "unproven", "39%")
        self.check("no-nvml", "unproven", "--min")
        self.slot()
        self.check("", "unproven", "exceeds-link", "--link=gen2x16", status=3)
        self.check("", "unproven", "no large pinned", "--exclude=pinned", "--memory=pageable")
        one_way = self.sim("", "--memory=pinned", "--htod", "--json")
        self.assertEqual(one_way.health()["state"], "unproven")

    def test_a_minimum_is_the_proof_only_where_no_limit_is_sure(self):
        self.check("no-nvml", "healthy", "meet --min", "--min=20GB/s")
        self.check("no-nvml", "unproven", "--min", "--min=30GB/s")
        self.check("c2c,efficiency=0.3", "healthy", "meet --min", "--min=100GB/s")
        self.check("up=0.3", "healthy", "meet --min", "--min=7GB/s")
        self.check("efficiency=0.4", "healthy", "meet --min", "--min=12GB/s")
        self.slot()
        self.check("efficiency=0.4", "faulty", "39%", "--min=12GB/s")

    def test_another_process_is_the_one_cause(self):
        self.slot()
        outcome = self.check("busy,efficiency=0.3,close-stamps", "unproven", "another process")
        self.assertEqual(outcome.health()["causes"], ["device-busy"])
        self.assertEqual(findings(outcome.row(direction="h2d")), {"device-busy"})

    def test_a_high_figure_stands_beside_other_processes(self):
        self.slot()
        for script in "busy", "graphics":
            self.assertEqual(self.check(script, "healthy", "84%").health()["causes"], [])
        outcome = self.check("graphics,efficiency=0.6", "healthy", "59%")
        self.assertIn("1 graphics process", outcome.row(direction="h2d")["findings"][0]["message"])
        self.check("graphics,efficiency=0.3", "unproven", "beside graphics processes")
        self.check("graphics,up=0.5", "limited", "uploads reach 42%")

    def test_confidential_computing(self):
        self.slot()
        for mode in "confidential", "protected-pcie":
            outcome = self.check(f"{mode},efficiency=0.03", "limited", "confidential")
            self.assertEqual(outcome.health()["causes"], ["confidential"])
            rows = self.sim(mode, "--memory=pinned,mapped,registered", "--htod", "--json").rows()
            self.assertEqual([row["verdict"] for row in rows], ["valid", "skipped", "skipped"])

    def test_health_leaves_the_exit_status_alone_unless_asked(self):
        self.slot()
        outcome = self.sim("efficiency=0.1", "--memory=pinned")
        self.assertTrue(outcome.out.startswith("GPU 0 (0000:10:00.0) faulty: uploads reach"))
        self.assertIn("The GPU or its link is faulty", outcome.words)

    def test_wrong_bytes_blame_the_card_that_is_in_every_bad_pair(self):
        outcome = self.sim(
            "cards=3,peer,drop-byte@1", "--test=peer", "--size=4K", "--json", status=3
        )
        states = [outcome.health(card)["state"] for card in range(3)]
        self.assertEqual(states, ["unproven", "faulty", "unproven"])

    @needs_pocl
    def test_one_backend_is_enough_and_both_carry_the_answer(self):
        self.slot()
        both = self.run_bwtest("--check", "--json", "--sysfs=sys", sim="as-gpu,khr-pci", shim="")
        self.assertEqual({row["device"] for row in both.rows()}, {"cuda:0"})
        self.assertEqual([d["health"]["state"] for d in both.json["devices"]], ["healthy"] * 2)


class Causes(Live):
    def slow(self, script):
        rows = self.sim(script, "--memory=pinned", "--htod", "--json").rows()
        return " ".join(finding["message"] for finding in rows[0]["findings"])

    def config(self, device_control, link_control):
        space = bytearray(4096)
        space[0x34], space[0x40], space[0x41], space[0x60] = 0x40, 1, 0x60, 0x10
        space[0x68:0x6A] = device_control.to_bytes(2, "little")
        space[0x70] = link_control
        self.put(f"{CARD}/config", bytes(space))

    def test_what_could_not_be_read_is_said(self):
        self.slot()
        self.assertRegex(self.slow("efficiency=0.6"), "No cause was found.*root.*payload")

    def test_a_setting_is_named_only_when_it_is_there_and_fits(self):
        self.slot()
        self.config(0x5020, 0)
        self.assertRegex(self.slow("efficiency=0.6"), "No cause was found[^:]*$")
        self.config(0, 2)
        self.assertRegex(self.slow("efficiency=0.6"), "pcie_aspm.policy=performance.*payload size.*read request size")
        self.assertIn("No cause was found", self.slow("efficiency=0.2"))
        self.put(f"{CARD}/iommu_group/type", "DMA-FQ\n")
        self.assertIn("iommu=pt", self.slow("efficiency=0.2"))
        self.assertEqual(self.slow(""), "")

    def test_acs_on_a_switch_and_the_bar_are_named_for_a_direct_pair(self):
        self.below_a_switch(2, resource="0x90000000 0x9fffffff 0x14220c")
        args = "cards=2,peer,efficiency=0.3", "--test=peer", "--size=16M"
        self.redirect("0000:00:01.0")
        self.assertNotIn("ACS sends", self.sim(*args).words)
        self.redirect("0000:02:00.0")
        self.assertRegex(self.sim(*args).words, "slow: GPU 0 .*ACS sends.*Resizable BAR")

    def test_cards_together_get_a_remark(self):
        outcome = self.sim(
            "cards=2,efficiency=0.3", "--test=concurrent", "--memory=pinned", "--htod", "--json"
        )
        self.assertIn("share the host", json.dumps(outcome.row(variant="together")["findings"]))

    def test_a_lone_card_is_not_said_to_share_the_host(self):
        args = "--compat=nvbandwidth", "-b", "16", "-t", "host_to_all_bidirectional_memcpy_ce"
        told = self.sim("efficiency=0.3", *args).err
        self.assertEqual(told.count("cuda:all concurrent pinned copy bidir together"), 1)
        self.assertIn("reached", told)
        self.assertNotIn("share the host", told)

    def test_slow_copies_of_another_test_are_not_said_to_be_missing(self):
        table = self.sim("efficiency=0.2", "--test=concurrent", "--memory=pinned", "--size=16M")
        self.assertIn("unproven: the concurrent test does not measure each", table.words)


class Machines(Live):
    def test_each_card_has_a_line_and_the_last_is_short(self):
        self.slots(3)
        script = "cards=3,efficiency@1=0.1,busy@2,efficiency@2=0.4"
        lines = self.sim(script, "--check", status=4).out.splitlines()
        self.assertEqual(
            [line.split()[3] for line in lines if line.startswith("GPU")], ["healthy:", "faulty:", "unproven:"]
        )
        self.assertRegex(lines[-1], r"^FAIL: GPU 1 \(0000:11:00.0\) faulty: .* \(and 1 more\)$")
        self.assertLessEqual(len(lines[-1]), 100)
        table = self.sim(script, "--memory=pinned")
        self.assertEqual(
            re.findall(r"(?m)^GPU \d \(.*?\) \w+:", table.out), [l[: l.index(": ") + 1] for l in lines if l.startswith("GPU")]
        )
        self.assertIn("1 GPU faulty, 1 unproven, 1 healthy.", table.words)
        self.assertRegex(table.words, r"bwtest [\d.]+; driver 999.1; Linux ")

    def test_a_gpu_that_no_backend_sees(self):
        self.slots(3)
        (unseen,) = self.check("cards=2", "healthy", "", status=4).json["unseen"]
        self.assertEqual((unseen["pci"], unseen["id"]), ("0000:12:00.0", "10de:2204"))
        table = self.sim("cards=2", "--memory=pinned")
        self.assertNotIn("are healthy", table.words)
        self.assertIn("1 GPU in this machine could not be measured", table.words)
        self.check("cards=2", "healthy", "", "--device=0")

    def test_one_that_is_hidden_on_purpose(self):
        self.slots(3)
        self.check("cards=2", "healthy", "", status=4, CUDA_VISIBLE_DEVICES="0,1,2")
        outcome = self.check("cards=2", "healthy", "", CUDA_VISIBLE_DEVICES="0,1")
        self.assertIn("CUDA_VISIBLE_DEVICES", outcome.json["unseen"][0]["reason"])
        (self.dir / "sys/bus/pci/devices/0000:12:00.0/driver").symlink_to("../drivers/vfio-pci")
        self.assertIn("vfio-pci", self.check("cards=2", "healthy", "").json["unseen"][0]["reason"])
        self.check("cards=2", "healthy", "", "--expect-cards=2")
        self.check("cards=2", "healthy", "", "--expect-cards=3", status=4)

    def test_a_desktops_integrated_gpu_and_a_servers_display_fail_nothing(self):
        self.slot()
        self.lay_out("0000:00:02.0|8086:3e92|030000||||")
        self.lay_out("0000:03:00.0|1a03:2000|030000||||")
        self.assertEqual(
            len(self.run_bwtest("--check", "--json", "--sysfs=sys", sim="").json["unseen"]), 1
        )

    @needs_pocl
    def test_a_gpu_without_a_runtime_is_named_beside_the_cpu(self):
        self.lay_out(topology("intel-arc"))
        table = self.pocl("--sysfs=sys", "--memory=pinned", "--size=1M")
        self.assertRegex(table.words, "^GPU 8086:56a0 .* install .*intel-opencl-icd")
        outcome = self.pocl("--sysfs=sys", "--check", "--size=16M", "--json", status=4)
        self.assertIsNone(outcome.health())

    def test_the_metrics_and_the_csv(self):
        self.slot(width=4)
        self.sim("width=4,replays", "--check", "--output=r.prom", "--output=r.csv", status=4)
        metrics = (self.dir / "r.prom").read_text()
        for series in (
            'health{.*state="faulty"} 1',
            "link_width_lanes{.*} 4",
            "link_generation{.*} 4",
        ):
            self.assertRegex(metrics, f"\nbwtest_{series}\n")
        self.assertRegex(metrics, r'bwtest_link_errors{.*counter="replays"} [1-9]\d')
        self.assertIn(',faulty,"the link is downtrained (Gen4 x4', (self.dir / "r.csv").read_text())


class Saved(Case):
    def health(self, up=50, down=50, extra=(), **row):
        like = MINIMAL["results"][0]
        rows = [{**like, "gb_per_s": up, **row}, {**like, "direction": "d2h", "gb_per_s": down}]
        rows += [{**like, **more} for more in extra]
        (self.dir / "r.json").write_text(json.dumps({**MINIMAL, "results": rows}))
        return self.run_bwtest("--report", "r.json", "--json", status=(0, 1)).health()

    def test_real_runs_of_the_first_release(self):
        for name, weak in ("h100-even", False), ("h200-weak-upload", True), ("format-1", False):
            out = self.run_bwtest("--check", "--report", SOURCE / f"tests/data/{name}.json").out
            self.assertEqual(
                (" healthy: " in out, "slower direction" in out), (True, weak)
            )

    def test_each_threshold_from_both_sides(self):
        for state, rows in [
            ("healthy", {"up": 31.51}),
            ("limited", {"up": 31.5}),
            ("limited", {"up": 21.01}),
            ("faulty", {"up": 21}),
            ("limited", {"up": 31.5, "down": 31.51}),
            ("faulty", {"up": 31.5, "down": 31.5}),
            ("limited", {"up": 10, "cached_gb_per_s": 31.51}),
            ("faulty", {"up": 10, "cached_gb_per_s": 31.5}),
            ("limited", {"up": 5.99, "cached_gb_per_s": 50}),
            ("faulty", {"up": 5.98, "cached_gb_per_s": 50}),
            ("limited", {"up": 3, "cached_gb_per_s": 50, "host_memory_gb_per_s": 4.99}),
            ("faulty", {"up": 3, "cached_gb_per_s": 50, "host_memory_gb_per_s": 5.01}),
            ("limited", {"up": 12, "host_memory_gb_per_s": 19.99}),
            ("faulty", {"up": 12, "host_memory_gb_per_s": 20.01}),
            ("limited", {"up": 12, "host_memory_gb_per_s": 9.61}),
            ("faulty", {"up": 12, "host_memory_gb_per_s": 9.59}),
            ("limited", {"up": 20, "down": 12.01, "host_memory_gb_per_s": 20}),
            ("faulty", {"up": 20, "down": 11.99, "host_memory_gb_per_s": 20}),
            ("healthy", {"link_errors": 2}),
            ("faulty", {"link_errors": 3}),
            ("healthy", {"link_errors": 26, "batch": 1000}),
            ("faulty", {"link_errors": 27, "batch": 1000}),
            (
                "healthy",
                {"extra": [{"direction": "bidir", "limit_gb_per_s": 126, "gb_per_s": 47.6}]},
            ),
            (
                "limited",
                {"extra": [{"direction": "bidir", "limit_gb_per_s": 126, "gb_per_s": 47.4}]},
            ),
            ("healthy", {"up": 20, "extra": [{"bytes": 16 << 20}]}),
            ("faulty", {"up": 20, "extra": [{"bytes": (16 << 20) - 1}]}),
        ]:
            self.assertEqual(self.health(**rows)["state"], state, rows)
        self.assertEqual([self.health(up)["causes"] for up in (42.4, 42.6)], [["lopsided"], []])
        self.assertEqual([self.health(up, 41)["causes"] for up in (40.95, 40.97)], [["slow"], []])

    def test_a_fall_stays_only_if_several_points_show_it(self):
        def state(*rates):
            series = [{"seconds": at + 1, "gb_per_s": rate} for at, rate in enumerate(rates)]
            fell = [{"id": "unsteady", "message": "It fell."}]
            soak = {"test": "soak", "direction": "bidir", "series": series, "findings": fell}
            return self.health(extra=[soak])["state"]

        self.assertEqual(state(90, 90, 90, 90, 0), "limited")
        self.assertEqual(state(90, 90, 90, 40, 40), "limited")
        self.assertEqual(state(90, 90, 40, 40, 40), "faulty")

    def test_an_earlier_release_that_was_stopped(self):
        rows = [{**MINIMAL["results"][0], "direction": way} for way in ("h2d", "d2h")]
        for version, state in ("1.1.2", "unproven"), ("1.2.0", "healthy"):
            run = {**MINIMAL, "version": version, "complete": False, "results": rows}
            (self.dir / "r.json").write_text(json.dumps(run))
            outcome = self.run_bwtest("--report", "r.json", "--json", status=1)
            self.assertEqual(outcome.health()["state"], state)

    def test_what_the_first_release_said_only_in_words(self):
        errors = [
            {"id": "link-errors", "message": "The link's replay and error counters rose by 9."}
        ]
        self.assertEqual(self.health(findings=errors)["state"], "faulty")
        for reason, state in [
            ("timed out: no answer within 20 s", "faulty"),
            ("cudaMemcpyAsync failed: unspecified launch failure (CUDA error 719)", "faulty"),
            ("cudaMalloc failed: out of memory (CUDA error 2)", "healthy"),
        ]:
            failed = {"verdict": "error", "gb_per_s": None, "reason": reason}
            self.assertEqual(self.health(extra=[failed])["state"], state)
