#include "engines/postgres/schema_editor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "engines/postgres/catalog.h"
#include "engines/postgres/ddl_plan.h"
#include "engines/postgres/definitions.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/table_writer.h"
#include "model/schema_map.h"

namespace tandem::postgres {
namespace {

// Relation, column, other object, function, schema.
bool says_object_is_missing(const ServerError& error) {
  constexpr std::array codes = {"42P01", "42703", "42704", "42883", "3F000"};
  return std::ranges::find(codes, error.sqlstate()) != codes.end();
}

std::string place_of(const Definition& object) {
  return fmt::format("{}({}){}", object.describe(), object.fact("arguments"), object.fact("parent"));
}

// Without what differs between any two databases, or is only reported if it cannot be carried over.
std::map<std::string, std::string> substance_of(const Definition& object) {
  std::map<std::string, std::string> facts = object.facts;
  if (object.has("order")) {
    facts["order"] = join(split(object.fact("order"), ' '), " ", [&](std::string_view id) {
      return literal(object.fact("label." + std::string(id)));
    });
  }
  std::erase_if(facts, [](const auto& fact) {
    const std::string& key = fact.first;
    return key.ends_with("_id") || key.starts_with("grant.") || key.starts_with("label.") || key == "owner" ||
           key == "comment" || key == "number" || key == "first_value" || key == "local" ||
           key == mapped_fact || key == "version";
  });
  return facts;
}

class PostgresSchemaEditor : public SchemaEditor {
 public:
  explicit PostgresSchemaEditor(Pipeline& pipeline) : pipeline_(pipeline) {}

  std::vector<DdlStep> plan(const std::vector<Alteration>& alterations, const DdlOptions& options) override {
    return plan_ddl(sql(), alterations, options);
  }

  // A table with checks pending cannot be altered, and validating a constraint needs the usual planner.
  Outcome run(const DdlStep& step) override {
    const auto failure =
        attempt(fmt::format("SET CONSTRAINTS ALL IMMEDIATE; {};\n{}\n; SET CONSTRAINTS ALL DEFERRED; {}",
                            planner_setting(false, true), step.statements, planner_setting(true, true)));
    if (!failure) return Outcome::done;
    const bool is_there = step.role == DdlStep::Role::create &&
                          (says_object_exists(*failure) || failure->sqlstate() == "42701");
    const bool has_both_names = step.role == DdlStep::Role::rename && !says_object_is_missing(*failure);
    if (is_there || (!step.proof.empty() && !has_both_names && !attempt(step.proof))) return Outcome::existed;
    if (step.may_be_missing && says_object_is_missing(*failure)) return Outcome::missing;
    throw ServerError(*failure);
  }

  bool has_results_of(const std::vector<Alteration>& alterations) override {
    std::map<std::string, Definition> found;
    for (Definition& object : read_definitions(sql(), all_owners())) {
      found[place_of(object)] = std::move(object);
    }
    std::set<std::string> wanted;
    for (const Alteration& alteration : alterations) {
      if (alteration.after) wanted.insert(place_of(alteration.latest()));
    }
    return std::ranges::all_of(alterations, [&](const Alteration& alteration) {
      const std::string place = place_of(alteration.latest());
      const auto object = found.find(place);
      if (!alteration.after) return object == found.end() || wanted.contains(place);
      return object != found.end() && substance_of(object->second) == substance_of(alteration.latest());
    });
  }

  bool holds_first_values(const Alteration& alteration) override {
    const Definition& column = alteration.latest();
    if (column.kind != ObjectKind::column || alteration.before || column.has("generated")) return true;
    const auto failure =
        attempt(fmt::format("SELECT 1 / (1 - count(*)) FROM (SELECT FROM ONLY {} WHERE {}::text IS DISTINCT "
                            "FROM ({})::text LIMIT 1) other",
                            identifier(column.name), identifier(column.part), first_value_of(column, {})));
    return !failure || (says_object_is_missing(*failure) && !column.has("first_value"));
  }

  std::string alter_column(const TableName& table, const std::string& column,
                           const ColumnChange& change) override {
    std::vector<std::string> clauses;
    std::optional<std::string> default_value = change.default_value;
    if (change.type) {
      // On the source, what is a boolean here was a number.
      const auto converted = [&](const std::string& value) {
        return fmt::format(
            "(CASE WHEN pg_typeof({0}) = 'boolean'::regtype THEN ({0}::text = 'true')::int::text ELSE "
            "{0}::text END)::{1}",
            value, *change.type);
      };
      const Result old_default = sql().query(
          R"(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
          WHERE adrelid = to_regclass($1) AND attname = $2 AND pg_get_expr(adbin, adrelid) !~ '^nextval')",
          {identifier(table), column});
      if (old_default.rows() > 0) {
        clauses.emplace_back("DROP DEFAULT");
        if (!default_value) default_value = converted("(" + old_default.text() + ")");
      }
      clauses.push_back(fmt::format("TYPE {} USING {}", *change.type, converted(identifier(column))));
    }
    if (change.never_null) clauses.emplace_back(*change.never_null ? "SET NOT NULL" : "DROP NOT NULL");
    if (default_value)
      clauses.push_back(default_value->empty() ? "DROP DEFAULT" : "SET DEFAULT " + *default_value);
    return fmt::format("ALTER TABLE {} {}", identifier(table),
                       join(clauses, ", ", [&](const std::string& clause) {
                         return fmt::format("ALTER {} {}", identifier(column), clause);
                       }));
  }

  std::vector<TableName> descendants_of(const TableName& table) override {
    return names_in(sql().query(R"(
      WITH RECURSIVE below AS (
        SELECT inhrelid FROM pg_inherits JOIN pg_class c ON c.oid = inhparent JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = $1 AND relname = $2
        UNION SELECT i.inhrelid FROM below JOIN pg_inherits i ON i.inhparent = below.inhrelid)
      SELECT nspname, relname FROM below JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace)",
                                {table.schema, table.name}));
  }

  std::optional<SequenceState> read_sequence(const Definition& sequence) override {
    const Result found = find_sequence(sequence);
    if (found.rows() == 0) return std::nullopt;
    SequenceState state{{},
                        found.number(0, 1),
                        found.number(0, 2),
                        found.number(0, 3),
                        found.flag(0, 4),
                        found.flag(0, 5) && found.flag(0, 6)};
    if (!found.flag(0, 5)) return state;
    const Result reached = sql().execute("SELECT last_value, is_called FROM " + found.text());
    state.reached = {reached.number(0, 0), reached.flag(0, 1)};
    return state;
  }

  void write_sequence(const Definition& sequence, SequenceValue value) override {
    pipeline_.enqueue(
        statement("SELECT setval($1, $2, $3)",
                  {find_sequence(sequence).text(), std::to_string(value.value), value.is_used ? "t" : "f"}));
  }

  // Its functions may count on the usual path.
  bool refresh_view(const TableName& view) override {
    if (sql()
            .query("SELECT FROM pg_matviews WHERE schemaname = $1 AND matviewname = $2",
                   {view.schema, view.name})
            .rows() == 0) {
      return false;
    }
    sql().execute(fmt::format(R"({}; SET LOCAL search_path = "$user", public; REFRESH MATERIALIZED VIEW {})",
                              planner_setting(false, true), identifier(view)));
    return true;
  }

 private:
  Connection& sql() { return pipeline_.settle(); }

  std::optional<ServerError> attempt(const std::string& statements) {
    sql().execute("SAVEPOINT step");
    try {
      sql().execute(statements + "\n; RELEASE step");
      return std::nullopt;
    } catch (const ServerError& error) {
      if (error.kind() == ErrorKind::transient) throw;
      sql().execute("ROLLBACK TO step; RELEASE step");
      return error;
    }
  }

  // The one that numbers the same column, whatever its name, or else the one of the same name.
  Result find_sequence(const Definition& sequence) {
    return sql().query(
        R"(
      WITH named AS (SELECT c.oid, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname IN ($2, $3))
      SELECT seqrelid::regclass, seqincrement, seqmin, seqmax, seqcycle, has_sequence_privilege(seqrelid, 'SELECT'), has_sequence_privilege(seqrelid, 'UPDATE')
      FROM (SELECT objid AS oid, 1 AS choice FROM named JOIN pg_attribute ON attrelid = named.oid AND relname = $3 AND attname = $4
            JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND classid = 'pg_class'::regclass
            UNION ALL SELECT oid, 2 FROM named WHERE relname = $2) candidates
      JOIN pg_sequence ON seqrelid = candidates.oid ORDER BY choice LIMIT 1)",
        {sequence.name.schema, sequence.name.name, sequence.table.name, sequence.fact("column")});
  }

  Pipeline& pipeline_;
};

}  // namespace

bool says_object_exists(const ServerError& error) {
  // Relation, other object, function, schema; and a second primary key, which attaching a partition made.
  constexpr std::array codes = {"42P07", "42710", "42723", "42P06"};
  const bool second_key =
      error.sqlstate() == "42P16" && std::string_view(error.what()).starts_with("multiple primary");
  // Another apply has just created it.
  const bool is_race = error.sqlstate() == "23505" &&
                       std::string_view(error.what()).find("constraint \"pg_") != std::string_view::npos;
  return second_key || is_race || std::ranges::find(codes, error.sqlstate()) != codes.end();
}

std::unique_ptr<SchemaEditor> open_schema_editor(Pipeline& pipeline) {
  return std::make_unique<PostgresSchemaEditor>(pipeline);
}

}  // namespace tandem::postgres
