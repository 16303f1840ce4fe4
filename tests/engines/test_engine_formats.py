"""ORC and Avro files that Spark writes, and Bloom filters both ways."""

import pytest
from support.samples import NESTED, PRIMITIVES, query_of, without
from support.values import differences

pytestmark = [pytest.mark.jvm, pytest.mark.usefixtures("rest_peer")]


@pytest.mark.parametrize("file_format", ["orc", "avro"])
def test_every_type_with_deletes_and_then_as_parquet(calve, duck, spark_engine, file_format):
    query = query_of(without(PRIMITIVES | NESTED, *spark_engine.lacks), rows=14)
    calve.export(query, table="db.source")
    calve.export(f"{query} LIMIT 0")
    formatted = f"write.format.default={file_format}"
    calve.run(
        "alter", "db.t", "--property", formatted, "--property", "write.delete.mode=merge-on-read"
    )
    spark_engine.run("INSERT INTO {db}.t SELECT * FROM {db}.source")
    spark_engine.run("DELETE FROM {db}.t WHERE id = 12")
    files = calve.rows("sql", 'SELECT DISTINCT content, lower(file_format) AS f FROM db."t$files"')
    assert sorted(tuple(file.values()) for file in files) == [(0, file_format), (1, file_format)]
    # ORC stores the last second of 1969 as the first of 1970, which Spark's own reading shows.
    moved = [
        f"CASE WHEN epoch_us({name}) BETWEEN -999999 AND -1 THEN {name} + INTERVAL 1 SECOND "
        f"ELSE {name} END AS {name}"
        for name in ("ts", "tz")
    ]
    columns = f"* REPLACE ({', '.join(moved)})" if file_format == "orc" else "*"
    expected = duck.sql(f"SELECT {columns} FROM ({query}) WHERE id != 12").to_arrow_table()
    assert differences(spark_engine.read("SELECT * FROM {db}.t", None), expected) == []
    assert differences(calve.scan(), expected) == []
    assert "write.format.default" in calve.attempt("maintain", "db.t").stderr
    assert calve.rows("sql", 'SELECT file_format FROM db."t$files"') == [{"file_format": "PARQUET"}]
    assert differences(spark_engine.read("SELECT * FROM {db}.t", None), expected) == []


def test_each_finds_its_rows_through_the_others_bloom_filters(calve, spark_engine):
    query = """SELECT range * 2 AS id, 'k' || range AS name, (range / 4)::DECIMAL(9, 2) AS narrow,
                      (range * 1e20)::DECIMAL(30, 0) AS wide FROM range(500)"""
    for name in "ours", "theirs":
        calve.export(f"{query} LIMIT 0", table=f"db.{name}")
        for column in "id", "name", "narrow", "wide":
            enabled = f"write.parquet.bloom-filter-enabled.column.{column}=true"
            calve.run("alter", f"db.{name}", "--property", enabled)
    calve.export(query, table="db.ours", ifDirExists="append")
    spark_engine.run("INSERT INTO {db}.theirs SELECT * FROM {db}.ours")
    for test in "id = 14", "name = 'k7'", "narrow = 1.75", f"wide = 7{'0' * 20}":
        assert spark_engine.ids(f"WHERE {test}", "ours") == [14]
        assert calve.ids("--filter", test, table="db.theirs") == [14]
