"""Rates the inner loops of AArch64 products on llvm-mca's model of a processor.

FOLDER holds kernels, as `--dump-sources` and products_bench write them. A loop's peak is what the
model gives for its multiplications alone. The model has no caches: every load hits the first.
"""

import argparse
import re
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

TARGET = ["-mattr=+dotprod,+i8mm,+bf16", "-triple=aarch64"]
MULTIPLICATIONS = ("fmla", "sdot", "smmla", "bfmmla")
ITERATIONS = 200


def innermost_loops(words: Sequence[int]) -> Iterator[Sequence[int]]:
    """The words from a conditional branch's target to itself, with no such loop among them."""
    last_end = -1
    for end, word in enumerate(words):
        is_backward_branch = word & 0xFF80_0010 == 0x5480_0000
        start = end + (word >> 5 & 0x7FFFF) - (1 << 19)
        if is_backward_branch and start >= 0:
            if start > last_end:
                yield words[start : end + 1]
            last_end = end


def run(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def disassemble(words: Sequence[int], llvm: str) -> list[str]:
    text = " ".join(hex(byte) for byte in struct.pack(f"<{len(words)}I", *words))
    return [
        line.strip()
        for line in run([f"llvm-mc{llvm}", "--disassemble", *TARGET], text).splitlines()
        if not line.strip().startswith(".")
    ]


def model(lines: list[str], cpu: str, llvm: str) -> tuple[float, float]:
    """The cycles of an iteration: as simulated, and if only the execution units set the pace."""
    command = [f"llvm-mca{llvm}", f"-mcpu={cpu}", "-mtriple=aarch64", f"-iterations={ITERATIONS}"]
    report = dict(re.findall(r"^([\w ]+): +([\d.]+)$", run(command, "\n".join(lines)), re.M))
    return float(report["Total Cycles"]) / ITERATIONS, float(report["Block RThroughput"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--cpu", default="neoverse-n1", help="it must have the instructions")
    parser.add_argument("--llvm", default="-22", help="what follows the names of LLVM's programs")
    args = parser.parse_args()

    loops: set[tuple[int, ...]] = set()
    for kernel in args.folder.glob("gemm_neon*.bin"):
        words = [word for (word,) in struct.iter_unpack("<I", kernel.read_bytes())]
        loops.update(tuple(loop) for loop in innermost_loops(words))

    rows = set()
    for loop in loops:
        lines = disassemble(loop, args.llvm)
        products = [line for line in lines if line.split()[0] in MULTIPLICATIONS]
        # A product too short for a loop of its own lies in that over tiles, which also stores.
        if not products or any(line.startswith("st") for line in lines):
            continue
        sums = len({line.split()[1] for line in products})
        cycles, peak = model(lines, args.cpu, args.llvm)[0], model(products, args.cpu, args.llvm)[1]
        rows.add((products[0].split()[0], sums, len(products), len(lines), cycles, peak / cycles))
    if not rows:
        parser.error(f"{args.folder} has no loop of a product for AArch64")

    print(f"On llvm-mca's {args.cpu}: a model, not a measurement\n")
    print("Instruction  Sums  Multiplications  Instructions  Cycles  Of the peak")
    for name, sums, count, size, cycles, share in sorted(rows, key=lambda row: (row[0], -row[1])):
        print(f"{name:11} {sums:5} {count:16} {size:13} {cycles:7.1f} {share:12.0%}")


if __name__ == "__main__":
    main()
