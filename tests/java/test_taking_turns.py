"""Cowl and Spark write one table in a random order, and both must agree with a plain map."""

import random

import pytest

from harness import in_order
from harness.samples import KEYS, SCHEMA, item

CASES = [
    pytest.param(9, "mor", 1, 8),
    *(
        pytest.param(version, kind, seed, 25, marks=pytest.mark.soak)
        for version in (9, 8, 6)
        for kind in ("cow", "mor")
        for seed in (2, 3)
    ),
]


class Model:
    def __init__(self, seed):
        self.random, self.rows, self.clock = random.Random(seed), {}, 0

    def upsert(self):
        """Only a live key gets a late row: after a delete, Java's result depends on the table type."""
        self.clock += 10
        batch = []
        for key in self.random.sample(range(24), 6):
            stored = self.rows.get(key)
            late = stored and self.random.random() < 0.25
            row = item(key, f"at {self.clock}", stored["ts"] - 1 if late else self.clock, f"p{key % 3}")
            batch.append(row)
            if not late:
                self.rows[key] = row
        return batch

    def delete(self):
        return [self.rows.pop(key) for key in self.random.sample(sorted(self.rows), 2)]


@pytest.mark.parametrize(("version", "kind", "seed", "turns"), CASES)
def test_turns_at_random(cowl, sparks, table, version, kind, seed, turns):
    spark, model = sparks(version), Model(seed)
    cowl("create", table, "--schema", SCHEMA, *KEYS, "--type", kind, "--table-version", version)
    cowl.write("upsert", table, model.upsert())
    history = []
    for _ in range(turns):
        writer = model.random.choice([cowl, spark])
        has_logs = any(group["logs"] for group in cowl.json("files", table))
        choices = ["upsert"] * 3 + ["delete"] * (len(model.rows) > 4) + ["compact"] * has_logs
        operation = model.random.choice(choices)
        # Hudi 1.0.2 cannot read its own logs once a key that it deleted has returned.
        if (
            version == 8
            and has_logs
            and (writer, operation) == (spark, "upsert")
            and "Spark delete" in history
        ):
            cowl("compact", table)
        history.append(f"{type(writer).__name__} {operation}")
        if operation != "compact":
            writer.write(operation, table, getattr(model, operation)())
        elif writer is spark:
            spark.compact(table)
        else:
            cowl("compact", table)
        other = cowl if writer is spark else spark
        assert other.read(table) == in_order(model.rows.values()), history
    assert cowl.read(table) == spark.read(table)


@pytest.mark.parametrize("version", [8, *(pytest.param(v, marks=pytest.mark.soak) for v in (6, 9))])
def test_sparks_compaction_goes_by_the_ordering_field(cowl, sparks, table, version):
    spark, layout = sparks(version), ["--key=id", "--ordering=v", "--type=mor", "--table-version", version]
    cowl.write("upsert", table, [{"id": i, "v": 5} for i in range(3)], *layout)
    cowl.write("delete", table, [{"id": 2, "v": 9}])
    spark.write("upsert", table, [{"id": 1, "v": 1}])
    spark.compact(table)
    assert spark.read(table) == cowl.read(table) == [{"id": 0, "v": 5}, {"id": 1, "v": 5}]
