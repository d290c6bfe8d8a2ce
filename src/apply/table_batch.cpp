#include "apply/table_batch.h"

#include <algorithm>
#include <numeric>

namespace tandem {
namespace {

// Close to an index's order for most keys, which is all that locality needs.
bool sorts_before(const Value* a, const Value* b, const std::vector<size_t>& key) {
  for (const size_t column : key) {
    const std::string_view x = a[column].content();
    const std::string_view y = b[column].content();
    if (a[column].form() != b[column].form()) return a[column].form() < b[column].form();
    if (a[column].form() == Value::Form::integer && x.size() != y.size()) return x.size() < y.size();
    if (const int order = x.compare(y); order != 0) return order < 0;
  }
  return false;
}

}  // namespace

size_t TableBatch::SameRow::operator()(const Value* row) const {
  uint64_t hash = 0;
  for (const size_t column : *columns) hash = checksum(row[column].content(), hash);
  return hash;
}

bool TableBatch::SameRow::operator()(const Value* a, const Value* b) const {
  return std::ranges::all_of(*columns, [&](size_t column) { return a[column] == b[column]; });
}

TableBatch::TableBatch(TableWriter& writer, size_t width, Arena& arena)
    : writer_(writer),
      layout_(writer.layout()),
      width_(width),
      arena_(arena),
      identifying_(layout_.key),
      entries_(&arena),
      index_(new_index()) {
  if (identifying_.empty()) {
    identifying_.resize(width);
    std::iota(identifying_.begin(), identifying_.end(), 0);
  }
}

TableBatch::Index TableBatch::new_index() {
  const SameRow same_row{&identifying_};
  Index index(0, same_row, same_row, &arena_);
  return index;
}

void TableBatch::add(Operation operation, Row before, Row after) {
  if (operation == Operation::truncate) {
    flush();
    writer_.truncate();
  } else if (layout_.key.empty()) {
    add_keyless(operation, before, after);
  } else {
    add_keyed(operation, before, after);
  }
}

void TableBatch::add_keyed(Operation operation, Row before, Row after) {
  const bool moves = operation == Operation::update && !index_.key_eq()(before.data(), after.data());
  const auto found = index_.find(operation == Operation::insert ? after.data() : before.data());
  if (found != index_.end() && !moves) {
    Entry& entry = entries_[found->second];
    const bool row_is_gone = entry.net == Net::erased || entry.net == Net::came_and_went;
    if (operation == Operation::insert && row_is_gone) {
      found->second = entries_.size();
      return append(operation, before, after);
    }
    if (operation != Operation::insert && !row_is_gone && can_fold(entry, before, after)) {
      return fold(entry, before, after);
    }
  }
  if (found != index_.end() || (moves && index_.contains(after.data()))) flush();

  append(operation, before, after);
  Entry& entry = entries_.back();
  index_.emplace(operation == Operation::insert ? entry.after : entry.before, entries_.size() - 1);
  if (moves) {
    index_.emplace(entry.after, entries_.size() - 1);
    entry.moves = has_moves_ = true;
  }
}

// Equal rows are interchangeable, so a change may as well be about the one that this batch wrote.
void TableBatch::add_keyless(Operation operation, Row before, Row after) {
  if (operation == Operation::insert) return append(operation, before, after);
  for (; entries_indexed_ < entries_.size(); ++entries_indexed_) {
    if (const Value* row = entries_[entries_indexed_].after) index_.emplace(row, entries_indexed_);
  }
  if (const auto found = index_.find(before.data()); found != index_.end()) {
    const size_t number = found->second;
    if (can_fold(entries_[number], before, after)) {
      index_.erase(found);
      fold(entries_[number], before, after);
      if (!after.empty()) index_.emplace(entries_[number].after, number);
      return;
    }
    flush();
  }
  append(operation, before, after);
}

void TableBatch::append(Operation operation, Row before, Row after) {
  Net net = Net::updated;
  if (operation == Operation::insert) net = Net::inserted;
  if (operation == Operation::erase) net = Net::erased;
  entries_.push_back({keep(before), keep(after), net});
}

bool TableBatch::can_fold(const Entry& entry, Row before, Row after) const {
  if (entry.moves) return false;
  for (size_t column = 0; column < width_; ++column) {
    const bool written = entry.after[column].is_sent();
    const Value& known = written || entry.before == nullptr ? entry.after[column] : entry.before[column];
    if (before[column].is_sent() && known.is_sent() && before[column] != known) return false;
  }
  // An update keeps its first place among the updates, which is too early to take another unique value.
  const auto changes = [&](size_t column) {
    return after[column].is_sent() && after[column] != entry.after[column];
  };
  return entry.net != Net::updated || after.empty() || std::ranges::none_of(layout_.constrained, changes);
}

void TableBatch::fold(Entry& entry, Row before, Row after) {
  for (size_t column = 0; column < width_; ++column) {
    // What is expected of a column that nothing has written yet is expected of the original row.
    if (entry.before != nullptr && !entry.after[column].is_sent() && !entry.before[column].is_sent()) {
      entry.before[column] = keep(before[column]);
    }
    if (!after.empty() && after[column].is_sent() && after[column] != entry.after[column]) {
      entry.after[column] = keep(after[column]);
    }
  }
  if (!after.empty()) return;
  if (entry.net == Net::inserted) entry.before = entry.after;
  entry.net = entry.net == Net::inserted ? Net::came_and_went : Net::erased;
  entry.after = nullptr;
}

Value* TableBatch::keep(Row row) {
  if (row.empty()) return nullptr;
  size_t content_bytes = 0;
  for (const Value& value : row) content_bytes += value.content().size();
  auto* values = static_cast<Value*>(arena_.allocate(width_ * sizeof(Value) + content_bytes, alignof(Value)));
  char* content = static_cast<char*>(static_cast<void*>(values + width_));
  for (size_t column = 0; column < width_; ++column) {
    const size_t size = row[column].content().copy(content, row[column].content().size());
    std::construct_at(values + column, row[column].form(), std::string_view(content, size));
    content += size;
  }
  return values;
}

bool TableBatch::has_inserts() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.net == Net::inserted; });
}

void TableBatch::flush() {
  if (entries_.empty()) return;
  write(Net::erased, SetOperation::erase);
  if (!layout_.key.empty()) write(Net::came_and_went, SetOperation::expect_absent);
  write(Net::updated, SetOperation::update);
  write(Net::inserted, SetOperation::insert);
  entries_.clear();
  index_ = new_index();
  entries_indexed_ = 0;
  has_moves_ = false;
}

void TableBatch::write(Net net, SetOperation operation) {
  std::vector<RowChange> rows;
  for (const Entry& entry : entries_) {
    if (entry.net == net) rows.push_back({entry.before, entry.after});
  }
  if (rows.empty()) return;
  const bool order_matters =
      net == Net::inserted || (net == Net::updated && (has_moves_ || !layout_.constrained.empty()));
  if (!order_matters && !layout_.key.empty()) {
    std::ranges::sort(rows, [&](const RowChange& a, const RowChange& b) {
      return sorts_before(a.before, b.before, layout_.key);
    });
  }
  writer_.write_set(operation, rows);
}

}  // namespace tandem
