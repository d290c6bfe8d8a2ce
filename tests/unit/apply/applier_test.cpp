// The row-by-row path is the oracle for the set-based one, on a real SQLite target.
#include "apply/applier.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <list>
#include <set>

#include "apply/row/conflict.h"
#include "engines/sqlite/apply/target.h"
#include "engines/sqlite/client/database.h"
#include "scheduler.h"
#include "support.h"
#include "trail/trail_writer.h"

namespace tandem {
namespace {

using Cells = std::array<int, 3>;

enum class Shape { keyed, second_unique_index, substitute_key, keyless };

int small() { return *rc::gen::resize(100, rc::gen::inRange(0, 6)); }

std::vector<Value> values_of(const Cells& cells) {
  static const std::array<std::string, 6> digits = {"0", "1", "2", "3", "4", "5"};
  std::vector<Value> values;
  for (const int cell : cells) values.push_back(integer(digits.at(cell)));
  return values;
}

// Makes changes that a source with this table could make, logged as PostgreSQL would log them.
struct SourceModel {
  SourceModel(Shape shape, bool full_images)
      : shape(shape), full_images(full_images || shape >= Shape::substitute_key) {
    TableSchema table{1, {"main", "t"}, {{"id", LogicalType::integer}, {"u"}, {"large"}}, {0}};
    if (shape == Shape::keyless) table.key.clear();
    table.key_is_substitute = shape == Shape::substitute_key;
    table.before_image = this->full_images ? BeforeImage::all : BeforeImage::key;
    schema = std::make_shared<const TableSchema>(table);
  }

  bool allows(const Cells& row, const Cells* except) const {
    return std::ranges::none_of(rows, [&](const Cells& other) {
      const bool collides = other[0] == row[0] || (shape == Shape::second_unique_index && other[1] == row[1]);
      return shape != Shape::keyless && &other != except && collides;
    });
  }

  void change(ChangeSink& sink) {
    const int choice = *rc::gen::resize(100, rc::gen::inRange(0, 100));
    if (choice == 99) {
      rows.clear();
      return sink.add({Operation::truncate, &schema});
    }
    if (rows.empty() || choice < 35) {
      const Cells row = {small(), small(), small()};
      if (!allows(row, nullptr)) return;
      rows.push_back(row);
      return sink.add({Operation::insert, &schema, {}, values_of(row)});
    }
    const auto row = std::next(rows.begin(), small() % static_cast<int>(rows.size()));
    std::vector<Value> before = values_of(*row);
    if (!full_images) before[1] = before[2] = Value();
    if (choice < 55) {
      rows.erase(row);
      return sink.add({Operation::erase, &schema, before, {}});
    }
    Cells changed = *row;
    changed.at(small() % 3) = small();
    if (!allows(changed, &*row)) return;
    std::vector<Value> after = values_of(changed);
    if (changed[2] == (*row)[2]) after[2] = Value();
    if (!full_images && changed[0] == (*row)[0]) before.clear();
    *row = changed;
    sink.add({Operation::update, &schema, before, after});
  }

  Shape shape;
  bool full_images;
  SharedSchema schema;
  std::list<Cells> rows;
};

struct Outcome {
  std::vector<std::string> rows;
  uint64_t position = 0;
  uint64_t conflict_at = 0;
  int64_t target_transactions = 0;
  // The positions of the parked transactions, and of the resolved conflicts.
  std::vector<uint64_t> parked;
  std::vector<uint64_t> resolved;
  // The positions of the inserts that lost to another row's unique value.
  std::set<uint64_t> inserts_without_room;
  size_t commits_of_workers = 0;
};

std::vector<std::string> lines_of(const std::list<Cells>& rows) {
  std::vector<std::string> lines;
  for (const Cells& row : rows) lines.push_back(fmt::format("{},{},{}", row[0], row[1], row[2]));
  std::ranges::sort(lines);
  return lines;
}

struct Handling {
  std::vector<ConflictRule> rules;
  bool parks = false;
  size_t most_workers = 1;
};

// SQLite has one writer at a time, so a worker that is overtaken times out. The sets are still divided into
// early and late as if they were written side by side.
class SharedSqlite : public Target, public ConcurrentTransactions, public TransactionControl {
 public:
  struct Shared {
    simulation::Scheduler& scheduler;
    bool is_locked = false;
    size_t commits_of_workers = 0;
  };

  SharedSqlite(const DatabaseUrl& url, const FencingToken& fencing_token, Shared& shared)
      : inner_(sqlite::open_target(url, "test", {})), fencing_token_(fencing_token), shared_(shared) {
    borrow_from(*inner_);
    offer(*this);
  }

  size_t spare_connections() override { return 100; }
  void begin(const FencingToken& fencing_token) override { inner_->transaction().begin(fencing_token); }

  void begin_unfenced(Duration lock_timeout) override {
    if (!shared_.scheduler.wait_until([&] { return !shared_.is_locked; }, lock_timeout))
      throw Error(ErrorKind::transient, "locked", {}, ErrorDetail::contention);
    shared_.is_locked = holds_lock_ = true;
    begin(fencing_token_);
  }

  void await_writes() override { shared_.scheduler.sleep(100ms, {}); }
  void fence(const FencingToken& /*fencing_token*/, Position expected) override {
    EXPECT_EQ(progress().read_position().value_or(Position()), expected);
  }

  void commit() override {
    inner_->transaction().commit();
    shared_.commits_of_workers += holds_lock_ ? 1 : 0;
    unlock();
  }

  void rollback() override {
    inner_->transaction().rollback();
    unlock();
  }

 private:
  void unlock() {
    if (std::exchange(holds_lock_, false)) shared_.is_locked = false;
  }

  std::unique_ptr<Target> inner_;
  const FencingToken& fencing_token_;
  Shared& shared_;
  bool holds_lock_ = false;
};

Outcome apply_all(const Trail& trail, const SourceModel& model, const std::string& preparation,
                  bool row_by_row, uint64_t part_bytes, const Handling& handling = {}) {
  const ScratchFolder folder;
  const DatabaseUrl url = DatabaseUrl::parse("sqlite:target.db", folder.path);
  sqlite::Database database(sqlite::path_of(url), sqlite::Database::Mode::create, {});
  database.execute(fmt::format("CREATE TABLE t (id {}, u {}, large); {}",
                               model.shape >= Shape::substitute_key ? "" : "NOT NULL PRIMARY KEY",
                               model.shape == Shape::second_unique_index ? "UNIQUE" : "", preparation));
  simulation::Dice dice(0);
  simulation::Scheduler scheduler(dice);
  SharedSqlite::Shared shared{scheduler};
  FencingToken fencing_token;
  const auto connect = [&](const std::stop_token&) {
    return std::make_unique<SharedSqlite>(url, fencing_token, shared);
  };
  const auto target = connect({});
  fencing_token.epoch = target->progress().take_over("origin", 1);
  Applier applier(*target, fencing_token, trail, {0},
                  {.writes = {.destinations = {{{.table_id = 1, .placement = {model.schema->name}},
                                                model.schema->name,
                                                false,
                                                handling.rules}},
                              .origins = {"origin"},
                              .part_bytes = part_bytes,
                              .workers = {connect, handling.most_workers}},
                   .parking = ParkingSettings{"test", handling.parks, false, gibibyte},
                   .record_progress =
                       [&](Position position) {
                         target->progress().write_position(position);
                         // A slow target gets small batches. Meanwhile the workers connect.
                         scheduler.sleep(1s, {});
                       },
                   .row_by_row = row_by_row},
                  scheduler, {});
  Outcome outcome;
  try {
    while (applier.apply_next()) {
    }
  } catch (const Conflict& conflict) {
    outcome.conflict_at = conflict.position().ordinal;
  }
  outcome.commits_of_workers = shared.commits_of_workers;
  outcome.position = applier.position().ordinal;
  outcome.rows = database.first_column("SELECT format('%d,%d,%d', id, u, large) FROM t ORDER BY 1");
  outcome.target_transactions = database.number("SELECT writes FROM _tandem_progress");
  for (const ParkedTransaction& parked : ErrorQueue(*target, "test").list()) {
    outcome.parked.push_back(parked.header.position.ordinal);
  }
  for (const ConflictReport& report : ConflictLog::read(*target, "test")) {
    outcome.resolved.push_back(report.transaction.position.ordinal);
    if (report.kind == ConflictKind::unique && report.operation == Operation::insert)
      outcome.inserts_without_room.insert(outcome.resolved.back());
  }
  return outcome;
}

// Returns the statements that put the first rows on a target.
std::string write_history(SourceModel& model, const Trail& trail) {
  Transcript ignored;
  for (int change = 0; change < 10; ++change) model.change(ignored);
  std::string preparation;
  for (const std::string& row : lines_of(model.rows)) {
    preparation += fmt::format("INSERT INTO t VALUES ({});", row);
  }

  trail.create("origin", {{0}});
  TrailWriter writer(trail, gibibyte);
  const auto transactions = *rc::gen::inRange<uint64_t>(1, 60);
  for (uint64_t position = 1; position <= transactions; ++position) {
    writer.begin({.position = {position}});
    for (int changes = small(); changes >= 0; --changes) model.change(writer);
    writer.commit();
  }
  writer.sync({{transactions}});
  return preparation;
}

class ApplierTest : public testing::TestWithParam<Shape> {};

TEST_P(ApplierTest, AnIntactTargetTakesAnyHistoryInOneBatch) {
  EXPECT_TRUE(rc::check([&] {
    const ScratchFolder folder;
    const Trail trail(local_file_system(), folder.path + "/trail");
    SourceModel model(GetParam(), *rc::gen::arbitrary<bool>());
    const std::string preparation = write_history(model, trail);
    const Outcome outcome = apply_all(trail, model, preparation, false, gibibyte);
    RC_ASSERT(outcome.rows == lines_of(model.rows));
    RC_ASSERT(outcome.target_transactions <= 1);
  }));
}

TEST_P(ApplierTest, SetsAndRowsStopParkAndResolveAlike) {
  int conflicts = 0;
  size_t commits_of_workers = 0;
  EXPECT_TRUE(rc::check([&] {
    const ScratchFolder folder;
    const Trail trail(local_file_system(), folder.path + "/trail");
    SourceModel model(GetParam(), *rc::gen::arbitrary<bool>());
    std::string preparation = write_history(model, trail);
    preparation += fmt::format(fmt::runtime(*rc::gen::element<std::string>(
                                   "DELETE FROM t WHERE id = {}", "UPDATE t SET large = 9 WHERE id = {}",
                                   "INSERT OR IGNORE INTO t VALUES ({}, 9, 9)")),
                               small());
    Handling handling{{{.method = *rc::gen::element(Method::error, Method::overwrite, Method::discard)}},
                      *rc::gen::arbitrary<bool>()};
    if (*rc::gen::inRange(0, 4) == 3) handling.rules.push_back({.ignored = {"large"}});
    handling.most_workers = *rc::gen::resize(100, rc::gen::element(1, 4, 4));
    const Outcome sets = apply_all(trail, model, preparation, false,
                                   *rc::gen::element<uint64_t>(700, 1500, gibibyte), handling);
    commits_of_workers += sets.commits_of_workers;
    const Outcome rows = apply_all(trail, model, preparation, true, gibibyte, handling);
    // The one way in which they may differ: a value that a row holds only within a batch meets no unique
    // index.
    const auto first_unseen = std::ranges::mismatch(rows.resolved, sets.resolved).in1;
    RC_PRE(first_unseen == rows.resolved.end() || !rows.inserts_without_room.contains(*first_unseen));
    RC_ASSERT(sets.conflict_at == rows.conflict_at);
    RC_ASSERT(sets.position == rows.position);
    RC_ASSERT(sets.rows == rows.rows);
    RC_ASSERT(sets.parked == rows.parked);
    RC_ASSERT(sets.resolved == rows.resolved);
    conflicts += rows.parked.empty() && rows.resolved.empty() ? 0 : 1;
  }));
  EXPECT_GT(conflicts, 10);
  EXPECT_GT(commits_of_workers, 10);
}

INSTANTIATE_TEST_SUITE_P(Shapes, ApplierTest,
                         testing::Values(Shape::keyed, Shape::second_unique_index, Shape::substitute_key,
                                         Shape::keyless));

}  // namespace
}  // namespace tandem
