"""Transfers, a ledger, schema changes and large values, while everything around them keeps failing."""

import os
import random
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psycopg
import pymysql
import pytest
from databases import assert_same, eventually
from routes import through
from workloads import audit, open_bank, repeating, transfer

SECONDS = int(os.environ.get("TANDEM_SOAK_SECONDS", "240"))
SERVERS = {
    "postgres": {},
    "triggers": {"wal_level": "replica"},
    "mariadb": {"version": "mariadb"},
    "mysql": {"version": "mysql"},
}
WATCH = '[validate.watch]\napply = "apply"\ninterval = "500ms"\nload_percent = 30'
OUTAGES = (
    psycopg.OperationalError,
    pymysql.OperationalError,
    pymysql.InterfaceError,
    sqlite3.OperationalError,
)


def write_large_value(connection, chance):
    text = chance.randbytes(chance.choice([1000, 300_000, 1_000_000])).hex()
    connection.execute(f"update document set body = '{text}' where id = {chance.randint(1, 3)}")


def change_schema(engine, connection, chance):
    # The same text each time would be prepared, and a prepared statement cannot change its columns.
    found = connection.execute(f"select * from shape where id = {chance.getrandbits(50)}")
    columns = [column[0] for column in found.description]
    name = f"c{chance.getrandbits(40)}"
    if chance.random() < 0.15:
        connection.execute(f"create table {name} (id integer primary key, balance bigint)")
        connection.execute(f"insert into {name} select id, balance from account")
    elif len(columns) <= 4:
        connection.execute(f"alter table shape add column {name} integer default 7")
        connection.execute(f"insert into shape (id) values ({chance.getrandbits(50)})")
    elif engine == "sqlite":  # whose triggers refuse a drop
        connection.execute(f"alter table shape rename column {chance.choice(columns[1:])} to {name}")
    else:
        connection.execute(f"alter table shape drop column {chance.choice(columns[1:])}")


class Reconnecting:
    """A database for repeating(), whose steps are cut short when its server goes."""

    def __init__(self, database, step):
        self.database, self.inner = database, step
        self.stack, self.connection, self.steps = ExitStack(), None, 0

    @contextmanager
    def connect(self):
        with suppress(*OUTAGES), self.stack:
            yield None

    def step(self, _, chance):
        try:
            self.connection = self.connection or self.stack.enter_context(self.database.connect())
            self.inner(self.connection, chance)
            self.steps += 1
        except OUTAGES:
            self.connection = None
            with suppress(*OUTAGES, pymysql.Error):
                self.stack.close()


class Soak:
    def __init__(self, tandem, source, target, wires):
        self.tandem, self.source, self.target, self.wires = tandem, source, target, wires
        self.chance, self.struck = random.Random(1), Counter()
        self.process = tandem.start("run")

    def kill(self):
        self.process.kill()
        self.process = self.tandem.start("run")

    def crash(self, database):
        database.server.stop(crash=True)
        database.server.start()

    def crash_source(self):
        self.crash(self.source)

    def crash_target(self):
        self.crash(self.target)

    def cut(self):
        self.chance.choice(self.wires).cut()

    def fill_disk(self):
        # A Tandem that cannot even start is for its service manager to start again.
        eventually(lambda: self.tandem.status("capture").get("state") == "running")
        complaints = self.process.log().count("No space left")
        ballast = self.tandem.state / "ballast"
        with open(ballast, "wb", buffering=0) as file:
            deadline = time.monotonic() + 10
            while self.process.log().count("No space left") == complaints and time.monotonic() < deadline:
                with suppress(OSError):
                    file.write(bytes(1 << 22))
        ballast.unlink()
        self.struck["disk met full"] += self.process.log().count("No space left") > complaints

    def strike_for(self, seconds, faults):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(self.chance.uniform(0.2, 4))
            fault = self.chance.choice(faults)
            fault()
            self.struck[fault.__name__] += 1
            assert self.process.popen.poll() is None, self.process.log()
            # The log, since a false finding is cleared in the next round.
            assert not any(" different, " in process.log() for process in self.tandem.processes)

    def footprint(self):
        """Megabytes and open files, at their least in a few seconds."""
        self.tandem("wait", "--timeout", "3m")
        self.tandem.wait_for_rounds("watch", 2)
        folder, samples = Path(f"/proc/{self.process.popen.pid}"), []
        for _ in range(30):
            time.sleep(0.1)
            pages = int((folder / "statm").read_text().split()[1])
            samples.append((pages // 256, len(list((folder / "fd").iterdir()))))
        return tuple(map(min, zip(*samples, strict=True)))


@pytest.fixture
def small_disk(tandem, cleanups):
    tandem.state.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", tandem.state]).returncode != 0:
        pytest.skip("a disk that can be filled takes the right to mount one")
    cleanups.append(lambda: subprocess.run(["umount", tandem.state], check=True))


@pytest.mark.torture
@pytest.mark.timeout(2 * SECONDS + 600)
@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_soak(tandem, small_disk, new_server, new_database, wire, engine):
    if engine == "sqlite":
        source, target = new_database(engine), new_database(engine)
        for database in (source, target):
            database.sql("pragma journal_mode = wal")
        wires, urls = [], (source.url, target.url)
    else:
        source, target = (new_server(**SERVERS[engine]).database() for _ in range(2))
        wires, urls = zip(through(wire, source), through(wire, target), strict=True)
    for link in wires:
        link.records = False
    open_bank(source)
    source.sql("""create table document (id integer primary key, body text);
        insert into document values (1, ''), (2, ''), (3, ''); create table shape (id bigint primary key)""")
    tandem.configure(*urls, apply=WATCH)
    tandem("run", "--once")

    soak = Soak(tandem, source, target, wires)
    faults = [soak.fill_disk, *([soak.crash_source, soak.crash_target, soak.cut, soak.cut] if wires else [])]
    reader = Reconnecting(target, audit)
    clients = [reader]
    with ExitStack() as stack:
        stack.enter_context(repeating(reader, reader.step, pause=0.1))
        for step, pause in ((transfer, 0.003), (write_large_value, 1), (partial(change_schema, engine), 3)):
            clients.append(writer := Reconnecting(source, step))
            stack.enter_context(repeating(writer, writer.step, pause=pause))
        soak.strike_for(SECONDS * 0.4, [*faults, soak.kill, soak.kill])
        # From here on one process lives through it all, so that a leak would show.
        soak.strike_for(SECONDS * 0.2, faults)
        megabytes, files = soak.footprint()
        steps_before = [client.steps for client in clients]
        soak.strike_for(SECONDS * 0.4, faults)
        megabytes_after, files_after = soak.footprint()
    tandem("wait", "--timeout", "3m")
    assert_same(source, target)
    checked = tandem.wait_for_rounds("watch", 2)["checked"]
    transfers = source.value("select n from counter")
    print(f"\n{engine}: {dict(soak.struck)}")
    print(f"{transfers} transfers, {reader.steps} audits, {checked} rows validated")
    print(f"{megabytes} then {megabytes_after} MB, {files} then {files_after} open files")
    assert checked > 0 and tandem.json("findings") == []
    assert all(client.steps > before for client, before in zip(clients, steps_before, strict=True))
    assert soak.struck["disk met full"] > 0
    assert megabytes_after < megabytes + 30 and files_after <= files + 4
