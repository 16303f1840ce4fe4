"""Apache Iceberg tables with no JVM, under PyIceberg's names.

A `Catalog` loads a `Table`, which points to one version of the table's metadata. A `DataScan`
reads that version, and a `Transaction` commits the next. Start with `catalog.load_catalog`,
`open_table`, `sql` or `sync`. `install_as_pyiceberg` puts calve in PyIceberg's place for other
libraries.

The C++ extension `_core` does the work; this package converts arguments and results. Rows cross
as Arrow streams, and schemas, filters and metadata as JSON, which _model.py turns into objects. To
add a method, bind the C++ call in python/src, declare it in _core.pyi, and wrap it under
PyIceberg's name and signature. Import pyarrow and dataframe libraries only when a call needs them,
so that `import calve` stays quick."""

from calve import _core
from calve._alias import install_as_pyiceberg
from calve._sql import sql
from calve._sync import sync
from calve.table import open_table

__version__ = _core.version

__all__ = ["__version__", "install_as_pyiceberg", "open_table", "sql", "sync"]
