import pytest


@pytest.fixture(params=["s3", "gcs", "azure"])
def bucket(request, calve):
    """A bucket in each store, which `calve` uses as its catalog."""
    return request.getfixturevalue(f"{request.param}_bucket").use(calve)
