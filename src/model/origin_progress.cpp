#include "model/origin_progress.h"

#include <algorithm>

namespace tandem {

OriginProgress::Applied OriginProgress::has_applied(const TableName& table,
                                                    const Provenance& transaction) const {
  const auto known = tables.find(table);
  if (known == tables.end()) return Applied::none;
  const auto& [through, ahead, gaps_through] = known->second;
  if (transaction.first <= through) return transaction.last <= through ? Applied::all : Applied::part;

  const auto later = ahead.upper_bound(transaction.last);
  if (later == ahead.begin()) return Applied::none;
  const auto& [first, last] = *std::prev(later);
  if (last < transaction.first) return Applied::none;
  return first <= transaction.first && transaction.last <= last ? Applied::all : Applied::part;
}

void OriginProgress::note(const TableName& table, const Provenance& transaction, bool may_have_gaps) {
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

std::string OriginProgress::encode() const {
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

OriginProgress OriginProgress::decode(std::string_view stored) {
  OriginProgress progress;
  if (stored.empty()) return progress;
  ByteReader in(stored, "Tandem's record of what a database has applied");
  for (size_t tables = in.count(); tables > 0; --tables) {
    Table& table = progress.tables[TableName::decode(in)];
    table.through = Position::decode(in);
    table.gaps_through = Position::decode(in);
    for (size_t spans = in.count(); spans > 0; --spans) {
      const Position first = Position::decode(in);
      table.ahead[first] = Position::decode(in);
    }
  }
  for (size_t left = in.count(); left > 0; --left) progress.parked.insert(Position::decode(in));
  progress.given_up = Position::decode(in);
  return progress;
}

}  // namespace tandem
