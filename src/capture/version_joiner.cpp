#include "capture/version_joiner.h"

#include <algorithm>

namespace tandem {
namespace {

constexpr std::string_view subject = "a row's version";

std::string key_for(const std::string& version_table, const OwnedRow& values) {
  std::string key;
  put_string(key, version_table);
  values.encode(key);
  return key;
}

}  // namespace

void VersionJoiner::expect(const SharedSchema& table) { tables_[version_schema(*table).name.name] = table; }

void VersionJoiner::store(const std::string& key, const Version& version, bool is_handed_over) {
  std::string value;
  version.encode(value);
  put_byte(value, is_handed_over ? 1 : 0);
  versions_.put(key, value);
}

void VersionJoiner::learn(const Change& change) {
  if (change.after.empty()) return;
  const Version version = version_in(change.after);
  const OwnedRow values(change.after.first(change.after.size() - version_column_count));
  store(key_for(change.table().name.name, values), version, false);
  has_tombstones_ = has_tombstones_ || version.deleted;
}

void VersionJoiner::join(const Change& change, const std::string& version_table, const Take& take) {
  if (change.operation == Operation::truncate) return take(change);
  if (change.operation != Operation::update || change.before.empty()) {
    return hand_over(change, version_table, take);
  }

  std::vector<Value> whole(change.after.begin(), change.after.end());
  for (size_t column = 0; column < whole.size(); ++column) {
    if (!whole[column].is_sent()) whole[column] = change.before[column];
  }
  const auto differs = [&](size_t column) { return whole[column] != change.before[column]; };
  if (std::ranges::none_of(change.table().key, differs) || !std::ranges::all_of(whole, &Value::is_sent)) {
    return hand_over(change, version_table, take);
  }
  hand_over({Operation::erase, change.schema, change.before, {}}, version_table, take);
  hand_over({Operation::insert, change.schema, {}, whole}, version_table, take);
}

void VersionJoiner::hand_over(Change change, const std::string& version_table, const Take& take) {
  OwnedRow values;
  for (const size_t column : version_key(change.table())) {
    values.add((change.before.empty() ? change.after : change.before)[column]);
  }
  const std::string key = key_for(version_table, values);
  const auto stored = versions_.get(key);
  if (!stored) {
    // SQLite also reports rows that did not change. Drop those.
    if (!std::ranges::equal(change.before, change.after)) take(change);
    return;
  }
  ByteReader in(*stored, subject);
  const Version version = Version::decode(in);
  if (version.deleted && in.byte() == 0) store(key, version, true);
  change.version = &version;
  take(change);
}

void VersionJoiner::finish(const Take& take) {
  const auto hand_over_if_bare = [&](const std::string& key) {
    const std::string stored = versions_.get(key).value_or("");
    ByteReader in(stored, subject);
    const Version version = Version::decode(in);
    ByteReader key_in(key, subject);
    const auto table = tables_.find(std::string(key_in.string()));
    if (!version.deleted || in.byte() != 0 || table == tables_.end()) return;

    store(key, version, true);
    const OwnedRow values = OwnedRow::decode(key_in);
    const std::vector<size_t> columns = version_key(*table->second);
    std::vector<Value> before(table->second->columns.size());
    for (size_t part = 0; part < columns.size(); ++part) before[columns[part]] = values[part];
    take({Operation::erase, &table->second, before, {}, &version, true});
  };
  if (has_tombstones_) versions_.for_each_key(hand_over_if_bare);
  forget();
}

void VersionJoiner::forget() {
  if (!versions_.empty()) versions_.clear();
  has_tombstones_ = false;
}

}  // namespace tandem
