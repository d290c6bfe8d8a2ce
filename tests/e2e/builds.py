"""The project's other programs, and its builds with sanitizers."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build_preset(preset, *targets):
    """Returns the folder."""
    subprocess.run(["cmake", "--preset", preset, "--log-level=WARNING"], cwd=ROOT, check=True)
    command = ["cmake", "--build", "--preset", preset, "--parallel", str(os.cpu_count()), "--target", *targets]
    subprocess.run(command, cwd=ROOT, check=True)
    return ROOT / f"build-{preset}"


def output_of(*command, code=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == code, (done.stdout + done.stderr)[-20_000:]
    return done.stdout + done.stderr
