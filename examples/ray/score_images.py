"""Classifies a folder of images on a Ray cluster, with one session in each actor of a pool.

pip install 'quern-runtime[ray]'
python score_images.py model.onnx photographs/ --workers 8
"""

import argparse
from pathlib import Path

import numpy as np
import ray

import quern


class Classifier:
    def __init__(self, session: quern.InferenceSession) -> None:
        self._session = session  # It was pickled as its model and options, and is compiled here.

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        pixels = np.stack([np.atleast_3d(image) for image in batch["image"]])
        images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
        scores = self._session.run(None, {self._session.get_inputs()[0].name: images})[0]
        return {"path": batch["path"], "label": scores.argmax(axis=1)}


def classify(model: Path, folder: str, workers: int) -> dict[str, int]:
    """The model takes [batch, 1 or 3, height, width], with values from 0 to 1."""
    # Given as bytes, the model reaches machines that do not have the file.
    session = quern.InferenceSession(model.read_bytes(), threads=1)
    batch, channels, height, width = session.get_inputs()[0].shape
    images = ray.data.read_images(
        folder, size=(height, width), mode="L" if channels == 1 else "RGB", include_paths=True
    )
    labels = images.map_batches(
        Classifier,
        fn_constructor_args=(session,),
        batch_size=1 if batch == 1 else 32,
        num_cpus=0.5,  # Whole ones could leave no core to read the files on.
        compute=ray.data.ActorPoolStrategy(size=workers),
    )
    return {row["path"]: int(row["label"]) for row in labels.iter_rows()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("folder")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    for path, label in sorted(classify(args.model, args.folder, args.workers).items()):
        print(f"{path}\t{label}")


if __name__ == "__main__":
    main()
