"""Input as people bring it: typed values, options that do not apply, and saved runs in bulk."""

import json
import resource

from harness import FORMAT_1, Case, needs_simulator, unsanitized

LINKS = {
    "PCIe 4.0 x16": (4, 16),
    "Gen4 x16": (4, 16),
    "x16 Gen4": (4, 16),
    "8GT/s x16": (3, 16),
    "Speed 16GT/s, Width x8": (4, 8),
    "GEN 3@16x": (3, 16),
    "LnkSta: Speed 2.5GT/s (downgraded), Width x4 (ok)": (1, 4),
    "PCI-E x16 3.0": (3, 16),
    "32.0 GT/s PCIe x1": (5, 1),
    "4.0 x16": (4, 16),
    "4x16": (4, 16),
    "3.0x8": (3, 8),
    "x8 5.0": (5, 8),
    "16x 4.0": (4, 16),
    "4 x 16": (4, 16),
    "4, 16": (4, 16),
    "16.0 GT/s PCIe 8": (4, 8),
    "PCI Express® Gen 4, 16 lanes": (4, 16),
    "PCIe x16 4.0 @ x8 1.1": (1, 8),
    "LnkCap:\tPort #0, Speed 32GT/s, Width x16, ASPM L1, Exit Latency L1 <4us": (5, 16),
}
RATES = {
    "20.25 GBPS": 20.25,
    "25GBps": 25,
    "12.3 GB/sec": 12.3,
    "12,5 GB/s": 12.5,
    "0,125 GB/s": 0.125,
    "12,150.7 MB/s": 12.1507,
    "12.150,7 MB/s": 12.1507,
    "1,215,000 kB/s": 1.215,
    "4.8TB/s": 4800,
    "25 gigabytes per second": 25,
    "1 gibibyte/second": 1.073741824,
    "12.5 GBytes/sec": 12.5,
    "900 MB per sec ": 0.9,
    "12 150 MB/s": 12.15,
    "12\u202f150,7\u00a0MB/s": 12.1507,
    "1'215'000 kB/s": 1.215,
}


class Typed(Case):
    def judged(self, *args, status=0):
        return self.run_bwtest(*args, "--json", status=status).json

    def test_links(self):
        for text, expected in LINKS.items():
            link = self.judged(f"--link={text}", "--judge=0.1GB/s")["link"]
            self.assertEqual((link["generation"], link["width"]), expected, text)
        for text in "16x16", "16", "2.5 x16", "4 16 8", "gen4", "gen4x16x8", "gen4.5x16", "9GT/s x16", "gen4x16 junk":
            self.refused(f"--link={text}", "--judge=1GB/s", saying="gen4x16")

    def test_rates(self):
        for text, expected in RATES.items():
            self.assertAlmostEqual(
                self.judged("--link=none", f"--judge={text}")["gb_per_s"], expected, places=4, msg=text
            )
        for text, saying in [
            ("12,150 MB/s", "thousands or decimals"),
            ("126 Gbps", "bits"),
            ("126 gbps", "bits"),
            ("126 Gbit/s", "bits"),
            ("126 gigabits per second", "bits"),
            ("12 15 GB/s", "a rate above zero"),
            ("1,2,3 GB/s", "a rate above zero"),
        ]:
            self.refused("--link=none", f"--judge={text}", saying=saying)

    def test_addresses(self):
        self.slot()
        for text in [
            "00000000:10:00",
            "0000:10:00",
            "10:00",
            "10:00.0 VGA compatible controller: NVIDIA Corporation GA102",
            "(PCI:0000:10:00):",
            "0000:10:00.0:",
            "pci@0000:10:00.0",
            "pci_0000_10_00_0",
            "/sys/bus/pci/devices/0000:10:00.0",
        ]:
            self.assertIn("0000:10:00.0", self.run_bwtest("--sysfs=sys", f"--link-of={text}").out)
        for text in "PCI:16:0:0", "1:0", "10":
            self.refused("--sysfs=sys", f"--link-of={text}", saying="a PCI address such as")

    def test_judge_heeds_the_direction(self):
        args = "--link=gen4x16", "--judge=50GB/s"
        self.judged(*args, "--htod", status=3)
        self.assertIn("79%", self.run_bwtest(*args, "--direction=bidir").words)
        self.judged("--link=gen4x16", "--judge=64GB/s", "--direction=bidir", status=3)
        self.refused(*args, "--dtod", saying="does not cross the link")


class Scope(Case):
    def test_report_refuses_what_looks_like_a_filter(self):
        for option in "--device=99", "--backend=cuda", "--test=peer", "--htod", "--size=1M":
            self.refused("--report", FORMAT_1, option, saying="shows saved results whole")

    @needs_simulator
    def test_an_option_without_effect_is_warned_of(self):
        for args in [
            ("--list", "--samples=3"),
            ("--link=none", "--judge=1GB/s", "--memory=pinned"),
            ("--duration=1s", "--size=4K", "--memory=pageable"),
            ("--size=4K", "--streams=2"),
            ("--size=4K", "--threads=2"),
        ]:
            name = args[-1].split("=")[0]
            self.assertIn(f"warning: {name} has no effect", self.sim("", *args).err)
        self.assertEqual(self.sim("", "--size=4K", "--access=staged", "--threads=2").err, "")


class Sizes(Case):
    @needs_simulator
    def test_a_sweep_stops_at_what_fits(self):
        args = "--mode=shmoo", "--memory=pinned", "--htod", "--samples=1", "--json"
        outcome = self.sim("memory=96", *args)
        self.assertEqual(max(row["bytes"] for row in outcome.rows()), 24 << 20)
        self.assertIn("the sweep stops at 24 MiB", outcome.json["notes"][0])

    @needs_simulator
    @unsanitized
    def test_the_default_size_fits_the_address_space(self):
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (800 << 20,) * 2)}
        args = "--memory=pinned", "--direction=bidir", "--samples=1", "--json"
        self.assertLess(self.sim("memory=8192", *args, options=limit).row()["bytes"], 256 << 20)


class Bulk(Case):
    def setUp(self):
        super().setUp()
        self.runs = [{**json.loads(FORMAT_1.read_text()), "host": f"node{n}"} for n in range(3)]
        self.status = self.run_bwtest("--report", FORMAT_1, status=(0, 1, 3, 4)).status

    def hosts(self, *names, status=None):
        outcome = self.run_bwtest("--report", *names, "--json", status=status or self.status)
        return [run["host"] for run in outcome.json["runs"]]

    def test_several_runs_in_one_file(self):
        pretty = [json.dumps(run, indent=1) for run in self.runs]
        mixed = list(enumerate(zip(*(text.splitlines() for text in pretty))))
        for text in [
            "".join(pretty),
            "\n".join(map(json.dumps, self.runs)),
            json.dumps(self.runs),
            "srun: job 7 queued\n 1: bwtest: a warning\n"
            + "".join(f"{n:2}: {line}\n" for _, lines in mixed for n, line in enumerate(lines)),
            "".join(f"[1,{n}]<stdout>:{json.dumps(run)}\n" for n, run in enumerate(self.runs)),
        ]:
            (self.dir / "all").write_text(text)
            self.assertEqual(self.hosts("all"), ["node0", "node1", "node2"])

    def test_one_bad_run_loses_no_other_and_never_passes(self):
        first, second, third = map(json.dumps, self.runs)
        for text in (
            f"{first}\n{{}}\n{second}",
            f"{first}{second}{third[:99]}",
            f"[{first},{second}",
        ):
            (self.dir / "all").write_text(text)
            self.assertEqual(self.hosts("all", status=(1, 3)), ["node0", "node1"])

    def test_a_folder_and_a_file_named_twice(self):
        (self.dir / "runs").mkdir()
        for run in self.runs:
            (self.dir / f"runs/{run['host']}.json").write_text(json.dumps(run))
        (self.dir / "runs/notes.txt").write_text("no result")
        self.assertEqual(self.hosts("./runs/node1.json", "runs"), ["node1", "node0", "node2"])
        self.run_bwtest("--report", "runs", "--output=runs/node0.json")
        self.assertEqual(sorted(self.hosts("runs/node0.json")), ["node0", "node1", "node2"])

    @unsanitized
    def test_lack_of_memory_is_called_that(self):
        (self.dir / "big").write_text(json.dumps({"schema": 1, "results": [{"a": 1}] * 1000000}))
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (128 << 20,) * 2)}
        self.refused("--report", "big", saying="too little memory", status=1, options=limit)
