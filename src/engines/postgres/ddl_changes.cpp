// The part of ddl_text.h that alters an object in place.

#include <fmt/format.h>

#include "engines/postgres/ddl_text.h"
#include "engines/postgres/sql.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;

class Changes {
 public:
  Changes(const Definition& before, const Definition& after) : before_(before), after_(after) {}

  std::string take() { return join(statements_, ";\n"); }

  void of_table() {
    if (differ("unlogged")) add("ALTER {} SET {}", title(), after_.has("unlogged") ? "UNLOGGED" : "LOGGED");
    if (differ("row_security")) {
      add("ALTER {} {} ROW LEVEL SECURITY", title(), after_.has("row_security") ? "ENABLE" : "DISABLE");
    }
    if (differ("forces_row_security")) {
      add("ALTER {} {}FORCE ROW LEVEL SECURITY", title(), after_.has("forces_row_security") ? "" : "NO ");
    }
    of_options();
  }

  void of_view() {
    rename_columns("COLUMN");
    if (differ("query") && !after_.has("materialized")) add("{}", create_statement(after_));
    of_options();
  }

  void of_sequence() {
    if (sequence_options(before_) != sequence_options(after_) || differ("type")) {
      add("ALTER {} AS {} {}", title(), after_.fact("type"), sequence_options(after_));
    }
    if (differ("identity")) add("{} SET GENERATED {}", identity_column(after_), generation_of(after_));
  }

  void of_column() {
    if (before_.has("generated") && !after_.has("generated")) add("{} DROP EXPRESSION", alter_column(after_));
    if (after_.has("generated") && differ("expression_id") && differ("expression") && !differ("type_id")) {
      add("{} SET EXPRESSION AS ({})", alter_column(after_), after_.fact("expression"));
    }
  }

  void of_constraint() {
    const std::string name = identifier(after_.part);
    if (differ("timing")) add("{} ALTER CONSTRAINT {} {}", alter_table(after_), name, after_.fact("timing"));
    if (differ("valid") && after_.has("valid")) add("{} VALIDATE CONSTRAINT {}", alter_table(after_), name);
  }

  void of_trigger() {
    constexpr std::string_view opening = "CREATE TRIGGER ";
    const std::string& definition = after_.fact("definition");
    const bool replaces = differ("definition") && definition.starts_with(opening);
    if (replaces) add("CREATE OR REPLACE TRIGGER {}", definition.substr(opening.size()));
    if (differ("enabled") || (replaces && !after_.has("enabled"))) add("{}", trigger_state(after_));
  }

  void of_extension() {
    if (differ("home_id")) add("ALTER {} SET SCHEMA {}", title(), identifier(after_.fact("home")));
    if (differ("version")) add("ALTER {} UPDATE TO {}", title(), literal(after_.fact("version")));
  }

  void of_enum() {
    if (!after_.has("order")) return;
    const auto label = [](const Definition& type, std::string_view id) {
      return literal(type.fact("label." + std::string(id)));
    };
    const std::vector<std::string_view> order = split(after_.fact("order"), ' ');
    for (const std::string_view id : order) {
      const std::string key = "label." + std::string(id);
      if (before_.has(key) && differ(key)) {
        add("ALTER {} RENAME VALUE {} TO {}", title(), label(before_, id), label(after_, id));
      }
    }
    for (size_t at = 0; at < order.size(); ++at) {
      if (before_.has("label." + std::string(order[at]))) continue;
      std::string place = at == 0 ? "" : " AFTER " + label(after_, order[at - 1]);
      if (at == 0 && before_.has("order")) {
        place = " BEFORE " + label(after_, split(before_.fact("order"), ' ').front());
      }
      add("ALTER {} ADD VALUE IF NOT EXISTS {}{}", title(), label(after_, order[at]), place);
    }
  }

  void of_domain() {
    if (differ("default")) {
      add("ALTER {} {}", title(),
          after_.has("default") ? "SET DEFAULT " + after_.fact("default") : "DROP DEFAULT");
    }
    if (differ("not_null")) add("ALTER {} {} NOT NULL", title(), after_.has("not_null") ? "SET" : "DROP");
    for (const auto& [name, check] : before_.facts_under("check.")) {
      if (differ("check." + name)) add("ALTER {} DROP CONSTRAINT IF EXISTS {}", title(), identifier(name));
    }
    for (const auto& [name, check] : after_.facts_under("check.")) {
      if (differ("check." + name)) add("ALTER {} ADD CONSTRAINT {} {}", title(), identifier(name), check);
    }
  }

  void of_composite() {
    for (const auto& [number, name] : before_.facts_under("column.")) {
      if (!after_.has("column." + number)) {
        add("ALTER {} DROP ATTRIBUTE IF EXISTS {}", title(), identifier(name));
      }
    }
    rename_columns("ATTRIBUTE");
    for (const auto& [number, type] : after_.facts_under("type.")) {
      const std::string name = identifier(after_.fact("column." + number));
      if (!before_.has("type." + number)) {
        add("ALTER {} ADD ATTRIBUTE {} {}", title(), name, type);
      } else if (differ("type." + number)) {
        add("ALTER {} ALTER ATTRIBUTE {} TYPE {}", title(), name, type);
      }
    }
  }

  void replace_if_changed(const std::string& fact) {
    if (!differ(fact)) return;
    if (after_.kind == Kind::policy) add("{}", drop_statement(after_));
    add("{}", create_statement(after_));
  }

 private:
  template <typename... Arguments>
  void add(fmt::format_string<Arguments...> form, Arguments&&... arguments) {
    statements_.push_back(fmt::format(form, std::forward<Arguments>(arguments)...));
  }

  bool differ(const std::string& fact) const { return before_.fact(fact) != after_.fact(fact); }
  std::string title() const { return title_of(after_); }

  void of_options() {
    for (const auto& [name, value] : before_.facts_under("option.")) {
      if (!after_.has("option." + name)) add("ALTER {} RESET ({})", title(), identifier(name));
    }
    for (const auto& [name, value] : after_.facts_under("option.")) {
      if (differ("option." + name)) add("ALTER {} SET ({} = {})", title(), identifier(name), literal(value));
    }
  }

  void rename_columns(std::string_view word) {
    for (const auto& [number, name] : before_.facts_under("column.")) {
      if (!after_.has("column." + number) || !differ("column." + number)) continue;
      add("ALTER {} RENAME {} {} TO {}", title(), word, identifier(name),
          identifier(after_.fact("column." + number)));
    }
  }

  const Definition& before_;
  const Definition& after_;
  std::vector<std::string> statements_;
};

}  // namespace

std::string change_statements(const Definition& before, const Definition& after) {
  Changes changes(before, after);
  switch (after.kind) {
    case Kind::extension: changes.of_extension(); break;
    case Kind::type:
      changes.of_enum();
      changes.of_domain();
      changes.of_composite();
      break;
    case Kind::function:
    case Kind::policy: changes.replace_if_changed("definition"); break;
    case Kind::sequence: changes.of_sequence(); break;
    case Kind::table: changes.of_table(); break;
    case Kind::column: changes.of_column(); break;
    case Kind::default_value: changes.replace_if_changed("expression"); break;
    case Kind::constraint: changes.of_constraint(); break;
    case Kind::view: changes.of_view(); break;
    case Kind::trigger: changes.of_trigger(); break;
    default: break;
  }
  return changes.take();
}

}  // namespace tandem::postgres
