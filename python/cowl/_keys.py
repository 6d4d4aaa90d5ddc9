"""Record keys as people give them, as the table of keys that a scan takes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pyarrow as pa

from cowl._data import as_source
from cowl._errors import InvalidInputError
from cowl._results import TableInfo


def _is_table(value: object) -> bool:
    return hasattr(value, "columns") or hasattr(value, "schema")


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | tuple | Mapping)


def _values(many: Any) -> Iterable[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(many, method):
            return list(getattr(many, method)())
    return list(many)


def key_table(given: tuple[Any, ...], info: Callable[[], TableInfo]) -> pa.Table:
    def table_of(rows: Any) -> pa.Table:
        return as_source(rows, lambda: info().schema).to_table()

    if len(given) == 1 and _is_table(given[0]):
        return table_of(given[0])
    keys = [key for item in given for key in (_values(item) if _is_many(item) else [item]) if key is not None]
    if all(isinstance(key, str) for key in keys):
        return pa.table({"_hoodie_record_key": pa.array(keys, pa.string())})
    if all(isinstance(key, Mapping) for key in keys):
        return table_of(keys)
    fields = info().key
    rows = [key if isinstance(key, tuple) else (key,) for key in keys]
    if len(fields) == 1:
        rows = [(value,) for row in rows for value in row]
    for row in rows:
        if len(row) != len(fields):
            raise InvalidInputError(f"a key has a value for each of {fields}, and {row!r} does not")
    return table_of([_nested(fields, row) for row in rows])


def _nested(fields: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    """A key field may lie in a struct."""
    row: dict[str, Any] = {}
    for field, value in zip(fields, values, strict=True):
        *parents, name = field.split(".")
        holder = row
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[name] = value
    return row
