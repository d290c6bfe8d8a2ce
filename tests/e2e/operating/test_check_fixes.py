"""`check` is not Ready for a target that would be unusable, and its fixes run as they are printed."""

import re

import pytest
from workloads import fill


def paste_fixes(tandem, apply_admin, capture_admin):
    """Runs the SQL that `check` prints until it is Ready. Returns the problems that it named."""
    problems = []
    while (done := tandem("check", code=None)).returncode != 0:
        found = re.findall(r"problem: (.*) \[(\w+)\]\n    Fix: (.*)", done.stdout)
        assert found and not {what for what, _, _ in found} & set(problems), done.text
        for what, stage, fix in found:
            (capture_admin if stage == "capture" else apply_admin).sql(fix)
            problems.append(what)
    return "\n".join(problems)


def test_an_ordinary_postgres_role(tandem, new_server):
    source, target = new_server().database(), new_server().database()
    for database in (source, target):
        database.sql("create role mover login; create role shop")
    source.sql("""create role archive; create extension pageinspect; create table t (id serial primary key);
        create table u (id int primary key references t); insert into t default values;
        alter table t owner to shop; alter table u owner to archive""")
    tandem.configure(source.url_as("mover"), target.url_as("mover"))
    problems = paste_fixes(tandem, target, source)
    for words in ("no role archive", "no member of", "only a superuser can create the extension pageinspect"):
        assert words in problems
    tandem("run", "--once")
    assert target.value("select relowner::regrole::text from pg_class where relname = 'u'") == "archive"


@pytest.mark.parametrize("flavour", ["mariadb", "mysql"])
def test_an_ordinary_mysql_user(tandem, new_server, flavour):
    server = new_server(flavour, log_bin_trust_function_creators=0)
    source, target = server.database(), server.database()
    fill(source, "t", 3)
    source.native_sql("""create trigger stamp before update on t for each row set new.v = "it's";
        create function twice(n int) returns int deterministic return 2 * n""")
    server.admin.sql(f"""create user app@'%'; create user app@localhost;
        grant all on {source.name}.* to app@'%', app@localhost;
        grant all on {target.name}.* to app@'%', app@localhost""")
    tandem.configure(*(re.sub("//[^@]*@", "//app@", side.url) for side in (source, target)))
    problems = paste_fixes(tandem, server.admin, server.admin)
    for words in ("may not read the routines twice", "only a user with SUPER", "run as root"):
        assert words in problems
    assert ("XA" in problems) == (flavour == "mysql")
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    (reason,) = tandem.json("cutover", "apply", "--prepare", code=1)["reasons"]
    server.admin.sql(reason.split("Fix: ")[1])
    tandem("cutover", "apply")
    assert target.value("select twice(2)") == 4


def test_problems_come_first_and_notes_last_in_one_line(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    fill(target, "t", 1)
    source.sql("create virtual table words using fts5 (body)")
    tandem.configure(source, target)
    headings = re.findall(r"(?m)^  (\w[\w ]*\w)(?::| \()", tandem("check", code=1).stdout)
    assert list(dict.fromkeys(headings)) == ["problem", "left out", "will install", "notes"]
    assert headings.count("notes") == 1


def test_status_is_unhealthy_after_a_refused_run(tandem, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    tandem.configure(source, target)
    assert "has never run" in tandem("status", code=1).stdout
    tandem("run", "--once")
    target.sql("alter table t rename to away")
    tandem("run", "--once", code=3)
    assert "its checks refused the last run" in tandem("status", code=1).stdout
    target.sql("alter table away rename to t")
    tandem("run", "--once")
    tandem("status")
