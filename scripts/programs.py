#!/usr/bin/env python3
"""Small programs for scripts/benchmark, each as first written and as fixed.

    programs.py NAME plain|fixed [FILE]

Each makes its imports, and then waits for its input to end. It prints the seconds that its work
took, and its peak memory in MiB. The line that bwtest should name ends in "# here"."""

from __future__ import annotations

import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from threading import Thread
from typing import Any, Callable

import torch
from torch import Tensor

Work = Callable[[], object]
MIB = 1 << 20


def prepare(milliseconds: float) -> None:
    """Stands for the host's own work."""
    end = time.perf_counter() + milliseconds / 1000
    while time.perf_counter() < end:
        pass


def kernels(side: int = 4096, count: int = 2) -> Callable[[], Tensor]:
    """By default, about 5 ms of work for an H100."""
    matrix = torch.rand(side, side, device="cuda")
    (matrix @ matrix).sum().item()
    return lambda: [matrix @ matrix for _ in range(count)][-1]


def loss(fixed: bool, milliseconds: float = 4, side: int = 4096, steps: int = 100) -> Work:
    step = kernels(side)

    def work() -> None:
        total: Any = 0
        for _ in range(steps):
            prepare(milliseconds)
            value = step().sum()
            total += value if fixed else value.item()  # here

    torch.zeros((), device="cuda").add_(0 + step().sum())
    return work


def nothing_to_prepare(fixed: bool) -> Work:
    return loss(fixed, 0, 8192, 20)


def launch_bound(_: bool) -> Work:
    value = torch.ones(64, device="cuda").add_(1)
    value.sum().item()
    return lambda: [[value.add_(1) for _ in range(500)][-1].sum().item() for _ in range(200)]


def server(_: bool) -> Work:
    step = kernels()
    return lambda: [(time.sleep(0.01), step().sum().item()) for _ in range(60)]


def constant(fixed: bool) -> Work:
    step, kept = kernels(), torch.tensor([2.0], device="cuda")
    step().mul_(kept)

    def work() -> None:
        for _ in range(100):
            prepare(4)
            step().mul_(kept if fixed else torch.tensor([2.0], device="cuda"))  # here

    return work


def mask(fixed: bool) -> Work:
    step = kernels()

    def once() -> None:
        row = step()[0]
        if fixed:
            torch.where(row > 1000, row, 0).sum().clamp_(min=0)
        elif row[row > 1000].sum() < 0:  # here
            row.zero_()

    once()
    return lambda: [(prepare(4), once()) for _ in range(100)]


def layers(fixed: bool, mebibytes: int = 192, side: int = 4096) -> Work:
    step, other = kernels(side), torch.cuda.Stream()
    host = torch.ones(mebibytes * MIB, dtype=torch.uint8).pin_memory()
    buffers = [host.cuda() for _ in range(2)]

    def work() -> None:
        for turn in range(100):
            if fixed:
                other.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(other if fixed else None):
                buffers[turn % 2].copy_(host, non_blocking=True)  # here
            step()
            torch.cuda.current_stream().wait_stream(other)

    return work


def table(fixed: bool) -> Work:
    step = kernels(count=1)
    host = torch.ones(768 * MIB, dtype=torch.uint8).pin_memory()
    on_gpu = torch.empty_like(host, device="cuda")

    def work() -> None:
        for turn in range(40):
            if not (fixed and turn):
                on_gpu.copy_(host, non_blocking=True)  # here
            step()

    return work


def round_trip(fixed: bool) -> Work:
    tensor = torch.ones(16 * MIB, device="cuda").add_(1)
    return lambda: [(tensor if fixed else tensor.cpu().cuda()).add_(1).shape for _ in range(30)]  # here


def register(fixed: bool) -> Work:
    step, host = kernels(count=1), torch.ones(32 * MIB)
    on_gpu, runtime = torch.empty_like(host, device="cuda"), torch.cuda.cudart()

    def work() -> None:
        for turn in range(30):
            if not (fixed and turn):
                runtime.cudaHostRegister(host.data_ptr(), host.nbytes, 0)  # here
            on_gpu.copy_(host)
            step()
            if not fixed:
                runtime.cudaHostUnregister(host.data_ptr())  # here

    return work


def download(fixed: bool) -> Work:
    tensor = torch.ones(64 * MIB, device="cuda")

    def work() -> None:
        host = torch.empty_like(tensor, device="cpu", pin_memory=True) if fixed else None
        for _ in range(10):
            _ = host.copy_(tensor) if host is not None else tensor.cpu()  # here

    return work


def small(fixed: bool) -> Work:
    host = torch.ones(4000, 1024).pin_memory()
    on_gpu = torch.empty_like(host, device="cuda")
    pairs = [(on_gpu, host)] if fixed else list(zip(on_gpu, host))
    return lambda: [to.copy_(source, non_blocking=True) for _ in range(20) for to, source in pairs]  # here


def tiny_kernels(_: bool, count: int = 150_000) -> Work:
    value = torch.ones(64, device="cuda").add_(1)
    return lambda: any(value.add_(1) is None for _ in range(count))


def tenfold(fixed: bool) -> Work:
    return tiny_kernels(fixed, 1_500_000)


def graphs(fixed: bool) -> Work:
    graph, captured = torch.cuda.CUDAGraph(), tiny_kernels(fixed, 500)
    with torch.cuda.graph(graph):
        captured()
    return lambda: [(graph.replay(), captured) for _ in range(1500)]


def table_in_graph(fixed: bool) -> Work:
    step, graph = kernels(count=1), torch.cuda.CUDAGraph()
    host = torch.ones(768 * MIB, dtype=torch.uint8).pin_memory()
    on_gpu = host.cuda()
    with torch.cuda.graph(graph):
        if not fixed:
            on_gpu.copy_(host, non_blocking=True)
        step()
    return lambda: [(graph.replay(), step, host, on_gpu) for _ in range(40)]  # here


def second_thread(fixed: bool) -> Work:
    step, other = kernels(count=8), torch.cuda.Stream()
    batch = torch.empty(32 * MIB, pin_memory=fixed).fill_(1)
    batches: Queue[Tensor] = Queue(2)

    def feed() -> None:
        for _ in range(30):
            with torch.cuda.stream(other):
                batches.put(torch.cat([batch.to("cuda") for _ in range(3)]))  # here

    def work() -> None:
        Thread(target=feed).start()
        for _ in range(30):
            batches.get()
            step().sum().item()

    return work


def get(fixed: bool) -> Work:
    import cupy
    import cupyx

    array = cupy.ones(32 * MIB, cupy.float32)

    def work() -> None:
        host = cupyx.empty_like_pinned(array) if fixed else None
        for _ in range(16):
            array.get(out=host)  # here

    return work


def save(_: bool) -> Work:
    from safetensors.torch import save_file

    tensors = {f"layer{i}": torch.rand(16 * MIB) for i in range(32)}
    return lambda: save_file(tensors, sys.argv[3])


def load(fixed: bool) -> Work:
    from safetensors.torch import load_file

    threads, chunk, size = 12, 8 * MIB, os.path.getsize(sys.argv[3])
    ring = torch.empty(threads, chunk if fixed else 1, dtype=torch.uint8).pin_memory()
    torch.zeros(1).cuda()

    def feed(on_gpu: Tensor, number: int) -> None:
        with open(sys.argv[3], "rb", buffering=0) as file, torch.cuda.stream(torch.cuda.Stream()):
            for start in range(number * chunk, size, threads * chunk):
                count = os.preadv(file.fileno(), [ring[number].numpy()], start)
                on_gpu[start : start + count].copy_(ring[number, :count])

    def through_ring() -> None:
        on_gpu = torch.empty(size, dtype=torch.uint8, device="cuda")
        list(ThreadPoolExecutor(threads).map(feed, [on_gpu] * threads, range(threads)))

    return through_ring if fixed else lambda: load_file(sys.argv[3], device="cuda")  # here


def language_model(name: str, **shape: int) -> Any:
    import transformers

    config = transformers.AutoConfig.for_model(name, **shape)
    kind = transformers.AutoModel if name == "bert" else transformers.AutoModelForCausalLM
    with torch.device("cuda"):
        return kind.from_config(config)


def offload(fixed: bool) -> Work:
    from accelerate import cpu_offload

    model = language_model("gpt2", n_layer=6, n_embd=2048, n_head=16, vocab_size=8192).eval()
    weights = {k: v.cpu().pin_memory() if fixed else v.cpu() for k, v in model.state_dict().items()}
    cpu_offload(model.cpu(), torch.device("cuda"), state_dict=weights)
    tokens = torch.randint(8192, (2, 512), device="cuda")

    @torch.no_grad()
    def passes(count: int) -> None:
        for _ in range(count):
            model(tokens)  # here

    passes(1)
    return lambda: passes(8)


def train(model: Any, forward: Callable[[], Tensor], fixed: bool, milliseconds: float) -> Work:
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)

    def steps(count: int) -> None:
        total: Any = 0
        for _ in range(count):
            value = forward()
            value.backward()
            optimizer.step()
            optimizer.zero_grad()
            total += value.detach() if fixed else value.item()  # here
            prepare(milliseconds)

    steps(2)
    return lambda: steps(20)


def gpt2(fixed: bool) -> Work:
    model = language_model("gpt2", n_layer=2, n_embd=2048, n_head=16, vocab_size=8192)
    tokens = torch.randint(8192, (8, 512), device="cuda")
    return train(model, lambda: model(tokens).logits.mean(), fixed, 30)


def vit(fixed: bool) -> Work:
    from torchvision.models import VisionTransformer

    with torch.device("cuda"):
        model, images = VisionTransformer(224, 16, 4, 12, 768, 3072), torch.rand(64, 3, 224, 224)
    return train(model, lambda: model(images).mean(), fixed, 30)


def bert(fixed: bool) -> Work:
    model = language_model("bert", num_hidden_layers=2).eval().requires_grad_(False).half()
    tokens = torch.randint(8192, (64, 512), device="cuda")
    shape = model(tokens).last_hidden_state.shape

    def work() -> None:
        host = torch.empty(shape, dtype=torch.half, pin_memory=True) if fixed else None
        for _ in range(40):
            states = model(tokens).last_hidden_state
            _ = states.cpu() if host is None else host.copy_(states)  # here

    return work


def resnet(fixed: bool) -> Work:
    from torchvision.models import resnet50

    images = torch.empty(256, 3, 224, 224, pin_memory=fixed).fill_(1)
    loader = torch.utils.data.DataLoader([images] * 25, None, collate_fn=lambda batch: batch)
    with torch.device("cuda"):
        model = resnet50().eval().requires_grad_(False)
    model(torch.ones(images.shape, device="cuda"))
    return lambda: [model(batch.to("cuda", non_blocking=fixed)) for batch in loader]  # here


IMPORTS = {"get": "cupy", "offload": "accelerate", "vit": "torchvision", "resnet": "torchvision"}
IMPORTS.update({name: f"transformers.models.{model}.modeling_{model}" for name, model in [("gpt2", "gpt2"), ("bert", "bert")]})
IMPORTS["offload"] += " " + IMPORTS["gpt2"]


def main(programs: dict[str, Any], imports: dict[str, str]) -> None:
    chosen = sys.argv[1]
    for module in imports.get(chosen, "").split():
        __import__(module)
    print("ready", flush=True)
    sys.stdin.read()
    timed = programs[chosen](sys.argv[2] == "fixed")
    synchronize = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    synchronize()
    began = time.perf_counter()
    timed()
    synchronize()
    print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    main(globals(), IMPORTS)
