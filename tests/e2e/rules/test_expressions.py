"""Each expression is evaluated by Tandem and by PostgreSQL, over the same rows."""

import json
import random

COLUMNS = """id int primary key, i bigint, j int, n numeric, m numeric, r float8,
    t text collate "C.utf8", c char(4),
    f bool, d date, s timestamp, z timestamptz, u uuid, o jsonb, y bytea"""

EXPRESSIONS = r"""
i + j | i - j * 2 | i / nullif(j, 0) | i % nullif(j, 0) | -j | - 5 * j | j - -3 | abs(i) | mod(i, 7)
n + m | n - i | n * m | n / nullif(m, 0) | n % nullif(m, 0) | j / 3.0 | 1e3 * n | abs(n)
round(n) | round(n, 2) | round(n, -1) | trunc(n, 1) | floor(n) | ceil(n) | round(r) | r * 2 | r + j | r / 3
n::int | r::int | n::numeric(12,1) | r::numeric | j::float8 | n::float8 | r::real | j::text
n::text | r::text
t::varchar(2) | t::char(3) | f::int | j::bool | f::text | '12.50'::numeric + j | d::text | s::text | z::text
s::date | d::timestamp | z::timestamp(1) | u::text | y::text | t || c | t || j | c || '.' | y || y
i = j | i < n | n >= m | r > j | n <> 1.50 | t < 'b' | c = 'a  ' | d < '2000-01-01' | z >= d | s < z
z > '2020-06-01 12:00+05:30' | u = 'A0EEBC999C0B4EF8BB6D6BB9BD380A11' | f = true | y = '\x00'
f and j > 0 | f or j > 0 | not f | f is true | f is not false | f is unknown | t is null
i is distinct from j
j between -1 and i | j not between 0 and 5 | j in (1, 2, null) | j not in (1, i) | t = any (array['a', ''])
case when f then n when j > 0 then j end | case j when 1 then 'one' when 2 then t else 'many' end
coalesce(n, j, 0) | nullif(t, 'a') | greatest(i, j, n) | least(t, 'b') | coalesce(c, c)::text
lower(t) | upper(t) | length(t) | length(c) | octet_length(t) | length(y) | trim(t)
ltrim(t, 'a Ä') | rtrim(t, 'ß')
substr(t, j) | substring(t from j for 2) | left(t, j) | right(t, j) | lpad(t, j, 'xÄ') | rpad(t, 7)
position('b' in t) | starts_with(t, 'a') | replace(t, 'b', '--') | replace(t, '', 'x') | split_part(t, 'b', 2)
split_part(t, ' ', -1) | concat(t, j, f) | concat_ws('/', t, null, n) | t like 'a%' | t like '_b\%'
t not ilike 'ä%'
t ~ '^a.' | t !~* 'B' | regexp_replace(t, '(b+)', '<\1>', 'g') | extract(year from d)::int
extract(hour from z)::int
date_trunc('month', s) | date_trunc('hour', z) | o ->> 'a' | o -> 'b' ->> -1 | (o ->> 'n')::numeric + 1
"""

VALUES = [
    [0, 1, -7, 9007199254740993, -(2**40)],
    [0, 1, 2, -3, 9],
    ["0", "1.50", "-2.5", "0.00007", "12345678.987654321", "999.95", "10000"],
    ["0", "3", "-0.07", "1.5", "99999.000", "0.00001"],
    [0, 0.1, -2.5, 3.5, 1e-7, 123456789.125],
    ["", "a", " ab bb c ", "ÄbÇ ß", "ab%", "日本b語"],
    ["a", "abcd", ""],
    ["t", "f"],
    ["1999-12-31", "2024-02-29", "0044-03-15 BC", "12000-01-01"],
    ["2020-06-01 06:29:59.999999", "1969-07-20 20:17:40", "0001-01-01 00:00:00.5 BC"],
    ["2020-06-01 06:30:00.25+00", "2020-06-01 06:29:59+00", "1900-01-01 23:59:59.96+00"],
    ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000000"],
    ['{"a": "é", "b": [1, true], "n": 0.10000000000000000001}', '{"a": null}', "[1]"],
    ["\\x", "\\x00", "\\xff41"],
]


def test_expressions_give_what_postgresql_gives(tandem, postgres):
    source, target = postgres
    chance = random.Random(1)
    draw = lambda values: "null" if chance.random() < 0.1 else f"'{chance.choice(values)}'"  # noqa: E731
    rows = ", ".join(f"({number}, {', '.join(map(draw, VALUES))})" for number in range(300))
    source.sql(f"create table t ({COLUMNS}); insert into t values {rows}")
    expressions = [one for line in EXPRESSIONS.strip().splitlines() for one in line.split(" | ")]
    settings = "\n".join(f"e{number} = {json.dumps(one)}" for number, one in enumerate(expressions))
    tandem.configure(
        source, target, apply=f'[[apply.apply.map]]\ntable = "t"\n[apply.apply.map.set]\n{settings}'
    )
    tandem("run", "--once")
    tandem("compare", "--stage", "apply")
    differences = {}
    for number, expression in enumerate(expressions):
        wanted = source.rows(f"select ({expression})::text from t order by id")
        got = target.rows(f"select e{number}::text from t order by id")
        if got != wanted:
            differences[expression] = next(
                both for both in zip(wanted, got, strict=True) if both[0] != both[1]
            )
    assert differences == {}
