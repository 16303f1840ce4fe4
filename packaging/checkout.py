"""Where the packages are made from, and where they go."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ENV = ROOT / "build/env"
PACKAGES = ROOT / "build/packages"


def installed_packages() -> list[dict[str, Any]]:
    """Returns conda's record of each package that calve is built against."""
    return [json.loads(file.read_text()) for file in sorted(ENV.glob("conda-meta/*.json"))]
