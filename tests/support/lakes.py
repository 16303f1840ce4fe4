"""A catalog under test, as the command line, Python and PyIceberg each reach it."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from calve.catalog import load_catalog
from pyiceberg.io import load_file_io
from pyiceberg.table import StaticTable


def as_options(properties):
    return [word for key, value in properties.items() for word in ("--set", f"{key}={value}")]


def newest_version(location, properties):
    """PyIceberg's view of a filesystem table. It would trust the hint, which may lag."""
    io = load_file_io(properties, location)
    path = f"{location}/metadata/v{{}}.metadata.json".format
    missing = next(number for number in count(1) if not io.new_input(path(number)).exists())
    return StaticTable.from_metadata(path(missing - 1), properties)


def ids_of(table):
    return sorted(table.scan(selected_fields=("id",)).to_arrow()["id"].to_pylist())


@dataclass
class Lake:
    # The value of `--catalog`.
    address: str
    # What Python's `load_catalog` takes, `type` included.
    properties: dict
    # PyIceberg on the same catalog; for the filesystem catalog, only its storage properties.
    peer: object = None
    peer_properties: dict = field(default_factory=dict)
    # The proxy between calve and the catalog, and how it knows a request that creates or commits.
    proxy: object = None
    commit: object = None
    # Where the peer must be told to put a table, as it goes round the mock that would choose.
    root: str | None = None
    # What the catalog cannot do, such as "rename". Tests expect a refusal that changes nothing.
    lacks: set = field(default_factory=set)
    # Tests share some servers, so each keeps to a namespace of its own.
    namespace: str = field(default_factory=lambda: f"ns_{uuid.uuid4().hex[:12]}")

    @property
    def table(self):
        return f"{self.namespace}.t"

    @cached_property
    def catalog(self):
        return load_catalog("default", **self.properties)

    def use(self, calve):
        """Points the command line at this catalog."""
        implied = {"type", "uri"} if self.peer else {"type", "warehouse"}
        settings = {key: value for key, value in self.properties.items() if key not in implied}
        calve.options = ["--catalog", self.address, *as_options(settings)]
        return self

    def peer_table(self, name=None):
        if self.peer:
            return self.peer.load_table(name or self.table)
        directory = (name or self.table).replace(".", "/")
        return newest_version(f"{self.address}/{directory}", self.peer_properties)

    def peer_ids(self, name=None):
        return ids_of(self.peer_table(name))


def filesystem_lake_in(bucket):
    properties = bucket.properties | {"type": "filesystem", "warehouse": bucket.root}
    return Lake(
        bucket.root,
        properties,
        peer_properties=bucket.peer_properties,
        proxy=bucket.proxy,
        commit=bucket.is_commit,
    )
