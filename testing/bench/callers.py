"""Calls each runtime as a Python script does whose inputs keep changing shape."""

import importlib
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from testing.bench import cases, runtimes
from testing.bench.builder import Feed
from testing.bench.worker import Peak

Call = Callable[[Feed], list[np.ndarray]]

TIED = "quern, tied"  # The cache stays in the session. With all others, the caller feeds it back.


def _open_quern(model: Path, **options: Any) -> Call:
    import quern

    return partial(quern.InferenceSession(model, **options).run, None)


def _open_onnxruntime(model: Path, threads: int) -> Call:
    return partial(runtimes.onnxruntime_session(model, threads).run, None)


def _open_openvino(model: Path, threads: int, precision: str = "f32", in_flight: int = 1) -> Call:
    """Nothing is copied, so outputs last only for `in_flight` calls."""
    compiled = runtimes.openvino_model(model, threads, precision)
    requests = itertools.cycle([compiled.create_infer_request() for _ in range(in_flight)])
    return lambda feed: list(
        next(requests).infer(feed, share_inputs=True, share_outputs=True).to_tuple()
    )


_OPENERS: dict[str, Callable[..., Call]] = {
    runtimes.QUERN: _open_quern,
    "onnxruntime": _open_onnxruntime,
    "openvino": _open_openvino,
}


def _generate(call: Call, feed: Feed, cache: list[str]) -> Iterator[list[np.ndarray]]:
    """Yields the likeliest token's scores, and then all tokens so far. Feeds `cache` back."""
    tokens = []
    while True:
        logits, *present = call(feed)
        scores = logits[0, -1].copy()
        del logits  # A prompt's are large.
        tokens.append(scores.argmax())
        feed = feed | dict(zip(cache, present, strict=True))
        feed["input_ids"] = np.array([tokens[-1:]])
        if "position_ids" in feed:
            feed["position_ids"] = feed["position_ids"][:, -1:] + 1
            feed["attention_mask"] = np.ones((1, feed["attention_mask"].size + 1), np.int64)
        yield [scores, np.array(tokens)]


class Caller:
    """A worker's host. It makes one series of calls, some at each turn."""

    def __init__(self, runtime: str) -> None:
        self._runtime = runtime
        importlib.import_module(runtimes.QUERN if runtime == TIED else runtime)

    def start_feeds(self, model: Path, feeds: list[Feed], options: dict[str, Any]) -> None:
        self._peak = Peak()
        self._calls: Iterator[list[np.ndarray]] = map(
            _OPENERS[self._runtime](model, **options), feeds
        )

    def start_tokens(self, model: Path, prompt: Feed, options: dict[str, Any]) -> None:
        self._peak = Peak()
        cache = {name: array for name, array in prompt.items() if array.size == 0}
        if self._runtime == TIED:
            import quern

            ties = {name.replace(cases.PAST, cases.PRESENT): name for name in cache}
            tied = quern.InferenceSession(model, **options).tie(ties, cache)
            rest = {name: array for name, array in prompt.items() if name not in cache}
            self._calls = _generate(partial(tied.run, None), rest, [])
            return
        if self._runtime == "openvino":
            options = options | {"in_flight": 2}  # One call reads what the last one wrote.
        self._calls = _generate(_OPENERS[self._runtime](model, **options), prompt, list(cache))

    def turn(self, count: int) -> tuple[list[float], list[np.ndarray]]:
        """Returns each call's milliseconds, and the last one's outputs."""
        times = []
        for _ in range(count):
            outputs = []  # Those of the last call are not kept through this one.
            start = time.perf_counter()
            outputs = next(self._calls)
            times.append((time.perf_counter() - start) * 1e3)
        return times, outputs

    def peak_megabytes(self) -> float:
        return self._peak.megabytes()
