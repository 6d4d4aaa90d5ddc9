"""Results of queries, in the form that the caller wants."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from cowl import _core
from cowl._options import PathLike, path_text

if TYPE_CHECKING:
    import pandas
    import polars


def _would_round(values: pa.ChunkedArray) -> bool:
    if values.type != pa.int64() or not 0 < values.null_count < len(values):
        return False
    import pyarrow.compute as pc

    return any(abs(end) > 2**53 for end in pc.min_max(values).as_py().values())


class Rows(ABC):
    """The rows of a query. They are also an Arrow stream, which pyarrow, Polars and DuckDB take as it is."""

    @abstractmethod
    def _open(self) -> AbstractContextManager[_core.Stream]: ...

    @property
    def schema(self) -> pa.Schema:
        """The columns. No row is read."""
        with self._open() as stream:
            return stream.schema()

    def to_arrow(self) -> pa.Table:
        """All rows, as a pyarrow table."""
        with self._open() as stream:
            return pa.Table.from_batches(stream.read(True), stream.schema())

    def to_pandas(self, **options: Any) -> pandas.DataFrame:
        """All rows, as a pandas frame. The options are those of `pyarrow.Table.to_pandas`.

        Integers with nulls become floats, as is pandas' habit, unless a float would round one. Then they are
        `Int64`.
        """
        rows = self.to_arrow()
        # `self_destruct` leaves nothing of the table to look at.
        large = {i: values for i, values in enumerate(rows.columns) if _would_round(values)}
        frame = rows.to_pandas(**options)
        for i, values in large.items():
            if frame.dtypes.iloc[i] == "float64":
                frame.isetitem(i, sys.modules["pandas"].Int64Dtype().__from_arrow__(values))
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All rows, as a Polars frame."""
        import polars

        return polars.DataFrame(self.to_arrow())

    def to_pylist(self) -> list[dict[str, Any]]:
        """All rows, as dicts."""
        rows: list[dict[str, Any]] = self.to_arrow().to_pylist()
        return rows

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """The rows a batch at a time, read as they are consumed."""
        return self._start()[1]

    def to_reader(self) -> pa.RecordBatchReader:
        """The batches of `to_batches`, as a pyarrow reader."""
        return pa.RecordBatchReader.from_batches(*self._start())

    def to_file(
        self,
        path: PathLike,
        format: Literal["parquet", "csv", "jsonl", "arrow"] | None = None,
        *,
        guard_formulas: bool = False,
    ) -> int:
        """Streams the rows into a file, which appears whole or not at all, and returns their number.

        The format goes by the extension unless it is given. `guard_formulas` puts an apostrophe before text
        in CSV that a spreadsheet would run.
        """
        options = {"path": path_text(path), "format": format, "guard_formulas": guard_formulas}
        with self._open() as stream:
            return stream.write_file(options)

    def count(self) -> int:
        """The number of rows."""
        with self._open() as stream:
            return stream.count()

    def _start(self) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        """Plans at once. The stream is closed when the iterator ends or is dropped."""

        def schema_then_batches() -> Iterator[Any]:
            with self._open() as stream:
                yield stream.schema()
                while batches := stream.read(False):
                    yield batches.pop()

        items = schema_then_batches()
        return next(items), items

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.to_batches()

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)
