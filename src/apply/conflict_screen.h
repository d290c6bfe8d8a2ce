#pragma once

#include <optional>

#include "apply/parallel/write_set.h"
#include "model/position.h"

namespace tandem {

// Finds the rows of a stretch of the trail that will conflict, with a few queries. Only their changes then go
// row by row, where bisecting would take several rollbacks for each conflict.
class ConflictScreen {
 public:
  // After a batch has failed.
  void switch_on() { is_on_ = true; }
  void switch_off() { *this = {}; }
  bool is_due(Position position) const { return is_on_ && !covers(position); }
  // Whether the transactions just after `position` have been screened.
  bool covers(Position position) const { return position < through_; }
  Position through() const { return through_; }

  // `sets` are the folded changes up to `through`, none of them written. It switches off if none conflicts.
  void screen(const std::vector<RowSet>& sets, Position through);
  // `change` is from Router::complete().
  bool suspects(const OpenTable& table, const Change& change) const;

 private:
  bool is_on_ = false;
  Position through_;
  std::optional<WriteSet> rows_;
};

}  // namespace tandem
