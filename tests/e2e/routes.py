"""Hosts on a route, and the links between them."""

import json
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from databases import eventually, free_port
from tandem import Tandem, method_for


class Host(Tandem):
    """A Tandem with a folder and a config of its own, which knows only the databases that it is given."""

    def __init__(self, folder, config, **databases):
        folder.mkdir(exist_ok=True)
        super().__init__(folder)
        self.databases = databases
        self.write(config)

    def write(self, config):
        sections = "".join(
            f'[database.{name}]\nurl = "{known.url}"\n' for name, known in self.databases.items()
        )
        (self.folder / "tandem.toml").write_text(f"{config}\n{sections}")

    def run(self):
        self.process = self.start("run")
        return self

    def restart(self):
        self.process.kill()
        return self.run()

    def wait_for_error(self, stage, text):
        return eventually(lambda: text in (status := self.status(stage)).get("error", "") and status)

    def trail_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.glob("trails/*/*") if path.is_file())


def address():
    return f"127.0.0.1:{free_port()}"


def capture(source, settings="", name="shop", database="a"):
    return f'[capture.{name}]\ndatabase = "{database}"\n{method_for(source)}\n{settings}\n'


def send(to, settings="", name="out", trail="shop"):
    return f'[send.{name}]\ntrail = "{trail}"\nto = "{to}"\n{settings}\n'


def receive(at, settings="", name="shop"):
    return f'[receive.{name}]\n{"from" if "://" in at else "listen"} = "{at}"\n{settings}\n'


def apply(settings="", name="replica", trail="shop", database="b"):
    return f'[apply.{name}]\ntrail = "{trail}"\ndatabase = "{database}"\n{settings}\n'


def publish(to="stdout", settings="", name="events"):
    return f'[publish.{name}]\ntrail = "shop"\nto = "{to}"\n{settings}\n'


def printed(host):
    return [json.loads(line) for line in host("run", "--once").stdout.splitlines()]


def tls(folder, host):
    return f'cert = "{folder}/{host}.pem"\nkey = "{folder}/{host}.key"\nca = "{folder}/ca.pem"\n'


class Wire:
    """A network between two ends of this machine that can be cut, stalled or left half open."""

    def __init__(self, to):
        host, port = to.split(":")
        self.to, self.address = (host, int(port)), address()
        self.listener = socket.create_server(("127.0.0.1", int(self.address.split(":")[1])))
        self.flowing, self.ends, self.lost, self.seen = threading.Event(), [], set(), bytearray()
        # The same bytes as `seen`, for each direction of each connection.
        self.streams, self.records = [], True
        self.flowing.set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                try:
                    far = socket.create_connection(self.to)
                except OSError:
                    near.close()
                    continue
                self.ends += near, far
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source, sink):
        self.streams.append(stream := bytearray())
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if self.records:
                    self.seen += data
                    stream += data
                if source not in self.lost:
                    sink.sendall(data)
        if source not in self.lost:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for end in list(self.ends):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def leave_half_open(self):
        """What is open now carries nothing more, and neither end is told."""
        self.lost.update(self.ends)

    def close(self):
        self.flowing.set()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for end in (self.listener, *self.ends):
            end.close()


def through(wire, database):
    """A wire to its server, and its URL by way of that."""
    link = wire(f"127.0.0.1:{urlsplit(database.url).port}")
    return link, database.url.replace(f":{link.to[1]}/", f":{link.address.split(':')[1]}/")
