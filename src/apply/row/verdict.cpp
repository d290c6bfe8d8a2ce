// Sites see conflicting changes in different orders and must still end with the same row, so the decision
// depends only on the policy, the change, the row and their versions. Each column group is decided on its
// own. Additive columns take the change's delta even when the change loses, but not if the row has since been
// deleted and inserted again (another "life", told by Version::born_us).

#include "apply/row/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/value_math.h"

namespace tandem {
namespace {

using Action = Verdict::Action;
using Columns = std::vector<size_t>;

bool has(const Columns& columns, size_t column) { return std::ranges::count(columns, column) > 0; }

class Judge {
 public:
  Judge(const TableSchema& table, const Policy& policy, const Situation& situation)
      : table_(table),
        policy_(policy),
        now_(situation),
        is_unversioned_in_loop_(now_.is_versioned && now_.is_in_loop && !now_.is_stamped),
        is_newer_(!now_.stored || (!is_unversioned_in_loop_ && !now_.version.is_older_than(*now_.stored))),
        is_same_life_(!now_.is_stamped || now_.version.born_us == now_.stored.value_or(Version()).born_us) {}

  Verdict decide() {
    if (now_.operation == Operation::erase) {
      decide_delete();
    } else if (now_.found.empty()) {
      decide_new_row();
    } else {
      decide_merge();
    }
    if (has_failed_) verdict_.action = Action::fail;
    if (is_unversioned_in_loop_) verdict_.stores_version = false;
    return std::move(verdict_);
  }

 private:
  bool is_insert() const { return now_.operation == Operation::insert; }

  bool differs(size_t column) const {
    const Value& expected = (is_insert() ? now_.incoming : now_.expected)[column];
    if (!expected.is_sent() || has(policy_.ignored, column) || has(table_.key, column)) return false;
    if (!has(now_.widened, column)) return expected != now_.found[column];
    return std::is_neq(compare_values(LogicalType::decimal, expected, now_.found[column]));
  }

  bool changes(size_t column) const {
    return now_.incoming[column].is_sent() && (is_insert() || now_.incoming[column] != now_.expected[column]);
  }

  template <typename Test>
  bool any(const Columns& columns, Test test) const {
    return std::ranges::any_of(columns, [&](size_t column) { return (this->*test)(column); });
  }

  std::string describe_differences() const {
    std::vector<std::string> differences;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      if (!differs(column)) continue;
      differences.push_back(fmt::format("{} is {} where {} was expected", table_.columns[column].name,
                                        now_.found[column].describe(), now_.expected[column].describe()));
    }
    return differences.empty() ? "the row was written later on the target"
                               : "the row differs on the target: " + join(differences, ", ");
  }

  void note(ConflictKind kind, Method method) {
    if (method == Method::error) has_failed_ = true;
    if (verdict_.kind && method != Method::error) return;
    verdict_.kind = kind;
    verdict_.method = method;
    if (!now_.found.empty()) {
      verdict_.why = is_insert() ? "the target already has a row with this key" : describe_differences();
    } else {
      verdict_.why = now_.stored && now_.stored->deleted ? "the row was deleted on the target"
                                                         : "the row is missing on the target";
    }
  }

  void fail(ConflictKind kind, const std::string& because) {
    note(kind, Method::error);
    verdict_.why += ", and " + because;
  }

  bool has_priority(const std::vector<std::string>& sites) const {
    const auto rank = [&](const std::string& site) { return std::ranges::find(sites, site) - sites.begin(); };
    const std::string& holder = now_.stored ? now_.stored->site : now_.site;
    if (rank(now_.version.site) != rank(holder)) return rank(now_.version.site) < rank(holder);
    return is_newer_;
  }

  bool has_extreme(const Policy::Choice& choice, const Columns& columns, bool in_conflict) const {
    const bool deletes = now_.operation == Operation::erase;
    const Value& offered = (deletes ? now_.expected : now_.incoming)[choice.column];
    const OwnedRow& rival = now_.found.empty() ? now_.expected : now_.found;
    if (rival.empty()) return true;
    const Value& held = rival[choice.column];
    const auto order = compare_values(table_.columns[choice.column].type, offered, held);
    if (std::is_neq(order)) {
      if (!in_conflict || now_.found.empty() || held.is_null()) return true;
      return !offered.is_null() && std::is_gt(order) == (choice.method == Method::maximum);
    }
    if (now_.is_versioned && (now_.is_stamped || in_conflict)) return is_newer_;
    if (!in_conflict || now_.found.empty() || deletes) return !in_conflict || !deletes;
    for (const size_t column : columns) {
      if (has(policy_.ignored, column) || !now_.incoming[column].is_sent()) continue;
      const auto tie = compare_values(LogicalType::other, now_.incoming[column], now_.found[column]);
      if (std::is_neq(tie)) return std::is_gt(tie);
    }
    return true;
  }

  bool settle_without_version(ConflictKind kind) {
    constexpr std::string_view lack = "the change has no version, as when it is made with triggers off";
    if (!now_.stored && !policy_.one_off) {
      fail(kind, std::string(lack));
    } else {
      verdict_.why += fmt::format(", and {}", lack);
    }
    verdict_.target_lost = !now_.stored && policy_.one_off == Method::overwrite;
    verdict_.change_lost = !verdict_.target_lost;
    return verdict_.target_lost;
  }

  // Whether the change gets `columns`. Notes the conflict, if there is one.
  bool wins(ConflictKind kind, const Policy::Choice& choice, const Columns& columns, bool in_conflict) {
    bool won = !in_conflict || choice.method == Method::overwrite;
    if (choice.method == Method::latest) won = is_newer_ || (!now_.is_stamped && !in_conflict);
    if (choice.method == Method::priority && in_conflict) won = has_priority(choice.priority);
    if (compares_column(choice.method)) won = has_extreme(choice, columns, in_conflict);
    if (in_conflict || !won) {
      note(kind, choice.method);
      (won ? verdict_.target_lost : verdict_.change_lost) = true;
      if (is_unversioned_in_loop_ && choice.method == Method::latest) return settle_without_version(kind);
    }
    return won;
  }

  // Each additive column keeps the target's value, and gains the change's delta.
  void add_deltas(ConflictKind kind) {
    for (const size_t column : policy_.additive) {
      const Value from = is_insert() ? Value::null() : now_.expected[column];
      const Value to = now_.incoming.empty() ? Value::null() : now_.incoming[column];
      if (from == to) continue;
      std::optional<OwnedRow> sum = OwnedRow({&to, 1});
      if (from != now_.found[column]) {
        sum = from.is_sent() ? add_difference(now_.found[column], from, to) : std::nullopt;
        note(kind, Method::additive);
      }
      if (sum) {
        verdict_.sums.emplace_back(column, std::move(*sum));
      } else {
        fail(kind, fmt::format("the values of {} cannot be added up", table_.columns[column].name));
      }
    }
  }

  void decide_delete() {
    if (now_.found.empty()) {
      const Method method = policy_.for_kind(ConflictKind::delete_missing).method;
      if (!now_.is_bare_tombstone) note(ConflictKind::delete_missing, method);
      verdict_.stores_version = is_newer_;
      return;
    }
    constexpr ConflictKind kind = ConflictKind::delete_differs;
    // An engine may log an update as a delete and an insert. The row's counters must survive that delete.
    const bool is_half_an_update = now_.is_stamped && !now_.version.deleted && is_same_life_;
    bool in_conflict = now_.is_bare_tombstone;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      in_conflict = in_conflict || (differs(column) && !(is_half_an_update && has(policy_.additive, column)));
    }
    verdict_.stores_version = wins(kind, policy_.for_kind(kind), {}, in_conflict);
    if (is_half_an_update) add_deltas(kind);
    if (verdict_.stores_version) {
      verdict_.action = Action::erase;
    } else if (!verdict_.sums.empty()) {
      verdict_.action = Action::update;
    }
  }

  void decide_new_row() {
    const ConflictKind kind = is_insert() ? ConflictKind::insert_exists : ConflictKind::update_missing;
    if (!wins(kind, policy_.for_kind(kind), {}, !is_insert())) return;
    verdict_.action = Action::insert;
    verdict_.stores_version = true;
    for (size_t column = 0; column < table_.columns.size(); ++column) {
      verdict_.taken.push_back(column);
      if (now_.incoming[column].is_sent()) continue;
      return fail(kind, fmt::format("the change lacks the value of {}; before_image = \"all\" would carry it",
                                    table_.columns[column].name));
    }
  }

  // Returns whether the change won this column group.
  bool merge_group(ConflictKind kind, const Policy::Choice& choice, const Columns& columns) {
    // Changes to different groups do not conflict, so skip a group that this change leaves alone.
    const bool is_left_alone = !policy_.groups.empty() && !any(columns, &Judge::changes);
    if (is_left_alone && choice.method != Method::latest) return false;
    if (!wins(kind, choice, columns, is_insert() || any(columns, &Judge::differs))) return false;
    for (const size_t column : columns) {
      const bool is_local = has(policy_.ignored, column) && !changes(column);
      if (now_.incoming[column].is_sent() && !is_local) verdict_.taken.push_back(column);
    }
    return true;
  }

  void decide_merge() {
    const ConflictKind kind = is_insert() ? ConflictKind::insert_exists : ConflictKind::update_differs;
    const bool got_row = merge_group(kind, policy_.for_kind(kind), policy_.rest);
    verdict_.stores_version = got_row;
    for (const Policy::Group& group : policy_.groups) {
      if (merge_group(kind, group.choice, group.columns) && is_newer_) verdict_.stores_version = true;
    }
    if (is_same_life_) {
      add_deltas(kind);
    } else if (verdict_.stores_version) {
      std::ranges::copy(policy_.additive, std::back_inserter(verdict_.taken));
    }
    if (!verdict_.taken.empty() || !verdict_.sums.empty()) verdict_.action = Action::update;
  }

  const TableSchema& table_;
  const Policy& policy_;
  const Situation& now_;
  bool is_unversioned_in_loop_;
  // An equal version counts as newer, since this same transaction wrote it.
  bool is_newer_;
  bool is_same_life_;
  bool has_failed_ = false;
  Verdict verdict_;
};

}  // namespace

Verdict decide(const TableSchema& table, const Policy& policy, const Situation& situation) {
  return Judge(table, policy, situation).decide();
}

}  // namespace tandem
