"""A client of the dashboard's routes, and setups that have something to show."""

import http.client
import json
from contextlib import closing, suppress
from types import SimpleNamespace
from urllib.parse import urlencode

from databases import eventually
from routes import address
from workloads import fill

VALIDATE = '[validate.watch]\napply = "apply"\ninterval = "100ms"\nload_percent = 100\n'


class Web:
    def __init__(self, tandem, at=None, token=None, tls=None):
        self.state, self.address, self.given_token, self.tls = tandem.state, at or address(), token, tls
        self.section = f'[web]\nlisten = "{self.address}"\n'

    @property
    def token(self):
        stored = self.state / "web-token"
        return (
            stored.read_text().strip() if self.given_token is None and stored.exists() else self.given_token
        )

    def request(self, method, path, body=None, headers=None):
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
        if self.tls:
            connection = http.client.HTTPSConnection(self.address, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.address)
        with closing(connection):
            connection.request(method, path, body, sent | (headers or {}))
            answer = connection.getresponse()
            return SimpleNamespace(status=answer.status, headers=answer.headers, text=answer.read().decode())

    def status_of(self, path):
        """None while nothing listens."""
        with suppress(ConnectionError):
            return self.request("GET", path).status

    def get(self, route, status=200, **query):
        answer = self.request("GET", f"/api/v1/{route}?{urlencode(query)}")
        assert answer.status == status, answer.text
        return json.loads(answer.text)

    def post(self, route, status=200, **body):
        answer = self.request("POST", f"/api/v1/{route}", json.dumps(body))
        assert answer.status == status, answer.text
        return json.loads(answer.text)

    def stage(self, name):
        return next(stage for stage in self.get("status")["stages"] if stage["name"] == name)

    def verdicts(self):
        return {table["table"].split(".")[1]: table["verdict"] for table in self.get("tables")["tables"]}

    def metrics(self):
        lines = self.request("GET", "/metrics").text.splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if not line.startswith("#")}

    def wait_until_ready(self):
        eventually(lambda: self.status_of("/readyz") == 200)
        return self


def serve(tandem, source, target, apply="", more="", web=None):
    """Replicates the tables t and u, of three rows each."""
    web = web or Web(tandem)
    for table in "tu":
        fill(source, table, 3)
    tandem.configure(source, target, 'before_image = "all"', f"{apply}\n{more}\n{web.section}")
    web.process = tandem.start("run")
    tandem("wait")
    return web.wait_until_ready()


def park(web, source, target, row=1, found="'by hand'"):
    before = web.stage("apply")["parked"]
    target.sql(f"update t set v = {found} where id = {row}")
    source.sql(f"update t set v = 'wanted' where id = {row}")
    eventually(lambda: web.stage("apply")["parked"] > before)
