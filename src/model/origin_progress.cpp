#include "model/origin_progress.h"

#include <algorithm>

namespace tandem {

OriginMarks::Had OriginMarks::has_had(const TableName& table, const Provenance& transaction) const {
  const auto known = tables.find(table);
  if (known == tables.end()) return Had::none;
  const auto& [through, ahead, gaps_through] = known->second;
  if (transaction.first <= through) return transaction.last <= through ? Had::all : Had::part;

  const auto later = ahead.upper_bound(transaction.last);
  if (later == ahead.begin()) return Had::none;
  const auto& [first, last] = *std::prev(later);
  if (last < transaction.first) return Had::none;
  return first <= transaction.first && transaction.last <= last ? Had::all : Had::part;
}

void OriginMarks::note(const TableName& table, const Provenance& transaction, bool may_have_gaps) {
  auto& [through, ahead, gaps_through] = tables[table];
  if (transaction.last <= through) return;
  if ((transaction.held_back && *transaction.held_back < transaction.last) ||
      (may_have_gaps && through < transaction.gaps_through)) {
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
    table.gaps_through.encode(out);
    put_varint(out, table.ahead.size());
    for (const auto& [first, last] : table.ahead) {
      first.encode(out);
      last.encode(out);
    }
  }
  put_varint(out, parked.size());
  for (const Position position : parked) position.encode(out);
  given_up.encode(out);
  return out;
}

OriginMarks OriginMarks::decode(std::string_view stored) {
  OriginMarks marks;
  if (stored.empty()) return marks;
  ByteReader in(stored, "Tandem's record of what a database has had");
  for (size_t tables = in.count(); tables > 0; --tables) {
    Table& table = marks.tables[TableName::decode(in)];
    table.through = Position::decode(in);
    table.gaps_through = Position::decode(in);
    for (size_t spans = in.count(); spans > 0; --spans) {
      const Position first = Position::decode(in);
      table.ahead[first] = Position::decode(in);
    }
  }
  for (size_t left = in.count(); left > 0; --left) marks.parked.insert(Position::decode(in));
  marks.given_up = Position::decode(in);
  return marks;
}

}  // namespace tandem
