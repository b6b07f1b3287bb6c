"""The part of scripts/benchmark that compares bwtest's advice with what the fix really saves."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
NO_FIX = ""  # it has no fixed version, so its advice is only shown
# Each program's right advice, and the most that profiling may add to its time.
PROGRAMS: dict[str, tuple[str | None, float | None]] = {
    "loss": ("avoid-wait", 0.05),
    "constant": ("avoid-wait", None),
    "mask": ("avoid-wait", None),
    "layers": ("overlap-copies", 0.05),
    "one_stream": ("overlap-copies", 0.05),
    "table": ("move-less", 0.05),
    "table_in_graph": ("move-less", 0.05),
    "round_trip": ("move-less", None),
    "register": ("keep-buffers", None),
    "load": ("load-faster", None),
    "offload": ("pin-memory", None),
    "resnet": ("pin-memory", None),
    "second_thread": ("pin-memory", None),
    "gpt2": ("avoid-wait", None),
    "vit": ("avoid-wait", None),
    "bert": ("reuse-pinned", None),
    "download": ("reuse-pinned", None),
    "get": ("reuse-pinned", None),
    "small": ("join-copies", 0.5),
    "nothing_to_prepare": (None, None),
    "server": (None, None),
    "launch_bound": (NO_FIX, None),
    "tiny_kernels": (NO_FIX, 0.3),
    "graphs": (None, 0.3),
    "tenfold": (NO_FIX, 0.3),
}
IDLE_PROGRAMS: dict[str, tuple[str | None, float | None]] = {
    "decode": ("feed-faster", None),
    "few_workers": ("feed-faster", None),
    "checkpoints": ("save-in-background", None),
    "garbage": ("host-work", None),
    "metric": ("host-work", None),
    "one_photo": ("fewer-launches", 0.3),
    "hidden_work": (None, 0.05),
    "generate": ("host-work", None),
    "recompile": ("host-work", None),
    "jax_loop": ("host-work", None),
    "trainer": (NO_FIX, None),
    "lightning": (NO_FIX, None),
    "mask_rcnn": (NO_FIX, None),
}
PROGRAMS.update(IDLE_PROGRAMS)
AT_ONCE = 12  # programs make their imports side by side, and then run one by one


@dataclass
class Run:
    name: str
    version: str
    profiled: bool
    seconds: float = 0
    mebibytes: float = 0
    afterwards: float = 0
    program: Any = None


def run_batch(bwtest: str, directory: str, runs: list[Run]) -> None:
    processes = []
    for run in runs:
        native = run.name == "one_stream"
        script = "idle_programs.py" if run.name in IDLE_PROGRAMS else "programs.py"
        command = [f"{directory}/one_stream"] if native else [sys.executable, f"{HERE}/{script}"]
        profiler = [bwtest, f"--output={directory}/{id(run)}.json", "--"] if run.profiled else []
        words = [*profiler, *command, run.name, run.version, f"{directory}/model.safetensors"]
        caches = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"), f"{directory}/torchinductor_{id(run)}")
        processes.append(subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **caches}))
    for process in processes:
        assert process.stdout
        process.stdout.readline()
    for run, process in zip(runs, processes):
        assert process.stdin and process.stdout
        process.stdin.close()
        output, ended = process.stdout.read(), time.perf_counter()
        if process.wait():
            print(f"benchmark: {run.name} failed", file=sys.stderr)
            continue
        run.afterwards = time.perf_counter() - ended
        run.seconds, run.mebibytes = map(float, output.split()[-2:])
        if run.profiled:
            run.program = json.loads(Path(directory, f"{id(run)}.json").read_text())["program"]


def missed(met: bool) -> str:
    return "" if met else ", **missed**"


def advice_cells(advice: str | None, seen: list[Run], fixed: list[Run], saved: float) -> list[str]:
    if not advice:
        given = sorted({a["id"] for run in seen for a in run.program["advice"]})
        return [(", ".join(given) or "none") + missed(advice == NO_FIX or not given), "", ""]
    places = 1 if seen[0].name in IDLE_PROGRAMS else 3
    right = [next(iter(found)) for run in seen if (found := [a for a in run.program["advice"][:places] if a["id"] == advice])]
    lines = [a["sites"] and a["sites"][0].get("source", "").endswith(" here") for a in right]
    again = any(a["id"] == advice for run in fixed for a in run.program["advice"])
    predicted = median([a["seconds_saved"] for a in right] or [0])
    return [
        advice + (", again" if again else "") + missed(len(right) == len(seen) and not again),
        "right" if right and all(lines) else "**missed**",
        f"{predicted:.3f} / {saved:.3f}" + missed(abs(predicted - saved) <= saved / 4),
    ]


def print_row(name: str, runs: list[Run]) -> None:
    advice, most_cost = PROGRAMS[name]
    alone, seen, fixed, fixed_seen = (
        [run for run in runs if (run.name, run.version, run.profiled) == (name, version, profiled)]
        for version in ("plain", "fixed")
        for profiled in (False, True)
    )
    if not all(run.seconds for run in alone + seen + fixed + fixed_seen):
        print(f"| {name} | **failed** |")
        return
    seconds = median(run.seconds for run in alone)
    saved = seconds - median([run.seconds for run in fixed] or [seconds])
    cost = median(run.seconds for run in seen) / seconds - 1
    memory = median(r.mebibytes for r in seen) - median(r.mebibytes for r in alone)
    afterwards = median(run.afterwards for run in seen)
    cells = [name, f"{seconds:.3f}", *advice_cells(advice, seen, fixed_seen, saved)]
    placed = min(sum(e["seconds"] for e in r.program["idle"] if e["site"]) / r.program["idle_seconds"] for r in seen)
    cells.append(f"{placed:.0%}" + missed(placed >= 0.9))
    cells.append(f"{cost:+.1%}" + missed(most_cost is None or cost <= most_cost))
    cells.append(f"{memory:.0f}")
    cells.append(f"{afterwards:.1f}" + missed(afterwards <= (4 if name == "load" else 2)))
    print("|", " | ".join(cells), "|", flush=True)


def measure(bwtest: str, rounds: int, names: list[str]) -> None:
    names = names or list(PROGRAMS)
    runs = [
        Run(name, version, profiled)
        for name in names
        for turn in range(rounds)
        for version in (["plain", "fixed"] if PROGRAMS[name][0] else ["plain"])
        for profiled in (False, True)
        if not (turn and profiled and version == "fixed")
    ]
    print("\n| Program | Alone, s | Advice | Line | Predicted / saved, s | Placed | Cost | MiB | Report, s |")
    print("|---|--:|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        if "one_stream" in names:
            build = ["nvcc", "-O2", "-g", f"{HERE}/one_stream.cu", "-o", f"{directory}/one_stream"]
            subprocess.run(build, check=True)
        if "load" in names:
            run_batch(bwtest, directory, [Run("save", "plain", False)])
        for first in range(0, len(runs), AT_ONCE):
            run_batch(bwtest, directory, runs[first : first + AT_ONCE])
            while names and all(run.name != names[0] for run in runs[first + AT_ONCE :]):
                print_row(names.pop(0), runs)
