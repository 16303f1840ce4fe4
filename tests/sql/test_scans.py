"""Queries on files with many pages, dictionaries, nulls and deletes agree with plain DuckDB."""

from collections import Counter
from random import Random

import duckdb
import pytest
from calve.exceptions import UnsupportedError
from support.changes import MERGE_ON_READ, tuples

ROWS = 40_000
# `mixed` outgrows its dictionary midway, and `rare` has nulls in only some pages.
VALUES = {
    "id": "range",
    "few": "nullif(hash(range, 1) % 9, 0)::INT",
    "price": "(nullif(hash(range, 2) % 5000, 7) / 100)::DECIMAL(12, 2)",
    "day": "DATE '2026-01-01' + (range // 700 + hash(range, 3) % 3)::INT",
    "kind": "['a', 'a long kind of thing', '', NULL][1 + (hash(range, 4) % 4)::INT]",
    "mixed": "if(range < 9000, 'x' || range % 5, nullif(md5(range::TEXT), md5('20000')))",
    "rare": "if(range // 3000 % 3 = 0 AND range % 2 = 0, NULL, range % 1000)",
    "ratio": "['nan'::DOUBLE, NULL, 0.5, -1, 'inf'][1 + (hash(range, 5) % 5)::INT]",
    "flag": "nullif(hash(range, 6) % 3, 2) = 1",
}
NESTED = "{'a': few, 'b': [kind]} AS nested"


def random_query(random, model):
    def condition():
        column = random.choice(list(VALUES))
        known = f"SELECT {column}::TEXT FROM db.t WHERE id >= {random.randrange(ROWS - 99)} LIMIT 1"
        [(value,)] = model.execute(known).fetchall()
        if value is None:
            return f"{column} IS {random.choice(['', 'NOT '])}NULL"
        return f"{column} {random.choice(['=', '<', '>=', '<>'])} '{value}'"

    column, other = random.sample(list(VALUES), 2)
    where = random.choice(["true", condition(), f"{condition()} AND {condition()}"])
    keys = [
        f"{key} {random.choice(['ASC', 'DESC'])} NULLS {random.choice(['FIRST', 'LAST'])}"
        for key in (column, other, "id")
    ]
    few_rows = f"(FROM db.t WHERE id % 997 = 3 AND {condition()})"
    return random.choice(
        [
            f"SELECT count(*), sum(hash(t)) FROM db.t WHERE {where}",
            f"SELECT min({column})::TEXT, max({other})::TEXT, count(*) FROM db.t",
            f"SELECT t::TEXT FROM (FROM db.t WHERE {where} ORDER BY {', '.join(keys)} LIMIT 7) t",
            f"""SELECT count(*), sum(hash(t)) FROM db.t SEMI JOIN {few_rows} s USING ({column})
                WHERE {where}""",
            f"""SELECT count(*), sum(hash(t)) FROM db.t JOIN {few_rows} s USING (id)
                JOIN (SELECT DISTINCT {other} FROM db.t WHERE few = 2) d
                    ON t.{other} = d.{other}""",
        ]
    )


@pytest.mark.parametrize("deletes", [False, True])
@pytest.mark.parametrize("writer", ["pyiceberg", "calve"])
def test_random_queries(sql, catalog, shared_catalog, writer, deletes):
    random, model = Random(f"{writer} {deletes}"), duckdb.connect()
    columns = ", ".join(f"{value} AS {name}" for name, value in VALUES.items())
    model.execute(
        f"CREATE SCHEMA db; CREATE TABLE db.t AS SELECT {columns}, {NESTED} FROM range({ROWS})"
    )
    rows = model.execute("FROM db.t").to_arrow_table()
    layout = {
        "write.parquet.page-row-limit": "1500",
        "write.parquet.row-group-limit": "25000",
        "write.parquet.dict-size-bytes": "30000",
    }
    owner = shared_catalog if writer == "pyiceberg" else catalog
    owner.create_table("db.t", rows.schema, properties=layout | MERGE_ON_READ).append(rows)
    if deletes:
        for run in (sql, model.execute):
            run(f"DELETE FROM db.t WHERE id % 7 = 0 OR id > {ROWS - 9} OR price = 49.99")
    for _ in range(120):
        query = random_query(random, model)
        assert Counter(sql(query)) == tuples(model.execute(query).to_arrow_table()), query


def test_a_prepared_count_is_not_kept(sql, create):
    create(range(3))
    script = (
        "PREPARE p AS SELECT count(*), max(id) FROM db.t; EXECUTE p; DELETE FROM db.t WHERE id = 2"
    )
    assert sql(f"{script}; EXECUTE p") == [(2, 1)]


@pytest.mark.parametrize("table", ["db.t", "scratch"])
def test_a_join_does_not_change_what_a_limit_keeps(sql, create, table):
    create(range(1000))
    for kept, expected in {
        "FROM {} LIMIT 10": [],
        "FROM {} ORDER BY id LIMIT 10": [],
        "FROM {} LIMIT 100 OFFSET 450": [(500,)],
        "SELECT DISTINCT ON (kind) * FROM {} ORDER BY kind, id": [],
    }.items():
        query = f"SELECT id FROM ({kept.format(table)}) WHERE id IN (SELECT unnest([500, 900]))"
        assert sql(f"CREATE TABLE scratch AS FROM db.t; {query}") == expected


@pytest.mark.parametrize("statement", ["COPY db.t FROM '{}'", "FROM query_table('{}')"])
def test_a_variant_file_is_kept_from_duckdbs_reader(sql, create, tmp_path, statement):
    create()
    file = tmp_path / "variant.parquet"
    duckdb.execute(f"COPY (SELECT 1 AS id, [NULL]::VARIANT AS kind, 1 AS n) TO '{file}'")
    with pytest.raises(UnsupportedError, match="variant"):
        sql(statement.format(file))
