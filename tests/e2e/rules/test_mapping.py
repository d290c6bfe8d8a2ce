"""Maps: what the target's tables look like, masking, merging, and schema changes through them."""

import hashlib
import hmac

import pytest
from databases import assert_same
from tandem import method_for

PEOPLE = """create table people (id integer primary key, name text not null, email text unique, card text);
    create index people_name on people (name); create index people_card on people (card);
    insert into people values (1, 'Ann', 'ann@secret.example', 'secret-1');"""
MASKED = """map = [{ table = "people", drop = ["card"], set = { email = "mask(email, 'key')" } }]"""


def masked(text):
    return hmac.new(b"key", text.encode(), hashlib.sha256).hexdigest()


def columns(database, table):
    with database.connect() as connection:
        return [column[0] for column in connection.execute(f"select * from {table}").description]


def everything(tandem, target, trail=True):
    dumped = tandem("trail", "dump", "capture", "--json").stdout if trail else ""
    return dumped + str([target.rows(f"select * from {table}") for table in target.tables()])


def test_a_mapped_table_gets_what_still_fits_it(tandem, postgres):
    source, target = postgres
    source.sql("""create type mood as enum ('good', 'bad'); create sequence tickets;
        create table customers (id int generated always as identity primary key, name text);
        create table orders (id serial primary key, customer int references customers,
        mood mood default 'good',
            total numeric not null check (total >= 0), card text check (card <> ''), email text unique,
            twice numeric generated always as (total * 2) stored, ticket int default nextval('tickets'));
        create index on orders (total) where false;
        create index on orders (card); create view big as select * from orders;
        create table notes (id int primary key, about int references orders);
        insert into customers (name) values ('Ann');
        insert into orders (customer, total, card, email) values (1, 1.5, '4', 'A@X');
        insert into notes values (1, 1)""")
    tandem.configure(
        source,
        target,
        apply="""map = [
        { table = "orders", to = "eu.sales", rename = { total = "amount", id = "number" }, \
        drop = ["card"], types = { amount = "decimal(12,2)" }, \
        set = { email = "lower(email)", at = "commit_time()" } },
        { table = "customers", to = "eu.*" }, { table = "tickets", to = "eu.numbers" }]""",
    )
    tandem("run", "--once")
    assert target.tables() == {"eu.sales", "eu.customers", "notes"}
    dump = "\n".join(target.schema_dump())
    for part in (
        "amount numeric(12,2) NOT NULL",
        "CHECK ((amount >= (0)::numeric))",
        "mood public.mood DEFAULT 'good'::public.mood",
        "GENERATED ALWAYS AS ((amount * (2)::numeric)) STORED",
        "sales_pkey PRIMARY KEY (number)",
        "ON eu.sales USING btree (amount) WHERE false",
        "FOREIGN KEY (customer) REFERENCES eu.customers(id)",
        "FOREIGN KEY (about) REFERENCES eu.sales(number)",
        "at timestamp with time zone",
    ):
        assert part in dump
    assert "card" not in dump and "VIEW" not in dump

    source.sql("insert into customers (name) values ('Bob'); insert into orders (total) values (2)")
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    target.sql("insert into eu.customers (name) values ('Cy'); insert into eu.sales (amount) values (3)")
    assert target.rows("select number, ticket, amount::text, email from eu.sales order by 1") == [
        (1, 1, "1.50", "a@x"),
        (2, 2, "2.00", None),
        (3, 3, "3.00", None),
    ]
    assert target.value("select max(id) from eu.customers") == 3

    source.sql("insert into orders (id, total) values (9, 0.001)")
    assert "would be rounded" in tandem("run", "--once", code=3).text


def test_grants_keys_and_policies_of_other_tables_follow_a_map(tandem, postgres):
    source, target = postgres
    source.sql("""create table u (id int primary key, name text, pic text, bio text);
        insert into u values (1, 'a');
        grant update (name, pic, bio) on u to public;
        create table s (id int primary key, u int references u); alter table s enable row level security;
        create policy same on s using (u in (select id from u));
        create policy renamed on s as restrictive using (exists (select from u where name = 'a'))""")
    tandem.configure(*postgres, apply='map = [{ table = "u", rename = { name = "user" }, drop = ["pic"] }]')
    tandem("run", "--once")
    assert target.rows(
        "select attname from pg_attribute where attrelid = 'u'::regclass and attacl is not null"
    ) == [("user",), ("bio",)]
    assert target.rows("select confrelid::regclass::text from pg_constraint where contype = 'f'") == [("u",)]
    policies = dict(target.rows("select policyname, qual from pg_policies"))
    assert "u.id" in policies["same"] and 'u."user"' in policies["renamed"]
    assert "left out" not in tandem("status").stdout
    tandem("compare", "--stage", "apply")


def test_a_mapped_sqlite_table_gets_what_still_fits_it(tandem, sqlite):
    source, target = sqlite
    source.sql("""create table orders (id integer primary key autoincrement,
        [Total] real not null default 1 check (total >= 0),
            card text, email text collate nocase unique, unique (card, total),
            constraint c check (total < 99)) strict;
        create index by_total on orders (total desc) where total > 1; create index by_card on orders (card);
        create table notes (id integer primary key, about integer references orders (id) on delete set null);
        insert into orders values (7, 1.5, '4', 'A@X')""")
    tandem.configure(
        source,
        target,
        apply="""map = [{ table = "orders", to = "sales", rename = { Total = "amount", \
        id = "number" }, drop = ["card"], set = { email = "lower(email)", tax = "total * 2" } }]""",
    )
    tandem("run", "--once")
    assert [text for (text,) in target.schema_dump()] == [
        'CREATE TABLE "notes" (id integer primary key, '
        'about integer references "sales" ("number") on delete set null)',
        'CREATE TABLE "sales" ("number" integer primary key autoincrement, "amount" real not null default 1 '
        'check ("amount" >= 0), "email" TEXT, "tax" ANY, constraint c check ("amount" < 99)) STRICT',
        'CREATE INDEX "sales_by_total" ON "sales" ("amount" desc) where "amount" > 1',
    ]
    source.sql("insert into orders (email) values ('B@X'); delete from orders where id = 8")
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    target.sql("insert into sales (email) values ('c')")
    assert target.rows("select * from sales") == [(7, 1.5, "a@x", 3.0), (9, 1.0, "c", None)]


@pytest.mark.parametrize("place", ["capture", "apply"])
def test_schema_changes_go_through_the_map(tandem, pair, place):
    source, target = pair
    source.sql(
        "create table app_a (id integer primary key, x_v text, tmp_v text); "
        "insert into app_a values (1, 'v', 't')"
    )
    rules = r"""map = [{ table = "app_*", to = 'new_\1', rename = { "x_*" = '\1' }, drop = ["tmp_*"] }]"""
    tandem.configure(source, target, **{place: rules})
    tandem("run", "--once")
    source.sql("""alter table app_a add x_w int default 5; alter table app_a add tmp_w int;
        create index by_w on app_a (x_w); create index by_tmp on app_a (tmp_w);
        insert into app_a values (2, 'v', 't', 6, 7);
        create table app_b (id integer primary key, x_z text, tmp_z text);
        insert into app_b values (1, 'z', 't')""")
    tandem("run", "--once")
    assert target.rows("select id, v, w from new_a order by 1") == [(1, "v", 5), (2, "v", 6)]
    assert columns(target, "new_b") == ["id", "z"] and "by_w" in str(target.schema_dump())

    for change in (
        "alter table app_a rename x_w to x_u",
        "alter table app_a rename to app_c",
        "drop table app_b",
    ):
        source.sql(change)
        tandem("run", "--once")
    source.sql("insert into app_c (id, x_u) values (3, 8)")
    tandem("run", "--once")
    assert target.tables() == {"new_c"} and columns(target, "new_c") == ["id", "v", "u"]
    assert "tmp" not in str(target.schema_dump())
    tandem("compare", "--stage", "apply")


RENAMINGS = {
    "column": "alter table people rename email to mail; alter table people rename card to pan;",
    "table": "alter table people rename to folk;",
    "name taken over": "alter table people rename email to mail; alter table people add email text;",
    "twice": (
        "alter table people rename card to x; update people set x = 'secret-x'; "
        "alter table people rename x to y;"
    ),
}


@pytest.mark.parametrize("renaming", RENAMINGS)
@pytest.mark.parametrize("place", ["capture", "apply", "capture without event triggers"])
def test_renaming_unmasks_nothing(tandem, pair, place, renaming):
    source, target = pair
    source.sql(PEOPLE)
    rules = ("event_triggers = false\n" if "without" in place else "") + MASKED
    tandem.configure(source, target, **{place.split()[0]: rules})
    tandem("run", "--once")
    table = "folk" if renaming == "table" else "people"
    more = ", 'secret'" if renaming == "name taken over" else ""
    insert = f"insert into {table} values ({{0}}, 'Bob', 'bob{{0}}@secret.example', 'secret-2'{more});"
    source.sql(RENAMINGS[renaming] + insert.format(2))
    tandem("run", "--once")
    source.sql(insert.format(3))
    tandem("run", "--once")
    wanted = [masked(f"{name}@secret.example") for name in ("ann", "bob2", "bob3")]
    assert [row[2] for row in target.rows(f"select * from {table} order by 1")] == wanted
    tandem("recopy", "apply", "--all", "--yes")
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    assert "secret" not in everything(tandem, target, trail=place != "apply")


def test_a_backlog_stays_masked_when_the_config_takes_the_new_name(tandem, postgres):
    source, target = postgres
    source.sql(PEOPLE)
    tandem.configure(source, target, MASKED)
    tandem("run", "--once")
    source.sql(
        "insert into people values (2, 'Bob', 'bob@secret.example', ''); "
        "alter table people rename email to mail"
    )
    tandem.configure(source, target, MASKED.replace("email", "mail"))
    tandem("recopy", "apply", "people", "--yes")
    tandem("run", "--once")
    assert "secret" not in everything(tandem, target)
    assert target.value("select mail from people where id = 2") == masked("bob@secret.example")


def test_keep_holds_back_later_columns_and_a_new_masked_column_is_masked_in_old_rows(tandem, pair):
    source, target = pair
    source.sql(PEOPLE + "create table other (id integer primary key); insert into other values (1)")
    tandem.configure(
        source,
        target,
        """map = [{ table = "people", keep = ["id", "email"] },
        { table = "*", set = { email = "mask(email, 'key')" } }]""",
    )
    tandem("run", "--once")
    source.sql(
        "alter table people add pin text default 'secret'; alter table other add email text default 'hidden'"
    )
    tandem("run", "--once")
    assert columns(target, "people") == ["id", "email"]
    assert target.rows("select * from other") == [(1, masked("hidden"))]
    assert not {"secret", "hidden"} & set(
        everything(tandem, target).replace("'", " ").replace('"', " ").split()
    )


def test_masked_keys_keep_joins_working(tandem, pair):
    source, target = pair
    source.sql("""create table a (id integer primary key, v text);
        create table b (id integer primary key, a bigint);
        insert into a values (1, 'x'), (2, 'y'); insert into b values (1, 1), (2, 2)""")
    tandem.configure(
        source,
        target,
        """map = [{ table = "a", set = { id = "mask_integer(id, 'key')" } },
        { table = "b", set = { a = "mask_integer(a, 'key')" } }]""",
    )
    tandem("run", "--once")
    source.sql(
        "update a set id = 3 where id = 2; update b set a = 3 where id = 2; update a set v = 'z' where id = 1"
    )
    tandem("run", "--once")
    assert target.rows("select b.id, v from b join a on a.id = b.a order by 1") == [(1, "z"), (2, "y")]
    assert target.value("select min(abs(id)) from a") > 1000
    target.sql("update a set v = 'wrong'")
    tandem("compare", "--stage", "apply", "--repair", "--yes")
    tandem("compare", "--stage", "apply")


def test_names_stay_names(tandem, pair):
    source, target = pair
    source.sql("create table t (id integer primary key, v text); insert into t values (1, 'a')")
    tandem.configure(
        source,
        target,
        apply=r"""[[apply.apply.map]]
        table = "t"
        to = "x\"; drop table t; --"
        rename = { v = "v'\"; --" }
        set = { "m\"'" = "'it''s'" }
        merge_by = ["m\"'"]""",
    )
    tandem("run", "--once")
    source.sql("insert into t values (2, 'b')")
    tandem("recopy", "apply", "t", "--yes")
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    assert target.rows('select * from "x""; drop table t; --" order by 1') == [
        (1, "a", "it's"),
        (2, "b", "it's"),
    ]


@pytest.mark.parametrize("marks", ['set = { shard = "source_table()" }, merge_by = ["shard"],', ""])
def test_merged_tables_lose_only_their_own_rows(tandem, pair, marks):
    source, target = pair
    for shard in (1, 2):
        source.sql(
            f"create table s{shard} (id integer primary key, v text); "
            f"insert into s{shard} values ({shard}, 'a')"
        )
    tandem.configure(source, target, apply=f'map = [{{ table = "s?", {marks} to = "whole" }}]')

    def after(script):
        source.sql(script)
        tandem("run", "--once")
        tandem("compare", "--stage", "apply")
        return [number for (number,) in target.rows("select id from whole order by 1")]

    assert after("select 1") == [1, 2]
    assert after("delete from s1; insert into s2 values (1, 'moved'); insert into s1 values (3, 'b')") == [
        1,
        2,
        3,
    ]
    assert after("create table s3 (id integer primary key, v text); insert into s3 values (4, 'c')") == [
        1,
        2,
        3,
        4,
    ]
    assert after(("truncate" if source.engine == "postgres" else "delete from") + " s2") == [3, 4]
    target.sql("update whole set v = 'wrong'")
    tandem("compare", "--stage", "apply", "--repair", "--yes")
    tandem("recopy", "apply", "s1", "--yes")
    assert after("alter table s1 add w int; alter table s3 add w int; update s3 set w = 1") == [3, 4]
    assert after("drop table s3") == [3]


def test_two_databases_fill_one_table(tandem, sites):
    a, b, c = sites.values()
    for name, site in (("a", a), ("b", b)):
        site.sql(f"create table t (id integer primary key, v text); insert into t values (1, '{name}')")
    tandem.link(
        sites,
        "ac bc",
        apply='map = [{ table = "t", set = { site = "source_database()" }, merge_by = ["site"] }]',
    )
    tandem("run", "--once")
    a.sql("update t set v = 'new'")
    b.sql("insert into t values (2, 'b')")
    tandem("recopy", "bc", "t", "--yes")
    tandem("run", "--once")
    wanted = [("a", 1, "new"), ("b", 1, "b"), ("b", 2, "b")]
    assert c.rows("select site, id, v from t order by 1, 2") == wanted
    c.sql("delete from t where id = 2; insert into t values (9, 'stray', 'b')")
    tandem("compare", "--stage", "ac")
    tandem("compare", "--stage", "bc", "--repair", "--yes")
    assert c.rows("select site, id, v from t order by 1, 2") == wanted


def test_two_applies_send_one_table_to_two(tandem, pair):
    source, target = pair
    source.sql("create table t (id integer primary key); insert into t values (1), (2)")
    rule = 'include = [{{ table = "t", where = "id % 2 = {}", map = {{ to = "{}" }} }}]\n'
    second = '[apply.second]\ntrail = "capture"\ndatabase = "b"\n'
    tandem.configure(source, target, apply=rule.format(1, "odd") + second + rule.format(0, "even"))
    tandem("run", "--once")
    source.sql("alter table t add v text; update t set id = 3 where id = 2; insert into t values (4, 'x')")
    tandem("run", "--once")
    assert target.rows("select * from odd order by 1") == [(1, None), (3, None)]
    assert target.rows("select * from even") == [(4, "x")]


@pytest.mark.parametrize("to, tables", [("flat", {"flat"}), ("kept.*", {"kept.p1", "kept.p2"})])
def test_partitions_keep_their_tree_or_become_one_table(tandem, postgres, to, tables):
    source, target = postgres
    source.sql("""create table p (id int primary key, secret text) partition by range (id);
        create table p1 partition of p for values from (0) to (10); insert into p values (1, 's')""")
    tandem.configure(
        source,
        target,
        apply=f"""map = [{{ table = "p", to = "{to}", drop = ["secret"], set = {{ n = "id + 1" }} }}]""",
    )
    tandem("run", "--once")
    source.sql(
        "create table p2 partition of p for values from (10) to (20); "
        "insert into p values (11, 's'), (2, 's')"
    )
    tandem("run", "--once")
    source.sql("alter table p add w int default 3; update p set id = 12 where id = 1")
    tandem("run", "--once")
    assert target.tables() == tables
    assert target.rows(f"select * from {to.replace('*', 'p')} order by 1") == [
        (2, 3, 3),
        (11, 12, 3),
        (12, 13, 3),
    ]
    tandem("compare", "--stage", "apply")


def test_a_loop_can_rename(tandem, pair):
    source, target = pair
    source.sql("create table t (id int not null primary key, v text); insert into t values (1, 'a')")
    rules = (
        'conflict = [{{ table = "*", resolve = "latest" }}]\n'
        'map = [{{ table = "{}", to = "{}", rename = {{ {} }} }}]\n'
    )
    back = (
        f'[capture.back]\ndatabase = "b"\n{method_for(target)}\nbefore_image = "all"\n'
        '[apply.home]\ntrail = "back"\n'
        'database = "a"\ncopy = "none"\n'
    )
    tandem.configure(
        source,
        target,
        'before_image = "all"',
        rules.format("t", "u", 'v = "w"') + back + rules.format("u", "t", 'w = "v"'),
    )
    tandem("run", "--once")
    source.sql("update t set v = 'first'; insert into t values (2, 'a')")
    target.sql("update u set w = 'second'; insert into u values (3, 'b')")
    tandem("run", "--once")
    wanted = [(1, "second"), (2, "a"), (3, "b")]
    assert source.rows("select * from t order by 1") == target.rows("select * from u order by 1") == wanted
    tandem("compare", "--stage", "apply")


def test_tables_without_a_map_keep_their_whole_schema(tandem, pair):
    source, target = pair
    source.sql(
        PEOPLE
        + "create table other (id integer primary key, v text unique); insert into other values (1, 'a')"
    )
    tandem.configure(source, target, apply=MASKED.replace('"people"', '"*"'))
    tandem("run", "--once")
    assert_same(source, target, ["other"])
    wanted, got = ([line for line in side.schema_dump() if "other" in str(line)] for side in pair)
    assert got == wanted
    assert "cannot be turned round" in tandem("cutover", "apply", "--reverse", code=2).text
    assert "Safe to switch" in tandem("cutover", "apply").stdout


def test_masks_ignore_letter_case(tandem, pair):
    source, target = pair
    source.sql(
        PEOPLE
        + """create table other (id integer primary key, "Email" text, "Card" text);
        insert into other values (1, 'secret', 'secret')"""
    )
    tandem.configure(*pair, MASKED.replace('"people"', '"*"'))
    tandem("run", "--once")
    assert target.rows("select * from other") == [(1, masked("secret"))]


def test_a_table_that_inherits_needs_its_parents_map(tandem, postgres):
    source, target = postgres
    source.sql(PEOPLE + "create table people_too () inherits (people); insert into people_too table people")
    tandem.configure(*postgres, MASKED)
    assert "public.people_too inherits from public.people" in tandem("check", code=2).text
    tandem.configure(*postgres, MASKED.replace('"people"', '"people*"'))
    tandem("run", "--once")
    assert target.rows("select email from people") == [(masked("ann@secret.example"),)] * 2
    assert "tandem.messages" not in tandem("check").text


def test_check_names_what_maps_cannot_do(tandem, sqlite):
    sqlite[0].sql(
        PEOPLE + "create table v1 (id integer primary key); " "create table v2 (id integer primary key, y)"
    )
    tandem.configure(*sqlite, apply='map = [{ table = "v?", to = "whole" }]')
    assert 'main.v2 also has "y"' in tandem("check", code=1).text
    tandem.configure(*sqlite, apply=MASKED)
    assert "the error queue on the target holds changes to main.people" in tandem("check").text
    tandem.configure(
        *sqlite,
        apply='include = [{ table = "v1", where = "id = 1", ' 'map = { to = "x" } }, { table = "v1" }]',
    )
    assert "another rule lets through" in tandem("check", code=2).text
