"""Rules never make a row security policy show more rows on the target than on the source."""

import pytest
from databases import numbers

SCHEMA = """create table bans (email text primary key, site int) partition by list (email);
    create table bans0 partition of bans default;
    insert into bans values ('bad', 1);
    create table posts (id int primary key, email text); insert into posts values (1, 'good'), (2, 'bad');
    create view banned_now as select email from bans;
    create function banned(who text) returns boolean language plpgsql stable as
        'begin return exists (select from public.banned_now where email = who); end';
    create function banned_somehow(who text) returns boolean language plpgsql stable as $$
        declare is_it boolean;
        begin execute 'select count(*) > 0 from public.ba' || 'ns where email = $1' into is_it using who;
        return is_it; end $$;
    create function is_good(who text) returns boolean language sql as $$ select who = 'good' $$;
    grant select on posts, bans, bans0, banned_now to public; alter table posts enable row level security;"""
MASK = """map = [{ table = "bans", set = { email = "upper(email)" } }]"""
FILTER = """include = [{ table = "bans", where = "site = 2" }, { table = "posts" }]"""
READS = "not exists (select from {} b where b.email = posts.email)"


@pytest.fixture
def visible(postgres):
    role = f"reader{next(numbers)}"
    postgres[1].sql(f"create role {role}")

    def read():
        with postgres[1].connect() as connection:
            connection.execute(f"set role {role}")
            return [email for (email,) in connection.execute("select email from posts")]

    return read


def policy(test):
    return f"create policy shown on posts using ({test});"


@pytest.mark.parametrize(
    ("stage", "rules", "test"),
    [
        ("apply", FILTER, READS.format("bans")),
        ("capture", FILTER, READS.format("bans0")),
        ("apply", FILTER, "not banned(email)"),
        ("apply", MASK, READS.format("bans0")),
        ("capture", MASK, "not banned_somehow(email)"),
        ("apply", FILTER, "strpos(query_to_xml('table public.bans', true, false, '')::text, email) = 0"),
    ],
)
@pytest.mark.parametrize("is_later", [False, True])
def test_a_policy_that_depends_on_changed_rows_shows_none(
    tandem, postgres, visible, stage, rules, test, is_later
):
    source, _ = postgres
    source.sql(SCHEMA + ("" if is_later else policy(test)))
    tandem.configure(*postgres, **{stage: rules})
    tandem("run", "--once", code=None)
    if is_later:
        source.sql(policy(test))
        tandem("run", "--once", code=None)
    assert visible() == []
    tandem("compare", "--stage", "apply", "--repair", "--yes", code=None)
    assert visible() == []


def test_a_closed_policy_is_reported_and_stays_open_once_accepted_until_its_code_changes(
    tandem, postgres, visible
):
    source, target = postgres
    source.sql(SCHEMA + policy("is_good(email)"))
    tandem.configure(*postgres, apply=FILTER)
    tandem("run", "--once")
    assert visible() == ["good"] and tandem.status("apply").get("left_out", []) == []

    replace = "create or replace function is_good(who text) returns boolean language sql as 'select {}'"
    source.sql(replace.format("not public.banned(who)"))
    tandem("run", "--once", code=None)
    assert visible() == []
    (closed,) = tandem.status("apply")["left_out"]
    assert "public.bans0, which rules have changed" in closed["why"]
    tandem("compare", "--stage", "apply")
    assert "ALTER POLICY" in tandem("cutover", "apply", code=1).stdout

    target.sql(closed["why"].partition("open it: ")[2])
    source.sql("create table unrelated (id int primary key); alter table posts add n int")
    tandem("run", "--once")
    assert visible() == ["good", "bad"] and tandem.status("apply").get("left_out", []) == []

    source.sql(replace.format("public.banned(who) is false"))
    tandem("run", "--once", code=None)
    assert visible() == []
    source.sql("drop policy shown on posts")
    tandem("run", "--once")
    assert target.rows("select from pg_policy") == []


def test_a_policy_that_reads_a_table_with_a_closed_policy_is_closed_too(tandem, postgres, visible):
    postgres[
        0
    ].sql(f"""{SCHEMA} create table blocks (email text primary key); insert into blocks values ('bad');
        grant select on blocks to public; alter table blocks enable row level security;
        create policy seen on blocks using (banned(email)); {policy(READS.format("blocks"))}""")
    tandem.configure(*postgres, apply=FILTER.replace("}]", '}, { table = "blocks" }]'))
    tandem("run", "--once", code=None)
    assert visible() == []


def test_a_guard_outlasts_its_rule_and_closes_again_under_another(tandem, postgres, visible):
    source, target = postgres
    source.sql(SCHEMA + policy("not banned(email)"))
    for rules in (FILTER, ""):
        tandem.configure(*postgres, apply=rules)
        tandem("run", "--once", code=None)
        assert visible() == []
    tandem("recopy", "apply", "bans", "--yes")
    tandem("run", "--once", code=None)
    target.sql(tandem.status("apply")["left_out"][0]["why"].partition("open it: ")[2])
    assert visible() == ["good"]
    tandem.configure(*postgres, apply=FILTER.replace("site = 2", "site = 3"))
    tandem("recopy", "apply", "bans", "--yes")
    tandem("run", "--once", code=None)
    assert visible() == []
