"""Replies in the REST protocol's shape."""

import json
from typing import Any

from ..http_proxy import Reply


def json_reply(document: Any, status: int = 200) -> Reply:
    return Reply(status, json.dumps(document).encode(), {"Content-Type": "application/json"})


def error_reply(status: int, kind: str, message: str) -> Reply:
    return json_reply({"error": {"message": message, "type": kind, "code": status}}, status)
