"""Lost replies, busy servers, and writers that die or are paused, brought about by a proxy."""

import itertools
import json
import random
import re
import signal
import subprocess
import threading

import pyarrow as pa
import pytest
from store_helpers import CREATE, HDFS, SLOW_HDFS, finish, on, options, pending, rows, start_upsert

from harness import in_order
from harness.command import BINARY
from harness.proxy import Answer, Proxy

COMPLETED = r"/t\d+/\.hoodie/timeline/\d+_\d+\.commit"


def completes(call):
    """Whether it makes the data table's completed file: by a PUT on S3, and by a rename on HDFS."""
    return call.method == "PUT" and re.search(COMPLETED, str(call))


def promises(call):
    return b"promisedKey" in call.body


def begins_to_commit(call):
    """The last request before the lock decides."""
    return call.method == "PUT" and re.search(r"metadata/\.hoodie/timeline/\d+_\d+\.deltacommit", str(call))


def writes_data(call):
    return call.method == "PUT" and re.search(r"\.parquet($|\?)", str(call))


@pytest.fixture
def table(cowl, store):
    path = store.new_path()
    cowl.write("upsert", path, rows([0, 1]), *CREATE)
    return path


@on("s3", SLOW_HDFS)
@pytest.mark.parametrize("trouble", ["busy", "reply lost"])
def test_a_write_outlasts_trouble_with_every_kind_of_request(cowl, proxy, table, trouble):
    seen = set()

    def rule(call):
        kind = re.sub(r"[0-9a-f-]{8,}|\d+", "", f"{call} {promises(call)}")
        if kind in seen:
            return call.forward()
        seen.add(kind)
        if trouble == "busy":
            return (
                Answer(503, b"<Error><Code>SlowDown</Code></Error>")
                if call.method != "GET"
                else call.forward()
            )
        call.forward()
        return None

    proxy.rule = rule
    done = cowl.run("upsert", table, "-", *options(proxy_url=proxy.url), stdin=rows([0], 2))
    assert done.stderr == b""
    assert cowl.read(table) == in_order(rows([0], 2) + rows([1]))
    assert [(i["action"], i["state"]) for i in cowl.json("timeline", table)] == [("commit", "completed")] * 2


def test_a_commit_whose_outcome_is_unknown_is_said_to_be_and_is_finished(cowl, proxy, table):
    proxy.rule = lambda call: None if completes(call) else call.forward()
    said = cowl.fails("upsert", table, "-", *options(proxy_url=proxy.url, max_retries=1), stdin=rows([0], 2))
    assert "cannot tell whether it has written" in said
    assert cowl.read(table) == rows([0, 1])
    cowl.write("upsert", table, rows([3]))
    assert cowl.read(table) == in_order(rows([0], 2) + rows([1, 3]))


def test_a_refused_write_leaves_the_old_table(cowl, proxy, table):
    denied = Answer(403, b"<Error><Code>AccessDenied</Code><Message>No &amp; never</Message></Error>")
    proxy.rule = lambda call: denied if writes_data(call) else call.forward()
    said = cowl.fails("upsert", table, "-", *options(proxy_url=proxy.url), stdin=rows([0], 2))
    assert "403, AccessDenied: No & never" in said
    assert cowl.read(table) == rows([0, 1]) and pending(cowl, table) == []


@pytest.mark.parametrize(
    ("store", "moment", "stands"),
    [
        ("s3", writes_data, False),
        ("s3", promises, False),
        ("s3", completes, True),
        pytest.param("hdfs", completes, False, marks=pytest.mark.soak),
    ],
    indirect=["store"],
)
def test_after_a_kill_the_next_write_goes_ahead(cowl, proxy, table, moment, stands):
    proxy.rule = lambda call: writer.kill() if moment(call) else call.forward()
    writer = start_upsert(table, rows([0], 2), *options(proxy_url=proxy.url))
    assert finish(writer)[0] == -signal.SIGKILL
    # The lease has not run out, but its owner was a process of this machine.
    cowl.write("upsert", table, rows([3]))
    assert cowl.read(table) == in_order(rows([0], 2 if stands else 1) + rows([1, 3]))
    assert pending(cowl, table) == []
    cowl("index", table, "verify")


@pytest.mark.parametrize(
    ("store", "moment"),
    [
        ("s3", promises),
        ("s3", completes),
        pytest.param("s3", begins_to_commit, marks=pytest.mark.soak),
        pytest.param("hdfs", completes, marks=HDFS.marks),
    ],
    indirect=["store"],
)
def test_a_paused_writer_cannot_commit_over_others(cowl, proxy, table, moment):
    """Its request is held back, and reaches the server after another writer has rewritten the same file."""
    held, release = threading.Event(), threading.Event()

    def rule(call):
        if moment(call) and not held.is_set():
            writer.send_signal(signal.SIGSTOP)
            held.set()
            release.wait()
        return call.forward()

    proxy.rule = rule
    writer = start_upsert(table, rows([0], 2), *options(proxy_url=proxy.url, cowl_lease="2s", timeout="10m"))
    try:
        assert held.wait(120)
        cowl.write("upsert", table, rows([2], 3))
    finally:
        release.set()
        writer.send_signal(signal.SIGCONT)
    status, said = finish(writer)
    assert status == 0, said
    assert cowl.read(table) == in_order(rows([0], 2) + rows([1]) + rows([2], 3))
    cowl("index", table, "verify")


@pytest.mark.parametrize("trouble", ["busy", "silent"])
def test_ctrl_c_ends_the_wait_for_a_server(cowl, proxy, table, trouble):
    reached, release = threading.Event(), threading.Event()

    def rule(call):
        if not writes_data(call):
            return call.forward()
        reached.set()
        if trouble == "silent":
            release.wait()
        return Answer(503)

    proxy.rule = rule
    writer = start_upsert(table, rows([0], 2), *options(proxy_url=proxy.url, max_retries=100, timeout="10m"))
    try:
        assert reached.wait(120)
        writer.send_signal(signal.SIGINT)
        writer.wait(120)
    finally:
        release.set()
        writer.kill()
    assert finish(writer)[0] == -signal.SIGINT
    assert cowl.read(table) == rows([0, 1]) and pending(cowl, table) == []


@pytest.mark.parametrize(
    "words",
    [
        ["upsert", "{table}", "{remote}/rows.csv", "--key=id"],
        ["sql", "--warehouse={remote}", "-c", "show tables"],
    ],
    ids=["input file", "warehouse"],
)
def test_ctrl_c_ends_the_wait_for_what_is_no_table(store, proxy, tmp_path, words):
    reached = threading.Event()

    def rule(_call):
        reached.set()
        return Answer(503)

    proxy.rule = rule
    flags = options(proxy_url=proxy.url, max_retries=100)
    command = [BINARY, *(w.format(table=tmp_path / "t", remote=store.new_path()) for w in words), *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as writer:
        try:
            assert reached.wait(120)
            writer.send_signal(signal.SIGINT)
            assert writer.wait(120) == -signal.SIGINT
        finally:
            writer.kill()
    assert not (tmp_path / "t").exists()


@on("s3", pytest.param("azure", marks=pytest.mark.soak))
def test_an_upload_that_is_damaged_on_its_way_is_sent_again(cowl, proxy, table):
    def rule(call):
        if writes_data(call) and sum(map(bool, map(writes_data, proxy.calls))) == 1:
            call.body = call.body[::-1]
        return call.forward()

    proxy.rule = rule
    cowl.write("upsert", table, rows([0], 2), *options(proxy_url=proxy.url))
    assert ["content-md5" in call.headers for call in proxy.calls if writes_data(call)] == [True, True]
    assert cowl.read(table) == in_order(rows([0], 2) + rows([1]))


@pytest.mark.parametrize("mebibytes", [2, 6])
@pytest.mark.parametrize("trouble", ["damage", "object lock", "busy object lock"])
def test_a_large_upload_needs_an_md5_only_if_the_bucket_asks(cowl, store, proxy, trouble, mebibytes):
    def is_large(call):
        return writes_data(call) and len(call.body) > 1 << 20

    def rule(call):
        is_first = call is next(filter(is_large, proxy.calls), None)
        if "busy" in trouble and is_first:
            return Answer(503)
        if "object lock" in trouble and is_large(call) and "content-md5" not in call.headers:
            return Answer(400, b"<Error><Code>InvalidRequest</Code></Error>")
        if trouble == "damage" and is_first:
            call.body = call.body[::-1]
        return call.forward()

    proxy.rule = rule
    table, data = store.new_path(), pa.table({"id": [1], "noise": [random.randbytes(mebibytes << 20)]})
    cowl.write("bulk-insert", table, data, "--key=id", *options(proxy_url=proxy.url))
    has_md5 = ["content-md5" in call.headers for call in proxy.calls if is_large(call)]
    assert not has_md5[0] and any(has_md5) == ("object lock" in trouble)
    assert cowl.arrow("read", table).to_pydict() == data.to_pydict()


def test_an_archival_between_short_pages_of_the_timeline_hides_no_row(cowl, proxy, table):
    second = cowl.write("bulk-insert", table, rows([2]))["instant"]
    cowl.write("bulk-insert", table, rows([3]))
    starts = []

    def page(keep, token):
        body = starts[-1].forward().body.decode()
        body = re.sub(r"<Contents><Key>[^<]*/([^/<]*)</Key>.*?</Contents>", lambda m: m[0] * keep(m[1]), body)
        return Answer(200, body.replace("<IsTruncated>", token + "<IsTruncated>").encode())

    def rule(call):
        if not re.search(r"prefix=t\d+/\.hoodie/timeline/$", str(call)):
            return call.forward()
        if "continuation-token" not in call.target:
            starts.append(call)
            return page(lambda name: name < second, "<NextContinuationToken>more</NextContinuationToken>")
        if len(starts) == 1:
            assert second in cowl.json("archive", table, "--min-commits=1")["instants"]
        return page(lambda name: name >= second, "")

    proxy.rule = rule
    assert cowl.read(table, *options(proxy_url=proxy.url)) == rows(range(4))
    assert len(starts) > 1


def test_javas_lease_is_honoured_until_it_runs_out(cowl, store, table):
    def lease(until):
        with store.files().open_output_stream(f"{table[5:]}/.hoodie/.locks/table_lock.json") as out:
            out.write(json.dumps({"expired": False, "validUntil": until, "owner": "a-spark-job"}).encode())

    lease(2**43)
    said = cowl.fails("upsert", table, "-", "--set=hoodie.write.lock.wait_time_ms=200", stdin=rows([3]))
    assert "a Spark job holds the lock" in said
    lease(1)
    cowl.write("upsert", table, rows([3]))


def test_a_writer_that_loses_the_race_for_the_lease_on_a_busy_server_waits_its_turn(
    cowl, store, proxy, table
):
    files, raced = store.files(), threading.Event()

    def rule(call):
        if call.method != "PUT" or "table_lock" not in call.target or raced.is_set():
            return call.forward()
        raced.set()
        with files.open_output_stream(f"{table[5:]}/.hoodie/.locks/table_lock.json") as out:
            out.write(json.dumps({"expired": True, "validUntil": 1, "owner": "rival"}).encode())
        return Answer(503)

    proxy.rule = rule
    cowl.write("upsert", table, rows([3]), *options(proxy_url=proxy.url))
    assert raced.is_set() and cowl.read(table) == rows([0, 1, 3])


def test_a_redirect_that_leaves_http_is_refused(cowl, tmp_path):
    with Proxy() as node:
        node.rule = lambda _: Answer(307, headers={"location": (tmp_path / "hush").as_uri()})
        said = cowl.fails("read", node.url.replace("http", "webhdfs") + "/t")
    assert "a data node that does not use HTTP" in said and "hush" not in said


@pytest.mark.parametrize("ignored", [{"if-none-match", "if-match"}, {"if-match"}], ids=["both", "if-match"])
def test_a_server_that_ignores_conditions_is_refused(cowl, store, proxy, ignored):
    versions = itertools.count()

    def rule(call):
        if ignored.isdisjoint(call.headers) or "table_lock" not in call.target:
            return call.forward()
        return Answer(200, headers={"etag": str(next(versions))})

    proxy.rule = rule
    said = cowl.fails(
        "upsert", store.new_path(), "-", *CREATE, *options(proxy_url=proxy.url), stdin=rows([1])
    )
    assert "ignores conditional writes" in said


def test_a_bucket_is_followed_to_its_region(cowl, proxy, table):
    def rule(call):
        if "/eu-north-1/s3/" in call.headers["authorization"]:
            return call.forward()
        return Answer(301, headers={"x-amz-bucket-region": "eu-north-1"})

    proxy.rule = rule
    assert cowl.read(table, *options(proxy_url=proxy.url)) == rows([0, 1])


@on(HDFS)
def test_a_standby_name_node_is_passed_over_and_kerberos_is_named(cowl, store, proxy, table):
    standby = json.dumps({"RemoteException": {"exception": "StandbyException", "message": "standby"}})
    proxy.rule = lambda _: Answer(403, standby.encode())
    assert cowl.read(table, *options(webhdfs_url=f"{proxy.url},{store.url}")) == rows([0, 1])
    assert proxy.calls
    proxy.rule = lambda _: Answer(401, headers={"www-authenticate": "Negotiate"})
    assert "Kerberos, which is not yet supported" in cowl.fails(
        "read", table, *options(webhdfs_url=proxy.url)
    )
