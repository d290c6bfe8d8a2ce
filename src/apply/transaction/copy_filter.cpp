#include "apply/transaction/copy_filter.h"

#include "base/text.h"

namespace tandem {

bool CopyFilter::is_news(const TransactionHeader& transaction, Position copied_at) const {
  if (transaction.position <= copied_at) return false;
  if (transaction.merged_after && *transaction.merged_after < copied_at) {
    throw operator_error(
        fmt::format("the table stands at position {}, in the middle of what the capture read as one "
                    "transaction",
                    copied_at.to_string()));
  }
  return true;
}

bool CopyFilter::is_news(const TransactionHeader& transaction, const Value& key) const {
  const auto number = parse_integer<int64_t>(key.content());
  TANDEM_ASSERT(number.has_value());
  return is_news(transaction, copy_.position_of_key(*number));
}

std::optional<Change> CopyFilter::pass(const TransactionHeader& transaction, const Change& change) {
  if (transaction.position <= copy_.position) return std::nullopt;
  if (is_news(transaction, newest_)) return change;

  const auto key = change.table().integer_key();
  if (!key || change.operation == Operation::truncate) {
    throw NeedsNewCopy(copy_.name, "it was truncated or given another key between two parts of its copy");
  }
  const bool old_is_news = is_news(transaction, (change.before.empty() ? change.after : change.before)[*key]);
  const bool new_is_news = is_news(transaction, (change.after.empty() ? change.before : change.after)[*key]);
  if (old_is_news == new_is_news) return old_is_news ? std::optional(change) : std::nullopt;
  if (old_is_news) return Change{Operation::erase, change.schema, change.before, {}};

  whole_row_.assign(change.after.begin(), change.after.end());
  for (size_t column = 0; column < whole_row_.size(); ++column) {
    if (!whole_row_[column].is_sent()) whole_row_[column] = change.before[column];
    if (!whole_row_[column].is_sent()) {
      throw NeedsNewCopy(copy_.name, "a row with a large value moved between two parts of its copy");
    }
  }
  return Change{Operation::insert, change.schema, {}, whole_row_};
}

}  // namespace tandem
