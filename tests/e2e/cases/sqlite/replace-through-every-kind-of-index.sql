-- Rows that REPLACE removes are noticed whatever index objects: on an expression, partial, collated, defaulted or generated.
-- setup
CREATE TABLE by_expression (id INTEGER PRIMARY KEY, email TEXT, "a,b" INT);
CREATE UNIQUE INDEX "odd (name" ON by_expression (lower(/* a, comment) */ email) DESC, coalesce("a,b", 0.5)); -- trailing
CREATE TABLE partial (id INTEGER PRIMARY KEY, owner INT, state TEXT);
CREATE UNIQUE INDEX one_active ON partial (owner) WHERE partial.state = "active";
CREATE TABLE collated (name TEXT, v INT, PRIMARY KEY (name COLLATE NOCASE)) WITHOUT ROWID;
CREATE TABLE defaulted (id INTEGER PRIMARY KEY, slot TEXT NOT NULL DEFAULT free UNIQUE);
CREATE TABLE generated (id INTEGER PRIMARY KEY, a INT, half INT AS (a / 2) UNIQUE);
CREATE TABLE converted (id INTEGER PRIMARY KEY, n INT UNIQUE, t TEXT UNIQUE);
CREATE TABLE real_key (r REAL PRIMARY KEY, v) WITHOUT ROWID;
CREATE TABLE new (rowid TEXT UNIQUE, v);
INSERT INTO by_expression VALUES (1, 'a@x', NULL), (2, 'b@x', 1), (3, 'c@x', 1);
INSERT INTO partial VALUES (1, 7, 'active'), (2, 7, 'done');
INSERT INTO collated VALUES ('ann', 1), ('bob', 2);
INSERT INTO defaulted VALUES (1, 'free'), (2, 'b');
INSERT INTO generated (id, a) VALUES (1, 2), (2, 4), (3, 6);
INSERT INTO converted VALUES (1, 1, '1'), (2, 2, '2');
INSERT INTO real_key VALUES (1, 'a'), (2.5, 'b');
INSERT INTO new VALUES ('a', 1), ('b', 2);
-- changes
REPLACE INTO by_expression VALUES (4, 'A@X', NULL);
UPDATE OR REPLACE by_expression SET email = 'B@x' WHERE id = 3;
UPDATE OR REPLACE partial SET state = 'active' WHERE id = 2;
REPLACE INTO collated VALUES ('ANN', 3);
UPDATE collated SET name = 'Bob' WHERE v = 2;
REPLACE INTO defaulted VALUES (3, NULL);
REPLACE INTO generated (id, a) VALUES (4, 3);
UPDATE OR REPLACE generated SET a = 5 WHERE id = 3;
REPLACE INTO converted VALUES (3, '1', 2);
REPLACE INTO real_key VALUES (1, 'c'), ('3', 'd');
UPDATE real_key SET r = 4 WHERE r = 2.5;
REPLACE INTO new VALUES ('a', 3);
