"""Who gets in and out of a route, and what a stolen disk shows."""

import random
import socket
import ssl
import struct
from contextlib import suppress

import pytest
from databases import assert_same, eventually
from routes import address, apply, capture, receive, send, tls
from workloads import fill

PREAMBLE = b"TNDMWIRE\0\0\0\1"


@pytest.fixture
def certs(tandem):
    tandem("certs", "north", "south", "hub,127.0.0.1")
    tandem("certs", "north", "hub,127.0.0.1", "--dir", "foreign")
    return tandem.folder / "certs"


def connect(at):
    def attempt():
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", int(at.split(":")[1])), 30)

    return eventually(attempt)


def answer_to(connection, data):
    """All that comes back until the receiver hangs up."""
    answer = b""
    with connection, suppress(ssl.SSLError, ConnectionError):
        connection.sendall(data)
        while part := connection.recv(4096):
            answer += part
    return answer


def test_only_a_named_sender_gets_in_and_only_for_a_named_trail(host, sqlite, certs):
    source, target = sqlite
    fill(source, "t", 3)
    at, foreign = address(), certs.with_name("foreign")
    far = host("far", receive(at, tls(certs, "hub") + 'senders = ["North"]') + apply(), b=target).run()
    near = host("near", "", a=source)
    stranger = tls(foreign, "north").replace(f"{foreign}/ca", f"{certs}/ca")
    for settings, said_here, said_there in (
        (stranger, "TLS with", "is not accepted"),
        (tls(certs, "south"), "south is not among the senders", "south is not among the senders"),
        (tls(certs, "north") + 'as = "other"', "no receive of the trail's name", "no receive of"),
        ("", at, "TLS with"),
    ):
        near.write(capture(source) + send(at, settings))
        near.run().wait_for_error("out", said_here)
        far.wait_for_error("shop", said_there)
        near.process.stop()

    without_certificate = ssl.create_default_context(cafile=certs / "ca.pem")
    assert answer_to(without_certificate.wrap_socket(connect(at), server_hostname="hub"), PREAMBLE) == b""
    assert not far.trail_bytes() and not target.tables()
    near.write(capture(source) + send(at, tls(certs, "north")))
    near.run()("wait")
    assert_same(source, target)


def test_nothing_goes_to_a_receiver_that_is_not_the_one_named(host, sqlite, certs):
    source, target = sqlite
    fill(source, "t", 3)
    at, foreign = address(), certs.with_name("foreign")
    near = host("near", capture(source) + send(at, tls(certs, "north")), a=source).run()
    far = host("far", "", b=target)
    for settings, said in (
        (tls(foreign, "hub").replace(f"{foreign}/ca", f"{certs}/ca"), "unable to get local issuer"),
        (tls(certs, "south"), "IP address mismatch"),
        ("", "TLS with"),
    ):
        far.write(receive(at, settings) + apply())
        far.run()
        near("resume", "out")
        near.wait_for_error("out", said)
        far.process.stop()
        assert not far.trail_bytes()
    far.write(receive(at, tls(certs, "south")) + apply())
    near.write(capture(source) + send(at, tls(certs, "north") + 'receiver = "south"'))
    near.restart()
    far.run()("wait")

    # With no sender named, the first stays the only one.
    assert "only north may send" in far("check").stdout
    near.write(capture(source) + send(at, tls(certs, "hub") + 'receiver = "south"'))
    near.restart().wait_for_error("out", "hub is not among the senders")


def test_a_peer_that_speaks_otherwise_is_refused_before_anything_is_stored(host):
    at = address()
    far = host("far", receive(at)).run()
    frame = lambda size, body: struct.pack(">IBB8x", size, 1, 0) + body  # noqa: E731
    for data, said in (
        (b"GET / HTTP/1.1\r\n\r\n", "is not Tandem's"),
        (b"TNDMWIRE\0\0\0\2", "speaks version 2"),
        (PREAMBLE + frame(1 << 30, b""), "over the limit of 256"),
        (PREAMBLE + frame(4, b"abcd"), "damaged on the way"),
    ):
        answer_to(connect(at), data)
        far.wait_for_error("shop", said)
    assert not far.trail_bytes()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (receive("0.0.0.0:7809"), "anybody on the way"),
        (receive("127.0.0.1:7809") + send("hub.example.com:7809"), "plain_text = true"),
        (receive("127.0.0.1"), "needs a host and a port"),
        (receive("127.0.0.1:7809", 'cert = "hub.pem"'), 'lacks the key "key"'),
        (receive("127.0.0.1:7809", 'senders = ["north"]'), "senders is for TLS"),
        (receive("127.0.0.1:7809", tls(".", "none")), "No such file"),
        (receive("kafka://127.0.0.1:9092"), "names no topic"),
        (receive("kafka://me:hunter2@127.0.0.1:9092/t"), "takes no user"),
        (receive("kafka://127.0.0.1:9092/t", 'kafka = { sasl.pasword = "hunter2" }'), '"sasl.pasword"'),
        (receive("kafka://127.0.0.1:9092/t", 'kafka = { "isolation.level" = "x" }'), "Tandem sets"),
        ('trail_key = "none.key"\n' + receive("127.0.0.1:7809"), "there is no key file"),
    ],
)
def test_mistakes_are_named(host, config, said):
    text = host("far", config)("check", code=2).text
    assert said in text and "hunter2" not in text


def test_certificates_are_not_replaced_unasked(tandem, certs):
    before = {path: path.read_bytes() for path in certs.iterdir()}
    assert all(path.stat().st_mode & 0o077 == 0 for path in before)
    assert "--renew" in tandem("certs", "new", "north", code=2).stderr
    assert "neither a host's name" in tandem("certs", "../north", code=2).stderr
    assert {path: path.read_bytes() for path in certs.iterdir()} == before
    tandem("certs", "north", "--renew", "--days", "3")
    assert [path.name for path in before if path.read_bytes() != before[path]] in (
        ["north.pem", "north.key"],
        ["north.key", "north.pem"],
    )
    (tandem.folder / "tandem.toml").write_text(receive(address(), tls(certs, "north")))
    assert "north.pem expires in" in tandem("check").stdout


def test_a_trail_is_encrypted_and_its_key_can_be_changed(host, sqlite):
    source, target = sqlite
    source.sql("create table t (id integer primary key, v text)")
    chance = random.Random(1)
    one = host("one", "", a=source, b=target)
    for name in ("old", "new"):
        (one.folder / name).write_text(chance.randbytes(32).hex() + "\r\n")

    def write_with(keys, code=0):
        """Says whether the trail shows what was written."""
        word = chance.randbytes(16).hex()
        source.sql(f"insert into t (v) values ('{word}')")
        one.write(f"trail_key = {keys}\n" + capture(source) + apply())
        done = one("run", "--once", "--only", "shop", code=code)
        return word.encode() in one.trail_bytes() if code == 0 else done.stderr

    write_with('"none"')
    one("run", "--once")
    assert write_with('"none"')
    assert "is not encrypted" in write_with('"old"', code=2)
    assert not write_with('["old", "none"]')
    assert "a key that is not at hand" in write_with('["new", "none"]', code=2)
    assert not write_with('["new", "old", "none"]')
    one("run", "--once")
    assert not write_with('"new"')
    folder = one.state / "trails/shop"
    assert "--key" in one("trail", "dump", folder, code=2).stderr
    assert "insert" in one("trail", "dump", folder, "--key", "new").stdout
    one("run", "--once")
    assert_same(source, target)
