"""Seeded changes to a small PostgreSQL database, of rows and of definitions."""

TABLES = ["keyed", "paired", "whole", "bare", "parted"]
# Random text this long is stored out of line, and left out of the log while it does not change.
LARGE = "(SELECT string_agg(md5(n::text || {}), '') FROM generate_series(1, 120) n)"


def create_tables(mirrors):
    mirrors.database.execute("""
        CREATE TABLE keyed (id int PRIMARY KEY, n int NOT NULL, body text, amount numeric);
        CREATE TABLE paired (tag text DEFAULT 'x', id int, n int, body text, amount numeric,
                             PRIMARY KEY (tag, id));
        CREATE TABLE whole (id int, n int, body text, amount numeric);
        ALTER TABLE whole REPLICA IDENTITY FULL;
        CREATE TABLE bare (id int, n int, body text, amount numeric);
        CREATE TABLE parted (id int PRIMARY KEY, n int, body text, amount numeric)
            PARTITION BY HASH (id);
        CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE parted_1 (amount numeric, body text, n int, id int PRIMARY KEY);
        ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);""")


def row_change(random):
    table, id_, n = random.choice(TABLES), random.randrange(60), random.randrange(3)
    body = random.choice(["NULL", "''", "'é\\'", LARGE.format(n), LARGE.format(n)])
    some = random.choice([f"id = {id_}", f"id % 7 = {n}", f"id BETWEEN {id_} AND {id_ + 9}"])
    insert = f"""INSERT INTO {table} (id, n, body, amount) SELECT i, {n}, {body}, i / 4.0
                 FROM generate_series({id_}, {id_ + random.randrange(12)}) i
                 ON CONFLICT DO NOTHING"""
    free = f"NOT EXISTS (SELECT FROM {table} o WHERE o.id = {table}.id + 61)"
    return random.choice(
        [
            insert,
            insert,
            f"UPDATE {table} SET n = n + 1 WHERE {some}",
            f"UPDATE {table} SET body = {body} WHERE {some}",
            f"UPDATE {table} SET id = id + 61 WHERE {some} AND {free}",
            f"DELETE FROM {table} WHERE {some}",
        ]
    )


def transaction(random):
    changes = [row_change(random) for _ in range(random.randint(1, 6))]
    undone = f"SAVEPOINT s; {row_change(random)}; ROLLBACK TO s"
    return f"BEGIN; {'; '.join(changes)}; {undone}; {random.choice(['COMMIT'] * 9 + ['ROLLBACK'])}"


def definition_change(random):
    table, column = random.choice(TABLES), f"c{random.randrange(3)}"
    return random.choice(
        [
            f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {column} int DEFAULT 7",
            f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {column} text NOT NULL DEFAULT 'a'",
            f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {column} date",
            f"ALTER TABLE {table} DROP COLUMN IF EXISTS {column}",
            f"ALTER TABLE {table} ALTER n TYPE {random.choice(['int', 'bigint', 'numeric(9, 2)'])}",
            f"ALTER TABLE {table} ALTER body TYPE text USING left(body, 3000) || '!'",
            f"UPDATE {table} SET amount = amount / 3 WHERE id % 5 = 0",
            f"TRUNCATE {random.choice([table, 'parted_1'])}",
            f"VACUUM FULL {table}",
        ]
    )


def change_randomly(mirrors, random, count, definitions=0.1):
    for _ in range(count):
        is_definition = random.random() < definitions
        mirrors.database.execute((definition_change if is_definition else transaction)(random))
