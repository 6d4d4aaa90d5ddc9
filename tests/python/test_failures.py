"""Bad input, Ctrl-C and the end of the process."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cowl
from harness import contents
from harness.birds import FIRST, bird, names

GOOD = pa.Table.from_pylist([bird(4, "crow")])


def failing(error):
    yield from GOOD.to_batches()
    raise error


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (lambda: 42, TypeError, "type int is not a table"),
        (lambda: None, TypeError, "NoneType"),
        (lambda: [(4, "crow")], TypeError, "tuple"),
        (lambda: pd.Series([1]), TypeError, "Series"),
        (lambda: bird(4, "crow"), TypeError, "column 'id' must be a list"),
        (lambda: [bird(4, "crow"), 5], TypeError, "type int"),
        (lambda: {"id": [4, 5], "ts": [1]}, cowl.InvalidInputError, "'ts' has 1 values"),
        (lambda: [bird("four", "crow")], cowl.InvalidInputError, "row 1.*'id'.*four"),
        (lambda: [bird(4.5, "crow")], cowl.InvalidInputError, "4.5 does not fit"),
        (lambda: [bird(4, "crow") | {"nmae": ""}], cowl.InvalidInputError, "nmae"),
        (lambda: pd.DataFrame([bird(4, "crow"), bird(5, 5)]), cowl.InvalidInputError, "column 'name'"),
        (lambda: pl.DataFrame({"id": [object()]}), cowl.InvalidInputError, "'id' holds Python objects"),
        (lambda: pa.chunked_array([[1]]), cowl.InvalidInputError, "ChunkedArray"),
        (lambda: [GOOD, GOOD.drop_columns("name")], cowl.InvalidInputError, "a later batch has the columns"),
        (lambda: failing(ConnectionError("unplugged")), ConnectionError, "unplugged"),
        (lambda: pa.RecordBatchReader.from_batches(GOOD.schema, failing(KeyError("boom"))), KeyError, "boom"),
        (lambda: failing(KeyboardInterrupt("stop")), KeyboardInterrupt, "stop"),
        (lambda: "nowhere.csv", cowl.NotFoundError, "nowhere.csv"),
    ],
)
def test_bad_data_is_named_and_commits_nothing(birds, data, error, cause):
    before = contents(Path(birds.path))
    for write in (birds.upsert, birds.bulk_insert):
        with pytest.raises(error, match=cause):
            write(data())
    assert contents(Path(birds.path)) == before
    assert birds.upsert(GOOD).inserted == 1


def test_a_first_write_that_fails_leaves_no_table(table):
    with pytest.raises(KeyError, match="boom"):
        cowl.write(table, failing(KeyError("boom")), "bulk_insert", key="id")
    assert not table.exists()


def test_nanoseconds_that_tell_keys_apart_are_not_cut(table):
    frame = pd.DataFrame({"id": [1, 1], "at": pd.to_datetime([1, 2], unit="ns")})
    with pytest.raises(cowl.InvalidInputError, match=r"column 'at'.*000000001"):
        cowl.write(table, frame, key="id,at")
    made = cowl.Table.create(table, frame, key="id,at")
    with pytest.raises(cowl.InvalidInputError, match=r"column 'at'.*000000001"):
        made.upsert(frame)


def test_bad_arguments_are_named(birds, tmp_path):
    path, invalid = birds.path, cowl.InvalidInputError
    for call, error, cause in [
        (lambda: cowl.Table(tmp_path / "none"), cowl.NotFoundError, "none"),
        (lambda: cowl.Table(7), TypeError, "path must be"),
        (lambda: cowl.Table(path + "\0x"), invalid, "path cannot be"),
        (lambda: cowl.Table(path, thread=1), TypeError, "no option 'thread'"),
        (lambda: cowl.Table(path, threads="2"), TypeError, "threads must be an int"),
        (lambda: cowl.Table(path, threads=0), invalid, "from 1 to 1024"),
        (lambda: cowl.Table(path, memory_limit="lots"), invalid, "lots"),
        (lambda: cowl.Table(path, settings={"hoodie.index.typ": "x"}), invalid, "hoodie.index.type"),
        (lambda: cowl.Table(path, merge_rule=max), TypeError, "cowl.MergeRule"),
        (lambda: cowl.Table.create(path, "id int"), cowl.CowlError, "already"),
        (lambda: cowl.Table.create(tmp_path / "new", "id int", type="delta"), invalid, "one of cow, mor"),
        (lambda: cowl.Table.create(tmp_path / "new", "id int", key=[1]), TypeError, "key must be"),
        (lambda: birds.scan("latest").count(), invalid, "query is one of"),
        (lambda: birds.scan(where="nmae = 1").count(), invalid, "nmae"),
        (lambda: birds.scan(where=""), invalid, "where is empty"),
        (lambda: birds.scan(where=1).count(), TypeError, "where must be a str"),
        (lambda: birds.scan("snapshot", since="earliest"), invalid, "since and until"),
        (lambda: birds.overwrite([], all=True), invalid, "no columns"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert names(birds.scan()) == FIRST


def test_damage_keeps_its_type_through_a_reader(birds):
    next(Path(birds.path).glob("dt=b/*.parquet")).write_bytes(b"not Parquet")
    with pytest.raises(cowl.CorruptError, match="dt=b"):
        birds.scan().to_reader().read_all()


def test_an_exception_in_on_progress_commits_nothing(birds):
    def report(progress):
        raise RuntimeError(progress.phase)

    with pytest.raises(RuntimeError, match="on_progress"):
        cowl.Table(birds.path, on_progress=report).upsert(GOOD)
    assert names(birds.scan()) == FIRST


def interrupt_soon():
    """The timer's thread can run only if the call lets go of the GIL."""
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    return timer


def test_ctrl_c_stops_a_query_that_would_not_end(tmp_path):
    session = cowl.SqlSession(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        session.sql(
            "select count(*) from range(1000000) a join range(100000000) b on a.id + b.id < 0"
        ).count()
    assert session.sql("select 1 a").to_pylist() == [{"a": 1}]


def test_ctrl_c_stops_a_write_that_waits_for_the_lock(birds):
    holding, release = threading.Event(), threading.Event()

    class Slow(cowl.Index):
        def lookup(self, table, keys, partitions):
            return {}

        def before_commit(self, table, instant, updates):
            holding.set()
            release.wait()

    other = threading.Thread(target=cowl.Table(birds.path, index=Slow()).upsert, args=[GOOD])
    other.start()
    assert holding.wait(60)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupt_soon()
            birds.upsert([bird(5, "tern")])
    finally:
        release.set()
        other.join()
    assert names(birds.scan()) == FIRST | {4: "crow"}


def test_the_process_ends_cleanly_with_work_under_way(birds):
    script = f"""
import threading, cowl
table = cowl.Table({birds.path!r}, on_progress=lambda progress: None)
batches = table.scan().to_reader()
next(batches)
def count():
    while True:
        table.scan().count()
        begun.set()
begun = threading.Event()
threading.Thread(target=count, daemon=True).start()
begun.wait()
"""
    environment = os.environ | {"PYTHONPATH": str(Path(cowl.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
