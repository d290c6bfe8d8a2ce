#include <gtest/gtest.h>

#include "connector/abilities.h"
#include "connector/table_binder.h"
#include "support.h"

namespace tandem::connector_tests {

using Places = std::vector<size_t>;
using Lines = std::vector<std::string>;

std::string mismatch(const TableSchema& source, const std::vector<WritableColumn>& target) {
  const std::string error = error_of([&] { match_columns(source, target, NameMatch::exact); });
  return error.substr(0, error.find('\n'));
}

TEST(TableBinder, ColumnsAreMatchedByNameInAnyOrder) {
  EXPECT_EQ(match_columns(*two_columns(), {{"v"}, {"extra"}, {"id", true}}, NameMatch::exact),
            (Places{2, 0}));
}

TEST(TableBinder, LetterCaseCountsUnlessTheEngineIgnoresIt) {
  EXPECT_EQ(match_columns(*two_columns(), {{"V"}, {"Id"}}, NameMatch::ignoring_case), (Places{1, 0}));
  EXPECT_EQ(mismatch(*two_columns(), {{"V"}, {"id"}}),
            R"(table public.t on the target has no writable column "v")");
}

TEST(TableBinder, AFurtherColumnThatNothingWouldFillIsRefused) {
  TableSchema source = *two_columns();
  EXPECT_EQ(mismatch(source, {{"id"}, {"v"}, {"total", true}}),
            R"(column "total" of public.t on the target needs a value, and the source has no such column)");
  source.generated = {"total"};
  EXPECT_EQ(mismatch(source, {{"id"}, {"v"}, {"total"}}),
            R"(column "total" of public.t is generated on the source but not on the target, )"
            "where nothing would fill it");
}

TEST(TableBinder, TheFirstIndexWithinTheSourcesKeyIsChosenBeforeAnyFallback) {
  TableSchema source = *two_columns();
  source.key = {0, 2};
  source.before_image = BeforeImage::all;
  EXPECT_EQ(choose_key(source, {{{0, 1}, true}, {{2}}, {{0, 2}}}), 1U);
}

TEST(TableBinder, AFallbackNeedsWholeOldRowsAndNoSubstituteKey) {
  TableSchema source = *two_columns();
  const std::vector<KeyCandidate> candidates = {{{1}}, {{0, 1}, true}};
  EXPECT_FALSE(choose_key(source, candidates).has_value());
  source.before_image = BeforeImage::all;
  EXPECT_EQ(choose_key(source, candidates), 1U);
  source.key_is_substitute = true;
  EXPECT_FALSE(choose_key(source, candidates).has_value());
}

TEST(TableBinder, AnIndexIsAskedForOnlyIfRowsCannotBeFoundOtherwise) {
  TableSchema source = *two_columns();
  source.key = {1, 0};
  const auto error_for = [&](Use use) {
    return error_of([&] { require_no_key_needed(source, use, '`', "ALTER TABLE t ADD UNIQUE"); });
  };
  EXPECT_EQ(error_for(Use::apply),
            "table public.t on the target has no unique index on (`v`, `id`), by which the source identifies "
            "rows\n  Fix: ALTER TABLE t ADD UNIQUE (`v`, `id`);");
  EXPECT_EQ(error_for(Use::load), "");
  source.key_is_substitute = true;
  EXPECT_EQ(error_for(Use::apply), "");
  source.key_is_substitute = false;
  source.before_image = BeforeImage::all;
  EXPECT_EQ(error_for(Use::apply), "");
}

struct Counting {
  static constexpr std::string_view purpose = "count";
  virtual ~Counting() = default;
  virtual int count() = 0;
};

struct Naming {
  virtual ~Naming() = default;
  virtual std::string name() { return "nobody"; }
};

struct Link : AbilitySet<Counting, Naming> {
  using AbilitySet::borrow_from;
  using AbilitySet::get;
  using AbilitySet::offer;
  using AbilitySet::withdraw;
};

struct Able : Counting, Naming {
  int count() override { return 1; }
  std::string name() override { return "able"; }
};

struct OnlyCounting : Counting {
  int count() override { return 2; }
};

TEST(AbilitySet, AMissingAbilityIsRefusedByItsPurpose) {
  const Link link;
  EXPECT_FALSE(link.has<Counting>());
  EXPECT_EQ(error_of([&] { link.get<Counting>(); }),
            "this kind of database cannot count\n  Fix: remove the setting that asks for it");
}

TEST(AbilitySet, AnAbilityWithDefaultsStandsInForItself) {
  const Link link;
  EXPECT_FALSE(link.has<Naming>());
  EXPECT_EQ(link.get<Naming>().name(), "nobody");
}

TEST(AbilitySet, ADecoratorReplacesOrWithdrawsWhatItBorrowsAndLeavesTheOriginal) {
  Able able;
  OnlyCounting other;
  Link inner;
  inner.offer(able);
  Link outer;
  outer.borrow_from(inner);
  outer.offer(other);
  EXPECT_EQ(outer.get<Counting>().count(), 2);
  EXPECT_EQ(outer.get<Naming>().name(), "able");
  outer.withdraw<Naming>();
  EXPECT_EQ(outer.get<Naming>().name(), "nobody");
  EXPECT_EQ(inner.get<Counting>().count(), 1);
  EXPECT_EQ(inner.get<Naming>().name(), "able");
}

// Its table has every row but the one with the id 0.
struct RowByRow : TableWriter {
  const TableLayout& layout() const override { return no_layout; }
  bool write_row(Operation operation, const RowChange& row) override {
    const std::string_view id = (operation == Operation::insert ? row.after : row.before)->content();
    calls.push_back(fmt::format("{} {}", name_of(operation), id));
    return id != "0";
  }
  void truncate() override {}
  OwnedRow find(const Value* image, std::optional<size_t> /*unique_key*/) override {
    calls.push_back(fmt::format("find {}", image->content()));
    return image->content() == "0" ? OwnedRow() : OwnedRow(Row(image, 1));
  }

  TableLayout no_layout;
  Lines calls;
};

const Value absent = integer("0");
const Value first = integer("1");
const Value second = integer("2");

TEST(TableWriterDefaults, ASetIsWrittenRowByRow) {
  RowByRow writer;
  writer.write_set(SetOperation::erase, std::vector<RowChange>{{&first}, {&second}});
  writer.write_set(SetOperation::expect_absent, std::vector<RowChange>{{&absent}});
  writer.write_set(SetOperation::update, std::vector<RowChange>{{&first, &second}});
  writer.write_set(SetOperation::insert, std::vector<RowChange>{{nullptr, &second}});
  EXPECT_EQ(writer.calls, (Lines{"delete 1", "delete 2", "find 0", "update 1", "insert 2"}));
}

TEST(TableWriterDefaults, ASetIsRejectedAtTheFirstRowThatIsNotAsExpected) {
  RowByRow writer;
  for (const SetOperation operation : {SetOperation::erase, SetOperation::expect_absent}) {
    try {
      writer.write_set(operation, std::vector<RowChange>{{&absent}, {&first}, {&second}});
      ADD_FAILURE() << "the set was taken";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::rejected);
    }
  }
  EXPECT_EQ(writer.calls, (Lines{"delete 0", "find 0", "find 1"}));
}

TEST(TableWriterDefaults, LoadingInsertsEachRow) {
  RowByRow writer;
  const auto loader = writer.load();
  loader->add({&first, 1});
  loader->add({&second, 1});
  loader->finish();
  EXPECT_EQ(writer.calls, (Lines{"insert 1", "insert 2"}));
}

}  // namespace tandem::connector_tests
