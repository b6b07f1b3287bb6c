#!/usr/bin/env python3
"""Work for scripts/staging.py. Each line of input names a piece, which is set up when it is first
named. Each line of output has the seconds that it took."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from typing import Callable

import numpy
import torch
from programs import MIB, Work, language_model

DIRECTORY = sys.argv[1]


def copies(sizes: list[int], count: int, up: bool, pinned: bool = False, pause: float = 0) -> Work:
    pairs = [(torch.ones(size, dtype=torch.uint8, device="cuda"), torch.ones(size, dtype=torch.uint8, pin_memory=pinned)) for size in sizes]

    def work() -> float:
        seconds = 0.0
        for on_gpu, host in pairs * count:
            began = time.perf_counter()
            _ = on_gpu.copy_(host) if up else host.copy_(on_gpu)
            seconds += time.perf_counter() - began
            if pause:
                time.sleep(pause)
        return seconds

    return work


def both_directions(sizes: list[int], count: int, **more: float) -> Work:
    up, down = (copies(sizes, count, direction, **more) for direction in (True, False))  # type: ignore[arg-type]
    return lambda: up() + down()  # type: ignore[operator]


def beside_busy_cpus() -> Work:
    inner = both_directions([16 * MIB], 60)

    def work() -> object:
        loads = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
        try:
            return inner()
        finally:
            for load in loads:
                load.kill()
                load.wait()

    return work


def on_one_cpu() -> Work:
    inner = both_directions([16 * MIB], 30)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return inner


def round_trip() -> Work:
    array = numpy.ones(64 * MIB, "float32")
    return lambda: [torch.from_numpy(array).cuda().cpu().numpy().shape for _ in range(2)]


def save() -> Work:
    tensors = [torch.ones(4 * MIB, device="cuda") for _ in range(16)]
    return lambda: torch.save(tensors, f"{DIRECTORY}/{os.getpid()}.pt")


def from_pretrained() -> Work:
    import transformers

    path = f"{DIRECTORY}/model"
    if not os.path.exists(path):
        language_model("llama", num_hidden_layers=20, hidden_size=2048, intermediate_size=5632, num_attention_heads=16).bfloat16().save_pretrained(path)
    transformers.logging.disable_progress_bar()
    return lambda: transformers.AutoModelForCausalLM.from_pretrained(path, device_map="cuda").device


def offload() -> Work:
    from accelerate import cpu_offload

    model = language_model("llama", num_hidden_layers=4, hidden_size=4096, intermediate_size=11008, vocab_size=8192).eval().bfloat16()
    torch.backends.cuda.enable_cudnn_sdp(False)
    model.to_empty(device="cpu")  # a download would be staged too, and its saving is not timed
    for tensor in *model.parameters(), *model.buffers():
        tensor.data.fill_(0.01)
    cpu_offload(model, torch.device("cuda"))
    prompt = torch.ones(1, 8, dtype=torch.long, device="cuda")
    return lambda: model.generate(prompt, min_new_tokens=3, max_new_tokens=3, pad_token_id=0).shape


PIECES: dict[str, Callable[[], Work]] = {
    "256 MiB to the GPU": lambda: copies([256 * MIB], 8, True),
    "256 MiB to the host": lambda: copies([256 * MIB], 8, False),
    "256 MiB pinned to the GPU": lambda: copies([256 * MIB], 8, True, pinned=True),
    "256 MiB pinned to the host": lambda: copies([256 * MIB], 8, False, pinned=True),
    "16 MiB to the GPU": lambda: copies([16 * MIB], 60, True),
    "16 MiB to the host": lambda: copies([16 * MIB], 60, False),
    "a NumPy array to the GPU and back": round_trip,
    "`from_pretrained`": from_pretrained,
    "`generate` with CPU offload": offload,
    "tiny copies": lambda: both_directions([64], 5000),
    "256 KiB to 1 MiB": lambda: both_directions([MIB // 4, MIB // 2, MIB], 200),
    "4 MiB every 2 ms": lambda: both_directions([4 * MIB], 40, pause=0.002),
    "`torch.save`": save,
    "pinned copies": lambda: both_directions([2 * MIB, 256 * MIB], 8, pinned=True),
    "16 MiB beside busy CPUs": beside_busy_cpus,
    "16 MiB on one CPU": on_one_cpu,
}

if __name__ == "__main__":
    if "`" in sys.argv[2]:
        __import__("transformers.models.llama.modeling_llama")
    print("ready", flush=True)
    known: dict[str, Work] = {}
    for name in map(str.strip, sys.stdin):
        if name not in known:
            known[name] = PIECES[name]()
        torch.cuda.synchronize()
        began = time.perf_counter()
        own_seconds = known[name]()
        torch.cuda.synchronize()
        print(own_seconds if isinstance(own_seconds, float) else time.perf_counter() - began, flush=True)
