-- Cascades run once, and a truncate takes its place among the changes around it.
-- setup
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE loose (id int PRIMARY KEY);
CREATE TABLE audit (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.audit VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER always AFTER INSERT OR TRUNCATE ON loose EXECUTE FUNCTION note();
CREATE TRIGGER replica AFTER INSERT ON child EXECUTE FUNCTION note();
ALTER TABLE loose ENABLE ALWAYS TRIGGER always;
ALTER TABLE child ENABLE REPLICA TRIGGER replica;
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO child VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO loose VALUES (1);
-- changes
DELETE FROM parent WHERE id = 1;
UPDATE parent SET id = 20 WHERE id = 2;
INSERT INTO loose VALUES (2);
TRUNCATE loose;
INSERT INTO loose VALUES (2);
-- changes
BEGIN;
INSERT INTO parent VALUES (7);
TRUNCATE parent CASCADE;
INSERT INTO parent VALUES (3);
INSERT INTO child VALUES (3, 3);
COMMIT;
