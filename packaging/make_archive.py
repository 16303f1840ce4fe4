"""Packs the wheel's command and libraries as an archive, which runs wherever it is put."""

import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from checkout import PACKAGES


def as_anyones(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main(scratch: Path) -> None:
    [wheel] = PACKAGES.glob("calve-*-abi3-*.whl")
    version, platform = wheel.stem.split("-")[1], wheel.stem.split("_", 3)[3]
    with zipfile.ZipFile(wheel) as contents:
        contents.extractall(scratch)
    tree = scratch / f"calve-{version}"
    (tree / "bin").mkdir(parents=True)
    (scratch / "calve.libs").rename(tree / "lib")
    (scratch / f"calve-{version}.dist-info/licenses").rename(tree / "licenses")
    (tree / "lib/calve").chmod(0o755)
    (tree / "bin/calve").symlink_to("../lib/calve")
    for old in PACKAGES.glob("calve-*.tar.gz"):
        old.unlink()
    path = PACKAGES / f"{tree.name}-linux-{platform}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(tree, tree.name, filter=as_anyones)
    print(path, file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
