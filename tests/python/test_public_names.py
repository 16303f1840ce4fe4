"""Each public name is a promise, so there are PyIceberg's and only a few more."""

import importlib
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "python"
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if path.stem == "__init__" or not path.stem.startswith("_")
]
OWN = {
    "calve": {"install_as_pyiceberg", "open_table", "sql", "sync"},
    "calve.exceptions": {"CalveError", "InvalidError", "QueryError", "UnsupportedError"},
    "calve.table": {"open_table"},
    "calve.types": {"VariantType"},
}


def public_names(module):
    return set(getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"]))


@pytest.mark.parametrize("name", MODULES)
def test_a_module_offers_what_pyiceberg_has_there(name):
    theirs = importlib.import_module(name.replace("calve", "pyiceberg"))
    offered = public_names(importlib.import_module(name))
    assert offered - set(vars(theirs)) == OWN.get(name, set())


def test_no_helper_goes_by_a_public_name():
    modules = [importlib.import_module(name) for name in MODULES]
    promised = set().union(*map(public_names, modules))
    reachable = {
        name
        for module in modules
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", "").startswith("calve")
    }
    assert reachable <= promised
