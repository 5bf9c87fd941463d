"""Stores the models of the suite `shapes`, whose extents are free, each with the feeds to run.

Decoders have the inputs and outputs that Hugging Face's exporter gives them. Their one feed is a
prompt with an empty cache.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download

from testing.bench import cases, export, image_networks, sequence_networks
from testing.bench.builder import Feed

Axes = dict[str, dict[int, str]]  # The names of the free axes of each input and output.

# Writes a model to the path, and returns its feeds.
Source = Callable[[Path, np.random.Generator], list[Feed]]

CONTEXT = 500  # Half-way through a decoder's tokens.
WHISPER_PROMPT = (
    "<|startofprev|>",
    "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>",
)


def save(module: torch.nn.Module, feed: Feed, outputs: list[str], axes: Axes, path: Path) -> None:
    torch.onnx.export(
        module.eval(),
        tuple(map(torch.tensor, feed.values())),
        path,
        input_names=list(feed),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )


def draw_words(text: str, count: int, random: np.random.Generator) -> str:
    return " ".join(random.choice(text.split(), count))


def minilm(path: Path, batches: Iterator[list[str]]) -> list[Feed]:
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), path)
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    return [dict(tokenize(texts, padding=True, return_tensors="np")) for texts in batches]


def queries(path: Path, random: np.random.Generator) -> list[Feed]:
    """One text of 2 to 40 words at a time."""
    counts = random.integers(2, 41, 300)
    return minilm(path, ([draw_words(export.SENTENCE, count, random)] for count in counts))


def batches(path: Path, random: np.random.Generator) -> list[Feed]:
    """From 2 to 8 texts of 2 to 80 words, padded to the longest."""

    def batch(size: int) -> list[str]:
        return [draw_words(export.SENTENCE, n, random) for n in random.integers(2, 81, size)]

    return minilm(path, map(batch, random.integers(2, 9, 60)))


class Recogniser(torch.nn.Module):
    """From a line of text 32 pixels high to a symbol for each 4 pixels of its width."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[torch.nn.Module] = []
        for before, after, pool in [(1, 32, 2), (32, 64, 2), (64, 128, (2, 1)), (128, 128, (4, 1))]:
            convolution = torch.nn.Conv2d(before, after, 3, padding=1)
            torch.nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, torch.nn.ReLU(), torch.nn.MaxPool2d(pool)]
        self.features = torch.nn.Sequential(*layers)
        self.context = torch.nn.LSTM(128, 128, num_layers=2, bidirectional=True)
        self.symbols = torch.nn.Linear(256, 96)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        columns = self.features(image).squeeze(2).permute(2, 0, 1)
        scores: torch.Tensor = self.symbols(self.context(columns)[0])
        return scores


def recogniser(path: Path, random: np.random.Generator) -> list[Feed]:
    widths = random.integers(64, 641, 200)
    feeds = [{"image": random.random((1, 1, 32, width), np.float32)} for width in widths]
    axes = {"image": {0: "batch", 3: "width"}, "scores": {0: "columns", 1: "batch"}}
    save(Recogniser(), feeds[0], ["scores"], axes, path)
    return feeds


def piper(path: Path, random: np.random.Generator) -> list[Feed]:
    """Sentences of 3 to 10 words."""
    sentences = [draw_words(export.PHONEMES, n, random) for n in random.integers(3, 11, 30)]
    voice, feeds = export.piper(sentences)
    shutil.copyfile(voice, path)
    return feeds


def detector(path: Path, random: np.random.Generator) -> list[Feed]:
    """Pictures whose sides are multiples of 32, from 192 to 640."""
    model = image_networks.yolo().model
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        for axis, name in ((2, "height"), (3, "width")):
            value.type.tensor_type.shape.dim[axis].dim_param = f"{value.name}_{name}"
    onnx.save(model, path)
    sides = 32 * random.integers(6, 21, (60, 2))
    return [{"input": random.standard_normal((1, 3, *pair), np.float32)} for pair in sides]


def encoder(path: Path, random: np.random.Generator) -> list[Feed]:
    """The suite `gpu`'s six layers of width 768, on 16 to 160 embedded tokens."""
    model = sequence_networks.wide_encoder(0, 0).model  # A Reshape keeps an extent that is 0.
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        for axis, name in enumerate(("batch", "length")):
            value.type.tensor_type.shape.dim[axis].dim_param = name
    onnx.save(model, path)
    lengths = random.integers(16, 161, 60)
    return [{"input": random.standard_normal((1, n, 768), np.float32)} for n in lengths]


def cache_of(tensors: tuple[torch.Tensor, ...]) -> transformers.DynamicCache:
    """Takes each layer's keys and then its values. Updating would leave a Concat in the graph."""
    cache = transformers.DynamicCache(list(zip(tensors[::2], tensors[1::2], strict=True)))
    for layer, keys, values in zip(cache.layers, tensors[::2], tensors[1::2], strict=True):
        layer.keys, layer.values = keys, values
    return cache


def tensors_of(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def cache_names(layers: int, kind: str = "") -> list[str]:
    parts = [f"{i}.{kind}{part}" for i in range(layers) for part in ("key", "value")]
    return [cases.PAST + part for part in parts]


def save_decoder(
    module: torch.nn.Module, feed: Feed, cache: list[str], shape: tuple[int, int], path: Path
) -> Feed:
    """`shape` is the cache's heads and their size. Returns the feed, with an empty cache."""

    def with_cache(length: int) -> Feed:
        return feed | {
            name: np.zeros((1, shape[0], length, shape[1]), np.float32) for name in cache
        }

    # A trace takes the branches of its example, which therefore has a past and several tokens.
    example = with_cache(2)
    present = [name.replace(cases.PAST, cases.PRESENT) for name in cache]
    axes = {name: {0: "batch"} for name in (*example, "logits", *present)}
    for name in {"input_ids", "position_ids", "logits"} & set(axes):
        axes[name][1] = "length"
    for name in cache:
        axes[name][2] = "past_length"
    for name in present:
        axes[name][2] = "total_length"
    if "attention_mask" in feed:
        axes["attention_mask"][1] = "total_length"
        example["attention_mask"] = np.pad(feed["attention_mask"], ((0, 0), (2, 0)), "edge")
    save(module, example, ["logits", *present], axes, path)
    return with_cache(0)


class CausalDecoder(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = cache_of(past)
        outputs = self.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        return outputs.logits, *tensors_of(cache)


def causal_decoder(model: transformers.PreTrainedModel, prompt: np.ndarray, path: Path) -> Feed:
    ids = prompt[None, : CONTEXT - cases.TOKENS // 2]
    feed = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(ids.size)[None],
    }
    heads = model.config.num_attention_heads
    cache = cache_names(model.config.num_hidden_layers)
    shape = (heads, model.config.hidden_size // heads)
    return save_decoder(CausalDecoder(model), feed, cache, shape, path)


def distilgpt2(path: Path, random: np.random.Generator) -> list[Feed]:
    repository = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    prompt = np.array(tokenizer.encode(draw_words(export.SENTENCE, CONTEXT, random)))
    return [causal_decoder(transformers.GPT2LMHeadModel.from_pretrained(repository), prompt, path)]


def decoder(path: Path, random: np.random.Generator) -> list[Feed]:
    """Llama's design, with 8 layers of width 512 and random weights."""
    config = transformers.LlamaConfig(
        vocab_size=8192,
        hidden_size=512,
        intermediate_size=1408,
        num_hidden_layers=8,
        num_attention_heads=8,
        initializer_range=0.05,  # With the usual 0.02 it repeats one token, whatever came before.
    )
    prompt = random.integers(config.vocab_size, size=CONTEXT)
    return [causal_decoder(transformers.LlamaForCausalLM(config), prompt, path)]


class WhisperDecoder(torch.nn.Module):
    """Takes the keys and values of the recording, and then its own cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        heard, own = cache_of(past[: len(past) // 2]), cache_of(past[len(past) // 2 :])
        outputs = self.model(
            decoder_input_ids=ids,
            encoder_outputs=(past[0],),  # Unread, as the cache has what is made of them.
            past_key_values=transformers.EncoderDecoderCache(own, heard),
        )
        return outputs.logits, *tensors_of(own)


def whisper(path: Path, random: np.random.Generator) -> list[Feed]:
    """The decoder, which has only 448 positions. Its prompt is the text before the recording."""
    repository = "openai/whisper-tiny"
    model = transformers.WhisperForConditionalGeneration.from_pretrained(repository)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    before, text, task = (
        tokenizer.encode(part, add_special_tokens=False)
        for part in (
            WHISPER_PROMPT[0],
            draw_words(export.SENTENCE, CONTEXT, random),
            WHISPER_PROMPT[1],
        )
    )
    room = model.config.max_target_positions - cases.TOKENS - len(before) - len(task)
    ids = np.array([before + text[:room] + task])

    (listening,) = export.whisper()[1]
    with torch.no_grad():
        outputs = model(torch.tensor(listening["input"]), decoder_input_ids=torch.tensor([task]))
    heard = tensors_of(outputs.past_key_values.cross_attention_cache)
    layers, (_, heads, _, size) = len(heard) // 2, heard[0].shape
    feed = {"input_ids": ids}
    feed |= zip(
        cache_names(layers, "encoder."), (x.contiguous().numpy() for x in heard), strict=True
    )
    cache = cache_names(layers, "decoder.")
    return [save_decoder(WhisperDecoder(model), feed, cache, (heads, size), path)]


SOURCES: dict[str, Source] = {
    source.__name__: source
    for source in (
        queries,
        batches,
        recogniser,
        piper,
        detector,
        encoder,
        whisper,
        distilgpt2,
        decoder,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=SOURCES)
    args = parser.parse_args()
    for name in args.names:
        # A case gets its name when it is whole.
        draft = args.folder / f".{name}"
        draft.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        for index, feed in enumerate(SOURCES[name](draft / cases.MODEL, np.random.default_rng(0))):
            cases.write_sample(draft, index, cases.Sample(feed, []))
        draft.rename(args.folder / name)


if __name__ == "__main__":
    main()
