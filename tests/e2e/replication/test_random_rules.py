"""Seeded random rules, maps and writes. The oracle is the same filter and map as a query on the source."""

import json
import random
from collections import Counter

import pytest
from test_random_writes import TABLES, random_transaction
from workloads import repeating


class Draw:
    """Expressions over id, a and b that mean the same to Tandem, PostgreSQL and SQLite."""

    def __init__(self, chance):
        self.chance = chance

    def pick(self, depth, leaves, branches):
        return self.chance.choice(leaves if depth == 0 or self.chance.random() < 0.3 else branches)(depth - 1)

    def number(self, depth):
        few = self.chance.randint(-5, 30)
        return self.pick(
            depth,
            [lambda _: "id", lambda _: "a", lambda _: f"({few})", lambda _: "length(b)"],
            [
                lambda d: f"({self.number(d)} {self.chance.choice('+-')} {self.number(d)})",
                lambda d: f"({self.number(d)} {self.chance.choice('*/%')} {self.chance.randint(2, 5)})",
                lambda d: f"coalesce({self.number(d)}, {self.number(d)})",
                lambda d: f"nullif({self.number(d)}, {few})",
                lambda d: f"abs({self.number(d)})",
                lambda d: f"case when {self.condition(d)} then {self.number(d)} else {self.number(d)} end",
            ],
        )

    def text(self, depth):
        return self.pick(
            depth,
            [lambda _: "b", lambda _: "cast('x' as text)"],
            [
                lambda d: f"upper({self.text(d)})",
                lambda d: f"({self.text(d)} || cast({self.number(d)} as text))",
                lambda d: f"substr({self.text(d)}, {self.chance.randint(1, 3)}, 2)",
                lambda d: f"replace({self.text(d)}, '1', 'one')",
                lambda d: f"coalesce({self.text(d)}, '')",
            ],
        )

    def condition(self, depth):
        sign = self.chance.choice(["=", "<>", "<", "<=", ">", ">="])
        return self.pick(
            depth,
            [
                lambda _: f"{self.number(1)} {sign} {self.number(0)}",
                lambda _: f"{self.number(0)} % 3 in (0, 2, {self.chance.choice(['null', '9'])})",
                lambda _: f"{self.number(0)} between 5 and 30",
                lambda _: f"{self.text(0)} {self.chance.choice(['is null', 'is not null'])}",
                lambda _: "b like '%1%'",
            ],
            [
                lambda d: f"({self.condition(d)} and {self.condition(d)})",
                lambda d: f"({self.condition(d)} or {self.condition(d)})",
                lambda d: f"not ({self.condition(d)})",
            ],
        )


def draw_stage(chance, inputs, may_narrow):
    """Returns its config, and for each table its new name and the query that gives its rows."""
    draw, include, exclude, maps, outputs = Draw(chance), [], [], [], {}
    rule = lambda table, condition: f'{{ table = "{table}", where = "{condition}" }}'  # noqa: E731
    for table, query in inputs.items():
        wanted = [draw.condition(2) for _ in range(chance.choice([0, 1, 1, 2]))]
        unwanted = [draw.condition(1) + " and a > 20" for _ in range(chance.random() < 0.3)]
        include += [rule(table, one) for one in wanted] or [f'{{ table = "{table}" }}']
        exclude += [rule(table, one) for one in unwanted]
        columns = {"id": "id", "a": "a", "b": "b"}
        settings = {"id": "id + 100", "b": draw.text(2), "n": draw.number(2), "s": draw.text(2)}
        settings = {column: value for column, value in settings.items() if chance.random() < 0.35}
        parts = ["set = { " + ", ".join(f'{column} = "{value}"' for column, value in settings.items()) + " }"]
        columns.update(settings)
        if may_narrow and chance.random() < 0.4:
            dropped = chance.choice([column for column in ("id", "a", "b") if column not in settings])
            parts.append(f"drop = {json.dumps([dropped])}")
            del columns[dropped]
        elif may_narrow and chance.random() < 0.5:
            parts.append('rename = { a = "other" }')
            columns["other"] = columns.pop("a")
        name = table + chance.choice(["", "_x"])
        maps.append(f'{{ table = "{table}", to = "{name}", {", ".join(parts)} }}')
        tests = [" or ".join(wanted) or "1 = 1", *(f"({one}) is not true" for one in unwanted)]
        listed = ", ".join(f"{value} as {column}" for column, value in sorted(columns.items()))
        outputs[name] = f"select {listed} from ({query}) input where ({') and ('.join(tests)})"
    lists = {"include": include, "exclude": exclude, "map": maps}
    return "\n".join(f"{key} = [\n" + ",\n".join(items) + "]" for key, items in lists.items()), outputs


def assert_as_queried(source, target, queries):
    for table, query in queries.items():
        with source.connect() as connection:
            result = connection.execute(query)
            names, wanted = [column[0] for column in result.description], Counter(result.fetchall())
        assert Counter(target.rows(f"select {', '.join(names)} from {table}")) == wanted, query


@pytest.mark.parametrize(
    "seed", [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.torture) for seed in range(4, 41))]
)
def test_the_target_equals_the_rules_run_as_a_query(tandem, pair, seed):
    source, target = pair
    chance, step = random.Random(seed), random_transaction(source.engine)
    source.sql("".join(f"create table {name} {shape};" for name, shape in TABLES.items()))
    capture, queries = "", {name: f"select * from {name}" for name in TABLES}
    if seed % 2 == 0:
        capture, queries = draw_stage(chance, queries, may_narrow=False)
    apply, queries = draw_stage(chance, queries, may_narrow=True)
    tandem.configure(source, target, capture, apply)
    for transactions in (100, 5, 300):
        with source.connect() as connection:
            for _ in range(transactions):
                step(connection, chance)
        tandem("run", "--once")
        assert_as_queried(source, target, queries)

    process = tandem.start("run")
    with repeating(source, step, seed):
        tandem("recopy", "apply", "--all", "--yes")
        tandem("wait")
        process.kill()
        tandem.start("run")
        tandem("wait")
        reports = tandem.json("compare", "--stage", "apply", code=None)["tables"]
    assert [report["different"] + report["missing"] + report["extra"] for report in reports] == [0] * len(
        TABLES
    )
    tandem("wait")
    assert_as_queried(source, target, queries)
    reports = tandem.json("compare", "--stage", "apply")["tables"]
    assert sum(report["rows"] for report in reports) == sum(
        len(source.rows(query)) for query in queries.values()
    )
