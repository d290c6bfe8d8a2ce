#include "verify/observation.h"

#include <algorithm>
#include <unordered_set>

namespace tandem {
namespace {

constexpr size_t longest_shown_bytes = 1000;

OwnedRow identity_of(const TablePair& table, Row row) {
  OwnedRow identity;
  for (const size_t column : table.identifying()) {
    const Value& value = row[column];
    identity.add(value.content().size() > longest_shown_bytes ? Value(Value::Form::digest, digest_of(value))
                                                              : value);
  }
  return identity;
}

}  // namespace

std::vector<size_t> Observation::differing_columns(const TablePair& table) const {
  std::vector<size_t> columns;
  if (holdings.source.rows != 1 || holdings.target.rows != 1 || !table.has_key()) return columns;
  std::ranges::copy_if(table.compared(), std::back_inserter(columns), [&](size_t column) {
    return value_hashes.source[column] != value_hashes.target[column];
  });
  return columns;
}

std::vector<uint64_t> hash_values(const TablePair& table, Row row) {
  std::vector<uint64_t> hashes(row.size());
  for (const size_t column : table.compared()) {
    const Value& value = row[column];
    hashes[column] =
        table.hash_of_value(column, value.is_large() ? Value(Value::Form::digest, digest_of(value)) : value);
  }
  return hashes;
}

// A row is looked up whether or not it meets the user's condition now, so one that fails it on one side only
// is different, not missing.
void SuspectReader::read(Side side, const std::vector<Suspect>& suspects,
                         const std::function<void(uint64_t, Row)>& take) const {
  std::unordered_set<uint64_t> ids;
  RowSelection by_key;
  for (const Suspect& suspect : suspects) {
    ids.insert(suspect.id);
    if (!suspect.key.empty() && std::ranges::none_of(suspect.key.view(), &Value::is_null)) {
      by_key.keys.push_back(suspect.key);
    }
  }
  if (suspects.empty()) return;
  viewers_[side]->read(table_.schema(side), by_key.keys.size() == suspects.size() ? by_key : scope_,
                       [&](Row row) {
                         if (const uint64_t id = table_.id_of(row); ids.contains(id)) take(id, row);
                       });
}

Observations SuspectReader::observe(const std::vector<Suspect>& suspects) const {
  Observations observations;
  for (const Side side : both_sides) {
    read(side, suspects, [&](uint64_t id, Row row) {
      Observation& observation = observations[id];
      ++observation.holdings[side].rows;
      observation.holdings[side].sum += table_.hash_of(row);
      if (table_.has_key()) observation.value_hashes[side] = hash_values(table_, row);
      if (observation.identity.empty()) observation.identity = identity_of(table_, row);
    });
  }
  return observations;
}

}  // namespace tandem
