"""Runs `calve append` and reads its reply."""

import json


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def attempt(calve, rows, *flags, table="db.t"):
    text = lines(rows) if isinstance(rows, list) else rows
    done = calve.attempt(
        "append", table, *flags, stdin=text.encode() if isinstance(text, str) else text
    )
    return done, json.loads(done.stdout)


def append(calve, rows, *flags, **options):
    done, reply = attempt(calve, rows, *flags, **options)
    assert done.returncode == 0, done.stderr
    return reply["result"]


def refusal(calve, rows, *flags, status=1):
    done, reply = attempt(calve, rows, *flags)
    assert done.returncode == status
    assert set(reply["error"]) == {"kind", "message", "retryable"}
    assert reply["error"]["retryable"] == (status == 75)
    assert reply["_metadata"]["success"] is False
    return reply["error"]["message"]


def types(calve, table="db.t"):
    rows = calve.rows("describe", table)
    return {row["name"]: row["value"] for row in rows if row["section"] == "column"}
