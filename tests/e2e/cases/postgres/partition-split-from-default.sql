-- A new partition joins although the target's default partition still holds the rows that moved into it.
-- setup
CREATE TABLE events (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE INDEX ON events (v);
CREATE TABLE events_rest PARTITION OF events DEFAULT;
INSERT INTO events VALUES (1, 'moves'), (100, 'stays');
-- changes
BEGIN;
CREATE TABLE events_low (LIKE events);
WITH moved AS (DELETE FROM events_rest WHERE id < 10 RETURNING *) INSERT INTO events_low TABLE moved;
ALTER TABLE events ATTACH PARTITION events_low FOR VALUES FROM (0) TO (10);
COMMIT;
-- changes
UPDATE events SET v = 'updated';
