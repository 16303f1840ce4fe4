"""Collects the licences of what a package carries."""

import json
import shutil
import sys
from pathlib import Path

from checkout import ENV, installed_packages

# These have no file of their own in a package.
COMPILED_IN = {"cli11", "cpp-httplib", "jwt-cpp", "nanobind", "nlohmann_json"}
IN_THE_CONSOLE = ["preact", "uplot"]


def credit_libraries(bundled: set[str], build: Path, folder: Path) -> None:
    """Copies the licences of the packages that these files came from, or that are compiled in."""
    wanted = {"lib/" + name.replace("-calve.so", ".so") for name in bundled}
    lines = []
    for package in installed_packages():
        if wanted.isdisjoint(package["files"]) and package["name"] not in COMPILED_IN:
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        info = Path(package["extracted_package_dir"], "info")
        if not info.is_dir():
            sys.exit(f"conda's cache has lost the licence of {package['name']}; run `make clean`")
        own = folder / package["name"]
        if (info / "licenses").is_dir():
            shutil.copytree(info / "licenses", own)
        for file in package["files"]:
            if file.startswith("share/licenses/"):
                own.mkdir(exist_ok=True)
                shutil.copy(ENV / file, own)
    for name in IN_THE_CONSOLE:
        source = build / "web/node_modules" / name
        package = json.loads((source / "package.json").read_text())
        lines.append(f"{name} {package['version']}: {package['license']}\n")
        (folder / name).mkdir()
        shutil.copy(source / "LICENSE", folder / name)
    (folder / "BUNDLED").write_text("".join(lines))
