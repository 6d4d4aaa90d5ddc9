"""What calls give back: plain values that print, compare and pickle."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa


@dataclass
class WriteResult:
    """What one write did."""

    instant: str | None
    """The commit's time. None if nothing changed, in which case there is no commit."""
    inserted: int
    updated: int
    deleted: int
    ignored: int
    """Rows that changed nothing: they lost to a newer row, or deleted an absent key."""
    upserted: int
    """Rows that went to a log unchecked, as the record and bucket indexes allow."""
    files_written: int
    bytes_written: int
    compaction: str | None
    """The instant of the compaction that followed, if one was due."""
    bad_rows: int = 0
    """Rows that were set aside, as `Files` can ask."""


@dataclass
class Progress:
    """What `on_progress` is told."""

    phase: str
    unit: str
    done: int
    total: int | None


@dataclass
class TableInfo:
    """How a table is laid out."""

    path: str
    name: str
    database: str | None
    type: Literal["cow", "mor"]
    table_version: int
    key: list[str]
    ordering: list[str]
    partition: list[str]
    has_meta_columns: bool
    base_file_format: str
    index: str
    merge_rule: str
    metadata_partitions: list[str]
    last_commit: str | None
    """The greatest requested time of a completed write."""
    last_completion: str | None
    """The greatest completion time of one."""
    schema: pa.Schema = field(repr=False)
    settings: dict[str, str] = field(repr=False)


@dataclass
class Instant:
    """One action on the timeline. The operation and the counts are known for completed writes."""

    time: str
    completion_time: str | None
    action: str
    state: Literal["requested", "inflight", "completed"]
    operation: str | None
    inserted: int
    updated: int
    deleted: int
    rows_written: int
    files_added: int
    files_updated: int
    partitions_written: int
    bytes_written: int


@dataclass
class FileSlice:
    """The current files of one file group, by their names within its partition."""

    partition: str
    file_id: str
    base_instant: str
    base_file: str | None
    base_bytes: int
    log_files: list[str]
    log_bytes: int


@dataclass
class IndexInfo:
    """One index of the metadata table."""

    name: str
    type: str
    columns: list[str]
    per_partition: bool
    file_groups: int
    bytes: int


@dataclass
class IndexCheck:
    """How one index compares with the data."""

    name: str
    entries: int
    differences: int
    examples: list[str]


@dataclass
class CompactionResult:
    """What a compaction merged. The instant is None if there was nothing to do."""

    instant: str | None
    file_groups: int
    log_files: int
    rows: int


@dataclass
class ClusterResult:
    """What a clustering replaced. The instant is None if there was nothing to do."""

    instant: str | None
    file_groups: int
    files_written: int
    rows: int


@dataclass
class SyncChange:
    """One difference between a table and what a metastore said of it."""

    target: str
    action: str
    detail: str


@dataclass
class Clustering:
    """A clustering on the active timeline."""

    instant: str
    state: Literal["requested", "inflight", "completed"]
    groups: int
    partitions: list[str]
    sort: list[str]


@dataclass
class ServiceRun:
    """One thing that `Table.maintain` did."""

    service: str
    instant: str | None
    summary: str


@dataclass
class Finding:
    """Something that is wrong with a table."""

    kind: str
    message: str
    remedy: str
    """A command line."""
    safe: bool
    """Whether `fix` applies the remedy."""
    fixed: bool


@dataclass
class EraseResult:
    """What an erasure removed. The instant is None if no live row matched."""

    instant: str | None
    rows: int
    files_holding: int
    """Files that had a version of an erased row."""
    files_deleted: int
    indexes: list[str]
    """Those that were built anew."""
    savepoints: list[str]
    """Those that still hold erased rows."""


@dataclass
class CleanResult:
    """What a clean deleted, by paths relative to the table."""

    instant: str | None
    earliest_retained: str | None
    files: list[str]
    bytes: int


class ArchiveResult(list[str]):
    """The instants that were archived, as a list."""

    held_by: str | None
    """In words, what keeps more from being archived. None if only the counts do."""

    def __init__(self, instants: Iterable[str] = (), held_by: str | None = None) -> None:
        super().__init__(instants)
        self.held_by = held_by


@dataclass
class Savepoint:
    """A commit whose files are kept, so that the table can be restored to it."""

    commit: str
    user: str | None
    comment: str | None
    created_ms: int
    """Since 1970."""
    files: int


@dataclass
class UndoResult:
    """What a restore or a rollback took away."""

    instant: str | None
    undone: list[str]
    """The writes that left the timeline, newest first."""
    files: list[str]


@dataclass
class IngestEvent:
    """A commit of `ingest`, an interval with nothing new, or an error after which it tries again."""

    kind: Literal["commit", "idle", "error"]
    written: WriteResult
    records: int
    """The messages or rows that were read."""
    bad_rows: int
    lag: int
    """How many messages or files are known to be waiting."""
    error: str | None
