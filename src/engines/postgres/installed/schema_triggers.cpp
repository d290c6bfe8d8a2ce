// The event triggers run inside the application's statements, which must neither fail nor wait long because
// of them. Whatever they cannot do is left to the capture's audit, at the price of a new copy.
//
// They do three things. They keep the replica identity of each published table usable. They have a new table
// logged from its first row. And they log the definitions that the statement has changed.
//
// The server does not say which objects a GRANT or a DETACH PARTITION is about, nor what a statement will do
// before it runs. The statement's text narrows that down; the catalog then decides.

#include "engines/postgres/installed/schema_triggers.h"

#include <fmt/format.h>

#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/installed/logged_tables.h"
#include "engines/postgres/installed/replica_identity.h"

namespace tandem::postgres {
namespace {

// statement_text() finds the text of the DDL. If a function runs it, PG_CONTEXT quotes it, except for a
// function in language SQL, whose body is searched instead.
constexpr std::string_view text_functions = R"sql(
  CREATE OR REPLACE FUNCTION tandem.words_in(_text text) RETURNS name[] LANGUAGE plpgsql AS $$ BEGIN
    RETURN regexp_split_to_array(lower(_text), '[^\w$\u0080-\U0010ffff]+')::name[]
      || ARRAY(SELECT replace(word, chr(1), '"')::name FROM string_to_table(replace(_text, '""', chr(1)), '"') word);
  END $$;

  CREATE OR REPLACE FUNCTION tandem.statement_text(_context text) RETURNS text LANGUAGE plpgsql AS $$
  DECLARE _callers text := substring(_context FROM '\n(.*)');
  BEGIN
    IF _callers IS NULL THEN RETURN coalesce(current_query(), ''); END IF;
    IF starts_with(_callers, 'SQL statement "') THEN RETURN _callers; END IF;
    RETURN concat_ws(';', current_query(), _callers, (SELECT string_agg(prosrc, ';') FROM pg_proc WHERE proname = ANY (tandem.words_in(_callers))));
  END $$)sql";

// Runs before a statement, to clear Tandem's objects out of its way. The server refuses SET UNLOGGED on a
// published table, and DROP NOT NULL on a column of the replica identity's index. DROP INDEX CONCURRENTLY
// would leave the table without an identity while it waits. Its transaction may not write first, so it asks
// the capture to set FULL.
constexpr std::string_view start_trigger = R"sql(
  CREATE OR REPLACE FUNCTION tandem._tandem_before_ddl(_tag text, _text text) RETURNS void LANGUAGE plpgsql SECURITY DEFINER {pinned} AS $$
  DECLARE _table record; _is_nested boolean := _text ~ '\n';
  BEGIN
    _text := tandem.statement_text(_text);
    IF _text !~* 'unlogged|drop' THEN RETURN; END IF;
    _text := _text || ';' || regexp_replace(_text, chr(39) || '[^' || chr(39) || ']*' || chr(39), '', 'g');
    IF _tag = 'DROP INDEX' THEN
      FOR _table IN SELECT indrelid FROM pg_class x JOIN pg_index ON indexrelid = x.oid AND indisreplident JOIN tandem.replica_identities ON relation = indrelid
        WHERE _text ~* 'concurrently' AND relname = ANY (tandem.words_in(_text)) LOOP
        PERFORM pg_advisory_xact_lock_shared({request}, _table.indrelid::int);
        FOR _pause IN 1..250 LOOP
          EXIT WHEN (SELECT relreplident FROM pg_class WHERE oid = _table.indrelid) <> 'i';
          PERFORM pg_sleep(0.02);
        END LOOP;
      END LOOP;
      RETURN;
    END IF;
    FOR _table IN
      WITH RECURSIVE named AS (
        SELECT oid, part[1] AS clause FROM regexp_matches(_text, '\mtable\M([^;]*\m(?:set\s+unlogged|drop\s+(?:not\s+null|constraint))\M)', 'gi') part
        JOIN pg_class ON relname = ANY (tandem.words_in(part[1])) AND (pg_has_role(session_user, relowner, 'MEMBER') OR _is_nested AND part[1] !~* 'unlogged')
        UNION SELECT inhrelid, clause FROM named JOIN pg_inherits ON inhparent = oid AND clause !~* 'set\s+unlogged')
      SELECT oid::regclass, bool_or(clause ~* 'set\s+unlogged') AS is_unlogged FROM named GROUP BY 1
    LOOP
      IF _table.is_unlogged THEN
        PERFORM tandem.unpublish(_table.oid, false);
      ELSIF EXISTS (SELECT FROM tandem.replica_identities JOIN pg_class ON oid = relation WHERE relation = _table.oid AND relreplident = 'i') THEN
        PERFORM tandem.fit_identity(_table.oid, true, false);
        PERFORM set_config('tandem.dropped', concat_ws(',', nullif(current_setting('tandem.dropped', true), ''), _table.oid::oid), true);
      END IF;
    END LOOP;
  EXCEPTION WHEN others THEN RAISE LOG 'tandem: %', SQLERRM; RETURN;
  END $$)sql";

// Extends the objects that a statement names to all that it may have changed. age(xmin) <= 0 finds the
// catalog rows that this transaction, or a later one, has written.
constexpr std::string_view touched_function = R"sql(
  CREATE OR REPLACE FUNCTION tandem.touched(_tag text, _text text, _owners oid[]) RETURNS oid[] LANGUAGE plpgsql AS $$
  DECLARE _words name[]; _moved oid[]; _is_short boolean := octet_length(_text) < 20000;
  BEGIN
    IF _tag IN ('GRANT', 'REVOKE', 'DROP OWNED') THEN
      IF _is_short AND _tag <> 'DROP OWNED' AND _text !~* '\min\s+schema\M|u&"' THEN
        _words := tandem.words_in(_text);
        _owners := _owners || ARRAY(
          SELECT oid FROM pg_class WHERE relname = ANY (_words) AND (age(xmin) <= 0 OR EXISTS (SELECT FROM pg_attribute a WHERE attrelid = oid AND age(a.xmin) <= 0 OFFSET 0))
          UNION ALL SELECT oid FROM pg_proc WHERE proname = ANY (_words) AND age(xmin) <= 0
          UNION ALL SELECT oid FROM pg_type WHERE typname = ANY (_words) AND age(xmin) <= 0 AND typacl IS NOT NULL
          UNION ALL SELECT oid FROM pg_namespace WHERE nspname = ANY (_words) AND age(xmin) <= 0);
      ELSE
        _owners := _owners || ARRAY(
          SELECT oid FROM pg_class WHERE age(xmin) <= 0 AND relacl IS NOT NULL UNION SELECT attrelid FROM pg_attribute WHERE age(xmin) <= 0 AND _tag = 'DROP OWNED'
          UNION SELECT attrelid FROM pg_attribute WHERE age(xmin) <= 0 AND NOT _is_short UNION SELECT oid FROM pg_proc WHERE age(xmin) <= 0
          UNION SELECT oid FROM pg_type WHERE age(xmin) <= 0 AND typacl IS NOT NULL UNION SELECT oid FROM pg_namespace WHERE age(xmin) <= 0
          UNION SELECT polrelid FROM pg_policy WHERE age(xmin) <= 0);
      END IF;
      _owners := _owners || ARRAY(SELECT oid FROM pg_language WHERE age(xmin) <= 0 UNION ALL SELECT oid FROM pg_foreign_server WHERE age(xmin) <= 0
                                  UNION ALL SELECT oid FROM pg_foreign_data_wrapper WHERE age(xmin) <= 0);
    END IF;
    IF _tag IN ('ALTER DEFAULT PRIVILEGES', 'DROP OWNED') THEN
      RETURN _owners || ARRAY(SELECT oid FROM pg_default_acl WHERE age(xmin) <= 0);
    ELSIF _tag IN ('CREATE EXTENSION', 'CREATE OPERATOR CLASS', 'CREATE OPERATOR') THEN
      RETURN ARRAY(WITH RECURSIVE needed(id) AS (SELECT unnest(_owners) UNION SELECT refobjid FROM needed JOIN pg_depend ON objid = id
          AND classid IN ('pg_extension'::regclass, 'pg_opclass'::regclass) AND refobjid >= 16384) SELECT id FROM needed
        UNION SELECT unnest(ARRAY[oprcom, oprnegate]) FROM pg_operator WHERE oid = ANY (_owners));
    ELSIF _tag !~ '^ALTER|^CREATE (INDEX|TRIGGER)' THEN
      RETURN _owners;
    END IF;

    IF _tag IN ('ALTER SCHEMA', 'ALTER SERVER', 'ALTER TYPE', 'ALTER DOMAIN') OR _text ~* '\m(rename|set\s+schema)\M' AND _text !~* '\mrename\s+(column|constraint)\M[^;]*;?\s*$' THEN
      _owners := ARRAY(WITH RECURSIVE users(id, depth) AS (
          SELECT unnest(_owners), CASE _tag WHEN 'ALTER SCHEMA' THEN -1 ELSE 0 END
          UNION SELECT objid, depth + (deptype <> 'i')::int FROM users JOIN pg_depend ON refobjid = id AND refclassid = ANY (
            '{{pg_namespace,pg_class,pg_type,pg_foreign_server,pg_language}}'::regclass[]) AND (depth < 1 OR deptype = 'i')
            AND classid NOT IN ('pg_rewrite'::regclass, 'pg_trigger'::regclass) AND (objsubid = 0 OR (SELECT relkind FROM pg_class WHERE oid = objid) = 'c'))
        SELECT coalesce((SELECT reltype FROM pg_class WHERE oid = id AND relkind = 'c'), id) FROM users);
      _owners := _owners || ARRAY(SELECT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid JOIN tandem.definitions d ON d.id = 'r' || ev_class
        WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (_owners) AND classid = 'pg_rewrite'::regclass AND body ->> 'query' ~ '\.(\w+) \1_\d');
    END IF;
    IF _tag = 'ALTER TABLE' AND _text ~* 'tach\s+partition' THEN
      IF _is_short THEN
        _moved := ARRAY(SELECT oid FROM pg_class WHERE relname = ANY (tandem.words_in(_text)) AND age(xmin) <= 0);
      ELSE
        _moved := ARRAY(SELECT oid FROM pg_class WHERE age(xmin) <= 0);
      END IF;
      _moved := ARRAY(SELECT oid FROM pg_class WHERE oid = ANY (_moved)
                        AND relispartition <> (SELECT body ? 'is_partition' FROM tandem.definitions WHERE id = 'r' || oid));
    END IF;
    IF cardinality(_moved) > 0 THEN
      _owners := _owners || ARRAY(SELECT relid FROM unnest(_moved) id, pg_partition_tree(id) UNION SELECT unnest(_moved));
    ELSIF _text ~* '\m(add|drop|rename|validate|trigger|schema|index|attribute)\M|\malter\M.*\malter\M' THEN
      _owners := ARRAY(WITH RECURSIVE family(id) AS (SELECT unnest(_owners) UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id) SELECT id FROM family);
    END IF;
    IF _tag IN ('ALTER TABLE', 'ALTER FOREIGN TABLE') THEN
      _owners := _owners || ARRAY(SELECT owner FROM tandem.definitions WHERE object = ANY (_owners) AND owner <> object);
      IF _text ~* '\mtype\M' THEN
        _owners := _owners || ARRAY(SELECT conrelid FROM pg_depend JOIN pg_constraint k ON k.oid = objid AND age(k.xmin) <= 0
          WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (_owners) AND classid = 'pg_constraint'::regclass);
      END IF;
    END IF;
    RETURN _owners;
  END $$)sql";

// watch_table() returns the captures that log the table now.
//
// CREATE TABLE AS writes its rows before the trigger fires. A publication of all tables has them in the log.
// For any other capture, log_rows() writes them a second time.
constexpr std::string_view table_functions = R"sql(
  CREATE OR REPLACE FUNCTION tandem.unpublish(_table regclass, _from_all boolean) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE _publication record;
  BEGIN
    PERFORM set_config('tandem.in_ddl', 'on', true);
    FOR _publication IN SELECT pubname, puballtables FROM pg_publication p WHERE pubname ~ {own_name}
      AND (puballtables AND _from_all OR EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = _table AND prpubid = p.oid)) LOOP
      IF _publication.puballtables THEN
        PERFORM tandem.narrow_publication(_publication.pubname, ARRAY(SELECT oid FROM pg_class WHERE oid <> _table));
      ELSE
        EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', _publication.pubname, _table);
      END IF;
    END LOOP;
    PERFORM set_config('tandem.in_ddl', '', true);
  END $$;

  CREATE OR REPLACE FUNCTION tandem.watch_table(_table regclass, _is_new boolean, OUT _whole_in text, OUT _has_joined boolean) LANGUAGE plpgsql AS $$
  DECLARE _capture record; _names text[]; _needs_full boolean := false; _may_relax boolean; _is_published boolean;
  BEGIN
    SELECT count(*) > 0, bool_and(needs_only_keys IS TRUE) INTO _is_published, _may_relax FROM pg_publication p LEFT JOIN tandem.captures ON name = pubname
    WHERE pubname ~ {own_name} AND (puballtables OR EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = _table AND prpubid = p.oid));
    IF _is_new THEN
      _names := ARRAY(SELECT alias FROM (SELECT _table UNION SELECT pg_partition_ancestors(_table)) family(id) JOIN pg_class c ON c.oid = id
        JOIN pg_namespace n ON n.oid = relnamespace, unnest(ARRAY[nspname || '.' || relname, CASE nspname WHEN 'public' THEN relname::text END]) alias);
      FOR _capture IN SELECT c.*, puballtables FROM tandem.captures c LEFT JOIN pg_publication p ON pubname = name WHERE p.oid IS NOT NULL OR joining !~ '^ALTER' LOOP
        BEGIN
          CONTINUE WHEN NOT EXISTS (SELECT FROM unnest(_names) alias WHERE alias ~ _capture.included)
                        OR EXISTS (SELECT FROM unnest(_names) alias WHERE alias ~ _capture.left_out);
          IF _capture.puballtables IS NOT TRUE THEN
            CONTINUE WHEN NOT pg_has_role(_capture.role, (SELECT relowner FROM pg_class WHERE oid = _table), 'USAGE');
            PERFORM set_config('tandem.in_ddl', 'on', true), set_config('lock_timeout', '100ms', true);
            EXECUTE format(_capture.joining, _table);
            PERFORM set_config('tandem.in_ddl', '', true), set_config('lock_timeout', '500ms', true);
            _has_joined := true;
          END IF;
          _whole_in := concat_ws(' ', _whole_in, _capture.name);
          CONTINUE WHEN _capture.puballtables IS NULL;
          _is_published := true;
          _needs_full := _needs_full OR EXISTS (SELECT FROM unnest(_names) alias WHERE alias ~ _capture.with_old_rows);
        EXCEPTION WHEN others THEN RAISE LOG 'tandem: %', SQLERRM; CONTINUE;
        END;
      END LOOP;
    END IF;
    IF _is_published AND tandem.fit_identity(_table, _needs_full, _may_relax IS TRUE) IS NULL THEN
      PERFORM tandem.unpublish(_table, true);
      _whole_in := NULL;
    END IF;
  END $$;

  CREATE OR REPLACE FUNCTION tandem.log_rows(_table regclass) RETURNS void LANGUAGE plpgsql SET synchronize_seqscans = off AS $$ BEGIN
    PERFORM set_config('tandem.in_ddl', 'on', true);
    EXECUTE format('CREATE UNLOGGED TABLE tandem.rows_%1$s AS TABLE %2$s; TRUNCATE %2$s', _table::oid, _table);
    EXECUTE format('INSERT INTO %2$s TABLE tandem.rows_%1$s; DROP TABLE tandem.rows_%1$s', _table::oid, _table);
    PERFORM set_config('tandem.in_ddl', '', true);
  END $$)sql";

// The sql_drop and table_rewrite events save what they saw in settings, for ddl_command_end to read. An
// extension's script is not logged, since the target runs its own. The lock timeout is well below the usual
// deadlock_timeout, so that the trigger gives up before the server aborts a transaction.
constexpr std::string_view end_trigger = R"sql(
  CREATE OR REPLACE FUNCTION tandem._tandem_after_ddl(_event text, _tag text, _text text) RETURNS void LANGUAGE plpgsql
    SECURITY DEFINER {pinned} SET lock_timeout = '500ms' AS $$
  DECLARE
    _named oid[]; _owners oid[]; _unlogged oid[]; _rewrites text; _remarks text; _table record; _watch record; _in_extension boolean;
  BEGIN
    IF _event = 'sql_drop'  THEN
      PERFORM set_config('tandem.dropped', concat_ws(',', nullif(current_setting('tandem.dropped', true), ''), string_agg(objid::text, ',')), true)
      FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary;
      RETURN;
    END IF;
    _text := tandem.statement_text(_text);
    IF _event = 'table_rewrite' THEN
      PERFORM set_config('tandem.rewrites', concat(current_setting('tandem.rewrites', true), {rewrite}), true)
      FROM pg_class WHERE oid = pg_event_trigger_table_rewrite_oid() AND relpersistence <> 't';
      RETURN;
    END IF;
    _rewrites := coalesce(current_setting('tandem.rewrites', true), '');
    _named := string_to_array(nullif(current_setting('tandem.dropped', true), ''), ',')::oid[];
    PERFORM set_config('tandem.rewrites', '', true), set_config('tandem.dropped', '', true);
    IF _tag ~ 'PUBLICATION|SUBSCRIPTION|REINDEX' AND _named IS NULL AND _text !~* 'concurrently' THEN RETURN; END IF;
    SELECT array_agg(CASE classid
        WHEN 'pg_class'::regclass THEN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = objid), (SELECT reltype FROM pg_class WHERE oid = objid AND relkind = 'c'), objid)
        WHEN 'pg_constraint'::regclass THEN (SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = objid)
        WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = objid)
        WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
        WHEN 'pg_statistic_ext'::regclass THEN (SELECT stxrelid FROM pg_statistic_ext WHERE oid = objid) ELSE objid END), bool_or(in_extension)
    INTO _owners, _in_extension FROM pg_event_trigger_ddl_commands() WHERE coalesce(schema_name, '') NOT IN ('pg_temp', 'tandem');
    IF _owners IS NULL AND _named IS NULL AND _tag <> 'DROP OWNED' OR NOT {has_any_capture} THEN RETURN; END IF;

    BEGIN
      IF _named IS NOT NULL THEN
        _owners := _owners || _named || ARRAY(SELECT owner FROM tandem.definitions WHERE object = ANY (_named));
      END IF;
      _owners := tandem.touched(_tag, _text, _owners);
    EXCEPTION WHEN others THEN RAISE LOG 'tandem: %', SQLERRM;
    END;
    _owners := ARRAY(SELECT DISTINCT id FROM unnest(_owners) id WHERE id <> 0);

    FOR _table IN SELECT oid, relname, relreplident FROM pg_class WHERE oid = ANY (_owners) AND relkind = 'r' AND relpersistence = 'p' AND oid >= 16384
      AND _tag !~ 'GRANT|REVOKE|COMMENT' LOOP
      BEGIN
        IF _text ~* 'replica\s+identity' THEN
          DELETE FROM tandem.replica_identities WHERE relation = _table.oid AND _table.relname = ANY (
            tandem.words_in((SELECT string_agg(part[1], ' ') FROM regexp_matches(_text, '\mtable\M([^;]*)\mreplica\s+identity', 'gi') part)));
        END IF;
        _watch := tandem.watch_table(_table.oid, _in_extension IS NOT TRUE AND CASE
          WHEN _tag IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'CREATE SCHEMA') THEN NOT EXISTS (SELECT FROM tandem.definitions WHERE id = 'r' || _table.oid)
          WHEN EXISTS (SELECT FROM tandem.definitions WHERE id = 'r' || _table.oid AND NOT body ?| '{{has_logged_rows,unlogged}}') THEN pg_relation_size(_table.oid) = 0 END IS TRUE);
        IF _watch._whole_in IS NOT NULL THEN _remarks := concat(_remarks, {whole}); END IF;
        IF _watch._has_joined AND pg_relation_size(_table.oid) > 0 THEN _unlogged := _unlogged || _table.oid; END IF;
      EXCEPTION WHEN others THEN RAISE LOG 'tandem: %', SQLERRM;
      END;
    END LOOP;
    IF _in_extension THEN RETURN; END IF;

    FOR _attempt IN 1..3 LOOP
      BEGIN
        PERFORM tandem.log_definitions(_owners, concat(_rewrites, _remarks));
        IF _unlogged IS NOT NULL THEN PERFORM tandem.log_rows(id) FROM unnest(_unlogged) id; END IF;
        RETURN;
      EXCEPTION
        WHEN lock_not_available THEN EXIT;
        WHEN others THEN RAISE LOG 'tandem: %', SQLERRM; _remarks := NULL; _unlogged := NULL;
      END;
    END LOOP;
    BEGIN
      PERFORM tandem.log_note(concat(_rewrites, (SELECT string_agg({unknown}, '') FROM unnest(_owners) id WHERE _tag = 'ALTER TABLE')));
    EXCEPTION WHEN others THEN RAISE LOG 'tandem: %', SQLERRM;
    END;
  END $$)sql";

constexpr std::string_view trigger_grants = R"sql(
  REVOKE ALL ON FUNCTION tandem.words_in, tandem.statement_text, tandem.touched, tandem.unpublish, tandem.watch_table, tandem.log_rows,
    tandem._tandem_before_ddl, tandem._tandem_after_ddl FROM PUBLIC)sql";

// on_ddl() belongs to the administrator, and only calls two SECURITY DEFINER functions of Tandem's role. It
// rejects any change that makes them SECURITY INVOKER, since they would then get the administrator's rights.
constexpr std::string_view event_triggers = R"sql(
CREATE FUNCTION tandem.on_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE _context text;
BEGIN
  IF EXISTS (SELECT FROM pg_proc WHERE proname IN ('_tandem_before_ddl', '_tandem_after_ddl') AND NOT prosecdef) THEN
    IF TG_EVENT = 'ddl_command_end' THEN RAISE 'a function with this name must be SECURITY DEFINER'; END IF;
    RETURN;
  END IF;
  IF current_setting('tandem.in_ddl', true) = 'on' THEN RETURN; END IF;
  GET DIAGNOSTICS _context = PG_CONTEXT;
  IF TG_EVENT <> 'ddl_command_start' THEN
    IF to_regprocedure('tandem._tandem_after_ddl(text, text, text)') IS NOT NULL THEN PERFORM tandem._tandem_after_ddl(TG_EVENT, TG_TAG, _context); END IF;
  ELSIF TG_TAG IN ('ALTER TABLE', 'DROP INDEX') THEN
    IF to_regprocedure('tandem._tandem_before_ddl(text, text)') IS NOT NULL THEN PERFORM tandem._tandem_before_ddl(TG_TAG, _context); END IF;
  END IF;
END $$;
REVOKE ALL ON FUNCTION tandem.on_ddl FROM PUBLIC;
)sql";

}  // namespace

std::string statements_to_drop_event_triggers() {
  return "DROP EVENT TRIGGER IF EXISTS _tandem_start, _tandem_rewrite, _tandem_drop, _tandem_end;\nDROP "
         "FUNCTION IF EXISTS tandem.on_ddl();";
}

std::string statements_to_create_event_triggers() {
  std::string statements = statements_to_drop_event_triggers() + std::string(event_triggers);
  for (const auto& [name, event] : {std::pair("start", "ddl_command_start"),
                                    {"rewrite", "table_rewrite"},
                                    {"drop", "sql_drop"},
                                    {"end", "ddl_command_end"}}) {
    statements += fmt::format(
        "CREATE EVENT TRIGGER _tandem_{0} ON {1} EXECUTE FUNCTION tandem.on_ddl();\nALTER EVENT TRIGGER "
        "_tandem_{0} ENABLE ALWAYS;\n",
        name, event);
  }
  return statements;
}

// USING and SET EXPRESSION show only in the statement's text.
std::string trigger_functions() {
  return fmt::format(
      fmt::runtime(fmt::format("{}; {}; {}; {}; {}; {}", text_functions, touched_function, table_functions,
                               start_trigger, end_trigger, trigger_grants)),
      fmt::arg("pinned", pinned_in_functions), fmt::arg("has_any_capture", has_any_capture),
      fmt::arg("own_name", own_publication_pattern), fmt::arg("request", full_identity_request),
      fmt::arg(
          "rewrite",
          as_text('W', R"(jsonb_build_object('table', oid, 'reasons', pg_event_trigger_table_rewrite_reason(),
        'may_compute', _text ~* '\m(using|expression)\M' OR _text !~* '\malter\M'))")),
      fmt::arg("whole",
               as_text('C', "jsonb_build_object('table', _table.oid, 'captures', _watch._whole_in)")),
      fmt::arg("unknown", as_text('W', "jsonb_build_object('table', id, 'reasons', 2)")));
}

}  // namespace tandem::postgres
