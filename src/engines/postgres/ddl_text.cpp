#include "engines/postgres/ddl_text.h"

#include <fmt/format.h>

#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;

std::string parent_of(const Definition& link) {
  return identifier(TableName{link.fact("parent_schema"), link.fact("parent")});
}

std::string create_type(const Definition& type) {
  const std::string head = fmt::format("CREATE {} AS ", title_of(type));
  if (type.fact("form") == "e") {
    const auto label = [&](std::string_view id) { return literal(type.fact("label." + std::string(id))); };
    return fmt::format("{}ENUM ({})", head,
                       type.has("order") ? join(split(type.fact("order"), ' '), ", ", label) : "");
  }
  if (type.fact("form") == "d") {
    return head + type.fact("base") + ";\n" + change_statements({.kind = Kind::type}, type);
  }
  const auto attribute = [&](const auto& column) {
    return identifier(column.second) + " " + type.fact("type." + column.first);
  };
  return fmt::format("{}({})", head, join(type.facts_under("column."), ", ", attribute));
}

}  // namespace

std::string alter_table(const Definition& part) { return "ALTER TABLE " + identifier(part.name); }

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

std::string trigger_state(const Definition& trigger) {
  return fmt::format("{} {} TRIGGER {}", alter_table(trigger), trigger.has("enabled") ? "ENABLE" : "DISABLE",
                     identifier(trigger.part));
}

std::string title_of(const Definition& object, const TableName& name) {
  switch (object.kind) {
    case Kind::schema: return "SCHEMA " + identifier(name.name);
    case Kind::extension: return "EXTENSION " + identifier(name.name);
    case Kind::type: return (object.fact("form") == "d" ? "DOMAIN " : "TYPE ") + identifier(name);
    case Kind::function: return fmt::format("ROUTINE {}({})", identifier(name), object.fact("arguments"));
    case Kind::sequence: return "SEQUENCE " + identifier(name);
    case Kind::view: return (object.has("materialized") ? "MATERIALIZED VIEW " : "VIEW ") + identifier(name);
    default: return "TABLE " + identifier(name);
  }
}

std::string column_text(const Definition& column) {
  std::string text = fmt::format("{} {}", identifier(column.part), column.fact("type"));
  if (column.has("collation")) text += " COLLATE " + column.fact("collation");
  if (!column.has("generated")) return text;
  return fmt::format("{} GENERATED ALWAYS AS ({}) {}", text, column.fact("expression"),
                     column.fact("generated") == "s" ? "STORED" : "VIRTUAL");
}

std::string options_text(const Definition& relation) {
  const auto option = [](const auto& fact) { return identifier(fact.first) + " = " + literal(fact.second); };
  const std::string options = join(relation.facts_under("option."), ", ", option);
  return options.empty() ? "" : " WITH (" + options + ")";
}

std::string sequence_options(const Definition& sequence) {
  return fmt::format("INCREMENT BY {} MINVALUE {} MAXVALUE {} START WITH {} CACHE {} {}CYCLE",
                     sequence.fact("step"), sequence.fact("lowest"), sequence.fact("highest"),
                     sequence.fact("start"), sequence.fact("cache"), sequence.has("cycles") ? "" : "NO ");
}

std::string create_statement(const Definition& object) {
  const std::string part = identifier(object.part);
  const std::string& definition = object.fact("definition");
  switch (object.kind) {
    case Kind::extension:
      return fmt::format("CREATE {} SCHEMA {}", title_of(object), identifier(object.fact("home")));
    case Kind::type: return create_type(object);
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
    case Kind::not_null: return alter_column(object) + " SET NOT NULL";
    case Kind::parent:
      if (!object.has("bound")) return fmt::format("{} INHERIT {}", alter_table(object), parent_of(object));
      return fmt::format("ALTER TABLE {} ATTACH PARTITION {} {}", parent_of(object), identifier(object.name),
                         object.fact("bound"));
    case Kind::constraint:
      return fmt::format("{} ADD CONSTRAINT {} {}", alter_table(object), part, definition);
    case Kind::index:
      return fmt::format("CREATE {}INDEX {} ON {} {}", object.has("unique") ? "UNIQUE " : "", part,
                         identifier(object.name), definition);
    case Kind::view: {
      const std::string_view query =
          std::string_view(object.fact("query")).substr(0, object.fact("query").rfind(';'));
      const bool is_stored = object.has("materialized");
      return fmt::format("CREATE {}{}{} AS\n{}{}", is_stored ? "" : "OR REPLACE ", title_of(object),
                         options_text(object), query, is_stored ? "\nWITH NO DATA" : "");
    }
    case Kind::trigger: return definition + (object.has("enabled") ? "" : ";\n" + trigger_state(object));
    case Kind::policy:
      return fmt::format("CREATE POLICY {} ON {} {}", part, identifier(object.name), definition);
    default: return "CREATE " + title_of(object);
  }
}

std::string drop_statement(const Definition& object) {
  const std::string part = identifier(object.part);
  switch (object.kind) {
    case Kind::column: return fmt::format("{} DROP COLUMN {}", alter_table(object), part);
    case Kind::default_value: return alter_column(object, "ONLY ") + " DROP DEFAULT";
    case Kind::not_null: return alter_column(object) + " DROP NOT NULL";
    case Kind::parent:
      if (!object.has("bound")) {
        return fmt::format("{} NO INHERIT {}", alter_table(object), parent_of(object));
      }
      return fmt::format("ALTER TABLE {} DETACH PARTITION {}", parent_of(object), identifier(object.name));
    case Kind::constraint: return fmt::format("{} DROP CONSTRAINT {}", alter_table(object), part);
    case Kind::index: return "DROP INDEX " + identifier(TableName{object.name.schema, object.part});
    case Kind::trigger: return fmt::format("DROP TRIGGER {} ON {}", part, identifier(object.name));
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
      return fmt::format("ALTER TRIGGER {} ON {} RENAME TO {}", identifier(from), table, identifier(to));
    case Kind::policy:
      return fmt::format("ALTER POLICY {} ON {} RENAME TO {}", identifier(from), table, identifier(to));
    default:
      return fmt::format("ALTER {} RENAME TO {}", title_of(object, {whole.schema, from}), identifier(to));
  }
}

std::vector<std::string> annotation_statements(const Definition* before, const Definition& after) {
  Definition fresh;
  if (after.kind == Kind::function || after.kind == Kind::type) {
    fresh.facts["grant.PUBLIC"] = after.kind == Kind::type ? "USAGE" : "EXECUTE";
  }
  const Definition& old = before != nullptr ? *before : fresh;
  const auto differ = [&](const std::string& fact) { return old.fact(fact) != after.fact(fact); };
  const std::string title = after.kind == Kind::column
                                ? fmt::format("COLUMN {}.{}", identifier(after.name), identifier(after.part))
                                : title_of(after);
  const std::string granted = after.kind == Kind::view ? identifier(after.name) : title;
  std::vector<std::string> statements;
  // A sequence that a column owns has its table's owner.
  if (differ("owner") && !after.has("column")) {
    statements.push_back(fmt::format("ALTER {} OWNER TO {}", title, identifier(after.fact("owner"))));
  }
  for (const auto& [role, rights] : old.facts_under("grant.")) {
    if (differ("grant." + role)) {
      statements.push_back(fmt::format("REVOKE {} ON {} FROM {}", rights, granted, role));
    }
  }
  for (const auto& [role, rights] : after.facts_under("grant.")) {
    if (differ("grant." + role)) {
      statements.push_back(fmt::format("GRANT {} ON {} TO {}", rights, granted, role));
    }
  }
  if (differ("comment")) {
    statements.push_back(fmt::format("COMMENT ON {} IS {}", title, literal(after.fact("comment"))));
  }
  if (after.kind == Kind::sequence && !after.has("identity") && differ("column_id")) {
    statements.push_back(fmt::format(
        "ALTER {} OWNED BY {}", title,
        after.has("column") ? identifier(after.table) + "." + identifier(after.fact("column")) : "NONE"));
  }
  return statements;
}

}  // namespace tandem::postgres
