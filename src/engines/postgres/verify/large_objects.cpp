#include "engines/postgres/verify/large_objects.h"

#include <fmt/format.h>

#include <map>

#include "base/units.h"
#include "engines/postgres/client/connection.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

// Altering a large object locks it until the commit, and a stock server has room for a few thousand locks.
constexpr int objects_per_batch = 500;
constexpr int64_t piece_bytes = 4 * mebibyte;

// Describes the objects with $1 < oid <= $2. It uses lo_get(), since only superusers can read pg_largeobject.
constexpr std::string_view objects_query = R"(
  SELECT m.oid, size, digest, format('ALTER LARGE OBJECT %s OWNER TO %s;', m.oid, lomowner::regrole),
    (SELECT string_agg(format('GRANT %s ON LARGE OBJECT %s TO %s%s;', privilege_type, m.oid, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
       CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), '' ORDER BY grantee::regrole::text, privilege_type) FROM aclexplode(nullif(lomacl, '{{}}')) WHERE grantee <> lomowner),
    (SELECT string_agg(DISTINCT format('REVOKE ALL ON LARGE OBJECT %s FROM %s CASCADE;', m.oid, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '')
       FROM aclexplode(nullif(lomacl, '{{}}')) WHERE grantee <> lomowner),
    format('COMMENT ON LARGE OBJECT %s IS %L;', m.oid, obj_description(m.oid, 'pg_largeobject'))
  FROM (SELECT * FROM pg_largeobject_metadata WHERE oid > $1 AND oid <= $2 ORDER BY oid) m, LATERAL (
    WITH RECURSIVE read(pieces, size, digest) AS (
      SELECT 0::int8, 0::int8, ''::bytea UNION ALL
      SELECT pieces + 1, size + length(piece), sha256(digest || piece) FROM read, lo_get(m.oid, size, {0}) piece WHERE size = pieces * {0})
    SELECT size, digest FROM read ORDER BY pieces DESC LIMIT 1) content)";

struct LargeObject {
  int64_t size = 0;
  std::string digest;
  // As SQL.
  std::string owner;
  std::string grants;
  std::string revocations;
  std::string comment;
};

class LargeObjectMatcher {
 public:
  LargeObjectMatcher(const DatabaseUrl& source, const DatabaseUrl& target, const std::stop_token& stop)
      : source_(source, stop), target_(target, stop) {}

  LargeObjectsWritten run(const LargeObjectJudge& judge) {
    source_.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    for (int64_t after = 0; after < UINT32_MAX;) {
      const int64_t through = std::min(batch_end(source_, after), batch_end(target_, after));
      target_.execute("BEGIN");
      match_batch(read(source_, after, through), read(target_, after, through), judge);
      target_.execute("COMMIT");
      after = through;
    }
    return {target_.execute("SELECT current_setting('tandem.lacks_access', true) = 'on'").flag()};
  }

 private:
  using Objects = std::map<int64_t, LargeObject>;

  static int64_t batch_end(Connection& connection, int64_t after) {
    const Result last = connection.execute(fmt::format(
        "SELECT oid FROM pg_largeobject_metadata WHERE oid > {}::oid ORDER BY oid OFFSET {} LIMIT 1", after,
        objects_per_batch - 1));
    return last.rows() == 0 ? UINT32_MAX : last.number();
  }

  static Objects read(Connection& connection, int64_t after, int64_t through) {
    const Result found = connection.query(fmt::format(objects_query, piece_bytes),
                                          {std::to_string(after), std::to_string(through)});
    Objects objects;
    for (int row = 0; row < found.rows(); ++row) {
      objects[found.number(row, 0)] = {found.number(row, 1), found.text(row, 2), found.text(row, 3),
                                       found.text(row, 4),   found.text(row, 5), found.text(row, 6)};
    }
    return objects;
  }

  void match_batch(const Objects& wanted, const Objects& found, const LargeObjectJudge& judge) {
    std::map<int64_t, LargeObjectPair> pairs;
    for (const auto& [id, object] : wanted) pairs[id].is_on_source = true;
    for (const auto& [id, object] : found) pairs[id].is_on_target = true;
    std::string annotations;
    for (auto& [id, pair] : pairs) {
      pair.id = id;
      pair.is_equal = pair.is_on_source && pair.is_on_target && wanted.at(id).digest == found.at(id).digest;
      if (!judge(pair)) continue;
      if (pair.is_on_target && !pair.is_equal) script_ += fmt::format("SELECT lo_unlink({});", id);
      if (!pair.is_on_source) continue;
      if (!pair.is_equal) copy(id, wanted.at(id).size);
      annotations += annotate(wanted.at(id), pair.is_equal ? found.at(id) : LargeObject());
    }
    send_pieces();
    if (!annotations.empty()) target_.execute("DO " + literal("BEGIN " + annotations + " END"));
  }

  // The owner is set last, since Tandem's role may not be able to alter the object afterwards.
  static std::string annotate(const LargeObject& wanted, const LargeObject& found) {
    const auto if_possible = [](const std::string& statements) {
      return fmt::format(
          "BEGIN {} EXCEPTION WHEN undefined_object OR insufficient_privilege THEN SET tandem.lacks_access = "
          "on; END;",
          statements);
    };
    std::string statements = wanted.comment == found.comment ? "" : wanted.comment;
    if (wanted.grants != found.grants) statements += found.revocations + if_possible(wanted.grants);
    return wanted.owner == found.owner ? statements : statements + if_possible(wanted.owner);
  }

  void copy(int64_t id, int64_t size) {
    script_ += fmt::format("SELECT lo_create({});", id);
    for (int64_t at = 0; at < size; at += piece_bytes) {
      pieces_.emplace_back(id, at);
      pending_bytes_ += std::min(piece_bytes, size - at);
      if (pending_bytes_ >= piece_bytes) send_pieces();
    }
  }

  void send_pieces() {
    if (!pieces_.empty()) {
      const Result read = source_.execute(fmt::format(
          "SELECT id, at, lo_get(id::oid, at, {}) FROM (VALUES {}) pieces(id, at)", piece_bytes,
          join(pieces_, ", ",
               [](const auto& piece) { return fmt::format("({}, {})", piece.first, piece.second); })));
      for (int row = 0; row < read.rows(); ++row) {
        script_ += fmt::format("SELECT lo_put({}, {}, '{}');", read.view(row, 0), read.view(row, 1),
                               read.view(row, 2));
      }
    }
    if (!script_.empty()) target_.execute(script_);
    script_.clear();
    pieces_.clear();
    pending_bytes_ = 0;
  }

  Connection source_;
  Connection target_;
  // SQL that the target runs before `pieces_` are written. Each piece is an oid and an offset.
  std::string script_;
  std::vector<std::pair<int64_t, int64_t>> pieces_;
  int64_t pending_bytes_ = 0;
};

}  // namespace

LargeObjectsWritten match_large_objects(const DatabaseUrl& source, const DatabaseUrl& target,
                                        const LargeObjectJudge& judge, const std::stop_token& stop) {
  return LargeObjectMatcher(source, target, stop).run(judge);
}

}  // namespace tandem::postgres
