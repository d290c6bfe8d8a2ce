"""Runs clang-tidy on every file of a build, except those that passed before with the very same inputs."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-16"
ROOT = Path(__file__).resolve().parent.parent


def digest_of_inputs(entry: dict[str, str]) -> str:
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    rule = subprocess.check_output([*flags, "-MM", entry["file"]], cwd=entry["directory"], text=True)
    digest = hashlib.sha256((TIDY + entry["command"]).encode())
    for path in [ROOT / ".clang-tidy", *map(Path, shlex.split(rule.replace("\\\n", ""))[1:])]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], build: Path) -> bool:
    stamp = build / "tidy-passed" / digest_of_inputs(entry)
    if stamp.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", build, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.parent.mkdir(exist_ok=True)
    stamp.touch()
    return True


def main(build: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: passes(entry, build), entries))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
