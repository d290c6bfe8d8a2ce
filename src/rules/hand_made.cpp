#include "rules/hand_made.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace tandem {

HandMadeChange::HandMadeChange(std::string_view json, const Manifest& manifest)
    : tree_(Tree::parse_json(json)) {
  const auto table = std::ranges::find_if(
      manifest.tables, [&](const CapturedTable& one) { return draft_.is_for(one.stored_schema().name); });
  if (table == manifest.tables.end()) {
    throw Error(ErrorKind::rejected,
                fmt::format("its table, \"{}\", is not one that is captured", draft_.table()));
  }
  schema_ = std::make_shared<const TableSchema>(table->stored_schema());
  change_ = draft_.change_for(schema_, nullptr);
  after_.assign(change_.after.begin(), change_.after.end());
  for (size_t column = 0; column < schema_->columns.size(); ++column) {
    const std::string& name = schema_->columns[column].name;
    if (change_.operation == Operation::insert && !after_[column].is_sent()) after_[column] = Value::null();
    const bool is_in_key = std::ranges::count(schema_->key, column) > 0;
    for (const Row row : {change_.before, Row(after_)}) {
      if (is_in_key && !row.empty() && row[column].is_null()) {
        throw Error(ErrorKind::rejected, fmt::format("\"{}\" is in the key, and has no value", name));
      }
    }
    if (schema_->key.empty() && !change_.before.empty() && !change_.before[column].is_sent()) {
      throw Error(ErrorKind::rejected,
                  fmt::format("its table has no key, so it needs the old value of \"{}\"", name));
    }
  }
  change_.after = after_;
}

}  // namespace tandem
