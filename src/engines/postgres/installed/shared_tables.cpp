#include "engines/postgres/installed/shared_tables.h"

#include "base/log.h"
#include "engines/postgres/installed/logged_tables.h"
#include "engines/postgres/installed/messages.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/schema_log.h"

namespace tandem::postgres {
namespace {

constexpr size_t most_attributes = 100;

// A note is a row rather than a logical message, which a rolled-back savepoint could not take back. It is
// deleted at once, since only the log needs it.
//
// A session is tagged by giving it a replication origin, the one thing that the log repeats for each of a
// session's transactions. Only one session at a time can use an origin, so they are numbered.
constexpr const char* definitions = R"sql(
  CREATE TABLE tandem.progress (
    apply_id text, slot int, epoch bigint NOT NULL, writes bigint NOT NULL, capture_id text NOT NULL,
    position text, provenance bytea, PRIMARY KEY (apply_id, slot));
  CREATE TABLE tandem.records (
    apply_id text, kind text, key text COLLATE "C", value bytea NOT NULL, PRIMARY KEY (kind, apply_id, key));
  CREATE TABLE tandem.notes (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text, value text,
    "user" text DEFAULT session_user, application text DEFAULT current_setting('application_name'),
    client text DEFAULT host(inet_client_addr()), session text DEFAULT pg_backend_pid());

  CREATE FUNCTION tandem.set_attribute(name text, value text) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
  DECLARE place tid;
  BEGIN
    IF name IS NULL OR octet_length(name) > 100 OR octet_length(value) > 1000 THEN
      RAISE 'an attribute needs a name of up to 100 bytes, and a value of up to 1000';
    END IF;
    INSERT INTO tandem.notes VALUES (DEFAULT, $1, $2) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $$;

  CREATE FUNCTION tandem.set_tag(tag text) RETURNS void
  LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
  DECLARE place tid;
  BEGIN
    IF octet_length(tag) > 100 THEN RAISE 'a tag may have up to 100 bytes'; END IF;
    PERFORM set_config('tandem.tag', concat('=', tag), true);
    INSERT INTO tandem.notes VALUES (DEFAULT, NULL, tag) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $$;

  CREATE FUNCTION tandem.set_session_tag(tag text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

  REVOKE ALL ON FUNCTION tandem.set_tag, tandem.set_attribute FROM PUBLIC;
  GRANT USAGE ON SCHEMA tandem TO PUBLIC)sql";

void drop_session_origins(Connection& connection) {
  connection.execute("SAVEPOINT origins");
  try {
    connection.execute(R"(
      DO $$ DECLARE origin text; BEGIN
        FOR origin IN SELECT roname FROM pg_replication_origin, pg_database
                      WHERE datname = current_database() AND starts_with(roname, format('tandem:%s:', oid)) LOOP
          PERFORM set_config('lock_timeout', '2s', true), pg_replication_origin_drop(origin);
        END LOOP;
      END $$)");
  } catch (const ServerError& error) {
    connection.execute("ROLLBACK TO origins");
    log::warning(
        "the replication origins of session tags stay; pg_replication_origin_drop() removes them: {}",
        error.what());
  }
}

}  // namespace

void install_shared_tables(Connection& connection) {
  install_own_tables(connection, "progress", fmt::format("{};{}", message_definitions, definitions));
}

void drop_shared_tables_if_unused(Connection& connection) {
  lock_own_schema(connection);
  if (!has_own_table(connection, "progress")) return;
  const Result used =
      connection.execute(fmt::format("SELECT EXISTS (SELECT FROM tandem.progress), {}", has_any_capture));
  if (!used.flag(0, 1)) remove_schema_log(connection);
  if (used.flag(0, 0) || used.flag(0, 1)) return;
  drop_session_origins(connection);
  connection.execute("DROP FUNCTION tandem.set_tag, tandem.set_attribute, tandem.set_session_tag");
  connection.execute(drop_message_functions);
  drop_own_tables_if_unused(connection, {"progress", "records", "notes", message_table.name});
}

std::set<TableName> tables_that_tell_provenance() { return {{"tandem", "progress"}, {"tandem", "notes"}}; }

void learn_provenance(const Change& change, Provenance& provenance) {
  if (change.after.empty()) return;
  const TableSchema& table = change.table();
  const auto field = [&](std::string_view name) { return change.after[table.find_column(name).value_or(0)]; };
  if (table.name.name == "progress") {
    provenance =
        Provenance::of_applied(std::string(field("capture_id").content()), field("provenance").content());
  } else if (table.name.name == "notes") {
    if (field("name").is_null()) {
      provenance.tag = field("value").content();
    } else if (provenance.attributes.size() < most_attributes) {
      provenance.attributes[std::string(field("name").content())] = field("value").content();
    }
    // These come from the server, and cannot be overridden.
    for (const std::string name : {"user", "application", "client", "session"}) {
      provenance.attributes.erase(name);
      if (!field(name).content().empty()) provenance.attributes[name] = field(name).content();
    }
  }
}

std::string session_tag_in(std::string_view origin_name) {
  if (!origin_name.starts_with("tandem:")) return {};
  for (int part = 0; part < 3; ++part) origin_name.remove_prefix(origin_name.find(':') + 1);
  return std::string(origin_name);
}

}  // namespace tandem::postgres
