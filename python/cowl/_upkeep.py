"""The part of `Table` that runs its services."""

from collections.abc import Iterable
from typing import Literal

from cowl._errors import InvalidInputError
from cowl._handles import Handles
from cowl._options import Names, name_list, not_empty, text_list, wrong_type
from cowl._results import (
    ArchiveResult,
    CleanResult,
    Clustering,
    ClusterResult,
    CompactionResult,
    EraseResult,
    Finding,
    Savepoint,
    ServiceRun,
    SyncChange,
    UndoResult,
)


def _undoing(commit: str, dry_run: bool) -> dict[str, object]:
    """A write that changed nothing has the instant None, which must not come to mean the newest commit."""
    if not isinstance(commit, str):
        raise wrong_type("commit", "an instant", commit)
    return {"commit": not_empty(commit, "commit"), "dry_run": dry_run}


class Upkeep(Handles):
    """With `dry_run` a call changes nothing, and its result tells what it would have done."""

    def compact(
        self, *, plan: bool = True, run: bool = True, instant: str | None = None, all: bool = False
    ) -> CompactionResult:
        """Merges logs into new base files, finishing any pending plan first.

        `run=False` only plans, and `plan=False` only runs what is pending. `instant` runs that plan alone.
        `all` takes every file group that has logs, whatever the table's strategy says.
        """
        options = {"plan": plan, "run": run, "instant": not_empty(instant, "instant"), "all": all}
        with self._borrow() as handle:
            return CompactionResult(**handle.compact(options))

    def cluster(
        self,
        sort: Names | None = None,
        *,
        order: Literal["linear", "z-order", "hilbert"] | None = None,
        partitions: str | Iterable[str] | None = None,
        where: str | None = None,
        plan: bool = True,
        run: bool = True,
        instant: str | None = None,
    ) -> ClusterResult:
        """Joins small files and, given `sort`, sorts the rows of large ones too.

        `partitions` and `where` choose partitions. `plan`, `run` and `instant` are as for `compact`.
        """
        paths = text_list(partitions, "partitions")
        if paths == []:
            raise InvalidInputError("partitions is empty")
        options = {
            "sort": name_list(sort, "sort"),
            "order": order,
            "partitions": paths,
            "where": not_empty(where, "where"),
            "plan": plan,
            "run": run,
            "instant": not_empty(instant, "instant"),
        }
        with self._borrow() as handle:
            return ClusterResult(**handle.cluster(options))

    def clusterings(self) -> list[Clustering]:
        """Those on the active timeline, oldest first."""
        with self._borrow() as handle:
            return [Clustering(**fields) for fields in handle.clusterings()]

    def clean(
        self,
        *,
        retain_commits: int | None = None,
        retain_versions: int | None = None,
        retain_hours: int | None = None,
        dry_run: bool = False,
    ) -> CleanResult:
        """Deletes old versions of files. Give one measure of what to keep, or the table's settings say."""
        keep = {
            "retain_commits": retain_commits,
            "retain_versions": retain_versions,
            "retain_hours": retain_hours,
        }
        with self._borrow() as handle:
            return CleanResult(**handle.clean({**keep, "dry_run": dry_run}))

    def archive(
        self, *, min_commits: int | None = None, max_commits: int | None = None, dry_run: bool = False
    ) -> ArchiveResult:
        """Moves old instants off the active timeline, and returns them with what holds others back.

        `min_commits` stay, and nothing happens until there are more than `max_commits`.
        """
        options = {"min_commits": min_commits, "max_commits": max_commits, "dry_run": dry_run}
        with self._borrow() as handle:
            return ArchiveResult(**handle.archive(options))

    def savepoint(
        self, commit: str | None = None, *, user: str | None = None, comment: str | None = None
    ) -> Savepoint:
        """Keeps the files of a commit, by default the newest, so that the table can be restored to it."""
        options = {"commit": not_empty(commit, "commit"), "user": user, "comment": comment}
        with self._borrow() as handle:
            return Savepoint(**handle.savepoint(options))

    def savepoints(self) -> list[Savepoint]:
        """Oldest first."""
        with self._borrow() as handle:
            return [Savepoint(**fields) for fields in handle.savepoints()]

    def delete_savepoint(self, commit: str, *, dry_run: bool = False) -> Savepoint:
        """Lets the files of that commit be cleaned again."""
        with self._borrow() as handle:
            return Savepoint(**handle.delete_savepoint(_undoing(commit, dry_run)))

    def restore(self, commit: str, *, dry_run: bool = False) -> UndoResult:
        """Undoes, for good, every write after the savepoint of that commit."""
        with self._borrow() as handle:
            return UndoResult(**handle.restore(_undoing(commit, dry_run)))

    def rollback(self, commit: str, *, dry_run: bool = False) -> UndoResult:
        """Undoes, for good, the newest completed write, or an unfinished one whose writer has died."""
        with self._borrow() as handle:
            return UndoResult(**handle.rollback(_undoing(commit, dry_run)))

    def erase(self, where: str, *, dry_run: bool = False) -> EraseResult:
        """Deletes rows and every stored trace of them. The history goes too, apart from savepoints."""
        with self._borrow() as handle:
            return EraseResult(**handle.erase({"where": where, "dry_run": dry_run}))

    def maintain(self) -> list[ServiceRun]:
        """Runs the services that are pending or due, once. Writers may carry on meanwhile."""
        with self._borrow() as handle:
            return [ServiceRun(**fields) for fields in handle.maintain()]

    def doctor(
        self, *, fix: bool = False, quick: bool = False, metastore: str | None = None
    ) -> list[Finding]:
        """Says what is wrong with the table.

        `fix` applies the remedies that change no row and destroy no history. `quick` reads no rows.
        """
        options = {"fix": fix, "quick": quick, "metastore": metastore}
        with self._borrow() as handle:
            return [Finding(**fields) for fields in handle.doctor(options)]

    def sync(
        self,
        metastore: str | None = None,
        *,
        database: str | None = None,
        name: str | None = None,
        dry_run: bool = False,
    ) -> list[SyncChange]:
        """Makes the Hive metastore at thrift://HOST:PORT describe the table, and returns what differed.

        What is not given comes from the table's `hoodie.datasource.hive_sync.*` settings.
        """
        options = {"metastore": metastore, "database": database, "name": name, "dry_run": dry_run}
        with self._borrow() as handle:
            return [SyncChange(**fields) for fields in handle.sync(options)]
