SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tandem;
CREATE FUNCTION tandem.end_f609a698812b3675() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
  BEGIN
    INSERT INTO tandem.changes_f609a698812b3675 (kind, after) VALUES ('O', substr(current_setting('tandem.session_tag', true), 2));
    RETURN NULL;
  END $$;
CREATE FUNCTION tandem.enqueue(topic text, payload bytea) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'bytes', $2)$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload json) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload jsonb) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'text', convert_to($2, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue_change(change jsonb) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message('change', 'change', convert_to($1::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.log_definitions(_owners oid[], _remarks text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'iso'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'utc'
    SET lc_monetary TO 'C'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET standard_conforming_strings TO 'on'
    SET quote_all_identifiers TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '300ms'
    SET client_min_messages TO 'warning'
    AS $$
  DECLARE _note text;
  BEGIN
    WITH changed AS (
      SELECT id, fresh.object, fresh.owner, kept.body AS before, fresh.body AS after
      FROM (
    WITH relation AS MATERIALIZED (
      SELECT c.oid, relkind, relpersistence, relispartition, relpartbound, relrowsecurity, relforcerowsecurity, jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', c.relname, 'acl', c.relacl::text,
      'owner', pg_get_userbyid(c.relowner), 'comment', obj_description(c.oid, 'pg_class'))
    || coalesce((SELECT jsonb_object_agg(key, rights) FROM (
         SELECT 'grant.' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS key,
                string_agg(DISTINCT privilege_type, ', ') AS rights
         FROM aclexplode(coalesce(c.relacl, acldefault('r', c.relowner))) WHERE grantee <> c.relowner
         GROUP BY grantee) grants), '{}') AS head,
             jsonb_build_object('schema', n.nspname, 'name', relname) || coalesce((
    SELECT jsonb_build_object('table_schema', tn.nspname, 'table', t.relname, 'table_id', t.oid,
                              'has_logged_rows', nullif(t.relkind = 'r' AND t.relpersistence = 'p', false))
      || coalesce((SELECT jsonb_object_agg(key, value)
                   FROM pg_partition_ancestors(t.oid) WITH ORDINALITY a(id, depth) JOIN pg_class p ON p.oid = a.id
                   JOIN pg_namespace pn ON pn.oid = p.relnamespace,
                   LATERAL (VALUES ('ancestor_schema.' || depth, pn.nspname), ('ancestor.' || depth, p.relname)) v(key, value)
                   WHERE a.id <> t.oid), '{}')
    FROM pg_class t JOIN pg_namespace tn ON tn.oid = t.relnamespace WHERE t.oid = c.oid AND t.relkind IN ('r', 'p')), '{}') AS whole,
             coalesce((SELECT jsonb_object_agg('option.' || option_name, option_value) FROM pg_options_to_table(reloptions)), '{}') AS options
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE c.oid = ANY (_owners) AND relkind IN ('r', 'p', 'v', 'm', 'S') AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'tandem') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))
    SELECT id, object, owner, jsonb_strip_nulls(body || jsonb_build_object('id', id)) AS body
    FROM (
  SELECT 'r' || oid, oid, oid, head || whole || jsonb_build_object('kind', 'table', 'unlogged', nullif(relpersistence = 'u', false),
    'partition_by', CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END, 'is_partition', nullif(relispartition, false),
    'row_security', nullif(relrowsecurity, false), 'forces_row_security', nullif(relforcerowsecurity, false)) || options
  FROM relation WHERE relkind IN ('r', 'p')
  UNION ALL
  SELECT 'r' || oid, oid, oid, head || options || jsonb_build_object('kind', 'view', 'query', pg_get_viewdef(oid),
    'materialized', nullif(relkind = 'm', false))
    || coalesce((SELECT jsonb_object_agg('column.' || attnum, attname) FROM pg_attribute WHERE attrelid = oid AND attnum > 0), '{}')
  FROM relation WHERE relkind IN ('v', 'm')
  UNION ALL
  SELECT 'r' || r.oid, r.oid, r.oid, head || coalesce((
    SELECT jsonb_build_object('table_schema', tn.nspname, 'table', t.relname, 'table_id', t.oid,
                              'has_logged_rows', nullif(t.relkind = 'r' AND t.relpersistence = 'p', false))
      || coalesce((SELECT jsonb_object_agg(key, value)
                   FROM pg_partition_ancestors(t.oid) WITH ORDINALITY a(id, depth) JOIN pg_class p ON p.oid = a.id
                   JOIN pg_namespace pn ON pn.oid = p.relnamespace,
                   LATERAL (VALUES ('ancestor_schema.' || depth, pn.nspname), ('ancestor.' || depth, p.relname)) v(key, value)
                   WHERE a.id <> t.oid), '{}')
    FROM pg_class t JOIN pg_namespace tn ON tn.oid = t.relnamespace WHERE t.oid = d.refobjid AND t.relkind IN ('r', 'p')), '{}') || jsonb_build_object('kind', 'sequence', 'type', seqtypid::regtype::text,
    'start', seqstart, 'step', seqincrement, 'lowest', seqmin, 'highest', seqmax, 'cache', seqcache, 'cycles', nullif(seqcycle, false),
    'column', a.attname, 'column_id', d.refobjid || '.' || d.refobjsubid, 'identity', CASE d.deptype WHEN 'i' THEN a.attidentity::text END)
  FROM relation r JOIN pg_sequence ON seqrelid = r.oid
  LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
  LEFT JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid UNION ALL 
  SELECT id, object, r.oid, whole || jsonb_build_object('part', a.attname, 'number', a.attnum) || facts
  FROM relation r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_attrdef d ON d.adrelid = r.oid AND d.adnum = a.attnum,
  LATERAL (
    SELECT format('c%s.%s', r.oid, a.attnum), r.oid, jsonb_build_object('kind', 'column', 'type', format_type(a.atttypid, a.atttypmod),
      'type_id', concat_ws(' ', a.atttypid, a.atttypmod, a.attcollation), 'inherited', nullif(a.attinhcount > 0, false),
      'base', CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) END,
      'local', nullif(a.attislocal, false), 'comment', col_description(r.oid, a.attnum),
      'collation', CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text END,
      'generated', nullif(a.attgenerated::text, ''), 'expression_id', CASE WHEN a.attgenerated <> '' THEN d.oid END,
      'expression', CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, r.oid) END,
      'first_value', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END)
    UNION ALL SELECT format('d%s.%s', r.oid, a.attnum), d.oid,
      jsonb_build_object('kind', 'default', 'expression', pg_get_expr(d.adbin, r.oid)) WHERE d.oid IS NOT NULL AND a.attgenerated = ''
    UNION ALL SELECT format('n%s.%s', r.oid, a.attnum), r.oid, '{"kind": "not null"}' WHERE a.attnotnull) parts(id, object, facts)
  WHERE relkind IN ('r', 'p') UNION ALL 
  SELECT format('h%s.%s', r.oid, p.oid), r.oid, r.oid, whole || jsonb_build_object('kind', 'parent', 'number', inhseqno,
    'parent_schema', n.nspname, 'parent', p.relname, 'bound', pg_get_expr(r.relpartbound, r.oid))
  FROM relation r JOIN pg_inherits ON inhrelid = r.oid JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace n ON n.oid = p.relnamespace
  UNION ALL
  SELECT 'k' || k.oid, k.oid, r.oid, whole || jsonb_build_object('kind', 'constraint', 'part', conname, 'type', contype::text,
    'definition', pg_get_constraintdef(k.oid), 'valid', nullif(convalidated, false), 'inherited', nullif(NOT conislocal OR conparentid <> 0, false),
    'timing', CASE WHEN condeferred THEN 'DEFERRABLE INITIALLY DEFERRED' WHEN condeferrable THEN 'DEFERRABLE' ELSE 'NOT DEFERRABLE' END)
  FROM relation r JOIN pg_constraint k ON conrelid = r.oid AND contype IN ('c', 'f', 'p', 'u', 'x')
  WHERE NOT EXISTS (SELECT FROM pg_constraint above WHERE above.oid = k.conparentid AND above.conrelid = r.oid)
  UNION ALL
  SELECT 'i' || x.oid, x.oid, r.oid, whole || jsonb_build_object('kind', 'index', 'part', x.relname, 'unique', nullif(indisunique, false),
    'inherited', nullif(x.relispartition, false), 'definition', substr(pg_get_indexdef(x.oid), 1 + length(format('CREATE %sINDEX %I ON %s%s ',
       CASE WHEN indisunique THEN 'UNIQUE ' END, x.relname, CASE x.relkind WHEN 'I' THEN 'ONLY ' END, r.oid::regclass))))
  FROM relation r JOIN pg_index ON indrelid = r.oid AND indisvalid JOIN pg_class x ON x.oid = indexrelid
  WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = r.oid AND conindid = x.oid AND contype IN ('p', 'u', 'x'))
  UNION ALL
  SELECT 'g' || g.oid, g.oid, r.oid, whole || jsonb_build_object('kind', 'trigger', 'part', tgname, 'definition', pg_get_triggerdef(g.oid),
    'enabled', nullif(tgenabled IN ('O', 'A'), false), 'inherited', nullif(tgparentid <> 0, false))
  FROM relation r JOIN pg_trigger g ON tgrelid = r.oid AND NOT tgisinternal AND tgname !~ '^_tandem_'
  UNION ALL
  SELECT 'o' || o.oid, o.oid, r.oid, whole || jsonb_build_object('kind', 'policy', 'part', polname, 'definition', concat(
    CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE ' END, 'FOR ',
    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END, ' TO ',
    (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ') FROM unnest(polroles) role),
    ' USING (' || pg_get_expr(polqual, r.oid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, r.oid) || ')'))
  FROM relation r JOIN pg_policy o ON polrelid = r.oid UNION ALL 
  SELECT 's' || n.oid, n.oid, n.oid, (jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', n.nspname, 'acl', n.nspacl::text,
      'owner', pg_get_userbyid(n.nspowner), 'comment', obj_description(n.oid, 'pg_namespace'))
    || coalesce((SELECT jsonb_object_agg(key, rights) FROM (
         SELECT 'grant.' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS key,
                string_agg(DISTINCT privilege_type, ', ') AS rights
         FROM aclexplode(coalesce(n.nspacl, acldefault('n', n.nspowner))) WHERE grantee <> n.nspowner
         GROUP BY grantee) grants), '{}')) - 'schema' || '{"kind": "schema"}' FROM pg_namespace n
  WHERE n.oid = ANY (_owners) AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'tandem') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_namespace'::regclass AND objid = n.oid AND deptype = 'e')
  UNION ALL
  SELECT 'e' || e.oid, e.oid, e.oid, jsonb_build_object('kind', 'extension', 'name', extname, 'home', n.nspname, 'home_id', n.oid, 'version', extversion)
  FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace WHERE e.oid = ANY (_owners)
  UNION ALL
  SELECT 'f' || f.oid, f.oid, f.oid, jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', f.proname, 'acl', f.proacl::text,
      'owner', pg_get_userbyid(f.proowner), 'comment', obj_description(f.oid, 'pg_proc'))
    || coalesce((SELECT jsonb_object_agg(key, rights) FROM (
         SELECT 'grant.' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS key,
                string_agg(DISTINCT privilege_type, ', ') AS rights
         FROM aclexplode(coalesce(f.proacl, acldefault('f', f.proowner))) WHERE grantee <> f.proowner
         GROUP BY grantee) grants), '{}') || jsonb_build_object('kind', 'function', 'definition', pg_get_functiondef(f.oid),
    'arguments', oidvectortypes(proargtypes), 'runs_as_owner', nullif(prosecdef, false))
  FROM pg_proc f JOIN pg_namespace n ON n.oid = pronamespace WHERE f.oid = ANY (_owners) AND prokind IN ('f', 'p') AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'tandem') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'e')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = f.oid AND deptype = 'i')
  UNION ALL
  SELECT 't' || t.oid, t.oid, t.oid, jsonb_build_object('schema', n.nspname, 'schema_id', n.oid, 'name', t.typname, 'acl', t.typacl::text,
      'owner', pg_get_userbyid(t.typowner), 'comment', obj_description(t.oid, 'pg_type'))
    || coalesce((SELECT jsonb_object_agg(key, rights) FROM (
         SELECT 'grant.' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS key,
                string_agg(DISTINCT privilege_type, ', ') AS rights
         FROM aclexplode(coalesce(t.typacl, acldefault('T', t.typowner))) WHERE grantee <> t.typowner
         GROUP BY grantee) grants), '{}') || jsonb_build_object('kind', 'type', 'form', typtype::text,
    'order', (SELECT string_agg(oid::text, ' ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
    'base', CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
      || coalesce(' COLLATE ' || nullif(typcollation, (SELECT typcollation FROM pg_type WHERE oid = t.typbasetype))::regcollation::text, '') END,
    'default', pg_get_expr(typdefaultbin, 0), 'not_null', nullif(typnotnull, false))
    || coalesce((SELECT jsonb_object_agg(key, value) FROM (
         SELECT 'label.' || oid, enumlabel::text FROM pg_enum WHERE enumtypid = t.oid
         UNION ALL SELECT 'check.' || conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'
         UNION ALL SELECT v.key || lpad(attnum::text, 4, '0'), v.value FROM pg_attribute,
           LATERAL (VALUES ('column.', attname::text), ('type.', format_type(atttypid, atttypmod))) v(key, value)
           WHERE attrelid = typrelid AND NOT attisdropped) facts(key, value)), '{}')
  FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = ANY (_owners) AND n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'tandem') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e')
    AND (typtype IN ('e', 'd') OR (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c')) found(id, object, owner, body)) fresh FULL JOIN (SELECT * FROM tandem.definitions WHERE owner = ANY (_owners)) kept USING (id)
      WHERE fresh.body IS DISTINCT FROM kept.body),
    gone AS (DELETE FROM tandem.definitions WHERE id = ANY (ARRAY(SELECT id FROM changed WHERE after IS NULL))),
    stored AS (INSERT INTO tandem.definitions SELECT id, object, owner, after FROM changed WHERE after IS NOT NULL
               ON CONFLICT (id) DO UPDATE SET object = excluded.object, body = excluded.body)
    SELECT string_agg(concat('#', (SELECT '<' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text(before)), (SELECT '>' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text(after))), '' ORDER BY id) INTO _note FROM changed;
    IF _note IS NOT NULL OR _remarks LIKE 'W%' THEN PERFORM tandem.log_note(concat(_remarks, _note)); END IF;
  END $$;
CREATE FUNCTION tandem.log_f609a698812b3675() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'utc'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET quote_all_identifiers TO 'off'
    AS $_$
  DECLARE _columns text; _may_be_stale boolean; _column record; _type oid;
  BEGIN
    SELECT string_agg(concat(ROW(attname, atttypid, atttypmod, attgenerated <> '')), '' ORDER BY attnum) FILTER (WHERE NOT attisdropped),
           bool_or(xmax <> 0)
    INTO _columns, _may_be_stale FROM pg_attribute WHERE attrelid = TG_RELID AND attnum > 0;
    IF current_setting('transaction_isolation') <> 'read committed' AND TG_OP <> 'TRUNCATE' THEN
      IF _may_be_stale OR NOT EXISTS (SELECT FROM pg_class WHERE oid = TG_RELID AND xmax = 0) THEN
        _columns := '';
        FOR _column IN
          SELECT (pg_identify_object_as_address('pg_class'::regclass, TG_RELID, n)).object_names[3] AS name, attgenerated
          FROM generate_series(1, 1600) n LEFT JOIN pg_attribute ON attrelid = TG_RELID AND attnum = n
          WHERE has_column_privilege(TG_RELID, n::int2, 'SELECT') IS NOT NULL ORDER BY n
        LOOP
          EXECUTE format('SELECT pg_typeof(coalesce(($1).%1$I, ($2).%1$I))', _column.name) INTO _type USING NEW, OLD;
          _columns := concat(_columns, ROW(_column.name, _type, NULL, _column.attgenerated <> ''));
        END LOOP;
      END IF;
    END IF;
    INSERT INTO tandem.changes_f609a698812b3675 (relation, kind, place, shape, before, after)
    VALUES (TG_RELID, left(TG_OP, 1)::"char",
            CASE TG_OP WHEN 'TRUNCATE' THEN 'T' WHEN 'DELETE' THEN concat('O', OLD.ctid) ELSE concat('N', NEW.ctid) END,
            concat(ROW(TG_TABLE_SCHEMA, TG_TABLE_NAME), _columns), nullif(concat(OLD), ''), nullif(concat(NEW), ''));
    RETURN NULL;
  END $_$;
CREATE FUNCTION tandem.log_note(note text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'iso'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'utc'
    SET lc_monetary TO 'C'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET standard_conforming_strings TO 'on'
    SET quote_all_identifiers TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '300ms'
    SET client_min_messages TO 'warning'
    SET enable_seqscan TO 'off'
    AS $_$
  DECLARE place tid;
  BEGIN
    INSERT INTO tandem.schema_log VALUES (DEFAULT, $1) RETURNING ctid INTO place;
    DELETE FROM tandem.schema_log WHERE ctid = place;
  END $_$;
CREATE FUNCTION tandem.log_sequences(_ids oid[]) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'iso'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'utc'
    SET lc_monetary TO 'C'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET standard_conforming_strings TO 'on'
    SET quote_all_identifiers TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '300ms'
    SET client_min_messages TO 'warning'
    AS $$
  DECLARE _sequence record; _value bigint; _is_used boolean; _notes text[];
  BEGIN
    FOR _sequence IN SELECT d.object, d.body, s.value, s.is_used FROM tandem.definitions d LEFT JOIN tandem.sequences s ON s.id = d.object
                     WHERE d.id = ANY (ARRAY(SELECT 'r' || unnest(_ids))) LOOP
      BEGIN
        _value := pg_sequence_last_value(_sequence.object);
        _is_used := true;
        IF _value IS NULL THEN
          EXECUTE format('SELECT last_value, is_called FROM %s', _sequence.object::regclass) INTO _value, _is_used;
        END IF;
      EXCEPTION WHEN others THEN CONTINUE;
      END;
      CONTINUE WHEN (_value, _is_used) IS NOT DISTINCT FROM (_sequence.value, _sequence.is_used);
      INSERT INTO tandem.sequences VALUES (_sequence.object, _value, _is_used)
        ON CONFLICT (id) DO UPDATE SET value = _value, is_used = _is_used;
      _notes := _notes || (SELECT 'S' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text(_sequence.body || jsonb_build_object('value', _value, 'is_used', _is_used, 'went_back',
  coalesce((_value * sign((_sequence.body ->> 'step')::numeric), _is_used)
           < (_sequence.value * sign((_sequence.body ->> 'step')::numeric), _sequence.is_used), false))));
    END LOOP;
    IF _notes IS NOT NULL THEN PERFORM tandem.log_note(array_to_string(_notes, '')); END IF;
  END $$;
CREATE FUNCTION tandem.on_ddl() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "DateStyle" TO 'iso'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'utc'
    SET lc_monetary TO 'C'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET standard_conforming_strings TO 'on'
    SET quote_all_identifiers TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '300ms'
    SET client_min_messages TO 'warning'
    AS $_$
  DECLARE _owners oid[]; _rewrites text; _context text; _table record;
  BEGIN
    IF current_setting('tandem.in_ddl', true) = 'on'
       OR NOT 
  (EXISTS (SELECT FROM pg_publication WHERE pubname ~ '^tandem_\w+_[0-9a-f]{12}$')
   OR EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('tandem') AND relname ~ '^changes_[0-9a-f]{16}$')) THEN RETURN; END IF;
    IF TG_EVENT = 'table_rewrite' THEN
      GET DIAGNOSTICS _context = PG_CONTEXT;
      PERFORM set_config('tandem.rewrites', concat(current_setting('tandem.rewrites', true), (SELECT 'W' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text(jsonb_build_object('table', oid, 'reasons', pg_event_trigger_table_rewrite_reason(),
        'may_compute', concat(current_query(), ' ', _context) ~* '\m(using|expression|sql function)\M')))), true)
      FROM pg_class WHERE oid = pg_event_trigger_table_rewrite_oid() AND relpersistence <> 't';
      RETURN;
    ELSIF TG_EVENT = 'sql_drop' THEN
      PERFORM set_config('tandem.dropped', concat_ws(',', nullif(current_setting('tandem.dropped', true), ''), string_agg(objid::text, ',')), true)
      FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary;
      RETURN;
    END IF;
    _rewrites := coalesce(current_setting('tandem.rewrites', true), '');
    _owners := string_to_array(nullif(current_setting('tandem.dropped', true), ''), ',')::oid[]
      || ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE coalesce(schema_name, '') NOT IN ('pg_temp', 'tandem'));
    PERFORM set_config('tandem.rewrites', '', true), set_config('tandem.dropped', '', true);
    IF cardinality(_owners) = 0 OR TG_TAG ~ 'PUBLICATION|REFRESH' THEN RETURN; END IF;
    BEGIN
      _owners := ARRAY(
  WITH RECURSIVE named(id) AS (
    SELECT unnest(_owners) UNION SELECT owner FROM tandem.definitions WHERE object = ANY (_owners)
    UNION SELECT indrelid FROM pg_index WHERE indexrelid = ANY (_owners) UNION SELECT tgrelid FROM pg_trigger WHERE oid = ANY (_owners)
    UNION SELECT polrelid FROM pg_policy WHERE oid = ANY (_owners) UNION SELECT ev_class FROM pg_rewrite WHERE oid = ANY (_owners)
    UNION SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = ANY (_owners)
    UNION SELECT reltype FROM pg_class WHERE oid = ANY (_owners) AND relkind = 'c'
    UNION SELECT objid FROM pg_depend WHERE TG_TAG = 'ALTER SCHEMA' AND refclassid = 'pg_namespace'::regclass AND refobjid = ANY (_owners)
    UNION SELECT c.oid FROM pg_class c WHERE TG_TAG IN ('GRANT', 'REVOKE', 'ALTER TABLE') AND age(c.xmin) <= 0 AND EXISTS (
      SELECT FROM tandem.definitions d WHERE d.id = 'r' || c.oid
        AND (d.body ->> 'acl' IS DISTINCT FROM relacl::text OR d.body ? 'is_partition' AND NOT relispartition))),
  family(id) AS (SELECT id FROM named UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id)
  SELECT id FROM family WHERE id IS NOT NULL
  UNION SELECT coalesce(k.conrelid, s.seqrelid) FROM family
    JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = family.id
    LEFT JOIN pg_constraint k ON d.classid = 'pg_constraint'::regclass AND k.oid = d.objid
    LEFT JOIN pg_sequence s ON d.classid = 'pg_class'::regclass AND s.seqrelid = d.objid
    WHERE TG_TAG = 'ALTER TABLE' AND coalesce(k.conrelid, s.seqrelid) IS NOT NULL);
      PERFORM tandem.log_definitions(_owners, _rewrites);
    EXCEPTION WHEN others THEN
      PERFORM tandem.log_note(concat(_rewrites, (SELECT string_agg((SELECT 'W' || string_agg(format('''%s'' ''%s'' ', replace(key, '''', ''''''), replace(value, '''', '''''')), '')
                         FROM jsonb_each_text(jsonb_build_object('table', id, 'reasons', 2))), '') FROM unnest(_owners) id WHERE TG_TAG = 'ALTER TABLE')));
    END;
    FOR _table IN SELECT c.oid::regclass AS name, relreplident FROM pg_class c WHERE c.oid = ANY (_owners) AND relreplident <> 'f'
      AND EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid AND pubname LIKE 'tandem\_%')
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
                        AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)) LOOP
      PERFORM set_config('tandem.in_ddl', 'on', true);
      CREATE TABLE IF NOT EXISTS tandem.replica_identities (relation regclass PRIMARY KEY, original text NOT NULL);
      INSERT INTO tandem.replica_identities VALUES (_table.name, CASE _table.relreplident WHEN 'n' THEN 'nothing' ELSE 'default' END)
        ON CONFLICT (relation) DO UPDATE SET original = excluded.original;
      EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', _table.name);
      PERFORM set_config('tandem.in_ddl', '', true);
    END LOOP;
  END $_$;
CREATE FUNCTION tandem.put_message(topic text, format text, payload bytea) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
  DECLARE
    place tid;
  BEGIN
    IF coalesce(octet_length(topic), 0) NOT BETWEEN 1 AND 200 THEN
      RAISE 'a message needs a topic of 1 to 200 bytes';
    END IF;
    IF payload IS NULL THEN RAISE 'a message needs a payload that is not NULL'; END IF;
    INSERT INTO tandem.messages VALUES (DEFAULT, $1, $2, $3) RETURNING ctid INTO place;
    DELETE FROM tandem.messages WHERE ctid = place;
  END $_$;
CREATE FUNCTION tandem.seal_f609a698812b3675(_seen pg_snapshot) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
  DECLARE _last record; _added bigint;
  BEGIN
    PERFORM pg_advisory_xact_lock(x'f609a698812b3675'::bigint);
    SELECT position, seen, coalesce(_seen, pg_current_snapshot()) AS now INTO STRICT _last
    FROM tandem.commits_f609a698812b3675 ORDER BY position DESC LIMIT 1;
    INSERT INTO tandem.commits_f609a698812b3675
    SELECT _last.position + row_number() OVER turns, xid, extract(epoch FROM logged_at) * 1000000,
           CASE WHEN lead(xid) OVER turns IS NULL THEN _last.now END
    FROM (SELECT xid, max(number) AS number, max(logged_at) AS logged_at FROM tandem.changes_f609a698812b3675
          WHERE (xid >= pg_snapshot_xmax(_last.seen) AND xid < pg_snapshot_xmax(_last.now) OR xid = ANY (ARRAY(
                   SELECT open FROM pg_snapshot_xip(_last.seen) open WHERE pg_visible_in_snapshot(open, _last.now))))
            AND pg_visible_in_snapshot(xid, _last.now) GROUP BY xid) fresh
    WINDOW turns AS (ORDER BY number);
    GET DIAGNOSTICS _added = ROW_COUNT;
    RETURN _last.position + _added;
  END $$;
CREATE FUNCTION tandem.set_attribute(name text, value text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
  DECLARE place tid;
  BEGIN
    IF name IS NULL OR octet_length(name) > 100 OR octet_length(value) > 1000 THEN
      RAISE 'an attribute needs a name of up to 100 bytes, and a value of up to 1000';
    END IF;
    INSERT INTO tandem.notes VALUES (DEFAULT, $1, $2) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $_$;
CREATE FUNCTION tandem.set_session_tag(tag text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
  DECLARE origin text;
  BEGIN
    IF octet_length(tag) > 100 THEN RAISE 'a tag may have up to 100 bytes'; END IF;
    IF pg_replication_origin_session_is_setup() THEN PERFORM pg_replication_origin_session_reset(); END IF;
    PERFORM set_config('tandem.session_tag', concat('=', tag), false);
    IF coalesce(tag, '') = '' THEN RETURN; END IF;
    FOR number IN 1..1000 LOOP
      SELECT format('tandem:%s:%s:%s', oid, number, tag) INTO origin FROM pg_database WHERE datname = current_database();
      BEGIN
        IF pg_replication_origin_oid(origin) IS NULL THEN PERFORM pg_replication_origin_create(origin); END IF;
        PERFORM pg_replication_origin_session_setup(origin);
        RETURN;
      EXCEPTION WHEN object_in_use OR unique_violation THEN NULL;
      END;
    END LOOP;
    RAISE 'too many sessions have this tag';
  END $$;
CREATE FUNCTION tandem.set_tag(tag text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
  DECLARE place tid;
  BEGIN
    IF octet_length(tag) > 100 THEN RAISE 'a tag may have up to 100 bytes'; END IF;
    PERFORM set_config('tandem.tag', concat('=', tag), true);
    INSERT INTO tandem.notes VALUES (DEFAULT, NULL, tag) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $$;
CREATE FUNCTION tandem.turn_f609a698812b3675(oid, "char", tid) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
  BEGIN
    INSERT INTO tandem.changes_f609a698812b3675 (relation, kind, place) VALUES ($1, 't', concat($2, $3));
    RETURN true;
  END $_$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.parked (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.resolved (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.spoilt (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.waiting (
    id integer NOT NULL,
    v text,
    added integer DEFAULT 7
);
CREATE SEQUENCE tandem.numbers_f609a698812b3675
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE tandem.changes_f609a698812b3675 (
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    number bigint DEFAULT nextval('tandem.numbers_f609a698812b3675'::regclass) NOT NULL,
    logged_at timestamp with time zone DEFAULT clock_timestamp(),
    relation oid,
    kind "char",
    place text COLLATE pg_catalog."C",
    shape text,
    before text,
    after text
);
CREATE TABLE tandem.commits_f609a698812b3675 (
    "position" bigint NOT NULL,
    xid xid8 NOT NULL,
    time_us bigint NOT NULL,
    seen pg_snapshot
);
CREATE TABLE tandem.definitions (
    id text NOT NULL,
    object oid NOT NULL,
    owner oid NOT NULL,
    body jsonb NOT NULL
);
CREATE VIEW tandem.format AS
 SELECT 1 AS version;
CREATE UNLOGGED TABLE tandem.home_f609a698812b3675 (
    origin text NOT NULL
);
CREATE TABLE tandem.messages (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    topic text,
    format text,
    payload bytea
);
CREATE TABLE tandem.notes (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text,
    value text,
    "user" text DEFAULT SESSION_USER,
    application text DEFAULT current_setting('application_name'::text),
    client text DEFAULT host(inet_client_addr()),
    session text DEFAULT pg_backend_pid()
);
CREATE TABLE tandem.progress (
    apply_id text NOT NULL,
    slot integer NOT NULL,
    epoch bigint NOT NULL,
    writes bigint NOT NULL,
    capture_id text NOT NULL,
    "position" text,
    provenance bytea
);
CREATE TABLE tandem.records (
    apply_id text NOT NULL,
    kind text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    value bytea NOT NULL
);
CREATE TABLE tandem.schema_log (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    note text
);
CREATE TABLE tandem.sequences (
    id oid NOT NULL,
    value bigint NOT NULL,
    is_used boolean NOT NULL
);
COPY public.parked (id, v) FROM stdin;
2	x2
1	source
\.
COPY public.resolved (id, v) FROM stdin;
2	x2
1	source
\.
COPY public.spoilt (id, v) FROM stdin;
1	x1
2	x2
\.
COPY public.waiting (id, v, added) FROM stdin;
3	é	7
2	\N	8
\.
COPY tandem.changes_f609a698812b3675 (xid, number, logged_at, relation, kind, place, shape, before, after) FROM stdin;
\.
COPY tandem.commits_f609a698812b3675 ("position", xid, time_us, seen) FROM stdin;
13	804	1798544892486778	805:805:
\.
COPY tandem.definitions (id, object, owner, body) FROM stdin;
r16386	16386	16386	{"id": "r16386", "kind": "table", "name": "parked", "owner": "postgres", "table": "parked", "schema": "public", "table_id": "16386", "schema_id": "2200", "table_schema": "public", "has_logged_rows": true}
c16386.2	16386	16386	{"id": "c16386.2", "kind": "column", "name": "parked", "part": "v", "type": "text", "local": true, "table": "parked", "number": 2, "schema": "public", "type_id": "25 -1 100", "table_id": "16386", "table_schema": "public", "has_logged_rows": true}
c16386.1	16386	16386	{"id": "c16386.1", "kind": "column", "name": "parked", "part": "id", "type": "integer", "local": true, "table": "parked", "number": 1, "schema": "public", "type_id": "23 -1 0", "table_id": "16386", "table_schema": "public", "has_logged_rows": true}
n16386.1	16386	16386	{"id": "n16386.1", "kind": "not null", "name": "parked", "part": "id", "table": "parked", "number": 1, "schema": "public", "table_id": "16386", "table_schema": "public", "has_logged_rows": true}
k16392	16392	16386	{"id": "k16392", "kind": "constraint", "name": "parked", "part": "parked_pkey", "type": "p", "table": "parked", "valid": true, "schema": "public", "timing": "NOT DEFERRABLE", "table_id": "16386", "definition": "PRIMARY KEY (id)", "table_schema": "public", "has_logged_rows": true}
r16393	16393	16393	{"id": "r16393", "kind": "table", "name": "resolved", "owner": "postgres", "table": "resolved", "schema": "public", "table_id": "16393", "schema_id": "2200", "table_schema": "public", "has_logged_rows": true}
c16393.1	16393	16393	{"id": "c16393.1", "kind": "column", "name": "resolved", "part": "id", "type": "integer", "local": true, "table": "resolved", "number": 1, "schema": "public", "type_id": "23 -1 0", "table_id": "16393", "table_schema": "public", "has_logged_rows": true}
n16393.1	16393	16393	{"id": "n16393.1", "kind": "not null", "name": "resolved", "part": "id", "table": "resolved", "number": 1, "schema": "public", "table_id": "16393", "table_schema": "public", "has_logged_rows": true}
c16393.2	16393	16393	{"id": "c16393.2", "kind": "column", "name": "resolved", "part": "v", "type": "text", "local": true, "table": "resolved", "number": 2, "schema": "public", "type_id": "25 -1 100", "table_id": "16393", "table_schema": "public", "has_logged_rows": true}
k16399	16399	16393	{"id": "k16399", "kind": "constraint", "name": "resolved", "part": "resolved_pkey", "type": "p", "table": "resolved", "valid": true, "schema": "public", "timing": "NOT DEFERRABLE", "table_id": "16393", "definition": "PRIMARY KEY (id)", "table_schema": "public", "has_logged_rows": true}
r16400	16400	16400	{"id": "r16400", "kind": "table", "name": "spoilt", "owner": "postgres", "table": "spoilt", "schema": "public", "table_id": "16400", "schema_id": "2200", "table_schema": "public", "has_logged_rows": true}
c16400.1	16400	16400	{"id": "c16400.1", "kind": "column", "name": "spoilt", "part": "id", "type": "integer", "local": true, "table": "spoilt", "number": 1, "schema": "public", "type_id": "23 -1 0", "table_id": "16400", "table_schema": "public", "has_logged_rows": true}
n16400.1	16400	16400	{"id": "n16400.1", "kind": "not null", "name": "spoilt", "part": "id", "table": "spoilt", "number": 1, "schema": "public", "table_id": "16400", "table_schema": "public", "has_logged_rows": true}
c16400.2	16400	16400	{"id": "c16400.2", "kind": "column", "name": "spoilt", "part": "v", "type": "text", "local": true, "table": "spoilt", "number": 2, "schema": "public", "type_id": "25 -1 100", "table_id": "16400", "table_schema": "public", "has_logged_rows": true}
k16406	16406	16400	{"id": "k16406", "kind": "constraint", "name": "spoilt", "part": "spoilt_pkey", "type": "p", "table": "spoilt", "valid": true, "schema": "public", "timing": "NOT DEFERRABLE", "table_id": "16400", "definition": "PRIMARY KEY (id)", "table_schema": "public", "has_logged_rows": true}
r16407	16407	16407	{"id": "r16407", "kind": "table", "name": "waiting", "owner": "postgres", "table": "waiting", "schema": "public", "table_id": "16407", "schema_id": "2200", "table_schema": "public", "has_logged_rows": true}
c16407.2	16407	16407	{"id": "c16407.2", "kind": "column", "name": "waiting", "part": "v", "type": "text", "local": true, "table": "waiting", "number": 2, "schema": "public", "type_id": "25 -1 100", "table_id": "16407", "table_schema": "public", "has_logged_rows": true}
c16407.1	16407	16407	{"id": "c16407.1", "kind": "column", "name": "waiting", "part": "id", "type": "integer", "local": true, "table": "waiting", "number": 1, "schema": "public", "type_id": "23 -1 0", "table_id": "16407", "table_schema": "public", "has_logged_rows": true}
n16407.1	16407	16407	{"id": "n16407.1", "kind": "not null", "name": "waiting", "part": "id", "table": "waiting", "number": 1, "schema": "public", "table_id": "16407", "table_schema": "public", "has_logged_rows": true}
k16413	16413	16407	{"id": "k16413", "kind": "constraint", "name": "waiting", "part": "waiting_pkey", "type": "p", "table": "waiting", "valid": true, "schema": "public", "timing": "NOT DEFERRABLE", "table_id": "16407", "definition": "PRIMARY KEY (id)", "table_schema": "public", "has_logged_rows": true}
s2200	2200	2200	{"id": "s2200", "acl": "{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}", "kind": "schema", "name": "public", "owner": "pg_database_owner", "comment": "standard public schema", "schema_id": "2200", "grant.PUBLIC": "USAGE"}
c16407.3	16407	16407	{"id": "c16407.3", "kind": "column", "name": "waiting", "part": "added", "type": "integer", "local": true, "table": "waiting", "number": 3, "schema": "public", "type_id": "23 -1 0", "table_id": "16407", "first_value": "7", "table_schema": "public", "has_logged_rows": true}
d16407.3	16626	16407	{"id": "d16407.3", "kind": "default", "name": "waiting", "part": "added", "table": "waiting", "number": 3, "schema": "public", "table_id": "16407", "expression": "7", "table_schema": "public", "has_logged_rows": true}
\.
COPY tandem.home_f609a698812b3675 (origin) FROM stdin;
postgresql:7724691472196022554:16384
\.
COPY tandem.messages (id, topic, format, payload) FROM stdin;
\.
COPY tandem.notes (id, name, value, "user", application, client, session) FROM stdin;
\.
COPY tandem.progress (apply_id, slot, epoch, writes, capture_id, "position", provenance) FROM stdin;
\.
COPY tandem.records (apply_id, kind, key, value) FROM stdin;
\.
COPY tandem.schema_log (id, note) FROM stdin;
\.
COPY tandem.sequences (id, value, is_used) FROM stdin;
\.
SELECT pg_catalog.setval('tandem.numbers_f609a698812b3675', 50, true);
ALTER TABLE ONLY public.parked
    ADD CONSTRAINT parked_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.resolved
    ADD CONSTRAINT resolved_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spoilt
    ADD CONSTRAINT spoilt_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.waiting
    ADD CONSTRAINT waiting_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.changes_f609a698812b3675
    ADD CONSTRAINT changes_f609a698812b3675_pkey PRIMARY KEY (xid, number);
ALTER TABLE ONLY tandem.commits_f609a698812b3675
    ADD CONSTRAINT commits_f609a698812b3675_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY tandem.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.home_f609a698812b3675
    ADD CONSTRAINT home_f609a698812b3675_pkey PRIMARY KEY (origin);
ALTER TABLE ONLY tandem.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (apply_id, slot);
ALTER TABLE ONLY tandem.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (kind, apply_id, key);
ALTER TABLE ONLY tandem.schema_log
    ADD CONSTRAINT schema_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.sequences
    ADD CONSTRAINT sequences_pkey PRIMARY KEY (id);
CREATE INDEX definitions_object_idx ON tandem.definitions USING btree (object);
CREATE INDEX definitions_owner_idx ON tandem.definitions USING btree (owner);
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON public.parked FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.parked ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON public.resolved FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.resolved ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON public.spoilt FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.spoilt ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON public.waiting FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.waiting ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON public.parked FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.parked ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON public.resolved FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.resolved ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON public.spoilt FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.spoilt ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON public.waiting FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.waiting ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON public.parked FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.parked ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON public.resolved FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.resolved ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON public.spoilt FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.spoilt ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON public.waiting FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE public.waiting ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE CONSTRAINT TRIGGER _tandem_end AFTER INSERT ON tandem.changes_f609a698812b3675 DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (
        CASE
            WHEN (current_setting('tandem.began_f609a698812b3675'::text, true) = 'on'::text) THEN false
            ELSE (set_config('tandem.began_f609a698812b3675'::text, 'on'::text, true) = 'on'::text)
        END) EXECUTE FUNCTION tandem.end_f609a698812b3675();
ALTER TABLE tandem.changes_f609a698812b3675 ENABLE ALWAYS TRIGGER _tandem_end;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON tandem.messages FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.messages ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON tandem.notes FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.notes ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON tandem.progress FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.progress ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_delete AFTER DELETE ON tandem.schema_log FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(old.tableoid, 'O'::"char", old.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.schema_log ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_delete;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON tandem.messages FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.messages ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON tandem.notes FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.notes ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON tandem.progress FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.progress ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_truncate AFTER TRUNCATE ON tandem.schema_log FOR EACH STATEMENT WHEN (tandem.turn_f609a698812b3675(NULL::oid, 'T'::"char", NULL::tid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.schema_log ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_truncate;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON tandem.messages FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.messages ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON tandem.notes FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.notes ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON tandem.progress FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.progress ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
CREATE TRIGGER _tandem_log_f609a698812b3675_write AFTER INSERT OR UPDATE ON tandem.schema_log FOR EACH ROW WHEN (tandem.turn_f609a698812b3675(new.tableoid, 'N'::"char", new.ctid)) EXECUTE FUNCTION tandem.log_f609a698812b3675();
ALTER TABLE tandem.schema_log ENABLE ALWAYS TRIGGER _tandem_log_f609a698812b3675_write;
GRANT USAGE ON SCHEMA tandem TO PUBLIC;
REVOKE ALL ON FUNCTION tandem.end_f609a698812b3675() FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload json) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue_change(change jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.log_definitions(_owners oid[], _remarks text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.log_f609a698812b3675() FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.log_note(note text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.log_sequences(_ids oid[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.on_ddl() FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.put_message(topic text, format text, payload bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.seal_f609a698812b3675(_seen pg_snapshot) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.set_attribute(name text, value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.set_tag(tag text) FROM PUBLIC;
CREATE EVENT TRIGGER _tandem_drop ON sql_drop
   EXECUTE FUNCTION tandem.on_ddl();
ALTER EVENT TRIGGER _tandem_drop ENABLE ALWAYS;
CREATE EVENT TRIGGER _tandem_end ON ddl_command_end
   EXECUTE FUNCTION tandem.on_ddl();
ALTER EVENT TRIGGER _tandem_end ENABLE ALWAYS;
CREATE EVENT TRIGGER _tandem_rewrite ON table_rewrite
   EXECUTE FUNCTION tandem.on_ddl();
ALTER EVENT TRIGGER _tandem_rewrite ENABLE ALWAYS;
