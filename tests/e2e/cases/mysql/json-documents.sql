-- Documents of every shape keep their members and numbers, also where they are all that finds a row.
-- setup
SET NAMES utf8mb4;
CREATE TABLE docs (id INT, doc JSON);
INSERT INTO docs VALUES (1, '{"b": [1, -2, 70000, -70000, 5000000000, 18446744073709551615, true, null], "aa": {"": "é\\n\\"\\u0001"}}'),
  (2, '[0.1, 1e20, 100.0, 1e-20, 1.5e300, 123456789012345.6, 0.00001, -0.0, {}, []]'), (3, 'null'), (4, '"text"'), (5, NULL),
  (6, JSON_OBJECT('long', REPEAT('x', 70000), 'n', 70000, 'list', JSON_ARRAY(1, 'a')));
-- changes
INSERT INTO docs SELECT id + 10, doc FROM docs;
UPDATE docs SET id = id + 100 WHERE id < 10;
UPDATE docs SET doc = JSON_SET(doc, '$.n', 1) WHERE id = 16;
