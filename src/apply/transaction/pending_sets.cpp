#include "apply/transaction/pending_sets.h"

#include <algorithm>

namespace tandem {

bool PendingSets::has_updates() const {
  return std::ranges::any_of(tables_, [](const TableBinding* table) { return table->batch->has_updates(); });
}

void PendingSets::flush() {
  // Tables with inserts go first, since a bulk load may wait for all that was sent before it. The last
  // statements can then run on the target while the next part is folded.
  std::ranges::stable_partition(tables_,
                                [](const TableBinding* table) { return table->batch->has_inserts(); });
  // A function that reads other tables must find their rows written.
  std::ranges::stable_partition(
      tables_, [](const TableBinding* table) { return !table->writer->layout().may_read_tables; });
  for (TableBinding* table : tables_) table->batch->flush();
  clear();
}

void PendingSets::clear() {
  for (TableBinding* table : tables_) table->batch.reset();
  tables_.clear();
  arena_.clear();
}

}  // namespace tandem
