"""Java Hudi reads by Cowl's metadata table and writes through it, and the other way round."""

import pytest

from harness import in_order

SCHEMA = (
    "id string, ts bigint, name string, amount double, price decimal(10,2), day date, at timestamp, dt string"
)
# Spark 0.15 sets aside what hoodie.properties says of these.
STATS = {
    "hoodie.metadata.enable": "true",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.metadata.index.bloom.filter.enable": "true",
}
SKIPPING = {
    **STATS,
    "hoodie.enable.data.skipping": "true",
    "hoodie.fileIndex.dataSkippingFailureMode": "strict",
}
FILTERS = {
    "amount > 1000": lambda row: row["amount"] == "NaN",
    "price >= 11.25 and day > date'2024-01-11'": lambda row: (
        float(row["price"]) > 11 and row["day"] > "2024-01-11"
    ),
    "at < timestamp'2024-01-03 00:00:00' or name > 'y'": lambda row: (
        row["at"] < "2024-01-03" or (row["name"] or "") > "y"
    ),
    "name is null": lambda row: row["name"] is None,
    "name = 'n1'": lambda row: row["name"] == "n1",
}


def row(number, ts=1, **changes):
    return {
        "id": f"ké{number}😀",
        "ts": ts,
        "name": ["n$0", "n1", "n\\2"][number % 3],
        "amount": number + 0.5,
        "price": f"{number}.25",
        "day": f"2024-01-{number + 1:02}",
        "at": f"2024-01-{number + 1:02}T00:00:00.000000Z",
        "dt": f"a_b-{number // 6}",
        **changes,
    }


class Shared:
    """A table that both write, with the rows that it should have."""

    def __init__(self, cowl, spark, path, version, kind, index, settings):
        self.cowl, self.spark, self.path, self.rows = cowl, spark, path, {}
        # Packing inserts into a small file would hide a key that the index missed.
        self.settings = {"hoodie.parquet.small.file.limit": "0", **settings}
        flags = [word for name, value in self.settings.items() for word in ("--set", f"{name}={value}")]
        cowl("create", path, "--schema", SCHEMA, "--key", "id", "--ordering", "ts", "--partition", "dt",
             "--type", kind, "--table-version", version, "--index", index, *flags)  # fmt: skip
        self.options = {"hoodie.table.name": path.name}
        self.options["hoodie.datasource.write.table.type"] = {"cow": "COPY_ON_WRITE", "mor": "MERGE_ON_READ"}[
            kind
        ]

    def by_cowl(self, operation, rows, *flags):
        assert not self.cowl.run(operation, self.path, "-", *flags, stdin=rows).stderr.decode()
        self._apply(operation, rows)

    def by_spark(self, operation, rows, options=None):
        self.spark.write(operation, self.path, rows, {**self.options, **self.settings, **(options or {})})
        self._apply(operation, rows)

    def _apply(self, operation, rows):
        for item in rows:
            if operation == "delete":
                del self.rows[item["id"]]
            else:
                self.rows[item["id"]] = item

    def expected(self, where=""):
        return in_order(filter(FILTERS.get(where), self.rows.values()))

    def check_cowl(self):
        done = self.cowl.run("index", self.path, "verify")
        assert not done.stderr.decode()
        assert self.cowl.read(self.path) == self.expected()
        for where in FILTERS:
            assert self.cowl.read(self.path, "--where", where) == self.expected(where), where

    def check_spark(self, filters=()):
        for where in ["", *filters]:
            assert self.spark.read(self.path, SKIPPING if filters else STATS, where) == self.expected(
                where
            ), where

    def check_entries(self):
        """Only for use after a compaction: in 1.2.0 the function fails if two logs share a key."""
        if self.spark.release.startswith("0."):  # It lacks the function.
            entries = self.spark.read(self.path / ".hoodie/metadata")
        else:
            entries = self.spark.sql(f"select * from hudi_metadata('{self.path}')")
        listed = {
            f"{entry['key']}/{name}": file["size"]
            for entry in entries
            if entry["type"] == 2
            for name, file in entry["filesystemMetadata"].items()
            if not file["isDeleted"]
        }
        stored = [
            file for file in self.path.glob("dt=*/*") if file.suffix != ".crc" and "hoodie" not in file.name
        ]
        assert listed == {str(file.relative_to(self.path)): file.stat().st_size for file in stored}
        located = {e["key"]: e["recordIndexMetadata"]["partitionName"] for e in entries if e["type"] == 5}
        assert located == {key: f"dt={item['dt']}" for key, item in self.rows.items()}

    def compactions(self):
        return sorted(file.name for file in (self.path / ".hoodie/metadata/.hoodie").rglob("*.commit"))


COMPACT = "hoodie.metadata.compact.max.delta.commits"
soak = pytest.mark.soak


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        (9, "mor"),
        (8, "cow"),
        (6, "mor"),
        *(pytest.param(*p, marks=soak) for p in [(9, "cow"), (8, "mor"), (6, "cow")]),
    ],
)
def test_both_keep_every_index_current(cowl, sparks, table, version, kind):
    settings = {**STATS, "hoodie.metadata.record.index.min.filegroup.count": "2"}
    settings |= {
        f"hoodie.metadata.index.{name}.file.group.count": "1" for name in ("bloom.filter", "column.stats")
    }
    shared = Shared(cowl, sparks(version), table, version, kind, "record", settings)
    shared.by_cowl("upsert", [row(i) for i in range(12)])
    # Enough compactions for old files and instants to be removed, and then logs on top.
    for number in range(3):
        shared.by_cowl("upsert", [row(number, 2), row(12 + number)], "--set", f"{COMPACT}=1")
    if version > 6:
        cowl("index", table, "create", "by_name", "--columns", "name")
    shared.by_cowl("upsert", [row(3, 2, amount="NaN", name=None), row(15, name="z" * 5000)])
    shared.by_cowl("delete", [row(7, 2)])
    # Spark's data skipping loses rows that match only by NaN.
    shared.check_spark(list(FILTERS)[1:])

    before = shared.compactions()
    shared.by_spark("upsert", [row(i, 3, name="n1") for i in (0, 7, 11, 14, 20)], {COMPACT: 1})
    assert shared.compactions() > before, "Spark did not compact the metadata table"
    shared.check_cowl()
    shared.by_cowl("upsert", [row(i, 4) for i in (1, 7, 20, 21)], "--set", f"{COMPACT}=1")
    shared.check_cowl()
    shared.check_spark(["name = 'n1'"])
    shared.check_entries()
    assert len(cowl.json("index", table, "list")) == (6 if version > 6 else 4)


BLOOM = ("bloom", {})
STORED_BLOOM = ("bloom", {**STATS, "hoodie.bloom.index.use.metadata": "true"})
BUCKET = ("bucket", {"hoodie.bucket.index.num.buckets": "3"})
PER_PARTITION = ("RECORD_LEVEL_INDEX", {})


@pytest.mark.parametrize(
    ("version", "index", "settings"),
    [
        (9, *BLOOM),
        (9, *STORED_BLOOM),
        (9, *BUCKET),
        (9, *PER_PARTITION),
        *(pytest.param(version, *index, marks=soak) for version in (8, 6) for index in (BLOOM, BUCKET)),
    ],
)
def test_each_finds_the_keys_that_the_other_wrote(cowl, sparks, table, version, index, settings):
    shared = Shared(cowl, sparks(version), table, version, "cow", index, settings)
    shared.by_cowl("upsert", [row(i) for i in range(9)])
    shared.by_spark("upsert", [row(i, 2) for i in range(14)])
    shared.check_cowl()
    shared.by_cowl("upsert", [row(i, 3) for i in range(8, 20)])
    shared.check_cowl()
    shared.check_spark()


@soak
@pytest.mark.parametrize("version", [9, 8, 6])
def test_spark_hides_and_rolls_back_a_commit_that_only_the_metadata_table_has(cowl, sparks, table, version):
    shared = Shared(cowl, sparks(version), table, version, "cow", "record", {})
    shared.by_cowl("upsert", [row(i) for i in range(4)])
    failed = cowl.write("upsert", table, [row(0, 2), row(8)])["instant"]
    timeline = table / (".hoodie/timeline" if version > 6 else ".hoodie")
    next(timeline.glob(f"{failed}*.commit")).unlink()
    shared.check_spark()
    shared.by_spark("upsert", [row(1, 3), row(8, 3)])
    shared.check_cowl()
    shared.by_cowl("upsert", [row(8, 4)])
    shared.check_spark()
