#include "engines/postgres/ddl_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "engines/postgres/ddl_text.h"
#include "engines/postgres/sql.h"
#include "engines/postgres/target_table.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;
using Role = DdlStep::Role;

bool is_part(Kind kind) { return kind > Kind::table && kind != Kind::view; }
bool has_own_name(Kind kind) {
  return kind != Kind::default_value && kind != Kind::not_null && kind != Kind::parent;
}
bool holds_data(Kind kind) { return kind <= Kind::column && kind != Kind::function; }
int number_of(const Definition& part) { return parse_integer<int>(part.fact("number")).value_or(0); }

// Drops come first, under the old names; then renames; then the rest, under the new names.
class Planner {
 public:
  Planner(Connection& connection, const std::vector<Alteration>& alterations, const DdlOptions& options)
      : connection_(connection), alterations_(alterations), options_(options), order_(alterations.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t at) {
      const Definition& object = alterations[at].latest();
      return std::tuple(object.kind, object.kind == Kind::constraint && object.fact("type") == "f",
                        object.has("inherited"), number_of(object));
    });
    for (const Alteration& alteration : alterations) {
      const Definition& object = alteration.latest();
      by_id_[object.id] = &alteration;
      if (is_part(object.kind)) parts_[object.name].push_back(&alteration);
      if (!is_part(object.kind) && !alteration.after) dropped_.insert(object.name);
      if (object.kind == Kind::table && !alteration.before) created_.insert(object.name);
    }
  }

  std::vector<DdlStep> plan() {
    for (const size_t at : std::views::reverse(order_)) drop(at);
    rename([](Kind kind) { return kind == Kind::schema; });
    rename([](Kind kind) { return kind != Kind::schema && !is_part(kind); });
    rename([](Kind kind) { return is_part(kind) && has_own_name(kind); });
    for (const size_t at : order_) make(at);
    for (const size_t at : order_) annotate(at);
    return std::move(steps_);
  }

 private:
  void add(size_t at, Role role, std::string statements, std::string proof = {}) {
    const Kind kind = alterations_[at].kind();
    const bool may_be_missing =
        role == Role::drop || (role == Role::rename && kind != Kind::table && kind != Kind::column);
    if (!statements.empty()) {
      steps_.push_back({at, role, std::move(statements), may_be_missing, std::move(proof)});
    }
  }

  // What the target does to a parent, it does to its children by itself.
  bool follows_parent(const Alteration& alteration) {
    if (!alteration.earliest().has("inherited") && !alteration.latest().has("inherited")) return false;
    const TableName& table = alteration.earliest().name;
    for (const Alteration* part : parts_[alteration.latest().name]) {
      if (part->kind() == Kind::parent && !part->before) return has_parent(part->latest());
    }
    return connection_
               .query("SELECT FROM pg_inherits WHERE inhrelid = $1",
                      {std::to_string(find_table(connection_, table).value_or(0))})
               .rows() > 0;
  }

  bool has_parent(const Definition& link) {
    const TableName parent{link.fact("parent_schema"), link.fact("parent")};
    return created_.contains(parent) || find_table(connection_, parent);
  }

  // Retyping a column, and REINDEX CONCURRENTLY, make the same index or constraint again under another id.
  bool is_remade(const Alteration& alteration) {
    const Definition& object = alteration.latest();
    if ((object.kind != Kind::index && object.kind != Kind::constraint) || dropped_.contains(object.name)) {
      return false;
    }
    return std::ranges::any_of(parts_[object.name], [&](const Alteration* other) {
      return other->before.has_value() != alteration.before.has_value() &&
             other->after.has_value() != alteration.after.has_value() && other->kind() == object.kind &&
             other->latest().part == object.part && other->latest().facts == object.facts;
    });
  }

  void drop(size_t at) {
    const Alteration& alteration = alterations_[at];
    const Definition& object = alteration.earliest();
    if (alteration.after || is_remade(alteration)) return;
    const bool is_foreign_key = object.kind == Kind::constraint && object.fact("type") == "f";
    if (is_part(object.kind) && dropped_.contains(object.name) && !is_foreign_key) return;
    if (follows_parent(alteration)) return;
    const bool goes_with_column = (object.kind == Kind::default_value || object.kind == Kind::not_null) &&
                                  is_dropped('c' + object.id.substr(1));
    if (options_.keeps_data ? holds_data(object.kind) && !object.has("identity") : goes_with_column) return;
    const std::string is_no_child =
        fmt::format("SELECT 1 / (1 - count(*)) FROM pg_inherits WHERE inhrelid = {}::regclass",
                    literal(identifier(object.name)));
    add(at, Role::drop, drop_statement(object), object.kind == Kind::parent ? is_no_child : "");
  }

  bool is_dropped(const std::string& id) const { return by_id_.contains(id) && !by_id_.at(id)->after; }

  // Where it is once the schemas have their new names.
  std::string schema_now(const Definition& before) const {
    const auto schema = by_id_.find("s" + before.fact("schema_id"));
    return schema == by_id_.end() ? before.name.schema : schema->second->latest().name.name;
  }

  // A name that another object takes is given up first.
  template <typename Among>
  void rename(Among is_among) {
    const auto own_name = [](const Definition& object) {
      return is_part(object.kind) ? object.part : object.name.name;
    };
    std::vector<std::pair<size_t, std::string>> renamed;
    std::set<std::string> taken;
    for (const size_t at : order_) {
      const auto& [before, after] = alterations_[at];
      if (!before || !after || !is_among(after->kind)) continue;
      if (own_name(*before) == own_name(*after) && !alterations_[at].changes("schema_id")) continue;
      if (after->kind != Kind::index && follows_parent(alterations_[at])) continue;
      renamed.emplace_back(at, own_name(*before));
      if (own_name(*before) != own_name(*after)) taken.insert(own_name(*after));
    }
    const auto whole = [&](size_t at) {
      const Alteration& alteration = alterations_[at];
      return is_part(alteration.kind()) ? alteration.latest().name
                                        : TableName{schema_now(alteration.earliest())};
    };
    for (auto& [at, name] : renamed) {
      if (!taken.contains(name)) continue;
      const std::string interim = fmt::format("_tandem_{}", at);
      add(at, Role::rename,
          rename_statement(alterations_[at].latest(), whole(at), std::exchange(name, interim), interim));
    }
    for (const auto& [at, name] : renamed) {
      const Definition& object = alterations_[at].latest();
      std::vector<std::string> statements;
      if (name != own_name(object)) {
        statements.push_back(rename_statement(object, whole(at), name, own_name(object)));
      }
      // A column's sequence moves with its table.
      if (alterations_[at].changes("schema_id") && !object.has("column")) {
        statements.push_back(fmt::format("{}ALTER {} SET SCHEMA {}", provide_schema(object),
                                         title_of(object, {whole(at).schema, own_name(object)}),
                                         identifier(object.name.schema)));
      }
      const std::string exists =
          fmt::format("SELECT {} FROM {} LIMIT 0", object.kind == Kind::column ? identifier(object.part) : "",
                      identifier(object.name));
      add(at, Role::rename, join(statements, ";\n"),
          object.kind == Kind::table || object.kind == Kind::column ? exists : "");
    }
  }

  // With only some tables, or with a mapping, nothing else may create it.
  std::string provide_schema(const Definition& object) const {
    const bool has_schema =
        by_id_.contains("s" + object.fact("schema_id")) ||
        connection_.query("SELECT FROM pg_namespace WHERE nspname = $1", {object.name.schema}).rows() > 0;
    return has_schema ? "" : fmt::format("CREATE SCHEMA IF NOT EXISTS {};\n", identifier(object.name.schema));
  }

  std::string create_table(const Definition& table) {
    std::vector<const Definition*> parts;
    for (const Alteration* part : parts_[table.name]) {
      if (part->after) parts.push_back(&part->latest());
    }
    std::ranges::stable_sort(parts, {}, [](const Definition* part) { return number_of(*part); });
    std::vector<std::string> parents;
    std::string bound;
    for (const Definition* link : parts) {
      if (link->kind != Kind::parent || !has_parent(*link)) continue;
      parents.push_back(identifier(TableName{link->fact("parent_schema"), link->fact("parent")}));
      bound = link->fact("bound");
    }
    std::vector<std::string> columns;
    for (const Definition* column : parts) {
      if (column->kind == Kind::column && (parents.empty() || column->has("local"))) {
        columns.push_back(column_text(*column));
      }
    }
    std::string shape = fmt::format("({}){}", join(columns, ", "),
                                    parents.empty() ? "" : " INHERITS (" + join(parents, ", ") + ")");
    if (!bound.empty()) shape = fmt::format("PARTITION OF {} {}", parents.front(), bound);
    Definition plain = table;
    plain.facts.erase("row_security");
    plain.facts.erase("forces_row_security");
    return fmt::format("{}CREATE {}{} {}{}{};\n{}", provide_schema(table),
                       table.has("unlogged") ? "UNLOGGED " : "", title_of(table), shape,
                       table.has("partition_by") ? " PARTITION BY " + table.fact("partition_by") : "",
                       options_text(table), change_statements(plain, table));
  }

  std::string add_column(const Definition& column) const {
    const std::string table = identifier(column.name);
    if (column.has("generated")) return fmt::format("ALTER TABLE {} ADD {}", table, column_text(column));
    return fmt::format("ALTER TABLE {0} ADD {1} DEFAULT {2};\nALTER TABLE {0} ALTER {3} DROP DEFAULT", table,
                       column_text(column), first_value_of(column, alterations_), identifier(column.part));
  }

  std::string retype(const Definition& column) const {
    const std::string name = identifier(column.part);
    const auto its_default = by_id_.find('d' + column.id.substr(1));
    const bool gets_new_default = its_default != by_id_.end() && its_default->second->changes("expression");
    std::string conversion;
    if (options_.rows != DdlOptions::Rows::kept && !column.has("generated")) {
      conversion = fmt::format(" USING {}::{}", options_.rows == DdlOptions::Rows::gone ? "NULL" : name,
                               column.fact("type"));
    }
    return fmt::format("ALTER TABLE {} {}ALTER {} TYPE {}{}{}", identifier(column.name),
                       gets_new_default ? "ALTER " + name + " DROP DEFAULT, " : "", name, column.fact("type"),
                       column.has("collation") ? " COLLATE " + column.fact("collation") : "", conversion);
  }

  // The mark that follows says where it stands.
  std::string restart_if_out_of_bounds(const Definition& sequence) {
    const Result found = connection_.query(
        "SELECT FROM pg_sequences WHERE schemaname = $1 AND sequencename = $2 AND coalesce(last_value, "
        "start_value) NOT BETWEEN $3 AND $4",
        {sequence.name.schema, sequence.name.name, sequence.fact("lowest"), sequence.fact("highest")});
    return found.rows() == 0 ? ""
                             : fmt::format("ALTER {} AS {} {} RESTART;\n", title_of(sequence),
                                           sequence.fact("type"), sequence_options(sequence));
  }

  void create(size_t at) {
    const Definition& object = alterations_[at].latest();
    const bool is_in_new_table = created_.contains(object.name);
    std::string proof;
    if (object.kind == Kind::table) return add(at, Role::create, create_table(object));
    if (is_in_new_table && (object.kind == Kind::column || object.kind == Kind::parent)) return;
    if (object.kind == Kind::column) return add(at, Role::create, add_column(object));
    if (object.kind == Kind::parent) {
      if (!has_parent(object)) return;
      proof = fmt::format("SELECT 1 / count(*) FROM pg_inherits WHERE inhrelid = {}::regclass",
                          literal(identifier(object.name)));
    }
    add(at, Role::create,
        (object.kind == Kind::sequence ? provide_schema(object) : "") + create_statement(object) +
            keep_owner(object),
        proof);
  }

  // Under the apply's own role, such a function would have more rights than it has on the source.
  static std::string keep_owner(const Definition& object) {
    return object.has("runs_as_owner")
               ? fmt::format(";\nALTER {} OWNER TO {}", title_of(object), identifier(object.fact("owner")))
               : "";
  }

  void make(size_t at) {
    const auto& [before, after] = alterations_[at];
    if (!after || is_remade(alterations_[at]) || follows_parent(alterations_[at])) return;
    if (!before) return create(at);
    if (after->kind == Kind::column && alterations_[at].changes("type_id")) {
      add(at, Role::change, retype(*after));
    }
    const std::string statements = change_statements(*before, *after);
    if (statements.empty()) return;
    add(at, Role::change,
        (after->kind == Kind::sequence ? restart_if_out_of_bounds(*after) : "") + statements +
            keep_owner(*after));
    steps_.back().may_be_missing = after->kind == Kind::constraint || after->kind == Kind::sequence;
  }

  void annotate(size_t at) {
    const auto& [before, after] = alterations_[at];
    if (!after) return;
    for (std::string& statement : annotation_statements(before ? &*before : nullptr, *after)) {
      add(at, Role::annotation, std::move(statement));
    }
  }

  Connection& connection_;
  const std::vector<Alteration>& alterations_;
  const DdlOptions& options_;
  std::vector<size_t> order_;
  std::map<std::string, const Alteration*> by_id_;
  std::map<TableName, std::vector<const Alteration*>> parts_;
  std::set<TableName> dropped_;
  std::set<TableName> created_;
  std::vector<DdlStep> steps_;
};

}  // namespace

std::string first_value_of(const Definition& column, const std::vector<Alteration>& neighbours) {
  const Definition* holder = &column;
  for (const Alteration& other : neighbours) {
    const Definition& heir = other.latest();
    const bool is_in_partition = std::ranges::count(heir.aliases.qualified, column.name.to_string()) > 0;
    if (!other.before && heir.part == column.part && is_in_partition && heir.has("first_value")) {
      holder = &heir;
    }
  }
  return holder->has("first_value")
             ? fmt::format("{}::{}", literal(holder->fact("first_value")), column.fact("type"))
             : "NULL";
}

std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options) {
  return Planner(connection, alterations, options).plan();
}

}  // namespace tandem::postgres
