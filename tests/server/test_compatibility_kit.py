"""Apache's REST Compatibility Kit."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from services.jvm.rest import run_compatibility_kit
from support.served import client_properties

pytestmark = pytest.mark.jvm

# The kit's tables ask for locations there, so that must be the warehouse.
TMP = Path("/tmp")
NAMESPACES = ["a", "ns", "newdb", "ns1", "ns2", "ns_1", "ns_2", "other_ns"]
SKIPPED = {
    # By rck.supports-names-with-dot, which is off unless it is set.
    "testNamespaceWithDot",
    "testTableNameWithDot",
    # By the kit itself, against any server.
    "createAndDropEmptyNamespace",
    "createTableInUniqueLocation",
    "listNamespacesWithEmptyNamespace",
    "listTablesInEmptyNamespace",
    "listViewsInEmptyNamespace",
    "namespacePropertiesOnEmptyNamespace",
    "testDropNamespaceWithNestedNamespace",
    "testListNestedNamespaces",
    "testNamespaceWithSlash",
    "testTableNameWithSlash",
}


@pytest.fixture
def private_tmp(tmp_path):
    """A command under which the test's directory is /tmp, or none if that cannot be had."""
    script = 'mount --bind "$0" /tmp && cd /tmp && exec "$@"'
    for user in ([], ["--map-root-user"]):
        wrapper = ["unshare", *user, "--mount", "sh", "-c", script, tmp_path]
        # The checkout itself may be under /tmp.
        if subprocess.run([*wrapper, "test", "-f", __file__], capture_output=True).returncode == 0:
            yield wrapper
            return
    before = set(TMP.iterdir())
    yield []
    for directory in {TMP / name for name in NAMESPACES} - before:
        shutil.rmtree(directory, ignore_errors=True)


def test_the_kit_passes(serve, tmp_path, private_tmp):
    options = ["--warehouse", f"file:{TMP}", "--name", "kit"]
    server = serve(*options, directory=tmp_path, wrapper=private_tmp).server
    properties = client_properties(server.uri, server.add("kit", "admin")) | {
        "warehouse": "kit",
        "rck.requires-namespace-create": "true",
    }
    result = run_compatibility_kit(tmp_path, properties, wrapper=private_tmp)
    cases = [
        case
        for report in tmp_path.glob("TEST-*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    ]
    failures = {
        case.get("name"): fault.text[:1500]
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    assert failures == {}
    assert result.returncode == 0, result.stderr[-3000:]
    skipped = [case.get("name") for case in cases if case.find("skipped") is not None]
    assert (len(cases), {name.removesuffix("()") for name in skipped}) == (157, SKIPPED)
