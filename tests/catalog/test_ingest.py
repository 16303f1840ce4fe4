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
