"""Compares quern's outputs with ONNX Runtime's, on pretrained models and real inputs."""

import argparse
import subprocess
import sys
from pathlib import Path

from testing.bench import cases
from testing.bench.report import TOLERANCES, Table, largest_error, milliseconds
from testing.bench.runtimes import bind_quern

MOST_IN_REFERENCE = 0.05  # Of a run's time.


def _check_case(table: Table, case: Path, options: dict[str, str]) -> bool:
    """One instance takes every sample, so that shapes change under it as they do for users."""
    instance, names = bind_quern(case / cases.MODEL, {}, profile=True, **options)
    right = True
    for sample in cases.read_samples(case):
        for name, array in sample.feed.items():
            instance.set_input(name, array)
        instance.run()
        instance.run()
        outputs = [instance.copy_output(name) for name in names]
        error = largest_error(outputs, sample.outputs)
        agrees = error <= TOLERANCES[options.get("precision", "f32")]
        if outputs[0].shape == (1, 1000):
            agrees &= bool(outputs[0].argmax() == sample.outputs[0].argmax())
        right &= agrees

        steps = instance.steps()
        total = sum(step.duration_us for step in steps)
        reference = sum(step.duration_us for step in steps if step.target == "reference")
        right &= reference < MOST_IN_REFERENCE * total
        shape = "x".join(map(str, next(iter(sample.feed.values())).shape))
        verdict = "agrees" if agrees else "DIFFERS"
        table.row(
            case.name,
            shape,
            verdict,
            f"{error:.1e}",
            milliseconds(total / 1e3),
            f"{reference / total:.1%}",
        )
    return right


def main(args: argparse.Namespace) -> None:
    def wanted(name: str) -> bool:
        return not args.only or name in args.only or name.partition("_")[0] in args.only

    if not args.no_export:
        sources = {name.partition("_")[0] for name in args.only}
        only = ["--only", *sources] if sources else []
        export = [sys.executable, "-m", "testing.bench.export", args.folder, *only]
        subprocess.run(export, stdout=sys.stderr, check=True)
    found = sorted(model.parent for model in args.folder.glob(f"*/{cases.MODEL}"))
    if not (chosen := [case for case in found if wanted(case.name)]):
        raise RuntimeError(f"{args.folder} holds no such case")

    table = Table(
        "Errors are relative to the largest output; a classifier must also keep its top class",
        *("model".ljust(20), "first input".ljust(12), "verdict", "error  ", "ms    "),
        "in the reference evaluator",
    )
    failed = []
    for case in chosen:
        try:
            if not _check_case(table, case, dict(args.option)):
                failed.append(case.name)
        except RuntimeError as error:
            table.row(case.name, "", f"FAILS: {error}")
            failed.append(case.name)
    if failed:
        raise RuntimeError(
            f"wrong, refused or long in the reference evaluator: {', '.join(failed)}"
        )
