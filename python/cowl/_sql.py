"""Spark SQL."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Unpack

import pyarrow as pa

from cowl import _core
from cowl._data import Data, as_source
from cowl._errors import InvalidInputError
from cowl._nanoseconds import in_microseconds
from cowl._options import OpenOptions, PathLike, open_arguments, path_text, wrong_type
from cowl._results import WriteResult
from cowl._rows import Rows


class SqlResult(Rows):
    """The rows of the last statement. They are kept if they are read whole, and not if they are streamed."""

    def __init__(self, stream: _core.Stream | None, writes: list[WriteResult]) -> None:
        self.writes = writes
        """The counts and the instant of each statement that wrote rows, in order."""
        self._unread = [] if stream is None else [stream]
        self._kept = pa.table({}) if stream is None else None
        self._schema = pa.schema([]) if stream is None else stream.schema()

    @contextmanager
    def _open(self) -> Iterator[_core.Stream]:
        try:
            stream = self._unread.pop() if self._kept is None else _core.Stream.of(as_source(self._kept))
        except IndexError:
            raise InvalidInputError("these rows have been read already; run the statement again") from None
        with closing(stream):
            yield stream

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def to_arrow(self) -> pa.Table:
        if self._kept is None:
            self._kept = super().to_arrow()
        return self._kept

    def __repr__(self) -> str:
        if self.writes and not self._schema:
            return f"cowl.SqlResult(writes={self.writes})"
        return f"cowl.Rows({', '.join(f'{field.name}: {field.type}' for field in self._schema)})"


class SqlSession:
    """Runs Spark SQL, and remembers its current database, its settings and its temporary views.

    Tables are found in the Hive metastore at `metastore` if that is given, and otherwise in the folder
    `warehouse`, which defaults to $COWL_WAREHOUSE and then to ./warehouse. Each is opened with `options`.
    """

    def __init__(
        self,
        warehouse: PathLike | None = None,
        *,
        metastore: str | None = None,
        **options: Unpack[OpenOptions],
    ) -> None:
        if warehouse is not None and metastore is not None:
            raise TypeError("give warehouse or metastore, not both")
        if metastore == "":
            raise InvalidInputError("metastore is empty")
        if warehouse is None:
            warehouse = os.environ.get("COWL_WAREHOUSE") or "warehouse"
        folder = path_text(warehouse, "warehouse")
        self._place = {"warehouse": folder} if metastore is None else {"metastore": metastore}
        self._session = _core.Session.open(self._place, open_arguments(options))
        self._lock = threading.Lock()

    @property
    def database(self) -> str:
        """The current database."""
        with self._lock:
            return self._session.database()

    def sql(self, text: str) -> SqlResult:
        """Runs statements, which semicolons separate, and returns the rows of the last.

        A change is made at once, and its counts are in the result's `writes`. A query's rows are computed as
        they are read.
        """
        if not isinstance(text, str):
            raise wrong_type("the statement", "a str", text)
        with self._lock:
            stream = self._session.execute(text)
            return SqlResult(stream, [WriteResult(**fields) for fields in self._session.writes()])

    def register(self, name: str, data: Data) -> None:
        """Makes any data that a write takes, but for files, a temporary view. It is held in memory."""
        if not isinstance(name, str):
            raise wrong_type("name", "a str", name)
        rows = in_microseconds(as_source(data))
        with self._lock:
            self._session.add_view(name, rows)

    def __repr__(self) -> str:
        return f"cowl.SqlSession({', '.join(f'{name}={value!r}' for name, value in self._place.items())})"


def sql(
    text: str,
    warehouse: PathLike | None = None,
    *,
    metastore: str | None = None,
    **options: Unpack[OpenOptions],
) -> SqlResult:
    """Runs statements in a new `SqlSession`, and returns the rows of the last."""
    return SqlSession(warehouse, metastore=metastore, **options).sql(text)
