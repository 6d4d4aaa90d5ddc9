"""Ray beside one process on the same cores, and what the driver spends as the file groups grow."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench.common import ROOT, Bench, check, note, print_table
from bench.orders_data import SETTINGS, Orders, cowl_checksum, create_flags, expected

CORES = len(os.sched_getaffinity(0))
GROUPS_IN_A_PARTITION = 100
ROUNDS = 3
# For each node. Ray Data holds tasks back to fit it, and a test cluster's is about one block of the load.
OBJECT_STORE_MIB = 1024


def split(file: Path, parts: int) -> list[Path]:
    """Ray reads a Parquet file in one task."""
    source = pq.ParquetFile(file)
    groups, paths = source.num_row_groups, []
    for part in range(min(parts, groups)):
        paths.append(file.with_name(f"{file.stem}-{part}-of-{parts}.parquet"))
        share = range(groups * part // min(parts, groups), groups * (part + 1) // min(parts, groups))
        if not paths[-1].exists():
            pq.write_table(source.read_row_groups(share), paths[-1], row_group_size=122_880)
    return paths


# These run in the driver.


def write_files(table: Path, files: list[Path], operation: Any, options: dict[str, Any]) -> float:
    import ray.data

    import cowl.ray

    # Ray's newer reader starts eight processes for each read, which on few cores outlasts the write.
    ray.data.DataContext.get_current().use_datasource_v2 = False
    start = time.perf_counter()
    rows = ray.data.read_parquet([str(file) for file in files], override_num_blocks=len(files))
    cowl.ray.write(table, rows, operation, **options)
    return time.perf_counter() - start


def status_mib(name: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0]) // 1024


def spend(work: Callable[[], object]) -> tuple[Any, list[object]]:
    """The result; and the seconds, this process's seconds of CPU, and how far its memory rose."""
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start, cpu = status_mib("VmRSS"), time.perf_counter(), time.process_time()
    result = work()
    return result, [time.perf_counter() - start, time.process_time() - cpu, status_mib("VmHWM") - before]


def scale(path: Path, groups: int) -> list[list[object]]:
    """Each step touches every file group, and each group has one row, so that only their number counts."""
    import ray.data

    import cowl.ray

    def rows(ts: int) -> Any:
        # Java's hash of a text steps by one with its last letter, so these keys fill every bucket once.
        ids = [chr(0x100 + i % GROUPS_IN_A_PARTITION) for i in range(groups)]
        shops = [i // GROUPS_IN_A_PARTITION for i in range(groups)]
        return ray.data.from_arrow(pa.table({"id": ids, "shop": shops, "ts": [ts] * groups}))

    settings: dict[str, Any] = {"hoodie.bucket.index.num.buckets": GROUPS_IN_A_PARTITION, **SETTINGS["mor"]}
    table = cowl.Table.create(
        path,
        "id string, shop bigint, ts bigint",
        key="id",
        ordering="ts",
        partition="shop",
        type="mor",
        index="bucket",
        settings=settings,
    )
    lines: list[list[object]] = []

    def step(name: str, work: Callable[[], object]) -> None:
        count, figures = spend(work)
        lines.append([f"{groups:,}", name, *figures])
        note(*lines[-1])
        check(f"the {name} of {groups} file groups", count, groups)

    def read() -> int:
        return sum(int(batch["ts"].sum()) for batch in cowl.ray.read(table).iter_batches(batch_size=None))

    first, second = rows(1), rows(2)
    step("load", lambda: cowl.ray.write(table, first, "bulk_insert").files_written)
    step("read", read)
    step("upsert", lambda: cowl.ray.write(table, second).files_written)
    step("compact", lambda: cowl.ray.compact(table, all=True).file_groups)
    check("the rows upserted", table.scan("read-optimized", where="ts = 2").count(), groups)
    return lines


def race(bench: Bench, on_ray: Callable[..., Any]) -> None:
    orders, alone, shared = Orders(bench.rows), bench.work / "alone", bench.work / "shared"
    load = split(orders.load(bench.work / "load.parquet"), 4 * CORES)
    batch = orders.batch(bench.work / "scattered.parquet", 1, max(bench.rows // 100, 10))
    layout = {"key": "id", "ordering": "ts", "partition": "dt", "settings": SETTINGS["cow"]}
    answer = expected([*load, batch])
    for table in (alone, shared):
        shutil.rmtree(table, ignore_errors=True)
    # The workers start, and import what they need.
    for _ in range(2):
        on_ray(write_files, shared, [batch] * CORES, "upsert", layout)
    shutil.rmtree(shared)
    os.sync()
    times: dict[str, list[tuple[float, float]]] = {"load": [], "scattered upsert": []}
    for _ in range(ROUNDS):
        for table in (alone, shared):
            bench.cowl("create", table, "--like", batch, *create_flags("cow"))
        for step, operation, files in zip(times, ("bulk_insert", "upsert"), (load, [batch]), strict=True):
            one = bench.cowl(operation.replace("_", "-"), alone, *files).seconds
            times[step].append((one, on_ray(write_files, shared, files, operation, {})))
            note(step, *times[step][-1])
        for table in (alone, shared):
            check(f"the checksum of {table}", cowl_checksum(bench, table), answer)
            shutil.rmtree(table)
    best = [(step, min(a for a, _ in pairs), min(b for _, b in pairs)) for step, pairs in times.items()]
    print_table([f"Seconds, best of {ROUNDS}", "One process", f"Ray, {CORES} workers"], best)
    for step, one, many in best:
        bench.at_most(f"{step}: Ray / one process", many / one, 2)


def grow(bench: Bench, on_ray: Callable[..., Any]) -> None:
    table, lines = bench.work / "groups", []
    shutil.rmtree(table, ignore_errors=True)
    on_ray(scale, table, GROUPS_IN_A_PARTITION)  # So that no figure includes Ray's start.
    for groups in sorted({max(bench.rows // part, GROUPS_IN_A_PARTITION) for part in (5000, 500, 50)}):
        shutil.rmtree(table)
        lines += on_ray(scale, table, groups)
    shutil.rmtree(table)
    print_table(
        ["File groups", "Step", "Seconds", "Driver's CPU seconds", "Driver's memory rose, MiB"], lines
    )


def run(bench: Bench) -> None:
    sys.path += [str(bench.binary.parent / "python"), str(ROOT / "tests")]
    from harness import ray_cluster

    with ray_cluster.driver(workers=CORES, object_store_mib=OBJECT_STORE_MIB) as on_ray:
        if bench.wants("ray"):
            race(bench, on_ray)
        if bench.wants("ray-driver"):
            grow(bench, on_ray)
