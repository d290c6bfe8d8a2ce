#include "apply/conflict.h"

#include "base/text.h"

namespace tandem {
namespace {

std::string describe(const TransactionHeader& transaction, const Change& change, const Error& problem) {
  const TableSchema& table = change.table();
  const Row identifying = change.before.empty() ? change.after : change.before;
  std::string text = fmt::format("cannot {} {}", name_of(change.operation), table.name.to_string());
  if (!table.key.empty() && !identifying.empty()) {
    text += fmt::format(" ({})", describe_row(table, identifying, table.key));
  }
  text += fmt::format(": {}\n  {}", problem.what(), transaction.describe());
  if (!change.before.empty()) text += "\n  old row: " + describe_row(table, change.before);
  if (!change.after.empty()) text += "\n  new row: " + describe_row(table, change.after);
  return text;
}

}  // namespace

Conflict::Conflict(const TransactionHeader& transaction, const Change& change, const Error& problem)
    : Error(ErrorKind::needs_operator, describe(transaction, change, problem), problem.fix()),
      position_(transaction.position),
      table_(change.table().name) {}

Error explain_missing_row(TableWriter& writer, const Change& change) {
  if (writer.layout().key.empty()) {
    return {ErrorKind::rejected, "the target has no row with these old values"};
  }
  std::string why = "the row is missing on the target";
  writer.find(change.before.data(), [&](Row found) {
    std::vector<std::string> differences;
    for (size_t column = 0; column < found.size(); ++column) {
      const Value& expected = change.before[column];
      if (!expected.is_sent() || expected == found[column]) continue;
      differences.push_back(fmt::format("{} is {} where {} was expected", change.table().columns[column].name,
                                        found[column].describe(), expected.describe()));
    }
    why = differences.empty() ? "a trigger or rule on the target kept the row from changing"
                              : "the row differs on the target: " + join(differences, ", ");
  });
  return {ErrorKind::rejected, why};
}

}  // namespace tandem
