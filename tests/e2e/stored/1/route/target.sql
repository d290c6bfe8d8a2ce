PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _tandem (format INTEGER NOT NULL, origin TEXT NOT NULL);
INSERT INTO _tandem VALUES(1,'sqlite:4610bdd2cff5a8a3');
CREATE TABLE _tandem_progress (
    apply_id TEXT PRIMARY KEY, epoch INTEGER NOT NULL, writes INTEGER NOT NULL, capture_id TEXT NOT NULL, position TEXT
  ) WITHOUT ROWID;
INSERT INTO _tandem_progress VALUES('replica_fac90b9e3704',9038793447393269167,7,'shop_63d55ca30b2f','3');
CREATE TABLE _tandem_records (
    apply_id TEXT, kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, apply_id, key)
  ) WITHOUT ROWID;
INSERT INTO _tandem_records VALUES('replica_fac90b9e3704','sequences','set for',X'616164653362643037326361323939312035');
INSERT INTO _tandem_records VALUES('replica_fac90b9e3704','table','df7184cc78ff027ad',X'046d61696e01741773716c6974653a656264363062343338393433316264320394b4bff5eea1c2d7a001cba2ebc8d280cb94be0100010005000000030002066d61696e2e74087075626c69632e74010174046d61696e017400faa2c0bab098ed8124faa2c0bab098ed8124000000');
INSERT INTO _tandem_records VALUES('replica_fac90b9e3704','trail','id',X'8a6bf7f2eb9b78e8');
CREATE TABLE t (id integer primary key, v text);
INSERT INTO t VALUES(1,'x1');
INSERT INTO t VALUES(2,'x2');
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 VALUES('t',NULL,'2');
COMMIT;
