// Turns pg_dump's entries into steps for a first copy: the chosen tables, what they depend on, and their
// parts. Tables come before the rows and keys right after. Most other indexes, and foreign keys, wait until
// all tables are at one position, since rows from different snapshots may violate constraints. Any step may
// fail, so each is arranged to leave the target allowing no more access than the source.
#include "engines/postgres/schema/schema_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "engines/postgres/catalog/catalog.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/replica_identity.h"
#include "engines/postgres/schema/ddl_annotations.h"
#include "engines/postgres/schema/dump_archive.h"
#include "engines/postgres/schema/dump_facts.h"
#include "engines/postgres/schema/parse_tree.h"

namespace tandem::postgres {
namespace {

using Phase = SchemaStep::Phase;

bool is_one_of(const DumpEntry& entry, std::initializer_list<std::string_view> kinds) {
  return std::ranges::find(kinds, entry.kind) != kinds.end();
}

bool is_relation(const DumpEntry& entry) {
  return is_one_of(entry, {"TABLE", "VIEW", "MATERIALIZED VIEW", "FOREIGN TABLE"});
}

bool is_about_session_or_data(const DumpEntry& entry) {
  return entry.section == DumpEntry::Section::data ||
         is_one_of(entry, {"ENCODING", "STDSTRINGS", "SEARCHPATH", "DATABASE", "DATABASE PROPERTIES", "BLOB",
                           "BLOB METADATA", "MATERIALIZED VIEW DATA", "STATISTICS DATA"});
}

bool is_annotation(const DumpEntry& entry) { return is_one_of(entry, {"COMMENT", "ACL", "SECURITY LABEL"}); }

bool is_part_of_another(const DumpEntry& entry) {
  const bool identity_sequence = entry.kind == "SEQUENCE" && entry.definition.starts_with("ALTER ");
  return identity_sequence || is_annotation(entry) ||
         is_one_of(entry, {"DEFAULT", "CONSTRAINT", "CHECK CONSTRAINT", "FK CONSTRAINT", "INDEX",
                           "INDEX ATTACH", "TABLE ATTACH", "TRIGGER", "RULE", "POLICY", "ROW SECURITY",
                           "SEQUENCE OWNED BY", "STATISTICS"});
}

// A trigger or rule that fires during replication would repeat, or add to, what the source's rows
// already show. For every other session it is made to behave as on the source.
std::string without_replica_firing(std::string definition) {
  const size_t last_statement = definition.rfind("\nALTER ");
  for (const auto& [from, to] : {std::pair<std::string_view, std::string_view>{" ENABLE ALWAYS ", " ENABLE "},
                                 {" ENABLE REPLICA ", " DISABLE "}}) {
    if (const size_t at = definition.find(from, last_statement); at != std::string::npos) {
      definition.replace(at, from.size(), to);
    }
  }
  return definition;
}

// Removes the replica identity that Tandem set, which the dump has as the last statement of a table or an
// index.
std::string without_identity(const std::string& definition) {
  const size_t start = definition.rfind("\nALTER TABLE ONLY ", definition.rfind(" REPLICA IDENTITY "));
  const size_t end = definition.find(";\n", start);
  if (end == std::string::npos ||
      definition.substr(start, end - start).find(" REPLICA IDENTITY ") == std::string::npos)
    return definition;
  return definition.substr(0, start) + definition.substr(end + 1);
}

// Some versions keep an internal option, pg_attver, on each column. A pg_dump that does not know it prints
// it.
std::string without_column_versions(const std::string& definition) {
  constexpr std::string_view option = "pg_attver=";
  constexpr std::string_view opening = " SET (";
  if (definition.find(option) == std::string::npos) return definition;
  std::string kept;
  size_t done = 0;
  for (const std::string_view statement : split_statements(definition)) {
    const size_t list = statement.rfind(opening);
    if (!trim(statement).starts_with("ALTER ") || list == std::string_view::npos) continue;
    const size_t at = statement.find(option, list);
    if (at == std::string_view::npos) continue;
    size_t from = at;
    size_t to = statement.find_first_of(",)", at);
    if (statement[to] == ',') {
      ++to;
    } else if (at > list + opening.size()) {
      from = statement.rfind(',', at);
    } else {
      from = 0;
      to = statement.size() + 1;
    }
    const auto start = static_cast<size_t>(statement.data() - definition.data());
    kept += definition.substr(done, start + from - done);
    done = start + to;
  }
  return kept + definition.substr(done);
}

bool is_restrictive_policy(const DumpEntry& entry) {
  return entry.kind == "POLICY" && entry.definition.find(" AS RESTRICTIVE") != std::string::npos;
}

// The id by which later schema changes name the entry's object.
std::string definition_id(const DumpEntry& entry) {
  static const std::map<std::string_view, char> letters = {{"TABLE", 'r'},
                                                           {"VIEW", 'r'},
                                                           {"MATERIALIZED VIEW", 'r'},
                                                           {"FOREIGN TABLE", 'r'},
                                                           {"SEQUENCE", 'r'},
                                                           {"FUNCTION", 'f'},
                                                           {"PROCEDURE", 'f'},
                                                           {"TYPE", 't'},
                                                           {"DOMAIN", 't'},
                                                           {"SCHEMA", 's'},
                                                           {"EXTENSION", 'e'},
                                                           {"INDEX", 'i'},
                                                           {"CONSTRAINT", 'k'},
                                                           {"CHECK CONSTRAINT", 'k'},
                                                           {"FK CONSTRAINT", 'k'},
                                                           {"TRIGGER", 'g'},
                                                           {"POLICY", 'o'},
                                                           {"RULE", 'w'}};
  return fmt::format("{}{}", letters.contains(entry.kind) ? letters.at(entry.kind) : 'x', entry.oid);
}

// Grants come late, so that nobody can read a table before its policies exist. Late checks may need them.
enum class DumpTurn { objects, grants, late_checks, comments_on_checks };

DumpTurn turn_of(const DumpEntry& entry) {
  if (is_one_of(entry, {"ACL", "DEFAULT ACL"})) return DumpTurn::grants;
  return entry.definition.starts_with("COMMENT ON CONSTRAINT ") ? DumpTurn::comments_on_checks
                                                                : DumpTurn::objects;
}

// Splits at each semicolon that ends a line outside a quoted name. A grant stays with its grantor.
std::vector<std::string> split_grants(std::string_view definition) {
  std::vector<std::string> statements(1);
  bool quoted = false;
  for (const char letter : definition) {
    statements.back() += letter;
    if (letter == '"') quoted = !quoted;
    const std::string& last = statements.back();
    if (!quoted && last.ends_with(last.starts_with("SET ") ? "RESET SESSION AUTHORIZATION;\n" : ";\n"))
      statements.emplace_back();
  }
  statements.pop_back();
  return statements;
}

class DumpPlanner {
 public:
  DumpPlanner(std::vector<DumpEntry> entries, DumpFacts facts, SchemaScope scope)
      : entries_(std::move(entries)), facts_(std::move(facts)), scope_(scope) {
    // Tables that are added later need no late checks: the others are filled, and a partition needs its
    // parent's checks.
    if (scope == SchemaScope::tables) facts_.late_checks.clear();
    std::erase_if(entries_, [](const DumpEntry& entry) {
      if (entry.kind == "EVENT TRIGGER") return entry.tag.starts_with("_tandem_");
      return entry.kind == "TRIGGER" && entry.tag.find(" _tandem_") != std::string::npos;
    });
    for (const DumpEntry& entry : entries_) by_id_[entry.id] = &entry;
  }

  std::vector<SchemaStep> plan(const std::set<TableName>& tables, const std::set<TableName>& apart) {
    std::set<std::string> schemas;
    for (const TableName& table : tables) schemas.insert(table.schema);
    std::set<int64_t> wanted;
    for (const DumpEntry& entry : entries_) {
      if (entry.kind == "TABLE" && tables.contains({entry.schema, entry.tag})) include(entry, required_);
      if (entry.kind == "SEQUENCE" && tables.contains({entry.schema, entry.tag}) &&
          owner_of(entry) == nullptr) {
        include(entry, wanted);
      }
      const bool beside_tables = schemas.contains(entry.schema) && entry.kind != "SEQUENCE";
      const bool in_scope = scope_ == SchemaScope::database ||
                            (scope_ == SchemaScope::schemas && (beside_tables || entry.kind == "EXTENSION"));
      if (in_scope && !is_about_session_or_data(entry) && owner_of(entry) == nullptr) include(entry, wanted);
    }
    wanted.insert(required_.begin(), required_.end());
    // Parts bring what they depend on, such as a trigger's function, which has parts of its own.
    for (size_t before = 0; before != wanted.size();) {
      before = wanted.size();
      for (const DumpEntry& entry : entries_) {
        const DumpEntry* owner = owner_of(entry);
        if (owner != nullptr && wanted.contains(owner->id)) include(entry, wanted);
      }
    }

    leave_out(apart, wanted);
    for (const DumpTurn turn :
         {DumpTurn::objects, DumpTurn::grants, DumpTurn::late_checks, DumpTurn::comments_on_checks}) {
      for (const DumpEntry& entry : entries_) {
        if (!wanted.contains(entry.id)) continue;
        if (turn == DumpTurn::late_checks && entry.kind == "TABLE") add_late_checks(entry);
        if (turn == turn_of(entry)) add_steps(entry);
      }
    }
    return std::move(steps_);
  }

 private:
  void include(const DumpEntry& root, std::set<int64_t>& ids) const {
    for (std::vector<int64_t> pending = {root.id}; !pending.empty();) {
      const auto entry = by_id_.find(pending.back());
      pending.pop_back();
      if (entry == by_id_.end() || is_about_session_or_data(*entry->second) ||
          !ids.insert(entry->first).second) {
        continue;
      }
      pending.insert(pending.end(), entry->second->dependencies.begin(), entry->second->dependencies.end());
    }
  }

  // Removes `tables` and what depends on them, except another table's restrictive policy, which hides rows.
  void leave_out(const std::set<TableName>& tables, std::set<int64_t>& wanted) const {
    std::set<int64_t> gone;
    const auto is_gone = [&](int64_t id) { return gone.contains(id); };
    for (size_t before = 1; before != gone.size();) {
      before = gone.size();
      for (const DumpEntry& entry : entries_) {
        const bool is_named = entry.kind == "TABLE" && tables.contains({entry.schema, entry.tag});
        if (is_named || std::ranges::any_of(entry.dependencies, is_gone)) gone.insert(entry.id);
      }
    }
    std::erase_if(wanted, [&](int64_t id) {
      const DumpEntry& entry = *by_id_.at(id);
      return is_gone(is_restrictive_policy(entry) && owner_of(entry) != nullptr ? owner_of(entry)->id : id);
    });
  }

  const DumpEntry* owner_of(const DumpEntry& entry) const {
    if (!is_part_of_another(entry)) return nullptr;
    const DumpEntry* best = nullptr;
    size_t best_score = 0;
    for (const int64_t id : entry.dependencies) {
      const auto found = by_id_.find(id);
      if (found == by_id_.end()) continue;
      const DumpEntry& other = *found->second;
      if (is_annotation(entry)) return &other;
      // Most parts are named after their owner. An index is not, but it depends on one relation only.
      const bool named_after = other.schema == entry.schema &&
                               (entry.tag == other.tag || entry.tag.starts_with(other.tag + " ") ||
                                (entry.kind == "INDEX ATTACH" && other.tag.ends_with(" " + entry.tag)));
      size_t score = is_relation(other) ? 1 : 0;
      if (named_after) score += 2 + 2 * other.tag.size();
      if (score > best_score) {
        best = &other;
        best_score = score;
      }
    }
    return best;
  }

  uint64_t add_step(SchemaStep step) {
    step.number = steps_.size();
    steps_.push_back(std::move(step));
    return steps_.back().number;
  }

  Phase phase_of(const DumpEntry& entry, const DumpEntry* owner, const SchemaStep& step) const {
    if (is_one_of(entry, {"INDEX", "CONSTRAINT"}) && facts_.keys.contains(entry.oid)) return Phase::keys;
    if (entry.kind == "INDEX" && facts_.early_indexes.contains(entry.oid)) return Phase::tables;
    const bool opens_rows = entry.kind == "ACL" && owner != nullptr && is_relation(*owner);
    // The rows of a partition that joins later may still be on their way out of the default partition.
    const bool joins_later = entry.kind == "TABLE ATTACH" && scope_ == SchemaScope::tables;
    const bool is_late = entry.section == DumpEntry::Section::after_data || opens_rows || joins_later ||
                         turn_of(entry) == DumpTurn::comments_on_checks ||
                         (step.owner && steps_[*step.owner].phase != Phase::tables);
    return is_late ? Phase::finish : Phase::tables;
  }

  std::string statement_for(const DumpEntry& entry, const DumpEntry* owner) const {
    const DumpEntry& whole = owner != nullptr ? *owner : entry;
    const std::string name = identifier(TableName{whole.schema, whole.tag});
    std::string statement = without_column_versions(entry.definition);
    if (is_one_of(entry, {"TABLE", "INDEX", "CONSTRAINT"}) &&
        facts_.identities.contains({whole.schema, whole.tag})) {
      statement = without_identity(statement);
    }
    if (is_one_of(entry, {"TRIGGER", "RULE", "EVENT TRIGGER"})) statement = without_replica_firing(statement);
    if (entry.kind == "RULE" && statement.starts_with("CREATE RULE "))
      statement = as_right_owner(whole) + statement;
    // Until the function has its real owner, SECURITY DEFINER would run it with Tandem's rights.
    if (is_security_definer(entry))
      statement += fmt::format("ALTER {} SECURITY INVOKER;\n", owned_object(entry));
    if (entry.kind == "TABLE") {
      const size_t parents = statement.find("\n)\nINHERITS (");
      if (facts_.column_orders.contains(entry.oid) && parents != std::string::npos) {
        statement.insert(parents + std::string_view("\n)\nINHERITS (").size(),
                         fmt::format("{}, ", column_order_table));
        statement = fmt::format("{0}\n{1}ALTER TABLE {2} NO INHERIT {3};\nDROP TABLE {3};\n",
                                facts_.column_orders.at(entry.oid), statement, name, column_order_table);
      }
      for (auto [check, end] = facts_.late_checks.equal_range(entry.oid); check != end; ++check) {
        statement += fmt::format("ALTER TABLE {} DROP CONSTRAINT IF EXISTS {};\n", name, check->second.name);
      }
      // The source's default privileges are on the target by now, and may give more than this table has.
      if (scope_ == SchemaScope::tables) statement += revoking_all(name);
    }
    if (!entry.tablespace.empty()) statement = prefer_tablespace(entry.tablespace) + statement;
    if (entry.access_method.empty()) return statement;
    return fmt::format("SET LOCAL default_table_access_method = {};\n{}", literal(entry.access_method),
                       statement);
  }

  bool is_security_definer(const DumpEntry& entry) const {
    return is_one_of(entry, {"FUNCTION", "PROCEDURE"}) && facts_.security_definers.contains(entry.oid);
  }

  // Goes before a statement that lends the owner's rights to others, so that it fails if the owner stays
  // Tandem.
  static std::string as_right_owner(const DumpEntry& relation) {
    return fmt::format("ALTER {} OWNER TO {};\n", owned_object(relation), identifier(relation.owner));
  }

  void add_steps(const DumpEntry& entry) {
    const DumpEntry* owner = owner_of(entry);
    SchemaStep step{.description = fmt::format("{} {}{}{}", ascii_lower(entry.kind), entry.schema,
                                               entry.schema.empty() ? "" : ".", entry.tag),
                    .statement = statement_for(entry, owner),
                    .is_annotation = is_annotation(entry)};
    step.object_id =
        definition_id(owner != nullptr && (is_annotation(entry) || entry.oid == 0) ? *owner : entry);
    if (owner != nullptr && step_numbers_.contains(owner->id)) step.owner = step_numbers_.at(owner->id);
    step.phase = phase_of(entry, owner, step);
    if (entry.kind == "ACL") return add_grants(entry, owner, step);

    step.parallel = is_one_of(entry, {"INDEX", "CONSTRAINT"});
    const bool shapes_table = step.parallel || entry.kind == "TABLE ATTACH";
    step.required = required_.contains(entry.id) || entry.kind == "ROW SECURITY" ||
                    (shapes_table && owner != nullptr && required_.contains(owner->id));
    if (entry.kind == "TABLE") step.runs_code_of = {entry.schema, entry.tag};
    if (owner != nullptr && is_relation(*owner)) {
      const TableName table{owner->schema, owner->tag};
      const std::string part =
          identifier(std::string_view(entry.tag).substr(std::min(entry.tag.size(), owner->tag.size() + 1)));
      if (shapes_table || entry.kind == "STATISTICS") step.runs_code_of = table;
      if (is_restrictive_policy(entry)) {
        step.stand_in = policy_stand_in(part, identifier(table));
        step.remedy =
            fmt::format("DROP POLICY IF EXISTS {} ON {};\n{}", part, identifier(table), step.statement);
      }
      if (entry.kind == "FK CONSTRAINT") allow_not_valid(step, table, part);
    }
    step_numbers_[entry.id] = add_step(step);
    add_parts(entry);
  }

  // The source's own rows may violate the constraint, so its stand-in adds it NOT VALID.
  static void allow_not_valid(SchemaStep& step, const TableName& table, const std::string& constraint) {
    step.stand_in = step.statement.substr(0, step.statement.rfind(';')) + " NOT VALID";
    step.remedy = fmt::format("ALTER TABLE {} DROP CONSTRAINT IF EXISTS {};\n{}", identifier(table),
                              constraint, step.statement);
  }

  // One step for each grant, so that a missing role does not cost the object its other grants and
  // revocations.
  void add_grants(const DumpEntry& entry, const DumpEntry* owner, SchemaStep step) {
    const bool is_view = owner != nullptr && is_one_of(*owner, {"VIEW", "MATERIALIZED VIEW"});
    const bool is_made_here =
        step.owner && owner->kind != "EXTENSION" && !owner->definition.starts_with("--");
    for (const std::string& grant : split_grants(entry.definition)) {
      step.may_be_missing = grant.starts_with("REVOKE ");
      step.required = step.may_be_missing && is_made_here;
      step.statement = is_view && !step.may_be_missing ? as_right_owner(*owner) + grant : grant;
      add_step(step);
    }
  }

  void add_parts(const DumpEntry& entry) {
    const TableName name{entry.schema, entry.tag};
    if (const std::string object = owned_object(entry); !object.empty()) {
      add_part(
          entry, "the owner",
          step_to_set_owner(object, entry.schema, entry.owner, false, is_security_definer(entry)).statements);
      if (is_one_of(entry, {"TABLE", "MATERIALIZED VIEW"}) && !entry.tablespace.empty()) {
        add_part(entry, "the tablespace",
                 fmt::format("ALTER {} SET TABLESPACE {}", object, identifier(entry.tablespace)));
      }
    }
    if (entry.kind == "TABLE" && facts_.identities.contains(name) &&
        facts_.identities.at(name) != "default") {
      add_part(entry, "the replica identity",
               fmt::format("ALTER TABLE ONLY {} REPLICA IDENTITY {}", identifier(name),
                           identity_clause(facts_.identities.at(name))))
          .phase = Phase::finish;
    }
    if (entry.kind == "MATERIALIZED VIEW" && facts_.filled_views.contains(entry.oid)) {
      SchemaStep& rows = add_part(entry, "the rows",
                                  as_right_owner(entry) + "REFRESH MATERIALIZED VIEW " + identifier(name));
      rows.phase = Phase::statistics;
      rows.runs_code_of = name;
    }
  }

  void add_late_checks(const DumpEntry& table) {
    const TableName name{table.schema, table.tag};
    for (auto [next, end] = facts_.late_checks.equal_range(table.oid); next != end; ++next) {
      const DumpFacts::Check& check = next->second;
      if (check.definition.empty()) continue;
      SchemaStep& step = add_part(table, "the check " + check.name,
                                  fmt::format("ALTER TABLE {} ADD CONSTRAINT {} {};", identifier(name),
                                              check.name, check.definition));
      step.phase = Phase::finish;
      step.runs_code_of = name;
      step.is_annotation = false;
      allow_not_valid(step, name, check.name);
    }
  }

  // Uses the tablespace if the target has it, and the default otherwise.
  static std::string prefer_tablespace(const std::string& tablespace) {
    return fmt::format(
        "SELECT set_config('default_tablespace', spcname, true) FROM pg_tablespace WHERE spcname = {};\n",
        literal(tablespace));
  }

  // How ALTER ... OWNER TO names the object, taken from its DROP statement. Empty if it has no owner of its
  // own.
  static std::string owned_object(const DumpEntry& entry) {
    const bool has_owner = !entry.owner.empty() &&
                           (!is_part_of_another(entry) || entry.kind == "STATISTICS") &&
                           !is_one_of(entry, {"USER MAPPING", "SHELL TYPE", "CAST", "TRANSFORM"});
    if (has_owner && entry.kind == "SCHEMA") return "SCHEMA " + identifier(entry.tag);
    if (!has_owner || !entry.drop_statement.starts_with("DROP ")) return {};
    std::string_view object = trim(entry.drop_statement).substr(std::string_view("DROP ").size());
    object.remove_suffix(object.ends_with(" CASCADE;") ? 9 : 1);
    return std::string(object);
  }

  SchemaStep& add_part(const DumpEntry& entry, std::string_view what, const std::string& statement) {
    const SchemaStep& creation = steps_[step_numbers_.at(entry.id)];
    add_step({.phase = creation.phase,
              .description = fmt::format("{} of {}", what, creation.description),
              .statement = statement,
              .owner = creation.number,
              .object_id = creation.object_id,
              .is_annotation = true});
    return steps_.back();
  }

  std::vector<DumpEntry> entries_;
  DumpFacts facts_;
  SchemaScope scope_;
  std::map<int64_t, const DumpEntry*> by_id_;
  std::set<int64_t> required_;
  std::map<int64_t, uint64_t> step_numbers_;
  std::vector<SchemaStep> steps_;
};

}  // namespace

std::vector<SchemaStep> plan_schema(const DatabaseUrl& url, Connection& connection,
                                    const std::vector<TableName>& tables, SchemaScope scope,
                                    const std::set<TableName>& apart, const std::stop_token& stop) {
  const std::set<TableName> chosen(tables.begin(), tables.end());
  std::vector<uint64_t> oids;
  for (const SourceTable& table : list_tables(connection)) {
    if (chosen.contains(table.schema.name)) oids.push_back(table.schema.id);
  }
  const std::string chosen_oids = oid_array(oids, std::identity());

  // pg_dump locks each table that it dumps, for which it needs to be allowed to read it.
  const Result others = connection.query(fmt::format(R"(
    WITH RECURSIVE needed AS (
      SELECT unnest($1::oid[]) AS oid UNION SELECT inhparent FROM needed JOIN pg_inherits ON inhrelid = needed.oid)
    SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f') AND {} AND c.oid NOT IN (SELECT oid FROM needed)
      AND NOT ($2 AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')))",
                                                     is_user_schema),
                                         {chosen_oids, scope == SchemaScope::database ? "true" : "false"});
  std::vector<TableName> excluded;
  excluded.reserve(others.rows());
  for (int row = 0; row < others.rows(); ++row) {
    excluded.push_back({others.text(row, 0), others.text(row, 1)});
  }

  std::vector<DumpEntry> entries = dump_schema(url, connection, excluded, stop);
  return DumpPlanner(std::move(entries), read_dump_facts(connection, chosen_oids), scope).plan(chosen, apart);
}

}  // namespace tandem::postgres
