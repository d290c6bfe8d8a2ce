#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/sql_tokens.h"
#include "engines/mysql/capture/binlog_feed.h"
#include "engines/mysql/client/gtids.h"

namespace tandem::mysql {

// Valid until the next is read.
struct Event {
  // Both servers' kinds of each, and their compressed forms, come as one.
  enum class Type : uint8_t {
    heartbeat,
    gtid,
    query,
    table_map,
    insert,
    update,
    erase,
    partial_update,
    commit,
    prepare
  };

  Type type = Type::heartbeat;
  // Without its header. Rows start with the table's number and the flags, then the count of columns.
  std::string_view body;
  // Of a statement: it used something of its session's own, such as a temporary table.
  bool is_about_session = false;
};

// A statement in the log.
struct Query {
  static Query parse(std::string_view body);
  SqlFlavour flavour() const;

  // The session's.
  std::string_view database;
  std::string_view text;
  uint64_t session = 0;
  uint64_t counter_offset = 1;
  uint64_t sql_mode = 0;
  unsigned client_collation = 0;
  // Empty unless it was used.
  std::string_view time_zone;
  uint64_t options = 0;
  // Only MySQL has it here, and only if it was used. MariaDB has it among the options.
  std::optional<bool> has_explicit_timestamps;
  bool is_about_session = false;
};

// The log from some GTIDs on, over a connection of its own. What Tandem cannot read stops it, by name.
class Binlog {
 public:
  // From where to read, and what shows that it is still the same log.
  struct Place {
    static Place parse(std::string_view token);
    std::string token() const;

    Gtids gtids;
    std::string server;
    std::string file;
    uint64_t file_created = 0;
  };

  // The transaction, or the statement, that the last `gtid` event has begun.
  struct Group {
    int64_t commit_time_us = 0;
    uint64_t number = 0;
    // MariaDB has no BEGIN.
    bool is_transaction = false;
    // An ALTER that a replica may start early, and that comes again if it succeeds.
    bool is_tentative = false;
  };

  // `advice` is what to do if the changes are gone for good.
  Binlog(const DatabaseUrl& url, const Place& start, std::string advice, const std::stop_token& stop);
  Binlog(std::unique_ptr<BinlogFeed> feed, Place start, std::string advice);
  Binlog(const Binlog&) = delete;
  Binlog& operator=(const Binlog&) = delete;
  ~Binlog();

  // A heartbeat comes 20 times a second while there is nothing else.
  Event next();
  bool has_input() const { return feed_->has_input(); }
  // Between groups, where the next one starts.
  const Place& place() const { return place_; }
  const Group& group() const { return group_; }
  // Counts the group as read.
  void end_group();
  Error cannot_read(const std::string& what, const std::string& fix) const;

 private:
  class Payload;

  std::string_view read_event();
  std::optional<Event> interpret(uint8_t type, std::string_view header, std::string_view body);
  void describe_file(uint64_t created);
  void begin_group(uint8_t type, std::string_view header, std::string_view body);
  Event rows(uint8_t type, std::string_view body);
  void inflate(std::string_view plain, std::string_view compressed);

  std::unique_ptr<BinlogFeed> feed_;
  Place place_;
  std::string advice_;
  std::string next_file_;
  bool has_seen_file_ = false;
  Group group_;
  std::string group_server_uuid_;
  uint32_t group_domain_ = 0;
  uint32_t group_server_ = 0;
  std::string unpacked_;
  std::unique_ptr<Payload> payload_;
};

}  // namespace tandem::mysql
