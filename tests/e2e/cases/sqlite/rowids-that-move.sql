-- Rows are tracked through VACUUM, extreme rowids, and user triggers that run before Tandem's or cut them off.
-- setup
CREATE TABLE bag (a, r REAL);
CREATE TABLE extreme (id INTEGER PRIMARY KEY, v);
CREATE TABLE single (id INTEGER PRIMARY KEY, v);
CREATE TABLE cut_off (id INTEGER PRIMARY KEY, v);
CREATE TABLE swapped (id INTEGER PRIMARY KEY, seat INT UNIQUE);
CREATE TRIGGER only_one BEFORE INSERT ON single BEGIN DELETE FROM single; END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) INSERT INTO bag SELECT i % 7, i % 3 FROM n;
INSERT INTO extreme VALUES (-9223372036854775808, 'least'), (-5, 'negative');
INSERT INTO single VALUES (100, 'a');
INSERT INTO swapped VALUES (1, 10), (2, 20), (3, 30);
-- changes
CREATE TRIGGER stamp AFTER INSERT ON single BEGIN UPDATE single SET v = v || '!' WHERE id = NEW.id; END;
CREATE TRIGGER stop AFTER INSERT ON cut_off BEGIN SELECT RAISE(IGNORE); END;
DELETE FROM bag WHERE rowid % 4 = 1;
VACUUM;
UPDATE bag SET r = r + 1 WHERE a > 2;
REPLACE INTO bag (rowid, a, r) VALUES (2, 'replaced', 1);
INSERT INTO extreme (v) VALUES ('after a negative');
INSERT INTO extreme VALUES (-1, 'minus one');
INSERT INTO extreme VALUES (9223372036854775807, 'most');
INSERT INTO extreme (v) VALUES ('random');
INSERT INTO single (v) VALUES ('b');
INSERT INTO cut_off (v) VALUES ('a');
INSERT INTO cut_off VALUES (-7, 'b');
UPDATE swapped SET seat = -seat;
UPDATE swapped SET seat = 10 + -seat % 30;
-- changes
DELETE FROM bag;
INSERT INTO extreme VALUES (-1, 'again') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
