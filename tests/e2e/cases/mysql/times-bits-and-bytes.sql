-- Negative and fractional times, zones, bits, padded bytes, floats and shapes are the same from a copy and from the log.
-- setup
SET time_zone = '+05:30';
CREATE TABLE odd (id INT PRIMARY KEY, t0 TIME, t1 TIME(1), t3 TIME(3), t6 TIME(6), d2 DATETIME(2), s0 TIMESTAMP NULL, s5 TIMESTAMP(5) NULL,
  b1 BIT(1), b9 BIT(9), b64 BIT(64), pad BINARY(4), vb VARBINARY(300), tb TINYBLOB, f FLOAT, fs FLOAT(7,2), z INT(6) ZEROFILL,
  zd DECIMAL(6,2) ZEROFILL, frac DECIMAL(9,9), g GEOMETRY, e ENUM('', 'a'), w SET('é', 'b') CHARSET latin1, c CHAR(3));
INSERT INTO odd VALUES
  (1, '-838:59:59', '-00:00:00.1', '-01:02:03.004', '-00:00:01.000001', '2030-01-02 03:04:05.60', '2030-06-01 00:00:00', '1999-12-31 23:59:59.00001',
   1, 257, 18446744073709551615, 'a', X'00275CFF', '', 0.1, 12.34, 42, 1.5, -0.000000001, ST_GeomFromText('LINESTRING(0 0, 1.5 2)'), '', 'é,b', 'a'),
  (2, '838:59:59', '00:00:00', '100:00:00.5', '23:59:59.999999', '1000-01-01', '1970-01-01 05:30:01', NULL,
   0, 0, 0, X'00000001', REPEAT('y', 300), X'00', 16777217, -0.01, 0, 0, 0, NULL, 'a', '', '');
INSERT IGNORE INTO odd (id, e, f) VALUES (3, 'none', 1.17549435e-38);
CREATE TABLE keyless AS SELECT * FROM odd;
-- changes
INSERT INTO odd SELECT id + 10, t0, t1, t3, t6, d2, s0, s5, b1, b9, b64, pad, vb, tb, f, fs, z, zd, frac, g, e, w, c FROM odd;
UPDATE keyless SET id = id + 1 ORDER BY id DESC;
DELETE FROM keyless WHERE id = 2;
