"""Which changes flow: subsets, operations, tags, and what happens when rules change."""

import pytest
from databases import assert_same
from workloads import tagged

ORDERS = """create table orders (id integer primary key, region text, total numeric(9, 1), note text);
    insert into orders values (1, 'EU', 1.5, 'a'), (2, 'US', 2, 'b'), (3, null, 3, 'c');"""


def ids(database, table="orders"):
    return [number for (number,) in database.rows(f"select id from {table} order by 1")]


def where(condition, table="orders", key="include"):
    return f'{key} = [{{ table = "{table}", where = "{condition}" }}]'


@pytest.mark.parametrize("place", ["capture", "apply"])
def test_rows_move_in_and_out_of_a_subset_with_their_large_values(tandem, pair, place):
    source, target = pair
    source.sql(ORDERS)
    large = "".join(f"{number**3:x}" for number in range(200_000))
    source.sql(f"update orders set note = '{large}' where id = 2")
    tandem.configure(source, target, **{place: where("region <> 'US'")})
    tandem("run", "--once")
    assert ids(target) == [1]

    source.sql("""update orders set region = 'US' where id = 1; update orders set region = 'EU' where id = 2;
        update orders set total = 9 where id = 3;
        insert into orders values (4, 'US', 0, ''), (5, 'UK', 0, '');
        delete from orders where id = 4""")
    assert "copying" not in tandem("run", "--once").text
    assert ids(target) == [2, 5]
    assert target.value("select note from orders where id = 2") == large
    tandem("compare", "--stage", "apply")

    target.sql("delete from orders where id = 5; insert into orders values (1, 'US', 1.5, 'a')")
    (report,) = tandem.json("compare", "--stage", "apply", code=1)["tables"]
    assert (report["rows"], report["missing"], report["extra"]) == (2, 1, 1)
    tandem("compare", "--stage", "apply", "--repair", "--yes")
    assert ids(target) == [2, 5]


def test_exclusions_come_first_and_null_meets_neither(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    tandem.configure(source, target, apply=where("total > 1") + "\n" + where("region = 'US'", key="exclude"))
    tandem("run", "--once")
    assert ids(target) == [1, 3]


def test_big_integers_and_decimals_compare_exactly(tandem, postgres):
    source, target = postgres
    source.sql("create table t (id bigint primary key, n numeric)")
    condition = "id = 9007199254740993 or n > 0.100000000000000000000000000001"
    tandem.configure(source, target, apply=where(condition, "t"))
    tandem("run", "--once")
    source.sql("""insert into t values (9007199254740992, 0), (9007199254740993, 0),
        (1, 0.100000000000000000000000000001), (2, 0.100000000000000000000000000002)""")
    tandem("run", "--once")
    assert ids(target, "t") == [2, 9007199254740993]


def test_a_large_value_that_the_log_lacks_brings_a_new_copy(tandem, postgres):
    source, target = postgres
    source.sql(
        ORDERS
        + "update orders set note = (select string_agg(md5(i::text), '') from generate_series(1, 999) i)"
    )
    tandem.configure(source, target, apply=where("id > 100"))
    tandem("run", "--once")
    assert source.value("select relreplident from pg_class where relname = 'orders'") == "d"
    source.sql("update orders set id = 101 where id = 1")
    assert "must be copied again" in tandem("run", "--once").text
    assert target.rows("select id, length(note) from orders") == [(101, 999 * 32)]


def test_a_file_that_cannot_be_read_does_not_change_what_the_source_logs(tandem, postgres):
    source, target = postgres
    source.sql(ORDERS)
    tandem.configure(source, target)
    tandem("run", "--once")
    renames = tandem.state / "stages/apply/renames"
    renames.unlink(missing_ok=True)
    renames.mkdir()
    assert "renames" in tandem("run", "--once", "--only", "capture", code=3).text
    assert source.value("select relreplident from pg_class where relname = 'orders'") == "d"


def test_operations_and_old_values_choose_changes_but_not_the_copy(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    rules = """exclude = [{ operation = "delete" }, { table = "orders", where = "new.total < old.total" }]"""
    tandem.configure(source, target, apply=rules)
    assert "repair refuses" in tandem("check").stdout
    tandem("run", "--once")
    source.sql("delete from orders where id = 1; update orders set total = 2.5")
    tandem("run", "--once")
    assert target.rows("select id, total * 1.0 from orders order by 1") == [
        (1, 1.5),
        (2, 2.5),
        (3, 3),
    ]
    assert "meant to differ" in tandem("compare", "--stage", "apply", "--repair", "--yes", code=1).text
    assert ids(target) == [1, 2, 3]


def test_a_tag_in_a_rule_chooses_transactions(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    tandem.configure(source, target, 'tags = ["*"]', 'exclude = [{ tag = "bulk" }]')
    tandem("run", "--once")
    for number, tag in ((4, "bulk"), (5, "other")):
        source.sql(tagged(source, tag, f"insert into orders (id) values ({number})"))
    tandem("run", "--once")
    assert ids(target) == [1, 2, 3, 5]


def test_an_origin_in_a_rule_is_a_databases_name(tandem, sites):
    a, b, c = sites.values()
    a.sql(ORDERS)
    tandem.link(sites, "ab bc")
    config = tandem.folder / "tandem.toml"
    config.write_text(
        config.read_text()
        + """exclude = [{ origin = "b", operation = "insert" }]
        map = [{ table = "orders", set = { origin = "origin()" } }]"""
    )
    tandem("run", "--once")
    a.sql("insert into orders (id) values (4)")
    b.sql("insert into orders (id) values (5)")
    tandem("run", "--once")
    assert c.rows("select id, origin from orders where id > 3") == [(4, "a")]


@pytest.mark.parametrize("place", ["capture", "apply"])
def test_kinds_of_schema_change_can_be_excluded(tandem, pair, place):
    source, target = pair
    source.sql(
        ORDERS
        + "create table other (id integer primary key, v text not null); insert into other values (1, 'x')"
    )
    tandem.configure(source, target, **{place: 'exclude = [{ operation = ["drop table", "create index"] }]'})
    tandem("run", "--once")
    source.sql(
        "drop table other; create index by_region on orders (region); alter table orders add extra int"
    )
    tandem("run", "--once")
    assert target.rows("select * from other") == [(1, "x")]
    assert "by_region" not in str(target.schema_dump())
    assert_same(source, target, ["orders"])


@pytest.mark.parametrize("place", ["capture", "apply"])
def test_a_changed_rule_names_the_tables_that_need_a_new_copy(tandem, pair, place):
    source, target = pair
    source.sql(ORDERS + "create table other (id integer primary key)")

    def configure(condition):
        rules = f'include = [{{ table = "orders", where = "{condition}" }}, {{ table = "other" }}]'
        tandem.configure(source, target, **{place: rules})

    configure("region = 'EU'")
    tandem("run", "--once")
    configure("REGION='EU' -- the same")
    tandem("run", "--once")

    configure("region = 'US'")
    source.sql("update orders set total = 7")
    said = tandem("check", code=1).stdout
    assert f"a new copy is needed of {source.schema}.orders [apply]\n" in said
    assert "tandem recopy apply" in tandem("run", "--once", code=3).text
    tandem("recopy", "apply", "orders", "--yes")
    tandem("run", "--once")
    assert target.rows("select id, total from orders") == [(2, 7)]

    configure("region in ('US', 'UK')")
    tandem("resume", "apply", "--accept-rules")
    source.sql("insert into orders (id, region) values (4, 'UK')")
    assert "copying" not in tandem("run", "--once").text
    assert ids(target) == [2, 4]


def test_a_first_condition_needs_a_new_copy_although_the_backlog_has_no_old_values(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    tandem.configure(source, target)
    tandem("run", "--once")
    source.sql("update orders set region = 'EU' where id = 2; delete from orders where id = 1")
    tandem.configure(source, target, where("region = 'EU'"))
    assert "a new copy is needed" in tandem("run", "--once", code=3).text
    tandem("recopy", "apply", "orders", "--yes")
    tandem("run", "--once")
    assert ids(target) == [2]


def test_variables_and_lookups_are_values_and_count_as_rules(tandem, pair):
    source, target = pair
    source.sql(ORDERS + "insert into orders (id, region) values (4, 'x'' or ''1''=''1'), (5, 'a;\"b\"')")
    rules = where("region = var.one or lookup('known', region) = 'yes'")
    tandem.configure(
        source, target, apply=rules + '\n[variables]\none = "${ONE}"\n[lookup]\nknown = "known.csv"'
    )
    tandem.environment["ONE"] = "x' or '1'='1"
    table = tandem.folder / "known.csv"
    table.write_bytes(b'\xef\xbb\xbfregion;known\r\nEU;yes\r\n\r\n"a;""b""";yes\r\nUS;no')
    tandem("run", "--once")
    assert ids(target) == [1, 4, 5]
    table.write_text("US,yes\n")
    assert "a new copy is needed" in tandem("check", code=1).stdout
    del tandem.environment["ONE"]
    assert "ONE is not set" in tandem("check", code=2).text
    assert "stopped" in tandem("status").stdout


def test_an_expression_that_fails_parks_its_transaction_and_can_be_retried(tandem, pair):
    source, target = pair
    source.sql(ORDERS + "update orders set note = '1'")
    mapped = 'on_error = "park"\nmap = [{{ table = "orders", set = {{ n = "{}" }} }}]'
    tandem.configure(source, target, apply=mapped.format("note::int"))
    tandem("run", "--once")
    source.sql("insert into orders (id, note) values (4, 'four')")
    tandem("run", "--once", code=1)
    source.sql("insert into orders (id, note) values (5, '5')")
    tandem("run", "--once", code=1)
    assert "cannot be converted to integer" in tandem("errors", "show", "--all", code=None).stdout
    assert ids(target) == [1, 2, 3, 5]
    (report,) = tandem.json("compare", "--stage", "apply", "--where", "id <> 4")["tables"]
    assert report["rows"] == 4
    tandem.configure(source, target, apply=mapped.format("case when note ~ '^[0-9]+$' then note::int end"))
    tandem("resume", "apply", "--accept-rules")
    tandem("errors", "retry", "--all")
    assert target.rows("select note, n from orders where id = 4") == [("four", None)]


def test_check_prints_the_rules_and_no_secret(tandem, sqlite):
    source, target = sqlite
    source.sql(ORDERS)
    tandem.environment["KEY"] = "hunter2"
    rules = (
        where("note <> '${KEY}'")
        + """\nmap = [{ table = "orders", to = "o", set = { note = "mask(note, '${KEY}')" } }]"""
    )
    tandem.configure(source, target, 'tables = ["ord*"]', rules)
    said = tandem("check").text
    assert 'rule: include { table = "ord*" }' in said
    assert """rule: include { table = "orders", where = "note <> '${KEY}'" }""" in said
    assert "rule: map main.orders: goes to main.o; sets note" in said
    assert "hunter2" not in said + tandem("run", "--once", "--verbose").text


MISTAKES = {
    where("region = "): "syntax error",
    where("regoin = 'EU'"): 'did you mean "region"',
    where("total > 'many'"): "cannot be converted to numeric",
    where("region > 5"): "text and bigint do not go together",
    where("total"): "a condition needs boolean",
    where("lowr(region) = 'eu'"): "did you mean lower()",
    where("true; drop table orders"): "not one expression",
    where("id in (select 1)"): "subqueries",
    where("id = var.none"): 'no variable "none"',
    where("twice > 2"): "the log does not carry it",
    where("(" * 4000 + "id" + "+1)" * 4000 + " > 0"): "nested up to 100",
    where("id > 0", "ordrs", "exclude"): 'did you mean "orders"',
    'exclude = [{ operation = "delte" }]': 'did you mean "delete"',
    "exclude = [{}]": "tests nothing",
    'map = [{ table = "orders", drop = ["ntoe"] }]': 'did you mean "note"',
    'map = [{ table = "ordrs", drop = ["note"] }]': 'did you mean "orders"',
    'map = [{ table = "orders", set = { ntoe = "lower(ntoe)" } }]': 'did you mean "note"',
    'map = [{ table = "orders", rename = { note = "region" } }]': "two columns",
    'map = [{ table = "orders", types = { note = "text); drop table x; --" } }]': "syntax error",
    'map = [{ table = "orders", set = { id = "commit_position()" } }]': "would depend on when",
    'map = [{ table = "orders", merge_by = ["note"] }]': "not the same for every row",
    'handler = [{ lua = "none.lua" }]': "there is no file",
}


def test_mistakes_are_reported_with_their_line_before_anything_moves(tandem, postgres):
    source, target = postgres
    source.sql(ORDERS + "alter table orders add twice int generated always as (id * 2) stored")
    for rules, said in MISTAKES.items():
        tandem.configure(source, target, apply=rules)
        for command in ("check", "run"):
            text = tandem(command, code=2).text
            assert said in text and "tandem.toml:12: " in text, rules[:80]
    assert not tandem.state.exists() and not target.tables() and not source.own_objects()


@pytest.mark.parametrize("before_image", ['"key"', '["total"]'])
def test_a_condition_on_what_the_log_will_not_carry_is_refused(tandem, postgres, before_image):
    source, target = postgres
    source.sql(ORDERS)
    tandem.configure(source, target, f"before_image = {before_image}", where("region = 'EU'"))
    assert (
        'old values of "region" in public.orders, which the log will not carry'
        in tandem("check", code=2).text
    )
    tandem.configure(
        source, target, 'map = [{ table = "orders", drop = ["region"] }]', where("region = 'EU'")
    )
    assert "has no such column" in tandem("check", code=2).text


def test_validation_follows_the_rules_and_repairs_by_them(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    rules = (
        where("region = 'EU'")
        + """
        map = [{ table = "orders", to = "eu", rename = { id = "number" }, set = { note = "upper(note)" } }]
        [validate.watch]
        apply = "apply"
        interval = "50ms"
        modes = ["trail", "activity", "sweep"]
        load_percent = 100
        repair = true"""
    )
    tandem.configure(source, target, apply=rules)
    tandem.start("run")
    tandem("wait")
    source.sql("update orders set region = 'EU' where id = 2")
    tandem("wait")
    status = tandem.wait_for_rounds("watch", 3)
    assert status["checked"] > 0 and status["repaired"] == status["different"] == 0
    target.sql("update eu set note = 'wrong'")
    tandem.wait_for_rounds("watch", 4)
    assert target.rows("select number, note from eu order by 1") == [(1, "A"), (2, "B")]


def test_an_excluded_update_moves_no_row(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    tandem.configure(
        *pair,
        apply="""exclude = [{ table = "orders", operation = "update", \
    where = "note = 'x'" }]""",
    )
    tandem("run", "--once")
    for note in "xy":
        source.sql(f"update orders set note = '{note}' where id = 1")
        tandem("run", "--once")
        assert ids(target) == [1, 2, 3]
        if note == "x":
            assert target.value("select note from orders where id = 1") == "a"
            target.sql("update orders set note = 'x' where id = 1")


def test_a_column_that_takes_the_name_of_a_condition_chooses_anew(tandem, pair):
    source, target = pair
    source.sql(ORDERS)
    tandem.configure(*pair, apply=where("region = 'EU'"))
    tandem("run", "--once")
    source.sql("alter table orders rename region to area; alter table orders add region text default 'EU'")
    tandem("run", "--once")
    assert ids(target) == [1, 2, 3]


@pytest.mark.parametrize("condition", ["n = '10'", "n in ('9', '10')", "code = 10", "n = var.ten"])
def test_sqlite_columns_give_constants_their_affinity(tandem, sqlite, condition):
    sqlite[0].sql(
        "create table orders (id integer primary key, n int, code text); "
        "insert into orders values (1, 10, 10), (2, 7, 7)"
    )
    tandem.configure(*sqlite, apply=where(condition) + '\n[variables]\nten = "10"')
    tandem("run", "--once")
    assert ids(sqlite[1]) == [1]


def test_times_compare_as_times_and_loose_types_are_refused(tandem, postgres):
    postgres[0].sql(
        "create table orders (id int primary key, t time, ip inet); "
        "insert into orders values (1, '10:00'), (2, '8:00')"
    )
    tandem.configure(*postgres, apply=where("ip = '10.0.0.1/32'"))
    assert "cannot compare values of type inet" in tandem("check", code=2).text
    tandem.configure(*postgres, apply=where("t = ${HOME}"))
    assert "outside quotes" in tandem("check", code=2).text
    tandem.configure(*postgres, apply=where("t > '9:00' and t = '10:00'"))
    tandem("run", "--once")
    assert ids(postgres[1]) == [1]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('code, name\n EU , "Eu, rope" \n', [("Eu, rope",)]),
        ("code;name;\nEU;Old World;\n;;\n", [("Old World",)]),
        ("US,\nEU,\n", [("EU",)]),
        ("\n", "is empty"),
        ("ID,name\n", "may be its header"),
        ("EU,Europe,west\n", "has 3 fields"),
    ],
)
def test_a_look_up_file_as_people_save_it(tandem, sqlite, text, outcome):
    source, target = sqlite
    source.sql("create table t (id integer primary key, v text); insert into t values (1, 'EU')")
    (tandem.folder / "names.csv").write_text(text)
    rule = """map = [{ table = "t", set = { v = "lookup('names', v)" } }]\n[lookup]\nnames = "names.csv" """
    tandem.configure(source, target, apply=rule)
    done = tandem("run", "--once", code=2 * isinstance(outcome, str))
    assert outcome in done.stderr if done.returncode else target.rows("select v from t") == outcome
