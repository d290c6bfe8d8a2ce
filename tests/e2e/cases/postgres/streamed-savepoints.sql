-- Work that a large transaction rolls back leaves no trace, although the server has already sent it.
-- setup
CREATE TABLE t (id int PRIMARY KEY, v text);
CREATE TABLE first_seen_in_savepoint (id int PRIMARY KEY);
-- changes
BEGIN;
INSERT INTO t SELECT g, 'kept' FROM generate_series(1, 3000) g;
SAVEPOINT outer_one;
SAVEPOINT inner_one;
INSERT INTO first_seen_in_savepoint SELECT generate_series(1, 3000);
INSERT INTO t SELECT g, 'inner' FROM generate_series(3001, 30000) g;
RELEASE inner_one;
UPDATE t SET v = 'outer';
ROLLBACK TO outer_one;
INSERT INTO first_seen_in_savepoint VALUES (1);
SAVEPOINT kept_one;
INSERT INTO t SELECT g, 'later' FROM generate_series(3001, 6000) g;
RELEASE kept_one;
COMMIT;
BEGIN;
DELETE FROM t;
ROLLBACK;
UPDATE t SET v = 'last' WHERE id = 1;
