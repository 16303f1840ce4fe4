"""CSV as people save it gives the clean file's table, or a message with the line and the remedy."""

import gzip
import random
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from support.appends import types
from support.command import export_statement
from support.files import column_of, load, load_csv, refuses_load, save

# More rows than one chunk of the reader takes.
MANY = 80_000

HEADER, ANN, JO = "id,name,amount,day", "1,Ann,1234.5,2026-01-15", '2,"Roe, Jo",-7.25,2026-02-03'
CLEAN = f"{HEADER}\n{ANN}\n{JO}\n"
ROWS = [
    {"id": 1, "name": "Ann", "amount": 1234.5, "day": date(2026, 1, 15)},
    {"id": 2, "name": "Roe, Jo", "amount": -7.25, "day": date(2026, 2, 3)},
]
GERMAN = "id;name;amount;day\n1;Ann;1.234,50;15.01.2026\n2;Roe, Jo;-7,25;3.2.2026\n"

SAME = {
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "notes": "# Exported: Monday, 5 Jan\n# By: a, b, c, d\n\n" + CLEAN,
    "names with values": "Account;12345\nBalance;1.234,56\n\n" + GERMAN,
    "padded names with values": "Account,12345,,\nPeriod,March,,\n,,,\n" + CLEAN,
    "a device": "Model,X200,v2\n" + CLEAN,
    "a wide note": "Account,12345,EUR,\n,,,\n" + CLEAN,
    "groups above the names": "Who,,What,\n" + CLEAN,
    "sep": "\ufeffsep=;\r\n" + GERMAN,
    "empty rows": f"\n{HEADER}\n\n{ANN}\n   \n,,,\n,\n{JO}\n,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": f"{HEADER}\n{ANN},\n{JO},\n",
    "trailing separator in the header": f"{HEADER},\n{ANN}\n{JO}\n",
    "line ends": f"{HEADER}\r\n{ANN}\r{JO}",
    "tabs": "id\tname\tamount\tday\n1\tAnn\t1234.5\t2026-01-15\n2\tRoe, Jo\t-7.25\t2026-02-03\n",
    "pipes": "id|name|amount|day\n1|Ann|1234.5|2026-01-15\n2|Roe, Jo|-7.25|2026-02-03\n",
    "decimal commas": GERMAN,
    "spaces between thousands": GERMAN.replace("1.234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.50"'),
    "brackets": CLEAN.replace("-7.25", "(7.25)"),
    "month names": CLEAN.replace("2026-01-15", "15 Jan 2026").replace(
        "2026-02-03", '"February 3, 2026"'
    ),
    "month first": CLEAN.replace("2026-01-15", "1/15/2026").replace("2026-02-03", "2/3/2026"),
    "day first": CLEAN.replace("2026-01-15", "15/01/2026").replace("2026-02-03", "03/02/2026"),
    "spaces": 'id, name, amount, day\n1, Ann, 1234.5, 2026-01-15\n2,"Roe, Jo", -7.25, 2026-02-03',
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("form", SAME)
def test_it_gives_the_clean_files_table(calve, form):
    save(calve, "in.csv", SAME[form])
    calve.export("FROM 'in.csv'")
    assert calve.pyiceberg().scan().to_arrow().to_pylist() == ROWS
    assert list(types(calve).values()) == ["long", "string", "double", "date"]


# The file, the line that is named, and what loading it with the remedy in the message gives.
REMEDIES = {
    "one comma too many": ("a,b\n1,x\n2,Roe, Jo\n", 3, [[1, "x"]]),
    "wider rows": ("a,b\n1,5\n2,5,x\n", 3, [[1, 5]]),
    "row names": ("name,n\nr1,ann,?\nr2,bo,3\n", 2, None),
    "two tables": ("a,b\nx,y\na,b,c\nx,y,1\nx,y,2\n", 3, None),
    "a frame without names": (",0,1\n0,1.5,3\n", 1, [[0, 1.5, 3]]),
    "junk in a first row": ("7,20.5,ERR\n7,20.6,1\n", 1, None),
    "nulls in a first row": ("S1,NA\nS2,1.5\n", 1, None),
    "a gap in a first row": ("ann,\nbo,4.5\n", 1, None),
    "a header with one name": ("name,,\nann,x,1\nbo,y,2\n", 1, None),
    "the header again in text": ("a,b\nx,y\na,b\na,z\n", 3, [["x", "y"], ["a", "z"]]),
    "a point beside a comma": ("lat;sum\n48.137;3,20\n", 2, None),
    "a short row": ("a,b\n1,x\n# end\n", 3, [[1, "x"]]),
    "a value past the header": ("a,b\n1,x,\n2,y,z\n", 3, [[1, "x"]]),
    "a comma that shifts a row": ("a,b,c\n1,x,\n2,Roe, Jo,\n", 3, [[1, "x", None]]),
    "totals": ("a,b,c\nx,1,y\nz,2,y\nTotal,3,\n", 4, [["x", 1, "y"], ["z", 2, "y"]]),
    "totals by their sum": ("a,b\nx,1.5\ny,2\nSumme,3.5\n\n", 4, [["x", 1.5], ["y", 2]]),
    "totals without a word": ("a,b\nx,1\ny,2\nz,4\n,7\n", 5, [["x", 1], ["y", 2], ["z", 4]]),
    "a subtotal": ("a,b\n1,5\nSubtotal,5\n2,6\n", 3, [[1, 5], [2, 6]]),
    "units": ("a,b\ns,°C\n1,20.5\n2,21\n", 2, [[1, 20.5], [2, 21]]),
    "the header again": ("a,b\n1,x\na,b\n2,y\n", 3, [[1, "x"], [2, "y"]]),
    "a note below": ("a,b,c\n1,x,y\n2,x,y\nSource: us,,\n", 4, [[1, "x", "y"], [2, "x", "y"]]),
    "a note of two lines": ('a,b\n1,x\n2,y\n"seen by\nAnn",\n', 4, [[1, "x"], [2, "y"]]),
    "a wide row of two lines": ('a,b\n1,x\n2,"p\nq",9\n3,y\n', 3, [[1, "x"], [3, "y"]]),
    "a mark": ("a;b\nx;1,234\n", 2, [["x", 1.234]]),
    "a point between semicolons": ("a;b\nx;1\ny;1.234\n", 3, [["x", 1], ["y", 1234]]),
    "a list or a number": ('a,b\nx,"1,5"\n', 2, [["x", 1.5]]),
    "two marks": ("a;b\nx;1,5\ny;2.5\n", 3, [["x", "1,5"], ["y", "2.5"]]),
    "day or month": ("a,b\n1,01/02/2026\n", 2, [[1, date(2026, 2, 1)]]),
    "with a time": ("a,b\n1,1/2/2026 8:30 PM\n", 2, [[1, datetime(2026, 2, 1, 20, 30)]]),
    "a short year": ("a,b\n1,15/03/26\n", 2, [[1, date(2026, 3, 15)]]),
    "a short year and a name": ("a,b\n1,15-Mar-26\n", 2, [[1, date(2026, 3, 15)]]),
    "both orders": ("a,b\n1,13/01/2026\n2,01/13/2026\n", 3, [[1, "13/01/2026"], [2, "01/13/2026"]]),
    "years for names": ("land,2019\nDE,1.5\n", 1, [["DE", 1.5]]),
    "a title or a column": ("Towns\na;b\nx;y\n", 1, [["x", "y"]]),
    "a title or one name": ("Keys,,\nkey,type,text\nid,int,text\n", 1, [["id", "int", "text"]]),
    "an open quote": ('a,b\n1,"x\n2,y\n', 2, [[1, '"x'], [2, "y"]]),
    "text after a quote": ('a,b\n1,x\n2,"Big" Jo\n', 3, [[1, "x"], [2, '"Big" Jo']]),
    "another encoding": ("a,b\n1,x\n2,Zoë €\n".encode("cp1252"), 3, [[1, "x"], [2, "Zoë €"]]),
}


@pytest.mark.parametrize("case", REMEDIES)
def test_a_refusal_names_the_line_and_a_remedy_that_works(calve, case):
    content, line, expected = REMEDIES[case]
    save(calve, "in.csv", content)
    message = refuses_load(calve, "FROM 'in.csv'", f"in.csv, line {line}:")
    assert not calve.data_files()
    if expected is None:
        return  # The file must be mended.
    remedy = re.search(r"\w+ = (\[.*?\]|\{.*?\}|'.*?'|\w+)", message)[0]
    assert [[*row.values()] for row in load_csv(calve, content, remedy).to_pylist()] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("sku,qty\n11,5\n#N/A,6\n", [["11", 5], ["#N/A", 6]]),
        ("# x,y\n1,Mill Lane #4\n", [[1, "Mill Lane #4"]]),
        ("id,town\n1,'s-Bosch\n2,Cefalu'\n", [[1, "'s-Bosch"], [2, "Cefalu'"]]),
        ('id,size\n1,5" pipe\n2,"a ""b""\r\nc"\n', [[1, '5" pipe'], [2, 'a "b"\r\nc']]),
        ("tag\nred\nblue;green\n", [["red"], ["blue;green"]]),
        ('id,v\n1, x \n2,""\n3,\n4,a\0b\n', [[1, " x "], [2, ""], [3, None], [4, "a\0b"]]),
        ("1,x\n2,y\n", [[1, "x"], [2, "y"]]),
        (",v\nx,ann\ny,bob\n", [["x", "ann"], ["y", "bob"]]),
        ("firm,sales\nShell,5\nTotal,7\n", [["Shell", 5], ["Total", 7]]),
        ("name,amount\nAnn,n/a\nBob,5\n", [["Ann", "n/a"], ["Bob", "5"]]),
        (
            "a,b,,\nx,1,,\ny,n/a,p,q\nz,2,,\n",
            [["x", "1", None, None], ["y", "n/a", "p", "q"], ["z", "2", None, None]],
        ),
        (
            "a,b,,\nx,1,,\ny,?,p,q\nz,2,,\n",
            [["x", "1", None, None], ["y", "?", "p", "q"], ["z", "2", None, None]],
        ),
        ("name,\nann,\nbo,vip\ncy,x\n", [["ann", None], ["bo", "vip"], ["cy", "x"]]),
        ("name,\nbo,vip\ncy,\n", [["bo", "vip"], ["cy", None]]),
        ("Towns,,\nname,town,land\nann,Oslo,NO\n", [["ann", "Oslo", "NO"]]),
        ("# made,today\n# by me\nname,city\nann,Oslo\n", [["ann", "Oslo"]]),
        ("# name,city\nann,Oslo\nbo,Rome\n", [["ann", "Oslo"], ["bo", "Rome"]]),
        ("Customer list\nname;town\nAnn;Rome\n", [["Ann", "Rome"]]),
    ],
)
def test_every_line_is_a_row(calve, content, expected):
    assert [[*row.values()] for row in load_csv(calve, content).to_pylist()] == expected


CODES = [
    *(["00421", "54321"], ["+4930123456"], ["12E3", "1234"], ["0x1F"], ["1_000"], ["1.2.10"]),
    *(["192.168.100.200"], ["555 123 456"], ["2026.1.5"], ["1234-5-6"], ["nan", "inf"], ["$5"]),
    *(["yes", "no"], ["true", "1"], ["1" * 39], ["1e999"], ["2026-01-05", "7"], ["10:30:00"]),
    ["2026-01-05", "-9999999-01-01"],
    ["2026-01-05 10:00:00", "2026-01-05 10:00:00+05:30"],
]


@pytest.mark.parametrize("values", CODES, ids=lambda values: values[0])
def test_codes_stay_codes(calve, values):
    rows = load_csv(calve, "id,v\n" + "".join(f"1,{value}\n" for value in values))
    assert rows["v"].to_pylist() == values


@pytest.mark.parametrize(
    ("usual", "last", "kind", "expected"),
    [
        ("7", "2.75", "double", 2.75),
        ("7", "0.10000000000000001", "double", 0.1),
        ("7", "89490200001234567891", "decimal(38, 0)", 89490200001234567891),
        ("0.5", "9007199254740993", "decimal(38, 1)", Decimal(9007199254740993)),
        ("0.5", "1234567890123456.78", "decimal(38, 2)", Decimal("1234567890123456.78")),
        ("54321", "00421", "string", "00421"),
        ("", "TRUE", "boolean", True),
        ("2026-01-05", "2026-01-06 17:45", "timestamp", datetime(2026, 1, 6, 17, 45)),
        ("01/02/2026", "01/13/2026", "date", date(2026, 1, 13)),
    ],
)
@pytest.mark.parametrize("query", ["FROM 'in.csv'", "SELECT * FROM 'in.csv' WHERE id >= 0"])
def test_the_last_row_counts_as_much_as_the_first(calve, usual, last, kind, expected, query):
    save(calve, "in.csv", "id,v\n" + "".join(f"{n},{usual}\n" for n in range(MANY)) + f"0,{last}")
    values = load(calve, query)["v"]
    assert (types(calve)["v"], len(values), values[-1].as_py()) == (kind, MANY + 1, expected)


def test_lines_are_counted_through_quotes_and_chunks(calve):
    text = "Title\r\n\r\nid,v\r\n" + '1,"a\r\n""b"",\r\n"\r\n\r\n' * MANY
    assert load_csv(calve, text)["v"].to_pylist() == ['a\r\n"b",\r\n'] * MANY
    save(calve, "in.csv", text + "1,2,3\r\n1,x\r\n")
    refuses_load(calve, "FROM 'in.csv'", f"line {4 * MANY + 4}:", table="db.u")


def test_a_value_has_the_line_that_its_row_starts_on(calve):
    save(calve, "in.csv", 'id,n,c\n1,3,"a\nb"\n\n2,oops,"p\nq\nr"\n3,5,y\n')
    refuses_load(calve, "FROM read_csv('in.csv', types = {'n': 'INT'})", "line 5:", "'oops'")


@pytest.mark.parametrize("seed", range(12))
def test_any_line_of_a_row_skips_all_of_it(calve, seed):
    chance = random.Random(seed)
    line_end, delimiter = chance.choice(["\n", "\r\n"]), [",", ";", "||"][seed % 3]
    cells = ["a", 'b"c', "d\ne", f'\n"f"{delimiter}\n\ng']
    rows, line, skipped, kept = [f"id{delimiter}v"], 2, [], []
    count = chance.choice([8, MANY])
    for n in range(count):
        # A cell that starts with a line break would close the stray quote, as valid CSV.
        cell = chance.choice(cells[:3] if n == 4 else cells).replace("\n", line_end)
        row = f'{n}{delimiter}"' + cell.replace('"', '""') + '"'
        if n == 3 and seed % 2:
            row = '"a stray quote'
        lines = 1 + row.count("\n")
        if n == 3 or (n < count - 2 and chance.random() < 1 / count**0.5):
            skipped.append(line + chance.randrange(lines))
        elif n != count - 2:
            kept.append({"id": n, "v": cell})
        rows.append(row)
        line += lines
    options = f"delim = '{delimiter}', skip_lines = {[*skipped, -2]}"
    assert load_csv(calve, line_end.join([*rows, ""]), options).to_pylist() == kept


@pytest.mark.parametrize(
    ("rows", "options", "ids"),
    [
        ('1,a\n2,"stray\n3,b\n4,12" pipe\n', "skip_lines = [3]", [1, 3, 4]),
        ('1 | a "b\n2 | c\n3 | d"\n', "skip_lines = [2], delim = ' | '", [2, 3]),
        ('1,a\n2,"b\n7,e"# end\n3,d\n', "skip_lines = [3], comment = '#'", [1, 3]),
        ("1,a\n2,p\\\n7,r\n3,b\n", "skip_lines = [3], escape = '\\'", [1, 3]),
        ("1,a\n2,b\n# end\n", "skip_lines = [-1], comment = '#'", [1]),
    ],
)
def test_a_skipped_row_ends_where_the_dialect_says(calve, rows, options, ids):
    header = "id | v\n" if "|" in rows else "id,v\n"
    assert load_csv(calve, header + rows, options)["id"].to_pylist() == ids


def test_a_row_too_far_from_the_end_is_not_kept_in_silence(calve):
    save(calve, "in.csv", "id,v\n" + "1,abcd\n" * MANY)
    refuses_load(calve, f"FROM read_csv('in.csv', skip_lines = [{-MANY}])", "number of the line")


@pytest.mark.parametrize(
    ("row", "options", "value"),
    [
        ("1,a\\\n\\\nb\\\\", "escape = '\\'", "a\n\nb\\"),
        ("1,a# why", "comment = '#'", "a"),
        ('1,"a\\"#b"', "comment = '#', escape = '\\'", 'a"#b'),
        ("1||abcd", "delim = '||'", "abcd"),
    ],
)
def test_a_dialect_holds_at_the_ends_of_chunks(calve, row, options, value):
    # The last chunk is a large one, and has no line end.
    count = 540_000 // (len(row) + 1)
    rows = load_csv(
        calve, "\n".join([row] * count), f"{options}, names = ['id', 'v'], header = false"
    )
    assert rows["v"].to_pylist() == [value] * count


@pytest.mark.parametrize("case", ["totals", "a short row", "a value past the header"])
def test_advice_to_skip_a_line_minds_the_other_files(calve, case):
    save(calve, "1.csv", REMEDIES[case][0])
    assert "by itself" not in refuses_load(calve, "FROM '?.csv'", "skip_lines")
    save(calve, "2.csv", "a,b\nx,1\ny,2\n")
    refuses_load(calve, "FROM '?.csv'", "1.csv, line", "every file, so read this one by itself")


def test_nanoseconds_stay_or_are_refused(calve):
    save(calve, "in.csv", "id,v\n1,2026-01-01T05:30:00.123456789+05:30\n")
    for query in ("FROM 'in.csv'", "FROM 'in.csv' WHERE id = 1"):
        refuses_load(calve, query, "'v'", "formatVersion=3", table="db.u")
        calve.export(query, formatVersion=3, ifDirExists="overwrite")
        assert column_of(calve) == ("timestamptz_ns", ["2026-01-01T00:00:00.123456789+00:00"])


def test_what_could_be_a_table_above_the_table_is_pointed_out(calve):
    save(calve, "in.csv", "name,town\nAnn,Oslo\n\n" + CLEAN)
    assert "line 4: the lines above" in calve.attempt("sql", "FROM 'in.csv'").stderr


def test_without_a_header_there_are_no_notes(calve):
    assert load_csv(calve, "a title,\nc,x\nd,y\n", "header = false").num_rows == 3


def test_thousands_marks_of_other_kinds(calve):
    assert load_csv(calve, "n;v\n1.234;3,20\n950;1\n")["n"].to_pylist() == [1234, 950]
    assert load_csv(calve, 'v\n"1,23,456.50"\n', table="db.u")["v"].to_pylist() == [123456.5]


def test_only_a_file_of_the_same_dialect_settles_anothers_dates(calve):
    save(calve, "1.csv", "id,day\n1,15/01/2026\n")
    save(calve, "2.csv", "id;day\n2;02/03/2026\n")
    refuses_load(calve, "FROM '?.csv'", "2.csv, line 2")
    save(calve, "2.csv", "id,day\n2,02/03/2026\n")
    assert load(calve, "FROM '?.csv'")["day"][1].as_py() == date(2026, 3, 2)


@pytest.mark.parametrize(("cell", "words"), [("2026031420", "2026031420"), ("NULL", "nullstr")])
def test_the_next_days_odd_time_is_refused(calve, cell, words):
    load_csv(calve, "id,at\n1,2026-03-14 19:00\n")
    save(calve, "in.csv", f"id,at\n2,{cell}\n")
    refuses_load(calve, "FROM 'in.csv'", "line 2", words, ifDirExists="append")


def test_a_date_against_the_given_format_is_refused(calve):
    save(calve, "in.csv", "day\n01/02/2026\n03/14/2026\n")
    refuses_load(calve, "FROM read_csv('in.csv', dateformat = '%d/%m/%Y')", "line 3", "format")


def test_names_that_differ_in_case_keep_their_values_across_files(calve):
    save(calve, "1.csv", "a,A\n1,2\n")
    save(calve, "2.csv", "A,a\n4,3\n")
    assert load(calve, "FROM '?.csv'").to_pydict() == {"a": [1, 3], "A_1": [2, 4]}


def test_a_stray_text_is_pointed_out(calve):
    save(calve, "in.csv", "id,v\n1,5\n2,n/a\n3,7\n")
    warning = calve.attempt("sql", "FROM 'in.csv'").stderr
    assert "line 3" in warning
    assert "nullstr = 'n/a'" in warning
    assert load(calve, "FROM read_csv('in.csv', nullstr = 'n/a')")["v"].to_pylist() == [5, None, 7]


@pytest.mark.parametrize(
    ("cells", "line", "mix"),
    [
        (["2024-02-28", "45351", "2024-03-01"], 3, "'45351' beside '2024-02-28'"),
        (["1.5", "2", "true"], 4, "'true' beside '1.5'"),
        (["2024-02-28", "1.5", "2.5", "1e5"], 3, "'1.5' beside '2024-02-28'"),
        (["NaN", "2024-02-28"], 2, "'NaN' beside '2024-02-28'; give read_csv nullstr = 'NaN'"),
        (["NaN", "1.5", "2024-02-28"], 4, "'2024-02-28' beside '1.5'\n"),
        (["2024-02-28", "NaN", "1.5"], 4, "'1.5' beside '2024-02-28'\n"),
        (["inf", "2024-02-28", "true"], 4, "'true' beside '2024-02-28'\n"),
    ],
)
def test_a_mix_of_types_is_pointed_out(calve, cells, line, mix):
    save(calve, "in.csv", "id,v\n" + "".join(f"1,{cell}\n" for cell in cells))
    warning = calve.attempt("sql", "FROM 'in.csv'").stderr
    assert f"line {line}: column 'v' stays text because it has {mix}" in warning
    assert load(calve, "FROM 'in.csv'")["v"].to_pylist() == cells


@pytest.mark.parametrize(
    ("later", "cause"), [("n/a", "because of 'n/a'"), ("true", "because it has 'true' beside '1'")]
)
def test_a_warning_names_the_file_of_its_cell(calve, later, cause):
    save(calve, "a.csv", "id,v\n1,1\n2,12E3\n3,3\n")
    save(calve, "b.csv", f'id,v\n"4\n4",4\n\n5,{later}\n')
    warning = calve.attempt("sql", "FROM '*.csv'").stderr
    assert f"b.csv, line 5: column 'v' stays text {cause}" in warning


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a||b\n1||x|y\n", "sep = '||'", {"a": [1], "b": ["x|y"]}),
        ("a b\n1 2.5\n", "delim := ' ', header = 1", {"a": [1], "b": [2.5]}),
        ("a,b\n# it's \"\n1,x# y\n", "comment = '#'", {"a": [1], "b": ["x"]}),
        ("a,b\n1,'x,\\'y'\n", "quote = '''', escape = '\\'", {"a": [1], "b": ["x,'y"]}),
        ("a,b\n1\n2,x\n", "null_padding = true", {"a": [1, 2], "b": [None, "x"]}),
        ("a\n1,2\nx\n3\n", "ignore_errors = true, types = ['INT']", {"a": [3]}),
        ("a,b\n007,1.50\n", "types = {'a': 'INTEGER', 'B': 'TEXT'}", {"a": [7], "b": ["1.50"]}),
        ("x,y\n", "columns = {'a': 'VARCHAR', 'b': 'VARCHAR'}", {"a": ["x"], "b": ["y"]}),
        ("a,b\n1,true\n", "all_varchar = true", {"a": ["1"], "b": ["true"]}),
        ("A b,A b\n1,2\n", "normalize_names = true", {"a_b": [1], "a_b_1": [2]}),
        ("a\n14032026\n", "dateformat = '%d%m%Y'", {"a": [date(2026, 3, 14)]}),
        ("a\né\n".encode("utf-16"), "encoding = 'utf-16'", {"a": ["é"]}),
        ("a\n1\n", "filename = true, sample_size = -1", {"a": [1], "filename": ["in.csv"]}),
    ],
)
def test_options(calve, content, options, expected):
    assert load_csv(calve, content, options).to_pydict() == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("types = {'v': 'INT'}", ["line 3", "'v'", "2.75"]),
        ("types = {'w': 'INT'}", ["'w'"]),
        ("heder = true", ["'header'"]),
        ("encoding = 'klingon'", ["klingon"]),
        ("skip = 'x'", ["skip"]),
    ],
)
def test_options_that_do_not_fit(calve, options, words):
    save(calve, "in.csv", "id,v\n1,7\n2,2.75\n")
    refuses_load(calve, f"FROM read_csv('in.csv', {options})", *words)


def test_a_cut_archive_is_refused(calve):
    save(calve, "in.csv.gz", gzip.compress(b"id\n" + b"12345\n" * MANY)[:-9])
    refuses_load(calve, "FROM 'in.csv.gz'", "in.csv.gz", "cut short")
    save(calve, "in.csv.gz", gzip.compress(b"id\n1\n")[:10] + b"\xff" * 20)
    refuses_load(calve, "FROM 'in.csv.gz'", "in.csv.gz", "cannot be decompressed")


@pytest.mark.parametrize(
    "query", ["FROM 'in.csv'", "SELECT zip, v, day, id FROM 'in.csv' WHERE 1 = 1"]
)
def test_the_next_days_file_takes_the_tables_types(calve, query):
    load_csv(calve, "id,v,zip,day\n1,2.5,00421,2026-03-13\n")
    for text in ("2,3,1.50,20260314\n", "3,,,\n", ""):
        save(calve, "in.csv", "ID,v,zip,day\n" + text)
        rows = load(calve, query, ifDirExists="append")
    assert [[*row.values()] for row in rows.sort_by("id").to_pylist()] == [
        [1, 2.5, "00421", date(2026, 3, 13)],
        [2, 3.0, "1.50", date(2026, 3, 14)],
        [3, None, None, None],
    ]


def test_one_refusal_lists_the_next_days_faults(calve):
    load_csv(calve, "id,v,day\n1,2.5,2026-03-13\n")
    save(calve, "in.csv", "id,v,day,more\n2,1,2026-03-14,x\n007,#N/A,46037,y\n")
    words = ["line 3", "'007'", "'#N/A'", "'46037'", "'more'", "evolve=true"]
    refuses_load(calve, "FROM 'in.csv'", *words, ifDirExists="append")


@pytest.mark.memory
def test_a_file_larger_than_memory(calve):
    rows = "".join(f"{n},{n / 8},{'x' * 400}{n}\n" for n in range(20_000))
    with gzip.open(calve.directory / "in.csv.gz", "wt", compresslevel=1) as file:
        file.writelines(["id,v,text\n", *[rows] * 80])
    assert calve.peak_bytes("sql", export_statement("FROM 'in.csv.gz'")) < 512 * 2**20
    assert calve.rows("sql", "SELECT count(*) AS n FROM db.t") == [{"n": 1_600_000}]


def test_a_workbook_is_not_taken_for_another_encoding(calve):
    with zipfile.ZipFile(calve.directory / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr(zipfile.ZipInfo("xl/workbook.xml"), b"\xff" * 100)
    calve.refuses("sql", "FROM read_csv('a.xlsx')", saying=["Excel", "save it as CSV"])
