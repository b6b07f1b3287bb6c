"""What the tests of bwtest -- PROGRAM share."""

import json
import os
import subprocess
import sys
import unittest

from harness import BUILD, SANITIZED, SOURCE, Case

CUPTI = BUILD / "tests/sim/.libs/cupti.so"
needs_cupti = unittest.skipUnless(
    CUPTI.exists() and b"sim_copies" in CUPTI.read_bytes(), "needs CUPTI's headers"
)
PYTHONS = [sys.executable, *os.environ.get("BWTEST_TEST_PYTHONS", "").split()]
CC = os.environ.get("CC", "cc").split()

# It starts CUDA as the driver does. The simulator's pinned copies give 26.8 GB/s, and others 7.9.
CUDA = """import ctypes, os, select, sys, time
cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL("libcupti.so.13")
def start():
    ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
def copies(up, pinned, count, size, gb_per_s, pause=0, device=0):
    numbers = map(ctypes.c_uint64, (count, size, int(size / gb_per_s), pause))
    cuda.sim_copies(device, up, pinned, *numbers)
def flushed():
    while cuda.sim_buffered():
        select.select([], [], [], 0.01)
"""


class Watch(Case):
    def environment(self, **more):
        """A program that has no sanitizer of its own needs the recorder's loaded first."""
        env = super().environment(**more)
        if SANITIZED:
            found = subprocess.run([*CC, "-print-file-name=libasan.so"], capture_output=True, text=True)
            env["LD_PRELOAD"] = f"{found.stdout.strip()} {env['LD_PRELOAD']}"
            env["ASAN_OPTIONS"] += ":detect_leaks=0"
        return env

    def watch(self, *command, before=(), **more):
        outcome = self.run_bwtest("--sysfs=sys", "--output=r.json", *before, "--", *command, **more)
        outcome.report = " ".join(outcome.err.split())
        outcome.program = json.loads((self.dir / "r.json").read_text())["program"]
        outcome.advice = {}
        for advice in outcome.program["advice"]:  # host-work may come twice, and its best comes first
            outcome.advice.setdefault(advice["id"], advice)
        outcome.kinds = {
            (t["device"], t["direction"], t["memory"]): (t["count"], t["bytes"])
            for t in outcome.program["transfers"]
        }
        return outcome

    def link_cupti(self, library=CUPTI):
        for name in "libcuda.so.1", "libcupti.so.13":
            (self.dir / "nvml" / name).unlink(missing_ok=True)
            (self.dir / "nvml" / name).symlink_to(library)

    def compile(self, name, *words):
        flags = "-D_GNU_SOURCE", "-g", "-pthread", f"-I{SOURCE}", f"-I{SOURCE}/src", f"-I{BUILD}"
        more = os.environ.get("BWTEST_CPPFLAGS", "").split()
        subprocess.run([*CC, *flags, *more, "-o", self.dir / name, *words], check=True)
        return self.dir / name
