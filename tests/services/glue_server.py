"""moto, made to refuse a stale VersionId as Glue does. It runs in the services' environment."""

import sys
import threading

from moto.core.exceptions import JsonRESTError
from moto.glue.responses import GlueResponse
from moto.server import main

one_at_a_time = threading.Lock()
create_table, update_table = GlueResponse.create_table, GlueResponse.update_table


def create_atomically(call):
    with one_at_a_time:
        return create_table(call)


def update_if_current(call):
    given = call.parameters
    with one_at_a_time:
        table = call.glue_backend.get_table(given["DatabaseName"], given["TableInput"]["Name"])
        if given.get("VersionId") not in (None, table.as_dict()["VersionId"]):
            raise JsonRESTError("ConcurrentModificationException", "stale VersionId")
        return update_table(call)


GlueResponse.create_table, GlueResponse.update_table = create_atomically, update_if_current
main(sys.argv[1:])
