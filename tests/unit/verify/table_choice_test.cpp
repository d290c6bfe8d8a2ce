#include "verify/table_choice.h"

#include "compared.h"

namespace tandem::verify_tests {
namespace {

using Chosen = Compared;

TEST_F(Chosen, TakesSelectedTablesAndNamesThoseThatOnlyOneSideHas) {
  for (const char* table : {"only_source", "skip_source"}) source.create_table(table);
  source.commit();
  for (const char* table : {"only_target", "skip_target"}) target.committed.tables[table] = {};
  const ChoiceSettings settings{.filters = {TableFilter({}, {"skip_*"})}};
  const TableChoice choice(viewers, settings);
  Lines found;
  for (const auto& [name, table] : choice.tables()) {
    found.push_back((choice.pair_up(name) ? "paired " : "missing ") + name.name);
  }
  for (const SourceTable& table : choice.extra_tables()) found.push_back("extra " + table.schema.name.name);
  EXPECT_EQ(found, (Lines{"missing only_source", "paired t", "extra only_target"}));
}

TEST_F(Chosen, ComparesAMappedTableUnderItsNewNamesWithoutDroppedColumns) {
  memory::Table mapped = source.tables().at("t");
  mapped.rename_column("a", "first");
  mapped.drop_column("b");
  mapped.rows[4]["first"] = "spoilt";
  target.committed.tables = {{"u", mapped}};
  const ChoiceSettings settings{
      .rules = {{{.table = "t", .to = "u", .rename = {{"a", "first"}}, .drop = {"b"}}}}};
  pair = TableChoice(viewers, settings).pair_up({"public", "t"}).value();
  EXPECT_EQ(findings_of(compare(fence)), Lines{"different id = 4 in a"});
}

TEST_F(Chosen, RefusesAnIgnoredColumnThatNoTableHas) {
  const ChoiceSettings settings{.rules = {{.map = {.table = "t"}, .ignored = {"typo"}}}};
  EXPECT_EQ(error_of([&] { TableChoice(viewers, settings).require_sense(); }),
            usage_error(R"("typo" matches no column of "t")", "correct or remove it").cause_and_fix());
}

}  // namespace
}  // namespace tandem::verify_tests
