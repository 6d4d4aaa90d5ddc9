"""Each engine goes on from the other's cleans, archive, savepoints, restores and rollbacks."""

import pytest

from harness import in_order
from harness.samples import KEYS, SCHEMA, item
from harness.spark import SparkError

# In the names that every release knows.
SETTINGS = {
    "hoodie.cleaner.commits.retained": 2,
    "hoodie.keep.min.commits": 4,
    "hoodie.keep.max.commits": 5,
    "hoodie.timeline.compaction.batch.size": 2,
    "hoodie.compact.inline.max.delta.commits": 3,
    "hoodie.metadata.index.column.stats.enable": "true",
}
CASES = [
    pytest.param(9, "cow"),
    *(
        pytest.param(*case, marks=pytest.mark.soak)
        for case in [(9, "mor"), (8, "mor"), (6, "mor"), (6, "cow")]
    ),
]
ARCHIVED_COMMITS = """
hudi = spark._jvm.org.apache.hudi
conf = hudi.hadoop.fs.HadoopFSUtils.getStorageConf(spark._jsc.hadoopConfiguration())
client = hudi.common.table.HoodieTableMetaClient.builder().setConf(conf).setBasePath({path!r}).build()
archive = client.getArchivedTimeline()
archive.loadCompletedInstantDetailsInMemory()
result = {{}}
for instant in archive.getCommitsTimeline().filterCompletedInstants().getInstants():
    time = instant.requestedTime() if {modern} else instant.getTimestamp()
    result[time] = bytes(archive.getInstantDetails(instant).get()).decode("latin-1")
"""


class Served:
    """A table that both engines write, with the rows that it should have."""

    def __init__(self, cowl, spark, path, version, kind):
        self.cowl, self.spark, self.path, self.version = cowl, spark, path, version
        self.rows, self.clock, self.commits = {}, 0, []
        flags = [word for name, value in SETTINGS.items() for word in ("--set", f"{name}={value}")]
        cowl("create", path, "--schema", SCHEMA, *KEYS, "--type", kind, "--table-version", version, *flags)

    def batch(self, *keys):
        self.clock += 1
        rows = [item(key, f"at {self.clock}", self.clock, f"p{key // 10}") for key in keys]
        self.rows = self.rows | {row["id"]: row for row in rows}
        return rows

    def by_cowl(self, *keys, times=1):
        for _ in range(times):
            done = self.cowl.run("upsert", self.path, "-", stdin=self.batch(*keys))
            assert not done.stderr
            self.commits += [time for time in self.times("commit") if time not in self.commits]

    def by_spark(self, *keys, **options):
        self.spark.write("upsert", self.path, self.batch(*keys), SETTINGS | options)

    def times(self, action, state="completed"):
        timeline = self.cowl.json("timeline", self.path)
        return [i["instant"] for i in timeline if i["action"].endswith(action) and i["state"] == state]

    def archived_as_spark_sees(self, folder=""):
        return self.spark.python(
            ARCHIVED_COMMITS.format(path=str(self.path / folder), modern=self.spark.release > "1")
        )

    def check_archive_of_metadata_table(self):
        assert self.commits[0] in self.archived_as_spark_sees(".hoodie/metadata")

    def interrupt_last_clean(self):
        time = self.times("clean")[-1]
        (completed,) = (self.path / ".hoodie").glob(f"**/{time}*.clean")
        completed.unlink()
        return time

    def check(self):
        assert self.cowl.read(self.path) == self.spark.read(self.path) == in_order(self.rows.values())
        self.cowl("index", self.path, "verify")


@pytest.mark.parametrize(("version", "kind"), CASES)
def test_cleaning_and_archival(cowl, sparks, table, version, kind):
    served = Served(cowl, sparks(version), table, version, kind)
    served.by_cowl(1, 11, 21)
    drop = f"create table t using hudi location '{table}'; alter table t drop partition (dt = 'p2')"
    cowl("sql", "--warehouse", table.parent / "house", "-c", drop)
    del served.rows[21]
    served.by_cowl(1, times=16)
    assert not (table / "dt=p2").exists()
    archived = served.archived_as_spark_sees()
    assert sorted(archived) + served.times("commit") == sorted(served.commits)
    assert f"_{served.commits[0]}.parquet" in archived[served.commits[0]]
    served.check_archive_of_metadata_table()
    served.check()

    # Spark finishes Cowl's clean, and then cleans and archives by itself.
    pending, active = served.interrupt_last_clean(), served.times("commit")
    for _ in range(3):
        served.by_spark(
            1, 21, **{"hoodie.metadata.compact.max.delta.commits": 1, "hoodie.compact.inline": kind == "mor"}
        )
    assert not served.times("clean", "inflight") and served.times("clean")[-1] > pending
    assert served.times("commit")[0] > active[0]
    served.check()

    served.interrupt_last_clean()
    served.by_cowl(1, 11, times=8)
    assert not served.times("clean", "inflight")
    assert set(served.archived_as_spark_sees()) > set(active)
    served.check_archive_of_metadata_table()
    served.check()


@pytest.mark.parametrize(("version", "kind"), CASES)
def test_undoing(cowl, sparks, table, version, kind):
    spark = sparks(version)
    served = Served(cowl, spark, table, version, kind)
    served.by_cowl(1, 11)
    served.by_cowl(1, times=7)
    saved, rows = cowl.json("savepoint", table)["commit"], served.rows

    served.by_spark(1, 2, 21, **{"hoodie.compact.inline": False})  # Or the compaction would be undone.
    assert len(cowl.json("rollback", table)["undone"]) == 1
    served.rows = rows
    served.check()

    served.by_cowl(1, 3, times=6)
    cowl("restore", table)
    served.rows = rows
    served.check()
    served.by_spark(1, 3)
    served.check()

    served.by_cowl(11, 12)
    call = f"(path => '{table}', instant_time => '{saved}')"
    if version == 6:
        # Hudi 0.15 fails so on tables of its own too.
        with pytest.raises(SparkError, match="no base file in MDT"):
            spark.sql("call rollback_to_savepoint" + call)
        cowl("restore", table)
    else:
        assert spark.sql("call rollback_to_savepoint" + call) == [{"rollback_savepoint_result": True}]
    served.rows = rows
    served.check()
    assert spark.sql("call delete_savepoint" + call) == [{"delete_savepoint_result": True}]

    served.by_cowl(1, 12)
    spark.sql(f"call create_savepoint(path => '{table}', comments => 'by Spark')")
    rows = served.rows
    assert [savepoint["comment"] for savepoint in cowl.json("savepoint", table, "list")] == ["by Spark"]
    served.by_cowl(1, 12, times=6)
    cowl("restore", table)
    cowl("savepoint", table, "delete")
    served.rows = rows
    served.check()


def test_hudi_0_reads_the_archive_of_version_6(cowl, sparks, table):
    served = Served(cowl, sparks(6), table, 6, "mor")
    served.by_cowl(1, times=10)
    archived = served.archived_as_spark_sees()
    assert sorted(archived) + served.times("commit") == sorted(served.commits)
    assert f"_{served.commits[0]}.parquet" in archived[served.commits[0]]
    served.check_archive_of_metadata_table()
    served.check()


@pytest.mark.soak
def test_spark_upgrades_a_table_that_cowl_has_archived(cowl, spark, table):
    served = Served(cowl, spark, table, 6, "mor")
    served.by_cowl(1, 11, times=14)
    cowl("config", table, "--unset=hoodie.write.table.version", "--unset=hoodie.write.auto.upgrade")
    served.by_spark(1, **{"hoodie.write.table.version": 9, "hoodie.write.auto.upgrade": True})
    assert cowl.json("info", table)["version"] == 9
    assert served.commits[0] in served.archived_as_spark_sees()
    served.by_cowl(1, times=8)
    served.check()
