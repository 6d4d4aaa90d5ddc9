"""Change events as Debezium writes them."""

import json
from typing import Any

from harness import Row

UNAVAILABLE = "__debezium_unavailable_value"


def postgres(op: str, row: Row, lsn: int | None) -> Row:
    return _event(op, row, {"connector": "postgresql", "lsn": lsn})


def sequenced(op: str, row: Row, lsn: int, last_commit: int | None) -> Row:
    sequence = json.dumps([last_commit and str(last_commit), str(lsn)], separators=(",", ":"))
    return _event(op, row, {"connector": "postgresql", "lsn": lsn, "sequence": sequence})


def mysql(op: str, row: Row, file: int, pos: int) -> Row:
    return _event(op, row, {"connector": "mysql", "file": f"mysql-bin.{file:06}", "pos": pos, "row": 0})


def _event(op: str, row: Row, source: Row) -> Row:
    return {
        "before": row if op == "d" else None,
        "after": None if op == "d" else row,
        "source": source,
        "op": op,
    }


def with_schema(event: Row, columns: dict[str, Any]) -> Row:
    """As Connect's JSON converter writes it. A column is the name of a type, or a whole schema."""
    fields = [
        {"field": name, "optional": True, **({"type": kind} if isinstance(kind, str) else kind)}
        for name, kind in columns.items()
    ]
    images = [
        {"type": "struct", "fields": fields, "optional": True, "field": name} for name in ("before", "after")
    ]
    return {"schema": {"type": "struct", "fields": images}, "payload": event}


def without_position(rows: list[Row]) -> list[Row]:
    return sorted(
        ({k: v for k, v in row.items() if k != "_event_lsn"} for row in rows), key=lambda row: row["id"]
    )
