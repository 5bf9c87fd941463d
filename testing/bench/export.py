"""Gets pretrained models from Hugging Face, and stores each as a case with real inputs."""

import argparse
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import skimage.data
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from scipy.signal import resample_poly

from testing.bench import cases
from testing.bench.builder import Feed

PHOTOGRAPHS = (skimage.data.chelsea, skimage.data.coffee, skimage.data.rocket)
SENTENCE = "A quern is a pair of stones, turned by hand, that grinds grain into flour. "
PHONEMES = "ðə mˈɪlɚ ɡɹˈaɪndz ðə ɡɹˈeɪn ˈɪntʊ flˈaʊɚ."  # noqa: RUF001
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# A model as a PyTorch module or an ONNX file, and the inputs to try it on.
Source = tuple[torch.nn.Module | Path, list[Feed]]


class Outputs(torch.nn.Module):
    """Picks tensors out of the dictionary that a Transformers model returns."""

    def __init__(self, model: torch.nn.Module, *keys: str) -> None:
        super().__init__()
        self.model, self.keys = model, keys

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(x)
        return tuple(outputs[key] for key in self.keys)


def photographs(side: int, mean: tuple[float, ...], deviation: tuple[float, ...]) -> list[Feed]:
    images = [Image.fromarray(load()).resize((side, side)) for load in PHOTOGRAPHS]
    pixels = ((np.array(images) / 255 - mean) / deviation).astype(np.float32)
    return [{"input": image.transpose(2, 0, 1)[None]} for image in pixels]


def imagenet_photographs(side: int) -> list[Feed]:
    return photographs(side, timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)


def resnet(name: str) -> Source:
    return timm.create_model(f"{name}.a1_in1k", pretrained=True), imagenet_photographs(224)


def vit() -> Source:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Outputs(model, "logits"), photographs(224, (0.5,), (0.5,))[:1]


def detr() -> Source:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return Outputs(model, "logits", "pred_boxes"), imagenet_photographs(480)[:1]


def minilm() -> Source:
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    batches = [["Hello."], [SENTENCE], [SENTENCE * 3, "Flour makes bread."], [SENTENCE * 12]]
    feeds = [dict(tokenize(texts, padding=True, return_tensors="np")) for texts in batches]
    return Path(hf_hub_download(repository, "onnx/model.onnx")), feeds


def piper(sentences: Sequence[str] = (PHONEMES,)) -> tuple[Path, list[Feed]]:
    download = partial(hf_hub_download, "rhasspy/piper-voices")
    ids = json.loads(Path(download(f"{VOICE}.json")).read_bytes())["phoneme_id_map"]

    def feed(sentence: str) -> Feed:
        phonemes = np.array([[ids[symbol][0] for symbol in "_".join(f"^{sentence}$")]])
        return {
            "input": phonemes,
            "input_lengths": np.array([phonemes.size]),
            "scales": np.array([0, 1, 0], np.float32),  # No noise, normal speed, even durations.
        }

    return Path(download(VOICE)), [feed(sentence) for sentence in sentences]


def whisper() -> Source:
    """The encoder, listening to what the Piper voice says."""
    voice, (feed,) = piper()
    speech = onnxruntime.InferenceSession(voice).run(None, feed)[0].ravel()
    repository = "openai/whisper-tiny"
    extract = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    features = extract(resample_poly(speech, 16000, 22050), sampling_rate=16000)
    encoder = transformers.WhisperModel.from_pretrained(repository).encoder
    return Outputs(encoder, "last_hidden_state"), [{"input": np.array(features.input_features)}]


SOURCES: dict[str, Callable[[], Source]] = {
    "resnet18": partial(resnet, "resnet18"),
    "resnet50": partial(resnet, "resnet50"),
    "minilm": minilm,
    "piper": piper,
    "whisper": whisper,
    "vit": vit,
    "detr": detr,
}


def write_models(model: torch.nn.Module | Path, feed: Feed, stem: Path) -> Iterator[Path]:
    """Writes the ONNX file, or one from each of PyTorch's exporters, and yields their folders."""
    if isinstance(model, Path):
        stem.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(model, stem / cases.MODEL)
        yield stem
        return
    for exporter in ("torchscript", "dynamo"):
        folder = stem.with_name(f"{stem.name}_{exporter}")
        folder.mkdir(parents=True, exist_ok=True)
        torch.onnx.export(
            model.eval(),
            tuple(torch.tensor(array) for array in feed.values()),
            folder / cases.MODEL,
            input_names=list(feed),
            dynamo=exporter == "dynamo",
            verbose=False,
        )
        yield folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    args = parser.parse_args()
    for name in args.only:
        finished = args.folder / f".{name}"
        if finished.exists():
            continue
        model, feeds = SOURCES[name]()
        for folder in write_models(model, feeds[0], args.folder / name):
            session = onnxruntime.InferenceSession(folder / cases.MODEL)
            for index, feed in enumerate(feeds):
                inputs = {value.name: feed[value.name] for value in session.get_inputs()}
                cases.write_sample(folder, index, cases.Sample(inputs, session.run(None, inputs)))
        finished.touch()


if __name__ == "__main__":
    main()
