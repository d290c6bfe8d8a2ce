"""What rules, compare and validation cost."""

import re
import statistics
import subprocess
import time
from contextlib import ExitStack

from contenders import OwnStages
from loads import EVENTS, WORKLOADS, events
from rig import cost_of, digest, median_cost, new_tandem, sized, start_server


def measure_compare(stack):
    """Against psql copying both tables out, one after the other and then side by side."""
    pair = [start_server(stack).database() for _ in range(2)]
    tandem = new_tandem(stack)
    pair[0].sql(EVENTS + events(1_000_000))
    tandem.sync(*pair)
    for database in pair:
        database.sql("vacuum analyze")

    def start_copy(database):
        psql = [database.server.programs / "psql", database.url, "-c", "copy events to stdout"]
        return subprocess.Popen(psql, stdout=subprocess.DEVNULL)

    ways = [
        lambda: [start_copy(database).wait() for database in pair],
        lambda: [copy.wait() for copy in list(map(start_copy, pair))],
        lambda: tandem("compare", *(database.url for database in pair)),
    ]
    times = [[cost_of(way, pair[1]).seconds for way in ways] for _ in range(sized(5, 1))]
    in_turn, at_once, own = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"compare: COPY in turn {in_turn:.2f} s, at once {at_once:.2f} s, Tandem {own:.2f} s: ", end="")
    print(f"{own / in_turn:.2f} and {own / at_once:.2f} times as long")


def replicate_under_pgbench(stack, scale, settings=""):
    source, target = (start_server(stack).database() for _ in range(2))
    tandem = new_tandem(stack)
    source.server.run("pgbench", "-iq", f"-s{scale}", source.url)
    tandem.configure(source, target, apply=settings)
    tandem.start("run")
    tandem("wait")
    pgbench = [source.server.programs / "pgbench", "-n", "-c4", "-T1200", source.url]
    stack.callback(stack.enter_context(subprocess.Popen(pgbench, stdout=subprocess.DEVNULL)).kill)
    return tandem, target


def measure_validation(stack):
    """Windows of one interval, with a validation at its defaults and with it paused, in the order ABBA."""
    tandem, target = replicate_under_pgbench(stack, sized(10, 1), '[validate.watch]\napply = "apply"')
    rates = {"resume": [], "pause": []}
    for command in ["resume", "pause", "pause", "resume"] * sized(8, 1):
        tandem("pause", "watch")
        before, start = target.value("select count(*) from pgbench_history"), time.monotonic()
        tandem(command, "watch")
        time.sleep(sized(9.5, 0.2))
        applied = target.value("select count(*) from pgbench_history") - before
        rates[command].append(applied / (time.monotonic() - start))
    checking, paused = (statistics.mean(column) for column in rates.values())
    status = tandem.status("watch")
    print(f"validate: {checking:.0f} transactions a second with it, {paused:.0f} without: ", end="")
    print(f"{checking / paused:.3f} times as many; {status['checked']} rows in {status['rounds']} rounds")
    tandem.processes.pop().stop()


def measure_fence(stack):
    tandem, _ = replicate_under_pgbench(stack, 1)
    holds = []
    while len(holds) < sized(200, 2):
        log = tandem("compare", "--stage", "apply", "--tables", "*branches", "--verbose").stderr
        holds += map(int, re.findall(r"the fence stood for (\d+) ms", log))
    print(
        f"fence: median {statistics.median(holds):.0f} ms, "
        f"95th percentile {statistics.quantiles(holds, n=20)[-1]:.0f} ms"
    )
    tandem.processes.pop().stop()


# Every row meets them, so that both targets have as much to write.
CONDITIONS = {
    "pgbench": '{ table = "pgbench_*", where = "bid <= 10" }',
    "inserts": '{ table = "events", where = "kind < 100 and price >= 0" }',
}


def measure_rules(_):
    """Each setup has a source of its own, since a condition has more of each row logged."""
    for name, condition in CONDITIONS.items():
        with ExitStack() as stack:
            far, setups = start_server(stack), []
            for rules in ("", f'include = [{condition}, {{ table = "finished" }}]'):
                source = start_server(stack).database()
                WORKLOADS[name].prepare(source)
                setups.append(
                    [
                        (source, OwnStages(stack, source, far.database(), apply=rules))
                        for _ in range(sized(5, 1))
                    ]
                )
                WORKLOADS[name].write(source)
            costs = []
            for source, stages in (turn for pair in zip(*setups, strict=True) for turn in pair):
                costs.append(stages.drain())
                assert digest(stages.target) == digest(source)
            plain, ruled = median_cost(costs[::2]).seconds, median_cost(costs[1::2]).seconds
            print(f"rules, {name}: {plain:.2f} s without, {ruled:.2f} s with: {plain / ruled:.2f}x")
