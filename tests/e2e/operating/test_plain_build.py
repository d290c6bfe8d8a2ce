import os

import pytest
from builds import ROOT, output_of


@pytest.mark.torture
@pytest.mark.timeout(3600)
def test_it_builds_without_unity(tmp_path):
    """The usual build compiles files together, which hides a missing include."""
    output_of("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None")
    output_of("cmake", "--build", tmp_path, "--parallel", os.cpu_count(), "--target", "tandem")
    assert "is equal to its source" in output_of(tmp_path / "tandem", "demo")
