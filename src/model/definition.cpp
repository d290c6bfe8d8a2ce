#include "model/definition.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tandem {
namespace {

constexpr std::array<std::string_view, 17> kind_names = {
    "schema", "extension",  "type",  "function", "sequence", "table",  "column", "default", "not null",
    "parent", "constraint", "index", "view",     "trigger",  "policy", "rule",   "object"};

}  // namespace

std::string_view name_of(ObjectKind kind) { return kind_names.at(static_cast<size_t>(kind)); }

std::optional<ObjectKind> parse_object_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt
                                   : std::optional(static_cast<ObjectKind>(found - kind_names.begin()));
}

const std::string& Definition::fact(const std::string& key) const {
  static const std::string none;
  const auto found = facts.find(key);
  return found == facts.end() ? none : found->second;
}

std::map<std::string, std::string> Definition::facts_under(const std::string& prefix) const {
  std::map<std::string, std::string> found;
  for (auto next = facts.lower_bound(prefix); next != facts.end() && next->first.starts_with(prefix);
       ++next) {
    found[next->first.substr(prefix.size())] = next->second;
  }
  return found;
}

std::string Definition::describe() const {
  return fmt::format("{} {}{}{}", has("class") ? ascii_lower(fact("class")) : name_of(kind),
                     name.schema.empty() ? name.name : name.to_string(), part.empty() ? "" : ".", part);
}

void Definition::encode(std::string& out) const {
  put_byte(out, static_cast<uint8_t>(kind));
  put_string(out, id);
  name.encode(out);
  put_string(out, part);
  table.encode(out);
  aliases.encode(out);
  put_varint(out, table_id);
  put_byte(out, has_logged_rows ? 1 : 0);
  put_varint(out, facts.size());
  for (const auto& [key, value] : facts) {
    put_string(out, key);
    put_string(out, value);
  }
}

Definition Definition::decode(ByteReader& in) {
  Definition definition{in.enumerator(ObjectKind::object),
                        std::string(in.string()),
                        TableName::decode(in),
                        std::string(in.string()),
                        TableName::decode(in),
                        TableAliases::decode(in),
                        in.varint(),
                        in.byte() != 0};
  for (size_t left = in.count(); left > 0; --left) {
    const std::string key(in.string());
    definition.facts[key] = in.string();
  }
  return definition;
}

std::string_view Alteration::action() const {
  if (before && after) return "alter";
  return after ? "create" : "drop";
}

bool Alteration::changes_column() const {
  return kind() == ObjectKind::column &&
         (!before || !after || before->part != after->part || changes("type_id") || changes("generated"));
}

bool Alteration::is_rebuild() const {
  return kind() == ObjectKind::table && before && after && before->has("sql") &&
         (!after->has("logging") || changes("logging") ||
          before->facts_under("column.").size() > after->facts_under("column.").size());
}

std::vector<std::pair<std::string, std::string>> Alteration::renamed_columns() const {
  if (!before || !after) return {};
  if (kind() == ObjectKind::column && before->part != after->part) return {{before->part, after->part}};
  if (kind() != ObjectKind::table) return {};
  const auto old_columns = before->facts_under("column.");
  const auto new_columns = after->facts_under("column.");
  const auto lacks = [](const auto& columns, const std::string& name) {
    return std::ranges::none_of(columns, [&](const auto& column) { return column.second == name; });
  };
  const bool is_rebuilt = is_rebuild();
  std::vector<std::pair<std::string, std::string>> renamed;
  for (const auto& [old_number, old_name] : old_columns) {
    if (after->fact("column." + old_number) == old_name || (is_rebuilt && !lacks(new_columns, old_name))) {
      continue;
    }
    for (const auto& [number, name] : new_columns) {
      if (is_rebuilt ? lacks(old_columns, name) : number == old_number) renamed.emplace_back(old_name, name);
    }
  }
  return renamed;
}

void Alteration::encode(std::string& out) const {
  put_byte(out, (before ? 1 : 0) | (after ? 2 : 0));
  if (before) before->encode(out);
  if (after) after->encode(out);
}

Alteration Alteration::decode(ByteReader& in) {
  const uint8_t sides = in.byte();
  if (sides == 0 || sides > 3) in.fail("a schema change has no object");
  Alteration alteration;
  if ((sides & 1) != 0) alteration.before = Definition::decode(in);
  if ((sides & 2) != 0) alteration.after = Definition::decode(in);
  return alteration;
}

}  // namespace tandem
