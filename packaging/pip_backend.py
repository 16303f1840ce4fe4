"""Lets pip install a checkout, by `make wheel` for the Python that runs pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


class UnsupportedOperation(Exception):
    """The name under which PEP 517 lets a backend decline."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("calve's source is its git repository")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    major, minor = sys.version_info[:2]
    # pip's isolation is meant for this Python, not for those of the build.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.call(["make", "wheel", f"WHEEL_PYTHON={major}.{minor}"], env=environment) != 0:
        sys.exit("calve could not be built; the reason is above")
    abi = "abi3" if minor >= 12 else f"cp{major}{minor}"
    [wheel] = Path("build/packages").glob(f"calve-*-{abi}-*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name
