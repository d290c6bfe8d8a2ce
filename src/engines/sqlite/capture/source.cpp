#include "engines/sqlite/capture/source.h"

#include <algorithm>
#include <set>

#include "engines/sqlite/capture/log_reader.h"
#include "engines/sqlite/capture/snapshot.h"
#include "engines/sqlite/catalog/definitions.h"
#include "engines/sqlite/client/stage_lock.h"
#include "engines/sqlite/installed/change_log.h"
#include "engines/sqlite/installed/messages.h"
#include "engines/sqlite/installed/versions.h"
#include "engines/sqlite/schema/alter.h"

namespace tandem::sqlite {
namespace {

std::string path_to_open(const DatabaseUrl& url, const CaptureSetup& setup) {
  const bool stands_in =
      setup.if_missing == CaptureSetup::IfMissing::read_as_empty && file_identity(path_of(url)).empty();
  return stands_in ? ":memory:" : path_of(url);
}

class SqliteSource : public Source,
                     public SourceCatalog,
                     public SnapshotSource,
                     public LogSource,
                     public SchemaSource,
                     public SequenceSource,
                     public MessageWriter,
                     public AlterHelper {
 public:
  SqliteSource(const DatabaseUrl& url, CaptureSetup setup, std::stop_token stop)
      : setup_(std::move(setup)),
        stop_(std::move(stop)),
        database_(path_to_open(url, setup_),
                  setup_.if_missing == CaptureSetup::IfMissing::fail ? Database::Mode::existing
                                                                     : Database::Mode::create,
                  stop_) {
    offer(*this);
    if (setup_.if_missing == CaptureSetup::IfMissing::create) database_.use_wal_if_new();
    // FULL, since a commit lost in a power cut would take back a position that the trail already has.
    database_.execute(
        "PRAGMA synchronous = FULL; PRAGMA temp_store = FILE; PRAGMA main.cache_spill = 100000");
  }

  std::string origin() override { return read_origin(database_); }
  std::string presence() override { return file_identity(database_.path()); }

  std::vector<SourceTable> list_tables() override {
    const Transaction snapshot(database_, Transaction::Kind::read);
    std::vector<SourceTable> tables = sqlite::list_tables(database_);
    log_.identify(tables);
    return tables;
  }

  std::vector<KeySequence> list_key_sequences() override {
    const std::vector<Definition> counted = list_sequences();
    std::vector<KeySequence> sequences;
    for (const SourceTable& table : sqlite::list_tables(database_)) {
      const auto key = table.schema.integer_key();
      if (!key) continue;
      const bool is_implicit = std::ranges::count(counted, table.schema.name, &Definition::table) == 0;
      sequences.push_back({.table = table.schema.name,
                           .column = table.schema.columns[*key].name,
                           .is_implicit = is_implicit});
    }
    return sequences;
  }

  std::vector<Definition> list_sequences() override { return sqlite::list_sequences(database_); }

  std::optional<SequenceValue> read_sequence(const Definition& sequence) override {
    return SequenceValue{sqlite::read_sequence(database_, sequence.name.name), true};
  }

  std::vector<std::string> open_writers() override {
    if (database_.is_write_locked()) return {"a connection that holds the write lock"};
    return {};
  }

  void note_schema() override {
    write_if([&] { return log_.notes().has_news(); }, [&] { return log_.notes().notice({}); });
  }

  void note_sequences(const std::vector<Definition>& sequences) override {
    if (sequences.empty()) return;
    // A sequence update must not come before the creation of its table.
    note_schema();
    write_if([&] { return !log_.notes().moved(sequences).empty(); },
             [&] { return log_.notes().note(log_.notes().moved(sequences)); });
  }

  void enqueue(const Message& message) override {
    require_known_format(database_);
    Transaction transaction(database_, Transaction::Kind::write);
    sqlite::enqueue(database_, message);
    transaction.commit();
  }

  void alter(const std::string& statements) override {
    require_known_format(database_);
    alter_despite_triggers(database_, statements);
  }

  void check(const std::vector<SourceTable>& tables, bool installed, Diagnostics& diagnostics) override {
    if (sqlite3_db_readonly(database_.handle(), "main") == 1) {
      diagnostics.problem(
          fmt::format("{} is read-only, and capture keeps a change table in it", database_.path()),
          "let Tandem's user write the file and its folder");
    }
    if (!database_.uses_wal() && database_.number("PRAGMA page_count") > 0) {
      diagnostics.notice(
          "the source is not in WAL mode, so the application's commits wait while Tandem reads it",
          "PRAGMA journal_mode = WAL;");
    }
    diagnostics.notice(
        "Tandem writes to the source for moments, which can give the application SQLITE_BUSY",
        "set a busy timeout there, and start transactions that read and then write with BEGIN IMMEDIATE");
    diagnostics.notice(
        "incremental blob writes (sqlite3_blob_write) are not replicated: they fire no trigger",
        "write blobs with INSERT or UPDATE");
    diagnostics.notice("Tandem's triggers make ALTER TABLE ... DROP COLUMN fail",
                       "run it through `tandem alter`");
    for (const SourceTable& table : tables) check_definition(table.schema.name, diagnostics);
    if (!installed) {
      diagnostics.will_install(
          fmt::format("a change table, and triggers on {} that fill it", counted(tables.size(), "table")));
    }
  }

  void verify(const Checkpoint& resume) override { verify_log(log_, setup_, resume); }

  bool has_changes(const Checkpoint& resume, Position goal) override {
    if (log_.notes().has_notes(static_cast<int64_t>(resume.position.ordinal),
                               static_cast<int64_t>(goal.ordinal))) {
      return true;
    }
    return database_.number(
               fmt::format("SELECT 1 FROM {} WHERE position > {} AND position <= {} AND source IS NOT NULL",
                           log_.name(), resume.position.ordinal, goal.ordinal)) != 0;
  }

  std::optional<HeldLog> held_log() override {
    if (!log_.exists()) return std::nullopt;
    if (sqlite3_compileoption_used("ENABLE_DBSTAT_VTAB") == 0) return HeldLog();
    return HeldLog{static_cast<uint64_t>(database_.number(
        fmt::format("SELECT pgsize FROM dbstat WHERE aggregate = TRUE AND name = '{}'", log_.name())))};
  }

  std::vector<std::string> installed_objects() override {
    require_known_format(database_);
    if (!log_.exists()) return {};
    return {describe_log_holder(setup_) + " and the triggers that fill it"};
  }

  std::vector<SchemaStep> describe_schema(const std::vector<TableName>& tables, SchemaScope scope,
                                          const std::set<TableName>& apart) override {
    std::set<std::string> chosen;
    for (const TableName& table : tables) {
      if (!apart.contains(table)) chosen.insert(ascii_lower(table.name));
    }
    std::vector<SchemaStep> steps;
    std::map<std::string, uint64_t> creations;
    Statement objects = database_.prepare(fmt::format(R"(
      SELECT type, name, lower(tbl_name), sql FROM sqlite_master WHERE sql IS NOT NULL AND {}
        AND name NOT IN ({})
      ORDER BY type IN ('index', 'trigger'), rowid)",
                                                      is_user_object, shadow_tables));
    while (objects.step()) {
      const std::string type = objects.text(0);
      const std::string table = objects.text(2);
      SchemaStep step{
          .number = steps.size(), .description = type + " " + objects.text(1), .statement = objects.text(3)};
      step.required = chosen.contains(table);
      if (type == "table" || type == "view") {
        if (!step.required && scope != SchemaScope::database) continue;
        creations[table] = step.number;
      } else {
        if (!creations.contains(table)) continue;
        step.owner = creations[table];
        step.phase = SchemaStep::Phase::finish;
      }
      steps.push_back(step);
    }
    for (const std::string pragma : {"user_version", "application_id"}) {
      const int64_t value = database_.number("PRAGMA " + pragma);
      if (value == 0 || scope != SchemaScope::database || steps.empty()) continue;
      steps.push_back({.number = steps.size(),
                       .description = pragma,
                       .statement = fmt::format("PRAGMA {} = {}", pragma, value),
                       .owner = 0});
    }
    return steps;
  }

  std::vector<Definition> define_tables(const std::set<TableName>& tables) override {
    std::vector<Definition> objects = read_definitions(database_);
    std::erase_if(objects, [&](const Definition& object) { return !tables.contains(object.table); });
    return objects;
  }

  bool try_lock() override { return lock_.try_to_take(); }

  CapturedTables follow(const std::vector<SourceTable>& tables, bool installing) override {
    if (installing) {
      Transaction transaction(database_, Transaction::Kind::write);
      log_.create();
      transaction.commit();
    }
    if (!log_.exists()) verify({});
    std::vector<TableSchema> versioned;
    for (const SourceTable& table : tables) {
      if (table.is_versioned) versioned.push_back(table.schema);
    }
    versions_.keep(versioned, setup_.site);
    return {log_.set_tables(tables)};
  }

  Checkpoint hold_log() override {
    const int64_t last = log_.last_row();
    return {{static_cast<uint64_t>(last)}, log_.time_of(last).value_or("")};
  }

  std::unique_ptr<LogReader> read_log(const Checkpoint& resume,
                                      const std::vector<Position>& boundaries) override {
    return open_log_reader(log_, setup_, resume, boundaries, stop_);
  }

  Position current_position() override {
    return log_.exists() ? Position{static_cast<uint64_t>(log_.last_row())} : Position();
  }

  std::unique_ptr<Snapshot> take_snapshot() override {
    return sqlite::take_snapshot(database_.path(), setup_, stop_);
  }

  void uninstall() override {
    Transaction transaction(database_, Transaction::Kind::write);
    log_.drop();
    transaction.commit();
    lock_.remove();
  }

 private:
  // Checks in a read transaction first: usually there is nothing to note, and writers then need not wait.
  void write_if(const std::function<bool()>& is_needed, const std::function<bool()>& note) {
    if (const Transaction snapshot(database_, Transaction::Kind::read); !log_.exists() || !is_needed()) {
      return;
    }
    Transaction transaction(database_, Transaction::Kind::write);
    if (note()) log_.add_boundary();
    transaction.commit();
  }

  // A definition may name a collation or function that only the application has, so try it in a scratch
  // database.
  void check_definition(const TableName& table, Diagnostics& diagnostics) {
    Database trial(":memory:", Database::Mode::create, stop_);
    Statement definitions =
        database_.prepare(fmt::format("SELECT sql FROM sqlite_master WHERE tbl_name = ?1 AND type IN "
                                      "('table', 'index') AND {} ORDER BY type DESC",
                                      is_user_object));
    try {
      for (definitions.bind(1, table.name); definitions.step();) trial.execute(definitions.text());
    } catch (const Error& error) {
      const std::string_view why = error.what();
      diagnostics.problem(fmt::format("Tandem could not write {} on a target:{}", table.to_string(),
                                      why.substr(why.find(' '))),
                          "exclude the table");
    }
  }

  CaptureSetup setup_;
  std::stop_token stop_;
  Database database_;
  StageLock lock_{database_.path(), setup_.id};
  ChangeLog log_{database_, setup_.id};
  VersionTriggers versions_{database_, setup_.id};
};

}  // namespace

std::string describe_log_holder(const CaptureSetup& setup) {
  return "change table " + ChangeLog::name_for(setup.id);
}

std::unique_ptr<Source> open_source(const DatabaseUrl& url, const CaptureSetup& setup,
                                    const std::stop_token& stop) {
  return std::make_unique<SqliteSource>(url, setup, stop);
}

}  // namespace tandem::sqlite
