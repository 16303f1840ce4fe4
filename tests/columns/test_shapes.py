"""Geometry and geography columns, checked against Shapely, GeoPandas, PROJ and Arrow."""

import json
import struct
from random import Random

import duckdb
import geopandas
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from calve.catalog import load_catalog
from calve.exceptions import InvalidError
from calve.schema import Schema
from calve.types import GeographyType, GeometryType, NestedField
from support.command import export_statement

SHAPES = [
    "POINT (1.5 -2)",
    "POINT Z (1 2 3)",
    "POINT M (1 2 4)",
    "POINT EMPTY",
    "LINESTRING ZM (0 0 1 2, 30 0.1 3 4)",
    "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 8 1, 8 4, 5 1))",
    "MULTIPOINT ((1 2), (3 4))",
    "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
    "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))",
    "GEOMETRYCOLLECTION (POINT (1 2), GEOMETRYCOLLECTION EMPTY)",
]


def append(calve, shapes, kind="geometry", first=0):
    rows = "\n".join(json.dumps({"id": id, "g": g}) for id, g in enumerate(shapes, first))
    calve.run("append", "db.t", "--columns", f"id long, g {kind}", stdin=rows.encode())


def type_of(calve, name="g"):
    fields = calve.metadata()["schemas"][-1]["fields"]
    return next(field["type"] for field in fields if field["name"] == name)


def bounds_of(calve):
    query = 'SELECT lower_bounds[2] AS low, upper_bounds[2] AS high FROM db."t$files"'
    corners = [bytes.fromhex(corner) for corner in calve.rows("sql", query)[0].values()]
    return [struct.unpack(f"<{len(corner) // 8}d", corner) for corner in corners]


def within(calve, *box):
    test = f"intersects_box(g, {', '.join(map(str, box))})"
    ids = calve.ids("--filter", test)
    for condition in test, f"({test} OR id < 0)::INT = 1":
        found = calve.rows("sql", f"SELECT id FROM db.t WHERE {condition} ORDER BY id")
        assert [row["id"] for row in found] == ids
    return ids


def test_every_kind_of_shape(calve):
    append(calve, [*SHAPES, None])
    expected = [shapely.to_wkb(shapely.from_wkt(text), flavor="iso") for text in SHAPES]
    assert calve.scan()["g"].to_pylist() == [*expected, None]
    for command in ("scan", "db.t"), ("sql", "FROM db.t"):
        assert [row["g"] for row in calve.rows(*command)] == [*SHAPES, None]
    assert bounds_of(calve) == [(0, -2, 1, 2), (30, 9, 3, 4)]
    [file] = calve.data_files()
    box = pq.read_metadata(file).row_group(0).column(1).geo_statistics
    assert (box.xmin, box.xmax, box.ymin, box.ymax, box.zmax, box.mmax) == (0, 30, -2, 9, 3, 4)
    assert duckdb.sql(f"SELECT g::VARCHAR FROM '{file}' LIMIT 1").fetchall() == [(SHAPES[0],)]


def test_other_spellings(calve):
    point = shapely.set_srid(shapely.Point(1, 2), 4326)
    spellings = [
        "point(1 2)",
        "SRID=4326;POINT(1 2)",
        " POINT ( 1e0  2.0 ) ",
        point.__geo_interface__,
    ]
    append(calve, [*spellings, shapely.to_wkb(point, hex=True, byte_order=0, include_srid=True)])
    assert {row["g"] for row in calve.rows("scan", "db.t")} == {"POINT (1 2)"}
    for wrong in "POINT (1)", "POINT (1 2) x", "SRID=3857;POINT(1 2)", "LINESTRING (1 2, 1 2 3)", 5:
        row = json.dumps({"g": wrong}).encode()
        calve.refuses("append", "db.t", "--strict", stdin=row, saying=["geometry"])


def test_a_box_keeps_the_shapes_whose_own_box_it_meets(calve):
    random = Random(1)
    shapes = []
    for part in range(4):
        corners = [(part * 40 + random.uniform(0, 50), random.uniform(0, 50)) for _ in range(50)]
        own = [shapely.LineString([(x, y), (x + 3, y - 2)]) for x, y in corners]
        append(calve, [shapely.to_wkt(shape, -1) for shape in own], first=len(shapes))
        shapes += own
    for _ in range(5):
        x, y = random.uniform(0, 160), random.uniform(0, 40)
        box = shapely.box(x, y, x + 20, y + 15)
        expected = [id for id, shape in enumerate(shapes) if shape.envelope.intersects(box)]
        assert within(calve, *box.bounds) == expected
        found = calve.rows(
            "sql", f"SELECT id FROM db.t WHERE g && '{box.wkt}'::GEOMETRY ORDER BY id"
        )
        assert [row["id"] for row in found] == expected
    calve.run("delete", "db.t", "--filter", f"NOT intersects_box(g, {str(box.bounds)[1:-1]})")
    assert calve.ids() == expected


@pytest.mark.parametrize("kind", ["geometry", "geography"])
def test_files_are_pruned_across_the_antimeridian(calve, kind):
    append(calve, ["POINT (-10 0)", "POINT (10 0)"], kind, first=5)
    calve.data_files()[0].unlink()
    append(calve, ["POINT (179 0)", "POINT (-179 0)", "POINT (150 0)"], kind)
    assert calve.ids("--filter", "intersects_box(g, 170, -5, -170, 5)") == [0, 1]
    tests = ["intersects_box(g, 175, -5, 180, 5)"]
    for test in tests + ["g && 'POINT (179 0)'::GEOMETRY"] * (kind == "geometry"):
        assert calve.rows("sql", f"SELECT id FROM db.t WHERE {test}") == [{"id": 0}]
    assert [x for x, _ in bounds_of(calve)] in ([-179, 179], [150, -179], [-10, 10])


def test_a_geographys_box_may_cross_the_antimeridian(calve):
    append(
        calve,
        ["LINESTRING (170 0, -170 0)", "POLYGON ((160 1, -175 1, -175 2, 160 1))"],
        "geography",
    )
    assert [x for x, _ in bounds_of(calve)] == [160, -170]
    assert within(calve, 179, -1, 180, 0.5) == [0]
    calve.data_files()[0].unlink()
    assert calve.ids("--filter", "intersects_box(g, -100, -90, 100, 90)") == []


@pytest.mark.parametrize(("edges", "globe"), [("spherical", "sphere"), ("karney", "WGS84")])
def test_a_geographys_edges_are_within_its_box(calve, edges, globe):
    random = Random(2)
    ends = [[random.uniform(-most, most) for most in (180, 90, 180, 90)] for _ in range(150)]
    append(
        calve,
        ["LINESTRING ({} {}, {} {})".format(*end) for end in ends],
        f"geography(OGC:CRS84, {edges})",
    )
    table = calve.table()
    for id, end in enumerate(ends):
        points = pyproj.Geod(ellps=globe).npts(*end, 200)
        for x, y in points[50], min(points, key=lambda p: p[1]), max(points, key=lambda p: p[1]):
            assert table.scan(f"id = {id} AND intersects_box(g, {x}, {y}, {x}, {y})").count() == 1
    assert table.scan("intersects_box(g, 0, 0, 1, 1)").count() < 60


def test_a_polygon_around_a_pole(calve):
    append(calve, ["POLYGON ((0 -70, 120 -70, -120 -70, 0 -70))"], "geography")
    assert within(calve, 50, -90, 51, -89) == [0]
    assert within(calve, -180, -69, 180, 90) == []
    row = b'{"g": "POINT (10 91)"}'
    calve.refuses("append", "db.t", "--strict", stdin=row, saying=["geography"])
    calve.refuses("sql", "INSERT INTO db.t VALUES (1, 'POINT (181 0)')", saying=["longitude"])


@pytest.mark.parametrize(
    ("crs", "kind"), [(4326, "geometry"), (3857, "geometry(EPSG:3857)"), (None, "geometry(SRID:0)")]
)
def test_geopandas_both_ways(calve, crs, kind):
    frame = geopandas.GeoDataFrame({"id": [1, 2]}, geometry=[shapely.Point(1, 2), None], crs=crs)
    frame.to_parquet(calve.directory / "in.parquet")
    calve.export("FROM 'in.parquet'")
    assert type_of(calve, "geometry") == kind
    calve.export("SELECT id + 2 AS id, geometry FROM 'in.parquet'", ifDirExists="append")
    table = calve.table()
    table.append(pa.table(frame.to_arrow(index=False)))
    back = geopandas.GeoDataFrame.from_arrow(table.scan("id = 1").to_arrow())
    assert list(back.geometry) == [shapely.Point(1, 2)] * 2
    assert back.crs.equals(frame.crs, ignore_axis_order=True) if crs else back.crs is None
    other = frame.set_crs(27700, allow_override=True)
    with pytest.raises(InvalidError, match="EPSG:27700"):
        table.append(pa.table(other.to_arrow(index=False)))


def test_geoparquet_stays_binary_in_version_2(calve):
    frame = geopandas.GeoDataFrame({"id": [1]}, geometry=[shapely.Point(1, 2)], crs=4326)
    frame.to_parquet(calve.directory / "in.parquet")
    calve.export("FROM 'in.parquet'", formatVersion=2)
    for mode in "overwrite", "append":
        calve.export("FROM 'in.parquet'", ifDirExists=mode)
    assert calve.scan()["geometry"].to_pylist() == [shapely.Point(1, 2).wkb] * 2
    calve.run("add-files", "db.added", "in.parquet")
    assert calve.scan(table="db.added").schema.field("geometry").type == pa.binary()


def test_a_reference_system_without_a_name_is_refused_with_a_remedy(calve):
    frame = geopandas.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs="+proj=laea +lat_0=12")
    frame.to_parquet(calve.directory / "in.parquet")
    assert calve.rows("sql", "FROM 'in.parquet'") == [{"geometry": "POINT (1 2)"}]
    message = calve.refuses("sql", export_statement("FROM 'in.parquet'"), saying=["no identifier"])
    calve.export(f"SELECT {message.partition('as in ')[2]} AS g FROM 'in.parquet'")
    assert type_of(calve) == "geometry(EPSG:3857)"


def test_a_geography_stays_one_through_sql_and_maintenance(calve):
    kind = "geography(EPSG:4269, vincenty)"
    for id in range(6):
        append(calve, [f"POINT ({id} 1)"], kind, first=id)
    calve.run(
        "sql", "UPDATE db.t SET g = 'POINT (9 9)' WHERE id = 1; DELETE FROM db.t WHERE id > 2"
    )
    calve.table().upsert(pa.table({"id": [2], "g": ["POINT (8 8)"]}), join_cols=["id"])
    calve.attempt("maintain", "db.t")
    calve.export("SELECT id, g, [g] AS many FROM db.t", ifDirExists="overwrite")
    assert type_of(calve) == type_of(calve, "many")["element"] == kind
    assert within(calve, 5, 5, 10, 10) == [1, 2]


def test_python_creates_a_table_with_shapes(calve):
    catalog = load_catalog("c", type="filesystem", warehouse=str(calve.warehouse))
    catalog.create_namespace("db")
    kinds = GeometryType("EPSG:3857"), GeographyType(algorithm="karney")
    schema = Schema(NestedField(1, "a", kinds[0]), NestedField(2, "b", kinds[1]))
    table = catalog.create_table("db.t", schema, properties={"format-version": "3"})
    assert tuple(field.field_type for field in table.schema().fields) == kinds
    assert type_of(calve, "a") == "geometry(EPSG:3857)"
    table.append(pa.table({"a": [shapely.Point(1, 2).wkb]}))
    deep = b"\1\7\0\0\0\1\0\0\0" * 100_000
    for wrong, words in (deep, "64 levels"), (b"\1\2\0\0\0\xff\xff\xff\xff", "cut short"):
        with pytest.raises(InvalidError, match=words):
            table.append(pa.table({"a": [wrong]}))


def test_the_antimeridian_has_two_names(calve):
    append(calve, ["POINT (180 0)"], "geography")
    append(calve, ["POINT (-180 0)", "POINT (0 0)"], "geography", first=1)
    table = calve.table()
    for west, east in [(-180, -170), (170, 180), (180, 180), (-180, -180)]:
        found = table.scan(f"intersects_box(g, {west}, -1, {east}, 1)").to_arrow()
        assert sorted(found["id"].to_pylist()) == [0, 1]


def test_shapes_that_geos_would_refuse_are_rejects(calve):
    shapes = ["POLYGON ((0 80, 120 80, -120 80))", "LINESTRING (1 1)", "POINT (1 1)"]
    rows = json.dumps([{"g": shape} for shape in shapes]).encode()
    calve.attempt("append", "db.t", "--columns", "g geometry", stdin=rows)
    assert calve.scan()["g"].null_count == 2


def test_frames_bring_their_reference_system(calve):
    append(calve, ["POINT (1 2)"], "geography")
    table = calve.table()
    frame = geopandas.GeoDataFrame({"id": [1], "g": [shapely.Point(3, 4)]}, geometry="g", crs=4326)
    table.append(frame)
    projected = frame.to_crs(3857)
    for other in (projected, pl.from_arrow(pa.table(projected.to_arrow()))):
        with pytest.raises(InvalidError, match="EPSG:3857"):
            table.append(other)
    assert len(calve.scan()) == 2
