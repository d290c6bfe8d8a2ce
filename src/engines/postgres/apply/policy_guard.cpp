// A doubtful policy stays as it is, and gets a guard: a restrictive policy for the same commands and roles
// that allows nothing. So the definitions still equal the source's, and a DBA accepts the policy by opening
// its guard. The guard's name is a digest of all that was judged, so a later change brings a new, closed one.
//
// No catalog says what a function reads, so its text is searched for names. A false match only closes a
// policy.

#include "engines/postgres/apply/policy_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "engines/postgres/apply/table_writer.h"
#include "engines/postgres/catalog/definitions.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

const std::string ruled_tables_kind = "ruled tables";

// The users' functions, operators and views, and for each table those that hold its rows. Code is opaque if
// it could build a name as it runs.
constexpr const char* readable_code_query = R"(
  SELECT name, body, is_opaque FROM (
    SELECT 'pg_proc'::regclass AS class, p.oid, proname::text AS name, concat(prosrc, ' ', pg_get_function_sqlbody(p.oid), ' ', pg_get_expr(proargdefaults, 0), ' ',
             (SELECT concat_ws(' ', aggtransfn, aggfinalfn) FROM pg_aggregate WHERE aggfnoid = p.oid)) AS body,
           lanname NOT IN ('sql', 'plpgsql', 'internal') OR prosrc ~* '\m(execute|dblink\w*|query_to_xml\w*)\M' AS is_opaque
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 AND pronamespace <> 'tandem'::regnamespace
    UNION ALL SELECT 'pg_operator'::regclass, oid, oprname, oprcode::text, false FROM pg_operator WHERE oid >= 16384
    UNION ALL SELECT 'pg_class'::regclass, oid, relname, pg_get_viewdef(oid), false FROM pg_class WHERE oid >= 16384 AND relkind IN ('v', 'm')
    UNION ALL SELECT 'pg_class'::regclass, above.oid, above.relname, string_agg(below.relname, ' ' ORDER BY below.relname), false
    FROM pg_inherits JOIN pg_class above ON above.oid = inhparent JOIN pg_class below ON below.oid = inhrelid
    WHERE above.relkind IN ('r', 'p') GROUP BY above.oid) code
  WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = code.oid AND deptype = 'e') ORDER BY 1, 2)";

// The parse tree has the oid of each table that a subquery reads.
constexpr const char* policies_to_judge_query = R"(
  SELECT polrelid::regclass, polname, concat(pg_get_expr(polqual, polrelid), ' ', pg_get_expr(polwithcheck, polrelid)),
         format('FOR %s TO %s %s', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                (SELECT string_agg(CASE one WHEN 0 THEN 'PUBLIC' ELSE one::regrole::text END, ', ') FROM unnest(polroles) one),
                CASE polcmd WHEN 'a' THEN 'WITH CHECK' ELSE 'USING' END),
         nspname, c.relname, c.relispartition
  FROM pg_policy p
  LEFT JOIN LATERAL regexp_matches(concat(polqual::text, polwithcheck::text), ':relid (\d+)', 'g') AS named (relid) ON true
  LEFT JOIN pg_class c ON c.oid = relid[1]::oid LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE NOT starts_with(polname, $1) ORDER BY p.oid)";

std::string guard_prefix_of(const std::string& apply_id) {
  return fmt::format("{}{:08x}_", guard_policy_prefix, static_cast<uint32_t>(checksum(apply_id)));
}

std::string searchable(std::string_view text) {
  std::string folded = ascii_lower(text);
  std::erase(folded, '"');
  return folded;
}

// Both are from searchable().
bool mentions(std::string_view text, std::string_view name) {
  const auto joins = [&](size_t left) {
    const auto is_letter = [](char one) {
      return std::isalnum(static_cast<uint8_t>(one)) != 0 || one == '_';
    };
    return left < text.size() && left + 1 < text.size() && is_letter(text[left]) && is_letter(text[left + 1]);
  };
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (!joins(at - 1) && !joins(at + name.size() - 1)) return true;
  }
  return false;
}

class PolicyJudge {
 public:
  PolicyJudge(Connection& connection, const std::string& stored) {
    for (ByteReader in(stored, "Tandem's records on the target"); !in.rest().empty();) {
      tables_.push_back({TableName::decode(in), std::string(in.string()), in.byte() != 0});
    }
    const Result found = connection.execute(readable_code_query);
    for (int row = 0; row < found.rows(); ++row) {
      code_.push_back({searchable(found.view(row, 0)), searchable(found.view(row, 1)), found.flag(row, 2)});
    }
  }

  // For a table that a policy names itself. A map is followed through the policy's text, or closes it, unless
  // the map is that of a partition's parent.
  std::string doubt_about(const TableName& read, bool is_partition) const {
    for (const AlteredTable& table : tables_) {
      if (table.target == read && (table.may_lack_rows || is_partition)) return "it reads " + changed(table);
    }
    return {};
  }

  // For what a policy reaches through other objects. Appends their code to `text`.
  std::string doubt_about(std::string& text) const {
    std::vector<std::string> texts = {searchable(text)};
    std::set<const Code*> reached;
    std::string doubt;
    for (size_t next = 0; next < texts.size(); ++next) {
      for (const Code& code : code_) {
        if (!mentions(texts[next], code.name) || !reached.insert(&code).second) continue;
        text += texts.emplace_back(code.body);
        if (doubt.empty()) doubt = doubt_about(code);
      }
    }
    return doubt;
  }

 private:
  struct Code {
    std::string name;
    std::string body;
    bool is_opaque = false;
  };

  static std::string changed(const AlteredTable& table) {
    return table.target.to_string() + ", which rules change";
  }

  std::string doubt_about(const Code& code) const {
    for (const AlteredTable& table : tables_) {
      if (mentions(code.body, searchable(table.target.name)) ||
          mentions(code.body, searchable(table.source_name)))
        return fmt::format("through {}, it reads {}", code.name, changed(table));
    }
    return code.is_opaque ? fmt::format("it calls {}, which may read a table that rules change", code.name)
                          : "";
  }

  std::vector<AlteredTable> tables_;
  std::vector<Code> code_;
};

// By table and name: the statements that create each guard.
using Guards = std::map<std::pair<std::string, std::string>, std::string>;

Guards guards_needed(Connection& connection, const std::string& prefix, const std::string& tables) {
  const Result policies = connection.query(policies_to_judge_query, {std::string(guard_policy_prefix)});
  if (tables.empty() || policies.rows() == 0) return {};
  const PolicyJudge judge(connection, tables);
  Guards guards;
  for (int row = 0; row < policies.rows(); ++row) {
    std::string text = policies.text(row, 2);
    std::string doubt = judge.doubt_about(text);
    if (doubt.empty())
      doubt = judge.doubt_about({policies.text(row, 4), policies.text(row, 5)}, policies.flag(row, 6));
    if (doubt.empty()) continue;
    const std::string table = policies.text(row, 0);
    const std::string policy = policies.text(row, 1);
    const std::string clauses = policies.text(row, 3);
    const std::string name = fmt::format("{}{:016x}", prefix, checksum(policy + clauses + text));
    guards[{table, name}] = fmt::format(
        "CREATE POLICY {0} ON {1} AS RESTRICTIVE {2} (false); COMMENT ON POLICY {0} ON {1} IS {3}", name,
        table, clauses,
        literal(fmt::format("policy {} allows nothing, since {}", identifier(policy), doubt)));
  }
  return guards;
}

}  // namespace

void PolicyGuard::set_tables(const std::vector<AlteredTable>& tables) {
  std::string stored;
  for (const AlteredTable& table : tables) {
    table.target.encode(stored);
    put_string(stored, table.source_name);
    put_byte(stored, table.may_lack_rows ? 1 : 0);
  }
  if (stored.empty() && records_.read(apply_id_, ruled_tables_kind, "").empty()) return;
  pipeline_.sync().execute("BEGIN");
  records_.write(apply_id_, ruled_tables_kind, "", stored);
  update(apply_id_, stored);
  pipeline_.sync().execute("COMMIT");
}

void PolicyGuard::before_commit() {
  if (!std::exchange(is_outdated_, false)) return;
  for (const TargetRecord& record : records_.read_all(ruled_tables_kind, false)) {
    if (!record.value.empty()) update(record.apply_id, record.value);
  }
}

void PolicyGuard::update(const std::string& apply_id, const std::string& tables) {
  Connection& connection = pipeline_.sync();
  const std::string prefix = guard_prefix_of(apply_id);
  connection.execute(planner_setting(false, true));
  Guards missing = guards_needed(connection, prefix, tables);
  const Result present = connection.query(
      "SELECT polrelid::regclass, polname FROM pg_policy WHERE starts_with(polname, $1)", {prefix});
  for (int row = 0; row < present.rows(); ++row) {
    if (missing.erase({present.text(row, 0), present.text(row, 1)}) > 0) continue;
    connection.execute(fmt::format("DROP POLICY IF EXISTS {} ON {}", identifier(present.view(row, 1)),
                                   present.view(row, 0)));
  }
  for (const auto& [guard, statements] : missing) connection.execute(statements);
}

std::vector<Omission> PolicyGuard::closed() {
  const Result found = pipeline_.sync().query(R"(
    SELECT 'open row security on ' || polrelid::regclass,
           format('%s. If it shows no more here than on the source, open it: ALTER POLICY %I ON %s %s (true);', obj_description(oid, 'pg_policy'),
                  polname, polrelid::regclass, CASE polcmd WHEN 'a' THEN 'WITH CHECK' ELSE 'USING' END)
    FROM pg_policy WHERE starts_with(polname, $1) AND pg_get_expr(coalesce(polqual, polwithcheck), polrelid) = 'false' ORDER BY 1, 2)",
                                              {guard_prefix_of(apply_id_)});
  std::vector<Omission> omissions;
  omissions.reserve(found.rows());
  for (int row = 0; row < found.rows(); ++row) {
    omissions.push_back({.what = found.text(row, 0), .why = found.text(row, 1), .is_annotation = true});
  }
  return omissions;
}

}  // namespace tandem::postgres
