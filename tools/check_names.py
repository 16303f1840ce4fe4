"""Checks that no two files of a folder use one private name.

A folder is compiled as one file. Most clashes fail there, but a call could silently go to another
file's overload.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNNAMED = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format starts only declarations at the start of a line.
TYPE = re.compile(r"^(?:class|struct|enum class) (\w+)(?: final)? [:{]", re.MULTILINE)
FUNCTION_OR_CONSTANT = re.compile(
    r"^(?!using|template|static_assert)[\w\[][^=\n]*? ([A-Z]\w*(?=\()|k[A-Z]\w*)", re.MULTILINE
)
CALL = re.compile(r"(?<![\w.:>])([A-Z]\w*)\(")


def names_in(text: str) -> set[str]:
    return {*TYPE.findall(text), *FUNCTION_OR_CONSTANT.findall(text)}


def clashes(files: list[Path], in_headers: set[str]) -> list[str]:
    texts = {file: file.read_text() for file in files}
    # A file may also call a header's function, which a private one of that name would hide.
    taken = {f: names_in(text) | (in_headers & {*CALL.findall(text)}) for f, text in texts.items()}
    return [
        f"{file.relative_to(ROOT)}: {other.name} has the name {name} too"
        for file, text in texts.items()
        for name in sorted(names_in("".join(UNNAMED.findall(text))))
        for other in files
        if other != file and name in taken[other]
    ]


def main() -> bool:
    folders = defaultdict(list)
    for top in ("src", "python/src", "tests"):
        for file in sorted((ROOT / top).rglob("*.cc")):
            folders[file.parent].append(file)
    in_headers = {name for file in ROOT.glob("src/**/*.h") for name in names_in(file.read_text())}
    found = [clash for files in folders.values() for clash in clashes(files, in_headers)]
    print(*found, sep="\n", end="\n" if found else "")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
