"""bwtest --access=staged -- PROGRAM, on a simulated driver whose streams are asynchronous."""

import json
import os
import platform
import sys
import unittest

from harness import SIMULATOR, SOURCE, unsanitized
from watching import Watch

STAGE = [*sorted((SOURCE / "stage").glob("*.c")), SOURCE / "watch/lookup.c", SOURCE / "src/methods/stream_copy.c"]
SHARED = "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic-functions"
needs_headers = unittest.skipUnless(SIMULATOR.exists(), "needs CUDA's headers")


class Staging(Watch):
    def stage(self, *command, before=(), **more):
        outcome = self.watch(*command, before=["--access=staged", *before], **more)
        outcome.staging = outcome.program["staging"]
        return outcome


class WithoutADriver(Staging):
    def test_the_program_runs_as_it_does_alone(self):
        outcome = self.stage("sh", "-c", "echo said; exit 42", status=42)
        self.assertEqual((outcome.out, outcome.staging["copies"], outcome.staging["seconds_saved"]), ("said\n", 0, 0))
        self.assertIn("did not use NVIDIA's CUDA driver", outcome.report)
        self.assertIn("Nothing was staged", self.run_bwtest("--report", "r.json").words)

    def test_none_of_the_drivers_names_can_be_found(self):
        code = "import ctypes; print(hasattr(ctypes.CDLL('libc.so.6'), 'cuMemcpy'), ctypes.CDLL(None).dlsym(None, b'cuMemcpy'))"
        self.assertEqual(self.stage(sys.executable, "-c", code).out, "False 0\n")

    def test_options_that_need_a_profile_are_refused(self):
        for option in "--trace=t.json", "--baseline=/dev/null", "--check":
            self.refused("--access=staged", option, "--", "touch", "ran", saying="cannot be combined")
        self.refused("--access=mapped", "--", "touch", "ran", saying="--access=staged")
        self.refused("--threads=2", "--", "touch", "ran", saying="cannot be combined")
        self.assertFalse((self.dir / "ran").exists())


@needs_headers
@unsanitized  # they build their own, with each sanitizer
class OnTheSimulator(Staging):
    def build(self, *flags, sources=STAGE):
        driver = SOURCE / "tests/sim/driver.c", SOURCE / "tests/sim/script.c"
        library = self.compile("nvml/libcuda.so.1", *SHARED, *flags, "-Wl,-soname,libcuda.so.1", *driver)
        program = "-O1", *flags, SOURCE / "tests/programs/staged_copies.c", "-ldl"
        self.compile("copies", *program)
        self.compile("linked", *program, "-Wl,--no-as-needed", library)
        self.compile("stage.so", *SHARED, *flags, *sources)

    def run_copies(self, *words, script="", staged=True, before=(), status=0):
        # Only the program gets this build of the library, since its launcher has no sanitizer.
        preload = f"LD_PRELOAD={self.dir}/stage.so" if staged else "LD_PRELOAD="
        program = "./linked" if words[0] == "linked" else "./copies"
        command = "setarch", platform.machine(), "-R", "env", preload, f"BWTEST_SIM={script}", program, *map(str, words)
        env = {"LD_LIBRARY_PATH": str(self.dir / "nvml"), "ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "exitcode=99"}
        return self.stage(*command, before=before, status=status, **env)

    def same_as_alone(self, *words, **more):
        alone, staged = self.run_copies(*words, staged=False, **more), self.run_copies(*words, **more)
        self.assertEqual((staged.out, staged.log.get("misuse")), (alone.out, None), (words, more))
        return staged

    def test_every_way_to_the_driver(self):
        self.build("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
        for seed, way in enumerate(["dlsym", "address", "per-thread", "linked"]):
            self.assertGreater(self.same_as_alone(way, seed, 1, 16).staging["copies"], 0, way)
        self.assertGreater(self.same_as_alone("address", 9, 6, 10).staging["copies"], 0)
        self.assertGreater(self.run_copies("dlsym", 3, 2, 0, 700, script="pageable=40").staging["bytes"], 200e6)  # many times round the rings

    def test_threads_under_the_thread_sanitizer(self):
        self.build("-fsanitize=thread")
        self.assertGreater(self.same_as_alone("per-thread", 5, 3, 9).staging["copies"], 0)

    def test_drivers_that_read_less_or_more_of_an_upload_at_once(self):
        self.build()
        for eager in 0, 1, 16:
            self.same_as_alone("dlsym", 1, 1, 40, script=f"eager={eager}")

    def test_a_failure_of_any_call_is_made_up_for(self):
        self.build()
        words = "dlsym", 1, 1, 4
        right = self.same_as_alone(*words, script="depth=7,fail=9999")
        failed = set()
        for number in range(1, max(map(int, right.log["calls"])) + 1):
            outcome = self.run_copies(*words, script=f"depth=7,fail={number}")
            self.assertEqual((outcome.out, outcome.log.get("misuse")), (right.out, None), outcome.log.get("failed"))
            failed.update(outcome.log.get("failed", []))
        self.assertLessEqual({"copy", "cuEventCreate", "cuEventQuery", "cuEventRecord", "cuMemHostRegister_v2"}, failed)

    def test_what_is_left_to_the_driver(self):
        self.build()
        for script, more, reason in [
            ("integrated", [], "shares the CPU's memory"),
            ("host-page-tables", [], "shares the CPU's memory"),
            ("confidential", [], "could not pin"),
            ("", ["fork"], "forked"),
        ]:
            staging = self.same_as_alone("dlsym", 1, 1, 4, *more, script=script).staging
            self.assertEqual((staging["copies"], reason in staging["outcome"]), (0, True), staging)

    def test_the_installed_library_serves_children_and_keeps_to_its_threads(self):
        self.build()
        code = """import ctypes, os
cuda, word = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
device, host = word(), ctypes.create_string_buffer(32 << 20)
cuda.cuInit(0); cuda.cuCtxCreate_v2(ctypes.byref(word()), 0, 0); cuda.cuMemAlloc_v2(ctypes.byref(device), word(32 << 20))
assert cuda.cuMemcpyHtoD_v2(device, host, word(32 << 20)) == 0
tasks = [open(f"/proc/self/task/{task}/status").read() for task in os.listdir("/proc/self/task")]
print([int(task.split("SigBlk:")[1].split()[0], 16) >> 14 & 1 for task in tasks if "bwtest-stage" in task])"""
        command, env = ("sh", "-c", '"$@"; true', "sh", sys.executable, "-c", code), {"LD_LIBRARY_PATH": str(self.dir / "nvml")}
        cpus = os.sched_getaffinity(0)
        for threads, allowed, helpers in (1, cpus, []), (2, cpus, [1][: len(cpus) - 1]), (2, {min(cpus)}, []):
            outcome = self.stage(*command, before=[f"--threads={threads}"], options={"preexec_fn": lambda: os.sched_setaffinity(0, allowed)}, **env)
            self.assertEqual((json.loads(outcome.out), outcome.staging["copies"]), (helpers, 1))
        self.assertRegex(outcome.report, r"in 1 copy was staged at .* GB/s, where the driver reached .* GB/s")

    def test_these_tests_notice_a_broken_library(self):
        self.build()
        words = "dlsym", 1, 1, 56
        right = self.run_copies(*words, staged=False).out
        for file, good, bad in [
            ("ring.c", "p->moved < p->all || p->arrived < p->all", "p->moved < p->all"),
            ("ring.c", "ring->laps[at / RING_BYTES % 2] + at % RING_BYTES", "ring->laps[at / RING_BYTES % 2]"),
            ("ring.c", "to + lead, from + lead", "to + lead, from"),
            ("ring.c", "*is_new = is_gone(driver, r);", "*is_new = false; r->context_id = context_id;"),
            ("stage.c", "(outcome = wait_for_earlier_work(a))", "outcome"),
            ("stage.c", "a->call->synchronous || !a->copy.uploads", "true"),
            ("stage.c", "|| capture)", ")"),
            ("stage.c", "mode = CU_RELAXED_CAPTURE", "mode = 0"),
        ]:
            source = (SOURCE / "stage" / file).read_text()
            self.assertIn(good, source)
            (self.dir / file).write_text(source.replace(good, bad))
            self.compile("stage.so", *SHARED, *[self.dir / file if path.name == file else path for path in STAGE])
            outcome = self.run_copies(*words, status=(0, 1))
            self.assertTrue(outcome.out != right or "misuse" in outcome.log, good)
