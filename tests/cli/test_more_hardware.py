"""Fabrics, external GPUs and mining boards. Each rule also gets the most similar machine that must keep its verdict."""

from harness import GUEST, SIMULATOR, TWIN, Live, findings

LINK = "16.0 GT/s|16|16.0 GT/s|16"


def enclosure(speed):
    return f"""0000:00:07.0|8086:7ec4|060400|2.5 GT/s|4|2.5 GT/s|4
               0000:02:00.0|8086:5786|060400|2.5 GT/s|4|2.5 GT/s|4|removable
               0000:03:00.0|8086:5786|060400|{speed} GT/s|4|16.0 GT/s|4|removable
               0000:10:00.0|10de:2b85|030000|{speed} GT/s|4|32.0 GT/s|16|removable"""


class Hardware(Live):
    def board(self, model, count=1, link=LINK, first=0):
        for card in range(first, count):
            now = link.rsplit("|", 2)[0]
            self.lay_out(f"0000:00:{card + 3:02x}.0|8086:a338|060400|{now}|16.0 GT/s|16\n0000:1{card}:00.0|10de:{model}|030200|{link}")

    def states(self, script, *args, status=0):
        outcome = self.sim(script, "--check", "--json", *args, status=status)
        return [device["health"]["state"] for device in outcome.json["devices"]]


class Fabrics(Hardware):
    def test_gpus_on_a_switch_must_have_peer_access(self):
        self.board("2330", 2)
        self.assertEqual(self.states("cards=2,hgx"), ["healthy"] * 2)
        self.assertEqual(self.states("cards=2"), ["healthy"] * 2)
        self.assertIn("faulty", self.states("cards=2,hgx,cut-pair=1", status=4))
        self.assertIn("faulty", self.states("cards=2,hgx,cut-pair=1,confidential", status=4))
        self.assertNotIn("faulty", self.states("cards=2,hgx,cut-pair=1,empty-mig", status=(0, 4)))
        self.put(*GUEST)
        self.assertIn("faulty", self.states("cards=2,hgx,cut-pair=1", status=4))

    def test_the_fabrics_state_chooses_the_advice(self):
        self.board("2330", 2)
        in_progress, unknown = (self.sim(f"cards=2,hgx,cut-pair=1,fabric={state}", "--check", status=4).words for state in (2, 0))
        self.assertIn("partition", in_progress)
        self.assertNotIn("partition", unknown)
        self.assertEqual(self.states("cards=2,hgx,fabric=3"), ["healthy"] * 2)

    def test_the_links_that_are_due(self):
        for model, without_links in ("3182", "faulty"), ("2901", "faulty"), ("2329", "healthy"):
            self.board(model)
            self.check("hgx", "healthy", "")
            self.check("hgx,nvlinks-up=12", "faulty", "12 NVLinks up")
            self.check("hgx,nvlinks-up=0", without_links, "")
        self.board("3182")
        self.put(*GUEST)
        self.check("hgx,nvlinks-up=12", "healthy", "")

    def test_c2c_gpus_need_their_links_only_if_one_reaches_a_switch(self):
        self.check("c2c,hgx", "healthy", "")
        self.check("c2c,hgx,nvlinks-up=12", "faulty", "12 NVLinks up")
        self.check("c2c", "healthy", "")
        self.assertEqual(self.states("cards=2,c2c,bridges"), ["healthy"] * 2)


class Slots(Hardware):
    def test_a_downtrained_link_behind_a_tunnel(self):
        self.lay_out(enclosure("2.5"))
        self.check("gen=1,width=4,efficiency=0.61", "faulty", "Gen1 x4")
        self.assertNotIn("faulty", self.states("gen=1,width=4,efficiency=0.7", "--expect-link=gen1x4"))
        self.lay_out(enclosure("8.0"))
        self.assertNotIn("faulty", self.states("gen=3,width=4,efficiency=0.7"))

    def test_a_mining_board_is_wired_x4(self):
        narrow = "2.5 GT/s|4|2.5 GT/s|16"
        self.board("20c2", link=narrow)
        self.assertNotIn("advice", self.check("gen=1,width=4", "healthy", "").health())
        self.board("20b0", link=narrow)
        self.check("gen=1,width=4", "faulty", "x4")
        self.board("20c2", link="2.5 GT/s|1|2.5 GT/s|16")
        self.check("gen=1,width=1", "faulty", "x1")
        self.board("20c2", link=narrow)
        self.board("20c2", 2, "2.5 GT/s|16|2.5 GT/s|16", first=1)
        self.assertEqual(self.states("cards=2,gen=1,width@0=4"), ["healthy"] * 2)

    def test_a_module_gets_advice_for_a_server(self):
        for model, desktop in ("2330", False), ("2204", True):
            self.board(model, link="16.0 GT/s|8|16.0 GT/s|16")
            self.assertEqual("M.2" in self.check("width=8", "faulty", "x8").health()["advice"], desktop)

    def test_the_host_is_not_blamed_beside_faster_gpus(self):
        self.slots(3)
        self.assertNotIn("host is the limit", self.sim("cards=3,efficiency@1=0.55", "--check", "--json").out)
        self.assertIn("faster", self.sim("cards=3,efficiency@1=0.55", "--check", "--json").out)
        self.assertNotIn("faster", self.sim("cards=3,efficiency=0.55", "--check", "--json").out)

    def test_what_people_measure_through_a_tunnel(self):
        def judge(rate, *link):
            answer = self.run_bwtest(f"--judge={rate}", *link, "--json", status=(0, 3, 4)).json
            return "low" if answer["low"] else answer["verdict"]

        for rate, link, verdict in [
            ("3667MiB/s", "usb4", "plausible"),
            ("2.8GB/s", "tb4", "plausible"),
            ("5.7GB/s", "tb5", "plausible"),
            ("1.4GB/s", "tb3", "low"),
            ("5.7GB/s", "tb4", "invalid"),
        ]:
            self.assertEqual(judge(rate, f"--link={link}"), verdict)
        address = self.lay_out(enclosure("16.0"))
        self.assertEqual(judge("1.5GB/s", f"--link-of={address}", "--sysfs=sys"), "plausible")

    def test_newer_xids_are_known(self):
        self.slots(1)
        for xid in 176, 182:
            self.check(f"xid={xid}", "faulty", f"Xid {xid}")


class CopyEngines(Hardware):
    def untuned(self, script, *args, **more):
        env = {"BWTEST_TWIN_OF": str(SIMULATOR), "BWTEST_BACKEND_PATH": str(TWIN.parent)}
        env.update(BWTEST_TWIN_UNTUNED="1", BWTEST_TWIN_SAME_CARD="1")
        return self.run_bwtest("--backend=twin", "--sysfs=sys", "--json", *args, sim=script, **env, **more)

    def test_a_slow_copy_engine_condemns_no_link_that_a_kernel_fills(self):
        self.slots(1)
        outcome = self.untuned("copy-engine=0.3", "--check")
        self.assertEqual(outcome.health()["state"], "healthy")
        (self.dir / "r.json").write_text(outcome.out)
        self.run_bwtest("--report", "r.json", "--check")
        self.assertEqual(self.untuned("efficiency=0.25,kernel-efficiency=0.25", "--check", status=4).health()["state"], "faulty")
        self.check("copy-engine=0.3", "faulty", "slow")  # CUDA's copies are known to fill a link

    def test_the_soak_test_takes_the_faster_of_copy_and_kernel(self):
        self.slot("2.5")
        soak = "--test=soak", "--duration=1"
        for script, method in ("copy-engine=0.3", "kernel"), ("copy-engine=1.1", "copy"):
            (row,) = self.untuned(f"gen=1,{script}", *soak).rows(test="soak")
            self.assertEqual((row["method"], row["verified"]), (method, True))
        (row,) = self.untuned("gen=1,copy-engine=0.3,bad-large-copy", *soak, status=3).rows(test="soak")
        self.assertIn("data-mismatch", findings(row))
