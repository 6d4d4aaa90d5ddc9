import base64
import hashlib
import json
import os
import shutil
import signal
import uuid

import pytest
from events import UNAVAILABLE, mysql, postgres, sequenced, with_schema, without_position

from harness import in_order


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


def drop(inbox, *rows):
    (inbox / f"{len(list(inbox.iterdir())):03}.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in rows)
    )


def test_each_file_counts_once(cowl, table, inbox, ingest):
    """Without a key, a file that was read twice would show."""
    (inbox / "b.csv").write_text("n\n1\n")
    (inbox / "c.csv.tmp").write_text("n\n9\n")
    assert "--key" in cowl.fails("ingest", table, "--from", inbox, "--once")
    assert ingest(inbox, "--type", "cow")["inserted"] == 1
    assert ingest(inbox)["instant"] == ""
    (inbox / "a.jsonl").write_text('{"n": 2, "note": "old time, early name", "later": null}')
    os.utime(inbox / "a.jsonl", (1, 1))
    cowl.write("insert", table, [{"n": 3}])
    assert ingest(inbox)["records"] == 1
    assert cowl.read(table) == in_order(
        {"n": n, "note": "old time, early name" if n == 2 else None} for n in (1, 2, 3)
    )
    (inbox / "b.csv").write_text("n\n1\n4\n")
    assert "b.csv has changed" in cowl.fails("ingest", table, "--from", inbox, "--once")


@pytest.mark.parametrize("version", [6, 9])
def test_the_checkpoint_outlives_its_commit_and_follows_a_restore(cowl, table, inbox, ingest, version):
    history = {
        "clean.commits.retained": 1,
        "keep.min.commits": 2,
        "keep.max.commits": 3,
        "metadata.enable": "false",
    }
    drop(inbox, {"n": 0})
    first = ingest(inbox, "--table-version", version, *(f"--set=hoodie.{k}={v}" for k, v in history.items()))
    for n in range(1, 6):
        last = cowl.write("insert", table, [{"n": n}])["instant"]
    assert first["instant"] not in [instant["instant"] for instant in cowl.json("timeline", table)]
    assert ingest(inbox)["records"] == 0
    drop(inbox, {"n": 6})
    cowl("rollback", table, ingest(inbox)["instant"])
    assert cowl.json("info", table)["last_commit"] == last
    assert ingest(inbox)["records"] == 1
    assert cowl.read(table) == in_order({"n": n} for n in range(7))


def test_it_keeps_running_until_it_is_told_to_stop(cowl, table, inbox, start):
    running = start(inbox, "--key", "id", "--interval", "100ms")
    running.until("idle")
    drop(inbox, {"id": 1, "v": 1}, {"id": 2, "v": 2})
    assert running.until("commit")["inserted"] == 2
    drop(inbox, {"id": 1, "_hoodie_is_deleted": True}, {"id": 2, "v": 2.5})
    assert running.until("commit")["deleted"] == 1
    running.process.send_signal(signal.SIGTERM)
    assert running.until("done")["records"] == 4 and running.process.wait() == 0
    assert cowl.read(table) == [{"id": 2, "v": 2.5}]


@pytest.mark.parametrize(
    ("kind", "cdc", "version"), [("cow", "false", 9), ("mor", "false", 6), ("mor", "true", 9)]
)
def test_another_table(cowl, table, tmp_path, ingest, kind, cdc, version):
    source = tmp_path / "source"
    flags = [
        "--key",
        "id",
        "--ordering",
        "ts",
        "--partition",
        "p",
        "--type",
        kind,
        "--table-version",
        version,
    ]
    cowl.write(
        "upsert",
        source,
        "id,ts,p\n1,5,a\n2,5,a\n3,5,b\n4,5,c\n",
        *flags,
        f"--set=hoodie.table.cdc.enabled={cdc}",
    )
    assert ingest(source)["inserted"] == 4
    cowl.write("delete", source, "id,p\n1,a\n2,a\n")
    cowl.write("upsert", source, "id,ts,p,more\n2,1,a,back with a lower ts\n3,6,b,x\n", "--evolve-schema")
    cowl.write("overwrite", source, "id,ts,p,more\n5,1,c,y\n")
    ingest(source)
    assert cowl.read(table) == cowl.read(source) and [row["id"] for row in cowl.read(table)] == [2, 3, 5]
    assert ingest(source)["instant"] == ""


@pytest.mark.parametrize("index", ["record", "global-bloom"])
@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_row_whose_partition_value_changes(cowl, table, tmp_path, ingest, kind, index):
    source, layout = tmp_path / "source", ["--key=id", "--partition=p", "--type", kind, "--index", index]
    cowl.write("upsert", source, [{"id": 1, "p": "a"}, {"id": 2, "p": "b"}], *layout)
    ingest(source)
    for steps in (["b"], ["c", "a", "b", "c"]):
        for value in steps:
            cowl.write("upsert", source, [{"id": 1, "p": value}])
        ingest(source)
        assert cowl.read(table) == [{"id": 1, "p": steps[-1]}, {"id": 2, "p": "b"}]
    cowl.write("delete", source, [{"id": 1}])
    ingest(source)
    assert cowl.read(table) == [{"id": 2, "p": "b"}]


def test_an_erase_in_the_source_names_its_remedy(cowl, table, tmp_path, ingest):
    cowl.write("upsert", source := tmp_path / "source", [{"id": 1}, {"id": 2}], "--key=id")
    ingest(source)
    cowl("erase", source, "--where", "id = 1")
    assert "mirror into a new table" in cowl.fails("ingest", table, "--from", source, "--once")


@pytest.mark.parametrize("second", ["customers", "orders"])
def test_events_of_a_second_table_are_noticed(cowl, table, inbox, second):
    events = [postgres("c", {"id": 1}, 1), postgres("c", {"id": 2}, 2)]
    events[0]["source"]["table"], events[1]["source"]["table"] = "customers", second
    drop(inbox, *events)
    done = cowl.run("ingest", table, "--from", inbox, "--key=id", "--once")
    assert (b"'customers' and 'orders'" in done.stdout + done.stderr) == (second == "orders")


def test_a_transform(cowl, table, inbox, ingest):
    query = "select id, upper(name) name, _hoodie_is_deleted from source where id > 0"
    drop(inbox, *({"id": i, "name": f"v{n}", "x": n} for n in range(3) for i in range(3)))
    ingest(inbox, "--key", "id", "--transform", query)
    drop(inbox, {"id": 1, "name": None, "_hoodie_is_deleted": True})
    error = cowl.fails(
        "ingest", table, "--from", inbox, "--once", "--transform", "select id, name from <SRC>"
    )
    assert "must keep the column _hoodie_is_deleted" in error
    ingest(inbox, "--transform", query)
    assert cowl.read(table) == [{"id": 2, "name": "V2"}]


DEBEZIUM = ["--format", "debezium", "--key", "id"]


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_postgres(cowl, table, inbox, ingest, kind):
    def row(key, city, bio=UNAVAILABLE, tags=(UNAVAILABLE,)):
        return {"id": key, "city": city, "bio": bio, "tags": list(tags)}

    drop(inbox, *(postgres("r", row(key, "Oslo", f"long {key}", ["t"]), 100) for key in range(1, 6)))
    ingest(inbox, *DEBEZIUM, "--partition", "city", "--type", kind)
    drop(
        inbox,
        postgres("u", row(1, "Rome"), 110),
        postgres("u", row(2, "Bern"), 130),
        postgres("u", row(2, "Oslo", "longer"), 120),  # It arrives late.
        postgres("d", {"id": 3, "city": "", "bio": None}, 140),
        postgres("u", row(4, "Lima", "stale"), 90),
        postgres("u", row(5, "Oslo"), 150),
        postgres("r", row(5, "Kyiv", "from an incremental snapshot", []), None),
    )
    ingest(inbox, *DEBEZIUM)
    assert without_position(cowl.read(table)) == [
        row(1, "Rome", "long 1", ["t"]),
        row(2, "Bern", "longer", ["t"]),
        row(4, "Oslo", "long 4", ["t"]),
        row(5, "Kyiv", "from an incremental snapshot", []),
    ]


@pytest.mark.parametrize("kind", ["cow", "mor"])
def test_a_late_event_does_not_bring_a_deleted_row_back(cowl, table, inbox, ingest, kind):
    def event(op, key, lsn):
        return postgres(op, {"id": key, "v": lsn}, lsn)

    drop(inbox, event("c", 1, 1), event("c", 2, 2), event("c", 3, 3), event("d", 3, 9), None)
    ingest(inbox, *DEBEZIUM, "--type", kind)
    drop(inbox, event("d", 1, 20), event("d", 2, 21))
    ingest(inbox)
    drop(inbox, event("u", 1, 19), event("u", 3, 8))
    assert ingest(inbox)["ignored"] == 2
    assert cowl.read(table) == [] and ingest(inbox)["records"] == 0
    drop(inbox, event("u", 1, 18), event("c", 2, 22), event("c", 4, 5))
    ingest(inbox)
    assert without_position(cowl.read(table)) == [{"id": 2, "v": 22}, {"id": 4, "v": 5}]


def test_no_delete_is_forgotten(cowl, table, inbox, ingest):
    """Each round has more than a checkpoint holds, and there are so many that their files are joined."""
    drop(inbox, postgres("c", {"id": -1}, 1))
    for first in range(0, 11_000, 1100):
        drop(inbox, *(postgres("d", {"id": key}, key + 100) for key in range(first, first + 1100)))
    ingest(inbox, *DEBEZIUM, "--commit-size", "1")
    assert len(list(table.glob(".hoodie/.aux/cowl/deletes/*/*"))) == 2
    drop(
        inbox, *(postgres("u", {"id": key}, key + 99) for key in range(11_001)), postgres("c", {"id": 5}, 106)
    )
    assert ingest(inbox)["ignored"] == 11_000
    assert without_position(cowl.read(table)) == [{"id": -1}, {"id": 5}, {"id": 11_000}]

    shutil.rmtree(table / ".hoodie/.aux/cowl/deletes")
    drop(inbox, postgres("u", {"id": 7}, 1))
    assert ingest(inbox)["inserted"] == 1


@pytest.mark.parametrize("flags", [["--type", "mor", "--commit-size", "1"], ["--type", "cow"]])
def test_a_transaction_that_was_open_at_the_snapshot(cowl, table, inbox, ingest, flags):
    def event(op, key, lsn, last_commit):
        return sequenced(op, {"id": key, "v": lsn}, lsn, last_commit)

    def values():
        return {row["id"]: row["v"] for row in cowl.read(table)}

    drop(inbox, *(event("r", key, 100, None) for key in range(1, 5)))
    drop(inbox, event("u", 1, 90, None), event("d", 2, 91, None))
    drop(inbox, event("u", 3, 80, 105), event("u", 3, 81, 105), event("u", 1, 120, 110))
    drop(inbox, event("u", 1, 90, None))  # The connector has restarted.
    ingest(inbox, *DEBEZIUM, *flags)
    assert values() == {1: 120, 3: 81, 4: 100}

    drop(inbox, *(event("r", key, 200, 130) for key in (1, 3, 4)))
    ingest(inbox)
    drop(inbox, event("u", 4, 190, 130), event("u", 1, 120, 110))
    ingest(inbox)
    assert values() == {1: 200, 3: 200, 4: 190}


@pytest.mark.parametrize(
    ("flags", "text"),
    [([], UNAVAILABLE), (["--unavailable-value", "same"], "same"), (["--unavailable-value=hex:3f00"], "?\0")],
)
def test_the_placeholder_in_each_type(cowl, table, inbox, ingest, flags, text):
    def array(kind):
        return {"type": "array", "items": {"type": kind}}

    columns = {
        "id": "int32",
        "bio": "string",
        "blob": "bytes",
        "ints": array("int32"),
        "ids": array("string"),
    }
    row = {"id": 1, "bio": "long", "blob": "AAE=", "ints": [1], "ids": ["a"]}
    left_out = {
        "bio": text,
        "blob": base64.b64encode(text.encode()).decode(),
        "ints": list(text.encode()),
        "ids": [str(uuid.UUID(bytes=hashlib.md5(text.encode()).digest(), version=3))],
    }
    drop(inbox, with_schema(postgres("c", row, 1), columns))
    drop(inbox, with_schema(postgres("u", row | left_out, 2), columns))
    ingest(inbox, *DEBEZIUM, "--commit-size", "1", *flags)
    assert without_position(cowl.read(table)) == [row]
    assert "hexadecimal" in cowl.fails(
        "ingest", table, "--from", inbox, "--once", "--unavailable-value=hex:x"
    )


def test_numbers_that_become_text(cowl, spark, table, inbox, ingest):
    def event(lsn, **row):
        kinds = {int: "int32", float: "double", str: "string"}
        return with_schema(postgres("c", row, lsn), {name: kinds[type(value)] for name, value in row.items()})

    drop(inbox, event(1, id=1, zip=7, size=1.5))
    drop(inbox, event(2, id="2", zip="8", size="2.5"))
    ingest(inbox, *DEBEZIUM, "--commit-size", "1")
    assert without_position(cowl.read(table))[1] == {"id": 2, "zip": 8, "size": 2.5}
    drop(inbox, event(3, id=3, zip="007", size="large"))
    ingest(inbox)
    values = [(1, "7", "1.5"), (2, "8", "2.5"), (3, "007", "large"), (4, "x", "y")]
    rows = [dict(zip(("id", "zip", "size"), row, strict=True)) for row in values]
    assert without_position(cowl.read(table)) == without_position(spark.read(table)) == rows[:3]

    # These leave files of their own in the table.
    drop(inbox, *(postgres("d", {"id": -key}, key + 3) for key in range(1100)))
    ingest(inbox)
    spark.write("upsert", table, [rows[3] | {"_event_lsn": 0}])
    drop(inbox, event(4, id=-9, zip="stale", size="stale"))
    assert ingest(inbox)["ignored"] == 1
    assert without_position(cowl.read(table)) == rows

    drop(inbox, event(2000, id="01", zip="not row 1", size=""))
    assert "text in 'id', which is int" in cowl.fails("ingest", table, "--from", inbox, "--once")


def test_text_that_a_double_would_round_makes_the_column_text(cowl, table, inbox, ingest):
    drop(inbox, with_schema(postgres("c", {"id": 1, "v": 1.5}, 1), {"id": "int32", "v": "double"}))
    drop(inbox, with_schema(postgres("c", {"id": 2, "v": str(2**53 + 1)}, 2), {"id": "int32", "v": "string"}))
    ingest(inbox, *DEBEZIUM, "--commit-size", "1")
    assert [row["v"] for row in without_position(cowl.read(table))] == ["1.5", "9007199254740993"]


def test_infinite_times_and_unchanged_arrays(cowl, table, inbox, ingest):
    columns = {
        "id": "int32",
        "zoned": {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        "millis": {"type": "int64", "name": "io.debezium.time.Timestamp"},
        "reals": {"type": "array", "items": {"type": "double"}},
        "days": {"type": "array", "items": {"type": "int32", "name": "io.debezium.time.Date"}},
    }
    row = {"id": 1, "zoned": "infinity", "millis": -9223372036832400000, "reals": [0.5], "days": [1]}
    drop(inbox, with_schema(postgres("c", row, 1), columns))
    left_out = {"reals": [float(byte) for byte in UNAVAILABLE.encode()], "days": list(UNAVAILABLE.encode())}
    drop(inbox, with_schema(postgres("u", row | left_out, 2), columns))
    ingest(inbox, "--key", "id", "--commit-size", "1")
    assert cowl.read(table) == [
        {
            "id": 1,
            "zoned": "+294247-01-10T04:00:25.200000Z",
            "millis": "-290308-12-21T19:59:27.600000Z",
            "reals": [0.5],
            "days": ["1970-01-02"],
            "_event_lsn": 2,
        }
    ]


def test_mysql_goes_by_file_and_then_position(cowl, table, inbox, ingest):
    drop(
        inbox,
        mysql("c", {"id": 1, "v": "new"}, 1_000_000, 4),
        mysql("u", {"id": 1, "v": "old"}, 999_999, 9000),
    )
    drop(inbox, mysql("c", {"id": 2, "v": "a"}, 7, 90), mysql("u", {"id": 2, "v": "same event"}, 7, 90))
    drop(inbox, mysql("d", {"id": 2, "v": "a"}, 7, 89))
    ingest(inbox, *DEBEZIUM, "--commit-size", "1")
    assert without_position(cowl.read(table)) == [{"id": 1, "v": "new"}, {"id": 2, "v": "same event"}]


def test_a_table_with_another_ordering_takes_changes_as_they_come(cowl, table, inbox, ingest):
    cowl("create", table, "--schema", "id int, day date, ts long", "--key", "id", "--ordering", "ts")
    drop(
        inbox, postgres("c", {"id": 1, "day": 1, "ts": 9}, 1), postgres("c", {"id": 2, "day": 1, "ts": 9}, 2)
    )
    drop(
        inbox,
        postgres("d", {"id": 1, "day": 0, "ts": 0}, 3),
        postgres("u", {"id": 2, "day": 19807, "ts": 1}, 4),
    )
    ingest(inbox, *DEBEZIUM, "--commit-size", "1")
    assert cowl.read(table) == [{"id": 2, "day": "2024-03-25", "ts": 1}]


def test_the_types_of_connect(cowl, table, inbox, ingest):
    def number(value):
        return base64.b64encode(value.to_bytes(4, "big", signed=True)).decode()

    parameters = {"scale": "2", "connect.decimal.precision": "9"}
    columns = {
        "id": "int32",
        "price": {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters},
        "any": {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
        "days": {"type": "array", "items": {"type": "int32", "name": "io.debezium.time.Date"}},
        "at": {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        "zoned": {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        "blob": "bytes",
    }
    row = {
        "id": 1,
        "price": number(-1250),
        "any": {"scale": 3, "value": number(5)},
        "days": [19807, None],
        "at": 1,
        "zoned": "2024-03-25T15:00:00+01:00",
        "blob": "AAE=",
    }
    drop(inbox, with_schema(postgres("c", row, 1), columns))
    ingest(inbox, *DEBEZIUM)
    row |= {"blob": base64.b64encode(UNAVAILABLE.encode()).decode(), "new": None}
    drop(inbox, with_schema(postgres("u", row, 2), columns | {"id": "int64", "new": "double"}))
    ingest(inbox, *DEBEZIUM)
    assert without_position(cowl.read(table)) == [
        {
            "id": 1,
            "price": "-12.50",
            "any": "0.005",
            "days": ["2024-03-25", None],
            "at": "1970-01-01T00:00:00.000001Z",
            "zoned": "2024-03-25T14:00:00.000000Z",
            "blob": "AAE=",
            "new": None,
        }
    ]
    types = {column["name"]: column["type"] for column in cowl.json("info", table)["columns"]}
    assert (types["id"], types["price"], types["new"]) == ("bigint", "decimal(9,2)", "double")


def test_a_truncate_is_not_passed_over_in_silence(cowl, table, inbox):
    drop(inbox, postgres("c", {"id": 1}, 1), postgres("t", None, 2))
    assert "line 2: the source table was truncated" in cowl.fails(
        "ingest", table, "--from", inbox, "--once", *DEBEZIUM
    )
