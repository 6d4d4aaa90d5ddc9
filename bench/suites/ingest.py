"""Draining JSON changes from Kafka into a new merge-on-read table, beside a warm Spark with Java Hudi."""

import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import duckdb

from bench.common import ROOT, Bench, check, note, print_table
from bench.java import start_spark
from bench.orders_data import CHECKSUM, SETTINGS, Orders, cowl_checksum, create_flags, expected

PARTITIONS = 4
SCHEMA = (
    "id string, ts bigint, customer bigint, product int, quantity int, price decimal(12,2), discount double,"
    " status string, city string, note string, updated_at timestamp, dt string"
)


def fill(kafka: Any, files: list[Path]) -> str:
    topic: str = kafka.topic(PARTITIONS)
    for file in files:
        rows = duckdb.sql(f"select id, to_json(t)::varchar from read_parquet({[str(file)]}) t")
        for batch in rows.to_arrow_reader(100_000):
            keys, values = (column.cast("binary").to_pylist() for column in batch.columns)
            kafka.send(topic, zip(keys, values, strict=True))
    return topic


def drain_with_cowl(bench: Bench, source: str, table: Path) -> float:
    flags = ["--once", "--schema", SCHEMA, *create_flags("mor")]
    return bench.cowl("ingest", table, "--from", source, *flags).seconds


def drain_with_java(spark: Any, address: str, topic: str, table: Path) -> float:
    """One batch and one commit, which is Spark's quickest way."""
    write = {
        "recordkey.field": "id",
        "precombine.field": "ts",
        "partitionpath.field": "dt",
        "operation": "upsert",
        "table.type": "MERGE_ON_READ",
    }
    options = {
        "hoodie.table.name": table.name,
        **SETTINGS["mor"],
        **{f"hoodie.datasource.write.{k}": v for k, v in write.items()},
    }
    start = time.perf_counter()
    messages = (
        spark.read.format("kafka")
        .option("kafka.bootstrap.servers", address)
        .option("subscribe", topic)
        .load()
    )
    rows = messages.selectExpr(f"from_json(cast(value as string), '{SCHEMA}') as parsed").select("parsed.*")
    rows.write.format("hudi").options(**options).mode("append").save(str(table))
    return time.perf_counter() - start


def time_java(address: str, warm: str, topic: str, home: Path, jars: list[Path]) -> tuple[float, list[int]]:
    """The seconds for `topic`, after the topic `warm` has warmed Spark up, and the checksum of its table."""
    spark = start_spark(home / "warehouse", jars)
    drain_with_java(spark, address, warm, home / "java_warm")
    os.sync()
    seconds = drain_with_java(spark, address, topic, home / "java")
    spark.read.format("hudi").load(str(home / "java")).createOrReplaceTempView("drained")
    checksum = list(spark.sql(f"select {CHECKSUM} from drained").first())
    spark.stop()
    return seconds, checksum


def run(bench: Bench) -> None:
    sys.path.append(str(ROOT / "tests"))
    from harness.kafka import Kafka
    from harness.servers import jars

    connector = sorted(jars("spark-kafka").iterdir()) if bench.wants("java") else []
    # Half of the changes are first versions, and most of the others update those.
    orders = Orders(bench.rows // 5)
    files = [
        orders.load(bench.work / "load.parquet"),
        *(orders.batch(bench.work / f"batch-{v}.parquet", v, orders.count // 2) for v in (1, 2)),
    ]
    few = orders.batch(bench.work / "warm.parquet", 3, orders.count // 10)
    checksum, home = expected(files), bench.work / "run"
    shutil.rmtree(home, ignore_errors=True)
    (home / "kafka").mkdir(parents=True)
    kafka = Kafka(home / "kafka")
    try:
        note("filling the topic")
        warm, topic = fill(kafka, [few]), fill(kafka, files)
        # The broker's JVM warms up too, and its log should reach the disk before a commit has to wait for it.
        drain_with_cowl(bench, kafka.uri(warm), home / "cowl_warm")
        os.sync()
        times = {"Cowl": drain_with_cowl(bench, kafka.uri(topic), home / "cowl")}
        note(f"Cowl {times['Cowl']:.3f}")
        check("the ingest", cowl_checksum(bench, home / "cowl"), checksum)
        if connector:
            # Another suite's JVM may be running in this process, without Kafka's jars.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                work = process.submit(time_java, kafka.address, warm, topic, home, connector)
                times["Java Hudi"], found = work.result()
            check("Spark's drain", found, checksum)
            bench.at_least("Java's time over Cowl's", times["Java Hudi"] / times["Cowl"], 5)
    finally:
        kafka.close()
    shutil.rmtree(home)
    print_table(["Engine", f"{2 * orders.count:,} changes, s"], times.items())
