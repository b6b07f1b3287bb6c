"""A link below what its GPU can do, on each kind of machine, and the advice that its owner gets."""

import shutil

from harness import GUEST, Live, findings, topology

DESKTOP, NOTEBOOK, ALL_IN_ONE, SERVER, MINI_PC = 3, 10, 13, 23, 35
HANDS_ON = "(?i)reseat|move the GPU|riser"


class Links(Live):
    def test_a_bad_riser_and_a_narrow_slot_read_differently(self):
        self.slot(width=4)
        outcome = self.check("width=4", "faulty", "Gen4 x4, capable of x16")
        self.assertIn("reseat", outcome.health()["advice"])
        self.slot(width=4, port_width=4)
        outcome = self.check("width=4", "limited", "in a narrower slot")
        self.assertNotIn("reseat", outcome.out.lower())

    def test_a_link_that_nothing_loaded_is_not_judged(self):
        self.slot("2.5")
        self.assertEqual(self.sim("gen=1", "--list", "--json").health()["state"], "unproven")
        self.assertEqual(self.sim("gen=1", "--dtod", "--size=4K", "--json").health()["state"], "unproven")

    def test_a_full_link_stays_healthy_when_its_limit_is_saved_and_rounded(self):
        for generation, speed in enumerate(["2.5", "5.0", "8.0", "16.0", "32.0"], 1):
            for width in 4, 8, 16:
                link = f"{speed} GT/s|{width}|{speed} GT/s|{width}"
                self.lay_out(f"0000:00:1c.0|8086:a338|060400|{link}\n0000:10:00.0|10de:2204|030000|{link}")
                live = self.sim(f"gen={generation},width={width}", "--check", "--json")
                saved = self.run_bwtest("--report", "-", "--json", options={"stdin": None, "input": live.out})
                self.assertEqual((live.health()["state"], saved.health()), ("healthy", live.health()), link)

    def test_a_lost_generation(self):
        self.slot("8.0")
        self.check("gen=3", "faulty", "capable of Gen4")

    def test_an_expected_link(self):
        self.slot(width=8)
        self.check("width=8", "healthy", "84%", "--expect-link=gen4x8")
        self.slot("8.0")
        outcome = self.check("gen=3", "healthy", "84%", "--expect-link=gen3x16")
        self.assertEqual([row["findings"] for row in outcome.rows()], [[], []])
        self.slot(width=8, port_width=8)
        self.check("width=8", "faulty", "Gen4 x16 is expected", "--expect-link=gen4x16")
        outcome = self.sim("width=8", "--memory=pinned", "--expect-link=gen4x16", status=4)
        self.assertIn("PCIe 4.0 x8, at most 15.8", outcome.words)
        self.sim("c2c", "--memory=pinned", "--expect-link=gen4x16", status=4)

    def test_a_given_link_hides_nothing(self):
        self.slot(width=4)
        self.check("width=4", "faulty", "capable of x16", "--link=gen4x4")
        table = self.sim("width=4", "--memory=pinned", "--link=none")
        self.assertIn("no limit (--link); detected: PCIe 4.0 x4", table.words)

    def test_advice_fits_the_machine(self):
        for name, script, state, words in [
            ("chipset-uplink", "width=4", "limited", "behind a chipset's uplink"),
            ("thunderbolt", "gen=3,width=4", "limited", "over Thunderbolt"),
            ("guest-sees-only-the-card", "", "unproven", "upper bound"),
            ("amd-on-card-switch", "width=8", "limited", "in a narrower slot"),
        ]:
            shutil.rmtree(self.dir / "sys")
            self.lay_out(topology(name))
            self.assertNotIn("reseat", self.check(script, state, words).out.lower())

    def test_a_switch_that_lost_lanes_above_the_card(self):
        self.lay_out(topology("chipset-uplink").replace("1022:57a", "1000:c01"))
        outcome = self.check("width=4", "faulty", "0000:00:01.2")
        self.assertNotIn("reseat", outcome.out.lower())

    def test_a_guest_is_never_faulty_for_its_width(self):
        self.slot(width=4)
        self.put(*GUEST)
        self.assertTrue(
            self.check("width=4", "limited", "virtual machine").json["system"]["hypervisor"]
        )
        self.assertNotIn("reseat", self.check("width=4,replays", "faulty", "its host").out.lower())


class Chassis(Live):
    def on(self, chassis, state, words, speed="16.0", width=16, port_width=16, script=""):
        self.put("class/dmi/id/chassis_type", f"{chassis}\n")
        self.slot(speed, width, port_width)
        gen = {"5.0": 2, "8.0": 3, "16.0": 4}[speed]
        outcome = self.check(f"{script},gen={gen},width={width}", state, words)
        self.assertEqual(outcome.json["system"]["chassis"], chassis)
        return outcome

    def test_a_built_in_card_is_wired_as_its_maker_chose(self):
        for chassis, port_width in (NOTEBOOK, 4), (NOTEBOOK, 16), (ALL_IN_ONE, 8):
            outcome = self.on(chassis, "healthy", "84%", width=4, port_width=port_width)
            self.assertEqual([findings(row) for row in outcome.rows()], [set(), set()])
            drawn = self.run_bwtest("--sysfs=sys", "--link-of=all").words
            self.assertIn("as this computer is built", drawn)
            self.assertNotRegex(drawn, HANDS_ON)

    def test_its_owner_is_never_told_to_open_it(self):
        for outcome in [
            self.on(NOTEBOOK, "limited", "performance mode", "5.0", 8),
            self.on(NOTEBOOK, "faulty", "serviced", script="replays"),
            self.on(NOTEBOOK, "faulty", "serviced", script="efficiency=0.2"),
        ]:
            self.assertNotRegex(outcome.out, HANDS_ON)

    def test_half_a_link_is_a_fault_only_where_nobody_shares_lanes(self):
        self.on(DESKTOP, "limited", "M.2", width=8)
        self.on(DESKTOP, "limited", "speed setting", "8.0")
        self.on(DESKTOP, "faulty", "--expect-link", width=4)
        self.on(DESKTOP, "faulty", "capable of Gen4 x16", "8.0", 8)
        self.on(DESKTOP, "faulty", "link errors", width=8, script="replays")
        self.assertNotRegex(self.on(MINI_PC, "limited", "M.2", width=8).out, HANDS_ON)
        self.assertNotRegex(self.on(MINI_PC, "limited", "no more", "16.0", 4, 4).out, HANDS_ON)
        for chassis in SERVER, 2:
            self.on(chassis, "faulty", "--expect-link", width=8)

    def test_a_guests_chassis_is_made_up(self):
        self.put(*GUEST)
        self.on(NOTEBOOK, "limited", "virtual machine", width=4)

    def test_an_identical_card_on_an_identical_port_is_the_measure(self):
        self.put("class/dmi/id/chassis_type", f"{DESKTOP}\n")
        self.slots(2)
        for address in "0000:00:03.0", "0000:10:00.0":
            self.put(f"bus/pci/devices/{address}/current_link_width", "8\n")
        self.check("cards=2,width@0=8", "faulty", "identical GPU 1")
        self.put("bus/pci/devices/0000:00:04.0/device", "0xa339\n")
        self.check("cards=2,width@0=8", "limited", "M.2")


class Special(Live):
    def test_a_thunderbolt_enclosure_explains_a_rate_down_to_its_floor(self):
        self.put("class/dmi/id/chassis_type", f"{NOTEBOOK}\n")
        self.lay_out(topology("thunderbolt").replace("8.0 GT/s", "16.0 GT/s"))
        self.check("width=4,efficiency=0.355", "limited", "Thunderbolt")
        self.check("width=4,efficiency=0.192", "limited", "Thunderbolt")
        self.check("width=4,efficiency=0.188", "unproven", "upper bound")

    def test_an_instinct_behind_its_own_switch(self):
        self.lay_out("""0000:00:01.1|1022:1483|060400|16.0 GT/s|4|16.0 GT/s|16
                        0000:01:00.0|1022:14c7|060400|16.0 GT/s|4|16.0 GT/s|16
                        0000:02:00.0|1022:14c8|060400|16.0 GT/s|16|16.0 GT/s|16
                        0000:10:00.0|1002:740f|038000|16.0 GT/s|16|16.0 GT/s|16""")
        self.check("width=4", "faulty", "Gen4 x4, capable of x16")

    def test_a_nominal_link_is_known_by_the_gpus_id(self):
        for ids, words in ("2e12", "with no link"), ("2342", "on NVLink"):
            self.lay_out(f"""000f:00:00.0|10de:22d1|060400|2.5 GT/s|1|2.5 GT/s|16
                             000f:01:00.0|10de:{ids}|030000|2.5 GT/s|1|2.5 GT/s|16""")
            answer = self.run_bwtest("--sysfs=sys", "--link-of=000f:01:00.0", "--judge=55GB/s")
            self.assertRegex(answer.words, f"{words}.*unchecked")

    def test_mig_hides_other_cards_but_excuses_none_that_fell_off(self):
        self.slots(2)
        (self.dir / "sys/bus/pci/devices/0000:11:00.0/driver").symlink_to("../drivers/nvidia")
        self.assertIn("MIG is on", self.check("mig", "healthy", "").json["unseen"][0]["reason"])
        self.put("bus/pci/devices/0000:11:00.0/current_link_speed", "Unknown\n")
        self.assertIn("fallen off", self.check("mig", "healthy", "", status=4).out)

    def test_no_fabric_manager(self):
        for _ in "no GPU in sysfs", "one that is unseen":
            last = self.sim("no-fabric-manager", "--check", status=1).out.splitlines()[-1]
            self.assertIn("Fabric Manager is not running", last)
            self.slot()
            driver = self.dir / "sys/bus/pci/devices/0000:10:00.0/driver"
            driver.is_symlink() or driver.symlink_to("../drivers/nvidia")

    def test_page_cache_in_the_cards_memory_counts_as_free(self):
        self.put("devices/system/node/has_memory", "0-1\n")
        self.put("devices/system/node/node0/cpulist", "0-1\n")
        for script, node, status in ("integrated", 0, 0), ("c2c", 0, 1), ("c2c", 1, 0), ("", 1, 1):
            self.put(f"devices/system/node/node{node}/meminfo", f"Node {node} Inactive(file):  184320 kB\n")
            self.sim(f"{script},cache=180", "--memory=pinned", "--size=32M", "--htod", status=status)
