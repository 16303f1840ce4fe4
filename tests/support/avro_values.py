"""Avro values in Confluent's framing, encoded by fastavro."""

import io

import fastavro


def record(name="R", /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def logical(base, name, **parameters):
    return {"type": base, "logicalType": name, **parameters}


def framed(registry, schema, value, subject="t-value"):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, value)
    return b"\0" + registry.register(subject, schema).to_bytes(4) + body.getvalue()
