"""What a Jupyter kernel shows."""

import pytest
from jupyter_client.manager import run_kernel

SETUP = """
import time, pyarrow as pa
from calve.catalog import load_catalog
catalog = load_catalog("lake", **{settings!r})
rows = pa.table({{"<script>": [1, 2]}})
table = catalog.create_table("shop.<b>", rows.schema)
table.update_schema().update_column("<script>", doc="<img src=x>").commit()

def slowly():
    for _ in range(20):
        time.sleep(0.1)
        yield from rows.to_batches()
"""


@pytest.fixture
def show(catalog, settings, tmp_path, monkeypatch):
    """Runs a cell, and returns all that it displays."""
    monkeypatch.setenv("HOME", str(tmp_path))
    with run_kernel() as kernel:

        def run(cell):
            messages = []
            reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=60)
            assert reply["content"]["status"] == "ok", reply["content"]
            return [each["content"]["data"] for each in messages if "data" in each["content"]]

        run(SETUP.format(settings=settings))
        yield run


def test_a_notebook_shows_escaped_html_and_progress(show):
    for cell in "table", "table.schema()":
        [shown] = show(cell)
        html = shown["text/html"]
        assert "&lt;script&gt;" in html
        assert "&lt;img src=x&gt;" in html
        assert not any(tag in html for tag in ("<script", "<img", "<b>"))
    cell = "table.append(pa.RecordBatchReader.from_batches(rows.schema, slowly()))"
    *during, after = (each["text/plain"] for each in show(cell))
    assert during
    assert all(line.startswith("Writing: ") for line in during)
    assert after == ""
