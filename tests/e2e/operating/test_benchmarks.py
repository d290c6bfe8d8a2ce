"""Every benchmark runs at a tiny size, so that none breaks unseen. Nothing here looks at a time."""

import os
import sys

import pytest
from builds import ROOT, output_of

ENVIRONMENT = os.environ | {"TANDEM_BENCH_TINY": "1", "PYTHONPATH": str(ROOT / "tests/e2e")}
BENCH = [sys.executable, ROOT / "tests/bench"]


def names():
    return output_of(*BENCH, "?", code=1, env=ENVIRONMENT).partition("Choose from: ")[2].split()


@pytest.mark.parametrize("name", names())
def test_it_runs_and_reports(name):
    assert any(letter.isdigit() for letter in output_of(*BENCH, name, env=ENVIRONMENT))
