#include "engines/postgres/schema/dump_archive.h"

#include "base/file_system.h"
#include "base/process.h"
#include "engines/postgres/client/sql.h"

namespace tandem::postgres {
namespace {

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view archive) : in_(archive, "pg_dump's archive") {}

  std::vector<DumpEntry> read() {
    if (in_.bytes(5) != "PGDMP") in_.fail("it is not in the custom format");
    const uint8_t major = in_.byte();
    minor_ = in_.byte();
    if (major != 1 || minor_ < 14 || minor_ > 16) {
      throw operator_error(
          fmt::format("pg_dump wrote archive version {}.{}, which this Tandem cannot read", major, minor_),
          "set PG_BIN to the folder of a pg_dump of version 14 to 18, or create the tables yourself");
    }
    in_.byte();  // revision
    integer_bytes_ = in_.byte();
    offset_bytes_ = in_.byte();
    if (integer_bytes_ > 7) in_.fail("its integers are too wide");
    in_.byte();                                        // format
    in_.bytes(minor_ >= 15 ? 1 : 1 + integer_bytes_);  // compression
    in_.bytes(7 * (1 + integer_bytes_));               // time of day and date
    for (int database_and_versions = 0; database_and_versions < 3; ++database_and_versions) text();

    std::vector<DumpEntry> entries;
    for (int64_t count = integer(); count > 0; --count) entries.push_back(entry());
    return entries;
  }

 private:
  int64_t integer() {
    const bool negative = in_.byte() != 0;
    int64_t number = 0;
    for (size_t i = 0; i < integer_bytes_; ++i) number |= static_cast<int64_t>(in_.byte()) << (8 * i);
    return negative ? -number : number;
  }

  std::optional<std::string> nullable_text() {
    const int64_t size = integer();
    if (size < 0) return std::nullopt;
    return std::string(in_.bytes(size));
  }

  std::string text() { return nullable_text().value_or(""); }

  DumpEntry entry() {
    DumpEntry entry;
    entry.id = integer();
    integer();  // whether it has data
    text();     // its catalog's oid
    entry.oid = parse_integer<int64_t>(text()).value_or(0);
    entry.tag = text();
    entry.kind = text();
    entry.section = static_cast<DumpEntry::Section>(integer());
    entry.definition = text();
    entry.drop_statement = text();
    text();  // its COPY statement
    entry.schema = text();
    entry.tablespace = text();
    entry.access_method = text();
    if (minor_ >= 16) integer();  // relkind
    entry.owner = text();
    text();  // whether it has oids
    while (const auto dependency = nullable_text()) {
      entry.dependencies.push_back(parse_integer<int64_t>(*dependency).value_or(0));
    }
    in_.bytes(1 + offset_bytes_);  // where its data lies
    return entry;
  }

  ByteReader in_;
  uint8_t minor_ = 0;
  size_t integer_bytes_ = 0;
  size_t offset_bytes_ = 0;
};

std::vector<std::string> pg_dump_candidates(int server_major) {
  std::vector<std::string> candidates;
  if (const auto folder = environment_variable("PG_BIN")) candidates.push_back(*folder + "/pg_dump");
  constexpr int later_majors = 5;
  for (int major = server_major; major <= server_major + later_majors; ++major) {
    candidates.push_back(fmt::format("/usr/lib/postgresql/{}/bin/pg_dump", major));
    candidates.push_back(fmt::format("/usr/pgsql-{}/bin/pg_dump", major));
    if (major == server_major) candidates.emplace_back("pg_dump");
  }
  return candidates;
}

}  // namespace

std::vector<DumpEntry> read_dump_archive(std::string_view archive) { return ArchiveReader(archive).read(); }

std::string find_pg_dump(int server_version, const std::stop_token& stop) {
  const int server_major = server_version / 10000;
  for (const std::string& candidate : pg_dump_candidates(server_major)) {
    // It prints "pg_dump (PostgreSQL) 15.4".
    const std::string version = run_program({.arguments = {candidate, "--version"}}, stop).output;
    const size_t number = version.find(") ");
    if (number != std::string::npos && parse_integer<int>(version.substr(number + 2, 2)) >= server_major) {
      return candidate;
    }
  }
  throw operator_error(
      fmt::format("creating tables on the target needs pg_dump {} or later", server_major),
      fmt::format("install postgresql-client-{}, or set PG_BIN to the folder that holds it, or "
                  "create the tables on the target yourself",
                  server_major));
}

std::vector<DumpEntry> dump_schema(const DatabaseUrl& url, Connection& connection,
                                   const std::vector<TableName>& excluded, const std::stop_token& stop) {
  Program pg_dump{.arguments = {find_pg_dump(connection.version(), stop), "--format=custom", "--schema-only",
                                "--no-password", "--no-publications", "--no-subscriptions",
                                "--exclude-schema=tandem", "--lock-wait-timeout=5000",
                                "--encoding=" + connection.encoding(), "--dbname=" + url.address},
                  .environment = {{"LC_MESSAGES", "C"}}};
  // A pooler may refuse options, and with the usual defaults they change nothing.
  if (!connection.is_pooled() || connection
                                     .execute(R"(
    SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'standard_conforming_strings' AND reset_val = 'off'
      OR name = 'lc_monetary' AND reset_val !~ '^(C|POSIX|en_US)\M' AND EXISTS (SELECT FROM pg_attribute WHERE atttypid = 'money'::regtype)))")
                                     .flag()) {
    pg_dump.environment["PGOPTIONS"] = environment_variable("PGOPTIONS").value_or("") +
                                       " -c standard_conforming_strings=on -c lc_monetary=C";
  }
  for (const TableName& table : excluded) pg_dump.arguments.push_back("--exclude-table=" + identifier(table));
  if (const auto password = url.secrets.find("password"); password != url.secrets.end()) {
    pg_dump.environment["PGPASSWORD"] = password->second;
  }

  const ProgramResult result = run_program(pg_dump, stop);
  if (result.exit_status != 0) {
    if (result.errors.find("max_locks_per_transaction") != std::string::npos) {
      throw operator_error(
          "pg_dump cannot lock all the source's tables at once",
          "raise max_locks_per_transaction on the source, or create the tables on the target yourself");
    }
    const bool lasting = result.errors.find("permission denied") != std::string::npos;
    throw Error(lasting ? ErrorKind::needs_operator : ErrorKind::transient,
                "pg_dump could not read the source's schema: " + one_line(result.errors),
                "fix what it says, or create the tables on the target yourself");
  }
  return read_dump_archive(result.output);
}

}  // namespace tandem::postgres
