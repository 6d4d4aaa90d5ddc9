"""`cowl doctor` finds each kind of trouble, and the command that it names mends it."""

import json
import os
import shutil
import subprocess

import pytest

from harness import contents
from harness.command import BINARY
from harness.samples import KEYS, NO_COMPACTION, item
from harness.upkeep import base_files

ROWS = [item(1), item(2), item(3)]


@pytest.fixture
def table(tmp_path):
    """Remedies must quote this."""
    return tmp_path / "it's a $table"


def findings(cowl, table, *flags):
    done = cowl.run("doctor", table, "--json", *flags, status=None)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if all(finding["fixed"] for finding in found) else 1), done.stderr
    return found


def next_time(cowl, table):
    return str(int(cowl.json("timeline", table)[-1]["completion_time"]) + 1)


def copy_file(cowl, table, name):
    file = base_files(cowl, table)[0]
    shutil.copy(file, file.with_name(name))


def dead_writer(cowl, table):
    time = next_time(cowl, table)
    for state in ("requested", "inflight"):
        (table / f".hoodie/timeline/{time}.deltacommit.{state}").touch()
    copy_file(cowl, table, f"half-0_0-0-0_{time}.parquet")


def age_plans(table):
    for plan in table.glob(".hoodie/timeline/*.requested"):
        os.utime(plan, (0, 0))


def forgotten_compaction(cowl, table):
    cowl.write("upsert", table, ROWS)
    cowl("compact", table, "--schedule")
    age_plans(table)


def forgotten_clustering(cowl, table):
    cowl("cluster", table, "--schedule", "--sort", "id")
    age_plans(table)


def many_logs(cowl, table):
    for _ in range(5):
        cowl.write("upsert", table, ROWS)


def many_files(cowl, table):
    for key in range(10, 13):
        cowl.write("bulk-insert", table, [item(key)])


def repeated_key(cowl, table):
    cowl.write("bulk-insert", table, [item(1, "older", 0)])


def file_of_no_instant(cowl, table):
    copy_file(cowl, table, f"lost-0_0-0-0_{next_time(cowl, table)}.parquet")


def file_older_than_the_table(cowl, table):
    copy_file(cowl, table, "lost-0_0-0-0_20200101000000000.parquet")


def file_of_a_repeated_task(cowl, table):
    file_id, _, rest = base_files(cowl, table)[0].name.split("_")
    copy_file(cowl, table, f"{file_id}_9-9-9_{rest}")


def foreign_file(cowl, table):
    copy_file(cowl, table, "my copy.parquet")


def lost_index(cowl, table):
    shutil.rmtree(table / ".hoodie/metadata/record_index")


TROUBLES = [
    (dead_writer, "stuck_instant", True),
    (forgotten_compaction, "stuck_instant", True),
    (forgotten_clustering, "stuck_instant", True),
    (many_logs, "log_backlog", True),
    (many_files, "small_files", True),
    (repeated_key, "duplicate_keys", False),
    (file_of_no_instant, "orphan_files", True),
    (file_older_than_the_table, "orphan_files", True),
    (file_of_a_repeated_task, "orphan_files", True),
    (foreign_file, "orphan_files", False),
    (lost_index, "index_drift", True),
]


@pytest.mark.parametrize(("cause", "problem", "safe"), TROUBLES)
def test_each_finding_names_what_mends_it(cowl, table, cause, problem, safe):
    cowl.write("upsert", table, ROWS, *KEYS, "--type", "mor", "--index", "record", *NO_COMPACTION)
    cause(cowl, table)
    rows, before = cowl.read(table), contents(table)
    finding, *others = findings(cowl, table)
    assert (finding["kind"], finding["safe"], finding["fixed"]) == (problem, safe, False)
    # A stray file also makes the folder differ from the metadata table.
    assert all(
        (problem, other["kind"], other["safe"]) == ("orphan_files", "index_drift", False) for other in others
    )
    assert contents(table) == before

    copy = shutil.copytree(table, table.with_name("copy"))
    assert [(f["kind"], f["fixed"]) for f in findings(cowl, copy, "--fix")] == [(problem, safe)]
    assert [f["kind"] for f in findings(cowl, copy)] == ([] if safe else [problem])
    assert cowl.read(copy) == rows

    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    subprocess.run(finding["remedy"], shell=True, check=True, env=environment)
    assert cowl("doctor", table) == "the table is healthy\n"
    assert cowl.read(table) == (ROWS if cause is repeated_key else rows)


@pytest.mark.parametrize(("index", "kinds"), [("bloom", []), ("global-bloom", ["duplicate_keys"])])
def test_a_key_may_repeat_across_partitions_unless_the_index_is_global(cowl, table, index, kinds):
    cowl.write("bulk-insert", table, [item(1, dt="a"), item(1, dt="b")], *KEYS, "--index", index)
    assert [finding["kind"] for finding in findings(cowl, table)] == kinds
    assert findings(cowl, table, "--quick") == []


@pytest.mark.parametrize("lost", ["timeline", "commit", "data file"])
def test_fix_deletes_nothing_and_hides_nothing_when_files_are_lost(cowl, table, lost):
    cowl.write("upsert", table, ROWS, *KEYS)
    time = cowl.write("upsert", table, [item(9, dt="other")])["instant"]
    patterns = {
        "timeline": ".hoodie/timeline/2*",
        "commit": f".hoodie/timeline/{time}*",
        "data file": "dt=other/*.parquet",
    }
    for file in table.glob(patterns[lost]):
        file.unlink()
    before = contents(table)
    finding = findings(cowl, table, "--fix")[0]
    assert "backup" in finding["message"]
    assert contents(table) == before
