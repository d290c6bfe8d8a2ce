#include "oracle.h"

#include <algorithm>

namespace tandem::simulation {
namespace {

bool is_in_subset(std::string_view value) { return value < "n"; }

int64_t key_in(const OwnedRow& image) { return memory::key_of(image.view().data()); }
// Where there are conflicts, tables have one column and old rows are whole.
memory::Cells cells_in(const OwnedRow& image) { return {{"v", std::string(image[1].content())}}; }

// A change meets two kinds of conflict: its row is not as on the source, or its new key is another row's.
struct Obstacles {
  Obstacles(const memory::Table& table, const Commit::Step& step) {
    if (step.before.empty()) {
      row_differs = !step.after.empty() && table.rows.contains(key_in(step.after));
      return;
    }
    const auto found = table.rows.find(key_in(step.before));
    row_differs = found == table.rows.end() || found->second != cells_in(step.before);
    key_is_taken = !step.after.empty() && key_in(step.after) != key_in(step.before) &&
                   table.rows.contains(key_in(step.after));
  }

  bool any() const { return row_differs || key_is_taken; }

  bool row_differs = false;
  bool key_is_taken = false;
};

void force(memory::Table& table, const Commit::Step& step) {
  if (step.operation == Operation::truncate) table.rows.clear();
  if (!step.before.empty()) table.rows.erase(key_in(step.before));
  if (!step.after.empty()) table.rows[key_in(step.after)] = cells_in(step.after);
}

uint64_t count_records(const TargetDatabase::State& state, const std::string& kind) {
  return std::ranges::count_if(state.records,
                               [&](const auto& record) { return std::get<0>(record.first) == kind; });
}

}  // namespace

std::string Oracle::judge(const TargetDatabase::State& next) {
  const auto end = source_.after(next.position.value());
  for (auto commit = source_.after(std::max(judged_, source_.last_snapshot)); commit < end; ++commit) {
    for (const Commit::Step& step : commit->steps) count(step);
    if (model_) scenario_.conflicts == Scenario::Conflicts::park ? apply_or_park(*commit) : resolve(*commit);
  }
  judged_ = *next.position;
  if (!are_right(next.tables, judged_)) return "the target's rows are not those of its position";
  if (count_records(next, "parked") != parked_) return "the error queue is not that of the target's position";
  if (count_records(next, "conflict") != conflicts_)
    return "the conflict log is not that of the target's position";
  return {};
}

bool Oracle::are_right(const Tables& on_target, Position position) const {
  if (model_) return on_target == *model_;
  if (!scenario_.has_rules) return on_target == source_.tables_at(position);
  Tables expected;
  for (auto& [name, table] : through_rules(source_.tables_at(position))) {
    expected[name_on_target(name)] = std::move(table);
  }
  return on_target == expected;
}

void Oracle::note_stray_write(const Tables& on_target, const std::string& table, int64_t key) {
  model_ = on_target;
  strayed_.emplace(table, key);
}

Tables Oracle::through_rules(Tables tables) const {
  if (!scenario_.has_rules) return tables;
  std::erase_if(tables.at("one").rows, [](const auto& row) { return !is_in_subset(row.second.at("v")); });
  memory::Table& mapped = tables.at("two");
  mapped.rename_column("v", "w");
  mapped.columns.insert(mapped.columns.begin() + 1, "loud");
  for (auto& [key, cells] : mapped.rows) {
    for (char& letter : cells["loud"] = cells.at("w")) letter = static_cast<char>(letter - 'a' + 'A');
  }
  return tables;
}

std::string Oracle::name_on_target(const std::string& table) const {
  return scenario_.has_rules && table == "two" ? "second" : table;
}

void Oracle::count(const Commit::Step& step) {
  if (step.operation == Operation::ddl) {
    const Alteration alteration = SchemaChange::of(step.change()).alterations.front();
    const char* of_column = alteration.after ? "columns renamed" : "columns dropped";
    if (!alteration.before) of_column = "columns added";
    ++tally[alteration.kind() == ObjectKind::table ? "tables created" : of_column];
    if (scenario_.has_rules) ++tally["schema changes under rules"];
  } else if (scenario_.has_rules && step.schema->name.name == "two") {
    ++tally["changes mapped"];
  } else if (scenario_.has_rules && step.operation == Operation::update) {
    const bool is_in = is_in_subset(step.after[1].content());
    if (is_in != is_in_subset(step.before[1].content()))
      ++tally[is_in ? "moves into a subset" : "moves out of a subset"];
  }
}

void Oracle::resolve(const Commit& commit) {
  const bool overwrites = scenario_.conflicts == Scenario::Conflicts::overwrite;
  for (const Commit::Step& step : commit.steps) {
    const std::string& name = step.schema->name.name;
    memory::Table& table = model_->at(name);
    const Obstacles obstacles(table, step);
    if (overwrites || !obstacles.any()) force(table, step);
    if (!obstacles.any()) continue;
    conflicts_ += overwrites && obstacles.row_differs && obstacles.key_is_taken ? 2 : 1;
    ++tally[overwrites ? "conflicts overwritten" : "conflicts discarded"];
    for (const OwnedRow* image : {&step.before, &step.after}) {
      if (!overwrites && !image->empty()) strayed_.emplace(name, key_in(*image));
    }
  }
}

// A transaction is parked whole, for a conflict of its own or because it touches a row of a parked one.
void Oracle::apply_or_park(const Commit& commit) {
  Tables result = *model_;
  std::set<RowName> touched;
  bool has_conflict = false;
  for (const Commit::Step& step : commit.steps) {
    const std::string& name = step.schema->name.name;
    has_conflict = has_conflict || Obstacles(result.at(name), step).any();
    force(result.at(name), step);
    for (const OwnedRow* image : {&step.before, &step.after}) {
      if (!image->empty()) touched.emplace(name, key_in(*image));
    }
  }
  const bool must_wait =
      std::ranges::any_of(touched, [&](const RowName& row) { return held_.contains(row); });
  if (must_wait || has_conflict) {
    held_.merge(touched);
    ++parked_;
    ++tally[must_wait ? "transactions parked behind another" : "transactions parked for a conflict"];
    return;
  }
  model_ = std::move(result);
  if (parked_ > 0) ++tally["transactions applied past a parked one"];
}

}  // namespace tandem::simulation
