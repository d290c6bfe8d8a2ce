"""Each mistake gets its cause and its fix, and loses nothing."""

import pytest
from databases import assert_same, free_port
from workloads import fill


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stauts"], 'did you mean "status"'),
        (["run", "--onec"], 'did you mean "--once"'),
        (["trail", "dump", "postgresql://u:pw@127.0.0.1:1/d"], '"postgresql://..." was not expected'),
        (["sync", "sqlite:a.db", "sqlite:b.db?mode=rwc"], "takes no options"),
        (["status"], "no tandem.toml or tandem-state"),
        (["run", "-c", "nowhere.toml"], "no config file nowhere.toml"),
        (["sync", "a.db", "sqlite:b.db"], "sqlite:path/to.db"),
        (["sync", "sqlite:a.db", "sqlite:./a.db"], "the same database"),
        (["sync", "sqlite:a.db", "sqlite:b.db", "--copy", "replce"], 'did you mean "replace"'),
        (["sync", "sqlite:a.db", "sqlite:b.db", "--copy-rate", "fast"], "a number and a unit"),
        (["sync", "sqlite:a.db", "sqlite:b.db", "--tables", "re:("], "is not valid"),
        (["sync", "postgresql://127.0.0.1:1/a?sslmod=x", "postgresql://127.0.0.1:1/b"], "sslmod"),
    ],
)
def test_bad_usage(tandem, arguments, words):
    assert words in tandem(*arguments, code=2).stderr
    assert not any(tandem.folder.iterdir())


def test_a_config_typo_names_the_line_and_the_likely_key(tandem, sqlite):
    tandem.configure(*sqlite, capture='tabels = ["t"]')
    message = tandem("run", code=2).stderr
    assert "tandem.toml:8" in message and 'did you mean "tables"' in message


def test_a_config_with_a_bom_and_crlf_works(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 3)
    tandem.configure(source, target)
    config = tandem.folder / "tandem.toml"
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n"))
    tandem("run", "--once")
    assert_same(source, target)


def test_a_pattern_that_matches_no_table_is_an_error(tandem, pair):
    source, target = pair
    fill(source, "orders", 1)
    for option in ("--tables", "--exclude"):
        assert 'did you mean "orders"' in tandem.sync(source, target, option, "ordrs", code=2).stderr
    assert source.own_objects() == []


def test_the_source_under_another_address_is_refused_as_target(tandem, pair):
    source, _ = pair
    fill(source, "t", 3)
    alias = source.url.replace("127.0.0.1", "localhost")
    if source.engine == "sqlite":
        (tandem.folder / "link.db").hardlink_to(source.path)
        alias = "sqlite:link.db"
    assert "the same database" in tandem("sync", source.url, alias, "--copy", "replace", code=2).stderr
    assert source.value("select count(*) from t") == 3 and source.own_objects() == []


def test_a_folder_that_is_not_tandems_is_left_alone(tandem, sqlite):
    fill(sqlite[0], "t", 1)
    assert "not a Tandem state folder" in tandem.sync(*sqlite, "--state-dir", ".", code=2).stderr


def test_newer_formats_are_refused(tandem, pair):
    source, target = pair
    fill(source, "t", 1)
    tandem.sync(source, target)
    to_newer = {
        "postgres": "create or replace view tandem.format as select 2 as version",
        "mysql": "update _tandem set value = 2 where name = 'format'",
        "sqlite": "update _tandem set format = 2",
    }[source.engine]
    target.sql(f"delete from t; {to_newer}")
    assert "format version 2" in tandem.sync(source, target, code=3).stderr
    for command in ("compare --stage apply --repair --yes", "teardown apply --yes"):
        assert "format version 2" in tandem(*command.split(), code=None).text
    assert target.rows("select * from t") == []
    source.sql(to_newer)
    for command in ("enqueue topic text", "teardown capture --yes"):
        assert "format version 2" in tandem(*command.split(), code=3).text
    (tandem.state / "format").write_text("tandem-state 2\n")
    assert "newer Tandem" in tandem("status", code=3).stderr


def test_a_missing_or_foreign_sqlite_file_is_named(tandem, sqlite):
    source, target = sqlite
    assert "No such file" in tandem.sync(source, target, code=3).stderr and not source.path.exists()
    source.path.write_text("id,name\n1,not a database\n" * 100)
    assert "not a database" in tandem.sync(source, target, code=3).stderr


def test_a_wrong_postgres_url_names_the_fix(tandem, postgres):
    source, target = postgres
    fill(source, "t", 1)
    for url, fix in [
        (target.url + "_missing", "create the database"),
        (target.url_as("nobody"), "create the role"),
        (f"postgresql://postgres@127.0.0.1:{free_port()}/db", "check the host and port"),
    ]:
        assert fix in tandem("sync", source.url, url, code=3).stderr


def test_a_wrong_wal_level_names_the_fix(tandem, new_server):
    server = new_server(wal_level="replica")
    source, target = server.database(), server.database()
    fill(source, "t", 1)
    refused = tandem.sync(source, target, "--method", "log", code=3)
    assert "ALTER SYSTEM SET wal_level = logical" in refused.stderr


def test_passwords_reach_no_log_status_or_file(tandem, new_server):
    server = new_server()
    source, target = server.database(), server.database()
    fill(source, "t", 3)
    server.admin.sql("create role guarded login superuser password 's3cret@/%x'")
    urls = [source.url_as("guarded:s3cret@/%x"), target.url_as("guarded") + "?password=s3cret%40%2F%25x"]
    shown = tandem("sync", source.url_as("guarded:s3cret-wrong"), urls[1], code=3).text
    assert "give the right password" in shown
    shown += tandem("sync", *urls, urls[0], code=2).text
    shown += tandem("sync", "postgresql://guarded:s3cret/db", urls[1], code=2).text
    shown += tandem("sync", *urls, "--once", "--verbose").text
    shown += tandem("status", "--json").text + tandem("init", *urls).text
    assert "SOURCE_PASSWORD is not set" in tandem("check", code=2).stdout
    tandem("status")
    tandem.environment.update(SOURCE_PASSWORD="s3cret@/%x", TARGET_PASSWORD="s3cret@/%x")
    shown += tandem("check").text + tandem("run", "--once").text
    assert_same(source, target)
    assert "s3cret" not in shown
    assert [
        path for path in tandem.folder.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()
    ] == []
