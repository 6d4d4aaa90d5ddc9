from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import in_order
from harness.samples import KEYS, SCHEMA, item

only_mor = pytest.mark.parametrize("kind", ["mor"])


def counts(result):
    return result["inserted"], result["updated"], result["deleted"], result["ignored"]


@pytest.mark.parametrize("version", [6, 8, 9])
def test_two_inserts_and_an_update_on_merge_on_read(cowl, table, version):
    cowl("create", table, "--schema", SCHEMA, *KEYS, "--type", "mor", "--table-version", version)
    header = "id,name,price,ts,dt\n"
    cowl("insert", table, "-", stdin=header + "1,hudi,10,100,2021-05-05\n")
    cowl("insert", table, "-", stdin=header + "2,hudi,11,110,2021-05-05\n")
    said = cowl("upsert", table, "-", stdin=header + "1,hudi_update,10,100,2021-05-05\n")

    assert said.startswith("0 inserted, 1 updated, 0 deleted; commit ")
    assert [row["name"] for row in cowl.read(table, "--query", "read-optimized")] == ["hudi", "hudi"]
    assert [row["name"] for row in cowl.read(table)] == ["hudi_update", "hudi"]
    names = [path.name for path in (table / "dt=2021-05-05").iterdir()]
    parquet = [name for name in names if name.endswith(".parquet")]
    assert len(parquet) == 2 and len({name.split("_")[0] for name in parquet}) == 1
    assert len([name for name in names if ".log." in name]) == 1
    assert len(names) == 4 and ".hoodie_partition_metadata" in names


def test_upsert_counts_what_it_did(cowl, items):
    assert counts(cowl.write("upsert", items, [item(1, ts=5), item(2, ts=5)])) == (2, 0, 0, 0)
    batch = [item(1, "late", ts=4), item(2, "first", ts=6), item(2, "last", ts=6), item(3)]
    assert counts(cowl.write("upsert", items, batch)) == (1, 1, 0, 2)
    assert cowl.read(items) == in_order([item(1, ts=5), item(2, "last", ts=6), item(3)])


def test_delete_by_key_alone_is_final(cowl, items):
    cowl.write("upsert", items, [item(1, ts=9), item(2, ts=9, dt="2021-05-06"), item(3)])
    assert counts(cowl.write("delete", items, "id\n1\n2\n77\n")) == (0, 0, 2, 1)
    assert cowl.read(items) == [item(3)]
    cowl.write("upsert", items, [item(1, "back", ts=1)])
    assert cowl.read(items) == [item(1, "back", ts=1), item(3)]


def test_a_late_delete_loses(cowl, items):
    cowl.write("upsert", items, [item(1, ts=5), item(2, ts=5)])
    cowl.write("delete", items, [item(1, ts=4), item(2, ts=6)])
    assert cowl.read(items) == [item(1, ts=5)]


def test_a_marked_row_deletes_its_key(cowl, items):
    cowl.write("upsert", items, [item(1), item(2)])
    batch = [item(1, ts=2) | {"_hoodie_is_deleted": True}, item(2, "b", ts=2) | {"_hoodie_is_deleted": False}]
    assert counts(cowl.write("upsert", items, batch)) == (0, 1, 1, 0)
    assert cowl.read(items) == [item(2, "b", ts=2)]


@pytest.mark.parametrize("operation", ["insert", "bulk-insert"])
def test_inserts_do_not_look_for_keys(cowl, items, operation):
    cowl.write("upsert", items, [item(1)])
    assert counts(cowl.write(operation, items, [item(1, "again")])) == (1, 0, 0, 0)
    assert cowl("read", items, "--count") == "2\n"
    assert "does not look for the keys" in cowl(operation, "--help")


def test_overwrite_replaces_partitions_or_everything(cowl, items):
    cowl.write("upsert", items, [item(1, dt="a"), item(2, dt="b")])
    cowl.write("overwrite", items, [item(3, dt="b")])
    assert cowl.read(items) == [item(1, dt="a"), item(3, dt="b")]
    cowl.write("overwrite", items, [item(4, dt="c")], "--all")
    for flags in [(), ("--all",), ("--dry-run",), ("--all", "--dry-run")]:
        assert "no columns" in cowl.fails("overwrite", items, "-", *flags, stdin="")
    assert cowl.read(items) == [item(4, dt="c")]


@pytest.mark.parametrize("operation", ["upsert", "insert", "bulk-insert", "overwrite"])
def test_a_first_write_creates_the_table(cowl, table, operation):
    flags = (*KEYS, "--type", "mor", "--set", "hoodie.parquet.compression.codec=zstd")
    cowl.write(operation, table, [item(1)], *flags)
    cowl.write(operation, table, [item(2, dt="b")], *flags)

    info = cowl.json("info", table)
    assert (info["type"], info["key"], info["ordering"], info["partition"]) == (
        "MERGE_ON_READ",
        ["id"],
        ["ts"],
        ["dt"],
    )
    assert info["settings"]["hoodie.parquet.compression.codec"] == "zstd"
    assert cowl.read(table) == [item(1), item(2, dt="b")]


def test_racing_first_writes_all_succeed(cowl, table):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: cowl.write("upsert", table, [item(key)], *KEYS), range(4)))
    assert cowl.read(table) == [item(key) for key in range(4)]


def test_flags_of_another_table_are_refused(cowl, items):
    error = cowl.fails("upsert", items, "-", "--key", "name", stdin=[item(1)])
    assert "--key name does not match the table, which has id" in error


def test_create_like_a_file(cowl, table, tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c\n1,x,2024-01-02\n")
    cowl("create", table, "--like", tmp_path / "a.csv", "--key", "a,b")
    info = cowl.json("info", table)
    assert [(c["name"], c["type"]) for c in info["columns"]] == [
        ("a", "bigint"),
        ("b", "string"),
        ("c", "date"),
    ]
    assert info["key"] == ["a", "b"] and cowl.read(table) == []


@pytest.mark.parametrize("nothing", ["", "[]", "id,name,price,ts,dt\n"])
def test_no_rows_make_no_commit(cowl, items, nothing):
    before = cowl.json("timeline", items)
    assert (
        cowl("upsert", items, "-", stdin=nothing) == "0 inserted, 0 updated, 0 deleted; nothing to commit\n"
    )
    assert cowl.json("timeline", items) == before


def test_new_columns_need_evolve_schema(cowl, items):
    cowl.write("upsert", items, [item(1)])
    assert "--evolve-schema" in cowl.fails("upsert", items, "-", stdin=[item(2) | {"note": "n"}])
    cowl.write("upsert", items, [item(2) | {"note": "n"}], "--evolve-schema")
    assert cowl.read(items) == [item(1) | {"note": None}, item(2) | {"note": "n"}]


@only_mor
def test_compact_merges_logs(cowl, items):
    cowl.write("upsert", items, [item(1), item(2)])
    cowl.write("upsert", items, [item(1, "b", ts=2)])
    assert [len(group["logs"]) for group in cowl.json("files", items)] == [1]

    assert cowl("compact", items).startswith("merged 1 log file into 1 base file of 2 rows; commit ")
    assert [len(group["logs"]) for group in cowl.json("files", items)] == [0]
    assert cowl.read(items, "--query", "read-optimized") == [item(1, "b", ts=2), item(2)]
    assert cowl("compact", items) == "nothing to compact\n"


@only_mor
def test_stored_settings_can_change(cowl, items):
    every = "hoodie.compact.inline.max.delta.commits"
    cowl("config", items, "--set", f"{every}=2", "--set", "hoodie.compact.inline=true")
    assert f"{every}=2" in cowl("config", items).splitlines()
    cowl.write("upsert", items, [item(1)])
    assert cowl.write("upsert", items, [item(1, ts=2)])["compaction"]

    cowl("config", items, "--unset", every)
    assert every not in cowl.json("config", items)
    assert "recordkey" in cowl.fails("config", items, "--set", "hoodie.table.recordkey.fields=name")
