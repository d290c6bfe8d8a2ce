#include "engines/mysql/capture/binlog_feed.h"

#include <fmt/format.h>

#include "engines/mysql/client/connection.h"
#include "engines/mysql/client/sql.h"
#include "engines/mysql/client/wire.h"

namespace tandem::mysql {
namespace {

// An idle server sends 20 heartbeats a second.
constexpr unsigned longest_silence_seconds = 30;

class ServerFeed : public BinlogFeed {
 public:
  ServerFeed(const DatabaseUrl& url, const Gtids& start, const std::stop_token& stop)
      : connection_(url, stop, longest_silence_seconds) {
    const Result found = connection_.query("SELECT @@server_id, @@global.binlog_checksum");
    server = found.at(0).at(0);
    has_checksums = found[0][1] != "NONE";
    is_mariadb = connection_.is_mariadb();
    connection_.run(
        fmt::format("SET @master_binlog_checksum = {0}, @source_binlog_checksum = {0}, "
                    "@master_heartbeat_period = 50000000, "
                    "@source_heartbeat_period = 50000000, @mariadb_slave_capability = 4, "
                    "@slave_gtid_strict_mode = 1, @slave_connect_state = {1}",
                    literal(found[0][1]), literal(start.to_string())));
    // A random replica id, since the server disconnects an earlier reader that has the same id.
    const uint64_t reader = random_number() | 1U << 31;
    constexpr int dump = 18;
    constexpr int dump_by_gtids = 30;
    std::string request;
    if (is_mariadb) {
      for (const auto& [number, size] : {std::pair<uint64_t, size_t>{4, 4}, {0, 2}, {reader, 4}}) {
        put_little(request, number, size);
      }
      connection_.send_command(dump, request);
      return;
    }
    const std::string gtids = start.encode_for_mysql();
    for (const auto& [number, size] :
         {std::pair<uint64_t, size_t>{4, 2}, {reader, 4}, {0, 4}, {4, 8}, {gtids.size(), 4}}) {
      put_little(request, number, size);
    }
    connection_.send_command(dump_by_gtids, request + gtids);
  }

  std::string_view read_packet() override { return connection_.read_packet(); }
  bool has_input() const override { return connection_.has_input(); }

 private:
  Connection connection_;
};

}  // namespace

std::unique_ptr<BinlogFeed> request_binlog(const DatabaseUrl& url, const Gtids& start,
                                           const std::stop_token& stop) {
  return std::make_unique<ServerFeed>(url, start, stop);
}

}  // namespace tandem::mysql
