"""A script reads a vendor's read-only catalog, knowing only its address and a client secret."""

from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from calve import exceptions
from calve.expressions import And, GreaterThanOrEqual, NotEqualTo
from support.appends import attempt
from support.command import export_statement

pytestmark = pytest.mark.jvm

ROWS = """SELECT range AS id, 'herd ' || range AS name, range AS pos, range % 3 = 0 AS _gone,
                 TIMESTAMP '2023-12-01' + to_days(range) AS born, born::TIMESTAMPTZ AS _synced
          FROM range(300)"""
NEW_YEAR = "2024-01-01T00:00:00+00:00"


@pytest.fixture
def catalog(calve, hosted):
    calve.environment["TZ"] = "UTC"
    calve.export(ROWS, "PARTITION BY month(_synced)", table="farm.herds")
    hosted.front.is_read_only, hosted.tokens.scopes = True, {"PRINCIPAL_ROLE:ALL"}
    hosted.use(calve, scope="PRINCIPAL_ROLE:ALL")
    hosted.vendor.guard()
    return hosted.catalog(scope="PRINCIPAL_ROLE:ALL")


def test_exploring(catalog, hosted):
    assert catalog.list_namespaces() == [("farm",)]
    assert catalog.list_tables("farm") == [("farm", "herds")]
    table = catalog.load_table("farm.herds")
    assert str(table.schema()) == str(hosted.peer.load_table("farm.herds").schema())
    [row] = table.scan(row_filter="id = 31").to_arrow().to_pylist()
    assert row["#pos"] == 31
    assert (row["born"], row["_synced"]) == (datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC))


def test_filters_columns_and_limits(catalog):
    table = catalog.load_table("farm.herds")
    assert table.scan(limit=100).to_pandas().shape == (100, 6)
    assert table.scan(limit=100).to_arrow().shape == (100, 6)
    later = table.scan(row_filter=f"_synced > '{NEW_YEAR}'").to_pandas()
    assert sorted(later["id"]) == list(range(32, 300))
    kept = And(GreaterThanOrEqual("_synced", NEW_YEAR), NotEqualTo("_gone", True))
    assert sorted(table.scan(kept).to_pandas()["id"]) == [n for n in range(31, 300) if n % 3]
    for row_filter in (f"_synced > '{NEW_YEAR}'", kept):
        first = table.scan(row_filter=row_filter, limit=100).to_pandas()
        assert (len(set(first["id"])), min(first["id"]) >= 31) == (100, True)
    some = table.scan(selected_fields=("id", "name", "_synced"), limit=100).to_pandas()
    assert isinstance(some, pd.DataFrame)
    assert (list(some.columns), len(some)) == (["id", "name", "_synced"], 100)


def test_other_outputs(catalog):
    table = catalog.load_table("farm.herds")
    assert sum(len(batch) for batch in table.scan().to_arrow_batch_reader()) == 300
    connection = table.scan().to_duckdb(table_name="mine")
    assert connection.sql("SELECT count(*), max(id) FROM mine").fetchall() == [(300, 299)]
    frame = table.scan().to_polars()
    assert isinstance(frame, pl.DataFrame)
    assert sorted(frame["id"]) == list(range(300))


def test_rays_workers_use_and_renew_vended_credentials(catalog, hosted, local_ray):
    dataset = catalog.load_table("farm.herds").scan().to_ray()
    assert sorted(row["id"] for row in dataset.take_all()) == list(range(300))
    hosted.vendor.revoke_all()
    assert sorted(row["id"] for row in dataset.take_all()) == list(range(300))


def test_every_change_is_refused_as_read_only(calve, catalog, hosted):
    table, rows = catalog.load_table("farm.herds"), pa.table({"id": [1]})
    changes = [
        lambda: catalog.create_namespace("mine"),
        lambda: catalog.create_table("farm.mine", rows.schema),
        lambda: catalog.rename_table("farm.herds", "farm.mine"),
        lambda: catalog.drop_table("farm.herds"),
        lambda: table.append(rows),
        lambda: table.overwrite(rows),
    ]
    for change in changes:
        with pytest.raises(exceptions.ForbiddenError, match="read-only"):
            change()
    calve.refuses("sql", export_statement("SELECT 1 AS id"), saying=["read-only"])
    done, reply = attempt(calve, [{"id": 1}], table="farm.herds")
    assert (done.returncode, reply["error"]["retryable"]) == (1, False)
    assert "read-only" in reply["error"]["message"]
    assert hosted.peer_ids("farm.herds") == list(range(300))


def test_a_rotated_secret_fails_until_it_is_updated(catalog, hosted):
    assert catalog.list_namespaces() == [("farm",)]
    hosted.tokens.client_secret = "rotated"
    hosted.tokens.expire_all()
    for call in (catalog.list_namespaces, lambda: hosted.catalog(scope="PRINCIPAL_ROLE:ALL")):
        with pytest.raises(exceptions.OAuthError, match=r"(?i)update.*credential") as caught:
            call()
        assert "oauth secret" not in str(caught.value)
    updated = hosted.catalog(scope="PRINCIPAL_ROLE:ALL", credential=hosted.tokens.credential)
    assert updated.load_table("farm.herds").scan().count() == 300
