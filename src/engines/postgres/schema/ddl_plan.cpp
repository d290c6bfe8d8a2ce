// The log has each object's definition before and after, not the source's statements, so the plan is derived
// from the difference. Definitions do not show every dependency, so the order here is only a good guess: the
// caller retries a failed step after the others, and then tries its `second_try`.
#include "engines/postgres/schema/ddl_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "engines/postgres/client/sql.h"
#include "engines/postgres/schema/ddl_annotations.h"
#include "engines/postgres/schema/ddl_tables.h"
#include "engines/postgres/schema/ddl_text.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;
using Role = DdlStep::Role;

bool has_own_name(Kind kind) {
  return kind != Kind::default_value && kind != Kind::not_null && kind != Kind::parent;
}
bool holds_data(Kind kind) { return kind <= Kind::column && kind != Kind::function; }
bool is_foreign_key(const Definition& object) {
  return object.kind == Kind::constraint && object.fact("type") == "f";
}
bool is_named_by_parent(const Definition& part) { return !has_index(part) && !is_foreign_key(part); }

// A partition's index is made before its parent's, which then adopts it, so that it keeps its name.
auto rank_of(const Definition& object) {
  const auto depth = static_cast<int>(object.aliases.qualified.size());
  const bool is_early_object = object.kind == Kind::object && object.fact("class") != "STATISTICS";
  const bool is_of_view = object.kind == Kind::index && !object.belongs_to_table();
  return std::tuple(is_early_object ? Kind::function : (is_of_view ? Kind::trigger : object.kind),
                    is_foreign_key(object), has_index(object) ? -depth : depth, object.has("inherited"),
                    number_of(object), parse_integer<uint64_t>(object.id.substr(1)));
}

// Whether the object may be left out: rows do not need it, and it may need a library, a role, a secret or a
// temporary object that the target lacks.
bool is_dispensable(const Definition& object, const std::string& statements) {
  const bool is_newer_syntax =
      object.fact("definition").ends_with(" NOT ENFORCED") || object.has("not_valid");
  return object.kind == Kind::extension || object.kind == Kind::function || object.kind == Kind::object ||
         object.kind == Kind::policy || object.kind == Kind::rule || object.has("server") ||
         object.fact("form") == "b" || is_newer_syntax ||
         (!holds_data(object.kind) && statements.find("pg_temp") != std::string::npos);
}

// Drops come first, under the old names; then renames; then the rest, under the new names.
class Planner {
 public:
  Planner(Connection& connection, const std::vector<Alteration>& alterations, const DdlOptions& options)
      : connection_(connection),
        alterations_(alterations),
        options_(options),
        change_(connection, alterations),
        order_(alterations.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t at) { return rank_of(alterations[at].latest()); });
  }

  std::vector<DdlStep> plan() {
    for (const size_t at : std::views::reverse(order_)) drop(at);
    rename([](Kind kind) { return kind == Kind::schema; });
    rename([](Kind kind) { return kind != Kind::schema && !is_part(kind); });
    rename([](Kind kind) { return is_part(kind) && has_own_name(kind); });
    for (const size_t at : order_) make(at);
    for (const size_t at : order_) attach_index(at);
    annotate();
    std::erase_if(steps_, [](const DdlStep& step) { return step.statements.empty(); });
    return std::move(steps_);
  }

 private:
  DdlStep& add(size_t at, Role role, std::string statements) {
    const Definition& object = alterations_[at].latest();
    DdlStep step{at, role, std::move(statements)};
    step.may_be_missing = role == Role::drop ||
                          (role == Role::rename && object.kind != Kind::table && object.kind != Kind::column);
    if (role != Role::create && role != Role::change) return steps_.emplace_back(std::move(step));
    step.may_be_left_out = is_dispensable(object, step.statements);
    constexpr std::array with_rows = {Kind::table,      Kind::column, Kind::parent,
                                      Kind::constraint, Kind::index,  Kind::type};
    const bool may_run_code = std::ranges::count(with_rows, object.kind) > 0 && !is_foreign_key(object) &&
                              (object.kind != Kind::parent || object.has("bound"));
    if (may_run_code) step.runs_code_of = object.name;
    const bool may_meet_stale_rows = options_.may_empty_unlogged && object.belongs_to_table() &&
                                     !object.has_logged_rows && object.kind >= Kind::column;
    if (may_meet_stale_rows && change_.is_unlogged(object.table)) {
      step.second_try = fmt::format("DELETE FROM {};\n{}", identifier(object.table), step.statements);
    }
    return steps_.emplace_back(std::move(step));
  }

  void drop(size_t at) {
    const Alteration& alteration = alterations_[at];
    const Definition& object = alteration.earliest();
    if (alteration.after || object.has("grantor") || change_.is_remade(alteration)) return;
    // These may refer to other tables and block their drop, so they are dropped even if their own table is.
    const bool may_name_others =
        is_foreign_key(object) || object.kind == Kind::policy || object.kind == Kind::rule;
    if (is_part(object.kind) && change_.drops(object.name) && !may_name_others) return;
    const bool spares_children = change_.leaves_to_children(object);
    if (change_.follows_parent(alteration) && !spares_children) return;
    const Alteration* column = change_.find('c' + object.id.substr(1));
    const bool goes_with_column = (object.kind == Kind::default_value || object.kind == Kind::not_null) &&
                                  column != nullptr && !column->after;
    if (options_.keeps_data ? holds_data(object.kind) && !object.has("identity") : goes_with_column) return;

    const bool is_for_one_table = object.kind == Kind::not_null && connection_.version() < names_not_null;
    DdlStep& step =
        add(at, Role::drop, drop_statement(object, spares_children || is_for_one_table ? "ONLY " : ""));
    if (object.kind == Kind::not_null) step.second_try = drop_statement(object);
    if (!is_part(object.kind) && !object.has("identity") && object.kind != Kind::extension)
      step.second_try = step.statements + " CASCADE";
    if (object.kind == Kind::parent) {
      step.proof = fmt::format("SELECT 1 / (1 - count(*)) FROM pg_inherits WHERE inhrelid = {}::regclass",
                               literal(identifier(object.name)));
    }
  }

  // The name of the object's old schema once the schema renames have run.
  std::string schema_now(const Definition& before) const {
    const Alteration* schema = change_.find("s" + before.fact("schema_id"));
    return schema == nullptr ? before.name.schema : schema->latest().name.name;
  }

  // An object whose old name another object takes first moves to an interim name, so that swaps work.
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
      if (after->has("title") || after->has("grantor") ||
          (is_named_by_parent(*after) && change_.follows_parent(alterations_[at])))
        continue;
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
        statements.push_back(fmt::format("{}ALTER {} SET SCHEMA {}", change_.provide_schema(object),
                                         title_of(object, {whole(at).schema, own_name(object)}),
                                         identifier(object.name.schema)));
      }
      const std::string exists =
          fmt::format("SELECT {} FROM {} LIMIT 0", object.kind == Kind::column ? identifier(object.part) : "",
                      identifier(object.name));
      add(at, Role::rename, join(statements, ";\n")).proof =
          object.kind == Kind::table || object.kind == Kind::column ? exists : "";
    }
  }

  // Restarts a sequence whose value lies outside its new bounds. The sequence update that follows sets the
  // value.
  std::string restart_if_out_of_bounds(const Definition& sequence) {
    const Result found = connection_.query(
        "SELECT FROM pg_sequences WHERE schemaname = $1 AND sequencename = $2 AND coalesce(last_value, "
        "start_value) NOT BETWEEN $3 AND $4",
        {sequence.name.schema, sequence.name.name, sequence.fact("lowest"), sequence.fact("highest")});
    return found.rows() == 0 ? ""
                             : fmt::format("ALTER {} AS {} {} RESTART;\n", title_of(sequence),
                                           sequence.fact("type"), sequence_options(sequence));
  }

  void create_not_null(size_t at) {
    const Definition& object = alterations_[at].latest();
    const bool is_named =
        object.has("constraint") && (connection_.version() >= names_not_null || object.has("not_valid"));
    const std::string plain =
        alter_column(object, connection_.version() < names_not_null ? "ONLY " : "") + " SET NOT NULL";
    if (!is_named) return void(add(at, Role::create, plain));
    DdlStep& step =
        add(at, Role::create, fmt::format("{} ADD {}", alter_table(object), not_null_text(object)));
    if (!object.has("not_valid") && step.second_try.empty()) step.second_try = plain;
  }

  // If the policy cannot be created, its stand-in keeps the target from showing more rows than the source.
  void create_policy(size_t at, Role role) {
    const Definition& policy = alterations_[at].latest();
    DdlStep& step =
        add(at, role,
            fmt::format("{};\n{}", drop_statement(policy), create_statement(policy, connection_.version())));
    step.stand_in = policy.fact("definition").starts_with("AS RESTRICTIVE")
                        ? policy_stand_in(identifier(policy.part), identifier(policy.name))
                        : drop_statement(policy);
  }

  void create_other(size_t at) {
    const Definition& object = alterations_[at].latest();
    std::string statements = create_statement(object, connection_.version());
    if (object.kind == Kind::sequence) statements = change_.provide_schema(object) + statements;
    if (object.kind == Kind::trigger && change_.takes_over(object))
      statements.insert(std::string_view("CREATE").size(), " OR REPLACE");
    // A rule acts with the rights of its table's owner.
    if (object.has("runs_as"))
      statements = fmt::format("{} OWNER TO {};\n{}", alter_table(object), identifier(object.fact("runs_as")),
                               statements);
    if (object.has("secret")) {
      statements = fmt::format(
          "DO {}", literal(fmt::format(
                       "BEGIN IF NOT EXISTS (SELECT FROM pg_user_mappings WHERE format('FOR %s SERVER %I', "
                       "CASE umuser WHEN 0 THEN 'PUBLIC' ELSE quote_ident(usename) END, srvname) = {}) THEN "
                       "RAISE {}; END IF; END",
                       literal(object.name.name),
                       literal(object.fact("secret") + ", so it must be created by hand"))));
    }
    DdlStep& step = add(at, Role::create, statements);
    if (object.kind == Kind::extension) {
      step.second_try = std::exchange(
          step.statements, fmt::format("{} VERSION {}", statements, literal(object.fact("version"))));
    } else if (object.kind == Kind::parent) {
      step.proof = fmt::format(
          "SELECT 1 / count(*) FROM pg_inherits WHERE inhrelid = {}::regclass AND inhparent = {}::regclass",
          literal(identifier(object.name)), literal(parent_of(object)));
    } else if (is_foreign_key(object) && object.has("valid")) {
      step.stand_in = fmt::format("{} ADD CONSTRAINT {} {} NOT VALID", alter_table(object),
                                  identifier(object.part), object.fact("definition"));
      step.remedy = fmt::format("{} DROP CONSTRAINT IF EXISTS {};\n{}", alter_table(object),
                                identifier(object.part), statements);
      step.may_be_left_out = true;
      if (alterations_[at].before) step.statements = step.remedy;
    }
  }

  void create(size_t at) {
    const Definition& object = alterations_[at].latest();
    if (object.has("grantor") || change_.comes_with_table(object)) return;
    if (object.kind == Kind::table) {
      add(at, Role::create, change_.create_table(object, true)).second_try =
          change_.create_table(object, false);
    } else if (object.kind == Kind::column) {
      add(at, Role::create, change_.add_column(object));
    } else if (object.kind == Kind::not_null) {
      create_not_null(at);
    } else if (object.kind == Kind::policy) {
      create_policy(at, Role::create);
    } else if (object.kind != Kind::parent || change_.has_parent(object)) {
      create_other(at);
    }
  }

  void change(size_t at) {
    const Alteration& alteration = alterations_[at];
    const Definition& object = alteration.latest();
    if (object.kind == Kind::policy)
      return alteration.changes("definition") ? create_policy(at, Role::change) : void();
    if (object.kind == Kind::column && alteration.changes("type_id") && !change_.follows_parent(alteration)) {
      add(at, Role::change, change_.retype(object, options_.rows));
    }
    // The child has declared an inherited check itself, so that it keeps the check when its parent drops it.
    if (object.kind == Kind::constraint && object.fact("type") == "c" &&
        alteration.earliest().has("inherited") && !object.has("inherited")) {
      add(at, Role::create, create_statement(object, connection_.version())).runs_code_of = {};
    }
    const std::string statements = change_statements(alteration.earliest(), object, connection_.version());
    if (statements.empty()) return;
    DdlStep& step = add(at, Role::change,
                        (object.kind == Kind::sequence ? restart_if_out_of_bounds(object) : "") + statements);
    step.may_be_missing = object.kind == Kind::constraint || object.kind == Kind::sequence ||
                          object.kind == Kind::index || object.kind == Kind::not_null ||
                          object.has("inherited");
    step.may_be_left_out = step.may_be_left_out || is_foreign_key(object);
    // CASCADE also alters the typed tables (CREATE TABLE ... OF) of a composite type.
    if (object.fact("form") == "c")
      step.second_try = join(split(statements, '\n'), "\n", [](std::string_view line) {
        return line.ends_with(';') ? fmt::format("{} CASCADE;", line.substr(0, line.size() - 1))
                                   : fmt::format("{} CASCADE", line);
      });
  }

  void make(size_t at) {
    const Alteration& alteration = alterations_[at];
    if (!alteration.after || change_.is_remade(alteration)) return;
    const Definition& object = alteration.latest();
    const bool is_new = !alteration.before || alteration.before->fact(left_out_fact) == "object";
    if (!is_new) {
      change(at);
    } else if (!change_.comes_from_parent(alteration)) {
      create(at);
    }
    if (object.kind != Kind::object) return;
    for (DdlStep& step : steps_to_set(is_new ? Definition() : alteration.earliest(), object)) {
      step.alteration = at;
      steps_.push_back(std::move(step));
    }
  }

  // Usually the parent's index has adopted this index already, and the step does nothing.
  void attach_index(size_t at) {
    const auto& [before, after] = alterations_[at];
    if (!after || !after->has("parent_index") || (before && before->has("inherited"))) return;
    if (change_.is_remade(alterations_[at]) || change_.comes_from_parent(alterations_[at])) return;
    add(at, Role::change,
        fmt::format("ALTER INDEX {} ATTACH PARTITION {}", after->fact("parent_index"),
                    identifier(TableName{after->name.schema, after->part})))
        .may_be_left_out = true;
  }

  void annotate() {
    const bool creates = std::ranges::any_of(
        alterations_, [](const Alteration& one) { return !one.before && one.latest().has("owner"); });
    const std::vector<std::string> default_grantees = !creates ? std::vector<std::string>()
                                                               : connection_
                                                                     .execute(R"(
      SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END FROM pg_default_acl,
        LATERAL (SELECT grantee FROM aclexplode(nullif(defaclacl, '{}')) WHERE grantee <> defaclrole UNION SELECT 0) grantees
      WHERE pg_get_userbyid(defaclrole) = current_user GROUP BY grantee)")
                                                                     .first_column();
    std::vector<Annotation> annotations;
    for (const size_t at : order_) {
      for (Annotation& annotation :
           annotations_for(alterations_[at], default_grantees, connection_.version())) {
        annotation.step.alteration = at;
        annotation.step.may_be_missing = annotation.step.may_be_missing || !alterations_[at].after;
        annotations.push_back(std::move(annotation));
      }
    }
    std::ranges::stable_sort(annotations, {}, &Annotation::turn);
    for (Annotation& annotation : annotations) steps_.push_back(std::move(annotation.step));
  }

  Connection& connection_;
  const std::vector<Alteration>& alterations_;
  const DdlOptions& options_;
  TableChanges change_;
  std::vector<size_t> order_;
  std::vector<DdlStep> steps_;
};

}  // namespace

std::vector<DdlStep> plan_ddl(Connection& connection, const std::vector<Alteration>& alterations,
                              const DdlOptions& options) {
  return Planner(connection, alterations, options).plan();
}

}  // namespace tandem::postgres
