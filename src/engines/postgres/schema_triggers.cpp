#include "engines/postgres/schema_triggers.h"

#include <fmt/format.h>

#include "engines/postgres/definitions.h"
#include "engines/postgres/logged_tables.h"
#include "engines/postgres/replica_identity.h"

namespace tandem::postgres {
namespace {

// Definitions must read alike whoever's session writes them, and waiting for a lock must end well before the
// server looks for a deadlock.
constexpr std::string_view pinned = R"(
  SET search_path = pg_catalog, pg_temp SET datestyle = ISO SET intervalstyle = postgres SET timezone = UTC SET lc_monetary = 'C'
  SET extra_float_digits = 3 SET bytea_output = hex SET standard_conforming_strings = on SET quote_all_identifiers = off
  SET jit = off SET lock_timeout = '300ms' SET client_min_messages = warning)";

// A note is deleted at once, since only the log needs it.
constexpr std::string_view objects = R"sql(
  CREATE TABLE tandem.definitions (id text PRIMARY KEY, object oid NOT NULL, owner oid NOT NULL, body jsonb NOT NULL);
  CREATE INDEX ON tandem.definitions (owner);
  CREATE INDEX ON tandem.definitions (object);
  CREATE TABLE tandem.sequences (id oid PRIMARY KEY, value bigint NOT NULL, is_used boolean NOT NULL);
  CREATE TABLE tandem.schema_log (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), note text);

  CREATE FUNCTION tandem.log_note(note text) RETURNS void LANGUAGE plpgsql {pinned} SET enable_seqscan = off AS $$
  DECLARE place tid;
  BEGIN
    INSERT INTO tandem.schema_log VALUES (DEFAULT, $1) RETURNING ctid INTO place;
    DELETE FROM tandem.schema_log WHERE ctid = place;
  END $$;

  CREATE FUNCTION tandem.log_definitions(_owners oid[], _remarks text) RETURNS void LANGUAGE plpgsql {pinned} AS $body$
  DECLARE _note text;
  BEGIN
    WITH changed AS (
      SELECT id, fresh.object, fresh.owner, kept.body AS before, fresh.body AS after
      FROM ({definitions}) fresh FULL JOIN (SELECT * FROM tandem.definitions WHERE owner = ANY (_owners)) kept USING (id)
      WHERE fresh.body IS DISTINCT FROM kept.body),
    gone AS (DELETE FROM tandem.definitions WHERE id = ANY (ARRAY(SELECT id FROM changed WHERE after IS NULL))),
    stored AS (INSERT INTO tandem.definitions SELECT id, object, owner, after FROM changed WHERE after IS NOT NULL
               ON CONFLICT (id) DO UPDATE SET object = excluded.object, body = excluded.body)
    SELECT string_agg(concat('#', {before}, {after}), '' ORDER BY id) INTO _note FROM changed;
    IF _note IS NOT NULL OR _remarks LIKE 'W%' THEN PERFORM tandem.log_note(concat(_remarks, _note)); END IF;
  END $body$;

  CREATE FUNCTION tandem.log_sequences(_ids oid[]) RETURNS void LANGUAGE plpgsql {pinned} AS $$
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
      _notes := _notes || {mark};
    END LOOP;
    IF _notes IS NOT NULL THEN PERFORM tandem.log_note(array_to_string(_notes, '')); END IF;
  END $$;
  REVOKE ALL ON FUNCTION tandem.log_note, tandem.log_definitions, tandem.log_sequences FROM PUBLIC)sql";

constexpr std::string_view mark_body =
    R"(_sequence.body || jsonb_build_object('value', _value, 'is_used', _is_used, 'went_back',
  coalesce((_value * sign((_sequence.body ->> 'step')::numeric), _is_used)
           < (_sequence.value * sign((_sequence.body ->> 'step')::numeric), _sequence.is_used), false)))";

// The first two events leave what they saw in settings, for the one at the statement's end. Nothing here may
// fail the statement: if it cannot be described, its tables count as rewritten, and the capture describes it
// later.
//
// USING and SET EXPRESSION show only in the statement's text, which a function in SQL hides.
constexpr std::string_view triggers = R"sql(
  CREATE FUNCTION tandem.on_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER {pinned} AS $$
  DECLARE _owners oid[]; _rewrites text; _context text; _table record;
  BEGIN
    IF current_setting('tandem.in_ddl', true) = 'on'
       OR NOT {has_any_capture} THEN RETURN; END IF;
    IF TG_EVENT = 'table_rewrite' THEN
      GET DIAGNOSTICS _context = PG_CONTEXT;
      PERFORM set_config('tandem.rewrites', concat(current_setting('tandem.rewrites', true), {rewrite}), true)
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
      _owners := ARRAY({owners});
      PERFORM tandem.log_definitions(_owners, _rewrites);
    EXCEPTION WHEN others THEN
      PERFORM tandem.log_note(concat(_rewrites, (SELECT string_agg({unknown}, '') FROM unnest(_owners) id WHERE TG_TAG = 'ALTER TABLE')));
    END;
    FOR _table IN SELECT c.oid::regclass AS name, relreplident FROM pg_class c WHERE c.oid = ANY (_owners) AND relreplident <> 'f'
      AND EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid AND pubname LIKE 'tandem\_%')
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
                        AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)) LOOP
      PERFORM set_config('tandem.in_ddl', 'on', true);
      {identities};
      INSERT INTO tandem.replica_identities VALUES (_table.name, CASE _table.relreplident WHEN 'n' THEN 'nothing' ELSE 'default' END)
        ON CONFLICT (relation) DO UPDATE SET original = excluded.original;
      EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', _table.name);
      PERFORM set_config('tandem.in_ddl', '', true);
    END LOOP;
  END $$;
  REVOKE ALL ON FUNCTION tandem.on_ddl FROM PUBLIC;
  CREATE EVENT TRIGGER _tandem_rewrite ON table_rewrite EXECUTE FUNCTION tandem.on_ddl();
  CREATE EVENT TRIGGER _tandem_drop ON sql_drop EXECUTE FUNCTION tandem.on_ddl();
  CREATE EVENT TRIGGER _tandem_end ON ddl_command_end EXECUTE FUNCTION tandem.on_ddl();
  ALTER EVENT TRIGGER _tandem_rewrite ENABLE ALWAYS;
  ALTER EVENT TRIGGER _tandem_drop ENABLE ALWAYS;
  ALTER EVENT TRIGGER _tandem_end ENABLE ALWAYS)sql";

// From the objects that a statement names to all that it may have changed. A grant or a detached partition
// shows only as a row of pg_class that this transaction has written.
constexpr std::string_view touched_owners = R"(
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
    WHERE TG_TAG = 'ALTER TABLE' AND coalesce(k.conrelid, s.seqrelid) IS NOT NULL)";

}  // namespace

std::string schema_log_objects() {
  return fmt::format(fmt::runtime(objects), fmt::arg("pinned", pinned),
                     fmt::arg("definitions", definitions_query("_owners")),
                     fmt::arg("before", as_text('<', "before")), fmt::arg("after", as_text('>', "after")),
                     fmt::arg("mark", as_text('S', mark_body)));
}

std::string schema_event_triggers() {
  return fmt::format(
      fmt::runtime(triggers), fmt::arg("pinned", pinned), fmt::arg("owners", touched_owners),
      fmt::arg("identities", identities_definition), fmt::arg("has_any_capture", has_any_capture),
      fmt::arg(
          "rewrite",
          as_text('W', R"(jsonb_build_object('table', oid, 'reasons', pg_event_trigger_table_rewrite_reason(),
        'may_compute', concat(current_query(), ' ', _context) ~* '\m(using|expression|sql function)\M'))")),
      fmt::arg("unknown", as_text('W', "jsonb_build_object('table', id, 'reasons', 2)")));
}

}  // namespace tandem::postgres
