"""Cowl changes a table that Java wrote, and Java then reads it and writes again."""

import pytest

from harness import corpus, in_order
from harness.spark import SparkError

IN_EVERY_RUN = {"java_v9_mor_compaction", "java_v6_cow_metadata_indexes"}
# Spark's data source cannot read HFile tables.
NAMES = [name for name in corpus.NAMES if name != "java_v6_cow_hfile"]

# What a table does not store, and so each writer must be told. Cowl works out the buckets itself.
TIME_FORMAT = {
    "hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS",
    "hoodie.keygen.timebased.output.dateformat": "yyyyMM",
    "hoodie.keygen.timebased.timezone": "UTC",
}
BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": 2}
COWL_SETTINGS = {"java_v9_cow_custom_keygen": TIME_FORMAT}
SPARK_OPTIONS = COWL_SETTINGS | {
    "java_v6_mor_log_compaction": BUCKETS,
    "java_v9_mor_non_blocking": BUCKETS,
    # Hudi 1.0.2's timeline server cuts a path short at a character outside Latin-1.
    "java_v8_mor_odd_partitions": {"hoodie.embed.timeline.server": False},
    # Spark does not take the time formats from the table that stores them.
    "cow_v9_timebasedkeygen_epochmillis": {
        "hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS",
        "hoodie.keygen.timebased.output.dateformat": "yyyy/MM/dd/HH",
    },
    # Java cannot compact ORC files.
    "java_v9_mor_orc": {"hoodie.compact.inline": False},
    "java_v8_mor_schema_on_read": {"hoodie.schema.on.read.enable": True},
}
# Hudi 0.15 cannot read the logs that these came with or, without meta columns, merge a log by an int key.
NEED_THE_NEWEST_RELEASE = {
    "mor_v6_simplekeygen_hivestyle_no_metafields",
    "mor_v6_complexkeygen_hivestyle",
    "mor_v6_nonpartitioned",
    "mor_v6_simplekeygen_nonhivestyle",
}
# Why an upsert is refused, which leaves inserts.
APPEND_ONLY = {"java_v8_cow_auto_keys": "no key"}
# Spark's own SQL has turned this table's partition column from a long into a string, which Java's key
# generator does not take for a number of milliseconds. So Java cannot write to it, with or without Cowl.
JAVA_CANNOT_WRITE = {"cow_v9_timebasedkeygen_epochmillis": "Missing input ?formatter"}


def newer(row, info, number):
    """A row that wins against `row`, with another value in one column."""
    fixed = {*info["key"], *info["ordering"], *info["partition"]}
    free = [c for c in info["columns"] if c["name"] not in fixed and c["name"][0] != "_"]
    values = {"string": f"writer {number}", "int": number, "boolean": number % 2 == 0}
    column = next(c for kind in values for c in free if c["type"] == kind)
    return (
        row
        | {name: row[name] + 1000 for name in info["ordering"] if isinstance(row[name], int)}
        | {column["name"]: values[column["type"]]}
    )


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in IN_EVERY_RUN else pytest.mark.soak) for n in NAMES]
)
def test_java_carries_on_after_cowl(cowl, sparks, tmp_path, name):
    table = corpus.unpack(name, tmp_path)
    info = cowl.json("info", table)
    if info["version"] < 6:
        assert "upgrade" in cowl.fails("insert", table, "-", stdin=cowl.read(table)[:1])
        return
    key = info["key"][0] if info["key"] else "id"
    if len(rows := cowl.read(table)) < 2:
        model = rows[0] if rows else {key: 0}
        cowl.write("insert", table, [model | {key: type(model[key])(n)} for n in (9001, 9002)])
    version, options = info["version"], SPARK_OPTIONS.get(name, {})
    if name in NEED_THE_NEWEST_RELEASE:
        options = options | {"hoodie.write.table.version": version, "hoodie.write.auto.upgrade": False}
    spark = sparks(9 if name in NEED_THE_NEWEST_RELEASE else version)
    if version == 6 and not info["ordering"]:
        # Hudi 0.15 would look for a column "ts".
        options = options | {"hoodie.datasource.write.precombine.field": key}
    *kept, victim, target = sorted(cowl.read(table), key=lambda row: row[key])
    updated, added = newer(target, info, 1), target | {key: type(target[key])(9999)}
    flags = [f"--set={setting}={value}" for setting, value in COWL_SETTINGS.get(name, {}).items()]
    if name in APPEND_ONLY:
        assert APPEND_ONLY[name] in cowl.fails("upsert", table, "-", stdin=[updated])
        cowl.write("insert", table, [added])
        kept += [victim, target]
    else:
        done = cowl.write("upsert", table, [updated, added], *flags)
        assert (done["inserted"], done["updated"] + done["upserted"]) == (1, 1)
        cowl.write("delete", table, [{f: victim[f] for f in info["key"] + info["partition"]}], *flags)
        kept.append(updated)
    assert spark.read(table, options) == cowl.read(table) == in_order([*kept, added])

    again = newer(added, info, 2)
    if name in JAVA_CANNOT_WRITE:
        for each in (corpus.unpack(name, tmp_path / "untouched"), table):
            with pytest.raises(SparkError, match=JAVA_CANNOT_WRITE[name]):
                spark.write("upsert", each, [again], options)
        return
    spark.write("upsert" if info["key"] else "insert", table, [again], options)
    expected = [*kept, again] if info["key"] else [*kept, added, again]
    assert spark.read(table, options) == cowl.read(table) == in_order(expected)
