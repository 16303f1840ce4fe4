"""A sync works in every catalog."""

from support.syncing import counted_arrow


def test_a_copy_a_comparison_and_the_log(lake, postgres, mirrors):
    # The catalog may be in the test's database, so the source is another.
    source = mirrors.database = postgres.new_database()
    mirrors.source, mirrors.namespace = source.uri, lake.namespace
    source.execute("""CREATE TABLE t (id int PRIMARY KEY, v text); COMMENT ON TABLE t IS 'Rows';
                      INSERT INTO t SELECT generate_series(1, 40)""")
    for step, way in enumerate([[], [], ["--cdc"], ["--cdc"], ["--cdc"]]):
        source.execute(f"DELETE FROM t WHERE id = {step}; UPDATE t SET v = '{step}' WHERE id = 9")
        mirrors.sync(*way)
        assert "read again" not in mirrors.log
        assert counted_arrow(lake.peer_table().scan().to_arrow()) == mirrors.source_rows()[1]
    source.execute("ALTER TABLE t ADD flag int NOT NULL DEFAULT 1, ALTER v TYPE int USING v::int")
    mirrors.sync("--cdc")
    assert counted_arrow(lake.peer_table().scan().to_arrow()) == mirrors.source_rows()[1]
    mirrors.sync("--remove-slot")
