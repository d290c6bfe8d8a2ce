"""Runs each fuzzer in tests/fuzz, starting from what real servers and hosts have written."""

import os
import subprocess
import textwrap

import pytest
from builds import build_preset, output_of
from databases import eventually
from routes import address, capture, receive, send
from test_import_ogg import CHAIN
from workloads import fill, tagged

pytestmark = [pytest.mark.torture, pytest.mark.timeout(3600)]
SECONDS = int(os.environ.get("TANDEM_FUZZ_SECONDS", "300"))

POSTGRES_TABLE = """create table t (id int primary key, v text, n numeric, b bytea, at timestamptz, day date,
    u uuid, f float8, j jsonb, ok bool)"""
POSTGRES_CHANGES = [
    """insert into t values (1, 'a', -1.50, '\\x00ff', now(), now(), gen_random_uuid(), 0.1,
    '{"a": 1}', true)""",
    "begin; select tandem.set_tag('x'), tandem.enqueue('topic', 'text'); update t set id = 2; commit",
    "alter table t replica identity full; update t set v = null; delete from t; truncate t",
    "alter table t add later serial; create index on t (v)",
    """begin; insert into t (id, v) select i, repeat('x', 400) from generate_series(1, 150) i;
    savepoint s; delete from t; rollback to s; commit""",
]
MYSQL_TABLE = """create table t (id int unsigned primary key, a tinyint, b mediumint, c bigint,
    d decimal(20, 6), e float, f double, g bit(11), h year, i date, j time(3), k datetime(6),
    l timestamp(2) null, m char(5), n varchar(300) charset utf16, o blob, p enum('x', 'y'), q set('x', 'y'),
    r json, s binary(4), u point)"""
MYSQL_CHANGES = """insert into t values (1, -1, 2, 3, -1234.5, 0.1, 1e300, 5, 2020, '2020-02-29', '-1:2:3.4',
    now(6), now(), 'ab', 'wide', 'bytes', 'y', 'x,y',
    json_object('a', json_array(1, 2.5, 1e3, null, 'x', now()), 'b', 70000), 'ab', point(1, 2));
    update t set a = null, o = repeat('x', 300); delete from t"""


def fuzz(name, seeds, least_edges=1000):
    """What it finds, and what it learns, stay in the build folder."""
    folder = build_preset("address", f"fuzz_{name}")
    corpus = folder / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={SECONDS}", "-timeout=5", "-malloc_limit_mb=300", "-max_len=16384"]
    report = output_of(folder / f"fuzz_{name}", *limits, corpus, cwd=folder)
    (last,) = (line for line in report.splitlines() if "DONE" in line)
    print(name, last)
    assert int(last.split("cov:")[1].split()[0]) > least_edges


def test_the_trail_fuzzer(tandem, postgres):
    source, target = postgres
    source.sql(POSTGRES_TABLE)
    tandem.configure(source, target)
    seeds = []
    for change in ["", *POSTGRES_CHANGES[:-1]]:
        source.sql(change)
        tandem("run", "--once", "--only", "capture")
        seeds += [path.read_bytes() for path in tandem.state.glob("trails/capture/*[tT]")]
    fuzz("trail", seeds)


def test_the_wire_fuzzer(host, wire, sqlite):
    source, _ = sqlite
    fill(source, "t", 1)
    link = wire(at := address())
    far = host("far", receive(at)).run()
    host("near", capture(source, 'tags = "*"') + send(link.address), a=source).run()
    eventually(lambda: far.status("shop").get("position"))
    for change in (
        "insert into t values (2, 'x')",
        tagged(source, "tag", "update t set v = null"),
        "delete from t",
    ):
        before = len(far.dump("shop"))
        source.sql(change)
        eventually(lambda before=before: len(far.dump("shop")) > before)
    fuzz("wire", map(bytes, link.streams))


def test_the_pgoutput_fuzzer(tandem, postgres):
    source, target = postgres
    source.sql(POSTGRES_TABLE)
    tandem.sync(source, target)
    name = source.value("select pubname from pg_publication")
    seeds = []
    for change in POSTGRES_CHANGES:
        source.sql(change)
        messages = source.rows(f"""select data from pg_logical_slot_get_binary_changes('{name}', null, null,
            'proto_version', '2', 'streaming', 'on', 'publication_names', '{name}')""")
        # The first and last few keep a streamed transaction whole, and small.
        kept = [data for number, (data,) in enumerate(messages) if number < 12 or data[0] not in b"ID"]
        seeds.append(b"".join(len(data).to_bytes(2) + data for data in kept))
    fuzz("pgoutput", seeds)


def test_the_dump_archive_fuzzer(postgres):
    source, _ = postgres
    source.sql(POSTGRES_TABLE)
    pg_dump = [source.server.programs / "pg_dump", "--format=custom", "--schema-only", source.url]
    fuzz("dump_archive", [subprocess.check_output(pg_dump)], least_edges=100)


def test_the_binlog_fuzzer(new_server):
    seeds = []
    for flavour, letter, compression in (
        ("mariadb", b"M", "log_bin_compress = on, global log_bin_compress_min_len = 10"),
        ("mysql", b"m", "binlog_transaction_compression = on"),
    ):
        source = new_server(flavour, binlog_checksum="NONE").database()
        source.native_sql(MYSQL_TABLE)
        for setting in ("autocommit = 1", compression):
            source.native_sql(f"set global {setting}; flush logs")
            source.native_sql(MYSQL_CHANGES)
            log = source.server.folder / "data" / source.rows("show binary logs")[-1][0]
            statement = source.rows("show create table t")[0][1].replace('"', "`")
            seeds.append(letter + statement.encode() + b"\0" + log.read_bytes()[4:])
    fuzz("binlog", seeds)


def test_the_parameter_file_fuzzer():
    macro = (
        "MACRO #m PARAMS (#t) BEGIN MAP HR.#t, TARGET RPT.#t, FILTER (@IF (@STREQ (A, 'x'), 1, 0) = 1); END;"
    )
    chain = list(map(textwrap.dedent, CHAIN.values()))
    fuzz(
        "parameter_files", ["\f".join(chain).encode(), f"{chain[0]}\f{chain[2]}{macro}\n#m (JOBS)\n".encode()]
    )
