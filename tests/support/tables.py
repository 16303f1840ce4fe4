"""Fixtures for the tests that change tables through the Python package."""

import pytest
from calve.catalog import load_catalog

from support.changes import COLUMNS, STYLES, frame, usual


@pytest.fixture
def catalog(shared_catalog):
    """calve's own view of the SQLite catalog that the command line and PyIceberg use."""
    return load_catalog("default", **shared_catalog.properties)


@pytest.fixture
def create(catalog):
    """Makes a table, with one append for each of the given ranges of ids."""

    def make(*appends, by=None, properties=None, name="db.t", **options):
        table = catalog.create_table(name, COLUMNS, properties=properties or {}, **options)
        if by:
            table.update_spec().add_identity(by).commit()
        for ids in appends:
            table.append(frame(usual(ids)))
        return table

    return make


@pytest.fixture(params=STYLES)
def style(request):
    """The properties for one way to take rows out of files."""
    return STYLES[request.param]
