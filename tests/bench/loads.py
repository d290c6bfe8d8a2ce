"""The backlogs. Each can be made `scale` times as long."""

from collections.abc import Callable
from typing import NamedTuple

from rig import sized

PGBENCH_SCALE = sized(10, 1)
CUSTOMERS = sized(100_000)

EVENTS = (
    "create table events (id bigint primary key, kind int, price numeric(10, 2), body text, at timestamptz);"
)
EVENT = "i, i % 100, i % 9999 / 100.0, repeat(md5(i::text), 2), clock_timestamp()"
SHOP = f"""
    create table customer (id int primary key, email text not null unique, name text, street text, city text,
        country char(2), phone text, notes text, settings jsonb, credit numeric(12, 2), joined date,
        seen_at timestamptz);
    create table purchase (id bigint primary key, reference uuid not null unique,
        customer int not null references customer, status text not null, total numeric(12, 2), address text,
        placed_at timestamptz, changed_at timestamptz);
    create index on purchase (customer);
    create table line (purchase bigint references purchase on delete cascade, number int, article int,
        quantity int, price numeric(10, 2), primary key (purchase, number));
    insert into customer select i, 'customer' || i || '@example.com', md5(i::text), repeat(md5(i::text), 2),
        'city ' || i % 500, 'NL', i * 7919::bigint, repeat(md5(i::text), 12),
        jsonb_build_object('language', 'nl', 'newsletter', i % 2 = 0, 'theme', md5(i::text)), 1000,
        current_date, now() from generate_series(1, {CUSTOMERS}) i;"""


def events(count):
    return f"insert into events select {EVENT} from generate_series(1, {sized(count)}) i;"


def commits(count, body, every=1):
    """`body` may use the round `i`, and `r`, a random number below a million. `count` is at full size."""
    return f"""set synchronous_commit = off; set enable_seqscan = off;
        do $$ declare r int; begin for i in 1..{sized(count)} loop r := random() * {sized(10**6) - 1};
        {body}; if i % {every} = 0 then commit; end if; end loop; end $$;"""


class Workload(NamedTuple):
    # Nothing for pgbench's own.
    tables: str | None
    backlog: Callable[[int], str]
    logs_whole_rows: bool = False
    # Whether a transaction is large enough for the server to stream it.
    streams: bool = False

    def prepare(self, source):
        if self.tables is None:
            source.server.run("pgbench", "-iq", f"-s{PGBENCH_SCALE}", source.url)
        source.sql(f"{self.tables or ''} create table finished (id int primary key); analyze")

    def write(self, source, scale=1):
        source.sql(f"{self.backlog(scale)} set synchronous_commit = on; insert into finished values (1)")
        source.sql("checkpoint")


def pgbench_backlog(scale):
    return commits(
        150_000 * scale,
        """update pgbench_accounts set abalance = abalance + 1 where aid = r + 1;
        update pgbench_tellers set tbalance = tbalance + 1 where tid = r % 100 + 1;
        update pgbench_branches set bbalance = bbalance + 1 where bid = r % 10 + 1;
        insert into pgbench_history values (r % 100 + 1, r % 10 + 1, r + 1, 1, now())""",
    )


def scattered_updates(scale):
    return commits(400_000 * scale, "update events set price = price + 1, kind = 7 where id = r + 1", every=4)


def shop_backlog(scale):
    return commits(
        50_000 * scale,
        f"""insert into purchase values (i, gen_random_uuid(), r % {CUSTOMERS} + 1, 'new', r % 9999 / 100.0,
            repeat(md5(i::text), 3), now(), now());
        insert into line select i, n, r % 5000, n, r % 999 / 10.0 from generate_series(1, 3) n;
        update customer set credit = credit - 1, seen_at = now() where id = r % {CUSTOMERS} + 1;
        update purchase set status = 'paid', changed_at = now() where id = i - r % 5000;
        if r % 20 = 0 then delete from purchase where id = i - 6000; end if""",
    )


WORKLOADS = {
    "pgbench": Workload(None, pgbench_backlog),
    "inserts": Workload(
        EVENTS, lambda scale: commits(300_000 * scale, f"insert into events values ({EVENT})")
    ),
    "updates": Workload(EVENTS + events(1_000_000), scattered_updates),
    "bulk": Workload(EVENTS, lambda scale: events(1_000_000 * scale), streams=True),
    "shop": Workload(SHOP, shop_backlog, logs_whole_rows=True),
}
