"""A sync that only reads the source."""

from collections import Counter
from contextlib import closing
from random import Random

import calve as package
import psycopg2
import pytest
from calve.exceptions import TableAlreadyExistsError
from support.random_changes import TABLES, change_randomly, create_tables
from support.sources import types_of, wait_until

FILLED = """CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, note text);
            INSERT INTO t SELECT i, 'n' || i, 'x' || i FROM generate_series(1, 100) i"""


def test_a_first_run_copies_rows_keys_constraints_and_comments(mirrors, run, duck):
    run(f"""{FILLED}; COMMENT ON TABLE t IS 'People'; COMMENT ON COLUMN t.name IS 'It''s a name';
        CREATE TABLE pairs (a int, b text, c int, PRIMARY KEY (b, a) INCLUDE (c));
        CREATE VIEW v AS TABLE t; CREATE SCHEMA other; CREATE TABLE other.u (id int)""")
    report = mirrors.sync()
    assert {name: (line["result"], line["rows"]) for name, line in report.items()} == {
        "pairs": ("created", 0),
        "t": ("created", 100),
    }
    mirrors.assert_equal(duck=duck)
    schema = mirrors.table().schema()
    assert [(f.name, f.required, f.doc) for f in schema.fields] == [
        ("id", True, None),
        ("name", True, "It's a name"),
        ("note", False, None),
    ]
    assert schema.identifier_field_names() == {"id"}
    assert mirrors.table("pairs").schema().identifier_field_names() == {"a", "b"}
    assert mirrors.table().properties["comment"] == "People"
    assert run("SELECT count(*) FROM pg_publication") == [(0,)]


def test_a_later_run_commits_the_difference_once_or_nothing(mirrors, run, duck):
    run(FILLED)
    mirrors.sync()
    run("""DELETE FROM t WHERE id <= 3; UPDATE t SET note = NULL WHERE id > 98;
           UPDATE t SET name = name; INSERT INTO t VALUES (0, '')""")
    assert mirrors.counts() == (3, 5)
    mirrors.assert_equal(duck=duck)
    assert len(mirrors.table().snapshots()) == 2
    assert mirrors.table().current_snapshot().summary["total-delete-files"] == "0"
    before = mirrors.calve.metadata_file()
    assert mirrors.sync()["t"]["result"] == "unchanged"
    assert mirrors.calve.metadata_file() == before


def test_equal_rows_without_a_key_are_counted(mirrors, run):
    run(
        "CREATE TABLE t (a int, b text);"
        "INSERT INTO t SELECT i % 2, NULL FROM generate_series(1, 10) i"
    )
    mirrors.sync()
    run("""DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE a = 0 LIMIT 2);
           INSERT INTO t VALUES (1, NULL), (1, ''), (NULL, NULL)""")
    assert mirrors.counts() == (3, 2)
    mirrors.assert_equal()


def test_a_table_that_is_read_in_ranges_and_compared_in_parts(mirrors, run, duck):
    run("CREATE UNLOGGED TABLE t AS SELECT i AS id FROM generate_series(1, 3100000) i; ANALYZE t")
    mirrors.sync()
    run("UPDATE t SET id = -id WHERE id % 100000 = 0; INSERT INTO t VALUES (5), (6)")
    assert mirrors.counts() == (33, 31)
    totals = "SELECT count(*), sum(id) FROM "
    seen = duck.execute(f"{totals} iceberg_scan('{mirrors.calve.metadata_file()}')").fetchall()
    assert seen == run(f"{totals} t")


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_of_rows_and_definitions(mirrors, duck, seed):
    random = Random(seed)
    create_tables(mirrors)
    for _ in range(6):
        change_randomly(mirrors, random, 15, definitions=0.2)
        mirrors.sync("--format-version", 2 + seed % 2, "--partition-by", "keyed=bucket(2, id)")
        mirrors.assert_equal(*TABLES, duck=duck)


def test_all_tables_are_read_as_of_one_moment(mirrors, run):
    names = [f"t{i}" for i in range(8)]
    run(";".join(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in names))
    waiting = "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted"
    with closing(psycopg2.connect(mirrors.source)) as rival:
        rival.cursor().execute(f"LOCK {', '.join(names)}")
        with mirrors.calve.start(*mirrors.command()) as process:
            wait_until(lambda: run(waiting) == [(True,)])
            rival.cursor().execute(";".join(f"UPDATE {name} SET id = 2" for name in names))
            rival.commit()
            assert process.wait() == 0
    assert [mirrors.rows(name) for name in names] == [Counter([(1,)])] * 8


@pytest.mark.parametrize(
    "rewrite",
    [
        "ALTER TABLE t ALTER id TYPE bigint",
        "ALTER TABLE t ADD new text; UPDATE t SET new = note;"
        "ALTER TABLE t DROP note; ALTER TABLE t RENAME new TO note",
        "CREATE TABLE u AS TABLE t; DROP TABLE t; ALTER TABLE u RENAME TO t",
    ],
)
def test_a_table_that_is_rewritten_meanwhile_is_not_taken_for_empty(mirrors, run, rewrite):
    run(FILLED)
    mirrors.sync()
    with closing(psycopg2.connect(mirrors.source)) as rival:
        rival.cursor().execute(rewrite)
        with mirrors.calve.start(*mirrors.command()) as process:
            wait_until(lambda: run("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")[0][0])
            rival.commit()
            assert process.wait() == 0
    mirrors.assert_equal()
    assert len(mirrors.table().snapshots()) == 1


def test_new_widened_and_retyped_columns_follow(mirrors, run, duck):
    run(FILLED)
    mirrors.sync()
    run("ALTER TABLE t ALTER id TYPE bigint, ADD empty date, ALTER name DROP NOT NULL")
    assert mirrors.counts() == (0, 0)
    run("ALTER TABLE t ALTER note TYPE int USING length(note), ADD flag bool NOT NULL DEFAULT true")
    assert mirrors.counts() == (100, 100)
    assert types_of(mirrors.calve) == {
        "id": "long",
        "name": "string",
        "note": "int",
        "empty": "date",
        "flag": "boolean",
    }
    mirrors.assert_equal(duck=duck)


@pytest.mark.parametrize("way", [[], ["--cdc"]])
@pytest.mark.parametrize("has_key", [True, False])
def test_what_the_source_drops_keeps_its_data(mirrors, run, way, has_key):
    run(f"{FILLED}; CREATE TABLE gone AS SELECT 1 AS id")
    if not has_key:
        run("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
    mirrors.sync(*way)
    run("DROP TABLE gone; ALTER TABLE t DROP name, ADD extra int DEFAULT 1")
    report = mirrors.sync(*way)
    assert (report["gone"]["result"], report["t"]["note"]) == (
        "kept",
        "extra is added as int; keeps the old values of name",
    )
    # Only a key or the log can tell that a changed row is the same row.
    if has_key or way:
        run("UPDATE t SET note = 'new' WHERE id < 50")
    run("INSERT INTO t VALUES (0)")
    mirrors.sync(*way)
    mirrors.assert_equal()
    expected = [(0, None)] + [(i, f"n{i}") for i in range(1, 101)]
    assert mirrors.rows(columns=("id", "name")) == Counter(expected)
    assert mirrors.rows("gone") == Counter([(1,)])


@pytest.mark.parametrize("way", [[], ["--cdc"]])
def test_an_updated_row_keeps_its_row_id(mirrors, run, way):
    def row_ids():
        rows = mirrors.calve.rows("scan", "db.t", "--select", "id,_row_id")
        return {row["id"]: row["_row_id"] for row in rows}

    run(FILLED)
    mirrors.sync("--format-version", 3, *way)
    before = row_ids()
    run("UPDATE t SET note = 'a' WHERE id < 9; UPDATE t SET note = 'b' WHERE id < 5")
    mirrors.sync(*way)
    assert row_ids() == before


def test_tables_and_columns_are_chosen_and_partitioned(mirrors, run):
    run(f"""{FILLED}; CREATE SCHEMA "My shop"; SET search_path = "My shop";
        CREATE TABLE "Order lines" (pos int PRIMARY KEY, "a""{{}}'b" text, secret text, at date);
        INSERT INTO "Order lines" VALUES (1, 'x', 's', '2026-03-01'), (2, 'y', 's', '2026-04-01');
        CREATE TABLE skipped (id int)""")
    options = ["--schema", "My shop", "--table", "order*", "--exclude", "*.SECRET"]
    assert list(mirrors.sync(*options, "--partition-by", "Order lines=month(at)")) == [
        "Order lines"
    ]
    run("""UPDATE "My shop"."Order lines" SET secret = 'other'""")
    assert mirrors.counts(*options, table="Order lines") == (0, 0)
    rows = mirrors.calve.rows("scan", 'db."Order lines"', "--filter", "at > '2026-03-15'")
    assert rows == [{"#pos": 2, "a\"{}'b": "y", "at": "2026-04-01"}]
    assert len(list(mirrors.calve.warehouse.rglob("at_month=*"))) == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--exclude", "t.nome"], "did you mean 't.name'"),
        (["--table", "u*"], "no table of the source matches 'u*'"),
        (["--schema", "publik"], "did you mean 'public'"),
        (["--cursor", "updated"], "has the cursor 'updated'"),
        (["--partition-by", "u=id"], "no table 'u' to partition"),
    ],
)
def test_a_mistyped_name_is_refused_before_any_copy(mirrors, run, options, words):
    run(FILLED)
    mirrors.calve.refuses(*mirrors.command(*options), saying=[words])
    assert not list(mirrors.calve.warehouse.rglob("*.json"))


def test_it_goes_on_past_tables_that_it_must_not_or_cannot_write(mirrors, run):
    run(f"{FILLED}; CREATE TABLE theirs (id int); CREATE SCHEMA other; CREATE TABLE other.t ()")
    run("ALTER TABLE other.t ADD id int")
    mirrors.calve.export("SELECT 7 AS id", table="db.theirs")
    report = mirrors.sync(status=1)
    assert report["t"]["result"] == "created"
    assert report["theirs"]["result"] == "failed"
    assert "calve sync did not make it" in report["theirs"]["note"]
    assert "1 of 2 tables failed" in mirrors.log
    assert "public.t, not" in mirrors.sync("--schema", "other", status=1)["t"]["note"]
    assert mirrors.rows("theirs") == Counter([(7,)])
    mirrors.assert_equal()


def test_a_reader_gets_all_rows_or_an_error(mirrors, run):
    user = f"reader_{mirrors.database.name}"
    run(f"""{FILLED}; CREATE TABLE hidden AS TABLE t; CREATE TABLE denied AS TABLE t;
        CREATE ROLE {user} LOGIN PASSWORD '{mirrors.database.password}';
        ALTER ROLE {user} SET statement_timeout = 100; ALTER ROLE {user} SET DateStyle = German;
        GRANT SELECT (id, name) ON t TO {user}; GRANT SELECT ON hidden TO {user};
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON hidden USING (id < 5)""")
    mirrors.source = mirrors.source.replace("test:", f"{user}:")
    report = mirrors.sync("--exclude", "t.note", status=1)
    assert report["t"]["rows"] == 100
    assert "row-level security" in report["hidden"]["note"]
    assert "permission denied" in report["denied"]["note"]
    assert mirrors.database.password not in mirrors.log


def test_a_dry_run_shows_the_plan_and_changes_nothing(mirrors, run):
    run(f"{FILLED}; ANALYZE t; CREATE TABLE bare (id int)")
    plan = mirrors.sync("--dry-run", "--cdc")
    assert (plan["t"]["result"], plan["t"]["note"]) == ("would create", "about 100 rows; key (id)")
    assert "no replica identity" in plan["bare"]["note"]
    assert "would create the publication and the replication slot" in mirrors.log
    assert not list(mirrors.calve.warehouse.rglob("*.json"))
    assert run("SELECT count(*) FROM pg_publication") == [(0,)]
    mirrors.sync()
    run("ALTER TABLE t ADD more int")
    plan = mirrors.sync("--dry-run", "--cursor", "id")
    assert (plan["t"]["result"], plan["t"]["note"].split("; ")[-1]) == (
        "would compare",
        "more is added as int",
    )
    run("ALTER TABLE t ALTER id TYPE text")
    assert "all rows are written anew" in mirrors.sync("--dry-run")["t"]["note"]
    plan = mirrors.sync("--dry-run", "--partition-by", "t=day(id)", status=1)
    assert plan["t"]["result"] == "failed"


def test_verify_names_the_differences(mirrors, run):
    run(f"{FILLED}; CREATE TABLE bare AS SELECT 1 AS a, 'x' AS b")
    mirrors.sync()
    assert mirrors.sync("--verify")["t"]["detail"] == "100 rows are equal"
    run("""UPDATE t SET note = NULL WHERE id = 1; INSERT INTO t VALUES (0, '');
           DELETE FROM t WHERE id > 50; INSERT INTO bare TABLE bare; CREATE TABLE new (id int)""")
    before = mirrors.calve.metadata_file()
    lines = [tuple(line.values()) for line in mirrors.lines("--verify", status=1)]
    assert len(lines) == 25
    assert set(lines) >= {
        ("bare", "only in the source", "a = 1, b = x", None),
        ("new", "only in the source", None, "the whole table"),
        ("t", "different", "id = 1", "note is null in the source and x1 in the mirror"),
        ("t", "only in the source", "id = 0", None),
        ("t", "only in the mirror", "id = 51", None),
        ("t", "only in the mirror", None, "50 rows in all"),
    }
    assert mirrors.calve.metadata_file() == before


def test_following_without_the_log_repeats_the_run(mirrors, run):
    run(FILLED)
    with mirrors.following() as service:
        wait_until(mirrors.is_equal)
        run("DELETE FROM t WHERE id > 5")
        wait_until(mirrors.is_equal)
        assert service.health()["status"] == "ok"


def test_python_gives_the_report_also_with_an_error(mirrors, run):
    run(FILLED)
    warehouse = mirrors.calve.warehouse
    report = package.sync(
        mirrors.source, "db", warehouse, exclude="t.note", partition_by={"t": "truncate(50, id)"}
    )
    assert report.select(["table", "result", "rows"]).to_pylist() == [
        {"table": "t", "result": "created", "rows": 100}
    ]
    assert (list(types_of(mirrors.calve)), len(mirrors.calve.data_files())) == (["id", "name"], 3)
    run("CREATE TABLE theirs (id int)")
    mirrors.calve.export("SELECT 7 AS id", table="db.theirs")
    with pytest.raises(TableAlreadyExistsError, match="1 of 2 tables failed") as raised:
        package.sync(mirrors.source, "db", warehouse)
    assert raised.value.report["result"].to_pylist() == ["unchanged", "failed"]


@pytest.mark.parametrize("way", [[], ["--cdc"]])
def test_an_excluded_column_stays_out_until_it_is_included(mirrors, run, way):
    run(f"{FILLED}; CREATE TABLE heir () INHERITS (t); CREATE TABLE log (id int)")
    assert list(mirrors.sync(*way, "--exclude", "t.note", "--exclude", "log.*")) == ["heir", "t"]
    run("ALTER TABLE t RENAME note TO secret; UPDATE t SET secret = 'new'")
    assert mirrors.sync(*way)["t"]["note"] == "without secret"
    assert (
        list(types_of(mirrors.calve)) == list(types_of(mirrors.calve, "db.heir")) == ["id", "name"]
    )
    mirrors.sync(*way, "--include", "t.secret")
    run("UPDATE t SET secret = 'newer' WHERE id = 1")
    mirrors.sync(*way)
    mirrors.assert_equal()


def test_dropped_values_stay_with_their_rows_when_the_key_is_retyped(mirrors, run):
    run(f"{FILLED}; UPDATE t SET name = 'same'")
    mirrors.sync()
    run(
        "ALTER TABLE t DROP note; UPDATE t SET name = 'other' WHERE id % 3 = 0;"
        "ALTER TABLE t ALTER id TYPE text"
    )
    mirrors.sync()
    notes = Counter((str(i), f"x{i}") for i in range(1, 101))
    assert mirrors.rows(columns=("id", "note")) == notes
    # No conversion of ours finds these keys.
    run("ALTER TABLE t ALTER id TYPE uuid USING md5(id)::uuid")
    assert "the tag before-retype-2" in mirrors.sync()["t"]["note"]
    mirrors.assert_equal()
    kept = mirrors.calve.rows("scan", "db.t", "--ref", "before-retype-2", "--select", "id,note")
    assert Counter(tuple(row.values()) for row in kept) == notes


def test_a_new_column_does_not_take_the_place_of_a_dropped_namesake(mirrors, run, duck):
    run(f"{FILLED}; DELETE FROM t WHERE id > 1")
    mirrors.sync()
    run("ALTER TABLE t DROP note")
    mirrors.sync()
    run('ALTER TABLE t ADD note text; ALTER TABLE t RENAME name TO "Name"')
    mirrors.sync()
    assert mirrors.calve.rows("scan", "db.t") == [
        {"id": 1, "name_dropped": "n1", "note_dropped": "x1", "Name": "n1", "note": None}
    ]
    mirrors.assert_equal(duck=duck)


def test_a_partition_column_that_becomes_text_ends_the_partitioning(mirrors, run):
    run("CREATE TABLE t AS SELECT '9999-12-31'::date AS day")
    mirrors.sync("--partition-by", "t=month(day)")
    run("INSERT INTO t VALUES ('infinity')")
    assert "day becomes string" in mirrors.sync()["t"]["note"]
    assert mirrors.rows() == Counter([("9999-12-31",), ("infinity",)])


def test_an_excluded_column_stays_out_of_a_renamed_table_and_a_detached_partition(mirrors, run):
    run("""CREATE TABLE t (id int, secret text) PARTITION BY LIST (id);
           CREATE TABLE t_1 PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 's')""")
    mirrors.sync("--exclude", "t.secret")
    run("""ALTER TABLE t DETACH PARTITION t_1; ALTER TABLE t RENAME TO old;
           CREATE TABLE t (LIKE old); CREATE TABLE unrelated (LIKE old)""")
    notes = {name: line["note"] for name, line in mirrors.sync().items()}
    assert notes == dict.fromkeys(["old", "t", "t_1"], "without secret") | {"unrelated": ""}
    assert mirrors.rows("t_1") == Counter([(1,)])


def test_a_limit_on_connections_only_slows_it_down(mirrors, run):
    user = f"limited_{mirrors.database.name}"
    names = [f"t{i}" for i in range(5)]
    run(";".join(f"CREATE TABLE {name} AS SELECT generate_series(1, 9999) id" for name in names))
    run(f"""CREATE ROLE {user} LOGIN PASSWORD '{mirrors.database.password}' CONNECTION LIMIT 2;
            GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}""")
    mirrors.source = mirrors.source.replace("test:", f"{user}:")
    assert [line["rows"] for line in mirrors.lines()] == [9999] * 5
