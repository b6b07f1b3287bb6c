"""From a file to the GPU, and the fast way to pin."""

import json
import mmap
import os
import random
import subprocess
import time

from harness import BWTEST, Case, findings, needs_pocl, needs_simulator, strict_json

QUICK = "--samples=2", "--link=none", "--json"


class Load(Case):
    def setUp(self):
        super().setUp()
        self.file = self.dir / "model"
        self.file.write_bytes(random.Random(1).getrandbits(8 * 3000001).to_bytes(3000001, "little"))

    def assert_whole(self, outcome, size):
        rows = [row for row in outcome.rows(test="load") if row["verdict"] != "skipped"]
        cached = [row["method"] for row in outcome.rows(variant="page-cache", verified=True)]
        self.assertEqual(cached, ["read", "mmap", "ring"])
        self.assertEqual({(row["verified"], row["bytes"]) for row in rows}, {(True, size)})
        self.assertEqual([row["method"] for row in outcome.rows(variant="disk")], ["read", "ring"])

    @needs_simulator
    def test_a_users_file_is_only_read(self):
        self.file.chmod(0o444)
        before = self.file.stat()
        outcome = self.sim("hmm", "--file=model", "--threads=3", *QUICK, BWTEST_EXCLUDE="managed,fault")
        self.assert_whole(outcome, 3000001)
        self.assertEqual((self.file.stat().st_ctime_ns, "managed" in outcome.log), (before.st_ctime_ns, False))

    @needs_pocl
    def test_a_temporary_file_through_opencl(self):
        (self.dir / "tmp").mkdir()
        for size in 1, 9000001:
            self.assert_whole(self.pocl("--test=load", f"--size={size}", *QUICK, TMPDIR="tmp"), size)
        self.assertEqual(list((self.dir / "tmp").glob("bwtest*")), [])

    @needs_simulator
    def test_a_temporary_file_goes_even_in_a_crash(self):
        self.sim("abort=4096", "--test=load", "--size=4K", TMPDIR="sys", status=1)
        self.assertEqual(list((self.dir / "sys").iterdir()), [])

    @needs_simulator
    def test_no_way_overlooks_a_dropped_byte(self):
        for row in self.sim("drop-byte", "--file=model", *QUICK, status=3).rows():
            self.assertTrue(row["verdict"] == "skipped" or "data-mismatch" in findings(row), row)

    @needs_simulator
    def test_a_dropped_byte_shows_in_a_file_of_zeros(self):
        self.file.write_bytes(bytes(3000001))
        self.assertEqual(self.sim("drop-byte", "--file=model", *QUICK, status=3).rows(test="load", verified=True), [])

    @needs_simulator
    def test_a_file_proves_its_card_and_is_never_an_output(self):
        self.assertEqual(self.sim("", "--file=model", "--samples=1", "--json").health()["state"], "healthy")
        self.refused("--file=model", "--output=./model", "--format=json", saying="would be overwritten")
        self.assertEqual(self.file.stat().st_size, 3000001)

    @needs_simulator
    def test_a_sweep_ends_with_the_file_which_may_be_standard_input(self):
        self.file.write_bytes(b"x" * 20000)
        with open(self.file) as file:
            outcome = self.sim("", "--file=/dev/stdin", "--mode=shmoo", "--exclude=bandwidth", *QUICK, options={"stdin": file})
        self.assertEqual(max(row["bytes"] for row in outcome.rows(method="read", verified=True)), 16384)

    @needs_simulator
    def test_a_file_that_changes_through_a_mapping_is_blamed_and_not_the_card(self):
        with open(self.file, "r+b") as file, mmap.mmap(file.fileno(), 0) as shared:
            shared[5] = 0  # later writes to this page leave the file's time alone
            command = BWTEST, "--backend=cuda", "--file=model", "--exclude=bandwidth", *QUICK
            with subprocess.Popen(command, env=self.environment(sim=""), cwd=self.dir, stdout=subprocess.PIPE) as process:
                while process.poll() is None:
                    shared[:8] = os.urandom(8)
                document = strict_json(process.stdout.read())
        self.assertNotEqual(document["health"]["state"], "faulty")
        self.assertIn("model", " ".join(row.get("reason", "") for row in document["results"]))

    @needs_simulator
    def test_the_ring_reaches_the_disk_if_a_plain_read_does(self):
        plain, ring = self.sim("", "--file=model", *QUICK).rows(variant="disk")
        self.assertEqual(plain["verdict"], ring["verdict"])

    @needs_simulator
    def test_memory_is_no_disk(self):
        outcome = self.sim("", "--test=load", "--size=1M", *QUICK, TMPDIR="/dev/shm")
        self.assertEqual({row["verdict"] for row in outcome.rows(variant="disk")}, {"skipped"})

    def test_files_that_cannot_be_loaded(self):
        (self.dir / "empty").touch()
        os.mkfifo(self.dir / "pipe")
        for name, words in [("gone", "No such file"), ("empty", "not empty"), ("pipe", "regular"), (".", "regular")]:
            self.refused(f"--file={name}", saying=words)

    @needs_simulator
    def test_trouble_with_the_file_is_no_fault_of_the_card(self):
        for args, env, words in [
            (["--file=model", "--size=4M"], {}, "has only 3000001"),
            (["--test=load"], {"TMPDIR": "gone"}, "temporary file in gone"),
        ]:
            outcome = self.sim("", *args, *QUICK, status=1, **env)
            self.assertIn(words, outcome.rows()[0]["reason"])
            self.assertNotEqual(outcome.health()["state"], "faulty")

    @needs_simulator
    def test_a_file_that_shrinks(self):
        for others in "mmap,ring", "read,ring", "read,mmap":
            self.file.write_bytes(bytes(8 << 20))
            log = self.dir / "log"
            log.write_text("")
            command = BWTEST, "--backend=cuda", "--file=model", f"--exclude={others},copy", "--samples=100000"
            env = self.environment(sim="", BWTEST_SIM_LOG=str(log))
            with subprocess.Popen([*command, "--json"], env=env, cwd=self.dir, stdout=subprocess.PIPE) as process:
                while "pinned" not in log.read_text() and process.poll() is None:
                    time.sleep(0.01)
                os.truncate(self.file, 4096)
                row = strict_json(process.communicate(timeout=300)[0])["results"][0]
            self.assertEqual((row["reason"], row["findings"]), ("model shrank while it was read", []))

    def test_what_is_the_limit(self):
        def words(cached, disk):
            like = {"test": "load", "device": "x:0", "verdict": "valid", "bytes": 1}
            rates = ("ring", "page-cache", cached), ("ring", "disk", disk), ("copy", None, 50)
            rows = [{**like, "method": m, "variant": v, "gb_per_s": rate} for m, v, rate in rates]
            run = {"schema": 1, "complete": True, "devices": []}
            options = {"stdin": None, "input": json.dumps({**run, "results": rows})}
            return self.run_bwtest("--report", "-", options=options).words

        self.assertIn("the link is the limit; from the disk, the disk is", words(40.1, 32))
        self.assertIn("the CPU is the limit; from the disk, the CPU is", words(39.9, 32))

    @needs_simulator
    def test_it_is_not_in_all_and_the_fast_way_to_pin_is_in_the_host_test(self):
        outcome = self.sim("", "--test=all", "--size=4M", "--samples=1", "--json", status=(0, 3))
        self.assertEqual(outcome.rows(test="load"), [])
        self.assertTrue(outcome.row(test="host", variant="huge-pages", memory="registered")["verified"])
