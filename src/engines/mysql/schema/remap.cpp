// Rewrites definitions for a map. Their text is as the server prints it, with every name quoted.

#include "engines/mysql/schema/remap.h"

#include <fmt/format.h>

#include <algorithm>

#include "engines/mysql/catalog/definitions.h"

namespace tandem::mysql {
namespace {

class Remapper {
 public:
  Remapper(const Definition& object, const SchemaMap& map)
      : from_(object), to_(object), map_(map), mapping_(map(object.table, object.aliases)) {
    to_.name = to_.table = mapping_.name;
    to_.aliases = mapping_.aliases;
  }

  std::vector<Definition> remap() {
    if (from_.kind == ObjectKind::table) return remap_table();
    bool stays = !mapping_.is_mapped;
    if (from_.kind == ObjectKind::column) stays = remap_column();
    if (from_.kind == ObjectKind::index || from_.kind == ObjectKind::constraint) stays = remap_part();
    if (from_.kind == ObjectKind::sequence) {
      const ColumnMapping column = mapping_.column(from_.fact("column"));
      to_.facts["column"] = column.name.value_or("");
      stays = column.name && !column.is_set && !mapping_.is_merged;
    }
    return stays ? std::vector{to_} : std::vector<Definition>();
  }

 private:
  std::vector<Definition> remap_table() {
    if (!mapping_.is_mapped) return {to_};
    to_.facts[mapped_fact] = "yes";
    to_.facts.erase("partitioning");
    to_.facts.erase("partition_change");
    std::vector<Definition> objects = {to_};
    const auto add = [&](ObjectKind kind, const std::string& name, const std::string& text) {
      Definition& part = objects.emplace_back(to_);
      part.kind = kind;
      part.id += " added " + name;
      part.part = name;
      part.facts = {{"text", text}};
    };
    const Additions additions = mapping_.additions({});
    for (const Column& column : additions.columns) {
      add(ObjectKind::column, column.name, Type::declaration_for(column.native_type));
    }
    if (!additions.key.empty()) {
      add(ObjectKind::index, "PRIMARY", fmt::format("PRIMARY KEY ({})", identifiers(additions.key)));
    }
    return objects;
  }

  // The text with the new column names. Nothing if it uses a column that the map drops or, unless
  // `takes_any_values`, a column whose values the map sets.
  std::optional<std::string> renamed(const Words& words, bool takes_any_values) const {
    bool is_lost = false;
    const std::string text = words.text([&](const std::string& name) {
      const ColumnMapping column = mapping_.column(name);
      is_lost = is_lost || !column.name || (column.is_set && !takes_any_values);
      return column.name.value_or(name);
    });
    return is_lost ? std::nullopt : std::optional(text);
  }

  bool remap_column() {
    const ColumnMapping column = mapping_.column(from_.part);
    const Table::Column own = column_in(from_);
    const auto text = renamed(Words(own.text), false);
    if (!column.name || (own.is_generated && (!text || column.is_set))) return false;
    to_.part = *column.name;
    if (const auto previous = mapping_.column(from_.fact("after")).name;
        previous && !from_.fact("after").empty()) {
      to_.facts["after"] = *previous;
    }
    const bool is_anew = !column.type.empty() || column.is_set || !text || (own.is_numbered && has_new_key());
    to_.facts["text"] = text.value_or("");
    if (is_anew) {
      to_.facts["text"] =
          (column.type.empty() ? own.type.native_name() : Type::declaration_for(column.type)) +
          (own.never_null && !column.is_set ? " NOT NULL" : "");
    }
    return true;
  }

  bool has_new_key() const {
    return mapping_.is_merged || (mapping_.is_mapped && !mapping_.additions({}).key.empty());
  }

  bool remap_part() {
    Table::Part part = part_in(from_);
    if (part.kind == Table::Part::Kind::foreign_key) return remap_foreign_key(part);
    if (!mapping_.is_mapped) return true;
    if ((part.is_unique() && has_new_key()) || (mapping_.is_merged && !part.is_index())) return false;
    Words words(part.text);
    const std::string heading = words.take_until("(").text();
    const auto body =
        renamed(words, part.kind == Table::Part::Kind::primary_key || part.kind == Table::Part::Kind::index);
    to_.facts["text"] = heading + " " + body.value_or("");
    return body.has_value();
  }

  bool remap_foreign_key(Table::Part& part) {
    const TableName name = table_named(part.parent.name);
    const TableMapping parent = map_(name, plain_aliases(name));
    const auto rename = [](const TableMapping& table, std::vector<std::string>& columns) {
      return !table.is_merged && std::ranges::all_of(columns, [&](std::string& name) {
        const ColumnMapping column = table.column(name);
        name = column.name.value_or("");
        return column.name && !column.is_set && column.type.empty();
      });
    };
    if (!rename(mapping_, part.columns) ||
        (part.parent.schema.empty() && !rename(parent, part.parent_columns))) {
      return false;
    }
    if (part.parent.schema.empty()) part.parent.name = parent.name.name;
    to_.part = part.name = renamed_part(part.name, from_.table, mapping_.name);
    part.write_foreign_key();
    to_.facts["text"] = part.text;
    return true;
  }

  const Definition& from_;
  Definition to_;
  const SchemaMap& map_;
  TableMapping mapping_;
};

}  // namespace

std::vector<Definition> remap(const Definition& object, const SchemaMap& map) {
  return object.belongs_to_table() ? Remapper(object, map).remap() : std::vector{object};
}

}  // namespace tandem::mysql
