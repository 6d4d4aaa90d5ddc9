"""Cowl on the `orders` workload, and on ten times its rows."""

import shutil
from dataclasses import replace

from bench.common import Bench, print_table
from bench.suites.orders import STEPS, measure


def run(bench: Bench) -> None:
    results = []
    for rows in (bench.rows, 10 * bench.rows):
        work = bench.work / str(rows)
        work.mkdir(exist_ok=True)
        results.append(measure(replace(bench, work=work, rows=rows, engines=["cowl"]))["cowl"])
        shutil.rmtree(work / "cowl")
    small, large = results
    growth = {step: large[step][0] / small[step][0] for step in STEPS}
    print_table(
        ["Step", f"Seconds, {bench.rows:,} rows", "Ten times the rows", "Growth", "Peak, MiB"],
        [[step, small[step][0], large[step][0], f"{growth[step]:.1f}", large[step][1]] for step in STEPS],
    )
    bench.at_most("The greatest growth", max(growth.values()), 11)
