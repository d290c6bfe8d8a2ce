#include "engines/sqlite/apply/capture_notes.h"

#include <fmt/format.h>

#include "engines/sqlite/installed/change_log.h"
#include "engines/sqlite/installed/triggers.h"

namespace tandem::sqlite {

// The apply switches triggers off, which would hide its rows from captures. Temporary triggers still fire, so
// each logging trigger gets a temporary copy.
void CaptureNotes::refresh(Database& database) {
  const int64_t version = database.number("PRAGMA main.schema_version");
  if (version == schema_version_) return;
  for (const std::string& twin :
       database.first_column("SELECT name FROM temp.sqlite_master WHERE type = 'trigger'")) {
    database.execute("DROP TRIGGER IF EXISTS temp." + identifier(twin));
  }
  change_tables_ = ChangeLog::names_in(database);
  for (const std::string& log : change_tables_) {
    for (const std::string& statement : database.first_column(
             fmt::format("SELECT sql FROM main.sqlite_master WHERE type = 'trigger' AND name GLOB {}",
                         enquote(log + "_[0-9]*", '\'')))) {
      database.execute("CREATE TEMP" + statement.substr(std::string_view("CREATE").size()));
    }
  }
  schema_version_ = version;
}

void CaptureNotes::on_ddl(Database& database) {
  has_ddl_ = true;
  refresh(database);
}

// What users have done to the schema is noted first, so that it is not taken for the apply's work.
void CaptureNotes::begin(Database& database) {
  const int64_t known_version = schema_version_;
  refresh(database);
  has_ddl_ = false;
  version_at_begin_ = schema_version_;
  for (const std::string& log : change_tables_) {
    if (known_version != schema_version_) SchemaLog(database, log).notice({});
  }
  if (change_tables_.empty()) return;
  if (database.number("SELECT count(*) FROM _tandem_tag") > 0) {
    throw transient_error(
        fmt::format("a transaction on {} committed with its tag still set", database.path()),
        "`tandem status` shows the choices under that database's capture");
  }
  for (const std::string& log : change_tables_) {
    database.execute(fmt::format("INSERT INTO {} (observation) VALUES ({})", identifier(log),
                                 static_cast<int>(Observation::boundary)));
  }
}

void CaptureNotes::end(Database& database, const std::string& apply_id, const std::string& provenance) {
  // The transaction may have removed a capture's objects that came with a restored backup.
  refresh(database);
  for (const std::string& log : change_tables_) {
    if (schema_version_ != version_at_begin_) {
      const std::string capture_id = database.text(
          "SELECT capture_id FROM _tandem_progress WHERE apply_id = " + enquote(apply_id, '\''));
      SchemaLog(database, log).notice({.origin = capture_id, .is_copy = !has_ddl_});
    }
    database
        .prepare(fmt::format("INSERT INTO {} (observation, c0, c1) SELECT {}, capture_id, ?2 FROM "
                             "_tandem_progress WHERE apply_id = ?1",
                             identifier(log), static_cast<int>(Observation::applied)))
        .bind(1, apply_id)
        .bind_bytes(2, provenance)
        .run();
  }
}

}  // namespace tandem::sqlite
