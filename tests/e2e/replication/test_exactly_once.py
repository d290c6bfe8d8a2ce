"""Whole transactions, once and in order, whatever is killed."""

import os
import random
import time

import pytest
from databases import assert_same, eventually
from workloads import audit, open_bank, repeating, transfer


def survive_kills(tandem, source, target, kills):
    open_bank(source)
    chance = random.Random(7)
    command = ("sync", source.url, target.url)
    with repeating(source, transfer):
        for moment in range(1, 12):  # while it sets up and copies
            process = tandem.start(*command)
            time.sleep(0.025 * moment)
            process.kill()
        tandem.sync(source, target)
        with repeating(target, audit):
            for _ in range(kills):
                before = target.value("select n from counter")
                process = tandem.start(*command)
                eventually(lambda before=before: target.value("select n from counter") > before)
                time.sleep(chance.uniform(0, 0.3))
                process.kill()
    tandem.sync(source, target)
    assert_same(source, target)


def test_a_reader_sees_only_whole_transactions_under_kills(tandem, pair):
    survive_kills(tandem, *pair, kills=10)


@pytest.mark.parametrize("engine", ["mysql", "triggers"])
def test_kills_with_the_other_ways_to_capture(tandem, new_database, engine):
    survive_kills(tandem, new_database(engine), new_database(engine), kills=5)


@pytest.mark.torture
def test_hundreds_of_kills(tandem, pair):
    survive_kills(tandem, *pair, kills=200)


@pytest.mark.parametrize(
    "server",
    [{}, {"wal_level": "replica"}, {"version": "mariadb"}, {"version": "mysql"}],
    ids=["postgres", "triggers", "mariadb", "mysql"],
)
def test_crashes_of_both_servers_are_ridden_out(tandem, new_server, server):
    source, target = new_server(**server).database(), new_server(**server).database()
    open_bank(source)
    process = tandem.start("sync", source.url, target.url)
    for database, stage in [(source, "capture"), (target, "apply")] * 2:
        with repeating(source, transfer):
            eventually(lambda: tandem.status("apply").get("position"))
            tandem("wait")
        database.server.stop(crash=True)
        if database is target:
            source.sql("update account set note = concat(note, '.') where id = 1")
        assert "error" in tandem.wait_for_state(stage, "retrying")
        database.server.start()
    tandem("wait")
    assert_same(source, target)
    eventually(lambda: tandem("status", code=None).returncode == 0)
    process.stop()


def test_a_chain_passes_on_what_an_apply_wrote(tandem, pair, new_database):
    first, middle = pair
    last = new_database(first.engine, 0)
    open_bank(first)
    for _ in range(2):
        with repeating(first, transfer):
            tandem.sync(first, middle, "--state-dir", "near")
        tandem.sync(first, middle, "--state-dir", "near")
        tandem.sync(middle, last, "--state-dir", "far")
        assert_same(first, last)


def peak_megabytes_for_one_transaction(tandem, source, target, rows):
    source.sql("create table t (id integer primary key, v text)")
    tandem.sync(source, target)
    source.sql(f"""with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
        insert into t select i, '{"x" * 80}' || i from n""")
    process = tandem.start("sync", source.url, target.url)
    tandem("wait", "--timeout", "10m")
    with open(f"/proc/{process.popen.pid}/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024
    assert target.rows("select count(*), sum(id) from t") == [(rows, rows * (rows + 1) // 2)]
    print(f"{source.engine}: {rows} rows in one transaction, {peak} MB resident at most")
    return peak


@pytest.mark.skipif("TANDEM" in os.environ, reason="another build, such as one with sanitizers, uses more")
def test_a_transaction_larger_than_a_batch_streams(tandem, pair):
    assert peak_megabytes_for_one_transaction(tandem, *pair, rows=1_200_000) < 160


@pytest.mark.torture
def test_five_million_rows_in_one_transaction(tandem, pair):
    assert peak_megabytes_for_one_transaction(tandem, *pair, rows=5_000_000) < 256
