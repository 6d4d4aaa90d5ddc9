"""cowl.ray on a real cluster of three worker nodes. Each `job` runs in its driver."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import cowl
from harness import ROOT, in_order, ray_cluster

LAYOUT = {"key": "id", "ordering": "ts", "partition": "p"}
SCHEMA = "id bigint, p string, ts bigint, name string"
SMALL_FILES = {"hoodie.parquet.max.file.size": 40_000, "hoodie.compact.inline": False}
# Small enough that partitions are shared among tasks, and their rows shuffled by file group.
SMALL_TASKS = {"task_bytes": 12_000}


@pytest.fixture(scope="module")
def on_ray():
    with ray_cluster.driver(workers=3) as run:
        yield run


def rows(ids, ts, name):
    ids = list(ids)
    return pa.table(
        {
            "id": ids,
            "p": ["abc"[i % 3] for i in ids],
            "ts": [ts] * len(ids),
            "name": [f"{name} {i}" for i in ids],
        }
    )


LOAD = [rows(range(0, 1500), 5, "loaded"), rows(range(1500, 3000), 5, "loaded")]
# Updates, inserts, late rows, and rows that tie with those of an earlier block.
BATCH = [
    rows(range(0, 3400, 2), 6, "first"),
    rows(range(1, 300, 2), 4, "late"),
    rows(range(0, 3400, 10), 6, "last"),
]


def twins(folder, **options):
    made = [
        cowl.Table.create(folder / name, SCHEMA, settings=SMALL_FILES, **LAYOUT, **options) for name in "ab"
    ]
    for table in made:
        table.bulk_insert(LOAD)
    return made


def counts(result):
    return {name: asdict(result)[name] for name in ("inserted", "updated", "deleted", "ignored", "upserted")}


def rows_of(table, **scan):
    return in_order(table.scan(**scan).to_pylist())


def assert_tidy(table):
    """Every data file on disk is one that a commit counts, and no work in progress has left a file."""
    root, timeline = Path(table.path), table.timeline()
    data = [file for file in root.glob("p=*/*") if file.name != ".hoodie_partition_metadata"]
    assert len(data) == sum(instant.files_added + instant.files_updated for instant in timeline)
    assert {instant.state for instant in timeline} == {"completed"}
    assert not [
        file
        for name in (".temp", ".heartbeat")
        for file in (root / ".hoodie" / name).rglob("*")
        if file.is_file()
    ]
    assert not [check for check in table.verify_indexes() if check.differences]


def write_job(table, blocks, operation="upsert", options=SMALL_TASKS):
    import ray.data

    return cowl.ray.write(table, ray.data.from_arrow(blocks), operation, **options)


def read_job(table, scan):
    dataset = cowl.ray.read(table, **scan)
    return dataset.schema().names, in_order(dataset.take_all())


def service_job(name, table, options):
    return getattr(cowl.ray, name)(table, **options)


def test_importing_cowl_leaves_ray_alone():
    check = "import sys, cowl; sys.exit('ray' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", check], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )


@pytest.mark.spark
def test_a_first_write_creates_the_table_and_later_ones_evolve_it(on_ray, table):
    assert on_ray(write_job, table, LOAD, "bulk_insert", LAYOUT).inserted == 3000
    wider = rows([1, 5000], 9, "wide").append_column("extra", pa.array([1.5, 2.5]))
    assert counts(on_ray(write_job, table, [wider], "upsert", {"evolve_schema": True}))["updated"] == 1
    assert on_ray(read_job, table, {"where": "extra > 0"}) == (
        wider.column_names,
        in_order(wider.to_pylist()),
    )
    assert on_ray(read_job, table, {"where": "p = 'z'", "columns": ["id"]}) == (["id"], [])
    assert_tidy(cowl.Table(table))


def example_job(source):
    names = {}
    exec(source, names)
    return names["large"].take_all()


@pytest.mark.spark
def test_the_example_in_the_docs(on_ray, tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/ray.md").read_text(), re.DOTALL)
    local = example.replace("s3://", f"{tmp_path}/")
    assert "://" not in local
    orders = {"id": [1, 2], "ts": [1, 1], "dt": ["a", "b"], "total": [50, 150], "city": ["x", "y"]}
    pq.write_to_dataset(pa.table(orders), tmp_path / "landing/orders")
    assert on_ray(example_job, local) == [{"id": 2, "total": 150}]


def pandas_and_empty_job(table):
    import pandas as pd
    import ray.data

    frame = pd.DataFrame({"id": [1, 2], "p": pd.Categorical(["b", "c"]), "ts": [9, 9], "name": ["one", None]})
    sink = cowl.ray.Sink(table)
    ray.data.from_pandas(frame).write_datasink(sink)
    nothing = cowl.ray.write(table, ray.data.from_items([]))
    return sink.result.updated, nothing.instant, in_order(cowl.ray.read(table.get(1, 2)).take_all())


@pytest.mark.spark
def test_a_sink_of_pandas_blocks_an_empty_dataset_and_a_read_by_key(on_ray, tmp_path):
    table, _ = twins(tmp_path)
    found = [{"id": 1, "p": "b", "ts": 9, "name": "one"}, {"id": 2, "p": "c", "ts": 9, "name": None}]
    assert on_ray(pandas_and_empty_job, table) == (2, None, found)


@pytest.mark.spark
def test_a_bad_row_on_a_worker_commits_nothing(on_ray, tmp_path):
    table, _ = twins(tmp_path)
    bad = rows([1], 7, "bad").set_column(2, "ts", pa.nulls(1, pa.int64()))
    with pytest.raises(cowl.InvalidInputError, match="the ordering field ts is null"):
        on_ray(write_job, table, [*BATCH, bad])
    assert len(table.timeline()) == 1
    assert rows_of(table) == in_order(pa.concat_tables(LOAD).to_pylist())


@contextmanager
def unreachable(folder):
    """A loop of links stands in the folder's place until a task pauses. Gives the pauses."""
    aside, pauses = folder.with_name("aside"), []

    def mend(seconds):
        pauses.append(seconds)
        folder.unlink()
        aside.rename(folder)

    folder.rename(aside)
    folder.symlink_to(folder.name)
    with mock.patch.object(cowl.ray, "time", SimpleNamespace(sleep=mend)):
        yield pauses


def storage_error_job(table):
    """It runs the tasks itself, so as to see them pause."""
    sink, root = cowl.ray.Sink(table), Path(table.path)
    sink.on_write_start()
    with unreachable(root / ".hoodie/.temp") as staging:
        reports = sink.write(iter(BATCH), SimpleNamespace(task_idx=0))
    sink.on_write_complete(SimpleNamespace(write_returns=[reports]))
    with table._borrow() as handle:
        _, [(task, _)] = handle.plan_scan(table.scan()._options, 1)
        with unreachable(root / "p=c") as reading:
            found = pa.Table.from_batches(cowl.ray._read_task(handle, task)).to_pylist()
    return sink.result, in_order(found), len(staging), len(reading)


@pytest.mark.spark
def test_staging_and_reading_outlast_a_storage_error(on_ray, tmp_path):
    table, twin = twins(tmp_path)
    result, found, *pauses = on_ray(storage_error_job, table)
    assert counts(result) == counts(twin.upsert(BATCH))
    assert found == rows_of(twin) and pauses == [1, 1]
    assert_tidy(table)


def lost_process_job(table, flag):
    import ray.data

    def die_once(block):
        if block["name"][0].as_py().startswith("late") and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    dataset = ray.data.from_arrow(BATCH).map_batches(die_once, batch_format="pyarrow", batch_size=None)
    return cowl.ray.write(table, dataset, **SMALL_TASKS)


def test_merge_on_read_from_upsert_to_clustering(on_ray, spark, tmp_path):
    table, twin = twins(tmp_path, type="mor", index="record")
    since = table.info().last_completion
    assert counts(on_ray(lost_process_job, table, tmp_path / "died")) == counts(twin.upsert(BATCH))
    assert (tmp_path / "died").exists()
    keys = [pa.table({"id": range(7, 3000, 50)})]
    assert counts(on_ray(write_job, table, keys, "delete")) == counts(twin.delete(keys))
    expected = rows_of(twin)
    assert on_ray(read_job, table, {})[1] == expected == spark.read(table.path)
    assert on_ray(read_job, table, {"since": since})[1] == [row for row in expected if row["ts"] == 6]

    assert on_ray(service_job, "compact", table, {}).rows > 0
    assert rows_of(table, query="read-optimized") == expected
    clustered = on_ray(service_job, "cluster", table, {"sort": "name", "concurrency": 2})
    assert clustered.rows == len(expected)
    assert_tidy(table)
    assert spark.read(table.path) == expected

    changed = rows(range(0, 3400, 7), 8, "spark")
    spark.write("upsert", table.path, changed)
    twin.upsert(changed)
    assert rows_of(table) == rows_of(twin)


class StallsOnce(cowl.MergeRule):
    """The table's own rule. The first worker to call it with a data file open says so, and hangs."""

    name = "stalls-once"

    def __init__(self, table, flag):
        self.folder, self.flag = Path(table.path), flag
        self.known = set(self.folder.glob("p=*/*.parquet"))

    def merge(self, older, newer):
        import ray

        if (
            older["name"][0].as_py().startswith("loaded")
            and set(self.folder.glob("p=*/*.parquet")) - self.known
        ):
            try:
                self.flag.symlink_to(ray.get_runtime_context().get_node_id())
                time.sleep(600)
            except FileExistsError:
                pass
        wins = pc.greater_equal(newer["ts"], older["ts"])
        columns = [pc.if_else(wins, new, old) for new, old in zip(newer.columns, older.columns, strict=True)]
        return pa.record_batch(columns, schema=newer.schema)


def lost_node_job(table, flag):
    over, figures = threading.Event(), cowl.Explain()

    def kill_the_stalled_node():
        while not flag.is_symlink():
            if over.wait(0.05):
                return
        (node,) = (node for node in ray_cluster.nodes.worker_nodes if node.node_id == str(flag.readlink()))
        ray_cluster.nodes.remove_node(node, allow_graceful=False)

    killer = threading.Thread(target=kill_the_stalled_node)
    killer.start()
    try:
        result = write_job(cowl.Table(table.path, merge_rule=StallsOnce(table, flag), explain=figures), BATCH)
    finally:
        over.set()
        killer.join()
    return result, len(ray_cluster.nodes.worker_nodes), figures.count("files of lost or repeated tasks")


def test_a_node_is_killed_while_it_writes_a_file(on_ray, spark, tmp_path):
    table, twin = twins(tmp_path)
    result, nodes_left, files_swept = on_ray(lost_node_job, table, tmp_path / "stalled")
    assert nodes_left == 2 and files_swept > 0
    assert result.inserted == twin.upsert(BATCH).inserted
    assert len(table.timeline()) == 2
    assert_tidy(table)
    expected = rows_of(twin)
    assert rows_of(table) == expected
    assert spark.read(table.path) == expected
    assert spark.read(table.path, {"hoodie.metadata.enable": False}) == expected

    changed = rows(range(0, 3400, 7), 8, "spark")
    spark.write("upsert", table.path, changed)
    twin.upsert(changed)
    assert rows_of(table) == rows_of(twin)
