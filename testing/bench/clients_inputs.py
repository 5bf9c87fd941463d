"""The models that libraries would download, and inputs such as their users give them."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont
from scipy.signal import resample_poly

from testing.bench.clients_libraries import EMBEDDER, VOICE

SOURCES = Path(__file__).parents[2]
RATE = 16000
SENTENCES = (
    "A quern is a pair of stones, turned by hand, that grinds grain into flour.",
    "The lower stone lies still.",
    "Grain goes in through a hole in the middle of the upper one, and flour falls out at the rim.",
    "It took about three hours to grind what a family ate in a day.",
    "Water mills did the same work for a whole village.",
    "Lords who owned a mill sometimes had their tenants' querns broken, to keep the custom.",
    "Who turns one today?",
)


def download_models(folder: Path) -> None:
    tokenizer = "config.json special_tokens_map.json tokenizer.json tokenizer_config.json vocab.txt"
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    files = {
        **{
            f"{EMBEDDER}/{Path(name).name}": ("Xenova/all-MiniLM-L6-v2", name)
            for name in ("onnx/model.onnx", *tokenizer.split())
        },
        **{VOICE + end: ("rhasspy/piper-voices", voice + end) for end in ("", ".json")},
    }
    for name, source in files.items():
        if not (folder / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(hf_hub_download(*source), folder / name)


def files(folder: Path, random: np.random.Generator) -> list[bytes]:
    """Source code and pages of this project."""
    patterns = ("docs/*.md", "base/*.cc", "examples/c/*.c", "python/*/*.py", "tools/dev/*.sh")
    paths = sorted(path for pattern in patterns for path in SOURCES.glob(pattern))
    return [paths[index].read_bytes() for index in random.integers(len(paths), size=100)]


def texts(folder: Path, random: np.random.Generator) -> list[list[str]]:
    """A query alone, three times in four; otherwise eight passages of up to six sentences."""

    def text(most_sentences: int) -> str:
        return " ".join(random.choice(SENTENCES, random.integers(1, most_sentences + 1)))

    return [[text(1)] if call % 4 < 3 else [text(6) for _ in range(8)] for call in range(20)]


def sentences(folder: Path, random: np.random.Generator) -> list[str]:
    return [*SENTENCES]


def photographs(folder: Path, random: np.random.Generator) -> list[np.ndarray]:
    loaders = skimage.data.astronaut, skimage.data.chelsea, skimage.data.coffee
    return [load()[..., ::-1].copy() for load in loaders] * 8


def _print(text: str, size: tuple[int, int], height: int) -> Image.Image:
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((10, 5), text, "black", ImageFont.load_default(height), spacing=14)
    return image


def pages(folder: Path, random: np.random.Generator) -> list[np.ndarray]:
    """A scanned page, and printed ones of two sizes."""
    printed = _print("\n".join(SENTENCES), (1000, 760), 22), _print(SENTENCES[1], (400, 300), 28)
    return [np.array(image) for image in printed] + [skimage.data.page()]


def captchas(folder: Path, random: np.random.Generator) -> list[Image.Image]:
    def captcha(length: int) -> Image.Image:
        text = "".join(random.choice([*"abdefhkmnprt2345678"], length))
        return _print(text, (20 + 22 * length, 50), 32).rotate(
            random.uniform(-4, 4), fillcolor="white"
        )

    return [captcha(length) for length in random.integers(4, 8, 40)]


def _speech(folder: Path, lines: list[str]) -> np.ndarray:
    """The lines as Piper reads them, with a second of faint noise after each."""
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(folder / VOICE)
    parts = []
    for chunk in voice.synthesize(" ".join(lines), SynthesisConfig(noise_scale=0, noise_w_scale=0)):
        parts += [resample_poly(chunk.audio_float_array, RATE, chunk.sample_rate), np.zeros(RATE)]
    sound = np.concatenate(parts)
    return (0.8 * sound + np.random.default_rng(0).normal(0, 1e-3, sound.size)).astype(np.float32)


def recordings(folder: Path, random: np.random.Generator) -> list[np.ndarray]:
    """Of 5 to 30 seconds."""
    sound = _speech(folder, [*SENTENCES])
    return [sound[:length] for length in random.integers(5 * RATE, 30 * RATE, 20)]


def microphone(folder: Path, random: np.random.Generator) -> list[np.ndarray]:
    """Pieces of 80 ms."""
    sound = _speech(folder, ["Hey Jarvis.", SENTENCES[1], "Alexa.", "What is the weather?"])
    pieces = (sound[: sound.size - sound.size % 1280] * 32767).astype(np.int16).reshape(-1, 1280)
    return [*pieces]


INPUTS: dict[str, Callable[[Path, np.random.Generator], list[Any]]] = {
    "magika": files,
    "fastembed": texts,
    "nudenet": photographs,
    "rapidocr": pages,
    "ddddocr": captchas,
    "faster-whisper": recordings,
    "openwakeword": microphone,
    "piper-tts": sentences,
    "chromadb": texts,
    "optimum-onnx": texts,
    "sentence-transformers": texts,
}
