"""Cowl and its peers, as the `orders` and `shapes` suites drive them."""

import os
import resource
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from bench.common import Bench, Run, check
from bench.java import start_spark
from bench.orders_data import CHECKSUM, Layout, Orders, cowl_checksum

Place = Path | str  # A table's folder or URI.


class Reader(ABC):
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.layout = Layout()

    @abstractmethod
    def peak_mib(self) -> int: ...

    @abstractmethod
    def scan(self, table: Place) -> None: ...

    @abstractmethod
    def checksum(self, table: Place) -> list[int]: ...


class Loader(Reader):
    @abstractmethod
    def load(self, table: Place, file: Path, kind: str) -> None: ...


class Upserter(Loader):
    @abstractmethod
    def upsert(self, table: Place, file: Path, kind: str) -> None: ...


class Compactor(Upserter):
    @abstractmethod
    def compact(self, table: Place) -> None: ...


class CowlReader(Reader):
    """Whole processes, start-up included."""

    last: Run

    def run(self, *words: object) -> None:
        self.last = self.bench.cowl(*words, *self.layout.storage_flags(), keep_output=False)

    def peak_mib(self) -> int:
        return self.last.peak_mib

    def scan(self, table: Place) -> None:
        self.run("read", table, "--format", "arrow")

    def checksum(self, table: Place) -> list[int]:
        return cowl_checksum(self.bench, table, *self.layout.storage_flags())


class Cowl(CowlReader, Compactor):
    def load(self, table: Place, file: Path, kind: str) -> None:
        self.run("bulk-insert", table, file, *self.layout.create_flags(kind), "--explain")

    def upsert(self, table: Place, file: Path, kind: str) -> None:
        self.run("upsert", table, file, "--explain")

    def compact(self, table: Place) -> None:
        self.run("compact", table, "--explain")


class Java(Compactor):
    """One warm Spark session; its start-up and a small warm-up run are not counted."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.spark = start_spark(bench.work / "warehouse")
        rows = Orders(50_000).load(bench.work / "warm.parquet")
        for kind in ("cow", "mor"):
            table = bench.work / "java" / f"warm_{kind}"
            self.load(table, rows, kind)
            self.upsert(table, rows, kind)
            self.scan(table)

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.spark._jvm.ProcessHandle.current().pid()}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024

    def write(self, table: Place, file: Path, kind: str, operation: str) -> None:
        write = {
            "recordkey.field": ",".join(self.layout.keys),
            "precombine.field": "ts",
            "partitionpath.field": "dt" if self.layout.partitioned else "",
            "hive_style_partitioning": "true",
            "operation": operation,
            "table.type": "COPY_ON_WRITE" if kind == "cow" else "MERGE_ON_READ",
        }
        options = {
            "hoodie.table.name": Path(table).name,
            "hoodie.index.type": os.environ.get("JAVA_INDEX", "SIMPLE"),
            **self.layout.settings(kind),
            **{f"hoodie.datasource.write.{name}": value for name, value in write.items()},
        }
        self.spark.read.parquet(str(file)).write.format("hudi").options(**options).mode("append").save(
            str(table)
        )

    def load(self, table: Place, file: Path, kind: str) -> None:
        self.write(table, file, kind, "bulk_insert")

    def upsert(self, table: Place, file: Path, kind: str) -> None:
        self.write(table, file, kind, "upsert")

    def scan(self, table: Place) -> None:
        frame = self.spark.read.format("hudi").load(str(table))
        frame.drop(*[c for c in frame.columns if c.startswith("_hoodie")]).write.format("noop").mode(
            "append"
        ).save()

    def compact(self, table: Place) -> None:
        options = "hoodie.compact.inline.max.delta.commits=1,hoodie.parquet.compression.codec=snappy"
        done = self.spark.sql(f"call run_compaction(op => 'run', path => '{table}', options => '{options}')")
        check("Java's count of compactions", len(done.collect()), 1)

    def checksum(self, table: Place) -> list[int]:
        return list(self.spark.read.format("hudi").load(str(table)).selectExpr(*CHECKSUM.split(", ")).first())


class Library(Reader):
    """Timed inside this process, after its imports."""

    @abstractmethod
    def batches(self, table: Place) -> Iterable[Any]: ...

    def peak_mib(self) -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    def scan(self, table: Place) -> None:
        for _ in self.batches(table):
            pass

    def checksum(self, table: Place) -> list[int]:
        parts = [
            (b.num_rows, pc.sum(pc.add(b["ts"], b["quantity"])).as_py() or 0) for b in self.batches(table)
        ]
        return [sum(column) for column in zip(*parts, strict=True)]


class Delta(Library, Upserter):
    def __init__(self, bench: Bench) -> None:
        import deltalake

        super().__init__(bench)
        self.delta = deltalake

    def options(self) -> dict[str, str] | None:
        plain = {"AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
        return self.layout.storage | plain if self.layout.storage else None

    def properties(self) -> Any:
        """Snappy is its default."""
        return self.delta.WriterProperties(compression="ZSTD") if self.layout.codec == "zstd" else None

    def load(self, table: Place, file: Path, kind: str) -> None:
        self.delta.write_deltalake(
            table,
            ds.dataset(file).scanner().to_reader(),
            partition_by=["dt"] if self.layout.partitioned else None,
            storage_options=self.options(),
            writer_properties=self.properties(),
        )

    def upsert(self, table: Place, file: Path, kind: str) -> None:
        rows = pq.read_table(file)
        same = [f"t.{key} = s.{key}" for key in self.layout.keys]
        if self.layout.partitioned:
            days = ", ".join(f"'{day}'" for day in rows["dt"].unique().to_pylist())
            same += ["t.dt = s.dt", f"t.dt in ({days})"]
        merge = self.delta.DeltaTable(table, storage_options=self.options()).merge(
            rows, " and ".join(same), "s", "t", writer_properties=self.properties()
        )
        merge.when_matched_update_all("s.ts >= t.ts").when_not_matched_insert_all().execute()

    def batches(self, table: Place) -> Any:
        return self.delta.DeltaTable(table, storage_options=self.options()).to_pyarrow_dataset().to_batches()


class Parquet(Library, Loader):
    """No table format at all: Arrow writes and reads the same rows as partitioned files."""

    def load(self, table: Place, file: Path, kind: str) -> None:
        ds.write_dataset(
            ds.dataset(file),
            table,
            format="parquet",
            partitioning=["dt"],
            partitioning_flavor="hive",
            min_rows_per_group=250_000,
        )

    def batches(self, table: Place) -> Any:
        return ds.dataset(table, partitioning="hive").to_batches()


class DuckDb(Library, Loader):
    """No table format either: DuckDB's own Parquet writer and reader."""

    def load(self, table: Place, file: Path, kind: str) -> None:
        duckdb.sql(f"copy (from '{file}') to '{table}' (format parquet, partition_by dt)")

    def batches(self, table: Place) -> Any:
        return duckdb.sql(f"from '{table}/*/*.parquet'").to_arrow_reader(122_880)


class HudiRs(Library):
    def __init__(self, bench: Bench) -> None:
        from hudi import HudiTableBuilder

        super().__init__(bench)
        self.builder = HudiTableBuilder

    def batches(self, table: Place) -> Any:
        return self.builder.from_base_uri(str(table)).build().read()


# In running order: an engine that only reads takes the tables that Java left.
ENGINES: dict[str, type[Reader]] = {
    "cowl": Cowl,
    "parquet": Parquet,
    "duckdb": DuckDb,
    "delta": Delta,
    "java": Java,
    "hudi-rs": HudiRs,
    "cowl-on-java": CowlReader,
}
