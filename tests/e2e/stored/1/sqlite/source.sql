PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE parked (id integer primary key, v text);
INSERT INTO parked VALUES(1,'source');
INSERT INTO parked VALUES(2,'x2');
CREATE TABLE resolved (id integer primary key, v text);
INSERT INTO resolved VALUES(1,'source');
INSERT INTO resolved VALUES(2,'x2');
CREATE TABLE spoilt (id integer primary key, v text);
INSERT INTO spoilt VALUES(1,'x1');
INSERT INTO spoilt VALUES(2,'x2');
CREATE TABLE waiting (id integer primary key, v text, added integer default 7);
INSERT INTO waiting VALUES(2,NULL,8);
INSERT INTO waiting VALUES(3,'é',7);
CREATE TABLE _tandem (format INTEGER NOT NULL, origin TEXT NOT NULL);
INSERT INTO _tandem VALUES(1,'sqlite:b95816ea2bb92fe8');
CREATE TABLE _tandem_capture_e19f07ca9c1e (
  position INTEGER PRIMARY KEY,
  time_ms INTEGER DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)),
  source INTEGER, observation INTEGER, row_id INTEGER, c0, c1, c2);
INSERT INTO _tandem_capture_e19f07ca9c1e VALUES(26,1798523406177,0,1,NULL,'topic','text','a message');
CREATE TABLE _tandem_tag (
  tag TEXT CHECK (length(tag) <= 100), only_one INTEGER UNIQUE DEFAULT 1 CHECK (only_one IS 1));
CREATE TABLE _tandem_capture_e19f07ca9c1e_definitions (id TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO _tandem_capture_e19f07ca9c1e_definitions VALUES('030e7ff0903857a7',X'051030333065376666303930333835376137046d61696e067061726b656400046d61696e067061726b6564020b6d61696e2e7061726b65640d7075626c69632e7061726b656401067061726b65640001060b636f6c756d6e2e303030300269640b636f6c756d6e2e303030310176076c6f6767696e6708335f7570646174650373716c34435245415445205441424c45207061726b65642028696420696e7465676572207072696d617279206b65792c207620746578742909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e3030303106762074657874');
INSERT INTO _tandem_capture_e19f07ca9c1e_definitions VALUES('2854d5aa50e6bde7',X'051032383534643561613530653662646537046d61696e087265736f6c76656400046d61696e087265736f6c766564020d6d61696e2e7265736f6c7665640f7075626c69632e7265736f6c76656401087265736f6c7665640001060b636f6c756d6e2e303030300269640b636f6c756d6e2e303030310176076c6f6767696e6708345f7570646174650373716c36435245415445205441424c45207265736f6c7665642028696420696e7465676572207072696d617279206b65792c207620746578742909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e3030303106762074657874');
INSERT INTO _tandem_capture_e19f07ca9c1e_definitions VALUES('48356b1a3a788e26',X'051034383335366231613361373838653236046d61696e0673706f696c7400046d61696e0673706f696c74020b6d61696e2e73706f696c740d7075626c69632e73706f696c74010673706f696c740001060b636f6c756d6e2e303030300269640b636f6c756d6e2e303030310176076c6f6767696e6708355f7570646174650373716c34435245415445205441424c452073706f696c742028696420696e7465676572207072696d617279206b65792c207620746578742909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e3030303106762074657874');
INSERT INTO _tandem_capture_e19f07ca9c1e_definitions VALUES('7f58bfda45c3bbbe',X'051037663538626664613435633362626265046d61696e0777616974696e6700046d61696e0777616974696e67020c6d61696e2e77616974696e670e7075626c69632e77616974696e67010777616974696e670001080b636f6c756d6e2e303030300269640b636f6c756d6e2e3030303101760b636f6c756d6e2e30303032056164646564076c6f6767696e6708365f7570646174650373716c4e435245415445205441424c452077616974696e672028696420696e7465676572207072696d617279206b65792c207620746578742c20616464656420696e74656765722064656661756c7420372909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e303030310676207465787409746578742e3030303217616464656420696e74656765722064656661756c742037');
CREATE TABLE _tandem_capture_e19f07ca9c1e_sequences (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE _tandem_capture_e19f07ca9c1e_notes (id INTEGER PRIMARY KEY, position INTEGER NOT NULL, operation INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE _tandem_capture_e19f07ca9c1e_canary (mark UNIQUE);
INSERT INTO _tandem_capture_e19f07ca9c1e_canary VALUES(0);
CREATE VIEW _tandem_messages (topic, payload, format) AS SELECT NULL, NULL, NULL WHERE 0;
CREATE TRIGGER _tandem_capture_e19f07ca9c1e_message INSTEAD OF INSERT ON _tandem_messages BEGIN
      SELECT CASE
        WHEN NEW.format NOT IN ('text', 'json', 'bytes', 'change')
          THEN RAISE(ABORT, 'a message''s format is text, json, bytes or change')
        WHEN NEW.format IS NOT 'change' AND coalesce(length(CAST(NEW.topic AS BLOB)), 0) NOT BETWEEN 1 AND 200
          THEN RAISE(ABORT, 'a message needs a topic of 1 to 200 bytes')
        WHEN NEW.payload IS NULL THEN RAISE(ABORT, 'a message needs a payload that is not NULL')
      END;
      INSERT INTO _tandem_capture_e19f07ca9c1e (source, observation, c0, c1, c2) SELECT 0, 1, coalesce(NEW.topic, NEW.format),
        coalesce(NEW.format, CASE typeof(NEW.payload) WHEN 'blob' THEN 'bytes' ELSE 'text' END), NEW.payload;
    END;
CREATE TRIGGER _tandem_capture_e19f07ca9c1e_tag_set AFTER INSERT ON _tandem_tag BEGIN
      INSERT INTO _tandem_capture_e19f07ca9c1e (observation, c0) VALUES (4, NULL), (6, NEW.tag); END;
CREATE TRIGGER _tandem_capture_e19f07ca9c1e_tag_cleared AFTER DELETE ON _tandem_tag BEGIN
      INSERT INTO _tandem_capture_e19f07ca9c1e (observation, c0) VALUES (7, OLD.tag); END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_3_delete" BEFORE DELETE ON "parked" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "parked" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 3, 2, coalesce((SELECT max("id") FROM "parked" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "parked" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_3_insert" BEFORE INSERT ON "parked" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "parked" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 3, 3, coalesce((SELECT max("id") FROM "parked" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_3_inserted" AFTER INSERT ON "parked" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_3_update" BEFORE UPDATE ON "parked" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "parked" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "parked" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_4_delete" BEFORE DELETE ON "resolved" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 4, 1, _tandem_row."id", "id", "v" FROM "resolved" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 4, 2, coalesce((SELECT max("id") FROM "resolved" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "resolved" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_4_insert" BEFORE INSERT ON "resolved" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 4, 1, _tandem_row."id", "id", "v" FROM "resolved" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 4, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 4, 3, coalesce((SELECT max("id") FROM "resolved" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_4_inserted" AFTER INSERT ON "resolved" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 4, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_4_update" BEFORE UPDATE ON "resolved" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 4, 1, _tandem_row."id", "id", "v" FROM "resolved" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 4, 1, _tandem_row."id", "id", "v" FROM "resolved" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 4, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_5_delete" BEFORE DELETE ON "spoilt" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 5, 1, _tandem_row."id", "id", "v" FROM "spoilt" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 5, 2, coalesce((SELECT max("id") FROM "spoilt" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "spoilt" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_5_insert" BEFORE INSERT ON "spoilt" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 5, 1, _tandem_row."id", "id", "v" FROM "spoilt" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 5, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 5, 3, coalesce((SELECT max("id") FROM "spoilt" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_5_inserted" AFTER INSERT ON "spoilt" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 5, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_5_update" BEFORE UPDATE ON "spoilt" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 5, 1, _tandem_row."id", "id", "v" FROM "spoilt" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1) SELECT 5, 1, _tandem_row."id", "id", "v" FROM "spoilt" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 5, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_6_delete" BEFORE DELETE ON "waiting" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1, c2) SELECT 6, 1, _tandem_row."id", "id", "v", "added" FROM "waiting" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 6, 2, coalesce((SELECT max("id") FROM "waiting" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "waiting" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_6_insert" BEFORE INSERT ON "waiting" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1, c2) SELECT 6, 1, _tandem_row."id", "id", "v", "added" FROM "waiting" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 6, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 6, 3, coalesce((SELECT max("id") FROM "waiting" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_6_inserted" AFTER INSERT ON "waiting" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 6, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_capture_e19f07ca9c1e_6_update" BEFORE UPDATE ON "waiting" BEGIN
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1, c2) SELECT 6, 1, _tandem_row."id", "id", "v", "added" FROM "waiting" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id, c0, c1, c2) SELECT 6, 1, _tandem_row."id", "id", "v", "added" FROM "waiting" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_capture_e19f07ca9c1e" (source, observation, row_id) SELECT 6, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
COMMIT;
