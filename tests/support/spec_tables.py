"""Tables written straight from the specification, with the liberties that other engines take."""

import io
import json
import struct
import zlib
from itertools import count

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from calve.catalog import load_catalog

ARROW = {"int": pa.int32(), "long": pa.int64(), "string": pa.string(), "date": pa.date32()}
CODECS = {
    "null": bytes,
    "deflate": lambda block: zlib.compress(block)[2:-4],
    "snappy": lambda b: pa.compress(b, "snappy", asbytes=True) + struct.pack(">I", zlib.crc32(b)),
    "zstandard": lambda block: pa.compress(block, "zstd", asbytes=True),
}


def column(number, name, kind="long"):
    return {"id": number, "name": name, "type": kind, "required": False}


def partition_by(source, transform="identity", number=1000):
    sources = {"source-ids": source} if isinstance(source, list) else {"source-id": source}
    return sources | {"field-id": number, "name": f"p{number}", "transform": transform}


def avro_type(value, name):
    """A dict is a record by field ids. No name is the specification's, and every number is long."""
    if isinstance(value, dict):
        fields = [
            {"name": f"f{key}", "field-id": key, "type": ["null", avro_type(each, f"r{key}")]}
            for key, each in value.items()
        ]
        return {"type": "record", "name": name, "fields": fields[::-1]}
    if isinstance(value, list):
        return {"type": "array", "items": "long"}
    return "string" if isinstance(value, str) else "long"


def named(value):
    return {f"f{k}": named(v) for k, v in value.items()} if isinstance(value, dict) else value


def encode(schema, *values):
    out = io.BytesIO()
    for value in values:
        fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


class SpecTable:
    """`db.t` of a filesystem catalog. Each file gets a manifest of its own."""

    def __init__(self, warehouse, columns, *specs, codec="null"):
        self.warehouse, self.root, self.codec = warehouse, warehouse / "db/t", codec
        (self.root / "metadata").mkdir(parents=True)
        self.columns, self.manifests, self.numbers = columns, [], count()
        self.metadata = {
            "format-version": 2,
            "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1",
            "location": str(self.root),
            "last-updated-ms": 1,
            "last-sequence-number": 9,
            "last-column-id": 9,
            "schemas": [],
            "partition-specs": [{"spec-id": i, "fields": s} for i, s in enumerate(specs or [[]])],
            "default-spec-id": 0,
        }
        self.evolve(columns)

    def evolve(self, columns):
        number = self.metadata["current-schema-id"] = len(self.metadata["schemas"])
        self.metadata["schemas"].append({"type": "struct", "schema-id": number, "fields": columns})

    def write_avro(self, records):
        schema, marker = avro_type(records[0], "top"), b"0123456789abcdef"
        header = {"avro.schema": json.dumps(schema).encode(), "avro.codec": self.codec.encode()}
        block = CODECS[self.codec](encode(schema, *map(named, records)))
        parts = [b"Obj\x01", encode({"type": "map", "values": "bytes"}, header), marker]
        parts += [encode("long", len(records)), encode("bytes", block), marker]
        path = self.root / f"metadata/{next(self.numbers)}.avro"
        path.write_bytes(b"".join(parts))
        return str(path)

    def add(self, rows, sequence=1, spec=0, partition=(), keys=None, name=None, has_ids=True):
        """A data file, or with `keys` equality deletes. Sequence number 0 makes it version 1's."""
        by_name = {each["name"]: each for each in self.columns}
        fields = [
            pa.field(key, ARROW[by_name[key]["type"]]).with_metadata(
                {"PARQUET:field_id": str(by_name[key]["id"])} if has_ids else {}
            )
            for key in rows
        ]
        table = pa.table(rows, pa.schema(fields))
        path = self.root / (name or f"{next(self.numbers)}.parquet")
        pq.write_table(table, path)
        ids = [each["field-id"] for each in self.metadata["partition-specs"][spec]["fields"]]
        file = {100: str(path), 101: "parquet", 102: dict(zip(ids, partition, strict=True))}
        file |= {103: len(table), 104: path.stat().st_size, 9999: "a later addition"}
        file |= {134: 2, 135: keys} if keys else {}
        entry = {0: 1, 2: file} | ({1: None, 3: None, 4: None} if sequence else {1: 7})
        listed = {500: self.write_avro([entry]), 501: 0, 502: spec, 503: 7}
        self.manifests.append(listed | {515: sequence, 517: int(bool(keys))})

    def publish(self, summary=None):
        snapshot = {"snapshot-id": 7, "timestamp-ms": 1, "sequence-number": 9, "schema-id": 0}
        snapshot |= {"manifest-list": self.write_avro(self.manifests)}
        snapshot["summary"] = summary or {"operation": "append"}
        if self.metadata["format-version"] == 1:
            del snapshot["sequence-number"]
        self.metadata |= {"snapshots": [snapshot], "current-snapshot-id": 7}
        (self.root / "metadata/v1.metadata.json").write_text(json.dumps(self.metadata))
        return self.load()

    def load(self):
        catalog = load_catalog("spec", type="filesystem", warehouse=str(self.warehouse))
        return catalog.load_table("db.t")
