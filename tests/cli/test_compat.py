"""The drop-in modes, driven as their real callers drive them."""

from harness import BWTEST, Case, needs_pocl, needs_simulator

FAST = "samples=1", "sysfs=sys"


class Legacy(Case):
    card = "memory=192"

    def link(self, name):
        (self.dir / name).symlink_to(BWTEST)
        return self.dir / name


@needs_simulator
class BandwidthTest(Legacy):
    card = "memory=192"

    def run_old(self, words, script="", **more):
        return self.run_bwtest("--compat=bandwidthTest", *words.split(), *FAST, sim=script, **more)

    def test_the_default_output_through_a_link(self):
        block = " {} Bandwidth, 1 Device(s)\n PINNED Memory Transfers\n"
        block += "   Transfer Size (Bytes)\tBandwidth(GB/s)\n   32000000\t\t\t{}\n\n"
        self.assertEqual(
            self.run_bwtest(*FAST, program=self.link("bandwidthTest"), sim="").out,
            " Device 0: Simulated GPU\n Quick Mode\n\n"
            + block.format("Host to Device", 26.7)
            + block.format("Device to Host", 26.7)
            + block.format("Device to Device", 392.6)  # 160 us and 3 us to start, counted twice
            + "Result = PASS\n",
        )

    def test_as_superbench_runs_it(self):
        out = self.run_old("--htod mode=shmoo memory=pinned --csv").out
        lines = [
            line for line in out.splitlines() if any(tag in line for tag in ("H2D", "D2H", "D2D"))
        ]
        self.assertEqual(len(lines), 81)
        self.assertEqual(
            lines[-1],
            "bandwidthTest-H2D-Pinned, Bandwidth = 26.7 GB/s, Time = 0.00254 s, Size = 68000000 bytes, NumDevsUsed = 1",
        )
        self.assertTrue(out.endswith("Result = PASS\n"))

    def test_all_devices_are_added(self):
        words = self.run_old("--device=all ---DTOH", "cards=2").out.split()
        self.assertEqual(words[words.index("32000000") + 1], "53.4")

    def test_a_range_and_the_fourth_tab(self):
        out = self.run_old("-mode=range start=5000 end=10000 increment=5000 htod cputiming").out
        self.assertRegex(out, r"\n   5000\t{4}\d+\.\d\n   10000\t{3}\d+\.\d\n")

    def test_the_tags(self):
        for words, tag in (
            ("wc htod", "H2D-Pinned-WriteCombined,"),
            ("memory=pageable dtoh", "D2H-Paged,"),
            ("dtod", "D2D,"),
        ):
            self.assertIn(f"\nbandwidthTest-{tag}", self.run_old(f"csv {words}").out)

    def test_a_false_or_missing_figure_fails_and_is_not_printed(self):
        for words, script in (
            ("link=gen2x16", ""),
            ("", "drop-byte"),
            ("", "no-driver"),
            ("", "memory=16"),
        ):
            outcome = self.run_old(f"htod {words}", script, status=1)
            self.assertTrue(outcome.out.endswith("Result = FAIL\n"))
            self.assertNotIn("32000000", outcome.out)
            self.assertNotEqual(outcome.err, "")

    def test_mistakes_are_not_ignored(self):
        for word, saying in (
            ("device=5", "no device"),
            ("--hotd", "unknown option"),
            ("access=mapped", "expected direct"),
        ):
            outcome = self.run_bwtest("--compat=bandwidthTest", word, status=2, sim="")
            self.assertIn(saying, outcome.err)


@needs_pocl
class OclBandwidthTest(Legacy):
    card = "memory=192"

    def test_mapped_access_through_a_link(self):
        words = "-memory=pinned", "--access=mapped", "--noprompt", "--qatest"
        out = self.run_bwtest(*words, *FAST, program=self.link("oclBandwidthTest"), shim="").out
        self.assertRegex(
            out,
            r"\nHost to Device Bandwidth, 1 Device\(s\), Pinned memory, mapped access\n"
            r"   Transfer Size \(Bytes\)\tBandwidth\(MB/s\)\n   33554432\t\t\t\d+\.\d\n",
        )
        self.assertEqual((out.count("33554432"), out.splitlines()[-1]), (3, "PASSED"))

    def test_the_shmoo_in_csv(self):
        words = "--compat=oclBandwidthTest", "--csv", "--dtoh", "--mode=shmoo", "--output=r.json"
        lines = [
            line
            for line in self.run_bwtest(*words, *FAST, shim="").out.splitlines()
            if "D2H" in line
        ]
        last = self.run_bwtest("--report", "r.json", "--json").rows()[-1]
        self.assertEqual(len(lines), 81)
        self.assertRegex(
            lines[-1],
            r"^oclBandwidthTest-D2H-Paged-Direct, .* MB/s, .* 67186688 Bytes, NumDevsUsed = 1$",
        )
        self.assertAlmostEqual(
            float(lines[-1].split()[3]) * 2**20 / 1e9 / last["gb_per_s"], 1, places=3
        )

    def test_another_backend_under_the_cuda_tool(self):
        words = "--compat=bandwidthTest", "--backend=opencl", "--htod"
        self.assertIn("Result = PASS", self.run_bwtest(*words, *FAST, shim="").out)

    def test_an_invalid_figure(self):
        words = "--compat=oclBandwidthTest", "--htod", "--link=1KB/s"
        outcome = self.run_bwtest(*words, shim="", status=1)
        self.assertTrue(outcome.out.endswith("FAILED\n"))
        self.assertIn("exceeds-link", outcome.err)


@needs_simulator
class Callers(Case):
    card = "memory=192"

    def test_the_demo_suites_build(self):
        (self.dir / "demo_suite").mkdir()
        link = self.dir / "demo_suite/bandwidthTest"
        link.symlink_to(BWTEST)
        lines = self.run_bwtest("--device=all", program=link, sim="").out.splitlines()
        heading = next(i for i, line in enumerate(lines) if "Host to Device" in line)
        self.assertIn("Bandwidth(MB/s)", lines[heading + 2])
        size, rate = lines[heading + 3].split()
        self.assertEqual(size, "33554432")
        self.assertAlmostEqual(float(rate) * 1024000 / 1e9, 26.72, delta=0.02)
        found = self.run_bwtest("--csv", "--htod", program=link.name, sim="", PATH=str(link.parent))
        self.assertRegex(
            found.out,
            r"bandwidthTest-H2D-Pinned, Bandwidth = 260\d\d.\d MB/s, Time = 0.00123 s, Size = 33554432 bytes",
        )

    def test_every_failure_says_error_and_no_success_does(self):
        for script, args, status in [
            ("drop-byte", [], 1),
            ("no-driver", [], 1),
            ("", ["--exclude=pinned"], 1),
            ("", ["--device=7"], 2),
            ("", ["--output=/nonexistent/x"], 1),
            ("", [], 0),
            ("replays", ["/var/log/Errors"], 0),
        ]:
            outcome = self.sim(script, "--compat=bandwidthTest", *args, status=status)
            self.assertEqual("error" in (outcome.out + outcome.err).lower(), status != 0)
        self.assertIn("link-faults", outcome.err)

    def test_a_stray_word_and_findings_go_to_standard_error(self):
        outcome = self.sim("efficiency=0.4", "--compat=bandwidthTest", "--htod", "/var/log/x")
        self.assertRegex(outcome.err, "warning: '/var/log/x' is not an option.*\n.*slow: ")
        self.assertIn("Result = PASS", outcome.out)
