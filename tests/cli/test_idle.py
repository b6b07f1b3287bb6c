"""Where a program's GPU is idle, on a simulated CUPTI whose GPU works in real time."""

import json
import os
import shutil
import subprocess
import sys
import unittest

from harness import SOURCE, unsanitized
from watching import CUDA, CUPTI, PYTHONS, Watch, needs_cupti

PRELUDE = f"""{CUDA}
sys.path.insert(0, "site-packages"); start()
def launch(ms, count=1, overlaps=False, upload_ms=0):
    cuda.sim_launch(ctypes.c_long(int(ms * 1e6)), count, overlaps, ctypes.c_long(int(upload_ms * 1e6)))
def step(ms=5):
    launch(ms); cuda.sim_synchronize()
def sleep(ms):
    select.select([], [], [], ms / 1000)
"""
# A body that keeps the CPU busy for `ms`, all on one line of its function.
SPIN = "end = time.time() + ms / 1000; any(time.time() > end for _ in iter(int, 1))"


class Idle(Watch):
    def install(self, path, code):
        top = self.dir / "site-packages"
        path = top / path
        path.parent.mkdir(parents=True, exist_ok=True)
        for package in list(path.relative_to(top).parents)[:-1]:  # else a real one of that name would be imported
            (top / package / "__init__.py").touch()
        path.write_text(f"import select, time\n{code}\n")

    def profile(self, code, python=sys.executable, sim="", launcher=(), **more):
        self.link_cupti()
        (self.dir / "train.py").write_text(f"{PRELUDE}{code}\n")
        return self.checked(self.watch(*launcher, python, "train.py", sim=sim, **more))

    def checked(self, outcome):
        program = outcome.program
        outcome.idle = program["idle"]
        seconds = [entry["seconds"] for entry in outcome.idle]
        self.assertEqual(seconds, sorted(seconds, reverse=True))
        self.assertAlmostEqual(sum(seconds), program["idle_seconds"], delta=1e-4)
        return outcome

    def assert_top(self, outcome, cause, mark, advice, within=None):
        """The largest entry has this cause, and its line has the mark."""
        top = outcome.idle[0]
        self.assertEqual((top["cause"], top["recurs"], top.get("within")), (cause, True, within), outcome.err)
        self.assertIn(mark, top["site"]["source"], outcome.err)
        self.assertEqual(top["stack"][0]["line"], top["site"]["line"])
        ids = [given["id"] for given in outcome.program["advice"] if given["seconds_saved"] > top["seconds"] / 2]
        self.assertEqual(ids[:1], [advice] if advice else [], outcome.err)
        return top


@needs_cupti
class Causes(Idle):
    def test_cpu_work_and_garbage_collection_in_each_python(self):
        self.install("sklearn/metrics.py", f"def inner(ms): {SPIN}\ndef score(ms): inner(ms)")
        garbage = "heap = [[] for _ in range(500000)]\nimport gc; gc.set_threshold(0)\n"
        garbage += "def collect(): any(gc.collect() < 0 for _ in range(3))\nfor _ in range(6): step(); collect()\nstep()"
        for python in PYTHONS:
            outcome = self.profile("from sklearn.metrics import score\nfor _ in range(8):\n  step()\n\n  score(40)\nstep()", python)
            top = self.assert_top(outcome, "cpu", "score(40)", "host-work", "score")
            self.assertEqual((top["count"], top["stack"][1]["function"], top["stack"][1]["line"]), (8, "score", 3))
            outcome = self.profile(garbage, python)
            self.assert_top(outcome, "cpu", "gc.collect", "host-work", "garbage collection")
            self.assertIn("gc.freeze", outcome.advice["host-work"]["message"])

    def test_no_gap_is_too_long_to_count(self):
        self.install("torch/serialization.py", "def _write(): select.select([], [], [], 1.2)\ndef save(): _write()")
        outcome = self.profile("from torch.serialization import save\nstep(100)\nfor _ in range(2):\n  save()\n  step(100)")
        self.assertGreater(self.assert_top(outcome, "blocked", "save()", "save-in-background", "save")["seconds"], 2.3)
        self.assertAlmostEqual(outcome.program["kernel_seconds"], 0.3, places=4)

    def test_a_data_loader_that_decodes_or_is_waited_for(self):
        self.install("torch/utils/data/dataloader.py", "def __next__(load): load()\ndef wait(): select.select([], [], [], 0.03)")
        code = f"from torch.utils.data.dataloader import *\nfrom torch.utils.data.dataloader import __next__\ndef decode(ms=30): {SPIN}\n"
        self.assert_top(self.profile(f"{code}for _ in range(9): step(); __next__(decode)"), "cpu", "def decode", "feed-faster")
        self.assert_top(self.profile(f"{code}for _ in range(9): step(); __next__(wait)"), "blocked", "__next__(wait)", "feed-faster", "__next__")

    def test_waiting_and_polling_for_input_get_no_advice(self):
        self.assert_top(self.profile("for _ in range(9): step(); sleep(30)"), "blocked", "select.select", None)
        polls = "for _ in range(9):\n  step(); end = time.time() + 0.03\n  while not os.access('x', 0) and select.poll().poll(0) == [] and time.time() < end: pass"
        self.assert_top(self.profile(polls), "cpu", ".poll(", None)

    def test_spinning_in_a_synchronization_is_waiting(self):
        code = "for _ in range(9):\n  step(); cuda.sim_stall(ctypes.c_long(30000000))\n  cuda.sim_synchronize()  # here"
        self.assert_top(self.profile(code), "blocked", "# here", None)

    @unsanitized
    def test_so_is_spinning_in_mpi_even_in_a_library_that_was_opened_privately(self):
        spin = "#include <time.h>\nint MPI_Barrier(int ms) { for (clock_t end = clock() + ms * 1000; clock() < end;); return ms; }"
        (self.dir / "mpi.c").write_text(spin)
        (self.dir / "user.c").write_text("int MPI_Barrier(int); int meet(void) { return MPI_Barrier(30); }")
        mpi = self.compile("libmpi.so", "-shared", "-fPIC", self.dir / "mpi.c")
        self.compile("user.so", "-shared", "-fPIC", self.dir / "user.c", mpi)
        code = "meet = ctypes.CDLL('./user.so').meet\nfor _ in range(9):\n  step()\n  assert meet() == 30"
        self.assert_top(self.profile(code), "blocked", "meet()", None)

    def test_work_behind_kernels_costs_nothing(self):
        outcome = self.profile(f"def work(ms=5): {SPIN}\nlaunch(200)\nfor _ in range(20): launch(20); work()\ncuda.sim_synchronize()")
        self.assertEqual((outcome.advice, {entry["cause"] for entry in outcome.idle}), ({}, {"launch"}))

    def test_launches_get_advice_unless_they_were_queued(self):
        outcome = self.profile(f"def work(ms=0.1): {SPIN}\nfor _ in range(3000): launch(0.002); work()")
        self.assertIn("def work", outcome.advice["fewer-launches"]["sites"][0]["source"])
        self.assertLess(outcome.advice["fewer-launches"]["seconds_saved"], sum(e["seconds"] for e in outcome.idle if e["cause"] == "launch"))
        outcome = self.profile("launch(50)\nfor _ in range(50): launch(0.002, 2000)\ncuda.sim_synchronize()", sim="cupti-no-graphs")
        self.assertEqual((outcome.advice, outcome.idle[0]["cause"]), ({}, "launch"))
        self.assertIn("the GPU's own delays", outcome.report)
        self.assertNotIn("own delays", self.profile("for _ in range(50): launch(8)\ncuda.sim_synchronize()").report)

    def test_start_up_and_shutdown_do_not_recur(self):
        code = f"def first(ms=200): {SPIN}\ndef last(ms=100): {SPIN}\nstep(1); first(); step(300); last(); step(1)"
        outcome = self.profile(code)
        self.assertEqual([(e["recurs"], e["phase"]) for e in outcome.idle[:2]], [(False, "start-up"), (False, "shutdown")])
        self.assertEqual(outcome.advice, {})

    def test_cuptis_clock_may_be_another(self):
        code = f"def work(ms=30): {SPIN}\nfor _ in range(9): step(); work()"
        self.assert_top(self.profile(code, sim="cupti-own-clock"), "cpu", "def work", "host-work")


@needs_cupti
class Graphs(Idle):
    """Of each launch, 4 ms are kernels, and 4 ms are the gaps between them."""

    ON_GPU = "cuLaunchKernel", "cuMemcpyDtoDAsync_v2", "cuGraphAddKernelNode_v2", "cuGraphInstantiateWithFlags"

    def kernel_ms(self, *calls, first="", **more):
        nodes = "".join(f"cuda.sim_add_node(b'{call}')\n" for call in calls)
        outcome = self.profile(f"{first}\n{nodes}for _ in range(5): launch(0.002, 2000)\ncuda.sim_synchronize()", **more)
        self.assertFalse(outcome.program["partial"], outcome.err)
        return round(outcome.program["kernel_seconds"] * 1000 / 5)

    def test_one_that_stays_on_the_gpu_is_recorded_whole(self):
        self.assertEqual(self.kernel_ms(*self.ON_GPU), 8)

    def test_any_other_is_recorded_by_node(self):
        for call in "cuMemcpyHtoDAsync_v2", "cuMemcpyAsync", "cuLaunchHostFunc", "cuGraphAddMemcpyNode":
            self.assertEqual(self.kernel_ms(*self.ON_GPU, call, *self.ON_GPU), 4, call)
        self.assertEqual(self.kernel_ms(*self.ON_GPU, first="copies(True, True, 1, 64, 1, device=1)", sim="cards=2"), 4)

    def test_a_trace_and_an_older_cupti_have_its_nodes(self):
        self.assertEqual(self.kernel_ms(*self.ON_GPU, before=["--trace=t.json"]), 4)
        self.assertEqual(self.kernel_ms(*self.ON_GPU, sim="cupti-no-graphs"), 4)

    def test_its_copies_stand_at_the_line_that_launches_it(self):
        code = "for _ in range(300): step(0.5)\ncuda.sim_add_node(b'cuMemcpyHtoDAsync_v2')\n"
        outcome = self.profile(code + "for _ in range(20): launch(2, 2, upload_ms=5)\ncuda.sim_synchronize()")
        self.assertEqual(outcome.kinds, {("cuda:0", "h2d", "pinned"): (20, 10**9)})
        (copies,) = (entry for entry in outcome.idle if entry["cause"] == "transfer")
        self.assertEqual((copies["site"]["function"], copies["count"]), ("launch", 20))

    def test_a_loop_of_graphs_is_not_told_to_capture_one(self):
        for every, has_graphs in (1, True), (2, True), (300, False):
            loop = f"for turn in range(3000): launch(0.002, 1 if turn % {every} else 2); work()"
            advice = self.profile(f"def work(ms=0.1): {SPIN}\n{loop}").advice["fewer-launches"]
            self.assertEqual(["or CUDA graphs" in advice["cause"], "in each graph" in advice["message"]], [has_graphs] * 2)


@needs_cupti
class Places(Idle):
    def test_a_framework_is_split_by_the_functions_that_a_reader_would_search_for(self):
        trainer = f"""def spin(ms): {SPIN}
def wrapper(function, *args): function(*args)
def _save_checkpoint(): wrapper(spin, 40)
def log_metrics(ms=20): {SPIN}
def train(step):
    for _ in range(8):
        step(); wrapper(_save_checkpoint); wrapper(log_metrics)"""
        self.install("transformers/trainer.py", trainer)
        outcome = self.profile("from transformers.trainer import train\ntrain(step)")
        self.assertEqual([entry["within"] for entry in outcome.idle[:2]], ["_save_checkpoint", "log_metrics"])
        self.assertEqual(list(outcome.advice)[:2], ["save-in-background", "host-work"])
        self.assertRegex(outcome.err, r"(?m)CPU work +train.py:\d+, in _save_checkpoint$")
        page = self.run_bwtest("--report", "r.json", "--format=html").out
        self.assertIn("in _save_checkpoint", page)
        self.assertEqual(self.run_bwtest("--report", "r.json", "--json").json["program"], outcome.program)

    def test_the_first_package_that_a_script_enters_is_the_users_own(self):
        self.install("other/work.py", f"def spin(ms): {SPIN}")
        self.install("click/core.py", "def invoke(main, step): main(step)")
        self.install("mine/cli.py", "from other.work import spin\ndef main(step):\n  for _ in range(8):\n    step()\n    spin(30)")
        outcome = self.profile("from mine.cli import main\nfrom click.core import invoke\ninvoke(main, step)")
        self.assertEqual(self.assert_top(outcome, "cpu", "spin(30)", "host-work", "spin")["site"]["function"], "main")

    def test_only_the_thread_that_feeds_the_gpu_is_blamed(self):
        noise = "import threading, zlib\ndef noise():\n  while True: zlib.compress(os.urandom(1 << 20))\nthreading.Thread(target=noise, daemon=True).start()\n"
        self.assert_top(self.profile(f"{noise}for _ in range(9): step(); sleep(30)"), "blocked", "select.select", None)
        feeder = "import threading\ndef feed():\n  while time.thread_time() < 0.03: pass\n  launch(1)\ndef once(): t = threading.Thread(target=feed); t.start(); t.join()\n"
        looping = f"import threading\ndef feed(ms=30):\n  for _ in range(9):\n    launch(1); {SPIN}\nstep(); t = threading.Thread(target=feed); t.start(); t.join()"
        self.assert_top(self.profile(looping), "cpu", "launch(1)", "host-work")
        idle = self.profile(f"{feeder}step()\nfor _ in range(9): once()").idle
        self.assertGreater(sum(entry["seconds"] for entry in idle if entry["cause"] == "cpu"), 8 * 0.028)

    def test_a_thread_that_sleeps_while_a_helper_feeds_the_gpu_is_not_blocked(self):
        helper = self.compile("helper.so", "-shared", "-fPIC", "-DHELPER", SOURCE / "tests/programs/cuda_gaps.c", "-ldl")
        code = f"backward = ctypes.CDLL('{helper}').backward\nstep()\nbackward()  # here"
        self.assert_top(self.profile(code), "cpu", "# here", "host-work")

    def test_native_code_is_placed_by_the_calls_round_each_gap(self):
        shutil.copy(CUPTI, self.dir / "libcuda.so.1")  # so that its frames count as the runtime's
        self.link_cupti(self.dir / "libcuda.so.1")
        outcome = self.checked(self.watch(self.compile("gaps", SOURCE / "tests/programs/cuda_gaps.c", "-ldl"), sim=""))
        self.assertEqual([entry["cause"] for entry in outcome.idle[:2]], ["cpu", "blocked"])
        if outcome.idle[0]["site"]["line"]:
            ends = [entry[key]["source"][-7:] for entry in outcome.idle[:2] for key in ("previous_site", "site")]
            self.assertEqual(ends, ["/* a */", "/* b */", "/* c */", "/* d */"])
        self.assertIn("placed by the GPU calls", outcome.report)

    @unsanitized
    def test_where_stacks_cannot_be_read_the_calls_place_the_gaps(self):
        (self.dir / "no.c").write_text("#include <errno.h>\nlong process_vm_readv(void) { errno = EPERM; return -1; }")
        refusal = self.compile("no.so", "-shared", "-fPIC", self.dir / "no.c")
        self.link_cupti()
        (self.dir / "train.py").write_text(f"{PRELUDE}def work(ms=30): {SPIN}\nfor _ in range(9): step(); work()")
        outcome = self.checked(self.watch(sys.executable, "train.py", LD_PRELOAD=str(refusal), LD_LIBRARY_PATH=str(self.dir / "nvml")))
        self.assertIn("sim_synchronize", self.assert_top(outcome, "cpu", "sim_launch", "host-work")["previous_site"]["source"])
        self.assertIn("could not be read", outcome.report)

    def test_the_process_with_the_most_recurring_idle_time_is_followed(self):
        code = "for _ in range(9): step(40 if os.environ['RANK'] == '0' else 5); sleep(int(os.environ['RANK']) * 35)"
        outcome = self.profile(code, launcher=("sh", "-c", 'RANK=0 "$@" & RANK=1 "$@"; wait', "sh"))
        (followed,) = [process for process in outcome.program["processes"] if process["pid"] == outcome.program["idle_pid"]]
        self.assertEqual((followed["rank"], outcome.idle[0]["cause"]), (1, "blocked"))
        self.assertIn("rank 1", outcome.report)

    def test_the_trace_has_names_gaps_and_overlapping_kernels(self):
        self.profile("launch(5); launch(5, 1, True); sleep(60); step()", before=["--trace=t.json"])
        events = [e for e in json.loads((self.dir / "t.json").read_text())["traceEvents"] if e["ph"] == "X"]
        kernels = [e for e in events if e["args"].get("kernel")]
        self.assertEqual(([e["name"] for e in kernels], kernels[0]["tid"] != kernels[1]["tid"]), (["scale(float*, int)"] * 3, True))
        longest = max((e for e in events if "cause" in e["args"]), key=lambda e: e["dur"])
        self.assertRegex(longest["name"], r"^blocked: train.py:\d+ in sleep$")


@needs_cupti
class Gate(Idle):
    READ = "    cuda.sim_read_result(b'', 9999)\n"

    def keep_baseline(self, change=lambda program: None):
        document = json.loads((self.dir / "r.json").read_text())
        change(document["program"])
        (self.dir / "good.json").write_text(json.dumps(document))

    def gate(self, code, status, **more):
        return self.profile(code, before=["--baseline=good.json"], status=status, **more)

    def test_an_installed_package_has_its_own_lines(self):
        code = "from mine import main\nmain(cuda)"
        self.install("mine.py", f"def main(cuda):\n{self.READ}")
        self.profile(code)
        self.keep_baseline()
        self.gate(code, 0)
        self.install("mine.py", f"def main(cuda):\n{self.READ * 2}")
        self.gate(code, 4)

    def test_a_baseline_of_release_1_3_is_compared_by_its_rule(self):
        def as_before(program):
            del program["idle"], program["idle_seconds"]
            program["blocking_sites"] = [{"file": "train.py", "function": "<module>", "line": 2}]

        self.install("mine.py", f"def main(cuda):\n{self.READ * 2}")
        self.profile("from mine import main\nmain(cuda)")
        self.keep_baseline(as_before)
        self.gate("from mine import main\nmain(cuda)", 0)
        self.gate("from mine import main\nmain(cuda)\nmain(cuda)", 4)

    def test_ten_thousand_sites_in_one_function(self):
        self.profile(f"if True:\n{self.READ * 10000}")
        self.keep_baseline()
        self.assertEqual(len(self.gate(f"if True:\n{self.READ * 10001}", 4).program["blocking_sites"]), 10001)
        self.assertEqual(len(json.loads((self.dir / "r.json").read_text())["failures"]), 1)

    def test_jax_and_an_unused_vulkan_loader_pass_against_themselves(self):
        (self.dir / "jaxlib").mkdir()
        for name in "jaxlib/xla.so", "libvulkan.so.1":
            self.compile(name, "-shared", "-xc", os.devnull)
        code = f"ctypes.CDLL('./jaxlib/xla.so'); ctypes.CDLL('./libvulkan.so.1')\nif True:\n{self.READ}"
        self.assertFalse(self.profile(code).program["partial"])
        self.keep_baseline()
        self.gate(code, 0)

    @unsanitized
    def test_a_child_that_is_missed_is_named(self):
        shutil.copy(CUPTI, self.dir / "libcuda.so.1")
        child = [sys.executable, "-c", "import ctypes, time; ctypes.CDLL('./libcuda.so.1'); time.sleep(1)"]
        self.assertTrue(self.watch("env", "-i", *child).program["partial"])
        self.assertFalse(self.watch("env", "-i", "sleep", "0.3").program["partial"])
        self.assertTrue(self.watch("sh", "-c", "sleep 3 >/dev/null 2>&1 &").program["partial"])
        self.assertFalse(self.watch("sh", "-c", "true &").program["partial"])

    def test_cupti_of_cuda_11_is_found(self):
        (self.dir / "toolkit/lib64").mkdir(parents=True)
        shutil.copy(CUPTI, self.dir / "toolkit/lib64/cupti.so")
        (self.dir / "toolkit/lib64/libcupti.so.11.7").symlink_to("cupti.so")
        (self.dir / "nvml/libcuda.so.1").symlink_to(self.dir / "toolkit/lib64/cupti.so")
        if "libcupti" in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout:
            raise unittest.SkipTest("an installed CUPTI comes first")
        code = CUDA.replace('ctypes.CDLL("libcupti.so.13")', "") + f"start()\nif True:\n{self.READ}"
        outcome = self.watch(sys.executable, "-c", code, sim="", CUDA_HOME=str(self.dir / "toolkit"), LD_LIBRARY_PATH=str(self.dir / "nvml"))
        self.assertEqual(len(outcome.program["blocking_sites"]), 1)
