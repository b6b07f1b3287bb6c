"""Only evidence clears a fault: each way to lose one, and each way out."""

import json
import random
import re
import time

from harness import needs_simulator
from test_history import Fleet, run, spared

WRONG = {"verdict": "invalid", "verified": False, "findings": [{"id": "data-mismatch", "message": "wrong"}]}


def with_rows(document, **changes):
    for row in document["results"]:
        row.update(changes)
    return document


def with_xid(day, **more):
    return run("a", day, device={0: {"xids": [{"xid": 79}]}}, **more)


class Rows(Fleet):
    def test_a_row_that_no_later_one_repeats_is_in_every_output(self):
        self.keep(run("a"), with_rows(run("a", 1), test="latency", bytes=4, gb_per_s=0.001))
        self.assertRegex(self.run_bwtest("--report", "runs").words, "pinned copy h2d 256 MiB.*latency")
        rates = re.findall("^bwtest_bandwidth.*", self.run_bwtest("--report", "runs", "--format=prometheus").out, re.M)
        self.assertEqual(len(rates), 4)
        self.assertEqual(sum('run="1"' in line for line in rates), 2)
        self.assertEqual(len(self.run_bwtest("--report", "runs", "--format=csv").out.splitlines()), 5)

    def test_wrong_bytes_stand_until_as_large_a_copy_is_right(self):
        self.keep(with_rows(run("a"), **WRONG), with_rows(run("a", 1), bytes=1 << 20))
        self.assertEqual(self.run_bwtest("--report", "runs", "--json", status=3).json["problems"][0]["file"], "runs/0.json")
        self.keep(with_rows(run("a", 2), bytes=1 << 30))
        self.assertEqual(self.gate()[-1], "OK: 1 GPU healthy")

    def test_a_soak_is_cleared_only_by_one_as_long(self):
        def soak(day, seconds, **row):
            document = run("a", day)
            series = [{"seconds": seconds, "span_seconds": 1, "gb_per_s": 90}]
            document["results"].append({**document["results"][0], "test": "soak", "series": series, **row})
            return document

        self.keep(soak(0, 600, **WRONG), soak(1, 599))
        self.gate(status=3)
        self.keep(soak(2, 600))
        self.gate()

    def test_ranks_that_measure_one_card_in_the_same_second_count_once(self):
        self.keep(*[run("a", rank=rank) for rank in range(3)])
        self.assertEqual([group["count"] for group in self.run_bwtest("--report", "runs", "--json").json["groups"]], [1, 1])

    def test_each_card_has_one_state_in_the_metrics(self):
        self.keep(with_xid(0), spared("a", 1), with_rows(run("a", 2), bytes=1 << 20))
        metrics = self.run_bwtest("--report", "runs", "--format=prometheus").out
        self.assertEqual(re.findall('^bwtest_health.*state="(\\w+)"} 1', metrics, re.M), ["faulty"])

    def test_the_programs_of_several_ranks_are_each_shown(self):
        program = {"framework": "CUDA", "command": ["train"], "seconds": 1, "exit_status": 0}
        self.keep(*[run("a", seconds=400 * rank, rate=0, rank=rank, program=program) for rank in range(3)])
        words = self.run_bwtest("--report", "runs").words
        for rank in range(3):
            self.assertRegex(words, f"a\\W+(rank )?{rank}")


class Times(Fleet):
    def test_a_run_from_the_future_clears_nothing(self):
        self.keep(with_xid(0), run("a", time="2099-01-01T00:00:00Z"))
        self.assertIn("future time ('2099", "".join(self.gate(status=4)))

    def test_a_clock_that_is_five_minutes_ahead_is_believed(self):
        self.keep(with_xid(0), run("a", time=time.strftime("%FT%TZ", time.gmtime(time.time() + 300))))
        self.gate()

    def test_a_fault_with_an_impossible_time_stands(self):
        for stamp in "1970-01-01T00:00:09Z", "yesterday", "2026-13-45T00:00:00Z", "2099-01-01T00:00:00Z":
            self.forget()
            self.keep(with_xid(0, time=stamp), run("a", 1))
            self.assertRegex("".join(self.gate(status=4)), "Xid 79.*runs/0.json.* is moved away")

    def test_an_offset_is_understood(self):
        for offset, status in ("-05:00", 4), ("+0500", 0):
            self.forget()
            self.keep(with_xid(0, time=f"2026-09-21T10:00:00{offset}"), run("a", time="2026-09-21T12:00:00Z"))
            self.gate(status=status)


class Cards(Fleet):
    def test_a_card_that_fell_off_the_bus_stays_faulty_until_it_is_accounted_for(self):
        fell = with_xid(0, cards=(0, 1))
        without = run("a", 1, cards=(1,))
        self.keep(fell, without)
        self.assertRegex("".join(self.gate(status=4)), "Xid 79.*--expect-cards")
        for way_out in run("a", 2, cards=(1,), expected={"cards": 1}), run("a", 2, (0, 1)):
            self.forget()
            self.keep(fell, without, way_out)
            self.gate()

    def test_a_count_of_cards_clears_no_card_that_was_hidden_and_none_if_cut_short(self):
        hidden = [{"pci": "0000:10:00.0", "reason": "a variable hides it", "hidden": True}]
        for more in {"unseen": hidden}, {"complete": False}:
            self.forget()
            self.keep(with_xid(0, cards=(0, 1)), run("a", 1, cards=(1,), expected={"cards": 1}, **more))
            self.assertIn("Xid 79", "".join(self.gate(status=(1, 4))))

    def test_an_unseen_card_stands_until_it_is_back(self):
        self.keep(run("a", cards=(1,), unseen=[{"pci": "0000:10:00.0", "reason": "it is gone"}]), run("a", 1, cards=(1,)))
        self.assertIn("it is gone", self.gate(status=4)[-1])
        self.keep(run("a", 2, cards=(0, 1)))
        self.gate()

    def test_a_failed_check_stands_until_a_run_would_meet_it(self):
        def day(number, rate, width, **more):
            document = run("a", number, rate=rate, **more)
            document["devices"][0]["link"]["width"] = width
            return document

        for check, expected in ("min", {"min_gb_per_s": 50}), ("expect-link", {"generation": 5, "width": 16}):
            self.forget()
            failure = {"check": check, "device": "cuda:0", "message": "too little"}
            self.keep(day(0, 45, 8, expected=expected, failures=[failure]), day(1, 49, 8))
            self.assertIn("too little", "".join(self.gate(status=4)))
            self.keep(day(2, 51, 16))
            self.gate()

    def test_a_run_that_was_cut_short_clears_nothing(self):
        self.keep(with_xid(0), run("a", 1, complete=False))
        self.assertIn("Xid 79", self.gate(status=(1, 4))[-1])

    def test_a_node_whose_cards_were_all_spared_is_named(self):
        self.keep(run("a"), run("b"), spared("c", 0))
        self.assertRegex(self.gate()[-1], "^OK.*warnings: c$")
        self.assertIn("c: all its GPUs were in use", self.run_bwtest("--report", "runs").words)


class Histories(Fleet):
    """Random histories of one host with two slots, beside a plain model of what stands."""

    def add_run(self, choose, day, uuids, faults):
        size = choose([1 << 20, 64 << 20, 256 << 20, 256 << 20])
        complete, stamp = choose([True] * 5 + [False]), choose([None] * 8 + [f"2099-01-1{day}T00:00:00Z", f"day {day}"])
        slots = choose([[0, 1], [0, 1], [0], [1]])
        document = with_rows(run("a", day, slots, complete=complete), bytes=size)
        document.update({"time": stamp} if stamp else {}, selection=[] if len(slots) == 2 else [str(slots[0])])
        for slot, device in zip(slots, document["devices"]):
            event = choose(["pass", "pass", "pass", "xid", "wrong", "spared", "replaced"])
            counts = complete and not stamp
            uuids[slot] += event == "replaced" and counts
            device["uuid"] = f"GPU-{slot}-{uuids[slot]}"
            ends = set()
            if counts and event not in ("wrong", "spared"):
                ends |= {fault for fault in faults if fault[1] == "wrong" and fault[2] <= size}
            if counts and event in ("pass", "replaced") and size >= 16 << 20:
                ends |= {fault for fault in faults if fault[1] == "xid"}
            if counts and event == "replaced":
                ends = faults
            faults -= {fault for fault in ends if fault[0] == slot and not fault[3]}
            if event in ("xid", "wrong"):
                faults.add((slot, event, size, stamp))
            device.update({"xid": {"xids": [{"xid": 79}]}, "spared": {"spared": {"reason": "in use"}}}.get(event, {}))
            for row in document["results"]:
                row.update(WRONG if event == "wrong" and row["device"] == device["id"] else {})
        return document

    def answer(self, runs):
        self.forget()
        self.keep(*runs)
        outcome = self.run_bwtest("--report", "runs", "--check", status=(0, 1, 3, 4))
        return outcome.status, re.sub(r"runs/\d+", "FILE", outcome.out)

    def test_a_fault_stands_until_there_is_evidence_in_any_order_of_files(self):
        for seed in range(150):
            dice, uuids, faults = random.Random(seed), [0, 0], set()
            runs = [run("b"), *(self.add_run(dice.choice, day, uuids, faults) for day in range(dice.randint(1, 7)))]
            status, out = self.answer(runs)
            found = re.findall(r"^a: GPU (\d) \S+ faulty: (Xid|data)", out, re.M)
            self.assertEqual({int(slot) for slot, _ in found}, {fault[0] for fault in faults}, f"{seed}\n{out}")
            self.assertEqual(status == 3, any(fault[1] == "wrong" for fault in faults), f"{seed}\n{out}")
            dice.shuffle(runs)
            again = self.answer(runs)
            self.assertEqual((status, out), again, seed)
            if all(document["time"].startswith("2026") for document in runs):
                self.assertEqual(self.answer([*runs, self.sound(uuids)])[0], 0, seed)

    def sound(self, uuids):
        document = run("a", 9, (0, 1))
        for slot, device in enumerate(document["devices"]):
            device["uuid"] = f"GPU-{slot}-{uuids[slot]}"
        return document


@needs_simulator
class Measured(Fleet):
    def day(self, script, *args):
        document = self.sim(script, "--check", "--samples=1", "--json", *args, status=(0, 1, 3, 4)).json
        self.days = getattr(self, "days", 0) + 1
        self.keep({**document, "host": "a", "time": run("a", self.days)["time"]})

    def test_a_run_that_is_spared_half_way_clears_nothing(self):
        self.day("flip-down=1")
        self.day("spell-busy=1,from=0.01,until=1000", "--spare-busy")
        self.assertIn("corrupt", self.gate(status=3)[-1])
        self.day("")
        self.gate()

    def test_a_corrupting_path_stands_until_it_is_tried_or_withdrawn(self):
        for mended in "cards=2,peer", "cards=2":
            self.forget()
            self.day("cards=2,peer,peer-lost")
            self.day("cards=2,peer", "--device=0")
            self.day("cards=2,peer", "--device=1")
            self.assertIn("corrupt", self.gate(status=3)[-1])
            self.day(mended)
            self.assertEqual(self.gate()[-1], "OK: 2 GPUs healthy")


class Page(Fleet):
    def test_it_has_a_square_for_each_gpu_and_says_each_cause_once(self):
        self.keep(run("<b>", cards=range(4), rate={0: 10, 1: 10}), run("b", cards=range(4)), run("c", cards=range(4)))
        self.run_bwtest("--report", "runs", "--expect-hosts=d", "--output=page.html", status=4)
        page = (self.dir / "page.html").read_text()
        grid = page[page.index('<div class="fleet') : page.index('<p class="key"')]
        self.assertEqual([grid.count(f'"c {state}"') for state in ("faulty", "healthy", "missing")], [2, 10, 1])
        self.assertLess(page.index("<table"), page.index(grid))
        self.assertEqual(page.count("then reseat the card"), 1)
        self.assertIn("&#60;b&#62;", grid)

    def test_a_bad_file_hides_nothing_else(self):
        self.keep(with_xid(0))
        (self.dir / "runs/bad.json").write_text(json.dumps({"schema": 1, "devices": 3}))
        self.assertRegex(" ".join(self.gate(status=1)), "Xid 79.*bad.json")


class Lists(Fleet):
    def test_line_ends_and_odd_spaces(self):
        self.keep(run("a"))
        (self.dir / "hosts").write_bytes(b"# rack\ra\rb\r")
        self.assertEqual(self.gate("--expect-hosts=@hosts", status=4)[-1], "FAIL: b: it gave no result")
        (self.dir / "hosts").write_text("a\u00a0b\n")
        self.refused("--report", "runs", "--expect-hosts=@hosts", saying="0xC2 follows 'a'")

    def test_a_pattern_with_many_brackets_is_refused(self):
        self.keep(run("a"))
        self.refused("--report", "runs", "--expect-hosts=" + "[0-9]" * 250, saying="brackets")
