"""Runs the unit tests, the simulation and the scenarios with the most threads and bytes under sanitizers."""

import os
import sys

import pytest
from builds import ROOT, build_preset, output_of

SCENARIOS = [
    "backlogs",
    "parallel_apply",
    "eager_apply",
    "exactly_once",
    "copy",
    "random_writes",
    "routes",
    "validate",
    "reload",
    "web_api",
]


@pytest.mark.torture
@pytest.mark.timeout(7200)
@pytest.mark.parametrize("preset", ["address", "thread"])
def test_no_sanitizer_finds_anything(preset, tmp_path):
    folder = build_preset(preset, "tandem", "unit_tests", "simulation")
    # A report goes to a file, since most scenarios kill Tandem and never read its last words.
    options = f"log_path={tmp_path}/report:external_symbolizer_path=/usr/bin/llvm-symbolizer-16"
    environment = {**os.environ, "TANDEM": str(folder / "tandem")}
    environment |= dict.fromkeys(["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"], options)
    try:
        output_of(folder / "unit_tests", env=environment)
        output_of(folder / "simulation", "seeds", 1, 50, env=environment)
        scenarios = [next(ROOT.glob(f"tests/e2e/*/test_{name}.py")) for name in SCENARIOS]
        print(output_of(sys.executable, "-m", "pytest", *scenarios, env=environment, cwd=ROOT))
    finally:
        assert "".join(report.read_text() for report in tmp_path.glob("report*")) == ""
