"""Apache Iceberg tables with no JVM, under PyIceberg's names."""

from calve import _core
from calve._sql import sql
from calve.table import open_table

__version__ = _core.version

__all__ = ["__version__", "open_table", "sql"]
