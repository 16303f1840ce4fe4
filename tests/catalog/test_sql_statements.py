"""SQL changes tables, and keeps views, in every catalog."""

import pytest
from calve import sql
from calve.exceptions import InvalidError
from support.statements import rival_frame


def must_have_it_all(request):
    """Whether the catalog is one of those whose transactions and views calve keeps itself."""
    return request.node.callspec.id.startswith(("sql", "served"))


def test_statements(calve, lake):
    table = lake.table
    steps = f"INSERT INTO {table} VALUES (4); UPDATE {table} SET id = 10 WHERE id = 4"
    if "two snapshots" not in lake.lacks:
        steps = f"BEGIN; {steps}; COMMIT"
    calve.run(
        "sql",
        f"""CREATE SCHEMA {lake.namespace};
            CREATE TABLE {table} AS SELECT range AS id FROM range(4);
            {steps};
            MERGE INTO {table} USING (VALUES (0), (7)) s(id) USING (id)
                WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT""",
    )
    assert lake.peer_ids() == [1, 2, 3, 7, 10]
    assert calve.rows("sql", f"SHOW TABLES FROM {lake.namespace}") == [{"name": "t"}]
    purge = "PURGE" if "plain drop" in lake.lacks else ""
    calve.run("sql", f"DROP TABLE {table} {purge}; DROP SCHEMA {lake.namespace}")


def test_a_transaction_over_two_tables_is_whole_or_refused(calve, lake, request):
    first, second = lake.table, f"{lake.namespace}.u"
    for name in (first, second):
        calve.export("SELECT 1::BIGINT AS id", table=name)
    result = calve.attempt(
        "sql", f"BEGIN; UPDATE {first} SET id = 2; UPDATE {second} SET id = 2; END"
    )
    if must_have_it_all(request) or result.returncode == 0:
        assert lake.peer_ids(first) == lake.peer_ids(second) == [2], result.stderr
    else:
        assert "one transaction cannot change both" in result.stderr
        assert lake.peer_ids(first) == lake.peer_ids(second) == [1]


def test_a_view_works_or_is_refused(calve, lake, request):
    view = f"{lake.namespace}.v"
    calve.export("SELECT 1::BIGINT AS id", table=lake.table)
    result = calve.attempt("sql", f"CREATE VIEW {view} AS SELECT id + 1 AS next FROM t")
    if not must_have_it_all(request) and result.returncode != 0:
        assert "keeps no views" in result.stderr
        return
    assert calve.rows("sql", f"FROM {view}") == [{"next": 2}]
    calve.run("sql", f"CREATE OR REPLACE VIEW {view} AS SELECT 'x' AS s")
    assert calve.rows("sql", f"FROM {view}") == [{"s": "x"}]
    calve.run("sql", f"DROP VIEW {view}")
    assert calve.rows("sql", f"SHOW TABLES FROM {lake.namespace}") == [{"name": "t"}]


def test_a_change_of_definition_sees_a_rivals_rows(lake):
    def run(script, **options):
        return sql(script, catalog=lake.catalog, **options)

    run(f"CREATE TABLE {lake.table} AS SELECT 1::BIGINT AS id")
    rival = rival_frame(lambda: run(f"INSERT INTO {lake.table} VALUES (NULL)"))
    script = f"BEGIN; ALTER TABLE {lake.table} ALTER id SET NOT NULL; FROM rival; COMMIT"
    with pytest.raises(InvalidError, match="has nulls"):
        run(script, tables={"rival": rival})
