"""The command and SQL, on tables that are named by a URI."""

import base64
import random
import ssl
import subprocess
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyarrow.fs import FileSelector
from store_helpers import CREATE, EMULATORS, HDFS, SLOW_HDFS, finish, on, options, pending, rows, start_upsert

from harness import CACHE, in_order
from harness.servers import Metastore


def objects(store, table):
    """The names of a table's objects on S3, from the table's own folder."""
    key = table.split("://")[1]
    found = store.files().get_file_info(FileSelector(key, recursive=True, allow_not_found=True))
    return [info.path[len(key) + 1 :] for info in found if info.is_file]


@on("s3", SLOW_HDFS, *EMULATORS)
@pytest.mark.parametrize(
    "flags", [("--type=cow", "--index=record"), ("--type=mor", "--table-version=6")], ids=["cow", "mor"]
)
def test_a_tables_life(cowl, store, flags):
    table = store.new_path() + "/a b+c"
    first = cowl.write("upsert", table, rows(range(6)), *CREATE, *flags)
    assert cowl.write("upsert", table + "/", rows([1, 6], 2))["updated"] == 1
    cowl.write("delete", table, rows([0], 2))
    expected = in_order(rows(range(2, 6)) + rows([1, 6], 2))
    assert cowl.read(table) == expected
    assert cowl.read(table, "--as-of", first["instant"]) == rows(range(6))
    if "--type=mor" in flags:
        cowl("compact", table)
        assert cowl.read(table, "--query=read-optimized") == expected
    cowl("index", table, "verify")


@on("s3", SLOW_HDFS, *EMULATORS)
def test_racing_writers_lose_nothing(cowl, store):
    table = store.new_path()
    cowl.write("upsert", table, rows([0, 1]), *CREATE)
    # Each has a key of its own, and all bring one new key.
    writers = [start_upsert(table, rows([10 + n, 99], n)) for n in range(1, 5)]
    assert [finish(writer) for writer in writers] == [(0, "")] * 4
    expected = rows([0, 1]) + rows([99], 4) + [row for n in range(1, 5) for row in rows([10 + n], n)]
    assert cowl.read(table) == in_order(expected)
    assert pending(cowl, table) == []


def test_input_files_by_uri(cowl, store, tmp_path):
    inbox, table = store.new_path(), tmp_path / "table"
    for name, text in {"p=a/1.csv": "id\n1\n", "p=b/2.jsonl.gz": '{"id": 2}', "_SUCCESS": "x"}.items():
        with store.files().open_output_stream(f"{inbox.split('://')[1]}/{name}") as out:
            out.write(text.encode())
    assert cowl.json("upsert", table, f"{inbox}/*/*.csv", "--key", "id")["inserted"] == 1
    assert cowl.json("upsert", table, f"{inbox}/p=b/2.jsonl.gz")["inserted"] == 1
    assert '"updated":2' in cowl("ingest", table, "--from", inbox, "--once")
    assert '"records":0' in cowl("ingest", table, "--from", inbox, "--once")
    assert cowl.read(table) == [{"id": 1, "p": "a"}, {"id": 2, "p": "b"}]


@on(HDFS)
def test_webhdfs_names_the_same_table(cowl, store, monkeypatch):
    table = store.new_path()
    cowl.write("upsert", table, rows([0]), *CREATE)
    monkeypatch.delenv("WEBHDFS_URL")
    other = store.url.replace("http", "webhdfs") + "/" + table.split("/", 3)[3]
    cowl.write("upsert", other, rows([1]))
    assert cowl.read(table, *options(webhdfs_url=store.url)) == rows([0, 1])
    assert "Permission denied" in cowl.fails(
        "upsert", other, "-", *options(hadoop_user_name="guest"), stdin=rows([2])
    )


def test_a_large_file_goes_in_parts_and_is_read_in_few_requests(cowl, store, proxy):
    table, count, noise = store.new_path(), 6000, random.Random(1)
    columns = {
        f"c{i}": [base64.b64encode(noise.randbytes(60)).decode() for _ in range(count)] for i in range(24)
    }
    data = pa.table({"id": range(count), **columns})
    cowl.write("bulk-insert", table, data, "--key=id", *options(proxy_url=proxy.url))
    assert sum("partNumber=" in call.target for call in proxy.calls) > 1

    def read(*flags):
        proxy.calls.clear()
        found = cowl.arrow("read", table, *flags, *options(proxy_url=proxy.url))
        ranges = [call.headers["range"][6:].split("-") for call in proxy.calls if ".parquet" in call.target]
        return found, len(ranges), sum(int(end) - int(start or 0) for start, end in ranges)

    found, requests, all_bytes = read()
    assert found.sort_by("id").to_pydict() == data.to_pydict()
    assert requests < len(columns) / 2
    found, _, some_bytes = read("--columns=id,c7")
    assert pc.count_distinct(found["c7"]).as_py() == count
    assert some_bytes < all_bytes / 5


def test_a_failed_first_write_leaves_nothing(cowl, store):
    table = store.new_path()
    assert "null" in cowl.fails(
        "upsert", table, "-", *CREATE, stdin=[*rows([1]), {"id": None, "ts": 1, "p": "a"}]
    )
    assert objects(store, table) == []


def test_options_come_before_the_environment_and_are_never_stored(cowl, store, monkeypatch):
    table = store.new_path()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-wrong")
    said = cowl.fails("read", table)
    assert "SignatureDoesNotMatch" in said and "hush" not in said
    given = options(AWS_ACCESS_KEY_ID=store.KEY, secret_access_key=store.SECRET)
    password = "--set=hoodie.datasource.hive_sync.password=hush"
    cowl.write("upsert", table, rows([1]), *CREATE, *given, password)
    assert cowl.read(table.replace("s3:", "s3a:"), *given) == rows([1])
    names = objects(store, table)
    assert ".hoodie/hoodie.properties" in names
    for name in names:
        assert b"hush" not in store.files().open_input_file(f"{table[5:]}/{name}").read(), name


def test_errors_name_their_cause(cowl, store):
    assert "is not a Hudi table" in cowl.fails("read", store.new_path())
    assert "NoSuchBucket" in cowl.fails("read", "s3://absent/t")
    assert "NoSuchBucket" in cowl.fails("upsert", "s3://absent/t", "-", *CREATE, stdin=rows([1]))
    assert "did you mean 'aws_region'" in cowl.fails("read", store.new_path(), *options(aws_regoin="x"))
    assert "ftp:// is not supported" in cowl.fails("read", "ftp://lake/t")
    assert "has lost a slash" in cowl.fails("read", "s3:/lake/t")
    table = store.new_path()
    cowl("create", table, "--schema=id int")
    assert "output to a URI is not supported" in cowl.fails("read", table, "-o", f"{table}.csv")


@on("s3", SLOW_HDFS)
def test_sql_with_a_warehouse_and_locations_in_a_store(cowl, store, monkeypatch):
    warehouse, elsewhere = store.new_path(), store.new_path()
    flags = ["--warehouse", warehouse, *options(**store.env)]
    for name in store.env:
        monkeypatch.delenv(name)
    found = cowl.rows(
        "sql",
        *flags,
        "-c",
        "create table a (id int, v string) using hudi tblproperties (primaryKey = 'id');"
        "insert into a values (1, 'one'), (2, 'two');"
        f"create table b using hudi location '{elsewhere}' as select * from a where id = 2;"
        f"select a.v from a join hudi.`{elsewhere}` o on a.id = o.id",
    )
    assert found == [{"v": "two"}]
    assert cowl.rows("sql", *flags, "-c", "drop table a; select v from b") == [{"v": "two"}]
    assert "is not a Hudi table" in cowl.fails("read", f"{warehouse}/a", *flags[2:])
    said = cowl.fails("sql", *flags, "-c", "alter table b set tblproperties ('fs.s3a.secret.key' = 'hush')")
    assert "looks like a credential" in said and "hush" not in said


@pytest.mark.soak
@on("s3", "hdfs")
def test_services_and_input_by_uri(cowl, store, servers, monkeypatch):
    s3 = servers("s3")
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    table, file = store.new_path(), s3.new_path() + "/rows.csv"
    with s3.files().open_output_stream(file[5:]) as out:
        out.write(b"id,ts,name,p\n0,1,0 at 1,p 0\n1,1,1 at 1,p 1\n")
    keep = [
        "cleaner.commits.retained=1",
        "keep.min.commits=2",
        "keep.max.commits=3",
        "commits.archival.batch=1",
    ]
    cowl(
        "upsert",
        table,
        file,
        *CREATE,
        *(f"--set=hoodie.{one}" for one in [*keep, "metadata.compact.max.delta.commits=2"]),
    )
    times = [cowl.write("upsert", table, rows([0], ts))["instant"] for ts in range(2, 7)]
    active = {instant["instant"]: instant["action"] for instant in cowl.json("timeline", table)}
    assert times[0] not in active and "clean" in active.values()
    cowl("savepoint", table)
    cowl.write("upsert", table, rows([0, 2], 9))
    cowl("restore", table, times[-1])
    cowl("doctor", table)
    assert cowl.read(table) == in_order(rows([0], 6) + rows([1]))


def test_a_write_fetches_no_file_of_a_timeline_twice(cowl, store, proxy):
    table = store.new_path()
    cowl.write("upsert", table, rows([0]), *CREATE)
    cowl.write("upsert", table, rows([0], 2), *options(proxy_url=proxy.url))
    fetched = [c.target for c in proxy.calls if c.method == "GET" and "/timeline/" in c.target]
    assert fetched and len(fetched) == len(set(fetched))


def test_a_write_lists_no_more_than_it_needs(cowl, store, proxy):
    table = store.new_path()
    cowl.write("upsert", table, rows([0]), *CREATE)
    cowl.write("upsert", table, rows([1]), *options(proxy_url=proxy.url))
    assert [str(call) for call in proxy.calls if "max-keys=1&" in call.target] == []
    # To plan, again if reading the input was slow, and to commit.
    assert sum(str(call).endswith("/.hoodie/metadata/files/") for call in proxy.calls) <= 3


def test_a_servers_certificate_is_checked(cowl, store, proxy, tmp_path):
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    words = [CACHE / "env/bin/openssl", *make.split(), "subjectAltName=IP:127.0.0.1"]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    accept = proxy.get_request
    proxy.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), ("", 0))
    table, flags = store.new_path(), options(endpoint=proxy.url.replace("http", "https"))
    assert "certificate" in cowl.fails("read", table, *flags)
    cowl("create", table, "--schema=id int", *flags, *options(ca_bundle=tmp_path / "cert"))
    assert cowl.read(table) == []


@on(SLOW_HDFS)
def test_a_metastore_knows_a_table_by_its_uri(cowl, store, tmp_path):
    table = store.new_path()
    cowl.write("upsert", table, rows([0, 1]), *CREATE)
    with closing(Metastore("2.3", tmp_path)) as metastore:
        sync = ("sync", table, "--metastore", metastore.uri, "--name=orders")
        assert "create table" in cowl(*sync)
        cowl("sql", "--metastore", metastore.uri, "-c", "insert into orders (id, ts, p) values (2, 1, 'new')")
        locations = [partition.layout.location for partition in metastore.partitions("default", "orders")]
        assert locations == [f"{table}/p={value}" for value in ("new", "p 0", "p 1")]
        assert cowl(*sync) == "up to date\n"
