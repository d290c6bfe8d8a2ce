// SQLite runs in this process, so a prepared statement for each row is as fast as a set can be. The
// exception is a table with no key and no index, where each row would cost a pass over the table.
#include "engines/sqlite/table_writer.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "connector/target.h"
#include "engines/sqlite/catalog.h"
#include "engines/sqlite/foreign_keys.h"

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
  SqliteTableWriter(Database& database, TableSchema source, Table table, Use use)
      : database_(database),
        source_(std::move(source)),
        table_(std::move(table)),
        name_("main." + identifier(table_.name)) {
    bind_columns();
    bind_key();
    if (use == Use::share) foreign_keys_ = read_foreign_keys(database_, table_.name, source_);
    for (const ForeignKey& key : foreign_keys_) layout_.unchecked.push_back(key.constraint);
  }

  const TableLayout& layout() const override { return layout_; }

  void write_set(SetOperation operation, std::span<const RowChange> rows) override {
    const bool searches = operation == SetOperation::erase || operation == SetOperation::update;
    if (searches && lookup_.empty() && !table_.rowid.empty() && rows.size() >= fewest_rows_for_one_pass) {
      if (!change_in_one_pass(rows)) throw row_count_error(source_.name);
      return;
    }
    for (const RowChange& row : rows) {
      bool as_expected = true;
      if (operation == SetOperation::insert) insert(row.after);
      if (operation == SetOperation::expect_absent) as_expected = find(row.before, std::nullopt).empty();
      if (searches) as_expected = change_one(row);
      if (!as_expected) throw row_count_error(source_.name);
    }
  }

  bool write_row(Operation operation, const RowChange& row) override {
    if (operation != Operation::insert) return change_one(row);
    insert(row.after);
    return true;
  }

  void truncate() override { database_.execute("DELETE FROM " + name_); }

  std::unique_ptr<RowLoader> load() override {
    struct Loader : RowLoader {
      explicit Loader(SqliteTableWriter& writer) : writer(writer) {}
      void add(Row row) override { writer.insert(row.data()); }
      void finish() override {}
      SqliteTableWriter& writer;
    };
    return std::make_unique<Loader>(*this);
  }

  OwnedRow find(const Value* image, std::optional<size_t> unique_key) override {
    Statement& query = prepared(fmt::format("find {}", unique_key ? *unique_key + 1 : 0), [&] {
      return fmt::format("SELECT {} FROM {} WHERE {}", column_list(source_), name_,
                         join(unique_key ? unique_lookups_[*unique_key] : lookup_, " AND "));
    });
    for (const size_t column : unique_key ? layout_.unique_keys[*unique_key] : layout_.key) {
      query.bind(before_parameter(column), image[column]);
    }
    if (!query.step()) return {};
    OwnedRow row = OwnedRow::summary_of(query.row(0, width()));
    if (!query.step()) return row;
    query.reset();
    throw duplicate_key_error(source_.name);
  }

  std::vector<size_t> find_violations(size_t constraint, std::span<const OwnedRow> values) override {
    return sqlite::find_violations(database_, foreign_keys_[constraint], values);
  }

  bool has_orphans(size_t constraint) override {
    return database_.number(foreign_keys_[constraint].orphan_query) != 0;
  }

 private:
  size_t width() const { return source_.columns.size(); }
  static int before_parameter(size_t column) { return static_cast<int>(column) + 1; }
  int after_parameter(size_t column) const { return before_parameter(width() + column); }
  int rowid_parameter() const { return before_parameter(2 * width()); }
  std::string column_name(size_t column) const { return identifier(source_.columns[column].name); }

  // For a position among the target's stored columns.
  std::optional<size_t> source_column(size_t position) const {
    const auto found = std::ranges::find(positions_, position);
    if (found == positions_.end()) return std::nullopt;
    return found - positions_.begin();
  }

  void bind_columns() {
    for (const size_t column : table_.stored) {
      const std::string& name = table_.columns[column].name;
      if (std::ranges::count(source_.generated, name) > 0) throw uncomputed_column_error(source_.name, name);
    }
    for (const Column& wanted : source_.columns) {
      const auto has_name = [&](size_t column) {
        return ascii_lower(table_.columns[column].name) == ascii_lower(wanted.name);
      };
      const auto found = std::ranges::find_if(table_.stored, has_name);
      if (found == table_.stored.end()) throw missing_column_error(source_.name, wanted);
      const Table::Column& column = table_.columns[*found];
      // A rowid would also turn a NULL into a number.
      const bool becomes_rowid = table_.rowid_column == *found && wanted.type != LogicalType::integer;
      if (becomes_rowid ||
          (column.affinity != Affinity::none && column.affinity != affinity_of(wanted.native_type))) {
        throw unfit_column_error(source_.name, wanted,
                                 column.declared_type + (becomes_rowid ? " PRIMARY KEY" : ""));
      }
      positions_.push_back(found - table_.stored.begin());
    }
  }

  std::string lookup_term(size_t column, const std::string& collation) const {
    return fmt::format("{} IS ?{} COLLATE {}", column_name(column), before_parameter(column),
                       identifier(collation));
  }

  // Adds the indexes over columns that the source has to the unique keys, the table's own key first.
  void bind_unique_keys() {
    const auto add = [&](const std::vector<Table::Term>& terms) {
      std::vector<size_t> columns;
      std::vector<std::string> lookup;
      for (const Table::Term& term : terms) {
        const auto column = term.column ? source_column(table_.stored_position(*term.column)) : std::nullopt;
        if (!column) return;
        columns.push_back(*column);
        lookup.push_back(lookup_term(*column, term.collation));
      }
      layout_.unique_keys.push_back(columns);
      unique_lookups_.push_back(lookup);
    };
    if (table_.rowid_column) add({{.column = table_.rowid_column, .collation = "BINARY"}});
    if (table_.key_index() != nullptr) add(table_.key_index()->terms);
    for (const Table::UniqueIndex& index : table_.unique_indexes) {
      if (index.predicate.empty() && &index != table_.key_index()) add(index.terms);
    }
  }

  void bind_key() {
    bind_unique_keys();
    auto& keys = layout_.unique_keys;
    const std::vector<size_t> own_key = table_.key();
    const bool has_own_key = !own_key.empty() && std::ranges::all_of(own_key, [&](size_t position) {
      return source_column(position).has_value();
    });
    auto key = has_own_key ? keys.begin() : keys.end();
    if (source_.key_is_substitute) {
      key = std::ranges::find_if(
          keys, [&](const auto& columns) { return std::ranges::is_permutation(columns, source_.key); });
    }
    for (const size_t position :
         table_.constrained(has_own_key && key == keys.begin() ? table_.key_index() : nullptr)) {
      if (const auto column = source_column(position)) layout_.constrained.push_back(*column);
    }

    if (key != keys.end()) {
      const auto lookup = unique_lookups_.begin() + (key - keys.begin());
      layout_.key = *key;
      lookup_ = *lookup;
      unique_lookups_.erase(lookup);
      keys.erase(key);
    } else if (source_.key_is_substitute) {
      layout_.key = source_.key;
      layout_.key_is_enforced = false;
      for (const size_t column : source_.key) lookup_.push_back(lookup_term(column, "BINARY"));
    } else if (!keys.empty()) {
      lookup_ = unique_lookups_.front();
    }
  }

  template <typename Write>
  Statement& prepared(const std::string& shape, Write write_text) {
    auto found = statements_.find(shape);
    if (found == statements_.end()) found = statements_.try_emplace(shape, database_, write_text()).first;
    return found->second;
  }

  // OR ABORT overrides a table's own ON CONFLICT clauses, which would hide a conflict.
  void insert(const Value* row) {
    Statement& statement = prepared("insert", [&] {
      return fmt::format("INSERT OR ABORT INTO {} ({}) VALUES ({})", name_, column_list(source_),
                         join(source_.columns, ", ", [](const Column&) { return "?"; }));
    });
    for (size_t column = 0; column < width(); ++column) {
      TANDEM_ASSERT(row[column].is_sent());
      statement.bind(before_parameter(column), row[column]);
    }
    statement.run();
  }

  std::string match(const Value* before) const {
    std::vector<std::string> terms = lookup_;
    for (size_t column = 0; column < width(); ++column) {
      if (!before[column].is_sent()) continue;
      terms.push_back(fmt::format("({0} IS ?{1} COLLATE BINARY AND typeof({0}) = typeof(?{1}))",
                                  column_name(column), before_parameter(column)));
    }
    // In groups, since SQLite limits the depth of an expression to 1000.
    constexpr size_t group_size = 50;
    std::string condition = "(1";
    for (size_t term = 0; term < terms.size(); ++term) {
      condition += (term % group_size == 0 ? ") AND (" : " AND ") + terms[term];
    }
    condition += ")";
    if (!layout_.key.empty() || table_.rowid.empty()) return condition;
    return fmt::format("{0} = (SELECT {0} FROM {1} WHERE {2} LIMIT 1)", table_.rowid, name_, condition);
  }

  // An update, or a delete if there is no after-image.
  bool change(const RowChange& row, std::optional<int64_t> rowid) {
    std::string shape = rowid ? "rowid " : "match ";
    shape += row.after == nullptr ? "delete " : "update ";
    std::vector<size_t> assigned;
    for (size_t column = 0; column < width(); ++column) {
      const bool keeps_key = std::ranges::count(layout_.key, column) > 0 && row.after != nullptr &&
                             row.after[column] == row.before[column];
      if (row.after != nullptr && row.after[column].is_sent() && !keeps_key) {
        assigned.push_back(column);
      }
      shape += static_cast<char>('0' + (row.before[column].is_sent() ? 1 : 0) +
                                 (!assigned.empty() && assigned.back() == column ? 2 : 0));
    }
    // Only the key was sent, and it stays.
    if (row.after != nullptr && assigned.empty()) assigned.push_back(layout_.key.front());
    Statement& statement = prepared(shape, [&] {
      const std::string condition =
          rowid ? fmt::format("{} = ?{}", table_.rowid, rowid_parameter()) : match(row.before);
      if (row.after == nullptr) return fmt::format("DELETE FROM {} WHERE {}", name_, condition);
      const auto assign = [&](size_t column) {
        return fmt::format("{} = ?{}", column_name(column), after_parameter(column));
      };
      return fmt::format("UPDATE OR ABORT {} SET {} WHERE {}", name_, join(assigned, ", ", assign),
                         condition);
    });
    for (size_t column = 0; column < width() && !rowid; ++column) {
      if (row.before[column].is_sent()) statement.bind(before_parameter(column), row.before[column]);
    }
    for (const size_t column : assigned) statement.bind(after_parameter(column), row.after[column]);
    if (rowid) statement.bind(rowid_parameter(), *rowid);
    statement.run();
    const int touched = sqlite3_changes(database_.handle());
    if (touched > 1) throw row_count_error(source_.name);
    return touched == 1;
  }

  bool change_one(const RowChange& row) {
    // SQL cannot tell 0.0 from -0.0.
    const auto is_zero = [](const Value& value) {
      return value.form() == Value::Form::real &&
             value.content().substr(value.content().starts_with('-') ? 1 : 0) == "0";
    };
    const bool may_be_mistaken =
        lookup_.empty() && !table_.rowid.empty() && std::any_of(row.before, row.before + width(), is_zero);
    return may_be_mistaken ? change_in_one_pass({&row, 1}) : change(row, std::nullopt);
  }

  bool change_in_one_pass(std::span<const RowChange> rows) {
    std::unordered_multimap<std::string, size_t> wanted;
    for (size_t i = 0; i < rows.size(); ++i) wanted.emplace(exact_image({rows[i].before, width()}), i);
    std::vector<int64_t> rowids(rows.size());
    Statement scan =
        database_.prepare(fmt::format("SELECT {}, {} FROM {}", table_.rowid, column_list(source_), name_));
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
  TableSchema source_;
  Table table_;
  std::string name_;
  // For each column of the source, its position among the target's stored columns.
  std::vector<size_t> positions_;
  TableLayout layout_;
  // Conditions that let SQLite use the key's index or, without a key, some unique index.
  std::vector<std::string> lookup_;
  std::vector<std::vector<std::string>> unique_lookups_;
  std::vector<ForeignKey> foreign_keys_;
  std::map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<TableWriter> open_table_writer(Database& database, const TableSchema& source,
                                               const TableName& destination, Use use) {
  auto table = read_table(database, destination.name);
  if (!table) throw missing_table_error(destination);
  return std::make_unique<SqliteTableWriter>(database, source, std::move(*table), use);
}

}  // namespace tandem::sqlite
