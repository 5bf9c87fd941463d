"""Which networks each suite times, in groups that share a geometric mean."""

from collections.abc import Callable
from functools import partial

from testing.bench import image_networks as image
from testing.bench import one_bit_networks as one_bit
from testing.bench import recurrent_networks as recurrent
from testing.bench import sequence_networks as sequence
from testing.bench.builder import Network
from testing.bench.operator_networks import OPERATORS

Group = dict[str, Callable[[], Network]]

STEPS = (100, 2000, 60000)

SUITES: dict[str, list[Group]] = {
    "cpu": [
        {
            "resnet18": image.resnet18,
            "resnet50": image.resnet50,
            "mobilenet_v2": image.mobilenet_v2,
            "unet": image.unet,
            "encoder": sequence.encoder,
        },
        {"efficientnet": image.efficientnet_b0, "yolo": image.yolo, "audio": sequence.audio},
        {"video": image.video},
        {"resnet50_batch8": partial(image.resnet50, batch=8)},
    ],
    "binary": [
        {"one_bit_stack": partial(one_bit.conv_stack, 256, 28)},
        {
            "one_bit_64x56": partial(one_bit.conv_stack, 64, 56),
            "one_bit_512x7": partial(one_bit.conv_stack, 512, 7),
            "one_bit_100x33": partial(one_bit.conv_stack, 100, 33, two_valued=True),
            "one_bit_mixed": partial(one_bit.conv_stack, 192, 20, kernels=(5, 1, 3) * 2),
            "one_bit_dense": partial(one_bit.dense_stack, 2048, batch=64),
        },
    ],
    "operators": [OPERATORS],
    "recurrent": [
        {
            **{f"bilstm_{n}": partial(recurrent.bilstm, n) for n in STEPS},
            "bilstm_100_batch16": partial(recurrent.bilstm, 100, batch=16),
            **{f"gru_{n}": partial(recurrent.gru, n) for n in STEPS},
            **{f"streaming_{n}": partial(recurrent.streaming, n) for n in STEPS},
        },
        {"dft_16001": partial(recurrent.dft, 16001)},
    ],
}


def select(suite: str, names: list[str]) -> list[Group]:
    """The suite's groups, cut down to the named networks if any are named."""
    known = [name for groups in SUITES.values() for group in groups for name in group]
    if unknown := set(names) - set(known):
        raise RuntimeError(f"no network is named {min(unknown)}; there are {', '.join(known)}")
    return [
        {name: make for name, make in group.items() if name in (names or known)}
        for group in SUITES[suite]
    ]
