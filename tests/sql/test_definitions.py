"""CREATE, ALTER and DROP, and the lists of what exists."""

import duckdb
import pytest
from calve.exceptions import CalveError
from support.changes import head, local, peer


def test_a_table_with_columns_layout_and_properties(sql, catalog):
    sql(
        """CREATE TABLE gold.t (id BIGINT PRIMARY KEY, "at" TIMESTAMPTZ NOT NULL,
               price DECIMAL(9, 2) DEFAULT 1.5, tags VARCHAR[], p STRUCT(x DOUBLE))
           PARTITIONED BY (day("at"), bucket(4, id)) SORTED BY (price DESC)
           WITH ('format-version' = 3, owner = 'ann');
           INSERT INTO gold.t (id, "at") VALUES (1, '2026-03-01 12:00:00+00')"""
    )
    table = peer(catalog.load_table("gold.t"))
    kinds = [(str(field.field_type), field.required) for field in table.schema().fields[:3]]
    assert kinds == [("long", True), ("timestamptz", True), ("decimal(9, 2)", False)]
    assert table.schema().identifier_field_names() == {"id"}
    assert [str(field.transform) for field in table.spec().fields] == ["day", "bucket[4]"]
    assert [field.direction.value for field in table.sort_order().fields] == ["desc"]
    assert (table.format_version, table.properties["owner"]) == (3, "ann")
    assert [str(price) for price in table.scan().to_arrow()["price"].to_pylist()] == ["1.50"]


def test_create_as_and_replace(sql, catalog):
    assert sql("CREATE TABLE gold.x (a) AS FROM range(3)") == [(3,)]
    table = catalog.load_table("gold.x")
    first = head(table)
    with pytest.raises(CalveError, match="exists"):
        sql("CREATE TABLE gold.x AS SELECT 1 a")
    sql("CREATE TABLE IF NOT EXISTS gold.x AS SELECT 1 a")
    sql("CREATE OR REPLACE TABLE gold.x AS SELECT sum(a)::INT AS total FROM gold.x")
    assert peer(table.refresh()).scan().to_arrow().to_pylist() == [{"total": 3}]
    assert sql(f"SELECT max(a) FROM gold.x AT (VERSION => {first})") == [(2,)]
    sql("CREATE OR REPLACE TABLE gold.x (name VARCHAR)")
    assert [row[:2] for row in sql("DESCRIBE gold.x")] == [("name", "VARCHAR")]
    assert sql("FROM gold.x") == []


def test_scratch_tables_stay_out_of_the_catalog(sql, catalog):
    script = """CREATE TABLE a AS SELECT 1 x; CREATE TEMP TABLE b AS SELECT 2 x;
                CREATE SCHEMA memory.s; CREATE TABLE s.c AS SELECT 3 x; UPDATE a SET x = 4"""
    assert sql(f"{script}; SELECT * FROM a, b, s.c") == [(4, 2, 3)]
    assert catalog.list_namespaces() == [("db",)]
    with pytest.raises(CalveError, match="does not exist"):
        sql("FROM a")


def test_alter_table(sql, create):
    table = create(range(2), properties={"old": "1"})
    for alteration in [
        "ADD COLUMN p STRUCT(x INT)",
        "ADD COLUMN p.y VARCHAR",
        "ADD COLUMN IF NOT EXISTS kind BOOLEAN DEFAULT true",
        "RENAME kind TO sort",
        "ALTER n TYPE BIGINT",
        "ALTER id TYPE VARCHAR",
        "DROP COLUMN p.x",
        "SET PARTITIONED BY (sort)",
        "SET SORTED BY (n)",
        "SET (new = 2)",
        "RESET (old)",
    ]:
        sql(f"ALTER TABLE db.t {alteration}")
    sql("COMMENT ON COLUMN db.t.n IS 'a count'")
    theirs = peer(table.refresh())
    assert theirs.scan().to_arrow().sort_by("n").to_pylist()[1] == {
        "id": "1",
        "sort": "b",
        "n": 10,
        "p": None,
    }
    assert theirs.schema().find_field("n").doc == "a count"
    assert (len(theirs.spec().fields), len(theirs.sort_order().fields)) == (1, 1)
    assert (theirs.properties["new"], "old" in theirs.properties) == ("2", False)
    assert sql("ALTER TABLE db.t RENAME TO u; SELECT count(*) FROM db.u") == [(2,)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE TABLE db.u (a INT CHECK (a > 0))", "only NOT NULL and PRIMARY KEY"),
        ("CREATE TABLE db.u (a INT DEFAULT 1)", "format-version"),
        ("CREATE TABLE db.u (a INTERVAL)", "'a'"),
        ("CREATE TABLE db.u (a INT) PARTITIONED BY (b)", "'b'"),
        ("CREATE TABLE db.u AS SELECT error('no') AS a", "no"),
        ("CREATE INDEX i ON db.t (id)", "(?i)index"),
        ("ALTER TABLE db.t ADD COLUMN KIND INT", "already"),
        ("ALTER TABLE db.t ALTER kind TYPE INT", "kind"),
        ("DROP SCHEMA db", "empty"),
        ("DROP VIEW db.t", "DROP TABLE"),
        ("BEGIN; DROP TABLE db.t; ROLLBACK", "cannot be rolled back"),
    ],
)
def test_a_refused_definition_changes_nothing(sql, catalog, create, statement, message):
    table = create(range(2))
    with pytest.raises(CalveError, match=message):
        sql(statement)
    assert catalog.list_tables("db") == [("db", "t")]
    assert catalog.load_table("db.t").metadata_location == table.metadata_location


def test_definitions_join_a_transaction(sql, catalog):
    script = """BEGIN; CREATE TABLE db.t (a INT); INSERT INTO db.t VALUES (1);
                ALTER TABLE db.t ADD b INT; UPDATE db.t SET b = a + 1"""
    sql(f"{script}; ROLLBACK")
    assert catalog.list_tables("db") == []
    sql(f"{script}; COMMIT")
    assert peer(catalog.load_table("db.t")).scan().to_arrow().to_pylist() == [{"a": 1, "b": 2}]


def test_drop_keeps_the_files_unless_it_purges(sql, catalog, create):
    kept, purged = create(range(2)), create(range(2), name="db.u")
    sql("DROP TABLE db.t; DROP TABLE db.u PURGE; DROP TABLE IF EXISTS db.u; DROP SCHEMA db")
    assert local(kept.metadata_location).exists()
    assert not local(purged.metadata_location).exists()
    assert catalog.list_namespaces() == []


@pytest.mark.parametrize(
    "before", ["ATTACH ':memory:' AS db", "ATTACH '{}' AS own (READ_ONLY); USE own", ""]
)
def test_drop_schema_leaves_a_namespace_that_duckdb_hides(sql, create, tmp_path, before):
    create(range(2))
    with duckdb.connect(file := tmp_path / "own.duckdb") as own:
        own.execute("CREATE SCHEMA db")
    with pytest.raises(CalveError):
        sql(f"{before.format(file)}; DROP SCHEMA db CASCADE", source=None if before else file)
    assert sql("SELECT count(*) FROM db.t") == [(2,)]


def test_time_travel_and_metadata_tables(sql, create):
    table = create(range(2))
    first = table.current_snapshot()
    table.manage_snapshots().create_tag(first.snapshot_id, "early").commit()
    sql("ALTER TABLE db.t DROP COLUMN n; DELETE FROM db.t WHERE id = 0")
    for at in [
        f"VERSION => {first.snapshot_id}",
        "VERSION => 'early'",
        f"TIMESTAMP => to_timestamp({first.timestamp_ms + 0.5} / 1000)",
    ]:
        assert sql(f"SELECT count(*), max(n) FROM db.t AT ({at})") == [(2, 10)]
    assert sql("SELECT id FROM db.t AT (VERSION => 'early') EXCEPT SELECT id FROM db.t") == [(0,)]
    for at in ["VERSION => 1", "VERSION => 'late'", "TIMESTAMP => DATE '2001-01-01'"]:
        with pytest.raises(CalveError):
            sql(f"FROM db.t AT ({at})")
    operations = sql('SELECT operation FROM db."t$snapshots" ORDER BY committed_at')
    assert operations == [("append",), ("overwrite",)]
    assert sql('SELECT sum(record_count)::INT FROM db."t$files"') == [(1,)]
    assert sql("SELECT name FROM db.t$refs ORDER BY name") == [("early",), ("main",)]


def test_lists_load_only_the_tables_that_they_describe(sql, create):
    create(range(2))
    local(create(name="db.unreadable").metadata_location).unlink()
    sql("CREATE VIEW db.v AS SELECT id FROM t")
    assert sql("SHOW TABLES") == [("db.t",), ("db.unreadable",), ("db.v",)]
    assert (
        sql("USE db; SHOW TABLES")
        == sql("SHOW TABLES FROM db")
        == [("t",), ("unreadable",), ("v",)]
    )
    kinds = sql("SELECT table_name, table_type FROM information_schema.tables ORDER BY 1")
    assert kinds == [("t", "BASE TABLE"), ("unreadable", "BASE TABLE"), ("v", "VIEW")]
    columns = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't'"
    expected = [("id", "BIGINT"), ("kind", "VARCHAR"), ("n", "INTEGER")]
    assert sql(columns) == [row[:2] for row in sql("DESCRIBE db.t")] == expected
    assert ("db",) in sql("SELECT schema_name FROM information_schema.schemata")


def test_ls_shows_sizes_and_needs(calve, create):
    table = create(*([n] for n in range(30)))
    local(create(name="db.unreadable").metadata_location).unlink()
    sound, damaged = calve.rows("ls", "-l")
    size = sum(path.stat().st_size for path in local(table.location()).rglob("*.parquet"))
    assert (sound["table"], sound["rows"], sound["bytes"]) == ("t", 30, size)
    assert sound["last_write"].endswith("+00:00")
    assert "maintain" in sound["needs"]
    assert damaged["rows"] is None
    assert "metadata.json" in damaged["needs"]
