PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE t (id integer primary key, v text);
INSERT INTO t VALUES(1,'first');
INSERT INTO t VALUES(2,'first');
CREATE TABLE _tandem (format INTEGER NOT NULL, origin TEXT NOT NULL);
INSERT INTO _tandem VALUES(1,'sqlite:1c4c8d2fe7dcf424');
CREATE TABLE _tandem_from_a_3aaf06405278 (
  position INTEGER PRIMARY KEY,
  time_ms INTEGER DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)),
  source INTEGER, observation INTEGER, row_id INTEGER, c0, c1, c2, c3, c4);
INSERT INTO _tandem_from_a_3aaf06405278 VALUES(19,1798544896340,4,0,NULL,2,NULL,NULL,NULL,NULL);
CREATE TABLE _tandem_tag (
  tag TEXT CHECK (length(tag) <= 100), only_one INTEGER UNIQUE DEFAULT 1 CHECK (only_one IS 1));
CREATE TABLE _tandem_from_a_3aaf06405278_definitions (id TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO _tandem_from_a_3aaf06405278_definitions VALUES('90b89fd4c40ba186',X'051039306238396664346334306261313836046d61696e017400046d61696e017402066d61696e2e74087075626c69632e740101740001060b636f6c756d6e2e303030300269640b636f6c756d6e2e303030310176076c6f6767696e6708335f7570646174650373716c2f435245415445205441424c4520742028696420696e7465676572207072696d617279206b65792c207620746578742909746578742e3030303016696420696e7465676572207072696d617279206b657909746578742e3030303106762074657874');
CREATE TABLE _tandem_from_a_3aaf06405278_sequences (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE _tandem_from_a_3aaf06405278_notes (id INTEGER PRIMARY KEY, position INTEGER NOT NULL, operation INTEGER NOT NULL, body BLOB NOT NULL);
CREATE TABLE _tandem_from_a_3aaf06405278_canary (mark UNIQUE);
INSERT INTO _tandem_from_a_3aaf06405278_canary VALUES(0);
CREATE TABLE _tandem_versioned (stage_id TEXT, name TEXT);
INSERT INTO _tandem_versioned VALUES('from_a_3aaf06405278','_tandem_versions_fa0238632eb80e7e');
INSERT INTO _tandem_versioned VALUES('ba_363333ad4fbe','_tandem_versions_fa0238632eb80e7e');
CREATE TABLE _tandem_versions_fa0238632eb80e7e ("id" NOT NULL COLLATE "BINARY", _tandem_time BIGINT, _tandem_site TEXT, _tandem_born BIGINT, _tandem_deleted BIGINT, PRIMARY KEY ("id")) WITHOUT ROWID;
INSERT INTO _tandem_versions_fa0238632eb80e7e VALUES(1,1798544896340000,'a',0,0);
INSERT INTO _tandem_versions_fa0238632eb80e7e VALUES(2,1798544896340000,'a',0,0);
CREATE TABLE _tandem_progress (
    apply_id TEXT PRIMARY KEY, epoch INTEGER NOT NULL, writes INTEGER NOT NULL, capture_id TEXT NOT NULL, position TEXT
  ) WITHOUT ROWID;
INSERT INTO _tandem_progress VALUES('ba_363333ad4fbe',4679863838729074258,4,'from_b_977ee29b467b','3');
CREATE TABLE _tandem_records (
    apply_id TEXT, kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, apply_id, key)
  ) WITHOUT ROWID;
INSERT INTO _tandem_records VALUES('ba_363333ad4fbe','local capture','from_a_3aaf06405278',X'');
INSERT INTO _tandem_records VALUES('ba_363333ad4fbe','sequences','set for',X'346665346530303133303338363362642031');
INSERT INTO _tandem_records VALUES('ba_363333ad4fbe','table','df7184cc78ff027ad',X'046d61696e01741773716c6974653a3137313066396636373764656664386406e1a89fa8f381b1c82cd7c7e59399fac9c5990100010001000700010002066d61696e2e74087075626c69632e74010174046d61696e0174000000000000');
INSERT INTO _tandem_records VALUES('ba_363333ad4fbe','trail','id',X'6d872774b1b7eccd');
CREATE VIEW _tandem_messages (topic, payload, format) AS SELECT NULL, NULL, NULL WHERE 0;
CREATE TRIGGER _tandem_from_a_3aaf06405278_message INSTEAD OF INSERT ON _tandem_messages BEGIN
      SELECT CASE
        WHEN NEW.format NOT IN ('text', 'json', 'bytes', 'change')
          THEN RAISE(ABORT, 'a message''s format is text, json, bytes or change')
        WHEN NEW.format IS NOT 'change' AND coalesce(length(CAST(NEW.topic AS BLOB)), 0) NOT BETWEEN 1 AND 200
          THEN RAISE(ABORT, 'a message needs a topic of 1 to 200 bytes')
        WHEN NEW.payload IS NULL THEN RAISE(ABORT, 'a message needs a payload that is not NULL')
      END;
      INSERT INTO _tandem_from_a_3aaf06405278 (source, observation, c0, c1, c2) SELECT 0, 1, coalesce(NEW.topic, NEW.format),
        coalesce(NEW.format, CASE typeof(NEW.payload) WHEN 'blob' THEN 'bytes' ELSE 'text' END), NEW.payload;
    END;
CREATE TRIGGER _tandem_from_a_3aaf06405278_tag_set AFTER INSERT ON _tandem_tag BEGIN
      INSERT INTO _tandem_from_a_3aaf06405278 (observation, c0) VALUES (4, NULL), (6, NEW.tag); END;
CREATE TRIGGER _tandem_from_a_3aaf06405278_tag_cleared AFTER DELETE ON _tandem_tag BEGIN
      INSERT INTO _tandem_from_a_3aaf06405278 (observation, c0) VALUES (7, OLD.tag); END;
CREATE TRIGGER _tandem_versions_fa0238632eb80e7e_delete AFTER DELETE ON "t"
WHEN NOT EXISTS (SELECT 1 FROM _tandem_tag WHERE tag NOT IN ('')) BEGIN
  UPDATE _tandem_versions_fa0238632eb80e7e SET "id" = OLD."id", _tandem_time = max(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, _tandem_time + 1), _tandem_site = 'a', _tandem_deleted = 1,
    _tandem_born = CASE WHEN _tandem_deleted > 1 THEN _tandem_time ELSE _tandem_born END WHERE "id" = +OLD."id" AND 1;
  INSERT INTO _tandem_versions_fa0238632eb80e7e SELECT OLD."id", CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 'a', 0, 1
    WHERE OLD."id" IS NOT NULL AND 1 AND NOT EXISTS (SELECT 1 FROM _tandem_versions_fa0238632eb80e7e WHERE "id" = +OLD."id");
END;
CREATE TRIGGER _tandem_versions_fa0238632eb80e7e_insert AFTER INSERT ON "t"
WHEN NOT EXISTS (SELECT 1 FROM _tandem_tag WHERE tag NOT IN ('')) BEGIN
  UPDATE _tandem_versions_fa0238632eb80e7e SET "id" = NEW."id", _tandem_time = max(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, _tandem_time + 1), _tandem_site = 'a', _tandem_deleted = 0,
    _tandem_born = CASE WHEN _tandem_deleted > 0 THEN _tandem_time ELSE _tandem_born END WHERE "id" = +NEW."id" AND 1;
  INSERT INTO _tandem_versions_fa0238632eb80e7e SELECT NEW."id", CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 'a', 0, 0
    WHERE NEW."id" IS NOT NULL AND 1 AND NOT EXISTS (SELECT 1 FROM _tandem_versions_fa0238632eb80e7e WHERE "id" = +NEW."id");
END;
CREATE TRIGGER _tandem_versions_fa0238632eb80e7e_update AFTER UPDATE ON "t"
WHEN NOT EXISTS (SELECT 1 FROM _tandem_tag WHERE tag NOT IN ('')) BEGIN
  UPDATE _tandem_versions_fa0238632eb80e7e SET "id" = OLD."id", _tandem_time = max(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, _tandem_time + 1), _tandem_site = 'a', _tandem_deleted = 1,
    _tandem_born = CASE WHEN _tandem_deleted > 1 THEN _tandem_time ELSE _tandem_born END WHERE "id" = +OLD."id" AND (NEW."id" IS NOT OLD."id" COLLATE BINARY);
  INSERT INTO _tandem_versions_fa0238632eb80e7e SELECT OLD."id", CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 'a', 0, 1
    WHERE OLD."id" IS NOT NULL AND (NEW."id" IS NOT OLD."id" COLLATE BINARY) AND NOT EXISTS (SELECT 1 FROM _tandem_versions_fa0238632eb80e7e WHERE "id" = +OLD."id");
  UPDATE _tandem_versions_fa0238632eb80e7e SET "id" = NEW."id", _tandem_time = max(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, _tandem_time + 1), _tandem_site = 'a', _tandem_deleted = 0,
    _tandem_born = CASE WHEN _tandem_deleted > 0 THEN _tandem_time ELSE _tandem_born END WHERE "id" = +NEW."id" AND 1;
  INSERT INTO _tandem_versions_fa0238632eb80e7e SELECT NEW."id", CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000, 'a', 0, 0
    WHERE NEW."id" IS NOT NULL AND 1 AND NOT EXISTS (SELECT 1 FROM _tandem_versions_fa0238632eb80e7e WHERE "id" = +NEW."id");
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_3_delete" BEFORE DELETE ON "t" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id) SELECT 3, 2, coalesce((SELECT max("id") FROM "t" AS _tandem_row WHERE "id" < OLD."id"), 0) WHERE OLD."id" = (SELECT max("id") FROM "t" AS _tandem_row);
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_3_insert" BEFORE INSERT ON "t" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE "id" = NEW."id" AND 1;
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NOT NEW."id" = -1;
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id) SELECT 3, 3, coalesce((SELECT max("id") FROM "t" AS _tandem_row WHERE 1), 0) WHERE NEW."id" = -1;
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_3_inserted" AFTER INSERT ON "t" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_3_update" BEFORE UPDATE ON "t" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE _tandem_row."id" = OLD."id";
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1) SELECT 3, 1, _tandem_row."id", "id", "v" FROM "t" AS _tandem_row WHERE "id" = NEW."id" AND NOT (_tandem_row."id" = OLD."id");
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id) SELECT 3, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id";
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_4_delete" BEFORE DELETE ON "_tandem_versions_fa0238632eb80e7e" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1, c2, c3, c4) SELECT 4, 1, NULL, "id", "_tandem_time", "_tandem_site", "_tandem_born", "_tandem_deleted" FROM "_tandem_versions_fa0238632eb80e7e" AS _tandem_row WHERE "id" = OLD."id" COLLATE "BINARY";
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_4_insert" BEFORE INSERT ON "_tandem_versions_fa0238632eb80e7e" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1, c2, c3, c4) SELECT 4, 1, NULL, "id", "_tandem_time", "_tandem_site", "_tandem_born", "_tandem_deleted" FROM "_tandem_versions_fa0238632eb80e7e" AS _tandem_row WHERE (1) AND ("id") COLLATE "BINARY" = NEW."id" AND 1;
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, c0) SELECT 4, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_4_inserted" AFTER INSERT ON "_tandem_versions_fa0238632eb80e7e" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, c0) SELECT 4, 0, NEW."id" WHERE 1;
END;
CREATE TRIGGER "_tandem_from_a_3aaf06405278_4_update" BEFORE UPDATE ON "_tandem_versions_fa0238632eb80e7e" BEGIN
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1, c2, c3, c4) SELECT 4, 1, NULL, "id", "_tandem_time", "_tandem_site", "_tandem_born", "_tandem_deleted" FROM "_tandem_versions_fa0238632eb80e7e" AS _tandem_row WHERE "id" = OLD."id" COLLATE "BINARY";
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, row_id, c0, c1, c2, c3, c4) SELECT 4, 1, NULL, "id", "_tandem_time", "_tandem_site", "_tandem_born", "_tandem_deleted" FROM "_tandem_versions_fa0238632eb80e7e" AS _tandem_row WHERE (1) AND ("id") COLLATE "BINARY" = NEW."id" AND NOT ("id" = OLD."id" COLLATE "BINARY");
  INSERT INTO "_tandem_from_a_3aaf06405278" (source, observation, c0) SELECT 4, 0, NEW."id" WHERE NEW."id" IS NOT OLD."id" COLLATE BINARY OR typeof(NEW."id") <> typeof(OLD."id");
END;
COMMIT;
