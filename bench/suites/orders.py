"""One workload on Cowl and its peers: a load, upserts, scans and a compaction of orders with random keys."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.chart import times_chart
from bench.common import ROOT, Bench, check, note, print_table
from bench.engines import ENGINES, Compactor, CowlReader, Loader, Upserter
from bench.orders_data import DAYS, Orders, expected

SCATTERED = ["scattered1", "scattered2", "scattered3"]
COW_BATCHES = ["scattered1", "recent", "tiny"]
COW_WRITES = ["load", "cow scattered", "cow recent", "cow tiny"]
MOR_UPSERTS = [f"mor {name}" for name in SCATTERED]
STEPS = [*COW_WRITES, "cow scan", *MOR_UPSERTS, "mor scan", "compact"]
CHARTED = {"cowl": "Cowl", "delta": "delta-rs", "java": "Java Hudi", "parquet": "Plain Parquet"}
# An engine's step, the peer's step that it is held against, and how many times as fast it should be.
GOALS: list[tuple[str, str, str, str, float]] = [
    *(("cowl", step, "java", step, 15) for step in COW_WRITES),
    *(("cowl", step, "java", step, 25) for step in MOR_UPSERTS),
    ("cowl", "cow scan", "java", "cow scan", 3),
    ("cowl", "mor scan", "java", "mor scan", 5),
    ("cowl", "compact", "java", "compact", 12),
    ("cowl", "load", "delta", "load", 1.3),
    ("cowl", "cow scattered", "delta", "cow scattered", 1.5),
    ("cowl", "cow recent", "delta", "cow recent", 1),
    ("cowl", "cow tiny", "delta", "cow tiny", 1),
    *(("cowl", step, "delta", "cow scattered", 6) for step in MOR_UPSERTS),
    ("cowl", "cow scan", "parquet", "cow scan", 1 / 1.2),
    ("cowl", "mor scan", "cowl", "cow scan", 1 / 1.4),
    ("cowl-on-java", "mor scan", "hudi-rs", "mor scan", 2),
    ("cowl-on-java", "mor scan", "java", "mor scan", 3),
]

# For each step, its seconds and the engine's peak memory in MiB. For Cowl, the seconds that it had a core and
# that it waited for its files to sync follow.
Results = dict[str, list[float]]


def generate(work: Path, rows: int) -> None:
    orders = Orders(rows)
    load = orders.load(work / "load.parquet")
    shapes = dict.fromkeys(SCATTERED, (rows // 100, DAYS)) | {"recent": (rows // 100, 2), "tiny": (100, 1)}
    files = {
        name: orders.batch(work / f"{name}.parquet", version, *shape)
        for version, (name, shape) in enumerate(shapes.items(), 1)
    }
    writes = {"load": [], "cow": COW_BATCHES, "mor": SCATTERED}
    answers = {table: expected([load, *(files[name] for name in names)]) for table, names in writes.items()}
    (work / "expected.json").write_text(json.dumps(answers))


def race(name: str, bench: Bench) -> Results:
    work, results = bench.work, Results()
    writes = issubclass(ENGINES[name], Loader)
    home = work / (name if writes else "java")
    if writes:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
    engine = ENGINES[name](bench)
    answers = json.loads((work / "expected.json").read_text())

    def step(label: str, action: Callable[..., None], *arguments: object) -> None:
        os.sync()  # Or Cowl's syncs would wait for what the generator or a peer left unwritten.
        start = time.perf_counter()
        action(*arguments)
        results[label] = [round(time.perf_counter() - start, 3), engine.peak_mib()]
        if isinstance(engine, CowlReader):
            waits = re.findall(r"time syncing .* ([\d.]+) ms", engine.last.messages)
            results[label] += [round(engine.last.cpu_seconds, 2), sum(map(float, waits)) / 1000]
        note(name, label, *results[label])

    def verify(table: Path, answer: str) -> None:
        check(f"{name} on {table}", engine.checksum(table), answers[answer])

    cow, mor, logs = home / "cow", home / "mor", home / "mor_before_compaction"
    if isinstance(engine, Loader):
        step("load", engine.load, cow, work / "load.parquet", "cow")
    if isinstance(engine, Upserter):
        for batch in COW_BATCHES:
            step("cow " + batch.rstrip("1"), engine.upsert, cow, work / f"{batch}.parquet", "cow")
    step("cow scan", engine.scan, cow)
    verify(cow, "load" if writes and not isinstance(engine, Upserter) else "cow")
    if isinstance(engine, Compactor):
        engine.load(mor, work / "load.parquet", "mor")
        for batch in SCATTERED:
            step("mor " + batch, engine.upsert, mor, work / f"{batch}.parquet", "mor")
        shutil.copytree(mor, logs)
        step("mor scan", engine.scan, mor)
        verify(mor, "mor")
        step("compact", engine.compact, mor)
        verify(mor, "mor")
    elif not writes:
        step("mor scan", engine.scan, logs)
        verify(logs, "mor")
    return results


def print_use_of_cores(results: Results) -> None:
    """A step with serial share s keeps s + (1 - s) n of n cores busy. Waiting counts as serial."""
    cores = len(os.sched_getaffinity(0))
    rows = []
    for step, (seconds, peak, busy, syncing) in results.items():
        serial = min(1, max(0, (cores - busy / seconds) / max(1, cores - 1)))
        rows.append([step, f"{busy / seconds:.2f}", f"{serial:.0%}", f"{syncing / seconds:.0%}", peak])
    print_table(["Cowl", f"Cores busy, of {cores}", "Serial share", "Waiting on syncs", "Peak, MiB"], rows)


def report(bench: Bench, results: dict[str, Results]) -> None:
    times = [[step, *(r[step][0] if step in r else "" for r in results.values())] for step in STEPS]
    peaks = {name: max(figures[1] for figures in steps.values()) for name, steps in results.items()}
    print_table(["Seconds", *results], [*times, ["Peak, MiB", *peaks.values()]])
    if "cowl" in results:
        print_use_of_cores(results["cowl"])
        charted = {
            title: {step: figures[0] for step, figures in results[name].items()}
            for name, title in CHARTED.items()
            if name in results
        }
        (bench.work / "orders.svg").write_text(times_chart(charted))

    for engine, step, peer, peer_step, speed in GOALS:
        if engine in results and peer in results:
            ratio = results[peer][peer_step][0] / results[engine][step][0]
            name = peer if peer_step == step else f"{peer}'s {peer_step}"
            if speed >= 1:
                bench.at_least(f"{step}: {name} / {engine}", ratio, speed)
            else:
                bench.at_most(f"{step}: {engine} / {name}", 1 / ratio, 1 / speed)
    if "cowl" in peaks:
        bench.at_most("Cowl's peak memory in any step, MiB", peaks["cowl"], 512)


def measure(bench: Bench) -> dict[str, Results]:
    """The engines that are not wanted give their last results."""
    if not (bench.work / "expected.json").exists():
        generate(bench.work, bench.rows)
    for name in filter(bench.wants, ENGINES):
        # Each engine has its own process. A shell in between keeps this one's peak memory out of its figure.
        child = [sys.executable, "-m", __name__, name, str(bench.work), str(bench.binary)]
        subprocess.run(["sh", "-c", '"$@"; exit $?', "sh", *child], cwd=ROOT, stdout=sys.stderr, check=True)
    files = {name: bench.work / f"{name}.json" for name in ENGINES}
    return {name: json.loads(file.read_text()) for name, file in files.items() if file.exists()}


def run(bench: Bench) -> None:
    report(bench, measure(bench))


if __name__ == "__main__":
    engine_name, folder, binary = sys.argv[1:]
    measured = race(engine_name, Bench(Path(folder), 0, Path(binary), []))
    Path(folder, f"{engine_name}.json").write_text(json.dumps(measured))
