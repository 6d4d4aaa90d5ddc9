"""Each engine runs the other's plans, and Java reads and writes after Cowl's clustering and erasure."""

import json
import re

import pyarrow.parquet as pq
import pytest

from harness import in_order
from harness.samples import item
from harness.upkeep import base_files, files_with, pending, scatter, settings

CASES = [
    (9, "mor"),
    *(
        pytest.param(*case, marks=pytest.mark.soak)
        for case in [(9, "cow"), (8, "cow"), (8, "mor"), (6, "cow"), (6, "mor")]
    ),
]
INDEXES = (
    "--index",
    "record",
    *settings(metadata_index_column_stats_enable=True, metadata_record_index_min_filegroup_count=1),
)


def is_sorted(cowl, table, column):
    values = [pq.ParquetFile(file).read()[column].to_pylist() for file in base_files(cowl, table)]
    return all(some == sorted(some) for some in values)


@pytest.mark.parametrize(("version", "kind"), CASES)
def test_clustering_plans_go_both_ways(cowl, sparks, table, version, kind):
    spark = sparks(version)
    rows = scatter(cowl, table, "--type", kind, "--table-version", version, *INDEXES)
    times = cowl.read(table, "--columns", "id,_hoodie_commit_time")

    plan = cowl.json("cluster", table, "--schedule", "--sort", "name")["instant"]
    done = spark.sql(f"call run_clustering(path => '{table}', op => 'execute')")
    assert [(row["timestamp"], row["state"]) for row in done] == [(plan, "COMPLETED")]
    assert len(base_files(cowl, table)) == 2 and is_sorted(cowl, table, "name")
    assert cowl.read(table) == rows

    # Hudi 1.2 plans only the partitions that have changed since the last clustering.
    rows += [item(100, dt="a"), item(101, dt="b")]
    cowl.write("upsert", table, rows[-2:])
    last = cowl.json("timeline", table)[-1]
    every = "options => 'hoodie.clustering.async.max.commits=1,hoodie.clustering.inline.max.commits=1'"
    spark.sql(f"call run_clustering(path => '{table}', op => 'schedule', order => 'price', {every})")
    [plan] = pending(cowl, table)
    assert cowl.json("cluster", table, "--execute")["instant"] == plan
    assert len(base_files(cowl, table)) == 2 and is_sorted(cowl, table, "price")
    assert spark.read(table) == in_order(rows)
    assert cowl.read(table, "--columns", "id,_hoodie_commit_time", "--where", "id < 100") == times
    since = str(int(last["completion_time"]) + 1) if version > 6 else last["instant"]
    incremental = {
        "hoodie.datasource.query.type": "incremental",
        "hoodie.datasource.read.begin.instanttime": since,
    }
    assert spark.read(table, incremental) == []

    rows = [row | {"ts": 5} for row in rows]
    spark.write("upsert", table, rows)
    assert spark.read(table) == cowl.read(table) == in_order(rows)
    cowl("index", table, "verify")


@pytest.mark.parametrize("version", [9, *(pytest.param(v, marks=pytest.mark.soak) for v in (8, 6))])
def test_compaction_plans_go_both_ways(cowl, sparks, table, version):
    spark = sparks(version)
    rows = scatter(cowl, table, "--type", "mor", "--table-version", version, files=1)
    plan = cowl.json("compact", table, "--schedule")["instant"]
    assert [
        row["timestamp"] for row in spark.sql(f"call run_compaction(op => 'run', path => '{table}')")
    ] == [plan]
    assert cowl.read(table, "--query", "read-optimized") == rows

    rows = [row | {"ts": 5} for row in rows]
    cowl.write("upsert", table, rows)
    every = "options => 'hoodie.compact.inline.max.delta.commits=1'"
    [plan] = spark.sql(f"call run_compaction(op => 'schedule', path => '{table}', {every})")
    assert [run["instant"] for run in cowl.json("maintain", table)] == [plan["timestamp"]]
    assert pending(cowl, table) == []
    assert spark.read(table, {"hoodie.datasource.query.type": "read_optimized"}) == in_order(rows)


@pytest.mark.parametrize(("version", "kind"), CASES)
def test_what_java_wrote_is_erased_and_java_carries_on(cowl, sparks, table, version, kind):
    spark = sparks(version)
    flags = ("--type", kind, "--table-version", version, *INDEXES, *settings(table_cdc_enabled=True))
    rows = scatter(cowl, table, *flags, files=1)
    victim = rows.pop()
    spark.write("upsert", table, [victim | {"name": "zzsecret", "ts": 5}])
    assert any("column_stats" in path for path in files_with(table, "zzsecret"))
    done = cowl.run("erase", table, "--where", f"id = {victim['id']}", "--json")
    assert json.loads(done.stdout)["rows"] == 1
    named = re.findall(r"\d{17}", done.stderr.decode())
    assert len(named) == ((version, kind) == (6, "mor"))
    assert files_with(table, "zzsecret") == {f".hoodie/{time}.deltacommit" for time in named}
    assert spark.read(table) == rows

    rows = [row | {"ts": 6} for row in [*rows, victim]]
    spark.write("upsert", table, rows)
    assert spark.read(table) == cowl.read(table) == in_order(rows)
    assert cowl.json("doctor", table) == []
