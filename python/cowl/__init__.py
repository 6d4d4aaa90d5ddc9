"""Cowl writes, reads and maintains Apache Hudi tables, with no JVM.

table = cowl.Table.create("orders", "id int, total double, ts long", key="id", ordering="ts")
table.upsert(frame)
table.scan(where="total > 100").to_pandas()
cowl.sql("select count(*) from hudi.`./orders`").to_arrow()
"""

from importlib import import_module
from types import ModuleType

# In a wheel, the extension links the Arrow libraries that this loads.
import pyarrow  # noqa: F401

from cowl import _core
from cowl._core import Explain
from cowl._errors import (
    CancelledError,
    ConflictError,
    CorruptError,
    CowlError,
    CowlWarning,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    StorageError,
    UnsupportedError,
)
from cowl._files import Files
from cowl._ingest import ingest
from cowl._options import OpenOptions
from cowl._plugins import FileGroup, Index, IndexedTable, IndexUpdate, MergeRule
from cowl._results import (
    ArchiveResult,
    CleanResult,
    Clustering,
    ClusterResult,
    CompactionResult,
    EraseResult,
    FileSlice,
    Finding,
    IndexCheck,
    IndexInfo,
    IngestEvent,
    Instant,
    Progress,
    Savepoint,
    ServiceRun,
    SyncChange,
    TableInfo,
    UndoResult,
    WriteResult,
)
from cowl._rows import Rows
from cowl._scan import Scan
from cowl._sql import SqlResult, SqlSession, sql
from cowl._table import Table, write

__version__: str = _core.version

__all__ = [
    "ArchiveResult",
    "CancelledError",
    "CleanResult",
    "ClusterResult",
    "Clustering",
    "CompactionResult",
    "ConflictError",
    "CorruptError",
    "CowlError",
    "CowlWarning",
    "EraseResult",
    "Explain",
    "FileGroup",
    "FileSlice",
    "Files",
    "Finding",
    "Index",
    "IndexCheck",
    "IndexInfo",
    "IndexUpdate",
    "IndexedTable",
    "IngestEvent",
    "Instant",
    "InvalidInputError",
    "MergeRule",
    "NotFoundError",
    "OpenOptions",
    "OutcomeUnknownError",
    "Progress",
    "Rows",
    "Savepoint",
    "Scan",
    "ServiceRun",
    "SqlResult",
    "SqlSession",
    "StorageError",
    "SyncChange",
    "Table",
    "TableInfo",
    "UndoResult",
    "UnsupportedError",
    "WriteResult",
    "ingest",
    "sql",
    "write",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if isinstance(globals()[_name], type) and issubclass(globals()[_name], BaseException):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> ModuleType:
    """`cowl.ray` imports Ray, so it waits until it is asked for."""
    if name != "ray":
        raise AttributeError(f"module 'cowl' has no attribute {name!r}")
    return import_module("cowl.ray")
