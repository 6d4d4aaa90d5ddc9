"""A load from CSV, beside Arrow's own parse of that file and a load of the same rows from Parquet."""

import os
import shutil
import time
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from bench.common import Bench, check, print_table
from bench.orders_data import Orders, cowl_checksum, create_flags, expected

RUNS = 3


def parse_with_arrow(file: Path, rows: int) -> float:
    start = time.perf_counter()
    check("Arrow's parse", pyarrow.csv.read_csv(file).num_rows, rows)
    return time.perf_counter() - start


def load(bench: Bench, file: Path, checksum: list[int], *flags: object) -> float:
    table = bench.work / "table"
    times = []
    for _ in range(RUNS):
        shutil.rmtree(table, ignore_errors=True)
        times.append(bench.cowl("bulk-insert", table, file, *create_flags("cow"), *flags).seconds)
    check(f"the load of {file.name}", cowl_checksum(bench, table), checksum)
    return min(times)


def run(bench: Bench) -> None:
    parquet, csv = Orders(bench.rows).load(bench.work / "load.parquet"), bench.work / "load.csv"
    pyarrow.csv.write_csv(pq.read_table(parquet), csv, pyarrow.csv.WriteOptions(quoting_style="none"))
    checksum = expected([parquet])
    os.sync()  # Or the first commits would wait for the inputs to reach the disk.
    arrow = min(parse_with_arrow(csv, bench.rows) for _ in range(RUNS))
    typed = load(bench, parquet, checksum)
    loads = {
        "types inferred": load(bench, csv, checksum),
        "types given": load(bench, csv, checksum, "--like", parquet),
    }
    print_table(
        ["Step", "Seconds"],
        [
            ["Arrow's parse", arrow],
            ["Load from Parquet", typed],
            *([f"Load from CSV, {how}", s] for how, s in loads.items()),
        ],
    )
    for how, seconds in loads.items():
        bench.at_most(
            f"CSV load, {how}, over the parse plus the Parquet load", seconds / (arrow + typed), 1.3
        )
