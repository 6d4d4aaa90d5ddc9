"""When tables are compacted, and `cowl maintain`."""

import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import in_order
from harness.command import BINARY
from harness.samples import KEYS, NO_COMPACTION, SCHEMA, item
from harness.upkeep import operations, pending, scatter, settings

STRATEGY = "--set=hoodie.compaction.strategy=org.apache.hudi.table.action.compact.strategy."


@pytest.mark.parametrize(
    ("trigger", "commits", "seconds", "compacts"),
    [
        ("NUM_COMMITS", 2, 9999, True),
        ("NUM_COMMITS", 3, 0, False),
        ("TIME_ELAPSED", 3, 0, True),
        ("TIME_ELAPSED", 2, 9999, False),
        ("NUM_AND_TIME", 2, 0, True),
        ("NUM_AND_TIME", 2, 9999, False),
        ("NUM_AND_TIME", 3, 0, False),
        ("NUM_OR_TIME", 3, 0, True),
        ("NUM_OR_TIME", 2, 9999, True),
        ("NUM_OR_TIME", 3, 9999, False),
    ],
)
def test_triggers(cowl, table, trigger, commits, seconds, compacts):
    flags = settings(compact_inline_max_delta_commits=commits, compact_inline_max_delta_seconds=seconds)
    flags.append(f"--set=hoodie.compact.inline.trigger.strategy={trigger}")
    for ts in (1, 2):
        cowl.write("upsert", table, [item(1, ts=ts)], *KEYS, "--type", "mor", *flags)
    assert ("compact" in operations(cowl, table)) == compacts


def test_strategies_choose_the_file_groups(cowl, table):
    many = [item(key, f"name {key}", dt="big") for key in range(300)]
    cowl.write(
        "upsert",
        table,
        [*many, item(0, dt="often"), item(0, dt="young")],
        *KEYS,
        "--type",
        "mor",
        *NO_COMPACTION,
    )
    for batch in (many, [item(0, dt="often")], [item(0, dt="often"), item(0, dt="young")]):
        cowl.write("upsert", table, batch)
    for flags, chosen in [
        (settings(compaction_logfile_size_threshold=10_000), {"big"}),
        ([*settings(compaction_logfile_size_threshold=10_000), "--all"], {"big", "often", "young"}),
        (settings(compaction_target_io=0), {"big"}),
        (
            [STRATEGY + "LogFileNumBasedCompactionStrategy", *settings(compaction_logfile_num_threshold=2)],
            {"often"},
        ),
        (
            [STRATEGY + "DayBasedCompactionStrategy", *settings(compaction_daybased_target_partitions=1)],
            {"young"},
        ),
        (
            [
                STRATEGY + "PartitionRegexBasedCompactionStrategy",
                *settings(compaction_partition_path_regex=".*g"),
            ],
            {"big", "young"},
        ),
    ]:
        copy = shutil.copytree(table, table.with_name("copy"))
        cowl("compact", copy, *flags)
        assert {g["partition"][3:] for g in cowl.json("files", copy) if not g["logs"]} == chosen, flags
        shutil.rmtree(copy)


def test_writes_plan_and_maintain_runs(cowl, table):
    flags = settings(compact_schedule_inline=True, compact_inline_max_delta_commits=2)
    flags.append("--set=hoodie.compact.inline.trigger.strategy=NUM_COMMITS_AFTER_LAST_REQUEST")
    for ts in (1, 2, 3):
        cowl.write("upsert", table, [item(1, ts=ts)], *KEYS, "--type", "mor", *flags)
    [plan] = pending(cowl, table)
    assert [(run["service"], run["instant"]) for run in cowl.json("maintain", table)] == [
        ("compaction", plan)
    ]
    assert cowl("maintain", table) == "nothing is due\n"
    plan = cowl.json("compact", table, "--schedule")["instant"]
    assert pending(cowl, table) == [plan]
    assert cowl.json("compact", table, "--execute")["instant"] == plan
    assert cowl.read(table, "--query", "read-optimized") == [item(1, ts=3)]


@pytest.mark.parametrize("service", ["compaction", "clustering"])
def test_a_procedure_runs_no_more_plans_than_its_limit(cowl, table, service):
    rows = scatter(cowl, table, "--type", "mor")

    def call(arguments):
        statement = f"call run_{service}(path => '{table}', {arguments})"
        cowl("sql", "--warehouse", table.parent / "house", "-c", statement)

    for partition in "ab":
        only = f"hoodie.compaction.partition.path.regex=dt={partition}"
        call(
            f"op => 'schedule', partition_regex_pattern => 'dt={partition}'"
            if service == "clustering"
            else f"op => 'schedule', options => '{only},{STRATEGY[6:]}PartitionRegexBasedCompactionStrategy'"
        )
    first, second = pending(cowl, table)
    call("op => 'execute', limit => 0")
    assert pending(cowl, table) == [first, second]
    call("op => 'run', limit => 1")
    assert pending(cowl, table) == [second]
    assert cowl.read(table) == rows


def test_maintain_does_what_writes_were_told_to_leave(cowl, table):
    off = settings(clean_automatic=False, archive_automatic=False, clustering_async_enabled=True)
    rows = scatter(cowl, table, "--type", "mor", *off, *settings(compact_inline_max_delta_commits=4))
    dead = str(int(cowl.json("timeline", table)[-1]["completion_time"]) + 1)
    (table / f".hoodie/timeline/{dead}.deltacommit.requested").touch()
    assert [run["service"] for run in cowl.json("maintain", table)] == [
        "rollback",
        "compaction",
        "clustering",
    ]
    for _ in range(2):
        cowl.write("upsert", table, rows)
    short = settings(clean_commits_retained=1, keep_min_commits=2, keep_max_commits=3)
    assert [run["service"] for run in cowl.json("maintain", table, *short)] == ["clean", "archive"]
    assert cowl.read(table) == rows
    assert cowl.json("doctor", table) == []


@pytest.mark.parametrize(
    ("kind", "version", "stop", "rounds"),
    [
        ("mor", 9, signal.SIGTERM, 6),
        ("cow", 6, signal.SIGINT, 4),
        *(
            pytest.param(k, v, signal.SIGTERM, 60, marks=pytest.mark.soak)
            for k in ("cow", "mor")
            for v in (6, 8, 9)
        ),
    ],
)
def test_watch_works_beside_writers_and_stops_on_a_signal(cowl, table, kind, version, stop, rounds):
    flags = settings(
        clustering_async_enabled=True, clustering_async_max_commits=2, parquet_small_file_limit=0
    )
    flags += [*settings(compact_inline_max_delta_commits=3), *NO_COMPACTION, "--index", "record"]
    cowl("create", table, "--schema", SCHEMA, *KEYS, "--type", kind, "--table-version", version, *flags)

    def write(first):
        """Each commit adds a key and updates the one before."""
        for key in range(first, first + rounds):
            cowl.write("upsert", table, [item(key), item(key - 1, "updated", 2)])
        return [*(item(key, "updated", 2) for key in range(first - 1, key)), item(key)]

    words = [BINARY, "maintain", table, "--watch", "--interval", "0.05", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            with ThreadPoolExecutor() as pool:
                rows = [row for written in pool.map(write, (1000, 2000)) for row in written]
            assert any(json.loads(line)["service"] == "clustering" for line in watcher.stdout)
        finally:
            watcher.send_signal(stop)
        errors = watcher.communicate()[1]
    assert (watcher.returncode, errors) == (0, "")
    assert cowl.read(table) == in_order(rows)
    assert not list(table.glob(".hoodie/.heartbeat/*"))
    assert "inflight" not in {i["state"] for i in cowl.json("timeline", table)}
    cowl("index", table, "verify")
