#include "model/origin_marks.h"

#include <algorithm>

namespace tandem {

OriginMarks::Had OriginMarks::has_had(const TableName& table, const Provenance& transaction) const {
  const auto known = tables.find(table);
  if (known == tables.end()) return Had::none;
  const auto& [through, ahead, copied_through] = known->second;
  if (transaction.first <= through) return transaction.last <= through ? Had::all : Had::part;

  const auto later = ahead.upper_bound(transaction.last);
  if (later == ahead.begin()) return Had::none;
  const auto& [first, last] = *std::prev(later);
  if (last < transaction.first) return Had::none;
  return first <= transaction.first && transaction.last <= last ? Had::all : Had::part;
}

void OriginMarks::note(const TableName& table, const Provenance& transaction, bool may_skip_copied) {
  auto& [through, ahead, copied_through] = tables[table];
  if (transaction.last <= through) return;
  if ((transaction.held_back && *transaction.held_back < transaction.last) ||
      (may_skip_copied && through < transaction.copied_through)) {
    ahead[transaction.first] = transaction.last;
    return;
  }
  through = transaction.last;
  ahead.erase(ahead.begin(), ahead.upper_bound(through));
}

std::string OriginMarks::encode() const {
  std::string out;
  put_varint(out, tables.size());
  for (const auto& [name, table] : tables) {
    name.encode(out);
    table.through.encode(out);
    table.copied_through.encode(out);
    put_varint(out, table.ahead.size());
    for (const auto& [first, last] : table.ahead) {
      first.encode(out);
      last.encode(out);
    }
  }
  put_varint(out, parked.size());
  for (const Position position : parked) position.encode(out);
  return out;
}

OriginMarks OriginMarks::decode(std::string_view stored) {
  OriginMarks marks;
  if (stored.empty()) return marks;
  ByteReader in(stored, "Tandem's record of what a database has had");
  for (size_t tables = in.count(); tables > 0; --tables) {
    Table& table = marks.tables[TableName::decode(in)];
    table.through = Position::decode(in);
    table.copied_through = Position::decode(in);
    for (size_t spans = in.count(); spans > 0; --spans) {
      const Position first = Position::decode(in);
      table.ahead[first] = Position::decode(in);
    }
  }
  for (size_t left = in.count(); left > 0; --left) marks.parked.insert(Position::decode(in));
  return marks;
}

}  // namespace tandem
