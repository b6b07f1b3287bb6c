"""--link-of and --judge, on the topologies in tests/links."""

import re
import shutil

from harness import SOURCE, Case, needs_simulator

CASES = SOURCE / "tests/links"


class LinkOf(Case):
    def link_of(self, topology, *args, **more):
        shutil.rmtree(self.dir / "sys")
        return self.run_bwtest("--sysfs=sys", f"--link-of={self.lay_out(topology)}", *args, **more)

    def test_every_case(self):
        paths = sorted(CASES.glob("*.case"))
        self.assertGreater(len(paths), 15)
        for path in paths:
            with self.subTest(path.name):
                link = self.link_of(path.read_text(), "--json").json["link"]
                limit = link["limit_gb_per_s"]
                answer = link["kind"] + ("" if limit is None else f" {limit:.3f}")
                self.assertEqual(answer, re.search("# expect: (.*)", path.read_text())[1])

    def test_the_drawing_marks_the_limit_and_what_is_left_out(self):
        drawn = self.link_of((CASES / "thunderbolt.case").read_text()).out
        self.assertRegex(drawn, r"0000:03:00.0 .*Gen3 x4 \(capable of Gen4 x4\)  <- limits")
        self.assertEqual(drawn.count("left out: a tunnel"), 2)
        self.assertIn("at most 3.9 GB/s per direction (upper bound)", drawn)

    def test_every_gpu(self):
        self.run_bwtest("--sysfs=sys", "--link-of=all", status=1)
        self.slots(2)
        self.assertEqual(self.run_bwtest("--sysfs=sys", "--link-of=all").out.count("Link: PCIe"), 2)
        links = self.run_bwtest("--sysfs=sys", "--link-of=all", "--json").json["links"]
        self.assertEqual(
            [l["hops"][-1]["address"] for l in links], ["0000:10:00.0", "0000:11:00.0"]
        )

    def test_an_unknown_address(self):
        self.refused("--link-of=ffff:01:00.0", "--sysfs=sys", saying="no PCI device ffff:01:00.0")

    @needs_simulator
    def test_nvml_answers_where_sysfs_does_not(self):
        link = self.link_of(
            "0000:10:00.0|10de:1eb8|030200|Unknown|0|Unknown|255", "--json", sim="gen=3"
        )
        self.assertEqual([link.json["link"][key] for key in ("source", "generation")], ["nvml", 3])

    def test_an_idle_link_refutes_only_what_it_could_never_carry(self):
        idle = f"--link-of={self.slot('2.5')}", "--sysfs=sys", "--json"
        for rate, verdict, status in (
            ("3", "plausible", 0),
            ("25", "unchecked", 0),
            ("32", "invalid", 3),
        ):
            self.assertEqual(
                self.run_bwtest(*idle, f"--judge={rate}GB/s", status=status).json["verdict"],
                verdict,
            )


class Judge(Case):
    def test_a_low_figure_is_called_low(self):
        for rate, low in (5.19, True), (5.21, False):
            args = f"--judge={rate}GB/s", "--link=gen2x16"
            self.assertEqual("but low" in self.run_bwtest(*args).out, low)
            self.assertEqual(self.run_bwtest(*args, "--json").json["low"], low)

    def test_figures_from_other_tools(self):
        outcome = self.run_bwtest("--judge=12540.5MB/s", "--link=gen2x16", status=3)
        self.assertIn("invalid: 12.5 GB/s is 156% of what the link can carry", outcome.words)
        for rate, link, verdict in [
            ("6430MB/s", "gen2x16", "plausible"),
            ("8GB/s", "gen2x16", "plausible"),
            ("8.0001GB/s", "gen2x16", "invalid"),
            ("7.46GiB/s", "gen2x16", "invalid"),
            ("380GB/s", "450GB/s", "plausible"),
            ("380GB/s", "none", "unchecked"),
        ]:
            status = 3 if verdict == "invalid" else 0
            answer = self.run_bwtest(f"--judge={rate}", f"--link={link}", "--json", status=status)
            self.assertEqual(answer.json["verdict"], verdict)
