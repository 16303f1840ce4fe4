from support.ingesting import eventually


def test_the_service_commits_through_a_restart(ingest, lake):
    ingest.use(lake).start().commit({"id": 1})
    ingest.post({"id": 2})
    ingest.stop()
    ingest.restart().commit({"id": 3})
    assert lake.peer_ids() == [1, 2, 3]


def test_the_service_outlasts_a_lost_reply_and_an_outage(ingest, remote_lake):
    lake = remote_lake
    ingest.use(lake).start().commit({"id": 1})
    lake.proxy.lose_reply(lake.commit, then_go_down=True)
    ingest.post({"id": 2})
    eventually(lambda: ingest.metric("failures_total"))
    lake.proxy.heal()
    ingest.drain()
    assert (lake.proxy.lost_replies, lake.peer_ids()) == (1, [1, 2])


def test_a_keyed_route_takes_over_a_placeholder(ingest, calve, lake):
    lake.use(calve)
    calve.export("SELECT '' AS calve_placeholder WHERE false", table=lake.table, writeKey="offsets")
    ingest.use(lake).start(key_columns="id").commit([{"id": 1, "v": 1}, {"id": 2, "v": 1}])
    ingest.commit([{"id": 1, "v": 2}, {"id": 3, "v": 2}])
    rows = lake.peer_table().scan().to_arrow().sort_by("id")
    assert rows.to_pydict() == {"id": [1, 2, 3], "v": [2, 1, 2]}
