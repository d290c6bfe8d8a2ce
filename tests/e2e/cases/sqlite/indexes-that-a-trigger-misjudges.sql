-- A trigger sees the new row as the index will: with every input, its affinity and collation, its rowid, and the predicate first.
-- setup
CREATE TABLE joined (id INTEGER PRIMARY KEY, a, b, g AS (a || b) UNIQUE);
CREATE TABLE by_affinity (id INTEGER PRIMARY KEY, uid, active TEXT, state TEXT COLLATE NOCASE);
CREATE UNIQUE INDEX one_active ON by_affinity (CASE WHEN active = 1 AND state = 'ON' THEN uid END);
CREATE TABLE by_rowid (id INTEGER PRIMARY KEY, b);
CREATE UNIQUE INDEX parity ON by_rowid (id % 2, b);
CREATE TABLE guarded (id INTEGER PRIMARY KEY, j);
CREATE UNIQUE INDEX json_key ON guarded (json_extract(j, '$.k')) WHERE json_valid(j);
CREATE TABLE zeroes (z);
INSERT INTO joined VALUES (1, 'x', 'z'), (2, 'y', 'z');
INSERT INTO by_affinity VALUES (1, 7, 1, 'on');
INSERT INTO by_rowid VALUES (1, 'x'), (2, 'y');
INSERT INTO guarded VALUES (1, 'plain'), (2, '{"k": 1}');
INSERT INTO zeroes VALUES (0.0), (-0.0);
-- changes
UPDATE OR REPLACE joined SET a = 'x' WHERE id = 2;
UPDATE joined SET a = 'w' WHERE id = 2;
REPLACE INTO by_affinity VALUES (2, 7, 1, 'On');
DELETE FROM by_affinity WHERE id = 2;
REPLACE INTO by_rowid (b) VALUES ('x');
INSERT INTO guarded VALUES (3, 'not JSON either');
UPDATE guarded SET j = 'still plain' WHERE id = 1;
REPLACE INTO guarded VALUES (4, '{"k": 1}');
DELETE FROM zeroes WHERE rowid = 2;
