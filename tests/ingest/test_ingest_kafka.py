import json
import random
import signal
import time
from datetime import date
from decimal import Decimal

import pytest
from events import UNAVAILABLE, postgres, with_schema, without_position

from harness import in_order
from harness.kafka import Kafka, Registry

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.close()


@pytest.fixture
def registry():
    server = Registry()
    yield server
    server.close()


def numbered(numbers):
    return [(None, {"n": n}) for n in numbers]


def kill_at_random(start, rng, rounds, feed, *words):
    """Two ingests run at once, and each is killed at some moment of a later commit."""
    for _ in range(rounds):
        feed()
        pair = [start(*words, "--interval", "50ms", "--commit-records", 7) for _ in range(2)]
        next(line for line in pair[0].process.stdout if '"commit"' in line or '"idle"' in line)
        for running in pair:
            time.sleep(rng.random() * 0.25)
            assert running.process.poll() is None
            running.kill()


ROUNDS = [4, pytest.param(60, marks=pytest.mark.soak)]


@pytest.mark.parametrize("rounds", ROUNDS)
def test_each_message_counts_once_despite_kills(cowl, table, kafka, start, ingest, rounds):
    """Without a key, a message that was written twice would show."""
    seed, topic, numbers = random.randrange(2**32), kafka.topic(3), iter(range(rounds * 60))
    cowl("create", table, "--schema", "n long")

    def feed():
        for partition in range(3):
            kafka.send(topic, numbered([next(numbers) for _ in range(20)]), partition)

    kill_at_random(start, random.Random(seed), rounds, feed, kafka.uri(topic))
    assert ingest(kafka.uri(topic))["lag"] == 0
    assert sorted(row["n"] for row in cowl.read(table)) == list(range(rounds * 60)), f"seed {seed}"


@pytest.mark.parametrize("rounds", ROUNDS)
def test_a_database_is_mirrored_despite_kills(cowl, spark, table, kafka, start, ingest, rounds):
    seed, topic, rows, log = random.randrange(2**32), kafka.topic(3), {}, []
    rng = random.Random(seed)
    columns = {"id": "int32", "city": "string", "bio": "string"}

    def feed():
        first = len(log)
        for _ in range(50):
            key, lsn = rng.randrange(25), len(log)
            if key in rows and rng.random() < 0.25:
                del rows[key]
                log.extend([(key, postgres("d", {"id": key}, lsn)), (key, None)])
                continue
            bio = UNAVAILABLE if key in rows and rng.random() < 0.6 else f"bio {lsn}"
            row = {"id": key, "city": rng.choice("abc"), "bio": bio}
            log.append((key, postgres("u" if key in rows else "c", row, lsn)))
            rows[key] = row | {"bio": rows[key]["bio"] if bio == UNAVAILABLE else bio}
        kafka.send(
            topic, [({"id": key}, event and with_schema(event, columns)) for key, event in log[first:]]
        )

    flags = ["--type", "mor", "--partition", "city"]
    kill_at_random(start, rng, rounds, feed, kafka.uri(topic), *flags)
    ingest(kafka.uri(topic), *flags)
    expected = without_position(list(rows.values()))
    assert without_position(cowl.read(table)) == expected, f"seed {seed}"
    assert without_position(spark.read(table)) == expected, f"seed {seed}"

    extra = {"id": 99, "city": "a", "bio": "from Spark", "_event_lsn": 0}
    spark.write("upsert", table, [extra])
    assert ingest(kafka.uri(topic))["records"] == 0
    feed()
    ingest(kafka.uri(topic))
    assert without_position(spark.read(table)) == without_position([*rows.values(), extra]), f"seed {seed}"


def test_the_checkpoint_outlives_archival_by_spark(cowl, spark, table, kafka, ingest):
    topic = kafka.topic()
    kafka.send(topic, [(None, {"id": 0, "ts": 1})])
    first = ingest(kafka.uri(topic), "--key", "id", "--ordering", "ts", "--set=hoodie.metadata.enable=false")
    for key in range(1, 4):
        cowl.write("upsert", table, [{"id": key, "ts": 1}])
    kafka.send(topic, [(None, {"id": 0, "ts": 0})])
    empty = ingest(kafka.uri(topic))
    assert (empty["ignored"], empty["instant"] > first["instant"]) == (1, True)
    for key in range(4, 7):
        cowl.write("upsert", table, [{"id": key, "ts": 1}])
    history = {"hoodie.keep.min.commits": 2, "hoodie.keep.max.commits": 3, "hoodie.clean.commits.retained": 1}
    spark.write("upsert", table, [{"id": 7, "ts": 1}], history)
    assert empty["instant"] not in [instant["instant"] for instant in cowl.json("timeline", table)]
    assert ingest(kafka.uri(topic))["records"] == 0


def test_json_evolves_and_tombstones_delete(cowl, table, kafka, ingest):
    topic = kafka.topic()
    kafka.send(topic, [(i, {"id": i, "p": "a", "v": 1, "w": None}) for i in range(1, 5)])
    ingest(kafka.uri(topic), "--key", "id", "--partition", "p")
    kafka.send(topic, [(1, None), ({"id": 2}, None)])
    assert ingest(kafka.uri(topic))["deleted"] == 2
    kafka.send(topic, [(3, None), (3, {"id": 3, "p": "b", "v": 2.5, "w": 7})])
    ingest(kafka.uri(topic))
    assert cowl.read(table) == in_order(
        [{"id": 3, "p": "b", "v": 2.5, "w": 7}, {"id": 4, "p": "a", "v": 1.0, "w": None}]
    )


def test_a_bad_message_stops_it_or_is_set_aside(cowl, table, kafka, ingest, tmp_path):
    topic = kafka.topic()
    cowl("create", table, "--schema", "id int, n int", "--key", "id")
    values = [
        {"id": 1, "n": 1},
        {"id": 2, "n": "many"},
        b"{oops",
        {"n": 4},
        b'{"id": 5, "n": "\xff"}',
        {"id": 6, "n": 6},
    ]
    kafka.send(topic, [(None, value) for value in values])
    done = cowl.run("ingest", table, "--from", kafka.uri(topic), "--once", status=1)
    report = json.loads(done.stdout.splitlines()[-1])
    assert report["event"] == "failed" and "partition 0, offset 1: column 'n': 'many'" in report["error"]
    assert ingest(kafka.uri(topic), "--bad-rows", tmp_path / "bad")["bad_rows"] == 4
    assert sorted(json.loads(line)["offset"] for line in (tmp_path / "bad").read_text().splitlines()) == [
        1,
        2,
        3,
        4,
    ]
    assert [row["id"] for row in cowl.read(table)] == [1, 6]


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def test_avro(cowl, table, kafka, registry, ingest, tmp_path):
    topic = kafka.topic()
    old, new = (
        record("r", id="string", n="int"),
        record("r", id="string", n="long", day={"type": "int", "logicalType": "date"}),
    )
    kafka.send(topic, [(None, registry.encode(old, {"id": key, "n": 1})) for key in ("a", "b")])
    words = ["ingest", table, "--from", kafka.uri(topic), "--once", "--key", "id"]
    assert "--schema-registry" in cowl.fails(*words)
    assert "401" in cowl.fails(*words, "--schema-registry", registry.url)
    (tmp_path / "kafka").write_text(
        f"# Ours\nschema.registry.url={registry.url}\nbasic.auth.user.info = {registry.CREDENTIALS}\n"
    )
    flags = ["--key", "id", "--kafka-config", tmp_path / "kafka", "--bad-rows", tmp_path / "bad"]
    ingest(kafka.uri(topic), *flags)
    kafka.send(
        topic,
        [
            (None, registry.encode(new, {"id": "c", "n": 2**40, "day": date(2024, 3, 25)})),
            (None, registry.encode(old, {"id": "d", "n": 1})[:-1]),
            (None, b"\0\0\0\0\x63 has no schema"),
            (registry.encode("string", "a"), None),
        ],
    )
    assert ingest(kafka.uri(topic), *flags)["bad_rows"] == 2
    assert cowl.read(table) == in_order(
        [{"id": "b", "n": 1, "day": None}, {"id": "c", "n": 2**40, "day": "2024-03-25"}]
    )


def test_debezium_in_avro(cowl, table, kafka, registry, ingest):
    value = record(
        "Value",
        id="int",
        price=[
            "null",
            {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": 9,
                "scale": 2,
                "connect.name": "org.apache.kafka.connect.data.Decimal",
            },
        ],
        day=["null", {"type": "int", "connect.name": "io.debezium.time.Date"}],
    )
    source = record("Source", connector="string", lsn=["null", "long"])
    envelope = record("Envelope", before=["null", value], after=["null", "Value"], source=source, op="string")

    def message(op, key, lsn):
        event = op and registry.encode(
            envelope, postgres(op, {"id": key, "price": Decimal("1.50"), "day": 19807}, lsn)
        )
        return registry.encode(record("Key", id="int"), {"id": key}), event

    topic = kafka.topic()
    # The delete of 1 is stale, and so is its tombstone. Compaction has left nothing else of the delete of 3.
    log = [("r", 1, 5), ("r", 2, 5), ("r", 3, 5), ("d", 1, 4), (None, 1, 0), ("d", 2, 6), (None, 3, 0)]
    kafka.send(topic, [message(*entry) for entry in log])
    flags = ["--schema-registry", registry.url, "--kafka", f"basic.auth.user.info={registry.CREDENTIALS}"]
    ingest(kafka.uri(topic), *flags)
    assert cowl.read(table) == [{"id": 1, "price": "1.50", "day": "2024-03-25", "_event_lsn": 5}]


def test_offsets_that_are_gone_are_an_error(cowl, table, kafka, ingest):
    topic = kafka.topic()
    kafka.send(topic, numbered(range(3)))
    kafka.drop_before(topic, 0, 1)
    ingest(kafka.uri(topic), "--key", "n")
    kafka.send(topic, numbered(range(3, 7)))
    kafka.drop_before(topic, 0, 5)
    assert "offsets 3 to 4 of partition 0" in cowl.fails(
        "ingest", table, "--from", kafka.uri(topic), "--once"
    )
    ingest(kafka.uri(topic), "--accept-gaps")
    assert [row["n"] for row in cowl.read(table)] == [1, 2, 5, 6]


def test_new_partitions_transactions_and_a_late_start(cowl, table, kafka, ingest):
    topic = kafka.topic()
    cowl("create", table, "--schema", "n long")
    kafka.send(topic, numbered([0]))
    assert ingest(kafka.uri(topic), "--from-latest")["records"] == 0
    kafka.grow(topic, 2)
    kafka.send(topic, numbered([1]), partition=1)
    producer = kafka.producer(transactional_id=topic)
    producer.init_transactions()
    for n, end in [(2, producer.commit_transaction), (3, producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce(topic, json.dumps({"n": n}), partition=0)
        producer.flush()
        end()
    ingest(kafka.uri(topic), "--from-latest")
    assert [row["n"] for row in cowl.read(table)] == [1, 2]


def test_a_late_start_without_a_table(cowl, table, kafka, ingest):
    topic = kafka.topic()
    flags = ["--from-latest", "--format", "debezium", "--key", "id"]
    kafka.send(topic, [(None, postgres("c", {"id": 1}, 1))])
    assert "--schema" in cowl.fails("ingest", table, "--from", kafka.uri(topic), "--once", *flags)
    without_format = ["--once", "--from-latest", "--schema", "id int"]
    assert "--format" in cowl.fails("ingest", table, "--from", kafka.uri(topic), *without_format)
    assert not (table / ".hoodie").exists()
    assert ingest(kafka.uri(topic), *flags, "--schema", "id int")["records"] == 0
    kafka.send(topic, [(None, postgres("c", {"id": 2}, 2))])
    ingest(kafka.uri(topic), *flags)
    assert cowl.read(table) == [{"id": 2, "_event_lsn": 2}]
    assert cowl.json("info", table)["ordering"] == ["_event_lsn"]


def test_sigterm_commits_what_has_been_read(cowl, table, kafka, start):
    topic = kafka.topic()
    kafka.send(topic, numbered(range(5)))
    running = start(kafka.uri(topic), "--key", "n", "--interval", "1h", "--commit-records", 3)
    first = running.until("commit")
    assert (first["records"], first["lag"]) == (3, 2)
    running.process.send_signal(signal.SIGTERM)
    done = running.until("done")
    assert running.process.wait() == 0
    assert len(cowl.read(table)) == done["records"] == 5 - done["lag"]


def test_security_settings_reach_the_client(cowl, table, kafka, ingest):
    topic = kafka.topic()
    kafka.send(topic, numbered([1]))
    source = f"kafka://{kafka.sasl_address}/{topic}"
    flags = [
        "--key=n",
        *(
            f"--kafka={p}"
            for p in ("security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=cowl")
        ),
    ]
    error = cowl.fails(
        "ingest", table, "--from", source, "--once", *flags, "--kafka=sasl.password=not-this-one"
    )
    assert "uthentication" in error and "not-this-one" not in error
    assert ingest(source, *flags, "--kafka=sasl.password=open-sesame")["inserted"] == 1
    assert "sasl.pasword" in cowl.fails("ingest", table, "--from", source, "--kafka=sasl.pasword=x")
    assert "no topic 'absent'" in cowl.fails("ingest", table, "--from", kafka.uri("absent"))


@pytest.mark.soak
def test_a_running_ingest_outlasts_the_broker_and_finds_new_partitions(cowl, table, kafka, start):
    topic = kafka.topic()
    kafka.send(topic, numbered([1]))
    running = start(kafka.uri(topic), "--type", "cow", "--interval", "200ms")
    running.until("commit")
    kafka.close()
    assert kafka.address in running.until("error")["error"]
    kafka.start()
    kafka.send(topic, numbered([2]))
    running.until("commit")
    kafka.grow(topic, 2)
    kafka.send(topic, numbered([3]), partition=1)
    running.until("commit")
    assert [row["n"] for row in cowl.read(table)] == [1, 2, 3]
