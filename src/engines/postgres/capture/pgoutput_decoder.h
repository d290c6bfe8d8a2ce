#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_set>
#include <utility>

#include "connector/transaction_spool.h"
#include "engines/postgres/capture/row_decoder.h"

namespace tandem::postgres {

constexpr int64_t microseconds_from_1970_to_2000 = 946'684'800'000'000;

// Assembles pgoutput's messages (protocol 2, streaming) into whole transactions. A transaction is held
// back until its commit, because only that message gives its position: the end of its commit record.
class PgoutputDecoder {
 public:
  PgoutputDecoder(CatalogLookup catalog, FileSystem& files, std::string spool_directory, std::stop_token stop,
                  Position::Notation notation = Position::Notation::lsn);

  // Every transaction with a change goes to `sink`, including repeats: ResumeFilter drops those.
  void feed(std::string_view message, ChangeSink& sink);

  // As in LogReader.
  std::optional<uint32_t> follow_long_transaction();
  bool read_uncommitted(ChangeSink& sink);

  // For a new stream, which starts every open transaction again.
  void forget_open_transactions();
  bool has_open_transactions() const { return current_ != nullptr || !streamed_.empty(); }
  uint64_t open_bytes() const;
  // The ids of the transactions with schema changes that were delivered since the last call.
  std::vector<uint32_t> take_schema_changers() { return std::exchange(schema_changers_, {}); }

  // Whether a table's Relation message was repeated since the last call, as it is after any DDL on the table.
  bool take_redescribed() { return std::exchange(has_redescribed_, false); }

 private:
  struct Open {
    Open(FileSystem& files, const std::string& directory) : spool(files, directory) {}
    void clear();

    TransactionSpool spool;
    std::string session_tag;
    // It may have messages about Tandem's own tables.
    bool has_own_messages = false;
    bool has_ddl = false;
    // The tables that it creates. CREATE TABLE AS writes the rows before the definition is logged.
    std::unordered_set<uint32_t> created;
    bool was_followed = false;
    // How much of the spool read_uncommitted() has scanned, and how many changes that was.
    uint64_t scanned_bytes = 0;
    uint64_t scanned_changes = 0;
  };

  // The transaction that read_uncommitted() delivers. It outlasts its spool, which a new stream fills again.
  struct Followed {
    uint32_t xid;
    RowDecoder rows;
    uint64_t delivered_changes = 0;
  };

  void spool(char type, std::string_view body);
  bool is_about_own_table(char type, std::string_view body) const;
  // Replays the spool, moving the rows of each new table behind the note that defines the table.
  void scan_in_order(Open& open, const std::function<void(std::string_view)>& take);
  std::vector<uint32_t> tables_created_by(char type, std::string_view body) const;
  void deliver(Open& open, uint32_t xid, ByteReader& commit, ChangeSink& sink);
  Open& streamed(uint32_t xid, ByteReader& in);
  void stop_following(uint32_t xid);

  RowDecoder rows_;
  FileSystem& files_;
  std::string spool_directory_;
  std::stop_token stop_;
  Position::Notation notation_;

  std::unordered_set<uint32_t> own_tables_;
  // Tandem's tables that carry neither provenance nor row versions. Their rows are dropped.
  std::unordered_set<uint32_t> ignored_tables_;
  std::unordered_set<uint32_t> described_;
  bool has_redescribed_ = false;
  uint32_t schema_log_ = 0;
  uint32_t messages_ = 0;
  Open unstreamed_;
  uint32_t unstreamed_xid_ = 0;
  std::map<uint32_t, Open> streamed_;
  std::optional<Followed> followed_;
  // Where row messages go now.
  Open* current_ = nullptr;
  std::vector<uint32_t> schema_changers_;
};

}  // namespace tandem::postgres
