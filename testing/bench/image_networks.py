"""Convolutional networks: classifiers, a denoiser and a detector's backbone."""

from testing.bench.builder import Builder, Network, Value

# SiLU passes on less of its input's variance than ReLU does.
SILU_GAIN = 2.4


def _classify(b: Builder, x: Value) -> Network:
    features = b.op("Flatten", b.op("GlobalAveragePool", x))
    weights = b.normal((1000, x.channels), x.channels**-0.5)
    return b.finish(b.op("Gemm", features, weights, b.normal((1000,), 0.05), transB=1))


def _resnet(depths: list[int], bottleneck: bool, batch: int) -> Network:
    b = Builder()
    x = b.max_pool(b.relu(b.conv(b.image(3, 224, batch), 64, 7, stride=2)), 3, stride=2, pad=1)
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            if bottleneck:
                y = b.relu(b.conv(b.relu(b.conv(x, width, 1)), width, 3, stride))
                y = b.conv(y, 4 * width, 1, gain=0.25)
            else:
                y = b.conv(b.relu(b.conv(x, width, 3, stride)), width, 3, gain=0.25)
            if y.channels != x.channels:
                x = b.conv(x, y.channels, 1, stride, gain=1)
            x = b.relu(b.op("Add", y, x))
    return _classify(b, x)


def resnet18() -> Network:
    return _resnet([2, 2, 2, 2], bottleneck=False, batch=1)


def resnet50(batch: int = 1) -> Network:
    return _resnet([3, 4, 6, 3], bottleneck=True, batch=batch)


def video() -> Network:
    """Residual blocks of 3x3x3 convolutions, on eight frames."""
    b = Builder()
    x = b.relu(b.conv(b.input("input", b.normal((1, 3, 8, 56, 56))), 32, 3, rank=3))
    for width in (64, 128):
        y = b.relu(b.conv(x, x.channels, 3, rank=3))
        x = b.relu(b.op("Add", b.conv(y, x.channels, 3, gain=0.25, rank=3), x))
        x = b.relu(b.conv(x, width, 3, stride=2, rank=3))
    return _classify(b, x)


def _project(b: Builder, x: Value, expanded: Value, channels: int) -> Value:
    """Ends an inverted residual block that began at `x`."""
    if channels != x.channels:
        return b.conv(expanded, channels, 1, gain=1)
    return b.op("Add", x, b.conv(expanded, channels, 1, gain=0.25))


def mobilenet_v2(batch: int = 1) -> Network:
    b = Builder()

    def conv(x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
        return b.op("Clip", b.conv(x, channels, kernel, stride, groups), 0.0, 6.0)

    x = conv(b.image(3, 224, batch), 32, 3, stride=2)
    for expansion, channels, depth, stride in [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]:
        for block in range(depth):
            y = conv(x, expansion * x.channels, 1) if expansion > 1 else x
            y = conv(y, y.channels, 3, stride if block == 0 else 1, groups=y.channels)
            x = _project(b, x, y, channels)
    return _classify(b, conv(x, 1280, 1))


def efficientnet_b0() -> Network:
    b = Builder()

    def excite(x: Value, squeezed: int) -> Value:
        gate = b.silu(b.conv(b.op("GlobalAveragePool", x), squeezed, 1))
        return b.op("Mul", x, b.op("Sigmoid", b.conv(gate, x.channels, 1)))

    x = b.silu(b.conv(b.image(3, 224), 32, 3, stride=2, gain=SILU_GAIN))
    for expansion, channels, depth, stride, kernel in [
        (1, 16, 1, 1, 3),
        (6, 24, 2, 2, 3),
        (6, 40, 2, 2, 5),
        (6, 80, 3, 2, 3),
        (6, 112, 3, 1, 5),
        (6, 192, 4, 2, 5),
        (6, 320, 1, 1, 3),
    ]:
        for block in range(depth):
            y = b.silu(b.conv(x, expansion * x.channels, 1, gain=SILU_GAIN)) if expansion > 1 else x
            # The gate halves the values, which the gain makes up for.
            y = b.conv(y, y.channels, kernel, stride if block == 0 else 1, y.channels, gain=6)
            x = _project(b, x, excite(b.silu(y), x.channels // 4), channels)
    return _classify(b, b.silu(b.conv(x, 1280, 1)))


def unet(batch: int = 1) -> Network:
    """A denoiser for 256x256 images: four levels, nearest upsampling."""
    b = Builder()
    x = b.image(3, 256, batch)
    skips = []
    for channels in (32, 48, 64, 80):
        skips.append(b.relu(b.conv(x, channels, 3)))
        x = b.max_pool(skips[-1], 2, stride=2)
    x = b.relu(b.conv(x, 96, 3))
    for channels in (112, 96, 64, 32):
        x = b.op(
            "Resize",
            x,
            None,
            [1.0, 1.0, 2.0, 2.0],
            mode="nearest",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        )
        x = b.relu(b.conv(b.concat(x, skips.pop()), channels, 3))
        x = b.relu(b.conv(x, channels, 3))
    return b.finish(b.conv(x, 3, 3, gain=1))


def yolo() -> Network:
    """A backbone of YOLOv8n's shape at 640x640, with its three feature maps as outputs."""
    b = Builder()

    def conv(x: Value, channels: int, kernel: int, stride: int = 1) -> Value:
        return b.silu(b.conv(x, channels, kernel, stride, gain=SILU_GAIN))

    def cross_stage(x: Value, depth: int) -> Value:
        half = x.channels // 2
        halves = b.node("Split", [conv(x, x.channels, 1), [half, half]], 2, axis=1)
        parts = [Value(name, half) for name in halves]
        for _ in range(depth):
            parts.append(b.op("Add", parts[-1], conv(conv(parts[-1], half, 3), half, 3)))
        return conv(b.concat(*parts), x.channels, 1)

    def pyramid(x: Value) -> Value:
        parts = [conv(x, x.channels // 2, 1)]
        for _ in range(3):
            parts.append(b.max_pool(parts[-1], 5, stride=1, pad=2))
        return conv(b.concat(*parts), x.channels, 1)

    maps = [conv(b.image(3, 640), 16, 3, stride=2)]
    for channels, depth in [(32, 1), (64, 2), (128, 2), (256, 1)]:
        maps.append(cross_stage(conv(maps[-1], channels, 3, stride=2), depth))
    return b.finish(maps[-3], maps[-2], pyramid(maps[-1]))
