#include "engines/postgres/capture/source.h"

#include <utility>

#include "engines/postgres/capture/change_log.h"
#include "engines/postgres/capture/source_check.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/catalog/key_sequences.h"
#include "engines/postgres/client/locks.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/messages.h"
#include "engines/postgres/installed/own_schema.h"
#include "engines/postgres/installed/replica_identity.h"
#include "engines/postgres/installed/schema_log.h"
#include "engines/postgres/installed/schema_triggers.h"
#include "engines/postgres/installed/shared_tables.h"
#include "engines/postgres/installed/trigger_sql.h"
#include "engines/postgres/installed/versions.h"
#include "engines/postgres/schema/dump_archive.h"
#include "engines/postgres/schema/schema_plan.h"

namespace tandem::postgres {
namespace {

class PostgresSource : public Source,
                       public SourceCatalog,
                       public SnapshotSource,
                       public LogSource,
                       public SchemaSource,
                       public SequenceSource,
                       public SequenceInterleaver,
                       public MessageWriter {
 public:
  PostgresSource(DatabaseUrl url, CaptureSetup setup, std::stop_token stop)
      : url_(std::move(url)), setup_(std::move(setup)), stop_(std::move(stop)), connection_(url_, stop_) {
    offer(*this);
  }

  std::string origin() override { return lineage(connection_); }

  // A restored backup has the same origin as its source, but does not share its locks.
  std::string presence() override {
    std::string key = std::to_string(random_number() >> 1);
    connection_.query("SELECT pg_advisory_lock($1)", {key});
    return key;
  }

  std::vector<SourceTable> list_tables() override {
    std::vector<SourceTable> tables = postgres::list_tables(connection_);
    listed_.clear();
    for (SourceTable& table : tables) {
      listed_.insert(table.schema.id);
      if (setup_.uses_triggers) table.schema.before_image = BeforeImage::all;
    }
    return tables;
  }

  std::vector<KeySequence> list_key_sequences() override { return postgres::list_key_sequences(connection_); }

  std::vector<Definition> list_sequences() override {
    std::vector<Definition> sequences =
        read_definitions(connection_, "ARRAY(SELECT seqrelid FROM pg_sequence)");
    std::erase_if(sequences, [](const Definition& object) { return object.kind != ObjectKind::sequence; });
    return sequences;
  }

  std::optional<SequenceValue> read_sequence(const Definition& sequence) override {
    try {
      const Result found =
          connection_.execute("SELECT last_value, is_called FROM " + identifier(sequence.name));
      return SequenceValue{found.number(0, 0), found.flag(0, 1)};
    } catch (const ServerError& error) {
      if (!error.is_lasting()) throw;
      return std::nullopt;
    }
  }

  std::optional<std::string> schema_version() override {
    return schema_log_.has_event_triggers() ? std::optional(schema_log_.version()) : std::nullopt;
  }

  bool may_miss_rewrites() override { return !schema_log_.has_event_triggers(); }

  std::vector<TableName> filled_views() override { return list_filled_views(connection_); }

  std::vector<std::string> unlogged_data(const std::vector<SourceTable>& left_out) override {
    return list_unlogged_data(connection_, left_out);
  }

  std::vector<std::string> open_writers() override {
    return connection_
        .execute(R"(
      SELECT format('session %s of %s', pid, usename) FROM pg_stat_activity
      WHERE datname = current_database() AND backend_xid IS NOT NULL AND backend_type = 'client backend'
      UNION ALL SELECT format('prepared transaction %L', gid) FROM pg_prepared_xacts WHERE database = current_database())")
        .first_column();
  }

  void note_schema() override { schema_log_.catch_up(); }
  void note_sequences(const std::vector<Definition>& sequences) override {
    if (has_schema_log_ && !setup_.uses_triggers) answer_identity_requests(connection_);
    schema_log_.note_sequences(sequences);
  }
  void interleave(const std::vector<Definition>& sequences, const Interleaving& interleaving) override {
    schema_log_.interleave(sequences, interleaving);
  }

  void enqueue(const Message& message) override {
    require_known_format(connection_);
    Pipeline pipeline(connection_);
    pipeline.enqueue(statement_to_enqueue(message));
    pipeline.sync();
  }

  void check(const std::vector<SourceTable>& tables, bool installed, Diagnostics& diagnostics) override {
    check_source(connection_, setup_, tables, installed, diagnostics);
    if (connection_.is_pooled() && !setup_.uses_triggers) {
      const Connection walsender(url_, stop_, Connection::Mode::replication);
    }
    if (!setup_.standby) return;
    Connection standby(*setup_.standby, stop_);
    check_standby(connection_, standby, diagnostics);
  }

  SchemaNeeds check_schema() override {
    find_pg_dump(connection_.version(), stop_);
    return connection_
        .query(R"(
      SELECT concat(prefix, rolname) FROM pg_shdepend d JOIN pg_roles r ON r.oid = d.refobjid, LATERAL (VALUES (''), (CASE deptype WHEN 'o' THEN $1 END)) p(prefix)
      WHERE d.refclassid = 'pg_authid'::regclass AND d.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND classid <> 'pg_publication'::regclass AND (pg_identify_object(classid, objid, 0)).identity !~ '^tandem(\.|$)'
      UNION SELECT $3 || pg_get_userbyid(relowner) FROM pg_class WHERE relnamespace = to_regnamespace('public')
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = pg_class.tableoid AND objid = pg_class.oid AND deptype = 'e') AND relkind IN ('r', 'p', 'v', 'm')
      UNION SELECT $2 || extname FROM pg_extension WHERE oid >= 16384
      UNION SELECT $1 || rolname FROM pg_roles r WHERE oid = 10 AND EXISTS (SELECT FROM pg_class c WHERE relowner = 10 AND c.oid >= 16384 AND relkind IN ('r', 'p', 'v')
        AND relnamespace IS DISTINCT FROM to_regnamespace('tandem') AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e'))
      ORDER BY 1)",
               {std::string(owner_need), std::string(extension_need), std::string(public_owner_need)})
        .first_column();
  }

  void verify(const Checkpoint& resume) override { log_.verify(resume); }
  bool has_changes(const Checkpoint& resume, Position goal) override {
    return log_.has_changes(resume, goal);
  }
  std::optional<HeldLog> held_log() override { return log_.held(); }

  // Looks for both methods' objects, since the config may have named the other method at installation.
  std::vector<std::string> installed_objects() override {
    require_known_format(connection_);
    std::vector<std::string> objects = slot_log_->installed_objects();
    std::ranges::move(trigger_log_->installed_objects(), std::back_inserter(objects));
    if (versions_.has_any()) {
      objects.emplace_back("the triggers and tables that keep row versions, if nothing else uses them");
    }
    return objects;
  }

  std::vector<SchemaStep> describe_schema(const std::vector<TableName>& tables, SchemaScope scope,
                                          const std::set<TableName>& apart) override {
    return plan_schema(url_, connection_, tables, scope, apart, stop_);
  }

  std::vector<Definition> define_tables(const std::set<TableName>& tables) override {
    const std::string oids = join(tables, ", ", [](const TableName& table) {
      return fmt::format("to_regclass({})", literal(identifier(table)));
    });
    return read_definitions(connection_, fmt::format(R"(ARRAY(
      WITH tables AS (SELECT t FROM unnest(ARRAY[{0}]::oid[]) t
                      UNION SELECT relid FROM unnest(ARRAY[{0}]::oid[]) t, pg_partition_ancestors(t))
      SELECT t FROM tables UNION SELECT objid FROM tables JOIN pg_depend ON refobjid = t
        AND refclassid = 'pg_class'::regclass AND classid = refclassid JOIN pg_sequence ON seqrelid = objid))",
                                                     oids));
  }

  // The slot cannot serve as the lock, since it is free between two slices.
  bool try_lock() override { return try_stage_lock(connection_, setup_.id); }

  CapturedTables follow(const std::vector<SourceTable>& tables, bool installing) override {
    if (!installing) log_.verify_list();
    if (!has_schema_log_) {
      schema_log_.install(setup_.may_use_event_triggers);
      schema_log_.enrol(setup_, log_.joining());
      has_schema_log_ = true;
    }
    const bool may_take_all = setup_.new_tables.are_all && schema_log_.watches_new_tables();
    if (installing) {
      if (std::vector<std::string> locked = log_.create(may_take_all); !locked.empty())
        return {.put_off = std::move(locked)};
      log_.verify_list();
    }
    std::vector<TableSchema> versioned;
    for (const SourceTable& table : tables) {
      if (table.is_versioned) versioned.push_back(table.schema);
    }
    CapturedTables following =
        log_.set_tables({tables, versions_.keep(versioned, setup_.site), listed_, may_take_all});
    following.logs_ddl_in_order = schema_log_.has_event_triggers();
    following.has_logged_ddl = schema_log_.catch_up(installing);
    const std::map<uint64_t, uint64_t> rewrites = schema_log_.late_rewrites();
    for (CapturedTable& table : following.tables) {
      if (const auto found = rewrites.find(table.schema.id); found != rewrites.end())
        table.shape += found->second;
    }
    if (!following.has_logged_ddl) {
      following.put_off.emplace_back("the schema: a table is locked, so its definition cannot be read");
    }
    return following;
  }

  Checkpoint hold_log() override { return log_.hold(); }

  std::unique_ptr<LogReader> read_log(const Checkpoint& resume,
                                      const std::vector<Position>& /*boundaries*/) override {
    return log_.read(resume);
  }

  Position current_position() override { return log_.current_position(); }
  std::unique_ptr<Snapshot> take_snapshot() override { return log_.take_snapshot(); }
  void release_log() override { log_.release(); }

  void uninstall() override {
    slot_log_->release();
    trigger_log_->release();
    versions_.remove();
    schema_log_.withdraw(setup_);
    slot_log_->remove();
    connection_.execute("BEGIN");
    drop_shared_tables_if_unused(connection_);
    connection_.execute("COMMIT");
  }

 private:
  DatabaseUrl url_;
  CaptureSetup setup_;
  std::stop_token stop_;
  Connection connection_;
  std::unique_ptr<ChangeLog> slot_log_ = open_slot_log({url_, connection_, setup_, stop_});
  std::unique_ptr<ChangeLog> trigger_log_ = open_trigger_log({url_, connection_, setup_, stop_});
  ChangeLog& log_ = setup_.uses_triggers ? *trigger_log_ : *slot_log_;
  VersionTriggers versions_{connection_, setup_.id};
  SchemaLog schema_log_{connection_};
  bool has_schema_log_ = false;
  std::set<uint64_t> listed_;
};

}  // namespace

std::string admin_sql(const DatabaseUrl& url, bool removes) {
  if (removes) return statements_to_drop_event_triggers() + "\n";
  Connection connection(url, {});
  return fmt::format("BEGIN;\nCREATE SCHEMA IF NOT EXISTS tandem AUTHORIZATION {};\n{}COMMIT;\n",
                     identifier(connection.execute("SELECT current_user").text()),
                     statements_to_create_event_triggers());
}

std::string describe_log_holder(const CaptureSetup& setup) {
  return setup.uses_triggers ? TriggerSql(setup.id)("the table tandem.changes_{id}")
                             : "replication slot " + object_name(setup.id);
}

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop) {
  return std::make_unique<PostgresSource>(url, setup, stop);
}

}  // namespace tandem::postgres
