#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "engines/mysql/client/gtids.h"
#include "model/settings/database_url.h"

namespace tandem::mysql {

// The packets in which a server sends its binary log.
class BinlogFeed {
 public:
  virtual ~BinlogFeed() = default;
  // Valid until the next is read.
  virtual std::string_view read_packet() = 0;
  virtual bool has_input() const = 0;

  std::string server;
  bool is_mariadb = false;
  // From the server's setting at first, then from each log file's format description.
  bool has_checksums = false;
};

// The feed opens its own connection.
std::unique_ptr<BinlogFeed> request_binlog(const DatabaseUrl& url, const Gtids& start,
                                           const std::stop_token& stop);

}  // namespace tandem::mysql
