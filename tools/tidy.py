"""Runs clang-tidy on a build, except on what has passed before with the very same inputs.

Most of its time goes into the standard headers, so all files of a library are checked as one unit, much as
they are compiled. Names that are private to a file must therefore differ within a folder.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TIDY = "clang-tidy-16"
GENERATED_TARGET = "tandem_assets.dir"
ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Unit:
    path: Path
    command: list[str]
    files: list[str] = field(default_factory=list)


def sources_of(compiled: Path) -> list[str]:
    if compiled.parent.name != "Unity":
        return [str(compiled)]
    return re.findall(r'#include "(.*)"', compiled.read_text())


def read_units(build: Path) -> list[Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = next(part for part in Path(words[output + 1]).parts if part.endswith(".dir"))
        if target == GENERATED_TARGET:
            continue
        unit = Unit(build / "tidy" / Path(target).with_suffix(".cpp"), words[:output])
        units.setdefault(target, unit).files.extend(sources_of(Path(entry["file"])))
    return sorted(units.values(), key=lambda unit: -len(unit.files))


def digest_of_inputs(unit: Unit) -> str:
    rule = subprocess.check_output([*unit.command, "-MM", unit.path], text=True)
    digest = hashlib.sha256(shlex.join([TIDY, *unit.command]).encode())
    for path in [ROOT / ".clang-tidy", *map(Path, shlex.split(rule.replace("\\\n", ""))[1:])]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(unit: Unit) -> bool:
    unit.path.parent.mkdir(exist_ok=True)
    lines = (f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in sorted(unit.files))
    unit.path.write_text("".join(lines))
    stamp = unit.path.with_name(f"passed-{digest_of_inputs(unit)}")
    if stamp.exists():
        return True
    config = f"--config-file={ROOT / '.clang-tidy'}"
    command = [TIDY, "--quiet", config, str(unit.path), "--", *unit.command[1:]]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main(build: Path) -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, read_units(build.resolve())))
    print(f"clang-tidy: {results.count(False)} of {len(results)} units have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
