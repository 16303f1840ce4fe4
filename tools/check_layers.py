"""Checks that each folder under src/ includes only folders of lower layers."""

import re
import sys
from pathlib import Path

LAYERS = [
    {"calve"},
    {"base"},
    {"format", "net"},
    {"expr"},
    {"storage"},
    {"catalog", "data"},
    {"table", "source"},
    {"rows", "maintain"},
    {"input"},
    {"sql", "server", "ingest"},
    {"api"},
    {"cli"},
]
RANKS = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}


def violations(source: Path) -> list[str]:
    found = []
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cc")]):
        own = path.relative_to(source).parts[0]
        for other in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            if other != own and RANKS[other] >= RANKS[own]:
                found.append(f"{path}: {own} may not include {other}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("src"))) or 0)
