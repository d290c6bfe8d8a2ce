-- SQLite 3.40 drops a column despite the triggers. When it is added again, the definition is as it was.
-- setup
CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE marks (id TEXT PRIMARY KEY, mark INT DEFAULT 0) WITHOUT ROWID;
INSERT INTO notes VALUES (1, 'one'), (2, 'two');
INSERT INTO marks VALUES ('a', 5);
CREATE TABLE indexed (a INT, b INT);
CREATE INDEX by_a ON indexed (a);
CREATE INDEX by_b ON indexed (b);
-- changes
ALTER TABLE indexed RENAME TO renamed;
ALTER TABLE notes DROP text;
ALTER TABLE notes ADD text TEXT;
UPDATE notes SET text = 'new' WHERE id = 2;
ALTER TABLE marks DROP mark;
ALTER TABLE marks ADD mark INT DEFAULT 0;
CREATE TABLE other (id INTEGER PRIMARY KEY);
