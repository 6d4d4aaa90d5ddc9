import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.command import BINARY
from harness.samples import KEYS, SCHEMA, item


@pytest.fixture
def history(cowl, items):
    """The two commits of `items`, which has rows 1 to 3, and then updates row 2."""
    cowl.write("upsert", items, [item(1), item(2), item(3, dt="b")])
    cowl.write("upsert", items, [item(2, "new", ts=2)])
    return [instant for instant in cowl.json("timeline", items) if instant["operation"]]


def test_columns_filters_and_counts(cowl, items, history):
    assert (
        cowl("read", items, "--columns", "name, id", "--where", "ts > 1", "--format", "csv")
        == "name,id\nnew,2\n"
    )
    assert cowl("read", items, "--count") == "3\n"
    assert cowl("read", items, "--count", "--where", "dt = 'b'") == "1\n"
    assert cowl.arrow("read", items, "--count").to_pylist() == [{"count": 3}]
    (row,) = cowl.read(items, "--meta", "--where", "id = 2")
    assert (row["_hoodie_record_key"], row["_hoodie_commit_time"]) == ("2", history[1]["instant"])


def test_the_past_and_the_changes_since(cowl, items, history):
    first = history[0]
    original = [item(1), item(2), item(3, dt="b")]
    assert cowl.read(items, "--as-of", first["instant"]) == original
    assert cowl.read(items, "--query", "incremental", "--until", first["completion_time"]) == original
    assert cowl.read(items, "--since", first["completion_time"]) == [item(2, "new", ts=2)]


def test_get_takes_keys_as_they_are(cowl, table):
    keys = ["[a,b]", "{}", "-x", "-5", "read", "it's", "%%"]
    cowl.write("upsert", table, [{"k": key} for key in [*keys, "a", "b"]], "--key", "k")
    assert sorted(row["k"] for row in cowl.rows("get", table, "[a,b]", "absent", "-5")) == ["-5", "[a,b]"]
    found = cowl("get", table, "--format", "csv", "--", *keys).splitlines()[1:]
    assert sorted(line.strip('"') for line in found) == sorted(keys)


def test_get_shows_how_to_spell_a_composite_key(cowl, table):
    cowl.write("upsert", table, [{"a": 1, "b": "x"}], "--key", "a,b")
    assert cowl.rows("get", table, "a:1,b:x") == [{"a": 1, "b": "x"}]
    assert b"a:VALUE,b:VALUE" in cowl.run("get", table, "1,x").stderr


def test_explain_goes_to_standard_error(cowl, items, history):
    done = cowl.run("read", items, "--where", "dt = 'b'", "--count", "--explain")
    assert done.stdout == b"1\n"
    assert b"skipped" in done.stderr and b" ms" in done.stderr


def test_info_timeline_and_files(cowl, items, kind, history):
    assert [(i["operation"].lower(), i["inserted"], i["updated"]) for i in history] == [
        ("upsert", 3, 0),
        ("upsert", 0, 1),
    ]
    assert all(i["instant"] in cowl("timeline", items) for i in history)

    files = [(g["partition"], f) for g in cowl.json("files", items) for f in [g["base"], *g["logs"]]]
    assert len(files) == (3 if kind == "mor" else 2)
    for partition, file in files:
        assert (items / partition / file["name"]).stat().st_size == file["size"]
        assert file["name"] in cowl("files", items)

    info = cowl.json("info", items)
    assert (info["partitions"], info["last_commit"]) == (2, history[1]["instant"])
    assert info["bytes"] == sum(file["size"] for _, file in files)
    assert ["price", "double"] in [line.split() for line in cowl("info", items).splitlines()]


@pytest.mark.parametrize("version", [6, 9])
def test_a_checkpoint_gives_each_change_once(cowl, table, tmp_path, kind, version):
    cowl("create", table, "--schema", SCHEMA, *KEYS, "--type", kind, "--table-version", version)
    resume = ("--query", "incremental", "--checkpoint", tmp_path / "checkpoint")
    assert cowl.read(table, *resume) == []
    for batch in ([item(1), item(2)], [item(2, "b", ts=2)]):
        cowl.write("upsert", table, batch)
        assert cowl.read(table, *resume) == batch
        assert cowl.read(table, *resume) == []


def test_a_checkpoint_stays_when_rows_are_not_delivered(cowl, items, history, tmp_path):
    resume = ("--checkpoint", tmp_path / "checkpoint")
    assert "No space" in cowl.fails("read", items, *resume, "--format", "csv", "-o", "/dev/full")
    reader, writer = os.pipe()
    os.close(reader)
    for more in ([], ["--count"]):
        subprocess.run([BINARY, "read", items, *resume, *more], stdout=writer, check=True)
    os.close(writer)
    assert len(cowl.read(items, *resume)) == 3


def test_a_checkpoint_never_passes_the_last_commit(cowl, items, history, tmp_path):
    resume = ("--checkpoint", tmp_path / "checkpoint")
    assert cowl.read(items, *resume, "--since", history[0]["completion_time"], "--until", "2999-01-01") == [
        item(2, "new", ts=2)
    ]
    cowl.write("upsert", items, [item(4)])
    assert cowl.read(items, *resume) == [item(4)]


def test_a_checkpoint_waits_for_a_slow_writer_in_version_6(cowl, table, tmp_path):
    flags = (*KEYS, "--table-version", 6, "--set", "hoodie.metadata.enable=false")
    instants = [cowl.write("upsert", table, [item(key, dt=f"p{key}")], *flags)["instant"] for key in range(3)]
    slow = table / ".hoodie" / f"{instants[1]}.commit"
    held = slow.rename(tmp_path / "held")
    resume = ("--checkpoint", tmp_path / "checkpoint")
    assert [row["id"] for row in cowl.read(table, *resume)] == [0]
    held.rename(slow)
    assert [row["id"] for row in cowl.read(table, *resume)] == [1, 2]


def test_another_file_is_not_taken_for_a_checkpoint(cowl, items, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes\n")
    assert "is not a checkpoint" in cowl.fails("read", items, "--checkpoint", notes)
    assert notes.read_text() == "my notes\n"


def test_parquet_output_of_wide_rows_has_small_row_groups(cowl, table, tmp_path):
    rows = pa.table({"id": range(1000), "text": [f"{i:100000}" for i in range(1000)]})
    cowl.write("bulk-insert", table, rows, "--key=id")
    cowl("read", table, "-o", tmp_path / "out.parquet")
    file = pq.ParquetFile(tmp_path / "out.parquet")
    assert max(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)) < 500
    assert file.read().sort_by("id").to_pydict() == rows.to_pydict()
