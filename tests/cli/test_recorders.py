"""The recorders inside native programs, under the sanitizers, and inside real OpenCL programs."""

import importlib.util
import os
import platform
import shutil
import sys
import unittest

from harness import BUILD, SOURCE, needs_pocl_itself, unsanitized
from watching import CUPTI, Watch, needs_cupti

PROGRAMS = SOURCE / "tests/programs"
OPENCL_LIBS = os.environ.get("BWTEST_OPENCL_LIBS", "-lOpenCL").split()
CURRENT_OPENCL = os.environ.get("BWTEST_TEST_CURRENT_OPENCL")
# The thread sanitizer of older compilers needs its addresses where it expects them.
PLAIN_ADDRESSES = "setarch", platform.machine(), "-R"


def needs_module(name):
    return unittest.skipUnless(importlib.util.find_spec(name), f"needs Python's {name}")


class Native(Watch):
    def on_pocl(self, *command, **more):
        return self.watch(*command, OCL_ICD_VENDORS=f"{self.dir}/icd/", POCL_MEMORY_LIMIT="1", **more)

    def cuda_threads(self, *flags, launcher=(), **env):
        program = self.compile("threads", *flags, PROGRAMS / "cuda_threads.c", "-ldl")
        outcome = self.watch(*launcher, program, sim="", **env)
        self.assertEqual([count for count, _ in sorted(outcome.kinds.values())], [400, 40000])
        return outcome.program["blocking_sites"]

    def opencl_oddities(self, *flags, launcher=(), **env):
        program = self.compile("odd", *flags, PROGRAMS / "opencl_oddities.c", *OPENCL_LIBS)
        outcome = self.on_pocl(*launcher, program, **env)
        self.assertEqual((outcome.out, outcome.program["partial"]), ("-36 -30 -30\n", False))
        self.assertEqual(
            sorted((t["direction"], t["memory"], t["count"]) for t in outcome.program["transfers"]),
            [("d2h", "pinned", 1), ("h2d", "pageable", 1), ("h2d", "pageable", 100), ("h2d", "pinned", 1)],
        )

    @needs_cupti
    def test_native_sites(self):
        shutil.copy(CUPTI, self.dir / "libcuda.so.1")  # so that its frames count as the runtime's
        self.link_cupti(self.dir / "libcuda.so.1")
        (site,) = self.cuda_threads("-O2")
        if "define HAVE_ELFUTILS" in (BUILD / "config.h").read_text():
            self.assertEqual((site["function"], site["source"][-10:]), ("read_loss", "/* here */"))
        (site,) = self.cuda_threads("-s")
        self.assertEqual((site["file"], site["line"], site["offset"] > 0), ("threads", None, True))

    @needs_pocl_itself
    def test_what_is_awkward_in_opencl(self):
        self.opencl_oddities()

    def opencl_as_alone(self, *libraries, **env):
        program = self.compile("alone", PROGRAMS / "opencl_as_alone.c", *libraries)
        env = {"OCL_ICD_VENDORS": f"{self.dir}/icd/", **env}
        alone, outcome = self.run_bwtest(program=program, **env), self.watch(program, **env)
        self.assertEqual((outcome.out, alone.out.split()[-2:]), (alone.out, ["destroyed", "1"]))
        self.assertEqual(sum(count for count, _ in outcome.kinds.values()), 1000)
        self.assertEqual((outcome.program["blocking_sites"], outcome.program["partial"]), ([], False))

    @needs_pocl_itself
    def test_an_opencl_program_behaves_as_it_does_alone(self):
        self.opencl_as_alone(*OPENCL_LIBS)

    @unsanitized
    @unittest.skipUnless(CURRENT_OPENCL, "needs a current PoCL and loader in BWTEST_TEST_CURRENT_OPENCL")
    def test_so_does_one_whose_loader_would_build_its_own_table(self):
        (self.dir / "icd/pocl.icd").write_text(f"{CURRENT_OPENCL}/lib/libpocl.so.2\n")
        self.opencl_as_alone(f"{CURRENT_OPENCL}/lib/libOpenCL.so.1", f"-Wl,-rpath,{CURRENT_OPENCL}/lib")

    @needs_cupti
    @needs_pocl_itself
    @unsanitized
    def test_under_the_thread_sanitizer(self):
        shared = "-fsanitize=thread", "-shared", "-fPIC", "-fvisibility=hidden"
        (self.dir / "checked").mkdir()
        self.compile("checked/watch.so", *shared, *(SOURCE / "watch").rglob("*.c"))
        self.link_cupti(self.compile("libcuda.so.1", *shared, SOURCE / "tests/sim/cupti.c", SOURCE / "tests/sim/script.c"))
        # Only the program itself gets this build, since its launcher has no sanitizer.
        module = f"{self.dir}/checked/watch.so"
        launcher = *PLAIN_ADDRESSES, "env", f"LD_PRELOAD={module}", f"CUDA_INJECTION64_PATH={module}"
        self.cuda_threads("-fsanitize=thread", launcher=launcher)
        self.opencl_oddities("-fsanitize=thread", launcher=launcher, TSAN_OPTIONS="ignore_noninstrumented_modules=1")

    def test_a_variable_may_have_the_name_of_a_function(self):
        (self.dir / "v.c").write_text("int clFinish; int set(void) { return clFinish = 7; }")
        library = self.compile("v.so", "-shared", "-fPIC", self.dir / "v.c")
        self.assertEqual(self.watch(sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{library}').set())").out, "7\n")

    @needs_pocl_itself
    @unsanitized
    @unittest.skipUnless(shutil.which("clpeak"), "needs clpeak")
    def test_clpeak(self):
        outcome = self.on_pocl("clpeak", "--transfer-bandwidth")
        self.assertIn("enqueueWriteBuffer", outcome.out)
        self.assertEqual({key[1:]: count for key, (count, _) in outcome.kinds.items()}, {("h2d", "pageable"): 42, ("d2h", "pageable"): 42})

    @needs_pocl_itself
    @unsanitized
    @needs_module("pyopencl")
    def test_pyopencl(self):
        code = """import numpy, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
host = numpy.ones(8)
GPU = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
for _ in range(9): cl.enqueue_copy(queue, host, GPU)"""
        program = self.on_pocl(sys.executable, "-c", code).program
        self.assertEqual(program["framework"], "pyopencl")
        self.assertEqual({site["line"]: site["count"] for site in program["blocking_sites"]}, {4: 1, 5: 9})

    @needs_pocl_itself
    @unsanitized
    @needs_module("pyopencl")
    def test_the_advice_for_pyopencl_works_as_written(self):
        code = """import numpy, pyopencl as cl, sys, time
queue = cl.CommandQueue(cl.create_some_context(False))
count = cl.Program(queue.context, "kernel void count(global int *n) { n[0]++; for (volatile int i = 0; i < 2e7; i++); }").build().count
host, total, done = numpy.zeros(1, "i"), 0, None
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
for _ in range(20):
    end = time.time() + 0.01
    while time.time() < end: pass
    count(queue, (1,), None, buffer)
    if not sys.argv[1:]:
        cl.enqueue_copy(queue, host, buffer); total += host[0]
        continue
    if done:
        done.wait(); total += host[0]
    done = cl.enqueue_copy(queue, host, buffer, is_blocking=False)
print(total + (done.wait() or host[0] if done else 0))"""
        plain, fixed = (self.on_pocl(sys.executable, "-c", code, *words) for words in ([], ["fixed"]))
        self.assertEqual((plain.out, fixed.out), ("210\n", "210\n"))
        self.assertEqual([len(outcome.program["blocking_sites"]) for outcome in (plain, fixed)], [2, 1])
        self.assertIn((8, "cpu"), [(entry["site"]["line"], entry["cause"]) for entry in plain.program["idle"] if entry["site"]])

    @needs_pocl_itself
    @unsanitized
    @needs_module("cv2")
    def test_opencv_which_opens_its_loader_itself(self):
        code = "import cv2, numpy; print(cv2.add(*[cv2.UMat(numpy.ones((64, 64), 'uint8'))] * 2).get().sum())"
        outcome = self.on_pocl(sys.executable, "-c", code, OPENCV_OPENCL_DEVICE=":CPU:")
        self.assertEqual((outcome.out, outcome.program["computing_seconds"] > 0), ("8192\n", True))
