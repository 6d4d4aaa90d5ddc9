"""pandas counts time in nanoseconds, and Hudi in microseconds."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from cowl._data import Source
from cowl._errors import warn
from cowl._results import TableInfo


def exact_columns(key: Iterable[str] | None, stored: Iterable[pa.Field] = ()) -> set[str]:
    """Those that must keep every digit: two keys would become one, and text has room for them."""
    text = (field.name for field in stored if pa.types.is_string(field.type))
    return {name.split(".")[0].lower() for name in (*(key or ()), *text)}


def exact_columns_of(table: TableInfo) -> set[str]:
    return exact_columns(table.key, table.schema)


def in_microseconds(source: Source, exact: Callable[[], set[str]] = set) -> Source:
    """Cuts timestamps at any depth, with a warning if that changes one. `exact` is asked only if need be."""
    kinds = {i: _coarser(field.type) for i, field in enumerate(source.schema)}
    kinds = {i: kind for i, kind in kinds.items() if kind != source.schema.field(i).type}
    if kinds:
        kept = exact()
        kinds = {i: kind for i, kind in kinds.items() if source.schema.field(i).name.lower() not in kept}
    if not kinds:
        return source
    schema = pa.schema([field.with_type(kinds.get(i, field.type)) for i, field in enumerate(source.schema)])

    def batches() -> Iterator[pa.RecordBatch]:
        unwarned = set(kinds)
        for batch in iter(source.next, None):
            columns = batch.columns
            for i, kind in kinds.items():
                try:
                    columns[i] = columns[i].cast(kind)
                except pa.ArrowInvalid:
                    columns[i] = _cut(columns[i], kind)
                    if i in unwarned:
                        unwarned.remove(i)
                        warn(f"column '{schema.names[i]}' has nanoseconds, which are cut to microseconds")
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    return Source(schema, batches())


def _coarser(kind: pa.DataType) -> pa.DataType:
    def field(i: int) -> pa.Field:
        return kind.field(i).with_type(_coarser(kind.field(i).type))

    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp("us", kind.tz)
    if pa.types.is_dictionary(kind) and _coarser(kind.value_type) != kind.value_type:
        return _coarser(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([field(i) for i in range(kind.num_fields)])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_field, kind.item_field.with_type(_coarser(kind.item_type)), kind.keys_sorted)
    if pa.types.is_list(kind):
        return pa.list_(field(0))
    return pa.large_list(field(0)) if pa.types.is_large_list(kind) else kind


def _cut(values: pa.Array, kind: pa.DataType) -> pa.Array:
    import pyarrow.compute as pc

    # The cast alone goes towards 1970, which rounds earlier times up.
    if pa.types.is_timestamp(kind):
        values = pc.floor_temporal(values.cast(pa.timestamp("ns")), unit="microsecond")
    return values.cast(options=pc.CastOptions(kind, allow_time_truncate=True))
