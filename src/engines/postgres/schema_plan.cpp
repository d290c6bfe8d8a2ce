#include "engines/postgres/schema_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "engines/postgres/catalog.h"
#include "engines/postgres/dump_archive.h"
#include "engines/postgres/replica_identity.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/trigger_sql.h"
#include "model/version.h"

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

// Splits at each semicolon that ends a line outside a quoted name.
std::vector<std::string> split_grants(std::string_view definition) {
  std::vector<std::string> statements(1);
  bool quoted = false;
  for (const char letter : definition) {
    statements.back() += letter;
    if (letter == '"') quoted = !quoted;
    if (!quoted && statements.back().ends_with(";\n")) statements.emplace_back();
  }
  statements.pop_back();
  return statements;
}

class DumpPlanner {
 public:
  DumpPlanner(std::vector<DumpEntry> entries, std::set<int64_t> key_oids,
              const std::vector<ChangedIdentity>& identities)
      : entries_(std::move(entries)), key_oids_(std::move(key_oids)) {
    std::erase_if(entries_, [](const DumpEntry& entry) {
      if (entry.kind == "EVENT TRIGGER") return entry.tag.starts_with("_tandem_");
      return entry.kind == "TRIGGER" &&
             (entry.tag.find(fmt::format(" {}", version_table_prefix)) != std::string::npos ||
              entry.tag.find(fmt::format(" {}", log_trigger_prefix)) != std::string::npos);
    });
    for (const DumpEntry& entry : entries_) by_id_[entry.id] = &entry;
    for (const ChangedIdentity& identity : identities) identities_[identity.table] = identity;
  }

  std::vector<SchemaStep> plan(const std::set<TableName>& tables, SchemaScope scope,
                               const std::set<TableName>& apart) {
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
      const bool in_scope = scope == SchemaScope::database ||
                            (scope == SchemaScope::schemas && (beside_tables || entry.kind == "EXTENSION"));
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
    // Grants come last, so that nobody can read a table before its policies exist.
    for (const bool grants : {false, true}) {
      for (const DumpEntry& entry : entries_) {
        if (wanted.contains(entry.id) && is_one_of(entry, {"ACL", "DEFAULT ACL"}) == grants) {
          add_steps(entry, scope);
        }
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

  // With all that depends on them.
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
    std::erase_if(wanted, is_gone);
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

  void add_steps(const DumpEntry& entry, SchemaScope scope) {
    SchemaStep step{.description = fmt::format("{} {}{}{}", ascii_lower(entry.kind), entry.schema,
                                               entry.schema.empty() ? "" : ".", entry.tag),
                    .statement = entry.definition};
    const DumpEntry* owner = owner_of(entry);
    if (owner != nullptr) {
      const auto owners_step = step_numbers_.find(owner->id);
      if (owners_step != step_numbers_.end()) step.owner = owners_step->second;
    }
    if (entry.section == DumpEntry::Section::after_data || entry.kind == "ACL") step.phase = Phase::finish;
    if (step.owner && steps_[*step.owner].phase != Phase::tables) step.phase = Phase::finish;

    // The rows of a partition that joins later may still be on their way out of the default partition.
    if (entry.kind == "TABLE ATTACH" && scope == SchemaScope::tables) step.phase = Phase::finish;

    const bool builds_index = is_one_of(entry, {"INDEX", "CONSTRAINT"});
    if (builds_index && key_oids_.contains(entry.oid)) step.phase = Phase::keys;
    step.parallel = builds_index;
    const bool shapes_table = builds_index || entry.kind == "TABLE ATTACH";
    step.required =
        required_.contains(entry.id) || (shapes_table && owner != nullptr && required_.contains(owner->id));

    if (is_one_of(entry, {"TRIGGER", "RULE"})) step.statement = without_replica_firing(step.statement);
    if (!entry.tablespace.empty()) step.statement = prefer_tablespace(entry.tablespace) + step.statement;
    if (!entry.access_method.empty()) {
      step.statement = fmt::format("SET LOCAL default_table_access_method = {};\n{}",
                                   literal(entry.access_method), step.statement);
    }

    // One missing role must not cost an object its other grants and revocations.
    if (entry.kind == "ACL" && entry.definition.find("SESSION AUTHORIZATION") == std::string::npos) {
      for (const std::string& grant : split_grants(entry.definition)) {
        step.statement = grant;
        add_step(step);
      }
      return;
    }
    step_numbers_[entry.id] = add_step(step);
    if (const std::string object = owned_object(entry); !object.empty()) {
      add_part(entry, "the owner", fmt::format("ALTER {} OWNER TO {}", object, identifier(entry.owner)));
    }
    // The dump shows the identity that Tandem set. Teardown is to undo that on both sides.
    const auto identity = identities_.find({entry.schema, entry.tag});
    if (entry.kind == "TABLE" && identity != identities_.end()) {
      add_part(entry, "the earlier replica identity", statement_to_remember(identity->second));
    }
  }

  // A tablespace that the target lacks gives way to its default.
  static std::string prefer_tablespace(const std::string& tablespace) {
    return fmt::format(
        "SELECT set_config('default_tablespace', spcname, true) FROM pg_tablespace WHERE spcname = {};\n",
        literal(tablespace));
  }

  // What ALTER ... OWNER TO calls the object, which is what DROP calls it. Empty if it has no owner of its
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

  void add_part(const DumpEntry& entry, std::string_view what, const std::string& statement) {
    const SchemaStep& creation = steps_[step_numbers_.at(entry.id)];
    add_step({.phase = creation.phase,
              .description = fmt::format("{} of {}", what, creation.description),
              .statement = statement,
              .owner = creation.number});
  }

  std::vector<DumpEntry> entries_;
  std::set<int64_t> key_oids_;
  std::map<int64_t, const DumpEntry*> by_id_;
  std::map<TableName, ChangedIdentity> identities_;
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

  // pg_dump lists an index that backs a constraint under the constraint's oid.
  const Result keys = connection.query(fmt::format(R"(
    SELECT coalesce((SELECT oid FROM pg_constraint WHERE conindid = k.index AND contype IN ('p', 'u')), k.index)
    FROM pg_class c {} WHERE c.oid = ANY ($1) AND k.index IS NOT NULL)",
                                                   join_key),
                                       {chosen_oids});
  std::set<int64_t> key_oids;
  for (int row = 0; row < keys.rows(); ++row) key_oids.insert(keys.number(row, 0));

  return DumpPlanner(dump_schema(url, connection, excluded, stop), std::move(key_oids),
                     changed_identities(connection, std::nullopt))
      .plan(chosen, scope, apart);
}

}  // namespace tandem::postgres
