"""How an export is spelled, where it reads from, and what is said when it is wrong."""

import os
import pty

import duckdb
import pytest
from support.command import export_statement


@pytest.mark.parametrize(
    "statement",
    [
        "export to parquet(TABLE='db.t',IFDIREXISTS='Append')over()as select 1 id;",
        "EXPORT TO PARQUET (table 'db.t', fileSizeMB '10') AS (SELECT 1 AS id)",
        "EXPORT TO PARQUET (icebergCatalog='filesystem', directory='warehouse/db/t/')\nAS "
        "SELECT 1 id",
        "-- ';\nEXPORT /*;'*/ TO PARQUET (table='db.t', writeKey='it''s;') AS SELECT 1 id -- ;",
        "\ufeffEXPORT TO PARQUET (table='db.t')\r\nAS WITH q AS (SELECT 1 id) FROM q;\r\n",
        "EXPORT TO PARQUET (table='db.t') AS SELECT length($$;$$) id WHERE E'\\';' <> $a$'$a$",
        "EXPORT TO PARQUET (table='db.t') OVER (PARTITION BY ID ORDER BY \"id\") AS SELECT 1 id",
        "EXPORT TO PARQUET (table='db.t') AS /* a /* nested ; */ comment */ SELECT 1 id",
        "CREATE TABLE x AS SELECT 1 id;; EXPORT TO PARQUET (table='db.t') AS FROM x",
    ],
)
def test_spellings(calve, statement):
    calve.run("sql", stdin=statement.encode())
    assert calve.ids() == [1]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("EXPORT TO ORC (table='db.t') AS SELECT 1", ["line 1, column 11", "PARQUET"]),
        ("EXPORT TO PARQUET (table='db.t'\n AS SELECT 1", ["line 2, column 2"]),
        ("EXPORT TO PARQUET (table='db.t) AS SELECT 1", ["line 1, column 26"]),
        ("EXPORT TO PARQUET (table='db.t') SELECT 1", ["column 34", "AS"]),
        ("EXPORT TO PARQUET (table='db.t') AS", ["query"]),
        ("EXPORT TO PARQUET (table='db.t') AS\nSELECT 'éé' FORM x", ["line 2, column 18"]),
        ("EXPORT TO PARQUET (table='db.t') AS\nSELECT 'éé', nope", ["line 2, column 14", "nope"]),
        ("EXPORT TO PARQUET (table='db.t') OVER (PARTITION BY week(d)) AS FROM x", ["column 53"]),
        ("EXPORT TO PARQUET (table='db.t') AS CREATE TABLE x (i INT)", ["query"]),
        ("EXPORT TO PARQUET (table='db.t', table='db.u') AS SELECT 1", ["twice"]),
        ("EXPORT TO PARQUET (directory='t') AS SELECT 1", ["icebergCatalog"]),
        ("EXPORT TO PARQUET (icebergCatalog='filesystem') AS SELECT 1", ["directory"]),
        (export_statement("SELECT 1", table="t"), ["namespace"]),
        (export_statement("SELECT 1", table="db.a/../../../b"), []),
        (export_statement("FROM 'missing.csv'"), ["missing.csv"]),
        (export_statement("SELECT 1", compresion="zstd"), ["compresion", "'compression'"]),
        (export_statement("SELECT 1", compression="lzo"), ["lzo", "zstd"]),
        (export_statement("SELECT 1", ifDirExists="wait"), ["wait", "append"]),
        (export_statement("SELECT 1", fileSizeMB=0), ["fileSizeMB"]),
        (export_statement("SELECT 1", rowGroupSizeMB="big"), ["rowGroupSizeMB"]),
        (export_statement("SELECT 1", formatVersion=4), ["formatVersion"]),
        (export_statement("SELECT 1", filename="x"), ["filename"]),
        (export_statement("SELECT 1", int96AsTimestamp="true"), ["int96AsTimestamp"]),
    ],
)
def test_mistakes_are_named(calve, statement, words):
    calve.refuses("sql", statement, saying=words)
    assert list(calve.directory.rglob("*.json")) == []


@pytest.mark.parametrize("login", ['{"bearerToken": "hush"}', """'{"bearerToken": "hush"}"""])
def test_a_syntax_error_shows_no_secret(calve, login):
    statement = f"EXPORT TO PARQUET (restAuth={login}) AS SELECT 1"
    assert "hush" not in calve.refuses("sql", statement, saying=["column 29"])


def test_a_file_of_statements_stops_at_the_first_failure(calve):
    queries = ["SELECT 1 AS id", "SELECT id + 1 AS id FROM db.t", "SELECT nope", "SELECT 3 AS id"]
    script = ";\n".join(export_statement(query, ifDirExists="append") for query in queries)
    (calve.directory / "job.sql").write_text(script)
    calve.refuses("sql", "-f", "job.sql", saying=["line 3"])
    assert calve.ids() == [1, 2]


def test_a_nul_does_not_cut_a_statement_short(calve):
    statement = export_statement("FROM range(3) /* \0 */ WHERE range > 0")
    calve.refuses("sql", stdin=statement.encode(), saying=["NUL"])


def test_file_prefix(calve):
    calve.export("SELECT 1 AS id", filePrefix="cold")
    assert calve.data_files()[0].name.startswith("cold")


ORDERS = "SELECT range AS id, 'é,\"' || range AS note, DATE '2020-01-01' AS day FROM range(3000)"


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.parquet", "in.json"])
def test_files_as_sources(calve, duck, name):
    duck.execute(f"COPY ({ORDERS}) TO '{calve.directory / name}'")
    assert calve.export(f"FROM '{name}'") == 3000
    assert calve.scan().to_pydict() == duck.sql(ORDERS).to_arrow_table().to_pydict()


def test_a_duckdb_file_as_source_is_left_untouched(calve, duck):
    path = calve.directory / "shop.duckdb"
    with duckdb.connect(path) as source:
        source.execute(f"CREATE TABLE orders AS {ORDERS}")
    before = path.read_bytes()
    calve.run("sql", export_statement("FROM orders"), "--source", path.name)
    assert calve.scan().to_pydict() == duck.sql(ORDERS).to_arrow_table().to_pydict()
    join = "SELECT count(*) AS n FROM orders JOIN db.t USING (id)"
    assert calve.rows("sql", join, "--source", path.name) == [{"n": 3000}]
    assert path.read_bytes() == before


def test_a_missing_source_is_not_created(calve):
    calve.refuses("sql", "SELECT 1", "--source", "gone.duckdb", saying=["gone.duckdb"])
    assert not (calve.directory / "gone.duckdb").exists()


def test_progress_shows_on_a_terminal_only(calve):
    statement = export_statement("FROM range(100000)", ifDirExists="append")
    assert calve.attempt("sql", statement).stderr == ""
    screen, terminal = pty.openpty()
    with calve.start("sql", statement, "--format", "csv", stderr=terminal) as process:
        assert process.stdout.read() == b"Rows Exported\n100000\n"
    os.write(terminal, b".")
    assert b"100000 rows" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    "script",
    [
        "{export} FROM read_csv('/dev/stdin')",
        "{export} SELECT id FROM read_csv(['/dev/stdin']), db.one WHERE '/dev/stdin' LIKE '%in'",
        "CREATE VIEW v AS FROM read_csv('/dev/stdin'); SELECT count(*) FROM v; {export} FROM v",
        "CREATE TEMP TABLE c (id INT); COPY c FROM '/dev/stdin' (HEADER); {export} FROM c",
    ],
)
def test_piped_rows_all_arrive(calve, script):
    calve.export("SELECT 1 AS n", table="db.one")
    rows = "\n".join(["id", *map(str, range(300_000))]).encode()
    calve.run("sql", script.format(export=export_statement("")), stdin=rows)
    assert calve.ids() == [*range(300_000)]


def test_a_pipe_needs_its_format(calve):
    calve.refuses("sql", "FROM '/dev/stdin'", stdin=b"id\n1\n", saying=["read_csv"])


def test_what_only_looks_like_a_value_is_refused(calve):
    statement = "EXPORT TO PARQUET (table='db.t', {}) AS SELECT 1 AS id"
    calve.refuses("sql", statement.format("writeKey=current_date"), saying=["single quotes"])
    calve.refuses("sql", statement.format(r"writeKey=E'a\tb'"), saying=["single quotes"])
    calve.refuses("sql", statement.format("directory='~/lake'"), saying=["shell"])
    assert calve.rows("sql", r"SELECT E'a\t;\'' AS v") == [{"v": "a\t;'"}]


@pytest.mark.parametrize(
    "text",
    [
        ",day\n0,2026-02-01\n1,2026-04-13\n",
        "id;day\n0;01/02/2026\n1;13/04/2026\n",
        "id,day\r\n0,02/01/2026\r\n\r\n1,04/13/2026\r\n",
        "Sales report\n\nid,day\n0,2026-02-01\n1,2026-04-13\n",
    ],
)
def test_a_csv_file_that_can_be_guessed_is_read(calve, text):
    (calve.directory / "in.csv").write_text(text)
    calve.export("FROM 'in.csv'")
    assert [row["day"] for row in calve.rows("scan", "db.t")] == ["2026-02-01", "2026-04-13"]
