"""Small tables that many tests use."""

from harness import Row

SCHEMA = "id int, name string, price double, ts long, dt string"
KEYS = ("--key", "id", "--ordering", "ts", "--partition", "dt")
# Keeps a merge-on-read table's logs until a test asks for a compaction.
NO_COMPACTION = ("--set", "hoodie.compact.inline=false")


def item(key: int, name: str = "a", ts: int = 1, dt: str = "2021-05-05") -> Row:
    return {"id": key, "name": name, "price": key + 0.5, "ts": ts, "dt": dt}


# For each column: its type, and values at its limits. Each column also takes a null.
EVERY_TYPE: dict[str, tuple[str, list[object]]] = {
    "flag": ("boolean", [True, False]),
    "tiny": ("tinyint", [-128, 127]),
    "small": ("smallint", [-32768, 32767]),
    "whole": ("int", [-(2**31), 2**31 - 1, 0]),
    "big": ("bigint", [-(2**63), 2**63 - 1, 2**53 + 1]),
    "ratio": ("float", [0.1, -1.5, 3.4028235e38, "NaN"]),
    "price": ("double", [0.1, 5e-324, 1.7976931348623157e308, "-Infinity", "NaN"]),
    "name": ("string", ["", "plain", 'a "b", c\nd', "žluťoučký 東京 🦉"]),
    "raw": ("binary", ["", "I0hVREkj", "AP8A"]),
    "cents": ("decimal(5,2)", ["999.99", "-12.34", "0.00"]),
    "amount": ("decimal(18,4)", ["-0.0001", "99999999999999.9999"]),
    "huge": ("decimal(38,10)", ["-9999999999999999999999999999.9999999999", "0.0000000001"]),
    "day": ("date", ["1969-12-31", "2024-02-29", "9999-12-31"]),
    "moment": ("timestamp", ["1969-12-31T23:59:59.999999Z", "2024-03-10T02:30:00.123456Z"]),
    "wall_clock": ("timestamp_ntz", ["2024-03-10T02:30:00.000001", "1970-01-01T00:00:00.000000"]),
    "tags": ("array<string>", [[], ["a", ""], ["b"]]),
    "grid": ("array<array<int>>", [[[1, 2], []], []]),
    "points": (
        "array<struct<x:int,label:string>>",
        [[{"x": 1, "label": "p"}, {"x": None, "label": None}], []],
    ),
    # With one field in the struct, Hudi 1.2.0 cannot read the list back from its own rewrite.
    "visits": (
        "array<struct<n:int,arrived:timestamp_ntz>>",
        [[{"n": 1, "arrived": "2024-03-10T02:30:00.000001"}], []],
    ),
    "counts": ("map<string,bigint>", [{}, {"a": 1, "b": None}]),
    "stock": (
        "map<string,struct<cost:decimal(9,2),days:array<date>>>",
        [{"k": {"cost": "-1.50", "days": ["2020-01-02"]}}],
    ),
    "address": (
        "struct<city:string,place:struct<lat:double,seen:timestamp>>",
        [
            {"city": "Oslo", "place": {"lat": 59.9, "seen": "2024-01-01T00:00:00.000000Z"}},
            {"city": None, "place": None},
        ],
    ),
}


class EveryType:
    """A table with a column of each type that the Hudi release of a table version can store."""

    def __init__(self, version: int = 9) -> None:
        self._columns = {name: c for name, c in EVERY_TYPE.items() if version >= 9 or "_ntz" not in c[0]}
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in self._columns.items())
        self.flags = ("--schema", f"id int, {columns}, ts long, dt string", *KEYS, "--table-version", version)

    def row(self, key: int, ts: int) -> Row:
        """Any six keys in a row cover every value. Another `ts` gives other values."""
        values = {
            name: [*some, None][(key + ts) % (len(some) + 1)] for name, (_, some) in self._columns.items()
        }
        return {"id": key, **values, "ts": ts, "dt": f"2024-03-0{1 + key % 2}"}
