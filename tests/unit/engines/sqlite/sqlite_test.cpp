#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <set>

#include "engines/sqlite/capture/net_changes.h"
#include "engines/sqlite/catalog/index_text.h"
#include "support.h"

namespace tandem::sqlite {
namespace {

using testing::ElementsAre;

TEST(IndexText, TermsAndPredicateAreMadeFitForATrigger) {
  const IndexText index = read_index_text(
      "CREATE UNIQUE INDEX [a (b] ON \"t,\"\"\" (substr(`A`, 1, 2) /* ) */ DESC, b COLLATE \"nocase\" -- ,\n)"
      " where main.t.c = \"it's\" and c > .5 and c <> x'00' -- end",
      {"a", "b", "c", "unused"});
  EXPECT_THAT(index.terms, ElementsAre("substr(`A`, 1, 2)", "b COLLATE \"nocase\""));
  EXPECT_EQ(index.predicate, "c = 'it''s' and c > .5 and c <> x'00'");
  EXPECT_THAT(std::set(index.columns_named.begin(), index.columns_named.end()), ElementsAre(0, 1, 2));
}

using Rows = std::multiset<std::string>;

std::string line_of(Row row) {
  return join(row, ",", [](const Value& value) { return value.describe(); });
}

Rows rows_in(Database& database) {
  Rows rows;
  for (Statement all = database.prepare("SELECT * FROM t"); all.step();) rows.insert(line_of(all.row(0, 3)));
  return rows;
}

void write_something(Database& database) {
  const auto value = [] {
    return *rc::gen::element<std::string>("NULL", "1", "2", "3", "-1", "'a'", "'A'", "2.0");
  };
  const auto verb = *rc::gen::element<std::string>("OR REPLACE", "OR IGNORE", "OR FAIL", "");
  const auto column = [] { return *rc::gen::element<std::string>("k", "u", "v"); };
  const std::vector<std::string> statements = {
      fmt::format("INSERT {} INTO t VALUES ({}, {}, {}), (NULL, {}, 1)", verb, value(), value(), value(),
                  value()),
      fmt::format("INSERT {} INTO t VALUES ({}, {}, {})", verb, value(), value(), value()),
      fmt::format("UPDATE {} t SET {} = {} WHERE {} IS NOT {}", verb, column(), value(), column(), value()),
      fmt::format("DELETE FROM t WHERE {} IS {}", column(), value()),
  };
  error_of([&] { database.execute(*rc::gen::elementOf(statements)); });
}

class NetChangesTest : public testing::TestWithParam<const char*> {};

// Every window is read only after all later writes, so its end must come from the change table.
TEST_P(NetChangesTest, TurnEachBoundarysRowsIntoTheNexts) {
  EXPECT_TRUE(rc::check([&] {
    Database database(":memory:", Database::Mode::create, {});
    database.execute(GetParam());
    for (int write = 0; write < 4; ++write) write_something(database);
    ChangeLog log(database, "test");
    log.create();
    log.set_tables(list_tables(database));
    if (*rc::gen::arbitrary<bool>()) {
      database.execute(
          "CREATE TRIGGER first AFTER INSERT ON t BEGIN UPDATE OR IGNORE t SET v = 3 WHERE u IS NEW.u; END");
    }
    if (*rc::gen::arbitrary<bool>()) {
      database.execute(
          "CREATE TRIGGER cut AFTER INSERT ON t WHEN NEW.v IS 1 BEGIN SELECT RAISE(IGNORE); END");
    }
    std::map<int64_t, Rows> states = {{log.last_row(), rows_in(database)}};
    for (int window = 0; window < 4; ++window) {
      for (int writes = *rc::gen::inRange(1, 8); writes > 0; --writes) write_something(database);
      states[log.add_boundary()] = rows_in(database);
    }

    LaterObservations later(database);
    for (auto to = std::next(states.begin()); to != states.end(); ++to) {
      Rows rows = std::prev(to)->second;
      read_net_changes(log, later, std::prev(to)->first, to->first, [&](const Change& change) {
        if (!change.before.empty()) RC_ASSERT_FALSE(rows.extract(line_of(change.before)).empty());
        if (!change.after.empty()) rows.insert(line_of(change.after));
      });
      RC_ASSERT(rows == to->second);
    }
  }));
}

INSTANTIATE_TEST_SUITE_P(
    Tables, NetChangesTest,
    testing::Values("CREATE TABLE t (k INTEGER PRIMARY KEY, u UNIQUE, v)",
                    "CREATE TABLE t (k TEXT PRIMARY KEY, u REAL NOT NULL DEFAULT 2 UNIQUE, v)",
                    "CREATE TABLE t (k COLLATE NOCASE PRIMARY KEY, u INT UNIQUE, v) WITHOUT ROWID",
                    "CREATE TABLE t (k REAL, u TEXT DEFAULT 'a', v, PRIMARY KEY (u, k)) WITHOUT ROWID",
                    "CREATE TABLE t (k, u, v); CREATE UNIQUE INDEX i ON t (lower(u)) WHERE v > 1",
                    "CREATE TABLE t (k, u REAL, v)"));

}  // namespace
}  // namespace tandem::sqlite
