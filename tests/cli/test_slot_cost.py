"""What a narrow link and a small BAR cost."""

import json

from harness import Live, findings
from test_history import run


class Cost(Live):
    def test_a_narrow_link_is_told_how_long_its_memory_takes_to_fill(self):
        self.slot(width=4, port_width=4)
        for args in ["--memory=pinned"], ["--check"]:
            words = self.sim("width=4", *args).words
            self.assertRegex(words, r"takes 29\.\d ms here, and would take about 7\.4\d* ms on a full link \(Gen4 x16\)")
        self.assertNotIn("full link", self.sim("width=4", "--check", "--expect-link=gen4x4").words)
        self.slot()
        self.assertNotIn("full link", self.sim("", "--check").words)

    def test_a_files_seconds_follow_the_link_only_where_it_is_the_limit(self):
        def words(width):
            document = run("a", file_bytes=60_000_000_000)
            document["devices"][0]["link"].update(width=width, limit_gb_per_s=63.015 * width / 16, card_generation=5, card_width=16)
            rates = ("ring", "page-cache", 12), ("ring", "disk", 3), ("copy", None, 13)
            document["results"] = [{**document["results"][0], "test": "load", "method": m, "variant": v, "gb_per_s": r} for m, v, r in rates]
            return self.run_bwtest("--report", "-", options={"stdin": None, "input": json.dumps(document)}).words

        self.assertRegex(words(4), r"takes 5.00 s here, and at best 1.25 s on a full link, from the page cache. It takes 20.0 s, here and on a full link, from the disk")
        self.assertIn("takes 5.00 s from the page cache", words(16))
        (self.dir / "model").write_bytes(b"x" * 5000)
        self.assertIn("Loading the file's", self.sim("", "--file=model", "--samples=1").words)

    def test_a_small_bar_is_named_only_if_it_could_be_large_and_changes_no_state(self):
        for bits, sizes, found in (28, "0000000000007fc0", True), (34, "0000000000007fc0", False), (28, "00000000000001c0", False), (28, "", False):
            self.slot(resource=f"0x0 {(1 << bits) - 1:#x} 0x14220c")
            self.put("bus/pci/devices/0000:10:00.0/resource1_resize", sizes)
            outcome = self.check("", "healthy", "")
            self.assertEqual("small-bar" in findings(outcome.rows()[0]), found)
            self.assertEqual("16 GiB. Turn on Resizable BAR" in self.sim("", "--check").words, found)
