"""The engines read exactly the rows of a mirror's source."""

from random import Random

import pytest
from support.random_changes import TABLES, change_randomly, create_tables
from support.syncing import counted_arrow

pytestmark = pytest.mark.jvm


@pytest.mark.parametrize(
    ("engine", "version"),
    [("spark", 2), ("spark", 3), ("trino", 2), ("duckdb", 3)],
    indirect=["engine"],
)
def test_random_changes_through_the_log(engine, version, mirrors, rest_peer):
    random = Random(version)
    create_tables(mirrors)
    for definitions in [0, 0.3, 0]:
        change_randomly(mirrors, random, 30, definitions)
        mirrors.sync("--cdc", "--format-version", version, "--partition-by", "keyed=bucket(2, id)")
    for name in TABLES:
        columns, expected = mirrors.source_rows(name)
        schema = rest_peer.load_table(f"db.{name}").schema().as_arrow()
        rows = engine.read(f"SELECT {', '.join(columns)} FROM {{db}}.{name}", schema)
        assert counted_arrow(rows) == expected


@pytest.mark.parametrize("engine", ["spark", "trino"], indirect=True)
def test_the_forms_of_values_that_iceberg_lacks(engine, mirrors, run, rest_peer):
    run("""CREATE TABLE t (id uuid PRIMARY KEY, day date, stamp timestamptz, n numeric);
           INSERT INTO t VALUES (gen_random_uuid(), 'infinity', 'infinity', 1 / 3.0),
                                (gen_random_uuid(), '-infinity', '-infinity', 1)""")
    mirrors.sync("--cdc")
    schema = rest_peer.load_table("db.t").schema().as_arrow()
    seen = engine.read("SELECT day, stamp, n FROM {db}.t", schema)
    assert counted_arrow(seen) == counted_arrow(
        rest_peer.load_table("db.t").scan().to_arrow().drop_columns("id")
    )
    assert sorted(day.year for day in seen["day"].to_pylist()) == [1, 9999]
