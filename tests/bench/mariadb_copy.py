"""Tandem and its peers copy a MariaDB database, indexes included, to MariaDB and to PostgreSQL."""

import subprocess
import tempfile
from collections import defaultdict

from rig import ROUNDS, cost_of, cost_of_tandem, new_tandem, report_race, sized, start_mariadb, start_server

SHOP = f"""
    create table customer (id int primary key, email varchar(80) not null unique, name varchar(40),
        notes text,
        credit decimal(12, 2), joined date);
    create table purchase (id bigint primary key, customer int not null, status varchar(12) not null,
        total decimal(12, 2), address varchar(200), placed_at datetime(6), key (customer), key (placed_at));
    insert into customer select seq, concat('customer', seq, '@example.com'), md5(seq),
        repeat(md5(seq), 8), 1000,
        current_date from seq_1_to_{sized(100_000)};
    insert into purchase select seq, seq * 7919 % {sized(100_000)} + 1, 'paid', seq % 9999 / 100,
        repeat(md5(seq), 2),
        now(6) - interval seq second from seq_1_to_{sized(1_000_000)};
    analyze table customer, purchase"""
SUMS = """select count(*), sum(total), sum(customer), sum(length(address)),
    (select sum(length(email) + length(notes)) from customer) from purchase"""


def quietly(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def by_mydumper(source, target):
    def copy():
        with tempfile.TemporaryDirectory() as folder:
            common = ["--host=127.0.0.1", "--user=root", "--threads=4"]
            quietly(
                "mydumper",
                *common,
                f"--port={source.server.port}",
                f"--database={source.name}",
                "--rows=100000",
                "-o",
                folder,
            )
            quietly(
                "myloader",
                *common,
                f"--port={target.server.port}",
                f"--database={target.name}",
                "--enable-binlog",
                "-d",
                folder,
            )

    return cost_of(copy, target)


def by_pgloader(source, target):
    def copy():
        with tempfile.TemporaryDirectory() as folder:
            quietly("pgloader", "--root-dir", folder, source.url_as("root"), target.url)

    cost = cost_of(lambda: (copy(), target.sql("analyze")), target)
    target.sql(f"alter database {target.name} set search_path = {source.name}")
    return cost


def race(stack, label, far, peer, by_peer):
    source = start_mariadb(stack).database()
    source.native_sql(SHOP)

    def by_tandem(source, target):
        tandem = new_tandem(stack)
        tandem.configure(source, target)
        cost = cost_of_tandem(tandem, target, "run", "--once")
        tandem("teardown", "--yes")
        return cost

    wanted, costs = source.rows(SUMS), defaultdict(list)
    for who, copy in [(peer, by_peer), ("Tandem", by_tandem)] * ROUNDS:
        target = far.database()
        costs[who].append(copy(source, target))
        assert target.rows(SUMS) == wanted, who
        far.drop(target)
    return report_race(label, costs, {})


def race_to_mariadb(stack):
    far = start_mariadb(stack, innodb_flush_log_at_trx_commit=1, sync_binlog=1)
    return race(stack, "first copy, MariaDB", far, "mydumper and myloader", by_mydumper)


def race_to_postgres(stack):
    return race(stack, "first copy, MariaDB to PostgreSQL", start_server(stack, 15), "pgloader", by_pgloader)
