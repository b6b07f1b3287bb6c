"""The command line, its help, and the documents that must keep up with it."""

import os
import re
import shutil
import subprocess
import unittest

from harness import BWTEST, SOURCE, Case, needs_simulator

MAN = (SOURCE / "man/bwtest.1").read_text().replace("\\-", "-")


class BadInput(Case):
    def test_each_gets_one_line_with_what_is_accepted(self):
        for words, saying in [
            ("--memroy=pinned", "did you mean --memory?"),
            ("--mem=pinned", "did you mean --memory?"),
            ("--memory=pined", "did you mean pinned?"),
            ("--memory=pinned,", "empty value"),
            ("--access=x", "direct, mapped, staged, all"),
            ("--backend=cdua", "did you mean cuda?"),
            ("--size", "needs a value"),
            ("--size=0", "from 1 byte"),
            ("--size=-1", "a size such as"),
            ("--size=1.5", "whole number of bytes"),
            ("--size=99999999999T", "from 1 byte"),
            ("--samples=0", "from 1 to"),
            ("--json=yes", "takes no value"),
            ("--link=gen9x16", "gen1 to gen7"),
            ("--link=gen4x3", "gen4x16"),
            ("--link=gen4x16 --judge=100Gb/s", "may mean bits"),
            ("--judge=1GB/s", "needs --link"),
            ("--mode=range --start=1", "needs --start, --end and --increment"),
            ("--mode=range --start=2 --end=1 --increment=1", "larger than --end"),
            ("--mode=range --start=1 --end=10001 --increment=1", "10001 sizes"),
            ("--mode=shmoo --size=1M", "cannot be combined"),
            ("--trace=t.json", "needs --test=overlap"),
            ("--output=%x.json", "%h"),
            ("--sysfs=gone", "a directory that exists"),
            ("--report", "at least one file"),
            ("stray", "unexpected argument 'stray'"),
        ]:
            with self.subTest(words):
                self.refused(*words.split(), saying=saying)

    def test_a_value_cannot_steer_the_terminal(self):
        self.refused("--memory=\033[2J\n", saying="' [2J '")

    @needs_simulator
    def test_an_unknown_device_is_not_replaced_by_another(self):
        for name in "1", "cuda:7", "0000:99:00.0", "GPU-1234":
            self.refused("--backend=cuda", f"--device={name}", saying="cuda:0 (GPU 0)", sim="")

    @needs_simulator
    def test_a_selection_with_no_test(self):
        self.refused("--memory=pinned", "--access=staged", saying="holds no test", sim="")


class Spelling(Case):
    @needs_simulator
    def test_dashes_case_and_separate_values(self):
        row = self.sim("", "-memory", "PINNED", "-DtoH", "--size", "32kb", "--format=JSON").row()
        self.assertEqual((row["memory"], row["direction"], row["bytes"]), ("pinned", "d2h", 32000))

    @needs_simulator
    def test_every_way_to_name_a_device(self):
        for name in "1", "CUDA:1", "11:00.0", "GPU-00000000-0000-0000-0000-000000000002":
            devices = self.sim("cards=2", f"--device={name}", "--list", "--json").json["devices"]
            self.assertEqual([device["id"] for device in devices], ["cuda:1"])

    def test_version(self):
        self.assertRegex(self.run_bwtest("--version").out, r"\Abwtest \d+\.\d+\.\d+\n\Z")

    def test_a_decimal_comma_locale_changes_nothing(self):
        made = shutil.which("localedef") and subprocess.run(
            ["localedef", "-i", "de_DE", "-f", "UTF-8", self.dir / "de"], capture_output=True
        )
        if not made or made.returncode:
            self.skipTest("needs the sources of the de_DE locale")
        german = {"LOCPATH": str(self.dir), "LC_ALL": "de"}
        point = subprocess.check_output(["locale", "decimal_point"], env={**os.environ, **german})
        self.assertEqual(point, b",\n")
        saved = "--report", SOURCE / "tests/data/format-1.json"
        commands = [
            (*saved, f"--format={f}") for f in ["table", "json", "csv", "html", "prometheus"]
        ]
        for command in commands + [("--judge=6.43GB/s", f"--link-of={self.slot()}", "--sysfs=sys")]:
            self.assertEqual(self.run_bwtest(*command, **german).out, self.run_bwtest(*command).out)


class Documents(Case):
    def test_the_man_page_has_every_option_and_choice(self):
        options = self.run_bwtest("--complete=-").out.split()
        self.assertGreater(len(options), 30)
        help_text = self.run_bwtest("--help=all").out
        for option in options:
            name = option.strip("-=")
            self.assertRegex(MAN, rf"(?m)^\.It Fl .*-{name}\b")
            self.assertIn(option, help_text)
            for choice in set(self.run_bwtest(f"--complete={option}").out.split()) - {
                "FILE",
                "DIR",
            }:
                self.assertIn(choice.strip("-="), MAN)
        self.assertLessEqual(max(map(len, help_text.splitlines())), 80)

    def test_the_short_help_fits_a_screen_and_its_options_exist(self):
        lines = self.run_bwtest("--help").out.splitlines()
        self.assertLessEqual(len(lines), 23)
        self.assertLessEqual(max(map(len, lines)), 80)
        commands = [line.split("  ")[1].split()[1:] for line in lines if line.startswith("  bwtest")]
        self.assertEqual(len(commands), 8)
        for words in commands:
            self.run_bwtest("--version", *words)
        self.refused("--help=some", saying="expected all")

    def test_the_man_page_has_every_finding(self):
        ids = set(re.findall(r'X\(\w+, "([\w-]+)"', (SOURCE / "src/model/findings.h").read_text()))
        self.assertGreater(len(ids), 10)
        for name in ids | {"valid", "invalid", "unchecked", "skipped", "error", "plausible"}:
            self.assertIn(f"\n.It Cm {name}\n", MAN)

    @unittest.skipUnless(shutil.which("mandoc"), "needs mandoc")
    def test_the_man_page_is_clean(self):
        lint = subprocess.run(["mandoc", "-Tlint", SOURCE / "man/bwtest.1"], capture_output=True)
        self.assertEqual((lint.stdout, lint.returncode), (b"", 0))

    def test_bash_completion(self):
        (self.dir / "saved.json").touch()
        script = 'source "$1"; COMP_LINE=$3 COMP_POINT=${#3}; _bwtest "$2"; echo "${COMPREPLY[*]}"'
        for line, expected in [
            ("--mem", "--memory="),
            ("--json --memory=pinned,ma", "pinned,mapped pinned,managed"),
            ("--baseline=sa", "saved.json"),
            ("--report sa", "saved.json"),
            ("--size=", ""),
        ]:
            command = (
                "bash",
                "-c",
                script,
                "-",
                SOURCE / "data/bwtest.bash",
                BWTEST,
                f"bwtest {line}",
            )
            self.assertEqual(
                subprocess.check_output(command, cwd=self.dir, text=True).strip(), expected
            )
