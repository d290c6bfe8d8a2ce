"""What capture by triggers costs the source's own writes."""

import statistics

from databases import SQLite
from rig import ROUNDS, new_tandem, seconds_for, sized, start_server

ROWS = sized(100_000)
TABLES = """create table item (id integer primary key, name text not null, stock integer,
        price numeric(10, 2));
    create index item_name on item (name);
    create table sale (id integer primary key, item integer, note text);"""
NUMBERS = f"with recursive n(i) as (select 1 union all select i + 1 from n where i < {ROWS})"
FILL = f"{NUMBERS} insert into item select i, 'item ' || i, 100, i % 999 from n"


def small_transactions(database):
    """As an application sends them, but without waiting for the disk."""
    with database.connect() as connection:
        is_sqlite = database.engine == "sqlite"
        connection.execute("pragma synchronous = off" if is_sqlite else "set synchronous_commit = off")
        mark = "?" if is_sqlite else "%s"
        for number in range(1, ROWS // 20):
            connection.execute("begin")
            connection.execute(f"update item set stock = stock - 1 where id = {mark}", [number])
            connection.execute(f"insert into sale values ({mark}, {mark}, 'sold')", [number, number])
            connection.execute("commit")


WRITES = {
    "one large insert": lambda database: database.sql(FILL),
    "one large update": lambda database: database.sql("update item set stock = stock + 1"),
    "small transactions": small_transactions,
}


def times_of_writes(stack, new_database, is_captured):
    source, tandem = new_database(), new_tandem(stack)
    source.sql(("pragma journal_mode = wal;" if source.engine == "sqlite" else "") + TABLES)
    if is_captured:
        tandem.configure(source, new_database())
        tandem("run", "--once")
    return [seconds_for(lambda write=write: write(source)) for write in WRITES.values()]


def measure(stack):
    server = start_server(stack, wal_level="replica")
    engines = {"PostgreSQL": server.database, "SQLite": lambda: SQLite(new_tandem(stack).folder / "shop.db")}
    for engine, new_database in engines.items():
        rounds = [
            [times_of_writes(stack, new_database, captured) for captured in (False, True)]
            for _ in range(ROUNDS)
        ]
        for number, name in enumerate(WRITES):
            plain, captured = (statistics.median(one[side][number] for one in rounds) for side in (0, 1))
            print(
                f"triggers, {engine}: {name}: {captured:.2f} s, {plain:.2f} s without, "
                f"{captured / plain:.1f} times as long"
            )
