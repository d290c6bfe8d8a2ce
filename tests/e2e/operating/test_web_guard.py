"""Who is let in, and what is refused."""

import json
import socket
import ssl

import pytest
from databases import free_port

from web import Web, serve

PAUSE = ("POST", "/api/v1/pause", '{"stage": "apply"}')


def test_pages_of_other_sites_can_neither_read_nor_act(tandem, sqlite):
    web = serve(tandem, *sqlite)
    port = web.address.split(":")[1]
    for host in (f"rebound.example:{port}", f"127.0.0.1.rebound.example:{port}"):
        assert web.request(*PAUSE, {"Host": host}).status == 403
        assert web.request("GET", "/metrics", headers={"Host": host}).status == 403
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"):
        assert web.request(*PAUSE, {"Content-Type": kind}).status == 415
    assert web.request("GET", "/api/v1/pause?stage=apply").status == 405
    assert web.request("OPTIONS", "/api/v1/pause").headers["Access-Control-Allow-Origin"] is None

    inner = f"POST {PAUSE[1]} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    inner += f"Content-Length: {len(PAUSE[2])}\r\n\r\n{PAUSE[2]}"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(
            f"POST /x HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(inner)}\r\n\r\n".encode()
        )
        assert b" 404 " in connection.recv(4096)
        connection.sendall(inner.encode())
    assert web.stage("apply")["state"] == "running"

    page = web.request("GET", "/", headers={"Host": f"localhost:{port}"})
    assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert web.request(*PAUSE, {"Origin": f"http://{web.address}"}).status == 200


def test_bad_requests_are_told_what_is_wrong(tandem, sqlite):
    web = serve(tandem, *sqlite)
    for path, body, told in (
        ("pause", '{"stage": "aply"}', 'did you mean "apply"'),
        ("pause", '{"stage": "../x"}', "../x"),
        ("pause", '{"stag": "apply"}', "takes stage"),
        ("pause", "[]", "no JSON object"),
        ("pause", "{", "makes no sense"),
        ("pause", "[" * 100_000, "100"),
        ("errors/retry", '{"all": true, "resolve": "latest"}', "overwrite or discard"),
        ("errors/retry", '{"id": -1}', "whole number"),
        ("enqueue", '{"topic": "t", "format": "bytes", "payload": {"hex": "0"}}', "hexadecimal"),
        ("dequeue", '{"subscriber": "x", "wait": "1h"}', "up to 60s"),
    ):
        answer = web.request("POST", f"/api/v1/{path}", body)
        assert answer.status == 400 and told in " ".join(json.loads(answer.text).values()), answer.text
    assert web.request("POST", "/api/v1/enqueue", "", {"Content-Length": str(2**30)}).status == 413
    assert web.request("POST", "/api/v1/enqueue", "", {"Transfer-Encoding": "chunked"}).status == 411
    assert web.status_of("/../tandem.toml") == web.status_of("/" + "x" * 8000) == 404


def test_a_token_and_tls_guard_any_other_address(tandem, sqlite):
    tandem("certs", "localhost")
    tandem.environment["WEB_TOKEN"] = "s3cret-token"
    port = free_port()
    tls = ssl.create_default_context(cafile=tandem.folder / "certs/ca.pem")
    web = Web(tandem, f"localhost:{port}", "s3cret-token", tls)
    web.section = f"""[web]
        listen = "0.0.0.0:{port}"
        token = "${{WEB_TOKEN}}"
        cert = "certs/localhost.pem"
        key = "certs/localhost.key"
        """
    serve(tandem, *sqlite, web=web)
    for token in (None, "s3cret-tokem", "s3cret"):
        stranger = Web(tandem, web.address, token, tls)
        assert {stranger.status_of(path) for path in ("/", "/metrics", "/api/v1/status")} == {401}
        assert stranger.request("POST", "/api/v1/pause", "").status == 401
    assert web.request(*PAUSE, {"Host": "tandem.example"}).status == 200
    assert stranger.request("GET", "/readyz").text == "not ready\n"
    assert "s3cret" not in web.process.log()
    del tandem.environment["WEB_TOKEN"]
    tandem("status")
    assert "WEB_TOKEN" in tandem("check", code=2).stderr


@pytest.mark.parametrize(
    ("section", "told"),
    [
        ('listen = "0.0.0.0:7810"', "add token"),
        ('listen = ":7810"', "add token"),
        ('listen = "0.0.0.0:7810"\ntoken = ""', "token is empty"),
        ('listen = "somewhere"', "a host and a port"),
        ('cert = "none.pem"', '"key"'),
        ('cert = "none.pem"\nkey = "none.key"', "cannot use"),
    ],
)
def test_a_config_that_would_be_open_or_broken_is_refused(tandem, sqlite, section, told):
    tandem.configure(*sqlite, apply=f"[web]\n{section}")
    assert told in tandem("run", code=2).stderr and not tandem.state.exists()


def test_the_flag_needs_a_token_too(tandem, sqlite):
    refused = tandem("sync", sqlite[0].url, sqlite[1].url, "--web=0.0.0.0:7810", code=2)
    assert "TANDEM_WEB_TOKEN" in refused.stderr


def test_other_users_of_the_host_get_only_what_holds_no_rows(tandem, sqlite):
    web = serve(tandem, *sqlite)
    for token in ("", web.token[:-1]):
        stranger = Web(tandem, web.address, token)
        assert {stranger.status_of(path) for path in ("/", "/app.js", "/metrics", "/readyz")} == {200}
        assert {stranger.status_of(f"/api/v1/{path}") for path in ("status", "errors", "findings")} == {401}
        assert stranger.request(*PAUSE).status == 401
    stored = tandem.state / "web-token"
    assert stored.stat().st_mode & 0o077 == 0
    assert str(stored) in web.process.log() and web.token not in web.process.log()
    token = web.token
    web.process.stop()
    tandem.start("run")
    assert web.wait_until_ready().token == token
