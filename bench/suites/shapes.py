"""A load, an upsert and a scan of a copy-on-write table, in other shapes than that of `orders`.

Each table has two fifths of the rows of `orders`, and each batch 1% of its table, unless the shape says
otherwise. SHAPES in the environment picks some by name, such as SHAPES=nested,zstd.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from bench.common import ROOT, Bench, check, note, print_table
from bench.engines import Cowl, Delta, Java, Place, Upserter
from bench.orders_data import DAYS, Layout, Orders, expected

RACERS: dict[str, type[Upserter]] = {"cowl": Cowl, "delta": Delta, "java": Java}
STEPS = ["load", "upsert", "scan"]
REQUEST_SECONDS = 0.03

SCRAMBLED = "(i::hugeint * 2654435761 % 4294967311)::bigint"
FILLERS = [
    "(hash(i, {n}) % 100000)::int",
    "(hash(i, {n}) % 1000000)::double / 100",
    "'tag-' || hash(i, {n}) % 200",
]
NESTED = (
    "{'street': 'street ' || hash(i) % 9000, 'zip': (hash(i, 1) % 99999)::int} address",
    """[{'sku': 'sku-' || hash(i, n, version) % 50000, 'count': (hash(i, n) % 9)::int}
        for n in range((hash(i, 2) % 4 + 1)::int)] items""",
    "map {'channel': 'c' || hash(i, 3) % 5, 'coupon': 'k' || hash(i, version) % 300} labels",
)


@dataclass(frozen=True)
class Shape:
    orders: Orders
    layout: Layout = field(default_factory=Layout)
    batch_share: float = 0.01
    on_s3: bool = False


def shapes(rows: int) -> dict[str, Shape]:
    orders = Orders(rows)
    fillers = tuple(f"{FILLERS[n % len(FILLERS)].format(n=n)} c{n}" for n in range(12, 200))
    return {
        "integer keys": Shape(replace(orders, key=SCRAMBLED)),
        "composite keys": Shape(replace(orders, key=SCRAMBLED), Layout(keys=("customer", "id"))),
        "time-ordered keys": Shape(Orders.time_ordered(rows)),
        "200 columns": Shape(Orders(rows // 5, more_columns=fillers, steady=True)),
        "nested": Shape(replace(orders, more_columns=NESTED)),
        "no partitions": Shape(orders, Layout(partitioned=False)),
        "2000 partitions": Shape(replace(orders, day="i % 2000")),
        "skewed": Shape(replace(orders, odds=f"if(i % {DAYS} = 0, 200, 1)")),
        "whole table": Shape(orders, batch_share=1),
        "zstd": Shape(orders, Layout(codec="zstd")),
        "S3": Shape(orders, on_s3=True),
    }


@contextmanager
def slow_s3(bench: Bench) -> Iterator[dict[str, str]]:
    """MinIO behind a proxy that holds up each request. Gives the storage options."""
    sys.path.append(str(ROOT / "tests"))
    from harness.proxy import Proxy
    from harness.stores import Minio

    def forward_late(call: Any) -> Any:
        proxy.calls.clear()
        time.sleep(REQUEST_SECONDS)
        return call.forward()

    shutil.rmtree(bench.work / "data", ignore_errors=True)
    with closing(Minio(bench.work)) as minio, Proxy(minio.port) as proxy:
        proxy.rule = forward_late
        yield minio.env | {"AWS_ENDPOINT_URL": proxy.url}


def race(bench: Bench, name: str, shape: Shape, engines: dict[str, Upserter]) -> dict[str, list[float]]:
    load = shape.orders.load(bench.work / f"{name}.parquet")
    size = max(10, int(shape.orders.count * shape.batch_share))
    batch = shape.orders.batch(bench.work / f"{name} batch.parquet", 1, size)
    answer = expected([load, batch])
    results = {}
    with ExitStack() as stack:
        storage = stack.enter_context(slow_s3(bench)) if shape.on_s3 else {}
        for racer, engine in engines.items():
            if shape.on_s3 and isinstance(engine, Java):
                continue  # The suite `s3` has Java's requests.
            folder = bench.work / racer / "table"
            shutil.rmtree(folder, ignore_errors=True)
            table: Place = f"s3://lake/{racer}" if shape.on_s3 else folder
            engine.layout = replace(shape.layout, storage=storage)
            os.sync()  # Or one engine's syncs would wait for what the other left unwritten.
            start = time.perf_counter()
            engine.load(table, load, "cow")
            loaded = time.perf_counter()
            engine.upsert(table, batch, "cow")
            upserted = time.perf_counter()
            engine.scan(table)
            results[racer] = [loaded - start, upserted - loaded, time.perf_counter() - upserted]
            check(f"{racer} on {name}", engine.checksum(table), answer)
            note(name, racer, *(f"{seconds:.2f}" for seconds in results[racer]))
    return results


def run(bench: Bench) -> None:
    shutil.rmtree(bench.work / "java", ignore_errors=True)
    engines = {name: engine(bench) for name, engine in RACERS.items() if bench.wants(name)}
    wanted = [name for name in os.environ.get("SHAPES", "").split(",") if name]
    lines = []
    for name, shape in shapes(bench.rows * 2 // 5).items():
        if wanted and name not in wanted:
            continue
        results = race(bench, name, shape, engines)
        lines.append([name, *(results[e][i] if e in results else "" for i in range(3) for e in engines)])
        for i, step in enumerate(STEPS if "cowl" in results and "delta" in results else []):
            bench.at_most(f"{name}, {step}: cowl / delta", results["cowl"][i] / results["delta"][i], 1)
    print_table(["Seconds", *(f"{step}, {engine}" for step in STEPS for engine in engines)], lines)
