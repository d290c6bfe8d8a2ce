#include "apply/conflict_screen.h"

namespace tandem {

void ConflictScreen::screen(const std::vector<RowSet>& sets, Position through) {
  rows_.reset();
  through_ = through;
  for (const RowSet& set : sets) {
    TableWriter& writer = *set.table->writer;
    const std::vector<size_t>& key = writer.layout().key;
    if (key.empty()) continue;
    const size_t width = set.table->spec->source.columns.size();
    std::vector<RowChange> rows = set.rows;
    std::vector<Value> keys(expects_no_row(set.operation) ? rows.size() * width : 0);
    for (size_t row = 0; row * width < keys.size(); ++row) {
      const Value* image = rows[row].before != nullptr ? rows[row].before : rows[row].after;
      for (const size_t column : key) keys[row * width + column] = image[column];
      rows[row] = {.before = &keys[row * width]};
    }
    for (const size_t row : writer.find_unexpected(set.operation, rows)) {
      (rows_ ? *rows_ : rows_.emplace())
          .add(hash_of_values(key, rows[row].before, set.table->name_hash).value_or(0));
    }
  }
  is_on_ = rows_.has_value();
}

bool ConflictScreen::suspects(const OpenTable& table, const Change& change) const {
  if (!rows_) return false;
  const Row image = change.before.empty() ? change.after : change.before;
  const auto hash = hash_of_values(table.writer->layout().key, image.data(), table.name_hash);
  return hash && rows_->contains(*hash);
}

}  // namespace tandem
