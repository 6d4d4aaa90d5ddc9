"""Mirroring a source into a table."""

from collections.abc import Callable
from typing import Any, Literal, Unpack

import pyarrow as pa

from cowl import _core
from cowl._errors import InvalidInputError
from cowl._options import PathLike, Settings, not_empty, open_arguments, path_text, settings_text, wrong_type
from cowl._results import IngestEvent, WriteResult
from cowl._table import CreateOptions, Table, _open_matching, _split


def _event(fields: dict[str, Any]) -> IngestEvent:
    written: Any = WriteResult(**fields["written"])
    return IngestEvent(**(fields | {"written": written}))


def ingest(
    path: PathLike,
    source: PathLike,
    *,
    once: bool = False,
    stop: Callable[[], object] | None = None,
    on_event: Callable[[IngestEvent], object] | None = None,
    format: Literal["json", "avro", "debezium"] | None = None,
    interval: float = 10,
    commit_records: int | None = None,
    commit_bytes: int | None = None,
    checkpoint: str | None = None,
    transform: str | None = None,
    schema: str | pa.Schema | None = None,
    source_schema: str | pa.Schema | None = None,
    file_options: Settings | None = None,
    bad_rows: PathLike | None = None,
    metastore: str | None = None,
    kafka: Settings | None = None,
    from_latest: bool = False,
    accept_gaps: bool = False,
    unavailable_value: str | None = None,
    **options: Unpack[CreateOptions],
) -> IngestEvent:
    """Mirrors kafka://HOST:PORT/TOPIC, a folder or another table, exactly once, and returns the sums.

    With `once` it ends when it has what the source held at the start. When `stop()` is true it commits what
    it has read, and ends. After Ctrl-C or an exception, the next run goes on from the last commit.

    `interval` is in seconds, and `checkpoint` is the command's `--name`. The other arguments are the
    command's flags, and those of `Table.create` for a table that is not there yet.
    """
    if not isinstance(interval, int | float):
        raise wrong_type("interval", "a number of seconds", interval)
    for name, amount in {
        "interval": interval * 1000,
        "commit_records": commit_records,
        "commit_bytes": commit_bytes,
    }.items():
        if isinstance(amount, int | float) and not 1 <= amount < 1e15:
            raise InvalidInputError(f"{name} is out of range")
    how: dict[str, Any] = {
        "source": path_text(source, "source"),
        "once": once,
        "stop": None if stop is None else lambda: bool(stop()),
        "on_event": None if on_event is None else lambda fields: on_event(_event(fields)),
        "format": format,
        "interval_ms": int(interval * 1000),
        "commit_records": commit_records,
        "commit_bytes": commit_bytes,
        "checkpoint": not_empty(checkpoint, "checkpoint"),
        "transform": not_empty(transform, "transform"),
        "file_options": settings_text(file_options, "file_options"),
        "bad_rows": None if bad_rows is None else path_text(bad_rows, "bad_rows"),
        "metastore": not_empty(metastore, "metastore"),
        "kafka": settings_text(kafka, "kafka"),
        "from_latest": from_latest,
        "accept_gaps": accept_gaps,
        "unavailable_value": not_empty(unavailable_value, "unavailable_value"),
    }
    for name, columns in {"schema": schema, "source_schema": source_schema}.items():
        if columns is not None:
            how[name] = _core.parse_schema(columns) if isinstance(columns, str) else pa.schema(columns)
    layout, opening = _split(options)
    if Table.exists(path, **opening):
        opening = _open_matching(path, layout, opening)._options
        how.pop("schema", None)
    elif schema is not None or any(layout.values()):
        how["layout"] = layout
    return _event(_core.ingest(path_text(path), how, open_arguments(opening)))
