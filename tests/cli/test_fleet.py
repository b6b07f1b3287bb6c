"""Checks against earlier runs and similar nodes never pass by accident."""

import json

from harness import Case, needs_pocl, needs_simulator
from test_saved import save

PINNED = "--memory=pinned", "--size=1M", "--sysfs=sys"


@needs_simulator
class Presence(Case):
    def setUp(self):
        super().setUp()
        self.run_bwtest(*PINNED, "--output=old.json", sim="cards=2")

    def failed(self, script, *args, **more):
        outcome = self.run_bwtest(
            *PINNED, "--baseline=old.json", "--json", *args, sim=script, status=4, **more
        )
        return " ".join(outcome.json["failed_checks"])

    def test_the_card_that_has_gone_is_the_one_named(self):
        for args in [], ["--backend=cuda"], ["--device=all"]:
            self.assertEqual(
                self.failed("cards=2,first=1", *args),
                "GPU 0 (0000:10:00.0): it is in the baseline, and is gone",
            )
        self.run_bwtest(*PINNED, "--baseline=old.json", "--device=0", sim="cards=2")

    @needs_pocl
    def test_a_cpu_does_not_stand_in_for_a_gpu(self):
        opencl = "--backend=opencl", *PINNED, "--link=none"
        self.run_bwtest(*opencl, "--output=old.json", shim="as-gpu,khr-pci")
        failed = self.run_bwtest(*opencl, "--baseline=old.json", shim="", status=4).words
        self.assertRegex(failed, "none of its tests is in the baseline.*is gone")

    def test_a_new_check_replaces_only_its_own_kind(self):
        self.run_bwtest(
            *PINNED, "--baseline=old.json", "--min=99%", "--output=new.json", sim="", status=4
        )
        document = json.loads((self.dir / "new.json").read_text())
        del document["failed_check_kinds"]  # as the first release wrote it
        (self.dir / "first.json").write_text(json.dumps(document))
        for name in "new.json", "first.json":
            for check, left in ("--min=1%", {"presence"}), ("--baseline=new.json", {"min"}):
                outcome = self.run_bwtest("--report", name, check, "--json", status=4)
                self.assertEqual(set(outcome.json["failed_check_kinds"]), left)


class Baseline(Case):
    def test_noise_excuses_only_so_much(self):
        old = f"--baseline={save(self, 'old.json')}"
        for rate, status in (42.6, 0), (42.4, 4):
            new = save(self, "new.json", gb_per_s=rate, spread_percent=70)
            self.run_bwtest("--report", new, old, status=status)

    def test_another_model_is_noted(self):
        old = f"--baseline={save(self, 'old.json', card='Older card')}"
        self.assertIn(
            "Older card",
            self.run_bwtest("--report", save(self, "new.json"), old).words,
        )


@needs_simulator
class Outliers(Case):
    def node(self, host, script, *args):
        document = self.sim(script, "--check", "--json", *args, status=(0, 4)).json
        (self.dir / f"{host}.json").write_text(json.dumps({**document, "host": host}))
        return f"{host}.json"

    def test_each_kind_of_odd_node(self):
        files = [self.node(f"good{n}", "cards=2") for n in range(3)]
        files += [self.node("few", ""), self.node("small", "cards=2,memory=90")]
        self.slots(2)
        files += [self.node("lost", ""), self.node("slow", "cards=2,efficiency@1=0.2")]
        survey = self.run_bwtest("--report", *files, "--json", status=4).json
        self.assertEqual(
            [(o["host"], o["pci"], o["problem"][:13]) for o in survey["outliers"]],
            [
                ("few", None, "it has 1 GPU,"),
                ("lost", "0000:11:00.0", "unseen: its d"),
                ("slow", "0000:11:00.0", "6.3 GB/s, 76%"),
                ("small", "0000:10:00.0", "its default s"),
                ("small", "0000:11:00.0", "its default s"),
            ],
        )
        page = self.run_bwtest("--report", *files, "--format=html", status=4).out
        self.assertEqual(page.count('r="5" class="bad"'), 2)
        last = self.run_bwtest("--report", *files, "--check", status=4).out.splitlines()[-1]
        self.assertEqual(
            last, "FAIL: 2 hosts: slow (faulty), lost (GPU missing); warnings: few, small"
        )
