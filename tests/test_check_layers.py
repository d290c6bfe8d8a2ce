import pytest
from check_layers import MOST_FILES, violations


def write(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)


@pytest.mark.parametrize(
    ("folder", "included", "allowed"),
    [
        ("apply", "trail", True),
        ("apply", "apply", True),
        ("apply", "apply/row", True),
        ("apply/queue", "apply/batch", True),
        ("runtime/stages", "runtime/setup", True),
        ("runtime/setup", "apply/row", True),
        ("engines/mysql/apply", "engines/mysql/client", True),
        ("engines/mysql/apply", "model/settings", True),
        ("engines", "engines/sqlite", True),
        ("apply", "copy", False),
        ("apply/row", "apply", False),
        ("apply/batch", "apply/row", False),
        ("runtime/setup", "runtime/stages", False),
        ("model", "trail", False),
        ("runtime/admin", "engines/sqlite", False),
        ("engines/sqlite", "engines/postgres", False),
        ("engines/sqlite/client", "engines/sqlite/apply", False),
        ("engines/sqlite/apply", "trail", False),
        ("base", "../cli", False),
        ("unknown", "base", False),
        ("apply/unknown", "base", False),
    ],
)
def test_who_may_include_whom(tmp_path, folder, included, allowed):
    write(tmp_path, f"{folder}/file.cpp", f'#include <sys/stat.h>\n#include "{included}/header.h"\n')
    assert (list(violations(tmp_path)) == []) == allowed


@pytest.mark.parametrize(
    ("folder", "allowed"), [("model/settings", False), ("publish", False), ("cli", True)]
)
def test_who_may_name_an_engine(tmp_path, folder, allowed):
    write(tmp_path, f"{folder}/file.cpp", "// As in SQLite.\n")
    assert (list(violations(tmp_path)) == []) == allowed


def test_a_folder_that_has_grown_must_be_split(tmp_path):
    for number in range(MOST_FILES):
        write(tmp_path, f"base/{number}.h", "")
    assert list(violations(tmp_path)) == []
    write(tmp_path, "base/last.h", "")
    assert "split it" in next(violations(tmp_path))
