"""Each finding, from its cause on the simulator to its sentence in the table."""

import re

from harness import SOURCE, Case, needs_simulator

PINNED = "--memory=pinned --htod"
# The script, the options, the exit status, and words of the finding and of the conclusion.
CAUSES = {
    "crashed": ("abort=4096", f"{PINNED} --size=4K", 1, "worker was ended by signal 6"),
    "hung": ("hang=4096", f"{PINNED} --size=4K --timeout=1", 1, "no answer within 1 s"),
    "device-error": ("sticky=4096", f"{PINNED} --size=4K", 1, "CUDA error 700"),
    "exceeds-link": ("", f"{PINNED} --link=gen2x16", 3, "more than the 8.0 GB/s"),
    "not-on-link": ("cached", "--memory=mapped --htod", 3, "saw 0% of the bytes"),
    "data-mismatch": ("drop-byte", f"{PINNED} --size=4K", 3, "from offset \\d+"),
    "clock-mismatch": ("zero-stamps", PINNED, 0, "timestamps are equal"),
    "cut-short": ("", "--memory=pinned --size=16M --samples=100000 --timeout=1", 1, "--timeout"),
    "host-bound": ("host-memory=9", "--memory=pinned", 0, "from the CPU's cache.*but limited"),
    "slow": ("efficiency=0.4", "--memory=pinned", 0, "39% of the link.*link is faulty: uploads"),
    "lopsided": ("down=0.8", "--memory=pinned", 0, "Downloads.*is healthy"),
    "confidential": ("confidential,efficiency=0.1", "--memory=pinned", 0, "encrypts.*but limited"),
    "odd-pair": ("cards=3,peer,bad-pair=1", "--test=peer --dtod", 0, "comparable pairs reach"),
    "link-errors": ("replays", PINNED, 0, "counters rose by.*faulty: link errors rose"),
    "uncounted": ("dead-counters", PINNED, 0, "could not be shown to work"),
    "device-busy": ("busy", PINNED, 0, "in use by 1 other process"),
    "no-overlap": ("one-engine", "--test=overlap --size=4M", 0, "one copy engine"),
}
# These need more than a script: other files and tests/unit/thresholds.c have them.
ELSEWHERE = {
    "xid",
    "ecc-error",
    "nvlink-down",
    "unsteady",
    "link-retrained",
    "link-below-capability",
    "remote-numa",
    "noisy",
    "uncached",
    "small-bar",
}


@needs_simulator
class Sentences(Case):
    def test_every_finding_has_a_cause_here(self):
        table = (SOURCE / "src/model/findings.h").read_text()
        self.assertEqual(set(re.findall(r'X\(\w+, "([\w-]+)"', table)), {*CAUSES, *ELSEWHERE})

    def test_from_cause_to_sentence(self):
        self.slot()
        for name, (script, options, status, words) in CAUSES.items():
            with self.subTest(name):
                table = self.sim(script, *options.split(), "--output=r.json", status=status)
                self.assertRegex(table.words, f"{'error' if status == 1 else name}: .*{words}")
                self.assertIn(f'"id": "{name}"', (self.dir / "r.json").read_text())

    def test_a_false_pair_is_marked_in_the_matrix(self):
        table = self.sim("cards=2,drop-byte@0", "--test=peer", "--size=4K", status=3)
        self.assertRegex(table.words, r"cuda:0 - [\d.]+ INVALID")
