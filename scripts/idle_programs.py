#!/usr/bin/env python3
"""Programs that leave their GPU idle for other reasons than transfers. They run as programs.py's do."""

from __future__ import annotations

import gc
import io
import os
import tempfile
from threading import Thread
from typing import Any

import numpy
import torch
from programs import MIB, Work, kernels, language_model, main, prepare
from torch.utils.data import DataLoader, Dataset


class Photos(Dataset):
    def __init__(self, count: int) -> None:
        from PIL import Image

        self.count, self.open, file = count, Image.open, io.BytesIO()
        Image.fromarray(numpy.random.randint(256, size=(480, 640, 3), dtype="uint8")).save(file, "JPEG")
        self.jpeg = file.getvalue()

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, _: int) -> numpy.ndarray:
        return numpy.array(self.open(io.BytesIO(self.jpeg)).resize((64, 64)))  # here


def load_photos(workers: int, batches: int) -> Work:
    loader = DataLoader(Photos(16 * batches), 16, num_workers=workers, persistent_workers=workers > 0)
    next(iter(loader))
    step = kernels(count=8)

    def work() -> None:
        for batch in loader:  # here
            batch.cuda()
            step()

    return work


def decode(fixed: bool) -> Work:
    return load_photos(12 if fixed else 0, 24)


def few_workers(fixed: bool) -> Work:
    return load_photos(12 if fixed else 2, 48)


def checkpoints(fixed: bool) -> Work:
    step, weights = kernels(count=20), torch.ones(64 * MIB, device="cuda")
    pinned = torch.empty_like(weights, device="cpu", pin_memory=True)

    def work() -> None:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
            writers = []
            for turn in range(32):
                step().sum().item()
                if turn % 8 == 7 and turn < 30 and fixed:
                    writers.append(Thread(target=torch.save, args=(pinned.copy_(weights), f"{directory}/{turn}")))
                    writers[-1].start()
                elif turn % 8 == 7 and turn < 30:
                    torch.save(weights, f"{directory}/{turn}")  # here
            for writer in writers:
                writer.join()

    return work


def garbage(fixed: bool) -> Work:
    heap, step = [[number] for number in range(2_000_000)], kernels()
    if fixed:
        gc.freeze()

    def work() -> object:
        for turn in range(100):
            step().sum().item()
            if turn % 10 == 5:
                gc.collect()  # here
        return heap

    return work


def metric(fixed: bool) -> Work:
    from sklearn.metrics import roc_auc_score

    step, labels = kernels(), numpy.arange(100_000) % 2

    def work() -> None:
        for _ in range(60):
            scores = step().flatten()[: len(labels)].cpu().numpy()
            if not fixed:
                roc_auc_score(labels, scores)  # here

    return work


def one_photo(fixed: bool) -> Work:
    from torchvision.models import resnet50

    with torch.device("cuda"):
        model, photo = resnet50().eval().requires_grad_(False).half(), torch.rand(1, 3, 224, 224).half()
    graph = torch.cuda.CUDAGraph()
    model(photo)
    if fixed:
        with torch.cuda.graph(graph):
            model(photo)
    return lambda: [graph.replay() if fixed else model(photo) for _ in range(400)]  # here


def hidden_work(_: bool) -> Work:
    step = kernels(count=4)
    return lambda: [(step().shape, prepare(6)) for _ in range(100)]


def generate(fixed: bool) -> Work:
    shape = {"hidden_size": 1024, "intermediate_size": 2048, "num_attention_heads": 8, "vocab_size": 8192}
    model = language_model("llama", num_hidden_layers=4, **shape).eval().bfloat16()
    prompt = torch.randint(8192, (1, 32), device="cuda")
    torch.backends.cuda.enable_cudnn_sdp(not fixed)
    model.generate(prompt[:, :4], max_new_tokens=2)
    return lambda: model.generate(prompt, min_new_tokens=64, max_new_tokens=64)  # here


def recompile(fixed: bool) -> Work:
    step = kernels(count=8)
    compiled = torch.compile(lambda rows: (rows.sin() * 2).softmax(1), dynamic=fixed)
    compiled(step()[:50])

    def work() -> None:
        for turn in range(60):
            compiled(step()[: 100 + turn // 10]).sum().item()  # here

    return work


def trainer(_: bool) -> Work:
    import transformers

    model = language_model("gpt2", n_layer=4, n_embd=768, n_head=12, vocab_size=8192)
    rows = [dict.fromkeys(("input_ids", "labels"), torch.randint(8192, (128,))) for _ in range(800)]

    def work() -> None:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
            options = transformers.TrainingArguments(directory, max_steps=100, save_steps=30, disable_tqdm=True, report_to=[])
            transformers.Trainer(model, options, train_dataset=rows).train()  # here

    return work


def lightning(_: bool) -> Work:
    import lightning as package
    from torchvision.models import resnet18

    class Classifier(package.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = resnet18()

        def training_step(self, batch: torch.Tensor) -> torch.Tensor:
            return self.network(batch).mean()

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 1e-4)

    fitter = package.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)
    return lambda: fitter.fit(Classifier(), DataLoader([torch.rand(3, 128, 128)] * 9600, 64))


def mask_rcnn(_: bool) -> Work:
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    model = maskrcnn_resnet50_fpn(weights_backbone=None, box_score_thresh=0, box_detections_per_img=30)
    model = model.eval().requires_grad_(False).cuda()
    photos = [torch.rand(3, 800, 800) for _ in range(4)]

    def work() -> None:
        for _ in range(10):
            for found in model([photo.cuda() for photo in photos]):
                (found["masks"].cpu().numpy() > 0.5).sum()

    return work


def jax_loop(fixed: bool) -> Work:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    step, matrix = jax.jit(lambda m, noise: jax.lax.fori_loop(0, 40, lambda _, x: jax.numpy.sin(x), m).sum() + noise), jax.numpy.ones((8192, 8192))
    float(step(matrix, 0.0))

    def work() -> None:
        for _ in range(100):
            noise = 0.0 if fixed else float(numpy.random.rand(2_000_000)[0])  # here
            float(step(matrix, noise))

    return work


IMPORTS = {
    "metric": "sklearn.metrics",
    "one_photo": "torchvision",
    "generate": "transformers.models.llama.modeling_llama",
    "recompile": "torch._inductor.compile_fx",
    "trainer": "transformers.trainer transformers.models.gpt2.modeling_gpt2",
    "lightning": "lightning torchvision",
    "mask_rcnn": "torchvision",
    "jax_loop": "jax",
}

if __name__ == "__main__":
    main(globals(), IMPORTS)
