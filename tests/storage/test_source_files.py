"""People's own files are read where they lie."""

import gzip
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
from support.appends import append
from support.files import refuses_load


def test_a_pattern_of_each_format(calve, bucket):
    bucket.write("in/day=1/a b.csv", b"id,v\n1,2\n")
    bucket.write("in/day=2/é.csv.gz", gzip.compress(b"V;id\n2,75;2\n"))
    bucket.write("in/a.jsonl", b'{"id": 1, "v": 2}')
    bucket.write("in/b.jsonl.zst", pa.compress(b'{"v": 2.75, "id": 2}', "zstd", asbytes=True))
    for number, value in [(1, 2), (2, 2.75)]:
        pq.write_table(pa.table({"id": [number], "v": [value]}), file := BytesIO())
        bucket.write(f"in/{number}.parquet", file.getvalue())
    expected = {"id": [1, 2], "v": [2, 2.75]}
    for number, files in enumerate(
        ["read_csv('{}/**/*.csv*')", "read_json('{}/?.jsonl*')", "'{}/[12].parquet'"]
    ):
        calve.export(
            "SELECT id, v FROM " + files.format(f"{bucket.root}/in"), table=f"db.t{number}"
        )
        assert bucket.peer_table(f"db/t{number}").scan().to_arrow().to_pydict() == expected
    assert calve.rows("sql", f"SELECT day FROM '{bucket.root}/in/*/*.csv'") == [{"day": 1}]
    assert append(calve, "", f"{bucket.root}/in/*.jsonl*")["rowsWritten"] == 2
    assert calve.scan().to_pydict() == expected


def test_a_large_file_and_a_missing_one(calve, bucket):
    rows = "".join(f"{n},{n:040}\n" for n in range(500_000))
    bucket.write("big.csv", f"id,code\n{rows}".encode())
    calve.export(f"FROM '{bucket.root}/big.csv'")
    assert calve.scan("--select", "id")["id"].to_pylist() == [*range(500_000)]
    for name in ("gone.csv", "gone*.csv"):
        refuses_load(calve, f"FROM '{bucket.root}/{name}'", name, table="db.u")
