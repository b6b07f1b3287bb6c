"""Many runs of one fleet: each GPU counts once, and its older runs are its history."""

import copy
import json
import os
import random
import time

from harness import Case
from test_saved import MINIMAL

DAY = 86400


def run(host, day=0, cards=(0,), rate=55, seconds=0, uuid=None, device=None, **more):
    """A healthy run. `rate` and `device` may be dictionaries by GPU."""
    stamp = time.gmtime(1_790_000_000 + day * DAY + seconds)
    document = {"schema": 1, "complete": True, "host": host, "devices": [], "results": []}
    document["time"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", stamp)
    for card in cards:
        record = copy.deepcopy(MINIMAL["devices"][0])
        record.update(id=f"cuda:{card}", card=card, pci=f"0000:1{card}:00.0", driver_version="580")
        record.update(uuid=uuid or f"GPU-{host}-{card}", **(device or {}).get(card, {}))
        document["devices"].append(record)
        own = rate.get(card, 55) if isinstance(rate, dict) else rate
        for direction in ("h2d", "d2h") if own else ():
            row = {"device": record["id"], "direction": direction, "gb_per_s": own}
            document["results"].append({**MINIMAL["results"][0], **row, "samples_gb_per_s": [own]})
    return {**document, **more}


def spared(host, day):
    reason = {"spared": {"reason": "a process holds it", "seconds": 1, "link_errors": 0}}
    return run(host, day, rate=0, device={0: reason})


class Fleet(Case):
    def keep(self, *runs):
        (self.dir / "runs").mkdir(exist_ok=True)
        for document in runs:
            number = len(os.listdir(self.dir / "runs"))
            (self.dir / f"runs/{number}.json").write_text(json.dumps(document))

    def forget(self):
        for path in self.dir.glob("runs/*"):
            path.unlink()

    def gate(self, *args, status=0):
        return self.run_bwtest("--report", "runs", "--check", *args, status=status).out.splitlines()

    def problems(self, *runs, status=0):
        self.forget()
        self.keep(*runs)
        survey = self.run_bwtest("--report", "runs", "--json", status=status).json
        return [f"{o['host']}: {o['problem']}" for o in survey["outliers"]]


class Counting(Fleet):
    def test_twelve_weeks_of_one_node_are_eight_cards(self):
        self.keep(*[run("a", 7 * week, range(8)) for week in range(12)])
        self.assertEqual(self.gate(), ["OK: 8 GPUs healthy"])
        survey = self.run_bwtest("--report", "runs", "--json").json
        self.assertEqual((len(survey["runs"]), survey["groups"][0]["count"]), (12, 8))
        metrics = self.run_bwtest("--report", "runs", "--format=prometheus").out
        self.assertEqual(metrics.count('state="healthy"} 1'), 8)

    def test_the_newest_run_counts_in_any_order_of_files(self):
        shuffle = random.Random(1).shuffle
        for rates, status in ([10, 10, 10, 55], 0), ([55, 55, 55, 10], 4):
            for _ in range(4):
                runs = [run("a", day, rate=rate) for day, rate in enumerate(rates)]
                shuffle(runs)
                self.forget()
                self.keep(*runs)
                self.gate(status=status)

    def test_a_run_of_one_card_clears_only_that_card(self):
        self.keep(run("a", 0, range(3), {1: 10, 2: 10}), run("a", 1, [1], selection=["1"]))
        lines = self.gate(status=4)
        self.assertRegex(lines[-1], r"^FAIL: a: GPU 2 \S+ faulty")
        self.assertEqual(lines[-2], "1 GPU faulty, 2 healthy")
        self.keep(run("a", 2, [2], selection=["2"]))
        self.assertEqual(self.gate()[-1], "OK: 3 GPUs healthy")

    def test_a_spared_card_keeps_its_last_verdict(self):
        for rate, status, last in (10, 4, "FAIL: a: GPU 0"), (55, 0, "OK: 1 GPU healthy"):
            self.forget()
            self.keep(run("a", 0, rate=rate), spared("a", 1))
            self.assertIn(last, self.gate(status=status)[-1])

    def test_a_rate_whose_bytes_were_not_checked_proves_nothing(self):
        unchecked = run("a")
        unchecked["results"][0]["verified"] = False
        self.keep(unchecked)
        self.assertIn("unproven", self.gate(status=4)[-1])

    def test_a_replaced_card_no_longer_fails(self):
        self.keep(run("a", 0, rate=10, uuid="GPU-old"), run("a", 1, uuid="GPU-new"))
        self.assertEqual(self.gate()[-1], "OK: 1 GPU healthy")

    def test_a_node_that_has_lost_its_cards_fails(self):
        self.keep(run("a", 0), run("a", 1, [], complete=False))
        self.assertEqual(self.gate(status=1)[-1], "FAIL: a: no GPU was found")
        self.keep(run("a", 2))
        self.assertEqual(self.gate(), ["OK: 1 GPU healthy"])

    def test_a_moved_card_counts_once_and_its_old_slot_stays_suspect(self):
        self.keep(run("a", 0, uuid="GPU-1"), run("b", 1, uuid="GPU-1"))
        self.assertEqual(self.gate(), ["OK: 1 GPU healthy"])
        self.forget()
        self.keep(run("a", 0, rate=10, uuid="GPU-1"), run("b", 1, uuid="GPU-1"))
        self.assertIn("FAIL: a: GPU 0", self.gate(status=4)[-1])

    def test_hosts_that_share_a_uuid_at_once_have_a_card_each(self):
        self.keep(*[run(host, seconds=n, uuid="GPU-0") for n, host in enumerate("abc")])
        self.assertEqual(self.gate(), ["OK: 3 GPUs healthy"])

    def test_cards_of_one_run_that_share_a_uuid_all_count(self):
        self.keep(*[run("a", day, range(3), {0: 10}, uuid="GPU-0") for day in range(2)])
        self.assertEqual(self.gate(status=4)[-2], "1 GPU faulty, 2 healthy")

    def test_a_card_that_a_later_job_was_not_given_still_counts(self):
        hidden = [{"pci": "0000:11:00.0", "reason": "a variable hides it", "hidden": True}]
        self.keep(run("a", 0, range(2), {1: 10}), run("a", 1, unseen=hidden))
        self.assertEqual(self.gate(status=4)[-2], "1 GPU faulty, 1 healthy")

    def test_a_run_that_was_cut_short_is_made_up_for(self):
        self.keep(run("a", 0, complete=False), spared("a", 1))
        self.assertNotIn("incomplete", self.run_bwtest("--report", "runs").words)

    def test_a_fleet_with_no_result_at_all(self):
        self.keep()
        self.assertIn("2 hosts: a (no result), b", self.gate("--expect-hosts=a,b", status=1)[-1])

    def test_the_tasks_of_one_job_do_not_outdate_each_other(self):
        self.keep(run("a", cards=[0], rate=10, rank=0), run("a", cards=[1], seconds=5, rank=1))
        self.assertEqual(self.gate(status=4)[-2], "1 GPU faulty, 1 healthy")

    def test_a_report_in_its_own_folder_changes_nothing(self):
        self.keep(run("a"), run("b"))
        (self.dir / "runs/bad.json").write_text("{")
        save = "--report", "runs", "--output=runs/all.json"
        self.run_bwtest(*save, "--expect-hosts=c", status=1)
        (self.dir / "runs/bad.json").unlink()
        for _ in range(2):
            self.assertEqual(len(self.run_bwtest("--report", "runs", "--json").json["runs"]), 2)
            self.run_bwtest(*save)
        self.refused("--report", "runs", "--format=csv", "--output=runs/0.json", saying="overwritten")

    def test_a_pipe_in_the_folder_is_named_and_not_waited_for(self):
        self.keep(run("a"))
        os.mkfifo(self.dir / "runs/pipe.json")
        self.assertEqual(self.gate(status=1)[-1], "FAIL: runs/pipe.json: it is not a regular file")


class Trends(Fleet):
    def weeks(self, *rates):
        return self.problems(*[run("a", 7 * week, rate=rate) for week, rate in enumerate(rates)])

    def test_a_fall_beside_noise_that_is_as_large(self):
        fallen = ["a: its bandwidth to the device has fallen by 13%, from 55.0 to 48.0 GB/s"]
        self.assertEqual(self.weeks(55, 55, 55, 48), fallen)
        self.assertIn("has fallen", self.weeks(*range(56, 44, -1))[0])
        self.assertEqual(self.weeks(55, 48, 56, 49, 55, 48), [])
        self.assertEqual(self.weeks(55, 55, 53), [])
        self.assertEqual(self.weeks(48, 48, 55), [])

    def test_a_rate_beside_another_process_has_not_fallen(self):
        busy = run("a", 1, rate=40)
        for row in busy["results"]:
            row["findings"] = [{"id": "device-busy", "message": "another process"}]
        self.assertEqual(self.problems(run("a"), busy), [])

    def test_it_follows_a_card_to_another_host(self):
        (problem,) = self.problems(run("a", 0, uuid="GPU-1"), run("b", 1, rate=45, uuid="GPU-1"))
        self.assertRegex(problem, "^b: .* fallen by 18%.*, and it was in a$")

    def totals(self, name, *totals, key="error_counters"):
        def counters(total):
            return {0: {key: [{"name": name, "before": total, "after": total}]}}

        return self.problems(*[run("a", day, device=counters(n)) for day, n in enumerate(totals)])

    def test_totals_that_keep_growing_beside_those_that_do_not(self):
        self.assertEqual(
            self.totals("replays", 0, 10, 50, 200),
            ["a: its link error total 'replays' keeps growing, by 200 in 3 runs"],
        )
        self.assertIn("ECC", self.totals("corrected", 5, 9, 20, key="ecc_counters")[0])
        self.assertIn("by 70", self.totals("replays", 100, 150, 20)[0])  # across a boot
        for totals in [900] * 4, [0, 0, 0, 900], [0, 1, 2, 2], [0, 9, 90, 90, 90, 90], [9, 0, 0]:
            self.assertEqual(self.totals("replays", *totals), [])
        self.assertEqual(self.totals("recoveries", 0, 10, 50, 200), [])

    def test_a_short_check_does_not_hide_a_failed_soak(self):
        def soak(day, **row):
            document = run("a", day)
            document["results"].append({**document["results"][0], "test": "soak", **row})
            return document

        wrong = [{"id": "data-mismatch", "message": "corrupted data"}]
        failed = soak(0, verdict="invalid", verified=False, findings=wrong)
        self.assertEqual(self.problems(failed, run("a", 1), status=3), ["a: INVALID"])
        self.assertEqual(self.problems(failed, soak(1), run("a", 2)), [])

    def test_fewer_cards_than_before(self):
        self.assertEqual(
            self.problems(run("a", 0, range(2)), run("a", 1)), ["a: it has 1 GPU, and had 2 before"]
        )

    def test_a_host_that_has_fallen_silent(self):
        others = [run(host, 30) for host in "bcd"]
        self.assertRegex(self.problems(run("a", 0), *others)[0], "^a: .*30 days before most")
        self.assertEqual(self.problems(run("a", 29), *others), [])

    def test_a_driver_or_vbios_unlike_the_others(self):
        def node(host, **card):
            sound = {"board": {"vbios": "96.00"}}
            return run(host, cards=range(2), device={0: sound, 1: {**sound, **card}})

        old = run("d", cards=range(2))
        for device in old["devices"]:
            device["driver_version"] = "570"
        self.assertEqual(
            self.problems(node("a"), node("b"), node("c", board={"vbios": "95.00"}), old),
            [
                "c: its VBIOS is 95.00, and most GPUs of its model have 96.00",
                "d: its driver is 570, and most GPUs of its model have 580",
            ],
        )
        self.assertEqual(self.problems(node("a"), old), [])


class Gate(Fleet):
    def test_only_what_is_wrong_is_printed_worst_first(self):
        odd = {3: {"rate": 45}, 5: {"cards": range(7)}, 9: {"rate": {2: 10}}}
        self.keep(*[run(f"gpu{n:02}", **{"cards": range(8), **odd.get(n, {})}) for n in range(1, 40)])
        lines = self.gate("--expect-cards=8", "--expect-hosts=gpu[01-40]", status=4)
        self.assertEqual([line[:5] for line in lines[:-2] if line.startswith("gpu")], ["gpu09", "gpu05", "gpu40"] * 2 + ["gpu03"] * 8)
        self.assertEqual(
            lines[-1],
            "FAIL: 3 hosts: gpu09 (faulty), gpu05 (GPU missing), gpu40 (no result); warnings: gpu03",
        )
        self.assertRegex(self.gate(status=4)[-1], "^FAIL: gpu09: GPU 2 .*; warnings: gpu05, gpu03$")

    def test_many_names_are_counted(self):
        self.keep(run("gpu001"))
        last = self.gate("--expect-hosts=gpu[001-200]", status=4)[-1]
        self.assertRegex(last, r"^FAIL: 199 hosts: gpu002, gpu003, .* and \d+ more$")
        self.assertLessEqual(len(last), 100)

    def missing(self, hosts):
        outcome = self.run_bwtest("--report", "runs", "--json", f"--expect-hosts={hosts}", status=(0, 4))
        self.assertEqual(outcome.status, 4 * bool(outcome.json["missing_hosts"]))
        return outcome.json["missing_hosts"]

    def test_lists_of_hosts(self):
        self.keep(run("GPU01.example.org"), run("r1n2"))
        (self.dir / "hosts").write_text("\ufeff# racks\r\ngpu[01,09-10]\r\n\r\nr1n2 login # ours")
        self.assertEqual(self.missing("@hosts"), ["gpu09", "gpu10", "login"])
        self.assertEqual(self.missing("r[1-2]n[2-3],r2n2"), ["r1n3", "r2n2", "r2n3"])
        self.assertEqual(self.missing("gpu01,r1n2.example.org"), [])
        self.assertEqual(self.missing("gpu01.example.com,gpu1"), ["gpu01.example.com", "gpu1"])
        for bad in "a[", "a]", "a[]", "a[2-1]", "a[1-2-3]", "a[x]", "a[0-999999]", ",", "@none", "@.":
            self.refused("--report", "runs", f"--expect-hosts={bad}", saying="--expect-hosts")
        self.refused("--expect-hosts=a", saying="needs --report")

    def test_a_missing_host_is_in_every_output_and_stays_in_a_saved_one(self):
        self.keep(run("a"))
        outputs = [f"--output=out.{kind}" for kind in ("json", "prom", "html")]
        table = self.run_bwtest("--report", "runs", "--expect-hosts=a,b", *outputs, status=4).words
        self.assertIn("b: it gave no result", table)
        self.assertRegex((self.dir / "out.prom").read_text(), 'missing_host{.*host="b"} 1')
        self.assertIn("1 host gave no result", (self.dir / "out.html").read_text())
        again = self.run_bwtest("--report", "out.json", "--check", status=4).out
        self.assertEqual(again.splitlines()[-1], "FAIL: b: it gave no result")


class Baseline(Fleet):
    def compare(self, document, status):
        (self.dir / "new.json").write_text(json.dumps(document))
        return self.run_bwtest("--report", "new.json", "--baseline=runs", "--json", status=status).json

    def test_each_card_is_held_against_the_median_of_its_own_past(self):
        self.keep(*[run("a", day, rate=rate) for day, rate in enumerate([40, 60, 41])], run("b"))
        self.keep(run("a", 9, rate=60), run("a", 10, rate=60))  # these came later
        self.assertEqual(self.compare(run("a", 5, rate=40), 0)["results"][0]["baseline_gb_per_s"], 41)
        self.assertIn("below the baseline's 55", self.compare(run("b", 5, rate=40), 4)["failed_checks"][0])
        self.compare(run("c", 5, rate=40, uuid="GPU-a-0"), 0)
        self.assertIn("no earlier run of it", self.compare(run("c", 5), 4)["failed_checks"][0])

    def test_a_folder_is_its_own_baseline(self):
        self.keep(run("a", 0, range(2)), run("a", 1, range(2)))
        self.gate("--baseline=runs")
        self.keep(run("a", 2, range(2), {1: 45}))
        self.assertIn("FAIL: a: cuda:1", self.gate("--baseline=runs", status=4)[-1])
        self.keep(run("a", 3), run("a", 4))
        self.assertIn("and is gone", self.gate("--baseline=runs", status=4)[-1])
