// The log probe decodes with test_decoding, which needs no publication and no replica identity. So it shares
// neither filter nor decoder with capture, and changes nothing in the database. Its slot is temporary.

#include "engines/postgres/verify/log_probe.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/units.h"
#include "engines/postgres/catalog/selection.h"
#include "engines/postgres/client/slot.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

constexpr int most_sampled_lines = 50'000;
constexpr int most_channels = 200'000;
// A larger backlog is skipped even without `may_skip`, so that the source does not keep retaining it.
constexpr uint64_t most_held_bytes = 4 * gibibyte;

// A line reads: table public.t: UPDATE: old-key: id[integer]:1 new-tuple: id[integer]:2 "a b"[text]:'it''s'
class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  bool at_end() const { return rest_.empty(); }
  bool skip(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  // In quotes, or else up to one of `ends`.
  std::string word(char quote, std::string_view ends) {
    std::string text;
    const std::string_view mark(&quote, 1);
    if (!rest_.starts_with(mark)) return std::string(take(rest_.find_first_of(ends)));
    while (skip(mark)) {
      text += take(rest_.find(quote));
      skip(mark);
      if (rest_.starts_with(mark)) text += quote;
    }
    return text;
  }
  void skip_type() {
    while (!at_end() && !skip("]:")) {
      if (!skip("]")) word('"', "]\"");
    }
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

class TestDecodingProbe : public LogProbe {
 public:
  explicit TestDecodingProbe(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}

  Backlog read(bool may_skip, const std::function<void(const Change&)>& take) override {
    if (!has_slot_ && !create_slot()) return Backlog::unseen;
    if (read_some(may_skip, take)) return Backlog::none;
    const Result held = connection_->query(
        "SELECT pg_current_wal_flush_lsn() - confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = "
        "$1",
        {slot_});
    if (!may_skip && static_cast<uint64_t>(held.number()) < most_held_bytes) return Backlog::left;
    connection_->execute("SET statement_timeout = 0");
    connection_->query("SELECT pg_replication_slot_advance($1, pg_current_wal_flush_lsn())", {slot_});
    return Backlog::skipped;
  }

 private:
  // Creating a slot waits for open transactions. The timeout keeps that from blocking validation's other
  // modes.
  bool create_slot() {
    try {
      connection_->execute("SET statement_timeout = '2s'");
      connection_->query("SELECT FROM pg_create_logical_replication_slot($1, 'test_decoding', true)",
                         {slot_});
      log::info("reading the log through the temporary replication slot {}", slot_);
      has_slot_ = true;
    } catch (const ServerError& error) {
      if (error.sqlstate() != "57014") throw;
    }
    return has_slot_;
  }

  // Returns whether it reached the log's end. The line limit applies only between transactions, hence the
  // timeout.
  bool read_some(bool may_skip, const std::function<void(const Change&)>& take) {
    const int limit = may_skip ? most_sampled_lines : most_channels;
    connection_->execute(may_skip ? "SET statement_timeout = '5s'" : "SET statement_timeout = 0");
    int lines = 0;
    try {
      copy_out(*connection_, {.columns = {{.name = "data", .type = LogicalType::text}}},
               fmt::format(
                   "SELECT data FROM pg_logical_slot_get_changes('{}', NULL, {}, 'skip-empty-xacts', 'on')",
                   slot_, limit),
               [&](Row line) {
                 ++lines;
                 read_decoded_line(line[0].content(), take);
               });
    } catch (const ServerError& error) {
      if (error.sqlstate() != "57014") throw;
      return false;
    }
    return lines < limit;
  }

  std::unique_ptr<Connection> connection_;
  bool has_slot_ = false;
  std::string slot_ = fmt::format("tandem_validate_{:016x}", random_number());
};

}  // namespace

void read_decoded_line(std::string_view line, const std::function<void(const Change&)>& take) {
  LineReader in(line);
  if (!in.skip("table ")) return;
  TableName name{.schema = in.word('"', ".")};
  in.skip(".");
  name.name = in.word('"', ":,");
  if (!in.skip(": INSERT:") && !in.skip(": UPDATE:") && !in.skip(": DELETE:")) return;
  in.skip(" old-key:");
  while (!in.at_end() && !in.skip(" (no-tuple-data)")) {
    TableSchema table{.name = name};
    OwnedRow row;
    while (!in.skip(" new-tuple:") && in.skip(" ")) {
      table.columns.push_back({.name = in.word('"', "[")});
      in.skip_type();
      in.skip("B");  // before a bit string's quotes
      if (in.skip("null") || in.skip("unchanged-toast-datum")) {
        row.add(Value());
      } else {
        row.add(Value(Value::Form::text, in.word('\'', " ")));
      }
    }
    if (row.empty()) return;
    const SharedSchema schema = std::make_shared<const TableSchema>(std::move(table));
    take({.schema = &schema, .after = row.view()});
  }
}

void check_log_probe(Connection& connection) {
  const Result facts = connection.execute(R"(
    SELECT current_setting('wal_level') = 'logical' AND NOT pg_is_in_recovery(), rolsuper OR rolreplication
      OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER'))
    FROM pg_roles WHERE rolname = current_user)");
  if (!facts.flag(0, 0)) {
    throw operator_error(R"(the mode "log" needs a primary with wal_level = logical)",
                         R"(ALTER SYSTEM SET wal_level = logical; and restart, or use the mode "activity")");
  }
  if (!facts.flag(0, 1)) {
    throw operator_error(
        fmt::format(R"(the mode "log" needs a replication slot, which {} may not make)", connection.user()),
        fmt::format("ALTER ROLE {} REPLICATION;", identifier(connection.user())));
  }
}

std::unique_ptr<LogProbe> open_log_probe(std::unique_ptr<Connection> connection) {
  return std::make_unique<TestDecodingProbe>(std::move(connection));
}

}  // namespace tandem::postgres
