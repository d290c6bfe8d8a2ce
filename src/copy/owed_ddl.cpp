#include "copy/owed_ddl.h"

#include <fmt/format.h>

#include <algorithm>

namespace tandem {
namespace {

const std::string record_kind = "owed";

std::string key_of(const std::string& id) { return id + "/"; }
bool shapes_rows(const Alteration& alteration) {
  return alteration.kind() == ObjectKind::table || alteration.kind() == ObjectKind::column;
}

void take_names(Definition& object, const Definition& from) {
  object.name = from.name;
  object.part = from.part;
  object.table = from.table;
  object.aliases = from.aliases;
  if (from.has("schema_id")) object.facts["schema_id"] = from.fact("schema_id");
}

}  // namespace

OwedDdl::OwedDdl(Target& target, std::string apply_id, bool keeps_data)
    : target_(target), apply_id_(std::move(apply_id)), keeps_data_(keeps_data) {
  for (const TargetRecord& record : target.read_records(record_kind)) {
    if (record.apply_id != apply_id_) continue;
    ByteReader in(record.value, "Tandem's records on the target");
    const Alteration alteration = Alteration::decode(in);
    owed_[alteration.latest().id] = alteration;
  }
}

bool OwedDdl::reshapes(const TableName& table) const {
  return std::ranges::any_of(owed_, [&](const auto& entry) {
    return shapes_rows(entry.second) && entry.second.latest().table == table;
  });
}

bool OwedDdl::must_wait(const Alteration& alteration) const {
  if (alteration.before) return false;
  const Definition& object = alteration.latest();
  const bool is_foreign_key =
      object.kind == ObjectKind::constraint && object.fact("definition").starts_with("FOREIGN KEY");
  if (!is_foreign_key && object.kind != ObjectKind::view && object.kind != ObjectKind::trigger &&
      object.kind != ObjectKind::policy) {
    return false;
  }
  return std::ranges::any_of(owed_, [&](const auto& entry) {
    const TableName& table = entry.second.latest().table;
    const auto names_it = [&](const auto& fact) { return fact.second.find(table.name) != std::string::npos; };
    return entry.second.kind() == ObjectKind::column &&
           (object.table == table || std::ranges::any_of(object.facts, names_it));
  });
}

bool OwedDdl::set_aside(const Definition& type) {
  Definition aside = type;
  aside.name.name = "_tandem_dropped_" + type.id;
  if (!run_ddl(target_.schema(), {{type, aside}}, {}).failures.empty()) return false;
  add({aside, std::nullopt});
  return true;
}

void OwedDdl::add(Alteration alteration) {
  if (alteration.before) take_names(*alteration.before, alteration.latest());
  std::string encoded;
  alteration.encode(encoded);
  const std::string id = alteration.latest().id;
  target_.write_record(record_kind, key_of(id), encoded);
  owed_[id] = std::move(alteration);
}

void OwedDdl::erase(const std::string& id) {
  target_.erase_records(apply_id_, record_kind, key_of(id));
  owed_.erase(id);
}

void OwedDdl::clear() {
  target_.erase_records(apply_id_, record_kind, "");
  owed_.clear();
}

bool OwedDdl::merge_into(Alteration& next) {
  const std::string id = next.latest().id;
  const auto owed = owed_.find(id);
  if (owed == owed_.end()) return true;
  std::optional<Definition> before = owed->second.before;
  if (before) take_names(*before, next.earliest());
  next.before = std::move(before);
  erase(id);
  return next.before || next.after;
}

std::string OwedDdl::make(const std::vector<Alteration>& alterations, DdlOptions::Rows rows) {
  if (alterations.empty()) return {};
  const DdlResult result = run_ddl(target_.schema(), alterations, {keeps_data_, rows});
  for (size_t at = 0; at < alterations.size(); ++at) {
    if (!result.failures.contains(at)) erase(alterations[at].latest().id);
  }
  if (result.failures.empty()) return {};
  const DdlResult::Failure& failure = result.failures.begin()->second;
  return fmt::format("cannot carry over a schema change: {}{}", failure.why, describe_steps({failure.step}));
}

void OwedDdl::reshape(const std::set<TableName>& tables) {
  std::vector<Alteration> alterations;
  for (const auto& [id, alteration] : owed_) {
    if (shapes_rows(alteration) && tables.contains(alteration.latest().table)) {
      alterations.push_back(alteration);
    }
  }
  if (const std::string why = make(alterations, DdlOptions::Rows::gone); !why.empty()) {
    throw operator_error(why,
                         "remove what is in its way on the target, and `tandem resume` the apply. Do not run "
                         "the statement: it is meant for an empty table, and erases the column");
  }
}

std::string OwedDdl::settle() {
  std::vector<Alteration> alterations;
  for (const auto& [id, alteration] : owed_) {
    if (!shapes_rows(alteration)) alterations.push_back(alteration);
  }
  return make(alterations, DdlOptions::Rows::kept);
}

}  // namespace tandem
