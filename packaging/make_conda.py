"""Packs what `make build` has compiled as a conda package."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from bundle import output
from checkout import ENV, PACKAGES, ROOT, installed_packages
from licences import credit_libraries

CHANNEL = PACKAGES / "conda"


def versions_built_against() -> dict[str, list[str]]:
    return {package["name"]: [package["version"]] for package in installed_packages()}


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
