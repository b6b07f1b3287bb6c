"""The part of scripts/benchmark that runs the same work with and without --access=staged, in turns."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from profiling import HERE, missed

# Each group runs in one pair of processes. Each piece has the least speed-up that it must reach.
GROUPS: list[dict[str, float]] = [
    {"256 MiB to the GPU": 4, "256 MiB to the host": 4, "16 MiB to the GPU": 2.5, "16 MiB to the host": 2.5},
    {"a NumPy array to the GPU and back": 4},
    {"`from_pretrained`": 2},
    {"`generate` with CPU offload": 2},
    dict.fromkeys(["tiny copies", "256 KiB to 1 MiB", "4 MiB every 2 ms", "`torch.save`", "pinned copies"], 0.95),
    {"16 MiB beside busy CPUs": 0.95},
    {"16 MiB on one CPU": 0.95},
]
# Where the driver is fast, the link is the limit. Then it is enough to come near these pinned copies.
PINNED = {"256 MiB to the GPU": "256 MiB pinned to the GPU", "256 MiB to the host": "256 MiB pinned to the host"}
PINNED_SHARE = 0.8
ROUND_SECONDS = 0.6


def time_piece(process: subprocess.Popen[str], name: str) -> float:
    assert process.stdin and process.stdout
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def time_turns(pair: list[subprocess.Popen[str]], name: str, rounds: int) -> list[list[float]]:
    """Whichever runs second finds the GPU as the other has left it, so the order alternates. On a
    shared host, even pinned copies dip by 7% for a moment, so short work gets more turns."""
    turns: list[list[float]] = []
    end = time.monotonic() + rounds * ROUND_SECONDS
    while len(turns) < rounds or time.monotonic() < end:
        order = 1 if len(turns) % 2 else -1
        turns.append([time_piece(process, name) for process in pair[::order]][::order])
    return turns


def measure_group(group: dict[str, float], pair: list[subprocess.Popen[str]], record: Path, rounds: int) -> None:
    saved = 0.0
    for name, least in group.items():
        first = [time_piece(process, name) for process in pair]
        turns = time_turns(pair, name, rounds)
        alone, staged = (median(seconds) for seconds in zip(*turns))
        if name in PINNED:
            least = min(least, PINNED_SHARE * alone / median(time_piece(pair[0], PINNED[name]) for _ in range(rounds)))
        saved += sum(without - with_it for without, with_it in [first, *turns])
        print(f"| {name} | {alone:.3f} | {staged:.3f} | {alone / staged:.2f}{missed(alone / staged >= least)} | {least:.3g} |", flush=True)
    for process in pair:
        process.communicate()
    told = json.loads(record.read_text())["program"]["staging"]["seconds_saved"]
    if min(group.values()) > 1:
        print(f"| saving of the above, reported / real | | | {told:.2f} / {saved:.2f}{missed(abs(told - saved) <= saved / 4)} | |")


def measure(bwtest: str, rounds: int) -> None:
    print("\n| Work | Alone, s | Staged, s | Speed-up | Target |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        records = [Path(directory, f"{number}.json") for number in range(len(GROUPS))]
        pairs = [
            [
                subprocess.Popen(
                    [*prefix, sys.executable, f"{HERE}/staged_programs.py", directory, next(iter(group))],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
                for prefix in ([], [bwtest, "--access=staged", f"--output={record}", "--"])
            ]
            for group, record in zip(GROUPS, records)
        ]
        for process in sum(pairs, []):
            assert process.stdout
            process.stdout.readline()
        for group, pair, record in zip(GROUPS, pairs, records):
            measure_group(group, pair, record, rounds)
