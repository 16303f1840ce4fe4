"""Checks that each folder under src/ includes only its own headers and those of lower layers."""

import re
import sys
from pathlib import Path

LAYERS = [
    {"calve"},
    {"base"},
    {"format", "net", "db"},
    {"expr", "storage"},
    {"columns"},
    {"parquet"},
    {"catalog", "files"},
    {"table/define"},
    {"table/read"},
    {"table/commit"},
    {"table/write"},
    {"input", "inspect", "maintain", "distribute", "console"},
    {"sql", "ingest", "server"},
    {"sync"},
    {"api"},
    {"cli"},
]
RANKS = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}


def folder_of(path: str) -> str:
    return next(folder for folder in RANKS if path.startswith(f"{folder}/"))


def violations(source: Path) -> list[str]:
    found = []
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cc")]):
        own = folder_of(path.relative_to(source).as_posix())
        for other in map(folder_of, re.findall(r'^#include "(.+)"', path.read_text(), re.M)):
            if other != own and RANKS[other] >= RANKS[own]:
                found.append(f"{path}: {own} may not include {other}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("src"))) or 0)
