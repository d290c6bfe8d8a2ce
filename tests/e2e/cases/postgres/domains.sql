-- A domain's missing operators and later constraints do not get in the way of finding a row.
-- setup
CREATE TYPE colour AS ENUM ('red', 'blue');
CREATE DOMAIN paint AS colour;
CREATE DOMAIN amount AS numeric(6, 2);
CREATE TABLE tins (k paint PRIMARY KEY, v int);
CREATE TABLE old_rows (a amount, w int);
INSERT INTO tins VALUES ('red', 1), ('blue', 2);
INSERT INTO old_rows VALUES (-1, 1), (-2, 2);
ALTER DOMAIN amount ADD CHECK (VALUE > 0) NOT VALID;
-- changes
UPDATE tins SET v = 3 WHERE v = 1;
DELETE FROM tins WHERE v = 2;
UPDATE old_rows SET w = 5 WHERE w = 1;
DELETE FROM old_rows WHERE w = 2;
