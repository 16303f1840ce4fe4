import pytest


@pytest.mark.parametrize(
    "key",
    [
        "hash(range)::HUGEINT - 9e18::HUGEINT",
        "if(range % 7 = 0, NULL, hash(range) % 1000)::BIGINT",
        "'a prefix of over sixteen bytes ' || hash(range) % 5000",
        "if(range = 5, 1e300, hash(range) % 100 / -7)",
    ],
)
def test_rows_that_are_sorted_in_buckets_keep_the_order_of_a_stable_sort(calve, key):
    calve.export(f"SELECT {key} AS k, range AS id FROM range(70_000)", "ORDER BY k NULLS LAST")
    rows = [tuple(row.values()) for row in calve.scan().to_pylist()]
    assert rows == sorted(rows, key=lambda row: (row[0] is None, row[0] or 0, row[1]))
    assert sorted(row[1] for row in rows) == list(range(70_000))
