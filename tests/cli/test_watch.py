"""bwtest -- PROGRAM, on a simulated CUPTI."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import BUILD, BWTEST, FORMAT_1, unsanitized
from watching import CUDA, PYTHONS, Watch, needs_cupti


def until(holds):
    while not holds():
        time.sleep(0.01)


def state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


class TheProgramComesFirst(Watch):
    def test_its_streams_arguments_and_status_are_its_own(self):
        script = 'cat; echo "$@"; echo said >&2; exit 42'
        words = "--compat=nvbandwidth", "--help", "--", "a b"
        outcome = self.watch("sh", "-c", script, "sh", *words, status=42, options={"stdin": None, "input": "fed\n"})
        self.assertEqual(outcome.out, f"fed\n{' '.join(words)}\n")
        self.assertRegex(outcome.report, "^said bwtest: sh ran for .* no transfer")
        self.assertEqual(outcome.program["exit_status"], 42)

    @unsanitized
    def test_so_are_its_signal_settings_and_descriptors(self):
        for command in ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]:
            for ignored in signal.SIGHUP, signal.SIGCHLD:
                options = {"preexec_fn": lambda: signal.signal(ignored, signal.SIG_IGN)}
                alone = self.run_bwtest(*command[1:], program=command[0], options=options)
                self.assertEqual(self.watch(*command, options=options).out, alone.out)

    def test_one_that_cannot_start(self):
        (self.dir / "text").touch()
        for name, cause in ("absent", "No such file"), ("./text", "Permission denied"):
            self.refused("--", name, status=127, saying=f"cannot run {name}: {cause}")

    def start(self, code):
        words = [BWTEST, "--", sys.executable, "-uc", f"import os, signal, sys; print(os.getpid())\n{code}"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(words, env=self.environment(), preexec_fn=os.setpgrp, **pipes)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        signal.alarm(120)
        self.addCleanup(signal.alarm, 0)
        return process, int(process.stdout.readline())

    def test_a_signal_goes_on_to_it_and_ends_bwtest_alike(self):
        for number in signal.SIGTERM, signal.SIGVTALRM, signal.SIGKILL:
            process, pid = self.start("input()")
            process.send_signal(number)
            self.assertEqual(process.wait(), -number)
            until(lambda: state(pid) == "Z")
            self.assertEqual(b"ran for" in process.stderr.read(), number != signal.SIGKILL)

    def test_a_signal_to_the_group_arrives_once(self):
        code = "s = {40, 41}; signal.pthread_sigmask(0, s); print()\nwhile True: print(signal.sigwait(s))"
        process, _ = self.start(code)
        process.stdout.readline()
        for send in os.killpg, os.kill, os.killpg:
            send(process.pid, 40)
            self.assertEqual(process.stdout.readline(), b"40\n")
            process.send_signal(41)
            self.assertEqual(process.stdout.readline(), b"41\n")

    def test_the_two_stop_and_go_on_together(self):
        process, pid = self.start("input()")
        for stopped, number, continued in [
            (pid, signal.SIGSTOP, process.pid),
            (process.pid, signal.SIGTSTP, pid),
            (-process.pid, signal.SIGTSTP, -process.pid),
        ]:
            os.kill(stopped, number)
            self.assertEqual(os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]), number)
            self.assertEqual(state(pid), "T")
            os.kill(continued, signal.SIGCONT)
            until(lambda: "T" not in state(pid) + state(process.pid))
            time.sleep(0.2)  # a continuation that is still on its way would undo the next stop

    def test_one_that_makes_itself_a_group_keeps_the_terminal_and_its_ctrl_c(self):
        def at_terminal(*command):
            pid, terminal = pty.fork()
            if not pid:
                signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
                os.execve(BWTEST, [BWTEST, "--", *command], self.environment())
            self.addCleanup(os.close, terminal)
            until(lambda: os.tcgetpgrp(terminal) not in (0, pid))
            return pid, terminal

        signal.alarm(120)
        self.addCleanup(signal.alarm, 0)
        pid, terminal = at_terminal("timeout", "100", "grep", "-qm1", "fed")
        os.write(terminal, b"fed\n")
        self.assertEqual(os.waitpid(pid, 0)[1], 0)
        code = "import os, time; os.setpgrp(); os.fork() or print(os.getpid(), flush=True); time.sleep(100)"
        pid, terminal = at_terminal(sys.executable, "-c", code)
        child = int(os.read(terminal, 99))
        os.write(terminal, b"\x03")
        self.assertEqual(os.WTERMSIG(os.waitpid(pid, 0)[1]), signal.SIGINT)
        until(lambda: state(child) == "Z")

    @unsanitized
    @unittest.skipUnless(shutil.which("musl-gcc"), "needs musl-gcc")
    def test_a_musl_program_runs(self):
        (self.dir / "m.c").write_text("int main(void) { return 7; }")
        subprocess.run(["musl-gcc", "m.c", "-o", "m"], cwd=self.dir, check=True)
        for command in ["./m"], ["sh", "-c", "./m"]:
            self.assertRegex(self.watch(*command, status=7).err, "^bwtest: ")

    def test_its_reader_sees_it_close_its_output(self):
        process, pid = self.start("os.close(1); os.read(0, 1)")
        self.assertEqual((process.stdout.read(), state(pid) != "Z"), (b"", True))

    def test_options_that_would_choose_other_rows(self):
        self.refused("--check", "--", "true", saying="a program to profile")
        self.refused("--output=none/r.json", "--", "touch", "ran", status=1, saying="cannot write")
        self.assertFalse((self.dir / "ran").exists())

    def test_with_report_the_dashes_mean_what_they_did(self):
        self.assertIn("results", self.run_bwtest("--report", "--", FORMAT_1).out)

    def test_another_profiler_keeps_its_variable(self):
        outcome = self.watch("printenv", "CUDA_INJECTION64_PATH", CUDA_INJECTION64_PATH="theirs.so")
        self.assertEqual(outcome.out, "theirs.so\n")
        self.assertIn("Another profiler", outcome.err)

    def test_a_watcher_in_a_folder_with_a_space(self):
        shutil.copytree(BUILD / "watch/.libs", self.dir / "a b", ignore=shutil.ignore_patterns("*.la"))
        outcome = self.watch("cat", "/proc/self/maps", BWTEST_BACKEND_PATH=str(self.dir / "a b"))
        self.assertIn("a b/watch.so", outcome.out)


@needs_cupti
class Cuda(Watch):
    def cuda(self, code, sim="", python=sys.executable, file="train.py", **more):
        self.link_cupti()
        (self.dir / file).write_bytes(f"{CUDA}{code}\n".encode())
        return self.watch(python, file, sim=sim, **more)

    def test_the_rates_that_are_measured_afterwards_set_the_saving(self):
        pin = 64 * 2**20 / 2e9
        for code, sim, name, saved, words in [
            ("copies(1, 0, 3, 1 << 30, 7.9)", "", "pin-memory", 0.408 - 0.120 - 16 * pin, None),
            ("copies(0, 0, 100, 64 << 20, 7.9)", "", "pin-memory", 0.849 - 0.251 - pin, "cudaMallocHost"),
            ("copies(0, 0, 25, 64 << 20, 2)", "page-faults", "reuse-pinned", 0.839 - 0.063 - pin, "before the loop"),
            ("copies(0, 1, 200, 64 << 20, 6.7)", "gen=2,card-gen=4", "faster-link", 2.003 * 0.746, "Gen2 x16, .*Gen4"),
        ]:
            outcome = self.cuda(f"start(); {code}", sim)
            self.assertEqual(name in outcome.advice, saved > 0)
            if words:
                self.assertAlmostEqual(outcome.advice[name]["seconds_saved"], saved, delta=0.02)
                self.assertRegex(outcome.report, rf"Save up to .*{words}")
                self.assertIn("train.py:8 in copies: cuda.sim_copies(", outcome.report)

    def test_slow_loading_has_the_ring_measured_and_the_exclusion_holds(self):
        code = "start(); copies(1, 1, 20, 64 << 20, 26.7, pause=33000000)"
        outcome = self.cuda(code, "hmm", BWTEST_EXCLUDE="managed,fault")
        self.assertEqual((list(outcome.advice), "managed" in outcome.log), (["load-faster"], False))

    def test_nothing_to_gain_is_said_only_if_all_was_seen(self):
        for code, words in [
            ("", "would save nothing"),
            ("cuda.sim_use_managed()", "used managed memory"),
            ("ctypes.CDLL('./libamdhip64.so')", "loaded HIP"),
            ("cuda.sim_read_result(b'nccl', ctypes.c_long(9999))", "would save nothing.*NCCL"),
        ]:
            shutil.copy(BUILD / "tests/twin/.libs/bwtest-twin.so", self.dir / "libamdhip64.so")
            outcome = self.cuda(f"start(); copies(1, 0, 1, 1 << 20, 7.9); {code}")
            self.assertRegex(outcome.report, words)
            self.assertEqual("would save nothing" in outcome.report, not outcome.program["partial"])

    def test_sites_in_each_python(self):
        (self.dir / "site-packages").mkdir()
        (self.dir / "site-packages/torch.py").write_text("def item(read):\n    read(b'', 9999)\n")
        code = """import threading
sys.path.insert(0, "site-packages"); start(); import torch as lib
def \u00e9tape():
    for _ in range(200):
        lib.item(cuda.sim_read_result)  # <b>
class Model:
    def __init__(self): cuda.sim_read_result(b"", 9999)
thread = threading.Thread(target=lambda: [Model() for _ in range(100)])
thread.start(); \u00e9tape(); thread.join()"""
        for number, python in enumerate(PYTHONS):
            file = ["t\u00e9 <i>\U0001f600.py", "\u00e9.py", "\u6a21\u578b.py"][number % 3]
            sites = self.cuda(code, python=python, file=file).program["blocking_sites"]
            self.assertEqual(
                sorted((s["file"], s["line"], s["function"], s["count"], s.get("library")) for s in sites),
                [(file, 16, "\u00e9tape", 200, "torch.py:2 in item"), (file, 18, "__init__", 100, None)],
                python,
            )
        page = self.run_bwtest("--report", "r.json", "--format=html").out
        self.assertIn("lib.item(cuda.sim_read_result)  # &#60;b&#62;", page)
        self.assertIn("transfers: ", page)

    def test_the_gate(self):
        read = "    cuda.sim_read_result(b'', 9999)\n"

        def gate(lines, status, more="", sim=""):
            code = f"start()\n\ndef step():\n{read * lines}step(); {more}"
            return self.cuda(code, sim, before=["--baseline=good.json"], status=status).report

        self.cuda(f"start()\ndef step():\n{read}step()")
        (self.dir / "r.json").rename(self.dir / "good.json")
        self.assertNotIn("failed", gate(1, 0))
        self.assertIn("step in train.py has 2 lines with a blocking copy", gate(2, 4))
        self.assertNotIn("failed", gate(2, 9, "sys.exit(9)"))
        self.assertIn("incomplete", gate(1, 4, "cuda.sim_use_managed()"))
        self.refused(f"--baseline={FORMAT_1}", "--", "touch", "ran", saying="blocking_sites")
        self.assertFalse((self.dir / "ran").exists())

    def test_the_trace(self):
        self.cuda("start(); cuda.sim_read_result(b'', 9999)", before=["--trace=t.json"])
        events = [e for e in json.loads((self.dir / "t.json").read_text())["traceEvents"] if e["ph"] == "X"]
        self.assertEqual([e["name"] for e in events], ["kernel", "download", "blocking copy call"])
        self.assertEqual(events[2]["args"]["site"], "train.py:12 in <module>")

    def test_the_output_is_kept_current_and_opens_no_card(self):
        code = """start(); copies(0, 0, 50, 64 << 20, 7.9)
while not os.path.exists("r.json"):
    select.select([], [], [], 0.1)
os.rename("r.json", "so-far.json"); print("opened" in open(os.environ["BWTEST_SIM_LOG"]).read())"""
        self.assertEqual(self.cuda(code).out, "False\n")
        self.assertRegex(self.run_bwtest("--report", "so-far.json", status=1).words, "Save up to .* has run for")

    def test_a_batch_counts_as_its_copies(self):
        outcome = self.cuda("start(); copies(1, 1, 2, 8000, 1)", "batch=8")
        self.assertEqual(outcome.kinds, {("cuda:0", "h2d", "pinned"): (16, 16000)})

    def test_events_that_come_too_fast_are_counted(self):
        code = "start(); os.kill(os.getppid(), 19); copies(1, 1, 150000, 8, 1); flushed(); os.kill(os.getppid(), 18)"
        outcome = self.cuda(code)
        self.assertEqual((outcome.program["lost_records"], outcome.program["partial"]), (300001 - 2**18, True))

    def test_threads_children_and_cards_are_all_counted(self):
        code = """
import threading
for _ in range(2):
    if not os.fork():
        start(); copies(1, 1, 5, 1 << 20, 20, device=1); sys.exit()
    os.wait()
start()
threads = [threading.Thread(target=copies, args=(0, 1, 10000, 100, 1)) for _ in range(3)]
[t.start() for t in threads], [t.join() for t in threads]
if not os.fork():
    sys.exit()
os.wait()"""
        outcome = self.cuda(code, "cards=2")
        expected = {("cuda:0", "h2d", "pinned"): (10, 10 << 20), ("cuda:1", "d2h", "pinned"): (30000, 3000000)}
        self.assertEqual(outcome.kinds, expected)
        self.assertNotIn("good order", outcome.report)
        self.assertEqual(set(outcome.log["opened"]), {"0"})

    def test_a_crash_keeps_what_was_seen(self):
        outcome = self.cuda("start(); copies(1, 1, 7, 1 << 20, 20); flushed(); os.abort()", status=-6)
        self.assertEqual((outcome.program["exit_status"], outcome.program["transfers"][0]["count"]), (134, 7))
        self.assertIn("1 process did not exit normally", outcome.report)

    def test_lost_records_are_counted(self):
        outcome = self.cuda("start(); copies(1, 1, 100, 4096, 2)", "cupti-drops")
        self.assertEqual((outcome.program["lost_records"], outcome.program["transfers"][0]["count"]), (10, 90))
        self.assertRegex(outcome.report, "^(?!.*would save nothing).*10 kernels, copies or calls were lost")

    def test_a_watcher_that_cannot_work_says_why_in_one_line(self):
        profile = "print(cuda.cuptiSubscribe(None, None, None))"
        for code, sim, words in [
            ("start(); print(0)", "cupti-fails", "CUPTI failed with a simulated fault"),
            (f"{profile}; start()", "", "another profiler has CUPTI"),
            (f"start(); {profile}", "", "another profiler took CUPTI over"),
            (f"start(); cuda = ctypes.CDLL(None); {profile}", "", "another profiler took CUPTI over"),
        ]:
            outcome = self.cuda(code, sim)
            self.assertEqual(outcome.out, "0\n")
            self.assertIn(words, outcome.err.splitlines()[-1])

    def test_the_exclusion_holds_and_the_record_opens_again(self):
        code = "start(); copies(0, 0, 9, 64 << 20, 2); copies(1, 0, 9, 1 << 20, 2)"
        self.assertNotIn("managed", self.cuda(code, "hmm", BWTEST_EXCLUDE="managed,fault").log)
        self.assertRegex(self.run_bwtest("--report", "r.json").words, "cuda:0 to host pageable 9 67.1 MB")
