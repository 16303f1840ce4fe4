"""What a user runs once calve is installed. The arguments are modules to import before it."""

import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)

calve = importlib.import_module("calve")
lake = calve.catalog.load_catalog("lake", type="filesystem", warehouse="lake")
calve.sql(
    """EXPORT TO PARQUET (table='db.t', ifDirExists='overwrite') AS
    SELECT range AS id, timezone('Europe/Oslo', TIMESTAMP '2026-03-01') AS ts FROM range(5)""",
    catalog=lake,
)
assert lake.append_rows("db.t", {"id": 9})["rowsWritten"] == 1
table = lake.load_table("db.t")
table.append(table.scan("id = 9").to_arrow())
assert sorted(table.scan("id > 2").to_arrow()["id"].to_pylist()) == [3, 4, 9, 9]
assert table.scan().to_duckdb("t").sql("SELECT sum(id) FROM t").fetchall() == [(28,)]
try:
    calve.sql("SELECT missing")
except calve.exceptions.QueryError as error:
    print(error.kind)
