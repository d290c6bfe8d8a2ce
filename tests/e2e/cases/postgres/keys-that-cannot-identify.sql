-- Tables whose key the log cannot use stay updatable on the source, and their rows are still found.
-- setup
CREATE EXTENSION citext;
CREATE TABLE computed (a int NOT NULL, twice int GENERATED ALWAYS AS (a * 2) STORED PRIMARY KEY, v text);
CREATE TABLE keyless_computed (a int, twice int GENERATED ALWAYS AS (a * 2) STORED);
CREATE TABLE nothing (id int PRIMARY KEY, v text);
ALTER TABLE nothing REPLICA IDENTITY NOTHING;
CREATE TABLE only_unique (code text NOT NULL UNIQUE, v text);
CREATE TABLE nullable_unique (code text UNIQUE, v text);
CREATE TABLE caseless (name citext PRIMARY KEY, v text);
CREATE TABLE scaled (n numeric PRIMARY KEY);
CREATE TABLE only_identity (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
CREATE TABLE long_key (k text PRIMARY KEY, v int);
ALTER TABLE long_key ALTER k SET STORAGE EXTERNAL;
INSERT INTO computed (a, v) VALUES (1, 'a'), (2, 'b');
INSERT INTO keyless_computed VALUES (1), (1);
INSERT INTO nothing VALUES (1, 'a'), (2, 'b');
INSERT INTO only_unique VALUES ('a', 'a'), ('b', 'b');
INSERT INTO nullable_unique VALUES (NULL, 'a'), (NULL, 'a'), ('c', 'c');
INSERT INTO caseless VALUES ('Ann', 'a'), ('Bob', 'b');
INSERT INTO scaled VALUES (1.0), (2.0);
INSERT INTO only_identity SELECT FROM generate_series(1, 2);
INSERT INTO long_key SELECT string_agg(md5(g::text), ''), 1 FROM generate_series(1, 70) g;
-- changes
UPDATE computed SET a = 5 WHERE a = 1;
DELETE FROM computed WHERE a = 2;
UPDATE keyless_computed SET a = 3;
UPDATE nothing SET v = 'x' WHERE id = 1;
DELETE FROM nothing WHERE id = 2;
UPDATE only_unique SET code = 'c' WHERE code = 'a';
UPDATE nullable_unique SET code = 'd' WHERE code = 'c';
UPDATE nullable_unique SET code = 'c' WHERE ctid = (SELECT min(ctid) FROM nullable_unique WHERE code IS NULL);
UPDATE caseless SET name = 'ANN' WHERE name = 'ann';
DELETE FROM caseless WHERE name = 'bob';
INSERT INTO caseless VALUES ('BOB', 'again');
UPDATE scaled SET n = 1.00 WHERE n = 1;
UPDATE only_identity SET id = DEFAULT WHERE id = 1;
UPDATE long_key SET v = 2;
