"""Cowl and Java Hudi take turns on tables in S3 and HDFS."""

import getpass
import threading

import pytest
from store_helpers import CREATE, finish, on, options, pending, rows, start_upsert

from harness import in_order
from harness.servers import jars
from harness.spark import RELEASES, Spark, SparkError

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(servers, tmp_path_factory):
    started = Spark(
        RELEASES[9],
        tmp_path_factory.mktemp("spark"),
        servers("s3").spark_conf(),
        sorted(jars("s3a").iterdir()),
    )
    yield started
    started.close()


@on("s3", "hdfs")
def test_spark_reads_and_writes_on_top_and_shares_the_lock(cowl, spark, store, proxy):
    table = store.new_path().replace("s3:", "s3a:")
    cowl.write("upsert", table, rows(range(4)), *CREATE, "--type=mor")
    writers = [start_upsert(table, rows([n], 2)) for n in (0, 1)]
    assert [finish(writer)[0] for writer in writers] == [0, 0]
    assert spark.read(table) == in_order(rows([0, 1], 2) + rows([2, 3]))

    # Cowl is kept waiting for a reply while it holds the lock.
    held, release = threading.Event(), threading.Event()

    def rule(call):
        if call.method == "PUT" and ".deltacommit.requested" in call.target:
            held.set()
            release.wait()
        return call.forward()

    proxy.rule = rule
    writer = start_upsert(table, rows([2], 3), *options(proxy_url=proxy.url, timeout="10m"))
    try:
        assert held.wait(120)
        impatient = {
            f"hoodie.write.lock.{name}": 1
            for name in ("client.num_retries", "client.wait_time_ms_between_retry", "wait_time_ms")
        }
        with pytest.raises(SparkError, match="Current lock owner information : cowl "):
            spark.write("upsert", table, rows([3], 4), impatient)
    finally:
        release.set()
    assert finish(writer)[0] == 0

    spark.write("upsert", table, rows([3], 4))
    expected = in_order(rows([0, 1], 2) + rows([2], 3) + rows([3], 4))
    assert cowl.read(table) == expected
    cowl("compact", table)
    assert spark.read(table, {"hoodie.datasource.query.type": "read_optimized"}) == expected
    cowl("index", table, "verify")


@on("hdfs")
def test_spark_runs_plans_that_were_made_over_webhdfs(cowl, spark, store):
    table = store.new_path()
    web = table.replace(store.root, store.url.replace("http", "webhdfs") + "/lake")
    for ts in (1, 2):
        cowl.write("upsert", web, rows(range(4), ts), *CREATE)
    clean = cowl.json("clean", web, "--retain-versions=1")["instant"]
    timeline = f"/webhdfs/v1{table[table.index('/lake') :]}/.hoodie/timeline"
    completion = cowl.json("timeline", web)[-1]["completion_time"]
    unfinish = f"{timeline}/{clean}_{completion}.clean?op=DELETE&user.name={getpass.getuser()}"
    assert store.ask("DELETE", unfinish, port=store.port + 1) == (200, b'{"boolean":true}')
    plan = cowl.json("cluster", web, "--schedule", "--sort=id")["instant"]

    spark.sql(f"call run_clustering(path => '{table}', instants => '{plan}')")
    spark.write("upsert", table, rows([4]))
    assert pending(cowl, web) == []
    assert spark.read(table) == cowl.read(web) == in_order(rows(range(4), 2) + rows([4]))


def test_java_reads_cowls_lease_and_cowl_reads_javas(cowl, spark, store, proxy):
    """With StorageBasedLockProvider's classes. Its client for S3 is not in Hudi's Spark bundle."""
    table = store.new_path()
    provider = (
        "--set=hoodie.write.lock.provider=org.apache.hudi.client.transaction.lock.StorageBasedLockProvider"
    )
    cowl.write("upsert", table, rows([0]), *CREATE, provider, *options(proxy_url=proxy.url))
    assert not any(call.target.endswith("/lock") for call in proxy.calls)
    leases = [
        c.body
        for c in proxy.calls
        if c.method == "PUT" and c.target.endswith("/.hoodie/.locks/table_lock.json")
    ]
    promise = next(lease for lease in leases if b"promisedKey" in lease)
    expired, javas = spark.python(f"""
models = spark._jvm.org.apache.hudi.client.transaction.lock.models
streams = [spark._jvm.java.io.ByteArrayInputStream(lease) for lease in {[promise, leases[-1]]!r}]
result = (
    [models.StorageLockFile.createFromStream(stream, "1").isExpired() for stream in streams],
    bytes(models.StorageLockFile.toByteArray(models.StorageLockData(False, 2**43, "job"))).decode(),
)""")
    assert expired == [False, True]
    with store.files().open_output_stream(f"{table[5:]}/.hoodie/.locks/table_lock.json") as out:
        out.write(javas.encode())
    said = cowl.fails("upsert", table, "-", "--set=hoodie.write.lock.wait_time_ms=200", stdin=rows([1]))
    assert "a Spark job holds the lock" in said
