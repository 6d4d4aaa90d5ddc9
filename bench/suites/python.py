"""The steps of `orders` through the Python package beside the command, and the time of `import cowl`."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from bench.common import Bench, check, note, print_table
from bench.orders_data import SETTINGS, Orders, cowl_checksum, create_flags, expected

ROUNDS = 3
IMPORT = "import time, pyarrow; start = time.perf_counter(); import cowl; print(time.perf_counter() - start)"

Steps = dict[str, Callable[[], object]]


def command_steps(bench: Bench, table: Path, kind: str, load: Path, batch: Path) -> Steps:
    run = partial(bench.cowl, keep_output=False)
    return {
        "load": partial(run, "bulk-insert", table, load, *create_flags(kind)),
        "upsert": partial(run, "upsert", table, batch),
        "scan": partial(run, "read", table, "--format", "arrow"),
        "compact": partial(run, "compact", table),
    }


def python_steps(bench: Bench, table: Path, kind: str, load: Any, batch: Any) -> Steps:
    import cowl

    layout: dict[str, Any] = {"key": "id", "ordering": "ts", "partition": "dt", "type": kind}
    return {
        "load": lambda: cowl.write(table, load, "bulk_insert", settings=SETTINGS[kind], **layout),
        "upsert": lambda: cowl.Table(table).upsert(batch),
        "scan": lambda: sum(map(len, cowl.Table(table).scan())),
        "compact": lambda: cowl.Table(table).compact(),
    }


def pyarrow_steps(bench: Bench, table: Path, kind: str, load: Path, batch: Path) -> Steps:
    """The writes, with rows that pyarrow holds. Its reading of the files is not counted."""
    steps = python_steps(bench, table, kind, pq.read_table(load), pq.read_table(batch))
    return {name: steps[name] for name in ("load", "upsert")}


def import_seconds(package: Path) -> float:
    """Of the build's package, unless COWL_WHEEL_PYTHON names a Python that has the wheel."""
    python = os.environ.get("COWL_WHEEL_PYTHON")
    environment = os.environ | ({} if python else {"PYTHONPATH": str(package)})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled already.
    command = [python or sys.executable, "-c", IMPORT]
    return statistics.median(float(subprocess.check_output(command, env=environment)) for _ in range(7))


def run(bench: Bench) -> None:
    package = bench.binary.parent / "python"
    sys.path.insert(0, str(package))
    import_ms = 1000 * import_seconds(package)
    note(f"import cowl {import_ms:.1f} ms")
    orders, table = Orders(bench.rows), bench.work / "table"
    load = orders.load(bench.work / "load.parquet")
    batch = orders.batch(bench.work / "scattered.parquet", 1, bench.rows // 100)
    answer = expected([load, batch])
    best: dict[str, dict[str, float]] = {}
    sides: dict[str, Callable[..., Steps]] = {
        "command": command_steps,
        "python": python_steps,
        "python from pyarrow": pyarrow_steps,
    }
    os.sync()
    for kind in ("cow", "mor") * ROUNDS:
        for side, steps in sides.items():
            shutil.rmtree(table, ignore_errors=True)
            for name, step in steps(bench, table, kind, load, batch).items():
                if (kind, name) == ("cow", "compact"):
                    continue
                start = time.perf_counter()
                step()
                seconds = time.perf_counter() - start
                note(side, kind, name, f"{seconds:.3f}")
                times = best.setdefault(f"{kind} {name}", {})
                times[side] = min(seconds, times.get(side, seconds))
            check(f"{side} on {kind}", cowl_checksum(bench, table), answer)
    shutil.rmtree(table)
    lines = [[name, *(times.get(side, "") for side in sides)] for name, times in best.items()]
    print_table([f"Seconds, best of {ROUNDS}", *sides], lines)
    for name, times in best.items():
        command = times.pop("command")
        for side, seconds in times.items():
            bench.at_most(f"{name}: {side} / command", seconds / command, 1.05)
    bench.at_most("import cowl after import pyarrow, ms", import_ms, 50)
