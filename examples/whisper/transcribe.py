"""Prints what is said in a WAV file. README.md says how to get the model."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers
from scipy.io import wavfile
from scipy.signal import resample_poly

import quern

PAST, PRESENT = "past_key_values.", "present."


class Whisper:
    """Greedy decoding with the files that Optimum exports."""

    def __init__(self, folder: Path, target: str) -> None:
        self._config = transformers.GenerationConfig.from_pretrained(folder)
        self._encoder = quern.InferenceSession(folder / "encoder_model.onnx", target=target)
        decoder = quern.InferenceSession(folder / "decoder_model_merged.onnx", target=target)

        # The decoder has two caches. Its own grows with each token, and is tied, so that it stays
        # in quern. That of the recording is made along with the first token, and only read later.
        empty = {
            port.name: np.zeros([n if isinstance(n, int) else 0 for n in (1, *port.shape[1:])], "f")
            for port in decoder.get_inputs()
            if port.name.startswith(PAST)
        }
        own = {name: array for name, array in empty.items() if ".decoder." in name}
        self._unheard = {name: array for name, array in empty.items() if name not in own}
        self._decoder = decoder.tie({name.replace(PAST, PRESENT): name for name in own}, own)

    def tokens(self, spectrogram: np.ndarray, prompt: list[int]) -> Iterator[int]:
        states = self._encoder.run(["last_hidden_state"], {"input_features": spectrogram})[0]
        feed = {"encoder_hidden_states": states, "input_ids": [prompt], "use_cache_branch": [False]}
        self._decoder.reset()
        outputs = ["logits", *(name.replace(PAST, PRESENT) for name in self._unheard)]
        logits, *heard = self._decoder.run(outputs, feed | self._unheard)
        logits[0, -1, self._config.begin_suppress_tokens] = -np.inf

        feed |= dict(zip(self._unheard, heard, strict=True), use_cache_branch=[True])
        for _ in range(self._config.max_length - len(prompt)):
            logits[0, -1, self._config.suppress_tokens] = -np.inf
            token = int(logits[0, -1].argmax())
            if token == self._config.eos_token_id:
                return
            yield token
            (logits,) = self._decoder.run(["logits"], feed | {"input_ids": [[token]]})


def read_recording(path: Path, rate: int) -> np.ndarray:
    """One channel at that sampling rate, from -1 to 1."""
    own_rate, samples = wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = np.interp(samples, (limits.min, limits.max + 1), (-1, 1))
    return resample_poly(samples.mean(axis=1) if samples.ndim > 1 else samples, rate, own_rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--language", default="en")
    parser.add_argument("--target", default="cpu")
    args = parser.parse_args()

    whisper = Whisper(args.folder, args.target)
    listen = transformers.WhisperFeatureExtractor.from_pretrained(args.folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.folder)
    task = f"<|startoftranscript|><|{args.language}|><|transcribe|><|notimestamps|>"
    prompt = tokenizer.encode(task, add_special_tokens=False)

    samples = read_recording(args.recording, listen.sampling_rate)
    for start in range(0, len(samples), listen.n_samples):  # Whisper hears 30 seconds at a time.
        part = samples[start : start + listen.n_samples]
        features = listen(part, sampling_rate=listen.sampling_rate, return_tensors="np")
        tokens = whisper.tokens(features.input_features, prompt)
        print(tokenizer.decode(list(tokens)).strip())


if __name__ == "__main__":
    main()
