// Definitions name each other by oid, and the planner acts where an oid has changed. Between two databases
// oids say nothing, so here each is replaced by the name that it stands for.

#include "engines/postgres/verify/schema_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>

#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/client/session.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/schema_audit.h"
#include "engines/postgres/schema/ddl_text.h"
#include "engines/postgres/schema/parse_tree.h"
#include "engines/postgres/schema/same_sql.h"
#include "engines/postgres/schema/schema_facts.h"
#include "model/schema_map.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;
using Facts = std::map<std::string, std::string>;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

Facts take_under(Definition& object, const std::string& prefix) {
  Facts taken = object.facts_under(prefix);
  for (const auto& [key, value] : taken) object.facts.erase(prefix + key);
  return taken;
}

void number_members_alike(Definition& object) {
  if (object.has("order")) {
    const Facts labels = take_under(object, "label.");
    object.facts["order"] = join(split(object.fact("order"), ' '), " ", [&](std::string_view oid) {
      const std::string& label = labels.at(std::string(oid));
      std::string id = std::to_string(checksum(label));
      object.facts["label." + id] = label;
      return id;
    });
  }
  // Dropped attributes leave gaps.
  for (const std::string prefix : {"column.", "type."}) {
    int number = 0;
    for (const auto& [old, value] : object.fact("form") == "c" ? take_under(object, prefix) : Facts()) {
      object.facts[fmt::format("{}{:04}", prefix, ++number)] = value;
    }
  }
  if (object.fact("class") != "OPERATOR FAMILY") return;
  const Facts additions = take_under(object, "set.");
  for (const auto& [oid, removal] : take_under(object, "unset.")) {
    const std::string member = removal.substr(removal.find(' ') + 1);
    object.facts["set." + member] = additions.at(oid);
    object.facts["unset." + member] = removal;
  }
}

void name_what_it_refers_to(Definition& object) {
  take_under(object, "type_id.");
  object.facts.erase("query_id");
  object.facts.erase("first_value");
  if (object.kind == Kind::schema) object.id = "s" + object.name.name;
  if (object.has("schema_id")) object.facts["schema_id"] = object.name.schema;
  if (object.kind == Kind::column) object.facts["type_id"] = object.fact("type") + object.fact("collation");
  if (object.has("column_id"))
    object.facts["column_id"] = object.table.to_string() + "." + object.fact("column");
  for (const std::string fact : {"of_type", "expression", "home"}) {
    if (object.facts.erase(fact + "_id") > 0) object.facts[fact + "_id"] = object.fact(fact);
  }
}

// Not compared: facts that follow from others, that Tandem chooses, or that only say how the object was made.
bool is_compared(const Definition& object, std::string_view fact) {
  if (fact.ends_with("_id") || fact == mapped_fact || fact == shared_key_fact || fact == hidden_fact)
    return false;
  for (const std::string_view prefix : {"unset.", "label.", "initial.", "alter."}) {
    if (fact.starts_with(prefix)) return false;
  }
  if (object.kind == Kind::constraint && is_among(fact, {"type", "timing", "valid"})) return false;
  if (object.kind == Kind::column && fact == "base") return false;
  if (object.kind == Kind::not_null && fact == "comment") return false;
  return !is_among(fact, {"number",        "local",
                          "inherited",     "typed",
                          "is_partition",  "replica_identity",
                          "filled",        "runs_as",
                          "runs_as_owner", "constraint",
                          "not_null_name", "order",
                          "class",         "title",
                          "suffix",        "arguments",
                          "granted_on",    "grantor",
                          "grant_opening", "parameter_names",
                          "secret",        "column",
                          "parent",        "parent_schema",
                          "setting",       "role",
                          "clause"});
}

std::string without_maintain(const std::string& privileges) {
  std::vector<std::string_view> rest = split(privileges, ',');
  std::erase_if(rest, [](std::string_view one) { return trim(one) == "MAINTAIN"; });
  return join(rest, ", ", trim);
}

Severity severity_if_extra(const Definition& object) {
  const bool is_granted =
      !object.facts_under("grant.").empty() || !object.facts_under("column_grant.").empty();
  const auto fault_if = [](bool does_harm) { return does_harm ? Severity::fault : Severity::harmless; };
  if (object.fact("class") == setting_class) {
    const bool changes_writes =
        is_among(object.fact("setting"),
                 {"default_transaction_read_only", "default_transaction_isolation", "search_path", "role",
                  "session_replication_role", "row_security", "statement_timeout", "lock_timeout", "timezone",
                  "datestyle", "intervalstyle", "standard_conforming_strings"});
    return changes_writes ? Severity::blocks_cutover : Severity::harmless;
  }
  switch (object.kind) {
    case Kind::default_value:
    case Kind::not_null:
    case Kind::parent:
    case Kind::constraint:
    case Kind::policy: return Severity::fault;
    case Kind::index: return fault_if(object.has("unique"));
    case Kind::sequence: return fault_if(object.has("identity"));
    case Kind::trigger:
    case Kind::rule: return fault_if(object.has("enabled"));
    case Kind::view: return fault_if(is_granted);
    case Kind::function: return fault_if(is_granted && object.has("runs_as_owner"));
    case Kind::object:
      return fault_if((object.has("grantor") && is_granted) || object.fact("set.state") == "ENABLE");
    default: return Severity::harmless;
  }
}

std::vector<int> version_numbers(const std::string& version) {
  std::vector<int> numbers;
  for (const std::string_view part : split(version, '.'))
    numbers.push_back(parse_integer<int>(part).value_or(0));
  return numbers;
}

class PostgresSchemaReader : public SchemaReader {
 public:
  PostgresSchemaReader(const DatabaseUrl& url, const std::stop_token& stop)
      : url_(url),
        stop_(stop),
        session_(url, stop),
        version_(session_.sql().version()),
        own_role_(session_.sql().execute("SELECT quote_ident(current_user)").text()) {}

  std::string dialect() const override { return "PostgreSQL"; }
  int version() const override { return version_; }

  std::vector<Definition> read(bool checks_counters) override {
    Connection& connection = session_.sql();
    constexpr const char* reading_settings =
        "SET lock_timeout = '3s'; SET max_parallel_workers_per_gather = 0";
    connection.execute(reading_settings);
    std::future<CountersBehind> behind;
    if (checks_counters) {
      behind = std::async(std::launch::async, [this] {
        Connection own(url_, stop_);
        own.execute(reading_settings);
        return find_counters_behind(own);
      });
    }
    std::vector<Definition> objects = read_definitions(
        connection,
        fmt::format("{} || ARRAY(SELECT oid FROM pg_proc WHERE oid < 16384 AND proacl IS NOT NULL UNION ALL "
                    "SELECT oid FROM pg_class WHERE oid < 16384 AND relacl IS NOT NULL)",
                    all_owners()));
    std::erase_if(objects, [](const Definition& object) {
      return object.kind == Kind::policy && object.part.starts_with(guard_policy_prefix);
    });
    add_unlogged_facts(connection, objects);
    const CountersBehind counters = checks_counters ? behind.get() : CountersBehind();
    for (Definition& object : objects) {
      if (counters.contains(object.id)) object.facts[behind_rows_fact] = counters.at(object.id);
    }
    return objects;
  }

  std::string unlogged_changes() override { return signature_without_triggers(session_.sql()); }

  SchemaObject object_for(Definition definition, int oldest_version) const override {
    number_members_alike(definition);
    name_what_it_refers_to(definition);
    SchemaObject object{.name = definition.describe() + definition.fact("suffix"),
                        .if_extra = severity_if_extra(definition)};
    if (definition.kind == Kind::function) object.name += fmt::format("({})", definition.fact("arguments"));
    if (definition.kind == Kind::parent)
      object.name += fmt::format(" under {}.{}", definition.fact("parent_schema"), definition.fact("parent"));
    for (const auto& [fact, value] : definition.facts) {
      constexpr int has_maintain = 170000;
      const bool lacks_maintain =
          oldest_version < has_maintain && (fact.starts_with("grant.") || fact == "owner_lacks");
      const std::string compared = lacks_maintain ? without_maintain(value) : value;
      if (is_compared(definition, fact) && !compared.empty()) object.attributes[fact] = compared;
    }
    add_derived_attributes(definition, object.attributes);
    // An invalid index is being built or dropped concurrently.
    if (definition.has("invalid")) {
      object.is_loose = true;
      object.if_missing = Severity::harmless;
    }
    // This setting is often used to stop writes to the source, so the target must not get it.
    const bool stays_behind = definition.fact("setting") == "default_transaction_read_only";
    if (definition.has("setting"))
      object.if_missing = stays_behind ? Severity::harmless : Severity::set_at_cutover;
    object.definition = std::move(definition);
    return object;
  }

  std::optional<Severity> judge(const SchemaObject& wanted,
                                const SchemaDifference::Attribute& attribute) const override {
    const auto& [name, on_source, on_target] = attribute;
    const Definition& object = wanted.definition;
    if (const auto opening = opening_for(object, name);
        opening &&
        is_same_sql(fmt::format("{}{}", *opening, on_source), fmt::format("{}{}", *opening, on_target)))
      return std::nullopt;
    if (name == behind_rows_fact && on_target.empty()) return std::nullopt;
    if ((name == "grant." + own_role_ || name.starts_with("grant." + own_role_ + " ")) &&
        has_all(on_target, on_source))
      return std::nullopt;
    if (name == "fires" && on_target.empty()) return Severity::set_at_cutover;
    if (object.has("setting")) return wanted.if_missing;
    if (name == "tablespace" ||
        (name == "version" && version_numbers(on_target) > version_numbers(on_source)))
      return Severity::harmless;
    // The schema public is the server's own, and 15 took away everybody's right to create in it.
    const bool is_public = object.kind == Kind::schema && object.name.name == "public";
    return object.fact("class") == database_class || is_public ? Severity::blocks_cutover : Severity::fault;
  }

  std::vector<Alteration> repair(const Definition& wanted, const Definition& found,
                                 const SchemaDifference& difference) const override {
    if (must_be_made_again(wanted, difference)) return {{.before = found}, {.after = wanted}};
    const bool loses_attribute =
        wanted.fact("form") == "c" && std::ranges::any_of(difference.attributes, [](const auto& attribute) {
          return attribute.name.starts_with("column.") && !attribute.on_target.empty();
        });
    const bool is_out_of_reach = wanted.fact("form") != found.fact("form") ||
                                 wanted.fact("class") == database_class ||
                                 (wanted.has("generated") && difference.differs_in("generated"));
    if (loses_attribute || is_out_of_reach) return {};
    // A fact that is only spelled differently needs no statement, so it takes the wanted text.
    Definition before = found;
    for (const auto& [fact, value] : wanted.facts) {
      if (is_compared(wanted, fact) && found.has(fact) && fact != behind_rows_fact &&
          !difference.differs_in(fact))
        before.facts[fact] = value;
    }
    for (const std::string& fact :
         {"grant." + own_role_, std::string("replica_identity"), std::string("filled"),
          std::string("inherited"), std::string("constraint"), std::string("not_null_name")}) {
      if (difference.differs_in(fact)) continue;
      before.facts.erase(fact);
      if (wanted.has(fact)) before.facts[fact] = wanted.fact(fact);
    }
    if (!difference.differs_in(behind_rows_fact)) before.facts.erase(behind_rows_fact);
    if (found.has("fires") && difference.differs_in("fires")) before.facts["enabled"] = "always";
    return {alteration_to(wanted, std::move(before))};
  }

  std::string guard(const Definition& wanted, const Definition& found) const override {
    if (wanted.kind != Kind::column || wanted.fact("type") == found.fact("type") || found.has("generated"))
      return {};
    return "DO " + literal(fmt::format("BEGIN LOCK {0}; IF EXISTS (SELECT FROM {0} WHERE {1}::{2}::{3}::text "
                                       "IS DISTINCT FROM {1}::text) THEN RAISE {4}; END IF; END",
                                       identifier(found.name), identifier(found.part), wanted.fact("type"),
                                       found.fact("type"), literal(changes_values)));
  }

  std::string counter_statement(const Definition& found) const override {
    return fmt::format("SELECT setval({}, {})", literal(identifier(found.name)),
                       found.fact(behind_rows_fact));
  }

  std::string as_script(const std::vector<std::string>& statements) const override {
    return fmt::format(
        "BEGIN;\nSET LOCAL search_path = ''; SET LOCAL check_function_bodies = off;\n{};\nCOMMIT;",
        join(statements, ";\n"));
  }

  CutoverStep cutover_step(const Definition& wanted) const override {
    if (wanted.has("setting")) {
      const std::string role =
          wanted.fact("role").empty() ? "" : fmt::format("ROLE {} IN ", identifier(wanted.fact("role")));
      return {"DO " + literal(fmt::format("BEGIN EXECUTE {} || quote_ident(current_database()) || {}; END",
                                          literal(fmt::format("ALTER {}DATABASE ", role)),
                                          literal(" " + wanted.fact("clause"))))};
    }
    if (wanted.kind == Kind::object) {
      return {fmt::format("ALTER {} ENABLE {}", title_of(wanted), wanted.fact("fires")),
              fmt::format("ALTER {} {}", title_of(wanted), wanted.fact("set.state"))};
    }
    return {fmt::format("{} ENABLE {} {} {}", alter_table(wanted, "ONLY "), wanted.fact("fires"),
                        name_of(wanted.kind), identifier(wanted.part)),
            firing_state(wanted)};
  }

 private:
  static bool has_all(const std::string& privileges, const std::string& wanted) {
    return wanted.empty() || std::ranges::all_of(split(wanted, ','), [&](std::string_view one) {
             return privileges.find(trim(one)) != std::string::npos;
           });
  }

  static void add_derived_attributes(const Definition& object, Facts& attributes) {
    if (object.has("order")) {
      attributes["labels"] = join(split(object.fact("order"), ' '), ", ", [&](std::string_view id) {
        return literal(object.fact("label." + std::string(id)));
      });
    }
    if (object.has("column_id")) attributes["owned by"] = object.fact("column_id");
    if (object.has(behind_rows_fact)) attributes[behind_rows_fact] = "true";
    if (object.has(hidden_fact))
      attributes["value"] =
          fmt::format("not shown, with the checksum {:04x}", checksum(object.fact("value")) >> 48);
  }

  // These objects cannot be altered in place, and hold no data, so they are dropped and created again.
  static bool must_be_made_again(const Definition& wanted, const SchemaDifference& difference) {
    const auto differs_in_any = [&](std::initializer_list<std::string_view> attributes) {
      return std::ranges::any_of(attributes,
                                 [&](std::string_view name) { return difference.differs_in(name); });
    };
    const std::string& definition = wanted.fact("definition");
    const bool is_fixed = wanted.kind == Kind::index || wanted.kind == Kind::constraint ||
                          definition.starts_with("CREATE CONSTRAINT ") ||
                          (wanted.kind == Kind::object && !definition.starts_with("CREATE OR REPLACE "));
    return is_fixed && differs_in_any({"definition", "unique", "invalid", "disabled"});
  }

  DatabaseUrl url_;
  std::stop_token stop_;
  Session session_;
  int version_;
  // Tandem needs rights on the target that the source need not have given it.
  std::string own_role_;
};

}  // namespace

std::unique_ptr<SchemaReader> open_schema_reader(const DatabaseUrl& url, const std::stop_token& stop) {
  return std::make_unique<PostgresSchemaReader>(url, stop);
}

}  // namespace tandem::postgres
