"""Whether cost grows in step with the work. Each figure is of one run."""

from contextlib import ExitStack

from contenders import OwnStages
from rig import cost_of_tandem, digest, new_tandem, start_server
from workloads import EVENT, EVENTS, WORKLOADS, Workload, commits, events

# While it lasts, the source decodes from its start whenever it is asked.
OPEN_TRANSACTION = "begin; insert into finished values (2)"


def cost_to_drain(workload, scale=1, is_pinned=False):
    with ExitStack() as stack:
        source, target = start_server(stack).database(), start_server(stack).database()
        workload.prepare(source)
        stages = OwnStages(stack, source, target, workload.logs_whole_rows)
        if is_pinned:
            stack.enter_context(source.connect()).execute(OPEN_TRANSACTION)
        workload.write(source, scale)
        cost = stages.drain()
        assert digest(target) == digest(source)
        return cost


def cost_to_copy(script):
    with ExitStack() as stack:
        source, target = start_server(stack).database(), start_server(stack).database()
        source.sql(f"{script} vacuum analyze; checkpoint")
        tandem = new_tandem(stack)
        tandem.configure(source, target)
        cost = cost_of_tandem(tandem, target, "run", "--once")
        assert digest(target) == digest(source)
        return cost


def report(label, names, costs):
    for name, cost in zip(names, costs, strict=True):
        print(f"{label}: {name}: {cost}")
    print(f"{label}: {costs[1].seconds / costs[0].seconds:.1f} times as long")


def measure_tenfold(_):
    names = ("once", "ten times")
    for name, workload in WORKLOADS.items():
        report(f"tenfold, {name}", names, [cost_to_drain(workload, scale) for scale in (1, 10)])
    report("tenfold, first copy", names, [cost_to_copy(EVENTS + events(rows)) for rows in (10**6, 10**7)])


def spread_over(count):
    """The backlog `inserts`, each row into the next table."""
    tables = "".join(EVENTS.replace("events", f"events{number}") for number in range(count))
    row = EVENT.replace("i,", "$1,").replace("i %", "$1 %").replace("i::", "$1::")
    insert = f"execute format($q$insert into events%s values ($q$, i % {count}) || $q$ {row})$q$ using i"
    return Workload(tables, lambda scale: commits(300_000 * scale, insert))


def measure_many_tables(_):
    names, workloads = ("200 tables", "2,000 tables"), (spread_over(200), spread_over(2000))
    report("tables, first copy", names, [cost_to_copy(workload.tables) for workload in workloads])
    report("tables, inserts", names, [cost_to_drain(workload) for workload in workloads])


def measure_pinned_slot(_):
    costs = [cost_to_drain(WORKLOADS["inserts"], scale, is_pinned=True) for scale in (1, 10)]
    report("behind an open transaction, inserts", ("once", "ten times"), costs)
