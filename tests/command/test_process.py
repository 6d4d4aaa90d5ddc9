"""The command as a process: usage, exit status, pipes, signals and terminals."""

import os
import pty
import re
import signal
import subprocess

import pytest

from harness import contents
from harness.command import BINARY
from harness.samples import item


@pytest.fixture(scope="module")
def large(cowl, tmp_path_factory):
    """A table whose rows are more than a pipe holds."""
    path = tmp_path_factory.mktemp("large") / "t"
    cowl.write(
        "bulk-insert", path, "id,s\n" + "".join(f"{i},{'x' * 30}\n" for i in range(300_000)), "--key", "id"
    )
    return path


def test_every_command_has_help_with_examples(cowl):
    names = re.findall(r"^  (\S+)  +[A-Z]", cowl("--help"), re.MULTILINE)
    assert {"create", "upsert", "read", "get", "compact", "info"} <= set(names)
    for name in names:
        text = cowl(name, "--help")
        assert f"cowl {name} " in text.split("EXAMPLES:")[1] and "--threads" in text
    assert re.fullmatch(r"cowl \d+\.\d+\.\d+\n", cowl("--version"))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "COMMANDS"),
        (["reed"], "no command 'reed'"),
        (["read"], "TABLE"),
        (["upsert", "t"], "FILE"),
        (["read", "t", "--wher", "x"], "--wher"),
        (["get", "t", "1", "--wher", "x"], "--wher"),
        (["read", "t", "--where", ""], "--where is empty"),
        (["read", "t", "--where", "a", "--where", "b"], "--where"),
        (["read", "t", "--format", "xml"], "table, csv, jsonl, parquet, arrow"),
        (["read", "t", "--threads", "0"], "--threads"),
        (["read", "t", "--memory-limit", "lots"], "--memory-limit"),
        (["read", "t", "--set", "a"], "KEY=VALUE"),
        (["read", "t", "--query", "snapshot", "--since", "2024-01-01"], "--since"),
        (["create", "t", "--key", "id"], "--schema or --like"),
    ],
)
def test_wrong_usage_exits_with_2(cowl, words, said):
    done = cowl.run(*words, status=2)
    assert said in done.stderr.decode() and done.stdout == b""


@pytest.mark.parametrize("size", ["512M", "0.5GiB", "300mb", "268435456"])
def test_resource_flags_go_before_or_after_the_command(cowl, large, size):
    done = cowl.run("--threads", 1, "read", large, "--count", "--memory-limit", size)
    assert (done.stdout, done.stderr) == (b"300000\n", b"")


def test_it_needs_no_environment(large):
    done = subprocess.run(
        [BINARY, "read", "t", "--count"], cwd=large.parent, env={}, capture_output=True, check=True
    )
    assert (done.stdout, done.stderr) == (b"300000\n", b"")


def start(*words, **streams):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([BINARY, *words], **pipes | streams)


@pytest.mark.parametrize("form", ["table", "jsonl", "arrow"])
def test_a_closed_pipe_ends_a_read_quietly(large, form):
    with start("read", large, "--format", form) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_full_disk_is_an_error(large):
    with open("/dev/full", "wb") as full, start("read", large, stdout=full) as process:  # noqa: PTH123
        assert b"No space left" in process.stderr.read() and process.wait() == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_write(cowl, items, number):
    cowl.write("upsert", items, [item(1)])
    before = contents(items)
    with start("upsert", items, "-") as process:
        # More than a pipe holds, so the command is reading when this returns.
        process.stdin.write(b"id,ts,dt\n" + b"2,1,p\n" * 100_000)
        process.stdin.flush()
        process.send_signal(number)
        assert b"interrupted" in process.stderr.read() and process.wait() == -number
    assert contents(items) == before


def test_a_terminal_gets_progress_but_no_binary(large, tmp_path):
    ours, theirs = pty.openpty()
    with start("read", large, "--format", "parquet", stdout=theirs) as process:
        assert b"binary" in process.stderr.read() and process.wait() == 2

    os.mkfifo(tmp_path / "slow.csv")
    with start("read", large, "-o", tmp_path / "slow.csv", stderr=theirs, env={"TERM": "xterm"}) as process:
        with (tmp_path / "slow.csv").open("rb") as slow:
            # The command now waits for this reader for longer than a bar takes to appear.
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.7)
            slow.read()
        assert process.wait() == 0
    shown = os.read(ours, 65536)
    assert re.search(rb"reading.*\d", shown) and shown.endswith(b"\r\x1b[K")
    os.close(ours)
    os.close(theirs)
