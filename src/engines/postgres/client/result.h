#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace tandem::postgres {

// An error that the server reported.
class ServerError : public Error {
 public:
  ServerError(const std::string& sqlstate, const std::string& message);
  ServerError(std::string sqlstate, const std::string& message, ErrorKind kind);

  const std::string& sqlstate() const { return sqlstate_; }
  // An object was dropped or altered while the statement read its definition.
  bool lost_catalog_race() const;
  bool is_lock_timeout() const { return detail() == ErrorDetail::contention; }

 private:
  std::string sqlstate_;
};

class Result {
 public:
  explicit Result(PGresult* result = nullptr) : result_(result, PQclear) {}

  explicit operator bool() const { return result_ != nullptr; }
  ExecStatusType status() const { return PQresultStatus(result_.get()); }
  bool failed() const { return status() == PGRES_FATAL_ERROR || status() == PGRES_BAD_RESPONSE; }
  ServerError error() const;

  int rows() const { return PQntuples(result_.get()); }
  int columns() const { return PQnfields(result_.get()); }
  std::string column_name(int column) const { return PQfname(result_.get(), column); }
  uint32_t column_type(int column) const { return PQftype(result_.get(), column); }
  // Written, or selected.
  uint64_t rows_affected() const;
  std::string_view command_tag() const { return PQcmdStatus(result_.get()); }

  bool is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }
  // Empty for NULL.
  std::string text(int row = 0, int column = 0) const { return std::string(view(row, column)); }
  std::string_view view(int row, int column) const;
  bool flag(int row = 0, int column = 0) const { return view(row, column) == "t"; }
  int64_t number(int row = 0, int column = 0) const;
  std::vector<std::string> first_column() const;
  // From a bytea column.
  std::string bytes(int row, int column) const;

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

// libpq's messages have line breaks and tabs in them.
std::string one_line(std::string_view message);

}  // namespace tandem::postgres
