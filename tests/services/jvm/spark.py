"""One long-lived Spark session with Iceberg."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import requests

from ..process import HOST, accepts_connections, free_port
from .runtime import FLAGS, PREFIX, SPARK_JARS, jars, running_jvm

SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": HOST,
    "spark.driver.memory": "1g",
    "spark.driver.extraClassPath": jars("spark"),
    "spark.driver.extraJavaOptions": " ".join(FLAGS),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
}


class SparkError(Exception):
    pass


class Spark:
    def __init__(self, port: int) -> None:
        self.port = port

    def sql(self, statement: str) -> pa.Table:
        reply = requests.post(f"http://{HOST}:{self.port}", statement.encode())
        if not reply.ok:
            raise SparkError(reply.content.decode()[:3000])
        return pa.ipc.open_stream(reply.content).read_all()

    def attach(self, properties: Mapping[str, str]) -> str:
        """The name of a new Iceberg catalog, which sees other writers' commits at once."""
        name = f"catalog_{uuid.uuid4().hex[:8]}"
        self.sql(f"SET spark.sql.catalog.{name}=org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"cache-enabled": "false", **properties}.items():
            self.sql(f"SET `spark.sql.catalog.{name}.{key}`=`{value}`")
        return name


@contextmanager
def start(directory: Path, overrides: Mapping[str, str] | None = None) -> Iterator[Spark]:
    server = Spark(free_port())
    settings = json.dumps(SETTINGS | {"spark.local.dir": str(directory), **(overrides or {})})
    python, driver = PREFIX / "bin/python", Path(__file__).with_name("spark_driver.py")
    with running_jvm(
        [python, "-P", driver, server.port, settings],
        directory,
        ready=lambda: accepts_connections(server.port),
        environment={"SPARK_LOCAL_IP": HOST, "SPARK_HOME": str(SPARK_JARS.parent)},
    ):
        yield server
