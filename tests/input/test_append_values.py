"""How JSON becomes columns and values."""

import json
import random

import pytest
from support.appends import append, lines, refusal, types

MOMENT = "2026-03-14T20:30:00+00:00"
# More than the reader takes at once.
MANY = 30_000

INFERRED = {
    "long": ["1", "-9223372036854775808", "null"],
    "double": ["1", "2.5", "1e3", "NaN"],
    "decimal(38, 0)": ["1", "18446744073709551616"],
    "boolean": ["true", "null"],
    "date": ['"2026-03-14"'],
    "timestamp": ['"2026-03-14"', '"2026-03-14T20:30:00.5"'],
    "timestamptz": ['"2026-03-14T20:30:00Z"', '"2026-03-14 20:30+05:30"'],
    "struct<a: double, b: list<long>>": ['{"a":1}', "{}", '{"A":0.5,"b":[1,null]}'],
    "list<list<string>>": ["[]", "[[]]"],
}
AS_STRING = [["null"], ["{}"], ["1", '"a"'], ["true", "1"], ['"007"'], ["[1]", '{"a":1}']]

# For each type: JSON, and what a scan prints for it. None is a parse failure.
CONVERTED = {
    "long": {
        "3.0": 3,
        '" 7 "': 7,
        "1e3": 1000,
        "9007199254740993": 9007199254740993,
        "9007199254740993.0": 9007199254740993,
        "2.7": None,
        "9223372036854775808": None,
        '""': None,
        "true": None,
        "[1]": None,
    },
    "int": {"2147483647": 2147483647, "2147483648": None},
    "double": {'"2.5"': 2.5, "7": 7.0, '"NaN"': "NaN", "9007199254740993": None, "1e999": None},
    "float": {"0.1": 0.1, "16777217": None, '"1,5"': None},
    "decimal(5,2)": {"0.1": 0.1, '"-1.250"': -1.25, "1.255": None, "1000": None},
    "boolean": {'"TRUE"': True, "0": False, "2": None, '"yes"': None},
    "string": {"7": "7", "1.50": "1.50", "false": "false", '{"a": [1, " "]}': '{"a":[1," "]}'},
    "uuid": {f'"{"AB" * 16}"': "abababab-abab-abab-abab-abababababab", '"ab"': None},
    "time": {'"8:30 PM"': "20:30:00", '"24:00"': None},
    "date": {'"14 Mar 2026"': "2026-03-14", '"2026-02-30"': None, f'"{MOMENT}"': None},
    "timestamp": {'"2026-03-14T20:30Z"': MOMENT[:19], '"2026-03-14T20:30+01:00"': None},
    "timestamptz": {
        **dict.fromkeys(
            [
                *("1773520200", "1773520200000", "1773520200000000", "1773520200000000000"),
                *('"1773520200"', "1.7735202e9", '"2026-03-14 20:30"', '"2026-03-14t20:30:00z"'),
                *('"2026-03-14T21:30:00,000+0100"', '"2026/03/14 20:30:00"', '"14.3.2026 20:30"'),
                *('"3/14/2026 8:30 PM"', '"14/03/2026 20:30"', '"20260314T203000Z"'),
                *('"Sat, 14 Mar 2026 20:30:00 GMT"', '"March 14, 2026 20:30"'),
                '"Sat Mar 14 2026 21:30:00 GMT+0100 (CET)"',
                *('"2026-03-14 20:30:00 +0000 UTC"', '"2026-03-14T21:30+01:00[Europe/Paris]"'),
                *('"2026-03-14 20:30 (UTC)"', '"2026-03-14 10:30 PM (UTC+02:00)"'),
            ],
            MOMENT,
        ),
        "1773520200.25": "2026-03-14T20:30:00.250000+00:00",
        '"2026-03-14T20:30:00.123456789Z"': "2026-03-14T20:30:00.123456+00:00",
        '"03/04/2026"': None,
        '"2026-03-14 20:30 EST"': None,
        '"2026-03-14 8:30 PM (EST)"': None,
        '"2026-03-14T20:30:00[Europe/Paris]"': None,
    },
    "map<int,double>": {'{"1": "2"}': {"1": 2.0}, "[]": None},
    "list<long>": {'[1, "2"]': [1, 2], "1": None},
}


def rows_of(values):
    return "".join(f'{{"v": {value}}}\n' for value in values)


@pytest.mark.parametrize(
    ("expected", "values"), [*INFERRED.items(), *(("string", some) for some in AS_STRING)]
)
def test_infers_a_type_that_loses_nothing(calve, expected, values):
    assert append(calve, rows_of(values))["parseFailures"] == 0
    assert types(calve) == {"v": expected}


@pytest.mark.parametrize("kind", CONVERTED)
def test_converts_only_when_nothing_is_lost(calve, kind):
    expected = list(CONVERTED[kind].values())
    result = append(calve, rows_of(CONVERTED[kind]), "--columns", f"v {kind}")
    assert [row["v"] for row in calve.rows("scan", "db.t")] == expected
    assert result["parseFailures"] == expected.count(None)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({"v": 0.5}, {"v": "double"}),
        ({"v": "x"}, {"v": "string"}),
        ({"none": 1}, {"none": "long"}),
        ({"new": True}, {"new": "boolean"}),
        ({"at": {"y": 1}}, {"at": "struct<x: long, y: long>"}),
        ({"v": 1, "V": 2}, {"V": "long"}),
    ],
)
def test_infers_from_the_whole_batch(calve, last, expected):
    rows = [{"v": n, "none": None, "at": {"x": n}} for n in range(MANY)]
    result = append(calve, [*rows, last])
    assert (result["rowsWritten"], result["parseFailures"]) == (MANY + 1, 0)
    assert types(calve) == {"v": "long", "none": "string", "at": "struct<x: long>"} | expected
    assert len(calve.data_files()) == 1


def test_the_exact_name_wins_over_another_case(calve):
    append(calve, [{"a": 0}])
    result = append(calve, '{"A": 9, "a": 1} {"a": 2, "A": 9} {"A": 3}')
    assert result["ignoredFields"] == ["A"]
    assert sorted(row["a"] for row in calve.rows("scan", "db.t")) == [0, 1, 2, 3]


def tricky_rows():
    chance = random.Random(2)
    texts = ['},{"', "}\n{", "\\", '\\"]', "é🧊", ""]
    return [
        {"id": n, "text": chance.choice(texts), "parts": [{"p": n}] * chance.randrange(3)}
        for n in range(MANY)
    ]


LAYOUTS = {
    "lines": lines,
    "windows": lambda rows: "\ufeff" + lines(rows).replace("\n", "\r\n\r\n"),
    "one array": json.dumps,
    "indented array": lambda rows: json.dumps(rows, indent=1),
    "indented objects": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
    "no breaks": lambda rows: "".join(map(json.dumps, rows)),
    "arrays": lambda rows: lines(rows[n : n + 7000] for n in range(0, MANY, 7000)),
    "other case and order": lambda rows: lines(
        {k.upper(): v for k, v in reversed(row.items())} if row["id"] % 2 else row for row in rows
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_table(calve, layout):
    rows = tricky_rows()
    append(calve, LAYOUTS[layout](rows))
    assert calve.scan().to_pylist() == rows


BROKEN = [
    *('{"id": 1', '{"id": }', '{"id": 1,}', '{"id" 1}', "{'id': 1}", '{"id": "a}', '{"id": tru}'),
    *('{"id": 01}', '{"id": 1}}', '{"id": 1},', '{"other": [1,, 2]}', '{"other": "\\q"}', "7"),
    *('{"id": [1}', '[{"id": 1},]', '[{"id": 1}', "[1]", '{"id": "\t"}', '{"id": 1} x', "]"),
]


@pytest.mark.parametrize("broken", BROKEN)
def test_broken_json_refuses_the_batch_naming_the_line(calve, broken):
    good = '{"id": 0}\n'
    append(calve, good)
    for before, after in [(2, 0), (2, 2), (3 * MANY, 1)]:
        message = refusal(calve, good * before + broken + "\n" + good * after)
        assert f"line {before + 1}:" in message
    assert calve.ids() == [0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,v\n1,2\n", "calve sql"),
        ('{"id": 1}'.encode("utf-16"), "UTF-8"),
        (b'{"id": 1}\n{"id": "\xe9"}', "line 2"),
        ('{"a":' * 500 + "1" + "}" * 500, "nested"),
        (json.dumps(dict.fromkeys(map(str, range(10_001)), 1)), "map"),
        ("{}", "no fields"),
    ],
    ids=["csv", "utf-16", "latin-1", "deep", "wide", "bare"],
)
def test_other_input_is_refused_by_its_cause(calve, text, words):
    assert words in refusal(calve, text)
    assert not calve.data_files()


def test_an_escape_is_found_at_every_place_in_a_text(calve):
    texts = [
        "x" * before + escape + "y" * after
        for before in range(36)
        for after in (0, 9)
        for escape in ("", "\n")
    ]
    append(calve, [{"id": n, "text": text, "next\t": "\\"} for n, text in enumerate(texts)])
    rows = calve.pyiceberg().scan().to_arrow()
    assert (rows["text"].to_pylist(), set(rows["next\t"].to_pylist())) == (texts, {"\\"})
