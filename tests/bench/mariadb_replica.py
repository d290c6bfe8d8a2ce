"""Tandem and MariaDB's own replica drain the same backlogs in turn."""

import statistics
import time

from mysql_databases import Mysql
from rig import new_tandem, sized, start_mariadb

ACCOUNTS, TRANSACTIONS = sized(200_000), sized(100_000)
# As mode and threads.
REPLICA_SETTINGS = [
    ("none", 0),
    ("optimistic", 4),
    ("optimistic", 16),
    ("optimistic", 64),
    ("aggressive", 16),
]


def race(stack):
    """Both targets are on one server, which syncs each commit. The replica drains at each setting in turn."""
    durable = {"innodb_flush_log_at_trx_commit": 1, "sync_binlog": 1}
    near = start_mariadb(stack)
    far = start_mariadb(stack, log_slave_updates=1, **durable)
    tandem = new_tandem(stack)
    source, ours = near.database(), far.database()
    theirs = Mysql(far, source.name)
    source.sql(f"""create table account (id int primary key, balance bigint not null, note char(84));
        insert into account select seq, 0, '' from seq_1_to_{ACCOUNTS};
        create table history (id bigint primary key, account int, at datetime(6))""")
    tandem.sync(source, ours)
    far.admin.sql(
        f"change master to master_host = '127.0.0.1', master_port = {near.port}, "
        f"master_user = 'root', master_use_gtid = slave_pos"
    )

    def drain_replica():
        goal = source.value("select @@gtid_binlog_pos")
        far.admin.sql(f"start slave; select master_gtid_wait('{goal}'); stop slave")

    far.admin.sql("set global gtid_slave_pos = ''")
    drain_replica()
    times = {}
    for number, (mode, threads) in enumerate(REPLICA_SETTINGS):
        with source.connect() as connection:
            connection.execute(f"""begin not atomic for i in {number * TRANSACTIONS} ..
                {(number + 1) * TRANSACTIONS - 1} do
                set @r = 1 + floor(rand() * {ACCOUNTS}); start transaction;
                update account set balance = balance + 1 where id = @r;
                insert into history values (i, @r, now(6)); commit; end for; end""")
        far.admin.sql(f"set global slave_parallel_mode = {mode}, global slave_parallel_threads = {threads}")
        for name, drain in (
            (f"{mode} {threads}", drain_replica),
            (f"Tandem {number}", lambda: tandem.sync(source, ours)),
        ):
            start = time.monotonic()
            drain()
            times[name] = time.monotonic() - start
            print(f"mariadb, {name}: {times[name]:.1f} s")
        assert ours.rows("checksum table account")[0][1] == theirs.rows("checksum table account")[0][1]
        assert ours.value("select count(*) from history") == theirs.value("select count(*) from history")
    own = statistics.median(seconds for name, seconds in times.items() if name.startswith("Tandem"))
    peer = min(seconds for name, seconds in times.items() if not name.startswith("Tandem"))
    print(f"mariadb: replica at its best {peer:.1f} s, Tandem {own:.1f} s, {peer / own:.1f}x")
    return {"MariaDB 10.11": peer / own}
