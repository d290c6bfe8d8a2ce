"""Seeded schema changes between writes and kills end in equal schemas and rows."""

import itertools
import random
import sqlite3

import psycopg
import pymysql
import pytest
from databases import assert_same, outline

BOTH = [
    "create table {new} (id integer primary key, v text default 'd', n int)",
    "create table {new} as select * from {table}",
    "alter table {table} add {new} int default {number}",
    "alter table {table} add {new} text",
    "alter table {table} rename {column} to {new}",
    "alter table {table} rename to {new}",
    "alter table {table} rename to {freed}",
    "create index {new} on {table} ({column})",
    "create unique index {new} on {table} ({column})",
    "drop index {index}",
    "drop table {table}",
]
CHANGES = {
    "postgres": [
        *BOTH,
        "alter table {table} drop {column} cascade",
        "alter table {table} add {new} float8 not null default random()",
        "alter table {table} add {new} serial",
        "alter table {table} alter {column} type text",
        "alter table {table} alter {column} type bigint using length({column}::text)",
        "alter table {table} alter {column} set not null",
        "alter table {table} alter {column} drop not null, alter {column} set default '{number}'",
        "alter table {table} add constraint {new} check ({column}::text <> 'never')",
        "alter table {table} add primary key ({column})",
        "create view {new} as select {column} from {table}",
        "drop table {table} cascade",
        "truncate {table}",
        "do $$ begin delete from {table} where {column}::text = '3'; "
        "execute 'alter table {table} add {new} int'; "
        "update {table} set {new} = {number}; end $$",
    ],
    "mysql": [
        *(change for change in BOTH if not change.startswith("drop index")),
        "drop index {index} on {table}",
        "alter table {table} drop {column}",
        "alter table {table} add {new} double not null default (rand()) first",
        "alter table {table} modify {column} varchar(30)",
        "alter table {table} change {column} {new} bigint not null",
        "alter table {table} alter {column} set default '{number}'",
        "alter table {table} add primary key ({column})",
        "create table {new} like {table}",
        "create table {new} as select {column}, rand() as r from {table}",
        "rename table {table} to {new}, {freed} to {table}, {new} to {freed}",
        "truncate {table}",
    ],
    "sqlite": [
        *BOTH,
        "begin; create table {new} as select {column}, random() as r from {table}; drop table {table}; "
        "alter table {new} rename to {table}; commit",
    ],
}
WRITES = [
    "insert into {table} ({column}) values ('{number}')",
    "update {table} set {column} = '{number}' where {column} = (select min({column}) from {table})",
    "delete from {table} where {column} = (select max({column}) from {table})",
]
INDEXES = {
    "mysql": (
        "select index_name from information_schema.statistics where table_schema = database() and "
        "index_name like 'x%' order by 1"
    ),
    "postgres": "select indexname from pg_indexes where schemaname = 'public' order by 1",
    "sqlite": "select name from sqlite_master where type = 'index' and name glob 'x*' order by 1",
}


class Author:
    def __init__(self, source, connection, seed):
        self.source, self.connection, self.chance = source, connection, random.Random(seed)
        self.numbers = itertools.count(1)
        if source.engine == "postgres":
            connection.prepare_threshold = None

    def try_one(self, forms):
        """Returns whether the source took it."""
        chance, number = self.chance, next(self.numbers)
        tables = sorted(self.source.tables())
        table, form = chance.choice(tables), chance.choice(forms)
        columns = [
            column[0] for column in self.connection.execute(f"select * from {table} limit 0").description
        ]
        if ("drop table {table}" in form and len(tables) < 3) or (
            " drop {column}" in form and len(columns) < 2
        ):
            return False
        indexes = [name for (name,) in self.source.rows(INDEXES[self.source.engine])]
        names = {"new": f"x{number}", "freed": f"t{number % 3}", "index": chance.choice([*indexes, "none"])}
        try:
            run = getattr(self.connection, "executescript", self.connection.execute)
            run(form.format(table=table, column=chance.choice(columns), number=number, **names))
        except (psycopg.Error, pymysql.Error, sqlite3.Error):
            if self.source.engine == "sqlite" and self.connection.in_transaction:
                self.connection.execute("rollback")
            return False
        return True


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.torture) for seed in range(2, 12))]
)
def test_two_hundred_schema_changes_between_writes_and_kills(tandem, pair, seed):
    source, target = pair
    for number in range(3):
        source.sql(
            f"create table t{number} (id integer primary key, v text); insert into t{number} values (1, 'a')"
        )
    tandem.configure(source, target)
    process = tandem.start("run")
    tandem("wait")
    with source.connect() as connection:
        author = Author(source, connection, seed)
        for done in range(1, 201):
            while not author.try_one(CHANGES[source.engine]):
                pass
            for _ in range(3):
                author.try_one(WRITES)
            if author.chance.random() < 0.08:
                process.kill()
                process = tandem.start("run")
            if done % 40 == 0:
                tandem("wait")
                assert_same(source, target)
    assert outline(target) == outline(source)
