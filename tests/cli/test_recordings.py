"""The analysis, on traces that --trace recorded from scripts/programs.py on an H100."""

import gzip
import json
import re

from harness import SOURCE, needs_simulator
from watching import Watch

KINDS = {"kernel": 0, "upload": 1, "download": 1, "copy call": 2, "blocking copy call": 2, "wait": 3, "obtain memory": 4, "release memory": 5}
HOMES = ["pageable", "pinned", "mapped", "managed", "device"]


def as_line(event):
    name, details = event["name"], event["args"]
    line = re.search(r":(\d+) in ", details.get("site", ""))
    numbers = (
        *(KINDS[name], event["ts"] * 1000, event["dur"] * 1000, event["tid"], details.get("copy", 0)),
        *(details.get("bytes", 0), name == "download", HOMES.index(details.get("memory", "pageable"))),
        *(name.startswith("blocking"), details.get("asleep_before_us", 0) * 1000, line[1] if line else 0),
    )
    return " ".join(str(int(number)) for number in numbers)


@needs_simulator
class Recordings(Watch):
    def test_each_gets_its_advice_and_about_what_the_fix_saved(self):
        sources = SOURCE / "tests/programs/replay.c", SOURCE / "watch/record.c"
        replay = self.compile("replay", *sources)
        expected = json.loads((SOURCE / "tests/data/recordings/expected.json").read_text())
        self.assertGreater(len(expected), 5)
        for name, right in expected.items():
            trace = json.loads(gzip.decompress((SOURCE / f"tests/data/recordings/{name}.json.gz").read_bytes()))
            lines = "\n".join(as_line(event) for event in trace["traceEvents"] if event["ph"] == "X")
            advice = self.watch(replay, sim="gen=5,efficiency=0.7,page-faults", options={"stdin": None, "input": lines}).advice
            if not right:
                self.assertEqual(advice, {}, name)
                continue
            found = advice[right["id"]]
            self.assertIn(found["sites"][0]["line"], right["lines"], name)
            self.assertAlmostEqual(found["seconds_saved"], right["saved"], delta=right["saved"] / 4, msg=name)
