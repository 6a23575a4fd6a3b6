"""Shared by the benchmarks: the data option, timers, a mock tracker process, and tables."""

import argparse
import logging
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil

GAZESCORE_COMMAND = [sys.executable, "-m", "gazescore"]


def get_reference_data_directory(description: str | None) -> Path | None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a directory of real data, for more results")
    return parser.parse_args().data


def measure_median_s(function: Callable[[], object], repeats: int = 5) -> float:
    durations_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        function()
        durations_s.append(time.perf_counter() - start_s)
    return statistics.median(durations_s)


class ResourceUsage(NamedTuple):
    """The resource usage of a command and its child processes. `cpu_s` is 0 on Windows."""

    seconds: float
    peak_mib: float
    cpu_s: float


def measure_command(*arguments: object, **environment: str) -> ResourceUsage:
    start_s, start_cpu_s, peak_bytes = time.perf_counter(), sum(os.times()[2:4]), 0
    null_streams = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    command = [*GAZESCORE_COMMAND, *map(str, arguments)]
    process = psutil.Popen(command, env=os.environ | environment, **null_streams)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
            process.wait(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(
        time.perf_counter() - start_s, peak_bytes / 2**20, sum(os.times()[2:4]) - start_cpu_s
    )


@contextmanager
def start_mock_process(*options: str) -> Iterator[int]:
    """Yield a mock tracker's port. It is a separate process, so clients' CPU time excludes it."""
    arguments = [*GAZESCORE_COMMAND, "mock", "--port", "0", *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as mock:
        try:
            yield int(mock.stderr.readline().split(":")[1].split(".")[0])
        finally:
            mock.terminate()


def fit_briefly(dataset: object, **options: object) -> object:
    """Return a fit from 2 chains of 500 draws, for studies that average over many datasets."""
    import gazescore
    from modeling.joint import fitting
    from modeling.joint.evaluation import predictive_checks

    logging.disable(logging.WARNING)  # So few draws do not meet the criteria of convergence.
    with (
        mock.patch.multiple(fitting, _DRAW_COUNT=1000, _LARGE_MODEL_DRAWS=1000, MAX_ATTEMPTS=1),
        mock.patch.object(predictive_checks, "_MAX_DRAWS", 400),
    ):
        return gazescore.fit(dataset, chains=2, **options)


def estimate_briefly(dataset: object, **options: object) -> object:
    """Return the parameters of `fit_briefly`, without spending time on the checks."""
    from modeling.joint.evaluation import predictive_checks, replication

    with (
        mock.patch.object(predictive_checks, "select_draw_indices", lambda *_: np.arange(2)),
        mock.patch.object(replication, "_REPLICATE_COUNT", 10),
    ):
        return fit_briefly(dataset, **options).parameters


def print_table(header: list[str], rows: list[list[object]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
