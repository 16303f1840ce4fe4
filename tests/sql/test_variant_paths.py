"""A query of a variant's fields reads only those, and gives what DuckDB gives of whole variants."""

import json
from random import Random

import pytest
from support.variants import drifting_payload

QUERIES = [
    "SELECT id, v.id, v.user.id, v.user, v.absent, v.user.absent.deeper, v['a.b'], v.tags FROM {t}",
    "SELECT id, try_cast(v.id AS BIGINT), try_cast(v.id AS INT), try_cast(v.id AS DOUBLE) FROM {t}",
    "SELECT id, v.kind::VARCHAR, v.id::VARCHAR, try_cast(v.ok AS BOOL), v.user.id::TEXT FROM {t}",
    "SELECT id, try_cast(v.price AS DOUBLE), try_cast(v.price AS BIGINT), v.kind::JSON FROM {t}",
    "SELECT id, v FROM {t} WHERE try_cast(v.id AS BIGINT) = 7",
    "SELECT id FROM {t} WHERE try_cast(v.user.id AS INT) IN (1, 3) OR v.kind::VARCHAR = 'buy'",
    "SELECT id FROM {t} WHERE try_cast(v.price AS DOUBLE) > 100 AND NOT try_cast(v.ok AS BOOL)",
    "SELECT id FROM {t} WHERE try_cast(v.id AS BIGINT) IS NULL",
    "SELECT id FROM {t} WHERE v.kind IS NULL OR v.user IS NOT NULL",
    "SELECT id FROM {t} WHERE v.kind::VARCHAR LIKE '[%' OR v.kind::VARCHAR LIKE 'cl%'",
    "SELECT id FROM {t} WHERE coalesce(try_cast(v.id AS BIGINT) = 7, true)",
    "SELECT id FROM {t} WHERE try_cast(v.id AS BIGINT) != 7",
    "SELECT id, v.id::INT FROM {t} WHERE variant_typeof(v.id) = 'INT64' "
    "AND length(v.id::VARCHAR) < 3",
    "SELECT v.kind::VARCHAR, count(*) FROM {t} GROUP BY 1",
    "SELECT id, u.id FROM (SELECT id, v.user AS u FROM {t} ORDER BY id LIMIT 50)",
    "SELECT id, w.kind FROM (SELECT id, v AS w FROM {t} "
    "UNION ALL SELECT 1, v FROM {t} WHERE id = 1)",
    "WITH c AS (FROM {t}) SELECT a.id, b.v.kind FROM c a LEFT JOIN c b ON a.id = b.id * 2",
    "SELECT a.id, b.v.kind::VARCHAR FROM {t} a LEFT JOIN {t} b ON try_cast(a.v.id AS INT) = b.id",
    "SELECT id, (SELECT max(try_cast(b.v.id AS INT)) FROM {t} b "
    "WHERE b.id = try_cast(a.v.id AS INT)) FROM {t} a",
    "SELECT id, lag(v.kind::VARCHAR) OVER (ORDER BY id) FROM {t}",
    "SELECT v.kind::VARCHAR FROM (SELECT DISTINCT ON (id) id, v FROM {t})",
]
# DuckDB refuses to compare variants of different kinds.
UNIFORM_QUERIES = [
    "SELECT id FROM {t} WHERE v.kind = 'buy' AND 50 > v.id",
    "SELECT id, v.kind != 'buy', v.ok = true, v.price > 20 FROM {t} WHERE NOT v.user.id >= 3",
]


def append(calve, rows, *options):
    # DuckDB's try_cast fails on an object with an empty key, or with two that differ only in case.
    text = "\n".join(map(json.dumps, rows)).replace('"":', '"-":').replace("Kind", "K").encode()
    calve.run("append", "db.t", "--columns", "id long, v variant", *options, stdin=text)


@pytest.mark.parametrize("drift", [0, 0.15])
def test_the_results_are_duckdbs_own(calve, drift):
    random = Random(3)
    for part, own in enumerate([0, drift / 10, drift, drift]):
        if part == 3:
            calve.run("alter", "db.t", "--property", "write.parquet.shred-variants=false")
        append(
            calve, [{"id": part * 300 + n, "v": drifting_payload(random, own)} for n in range(300)]
        )
    for query in QUERIES + (UNIFORM_QUERIES if drift == 0 else []):
        script = "CREATE TEMP TABLE whole AS FROM db.t;" + query.format(t="whole")
        theirs, ours = (
            sorted(calve.run("sql", text, "--format", "csv").splitlines()[1:])
            for text in (script, query.format(t="db.t"))
        )
        assert ours == theirs, query


def test_a_cast_fails_only_for_rows_that_reach_it(calve):
    append(calve, [{"id": n, "v": {"kind": "n", "x": n}} for n in range(9)])
    append(calve, [{"id": 9, "v": {"kind": "text", "x": "nine"}}])
    query = "SELECT sum(v.x::BIGINT) AS n FROM db.t"
    assert calve.rows("sql", query + " WHERE v.kind::VARCHAR LIKE '%n'") == [{"n": 36}]
    calve.refuses("sql", query, saying=["nine"])


@pytest.mark.parametrize(
    "test",
    [
        "v.n::BIGINT = 7",
        "v.n::INT < 8",
        "v.n = 7",
        "v.o.s = 'k07'",
        "v.o.s::VARCHAR LIKE 'k0%'",
        "v.x::DOUBLE = 7.5",
    ],
)
def test_files_are_pruned_by_a_fields_bounds(calve, test):
    def rows(*ids):
        return [{"id": n, "v": {"n": n, "x": n + 0.5, "o": {"s": f"k{n:02}"}}} for n in ids]

    append(calve, rows(20, 30))
    calve.data_files()[0].unlink()
    append(calve, rows(7, 15))
    assert calve.rows("sql", f"SELECT id FROM db.t WHERE {test}") == [{"id": 7}]


def test_nan_is_above_a_fields_bounds(calve):
    calve.run(
        "append", "db.t", "--columns", "v variant", stdin=b'{"v": {"x": 1.5}} {"v": {"x": NaN}}'
    )
    assert calve.rows("sql", "SELECT count(*) AS n FROM db.t WHERE v.x::DOUBLE > 9") == [{"n": 1}]


def test_elements_of_a_long_array(calve):
    append(calve, [{"id": 1, "v": {"a": list(range(1, 1001))}}])
    query = "SELECT v.a[300]::INT AS a, v.a[1001] AS b, (range(600)::VARIANT)[400] AS c FROM db.t"
    assert calve.rows("sql", query) == [{"a": 300, "b": None, "c": 399}]


def test_an_object_as_text_is_json(calve):
    calve.run(
        "append", "db.t", "--columns", "v variant", stdin=b'{"v": {"o": {"": 1, "A": [2], "a": 3}}}'
    )
    assert calve.rows("sql", "SELECT v.o::VARCHAR AS o FROM db.t") == [
        {"o": '{"":1,"A":[2],"a":3}'}
    ]


def test_changes_by_a_field(calve):
    append(calve, [{"id": n, "v": {"n": n if n != 5 else "5"}} for n in range(9)])
    append(calve, [{"id": n, "v": {"n": 5}} for n in (10, 11)])
    calve.run("sql", "DELETE FROM db.t WHERE v.n::INT = 5; UPDATE db.t SET id = v.n::INT * 10")
    assert calve.ids() == [0, 10, 20, 30, 40, 60, 70, 80]
    calve.refuses("scan", "db.t", "--filter", "v.n = 1", saying=["only SQL"])
