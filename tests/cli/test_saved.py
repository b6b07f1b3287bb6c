"""Reading saved results, and the checks made on them."""

import copy
import json
import os

from harness import FORMAT_1, Case, needs_simulator

MINIMAL = {
    "schema": 1,
    "complete": True,
    "devices": [
        {
            "id": "cuda:0",
            "card": 0,
            "backend": "cuda",
            "name": "Test GPU",
            "pci": "0000:00:06.0",
            "link": {
                "kind": "pcie",
                "generation": 5,
                "width": 16,
                "limit_gb_per_s": 63.015,
                "source": "sysfs",
            },
        }
    ],
    "results": [
        {
            "test": "bandwidth",
            "device": "cuda:0",
            "memory": "pinned",
            "access": "direct",
            "method": "copy",
            "direction": "h2d",
            "bytes": 268435456,
            "clock": "device",
            "gb_per_s": 50,
            "samples_gb_per_s": [50],
            "limit_gb_per_s": 63.015,
            "verified": True,
            "verdict": "valid",
            "findings": [],
        }
    ],
}


def save(case, name, host=None, card="Test GPU", **row):
    document = copy.deepcopy(MINIMAL)
    document["host"] = host
    document["devices"][0]["name"] = card
    document["results"][0].update(row)
    (case.dir / name).write_text(json.dumps(document))
    return name


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


class Reading(Case):
    def test_format_1_opens_whole(self):
        self.assertTrue(
            holds(
                self.run_bwtest("--report", FORMAT_1, "--json").json,
                json.loads(FORMAT_1.read_text()),
            )
        )

    @needs_simulator
    def test_a_saved_run_prints_as_it_did(self):
        live = self.sim(
            "cards=2",
            "--test=all",
            "--size=64K",
            "--samples=2",
            "--output=r.json",
            "--output=r.csv",
        )
        self.assertEqual(
            self.run_bwtest("--report", "r.json", "--json").out, (self.dir / "r.json").read_text()
        )
        self.assertEqual(
            self.run_bwtest("--report", "r.json", "--csv").out, (self.dir / "r.csv").read_text()
        )
        self.assertEqual(
            self.run_bwtest("--report", "r.json").out.splitlines()[-3:], live.out.splitlines()[-3:]
        )

    def test_windows_and_editors(self):
        document = {**MINIMAL, "host": "nœud-😀", "added_later": [{}]}
        text = json.dumps(document, indent="\t", ensure_ascii=False, sort_keys=True).replace(
            "\n", "\r\n"
        )
        tables = set()
        for encoding in "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be":
            (self.dir / "r.json").write_bytes(text.encode(encoding))
            tables.add(self.run_bwtest("--report", "r.json", "--format=html").out)
        self.assertEqual(len(tables), 1)
        self.assertIn("nœud-😀", tables.pop())

    def test_standard_input(self):
        with open(self.dir / save(self, "r.json")) as file:
            self.assertIn("50.0", self.run_bwtest("--report", "-", options={"stdin": file}).out)

    def test_each_bad_file_is_named_with_its_cause(self):
        good = json.dumps(MINIMAL, indent=1)
        for content, cause in [
            (b"", "it is empty"),
            (good[: len(good) // 2].encode(), "it is cut short"),
            (good.encode("utf-16")[:101], "it is cut short"),
            (b"host,rank\n", "it is not JSON"),
            (b"[" * 100000, "it is not JSON"),
            (b'{"nvbandwidth": {}}', "it is JSON, but no bwtest result"),
            (good.replace('"schema": 1', '"schema": 2').encode(), "it has format 2"),
            (
                good.replace("268435456", '"big"').encode(),
                "damaged: results[0].bytes is not a whole number",
            ),
            (
                good.replace('"valid"', '"fine"').encode(),
                "damaged: results[0] has an unknown verdict",
            ),
            (
                good.replace('"gb_per_s": 50', '"gb_per_s": -50').encode(),
                "damaged: results[0] has a bandwidth",
            ),
        ]:
            (self.dir / "bad.json").write_bytes(content)
            self.refused("--report", "bad.json", saying=f"bad.json: {cause}", status=1)
        self.refused("--report", "gone.json", saying="gone.json: No such file", status=1)

    def test_the_limits(self):
        (self.dir / "huge").touch()
        os.truncate(self.dir / "huge", (1 << 30) + 1)
        self.refused("--report", "huge", saying="larger than 1 GiB", status=1)
        self.refused("--report", "/dev/zero", saying="not JSON", status=1)
        self.refused("--report", *map(str, range(100001)), saying="at most 100,000 files")

    def test_a_test_from_a_later_release_is_still_shown(self):
        self.assertIn(
            "50.0",
            self.run_bwtest("--report", save(self, "r.json", test="new", device="hip:0")).out,
        )

    def test_a_saved_verdict_gives_its_exit_status(self):
        self.assertIn(
            "INVALID",
            self.run_bwtest("--report", save(self, "r.json", verdict="invalid"), status=3).out,
        )


class Checks(Case):
    def check(self, status, *args, **row):
        return self.run_bwtest("--report", save(self, "new.json", **row), *args, status=status)

    def test_a_drop_must_exceed_the_tolerance_and_the_noise(self):
        old = f"--baseline={save(self, 'old.json')}"
        self.assertIn("-4.0%", self.check(0, old, gb_per_s=48).out)
        self.assertIn("6.0% below the baseline's 50.0", self.check(4, old, gb_per_s=47).words)
        self.check(0, old, "--tolerance=7%", gb_per_s=47)
        self.check(0, old, gb_per_s=47, spread_percent=8)
        self.assertEqual(self.check(0, old, "--json", gb_per_s=60).row()["change_percent"], 20)

    def test_a_minimum_as_a_rate_or_a_share(self):
        for minimum, status in ("50GB/s", 0), ("50.1GB/s", 4), ("79%", 0), ("80%", 4):
            self.check(status, f"--min={minimum}")
        self.assertIn("check failed", self.check(4, "--min=80%", "--csv").err)

    def test_a_check_that_could_not_be_made_never_passes(self):
        self.check(4, "--min=1%", limit_gb_per_s=None, verdict="unchecked")
        self.check(4, "--min=1MB/s", memory="pageable")
        self.check(4, f"--baseline={save(self, 'old.json')}", bytes=1024)
        self.check(4, f"--baseline={save(self, 'old.json', verdict='invalid')}")
        self.refused("--baseline=gone.json", saying="--baseline: gone.json", status=1)

    def test_invalid_comes_before_failed_before_below(self):
        self.check(3, "--min=99%", verdict="invalid")
        self.check(1, "--min=99%", verdict="error", gb_per_s=None, reason="lost")

    @needs_simulator
    def test_on_a_live_run(self):
        self.card = "memory=192"
        pinned = "--memory=pinned", "--size=4M"
        self.sim("", *pinned, "--min=80%", "--output=r.json")
        self.assertIn(
            "-17.5%",
            self.sim(
                "efficiency=0.7", *pinned, "--baseline=r.json", "--output=s.json", status=4
            ).out,
        )
        self.run_bwtest("--report", "s.json", status=4)
