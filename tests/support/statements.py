"""Random statements on a table `db.t` of COLUMNS, and a plain DuckDB table as their model."""

import duckdb
import pyarrow as pa

from support.changes import tuples

DEFINITION = "(id BIGINT, kind VARCHAR, n INTEGER)"


def model_table():
    model = duckdb.connect()
    model.execute(f"CREATE SCHEMA db; CREATE TABLE db.t {DEFINITION}")
    return model


def rows_of(model, query="FROM db.t"):
    return tuples(model.execute(query).to_arrow_table())


def random_source(random):
    """A query whose ids are distinct."""
    first, count, k = random.randrange(60), random.randrange(25), random.randrange(1, 9)
    return (
        f"SELECT range AS id, ['a', 'b', 'c', NULL][1 + range * {k} % 4] AS kind, "
        f"nullif(range * {k} % 11, 5)::INTEGER AS n FROM range({first}, {first + count})"
    )


def random_condition(random, depth=1):
    number, kind = random.randrange(70), random.choice("abc")
    simple = [
        f"t.id {random.choice(['=', '<', '>=', '<>'])} {number}",
        f"t.id BETWEEN {number} AND {number + 9}",
        f"t.id IN ({number}, 3, 17, NULL)",
        f"t.id % {random.randrange(2, 6)} = 1",
        f"t.kind {random.choice(['=', '<>', '>', 'IS DISTINCT FROM'])} '{kind}'",
        f"t.kind LIKE '{kind}%'",
        f"t.{random.choice(['kind', 'n'])} IS {random.choice(['', 'NOT '])}NULL",
        f"t.n {random.choice(['>', '<>'])} {number % 11}",
        f"t.id {random.choice(['', 'NOT '])}IN (SELECT n FROM ({random_source(random)}))",
        "t.n < (SELECT avg(n) FROM db.t)",
        "EXISTS (FROM db.t o WHERE o.id = t.id + 1 AND o.kind = t.kind)",
    ]
    if depth == 0 or random.random() < 0.6:
        return random.choice(simple)
    left, right = (random_condition(random, depth - 1) for _ in range(2))
    return random.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])


def random_merge(random):
    def some(*choices):
        return random.choice(choices)

    clauses = [
        f"WHEN MATCHED AND s.n > t.n THEN {some('DELETE', 'DO NOTHING', 'UPDATE SET n = s.n')}",
        f"WHEN MATCHED THEN {some('DELETE', 'UPDATE', 'UPDATE SET kind = s.kind, n = t.n + 1')}",
        f"WHEN NOT MATCHED AND s.n < 4 THEN {some('DO NOTHING', 'INSERT (id) VALUES (s.id)')}",
        f"WHEN NOT MATCHED THEN {some('INSERT', 'INSERT BY NAME', 'INSERT (n) VALUES (s.n)')}",
        f"WHEN NOT MATCHED BY SOURCE AND t.n = 3 THEN {some('DELETE', 'UPDATE SET n = 0')}",
    ]
    chosen = [clause for clause in clauses if random.random() < 0.6] or clauses[1:2]
    return f"MERGE INTO db.t USING ({random_source(random)}) s ON t.id = s.id {' '.join(chosen)}"


def random_statement(random):
    source, condition = random_source(random), random_condition(random)
    change = random.choice(["n = n + 1", "kind = 'c', n = NULL", "id = id + 7", "kind = NULL"])
    statements = {
        f"INSERT INTO db.t {source}": 4,
        f"INSERT INTO db.t BY NAME SELECT n, id FROM ({source})": 1,
        f"INSERT INTO db.t SELECT id + 5, kind, n FROM db.t WHERE {condition} AND id < 20": 1,
        f"UPDATE db.t SET {change} WHERE {condition}": 4,
        f"UPDATE db.t SET n = s.n FROM ({source}) s WHERE t.id = s.id AND {condition}": 2,
        f"DELETE FROM db.t WHERE {condition}": 3,
        f"DELETE FROM db.t USING ({source}) s WHERE t.n = s.n AND t.kind = s.kind": 1,
        random_merge(random): 4,
        "TRUNCATE db.t": 0.2,
    }
    return random.choices(list(statements), list(statements.values()))[0]


def random_query(random):
    column, direction = random.choice(["id", "kind", "n"]), random.choice(["ASC", "DESC"])
    where = random.choice(["", f"WHERE {random_condition(random)}"])
    order = f"{column} {direction} NULLS {random.choice(['FIRST', 'LAST'])}, id, kind, n"
    return random.choice(
        [
            f"FROM db.t {where}",
            f"SELECT count(*) FROM db.t {where}",
            f"SELECT min({column}), max({column}) FROM db.t {where}",
            f"FROM db.t {where} ORDER BY {order} LIMIT 4 OFFSET {random.randrange(3)}",
            f"SELECT kind, count(*), max(n) FROM db.t {where} GROUP BY kind",
            f"SELECT t.* FROM db.t JOIN ({random_source(random)}) s USING ({column}) {where}",
        ]
    )


def rival_frame(run):
    """A dataframe that, when a statement first reads it, lets a rival commit."""

    def batches():
        run()
        yield pa.record_batch({"done": [True]})

    return pa.RecordBatchReader.from_batches(pa.schema({"done": pa.bool_()}), batches())
