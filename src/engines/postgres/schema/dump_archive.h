#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "engines/postgres/client/connection.h"
#include "model/table_schema.h"

// The source's schema as pg_dump sees it. Its custom archive keeps each object's statements apart, with
// their dependencies; in a plain dump, a function's body could pass for the start of another object.
namespace tandem::postgres {

struct DumpEntry {
  enum class Section { none = 1, before_data, data, after_data };

  int64_t id = 0;
  // Like "TABLE" or "FK CONSTRAINT".
  std::string kind;
  std::string schema;
  // The object's name, after its table's if it is part of one.
  std::string tag;
  int64_t oid = 0;
  Section section = Section::none;
  std::string definition;
  std::string drop_statement;
  std::string tablespace;
  std::string access_method;
  std::string owner;
  std::vector<int64_t> dependencies;
};

// In an order in which they can be created.
std::vector<DumpEntry> read_dump_archive(std::string_view archive);

// The oldest pg_dump that can read that server, from PG_BIN, PATH or the usual packages' folders.
// Throws if there is none.
std::string find_pg_dump(int server_version, const std::stop_token& stop);

std::vector<DumpEntry> dump_schema(const DatabaseUrl& url, Connection& connection,
                                   const std::vector<TableName>& excluded, const std::stop_token& stop);

}  // namespace tandem::postgres
