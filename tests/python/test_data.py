"""The kinds of data that writes take and scans give."""

import datetime
import decimal
import mmap
import sqlite3
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import cowl
from harness.birds import FIRST, bird, names

ROWS = pa.Table.from_pylist([bird(1, "hawk"), bird(4, "crow")])


class Foreign:
    def __arrow_c_stream__(self, requested_schema=None):
        return ROWS.__arrow_c_stream__(requested_schema)


SOURCES = {
    "table": lambda: ROWS,
    "batch": lambda: ROWS.to_batches()[0],
    "reader": lambda: ROWS.to_reader(1),
    "dataset": lambda: ds.dataset(ROWS),
    "stream": Foreign,
    "pandas": ROWS.to_pandas,
    "pandas by index": lambda: ROWS.to_pandas().set_index("id"),
    "pandas shuffled": lambda: ROWS.to_pandas().set_axis([7, 3]),
    "polars": lambda: pl.DataFrame(ROWS),
    "lazy polars": lambda: pl.DataFrame(ROWS).lazy(),
    "duckdb": lambda: duckdb.connect().from_arrow(ROWS),
    "columns": ROWS.to_pydict,
    "rows": lambda: iter(ROWS.to_pylist()),
    "pages of rows": lambda: iter([[], ROWS[:1].to_pylist(), [], ROWS[1:].to_pylist()]),
    "mixed chunks": lambda: [ROWS[:1].to_pandas(), pl.DataFrame(ROWS[1:]).select("dt", "ts", "name", "id")],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_write_takes(birds, kind):
    birds.upsert(SOURCES[kind]())
    assert names(birds.scan()) == FIRST | {1: "hawk", 4: "crow"}


def test_pandas_habits(table):
    made = cowl.Table.create(table, "id long, n int, kind string, at timestamp, big long, gap date", key="id")
    made.upsert(
        pd.DataFrame(
            {
                "id": [1, 2],
                "n": [7, np.nan],
                "kind": pd.Categorical(["a", None]),
                "at": pd.to_datetime(["2026-03-05 15:07:09.000001+01:00", None]).as_unit("ns"),
                "big": pd.array([2**53 + 1, None], "Int64"),
                "gap": [np.nan, np.nan],
            }
        )
    )
    at = datetime.datetime(2026, 3, 5, 14, 7, 9, 1, datetime.UTC)
    assert made.get(1).to_pylist() == [
        {"id": 1, "n": 7, "kind": "a", "at": at, "big": 2**53 + 1, "gap": None}
    ]
    assert set(made.get(2).to_pylist()[0].values()) == {2, None}


def test_rows_from_a_frame_keep_its_nulls(table):
    made = cowl.Table.create(table, "id long, n int, m int, s string, day date, x double", key="id")
    day = pd.to_datetime(["2026-03-05", None])
    frame = pd.DataFrame({"id": [1, 2], "n": [7, None], "m": [7, pd.NA], "s": ["a", None], "day": day})
    made.upsert([row | {"x": np.nan} for row in frame.to_dict("records")])
    (row,) = made.get(2).to_pylist()
    assert np.isnan(row.pop("x")) and row == {"id": 2, "n": None, "m": None, "s": None, "day": None}


def test_uuid_keys_and_periods_are_text(table):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    frame = pd.DataFrame({"id": ids, "month": pd.PeriodIndex(["2026-03", None], freq="M")})
    cowl.write(table, frame, key="id")
    assert cowl.write(table, frame[1:]).updated == 1
    assert [cowl.Table(table).get(key).to_pylist() for key in ids] == [
        [{"id": str(ids[0]), "month": "2026-03"}],
        [{"id": str(ids[1]), "month": None}],
    ]


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_dates_beside_times_and_numbers(table, form):
    day, moment = datetime.date(2026, 1, 1), datetime.datetime(2026, 1, 1, 10, 30)
    times = cowl.Table.create(table, "id int, v timestamp_ntz, s array<struct<v: timestamp_ntz>>", key="id")
    times.upsert(form({"id": [1, 2, 3], "v": [day, moment, pd.NaT], "s": [None] * 3}))
    expected = [datetime.datetime(2026, 1, 1), moment, None]
    assert times.scan().to_arrow().sort_by("id")["v"].to_pylist() == expected
    for misfits in ({"v": [moment, 1767225600]}, {"v": [day, 5]}, {"s": [[{"v": day}], [{"v": moment}]]}):
        with pytest.raises(cowl.InvalidInputError, match="dates"):
            times.upsert(form({"id": [1, 2], **misfits}))


def test_a_nan_does_not_respell_the_integers_of_a_text_column(table):
    places = cowl.Table.create(table, "id int, zip string, size string", key="id")
    places.upsert(pd.DataFrame({"id": [1, 2], "zip": [10115, None], "size": [1.5, None]}))
    assert places.get(1).to_pylist() == [{"id": 1, "zip": "10115", "size": "1.5"}]


def test_a_time_of_day_can_be_text(table):
    rows = [{"id": 1, "at": datetime.time(1, 2, 3)}]
    with pytest.raises(cowl.InvalidInputError, match="declare the column as a string"):
        cowl.write(table, rows, key="id")
    cowl.Table.create(table, "id int, at string", key="id").upsert(rows)
    assert cowl.Table(table).get(1).to_pylist() == [{"id": 1, "at": "01:02:03.000000"}]


def test_a_field_that_comes_late_in_a_stream_of_dicts(table):
    rows = [{"id": 1}] * 70_000 + [{"id": 2, "x": 1}]
    late = cowl.Table.create(table, "id int, x int", key="id")
    with pytest.raises(cowl.InvalidInputError, match="'x' first appears after 65,536 rows"):
        late.upsert(iter(rows))
    assert late.upsert(rows).inserted == 2


def test_a_period_is_its_ordinal_in_a_column_of_integers(table):
    cowl.write(table, [{"year": 56, "n": 1}], key="year")
    assert cowl.write(table, pd.DataFrame({"year": pd.PeriodIndex(["2026"], freq="Y"), "n": 2})).updated == 1
    assert cowl.Table(table).scan().to_arrow().to_pylist() == [{"year": 56, "n": 2}]


@pytest.mark.parametrize("fields", [["id"], ["id", "n"]])
def test_a_uuid_is_found_in_any_form_of_key(table, fields):
    key = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    made = cowl.Table.create(table, "id string, n long", key=fields)
    made.upsert([{"id": key, "n": 1}, {"id": uuid.UUID(int=2), "n": 2}])
    for wanted in (key if fields == ["id"] else (key, 1), {"id": key, "n": 1}):
        assert made.get(wanted).to_pylist() == [{"id": str(key), "n": 1}]


def test_large_integers_beside_nulls_survive_pandas(table):
    rows = {"id": [1, 2], "large": [2**53 + 1, None], "small": [1, None]}
    cowl.write(table, rows, key="id")
    frame = cowl.Table(table).scan().to_pandas()
    assert list(map(str, frame.dtypes)) == ["int64", "Int64", "float64"]
    cowl.write(table, frame)
    assert cowl.Table(table).scan().to_arrow().sort_by("id").to_pydict() == rows


@pytest.mark.parametrize("form", [pa.table, pa.Table.to_pandas, pl.DataFrame])
def test_nanoseconds_are_cut_with_a_warning(table, form):
    times = pa.array([1999, -1], pa.timestamp("ns", "Europe/Oslo"))
    stops = pa.array([[{"at": 2999}], None], pa.list_(pa.struct({"at": pa.timestamp("ns")})))
    rows = pa.table({"id": [1, 2], "at": times, "stops": stops})
    given = form(rows)
    if isinstance(given, pd.DataFrame):  # Arrow gives pandas a nested timestamp as a bare number.
        given["stops"] = pd.Series(stops, dtype=pd.ArrowDtype(stops.type))
    with pytest.warns(cowl.CowlWarning, match="has nanoseconds") as warnings:
        cowl.write(table, given, key="id")
    assert "column 'at'" in str(warnings[0].message)

    def micros(count):
        return datetime.datetime.fromtimestamp(0, datetime.UTC) + datetime.timedelta(microseconds=count)

    assert cowl.Table(table).scan().to_arrow().sort_by("id").to_pylist() == [
        {"id": 1, "at": micros(1), "stops": [{"at": micros(2).replace(tzinfo=None)}]},
        {"id": 2, "at": micros(-1), "stops": None},
    ]


def test_text_that_lies_past_two_gibibytes_of_its_column(table):
    """The pages before it are never touched, so they take no memory."""
    start = 2**31
    memory = mmap.mmap(-1, start + 7)
    memory[start:] = b"owlwren"
    offsets = pa.array([0, start, start + 3, start + 7]).buffers()[1]
    text = pa.Array.from_buffers(pa.large_string(), 3, [None, offsets, pa.py_buffer(memory)])
    cowl.write(table, pa.table({"id": [0, 1, 2], "name": text})[1:], key="id")
    assert names(cowl.Table(table).scan()) == {1: "owl", 2: "wren"}


def test_chunks_that_guess_different_types(table, tmp_path):
    (tmp_path / "in.csv").write_text("id,n,x,s\n1,1,1,\n2,,2.5,two\n")
    made = cowl.Table.create(table, "id int, n int, x double, s string", key="id")
    made.bulk_insert(pd.read_csv(tmp_path / "in.csv", chunksize=1))
    assert made.scan().to_arrow().sort_by("id").to_pydict() == {
        "id": [1, 2],
        "n": [1, None],
        "x": [1, 2.5],
        "s": [None, "two"],
    }


@pytest.mark.parametrize(
    "form", ["to_arrow", "to_pandas", "to_polars", "to_pylist", "to_reader", "to_batches"]
)
def test_all_types_come_back_through(table, tmp_path, form):
    columns = """id int, flag boolean, x float, price decimal(9,2), text string, raw binary, day date,
        at timestamp, tags array<string>, place struct<city:string,zip:int>, counts map<string,long>"""
    made = cowl.Table.create(table, columns, key="id")
    day, at = datetime.date(2026, 3, 5), datetime.datetime(2026, 3, 5, tzinfo=datetime.UTC)
    values = [
        1,
        True,
        1.5,
        decimal.Decimal("2.50"),
        "ü" * 20,
        b"\0",
        day,
        at,
        ["a", None],
        {"city": "Oslo", "zip": 1},
    ]
    made.upsert([dict(zip(made.schema.names, [*values, {"k": 1}], strict=True)), {"id": 2}])
    copy = cowl.Table.create(tmp_path / "copy", made.schema, key="id")
    copy.upsert(getattr(made.scan(), form)())
    assert list(copy.get(1).to_pylist()[0].values()) == [*values, [("k", 1)]]
    assert copy.scan().to_arrow().sort_by("id") == made.scan().to_arrow().sort_by("id")


def test_polars_types_make_a_table(table):
    frame = pl.DataFrame({"id": [1], "s": ["x" * 30], "l": [["a"]], "c": ["k"], "e": ["u"]})
    cowl.write(table, frame.cast({"id": pl.UInt8, "c": pl.Categorical, "e": pl.Enum(["u"])}), key="id")
    assert cowl.Table(table).scan().to_pylist() == frame.to_dicts()


def test_a_generator_runs_on_the_thread_that_called(birds):
    """SQLite refuses any other."""
    cursor = sqlite3.connect(":memory:").execute("values (4, 'crow'), (5, 'tern')")
    assert birds.bulk_insert(pa.Table.from_pylist([bird(*row)]) for row in cursor).inserted == 2


def test_a_table_feeds_a_write_and_other_libraries(birds, tmp_path):
    cowl.write(tmp_path / "copy", birds.scan(where="id < 3"), key="id")
    assert names(cowl.Table(tmp_path / "copy").scan()) == {1: "owl", 2: "wren"}
    assert pa.table(birds).num_rows == len(pl.DataFrame(birds.scan())) == 3
    assert duckdb.sql("select sum(id) from birds").fetchall() == [(6,)]


def test_a_stream_keeps_its_snapshot_and_may_be_dropped(birds):
    batches, unread = birds.scan().to_batches(), birds.scan().to_reader()
    first = next(batches)
    birds.delete({"id": [1, 2, 3]})
    del unread
    assert len(first) + sum(map(len, batches)) == 3
    assert birds.scan().to_arrow() == birds.schema.empty_table()


def test_nothing_to_write_commits_nothing(birds):
    for empty in ([], iter(()), ROWS[:0], ROWS[:0].to_pandas()):
        assert birds.upsert(empty).instant is None
