#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "model/settings/database_url.h"

namespace tandem::mysql {

// An error that the server, or the client library, reported.
class ServerError : public Error {
 public:
  ServerError(unsigned code, std::string_view sqlstate, const std::string& message);

  unsigned code() const { return code_; }
  bool says_object_exists() const;
  bool says_object_is_missing() const;

 private:
  unsigned code_;
};

// One row of a result. NULL is nothing.
using Fields = std::span<const std::optional<std::string_view>>;
// NULL is empty here.
using Result = std::vector<std::vector<std::string>>;

// A connection with time zone and SQL mode pinned, which sends UTF-8 and gets each column's own bytes. Every
// call throws Stopped soon after a stop is requested. For one thread.
class Connection {
 public:
  struct Field {
    std::string name;
    bool is_integer = false;
    bool is_real = false;
    bool is_binary = false;
  };

  // By default, it waits for an answer as long as the host is there.
  Connection(const DatabaseUrl& url, std::stop_token stop, unsigned longest_silence_seconds = 0);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const DatabaseUrl& url() const { return url_; }
  const std::stop_token& stop() const { return stop_; }
  const std::string& database() const { return database_; }
  bool is_mariadb() const { return is_mariadb_; }
  // The server keeps names of tables in lower case.
  bool folds_names() const { return folds_names_; }
  bool in_transaction() const;
  // Of the last statement.
  unsigned warnings() const;

  // Any number of statements, up to the first that fails. Returns how many rows each has touched or given.
  // Nothing else may use the connection during `take`, and if that throws it is of no further use.
  std::vector<uint64_t> run(std::string_view statements, const std::function<void(Fields)>& take = {},
                            std::vector<Field>* fields = nullptr);
  Result query(std::string_view statements);
  // Of the first row. Empty, or 0, if there is none.
  std::string text(std::string_view statements);
  int64_t number(std::string_view statements);
  std::vector<std::string> first_column(std::string_view statements);
  // Puts the session's settings back after statements that have changed them.
  void pin_settings();

  // For the binary log. A packet is valid until the next.
  void send_command(int command, std::string_view body);
  std::string_view read_packet();
  bool has_input() const;

 private:
  struct Handle;

  [[noreturn]] void fail() const;

  DatabaseUrl url_;
  std::stop_token stop_;
  std::unique_ptr<Handle> handle_;
  std::string database_;
  bool is_mariadb_ = false;
  bool folds_names_ = false;
  uint64_t most_packet_bytes_ = 0;
};

// It refuses what does not fit, but takes whatever a table can hold.
constexpr std::string_view lenient_mode =
    "ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";
constexpr std::string_view strict_mode =
    "ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION,STRICT_ALL_TABLES";

// Locks belong to the whole server, so the name takes in the database's. False if another connection has it.
bool try_named_lock(Connection& connection, const std::string& name);
bool is_named_lock_held(Connection& connection, const std::string& name);

}  // namespace tandem::mysql
