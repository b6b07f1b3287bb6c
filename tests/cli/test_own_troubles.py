"""What befalls bwtest itself is not compared with a GPU."""

import json
import os
import resource
import signal
import subprocess
import time

from harness import BWTEST, Live, needs_pocl, unsanitized


def limit_files(count):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}


class Troubles(Live):
    def start(self, *args, **env):
        self.log = self.dir / "log"
        self.log.write_text("")
        process = subprocess.Popen(
            [BWTEST, "--sysfs=sys", "--json", *args],
            env=self.environment(BWTEST_SIM_LOG=str(self.log), **env),
            cwd=self.dir,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def wait_for(self, process, condition):
        while not condition():
            self.assertIsNone(process.poll())
            time.sleep(0.01)

    def answer(self, process):
        return json.loads(process.communicate(timeout=300)[0])

    def test_a_worker_that_is_killed_and_one_that_crashes(self):
        for number, state, words in [
            (signal.SIGKILL, "unproven", "lack of memory"),
            (signal.SIGXCPU, "unproven", "CPU time limit"),
            (signal.SIGABRT, "faulty", "crashed its driver"),
        ]:
            process = self.start("--backend=cuda", "--check", sim=f"hang={16 << 20}")
            self.wait_for(process, lambda: "hung" in self.log.read_text())
            os.kill(int(self.log.read_text().split()[-1]), number)
            health = self.answer(process)["devices"][0]["health"]
            self.assertEqual((health["state"], process.returncode), (state, 1))
            self.assertIn(words, health["reason"])

    @unsanitized
    def test_workers_that_cannot_start(self):
        script = "cards=16,gen=1,width=1,memory=24"
        outcome = self.sim(script, "--duration=1", "--json", status=1, options=limit_files(32))
        healths = [outcome.health(card) for card in range(16)]
        self.assertEqual({health["state"] for health in healths}, {"limited", "unproven"})
        self.assertIn("Too many open files", healths[-1]["reason"])

    def test_a_driver_that_fails_under_a_tight_limit(self):
        self.check("abort-open", "unproven", "ulimit -n", status=1, options=limit_files(255))
        self.check("abort-open", "faulty", "crashed", status=1, options=limit_files(256))

    def test_a_poll_that_fails(self):
        self.check("no-poll", "healthy", "84%", "--timeout=5")

    def test_too_little_free_memory(self):
        outcome = self.check("cache=190", "unproven", "the device's free memory", status=1)
        self.assertNotRegex(outcome.out, "Add --check|--size")

    def test_slow_progress_is_no_hang(self):
        self.check("", "unproven", "cut-short", "--samples=100000", "--timeout=2", status=1)

    def test_a_worker_that_is_stopped_has_not_hung(self):
        process = self.start("--backend=cuda", "--check", "--timeout=2", sim=f"hang={16 << 20}")
        self.wait_for(process, lambda: "hung" in self.log.read_text())
        worker = int(self.log.read_text().split()[-1])
        os.kill(worker, signal.SIGSTOP)
        time.sleep(3)
        self.assertIsNone(process.poll())
        os.kill(worker, signal.SIGCONT)
        self.assertIn("hung", self.answer(process)["devices"][0]["health"]["reason"])

    @needs_pocl
    def test_a_suspended_soak_counts_only_its_loaded_time(self):
        args = "--backend=opencl", "--duration=3", "--size=1M", "--exclude=bandwidth"
        process = self.start(*args, "--output=r.json", shim="")
        self.wait_for(process, (self.dir / "r.json").exists)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(3)
        os.killpg(process.pid, signal.SIGCONT)
        process.communicate(timeout=300)
        (row,) = json.loads((self.dir / "r.json").read_text())["results"]
        self.assertEqual([int(point["seconds"]) for point in row["series"]], [1, 2, 3])
