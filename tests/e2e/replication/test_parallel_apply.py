"""A backlog goes to the target on several connections, and readers cannot tell."""

import random

import pytest
from databases import assert_same, eventually
from workloads import audit, fill, open_bank, repeating, transfer

# A trigger for replicated rows stands in for a slow disk, and notes who wrote each row.
SLOW = """create table writers (pid int); create function slowly() returns trigger language plpgsql as
    'begin perform pg_sleep(0.002); insert into public.writers values (pg_backend_pid()); return new; end';
    grant all on writers to public;
    create trigger slowly before insert or update on {0} for each row execute function slowly();
    alter table {0} enable replica trigger slowly"""


def transfers(source, count):
    chance = random.Random(count)
    with source.connect() as connection:
        for _ in range(count):
            transfer(connection, chance)


def each_in_a_transaction(source, statement, count):
    source.sql(f"do $$ begin for i in 1..{count} loop {statement}; commit; end loop; end $$")


def writers(target):
    return target.value("select count(distinct pid) from writers")


@pytest.fixture
def slow(tandem, postgres):
    """Copies a source, and makes one of the target's tables slow."""

    def start(table, apply="", capture="", target_url=None):
        tandem.configure(postgres[0], target_url or postgres[1], capture, apply)
        tandem("run", "--once")
        postgres[1].sql(SLOW.format(table))
        return postgres

    return start


def test_readers_see_whole_transactions_in_order_through_kills(tandem, postgres, slow):
    open_bank(postgres[0])
    source, target = slow("account")
    transfers(source, 3000)
    with repeating(target, audit):
        for goal in (300, 1200):
            process = tandem.start("run")
            eventually(lambda goal=goal: target.value("select n from counter") > goal)
            process.kill()
        tandem("run", "--once")
    assert_same(source, target, source.tables())
    assert writers(target) > 10


@pytest.mark.parametrize(("setting", "limit", "most"), [("max_workers = 1", -1, 1), ("", 8, 5), ("", 2, 1)])
def test_it_keeps_to_the_connections_that_it_may_have(tandem, postgres, slow, cleanups, setting, limit, most):
    source, target = postgres
    role = f"few_{target.name}"
    target.sql(f"""create role {role} login; alter database {target.name} owner to {role};
        grant set on parameter session_replication_role to {role}""")
    source.sql("create table t (id int primary key)")
    target.sql(f"create table t (id int primary key); alter table t owner to {role}")
    slow("t", setting, target_url=target.url_as(role))
    target.sql(f"alter role {role} connection limit {limit}")
    each_in_a_transaction(source, "insert into t values (i)", 600)
    assert "warning" not in tandem("run", "--once").text
    assert_same(source, target, ["t"])
    assert (1 if most == 1 else 2) <= writers(target) <= most


def test_a_conflict_stops_it_with_all_before_committed_and_nothing_after(tandem, postgres, slow):
    fill(postgres[0], "t", 1000)
    source, target = slow("t")
    target.sql("delete from t where id = 700")
    each_in_a_transaction(source, "update t set v = 'new' where id = i", 1000)
    assert "id = 700" in tandem("run", "--once", code=3).text
    assert target.rows("select count(*), max(id) from t where v = 'new'") == [(699, 699)]
    assert writers(target) > 2


def test_sequences_arrive_though_their_batch_was_a_workers_and_the_apply_died(tandem, postgres, slow):
    postgres[0].sql("create table t (id serial primary key); create table later (id int primary key)")
    source, target = slow("t")
    tandem("pause", "apply")
    process = tandem.start("run")
    each_in_a_transaction(source, "insert into t default values", 300)
    eventually(lambda: "has reached 300" in tandem("trail", "dump", "capture").stdout)
    each_in_a_transaction(source, "insert into t values (-i)", 600)
    source.sql("insert into later values (1)")
    with target.connect() as blocker:
        blocker.execute("begin; insert into later values (1)")
        tandem("resume", "apply")
        eventually(lambda: target.value("select count(*) from t") > 400)
        process.kill()
        blocker.execute("rollback")
    tandem("run", "--once", "--only", "apply")
    assert target.value("select nextval('t_id_seq')") == 301


def test_unique_values_and_parents_can_change_hands_between_batches(tandem, pair):
    source, target = pair
    source.sql("""create table seat (id integer primary key, place integer not null unique);
        create table note (id integer primary key, seat integer, foreign key (seat) references seat (id))""")
    tandem.configure(source, target, apply="check_constraints = true")
    tandem("run", "--once")
    chance, seats = random.Random(1), {}
    with source.connect() as connection:
        for number in range(1, 1500):
            free = chance.choice([place for place in range(41) if place not in seats.values()])
            seat = chance.randrange(40)
            if seat not in seats:
                connection.execute(f"insert into seat values ({seat}, {free})")
                connection.execute(f"insert into note values ({number}, {seat})")
            elif chance.random() < 0.3:
                connection.execute(f"delete from note where seat = {seat}")
                connection.execute(f"delete from seat where id = {seat}")
                del seats[seat]
                continue
            else:
                connection.execute(f"update seat set place = {free} where id = {seat}")
            seats[seat] = free
    tandem("run", "--once")
    assert_same(source, target)


def test_mysql_takes_a_backlog_on_several_connections(tandem, mysql):
    source, target = mysql
    open_bank(source)
    tandem.sync(source, target)
    target.native_sql("""create table writers (pid int);
        create trigger slowly before update on account for each row
        insert into writers select connection_id() + sleep(0.002) where @tandem_applying is not null""")
    transfers(source, 1000)
    with repeating(target, audit):
        tandem.sync(source, target)
    assert_same(source, target, source.tables())
    assert writers(target) > 4


def test_a_site_after_the_target_learns_where_the_workers_transactions_came_from(tandem, new_database):
    sites = {name: new_database("postgres", side) for name, side in zip("abc", (0, 1, 1), strict=True)}
    sites["a"].sql("create table t (id int primary key)")
    tandem.link(sites, "ab bc", capture='tables = ["t"]')
    tandem("run", "--once")
    sites["b"].sql(SLOW.format("t"))
    each_in_a_transaction(sites["a"], "insert into t values (i)", 500)
    tandem("run", "--once")
    assert_same(sites["a"], sites["c"], ["t"])
    origins = {
        str(entry.get("origin")) for entry in tandem.dump("from_b") if entry.get("operation") == "insert"
    }
    assert writers(sites["b"]) > 2 and len(origins) == 1 and "None" not in origins


def test_a_keyless_child_whose_rows_come_and_go_within_a_batch(tandem, postgres, slow):
    postgres[0].sql("create table t (id int primary key); create table queue (t int references t)")
    source, target = slow("t", "check_constraints = true")
    each_in_a_transaction(
        source, "insert into t values (i); insert into queue values (i); delete from queue", 600
    )
    tandem("run", "--once")
    assert_same(source, target, ["t", "queue"])
    assert writers(target) > 2
