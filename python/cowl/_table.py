"""Tables: making and opening them, and their rows."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Literal, Self, Unpack, cast

import pyarrow as pa

from cowl import _core
from cowl._data import Data, Source, TargetSchema, as_source
from cowl._errors import CowlError, InvalidInputError, NotFoundError, OutcomeUnknownError
from cowl._files import as_files
from cowl._keys import key_table
from cowl._nanoseconds import exact_columns, exact_columns_of, in_microseconds
from cowl._options import (
    EngineOptions,
    Names,
    OpenOptions,
    PathLike,
    Time,
    name_list,
    not_empty,
    open_arguments,
    path_text,
    settings_text,
    text_list,
    time_text,
)
from cowl._plugins import Index
from cowl._results import WriteResult
from cowl._scan import Scan
from cowl._structure import Structure
from cowl._upkeep import Upkeep


class CreateOptions(EngineOptions, total=False):
    key: Names | None
    """What identifies a row. Without it, rows can only be appended."""
    ordering: Names | None
    """Of two rows with one key the greater value wins. Without it, the later row does."""
    partition: Names | None
    type: Literal["cow", "mor"]
    table_version: Literal[6, 8, 9]
    index: str | Index | None
    """Such as "bloom", "simple", "global-bloom", "global-simple", "bucket" or "record"."""
    name: str | None
    database: str | None


def _split(given: CreateOptions) -> tuple[dict[str, Any], OpenOptions]:
    """What a new table stores, and how its handle works."""
    options: dict[str, Any] = dict(given)
    layout: dict[str, Any] = {
        name: name_list(options.pop(name, None), name) for name in ("key", "ordering", "partition")
    }
    layout |= {name: options.pop(name, None) for name in ("type", "table_version", "name", "database")}
    layout["settings"] = settings_text(options.pop("settings", None))
    if isinstance(options.get("index"), str):
        layout["index"] = options.pop("index")
    return layout, cast(OpenOptions, options)


def _input(
    data: Data, exact: Callable[[], set[str]] = set, target: TargetSchema = lambda: pa.schema([])
) -> Source | dict[str, Any]:
    return as_files(data) or in_microseconds(as_source(data, functools.cache(target)), exact)


class Table(Structure, Upkeep):
    """A Hudi table at a path or URI.

    Each call sees the table as it is when the call begins, and each change is one atomic, durable commit.
    Threads may share a table, and it can be pickled. `cowl.OpenOptions` lists the options.

    Writes take pyarrow, pandas, Polars or DuckDB data, any Arrow stream, a list of rows as dicts, an iterable
    of any of those or of single rows, a dict of columns, or paths and `Files`. Columns match by name, and
    values are converted where nothing is lost; only nanoseconds are cut, with a warning, unless they are in
    the key. `evolve_schema` lets the rows add columns and widen types. `dry_run` only checks and counts.
    """

    def __init__(self, path: PathLike, **options: Unpack[OpenOptions]) -> None:
        super().__init__(path, options)

    @classmethod
    def create(cls, path: PathLike, schema: str | pa.Schema | Data, **options: Unpack[CreateOptions]) -> Self:
        """Creates an empty table, with `key`, `ordering`, `partition`, `type` and so on as for `cowl create`.

        The schema is Spark's "id int, name string", an Arrow schema, or data or a `pathlib.Path` to take the
        columns from. Types become the nearest that Hudi can store.
        """
        layout, opening = _split(options)
        if isinstance(schema, str):
            like: Source | dict[str, Any] = Source(_core.parse_schema(schema), [])
        elif hasattr(schema, "__arrow_c_schema__"):
            like = Source(pa.schema(schema), [])
        else:
            like = _input(schema)
        _core.Handle.create(path_text(path), like, layout, open_arguments(opening))
        return cls(path, **opening)

    @staticmethod
    def exists(path: PathLike, **options: Unpack[OpenOptions]) -> bool:
        """Whether there is a table at the path."""
        return _core.Handle.exists(path_text(path), open_arguments(options))

    def upsert(self, data: Data, *, evolve_schema: bool = False, dry_run: bool = False) -> WriteResult:
        """Updates the rows whose keys are there, and inserts the others.

        A row loses to a stored one with a greater ordering value. A row whose `_hoodie_is_deleted` is true
        deletes its key. A column that is left out becomes null.
        """
        return self._write(data, "upsert", evolve_schema, dry_run)

    def insert(self, data: Data, *, evolve_schema: bool = False, dry_run: bool = False) -> WriteResult:
        """Adds rows, filling small files first. It does not look for the keys, so it can make duplicates."""
        return self._write(data, "insert", evolve_schema, dry_run)

    def bulk_insert(self, data: Data, *, evolve_schema: bool = False, dry_run: bool = False) -> WriteResult:
        """Loads rows into new files. It does not look for the keys, so it can make duplicates."""
        return self._write(data, "bulk-insert", evolve_schema, dry_run)

    def overwrite(
        self, data: Data, *, all: bool = False, evolve_schema: bool = False, dry_run: bool = False
    ) -> WriteResult:
        """Replaces the partitions that the rows fall in, or with `all` the whole table."""
        if not isinstance(all, bool):
            raise TypeError(f"all must be True or False, not {all!r}")
        return self._write(data, "overwrite-table" if all else "overwrite", evolve_schema, dry_run)

    def delete(self, data: Data, *, dry_run: bool = False) -> WriteResult:
        """Deletes by key. Only the key fields are needed; an ordering value can lose to a newer row."""
        return self._write(data, "delete", False, dry_run)

    def _write(self, data: Data, operation: str, evolve_schema: bool, dry_run: bool = False) -> WriteResult:
        rows = _input(data, lambda: exact_columns_of(self.info()), lambda: self.schema)
        how = {"operation": operation, "evolve_schema": evolve_schema, "dry_run": dry_run}
        with self._borrow() as handle:
            return WriteResult(**handle.write(rows, how))

    def drop_partitions(self, paths: str | Iterable[str]) -> WriteResult:
        """Hides all rows of these partition paths, which are spelled as `partitions` spells them."""
        with self._borrow() as handle:
            return WriteResult(**handle.drop_partitions(text_list(paths, "paths") or []))

    def scan(
        self,
        query: Literal["snapshot", "read-optimized", "incremental", "cdc"] | None = None,
        columns: Names | None = None,
        where: str | None = None,
        as_of: Time | None = None,
        since: Time | None = None,
        until: Time | None = None,
        *,
        meta: bool = False,
    ) -> Scan:
        """Queries the table. The default is a snapshot, or an incremental query given `since` or `until`.

        `where` is a condition in Spark SQL. A time is an instant, "2026-03-05 14:07:09" or a datetime;
        `since` is exclusive and `until` inclusive. `meta` adds the five `_hoodie_*` columns.
        """
        has_range = since is not None or until is not None
        if query is None and has_range:
            query = "incremental"
        if query in ("incremental", "cdc"):
            if as_of is not None:
                raise InvalidInputError("a query of changes ends at until, not as_of")
        elif has_range:
            raise InvalidInputError(f"since and until are for incremental and cdc queries, not {query!r}")
        options = {
            "query": query,
            "columns": name_list(columns, "columns"),
            "where": not_empty(where, "where"),
        }
        times = {"as_of": as_of, "since": since, "until": until}
        return Scan(
            self, options | {name: time_text(time, name) for name, time in times.items()} | {"meta": meta}
        )

    def get(
        self,
        *keys: Any,
        columns: Names | None = None,
        where: str | None = None,
        as_of: Time | None = None,
        meta: bool = False,
    ) -> Scan:
        """The rows of some keys, found through the table's index. A key that is not there gives no row.

        A key is the key field's value, a tuple or dict of several fields' values, or a str as in
        `_hoodie_record_key`. Give them one by one, in a list, or as a table that has the key fields.
        """
        scan = self.scan(columns=columns, where=where, as_of=as_of, meta=meta)
        return Scan(self, scan._options | {"keys": key_table(keys, functools.cache(self.info))})

    def settled_until(self) -> str:
        """A time that no later commit can precede: one read's `until`, and the next one's `since`."""
        info = self.info()
        end = info.last_completion
        if info.table_version < 8:
            # Changes go by requested time there, so the end must stay behind every write that is pending.
            writes = (instant for instant in self.timeline() if instant.action.endswith("commit"))
            settled = itertools.takewhile(lambda instant: instant.state == "completed", writes)
            end = max((instant.time for instant in settled), default=None)
        return end or "1970-01-01"

    def __arrow_c_schema__(self) -> object:
        return self.scan().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        try:
            info = self.info()
        except CowlError:
            return f"cowl.Table({self.path!r})"
        fields = {"key": info.key, "ordering": info.ordering, "partition": info.partition}
        words = [f"{name}={','.join(names)!r}" for name, names in fields.items() if names]
        return f"cowl.Table({', '.join([repr(self.path), *words, f'type={info.type!r}'])})"


def _open_matching(path: PathLike, layout: dict[str, Any], opening: OpenOptions) -> Table:
    """Opens a table that exists, given the options that would have created it."""
    table = Table(path, **(opening | {"settings": layout["settings"]}))
    info = table.info()
    for name in ("key", "ordering", "partition", "type", "table_version"):
        if layout[name] is not None and str(layout[name]).lower() != str(getattr(info, name)).lower():
            raise InvalidInputError(
                f"{name}={layout[name]!r} does not match the table's {getattr(info, name)!r}"
            )
    return table


def write(
    path: PathLike,
    data: Data,
    operation: Literal["upsert", "insert", "bulk_insert", "overwrite"] = "upsert",
    *,
    evolve_schema: bool = False,
    **options: Unpack[CreateOptions],
) -> WriteResult:
    """Writes to a table, and first creates it with the data's columns if it is not there.

    The options are those of `Table.create`. If the table exists, its key, ordering, partition, type and
    version must match those that are given. A first write that fails leaves no table behind.
    """
    layout, opening = _split(options)
    rows = None
    if not Table.exists(path, **opening):
        if all(layout.get(name) is None for name in layout.keys() - {"settings"}):
            raise NotFoundError(
                f"{path} is not a Hudi table; to create one, give key or another of its options"
            )
        # A key whose values leave its type open is text.
        key = pa.schema([(name, pa.string()) for name in layout["key"] or ()])
        rows = _input(data, lambda: exact_columns(key.names), lambda: key)
        how = {"operation": operation, "evolve_schema": evolve_schema}
        try:
            return WriteResult(
                **_core.Handle.create_from(path_text(path), rows, layout, how, open_arguments(opening))
            )
        except CowlError as error:
            # Another first write may have created the table meanwhile.
            begun = isinstance(rows, Source) and rows.begun
            if begun or isinstance(error, OutcomeUnknownError) or not Table.exists(path, **opening):
                raise
    table = _open_matching(path, layout, opening)
    return table._write(data if rows is None else rows, operation, evolve_schema)
