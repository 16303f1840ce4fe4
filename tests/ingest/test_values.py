"""With default settings, nothing that a sensor sends is lost."""

import json

from support.appends import types


def rejected(calve):
    return [json.loads(row["payload"]) for row in calve.rows("scan", "db.t_rejects")]


def test_an_inferred_table_follows_its_rows(ingest, calve):
    ingest.start().commit({"id": 1, "v": 21})
    ingest.commit({"id": 2, "v": 21.5, "unit": "C"})
    assert calve.pyiceberg().scan().to_arrow().sort_by("id").to_pylist() == [
        {"id": 1, "v": 21, "unit": None},
        {"id": 2, "v": 21.5, "unit": "C"},
    ]
    assert ingest.health()["rejectedRows"] == ingest.metric("rows_rejected_total") == 0
    ingest.commit({"id": 3, "v": "n/a"})
    assert rejected(calve) == [{"id": 3, "v": "n/a"}]
    assert ingest.health()["rejectedRows"] == ingest.metric("rows_rejected_total") == 1


def test_declared_columns_and_evolve_false_keep_new_fields_as_rejects(ingest, calve):
    for route in ({"columns": "id long"}, {"evolve": False, "table": "db.u"}):
        ingest.start(**route).commit({"id": 1})
        assert ingest.commit({"id": 2, "new": 1})["ignoredFields"] == ["new"]
    assert types(calve) == types(calve, "db.u") == {"id": "long"}
    assert rejected(calve) == [{"id": 2, "new": 1}]


def test_keys_that_are_data_do_not_become_columns(ingest, calve):
    ingest.start().commit({"id": 1})
    row = {"id": 2} | {f"key {n}": n for n in range(1500)}
    ingest.commit(row)
    assert (types(calve), rejected(calve)) == ({"id": "long"}, [row])
