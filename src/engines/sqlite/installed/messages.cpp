#include "engines/sqlite/installed/messages.h"

#include <fmt/format.h>

#include "engines/sqlite/installed/change_log.h"
#include "engines/sqlite/installed/triggers.h"

namespace tandem::sqlite {
namespace {

std::string insert_into(const std::string& log) {
  return fmt::format("INSERT INTO {} (source, observation, c0, c1, c2) SELECT 0, {},", log,
                     static_cast<int>(Observation::present));
}

}  // namespace

void install_messages(Database& database, const std::string& log) {
  database.execute(fmt::format(R"(
    CREATE VIEW IF NOT EXISTS _tandem_messages (topic, payload, format) AS SELECT NULL, NULL, NULL WHERE 0;
    CREATE TRIGGER {0}_message INSTEAD OF INSERT ON _tandem_messages BEGIN
      SELECT CASE
        WHEN NEW.format NOT IN ('text', 'json', 'bytes', 'change')
          THEN RAISE(ABORT, 'a message''s format is text, json, bytes or change')
        WHEN NEW.format IS NOT 'change' AND coalesce(length(CAST(NEW.topic AS BLOB)), 0) NOT BETWEEN 1 AND {1}
          THEN RAISE(ABORT, 'a message needs a topic of 1 to {1} bytes')
        WHEN NEW.payload IS NULL THEN RAISE(ABORT, 'a message needs a payload that is not NULL')
      END;
      {2} coalesce(NEW.topic, NEW.format),
        coalesce(NEW.format, CASE typeof(NEW.payload) WHEN 'blob' THEN 'bytes' ELSE 'text' END), NEW.payload;
    END)",
                               log, longest_topic_bytes, insert_into(log)));
}

void remove_message_view(Database& database) { database.execute("DROP VIEW IF EXISTS _tandem_messages"); }

void enqueue(Database& database, const Message& message) {
  const MessageNote note(message);
  for (const std::string& log : ChangeLog::names_in(database)) {
    Statement insert = database.prepare(insert_into(log) + " ?1, ?2, ?3");
    for (int place = 0; const Value& value : note.change().after) insert.bind(++place, value);
    insert.run();
  }
}

void read_messages(Database& database, const std::string& log, int64_t after, int64_t through,
                   const std::function<void(const Change&)>& take) {
  Statement rows = database.prepare(fmt::format(
      "SELECT c0, c1, c2 FROM {} WHERE position > ?1 AND position <= ?2 AND source = 0 ORDER BY position",
      log));
  for (rows.bind(1, after).bind(2, through); rows.step();) {
    take(MessageNote({rows.bytes(0), Message::format_named(rows.bytes(1)), rows.bytes(2)}).change());
  }
}

}  // namespace tandem::sqlite
