PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE t (id integer primary key, v text);
INSERT INTO t VALUES(1,'x1');
INSERT INTO t VALUES(2,'x2');
INSERT INTO t VALUES(3,'received');
INSERT INTO t VALUES(4,'captured');
INSERT INTO t VALUES(9,'held back');
CREATE TABLE _tandem (format INTEGER NOT NULL, origin TEXT NOT NULL);
INSERT INTO _tandem VALUES(1,'sqlite:ebd60b4389431bd2');
CREATE TABLE _tandem_shop_63d55ca30b2f (
  position INTEGER PRIMARY KEY,
  time_ms INTEGER DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)),
  source INTEGER, observation INTEGER, row_id INTEGER, c0, c1, c2);
INSERT INTO _tandem_shop_63d55ca30b2f VALUES(11,1798580297118,3,0,9,NULL,NULL,NULL);
CREATE TABLE _tandem_tag (
  tag TEXT CHECK (length(tag) <= 100), only_one INTEGER UNIQUE DEFAULT 1 CHECK (only_one IS 1));
CREATE TABLE _tandem_shop_63d55ca30b2f_definitions (id TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO _tandem_shop_63d55ca30b2f_definitions VALUES('33312b2d91e7d3f1',X'051033333331326232643931653764336631046d61696e017400046d61696e017402066d61696e2e74087075626c69632e740101740001060b636f6c756d6e2e303030300269640b636f6c756d6e2e303030310176076c6f6767696e6708335f7570646174650373716c2f435245415445205441424c4520742028696420696e7465676572207072696d617279206b65792c207620746578742909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e3030303106762074657874');
CREATE TABLE _tandem_shop_63d55ca30b2f_sequences (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE _tandem_shop_63d55ca30b2f_notes (id INTEGER PRIMARY KEY, position INTEGER NOT NULL, operation INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE _tandem_shop_63d55ca30b2f_canary (mark UNIQUE);
INSERT INTO _tandem_shop_63d55ca30b2f_canary VALUES(0);
CREATE VIEW _tandem_messages (topic, payload, format) AS SELECT NULL, NULL, NULL WHERE 0;
CREATE TRIGGER _tandem_shop_63d55ca30b2f_message INSTEAD OF INSERT ON _tandem_messages BEGIN
      SELECT CASE
        WHEN NEW.format NOT IN ('text', 'json', 'bytes', 'change')
          THEN RAISE(ABORT, 'a message''s format is text, json, bytes or change')
        WHEN NEW.format IS NOT 'change' AND coalesce(length(CAST(NEW.topic AS BLOB)), 0) NOT BETWEEN 1 AND 200
          THEN RAISE(ABORT, 'a message needs a topic of 1 to 200 bytes')
        WHEN NEW.payload IS NULL THEN RAISE(ABORT, 'a message needs a payload that is not NULL')
      END;
      INSERT INTO _tandem_shop_63d55ca30b2f (source, observation, c0, c1, c2) SELECT 0, 1, coalesce(NEW.topic, NEW.format),
        coalesce(NEW.format, CASE typeof(NEW.payload) WHEN 'blob' THEN 'bytes' ELSE 'text' END), NEW.payload;
    END;
CREATE TRIGGER _tandem_shop_63d55ca30b2f_tag_set AFTER INSERT ON _tandem_tag BEGIN
      INSERT INTO _tandem_shop_63d55ca30b2f (observation, c0) VALUES (4, NULL), (6, NEW.tag); END;
CREATE TRIGGER _tandem_shop_63d55ca30b2f_tag_cleared AFTER DELETE ON _tandem_tag BEGIN
      INSERT INTO _tandem_shop_63d55ca30b2f (observation, c0) VALUES (7, OLD.tag); END;
CREATE TRIGGER "_tandem_shop_63d55ca30b2f_3_delete" BEFORE DELETE ON "t" BEGIN
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id) SELECT 3, 2, coalesce((SELECT max("id") FROM "t" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "t" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_shop_63d55ca30b2f_3_insert" BEFORE INSERT ON "t" BEGIN
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id) SELECT 3, 3, coalesce((SELECT max("id") FROM "t" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_shop_63d55ca30b2f_3_inserted" AFTER INSERT ON "t" BEGIN
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_shop_63d55ca30b2f_3_update" BEFORE UPDATE ON "t" BEGIN
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_shop_63d55ca30b2f" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
COMMIT;
