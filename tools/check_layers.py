"""Holds the rule for folders: each may include only itself and the folders in the rows below its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROWS = [
    ["cli"],
    ["web", "ogg"],
    ["views"],
    ["runtime"],
    [
        "capture",
        "copy",
        "apply",
        "verify",
        "transport",
        "publish",
        "bridge",
        "engines/postgres",
        "engines/mysql",
        "engines/sqlite",
    ],
    ["trail", "rules", "connector", "config", "kafka"],
    ["model"],
    ["base"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)/[^/">]+[">]', re.MULTILINE)


def may_include(folder: str, included: str) -> bool:
    if included == folder or included not in ROW_OF:
        return True
    if included.startswith("engines/"):
        return folder == "runtime"
    return ROW_OF[included] > ROW_OF[folder]


def violations(root: Path) -> Iterator[str]:
    for path in sorted([*root.glob("*/**/*.h"), *root.glob("*/**/*.cpp")]):
        folder = path.parent.relative_to(root).as_posix()
        if folder not in ROW_OF:
            yield f"{path}: the folder {folder} is in no row"
            continue
        for included in INCLUDE.findall(path.read_text()):
            if ".." in included or not may_include(folder, included):
                yield f"{path}: {folder} may not include {included}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or None)
