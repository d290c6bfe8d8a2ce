"""What each released format version stored must open in this Tandem. The files in stored/ never change.

`./dev torture -k write_what_this_version_stores` adds those of a new version.
"""

import re
import shutil
from pathlib import Path

import pytest
from backups import back_up, restore
from databases import eventually
from routes import address, apply, capture, printed, publish, receive, send
from workloads import fill

STORED = Path(__file__).parents[1] / "stored"
ENGINES = ["sqlite", "postgres", "triggers", "mariadb", "mysql"]
SETTINGS = """on_error = "park"
    [[apply.apply.conflict]]
    table = "resolved"
    resolve = "overwrite"
    [validate.watch]
    apply = "apply"
    interval = "100ms"
    [subscriber.reader]
    trail = "capture"
    """


def configure(tandem, source, target):
    tandem.configure(source, target, 'before_image = "all"', SETTINGS)


def new_folder(tandem, name):
    folder = STORED / (tandem.state / "format").read_text().split()[1] / name
    if folder.exists():
        pytest.skip("this version's files are there")
    return folder


def store_state(tandem, folder):
    shutil.copytree(tandem.state, folder, ignore=shutil.ignore_patterns("config-path", "scratch", "line"))
    for identity in folder.glob("stages/*/identity"):
        identity.write_text(re.sub(r"sqlite:.*/", "sqlite:/", identity.read_text()))


def store(tandem, source, target, folder):
    store_state(tandem, folder / "state")
    for name, database in (("source", source), ("target", target)):
        # Newer releases of pg_dump guard their scripts with commands that older ones of psql do not know.
        (folder / f"{name}.sql").write_bytes(
            re.sub(rb"(?m)^(\\(un)?restrict .*|--.*)?\n", b"", back_up(database))
        )


def load(tandem, source, target, folder):
    restore(source, (folder / "source.sql").read_bytes())
    restore(target, (folder / "target.sql").read_bytes())
    shutil.copytree(folder / "state", tandem.state)


@pytest.mark.torture
@pytest.mark.parametrize("engine", ENGINES)
def test_write_what_this_version_stores(tandem, new_database, engine):
    source, target = new_database(engine, 0), new_database(engine, 1)
    for table in ("parked", "resolved", "spoilt", "waiting"):
        fill(source, table, 2, width=1)
    configure(tandem, source, target)
    tandem("run", "--once")
    folder = new_folder(tandem, engine)

    for table in ("parked", "resolved", "spoilt"):
        target.sql(f"update {table} set v = 'target' where id = 1")
    process = tandem.start("run")
    for table in ("parked", "resolved"):
        source.sql(f"update {table} set v = 'source' where id = 1")
        tandem("wait", code=None)
    eventually(lambda: any(row["verdict"] == "different" for row in tandem.json("findings", code=None)))
    process.stop()
    for change in (
        "insert into waiting values (3, 'é'); delete from waiting where id = 1",
        "alter table waiting add column added integer default 7",
        "update waiting set v = null, added = 8 where id = 2",
    ):
        source.sql(change)
        tandem("run", "--once", "--only", "capture")
    tandem("enqueue", "topic", "a message")
    tandem("run", "--once", "--only", "capture")

    store(tandem, source, target, folder)
    assert len(list(folder.glob("state/trails/capture/*.segment"))) == 1


@pytest.mark.parametrize("version", ["1"])
@pytest.mark.parametrize("engine", ENGINES)
def test_what_a_released_version_stored_opens_whole(tandem, new_database, engine, version):
    folder = STORED / version / engine
    source, target = new_database(engine, 0), new_database(engine, 1)
    load(tandem, source, target, folder)
    configure(tandem, source, target)

    assert tandem.json("trail", "verify", "capture")["intact"]
    assert [conflict["table"] for conflict in tandem.json("conflicts")] == [f"{source.schema}.resolved"]
    assert f"{source.schema}.spoilt" in {row["table"] for row in tandem.json("findings", code=1)}
    assert '"a message"' in tandem("dequeue", "reader").stdout
    assert len(tandem.json("errors", "list", code=1)) == 1

    # A server's log is no part of a dump, so only in SQLite can the capture go on too.
    tandem("run", "--once", *([] if engine == "sqlite" else ["--only", "apply"]), code=1)
    tandem("errors", "retry", "--all", "--resolve", "overwrite")
    assert target.value("select v from parked where id = 1") == "source"
    assert target.rows("select id, v, added from waiting order by id") == [(2, None, 8), (3, "é", 7)]
    if engine == "sqlite":
        source.sql("delete from waiting")
        tandem("run", "--once")
        assert target.rows("select * from waiting") == []

    for stage, database in (("capture", source), ("apply", target)):
        identity = tandem.state / "stages" / stage / "identity"
        identity.write_text("\n".join([*identity.read_text().split()[:2], database.url, ""]))
    tandem("teardown", "--yes")
    assert source.own_objects() == target.own_objects() == []


def link(tandem, sites):
    rules = 'conflict = [{ table = "*", resolve = "latest" }]'
    tandem.link(dict(zip("ab", sites, strict=True)), "ab ba-", apply=rules)


@pytest.mark.torture
def test_write_what_this_version_stores_of_a_loop(tandem, sqlite):
    a, b = sqlite
    fill(a, "t", 2, width=1)
    link(tandem, sqlite)
    tandem("run", "--once")
    folder = new_folder(tandem, "loop")
    a.sql("update t set v = 'first'")
    tandem("run", "--once", "--only", "from_a")
    b.sql("update t set v = 'last' where id = 1; delete from t where id = 2")
    store(tandem, a, b, folder)
    assert "_tandem_versioned" in (folder / "target.sql").read_text()


@pytest.mark.parametrize("version", ["1"])
def test_the_row_versions_of_a_released_version_still_decide(tandem, sqlite, version):
    load(tandem, *sqlite, STORED / version / "loop")
    link(tandem, sqlite)
    tandem("run", "--once")
    assert [site.rows("select * from t") for site in sqlite] == [[(1, "last")]] * 2


def route(host, source, target):
    at, rules = address(), 'include = [{ table = "t", where = "id < 9" }]'
    near = host("near", capture(source) + send(at, rules) + publish(), a=source)
    return near, host("far", receive(at) + apply(), b=target)


@pytest.mark.torture
def test_write_what_this_version_stores_of_a_route(host, sqlite):
    source, target = sqlite
    fill(source, "t", 2, width=1)
    near, far = (end.run() for end in route(host, source, target))
    far("wait")
    far("pause", "replica")
    folder = new_folder(near, "route")
    source.sql("insert into t values (3, 'received')")
    eventually(lambda: '"received"' in near.process.log() and "received" in str(far.dump("shop")))
    for end in (near, far):
        end.process.stop()
    source.sql("insert into t values (4, 'captured'), (9, 'held back')")
    near("run", "--once", "--only", "shop")
    store(near, source, target, folder)
    store_state(far, folder / "far")
    assert target.value("select max(id) from t") == 2


@pytest.mark.parametrize("version", ["1"])
def test_a_route_and_a_publisher_of_a_released_version_go_on_where_they_were(host, sqlite, version):
    source, target = sqlite
    near, far = route(host, source, target)
    load(near, source, target, STORED / version / "route")
    shutil.copytree(STORED / version / "route/far", far.state)
    target.sql("delete from t where id < 3")  # A new copy would bring them back.
    far.run()("resume", "replica")
    assert sorted(event["after"]["id"] for event in printed(near)) == [4, 9]
    eventually(lambda: target.rows("select * from t") == [(3, "received"), (4, "captured")])
