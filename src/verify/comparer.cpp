#include "verify/comparer.h"

#include <utility>

namespace tandem {

void Comparer::compare_next_part(const TablePair& table, TableReport& report) {
  RowSelection part = settings_.rows;
  if (report.next_key) part.from = report.next_key;
  std::optional<int64_t> end;
  Viewer& source = *hash_diff_.viewers().source;
  if (table.schema().integer_key() && source.estimate_rows(table.schema()) > settings_.part_rows) {
    end = source.key_after(table.schema(), part.from, settings_.part_rows);
    if (part.before && end >= part.before) end.reset();
    if (end) part.before = end;
  }
  TableReport next = report;
  std::vector<Suspect> suspects;
  const auto settle_all = [&] {
    if (suspects.empty()) return;
    settle({{{hash_diff_.viewers(), table, part}, std::exchange(suspects, {}), &next}}, aligner_,
           settings_.settle, clock_, stop_);
  };
  const uint64_t rows = hash_diff_.find_suspects(table, part, [&](Suspect suspect) {
    suspects.push_back(std::move(suspect));
    if (suspects.size() >= most_suspects_of(table)) settle_all();
  });
  settle_all();
  next.rows += rows;
  next.next_key = end;
  next.is_finished = !end;
  report = std::move(next);
}

}  // namespace tandem
