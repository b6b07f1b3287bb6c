"""The soak, on a simulated link slow enough for its seconds to pass quickly."""

import json
import os
import pty
import signal
import subprocess
import time

from harness import BWTEST, Case, findings, needs_pocl_itself, needs_simulator

SLOW = "gen=1,width=1,memory=24"  # 0.21 GB/s per direction, in chunks of 512 KiB


@needs_simulator
class Soak(Case):
    def setUp(self):
        super().setUp()
        for card in range(4):
            self.lay_out(f"""0000:00:0{card + 3}.0|8086:a338|060400|2.5 GT/s|1|2.5 GT/s|1
                    0000:1{card}:00.0|10de:2204|030000|2.5 GT/s|1|2.5 GT/s|1""")

    def soak(self, script, seconds, *args, cards=4, **more):
        devices = "--device=" + ",".join(f"cuda:{card}" for card in range(cards))
        script = f"{script},cards=4,{SLOW}"
        return self.sim(script, f"--duration={seconds}s", devices, "--output=r.json", *args, **more)

    def saved(self, status=0):
        return self.run_bwtest("--report", "r.json", "--json", status=status)

    def test_a_sound_card(self):
        table = self.soak("", 4, cards=1)
        self.assertRegex(
            table.words,
            r"bidirectional, over time 0:04 .* [\d.]+ GB crossed without data corruption or a link error; "
            r"the worst second was (99|100)% of the median. The link is healthy.",
        )
        row = self.saved().row(test="soak", direction="bidir", verdict="valid", findings=[])
        self.assertEqual([round(point["seconds"]) for point in row["series"]], [1, 2, 3, 4])
        for part in row["parts"]:
            self.assertAlmostEqual(part["gb_per_s"] / 0.25, 0.85, delta=0.01)
        self.assertAlmostEqual(row["checked_bytes"] / 4e9 / row["gb_per_s"], 1, delta=0.05)
        self.assertEqual([row["series"][0][key] for key in ("width", "link_errors")], [1, 0])

    def test_it_gives_a_verdict_by_one_way_copies_whatever_its_own_rate(self):
        self.soak("duplex=0.5", 1, cards=1)
        outcome = self.saved()
        self.assertEqual([row["direction"] for row in outcome.rows()], ["h2d", "d2h", "bidir"])
        self.assertLess(outcome.row(test="soak")["gb_per_s"], 0.25)
        self.assertEqual(outcome.health()["state"], "healthy")
        self.soak("efficiency=0.43", 1, cards=1)
        self.assertEqual(self.saved().health()["state"], "faulty")

    def test_one_bit_in_a_thousand_transfers_on_one_card_of_four(self):
        for fault, way in ("flip-up", "h2d"), ("flip-down", "d2h"):
            table = self.soak(f"{fault}@2=1000", 6, status=3)
            self.assertIn("with 2 corrupted transfers", table.words)
            outcome = self.saved(3)
            self.assertEqual([row["wrong_transfers"] for row in outcome.rows(test="soak")], [0, 0, 2, 0])
            self.assertEqual(
                [outcome.health(card)["state"] == "faulty" for card in range(4)],
                [False, False, True, False],
            )
            event = outcome.row(device="cuda:2", test="soak")["events"][0]
            self.assertEqual(
                (event["direction"], event["offset"], event["wrong_bits"]), (way, 131072, 1)
            )
            self.assertAlmostEqual(event["seconds"], 2.4, delta=0.2)

    def test_without_kernels_the_host_checks(self):
        self.soak("no-kernels", 1, cards=1)
        for fault, way in ("flip-up", "h2d"), ("flip-down", "d2h"):
            self.soak(f"no-kernels,{fault}=200", 1, cards=1, status=3)
            self.assertEqual({e["direction"] for e in self.saved(3).row(test="soak")["events"]}, {way})

    def test_a_faulty_fill_is_not_blamed_on_the_link(self):
        self.assertIn("the fill failed", self.soak("bad-fill", 1, cards=1, status=1).words)

    def test_a_fall_in_rate_halfway(self):
        for efficiency, state in (
            (0.69, "healthy"),
            (0.67, "limited"),
            (0.43, "limited"),
            (0.42, "faulty"),
        ):
            self.soak(
                f"spell-efficiency={efficiency},from=4.1", 8, "--check", cards=1, status=(0, 4)
            )
            outcome = self.saved((0, 4))
            self.assertEqual(outcome.health()["state"], state)
        self.assertEqual(findings(outcome.row(test="soak")), {"unsteady"})
        shared = outcome.json  # the same fall, on a GPU where another row saw a process
        shared["results"][0]["findings"] = [{"id": "device-busy", "message": "another process"}]
        (self.dir / "r.json").write_text(json.dumps(shared))
        self.assertNotEqual(self.saved((0, 4)).health()["state"], "faulty")

    def test_a_dip_is_no_fall(self):
        self.soak("spell-efficiency=0.3,from=4,until=6", 8, cards=1)
        self.assertNotIn("unsteady", findings(self.saved().row(test="soak")))

    def test_a_link_that_drops_to_x8_and_returns(self):
        script = "spell-width=8,from=2.5,until=6.5,gen=1,efficiency=0.05,memory=24"
        (self.dir / "empty").mkdir()
        table = self.sim(
            script, "--sysfs=empty", "--duration=9", "--output=r.json", "--output=r.html"
        )
        self.assertRegex(
            table.words, "events R.* R.*from Gen1 x16 to Gen1 x8.*from Gen1 x8 to Gen1 x16"
        )
        self.assertEqual((self.dir / "r.html").read_text().count(">R</text>"), 2)
        self.assertEqual(self.saved().health()["causes"][0], "link-retrained")
        self.assertNotIn("unsteady", findings(self.saved().row(test="soak")))

    def test_rising_errors(self):
        table = self.soak("spell-bad-tlps=0.01,from=1.5", 3, cards=1)
        self.assertRegex(
            table.words, r"rose by \d+ \([\d.e+]+ per terabyte.* but with \d+ link errors"
        )
        self.assertEqual(self.saved().health()["causes"], ["link-errors"])

    def test_errors_that_cannot_be_counted_are_not_denied(self):
        self.assertIn("could not be counted", self.soak("no-nvml", 1, cards=1).words)

    def test_a_card_that_fails_is_reported_with_the_time_and_the_others_go_on(self):
        for fault in "hang", "abort", "sticky":
            self.soak(f"spell-{fault}@1=524288,from=2.5", 4, "--timeout=4", cards=2, status=1)
            good, bad = self.saved(1).rows(test="soak")
            self.assertEqual((good["verdict"], len(good["series"])), ("valid", 4))
            self.assertRegex(bad["reason"], "^after 0:0[12], ")
            self.assertEqual((len(bad["events"]), bad["checked_bytes"] > 0), (1, True))

    def started(self, *args, **popen):
        process = subprocess.Popen(
            [BWTEST, "--duration=7d", "--sysfs=sys", "--device=0", "--output=r.json", *args],
            env=self.environment(sim=SLOW, TERM="xterm"),
            cwd=self.dir,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen},
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        while not (self.dir / "r.json").exists():
            self.assertIsNone(process.poll())
            time.sleep(0.01)
        return process

    def test_wrong_transfers_before_a_crash_are_kept(self):
        self.soak("flip-up=500,spell-abort=524288,from=2.5", 4, cards=1, status=(1, 3))
        outcome = self.saved((1, 3))
        self.assertEqual(outcome.row(test="soak")["wrong_transfers"], 1)
        self.assertEqual(outcome.health()["causes"][:2], ["data-mismatch", "crashed"])

    def test_it_outlasts_its_timeout_and_a_kill_leaves_the_series_so_far(self):
        process = self.started("--output=r.prom", "--timeout=3")
        self.assertRegex(process.stderr.readline(), r"^cuda:0  16\d:\d\d:\d\d left .* 0 corrupted")
        process.kill()
        outcome = self.saved(1)
        self.assertEqual((outcome.json["complete"], outcome.row(test="soak")["verdict"]), (False, "valid"))
        self.assertIn("\nbwtest_soak_checked_bytes{", (self.dir / "r.prom").read_text())

    def test_ctrl_c_gives_the_full_report_and_a_terminal_a_live_line(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        process = self.started(stderr=theirs)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=100)
        self.assertIn("unproven: the run was cut short", out)
        self.assertRegex(" ".join(out.split()), "incomplete. .* crossed without data corruption")
        self.assertRegex(os.read(ours, 4096).decode(), r"167:59:59 left  0.42 GB/s  Gen1 x1")

    def test_a_long_series_is_thinned_and_keeps_its_worst_second(self):
        script = "efficiency=0.0002,spell-efficiency=0.0001,from=700,until=703"
        self.soak(script, 1500, "--size=4K", cards=1)
        series = self.saved().row(test="soak")["series"]
        self.assertEqual((len(series), round(series[-1]["seconds"])), (375, 1500))
        self.assertAlmostEqual(min(p["min_gb_per_s"] for p in series) / 1e-4, 0.5, delta=0.02)

    def test_it_is_not_in_all_and_allocates_nothing_that_migrates(self):
        self.assertEqual(
            self.sim("", "--test=all", "--size=4K", "--samples=1", "--json", status=(0, 3)).rows(
                test="soak"
            ),
            [],
        )
        self.assertNotIn(
            "managed", self.soak("hmm", 1, "--check", BWTEST_EXCLUDE="managed,fault").log
        )

    def test_a_slow_card_is_an_outlier(self):
        self.soak("efficiency@3=0.5", 1)
        survey = self.run_bwtest("--report", "r.json", "gone", "--json", status=1).json
        self.assertEqual([outlier["pci"] for outlier in survey["outliers"]], ["0000:13:00.0"])


class Elsewhere(Case):
    def test_a_bad_duration(self):
        for text in "0", "ten", "10x", "1h30", "30m1h", "0.5s", "31d", "1:30", "-5s", "5ms":
            self.refused(f"--duration={text}", saying="such as 90s")

    @needs_pocl_itself
    def test_on_two_pocl_devices(self):
        outcome = self.pocl(
            "--duration=1 sec", "--size=100003", "--json", POCL_DEVICES="pthread pthread"
        )
        self.assertEqual([row["verified"] for row in outcome.rows(test="soak")], [True, True])
        self.assertNotIn("managed", outcome.log)
