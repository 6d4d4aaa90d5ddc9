"""Generated orders: 12 columns in 20 day partitions, with the key `id` and the ordering field `ts`."""

from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from bench.common import Bench

DAYS = 20
# Without the limit of 0, Java answers each merge-on-read batch by rewriting base files, and writes no log.
SETTINGS = {
    "cow": {"hoodie.parquet.compression.codec": "snappy"},
    "mor": {
        "hoodie.parquet.compression.codec": "snappy",
        "hoodie.compact.inline": "false",
        "hoodie.parquet.small.file.limit": "0",
    },
}
CHECKSUM = "count(*), sum(ts + quantity)"


@dataclass(frozen=True)
class Layout:
    """How a table of orders is stored."""

    keys: tuple[str, ...] = ("id",)
    partitioned: bool = True
    codec: str = "snappy"
    storage: dict[str, str] = field(default_factory=dict)

    def settings(self, kind: str) -> dict[str, str]:
        return SETTINGS[kind] | {"hoodie.parquet.compression.codec": self.codec}

    def create_flags(self, kind: str) -> list[str]:
        flags = ["--key", ",".join(self.keys), "--ordering", "ts", "--type", kind]
        flags += ["--partition", "dt"] if self.partitioned else []
        return [*flags, *(f"--set={key}={value}" for key, value in self.settings(kind).items())]

    def storage_flags(self) -> list[str]:
        return [f"--storage-option={key}={value}" for key, value in self.storage.items()]


@dataclass(frozen=True)
class Orders:
    """The texts are SQL over the order's number, `i`. By default key ranges prune nothing."""

    count: int
    key: str = "md5(i::varchar)::uuid::varchar"
    day: str = f"i % {DAYS}"
    more_columns: tuple[str, ...] = ()  # These may also use `version`.
    odds: str = "1"  # How likely a batch is to update the order, beside the others.
    steady: bool = False  # Whether an update changes only `ts`, `quantity` and `price`.

    @staticmethod
    def time_ordered(count: int) -> "Orders":
        return Orders(count, "lpad(i::varchar, 36, '0')", f"least(i * {DAYS} // {count}, {DAYS - 1})")

    def _select(self, numbers: str, version: int) -> str:
        def h(salt: int) -> str:
            return f"hash(i, {salt}, {0 if self.steady and salt not in (2, 3) else version})"

        more = "".join(f", {column}" for column in self.more_columns)
        return f"""select {self.key} id, {version}::bigint ts,
            (hash(i) % 1000000)::bigint customer, ({h(1)} % 50000)::int product,
            ({h(2)} % 20 + 1)::int quantity, ({h(3)} % 100000 / 100)::decimal(12,2) price,
            ({h(4)} % 1000)::double / 1000 discount,
            ['new','paid','packed','shipped','returned'][({h(5)} % 5 + 1)::int] status,
            'city-' || (hash(i) % 500) city,
            'note ' || md5({h(6)}::varchar)[1:(8 + {h(7)} % 24)::int] note,
            to_timestamp(1767225600 + ({self.day}) * 86400 + {h(8)} % 86400) updated_at,
            (date '2026-01-01' + ({self.day})::int)::varchar dt {more}
            from (select i, {version} as version from ({numbers}))"""

    def load(self, file: Path) -> Path:
        return _write(file, self._select(f"select i from range({self.count}) t(i)", 0))

    def batch(self, file: Path, version: int, size: int, last_days: int = DAYS) -> Path:
        """90% updates and 10% inserts, with `version` as their ordering value."""
        where, first = f"where {self.day} >= {DAYS - last_days}", self.count * (version + 1)
        sample = f"order by hash(i, {version}, 99) // ({self.odds})::ubigint limit {size * 9 // 10}"
        old = f"select i from range({self.count}) t(i) {where} {sample}"
        new = f"select i from range({first}, {first + size * DAYS}) t(i) {where} limit {size // 10}"
        return _write(file, self._select(f"({old}) union all ({new})", version))


def _write(file: Path, query: str) -> Path:
    """Arrow writes the file, because Spark refuses the padding in some pages that DuckDB writes."""
    if not file.exists():
        partial = file.with_suffix(".partial")
        batches = duckdb.sql(query).to_arrow_reader(122_880)
        with pq.ParquetWriter(partial, batches.schema) as writer:
            for rows in batches:
                writer.write_batch(rows)
        partial.rename(file)
    return file


def expected(files: list[Path]) -> list[int]:
    """DuckDB's checksum of a table after these writes."""
    rows = f"read_parquet({[str(file) for file in files]})"
    latest = f"select max(ts) ts, arg_max(quantity, ts) quantity from {rows} group by id"
    return list(duckdb.sql(f"select {CHECKSUM} from ({latest})").fetchall()[0])


def create_flags(kind: str) -> list[str]:
    return Layout().create_flags(kind)


def cowl_checksum(bench: Bench, table: Path | str, *flags: str) -> list[int]:
    file = bench.work / "checksum.parquet"
    bench.cowl("read", table, "--columns", "ts,quantity", "-o", file, *flags)
    return list(duckdb.sql(f"select {CHECKSUM} from read_parquet({[str(file)]})").fetchall()[0])
