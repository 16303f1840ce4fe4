"""Packs what `make build` has compiled as a conda package."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from bundle import output
from licences import credit_libraries

ROOT = Path(__file__).resolve().parent.parent
ENV = ROOT / "build/env"
CHANNEL = ROOT / "build/packages/conda"


def versions_built_against() -> dict[str, list[str]]:
    records = [json.loads(file.read_text()) for file in ENV.glob("conda-meta/*.json")]
    return {record["name"]: [record["version"]] for record in records}


def main(scratch: Path) -> None:
    variants = scratch / "variants.yaml"
    licences = scratch / "licenses"
    licences.mkdir()
    credit_libraries(set(), ROOT / "build/release", licences)
    version = output(ENV / "bin/calve", "--version").split()[1]
    own = {"calve_version": [version], "licences": [str(licences)]}
    variants.write_text(json.dumps(versions_built_against() | own))
    shutil.rmtree(CHANNEL, ignore_errors=True)
    command = ["rattler-build", "build", "--recipe", f"{ROOT}/packaging/recipe.yaml"]
    command += ["--variant-config", str(variants), "--output-dir", str(scratch / "output")]
    command += ["--channel", "conda-forge", "--package-format", "conda:9", "--test", "skip"]
    subprocess.run(command, check=True)
    for index in scratch.glob("output/*/repodata.json"):
        shutil.copytree(index.parent, CHANNEL / index.parent.name, copy_function=shutil.copyfile)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
