"""Spark, Trino and DuckDB behind one face. In their statements, `{db}` is the namespace `db`."""

from base64 import b64decode
from datetime import date, datetime, time
from decimal import Decimal
from importlib.resources import files

import duckdb
import pyarrow as pa

from support.peers import connect_duckdb


def spark_storage(minio):
    return minio.properties | {
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.path-style-access": "true",
        "client.region": minio.region,
    }


class Engine:
    def run(self, statement):
        return self.execute(statement.replace("{db}", f"{self.catalog}.db"))

    def read(self, query, schema):
        """Only an engine whose answers are not Arrow needs the `schema` that is expected."""
        return self.run(query)

    def ids(self, rest="", table="t"):
        rows = self.read(f"SELECT id FROM {{db}}.{table} {rest}", pa.schema({"id": pa.int64()}))
        return sorted(rows["id"].to_pylist())


class SparkEngine(Engine):
    name = "spark"
    lacks = ("tm",)

    def __init__(self, spark, properties):
        self.execute, self.catalog = spark.sql, spark.attach(properties)

    def at_snapshot(self, snapshot_id):
        return f"VERSION AS OF {snapshot_id}"


class TrinoEngine(Engine):
    name = "trino"
    # Its protocol turns a map's keys into text.
    lacks = ("struct_keys",)

    def __init__(self, trino, catalog):
        self.execute, self.catalog = trino.query, catalog

    def read(self, query, schema):
        columns, rows = self.run(query)
        names = [column["name"] for column in columns]
        kinds = [schema.field(name).type for name in names]
        values = [[from_trino(row[i], kind) for row in rows] for i, kind in enumerate(kinds)]
        return pa.table(list(map(pa.array, values, kinds)), names)

    def at_snapshot(self, snapshot_id):
        return f"FOR VERSION AS OF {snapshot_id}"


def from_trino(value, kind):
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {f.name: from_trino(v, f.type) for f, v in zip(kind, value, strict=True)}
    if pa.types.is_map(kind):
        entries = value.items()
        return [(from_trino(k, kind.key_type), from_trino(v, kind.item_type)) for k, v in entries]
    if pa.types.is_list(kind):
        return [from_trino(item, kind.value_type) for item in value]
    readers = {
        pa.types.is_floating: float,
        pa.types.is_decimal: Decimal,
        pa.types.is_binary: b64decode,
        pa.types.is_date: date.fromisoformat,
        pa.types.is_time: time.fromisoformat,
        pa.types.is_timestamp: lambda text: datetime.fromisoformat(text.replace(" UTC", "Z")),
        pa.types.is_integer: lambda number: int(str(number)),
    }
    return next((read(value) for applies, read in readers.items() if applies(kind)), value)


class DuckEngine(Engine):
    name = "duckdb"
    lacks = ()
    catalog = "rest"

    def __init__(self, minio, uri):
        self.connection = connect_duckdb()
        directory = files("duckdb_extension_httpfs") / "extensions" / f"v{duckdb.__version__}"
        self.connection.execute(f"""
            LOAD '{directory}/httpfs.duckdb_extension';
            CREATE SECRET (TYPE s3, KEY_ID '{minio.access_key}', SECRET '{minio.secret_key}',
                ENDPOINT '{minio.endpoint.removeprefix("http://")}', REGION '{minio.region}',
                URL_STYLE 'path', USE_SSL false);
            ATTACH '' AS rest (TYPE iceberg, ENDPOINT '{uri}', AUTHORIZATION_TYPE 'none',
                ACCESS_DELEGATION_MODE 'none')""")

    def execute(self, statement):
        return self.connection.execute(statement).to_arrow_table()

    def at_snapshot(self, snapshot_id):
        return f"AT (VERSION => {snapshot_id})"
