// SQLite runs in this process, so a prepared statement for each row is as fast as a set can be. The
// exception is a table with no key and no index, where each row would cost a pass over the table.
#include "engines/sqlite/apply/table_writer.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "connector/target.h"
#include "engines/sqlite/apply/target_table.h"

namespace tandem::sqlite {
namespace {

constexpr size_t fewest_rows_for_one_pass = 8;

std::string exact_image(Row row) {
  std::string image;
  for (const Value& value : row) {
    put_byte(image, static_cast<uint8_t>(value.form()));
    put_string(image, value.content());
  }
  return image;
}

class SqliteTableWriter : public TableWriter {
 public:
  SqliteTableWriter(Database& database, TargetTable table) : database_(database), table_(std::move(table)) {}

  const TableLayout& layout() const override { return table_.layout; }

  void write_set(SetOperation operation, std::span<const RowChange> rows) override {
    const bool searches = operation == SetOperation::erase || operation == SetOperation::update;
    if (searches && table_.lookup.empty() && !table_.rowid.empty() &&
        rows.size() >= fewest_rows_for_one_pass) {
      if (!change_in_one_pass(rows)) throw row_count_error(table_.source.name);
      return;
    }
    TableWriter::write_set(operation, rows);
  }

  bool write_row(Operation operation, const RowChange& row) override {
    if (operation != Operation::insert) return change_one(row);
    insert(row.after);
    return true;
  }

  void truncate() override { database_.execute("DELETE FROM " + table_.name); }

  OwnedRow find(const Value* image, std::optional<size_t> unique_key) override {
    Statement& query = prepared(fmt::format("find {}", unique_key ? *unique_key + 1 : 0), [&] {
      return fmt::format("SELECT {} FROM {} WHERE {}", column_list(table_.source), table_.name,
                         join(unique_key ? table_.unique_lookups[*unique_key] : table_.lookup, " AND "));
    });
    for (const size_t column : unique_key ? table_.layout.unique_keys[*unique_key] : table_.layout.key) {
      query.bind(before_parameter(column), image[column]);
    }
    if (!query.step()) return {};
    OwnedRow row = OwnedRow::summary_of(query.row(0, width()));
    if (!query.step()) return row;
    query.reset();
    throw duplicate_key_error(table_.source.name);
  }

  std::vector<size_t> find_violations(size_t constraint, std::span<const OwnedRow> values) override {
    return sqlite::find_violations(database_, table_.foreign_keys[constraint], values);
  }

  bool has_orphans(size_t constraint) override {
    return database_.number(table_.foreign_keys[constraint].orphan_query) != 0;
  }

 private:
  size_t width() const { return table_.source.columns.size(); }
  static int before_parameter(size_t column) { return static_cast<int>(column) + 1; }
  int after_parameter(size_t column) const { return before_parameter(width() + column); }
  int rowid_parameter() const { return before_parameter(2 * width()); }

  template <typename Write>
  Statement& prepared(const std::string& shape, Write write_text) {
    auto found = statements_.find(shape);
    if (found == statements_.end()) found = statements_.try_emplace(shape, database_, write_text()).first;
    return found->second;
  }

  // OR ABORT overrides a table's own ON CONFLICT clauses, which would hide a conflict.
  void insert(const Value* row) {
    Statement& statement = prepared("insert", [&] {
      return fmt::format("INSERT OR ABORT INTO {} ({}) VALUES ({})", table_.name, column_list(table_.source),
                         join(table_.source.columns, ", ", [](const Column&) { return "?"; }));
    });
    for (size_t column = 0; column < width(); ++column) {
      TANDEM_ASSERT(row[column].is_sent());
      statement.bind(before_parameter(column), row[column]);
    }
    statement.run();
  }

  std::string match(const Value* before) const {
    std::vector<std::string> terms = table_.lookup;
    for (size_t column = 0; column < width(); ++column) {
      if (!before[column].is_sent()) continue;
      terms.push_back(fmt::format("({0} IS ?{1} COLLATE BINARY AND typeof({0}) = typeof(?{1}))",
                                  table_.column_name(column), before_parameter(column)));
    }
    // In groups, since SQLite limits the depth of an expression to 1000.
    constexpr size_t group_size = 50;
    std::string condition = "(1";
    for (size_t term = 0; term < terms.size(); ++term) {
      condition += (term % group_size == 0 ? ") AND (" : " AND ") + terms[term];
    }
    condition += ")";
    if (!table_.layout.key.empty() || table_.rowid.empty()) return condition;
    return fmt::format("{0} = (SELECT {0} FROM {1} WHERE {2} LIMIT 1)", table_.rowid, table_.name, condition);
  }

  // An update, or a delete if there is no after-image.
  bool change(const RowChange& row, std::optional<int64_t> rowid) {
    std::string shape = rowid ? "rowid " : "match ";
    shape += row.after == nullptr ? "delete " : "update ";
    std::vector<size_t> assigned;
    for (size_t column = 0; column < width(); ++column) {
      const bool keeps_key = std::ranges::count(table_.layout.key, column) > 0 && row.after != nullptr &&
                             row.after[column] == row.before[column];
      if (row.after != nullptr && row.after[column].is_sent() && !keeps_key) {
        assigned.push_back(column);
      }
      shape += static_cast<char>('0' + (row.before[column].is_sent() ? 1 : 0) +
                                 (!assigned.empty() && assigned.back() == column ? 2 : 0));
    }
    // Only the key was sent, and it stays.
    if (row.after != nullptr && assigned.empty()) assigned.push_back(table_.layout.key.front());
    Statement& statement = prepared(shape, [&] {
      const std::string condition =
          rowid ? fmt::format("{} = ?{}", table_.rowid, rowid_parameter()) : match(row.before);
      if (row.after == nullptr) return fmt::format("DELETE FROM {} WHERE {}", table_.name, condition);
      const auto assign = [&](size_t column) {
        return fmt::format("{} = ?{}", table_.column_name(column), after_parameter(column));
      };
      return fmt::format("UPDATE OR ABORT {} SET {} WHERE {}", table_.name, join(assigned, ", ", assign),
                         condition);
    });
    for (size_t column = 0; column < width() && !rowid; ++column) {
      if (row.before[column].is_sent()) statement.bind(before_parameter(column), row.before[column]);
    }
    for (const size_t column : assigned) statement.bind(after_parameter(column), row.after[column]);
    if (rowid) statement.bind(rowid_parameter(), *rowid);
    statement.run();
    const int touched = sqlite3_changes(database_.handle());
    if (touched > 1) throw row_count_error(table_.source.name);
    return touched == 1;
  }

  bool change_one(const RowChange& row) {
    // SQL cannot tell 0.0 from -0.0, so a keyless row with a zero is matched here, byte by byte.
    const auto is_zero = [](const Value& value) {
      return value.form() == Value::Form::real &&
             value.content().substr(value.content().starts_with('-') ? 1 : 0) == "0";
    };
    const bool may_be_mistaken = table_.lookup.empty() && !table_.rowid.empty() &&
                                 std::any_of(row.before, row.before + width(), is_zero);
    return may_be_mistaken ? change_in_one_pass({&row, 1}) : change(row, std::nullopt);
  }

  bool change_in_one_pass(std::span<const RowChange> rows) {
    std::unordered_multimap<std::string, size_t> wanted;
    for (size_t i = 0; i < rows.size(); ++i) wanted.emplace(exact_image({rows[i].before, width()}), i);
    std::vector<int64_t> rowids(rows.size());
    Statement scan = database_.prepare(
        fmt::format("SELECT {}, {} FROM {}", table_.rowid, column_list(table_.source), table_.name));
    while (!wanted.empty() && scan.step()) {
      if (const auto found = wanted.find(exact_image(scan.row(1, width()))); found != wanted.end()) {
        rowids[found->second] = scan.number(0);
        wanted.erase(found);
      }
    }
    scan.reset();
    bool found_all = wanted.empty();
    for (size_t i = 0; found_all && i < rows.size(); ++i) found_all = change(rows[i], rowids[i]);
    return found_all;
  }

  Database& database_;
  TargetTable table_;
  std::map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<TableWriter> open_table_writer(Database& database, const TableSchema& source,
                                               const TableName& destination, Use use) {
  return std::make_unique<SqliteTableWriter>(database, bind_table(database, source, destination, use));
}

}  // namespace tandem::sqlite
