"""Tables of ORC and HFile base files, handed between Cowl and Spark."""

import pyarrow.parquet as pq
import pytest

from harness import in_order

# Java Hudi cannot write a decimal of fewer than ten digits to ORC.
SCHEMA = """id int, ts long, flag boolean, ratio float, price double, name string, raw binary,
    cents decimal(12,2), huge decimal(38,10), day date, moment timestamp, tags array<string>,
    counts map<string, int>, place struct<city: string, seen: array<date>>"""
VALUES = {
    "flag": True,
    "ratio": 0.1,
    "price": -2.5,
    "name": "naïve 東京 😀",
    "raw": "AP8QgA==",
    "cents": "-999.99",
    "huge": "-1234567890123456789012345678.0123456789",
    "day": "1969-07-20",
    # Java Hudi's own ORC code garbles milliseconds.
    "moment": "2300-01-01T00:00:01.000456Z",
    "tags": ["a", "b"],
    "counts": {"": 0, "ü": None},
    "place": {"city": None, "seen": ["2020-01-01"]},
}

# Spark's data source has no reader for HFiles, so this asks Hudi's own.
READ_HFILE = """
hudi = spark._jvm.org.apache.hudi
path = hudi.storage.StoragePath({path!r})
conf = hudi.hadoop.fs.HadoopFSUtils.getStorageConf(spark._jsc.hadoopConfiguration())
storage = hudi.storage.hadoop.HoodieHadoopStorage(path, conf)
avro = getattr(hudi.common.model, "HoodieRecord$HoodieRecordType").AVRO
factory = hudi.io.storage.HoodieIOFactory.getIOFactory(storage).getReaderFactory(avro)
records = factory.getFileReader(hudi.common.config.HoodieConfig(), path).getRecordIterator()
result = []
while records.hasNext():
    data = records.next().getData()
    result.append([data.get("id"), data.get("ts")])
"""


def row(key, ts):
    return {"id": key, "ts": ts, **(VALUES if key % 3 else dict.fromkeys(VALUES))}


def create(cowl, table, base_format, *flags):
    setting = f"hoodie.table.base.file.format={base_format}"
    cowl("create", table, "--schema", SCHEMA, "--key", "id", "--ordering", "ts", "--set", setting, *flags)


@pytest.mark.parametrize("kind", ["cow", "mor"])
@pytest.mark.parametrize("index", ["bloom", "simple", "record"])
@pytest.mark.parametrize("base_format", ["ORC", "HFILE"])
def test_every_operation(cowl, table, base_format, index, kind):
    create(cowl, table, base_format, "--type", kind, "--index", index)
    cowl.write("upsert", table, [row(key, 1) for key in range(30, 0, -1)])
    cowl.write("upsert", table, [row(4, 2), row(25, 0), row(100, 2)])
    cowl.write("delete", table, [{"id": 10}])
    cowl.write("bulk-insert", table, [row(0, 3)])
    newer = {4: 2, 100: 2, 0: 3}
    expected = in_order(row(key, newer.get(key, 1)) for key in [*range(31), 100] if key != 10)
    for compacted in [False, True] if kind == "mor" else [False]:
        if compacted:
            cowl("compact", table)
        assert cowl.read(table) == expected
        assert cowl.rows("get", table, 4) == [row(4, 2)]
    assert list(table.glob(f"*.{base_format.lower()}"))
    assert not list(table.glob("*.parquet"))


def write_compressed(cowl, table, codec):
    """Several pages of each column, with nulls, and then a rewrite. Returns the rows."""
    create(cowl, table, "PARQUET", "--set", f"hoodie.parquet.compression.codec={codec}")
    rows = [row(key, 1) | {"name": f"{key * 7919:x}" * (key % 9)} for key in range(9000)]
    cowl.write("upsert", table, rows)
    rows[4] = row(4, 2)
    cowl.write("upsert", table, [rows[4]])
    return in_order(rows)


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "lz4", "lz4_raw", "none"])
def test_every_compression_of_parquet(cowl, table, codec):
    rows = write_compressed(cowl, table, codec)
    assert cowl.read(table) == rows
    stored = {key for file in table.glob("*.parquet") for key in pq.read_table(file)["id"].to_pylist()}
    assert stored == set(range(len(rows)))


@pytest.mark.parametrize("codec", ["snappy", "gzip", "lz4"])
def test_both_of_sparks_readers_take_every_compression(cowl, sparks, table, codec):
    rows = write_compressed(cowl, table, codec)
    for vectorized in ("false", "true"):
        sparks(9).sql(f"set spark.sql.parquet.enableVectorizedReader = {vectorized}")
        assert sparks(9).read(table) == rows


def cases(*every_run):
    for case in ((kind, version) for version in (9, 8, 6) for kind in ("cow", "mor")):
        yield pytest.param(*case, marks=[] if case in every_run else [pytest.mark.soak])


def without_dates(key, ts):
    """Java's rewrite of an ORC file fails on dates, and drops fractions of seconds."""
    return row(key, ts) | {"day": None, "moment": None, "place": None}


def take_turns(cowl, spark, table, kind, row=row):
    """Spark updates rows of Cowl's files, and Cowl carries on. Returns the rows then."""
    cowl.write("upsert", table, [row(key, 1) for key in range(12, 0, -1)])
    cowl.write("upsert", table, [row(2, 2)])
    rows = [row(1, 3), row(3, 3)]
    spark.write("upsert", table, cowl_typed(cowl, table, rows), {"hoodie.parquet.small.file.limit": 0})
    expected = in_order([*rows, row(2, 2), *(row(key, 1) for key in range(4, 13))])
    assert cowl.read(table) == expected
    cowl.write("delete", table, [{"id": 5}])
    if kind == "mor":
        cowl("compact", table)
    return [kept for kept in expected if kept["id"] != 5]


def cowl_typed(cowl, table, rows):
    """The rows as Arrow, since Spark cannot take the schema from an HFile table."""
    scratch = table.with_name("typed")
    cowl.write("upsert", scratch, rows, "--schema", SCHEMA, "--key", "id")
    return cowl.arrow("read", scratch)


@pytest.mark.parametrize(("kind", "version"), list(cases()))
def test_spark_shares_an_orc_table(cowl, sparks, table, kind, version):
    create(cowl, table, "ORC", "--type", kind, "--table-version", version)
    spark = sparks(version)
    if version == 6:  # No index of Hudi 0.15 searches ORC files.
        expected = [without_dates(1, 1), without_dates(2, 1)]
        cowl.write("upsert", table, expected[:1])
        added = cowl_typed(cowl, table, expected[1:])
        spark.write("insert", table, added, {"hoodie.parquet.small.file.limit": 0})
        assert cowl.read(table) == expected
    else:
        expected = take_turns(cowl, spark, table, kind, without_dates)
    # Hudi's reader casts the columns of Spark's vectorized one to the wrong class.
    spark.sql("set spark.sql.orc.enableVectorizedReader = false")
    older = {"hoodie.file.group.reader.enabled": "false", "hoodie.datasource.query.type": "read_optimized"}
    assert spark.read(table, older if version < 9 else {}) == expected


@pytest.mark.parametrize(("kind", "version"), list(cases()))
def test_spark_shares_an_hfile_table(cowl, sparks, table, kind, version):
    create(cowl, table, "HFILE", "--type", kind, "--table-version", version)
    expected = take_turns(cowl, sparks(version), table, kind)
    newest = max(table.glob("*.hfile"), key=lambda file: file.stem.rsplit("_", 1)[1])
    by_key = sorted(expected, key=lambda kept: str(kept["id"]))
    assert sparks(version).python(READ_HFILE.format(path=str(newest))) == [[r["id"], r["ts"]] for r in by_key]
