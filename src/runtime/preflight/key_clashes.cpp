#include "runtime/preflight/key_clashes.h"

#include <fmt/format.h>

#include "base/bytes.h"
#include "base/text.h"
#include "base/units.h"
#include "cross_engine/crossing.h"

namespace tandem {

std::optional<KeyClashes> KeyClashes::of(LooseKey key, const TableSchema& table,
                                         const std::string& scratch_directory) {
  std::vector<size_t> columns;
  bool folds = false;
  for (const LooseKey::Part& part : key.parts) {
    const auto column = find_like_column(table, part.column);
    if (!column) return std::nullopt;
    columns.push_back(*column);
    folds = folds || part.fold;
  }
  if (!folds) return std::nullopt;
  return KeyClashes(std::move(key), std::move(columns), scratch_directory);
}

KeyClashes::KeyClashes(LooseKey key, std::vector<size_t> columns, const std::string& scratch_directory)
    : key_(std::move(key)),
      columns_(std::move(columns)),
      pending_(columns_.size()),
      seen_(local_file_system(), scratch_directory) {}

void KeyClashes::add(Row row) {
  for (size_t part = 0; part < columns_.size(); ++part) {
    const Value& value = row[columns_[part]];
    const bool is_no_text =
        value.content().find('\0') != std::string_view::npos || !is_valid_utf8(value.content());
    if (value.is_null() || (key_.parts[part].fold && is_no_text)) return;
  }
  for (size_t part = 0; part < columns_.size(); ++part) {
    pending_bytes_ += pending_[part].emplace_back(row[columns_[part]].content()).size();
  }
  constexpr size_t most_rows = 500;
  if (pending_.front().size() == most_rows || pending_bytes_ > 256 * kibibyte) settle();
}

void KeyClashes::settle() {
  const size_t rows = pending_.front().size();
  if (rows == 0) return;
  std::vector<std::string> folded(rows);
  for (size_t part = 0; part < columns_.size(); ++part) {
    const auto& fold = key_.parts[part].fold;
    const std::vector<std::string> texts = fold ? fold(pending_[part]) : pending_[part];
    for (size_t row = 0; row < rows; ++row) put_string(folded[row], texts.at(row));
  }
  for (size_t row = 0; row < rows; ++row) {
    const std::string shown = join(pending_, ", ", [&](const std::vector<std::string>& texts) {
      return Value(Value::Form::text, texts[row]).describe();
    });
    if (const auto earlier = seen_.get(folded[row]); !earlier) {
      seen_.put(folded[row], shown);
    } else if (clashes_++ == 0) {
      first_clash_ = fmt::format("({}) and ({})", *earlier, shown);
    }
  }
  for (std::vector<std::string>& texts : pending_) texts.clear();
  pending_bytes_ = 0;
}

void KeyClashes::report(const TableName& table, Diagnostics& diagnostics) {
  settle();
  if (clashes_ == 0) return;
  diagnostics.problem(
      fmt::format(
          "the target's unique key on ({}) of {} takes {} for the same{}",
          join(key_.parts, ", ", [](const LooseKey::Part& part) { return part.column; }), table.to_string(),
          first_clash_,
          clashes_ == 1 ? "" : fmt::format(", and likewise in {}", counted(clashes_ - 1, "more row"))),
      "give the target's column a collation that compares bytes, or tell the values apart with `set` in a "
      "map");
}

}  // namespace tandem
