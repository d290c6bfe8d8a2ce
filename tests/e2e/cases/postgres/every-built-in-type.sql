-- Every built-in type survives the copy, single-row statements and sets, and can identify a row in a table with no key.
-- setup
CREATE TYPE mood AS ENUM ('sad', 'it''s fine');
CREATE DOMAIN short AS varchar(3) NOT NULL;
CREATE DOMAIN raw AS bytea;
CREATE TABLE keyed (id int PRIMARY KEY, b bool, by bytea, ch "char", nm name, i2 int2, i8 int8, o oid, x xid, t tid,
  f4 float4, f8 float8, n numeric(10, 3), mo money, c char(5), vc varchar(7), tx text, bi bit(3), vb varbit, d date, tm time(2),
  tz timetz, ts timestamp, iv interval, u uuid, j json, jb jsonb, jp jsonpath, xm xml, pt point, ln line, ls lseg, bx box,
  pa path, pg polygon, ci circle, ip inet, cd cidr, ma macaddr, m8 macaddr8, lsn pg_lsn, sn pg_snapshot, rt regtype,
  rc regclass, tv tsvector, tq tsquery, dr daterange, ai int[], at text[], ab bytea[], e mood, ea mood[], s short, r raw);
INSERT INTO keyed SELECT g, g % 2 = 0, '\x005c0a09ff', 'q', 'a name', -32768, 9223372036854775807, 4294967295, '77', '(1,2)',
  1.1754944e-38, 0.1::float8 + 0.2, 1.5, 1234.5, 'ab', 'trail  ', E'tab\t nl\n cr\r bs\\ \\N \\. \b\f\x0b "q" é 😀', B'101', B'',
  '2024-02-29', '01:02:03.45', '01:02:03+05:45', '2000-01-01 00:00:00.000001', '-1 year 2 mons -3 days 04:05:06.7',
  'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  1, "a": 2}', '[1.0, 1e3]', '$.a[*] ? (@ > 1)', '<a>x</a>y', '(0.1,0.2)', '{1,2,3}',
  '[(0,0),(1,1)]', '(1,1),(0,0)', '[(0,0),(1,1)]', '((0,0),(1,1),(1,0))', '<(0,0),1>', '10.0.0.1/8', '10.0.0.0/8', '08:00:2b:01:02:03',
  '08:00:2b:01:02:03:04:05', '16/B374D848', '10:20:10,14', 'mood', 'keyed', 'a:1 b:2', 'a <-> b', '[2020-01-01,infinity)',
  '[0:1][2:3]={{1,2},{NULL,4}}', '{"","NULL",NULL,"a,b"}', ARRAY['\x00'::bytea], 'it''s fine', '{sad}', 'abc', '\x5c'
FROM generate_series(1, 50) g;
INSERT INTO keyed (id, s, tx, by) VALUES (0, '', '', '');
CREATE TABLE keyless AS TABLE keyed;
CREATE TABLE whole AS TABLE keyed;
ALTER TABLE whole ADD PRIMARY KEY (id), REPLICA IDENTITY FULL;
-- changes
UPDATE keyed SET i2 = 1;
UPDATE keyless SET i2 = 1;
UPDATE whole SET i2 = 1;
DELETE FROM keyless WHERE id > 30;
DELETE FROM whole WHERE id > 30;
INSERT INTO keyless SELECT * FROM keyed;
-- changes
UPDATE keyed SET i2 = 2 WHERE id < 2;
UPDATE keyless SET i2 = 2 WHERE id = 1;
DELETE FROM keyless WHERE id = 0;
UPDATE whole SET i2 = 2 WHERE id < 2;
INSERT INTO whole SELECT * FROM keyed WHERE id = 50;
