"""Run by the Python that has pyspark: answers each POST of SQL with an Arrow stream.

The arguments are the port and the session's settings as JSON.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow as pa
from pyspark.sql import SparkSession

session = SparkSession.builder.config(map=json.loads(sys.argv[2])).getOrCreate()


def answer(statement: str) -> bytes:
    result = session.sql(statement)
    rows = result.toArrow() if result.columns else pa.table({})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows)
    return bytes(sink.getvalue())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        statement = self.rfile.read(int(self.headers["Content-Length"])).decode()
        try:
            status, body = 200, answer(statement)
        except Exception as error:
            status, body = 400, str(error).encode()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
