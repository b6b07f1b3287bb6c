"""Each fault of a path between GPUs, beside the healthy machine that looks most like it."""

from harness import Live, findings

QUICK = "--samples=1"


class Node(Live):
    def node(self, script, *args, cards=4, status=0):
        """The copies of a GPU with 96 MiB are of 16 MiB, the least that counts."""
        return self.sim(f"{script},cards={cards},memory=96", "--check", QUICK, "--json", *args, status=status)

    def having(self, outcome, state):
        return [d["card"] for d in outcome.json["devices"] if d["health"]["state"] == state]

    def sound(self, script, paths, *args, cards=4):
        outcome = self.node(script, *args, cards=cards)
        self.assertEqual(self.having(outcome, "healthy"), list(range(cards)))
        self.assertEqual([path["state"] for path in outcome.json["paths"]], ["healthy"] * paths)
        self.assertEqual(outcome.json["health"]["state"], "healthy")
        return outcome

    def faulty(self, script, blamed, words, *args, cards=4, status=4):
        outcome = self.node(script, *args, cards=cards, status=status)
        health = outcome.json["health"]
        self.assertEqual((health["state"], self.having(outcome, "faulty")), ("faulty", blamed))
        self.assertRegex(f"{health['reason']} {health.get('advice')}", words)
        return outcome


class SoundLayouts(Node):
    def test_every_ordered_pair_is_copied_and_each_card_is_opened_once(self):
        outcome = self.sound("peer", 12)
        rows = outcome.rows(test="peer", variant="check", verdict="valid", verified=True)
        self.assertEqual(len({(row["device"], row["peer"]) for row in rows}), 12)
        self.assertEqual(outcome.log["opened"], ["0", "1", "2", "3"])

    def test_no_peer_access_at_all(self):
        self.assertEqual(self.sound("", 0).rows(test="peer"), [])

    def test_bridges(self):
        self.sound("bridges", 4, cards=5)
        self.sound("bridges,peer", 12)
        self.sound("bridges,no-nvlink-calls", 4)
        self.sound("bridges,no-nvlink-calls", 2, cards=3)

    def test_a_mesh_of_single_and_double_links(self):
        limits = {row["limit_gb_per_s"] for row in self.sound("mesh", 32, cards=8).rows(path="nvlink")}
        self.assertEqual(limits, {25, 50})
        self.sound("mesh,no-nvlink-calls", 32, cards=8)

    def test_two_sockets(self):
        self.sound("peer,sockets", 12, cards=6)

    def test_mig(self):
        self.assertEqual(self.node("mig,peer", cards=2).rows(test="peer"), [])

    def test_copies_that_bypass_a_switchs_uplink(self):
        for card in range(2):
            self.lay_out(f"""0000:00:0{card + 1}.0|8086:a338|060400|16.0 GT/s|8|16.0 GT/s|8
                    0000:0{2 * card + 1}:00.0|1000:c030|060400|16.0 GT/s|8|16.0 GT/s|8
                    0000:0{2 * card + 2}:00.0|1000:c030|060400|16.0 GT/s|16|16.0 GT/s|16
                    0000:1{card}:00.0|10de:2204|030000|16.0 GT/s|16|16.0 GT/s|16""")
        rows = self.sim("cards=2,peer", "--test=peer", "--size=16M", QUICK, "--json").rows()
        self.assertEqual({(row["verdict"], row["gb_per_s"] > 16) for row in rows}, {("valid", True)})

    def test_the_twin(self):
        self.assertEqual(len(self.twin("", "--check", "--link=gen4x16", "--json", status=(0, 3, 4)).json["paths"]), 2)


class Faults(Node):
    def test_copies_that_deliver_nothing_name_the_setting_and_the_way_round(self):
        self.below_a_switch(4)
        self.faulty("peer,peer-lost", [0, 1, 2, 3], "corrupts.*run as root", status=3)
        self.redirect("0000:02:01.0")
        self.faulty("peer,peer-lost=102", [1, 2], "ACS redirects.*NCCL_P2P_DISABLE", status=3)
        self.put("bus/pci/devices/0000:10:00.0/iommu_group/type", "DMA-FQ\n")
        self.faulty("peer,peer-lost", [0, 1], "IOMMU translates.*iommu=pt", cards=2, status=3)

    def test_copies_that_hang(self):
        outcome = self.faulty("peer,peer-hang=102", [1, 2], "1 to GPU 2 hangs", "--timeout=2", cards=3, status=1)
        self.assertEqual([path["state"] for path in outcome.json["paths"]].count("healthy"), 4)

    def test_after_three_hangs_no_more_are_tried(self):
        outcome = self.node("peer,peer-hang", "--timeout=2", status=1)
        self.assertEqual([path["causes"] for path in outcome.json["paths"]], [["hung"]] * 3)

    def test_one_slow_or_missing_pair(self):
        outcome = self.faulty("peer,nvlink,bad-pair=102", [1, 2], "GPU 1 to GPU 2 reaches 30% of the other pairs' bandwidth", cards=8)
        bad = [(p["from"], p["to"], p["causes"]) for p in outcome.json["paths"] if p["state"] == "faulty"]
        self.assertEqual(bad, [(1, 2, ["odd-pair"]), (2, 1, ["odd-pair"])])
        self.faulty("peer,nvlink,cut-pair=102", [1, 2], "no peer access")
        self.faulty("peer,cut-pair=102", [1, 2], "no peer access", cards=3)

    def test_a_slow_pair_beside_another_process_is_not_judged(self):
        self.sound("peer,bad-pair=102,busy@2", 12)

    def test_a_card_with_a_fault_of_its_own_takes_its_paths(self):
        self.faulty("peer,drop-byte@1", [1], "corruption", cards=2, status=3)
        outcome = self.faulty(f"peer,abort@1={16 << 20}", [1], "crashed", cards=3, status=1)
        self.assertEqual([(p["from"], p["to"]) for p in outcome.json["paths"]], [(2, 0), (0, 2)])

    def test_a_relay_that_is_faster(self):
        self.slots(2)
        outcome = self.node("peer,peer-efficiency=0.365", cards=2)
        self.assertEqual(self.having(outcome, "limited"), [0, 1])
        self.assertRegex(str(outcome.json["health"]), "through the host.*NCCL_P2P_DISABLE")
        self.sound("peer,peer-efficiency=0.75,efficiency=0.6", 2, cards=2)

    def test_a_third_of_the_limit_within_a_switch_or_over_nvlink(self):
        self.faulty("nvlink,peer-efficiency=0.36", [0, 1], "32% of its limit", cards=2)
        self.sound("nvlink,peer-efficiency=0.38", 2, cards=2)
        self.below_a_switch(2)
        self.faulty("peer,peer-efficiency=0.38", [0, 1], "32% of its limit", cards=2)

    def test_saved_runs_get_the_same_verdict(self):
        live = self.node("peer,cut-pair=102", "--output=r.json", cards=3, status=4)
        self.assertIn("FAIL: GPU 1", self.run_bwtest("--report", "r.json", "--check", status=4).out)
        self.assertEqual(live.out.splitlines()[-1][:12], "FAIL: GPU 1 ")


class NVLinks(Node):
    def test_a_false_figure_over_nvlink_is_invalid(self):
        outcome = self.node("nvlink,peer-efficiency=1.3", cards=2, status=3)
        self.assertEqual(findings(outcome.rows(test="peer")[0]), {"exceeds-link"})
        self.sound("nvlink,peer-efficiency=1.3,no-nvlink-calls", 2, cards=2)

    def test_fewer_links_than_an_identical_card(self):
        self.faulty("nvlink,nvlinks-up@2=7", [2], "has 7 NVLinks up, and an identical GPU has 8")
        self.sound("nvlink,nvlinks-up=7", 12)

    def test_no_link_up(self):
        self.faulty("nvlink,nvlinks-up@0=0", [0], "no NVLink is up", cards=3)
        self.sound("nvlink,nvlinks-up=0", 0, cards=2)
        self.lay_out("0000:05:00.0|10de:22a3|068000||||")
        self.faulty("nvlink,nvlinks-up=0", [0, 1], "no NVLink is up.*Fabric Manager", cards=2)
        self.sound("nvlink,nvlinks-up=0,no-nvlink-calls", 0, cards=2)
        self.sound("nvlink,nvlinks-up=0,mig", 0, cards=1)

    def test_rising_errors(self):
        self.faulty("nvlink,nvlink-replays@1=1", [1], "NVLink errors rose", cards=2)
        self.faulty("nvlink,nvlink-recoveries@1=0.3", [1], "retrained", cards=2)
        outcome = self.sound("nvlink,nvlink-replays@1=0.3", 2, cards=2)
        self.assertIn("NVLink errors rose by 1", outcome.health(1)["reason"])


class Soak(Node):
    def soak(self, script, status=0):
        script = f"{script},cards=3,peer,gen=1,width=1,memory=24"
        return self.sim(script, "--duration=3", "--peer=pairs", QUICK, "--output=r.json", status=status)

    def test_every_pair_is_loaded_both_ways(self):
        self.assertIn("Peer-to-peer soak test", self.soak("").words)
        rows = [r for r in self.run_bwtest("--report", "r.json", "--json").rows(test="soak") if "peer" in r]
        self.assertEqual(sorted(r["device"][-1] + r["peer"][-1] for r in rows), ["01", "02", "12"])
        self.assertEqual({(r["verdict"], len(r["series"]), r["checked_bytes"] > 1e8) for r in rows}, {("valid", 1, True)})

    def test_a_rare_wrong_copy(self):
        self.soak("flip-peer=40", status=3)
        outcome = self.run_bwtest("--report", "r.json", "--json", status=3)
        self.assertEqual({row["verified"] for row in outcome.rows(test="peer")}, {True})
        self.assertIn("corrupts", outcome.json["health"]["reason"])
