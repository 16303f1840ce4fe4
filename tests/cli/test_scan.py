"""`scan`, `ls`, `describe`, `history` and `files`."""

import csv
import io
import json
import re
import shutil
import signal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command import PATIENCE_SECONDS
from support.samples import NESTED, PRIMITIVES, query_of
from support.values import differences


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode(), newline="")))


@pytest.fixture
def orders(calve):
    """Two snapshots: ids 0 to 2, then 3 to 5."""
    query = "SELECT range AS id, 'k' || range % 2 AS kind FROM range({}, {})"
    for start in (0, 3):
        calve.export(query.format(start, start + 3), "PARTITION BY kind", ifDirExists="append")
    return calve.metadata()["snapshots"]


@pytest.mark.parametrize(
    "command", ["scan db.t", "ls", "describe db.t", "history db.t", "files db.t"]
)
def test_text_formats_say_the_same(calve, orders, command):
    rows = calve.rows(*command.split())

    def texts(null):
        return [{k: null if v is None else str(v) for k, v in row.items()} for row in rows]

    assert rows
    assert read_csv(calve.run(*command.split(), "--format", "csv")) == texts("")
    if command.startswith("describe"):
        lines = calve.run(*command.split()).decode().splitlines()
        pairs = [re.split("  +", line.strip()) for line in lines if line.startswith(" ")]
        assert pairs == [[row["name"], row["value"]] for row in rows]
        return
    header, _, *lines = calve.run(*command.split()).decode().splitlines()
    names, *cells = [[cell.strip() for cell in line.split("|")] for line in (header, *lines)]
    assert [dict(zip(names, line, strict=True)) for line in cells] == texts("NULL")


def test_reports_agree_with_pyiceberg(calve, orders):
    table = calve.pyiceberg()
    files = {(f["file_path"], f["record_count"]) for f in calve.rows("files", "db.t")}
    assert files == {(t.file.file_path, t.file.record_count) for t in table.scan().plan_files()}
    assert [f["partition"] for f in calve.rows("files", "db.t", "--filter", "id = 5")] == [
        "kind=k1"
    ]
    history = [(s["snapshot_id"], s["total_records"]) for s in calve.rows("history", "db.t")]
    assert history == [(str(s.snapshot_id), 3 * s.sequence_number) for s in table.snapshots()]
    described = {row["name"]: row["value"] for row in calve.rows("describe", "db.t")}
    assert (described["partitioned by"], described["records"]) == ("kind", "6")


def test_ls(calve):
    for name in ("a.x", "a.b.y", "c.z"):
        calve.export("SELECT 1 AS id", "PARTITION BY id", table=name)
    listed = [tuple(row.values()) for row in calve.rows("ls")]
    assert listed == [("a", "x"), ("a.b", "y"), ("c", "z")]
    assert calve.rows("ls", "c") == [{"namespace": "c", "table": "z"}]
    calve.refuses("ls", "nowhere", saying=["nowhere"])


@pytest.mark.parametrize("rows", [0, 20])
def test_binary_formats_hold_every_type(calve, duck, rows):
    query = query_of(PRIMITIVES | NESTED, rows)
    calve.export(query)
    calve.run("scan", "db.t", "-o", "out.parquet")
    calve.run("scan", "db.t", "-o", "out.arrow")
    for actual in (
        pq.read_table(calve.directory / "out.parquet"),
        pq.read_table(io.BytesIO(calve.run("scan", "db.t", "--format", "parquet"))),
        pa.ipc.open_file(calve.directory / "out.arrow").read_all(),
    ):
        assert differences(actual, duck.sql(query).to_arrow_table()) == []


def test_text_formats_keep_awkward_values(calve):
    texts = ["a,b", 'say "hi"', "two\nlines\r", " é🐮\\\t\x01", "", None]
    numbers = [0.1, 1e300, 5e-324, -2.5, 1 / 3, None]
    source = pa.table({"id": [2**63 - 1 - i for i in range(6)], "text": texts, "x": numbers})
    pq.write_table(source, calve.directory / "in.parquet")
    calve.export("FROM 'in.parquet'")
    for name in ("out.jsonl", "out.csv"):
        assert calve.run("scan", "db.t", "-o", name) == b""
    lines = (calve.directory / "out.jsonl").read_bytes().splitlines()
    assert [json.loads(line) for line in lines] == source.to_pylist()
    content = (calve.directory / "out.csv").read_bytes()
    assert [row["text"] for row in read_csv(content)] == [text or "" for text in texts]
    assert [float(row["x"]) for row in read_csv(content)[:5]] == numbers[:5]
    assert b',"",' in content


def test_filter_select_and_limit(calve, orders):
    assert calve.ids("--filter", "kind = 'k1' AND id > 1.5") == [3, 5]
    rows = calve.rows("scan", "db.t", "--select", "kind,id", "--filter", "id >= 2", "--limit", 3)
    assert [list(row) for row in rows] == [["kind", "id"]] * 3
    assert min(row["id"] for row in rows) >= 2
    assert calve.run("scan", "db.t", "--limit", 0, "--format", "csv") == b"id,kind\n"


def test_time_travel(calve, orders):
    first = orders[0]
    committed_at = calve.rows("history", "db.t")[0]["committed_at"]
    metadata = calve.metadata()
    metadata["refs"]["audit"] = {"snapshot-id": first["snapshot-id"], "type": "tag"}
    calve.metadata_file().write_text(json.dumps(metadata))
    for moment in [
        ("--snapshot", first["snapshot-id"]),
        ("--as-of", committed_at),
        ("--as-of", first["timestamp-ms"]),
        ("--ref", "audit"),
    ]:
        assert calve.ids(*moment) == [0, 1, 2]
    assert calve.ids("--ref", "main") == calve.ids("--as-of", "2999-01-01") == [*range(6)]
    assert calve.ids(table="warehouse/db/t/metadata/v1.metadata.json") == [0, 1, 2]


def test_locations_and_moved_tables(calve, orders):
    for location in ("warehouse/db/t", f"{calve.location()}/", f"file://{calve.location()}"):
        assert calve.ids(table=location) == [*range(6)]
    shutil.move(calve.location(), calve.directory / "copy")
    calve.refuses("scan", "./copy", saying=["--moved"])
    assert calve.ids("--moved", table="./copy") == [*range(6)]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["db.tt"], 1, ["'db.t'"]),
        (["./nowhere"], 1, ["nowhere"]),
        (["db.t", "--select", "kinds"], 1, ["'kind'"]),
        (["db.t", "--filter", "kinds = 'a'"], 1, ["'kind'"]),
        (["db.t", "--filter", "id = 1 AND )"], 1, ["line 1, column"]),
        (["db.t", "--filter", "id = 'x'"], 1, ["'id'"]),
        (["db.t", "--snapshot", "7"], 1, ["7"]),
        (["db.t", "--ref", "mian"], 1, ["'main'"]),
        (["db.t", "--as-of", "1999-01-01"], 1, ["1999"]),
        (["db.t", "-o", "no/such/directory.csv"], 1, ["no/such"]),
        (["db.t", "--as-of", "yesterday"], 2, ["--as-of"]),
        (["db.t", "--limit", "-1"], 2, ["--limit"]),
        (["db.t", "--format", "xml"], 2, ["xml"]),
        (["db.t", "--snapshot", "1", "--ref", "main"], 2, ["--ref"]),
        ([], 2, ["TABLE"]),
    ],
)
def test_mistakes_are_named(calve, orders, arguments, status, words):
    calve.refuses("scan", *arguments, status=status, saying=words)


@pytest.mark.parametrize("victim", ["*.parquet", "*.manifest.avro", "*list.avro", "*.json"])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "zeroed"])
def test_a_damaged_file_is_named(calve, victim, damage):
    calve.export("SELECT range AS id FROM range(1000)", "PARTITION BY bucket(2, id)")
    table = calve.metadata_file()
    path = max(calve.location().rglob(victim))
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        kept = content[: len(content) // 2]
        zeroed = kept + bytes(len(content) - len(kept) - 8) + content[-8:]
        path.write_bytes({"empty": b"", "cut": kept, "zeroed": zeroed}[damage])
    calve.refuses("scan", table, "-o", "out.csv", saying=[path.name])
    assert not (calve.directory / "out.csv").exists()
    if path != table:
        calve.refuses("sql", "SELECT sum(id) FROM db.t", saying=[path.name])


@pytest.mark.parametrize("form", ["table", "csv", "jsonl"])
def test_a_closed_pipe_ends_the_command_quietly(calve, form):
    calve.export("SELECT range AS id FROM range(500000)")
    for command in (["scan", "db.t"], ["sql", "FROM range(100000000000)"]):
        with calve.start(*command, "--format", form) as process:
            try:
                assert process.stdout.readline()
                process.stdout.close()
                assert process.wait(PATIENCE_SECONDS) in (0, -signal.SIGPIPE)
                assert process.stderr.read() == b""
            finally:
                process.kill()


def test_output_that_cannot_be_written_is_a_failure(calve, orders):
    with open("/dev/full", "wb") as full, calve.start("scan", "db.t", stdout=full) as process:
        assert b"space" in process.stderr.read()
    assert process.returncode in (1, 75)


def test_a_replaced_file_keeps_its_link_and_its_permissions(calve):
    calve.export("SELECT 1 AS id")
    link, file = calve.directory / "latest.csv", calve.directory / "old.csv"
    file.write_text("old")
    file.chmod(0o600)
    link.symlink_to(file)
    calve.run("scan", "db.t", "-o", link)
    calve.data_files()[0].unlink()
    calve.refuses("scan", "db.t", "-o", link)
    assert link.is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("id\n1\n", 0o600)


def test_a_number_that_only_looks_like_a_time_is_refused(calve):
    calve.export("SELECT 1 AS id, DATE '2026-03-14' AS day, TIMESTAMP '2026-03-14' AS ts")
    counts = [2025, 20260101, 20260314120000, *(1773520200 * 10**digits for digits in (0, 3, 9))]
    days = ("day > 2025", "day BETWEEN 1999 AND 30000", "day < 202603", "day < 20260101")
    for mistake in (*days, *(f"ts > {count}" for count in counts)):
        calve.refuses("delete", "db.t", "--filter", mistake, saying=["with text"])
    assert calve.ids("--filter", "day = 20526 AND ts = 1773446400000000") == [1]


def test_a_column_with_a_reserved_name_hides_the_metadata_column(calve):
    calve.export("SELECT range AS id, 1 - range AS _pos FROM range(2)")
    assert calve.ids("--filter", "_pos = 0") == [1]
    calve.run("delete", "db.t", "--filter", "_pos = 0")
    assert calve.ids() == [0]


def test_describe_hides_secret_properties(calve):
    calve.export("SELECT 1 AS id")
    calve.run("alter", "db.t", "--property", "s3.secret-access-key=hush", "--property", "owner=ana")
    shown = {row["name"]: row["value"] for row in calve.rows("describe", "db.t")}
    assert (shown["s3.secret-access-key"], shown["owner"]) == ("(hidden)", "ana")


def test_a_limit_stops_early(calve):
    calve.export("SELECT range AS id FROM range(50)", "PARTITION BY id")
    Path(calve.rows("files", "db.t")[-1]["file_path"]).unlink()
    assert len(calve.ids("--limit", 2)) == 2
    assert len(calve.rows("sql", "FROM db.t LIMIT 2")) == 2


def test_what_is_not_supported_is_refused_by_name_when_needed(calve):
    calve.export("SELECT 1 AS id, 'x' AS odd", formatVersion=3)
    metadata = calve.metadata()
    for kind in ("tensor", "interval(3)"):
        metadata["schemas"][0]["fields"][1]["type"] = kind
        calve.metadata_file().write_text(json.dumps(metadata))
        calve.refuses("scan", "db.t", saying=["'odd'", kind])
        calve.refuses("sql", "SELECT odd FROM db.t", saying=["'odd'", kind])
        assert calve.ids() == [1]
        assert calve.rows("sql", "SELECT id FROM db.t") == [{"id": 1}]
    calve.metadata_file().write_text(json.dumps(metadata | {"format-version": 9}))
    calve.refuses("scan", "db.t", saying=["version 9"])
