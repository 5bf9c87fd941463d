"""A model of how networks would run on more cores than this machine has.

quern compiles its real plan for N threads, and with the option `trace_tasks` runs all tasks in turn
on one core. The model replays their times on N cores as the plugin schedules them, adds the cost of
waking and joining to each job, and lets no step move its bytes faster than a stated bandwidth.

It knows nothing of private caches, which would each have to fetch what the tasks share, nor of
clocks that fall as more cores work.
"""

import argparse
import heapq
import itertools
import math
import os
import statistics
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import quern
from testing.bench import machine
from testing.bench.builder import Builder, Feed
from testing.bench.report import Table, milliseconds
from testing.bench.runtimes import bind_quern
from testing.bench.suites import select
from testing.bench.timing import sample_ms

NETWORKS = ["resnet18", "resnet50", "mobilenet_v2", "unet", "encoder"]
ROUNDS = 5
TURN_SECONDS = 0.06


@dataclass
class TracedStep:
    """Times are in microseconds."""

    name: str
    implementation: str
    bytes: float
    serial: float
    jobs: list[list[float]]


def replay(tasks: list[float], threads: int) -> float:
    """Each thread works through its own range, and then those 1, 2, 4... threads further."""
    threads = min(threads, len(tasks))
    starts = [len(tasks) * thread // max(threads, 1) for thread in range(threads + 1)]
    cursors = starts[:-1]
    distances = [0, *(2**power for power in range((threads - 1).bit_length()))]
    free = [(0.0, thread) for thread in range(threads)]
    now = 0.0
    while free:
        now, thread = heapq.heappop(free)
        for owner in ((thread + distance) % threads for distance in distances):
            if cursors[owner] < starts[owner + 1]:
                heapq.heappush(free, (now + tasks[cursors[owner]], thread))
                cursors[owner] += 1
                break
    return now


@dataclass(frozen=True)
class Model:
    job_us: float  # To wake and join at two threads. It is taken to grow with their logarithm.
    bandwidth: float  # Of all cores together, in GB/s.

    def step_us(self, step: TracedStep, threads: int) -> float:
        def job_us(tasks: list[float]) -> float:
            return replay(tasks, threads) + self.job_us * math.log2(min(threads, len(tasks)) or 1)

        return max(step.serial + sum(map(job_us, step.jobs)), step.bytes / self.bandwidth / 1e3)

    def run_ms(self, steps: list[TracedStep], threads: int) -> float:
        return sum(self.step_us(step, threads) for step in steps) / 1e3


class Runs:
    """A network at one number of threads, traced or for real."""

    def __init__(self, model: Path, feed: Feed, threads: int, traces: bool, **options: object):
        self._log = model.with_suffix(f".{threads}.log")
        if traces:
            self._log.unlink(missing_ok=True)
            options |= {"trace_tasks": True, "log": self._log}
        self._instance, _ = bind_quern(model, feed, threads=threads, fallback=False, **options)
        self._samples: list[float] = []

    def take_turn(self) -> None:
        self._samples += sample_ms(self._instance.run, TURN_SECONDS, at_least=2)[1:]

    def median_ms(self) -> float:
        return statistics.median(self._samples)

    def steps(self) -> list[TracedStep]:
        """Each time is the median of all runs."""
        lines = self._log.read_text().splitlines()
        runs = [line.partition("tasks: ")[2].split() for line in lines if "tasks: " in line]
        times = np.array([[int(event[1:]) for event in run] for run in runs]) / 1e3
        described = iter(self._instance.steps())
        steps: list[TracedStep] = []
        pairs = itertools.pairwise(event[0] for event in runs[0])
        for (before, after), gap in zip(pairs, np.median(np.diff(times), 0), strict=True):
            if before == "s":
                step = next(described)
                steps.append(TracedStep(step.name, step.implementation, step.bytes, 0, []))
            elif before == "j":
                steps[-1].jobs.append([])
            if after == "t":
                steps[-1].jobs[-1].append(gap)
            else:
                steps[-1].serial += gap
        return steps


def _in_turns(runs: list[Runs]) -> None:
    for _ in range(ROUNDS):
        for each in runs:
            each.take_turn()


def _job_us(scratch: Path) -> float:
    """What a job takes beyond its tasks, in a long chain of steps that are just worth dividing."""
    b = Builder()
    x = b.input("input", b.normal((32, 512)))
    for _ in range(200):
        x = b.op("Softmax", x)
    network = b.finish(x)
    model = network.save(scratch / "chain.onnx")
    real, traced = (Runs(model, network.feed, 2, traces) for traces in (False, True))
    _in_turns([real, traced])
    steps = traced.steps()
    return max(real.median_ms() - Model(0, math.inf).run_ms(steps, 2), 0) * 1e3 / len(steps)


def _runs_per_second(session: quern.InferenceSession, feed: Feed, callers: int) -> float:
    rates = []

    def call() -> None:
        start = time.perf_counter()
        runs = len(sample_ms(lambda: session.run(None, feed), 4 * TURN_SECONDS, at_least=3))
        rates.append(runs / (time.perf_counter() - start))

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sum(rates)


def _gain_of_two_callers(model: Path, feed: Feed, **options: Any) -> float:
    """On one session of two threads, over one caller on a session of one."""
    one, two = (quern.InferenceSession(model, threads=n, **options) for n in (1, 2))
    gains = [
        _runs_per_second(two, feed, 2) / _runs_per_second(one, feed, 1) for _ in range(ROUNDS + 1)
    ]
    return statistics.median(gains[1:])


def _print_losses(name: str, steps: list[TracedStep], cores: int, model: Model, rows: int) -> None:
    def lost_us(step: TracedStep) -> float:
        return model.step_us(step, cores) - Model(0, math.inf).step_us(step, 1) / cores

    table = Table(
        f"{name} on {cores} cores (modelled): the steps that lose most against an even division",
        *("layer".ljust(20), "implementation".ljust(36), "tasks".ljust(12)),
        *("microseconds", "lost", "serial"),
    )
    for step in sorted(steps, key=lost_us, reverse=True)[:rows]:
        tasks = ", ".join(str(len(job)) for job in step.jobs[:3])
        times = model.step_us(step, cores), lost_us(step), step.serial
        table.row(step.name[-20:], step.implementation, tasks, *(f"{us:.0f}" for us in times))


def main(args: argparse.Namespace) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        raise RuntimeError("the model is checked on two cores, but this process has one")
    model = Model(_job_us(args.scratch), args.bandwidth)
    print(machine.processor())
    print(f"Waking and joining: {model.job_us:.2f} us a job (measured at two threads)")
    print(f"Bandwidth: {model.bandwidth:.0f} GB/s (assumed)")
    table = Table(
        "Milliseconds, and speed-ups over one thread",
        *("network".ljust(14), "1 thread", "2 threads", "2, modelled", "error", "two callers"),
        *(f"{cores}, modelled" for cores in args.cores),
    )
    options = dict(args.option)
    widest = {}
    for group in select("cpu", args.only or NETWORKS):
        for name, make in group.items():
            network = make()
            path = network.save(args.scratch / "model.onnx")
            one, two = (Runs(path, network.feed, n, False, **options) for n in (1, 2))
            traced = {n: Runs(path, network.feed, n, True, **options) for n in {2, *args.cores}}
            _in_turns([one, two, *traced.values()])
            modelled = {n: model.run_ms(runs.steps(), n) for n, runs in traced.items()}
            widest[name] = traced[max(args.cores)].steps()
            table.row(
                *(name, *map(milliseconds, (one.median_ms(), two.median_ms(), modelled[2]))),
                f"{modelled[2] / two.median_ms() - 1:+.0%}",
                f"{_gain_of_two_callers(path, network.feed, **options):.2f}x",
                *(f"{one.median_ms() / modelled[n]:.1f}x" for n in args.cores),
            )
    for name, steps in widest.items() if args.rows else ():
        _print_losses(name, steps, max(args.cores), model, args.rows)
