"""An export of lineitem from PostgreSQL on this machine, with zstd."""

import atexit
import io
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.lineitem import lineitem_parquet
from bench.peers import TABLE, connect_duckdb, pyiceberg_catalog
from bench.workload import BASELINE, CALVE, OURS, Command, Data, Input, Run, Workload
from tests.services import postgres

QUERY = "SELECT * FROM lineitem"


def load(uri: str, parquet: Path) -> None:
    import psycopg2
    import pyarrow.csv

    with connect_duckdb() as duck, closing(psycopg2.connect(uri)) as connection:
        columns = duck.execute(f"DESCRIBE FROM '{parquet}'").fetchall()
        cursor = connection.cursor()
        table = parquet.stem
        cursor.execute(f"CREATE TABLE {table} ({', '.join(' '.join(c[:2]) for c in columns)})")
        for batch in duck.read_parquet(str(parquet)).to_arrow_reader():
            text = io.BytesIO()
            pyarrow.csv.write_csv(batch, text)
            text.seek(0)
            # Without FREEZE, the first reader would pay for marking every row as committed.
            cursor.copy_expert(f"COPY {table} FROM STDIN (FORMAT csv, HEADER, FREEZE)", text)
        connection.commit()


def lineitem_server(data: Data) -> Input:
    """A file with the URI of a server that lives as long as this process."""
    source = lineitem_parquet(data)
    stack = ExitStack()
    atexit.register(stack.close)
    directory = Path(stack.enter_context(TemporaryDirectory(dir=data.root)))
    uri = stack.enter_context(postgres.start(directory)).uri
    load(uri, source.path)
    (directory / "uri").write_text(uri)
    return Input(directory / "uri", source.expected_count)


def with_calve(run: Run) -> list[str]:
    statement = f"EXPORT TO PARQUET (table='{TABLE}', compression='zstd') AS {QUERY}"
    source = run.input.read_text()
    return [CALVE, "sql", statement, "--source", source, "--catalog", str(run.output)]


def with_adbc_and_pyiceberg(run: Run) -> None:
    import pyarrow as pa
    from adbc_driver_postgresql import dbapi

    catalog = pyiceberg_catalog(run.output)
    run.start_clock()
    with dbapi.connect(run.input.read_text()) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        rows = cursor.fetch_arrow_table()
    # The driver gives numerics as text, in a type that PyIceberg refuses.
    for i, field in enumerate(rows.schema):
        if isinstance(field.type, pa.OpaqueType):
            text = pa.chunked_array(chunk.storage for chunk in rows[i].chunks)
            rows = rows.set_column(i, field.name, text.cast(pa.decimal128(15, 2)))
    properties = {"write.parquet.compression-codec": "zstd"}
    with catalog.create_table_transaction(TABLE, rows.schema, properties=properties) as change:
        change.append(rows)


WORKLOADS = [
    Workload(
        "export-from-postgres",
        "as fast, 512 MiB",
        lineitem_server,
        {OURS: Command(with_calve), BASELINE: with_adbc_and_pyiceberg},
        is_bulky=True,
    )
]
