#include "engines/postgres/schema/ddl_annotations.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/sql_tokens.h"
#include "engines/postgres/client/sql.h"
#include "engines/postgres/installed/replica_identity.h"
#include "engines/postgres/schema/ddl_text.h"

namespace tandem::postgres {
namespace {

using Kind = ObjectKind;
using Role = DdlStep::Role;
using Turn = AnnotationTurn;

struct Grant {
  // Ready for SQL. The grantor is empty if it is the owner.
  std::string grantee;
  std::string grantor;
  bool has_option = false;
  std::string privilege;

  friend auto operator<=>(const Grant&, const Grant&) = default;
};

// Splits a list of privileges, each of which may name a column: "SELECT (a), UPDATE".
std::vector<std::string> privileges_in(const std::string& list) {
  std::vector<std::string> privileges(1);
  for (const SqlToken& token : tokenize_sql(list, SqlFlavour::standard)) {
    if (token.is(",")) {
      privileges.emplace_back();
    } else {
      privileges.back() += token.text;
    }
  }
  return privileges;
}

std::set<Grant> grants_of(const Definition& object) {
  std::set<Grant> grants;
  for (const char* prefix : {"grant.", "column_grant."}) {
    for (const auto& [who, list] : object.facts_under(prefix)) {
      const std::vector<SqlToken> words = tokenize_sql(who, SqlFlavour::standard);
      const bool has_grantor = words.size() > 3 && words[words.size() - 2].is("by");
      for (std::string& privilege : privileges_in(list)) {
        grants.insert({std::string(words.front().text), has_grantor ? std::string(words.back().text) : "",
                       words.size() > 3 && words[1].is("with"), std::move(privilege)});
      }
    }
  }
  return grants;
}

// The object's privileges before any GRANT or REVOKE.
Definition initial_state_of(const Definition& object) {
  Definition initial = object;
  initial.facts.clear();
  for (const auto& [who, list] : object.facts_under("initial.")) initial.facts["grant." + who] = list;
  if (object.kind == Kind::function) initial.facts["grant.PUBLIC"] = "EXECUTE";
  if (object.kind == Kind::type) initial.facts["grant.PUBLIC"] = "USAGE";
  return initial;
}

class Annotator {
 public:
  Annotator(const Alteration& alteration, const std::vector<std::string>& default_grantees,
            int target_version)
      : object_(alteration.latest()),
        is_new_(!alteration.before || alteration.before->fact(left_out_fact) == "object"),
        is_redone_(is_new_ || alteration.before->has(left_out_fact)),
        before_(is_new_ ? initial_state_of(object_) : *alteration.before),
        after_(alteration.after ? object_ : initial_state_of(object_)),
        default_grantees_(default_grantees),
        target_version_(target_version) {}

  std::vector<Annotation> annotate() {
    const bool is_only_grants = object_.has("grantor");
    if (object_.has("owner") || is_only_grants) set_grants();
    if (!is_only_grants) {
      set_owner();
      set_comments();
      set_tuning();
    }
    return std::move(annotations_);
  }

 private:
  bool differs(const std::string& fact) const {
    return before_.fact(fact) != after_.fact(fact) || (is_redone_ && after_.has(fact));
  }

  DdlStep& add(std::string statements, Turn turn = Turn::rest) {
    return annotations_
        .emplace_back(Annotation{
            turn, {.role = Role::annotation, .statements = std::move(statements), .purpose = "a setting"}})
        .step;
  }

  // A view reads with its owner's rights. This prefix makes a step fail unless the view gets the right owner.
  std::string as_right_owner() const {
    return object_.kind == Kind::view
               ? fmt::format("ALTER {} OWNER TO {};\n", title_of(object_), identifier(object_.fact("owner")))
               : "";
  }

  // OWNED BY needs the sequence to have the same owner as its table, so that owner is set first.
  void set_owner() {
    if (object_.kind == Kind::sequence && !object_.has("identity") && differs("column_id")) {
      const std::string title = title_of(object_);
      std::string link = fmt::format("ALTER {} OWNED BY NONE", title);
      if (object_.has("column")) {
        const std::string table = identifier(object_.table);
        link += fmt::format(
            ";\nDO {};\nALTER {} OWNED BY {}.{}",
            literal(fmt::format(
                "BEGIN EXECUTE {} || (SELECT relowner::regrole FROM pg_class WHERE oid = {}::regclass); END",
                literal(fmt::format("ALTER {} OWNER TO ", title)), literal(table))),
            title, table, identifier(object_.fact("column")));
      }
      add(link, Turn::link);
    }
    const bool runs_as_owner = object_.has("runs_as_owner");
    if (!object_.has("owner") || object_.has("column") || (!differs("owner") && !runs_as_owner)) return;
    DdlStep step =
        step_to_set_owner(title_of(object_), object_.kind == Kind::schema ? "" : object_.name.schema,
                          object_.fact("owner"), object_.kind == Kind::view, runs_as_owner);
    // If the new owner cannot be set, the old owner must not keep the object.
    if (!is_new_ && before_.fact("owner") != after_.fact("owner")) {
      step.stand_in = fmt::format("ALTER {} OWNER TO CURRENT_USER;\n{}", title_of(object_), step.stand_in);
    }
    annotations_.push_back({Turn::own, std::move(step)});
  }

  std::string granted_on() const {
    if (object_.has("granted_on")) return object_.fact("granted_on");
    return object_.kind == Kind::view || object_.kind == Kind::table ? "TABLE " + identifier(object_.name)
                                                                     : title_of(object_);
  }

  void revoke(const std::string& privileges, const std::string& grantee, Turn turn) {
    DdlStep& step = add(fmt::format("{}REVOKE {} ON {} FROM {}{}", object_.fact("grant_opening"), privileges,
                                    granted_on(), grantee, turn == Turn::revoke ? " CASCADE" : ""),
                        turn);
    step.role = Role::revocation;
    step.may_be_missing = true;
  }

  void grant(const Grant& like, const std::vector<std::string>& privileges) {
    std::string statement =
        fmt::format("{}GRANT {} ON {} TO {}{}", object_.fact("grant_opening"), join(privileges, ", "),
                    granted_on(), like.grantee, like.has_option ? " WITH GRANT OPTION" : "");
    if (!like.grantor.empty())
      statement = fmt::format("SET LOCAL ROLE {};\n{};\nRESET ROLE", like.grantor, statement);
    add(as_right_owner() + statement).purpose = "a grant for " + like.grantee;
  }

  std::set<std::string> find_losers(const std::set<Grant>& old_grants,
                                    const std::set<Grant>& new_grants) const {
    std::set<std::string> losers;
    const bool is_passed_on =
        std::ranges::any_of(old_grants, [](const Grant& one) { return !one.grantor.empty(); });
    const bool loses_any = !std::ranges::includes(new_grants, old_grants);
    for (const Grant& one : old_grants) {
      if (!new_grants.contains(one) || (is_passed_on && loses_any)) losers.insert(one.grantee);
    }
    const bool takes_defaults = object_.kind != Kind::object || object_.fact("class") == "AGGREGATE";
    if (is_new_ && takes_defaults && object_.fact("form") != "p")
      losers.insert(default_grantees_.begin(), default_grantees_.end());
    return losers;
  }

  // A grantee that loses any privilege gets REVOKE ALL, since the privilege may have spread to columns or
  // been passed on. The remaining privileges are then granted again, each after the grant that allows it.
  void set_grants() {
    std::set<Grant> old_grants = grants_of(before_);
    const std::set<Grant> new_grants = grants_of(after_);
    const std::set<std::string> losers = find_losers(old_grants, new_grants);
    const std::string owner = identifier(object_.fact(object_.has("grantor") ? "grantor" : "owner"));
    for (const std::string& loser : losers) revoke("ALL", loser, Turn::revoke);
    const bool is_reset = is_redone_ && !is_new_;
    std::erase_if(old_grants, [&](const Grant& one) { return is_reset || losers.contains(one.grantee); });
    const bool owner_has_lost = std::ranges::any_of(
        losers, [&](const std::string& loser) { return identifier(loser) == owner || loser == owner; });
    const bool adds_to_defaults = object_.fact("grant_opening").find(" IN SCHEMA ") != std::string::npos;
    if ((before_.has("owner_lacks") && differs("owner_lacks")) || (owner_has_lost && !adds_to_defaults) ||
        (is_new_ && !losers.empty() && !default_grantees_.empty() && !object_.has("grantor"))) {
      grant({.grantee = owner}, {"ALL"});
    }
    if (after_.has("owner_lacks") && (differs("owner_lacks") || owner_has_lost)) {
      revoke(join(known_privileges(privileges_in(after_.fact("owner_lacks"))), ", "), owner, Turn::rest);
    }

    std::map<Grant, std::vector<std::string>> lists;
    for (const Grant& one : new_grants) {
      if (!old_grants.contains(one))
        lists[{one.grantee, one.grantor, one.has_option, one.privilege.ends_with(')') ? "columns" : ""}]
            .push_back(one.privilege);
    }
    for (size_t before = 0; before != lists.size();) {
      before = lists.size();
      for (auto next = lists.begin(); next != lists.end();) {
        const auto allows_it = [&](const auto& other) {
          return other.first.has_option && other.first.grantee == next->first.grantor && &other != &*next;
        };
        if (std::ranges::any_of(lists, allows_it)) {
          ++next;
          continue;
        }
        if (const auto privileges = known_privileges(next->second); !privileges.empty())
          grant(next->first, privileges);
        next = lists.erase(next);
      }
    }
    for (const auto& [like, privileges] : lists) grant(like, privileges);
  }

  std::vector<std::string> known_privileges(std::vector<std::string> privileges) const {
    constexpr int has_maintain = 170000;
    if (target_version_ < has_maintain) std::erase(privileges, "MAINTAIN");
    return privileges;
  }

  void comment(const std::string& title, const std::string& fact) {
    DdlStep& step = add(fmt::format("COMMENT ON {} IS {}", title, literal(after_.fact(fact))));
    step.may_be_missing = !after_.has(fact);
    step.purpose = "a comment";
  }

  std::set<std::string> keys_under(const std::string& prefix) const {
    std::set<std::string> keys;
    for (const Definition* side : {&before_, &after_}) {
      for (const auto& [key, value] : side->facts_under(prefix)) keys.insert(key);
    }
    return keys;
  }

  void set_comments() {
    if (differs("comment")) comment(title_of(object_), "comment");
    if (differs("index_comment")) comment(index_title(object_), "index_comment");
    for (const std::string& part : keys_under("comment.")) {
      if (!differs("comment." + part) && !differs("check." + part)) continue;
      comment(object_.fact("form") == "d"
                  ? fmt::format("CONSTRAINT {} ON {}", identifier(part), title_of(object_))
                  : fmt::format("COLUMN {}.{}", identifier(object_.name), identifier(part)),
              "comment." + part);
    }
    for (const std::string& provider : keys_under("security_label.")) {
      const std::string fact = "security_label." + provider;
      if (!differs(fact)) continue;
      add(fmt::format("SECURITY LABEL FOR {} ON {} IS {}", identifier(provider), title_of(object_),
                      after_.has(fact) ? literal(after_.fact(fact)) : "NULL"));
    }
  }

  void set_tuning() {
    const std::string alter = alter_opening(object_);
    if (object_.kind != Kind::object) {
      for (DdlStep& step : steps_to_set(before_, after_))
        add(std::move(step.statements)).may_be_missing = step.may_be_missing;
    }
    if (differs("tablespace")) {
      add(fmt::format("{} SET TABLESPACE {}", alter,
                      identifier(after_.has("tablespace") ? after_.fact("tablespace") : "pg_default")));
    }
    if (!is_new_ && differs("method")) {
      add(fmt::format("{} SET ACCESS METHOD {}", alter,
                      identifier(after_.has("method") ? after_.fact("method") : "heap")));
    }
    if (differs("clustered")) {
      // Another index may take its place in the same statement.
      add(alter_table(object_) +
              (after_.has("clustered") ? " CLUSTER ON " + identifier(object_.part) : " SET WITHOUT CLUSTER"),
          after_.has("clustered") ? Turn::rest : Turn::link);
    }
    if (differs("replica_identity")) {
      add(fmt::format(
          "{} REPLICA IDENTITY {}", alter_table(object_, "ONLY "),
          identity_clause(after_.has("replica_identity") ? after_.fact("replica_identity") : "default")));
    }
    if (object_.kind == Kind::sequence && differs("unlogged"))
      add(alter + (after_.has("unlogged") ? " SET UNLOGGED" : " SET LOGGED"));
    if (differs("filled")) {
      DdlStep& step = add(fmt::format("{}REFRESH {}{}", as_right_owner(), title_of(object_),
                                      after_.has("filled") ? "" : " WITH NO DATA"));
      step.runs_code_of = object_.name;
      step.purpose = "the rows";
    }
  }

  const Definition& object_;
  bool is_new_;
  // Some of its annotations are known to be missing.
  bool is_redone_;
  Definition before_;
  Definition after_;
  const std::vector<std::string>& default_grantees_;
  int target_version_;
  std::vector<Annotation> annotations_;
};

}  // namespace

std::vector<Annotation> annotations_for(const Alteration& alteration,
                                        const std::vector<std::string>& default_grantees,
                                        int target_version) {
  if (!alteration.after && !alteration.latest().has("grantor")) return {};
  return Annotator(alteration, default_grantees, target_version).annotate();
}

DdlStep step_to_set_owner(const std::string& title, const std::string& schema, const std::string& owner,
                          bool is_view, bool runs_as_owner) {
  DdlStep step{.role = Role::annotation,
               .statements = fmt::format("ALTER {} OWNER TO {}", title, identifier(owner)),
               .purpose = "the owner"};
  // Only a superuser can give an object to a role that may not create it. So the role is lent that right.
  if (!schema.empty()) {
    step.statements =
        "DO " + literal(fmt::format(
                    "BEGIN {0}; EXCEPTION WHEN insufficient_privilege THEN IF has_schema_privilege({1}, {2}, "
                    "'CREATE') THEN RAISE; END IF; GRANT CREATE ON SCHEMA {4} TO {3}; {0}; REVOKE CREATE ON "
                    "SCHEMA {4} FROM {3}; END",
                    step.statements, literal(owner), literal(schema), identifier(owner), identifier(schema)));
  }
  if (runs_as_owner) {
    step.statements += fmt::format(";\nALTER {} SECURITY DEFINER", title);
    step.stand_in = fmt::format("ALTER {} SECURITY INVOKER", title);
  }
  if (is_view)
    step.stand_in = revoking_all(title.substr(title.find("VIEW ") + std::string_view("VIEW ").size()));
  return step;
}

std::string revoking_all(const std::string& relation) {
  return "DO " + literal(fmt::format(R"(DECLARE _revoke text; BEGIN
    FOR _revoke IN SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', oid::regclass, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
      FROM pg_class, LATERAL (SELECT relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = oid) a(acl), aclexplode(nullif(acl, '{{}}'))
      WHERE oid = {}::regclass AND grantee <> relowner LOOP EXECUTE _revoke; END LOOP; END)",
                                     literal(relation)));
}

std::string policy_stand_in(const std::string& policy, const std::string& table) {
  return fmt::format(
      "DROP POLICY IF EXISTS {0} ON {1};\nCREATE POLICY {0} ON {1} AS RESTRICTIVE USING (false)", policy,
      table);
}

}  // namespace tandem::postgres
