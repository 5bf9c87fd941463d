"""Libraries from PyPI that are written for ONNX Runtime, each called as its manual says.

Each function imports one, loads its models with its default settings, and returns a call that gives
its results as arrays. None may download anything: they are pointed at files.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[Any], list[np.ndarray]]

EMBEDDER = "minilm/onnx"  # Chroma wants a folder of that name.
VOICE = "voice.onnx"


def _exact(*texts: str) -> np.ndarray:
    """As integers, which have to be equal."""
    return np.frombuffer("\n".join(texts).encode(), np.uint8)


def magika(folder: Path) -> Call:
    from magika import Magika

    identify = Magika().identify_bytes

    def call(contents: bytes) -> list[np.ndarray]:
        result = identify(contents)
        return [_exact(result.output.label), np.array(result.score)]

    return call


def fastembed(folder: Path) -> Call:
    from fastembed import TextEmbedding

    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2",
        cache_dir=str(folder),
        specific_model_path=str(folder / EMBEDDER),
    )
    return lambda texts: list(model.embed(texts))


def nudenet(folder: Path) -> Call:
    from nudenet import NudeDetector

    detect = NudeDetector().detect

    def call(image: np.ndarray) -> list[np.ndarray]:
        found = detect(image)
        numbers = [np.array(each[key]) for each in found for key in ("score", "box")]
        return [_exact(*(each["class"] for each in found)), *numbers]

    return call


def rapidocr(folder: Path) -> Call:
    import rapidocr

    models = Path(rapidocr.__file__).with_name("models")
    paths = {
        f"{part}.model_path": str(next(models.glob(f"*_{part.lower()}_*.onnx")))
        for part in ("Det", "Cls", "Rec")
    }
    read = rapidocr.RapidOCR(params={**paths, "Global.log_level": "error"})

    def call(image: np.ndarray) -> list[np.ndarray]:
        result = read(image)
        return [_exact(*result.txts), np.array(result.scores), result.boxes]

    return call


def ddddocr(folder: Path) -> Call:
    from ddddocr import DdddOcr

    read = DdddOcr(show_ad=False).classification
    return lambda image: [_exact(read(image))]


def faster_whisper(folder: Path) -> Call:
    from faster_whisper import vad

    vad.get_vad_model()
    return lambda sound: [np.array([[*each.values()] for each in vad.get_speech_timestamps(sound)])]


def openwakeword(folder: Path) -> Call:
    from openwakeword import Model

    predict = Model().predict
    # The 1 makes errors relative to a score's range, since silence gives nothing but tiny ones.
    return lambda sound: [np.array([1, *predict(sound).values()], np.float32)]


def piper(folder: Path) -> Call:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(folder / VOICE)
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda text: [chunk.audio_float_array for chunk in voice.synthesize(text, without_noise)]


def chromadb(folder: Path) -> Call:
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2

    embed = ONNXMiniLM_L6_V2()
    embed.DOWNLOAD_PATH = (folder / EMBEDDER).parent
    assert embed.model  # Or else the first call would load it.
    return embed


def optimum(folder: Path) -> Call:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    tokenize = AutoTokenizer.from_pretrained(folder / EMBEDDER)
    model = ORTModelForFeatureExtraction.from_pretrained(folder / EMBEDDER)
    return lambda texts: [model(**tokenize(texts, padding=True, return_tensors="pt"))[0].numpy()]


def sentence_transformers(folder: Path) -> Call:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder / EMBEDDER), backend="onnx", local_files_only=True)
    return lambda texts: [model.encode(texts)]


# By their names on PyPI.
LIBRARIES: dict[str, Callable[[Path], Call]] = {
    "magika": magika,
    "fastembed": fastembed,
    "nudenet": nudenet,
    "rapidocr": rapidocr,
    "ddddocr": ddddocr,
    "faster-whisper": faster_whisper,
    "openwakeword": openwakeword,
    "piper-tts": piper,
    "chromadb": chromadb,
    "optimum-onnx": optimum,
    "sentence-transformers": sentence_transformers,
}
