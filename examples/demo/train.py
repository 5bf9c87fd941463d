"""Trains the demo's Fashion-MNIST classifier, in float or with one-bit layers, and exports it.

    python train.py float.onnx
    python train.py --one-bit one_bit.onnx

It needs torch and onnxscript, and takes under a minute on a GPU.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH = 256
SIDE = 28


def load_split(folder: Path, split: str, device: str) -> tuple[Tensor, Tensor]:
    """Returns the images, scaled to [0, 1], and the labels of "train" or "t10k"."""

    def read(name: str, header: int) -> Tensor:
        data = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(data, np.uint8, offset=header), device=device)

    return read("images-idx3", 16).view(-1, 1, SIDE, SIDE) / 255, read("labels-idx1", 8).long()


class Binarize(nn.Module):
    """+1 from zero upwards, else -1. The gradient is that of a clamp."""

    def forward(self, x: Tensor) -> Tensor:
        signs = torch.sign(torch.sign(x) + 0.1)
        if not self.training:
            return signs
        clamped = x.clamp(-1, 1)
        return clamped + (signs - clamped).detach()


class Block(nn.Module):
    """Convolution, batch norm, activation, and optionally pooling."""

    def __init__(self, inputs: int, outputs: int, activation: nn.Module, pool: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.activation = activation
        self.pool = nn.MaxPool2d(2) if pool else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        # The two orders are equal. Pooling first gives a better gradient, pooling last moves bits.
        return self.activation(self.pool(x)) if self.training else self.pool(self.activation(x))


def make_network(one_bit: bool) -> nn.Sequential:
    """Both kinds have the same layers; the first and the last are always float."""
    activation = Binarize if one_bit else nn.ReLU
    blocks = [
        Block(1, 32, activation(), pool=True),
        Block(32, 64, activation(), pool=False),
        Block(64, 64, activation(), pool=True),
        Block(64, 128, nn.ReLU(), pool=True),
    ]
    if one_bit:
        for block in blocks[1:]:
            nn.utils.parametrize.register_parametrization(block.conv, "weight", Binarize())
    return nn.Sequential(*blocks, nn.Flatten(), nn.Dropout(0.2), nn.Linear(128 * 3 * 3, 10))


def augment(images: Tensor) -> Tensor:
    """Shifts a batch by up to a pixel, and mirrors half of it."""
    top, left = torch.randint(3, (2,)).tolist()
    images = functional.pad(images, (1, 1, 1, 1))[..., top : top + SIDE, left : left + SIDE]
    first, second = images.chunk(2)
    return torch.cat([first.flip(-1), second])


def train(network: nn.Module, images: Tensor, labels: Tensor, epochs: int) -> None:
    steps = len(images) // BATCH
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=epochs * steps)
    network.train()
    for epoch in range(epochs):
        for batch in torch.randperm(len(images), device=images.device).split(BATCH)[:steps]:
            scores = network(augment(images[batch]))
            loss = functional.cross_entropy(scores, labels[batch], label_smoothing=0.05)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def accuracy(network: nn.Module, images: Tensor, labels: Tensor) -> float:
    network.eval()
    guesses = torch.cat([network(batch).argmax(1) for batch in images.split(BATCH)])
    return (guesses == labels).float().mean().item()


def export(network: nn.Module, path: Path) -> None:
    network.cpu().eval()
    for module in list(network.modules()):
        if nn.utils.parametrize.is_parametrized(module):
            nn.utils.parametrize.remove_parametrizations(module, "weight")  # Keeps the signs.
    program = torch.onnx.export(
        network,
        (torch.zeros(2, 1, SIDE, SIDE),),
        input_names=["images"],
        output_names=["scores"],
        dynamic_shapes=({0: "batch"},),
        verbose=False,
    )
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--one-bit", action="store_true")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    args = parser.parse_args()

    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = make_network(args.one_bit).to(device)
    train(network, *load_split(args.data, "train", device), args.epochs)
    print(f"test accuracy: {accuracy(network, *load_split(args.data, 't10k', device)):.2%}")
    export(network, args.output)


if __name__ == "__main__":
    main()
