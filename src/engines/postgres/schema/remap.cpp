// Rewrites definitions for a mapping. Their SQL is as the server prints it with an empty search path:
// keywords are in capitals, and every table has its schema.

#include "engines/postgres/schema/remap.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/sql_tokens.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/schema/parse_tree.h"
#include "engines/postgres/schema/sql_names.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;

TableAliases own_aliases(const TableName& name) {
  TableAliases aliases;
  add_alias(aliases, name);
  return aliases;
}

// Takes the place of a name whose meaning is unsure, so that the target refuses the definition with these
// words.
constexpr const char* unmappable = R"("Tandem cannot follow the map through this definition")";

// Grants are compared as text, so a name gets quotes only where quote_ident() would give it some.
std::string as_server_prints(const std::string& name) {
  const bool is_plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  return is_plain && parse_tree(fmt::format("CREATE FUNCTION {0}() RETURN 1; CREATE TABLE {0} ()", name))
             ? name
             : identifier(name);
}

bool changes_column(const TableMapping& table, const std::string& name) {
  if (!table.is_mapped) return false;
  const ColumnMapping column = table.column(name);
  return column.name != name || column.is_set;
}

class Remapper {
 public:
  Remapper(const Definition& object, const SchemaMap& map) : from_(object), to_(object), map_(map) {
    if (object.belongs_to_table()) mapping_ = map(object.table, object.aliases);
  }

  std::vector<Definition> remap() {
    if (from_.belongs_to_table()) {
      if (mapping_.is_flattened && !from_.has_logged_rows && from_.kind != Kind::sequence) return {};
      to_.table = mapping_.name;
      to_.aliases = mapping_.aliases;
      if (from_.kind != Kind::sequence) to_.name = mapping_.name;
    }
    if (mapping_.is_mapped) {
      for (const char* fact :
           {"parent_index", "constraint", "replica_identity", "of_type", "of_type_id", "typed"})
        to_.facts.erase(fact);
    }
    if (mapping_.is_merged) {
      for (const char* fact : {"inherited", "is_partition"}) to_.facts.erase(fact);
    }
    if (!remap_by_kind()) return {};
    if (to_.has("schema_id") && to_.name.schema != from_.name.schema) {
      to_.facts["schema_id"] = "of " + to_.name.schema;
    }
    std::vector<Definition> objects = {to_};
    if (from_.kind == Kind::table && mapping_.is_mapped) add_additions(objects);
    return objects;
  }

 private:
  // These return false if the map leaves the object out.
  bool remap_by_kind() {
    switch (from_.kind) {
      case Kind::sequence: return remap_sequence();
      case Kind::table: return remap_table();
      case Kind::column: return remap_column();
      case Kind::default_value: return rename_column(false) && remap_default();
      case Kind::not_null: return rename_column(false) && !(mapping_.is_mapped && from_.has("not_valid"));
      case Kind::parent: return remap_parent();
      case Kind::constraint: return remap_constraint();
      case Kind::index: return remap_index();
      case Kind::policy: return remap_policy();
      // Left out of a mapped table, since their code names tables and columns in ways that cannot be
      // rewritten.
      case Kind::trigger:
      case Kind::rule: return !mapping_.is_mapped;
      default: return true;
    }
  }

  TableName sequence_name(const TableName& name) const {
    const bool is_named_after_table =
        name.schema == from_.table.schema && name.name.starts_with(from_.table.name + "_");
    if (!is_named_after_table && !from_.has("identity")) return map_(name, own_aliases(name)).name;
    return {mapping_.name.schema, renamed_part(name.name, from_.table, mapping_.name)};
  }

  bool remap_sequence() {
    to_.name = sequence_name(from_.name);
    if (!from_.belongs_to_table()) return true;
    const ColumnMapping column = mapping_.column(from_.fact("column"));
    to_.facts["column"] = column.name.value_or("");
    return column.name && !column.is_set && !mapping_.is_merged;
  }

  bool remap_table() {
    if (mapping_.is_mapped) to_.facts[mapped_fact] = "true";
    if (from_.has("partition_by")) rewrite("partition_by");
    if (mapping_.is_mapped) remap_column_grants();
    return true;
  }

  // Each is like "SELECT (a), UPDATE (b)".
  void remap_column_grants() {
    for (const auto& [grantee, list] : from_.facts_under("column_grant.")) {
      const std::vector<SqlToken> tokens = tokenize_sql(list, SqlFlavour::standard);
      std::vector<std::string> kept;
      for (size_t at = 2; at < tokens.size(); at += 5) {
        const std::string name = tokens[at].unquoted();
        const auto column = mapping_.column(name).name;
        if (column)
          kept.push_back(
              fmt::format("{} ({})", tokens[at - 2].text,
                          *column == name ? std::string(tokens[at].text) : as_server_prints(*column)));
      }
      to_.facts["column_grant." + grantee] = join(kept, ", ");
      if (kept.empty()) to_.facts.erase("column_grant." + grantee);
    }
  }

  bool rename_column(bool may_be_set) {
    const ColumnMapping column = mapping_.column(from_.part);
    to_.part = column.name.value_or("");
    return column.name && (may_be_set || !column.is_set);
  }

  bool remap_column() {
    const ColumnMapping column = mapping_.column(from_.part);
    if (from_.has("generated")) return rename_column(true) && rewrite("expression") && !reads_set_column_;
    if (!column.type.empty() && column.type != from_.fact("type")) {
      to_.facts["type"] = column.type;
      to_.facts.erase("collation");
    }
    if (!column.type.empty()) to_.facts["type_id"] = column.type;
    if (column.is_set || !column.type.empty()) to_.facts.erase("first_value");
    return rename_column(true);
  }

  bool remap_default() {
    SqlEditor sql(from_.fact("expression"), SqlFlavour::standard);
    for (size_t at = 2; at < sql.tokens().size(); ++at) {
      if (!sql.is(at - 2, "nextval") || sql.tokens()[at].text.front() != '\'') continue;
      if (mapping_.is_merged) return false;
      const std::string written = sql.tokens()[at].unquoted();
      const std::vector<SqlToken> parts = tokenize_sql(written, SqlFlavour::standard);
      const TableName name{parts.size() == 3 ? parts[0].unquoted() : "",
                           parts.size() == 3 ? parts[2].unquoted() : ""};
      if (parts.size() == 3 && sequence_name(name) != name) {
        sql.replace(at, at, literal(identifier(sequence_name(name))));
      }
    }
    to_.facts["expression"] = sql.text();
    return true;
  }

  bool remap_parent() {
    const TableName parent{from_.fact("parent_schema"), from_.fact("parent")};
    TableAliases aliases = own_aliases(parent);
    const auto above = std::ranges::find(from_.aliases.qualified, parent.to_string());
    if (above != from_.aliases.qualified.end()) {
      aliases.qualified.assign(above, from_.aliases.qualified.end());
    }
    const TableName name = map_(parent, aliases).name;
    to_.facts["parent_schema"] = name.schema;
    to_.facts["parent"] = name.name;
    return !mapping_.is_merged;
  }

  bool remap_constraint() {
    to_.part = renamed_part(from_.part, from_.table, mapping_.name);
    if (!rewrite("definition")) return false;
    if (from_.fact("type") == "p") return mapping_.additions({}).key.empty();
    return !reads_set_column_ && !mapping_.is_merged;
  }

  bool remap_index() {
    to_.part = renamed_part(from_.part, from_.table, mapping_.name);
    if (!rewrite("definition")) return false;
    if (reads_set_column_ || mapping_.is_merged) to_.facts.erase("unique");
    return true;
  }

  // A policy that cannot be rewritten must not expose rows, so it allows nothing.
  bool remap_policy() {
    if (rewrite("definition") && !reads_set_column_ && !is_unsure_) return true;
    const bool restricts = from_.fact("definition").starts_with("AS RESTRICTIVE");
    to_.facts["definition"] = fmt::format("AS {} USING (false)", restricts ? "RESTRICTIVE" : "PERMISSIVE");
    return true;
  }

  TableMapping mapping_of(const TableName& table) const {
    return table == from_.table ? mapping_ : map_(table, own_aliases(table));
  }

  // Every mapped table that the text could mean, judging by its words alone.
  std::vector<TableMapping> mapped_tables_in(const SqlEditor& sql) const {
    std::vector<TableMapping> tables;
    if (mapping_.is_mapped) tables.push_back(mapping_);
    const std::vector<SqlToken>& tokens = sql.tokens();
    const bool may_name_others = from_.kind == Kind::policy || from_.fact("type") == "f";
    for (size_t at = 2; may_name_others && at < tokens.size(); ++at) {
      if (!sql.is(at - 1, ".") || !may_be_name(tokens[at]) || !may_be_name(tokens[at - 2])) continue;
      TableMapping table = mapping_of({tokens[at - 2].unquoted(), tokens[at].unquoted()});
      if (table.is_mapped || table.is_merged) tables.push_back(std::move(table));
    }
    return tables;
  }

  // Rewrites the names in a fact's SQL. False if it needs a column that is left out, or refers to a merged
  // table.
  bool rewrite(const std::string& fact) {
    SqlEditor sql(from_.fact(fact), SqlFlavour::standard);
    const std::vector<TableMapping> mapped = mapped_tables_in(sql);
    if (mapped.empty()) return true;
    auto names = find_names(opening_for(from_, fact).value(), from_.fact(fact), from_.table);
    if (!names) {
      // A policy could also name a table that has been renamed, and another table may have taken its name.
      is_unsure_ = true;
      names.emplace();
      for (size_t at = 0; at < sql.tokens().size(); ++at) {
        if (may_be_name(sql.tokens()[at])) names->push_back({at, SqlName::Role::unresolved_column});
      }
    }
    for (const SqlName& name : *names) {
      if (!rewrite_name(name, mapped, sql)) return false;
    }
    to_.facts[fact] = sql.text();
    return true;
  }

  bool rewrite_name(const SqlName& name, const std::vector<TableMapping>& mapped, SqlEditor& sql) {
    using Role = SqlName::Role;
    const size_t at = name.token;
    const std::string word = sql.tokens()[at].unquoted();
    const auto mark_unsure = [&] {
      is_unsure_ = true;
      sql.replace(at, at, unmappable);
    };
    if (name.role == Role::unresolved_column) {
      const auto changes = [&](const TableMapping& table) { return changes_column(table, word); };
      if (std::ranges::any_of(mapped, changes)) mark_unsure();
      return true;
    }
    const TableMapping table = name.table.schema.empty() ? TableMapping{name.table} : mapping_of(name.table);
    const bool is_renamed = table.name != name.table;
    // Only a policy can be harmed by a row that has other values, or an alias that hides a name.
    const bool is_harmless_row = name.role == Role::whole_row && from_.kind != Kind::policy;
    switch (is_harmless_row ? Role::qualifier : name.role) {
      case Role::table:
      case Role::unaliased_table:
        // A dump leaves out whatever depends on a mapped table, even if its text stays the same.
        if (table.is_mapped) to_.facts[mapped_fact] = "true";
        if (is_renamed)
          sql.replace(at - 2, at,
                      identifier(table.name) + (name.role == Role::table ? "" : " " + identifier(word)));
        return !table.is_merged;
      case Role::qualifier: {
        // A subquery's alias would hide the new name.
        const auto is_new_name = [&](const SqlToken& token) {
          return may_be_name(token) && token.unquoted() == table.name.name;
        };
        if (table.name.name == word) return true;
        std::ranges::any_of(sql.tokens(), is_new_name) ? mark_unsure()
                                                       : sql.replace(at, at, identifier(table.name.name));
        return true;
      }
      case Role::whole_row:
        if (table.is_mapped) mark_unsure();
        return true;
      default:
        if (!changes_column(table, word)) return true;
        const ColumnMapping column = table.column(word);
        reads_set_column_ = reads_set_column_ || column.is_set;
        if (column.name && *column.name != word) sql.replace(at, at, identifier(*column.name));
        return column.name.has_value();
    }
  }

  void add_additions(std::vector<Definition>& objects) const {
    constexpr int after_every_column = 10'000;
    const Additions additions = mapping_.additions({});
    const auto add = [&](Kind kind, const std::string& part, std::map<std::string, std::string> facts) {
      Definition& object = objects.emplace_back(to_);
      object.kind = kind;
      object.id = fmt::format("{}+{}", to_.id, part);
      object.part = part;
      object.facts = std::move(facts);
      if (to_.has("is_partition")) object.facts["inherited"] = "true";
    };
    for (const Column& column : additions.columns) {
      add(Kind::column, column.name,
          {{"type", column.native_type},
           {"type_id", column.native_type},
           {"number", std::to_string(after_every_column + objects.size())}});
    }
    if (additions.key.empty()) return;
    const std::string columns =
        join(additions.key, ", ", [](const std::string& name) { return identifier(name); });
    add(Kind::constraint, renamed_part("_pkey", {}, to_.name),
        {{"type", "p"}, {"definition", fmt::format("PRIMARY KEY ({})", columns)}});
    if (mapping_.is_merged) objects.back().facts[shared_key_fact] = "true";
  }

  const Definition& from_;
  Definition to_;
  const SchemaMap& map_;
  TableMapping mapping_;
  bool reads_set_column_ = false;
  bool is_unsure_ = false;
};

}  // namespace

std::vector<Definition> remap(const Definition& object, const SchemaMap& map) {
  return Remapper(object, map).remap();
}

}  // namespace tandem::postgres
