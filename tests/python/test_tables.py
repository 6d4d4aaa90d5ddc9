"""Writes, queries and SQL through the package."""

import datetime
import pickle
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cowl
from harness import ROOT
from harness.birds import FIRST, bird, names


def test_each_write_returns_its_counts_and_instant(birds, command):
    done = birds.upsert([bird(1, "hawk"), bird(2, "late", ts=0), bird(4, "crow")])
    assert (done.inserted, done.updated, done.deleted, done.ignored) == (1, 1, 0, 1)
    assert done.instant == birds.timeline()[-1].time == birds.info().last_commit
    assert birds.delete({"id": [3]}).deleted == 1
    assert birds.delete({"id": [3]}).instant is None
    assert birds.insert([bird(5, "tern", dt="c")]).inserted == 1
    assert birds.bulk_insert([bird(6, "gull", dt="d")]).inserted == 1
    birds.overwrite([bird(7, "kite", dt="d")])
    birds.drop_partitions("dt=c")
    expected = {1: "hawk", 2: "wren", 4: "crow", 7: "kite"}
    assert names(birds.scan()) == {row["id"]: row["name"] for row in command.read(birds.path)} == expected
    birds.overwrite([bird(8, "dove", dt="e")], all=True)
    assert (names(birds.scan()), birds.partitions()) == ({8: "dove"}, ["dt=e"])


def test_every_query_type(table):
    settings = {"hoodie.table.cdc.enabled": True, "hoodie.parquet.small.file.limit": 0}
    first = cowl.write(table, [bird(1, "owl"), bird(2, "wren")], key="id", type="mor", settings=settings)
    birds = cowl.Table(table)
    mark = birds.info().last_completion
    birds.upsert([bird(2, "robin")])
    old = {1: "owl", 2: "wren"}
    assert names(birds.scan("read-optimized")) == names(birds.scan(as_of=first.instant)) == old
    assert names(birds.scan(until=mark)) == old
    assert names(birds.scan(since=mark)) == names(birds.scan(where="name like 'r%'")) == {2: "robin"}
    (change,) = birds.scan("cdc", since=mark).to_pylist()
    assert change["op"] == "u" and "wren" in str(change["before"]) and "robin" in str(change["after"])
    later = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=-9))) + datetime.timedelta(
        minutes=1
    )
    assert names(birds.scan(as_of=later)) == {1: "owl", 2: "robin"}
    assert birds.scan(columns="name, id").schema.names == ["name", "id"]
    assert birds.scan(meta=True).schema.names[0] == "_hoodie_commit_time"
    assert birds.scan(where="id > 1").count() == 1


def test_get_takes_keys_in_any_form(birds, tmp_path):
    for keys in [
        (1, 3, 9),
        ([1, 3],),
        ((1, 3),),
        ("1", "3"),
        (pa.array([1, 3, None]),),
        (pa.table({"id": [1, 3]}),),
    ]:
        assert names(birds.get(*keys)) == {1: "owl", 3: "lark"}
    assert birds.get([]).count() == 0
    cowl.write(tmp_path / "pairs", [bird(1, "owl"), bird(1, "wren")], key="id,name")
    pairs = cowl.Table(tmp_path / "pairs")
    for key in [(1, "wren"), {"id": 1, "name": "wren"}, "id:1,name:wren"]:
        assert names(pairs.get(key)) == {1: "wren"}
    with pytest.raises(cowl.InvalidInputError, match="a value for each of"):
        pairs.get(1)


def test_files_go_in_and_out(birds, tmp_path):
    (tmp_path / "more.csv").write_text("id,name,ts,dt\n4,007,1,a\n")
    assert birds.upsert(tmp_path / "more.csv").inserted == 1
    assert (
        birds.scan().to_file(tmp_path / "all.parquet")
        == pq.read_table(tmp_path / "all.parquet").num_rows
        == 4
    )
    cowl.write(tmp_path / "copy", [str(tmp_path / "all.parquet")], "bulk_insert", key="id")
    assert names(cowl.Table(tmp_path / "copy").scan()) == FIRST | {4: "007"}
    assert cowl.Table.create(tmp_path / "like", tmp_path / "all.parquet").schema == birds.schema


def test_write_checks_the_layout_of_a_table_that_exists(birds, tmp_path):
    assert cowl.write(birds.path, [bird(1, "hawk")], key="ID", type="mor").updated == 1
    with pytest.raises(cowl.InvalidInputError, match=r"key=\['name'\] does not match"):
        cowl.write(birds.path, [bird(1, "hawk")], key="name")
    with pytest.raises(cowl.NotFoundError, match="give key"):
        cowl.write(tmp_path / "none", [bird(1, "hawk")])
    assert cowl.Table.exists(birds.path) and not cowl.Table.exists(tmp_path / "none")


def test_columns_change(birds):
    birds.add_column("size", "int", after="id", comment="in cm")
    birds.upsert([bird(1, "owl") | {"size": 40, "rare": True}], evolve_schema=True)
    birds.alter_column("size", rename="length", type=pa.int64(), first=True)
    birds.drop_column("name")
    assert birds.get(1).to_pylist() == [{"length": 40, "id": 1, "ts": 2, "dt": "a", "rare": True}]
    assert birds.schema.names[0] == "length" and birds.schema.field("length").type == pa.int64()


def test_indexes_and_compaction(birds):
    birds.create_index("by_name", "name")
    birds.upsert([bird(1, "hawk")])
    assert ["name"] in [index.columns for index in birds.indexes()]
    assert {check.differences for check in birds.verify_indexes()} == {0}
    assert birds.drop_index("by_name") == ["by_name"]
    assert [len(files.log_files) for files in birds.files()] == [1, 0]
    assert birds.compact().log_files == 1
    assert names(birds.scan("read-optimized")) == FIRST | {1: "hawk"}
    assert birds.compact().instant is None


def test_sql(tmp_path):
    session = cowl.SqlSession(tmp_path, threads=1)
    session.sql("create table t (id int, name string) using hudi tblproperties (primaryKey='id', type='mor')")
    session.sql("insert into t values (1, 'owl'), (2, 'wren'); create temporary view v as select * from t")
    assert session.sql("select * from v").count() == 2
    rows = cowl.sql("select id, name from t_rt", warehouse=tmp_path)
    assert names(rows) == {1: "owl", 2: "wren"}
    assert (rows.count(), len(rows.to_pandas()), repr(rows)) == (2, 2, "cowl.Rows(id: int32, name: string)")
    streamed = session.sql("select id from t")
    assert sum(map(len, streamed)) == 2
    with pytest.raises(cowl.InvalidInputError, match="read already"):
        streamed.to_arrow()
    with pytest.raises(cowl.NotFoundError, match="nowhere"):
        session.sql("select * from nowhere")


def test_sql_merges_a_frame_and_counts_what_it_wrote(tmp_path):
    session = cowl.SqlSession(tmp_path, threads=1)
    session.register("first", {"id": [1, 2], "name": ["owl", "wren"]})
    (made,) = session.sql(
        "create table t using hudi tblproperties (primaryKey='id') as select * from first"
    ).writes
    session.register("news", [{"id": 2, "name": "lark"}, {"id": 3, "name": "crow"}])
    result = session.sql(
        """merge into t using news on t.id = news.id
        when matched then update set * when not matched then insert *;
        delete from t where id = 1; delete from t where id = 9; select * from t"""
    )
    assert names(result) == {2: "lark", 3: "crow"}
    writes = [made, *result.writes, *session.sql("truncate table t").writes]
    counts = [(write.inserted, write.updated, write.deleted) for write in writes]
    assert counts == [(2, 0, 0), (1, 1, 0), (0, 0, 1), (0, 0, 0), (0, 0, 2)]
    timeline = cowl.Table(tmp_path / "t").timeline()
    assert [write.instant for write in writes if write.instant] == [instant.time for instant in timeline]
    assert session.sql("select 1").writes == []


def test_threads_share_a_table(birds):
    def work(key):
        birds.upsert([bird(key, "new", dt=str(key))])
        return names(birds.get(key))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [4, 5, 6])) == [{4: "new"}, {5: "new"}, {6: "new"}]


def test_values_pickle_and_print(birds, command):
    copy, scan, info = pickle.loads(pickle.dumps([birds, birds.scan(where="id = 1"), birds.info()]))
    assert (names(copy.scan()), names(scan), info) == (FIRST, {1: "owl"}, birds.info())
    assert repr(copy) == f"cowl.Table({birds.path!r}, key='id', ordering='ts', partition='dt', type='mor')"
    assert repr(scan) == f"cowl.Scan({birds.path!r}, where='id = 1')"
    assert type(pickle.loads(pickle.dumps(cowl.NotFoundError("gone")))) is cowl.NotFoundError
    assert command("--version") == f"cowl {cowl.__version__}\n"


def test_an_index_library_and_figures(birds):
    explain = cowl.Explain()
    library = ROOT / "build/release/examples/libkey_range_index.so"
    assert names(cowl.Table(birds.path, index_library=library, explain=explain).get(2)) == {2: "wren"}
    assert explain.count("keys looked up in KEY_RANGE") == 1


def test_spark_writes_on_top_of_a_frame(birds, spark):
    frame = birds.scan().to_pandas().assign(ts=2, name=lambda rows: rows.name.str.upper().astype("category"))
    birds.upsert(frame)
    spark.write("upsert", birds.path, pa.Table.from_pylist([bird(3, "gull", 3, "b")], birds.schema))
    read = {row["id"]: row["name"] for row in spark.read(birds.path)}
    assert read == names(birds.scan()) == {1: "OWL", 2: "WREN", 3: "gull"}
