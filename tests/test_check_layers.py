import pytest
from check_layers import violations


@pytest.mark.parametrize(
    ("folder", "included", "allowed"),
    [
        ("apply", "trail", True),
        ("apply", "apply", True),
        ("runtime", "engines/sqlite", True),
        ("apply", "copy", False),
        ("model", "trail", False),
        ("cli", "engines/sqlite", False),
        ("engines/sqlite", "engines/postgres", False),
        ("base", "../cli", False),
        ("unknown", "base", False),
    ],
)
def test_the_rule(tmp_path, folder, included, allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "file.cpp").write_text(f'#include <sys/stat.h>\n#include "{included}/header.h"\n')
    assert (list(violations(tmp_path)) == []) == allowed
