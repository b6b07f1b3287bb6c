"""Real boards and their faults, and the states of a driver that are no fault of a GPU."""

import json

from harness import GUEST, findings, strict_json
from test_history import run
from test_paths import Node

LINK = "16.0 GT/s|16|16.0 GT/s|16"


class Boards(Node):
    def board(self, model, count, switches=0):
        for card in range(count):
            self.lay_out(f"0000:00:{card + 3:02x}.0|8086:a338|060400|{LINK}\n0000:1{card}:00.0|10de:{model}|030200|{LINK}")
        for switch in range(switches):
            self.lay_out(f"0000:a{switch}:00.0|10de:22a3|068000|{LINK}")

    def test_an_hgx_whose_cards_have_all_lost_the_same_links(self):
        self.board("2330", 4, switches=4)
        self.sound("hgx", 12)
        self.faulty("hgx,nvlinks-up=14", [0, 1, 2, 3], "14 NVLinks up, and its model has 18")
        self.put(*GUEST)
        self.sound("hgx,nvlinks-up=2", 12)

    def test_a_module_is_not_held_to_bridges_and_an_unknown_model_to_nothing(self):
        self.board("2330", 2)
        self.sound("bridges,nvlinks=6", 2, cards=2)
        self.board("ffff", 2, switches=4)
        self.sound("hgx,nvlinks-up=7", 2, cards=2)

    def test_a_bridge_that_is_half_seated(self):
        self.board("1e07", 2)
        self.sound("bridges,nvlinks=2", 2, cards=2)
        self.faulty("bridges,nvlinks=2,nvlinks-up=1", [0, 1], "carries 2", cards=2)
        self.board("20b5", 2)
        self.sound("bridges,nvlinks-up=8", 2, cards=2)
        self.faulty("bridges,nvlinks-up=10", [0, 1], "carries 4", cards=2)

    def test_half_of_a_mesh_a_ring_and_a_whole_mesh_with_a_link_down(self):
        self.board("1db1", 4)
        self.sound("mesh", 12)
        self.sound("ring", 8)
        self.board("1db1", 8)
        self.faulty("mesh,nvlinks-up@2=5", [2], "5 NVLinks up", cards=8)

    def test_a_card_with_36_links(self):
        self.assertEqual({row["limit_gb_per_s"] for row in self.sound("hgx,nvlinks=36", 2, cards=2).rows(test="peer")}, {900})

    def test_a_card_that_is_known_to_be_attached_by_c2c(self):
        self.board("307f", 1)
        outcome = self.sim("efficiency=5,no-nvml", "--memory=pinned", "--json")
        self.assertFalse(outcome.rows(verdict="invalid"))

    def test_the_simulator_counts_cards_and_not_devices(self):
        outcome = self.node("bridges,first=1")
        self.assertEqual([(path["from"], path["to"]) for path in outcome.json["paths"]], [(1, 2), (2, 1)])


class OverPcie(Node):
    def test_a_direct_path_far_below_the_way_through_the_host(self):
        self.slots(2)
        self.faulty("peer,peer-efficiency=0.06", [0, 1], "through the host", cards=2)
        self.assertEqual(self.having(self.node("peer,peer-efficiency=0.2", cards=2), "limited"), [0, 1])
        self.put(*GUEST)
        self.assertEqual(self.having(self.node("peer,peer-efficiency=0.06", cards=2), "limited"), [0, 1])

    def test_a_guest_cannot_know_that_its_cards_share_a_switch(self):
        self.below_a_switch(2)
        self.faulty("peer,peer-efficiency=0.3", [0, 1], "of its limit", cards=2)
        self.put(*GUEST)
        self.assertEqual(self.having(self.node("peer,peer-efficiency=0.3", cards=2), "faulty"), [])

    def test_saved_rows_between_cards(self):
        def paths(device=None, **row):
            document = run("a", cards=(0, 1), device=device)
            between = {"test": "--duration", "peer": "cuda:1", "direction": "d2d", "path": "direct"}
            document["results"].append({**document["results"][0], **between, **row})
            options = {"stdin": None, "input": json.dumps(document)}
            return [path["state"] for path in self.run_bwtest("--report", "-", "--json", options=options, status=(0, 1)).json["paths"]]

        self.assertEqual((paths(), paths(wrong_transfers=1)), (["healthy"], ["faulty"]))
        hung = {"verdict": "error", "gb_per_s": None, "reason": "no answer", "findings": [{"id": "hung", "message": "no answer"}]}
        self.assertEqual((paths(**hung), paths({1: {"xids": [{"xid": 79}]}}, **hung)), (["faulty"], []))

    def test_a_narrow_uplink_is_named_with_only_the_cards_below_it(self):
        for card in range(6):
            up = "16.0 GT/s|4|16.0 GT/s|16" if card >= 4 else LINK
            self.lay_out(
                f"""0000:00:0{card // 2 + 1}.0|8086:a338|060400|{up}
                    0000:2{card // 2}:00.0|1000:c010|060400|{up}
                    0000:3{card // 2}:0{card % 2}.0|1000:c010|060400|{LINK}
                    0000:1{card}:00.0|10de:2204|030000|{LINK}"""
            )
        self.redirect("0000:30:00.0")
        script = "peer,switch=2,uplink@4=0.25,uplink@5=0.25,efficiency@4=0.21,efficiency@5=0.21"
        outcome = self.node(script, cards=6, status=(0, 4))
        self.assertEqual(self.having(outcome, "healthy"), [0, 1, 2, 3])
        said = f"{outcome.health(4)['reason']} {outcome.health(4)['advice']}"
        self.assertIn("0000:00:03.0", said)
        self.assertNotIn("ACS", said)

    def test_a_small_bar_is_named_and_the_card_with_a_large_one_is_not(self):
        self.slots(4)
        for card in range(4):
            self.put(f"bus/pci/devices/0000:1{card}:00.0/resource", f"0x0 {(1 << (28 if card < 3 else 35)) - 1:#x} 0x14220c\n")
        self.faulty("peer,small-bar@0,small-bar@1,small-bar@2", [0, 1, 2], "Resizable BAR", status=3)

    def test_paths_that_could_not_be_tried_are_named(self):
        outcome = self.twin("", "--check", "--samples=1", "--min=1GB/s", BWTEST_TWIN_WITHOUT_PEERS="1")
        self.assertRegex(outcome.out.splitlines()[-1], "^OK.*P2P")

    def test_the_only_peer_is_spared(self):
        self.node("peer,busy@0", "--spare-busy", "--min-peer=10GB/s", cards=2)

    def test_a_slow_nvlink_pair_gets_the_same_advice_without_a_check(self):
        words = self.sim("cards=2,nvlink,peer-efficiency=0.3", "--test=peer", "--samples=1").words
        self.assertIn("nvidia-smi nvlink", words)
        self.assertNotIn("processors", words)

    def test_a_card_below_a_network_cards_switch_is_not_told_to_move(self):
        self.lay_out(
            """0000:00:01.0|8086:a338|060400|32.0 GT/s|16|32.0 GT/s|16
               0000:01:00.0|15b3:197d|060400|32.0 GT/s|16|64.0 GT/s|16
               0000:02:00.0|15b3:197d|060400|64.0 GT/s|16|64.0 GT/s|16
               0000:10:00.0|10de:3182|030200|64.0 GT/s|16|64.0 GT/s|16"""
        )
        health = self.sim("gen=5,no-nvml", "--check", "--json").health()
        self.assertNotRegex(f"{health['reason']} {health.get('advice')}", "[Mm]ove")


class Driver(Node):
    def test_an_event_of_one_card_outlives_the_crash_or_hang_of_another(self):
        for event, cause in ("xid@0=79", "xid"), ("ecc-errors@0=1", "ecc-error"):
            for loss in "abort@1", "hang@1":
                outcome = self.node(f"{event},{loss}={16 << 20}", "--timeout=1", cards=2, status=1)
                self.assertEqual((outcome.health(0)["state"], outcome.health(0)["causes"][0]), ("faulty", cause))

    def test_the_catalogue_and_the_driver_decide_about_an_xid(self):
        for script in "xid=46", "xid=54", "xid=158", "xid=167", "xid=154,recovery=1", "xid=94,recovery=4", "xid=145,recovery=1":
            self.check(script, "faulty", script.replace("xid=", "Xid ").split(",")[0])
        for xid in 92, 94, 145:
            self.check(f"xid={xid}", "healthy", f"Xid {xid}")

    def test_the_memory_of_idle_mig_slices_is_no_sign_of_use(self):
        self.assertTrue(self.check("mig,used=87", "healthy", "", "--spare-busy").rows(verdict="valid"))
        self.check("used=87", "unproven", "device-busy", "--spare-busy", status=0)

    def driven(self, count):
        self.slots(count)
        for card in range(count):
            (self.dir / f"sys/bus/pci/devices/0000:1{card}:00.0/driver").symlink_to("../nvidia")

    def test_mig_without_an_instance_drains_no_node(self):
        self.driven(2)
        outcome = self.sim("cards=2,first=1,empty-mig", "--check=npd", status=2, CUDA_VISIBLE_DEVICES="all")
        self.assertIn("MIG is on", outcome.out)
        self.sim("cards=2,first=1", "--check=npd", status=1, CUDA_VISIBLE_DEVICES="all")

    def test_libraries_that_do_not_fit_the_driver_drain_no_node(self):
        self.slots(1)
        for script, status in ("old-driver", 2), ("upgraded-driver", 2), ("no-fabric-manager", 1):
            self.run_bwtest(f"--sysfs={self.dir / 'sys'}", "--check=npd", sim=script, status=status, CUDA_VISIBLE_DEVICES="all")

    def test_sparing_says_when_it_cannot_tell(self):
        self.assertIn("cannot tell", self.sim("no-nvml", "--spare-busy", "--memory=pinned").words)
        self.assertNotIn("cannot tell", self.sim("", "--spare-busy", "--memory=pinned").words)

    def test_a_narrow_slot_is_not_called_unbroken_after_one_second(self):
        self.slot(width=4, port_width=4)
        outcome = self.check("width=4", "limited", "--duration")
        self.assertNotIn("Nothing is broken", outcome.out)
        self.assertIn("link-below-capability", findings(outcome.rows()[0]))

    def test_the_record_says_who_chose_the_size(self):
        for args, who in (["--output", "model.json"], "default"), (["--size=16M", "--output=model.json"], "user"):
            self.sim("", "--memory=pinned", *args)
            self.assertEqual(strict_json((self.dir / "model.json").read_text())["sizes_chosen_by"], who)
