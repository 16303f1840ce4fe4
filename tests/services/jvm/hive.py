"""The Hive Metastore that comes with Spark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hive_metastore.ThriftHiveMetastore import Client
from hive_metastore.ttypes import ShowLocksRequest
from pyiceberg.catalog.hive import HiveCatalog
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

from ..process import HOST, accepts_connections, free_port
from .runtime import SPARK_JARS, compiled, java, running_jvm

SETTINGS = {
    "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "javax.jdo.option.ConnectionDriverName": "org.apache.derby.jdbc.EmbeddedDriver",
    "datanucleus.schema.autoCreateAll": "true",
    "datanucleus.connectionPoolingType": "HikariCP",
    "hive.metastore.schema.verification": "false",
    "hive.metastore.disallow.incompatible.col.type.changes": "false",
    "hive.metastore.server.min.threads": "4",
    "fs.s3.impl": "Metastore$ScratchDirectories",
    "fs.s3a.impl": "Metastore$ScratchDirectories",
}
# Hive's own logging set-up needs a jar that Spark leaves out.
LOGGING = """
rootLogger.level=warn
rootLogger.appenderRef.console.ref=console
appender.console.type=Console
appender.console.name=console
"""


class Metastore:
    def __init__(self, port: int) -> None:
        self.port = port
        self.uri = f"thrift://{HOST}:{port}"

    def pyiceberg(self, **properties: str) -> HiveCatalog:
        return HiveCatalog("hive", uri=self.uri, **{"hive.hive2-compatible": "true"}, **properties)

    @contextmanager
    def client(self) -> Iterator[Client]:
        transport = TBufferedTransport(TSocket(HOST, self.port))
        transport.open()
        try:
            yield Client(TBinaryProtocol(transport))
        finally:
            transport.close()

    def lock_ids(self) -> set[int]:
        with self.client() as client:
            return {lock.lockid for lock in client.show_locks(ShowLocksRequest()).locks or []}

    def empty(self) -> None:
        """Drops everything but the database `default`, which Hive insists on."""
        with self.client() as client:
            for database in client.get_all_databases():
                for table in client.get_all_tables(database):
                    client.drop_table(database, table, deleteData=False)
                if database != "default":
                    client.drop_database(database, deleteData=False, cascade=False)


@contextmanager
def start(directory: Path) -> Iterator[Metastore]:
    server = Metastore(free_port())
    class_path = compiled(directory, f"{SPARK_JARS}/*", "Metastore", "HiveAuthUtils")
    settings = SETTINGS | {"hive.metastore.warehouse.dir": f"file://{directory}/warehouse"}
    entries = [
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in settings.items()
    ]
    site = directory / "classes/hive-site.xml"
    site.write_text(f"<configuration>{''.join(entries)}</configuration>")
    (directory / "scratch").mkdir()
    (directory / "log4j2.properties").write_text(LOGGING)
    logging = "-Dlog4j.configurationFile=log4j2.properties"
    with running_jvm(
        [*java(class_path), logging, "Metastore", "-p", server.port],
        directory,
        ready=lambda: accepts_connections(server.port),
    ):
        yield server
