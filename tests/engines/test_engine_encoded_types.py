"""Variants and shapes, between calve and Spark, DuckDB and PostGIS."""

import json
from random import Random

import pytest
import services.postgres
import shapely
from services.process import PREFIX
from support.command import export_statement
from support.variants import drifting_payload

pytestmark = pytest.mark.jvm
PAYLOADS = [drifting_payload(Random(n)) for n in range(300)]


def as_lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


def parsed(texts):
    return [json.loads(text or "null") for text in texts.to_pylist()]


@pytest.mark.usefixtures("rest_peer")
@pytest.mark.parametrize("shreds", ["true", "false"])
def test_engines_read_our_variants(calve, spark_engine, duckdb_engine, shreds):
    rows = as_lines({"id": id, "v": v} for id, v in enumerate(PAYLOADS))
    calve.export("SELECT 1::BIGINT AS id, 1::VARIANT AS v LIMIT 0")
    calve.run("alter", "db.t", "--property", f"write.parquet.shred-variants={shreds}")
    calve.run("append", "db.t", stdin=rows)
    calve.run("sql", "DELETE FROM db.t WHERE id = 0")
    for engine, text in (spark_engine, "to_json(v)"), (duckdb_engine, "v::JSON::VARCHAR"):
        assert (
            parsed(engine.run(f"SELECT {text} AS v FROM {{db}}.t ORDER BY id")["v"]) == PAYLOADS[1:]
        )
    buyers = [id for id, v in enumerate(PAYLOADS) if isinstance(v, dict) and v.get("kind") == "buy"]
    assert spark_engine.ids("WHERE variant_get(v, '$.kind', 'string') = 'buy'") == [
        id for id in buyers if id
    ]


@pytest.mark.usefixtures("rest_peer")
@pytest.mark.parametrize(
    "setting",
    [
        "'write.parquet.shred-variants' = 'true'",
        "'write.parquet.shred-variants' = 'false'",
        "'write.format.default' = 'avro'",
    ],
)
def test_we_read_and_compact_sparks_variants(calve, spark_engine, setting):
    calve.run(
        "append",
        "db.source",
        stdin=as_lines({"id": id, "text": json.dumps(v)} for id, v in enumerate(PAYLOADS)),
    )
    spark_engine.run(
        "CREATE TABLE {db}.t (id BIGINT, v VARIANT) "
        f"TBLPROPERTIES ('format-version' = '3', {setting})"
    )
    for part in range(5):
        spark_engine.run(
            "INSERT INTO {db}.t SELECT id, parse_json(text) "
            f"FROM {{db}}.source WHERE id % 5 = {part}"
        )
    buyers = [
        {"id": id}
        for id, v in enumerate(PAYLOADS)
        if isinstance(v, dict) and v.get("kind") == "buy"
    ]
    for _ in "before", "after":
        assert [row["v"] for row in calve.rows("sql", "FROM db.t ORDER BY id")] == PAYLOADS
        assert (
            calve.rows("sql", "SELECT id FROM db.t WHERE v.kind::VARCHAR = 'buy' ORDER BY id")
            == buyers
        )
        calve.attempt("maintain", "db.t")
    assert calve.rows("sql", 'SELECT file_format FROM db."t$files"') == [{"file_format": "PARQUET"}]
    assert (
        parsed(spark_engine.run("SELECT to_json(v) AS v FROM {db}.t ORDER BY id")["v"]) == PAYLOADS
    )


@pytest.mark.usefixtures("rest_peer")
@pytest.mark.parametrize("kind", ["geometry", "geometry(EPSG:3857)", "geography"])
def test_shapes_both_ways_with_spark(calve, spark_engine, kind):
    spark_engine.run("SET spark.sql.geospatial.enabled = true")
    shapes = ["POINT (1 2)", "LINESTRING (170 0, -170 5)"]
    calve.run(
        "append",
        "db.t",
        "--columns",
        f"id long, g {kind}",
        stdin=as_lines({"id": id, "g": g} for id, g in enumerate(shapes)),
    )
    read = spark_engine.run("SELECT ST_AsBinary(g) AS g FROM {db}.t ORDER BY id")["g"]
    assert [shapely.from_wkb(wkb).wkt for wkb in read.to_pylist()] == shapes
    spark_engine.run("INSERT INTO {db}.t SELECT id + 2, g FROM {db}.t")
    assert [row["g"] for row in calve.rows("sql", "FROM db.t ORDER BY id")] == shapes * 2
    assert calve.ids("--filter", "intersects_box(g, 0, 1, 5, 3)") == (
        [0, 2] if kind == "geography" else [0, 1, 2, 3]
    )


@pytest.mark.usefixtures("rest_peer")
def test_duckdb_reads_our_geometry(calve, duckdb_engine):
    calve.run("append", "db.t", "--columns", "g geometry", stdin=b'{"g": "POINT (1 2)"}')
    assert duckdb_engine.run("SELECT g::VARCHAR AS g FROM {db}.t")["g"].to_pylist() == [
        "POINT (1 2)"
    ]


@pytest.fixture(scope="module")
def postgis(tmp_path_factory):
    with services.postgres.start(
        tmp_path_factory.mktemp("postgis"), PREFIX.with_name("postgis")
    ) as database:
        database.execute("""
            CREATE EXTENSION postgis;
            CREATE TABLE places (
              id int, map geometry(PointZ, 3857), globe geography, any_srid geometry);
            INSERT INTO places VALUES
              (1, 'SRID=3857;POINT(1 2 3)', 'LINESTRING(170 0, -170 0)', NULL),
              (2, NULL, NULL, 'SRID=102003;MULTIPOINT(1 2, 3 4)')""")
        yield database


def test_an_export_from_postgis(calve, postgis):
    calve.run(
        "sql",
        "--source",
        postgis.uri,
        export_statement("SELECT *, ST_Point(1, 2) AS plain FROM places"),
    )
    assert [field["type"] for field in calve.metadata()["schemas"][0]["fields"]] == [
        "int",
        "geometry(EPSG:3857)",
        "geography",
        "geometry(ESRI:102003)",
        "geometry(SRID:0)",
    ]
    assert [list(row.values())[1:4] for row in calve.rows("scan", "db.t")] == [
        ["POINT Z (1 2 3)", "LINESTRING (170 0, -170 0)", None],
        [None, None, "MULTIPOINT ((1 2), (3 4))"],
    ]
    calve.run(
        "sql", "--source", postgis.uri, export_statement("TABLE places", ifDirExists="append")
    )
    for query, words in {
        "SELECT ST_Point(1, 2, 4326) AS map": "EPSG:3857",
        "SELECT ST_Point(1, 2, srid) AS map FROM (VALUES (3857), (4326)) t(srid)": "ST_Transform",
        "SELECT 'SRID=3857;CIRCULARSTRING(0 0, 1 1, 2 0)'::geometry AS map": "curves",
    }.items():
        calve.refuses(
            "sql",
            "--source",
            postgis.uri,
            export_statement(query, ifDirExists="append"),
            saying=[words],
        )
    assert calve.ids() == [1, 1, 2, 2]


def test_postgis_stays_text_in_version_2(calve, postgis):
    for options in {"formatVersion": 2}, {"ifDirExists": "overwrite"}, {"ifDirExists": "append"}:
        calve.run(
            "sql",
            "--source",
            postgis.uri,
            export_statement("SELECT map FROM places WHERE id = 1", **options),
        )
    [(text,)] = postgis.execute("SELECT map::text FROM places WHERE id = 1")
    assert calve.rows("scan", "db.t") == [{"map": text}] * 2
