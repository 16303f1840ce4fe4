"""Seeded random statements give the same rows on calve and on a plain DuckDB table."""

from collections import Counter
from random import Random

import pytest
from support.changes import assert_rows
from support.statements import model_table, random_query, random_statement, rival_frame, rows_of

SEEDS = range(3)


@pytest.mark.parametrize("seed", SEEDS)
def test_statements_and_queries(sql, create, style, seed):
    random, model = Random(seed), model_table()
    table = create(by=[None, "kind", None][seed % 3], properties=style)
    for _ in range(40):
        statement = random_statement(random)
        [(count,)] = model.execute(statement).fetchall()
        assert sum(sql(statement)[0]) == count, statement
        for query in ("FROM db.t", random_query(random), random_query(random)):
            assert Counter(sql(query)) == rows_of(model, query), (statement, query)
    assert_rows(table, rows_of(model))


@pytest.mark.parametrize("seed", SEEDS)
def test_transactions(sql, create, style, seed):
    random, model = Random(seed), model_table()
    table = create(by=["kind", None, None][seed % 3], properties=style)
    for _ in range(8):
        statements = [random_statement(random) for _ in range(4)]
        query, end = random_query(random), random.choice(["COMMIT", "COMMIT", "ROLLBACK"])
        script = f"BEGIN; {'; '.join(statements)}"
        model.execute(script)
        within = rows_of(model, query)
        model.execute(end)
        assert Counter(sql(f"{script}; {query}; {end}")) == within, (script, query)
        assert Counter(sql("FROM db.t")) == rows_of(model), script
    assert_rows(table, rows_of(model))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_outcome_is_that_of_running_after_a_rival(sql, create, style, seed):
    random, model = Random(seed), model_table()
    table = create(by=[None, None, "kind"][seed % 3], properties=style)
    for _ in range(15):
        # A transaction that changes nothing has no conflict, and counts as the earlier one.
        ours = f"{random_statement(random)}; INSERT INTO db.t (n) VALUES (1)"
        theirs = random_statement(random)
        model.execute(f"{theirs}; {ours}")
        rival = rival_frame(lambda theirs=theirs: sql(theirs))
        sql(f"BEGIN; {ours}; FROM rival; COMMIT", tables={"rival": rival})
        assert Counter(sql("FROM db.t")) == rows_of(model), (theirs, ours)
    assert_rows(table, rows_of(model))
