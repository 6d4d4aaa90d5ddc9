"""Whatever holds rows, as a stream of Arrow batches."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, TypeAlias

import pyarrow as pa

from cowl._errors import InvalidInputError
from cowl._moments import checked_moments, is_moment

Data: TypeAlias = Any
"""pyarrow, pandas, Polars or DuckDB data, any Arrow stream, a dict of columns, or an iterable of rows as
dicts, of lists of such rows, or of tables, frames and streams."""

TargetSchema: TypeAlias = Callable[[], pa.Schema]

_BATCH_ROWS = 65536
_CONVERSION_ERRORS = (
    ValueError,
    pa.ArrowNotImplementedError,
    OverflowError,
    TypeError,
)


class Source:
    """Batches of one schema, which are made as they are asked for."""

    def __init__(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        self.schema = schema
        self.begun = False
        self._batches = iter(batches)

    def next(self) -> pa.RecordBatch | None:
        self.begun = True
        return next(self._batches, None)

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(list(self._batches), self.schema)


def _no_schema() -> pa.Schema:
    return pa.schema([])


def _is_a(value: object, module: str, *names: str) -> bool:
    """Imports nothing: a library that is not loaded has made no object."""
    classes = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(kind is not None and isinstance(value, kind) for kind in classes)


def as_source(data: Data, target: TargetSchema = _no_schema) -> Source:
    """`target` gives the table's columns, and is asked only if plain Python values leave a type open."""
    if isinstance(data, Source):
        return data
    if source := _of_one(data, target):
        return source
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        return _of_many(data, target)
    raise _no_rows(data)


def _no_rows(value: object) -> TypeError:
    return TypeError(
        f"a value of type {type(value).__name__} is not a table of rows; give pyarrow, pandas, Polars or "
        "DuckDB data, an Arrow stream, or dicts"
    )


def _of_one(data: Data, target: TargetSchema) -> Source | None:
    if _is_a(data, "pandas", "Series") or _is_a(data, "polars", "Series"):
        raise _no_rows(data)
    if _is_a(data, "polars", "DataFrame", "LazyFrame"):
        for name, kind in data.collect_schema().items():
            if kind.is_object():
                raise InvalidInputError(
                    f"column '{name}' holds Python objects, which Polars cannot give as Arrow"
                )
    if _is_a(data, "pandas", "DataFrame"):
        data = _from_pandas(data, target)
    elif _is_a(data, "polars", "LazyFrame"):
        return _of_parts(itertools.chain([data.clear().collect()], data.collect_batches()), target)
    elif _is_a(data, "pyarrow.dataset", "Dataset"):
        data = data.scanner(fragment_readahead=1, batch_readahead=2).to_reader()
    elif _is_a(data, "pyarrow.dataset", "Scanner") or _is_a(data, "cowl", "Rows"):
        data = data.to_reader()
    elif isinstance(data, Mapping):
        data = _from_columns(data.items(), target)

    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    if isinstance(data, pa.Table):
        return Source(data.schema, data.to_batches())
    if isinstance(data, pa.RecordBatchReader):
        return Source(data.schema, data)
    try:
        if hasattr(data, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(data)
            return Source(reader.schema, reader)
        if hasattr(data, "__arrow_c_array__"):
            return _of_one(pa.record_batch(data), target)
    except pa.ArrowInvalid as error:
        raise InvalidInputError(f"cannot read rows from a {type(data).__name__}: {error}") from error
    return None


def _from_pandas(frame: Any, target: TargetSchema) -> pa.Table:
    """An index that has a name is data, and one without is only pandas' numbering."""
    index = frame.index
    named = [name for name in index.names if name is not None and name not in frame.columns]
    columns = [*((name, index.get_level_values(name)) for name in named), *frame.items()]
    return _from_columns(columns, target, is_pandas=True)


def _from_columns(
    columns: Iterable[tuple[Any, Any]], target: TargetSchema, is_pandas: bool = False
) -> pa.Table:
    names, arrays = [], []
    for name, values in columns:
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"column {name!r} must be a list of values, not {type(values).__name__}")
        names.append(str(name))
        arrays.append(_column(names[-1], values, target, is_pandas or _is_a(values, "pandas", "Series")))
        if len(arrays[-1]) != len(arrays[0]):
            raise InvalidInputError(
                f"column '{name}' has {len(arrays[-1])} values, and '{names[0]}' has {len(arrays[0])}"
            )
    return pa.Table.from_arrays(arrays, names)


def _has(kind: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    return test(kind) or any(_has(kind.field(i).type, test) for i in range(kind.num_fields))


def _stored_type(name: str, target: TargetSchema) -> pa.DataType | None:
    return next((field.type for field in target() if field.name.lower() == name.lower()), None)


def _infer(name: str, values: Any, target: TargetSchema, is_pandas: bool) -> Any:
    # Rows that came out of a frame still have its NaN, NaT and NA for null.
    try:
        array = pa.array(values, from_pandas=is_pandas)
    except _CONVERSION_ERRORS:
        array = pa.array(values, from_pandas=True)
    if _has(array.type, is_moment) and getattr(values, "dtype", object) == object:  # noqa: E721
        return checked_moments(values, array)
    if pa.types.is_floating(array.type) and (array.null_count if is_pandas else array.is_nan().true_count):
        stored = _stored_type(name, target)
        if not is_pandas and stored is not None and not pa.types.is_floating(stored):
            return pa.array(values, from_pandas=True)
        # One NaN makes floats of pandas' integers, which would be spelled 7.0.
        if stored == pa.string():
            with contextlib.suppress(pa.ArrowInvalid):
                return array.cast(pa.int64()).cast(stored)
    # Arrow keeps a period as a bare count, and a UUID as bytes.
    extension = getattr(array.type, "extension_name", None)
    stored = _stored_type(name, target) if extension else None
    if (extension == "pandas.period" and not (stored and pa.types.is_integer(stored))) or (
        extension == "arrow.uuid" and stored == pa.string()
    ):
        is_there = array.is_valid().to_pylist()
        return pa.array(
            [str(v) if there else None for v, there in zip(values, is_there, strict=True)], pa.string()
        )
    return array


def _column(name: str, values: Any, target: TargetSchema, is_pandas: bool) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, Iterator):
        values = list(values)
    inferred = failure = None
    try:
        inferred = _infer(name, values, target, is_pandas)
        if not pa.types.is_nested(inferred.type):
            return inferred
    except _CONVERSION_ERRORS as error:
        failure = error
    # Python spells a map as it does a struct or a list of pairs, so only the table can tell which is meant.
    stored = _stored_type(name, target)
    if stored is not None and _has(stored, pa.types.is_map):
        try:
            return pa.array(values, stored, from_pandas=is_pandas)
        except _CONVERSION_ERRORS as error:
            failure = error
    if failure is not None:
        raise InvalidInputError(f"column '{name}': {failure}") from failure
    return inferred


def _of_many(data: Iterable[Any], target: TargetSchema) -> Source:
    items = iter(data)
    head = list(itertools.islice(items, 1))
    items = itertools.chain(head, items)
    if head and isinstance(head[0], Mapping):
        # Rows that are all there have a say in the columns and their types.
        items = _in_batches(items, len(data) if isinstance(data, Sized) else _BATCH_ROWS)
    return _of_parts(items, target)


def _in_batches(rows: Iterator[Any], size: int) -> Iterator[dict[Any, list[Any]]]:
    names: dict[Any, None] = {}
    while batch := list(itertools.islice(rows, size)):
        settled = len(names)
        for row in batch:
            if not isinstance(row, Mapping):
                raise TypeError(f"among rows that are dicts there is a value of type {type(row).__name__}")
            if not row.keys() <= names.keys():
                names.update(dict.fromkeys(row))
        if 0 < settled < len(names):
            raise InvalidInputError(
                f"the field {list(names)[settled]!r} first appears after {size:,} rows, which have "
                "settled the columns; give it in the first row, as None if need be, or give a list"
            )
        yield {name: [row.get(name) for row in batch] for name in names}


def _of_parts(parts: Iterator[Any], target: TargetSchema) -> Source:
    """Each chunk of a pandas or plain source guesses its own types, so all are cast to one schema."""

    def part_source(part: Any) -> Source:
        if source := _of_one(part, target):
            return source
        if isinstance(part, list) and isinstance(part[0], Mapping):
            return _of_many(part, target)
        raise _no_rows(part)

    # An empty page of dicts has no columns to compare.
    sources = (part_source(part) for part in parts if not isinstance(part, list) or part)
    first = next(sources, None)
    if first is None:
        return Source(pa.schema([]), [])
    head = list(itertools.islice(iter(first.next, None), 1))
    empty = {i for batch in head for i, values in enumerate(batch.columns) if values.null_count == len(batch)}
    schema = pa.schema([_roomy(field, i in empty, target) for i, field in enumerate(first.schema)])
    rest = (batch for source in itertools.chain([first], sources) for batch in iter(source.next, None))
    return Source(schema, (conform(batch, schema, "a later batch") for batch in itertools.chain(head, rest)))


def _roomy(field: pa.Field, is_empty: bool, target: TargetSchema) -> pa.Field:
    """A type that has room for what later chunks may hold."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        kind = pa.dictionary(pa.int32(), kind.value_type)
    elif _has(kind, pa.types.is_null) or (is_empty and pa.types.is_float64(kind)):
        kind = _stored_type(field.name, target) or (pa.string() if pa.types.is_null(kind) else kind)
    elif pa.types.is_int64(kind) and _stored_type(field.name, target) in (pa.float32(), pa.float64()):
        kind = pa.float64()
    return field.with_type(kind)


def conform(batch: pa.RecordBatch, schema: pa.Schema, what: str) -> pa.RecordBatch:
    """Matches columns by name, and converts values where nothing is lost."""
    if batch.schema.equals(schema):
        return batch
    if sorted(batch.schema.names) != sorted(schema.names):
        raise InvalidInputError(f"{what} has the columns {batch.schema.names}, and not {schema.names}")
    columns = []
    for field in schema:
        values = batch.column(field.name)
        try:
            columns.append(values if values.type == field.type else _cast(values, field.type))
        except _CONVERSION_ERRORS as error:
            raise InvalidInputError(
                f"column '{field.name}' of {what} is {values.type}, which cannot become {field.type}: {error}"
            ) from error
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    result = values.cast(kind)
    # Arrow's checked cast still drops a struct's fields and a time of day, and makes any number true.
    if not pa.types.is_nested(kind) and not pa.types.is_dictionary(kind):
        lossless = result.cast(values.type).equals(values) or pa.types.is_floating(kind)
    else:
        lossless = _field_names(values.type) <= _field_names(kind)
    if not lossless:
        raise pa.ArrowInvalid("some values would change")
    return result


def _field_names(kind: pa.DataType) -> set[tuple[str, ...]]:
    paths: set[tuple[str, ...]] = set()
    for field in map(kind.field, range(kind.num_fields)):
        step = (field.name,) if pa.types.is_struct(kind) else ()
        paths |= {step + path for path in _field_names(field.type) | {()}}
    return paths
