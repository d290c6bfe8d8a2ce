"""The pgbench backlog, to a target on loopback and to one that is 20 ms of round trip away."""

import queue
import socket
import threading
import time
from contextlib import closing, suppress

from contenders import OwnStages
from loads import WORKLOADS
from rig import ROUNDS, digest, median_cost, start_server

ONE_WAY_SECONDS = 0.010
# With reads of 256 kB, no more than 4 MB is on its way: Linux's largest send buffer, by default.
MOST_READS_ON_THE_WAY = 16


def spawn(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class LongLine:
    """Passes connections on to a port of this machine, and holds everything back for a time."""

    def __init__(self, port):
        self.to, self.listener = port, socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        spawn(self.accept)

    def accept(self):
        with suppress(OSError):
            while True:
                spawn(self.connect, self.listener.accept()[0])

    def connect(self, near):
        time.sleep(2 * ONE_WAY_SECONDS)  # TCP's own handshake
        far = socket.create_connection(("127.0.0.1", self.to))
        for inlet, outlet in ((near, far), (far, near)):
            outlet.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            on_the_way = queue.Queue(MOST_READS_ON_THE_WAY)
            spawn(self.take, inlet, on_the_way)
            spawn(self.give, outlet, on_the_way)

    @staticmethod
    def take(inlet, on_the_way):
        with suppress(OSError):
            while data := inlet.recv(256 * 1024):
                on_the_way.put((time.monotonic() + ONE_WAY_SECONDS, data))
        on_the_way.put(None)

    @staticmethod
    def give(outlet, on_the_way):
        with suppress(OSError):
            for due, data in iter(on_the_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                outlet.sendall(data)
            outlet.shutdown(socket.SHUT_WR)

    def close(self):
        self.listener.close()


def measure(stack):
    source, far = start_server(stack).database(), start_server(stack)
    line = stack.enter_context(closing(LongLine(far.port)))
    workload = WORKLOADS["pgbench"]
    workload.prepare(source)
    turns = []
    for port in (far.port, line.port) * ROUNDS:
        target = far.database()
        turns.append(
            OwnStages(stack, source, target, target_url=target.url.replace(str(far.port), str(port)))
        )
    workload.write(source)
    wanted, costs = digest(source), []
    for turn in turns:
        costs.append(turn.drain())
        assert digest(turn.target) == wanted
    near_cost, far_cost = median_cost(costs[::2]), median_cost(costs[1::2])
    print(f"distance: on loopback: {near_cost}\ndistance: 20 ms away: {far_cost}")
    print(f"distance: {near_cost.seconds / far_cost.seconds:.0%} of the loopback rate")
