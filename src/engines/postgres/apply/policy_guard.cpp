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
// it could build a name as it runs, as do the stock functions that take a query.
constexpr const char* readable_code_query = R"(
  SELECT name, body, is_opaque FROM (
    SELECT 'pg_proc'::regclass AS class, p.oid, proname::text AS name, concat(prosrc, ' ', pg_get_function_sqlbody(p.oid), ' ', pg_get_expr(proargdefaults, 0), ' ',
             (SELECT concat_ws(' ', aggtransfn, aggfinalfn) FROM pg_aggregate WHERE aggfnoid = p.oid)) AS body,
           lanname NOT IN ('sql', 'plpgsql', 'internal') OR prosrc ~* '\mexecute\M' AS is_opaque
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 AND pronamespace <> 'tandem'::regnamespace
    UNION ALL SELECT NULL, NULL, proname, '', true FROM pg_proc
    WHERE proname ~ '^(dblink|crosstab|connectby|xpath_table|ts_stat|ts_rewrite|(query|table|schema|database|cursor)_to_xml)'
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
         n.nspname, c.relname, c.relispartition, home.nspname, own.relname
  FROM pg_policy p JOIN pg_class own ON own.oid = polrelid JOIN pg_namespace home ON home.oid = own.relnamespace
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

std::vector<AlteredTable> decode_tables(const std::string& stored) {
  std::vector<AlteredTable> tables;
  for (ByteReader in(stored, "Tandem's records on the target"); !in.rest().empty();) {
    tables.push_back({TableName::decode(in), std::string(in.string()), in.byte() != 0, in.varint()});
  }
  return tables;
}

struct Policy {
  TableName table;
  std::string sql_table;
  std::string name;
  std::string text;
  // Such as "FOR SELECT TO app USING".
  std::string clauses;
  // The tables in its subqueries, and whether each is a partition.
  std::map<TableName, bool> reads;
};

std::vector<Policy> read_policies(Connection& connection) {
  const Result found = connection.query(policies_to_judge_query, {std::string(guard_policy_prefix)});
  std::vector<Policy> policies;
  for (int row = 0; row < found.rows(); ++row) {
    if (row == 0 || found.view(row, 0) != found.view(row - 1, 0) ||
        found.view(row, 1) != found.view(row - 1, 1)) {
      policies.push_back({{found.text(row, 7), found.text(row, 8)},
                          found.text(row, 0),
                          found.text(row, 1),
                          found.text(row, 2),
                          found.text(row, 3)});
    }
    if (!found.is_null(row, 5))
      policies.back().reads[{found.text(row, 4), found.text(row, 5)}] = found.flag(row, 6);
  }
  return policies;
}

class PolicyJudge {
 public:
  struct Doubt {
    // Empty if there is none.
    std::string why;
    // Of all that the doubt rests on.
    uint64_t digest = 0;
  };

  PolicyJudge(Connection& connection, std::vector<AlteredTable> tables) : tables_(std::move(tables)) {
    const Result found = connection.execute(readable_code_query);
    for (int row = 0; row < found.rows(); ++row) {
      code_.push_back({searchable(found.view(row, 0)), searchable(found.view(row, 1)), found.flag(row, 2)});
    }
  }

  // Row security holds inside other policies too, so a table with a closed policy lacks rows for those.
  // Returns whether that is news.
  bool note_closed(const TableName& table) {
    if (!closed_.insert(table).second) return false;
    tables_.push_back({table, table.name, true});
    return true;
  }

  Doubt doubt_about(const Policy& policy) const {
    Doubt doubt{.digest = checksum(policy.name + policy.clauses + policy.text)};
    const auto add = [&](const std::string& why, uint64_t rules_digest) {
      if (doubt.why.empty()) doubt.why = why;
      doubt.digest = checksum(std::to_string(rules_digest), doubt.digest);
    };
    // A map is followed through the policy's own text, or closes it, unless it is that of a partition's
    // parent.
    for (const AlteredTable& table : tables_) {
      const auto read = policy.reads.find(table.target);
      if (read != policy.reads.end() && (table.may_lack_rows || read->second))
        add("it reads " + describe(table), table.rules_digest);
    }
    for (const Code* code : code_reached_from(policy.text)) {
      doubt.digest = checksum(code->body, doubt.digest);
      for (const AlteredTable& table : tables_) {
        if (mentions(code->body, searchable(table.target.name)) ||
            mentions(code->body, searchable(table.source_name))) {
          add(fmt::format("through {}, it reads {}", code->name, describe(table)), table.rules_digest);
        } else if (code->is_opaque) {
          add(fmt::format("it calls {}, which may read {}", code->name, describe(table)), table.rules_digest);
        }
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

  static std::string describe(const AlteredTable& table) {
    return table.target.to_string() + ", which rules have changed";
  }

  std::vector<const Code*> code_reached_from(const std::string& text) const {
    std::vector<const Code*> reached;
    const auto follow = [&](const std::string& body) {
      for (const Code& code : code_) {
        if (mentions(body, code.name) && std::ranges::count(reached, &code) == 0) reached.push_back(&code);
      }
    };
    follow(searchable(text));
    for (size_t next = 0; next < reached.size();) follow(reached[next++]->body);
    return reached;
  }

  std::vector<AlteredTable> tables_;
  std::set<TableName> closed_;
  std::vector<Code> code_;
};

// By table and name: the statements that create each guard.
using Guards = std::map<std::pair<std::string, std::string>, std::string>;

Guards guards_needed(Connection& connection, const std::string& prefix, const std::string& tables) {
  const std::vector<Policy> policies = read_policies(connection);
  if (policies.empty()) return {};
  PolicyJudge judge(connection, decode_tables(tables));
  for (bool has_news = true; std::exchange(has_news, false);) {
    for (const Policy& policy : policies) {
      // This is what a map leaves of a policy that it cannot follow.
      const bool is_closed = trim(policy.text) == "false" || !judge.doubt_about(policy).why.empty();
      has_news = (is_closed && judge.note_closed(policy.table)) || has_news;
    }
  }
  Guards guards;
  for (const Policy& policy : policies) {
    const auto [why, digest] = judge.doubt_about(policy);
    if (why.empty()) continue;
    const std::string name = fmt::format("{}{:016x}", prefix, digest);
    guards[{policy.sql_table, name}] = fmt::format(
        "CREATE POLICY {0} ON {1} AS RESTRICTIVE {2} (false); COMMENT ON POLICY {0} ON {1} IS {3}", name,
        policy.sql_table, policy.clauses,
        literal(fmt::format("Tandem has closed it to the roles of policy {}, since {}",
                            identifier(policy.name), why)));
  }
  return guards;
}

}  // namespace

void PolicyGuard::add_tables(const std::vector<AlteredTable>& tables) {
  std::map<std::pair<TableName, std::string>, AlteredTable> all;
  for (const auto& some : {decode_tables(records_.read(apply_id_, ruled_tables_kind, "")), tables}) {
    for (const AlteredTable& table : some) {
      AlteredTable& known = all[{table.target, table.source_name}];
      known = {table.target, table.source_name, known.may_lack_rows || table.may_lack_rows,
               table.rules_digest};
    }
  }
  std::string stored;
  for (const auto& [names, table] : all) {
    table.target.encode(stored);
    put_string(stored, table.source_name);
    put_byte(stored, table.may_lack_rows ? 1 : 0);
    put_varint(stored, table.rules_digest);
  }
  records_.write(apply_id_, ruled_tables_kind, "", stored);
  note_schema_change();
}

void PolicyGuard::before_commit() {
  if (!std::exchange(is_outdated_, false)) return;
  for (const TargetRecord& record : records_.read_all(ruled_tables_kind, false))
    update(record.apply_id, record.value);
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
  for (const auto& [guard, statements] : missing) {
    try {
      connection.execute(statements);
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      throw operator_error(
          fmt::format("a policy on {} depends on rows that rules change, and Tandem cannot close it: {}",
                      guard.first, error.what()),
          fmt::format("grant the table's owner to {}, or drop the policy on the target",
                      identifier(connection.user())));
    }
  }
}

std::vector<Omission> PolicyGuard::closed() {
  const Result found = pipeline_.sync().query(R"(
    SELECT 'access to the rows of ' || polrelid::regclass,
           format('%s. If that policy shows no more here than on the source, open it: ALTER POLICY %I ON %s %s (true);', obj_description(oid, 'pg_policy'),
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
