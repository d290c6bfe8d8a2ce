#include "engines/postgres/catalog/subscriptions.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "engines/postgres/client/slot.h"

namespace tandem::postgres {

// A standby shows its primary's subscriptions, but not their progress.
std::map<std::string, bool> list_subscriptions(Connection& connection) {
  const Result found = connection.execute(R"(
      SELECT subslotname, NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate <> 'r')
      FROM pg_subscription s WHERE subslotname IS NOT NULL AND NOT pg_is_in_recovery()
        AND subdbid = (SELECT oid FROM pg_database WHERE datname = current_database()))");
  std::map<std::string, bool> slots;
  for (int row = 0; row < found.rows(); ++row) slots[found.text(row, 0)] = found.flag(row, 1);
  return slots;
}

// A subscriber confirms a position only once it has committed and flushed all before it.
std::map<std::string, Position> list_subscribers(Connection& connection) {
  const Result found = connection.execute(R"(
      SELECT slot_name, confirmed_flush_lsn FROM pg_replication_slots
      WHERE database = current_database() AND confirmed_flush_lsn IS NOT NULL)");
  std::map<std::string, Position> slots;
  for (int row = 0; row < found.rows(); ++row) slots[found.text(row, 0)] = parse_lsn(found.view(row, 1));
  return slots;
}

std::map<TableName, std::vector<std::string>> list_publications_of(
    Connection& connection, const std::map<std::string, Position>& subscribers) {
  const Result found = connection.execute(R"(
    SELECT subslotname, nspname, relname, unnest(subpublications) FROM pg_subscription s JOIN pg_subscription_rel ON srsubid = s.oid
    JOIN pg_class c ON c.oid = srrelid JOIN pg_namespace n ON n.oid = relnamespace)");
  std::map<TableName, std::vector<std::string>> publications;
  for (int row = 0; row < found.rows(); ++row) {
    if (subscribers.contains(found.text(row, 0))) {
      publications[{found.text(row, 1), found.text(row, 2)}].push_back(found.text(row, 3));
    }
  }
  return publications;
}

// to_jsonb() reads the columns that version 14 lacks. A row is sent if any publication's filter accepts it.
std::map<TableName, Subscribed> list_published(
    Connection& connection, const std::map<TableName, std::vector<std::string>>& publications) {
  const Result found = connection.execute(R"(
    SELECT pubname, schemaname, tablename, coalesce(to_jsonb(t) ->> 'rowfilter', 'true'), name
    FROM pg_publication_tables t JOIN pg_publication USING (pubname)
    LEFT JOIN jsonb_array_elements_text(nullif(to_jsonb(t) -> 'attnames', 'null')) name ON true WHERE pubinsert AND pubupdate AND pubdelete)");
  std::map<TableName, Subscribed> tables;
  std::map<TableName, std::set<std::string>> conditions;
  for (int row = 0; row < found.rows(); ++row) {
    const TableName table{found.text(row, 1), found.text(row, 2)};
    const auto taken = publications.find(table);
    if (taken == publications.end() || std::ranges::count(taken->second, found.view(row, 0)) == 0) continue;
    conditions[table].insert(found.text(row, 3));
    if (!found.is_null(row, 4)) tables[table].columns.push_back(found.text(row, 4));
  }
  for (const auto& [table, any] : conditions) {
    tables[table].where = any.contains("true") ? "" : join(any, " OR ", std::identity());
  }
  return tables;
}

}  // namespace tandem::postgres
