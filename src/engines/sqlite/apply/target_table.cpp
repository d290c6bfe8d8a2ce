#include "engines/sqlite/apply/target_table.h"

#include <algorithm>

#include "connector/table_binder.h"
#include "connector/target.h"

namespace tandem::sqlite {
namespace {

class Binder {
 public:
  Binder(const TableSchema& source, const Table& table)
      : source_(source), table_(table), bound_{source, "main." + identifier(table.name), table.rowid} {}

  TargetTable bind() {
    bind_columns();
    bind_key();
    return std::move(bound_);
  }

 private:
  // The source's column for a position among the target's stored columns.
  std::optional<size_t> source_column(size_t position) const {
    const auto found = std::ranges::find(positions_, position);
    if (found == positions_.end()) return std::nullopt;
    return found - positions_.begin();
  }

  void bind_columns() {
    std::vector<WritableColumn> writable;
    writable.reserve(table_.stored.size());
    for (const size_t column : table_.stored) writable.push_back({table_.columns[column].name});
    positions_ = match_columns(source_, writable, NameMatch::ignoring_case);
    for (size_t number = 0; const Column& wanted : source_.columns) {
      const size_t found = table_.stored[positions_[number++]];
      const Table::Column& column = table_.columns[found];
      // An INTEGER PRIMARY KEY takes only integers, and would turn a NULL into a new rowid.
      const bool becomes_rowid = table_.rowid_column == found && wanted.type != LogicalType::integer &&
                                 !(wanted.is_computed && wanted.native_type == "INTEGER");
      // A rule's result with no type of its own takes the column's.
      const bool may_convert =
          column.affinity != Affinity::none && !(wanted.is_computed && wanted.native_type.empty());
      if (becomes_rowid || (may_convert && column.affinity != affinity_of(wanted.native_type))) {
        throw unfit_column_error(source_.name, wanted,
                                 column.declared_type + (becomes_rowid ? " PRIMARY KEY" : ""));
      }
    }
  }

  std::string lookup_term(size_t column, const std::string& collation) const {
    return fmt::format("{} IS ?{} COLLATE {}", bound_.column_name(column), column + 1, identifier(collation));
  }

  // Lists the unique indexes whose columns the source has as unique keys, with the table's own key first.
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
      bound_.layout.unique_keys.push_back(columns);
      bound_.unique_lookups.push_back(lookup);
    };
    if (table_.rowid_column) add({{.column = table_.rowid_column, .collation = "BINARY"}});
    if (table_.key_index() != nullptr) add(table_.key_index()->terms);
    for (const Table::UniqueIndex& index : table_.unique_indexes) {
      if (index.predicate.empty() && &index != table_.key_index()) add(index.terms);
    }
  }

  void bind_key() {
    bind_unique_keys();
    auto& keys = bound_.layout.unique_keys;
    const std::vector<size_t> own_key = table_.key();
    const bool has_own_key = !own_key.empty() && std::ranges::all_of(own_key, [&](size_t position) {
      return source_column(position).has_value();
    });
    // Not choose_key(): other unique indexes may hold NULLs, and rows are found by whichever values were
    // sent.
    auto key = has_own_key ? keys.begin() : keys.end();
    if (source_.key_is_substitute) {
      key = std::ranges::find_if(
          keys, [&](const auto& columns) { return std::ranges::is_permutation(columns, source_.key); });
    }
    for (const size_t position :
         table_.constrained(has_own_key && key == keys.begin() ? table_.key_index() : nullptr)) {
      if (const auto column = source_column(position)) bound_.layout.constrained.push_back(*column);
    }

    if (key != keys.end()) {
      const auto lookup = bound_.unique_lookups.begin() + (key - keys.begin());
      bound_.layout.key = *key;
      bound_.lookup = *lookup;
      bound_.unique_lookups.erase(lookup);
      keys.erase(key);
    } else if (source_.key_is_substitute) {
      bound_.layout.key = source_.key;
      bound_.layout.key_is_enforced = false;
      for (const size_t column : source_.key) bound_.lookup.push_back(lookup_term(column, "BINARY"));
    } else if (!keys.empty()) {
      bound_.lookup = bound_.unique_lookups.front();
    }
  }

  const TableSchema& source_;
  const Table& table_;
  TargetTable bound_;
  // For each column of the source, its position among the target's stored columns.
  std::vector<size_t> positions_;
};

}  // namespace

TargetTable bind_table(Database& database, const TableSchema& source, const TableName& destination, Use use) {
  const auto table = read_table(database, destination.name);
  if (!table) throw missing_table_error(destination);
  TargetTable bound = Binder(source, *table).bind();
  if (use == Use::share) bound.foreign_keys = read_foreign_keys(database, table->name, source);
  for (const ForeignKey& key : bound.foreign_keys) bound.layout.unchecked.push_back(key.constraint);
  return bound;
}

}  // namespace tandem::sqlite
