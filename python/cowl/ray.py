"""Reads, writes and looks after tables on a Ray cluster. Rows stay with the workers.

orders = ray.data.read_parquet("s3://landing/orders")
cowl.ray.write("s3://lake/orders", orders)
cowl.ray.read("s3://lake/orders", where="total > 100").count()
"""

import copy
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack

import pyarrow as pa
import ray
import ray.data
from ray.data.block import BlockMetadata
from ray.exceptions import RayTaskError

import cowl
from cowl import _core
from cowl._data import Source as Batches
from cowl._data import as_source
from cowl._handles import Handles
from cowl._nanoseconds import exact_columns_of, in_microseconds
from cowl._options import PathLike, open_arguments, wrong_type
from cowl._table import _split

__all__ = ["Sink", "Source", "TaskOptions", "cluster", "compact", "read", "write"]

Operation: TypeAlias = Literal["upsert", "insert", "bulk_insert", "overwrite", "overwrite_table", "delete"]

_MEMORY_FOR_A_CPU = 1 << 30
# Ray cuts the input of a write task into blocks, and each run of blocks needs a position.
_POSITIONS_IN_A_TASK = 1 << 24
# A run is held until it is staged.
_BYTES_IN_A_RUN = 64 << 20
# In seconds, after each storage error. Ray Data's own retries would know no end.
_PAUSES = (0.5, 2, 8)

_Value = TypeVar("_Value")


class TaskOptions(TypedDict, total=False):
    concurrency: int | None
    """How many tasks run at once. The default is as many as the cluster has CPUs for."""
    task_bytes: int | None
    """About how many bytes of input a task may hold. The default is a quarter of its memory limit."""
    ray_remote_args: dict[str, Any] | None
    """Ray's options for each task. A task has a thread for each of its `num_cpus`."""


@contextmanager
def _own_errors() -> Iterator[None]:
    """Raises a worker's error as what it is, with Ray's account as its cause."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, cowl.CowlError):
            raise error.cause from error
        raise


class _Workers:
    """How tasks are started, and how each opens the table. It travels with them."""

    def __init__(self, table: Handles, options: TaskOptions) -> None:
        for name in options.keys() - TaskOptions.__annotations__.keys():
            raise TypeError(f"there is no option {name!r}")
        self._remote_args = options.get("ray_remote_args") or {}
        self._concurrency = options.get("concurrency")
        self._cpus = self._remote_args.get("num_cpus") or 1
        threads = math.ceil(self._cpus)
        self._path = table.path
        self._options = table.__getstate__()["options"] | {"threads": threads}
        self._options["memory_limit"] = self._options.get("memory_limit") or threads * _MEMORY_FOR_A_CPU
        self._task_bytes = options.get("task_bytes")
        if self._task_bytes is None:
            self._task_bytes = open_arguments(self._options)["memory_limit"] // 4

    def open(self) -> _core.Handle:
        return _core.Handle.open(self._path, open_arguments(self._options))

    def count(self) -> int:
        if not ray.is_initialized():
            ray.init()
        if self._concurrency is not None:
            return self._concurrency
        return max(1, int(ray.cluster_resources().get("CPU", 0) / self._cpus))

    def for_engine(self) -> dict[str, Any]:
        return {"run": self._run, "workers": self.count(), "task_bytes": self._task_bytes}

    def _run(self, tasks: list[bytes]) -> list[bytes]:
        start = ray.remote(_run_task).options(
            **{"retry_exceptions": [cowl.StorageError], **self._remote_args}
        )
        shared, started = ray.put(self), []
        running: list[ray.ObjectRef] = []
        try:
            with _own_errors():
                for task in tasks:
                    if self._concurrency is not None and len(running) >= self._concurrency:
                        done, running = ray.wait(running, num_returns=1)
                        ray.get(done)
                    started.append(start.remote(shared, task))
                    running.append(started[-1])
                return list(ray.get(started))
        except BaseException:
            for reference in running:
                ray.cancel(reference)
            raise


def _run_task(workers: _Workers, task: bytes) -> bytes:
    return workers.open().run_task(task)


def _with_retries(work: Callable[[], _Value]) -> _Value:
    for pause in _PAUSES:
        try:
            return work()
        except cowl.StorageError:
            time.sleep(pause)
    return work()


def _read_task(handle: _core.Handle, task: bytes) -> Iterator[pa.RecordBatch]:
    """A task gives its rows in the same order each time, so a new try passes over those that have gone."""
    given, pauses = 0, iter(_PAUSES)
    while True:
        try:
            with closing(handle.run_scan_task(task)) as stream:
                read = 0
                while batches := stream.read(False):
                    (batch,) = batches
                    read += len(batch)
                    if read > given:
                        yield batch.slice(len(batch) - (read - given))
                        given = read
            return
        except cowl.StorageError:
            if (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)


def _read_tasks(workers: _Workers, schema: pa.Schema, tasks: list[bytes]) -> Iterator[pa.Table]:
    handle, is_empty = _with_retries(workers.open), True
    for task in tasks:
        for batch in _read_task(handle, task):
            is_empty = False
            yield pa.Table.from_batches([batch], schema)
    if is_empty:
        yield schema.empty_table()


def _runs(blocks: Iterable[Batches]) -> Iterator[tuple[pa.Schema, list[pa.RecordBatch]]]:
    for schema, alike in itertools.groupby(blocks, key=lambda block: block.schema):
        run: list[pa.RecordBatch] = []
        size = 0
        for batch in (batch for block in alike for batch in iter(block.next, None)):
            if size >= _BYTES_IN_A_RUN:
                yield schema, run
                run, size = [], 0
            run.append(batch)
            size += batch.nbytes
        yield schema, run


def _table(table: cowl.Table | PathLike) -> cowl.Table:
    return table if isinstance(table, cowl.Table) else cowl.Table(table)


class Source(ray.data.Datasource):  # type: ignore[misc]
    """A query as a Ray Data source. It is planned at once, so each run gives the same rows."""

    def __init__(self, scan: cowl.Scan, **options: Unpack[TaskOptions]) -> None:
        super().__init__()
        self._workers = _Workers(scan._table, options)
        with scan._table._borrow() as handle:
            self._schema, self._tasks = handle.plan_scan(scan._options, 4 * self._workers.count())

    def get_name(self) -> str:
        return "Cowl"

    def estimate_inmemory_data_size(self) -> int | None:
        return sum(size for _, size in self._tasks) or None

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ray.data.ReadTask]:
        count = max(1, min(parallelism, len(self._tasks)))
        cuts = [len(self._tasks) * i // count for i in range(count + 1)]
        return [
            ray.data.ReadTask(
                functools.partial(_read_tasks, self._workers, self._schema, [task for task, _ in share]),
                BlockMetadata(
                    num_rows=None, size_bytes=sum(size for _, size in share) or None, exec_stats=None
                ),
                schema=self._schema,
                per_task_row_limit=per_task_row_limit,
            )
            for share in (self._tasks[begin:end] for begin, end in itertools.pairwise(cuts))
        ]


class Sink(ray.data.Datasink):  # type: ignore[misc]
    """One write as a Ray Data sink. `evolve_to` is the input's schema, if the table may grow to fit it."""

    def __init__(
        self,
        table: cowl.Table | PathLike,
        operation: Operation = "upsert",
        *,
        evolve_to: pa.Schema | None = None,
        **options: Unpack[TaskOptions],
    ) -> None:
        self._table = _table(table)
        self._how = {"operation": operation, "evolve_schema": evolve_to is not None, "schema": evolve_to}
        self._workers = _Workers(self._table, options)
        self._pending: _core.PendingWrite | None = None
        self._task = b""
        self._exact = exact_columns_of(self._table.info())
        self.result: cowl.WriteResult | None = None
        """What the write did, once it has ended."""

    def __getstate__(self) -> dict[str, Any]:
        return {"_workers": self._workers, "_task": self._task, "_exact": self._exact}

    def get_name(self) -> str:
        return "Cowl"

    def _begin(self) -> _core.PendingWrite:
        if self._pending is None:
            handle = _core.Handle.open(self._table.path, self._table._arguments)
            self._pending = handle.begin_write(self._how, self._workers.for_engine())
            self._task = self._pending.input_task()
        return self._pending

    def _end(self) -> None:
        pending, self._pending = self._pending, None
        if pending is not None:
            pending.close()

    def on_write_start(self, schema: pa.Schema | None = None) -> None:
        self._begin()

    def write(self, blocks: Iterable[Any], ctx: Any) -> list[bytes]:
        handle = _with_retries(self._workers.open)

        def stage(position: int, schema: pa.Schema, run: list[pa.RecordBatch]) -> bytes:
            rows = in_microseconds(Batches(schema, run), lambda: self._exact)
            return handle.run_input_task(self._task, position, rows)

        runs = enumerate(_runs(map(as_source, blocks)), ctx.task_idx * _POSITIONS_IN_A_TASK)
        return [_with_retries(functools.partial(stage, position, *run)) for position, run in runs]

    def on_write_complete(self, write_result: Any) -> None:
        reports = [report for some in write_result.write_returns for report in some]
        try:
            self.result = cowl.WriteResult(**self._begin().commit(reports))
        finally:
            self._end()

    def on_write_failed(self, error: Exception) -> None:
        self._end()


def _task_options(options: dict[str, Any]) -> TaskOptions:
    """Takes them out of `options`."""
    return TaskOptions(
        concurrency=options.pop("concurrency", None),
        task_bytes=options.pop("task_bytes", None),
        ray_remote_args=options.pop("ray_remote_args", None),
    )


def read(table: cowl.Table | cowl.Scan | PathLike, **options: Any) -> ray.data.Dataset:
    """The rows of a query as a dataset. The options are those of `Table.scan` and `TaskOptions`."""
    tasks = _task_options(options)
    if isinstance(table, cowl.Scan) and options:
        raise TypeError(f"a scan takes no further options, such as {next(iter(options))!r}")
    scan = table if isinstance(table, cowl.Scan) else _table(table).scan(**options)
    return ray.data.read_datasource(Source(scan, **tasks), **_for_dataset(tasks))


def _for_dataset(tasks: TaskOptions) -> dict[str, Any]:
    return {"concurrency": tasks["concurrency"], "ray_remote_args": copy.deepcopy(tasks["ray_remote_args"])}


def _schema_of(dataset: ray.data.Dataset) -> pa.Schema:
    for block in dataset.limit(1).iter_batches(batch_size=None, batch_format=None):
        return as_source(block).schema
    raise cowl.InvalidInputError("the dataset is empty, so its columns are unknown")


def write(
    table: cowl.Table | PathLike,
    dataset: ray.data.Dataset,
    operation: Operation = "upsert",
    *,
    evolve_schema: bool = False,
    **options: Any,
) -> cowl.WriteResult:
    """Writes a dataset in one commit, with the result that one process would give for the same rows in order.

    The options are `TaskOptions` and, with a path, those with which `cowl.write` creates a table.
    """
    if not isinstance(dataset, ray.data.Dataset):
        raise wrong_type("dataset", "a ray.data.Dataset", dataset)
    tasks = _task_options(options)
    schema = functools.cache(lambda: _schema_of(dataset))
    if not isinstance(table, cowl.Table):
        table = _open_or_create(table, schema, options)
    elif options:
        raise TypeError(f"a table takes no further options, such as {next(iter(options))!r}")
    sink = Sink(table, operation, evolve_to=schema() if evolve_schema else None, **tasks)
    # Of rows that tie, the last wins.
    execution = dataset.context.execution_options
    was_ordered, execution.preserve_order = execution.preserve_order, True
    try:
        sink._begin()
        with _own_errors():
            dataset.write_datasink(sink, **_for_dataset(tasks))
    finally:
        execution.preserve_order = was_ordered
        sink._end()
    assert sink.result is not None
    return sink.result


def _open_or_create(path: PathLike, schema: Callable[[], pa.Schema], options: Any) -> cowl.Table:
    layout, opening = _split(options)
    if any(value is not None for name, value in layout.items() if name != "settings"):
        exists = cowl.Table.exists(path, **opening)
        cowl.write(path, (pa.schema([]) if exists else schema()).empty_table(), "insert", **options)
    opening["settings"] = layout["settings"]
    return cowl.Table(path, **opening)


def _on_workers(table: cowl.Table | PathLike, options: dict[str, Any]) -> cowl.Table:
    """The table for one call, whose services run on Ray."""
    local = _table(table)
    workers = _Workers(local, _task_options(options))
    driver = copy.copy(local)
    driver._idle = [_core.Handle.open(local.path, local._arguments).on_workers(workers.for_engine())]
    return driver


def compact(table: cowl.Table | PathLike, **options: Any) -> cowl.CompactionResult:
    """`Table.compact` on the workers. It takes that method's options and `TaskOptions`."""
    return _on_workers(table, options).compact(**options)


def cluster(table: cowl.Table | PathLike, **options: Any) -> cowl.ClusterResult:
    """`Table.cluster` on the workers. It takes that method's options and `TaskOptions`."""
    return _on_workers(table, options).cluster(**options)
