"""Writes files as people do, and loads them."""

from support.appends import types
from support.command import export_statement


def save(calve, name, content):
    path = calve.directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(calve, query, table="db.t", **parameters):
    """The table after an export, as PyIceberg reads it. A warning is allowed."""
    done = calve.attempt("sql", export_statement(query, table=table, **parameters))
    assert done.returncode == 0, done.stderr
    return calve.pyiceberg(table).scan().to_arrow()


def load_csv(calve, content, options="", **parameters):
    save(calve, "in.csv", content)
    query = f"FROM read_csv('in.csv', {options})" if options else "FROM 'in.csv'"
    return load(calve, query, **parameters)


def column_of(calve, name="v", table="db.t"):
    """Its type, and its values as a scan prints them."""
    return types(calve, table)[name], [row[name] for row in calve.rows("scan", table)]


def refuses_load(calve, query, *words, **parameters):
    return calve.refuses("sql", export_statement(query, **parameters), saying=words)
