// The part of schema_triggers.h that every capture needs, with or without event triggers.

#include <fmt/format.h>

#include "base/text.h"
#include "engines/postgres/catalog/definition_sql.h"
#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/installed/replica_identity.h"
#include "engines/postgres/installed/schema_triggers.h"

namespace tandem::postgres {
namespace {

// tandem.audited is unlogged, or looking at the schema would count as a write to the source.
constexpr std::string_view log_tables = R"sql(
  CREATE TABLE IF NOT EXISTS tandem.definitions (id text PRIMARY KEY, object oid NOT NULL, owner oid NOT NULL, body jsonb NOT NULL);
  CREATE INDEX IF NOT EXISTS definitions_owner_idx ON tandem.definitions (owner);
  CREATE INDEX IF NOT EXISTS definitions_object_idx ON tandem.definitions (object);
  CREATE TABLE IF NOT EXISTS tandem.sequences (id oid PRIMARY KEY, value bigint NOT NULL, is_used boolean NOT NULL);
  CREATE TABLE IF NOT EXISTS tandem.schema_log (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), note text);
  CREATE TABLE IF NOT EXISTS tandem.captures (
    name text PRIMARY KEY, role name NOT NULL, included text, left_out text, with_old_rows text, needs_only_keys boolean NOT NULL, joining text NOT NULL);
  CREATE TABLE IF NOT EXISTS tandem.rewrites (relation oid PRIMARY KEY, file oid NOT NULL, columns bigint NOT NULL, count bigint NOT NULL);
  CREATE UNLOGGED TABLE IF NOT EXISTS tandem.audited (owner oid PRIMARY KEY, signature bigint NOT NULL);
  TRUNCATE tandem.audited)sql";

// A note is deleted at once, since only the log needs it.
//
// log_definitions() fails if another session has changed a stored definition since the statement's snapshot.
// Functions such as pg_get_indexdef() see the latest catalog and not that snapshot, so the two could
// disagree. An object that has joined an extension is forgotten without logging a drop.
constexpr std::string_view log_functions = R"sql(
  CREATE OR REPLACE FUNCTION tandem.log_note(note text) RETURNS void LANGUAGE plpgsql {pinned} AS $$
  DECLARE place tid;
  BEGIN
    INSERT INTO tandem.schema_log VALUES (DEFAULT, $1) RETURNING ctid INTO place;
    DELETE FROM tandem.schema_log WHERE ctid = place;
  END $$;

  CREATE OR REPLACE FUNCTION tandem.describe(_owners oid[]) RETURNS SETOF tandem.definitions LANGUAGE plpgsql STABLE {pinned} AS $body$
  BEGIN
    {relations}
    IF NOT EXISTS (SELECT FROM unnest(_owners) id WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = id AND oid >= 16384 AND relacl IS NULL OFFSET 0))
      THEN RETURN; END IF;
    {objects}
  END $body$;

  CREATE OR REPLACE FUNCTION tandem.differences(_owners oid[]) RETURNS TABLE (id text, object oid, owner oid, before jsonb, after jsonb)
  LANGUAGE sql STABLE AS $$
    SELECT id, fresh.object, coalesce(fresh.owner, kept.owner), kept.body, fresh.body
    FROM tandem.describe($1) fresh FULL JOIN (SELECT * FROM tandem.definitions WHERE owner = ANY ($1)) kept USING (id)
    WHERE (fresh.body, fresh.object) IS DISTINCT FROM (kept.body, kept.object) $$;

  CREATE OR REPLACE FUNCTION tandem.log_definitions(_owners oid[], _remarks text) RETURNS void LANGUAGE plpgsql {pinned} AS $body$
  DECLARE _change record; _passages text[];
  BEGIN
    FOR _change IN SELECT *, concat('#', {before}, {after}) AS passage FROM tandem.differences(_owners) ORDER BY id LOOP
      IF _change.before IS NULL THEN
        INSERT INTO tandem.definitions VALUES (_change.id, _change.object, _change.owner, _change.after);
      ELSIF _change.after IS NULL THEN
        DELETE FROM tandem.definitions WHERE id = _change.id AND body = _change.before;
      ELSE
        UPDATE tandem.definitions SET object = _change.object, body = _change.after WHERE id = _change.id AND body = _change.before;
      END IF;
      IF NOT FOUND THEN RAISE serialization_failure; END IF;
      CONTINUE WHEN _change.after IS NULL AND _change.id !~ '^a' AND EXISTS (SELECT FROM pg_depend
        WHERE classid = ANY (ARRAY(SELECT oid FROM pg_class WHERE relnamespace = 11 AND relkind = 'r' AND oid < 16384)) AND objid = _change.owner AND deptype = 'e');
      _passages := _passages || _change.passage;
    END LOOP;
    IF _passages IS NOT NULL OR _remarks ~ '^L?W' THEN PERFORM tandem.log_note(concat(_remarks, array_to_string(_passages, ''))); END IF;
  END $body$;

  CREATE OR REPLACE FUNCTION tandem.log_sequences(_ids oid[]) RETURNS void LANGUAGE plpgsql {pinned} AS $$
  DECLARE _sequence record; _value bigint; _is_used boolean; _notes text[];
  BEGIN
    FOR _sequence IN SELECT d.owner, d.body, s.value, s.is_used FROM tandem.definitions d LEFT JOIN tandem.sequences s ON s.id = d.owner
                     WHERE d.id = ANY (ARRAY(SELECT 'r' || unnest(_ids))) LOOP
      BEGIN
        _value := pg_sequence_last_value(_sequence.owner);
        _is_used := true;
        IF _value IS NULL THEN
          EXECUTE format('SELECT last_value, is_called FROM %s', _sequence.owner::regclass) INTO _value, _is_used;
        END IF;
        CONTINUE WHEN (_value, _is_used) IS NOT DISTINCT FROM (_sequence.value, _sequence.is_used);
        CONTINUE WHEN NOT EXISTS (SELECT FROM tandem.definitions WHERE id = 'r' || _sequence.owner AND body = _sequence.body);
      EXCEPTION WHEN others THEN CONTINUE;
      END;
      INSERT INTO tandem.sequences VALUES (_sequence.owner, _value, _is_used)
        ON CONFLICT (id) DO UPDATE SET value = _value, is_used = _is_used;
      _notes := _notes || {mark};
    END LOOP;
    IF _notes IS NOT NULL THEN PERFORM tandem.log_note(array_to_string(_notes, '')); END IF;
  END $$;

  CREATE OR REPLACE FUNCTION tandem.narrow_publication(_name text, _tables oid[]) RETURNS void LANGUAGE plpgsql {pinned} AS $$
  DECLARE _old record;
  BEGIN
    SELECT oid, pubowner::regrole, to_jsonb(p) ? 'pubgencols' AS has_generated INTO STRICT _old FROM pg_publication p WHERE pubname = _name;
    EXECUTE format('DROP PUBLICATION %1$I; CREATE PUBLICATION %1$I FOR TABLE %2$s %3$s; COMMENT ON PUBLICATION %1$I IS %4$L; ALTER PUBLICATION %1$I OWNER TO %5$s',
      _name, (SELECT string_agg('ONLY ' || relid::regclass, ', ') FROM pg_get_publication_tables(_name) WHERE relid = ANY (_tables)),
      CASE WHEN _old.has_generated THEN 'WITH (publish_generated_columns = stored)' END, _old.oid, _old.pubowner);
  END $$;
  REVOKE ALL ON FUNCTION tandem.log_note, tandem.describe, tandem.differences, tandem.log_definitions, tandem.log_sequences,
    tandem.narrow_publication, tandem.fit_identity FROM PUBLIC)sql";

constexpr std::string_view sequence_update_body =
    R"(_sequence.body || jsonb_build_object('value', _value, 'is_used', _is_used, 'went_back',
  coalesce((_value * sign((_sequence.body ->> 'step')::numeric), _is_used)
           < (_sequence.value * sign((_sequence.body ->> 'step')::numeric), _sequence.is_used), false)))";

std::string guarded(const DefinitionQuery& query) {
  return fmt::format("IF {} THEN RETURN QUERY {}; END IF;", query.has_work(),
                     with_whole_bodies(query.with + query.text));
}

}  // namespace

std::string schema_log_objects() {
  return fmt::format(
      "{}; {}; {}; {}", log_tables, identities_definition, identity_functions(),
      fmt::format(fmt::runtime(log_functions), fmt::arg("pinned", pinned_in_functions),
                  fmt::arg("relations", join(relation_queries("tandem.replica_identities"), "\n", guarded)),
                  fmt::arg("objects", join(object_queries(), "\n", guarded)),
                  fmt::arg("before", as_text('<', "before")), fmt::arg("after", as_text('>', "after")),
                  fmt::arg("mark", as_text('S', sequence_update_body))));
}

}  // namespace tandem::postgres
