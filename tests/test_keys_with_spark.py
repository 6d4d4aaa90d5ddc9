"""Cowl and Spark spell keys and partition paths alike, so that each finds the rows of the other."""

from dataclasses import dataclass, field

import pytest

from harness import in_order
from harness.spark import WRITE

TIME = "hoodie.keygen.timebased."
GENERATORS = "org.apache.hudi.keygen."

COLUMNS = "id int, s string, x double, m decimal(12,8), d date, t timestamp, n bigint, day string, ts bigint"
ROWS = [
    dict(zip(("id", "s", "x", "m", "d", "t", "n", "day"), values, strict=True))
    for values in [
        (
            1,
            "a b#é,c",
            1e10,
            "1.50000000",
            "2024-02-29",
            "2024-03-05T14:07:09.120000Z",
            1709647629120,
            "2024-03-05",
        ),
        (2, "", 0.0001, "0.00000012", "1969-12-31", "1969-12-31T23:59:59.000000Z", -1, "2023-12-31"),
        (-3, None, -2.0, "-7.00000000", None, "2024-01-01T00:00:00.000000Z", None, None),
    ]
]


@dataclass
class Layout:
    key: str
    partition: str = ""
    settings: dict = field(default_factory=dict)


FORMATTED = {TIME + "timezone": "Asia/Tokyo", TIME + "output.dateformat": "yyyy/MM/dd-HH"}
FROM_MILLIS = {**FORMATTED, TIME + "timestamp.type": "EPOCHMILLISECONDS"}
FROM_TEXT = {**FORMATTED, TIME + "timestamp.type": "DATE_STRING", TIME + "input.dateformat": "yyyy-MM-dd"}

LAYOUTS = {
    "every_type": Layout("id,s,x,m,d,t", "s,d", {WRITE + "partitionpath.urlencode": "true"}),
    "lone_complex": Layout("id", "day,n"),
    "custom": Layout(
        "id,s",
        "d:simple,n:timestamp",
        {**FROM_MILLIS, WRITE + "keygenerator.class": GENERATORS + "CustomKeyGenerator"},
    ),
    "timestamp": Layout(
        "id", "day", {**FROM_TEXT, WRITE + "keygenerator.class": GENERATORS + "TimestampBasedKeyGenerator"}
    ),
    "plain_folders": Layout("x", "day", {WRITE + "hive_style_partitioning": "false"}),
    "slashed_dates": Layout("id", "d", {WRITE + "slash.separated.date.partitioning": "true"}),
    "unpartitioned": Layout("m,d"),
    "java_times": Layout("t", "", {WRITE + "keygenerator.consistent.logical.timestamp.enabled": "true"}),
    "buckets": Layout("s,id", "", {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "7"}),
}
ALWAYS = {("every_type", 9), ("custom", 9), ("lone_complex", 6), ("timestamp", 8)}
CASES = [
    pytest.param(name, version, marks=() if (name, version) in ALWAYS else pytest.mark.soak)
    for name in LAYOUTS
    for version in ((9,) if name == "slashed_dates" else (9, 8, 6))
]


def at(ts):
    return [{**row, "ts": ts} for row in ROWS]


def flags(settings):
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]


def places(cowl, table):
    return cowl.read(table, "--columns", "_hoodie_record_key,_hoodie_partition_path")


def create(cowl, table, layout, version):
    partition = ["--partition", layout.partition] if layout.partition else []
    cowl("create", table, "--schema", COLUMNS, "--key", layout.key, "--ordering", "ts", *partition,
         "--table-version", version, *flags(layout.settings))  # fmt: skip


@pytest.mark.parametrize(("name", "version"), CASES)
def test_spark_finds_cowls_rows_with_no_options(cowl, sparks, table, name, version):
    create(cowl, table, LAYOUTS[name], version)
    cowl.write("upsert", table, at(1))
    written = places(cowl, table)
    sparks(version).write("upsert", table, cowl.arrow("read", table).set_column(8, "ts", [[2, 2, 2]]))
    assert places(cowl, table) == written
    assert cowl.read(table) == in_order(at(2))


@pytest.mark.soak
@pytest.mark.parametrize(("name", "version"), CASES)
def test_cowl_finds_sparks_rows(cowl, sparks, table, tmp_path, name, version):
    layout = LAYOUTS[name]
    create(cowl, tmp_path / "typed", Layout("id"), 9)
    cowl.write("upsert", tmp_path / "typed", at(1))
    options = {
        "hoodie.table.name": "t",
        "hoodie.metadata.enable": "false",
        WRITE + "recordkey.field": layout.key,
        WRITE + "partitionpath.field": layout.partition,
        WRITE + "precombine.field": "ts",
    }
    sparks(version).write("upsert", table, cowl.arrow("read", tmp_path / "typed"), options | layout.settings)
    written = places(cowl, table)
    # Spark records only some of its options in the table.
    told = {WRITE + "partitionpath.field": layout.partition, **layout.settings}
    if name == "slashed_dates":
        told = {}  # That one shows in the extractor that it records.
    assert cowl.write("upsert", table, at(2), *flags(told))["updated"] == len(ROWS)
    assert places(cowl, table) == written
    assert cowl.read(table) == in_order(at(2))


@pytest.mark.parametrize("writer", ["sql", pytest.param("dataframe", marks=pytest.mark.soak)])
def test_timestamp_partitions_are_spelled_as_the_table_has_them(cowl, spark, table, monkeypatch, writer):
    monkeypatch.setenv("TZ", "UTC")
    row = {"id": 1, "ts": 1, "t": "2024-03-05T14:07:09.000000Z"}
    cowl("create", table, "--schema", "id int, ts bigint, t timestamp", "--key", "id", "--partition", "t")
    if writer == "sql":
        spark.sql(
            f"create table by_time using hudi location '{table}'",
            "insert into by_time values (1, 1, timestamp '2024-03-05 14:07:09')",
            "drop table by_time",
        )
    else:
        spark.write("upsert", table, [row])
    assert cowl.write("upsert", table, [{**row, "ts": 2}])["updated"] == 1


@pytest.mark.soak
def test_a_key_that_names_its_lone_field_keeps_doing_so(cowl, spark, table, tmp_path):
    create(cowl, tmp_path / "typed", Layout("id"), 9)
    cowl.write("upsert", tmp_path / "typed", at(1))
    options = {
        "hoodie.table.name": "t",
        "hoodie.write.table.version": 6,
        "hoodie.write.complex.keygen.validation.enable": False,
        WRITE + "recordkey.field": "id",
        WRITE + "partitionpath.field": "day,n",
    }
    spark.write("upsert", table, cowl.arrow("read", tmp_path / "typed"), options)
    assert cowl.write("upsert", table, at(2))["updated"] == len(ROWS)
    assert {place["_hoodie_record_key"] for place in places(cowl, table)} == {"id:1", "id:2", "id:-3"}


@pytest.mark.parametrize("zone", ["UTC", pytest.param("LOCAL", marks=pytest.mark.soak)])
def test_instants_stay_in_order_across_time_zones(cowl, spark, table, monkeypatch, zone):
    monkeypatch.setenv("TZ", "Pacific/Kiritimati" if zone == "UTC" else "America/Los_Angeles")
    cowl("create", table, "--schema", "id int, v int", "--key", "id", "--type", "mor",
         "--set", f"hoodie.table.timeline.timezone={zone}")  # fmt: skip
    cowl.write("upsert", table, [{"id": 1, "v": 1}, {"id": 2, "v": 1}])
    spark.write("upsert", table, [{"id": 1, "v": 2}, {"id": 2, "v": 2}])
    cowl.write("upsert", table, [{"id": 2, "v": 3}])
    assert spark.read(table) == cowl.read(table) == [{"id": 1, "v": 2}, {"id": 2, "v": 3}]
