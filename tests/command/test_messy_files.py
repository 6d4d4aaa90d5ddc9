"""A file as people and tools save it gives the rows of the clean one, or names the flag that it needs."""

import gzip
import io
import json
import os
import pty
import subprocess
import zlib
from datetime import UTC, datetime

import fastavro
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import pytest

from harness import contents, in_order
from harness.command import BINARY

SCHEMA = "id int, full_name string, amount double, paid boolean, day date, at timestamp"
HEADER = ["id", "full_name", "amount", "paid", "day", "at"]
CELLS = [
    ["1", "Zoë Müller", "1234.5", "true", "2024-03-25", "2024-03-25 14:07:09"],
    ["2", 'Ann "A", B', "-0.75", "false", "2024-01-02", "2024-01-02 00:04:05"],
    ["3", "", "", "", "", ""],
]
ROWS = [
    dict(zip(HEADER, values, strict=True))
    for values in [
        [1, "Zoë Müller", 1234.5, True, "2024-03-25", "2024-03-25T14:07:09.000000Z"],
        [2, 'Ann "A", B', -0.75, False, "2024-01-02", "2024-01-02T00:04:05.000000Z"],
        [3, None, None, None, None, None],
    ]
]


def csv(sep=",", header=HEADER, quote='"', always=False, **columns):
    """The sample, with other values at the top of some columns."""
    rows = [header, *(list(row) for row in CELLS)]
    for name, values in columns.items():
        for row, value in zip(rows[1:], values, strict=False):
            row[HEADER.index(name)] = value

    def cell(text):
        needs_quotes = always or sep.strip(" ") in text or quote in text
        return quote + text.replace(quote, quote * 2) + quote if needs_quotes else text

    return "".join(sep.join(map(cell, row)) + "\n" for row in rows)


def nulls(word):
    return csv().replace("3,,,,,", f"3,,{word},{word},{word},{word}")


SAME = {
    "clean": csv(),
    "semicolons": csv(";"),
    "tabs": csv("\t"),
    "bars": csv("|"),
    "spaces after commas": csv(", "),
    "all quoted": csv(always=True),
    "apostrophes as quotes": csv(quote="'", always=True),
    "backslashes": csv().replace('""A""', '\\"A\\"'),
    "crlf": csv().replace("\n", "\r\n"),
    "cr": csv().replace("\n", "\r"),
    "mixed line ends": csv().replace("\n", "\r\n", 2).rstrip("\n"),
    "blank rows": "\n" + csv().replace("\n", "\n  \n,,,,,\n"),
    "padded rows": csv().replace("\n", ",,\n"),
    "mark": csv().encode("utf-8-sig"),
    "utf-16": csv("\t").encode("utf-16"),
    "utf-16 without a mark": csv().encode("utf-16-be"),
    "windows-1252": csv().encode("cp1252"),
    "gzip of utf-16": gzip.compress(csv().encode("utf-16")),
    "zstd": pa.compress(csv().encode(), "zstd", asbytes=True),
    "title": "Sales, by day\n\n" + csv(";"),
    "details": "Exported,2024-04-01\nRows,3\n" + csv(),
    "groups above the names": "Who,,What,,When,\n" + csv(),
    "joined files": csv().replace("\n2,", "\n" + ",".join(HEADER) + "\n2,"),
    "decimal commas": csv(";", amount=["1234,5", "-0,75"]),
    "thousands points": csv(";", amount=["1.234,5", "-0,75"]),
    "thousands commas": csv(amount=["1,234.5"]),
    "thousands spaces": csv(";", amount=["1\u00a0234,5", "-0,75"]),
    "swiss": csv(amount=["1'234.5"]),
    "exponents": csv(amount=["1.2345E+03", "-7.5e-1"]),
    "brackets": csv(amount=["1234.5", "(0.75)"]),
    "trailing minus": csv(amount=[" 1234.5 ", "0.75-"]),
    "typographic": csv(amount=["\uff11\uff12\uff13\uff14.\uff15", "\u22120.75"]),
    "boolean case": csv(paid=["TRUE", "False"]),
    "day first": csv(day=["25/03/2024", "02/01/2024"], at=["25.03.2024 14:07:09", "2.1.2024 0:04:05"]),
    "month first": csv(day=["3/25/2024", "1/2/2024"], at=["3/25/2024 2:07:09 PM", "1/2/2024 12:04:05 AM"]),
    "year first": csv(day=["2024/03/25", "2024.1.2"], at=["2024-03-25T15:07:09+01:00"]),
    "month names": csv(day=["25 Mar 2024", "January 2nd, 2024"], at=["Mon, 25 Mar 2024 14:07:09 GMT"]),
    **{f"null as {word}": nulls(word) for word in ["NULL", "NA", "n/a", "#N/A", "None", "\\N"]},
    "null in text too": csv().replace("3,,,,,", "3,NULL,NULL,NULL,NULL,NULL"),
}

# These need the table's types.
SAME_IN_A_TABLE = {
    "header": csv(header=[" ID", "Full Name", "AMOUNT ", "Paid?", "Day", "At"]),
    "order": "at,day,paid,amount,full_name,id\n"
    + "".join(
        ",".join('"' + c.replace('"', '""') + '"' if c else "" for c in row[::-1]) + "\n" for row in CELLS
    ),
    "yes and no": csv(paid=["yes", "N"]),
    "whole numbers with a point": csv(id=["1.0", "2.00"]),
    "compact dates": csv(day=["20240325"]),
    "json": json.dumps(ROWS, indent=1).encode("utf-16"),
    "json with text for values": "".join(
        json.dumps({name.upper(): cell for name, cell in zip(HEADER, row, strict=True) if cell}) + "\r\n"
        for row in CELLS
    ).replace('2024-03-25"', '25 March 2024"'),
}

# The file, the words of the message, and the flags that settle it.
UNCLEAR = {
    "two-digit years": (csv(day=["25/03/24", "02/01/24"]), "'25/03/24'", ["--dates", "dmy"]),
    "serial dates": (csv(day=["45376", "45293"], at=["45376.588298611"]), "'45376'", ["--dates", "excel"]),
    "epoch": (csv(at=["1711375629000"]), "'1711375629000'", ["--dates", "unix-ms"]),
    "total": (csv() + ",Total,1233.75,,,\n", "Total", ["--skip-footer", "1"]),
    "fence": ("```csv\n" + csv() + "```\n", "```", ["--skip-footer", "1"]),
    "extra column": (csv().replace("\n", ",note\n"), "'note'", ["--ignore-extra"]),
    "more digits": (csv(at=["2024-03-25 14:07:09.0000004"]), "0000004", ["--round"]),
    "another encoding": (csv().encode("cp437"), "UTF-8", ["--encoding", "cp437"]),
}


def upsert(cowl, table, text, *flags):
    cowl.write("upsert", table, text, "--key", "id", *flags)
    return cowl.read(table)


@pytest.mark.parametrize("name", SAME)
def test_a_first_write_gives_the_clean_table(cowl, table, name):
    assert upsert(cowl, table, SAME[name]) == in_order(ROWS)


def test_a_table_takes_every_form(cowl, table, tmp_path):
    """One write takes them all, and the folder that each is in tells their rows apart."""
    forms = SAME | SAME_IN_A_TABLE
    for name, text in forms.items():
        (tmp_path / "in" / f"form={name.replace('/', '%2F')}").mkdir(parents=True)
        path = tmp_path / "in" / f"form={name.replace('/', '%2F')}" / "rows"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    cowl("upsert", table, tmp_path / "in", "--schema", SCHEMA + ", form string", "--key", "id,form")
    assert cowl.read(table) == in_order(row | {"form": name} for name in forms for row in ROWS)


@pytest.mark.parametrize("name", UNCLEAR)
def test_what_is_unclear_names_its_flag(cowl, table, name):
    text, words, flags = UNCLEAR[name]
    cowl("create", table, "--schema", SCHEMA, "--key", "id")
    error = cowl.fails("upsert", table, "-", stdin=text)
    assert words in error and flags[0] in error, error
    assert upsert(cowl, table, text, *flags) == in_order(ROWS)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("text", "kind", "flag", "readings"),
    [
        ("id,v\n1,01/02/2024\n", "date", "--dates", {"dmy": "2024-02-01", "mdy": "2024-01-02"}),
        ("id;v\n1;1.234\n", "double", "--decimal", {"point": 1.234, "comma": 1234}),
        ('id,v\n1,"1,234"\n', "double", "--decimal", {"point": 1234, "comma": 1.234}),
    ],
)
def test_nothing_is_guessed(cowl, tmp_path, typed, text, kind, flag, readings):
    schema = ["--schema", f"id int, v {kind}"] if typed else []
    error = cowl.fails("upsert", tmp_path / "t", "-", "--key", "id", *schema, stdin=text)
    assert "line 2" in error and "'v'" in error and flag in error
    for word, value in readings.items():
        assert upsert(cowl, tmp_path / word, text, flag, word, *schema) == [{"id": 1, "v": value}]


def test_a_thousand_between_tabs_is_not_taken_for_one(cowl, table):
    cowl("create", table, "--schema", "id int, v int", "--key", "id")
    text = "id\tv\n1\t1.000\n"
    assert "--decimal" in cowl.fails("upsert", table, "-", stdin=text)
    assert upsert(cowl, table, text, "--decimal", "comma") == [{"id": 1, "v": 1000}]


@pytest.mark.parametrize(
    ("header", "warns"),
    [
        ('"id","full name","größe"', False),
        ('\ufeff"id","full name",größe', False),
        ('id,"full name ",größe', True),
        (" id , full name\t,größe,,", False),
        ('"id", "full name", "größe"', True),
        ("'id','full name','größe'", True),
        ("ID,Full_Name,GRÖßE", True),
    ],
)
def test_a_header_that_comes_again_is_no_row_of_text(cowl, table, header, warns):
    text = f"id,full name,größe\na,Ann,S\n{header}\ni,full name,M\n"
    said = cowl.run("upsert", table, "-", "--key", "id", stdin=text).stderr.decode()
    assert ("line 3: the header comes again" in said) == warns
    assert [list(row.values()) for row in cowl.read(table)] == [["a", "Ann", "S"], ["i", "full name", "M"]]


def test_a_header_with_an_empty_heading_comes_again(cowl, table):
    rows = upsert(cowl, table, ',id\nx,a\n"","id"\ny,b\n')
    assert rows == [{"_c0": "x", "id": "a"}, {"_c0": "y", "id": "b"}]


def test_the_name_of_the_only_column_may_be_a_value(cowl, table):
    done = cowl.run("upsert", table, "-", "--key", "id", stdin="id\na\n\ufeffid\nID\n")
    assert b"line 4: the only column's name" in done.stderr
    assert cowl.read(table) == [{"id": "ID"}, {"id": "a"}]


def test_a_negative_number_is_not_its_heading(cowl, table):
    assert upsert(cowl, table, "id,1\nid,-1\n") == [{"id": "id", "_1": -1}]


@pytest.mark.parametrize(
    "header",
    ["id,name,city", "\ufeffid,name,city", '"id","name","city"', "ID,Name,City", "'id', 'name', 'city'"],
)
def test_joined_files_with_their_columns_in_other_orders(cowl, table, tmp_path, header):
    cowl("create", table, "--schema", "id int, city string, name string", "--key", "id")
    text = f"id,city,name\n1,Ulm,Ann\n{header}\n2,Bob,Bonn\n"
    error = cowl.fails("upsert", table, "-", "--bad-rows", tmp_path / "bad", stdin=text)
    assert "line 3" in error and "another order" in error
    assert cowl.read(table) == []


def test_a_row_that_only_looks_like_such_a_header(cowl, table):
    flags = ["--schema", "id string, v string", "--no-header", "--skip-lines", "1"]
    assert upsert(cowl, table, "id,v\nv,id\n", *flags) == [{"id": "v", "v": "id"}]


WRAPPED = [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    ("objects", "path", "flags"),
    [
        ([{"data": WRAPPED}], "data", ["--key", "id"]),
        ([{"data": WRAPPED}], "data", ["--schema", "id int", "--ignore-extra"]),
        ([{"page": n, "errors": [{"code": 1}], "rows": WRAPPED} for n in (1, 2)], "rows", ["--key", "id"]),
        ([{"reply": {"items": WRAPPED}}], "reply.items", ["--schema", "id int", "--key", "id"]),
    ],
)
def test_json_that_wraps_its_rows_is_refused(cowl, table, tmp_path, objects, path, flags):
    said = cowl.fails("insert", table, "-", *flags, "--bad-rows", tmp_path / "bad", stdin=objects)
    assert "wrapped" in said and f"`jq .{path}`" in said
    cowl.write("insert", table, json.dumps(WRAPPED, indent=2), *flags)
    assert cowl.read(table) == WRAPPED


@pytest.mark.parametrize(
    ("rows", "flags", "warns"),
    [
        ([{"data": WRAPPED}], ["--schema", "data array<struct<id: int>>"], False),
        ([{"data": WRAPPED}] * 2, ["--type", "cow"], False),
        ([{"id": 7, "data": WRAPPED}], ["--key", "id"], False),
        ([{"data": WRAPPED}], ["--type", "cow"], True),
    ],
)
def test_an_array_of_objects_may_be_a_column(cowl, table, rows, flags, warns):
    assert (b"wrapped" in cowl.run("insert", table, "-", *flags, stdin=rows).stderr) == warns
    assert cowl.read(table) == rows


def test_a_query_can_unwrap_rows(cowl, table, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "a.json").write_text(json.dumps({"data": WRAPPED}))
    assert in_order(cowl.rows("sql", "-c", f"select inline(data) from json.`{inbox}/a.json`")) == WRAPPED
    ingest = ["ingest", table, "--from", inbox, "--key", "id", "--once"]
    assert "wrapped" in cowl.fails(*ingest)
    cowl(*ingest, "--transform", "select inline(data) from source")
    assert cowl.read(table) == WRAPPED


def test_one_stray_comma_does_not_turn_points_into_thousands(cowl, table):
    text = 'id,v\n1,1.234\n2,"12,5"\n'
    assert "--decimal" in cowl.fails(
        "upsert", table, "-", "--key", "id", "--schema", "id int, v double", stdin=text
    )


def test_text_stays_as_it_is_written(cowl, tmp_path):
    columns = {
        "id": ["007", "12345678901234567890"],
        "country": ["NA", "NULL"],
        "phone": ["+4930123", "555 123 456"],
        "version": ["10.100.200", "1.200.300"],
        "short": ["10.11.12", "1.2.3"],
        "tags": ['"1,2"', '"1,10"'],
        "padded": [" a ", "e\u0301"],
    }
    text = "\n".join(
        ",".join(row) for row in zip(*([name, *cells] for name, cells in columns.items()), strict=True)
    )
    done = cowl.run("upsert", tmp_path / "t", "-", "--key", "id", stdin=text)
    assert cowl.read(tmp_path / "t") == in_order(
        {name: cells[i].strip('"') for name, cells in columns.items()} for i in (0, 1)
    )
    assert all(flag in done.stderr.decode() for flag in ("--trim", "--null", "--decimal"))
    rows = upsert(cowl, tmp_path / "u", text, "--trim", "--null", "NULL")
    assert {(row["country"], row["padded"]) for row in rows} == {("NA", "a"), (None, "e\u0301")}


@pytest.mark.parametrize("text", ["id,v\n1,$4.50\n", "id,v\n1,4.5\n2,#DIV/0!\n", "id,v\n1.0,a\n"])
def test_numbers_that_stay_text_are_reported(cowl, table, text):
    assert b"--schema" in cowl.run("upsert", table, "-", "--key", "id", stdin=text).stderr
    assert [f"{row['id']},{row['v']}" for row in cowl.read(table)] == text.splitlines()[1:]


def test_csv_output_reads_back_as_it_was(cowl, tmp_path):
    rows = in_order({"id": i, "s": s} for i, s in enumerate(["NULL", "\\N", " a", "", None, "NA", "a\r\nb"]))
    cowl.write("upsert", tmp_path / "t", rows, "--key", "id")
    assert upsert(cowl, tmp_path / "u", cowl("read", tmp_path / "t", "--format", "csv")) == rows


def test_headings_become_names(cowl, table):
    assert upsert(cowl, table, ",id,Unit price (€),2024\n0,1,2.5,x\n") == [
        {"_c0": 0, "id": 1, "Unit_price": 2.5, "_2024": "x"}
    ]


def test_a_file_without_a_header(cowl, table):
    assert upsert(cowl, table, csv().split("\n", 1)[1], "--schema", SCHEMA, "--no-header") == in_order(ROWS)


def test_quoted_line_breaks_across_blocks(cowl, table, tmp_path):
    rows = [{"id": i, "s": f'{i}\n"{i},\r\n' * (i % 40) + 'x"'} for i in range(6000)]
    text = "id,s\r\n" + "".join('{},"{}"\r\n'.format(row["id"], row["s"].replace('"', '""')) for row in rows)
    flags = [
        "--schema",
        "id int, s string",
        "--key",
        "id",
        "--memory-limit",
        "64M",
        "--bad-rows",
        tmp_path / "bad",
    ]
    cowl.write("bulk-insert", table, text + "x,y\r\n", *flags)
    assert cowl.read(table) == in_order(rows)
    assert json.loads((tmp_path / "bad").read_text())["line"] == text.count("\n") + 1


BAD_ROWS = {
    "csv": 'id,n,ts\n1,1,1\n2,many,1\n3,3\n,4,1\n5,5,\n6,"6"x,1\n7,7,1\n',
    "jsonl": '\n{"id":1,"n":1,"ts":1}\n{"id":2,"n":"many","ts":1}\n{"id":3,"n":\n'
    '{"n":4,"ts":1}\n{"id":5}\noops\n{"id":7,"n":7,"ts":1}',
}


@pytest.mark.parametrize("operation", ["upsert", "bulk-insert"])
@pytest.mark.parametrize("form", BAD_ROWS)
def test_bad_rows_are_set_aside(cowl, table, tmp_path, form, operation):
    source, aside = tmp_path / f"in.{form}", tmp_path / "bad.jsonl"
    source.write_text(BAD_ROWS[form])
    flags = ["--schema", "id int, n int, ts int", "--key", "id", "--ordering", "ts", "--bad-rows"]
    assert "part of the input" in cowl.fails(operation, table, source, *flags, source)
    result = cowl.json(operation, table, source, *flags, aside)
    assert (result["inserted"], result["bad_rows"]) == (2, 5)
    assert [row["id"] for row in cowl.read(table)] == [1, 7]
    bad = {row["line"]: row for row in map(json.loads, aside.read_text().splitlines())}
    assert sorted(bad) == [3, 4, 5, 6, 7]
    assert bad[3]["text"] == BAD_ROWS[form].split("\n")[2] and bad[3]["file"] == str(source)
    assert "'n'" in bad[3]["problem"] and "'many'" in bad[3]["problem"]


def test_bad_rows_of_a_typed_file(cowl, table, tmp_path):
    data = pa.table({"id": [1.0, 2.5, None, 4.0]})
    result = cowl.write(
        "upsert", table, data, "--schema", "id int", "--key", "id", "--bad-rows", tmp_path / "bad"
    )
    assert (result["inserted"], result["bad_rows"]) == (2, 2)
    assert [json.loads(line)["row"] for line in (tmp_path / "bad").read_text().splitlines()] == [2, 3]


def test_a_dry_run_changes_nothing(cowl, table):
    result = cowl.write("upsert", table, "id,v\n1,a\n1,b\n2,c\n", "--key", "id", "--dry-run")
    assert (result["inserted"], result["ignored"], table.exists()) == (2, 1, False)
    assert result["columns"] == [{"name": "id", "type": "bigint"}, {"name": "v", "type": "string"}]
    upsert(cowl, table, "id,v\n1,a\n2,c\n")
    before = contents(table)
    shown = cowl("upsert", table, "-", "--dry-run", "--evolve-schema", stdin="id,v,w\n2,x,1.5\n3,y,2\n")
    assert "double" in shown and "1 inserted, 1 updated, 0 deleted" in shown
    assert cowl.write("overwrite", table, "id,v\n9,z\n", "--dry-run")["deleted"] == 2
    assert cowl.write("delete", table, "id\n1\n9\n", "--dry-run")["deleted"] == 1
    assert contents(table) == before


@pytest.mark.parametrize("path", ["in", "in/*/*/*.*", "in/**/part*"])
def test_folders_and_patterns(cowl, table, tmp_path, path):
    folders = [tmp_path / "in" / name for name in ("y=2023/c=a%2Fb", "y=2024/c=__HIVE_DEFAULT_PARTITION__")]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "_SUCCESS").write_text("done")
    pq.write_table(pa.table({"id": [1]}), folders[0] / "part.parquet")
    (folders[1] / "part.json.gz").write_bytes(gzip.compress(b'{"id": 2}'))
    cowl("upsert", table, tmp_path / path, "--key", "id")
    assert cowl.read(table) == in_order([{"id": 1, "y": 2023, "c": "a/b"}, {"id": 2, "y": 2024, "c": None}])
    assert "is a table" in cowl.fails("upsert", table, table)
    assert "no files" in cowl.fails("upsert", table, tmp_path / "*.absent")


AT = datetime(2024, 3, 25, 14, 7, 9, 123000, tzinfo=UTC)
TYPED = [{"id": 1, "at": "2024-03-25T14:07:09.123000Z", "tags": ["a", "b"]}]


@pytest.mark.parametrize("form", ["int96", "old lists", "ms", "ns", "orc"])
def test_typed_files_of_other_writers(cowl, table, tmp_path, form):
    unit = form if form in ("ms", "ns") else "us"
    data = pa.table({"id": [1], "at": pa.array([AT], pa.timestamp(unit, "UTC")), "tags": [["a", "b"]]})
    if form == "orc":
        orc.write_table(data, tmp_path / "in", compression="zstd")
    else:
        old = {
            "use_deprecated_int96_timestamps": form == "int96",
            "use_compliant_nested_type": form != "old lists",
        }
        pq.write_table(data, tmp_path / "in", store_schema=False, **old)
    assert upsert(cowl, table, (tmp_path / "in").read_bytes()) == TYPED


def test_nanoseconds_are_cut_only_on_request(cowl, table):
    data = pa.table({"id": [1], "at": pa.array([1_500], pa.timestamp("ns", "UTC"))})
    assert "--round" in cowl.fails("upsert", table, "-", "--key", "id", stdin=data)
    assert upsert(cowl, table, data, "--round") == [{"id": 1, "at": "1970-01-01T00:00:00.000001Z"}]


def test_a_number_that_a_spreadsheet_has_shortened(cowl, table):
    cowl("create", table, "--schema", "id long", "--key", "id")
    data = "id\n1.23457E+15\n1.5E+3\n"
    assert "dropped its last digits" in cowl.fails("upsert", table, "-", stdin=data)
    cowl("upsert", table, "-", "--round", stdin=data)
    assert sorted(row["id"] for row in cowl.read(table)) == [1500, 1234570000000000]


@pytest.mark.parametrize(("name", "codec"), [("snappy", "snappy"), ("zstandard", "zstd")])
def test_avro_codecs_that_fastavro_lacks(cowl, table, tmp_path, name, codec):
    def encoded(schema, value):
        fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
        return out.getvalue()

    schema = {"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}
    plain = b"".join(encoded("long", i) for i in range(40_000))
    packed = pa.compress(plain, codec, asbytes=True)
    packed += zlib.crc32(plain).to_bytes(4, "big") if codec == "snappy" else b""
    header = {"avro.schema": json.dumps(schema), "avro.codec": name}
    marker = bytes(range(16))
    block = encoded("long", 40_000) + encoded("bytes", packed) + marker
    (tmp_path / "in.avro").write_bytes(
        b"Obj\1" + encoded({"type": "map", "values": "string"}, header) + marker + block * 2
    )
    assert cowl.rows("sql", "-c", f"select sum(id) n from avro.`file://{tmp_path}/*.avro`") == [
        {"n": 2 * sum(range(40_000))}
    ]


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2"])
def test_avro_files(cowl, table, tmp_path, codec):
    fields = {
        "id": "long",
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "tags": ["null", {"type": "array", "items": "string"}],
    }
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    with (tmp_path / "in.avro").open("wb") as out:
        fastavro.writer(
            out,
            schema,
            [{"id": i, "at": AT, "tags": ["a", "b"]} for i in range(500)],
            codec,
            sync_interval=100,
        )
    whole = (tmp_path / "in.avro").read_bytes()
    assert "damaged" in cowl.fails("upsert", table, "-", "--key", "id", stdin=whole[:-5])
    assert upsert(cowl, table, whole) == in_order(TYPED[0] | {"id": i} for i in range(500))
    assert cowl.rows("sql", "-c", f"select sum(id) n from avro.`{tmp_path}/in.avro`") == [
        {"n": sum(range(500))}
    ]


@pytest.mark.parametrize(
    "text",
    [
        lambda: gzip.compress(b"id\n" + b"x" * (65 << 20), 1),
        lambda: ",".join(f"c{i}" for i in range(20_001)),
        lambda: '{"id": ' + "[" * 100_000,
        lambda: [{"id": i, "by_user": {f"u{i}": 1}} for i in range(3000)],
    ],
    ids=["row", "columns", "nesting", "names that are data"],
)
def test_input_past_a_limit_is_refused(cowl, table, text):
    assert "the limit of" in cowl.fails("upsert", table, "-", "--key", "id", stdin=text())


def test_sql_reads_files_the_same_way(cowl, tmp_path):
    (tmp_path / "a.csv").write_bytes(SAME["thousands points"].encode("utf-16"))
    view = f"create temp view v using csv options (path '{tmp_path}/a.csv', header true, inferSchema true)"
    assert in_order(cowl.rows("sql", "-c", f"{view}; select * from v")) == in_order(ROWS)
    (tmp_path / "a.csv").write_text("n,d\n1,01/02/2024\n")
    view = f"create temp view v (a smallint, b date) using csv options (path '{tmp_path}/a.csv', header true"
    assert "--dates" in cowl.fails("sql", "-c", f"{view}); select * from v")
    assert cowl.rows("sql", "-c", f"{view}, dates 'dmy'); select * from v") == [{"a": 1, "b": "2024-02-01"}]


def test_formulas_are_guarded_on_request(cowl, table):
    cowl.write("upsert", table, [{"id": -1, "a": "=1+1", "b": " @x", "c": "a=b"}], "--key", "id")
    assert cowl("read", table, "--format", "csv").splitlines()[1] == '-1,=1+1," @x",a=b'
    assert cowl("read", table, "--format", "csv", "--guard-formulas").splitlines()[1] == "-1,'=1+1,' @x,a=b"


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_text_cannot_drive_a_terminal(cowl, table, form):
    cowl.write("upsert", table, [{"id": 1, "s": "\x1b[2J\u009b2J\x07"}], "--key", "id")
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, "read", table, "--format", form], stdout=theirs, check=True)
    shown = os.read(ours, 1000).decode()
    os.close(ours)
    os.close(theirs)
    assert "2J" in shown and not set(shown) & set("\x1b\u009b\x07")
