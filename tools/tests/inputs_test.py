"""Arrays, pictures and labels, as people save them."""

import io
import os
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import RANDOM, floats, identity, make_model, output, port, quern, refusal
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
PIXELS = RANDOM.integers(0, 256, (6, 8, 3), np.uint8)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def planes(image):
    return np.asarray(image.convert("RGB"), np.float32).transpose(2, 0, 1)[None] / 255


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_comes_back_from_each_format(dtype):
    array = RANDOM.integers(-100, 100, (2, 3)).astype(dtype)
    identity([2, 3], dtype)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    np.save("x.npy", array)
    onnx.save_tensor(numpy_helper.from_array(array), "raw.pb")
    onnx.save_tensor(helper.make_tensor("x", element, array.shape, array.flatten()), "typed.pb")
    for file in ("x.npy", "raw.pb", "typed.pb"):
        assert_array_equal(output("--input", file), array, strict=True)


def test_any_byte_but_zero_is_true():
    array = np.uint8([0, 1, 40, 255]).view(bool)
    identity([4], "?")
    np.save("x.npy", array)
    onnx.save_tensor(numpy_helper.from_array(array), "x.pb")
    for file in ("x.npy", "x.pb"):
        assert output("--input", file).view(np.uint8).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
def test_npy_of_any_version_and_order(version, order, dtype):
    array = floats(2, 3, 4)
    identity([2, 3, 4])
    Path("x.npy").write_bytes(npy(array.astype(dtype, order), version))
    assert_array_equal(output("--input=x.npy"), array, strict=True)


@pytest.mark.parametrize("shape", [(), (3,), (0, 2)])
def test_scalars_vectors_and_empty_arrays(shape):
    identity(shape)
    np.save("x.npy", floats(*shape))
    assert_array_equal(output("--input=x.npy"), np.load("x.npy"), strict=True)


def test_npy_header_from_another_writer():
    identity([2, 1])
    header = '{"shape":(2L, 1L),"fortran_order":False,"descr":"=f4"}'
    Path("x.npy").write_bytes(npy_with_header(header, struct.pack("<2f", 1, 2)))
    assert output("--input=x.npy").tolist() == [[1], [2]]


def test_input_from_a_pipe():
    identity([2])
    np.save("x.npy", np.float32([1, 2]))
    with subprocess.Popen(["cat", "x.npy"], stdout=subprocess.PIPE) as cat:
        assert "[1, 2]" in quern("run", "model.onnx", "-i", "/dev/stdin", stdin=cat.stdout).stdout


@pytest.mark.parametrize(
    ("given", "needed"),
    [(np.int64([-(2**31), 7]), "i4"), (np.uint64([2**63 - 1]), "i8"), (np.int8([0, 1]), "?")],
)
def test_integers_change_width(given, needed):
    identity(given.shape, needed)
    np.save("x.npy", given)
    assert_array_equal(output("--input=x.npy"), given.astype(needed), strict=True)


@pytest.mark.parametrize(
    ("given", "needed", "words"),
    [
        (np.int64([0, 2**31]), "i4", ["element 1", "2147483648", "int32"]),
        (np.int32([-1]), "u8", ["-1", "uint64"]),
        (np.uint64([2**63]), "i8", ["9223372036854775808"]),
        (np.int64([2]), "?", ["bool"]),
        (np.float64([1e300]), "f4", ["1e+300", "float32"]),
        (np.float64([1]), "i8", ["float64", "int64"]),
        (np.uint8([1]), "f4", ["uint8", "float32"]),
    ],
)
def test_no_value_changes_silently(given, needed, words):
    identity(given.shape, needed)
    np.save("x.npy", given)
    message = refusal("run", "model.onnx", "--input=x.npy")
    assert [word for word in ["x.npy", *words] if word not in message] == []


def huge_png():
    png = bytearray(encoded(Image.new("1", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">2I", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


NOISE = Image.fromarray(RANDOM.integers(0, 256, (64, 64, 3), np.uint8))
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}"
BAD_INPUTS = {
    "empty.npy": (b"", "empty"),
    "short.npy": (npy(floats(1, 3, 6, 8))[:-4], "cut short"),
    "short_header.npy": (npy(floats(3))[:30], "cut short"),
    "version.npy": (b"\x93NUMPY\x09\0\0\0", "version is 9"),
    "header.npy": (npy_with_header("{'descr': '<f4'"), "header is damaged"),
    "negative.npy": (npy_with_header(HEADER % "(-1,)"), "negative"),
    "overflow.npy": (npy_with_header(HEADER % f"({2**32}, {2**32})"), "too large"),
    "objects.npy": (npy(np.array([{}], object)), "pickled"),
    "records.npy": (npy(np.zeros(1, "i4,f4")), "records"),
    "text.npy": (npy(np.array(["a"])), "<U1"),
    "arrays.npz": (b"PK\3\4....", "zip"),
    "pointer.npy": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
    "page.png": (b"<!DOCTYPE html>", "not a .npy file"),
    "page.pb": (b"<!DOCTYPE html>", "not an ONNX tensor"),
    "short.pb": (numpy_helper.from_array(floats(9)).SerializeToString()[:-3], "cut short"),
    "short.png": (encoded(NOISE, "PNG")[:3000], "cut short"),
    "short.jpg": (encoded(NOISE, "JPEG")[:1500], "cut short"),
    "huge.png": (huge_png(), "20000x20000"),
    "shape.npy": (npy(floats(1, 6, 8, 3)), "1x6x8x3"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_a_bad_input_is_named_with_its_fault(name):
    contents, fault = BAD_INPUTS[name]
    identity([1, 3, 6, 8])
    Path(name).write_bytes(contents)
    message = refusal("run", "model.onnx", "--input", name)
    assert name in message
    assert fault in message.replace(name, "")


def test_inputs_are_matched_by_name():
    node = helper.make_node("Sub", ["a=b", "a"], ["y"])
    make_model([node], [port("a=b", [1]), port("a", [1])], [port("y")])
    np.save("k=5.npy", np.float32([5]))
    np.save("two.npy", np.float32([2]))
    assert output("--input", "a=two.npy", "--input=a=b=k=5.npy") == 3
    assert output("--input", "a=b=two.npy", "a=k=5.npy") == -3
    assert '"a=b" (float32 [1])' in refusal("run", "model.onnx", "--input=a=two.npy")
    assert "needs NAME=" in refusal("run", "model.onnx", "--input=two.npy")
    assert "twice" in refusal("run", "model.onnx", "-i", "a=two.npy", "-i", "a=two.npy", status=2)


def test_a_wrong_name_or_path():
    identity([1], name="pixels")
    assert 'did you mean "pixels"' in refusal("run", "model.onnx", "--input=pixel=x.npy")
    assert '"x.npy": No such file' in refusal("run", "model.onnx", "--input=x.npy")
    assert "Is a directory" in refusal("run", "model.onnx", "--input=.")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8", "de_DE.UTF-8"])
def test_spaces_and_accents_in_any_locale(locale):
    identity([1, 1, 1, 1], name="entrée 0")
    Path("mes données").mkdir()
    Path("model.onnx").rename("mes données/modèle 1.onnx")
    Image.new("L", (1, 1), 255).save("mes données/été.png")
    arguments = ["mes données/modèle 1.onnx", "--input=entrée 0=mes données/été.png", "--mean=0.25"]
    result = quern("run", *arguments, "-o", "à faire/1", env={**os.environ, "LC_ALL": locale})
    assert "[0.75]" in result.stdout
    assert np.load("à faire/1/output_0.npy") == 0.75


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA", "1"])
def test_png_of_any_colour_type(mode):
    image = Image.fromarray(PIXELS).convert(mode)
    image.save("x.png")
    identity([1, 3, 6, 8])
    assert_allclose(output("--input=x.png"), planes(image), atol=1e-6)


DEEP = np.random.default_rng(2).integers(0, 65536, (6, 8, 4), np.uint16)


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_deep_png(pixels, before=b"", after=b""):
    """Pillow writes 16 bits only in grey. `before` and `after` are chunks around the pixels."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = [chunk(b"IHDR", header), before, chunk(b"IDAT", rows), after, chunk(b"IEND", b"")]
    Path("x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


@pytest.mark.parametrize(
    ("stored", "taken"),
    [(1, [0]), (1, [0, 0, 0]), (2, [0]), (3, [0, 1, 2]), (4, [0, 1, 2]), (4, [0, 1, 2, 3])],
)
def test_png_keeps_16_bits(stored, taken):
    write_deep_png(DEEP[..., :stored])
    identity([1, 6, 8, len(taken)])
    assert_allclose(output("--input=x.png")[0], DEEP[..., taken] / 65535, atol=1e-7)


@pytest.mark.parametrize(
    ("flags", "dtype", "expected"),
    [
        ([], "u2", DEEP),
        ([], "i4", DEEP),
        ([], "u1", np.round(DEEP / 257)),
        (["--mean=127"], "f4", DEEP / 257 - 127),
        (["--mean=30000"], "f4", DEEP - 30000.0),
        (["--pixel-max=65535"], "f4", DEEP),
    ],
)
def test_16_bits_are_scaled_to_suit_the_input(flags, dtype, expected):
    write_deep_png(DEEP)
    identity([1, 6, 8, 4], dtype)
    assert_allclose(output("--input=x.png", *flags)[0], expected, atol=1e-4)


def test_resizing_keeps_16_bits():
    write_deep_png(np.full((6, 8, 1), 1000))
    identity([1, 1, 5, 5], "i2")
    assert_allclose(output("--input=x.png"), 1000)


def exif_of(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif.tobytes()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_png_is_turned_upright(orientation):
    Image.fromarray(PIXELS).save("x.png", exif=exif_of(orientation))
    identity(["n", 3, "h", "w"])
    expected = planes(ImageOps.exif_transpose(Image.open("x.png")))
    assert_allclose(output("--input=x.png"), expected, atol=1e-6)


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("kind", [b"eXIf", b"tEXt", b"zTXt", b"iTXt"])
def test_exif_in_any_chunk_of_a_png(kind, place):
    exif = exif_of(6)
    keyword = b"Raw profile type exif\0"
    profile = f"\nexif\n{len(exif):8}\n{exif[:9].hex()}\n{exif[9:].hex()}\n".encode()
    data = {
        b"eXIf": exif.removeprefix(b"Exif\0\0"),
        b"tEXt": keyword + profile,
        b"zTXt": keyword + b"\0" + zlib.compress(profile),
        b"iTXt": keyword + b"\1\0en\0\0" + zlib.compress(profile),
    }
    write_deep_png(DEEP, **{place: chunk(kind, data[kind])})
    identity([1, "h", "w", 4], "u2")
    assert_allclose(output("--input=x.png")[0], np.rot90(DEEP, -1))


def test_exif_after_padding_and_with_a_long_value_in_a_jpeg():
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIII", 8, 1, 0x112, 4, 1, 6, 0)
    Image.fromarray(PIXELS).save("x.jpg", exif=exif, subsampling=0)
    Path("x.jpg").write_bytes(Path("x.jpg").read_bytes().replace(b"\xff\xe1", b"\xff\xff\xe1", 1))
    identity(["n", 3, "h", "w"])
    expected = planes(Image.open("x.jpg").transpose(Image.Transpose.ROTATE_270))
    assert_allclose(output("--input=x.jpg"), expected, atol=3 / 255)


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", 0), ("RGB", 1), ("L", 0), ("CMYK", 0)])
def test_jpeg_of_any_kind(mode, progressive):
    Image.fromarray(PIXELS).convert(mode).save("x.jpg", progressive=progressive, subsampling=0)
    identity([1, 3, 6, 8])
    assert_allclose(output("--input=x.jpg"), planes(Image.open("x.jpg")), atol=3 / 255)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright(orientation):
    Image.fromarray(PIXELS).save("x.jpg", exif=exif_of(orientation), subsampling=0)
    identity(["n", 3, "h", "w"])
    expected = planes(ImageOps.exif_transpose(Image.open("x.jpg")))
    assert_allclose(output("--input=x.jpg"), expected, atol=3 / 255)


def test_resizing_is_antialiased_as_in_training():
    NOISE.save("x.png")
    identity([1, 3, "h", "w"])
    actual = output("--input=x.png", "--shape=1x3x20x24")
    expected = planes(NOISE.resize((24, 20), Image.Resampling.BILINEAR))
    assert_allclose(actual[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1], atol=2 / 255)


@pytest.mark.parametrize(
    ("flags", "dtype", "expected"),
    [
        (["--mean=0.1,0.2,0.3", "--std=0.5"], "f4", (PIXELS / 255 - [0.1, 0.2, 0.3]) / 0.5),
        (["--mean=127", "--std=128"], "f4", (PIXELS - 127.0) / 128),
        (["--pixel-max=255", "--bgr"], "f4", PIXELS[..., ::-1]),
        ([], "u1", PIXELS),
    ],
)
def test_pixels_are_scaled_channels_last(flags, dtype, expected):
    Image.fromarray(PIXELS).save("x.png")
    identity([1, 6, 8, 3], dtype)
    assert_allclose(output("--input=x.png", *flags)[0], expected, atol=1e-6)


def test_an_open_batch_of_grey_pictures_gets_one():
    Image.fromarray(PIXELS[..., 0]).save("x.png")
    identity(["batch", 6, 8])
    actual = output("--input=x.png")
    assert actual.shape == (1, 6, 8)
    assert_allclose(actual[0], PIXELS[..., 0] / 255, atol=1e-6)


def test_a_picture_needs_a_fitting_model():
    Image.fromarray(PIXELS).save("x.png")
    identity([1, 1, 6, 8])
    assert "one for each channel" in refusal("run", "model.onnx", "-i", "x.png", "--mean=0,0,0")
    identity([1, 80, 30, 30])
    assert "[1, 80, 30, 30]" in refusal("run", "model.onnx", "-i", "x.png")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("newline", "ending"), [("\n", ""), ("\r\n", "\r\n\r\n"), ("\r", "\r")])
def test_labels_from_any_editor(encoding, newline, ending):
    identity([1, 3, 1, 1])
    np.save("x.npy", np.float32([3, 1, 2]).reshape(1, 3, 1, 1))
    text = newline.join(["café", "dog", "sea lion"]) + ending
    Path("labels.txt").write_bytes(text.encode(encoding))
    printed = quern("run", "model.onnx", "-i", "x.npy", "--top=2", "--labels=labels.txt").stdout
    rows = [line.split(maxsplit=2) for line in printed.split("\n")[-3:-1]]
    assert rows == [["0", "3", "café"], ["2", "2", "sea lion"]]


def test_labels_must_be_as_many_as_the_classes():
    identity([1, 3])
    np.save("x.npy", floats(1, 3))
    Path("labels.txt").write_text("background\na\nb\nc\n")
    message = quern("run", "model.onnx", "-i", "x.npy", "--labels=labels.txt", status=1).stderr
    assert "4 lines" in message
    assert "3 classes" in message


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16-le", 1)])
def test_labels_in_an_unmarked_encoding_are_refused(encoding, line):
    Path("labels.txt").write_bytes("dog\ncafé\n".encode(encoding))
    message = refusal("run", "model.onnx", "--labels=labels.txt")
    assert f'line {line} of "labels.txt" is not UTF-8' in message


def test_scaling_an_array_is_not_passed_over_in_silence():
    identity([1])
    np.save("x.npy", floats(1))
    assert "for pictures" in quern("run", "model.onnx", "-ix.npy", "--mean=0.5").stderr
