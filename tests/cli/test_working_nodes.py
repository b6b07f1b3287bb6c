"""A node that is at work: deadlines, GPUs in use, heat, and the evidence for a return."""

import json
import re

from harness import Live, findings

HANG = 16 << 20
SLOW = "gen=1,width=1,memory=24"


def states(outcome):
    return [device["health"]["state"] for device in outcome.json["devices"]]


class Deadline(Live):
    def test_sound_cards_behind_hung_ones_get_their_verdict(self):
        script = f"cards=4,peer,hang@0={HANG},hang@1={HANG}"
        outcome = self.sim(script, "--check", "--deadline=40", "--samples=1", "--json", status=1)
        self.assertEqual(states(outcome), ["faulty", "faulty", "healthy", "healthy"])
        self.assertEqual(outcome.rows()[0]["device"], "cuda:2")
        self.assertEqual(len(outcome.json["paths"]), 2)

    def test_a_card_that_had_too_little_time_has_not_hung(self):
        outcome = self.sim(f"hang={HANG}", "--check", "--deadline=3", "--output=r.prom", status=1)
        self.assertIn("unproven: the run was cut short by its deadline", outcome.out)
        self.assertIn("\nbwtest_complete{", (self.dir / "r.prom").read_text())

    def test_one_that_was_not_reached_is_unproven(self):
        args = "--check", "--samples=100000", "--deadline=2", "--json"
        outcome = self.sim("cards=2", *args, status=1)
        self.assertEqual(states(outcome), ["unproven"] * 2)
        self.assertIn("deadline", outcome.err)

    def test_it_ends_a_soak_and_keeps_its_row(self):
        args = "--duration=7d", "--deadline=4", "--exclude=bandwidth", "--json"
        outcome = self.sim(SLOW, *args, status=1)
        self.assertIn("--deadline will cut the soak test short", outcome.err)
        self.assertEqual(outcome.row()["verdict"], "valid")

    def test_a_run_that_ends_in_time_is_whole(self):
        self.assertTrue(self.check("", "healthy", "84%", "--deadline=5m").json["complete"])


class SpareBusy(Live):
    def test_a_busy_card_is_never_opened_and_fails_no_check(self):
        for busy in "busy@1", "hidden-busy@1":
            args = "--check", "--spare-busy", "--min=20GB/s", "--samples=1", "--json"
            outcome = self.sim(f"cards=3,peer,{busy}", *args)
            self.assertEqual(states(outcome), ["healthy", "unproven", "healthy"])
            self.assertEqual(outcome.health(1)["causes"], ["device-busy"])
            self.assertEqual(set(outcome.log["opened"]), {"0", "2"})
            self.assertEqual(len(outcome.json["paths"]), 2)

    def test_nor_in_any_other_test(self):
        args = "--test=all,soak", "--duration=1", "--size=64K", "--samples=1", "--spare-busy"
        outcome = self.sim(f"cards=3,peer,busy@0,{SLOW}", *args, status=(0, 3))
        self.assertEqual(set(outcome.log["opened"]), {"1", "2"})

    def test_a_desktops_memory_is_no_job(self):
        self.check("hidden-busy,graphics", "healthy", "84%", "--spare-busy")

    def test_a_node_whose_cards_are_all_busy_passes(self):
        outcome = self.sim("cards=2,busy", "--check", "--spare-busy", "--output=r.json")
        self.assertEqual(outcome.out.splitlines()[-1], "OK: 2 GPUs unproven (2 in use)")
        self.run_bwtest("--report", "r.json", "--check")

    def test_its_link_and_counters_can_still_make_it_faulty(self):
        spare = "--spare-busy", "--expect-link=gen4x16"
        self.slot()
        self.check("busy,errors-per-second=100", "faulty", "link errors rose", *spare)
        self.check("busy,errors-per-second=4", "unproven", "device-busy", *spare, status=0)
        self.slot(width=4)
        self.check("busy,width=4", "faulty", "x4", *spare)
        self.slot("2.5", width=8)
        self.check("busy,gen=1,width=8", "unproven", "device-busy", *spare, status=0)

    def test_a_soak_gives_way_to_a_job(self):
        args = "--duration=60", "--spare-busy", "--check", "--json"
        outcome = self.sim(f"{SLOW},spell-busy=1,from=4", *args)
        self.assertLess(len(outcome.row(test="soak")["series"]), 10)
        self.assertEqual(outcome.health()["causes"][0], "device-busy")


class HotCard(Live):
    def soak(self, script, status=0):
        self.lay_out("""0000:00:03.0|8086:a338|060400|2.5 GT/s|1|2.5 GT/s|1
                        0000:10:00.0|10de:2204|030000|2.5 GT/s|1|2.5 GT/s|1""")
        args = "--duration=8", "--output=r.json", "--output=r.html"
        self.table = self.sim(f"{SLOW},from=4,{script}", *args, status=status)
        self.page = (self.dir / "r.html").read_text()
        return self.run_bwtest("--report", "r.json", "--json", status=status)

    def test_beside_another_process_the_rate_does_not_count(self):
        outcome = self.soak("busy,spell-efficiency=0.2,spell-watts=690,spell-throttled=36")
        self.assertNotEqual(outcome.health()["state"], "faulty")
        self.assertNotIn("unsteady", findings(outcome.row(test="soak")))
        series = outcome.row(test="soak")["series"]
        self.assertEqual([(p["watts"], p.get("throttled")) for p in (series[0], series[-1])], [(70, None), (690, "heat")])
        for words in "power, up to 690 W", "temperature, up to", "throttled by heat":
            self.assertIn(words, self.page)

    def test_but_its_bytes_errors_and_retraining_do(self):
        for script, cause, status in [
            ("flip-up=2000", "data-mismatch", 3),
            ("spell-bad-tlps=0.01", "link-errors", 0),
        ]:
            self.assertEqual(self.soak(f"busy,{script}", status).health()["causes"][0], cause)
        args = "--sysfs=logs", "--duration=6", "--json"
        outcome = self.sim("busy,spell-width=8,from=3,gen=1,efficiency=0.05,memory=24", *args)
        self.assertEqual(outcome.health()["causes"][0], "link-retrained")

    def test_a_card_that_falls_off_the_bus_at_full_power(self):
        outcome = self.soak("watts=698,spell-xid=79,spell-sticky=524288", status=1)
        self.assertEqual(outcome.health()["reason"], "Xid 79 at 698 W: it fell off the bus")

    def test_the_page_has_one_count_of_errors(self):
        self.soak("errors-per-gb=100")
        for text in self.table.words, self.page:
            counts = re.findall(r"rose by (\d+)|with (\d+) link errors", text)
            self.assertGreater(len(counts), 2)
            self.assertEqual(len({a or b for a, b in counts}), 1, counts)


class Evidence(Live):
    def test_only_hardware_makes_a_card_faulty(self):
        self.assertEqual(self.check("xid=48", "faulty", "Xid 48").health()["causes"], ["xid"])
        (device,) = self.check("xid=31", "healthy", "84%").json["devices"]
        self.assertEqual([event["xid"] for event in device["xids"]], [31])
        self.check("ecc-errors=1", "faulty", "uncorrectable ECC")

    def test_a_faulty_card_says_which_to_pull(self):
        self.slots(2)
        self.put("bus/pci/slots/7/address", "0000:11:00\n")
        self.put("bus/pci/slots/8/address", "0000:99:00\n")
        outputs = "--output=r.html", "--output=r.json", "--output=r.txt"
        lines = self.sim("cards=2,replays@1=1", "--check", *outputs, status=4).out.splitlines()
        place = "slot 7, module 2, serial number SIM1"
        self.assertEqual([line for line in lines if "serial" in line], [f"  Card: {place}."])
        self.assertIn(place, " ".join((self.dir / "r.txt").read_text().split()))
        self.assertRegex((self.dir / "r.html").read_text(), f"{place}, part number 000-SIM-00, VBIOS.*\n.*ECC errors: corrected 12")
        device = json.loads((self.dir / "r.json").read_text())["devices"][1]
        self.assertEqual((device["board"]["slot"], device["ecc_counters"][1]["after"]), ("7", 1))
