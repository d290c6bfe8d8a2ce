#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "connector/table_writer.h"
#include "model/settings/conflict_rule.h"

namespace tandem {

// Why the target will not have one change of a transaction, found only by trying.
struct Objection {
  ConflictKind kind = ConflictKind::rejected;
  std::string why;
  // Its row cannot even be looked up.
  bool is_about_key = false;
  // A rescuer is a handler for conflicts or errors.
  enum class By { target, handler, rescuer } by = By::target;
};
// By the change's place in its transaction.
using Objections = std::map<uint64_t, Objection>;

// Checks the constraints that the target does not. They are judged at the end of the transaction, since the
// source may have deferred them, and logs a cascade after its cause.
class ConstraintChecks {
 public:
  // A row that is being written, as it was and as it becomes; neither for a truncate. `writer` must outlive
  // the next clear().
  void note(TableWriter& writer, Row before, Row after, uint64_t change_number);

  // Whether it is time for narrow(), which forgets what is in order so far, and so bounds the memory.
  bool is_due() const { return waiting_ >= due_at_; }
  // These two need everything that was noted to have been written.
  void narrow();
  Objections finish();
  void clear();

 private:
  struct Waiting {
    std::vector<OwnedRow> values;
    std::vector<uint64_t> change_numbers;
    std::optional<uint64_t> truncated_by;
  };
  static constexpr size_t usual_most_waiting = 20000;

  void note_truncate(TableWriter& writer, uint64_t change_number);
  void note_parent(const Constraint& constraint, Row before, Row after);
  // Of its values. The target is asked about each value once.
  std::vector<size_t> find_violations(TableWriter& writer, size_t constraint, const Waiting& waiting);

  // By a foreign key's name: the values of parents that this transaction has written. Nobody else can remove
  // those meanwhile, so their children need no look-up.
  std::map<std::string, std::unordered_set<std::string>> written_parents_;
  std::map<std::pair<TableWriter*, size_t>, Waiting> by_constraint_;
  size_t waiting_ = 0;
  size_t due_at_ = usual_most_waiting;
};

// The values of `columns` that a change gives up, or takes on. Empty if there are none: the change leaves
// them as they are, or one is NULL or unknown.
OwnedRow values_given_up(const std::vector<size_t>& columns, Row before, Row after);
OwnedRow values_taken_on(const std::vector<size_t>& columns, Row before, Row after);

}  // namespace tandem
