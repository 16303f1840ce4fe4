"""Java's reference server plans the scans, and calve may read no manifest."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest
from calve import exceptions
from services.front.profiles import edited
from services.front.replies import json_reply
from services.http_proxy import answer
from support.appends import append
from support.changes import STYLES

pytestmark = pytest.mark.jvm

COLUMNS = {
    "n": [None, -1, 0, 7],
    "text": [None, "", "a", "é b", "\U0001f600"],
    "day": [None, date(1969, 12, 31), date(2026, 3, 1)],
    "at": [None, datetime(1969, 12, 31, 23, tzinfo=UTC), datetime(2026, 3, 1, 1, 2, 3, 4, UTC)],
    "price": [None, Decimal("-1.50"), Decimal("0.00"), Decimal("10.25")],
    "real": [None, -0.0, 1.5, float("inf")],
    "flag": [None, True, False],
}


def insist_on_planning(hosted):
    def insist(document):
        document.setdefault("config", {})["scan-planning-mode"] = "server"
        return document

    def is_load(request):
        return request.method == "GET" and request.path.endswith("/tables/t")

    hosted.proxy.on(is_load, lambda request, forward: edited(forward(request), insist))
    hosted.bucket.proxy.on(lambda request: request.path.endswith(".avro"), answer(403))
    return hosted.catalog().load_table("db.t")


def change_plans(hosted, edit):
    hosted.proxy.on(is_plan, lambda request, forward: edited(forward(request), edit))


def is_plan(request):
    return request.path.endswith("/plan")


def ids(scan):
    return sorted(scan.to_arrow()["id"].to_pylist())


def random_filter(random, depth=2):
    if depth and random.random() < 0.6:
        left, right = (random_filter(random, depth - 1) for _ in range(2))
        return f"{random.choice(['', 'NOT '])}({left} {random.choice(['AND', 'OR'])} {right})"
    column = random.choice(list(COLUMNS))
    values = [
        str(each).lower() if column in ("n", "price", "flag") else f"'{each}'"
        for each in COLUMNS[column][1:]
    ]
    test = random.choice(
        ["=", "!=", "<", "<=", ">", ">=", "IN", "NOT IN", "IS NULL", "IS NOT NULL"]
    )
    if column == "text" and random.random() < 0.3:
        return f"text {random.choice(['', 'NOT '])}LIKE 'é%'"
    if "NULL" in test:
        return f'"{column}" {test}'
    value = f"({', '.join(random.sample(values, 2))})" if "IN" in test else random.choice(values)
    return f'"{column}" {test} {value}'


@pytest.mark.parametrize(
    "terms", ["n, text", 'day, hour("at"), flag', 'price, real, day("at")', 'bucket(2, text), "at"']
)
def test_filters_choose_the_same_rows_as_without_the_server(calve, hosted, terms):
    random = Random(terms)
    rows = {name: random.choices(values, k=40) for name, values in COLUMNS.items()}
    rows = pa.table(rows | {"id": range(40)})
    hosted.catalog().create_namespace("db")
    hosted.catalog().create_table("db.t", rows.schema)
    calve.run("alter", "db.t", "--partition-by", terms)
    own = hosted.catalog().load_table("db.t")
    own.append(rows)
    expected = {each: ids(own.scan(each)) for each in (random_filter(random) for _ in range(30))}
    table = insist_on_planning(hosted)
    assert table.scan().to_arrow().sort_by("id").equals(rows.cast(own.schema().as_arrow()))
    assert {each: ids(table.scan(each)) for each in expected} == expected
    plans = [json.loads(request.reply.body) for request in hosted.proxy.seen(is_plan)]
    assert len({len(plan.get("file-scan-tasks", [])) for plan in plans}) > 2, "the server prunes"


@pytest.mark.parametrize("style", STYLES)
def test_deletes_history_and_sql(calve, hosted, style):
    hosted.catalog().create_namespace("db")
    own = hosted.catalog().create_table(
        "db.t", pa.schema({"id": pa.int64()}), properties=STYLES[style]
    )
    own.append(pa.table({"id": range(6)}))
    first = own.current_snapshot().snapshot_id
    own.delete("id IN (1, 4)")
    own.update_schema().rename_column("id", "key").commit()
    table = insist_on_planning(hosted)
    assert calve.rows("sql", "SELECT sum(key)::INT AS n FROM db.t WHERE key > 1") == [{"n": 10}]
    assert table.scan().count() == 4
    assert calve.ids("--snapshot", first, "--filter", "id > 2") == [3, 4, 5]
    calve.refuses("scan", "db.t", "--since", first, saying=["plans the scans"])


def test_a_plan_in_parts_is_fetched_whole_or_cancelled(calve, hosted):
    calve.export("SELECT range AS id FROM range(350)", "PARTITION BY id")
    table = insist_on_planning(hosted)
    assert ids(table.scan()) == list(range(350))
    assert len(hosted.proxy.seen(lambda request: request.path.endswith("/tasks"))) == 3
    assert not hosted.proxy.seen(lambda request: request.method == "DELETE")
    assert len(calve.ids("--limit", 1)) == 1
    assert len(hosted.proxy.seen(lambda request: request.method == "DELETE")) == 1


def test_a_submitted_plan_is_waited_for(calve, hosted):
    calve.export("SELECT 1 AS id")
    table, submitted, plans = (
        insist_on_planning(hosted),
        {"status": "submitted", "plan-id": "p"},
        [],
    )
    change_plans(hosted, lambda plan: plans.append(plan) or submitted)

    def is_poll(request):
        return request.path.endswith("/plan/p")

    hosted.proxy.on(is_poll, lambda *_: json_reply(submitted), times=2)
    hosted.proxy.on(is_poll, lambda *_: json_reply(plans[0]), times=1)
    assert ids(table.scan()) == [1]
    failed = {"status": "failed", "error": {"message": "Out of memory"}}
    hosted.proxy.on(is_poll, lambda *_: json_reply(failed))
    with pytest.raises(exceptions.CalveError, match="Out of memory"):
        ids(table.scan())


def test_the_servers_own_filter_and_credentials_apply(calve, hosted):
    def restrict(plan):
        hidden = {"type": "in", "term": "id", "values": [2, 3]}
        for task in plan["file-scan-tasks"]:
            task["residual-filter"] = {"type": "not", "child": hidden}
        return plan | hosted.vendor.vend(hosted.peer.load_table("db.t").location())

    calve.export("SELECT range AS id FROM range(6)")
    hosted.front.vend = lambda _: {"config": hosted.vendor.address}
    table = insist_on_planning(hosted)
    change_plans(hosted, restrict)
    assert (ids(table.scan("id > 0")), table.scan().count()) == ([1, 4, 5], 4)
    assert calve.rows("sql", "SELECT count(*) AS n FROM db.t") == [{"n": 4}]


def test_it_takes_writes_where_the_manifests_can_be_read(calve, hosted):
    hosted.front.config = {"defaults": {"scan-planning-mode": "server"}}
    for number in range(3):
        append(calve, [{"id": number}])
    calve.run("delete", "db.t", "--filter", "id = 1")
    assert calve.ids() == hosted.peer_ids() == [0, 2]
    assert hosted.proxy.seen(is_plan)
