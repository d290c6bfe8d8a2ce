#include "engines/postgres/schema/ddl_text.h"

#include <fmt/format.h>

#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;

std::string create_type(const Definition& type, int target_version) {
  if (type.fact("form") == "p" || type.has("definition"))
    return fmt::format("CREATE {} {}", title_of(type), type.fact("definition"));
  const std::string head = fmt::format("CREATE {} AS ", title_of(type));
  if (type.fact("form") == "e") {
    const auto label = [&](std::string_view id) { return literal(type.fact("label." + std::string(id))); };
    return fmt::format("{}ENUM ({})", head,
                       type.has("order") ? join(split(type.fact("order"), ' '), ", ", label) : "");
  }
  if (type.fact("form") == "d") {
    return head + type.fact("base") + ";\n" + change_statements({.kind = Kind::type}, type, target_version);
  }
  const auto attribute = [&](const auto& column) {
    return identifier(column.second) + " " + type.fact("type." + column.first);
  };
  return fmt::format("{}({})", head, join(type.facts_under("column."), ", ", attribute));
}

std::string object_title(const Definition& object, const TableName& name) {
  if (object.has("title")) return object.fact("title");
  const std::string& word = object.fact("class");
  return fmt::format("{} {}{}{}", word, name.schema.empty() ? "" : identifier(name.schema) + ".",
                     word == "OPERATOR" ? name.name : identifier(name.name), object.fact("suffix"));
}

}  // namespace

std::string parent_of(const Definition& link) {
  return identifier(TableName{link.fact("parent_schema"), link.fact("parent")});
}

std::string index_title(const Definition& part) {
  return "INDEX " + identifier(TableName{part.name.schema, part.part});
}

std::string alter_opening(const Definition& object) {
  if (object.kind == Kind::column) return alter_column(object, "ONLY ");
  return "ALTER " + (object.kind == Kind::constraint ? index_title(object) : title_of(object));
}

std::string alter_table(const Definition& part, std::string_view only) {
  return fmt::format("ALTER TABLE {}{}", only, identifier(part.name));
}

std::string alter_column(const Definition& part, std::string_view only) {
  return fmt::format("ALTER TABLE {}{} ALTER {}", only, identifier(part.name), identifier(part.part));
}

std::string identity_column(const Definition& sequence) {
  return fmt::format("ALTER TABLE {} ALTER {}", identifier(sequence.table),
                     identifier(sequence.fact("column")));
}

std::string_view generation_of(const Definition& sequence) {
  return sequence.fact("identity") == "a" ? "ALWAYS" : "BY DEFAULT";
}

std::string firing_state(const Definition& part) {
  return fmt::format("{} {} {} {}", alter_table(part, "ONLY "), part.has("enabled") ? "ENABLE" : "DISABLE",
                     part.kind == Kind::rule ? "RULE" : "TRIGGER", identifier(part.part));
}

std::string title_of(const Definition& object, const TableName& name) {
  const auto on_table = [&](std::string_view word, const std::string& part) {
    return fmt::format("{} {} ON {}", word, identifier(part), identifier(name));
  };
  switch (object.kind) {
    case Kind::column: return fmt::format("COLUMN {}.{}", identifier(name), identifier(object.part));
    case Kind::not_null: return on_table("CONSTRAINT", object.fact("constraint"));
    case Kind::constraint: return on_table("CONSTRAINT", object.part);
    case Kind::index: return index_title(object);
    case Kind::trigger: return on_table("TRIGGER", object.part);
    case Kind::policy: return on_table("POLICY", object.part);
    case Kind::rule: return on_table("RULE", object.part);
    case Kind::object: return object_title(object, name);
    case Kind::schema: return "SCHEMA " + identifier(name.name);
    case Kind::extension: return "EXTENSION " + identifier(name.name);
    case Kind::type: return (object.fact("form") == "d" ? "DOMAIN " : "TYPE ") + identifier(name);
    case Kind::function: return fmt::format("ROUTINE {}({})", identifier(name), object.fact("arguments"));
    case Kind::sequence: return "SEQUENCE " + identifier(name);
    case Kind::view: return (object.has("materialized") ? "MATERIALIZED VIEW " : "VIEW ") + identifier(name);
    default: return (object.has("server") ? "FOREIGN TABLE " : "TABLE ") + identifier(name);
  }
}

std::string column_text(const Definition& column) {
  std::string text =
      fmt::format("{} {}", identifier(column.part), column.fact("type")) + foreign_options_text({}, column);
  if (column.has("collation")) text += " COLLATE " + column.fact("collation");
  if (!column.has("generated")) return text;
  return fmt::format("{} GENERATED ALWAYS AS ({}) {}", text, column.fact("expression"),
                     column.fact("generated") == "s" ? "STORED" : "VIRTUAL");
}

std::string option_name(const std::string& key) {
  constexpr std::string_view toast = "toast.";
  return key.starts_with(toast) ? std::string(toast) + identifier(key.substr(toast.size())) : identifier(key);
}

std::string storage_text(const Definition& relation) {
  const auto option = [](const auto& fact) { return option_name(fact.first) + " = " + literal(fact.second); };
  const std::string options = join(relation.facts_under("option."), ", ", option);
  return (relation.has("method") ? " USING " + identifier(relation.fact("method")) : "") +
         (options.empty() ? "" : " WITH (" + options + ")");
}

// One OPTIONS clause, since a foreign data wrapper may require some options together.
std::string foreign_options_text(const Definition& before, const Definition& after) {
  const std::string prefix = "foreign_option.";
  std::vector<std::string> clauses;
  for (const auto& [key, value] : before.facts_under(prefix)) {
    if (!after.has(prefix + key)) clauses.push_back("DROP " + identifier(key));
  }
  for (const auto& [key, value] : after.facts_under(prefix)) {
    if (before.has(prefix + key) && before.fact(prefix + key) == value) continue;
    clauses.push_back(
        fmt::format("{}{} {}", before.has(prefix + key) ? "SET " : "", identifier(key), literal(value)));
  }
  return clauses.empty() ? "" : fmt::format(" OPTIONS ({})", join(clauses, ", "));
}

std::string not_null_text(const Definition& not_null) {
  return fmt::format("CONSTRAINT {} NOT NULL {}{}{}", identifier(not_null.fact("constraint")),
                     identifier(not_null.part), not_null.has("no_inherit") ? " NO INHERIT" : "",
                     not_null.has("not_valid") ? " NOT VALID" : "");
}

std::string sequence_options(const Definition& sequence) {
  return fmt::format("INCREMENT BY {} MINVALUE {} MAXVALUE {} START WITH {} CACHE {} {}CYCLE",
                     sequence.fact("step"), sequence.fact("lowest"), sequence.fact("highest"),
                     sequence.fact("start"), sequence.fact("cache"), sequence.has("cycles") ? "" : "NO ");
}

std::string create_statement(const Definition& object, int target_version) {
  const std::string part = identifier(object.part);
  const std::string& definition = object.fact("definition");
  const std::string_view only = object.has("lacks_partitions") ? "ONLY " : "";
  Definition as_index = object;
  as_index.kind = Kind::index;
  switch (object.kind) {
    case Kind::extension:
      return fmt::format("CREATE {} SCHEMA {}", title_of(object), identifier(object.fact("home")));
    case Kind::type: return create_type(object, target_version);
    case Kind::function: return definition;
    case Kind::sequence:
      if (!object.has("identity")) {
        return fmt::format("CREATE {} AS {} {}", title_of(object), object.fact("type"),
                           sequence_options(object));
      }
      return fmt::format("{} ADD GENERATED {} AS IDENTITY (SEQUENCE NAME {} {})", identity_column(object),
                         generation_of(object), identifier(object.name), sequence_options(object));
    case Kind::default_value:
      return fmt::format("{} SET DEFAULT {}", alter_column(object, "ONLY "), object.fact("expression"));
    case Kind::object: return definition + foreign_options_text({}, object);
    case Kind::parent:
      if (!object.has("bound")) return fmt::format("{} INHERIT {}", alter_table(object), parent_of(object));
      return fmt::format("ALTER TABLE {} ATTACH PARTITION {} {}", parent_of(object), identifier(object.name),
                         object.fact("bound"));
    case Kind::constraint:
      return fmt::format("{} ADD CONSTRAINT {} {}{}", alter_table(object, only), part, definition,
                         object.fact("type") == "x"
                             ? ""
                             : ";\n" + change_statements({.kind = Kind::index}, as_index, target_version));
    case Kind::index:
      return fmt::format("CREATE {}INDEX {} ON {}{} {}", object.has("unique") ? "UNIQUE " : "", part, only,
                         identifier(object.name), definition);
    case Kind::view: {
      const std::string_view query =
          std::string_view(object.fact("query")).substr(0, object.fact("query").rfind(';'));
      const bool is_stored = object.has("materialized");
      return fmt::format("CREATE {}{}{} AS\n{}{}", is_stored ? "" : "OR REPLACE ", title_of(object),
                         storage_text(object), query, is_stored ? "\nWITH NO DATA" : "");
    }
    case Kind::trigger:
    case Kind::rule: return definition + (object.has("enabled") ? "" : ";\n" + firing_state(object));
    case Kind::policy:
      return fmt::format("CREATE POLICY {} ON {} {}", part, identifier(object.name), definition);
    default: return "CREATE " + title_of(object);
  }
}

std::string drop_statement(const Definition& object, std::string_view only) {
  const std::string part = identifier(object.part);
  switch (object.kind) {
    case Kind::column: return fmt::format("{} DROP COLUMN {}", alter_table(object, only), part);
    case Kind::default_value: return alter_column(object, "ONLY ") + " DROP DEFAULT";
    case Kind::not_null: return alter_column(object, only) + " DROP NOT NULL";
    case Kind::parent:
      if (!object.has("bound")) {
        return fmt::format("{} NO INHERIT {}", alter_table(object), parent_of(object));
      }
      return fmt::format("ALTER TABLE {} DETACH PARTITION {}", parent_of(object), identifier(object.name));
    case Kind::constraint: return fmt::format("{} DROP CONSTRAINT {}", alter_table(object, only), part);
    case Kind::policy: return fmt::format("DROP POLICY IF EXISTS {} ON {}", part, identifier(object.name));
    default:
      return object.has("identity") ? identity_column(object) + " DROP IDENTITY IF EXISTS"
                                    : "DROP " + title_of(object);
  }
}

std::string rename_statement(const Definition& object, const TableName& whole, const std::string& from,
                             const std::string& to) {
  const std::string table = identifier(whole);
  switch (object.kind) {
    case Kind::column:
      return fmt::format("ALTER TABLE {} RENAME {} TO {}", table, identifier(from), identifier(to));
    case Kind::constraint:
      return fmt::format("ALTER TABLE {} RENAME CONSTRAINT {} TO {}", table, identifier(from),
                         identifier(to));
    case Kind::index:
      return fmt::format("ALTER INDEX {} RENAME TO {}", identifier(TableName{whole.schema, from}),
                         identifier(to));
    case Kind::trigger:
    case Kind::policy:
    case Kind::rule:
      return fmt::format("ALTER {} {} ON {} RENAME TO {}", name_of(object.kind), identifier(from), table,
                         identifier(to));
    default:
      return fmt::format("ALTER {} RENAME TO {}", title_of(object, {whole.schema, from}), identifier(to));
  }
}

}  // namespace tandem::postgres
