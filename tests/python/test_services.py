"""The services, and the history that they keep or undo."""

import pickle
from pathlib import Path

import pytest

import cowl
from harness.birds import FIRST, bird, names


def test_savepoint_restore_and_rollback(birds):
    saved = birds.savepoint(user="ann", comment="before")
    second, third = (birds.upsert([bird(1, name)]).instant for name in ("hawk", "kite"))
    assert birds.savepoints() == [saved] and (saved.user, saved.comment) == ("ann", "before")
    with pytest.raises(TypeError, match="commit must be an instant"):
        birds.rollback(birds.upsert([]).instant)
    assert birds.rollback(third).undone == [third]
    assert birds.restore(saved.commit, dry_run=True).undone == [second]
    assert names(birds.scan())[1] == "hawk"
    birds.restore(saved.commit)
    assert names(birds.scan()) == FIRST
    assert birds.delete_savepoint(saved.commit) == saved and birds.savepoints() == []


def test_clean_and_archive(table):
    made = cowl.Table.create(table, "id int, n int", key="id")
    instants = [made.upsert({"id": [1], "n": [n]}).instant for n in range(5)]
    doomed = made.clean(retain_commits=1, dry_run=True)
    assert doomed.instant is None and all((table / name).exists() for name in doomed.files)
    assert made.clean(retain_commits=1).files == doomed.files != []
    with pytest.raises(cowl.NotFoundError):
        made.scan(as_of=instants[0]).count()
    made.configure({"hoodie.clean.commits.retained": 1})
    assert instants[0] in made.archive(min_commits=2, max_commits=3)
    assert instants[0] not in [instant.time for instant in made.timeline()]


def test_archive_names_what_holds_it_back(table):
    made = cowl.Table.create(table, "id int, n int", key="id")
    made.configure({"hoodie.clean.commits.retained": 1})
    made.upsert({"id": [1], "n": [0]})
    assert made.archive() == [] and made.archive().held_by is None
    saved = made.savepoint()
    for n in range(1, 5):
        made.upsert({"id": [1], "n": [n]})
    held = made.archive(min_commits=2, max_commits=3)
    assert held == [] and held.held_by == f"the savepoint {saved.commit}"
    assert pickle.loads(pickle.dumps(held)).held_by == held.held_by


def test_cluster_and_maintain(birds):
    birds.bulk_insert([bird(0, "auk")])
    planned = birds.cluster("id", partitions="dt=a", run=False)
    assert [(plan.instant, plan.state, plan.sort) for plan in birds.clusterings()] == [
        (planned.instant, "requested", ["id"])
    ]
    assert ("clustering", planned.instant) in [(run.service, run.instant) for run in birds.maintain()]
    assert list(names(birds.scan(where="dt = 'a'"))) == [0, 1, 2]


def test_doctor_and_erase(birds):
    assert birds.doctor() == []
    birds.bulk_insert([bird(1, "owl")])
    assert "duplicate_keys" in [finding.kind for finding in birds.doctor()]
    assert birds.erase("id = 3", dry_run=True).rows == birds.erase("id = 3").rows == 1
    assert not any(b"lark" in file.read_bytes() for file in Path(birds.path).rglob("*") if file.is_file())


@pytest.mark.parametrize("version", [6, 9])
def test_reads_of_changes_follow_each_other(table, version):
    made = cowl.Table.create(
        table, "id int, name string, ts long, dt string", key="id", table_version=version
    )
    since = made.settled_until()
    for key, name in FIRST.items():
        made.upsert([bird(key, name)])
        until = made.settled_until()
        assert names(made.scan(since=since, until=until)) == {key: name}
        since = until


def test_a_dry_run_of_messy_files(birds, tmp_path):
    (tmp_path / "in.csv").write_text("a report\nid|name|ts|dt\n1|hawk|2|a\nfour|crow|2|a\n")
    files = cowl.Files(tmp_path / "in.csv", delimiter="|", skip_lines=1, bad_rows=tmp_path / "bad.jsonl")
    tried = birds.upsert(files, dry_run=True)
    assert (tried.instant, tried.updated, tried.bad_rows, names(birds.scan())) == (None, 1, 1, FIRST)
    assert birds.upsert(files).bad_rows == 1 and "four" in (tmp_path / "bad.jsonl").read_text()
    assert names(birds.scan()) == FIRST | {1: "hawk"}


def test_ingest_mirrors_a_table_once_and_until_stopped(birds, tmp_path):
    mirror = tmp_path / "mirror"
    assert cowl.ingest(mirror, birds.path, once=True).written.inserted == 3
    birds.upsert([bird(1, "hawk")])
    events = []
    total = cowl.ingest(mirror, birds.path, interval=0.05, on_event=events.append, stop=lambda: events)
    assert (total.records, events[0].kind) == (1, "commit")
    assert names(cowl.Table(mirror).scan()) == FIRST | {1: "hawk"}
    with pytest.raises(ZeroDivisionError):
        cowl.ingest(mirror, birds.path, interval=0.05, on_event=lambda event: 1 / 0)
