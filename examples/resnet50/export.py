"""Writes resnet50.onnx, labels.txt and cat.png into a folder; README.md says how to use them."""

import argparse
from pathlib import Path

import skimage.data
import timm
import torch
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    torch.onnx.export(
        torch.nn.Sequential(model, torch.nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 3, 224, 224),),
        folder / "resnet50.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        verbose=False,
    )
    labels = timm.data.ImageNetInfo().label_descriptions()
    (folder / "labels.txt").write_text("\n".join(labels) + "\n", encoding="utf-8")
    Image.fromarray(skimage.data.chelsea()).save(folder / "cat.png")


if __name__ == "__main__":
    main()
