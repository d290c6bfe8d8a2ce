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

void SuspectReader::read_where(Side side, const std::vector<Suspect>& suspects, const std::string& where,
                               const Take& take) const {
  std::unordered_set<uint64_t> ids;
  RowSelection by_key{.where = where};
  const RowSelection by_scan{scope_.from, scope_.before, where};
  for (const Suspect& suspect : suspects) {
    ids.insert(suspect.id);
    if (!suspect.key.empty() && std::ranges::none_of(suspect.key.view(), &Value::is_null)) {
      by_key.keys.push_back(suspect.key);
    }
  }
  if (suspects.empty()) return;
  viewers_[side]->read(table_.schema(side), by_key.keys.size() == suspects.size() ? by_key : by_scan,
                       [&](Row row) {
                         if (const uint64_t id = table_.id_of(row); ids.contains(id)) take(id, row);
                       });
}

std::vector<Suspect> SuspectReader::within_condition(std::vector<Suspect> suspects) const {
  std::unordered_set<uint64_t> within;
  read_where(Side::target, suspects, scope_.where, [&](uint64_t id, Row) { within.insert(id); });
  std::erase_if(suspects, [&](const Suspect& suspect) { return !within.contains(suspect.id); });
  return suspects;
}

Observations SuspectReader::observe(const std::vector<Suspect>& suspects) const {
  Observations observations;
  add_rows(suspects, observations);
  // A key that is found on neither side may have gone, or may not have survived a change of encoding.
  const auto is_beyond_ascii = [](const Value& value) {
    return value.form() == Value::Form::text &&
           std::ranges::any_of(value.content(), [](char byte) { return static_cast<uint8_t>(byte) >= 0x80; });
  };
  std::vector<Suspect> to_scan_for;
  for (const Suspect& suspect : suspects) {
    if (!observations.contains(suspect.id) && std::ranges::any_of(suspect.key.view(), is_beyond_ascii)) {
      to_scan_for.push_back({suspect.id});
    }
  }
  add_rows(to_scan_for, observations);
  return observations;
}

void SuspectReader::add_rows(const std::vector<Suspect>& suspects, Observations& observations) const {
  for (const Side side : both_sides) {
    read(side, suspects, [&](uint64_t id, Row row) {
      Observation& observation = observations[id];
      ++observation.holdings[side].rows;
      observation.holdings[side].sum += table_.hash_of(row);
      if (table_.has_key()) observation.value_hashes[side] = hash_values(table_, row);
      if (observation.identity.empty()) observation.identity = identity_of(table_, row);
    });
  }
}

}  // namespace tandem
