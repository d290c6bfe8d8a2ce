// A transaction is spooled until its commit, and then read in up to three passes, because Tandem's own rows
// are logged after the rows that they describe: first for its provenance, which goes in the header, then for
// row versions, and last for the changes. The server streams large transactions in interleaved parts before
// they commit, so each has its own spool.
#include "engines/postgres/capture/pgoutput_decoder.h"
#include "base/units.h"
#include "engines/postgres/installed/messages.h"
#include "engines/postgres/installed/schema_log.h"
#include "engines/postgres/installed/shared_tables.h"

namespace tandem::postgres {
namespace {

constexpr std::string_view subject = "a message from PostgreSQL's log";

// The note in an insert into the schema log: the second column.
std::string_view note_in(std::string_view body) {
  ByteReader in(body, subject);
  in.bytes(sizeof(uint32_t) + 1 + sizeof(uint16_t) + 1);
  in.bytes(in.fixed<uint32_t>() + 1);
  return in.bytes(in.fixed<uint32_t>());
}

uint32_t table_in(std::string_view body) { return ByteReader(body, subject).fixed<uint32_t>(); }

}  // namespace

PgoutputDecoder::PgoutputDecoder(CatalogLookup catalog, FileSystem& files, std::string spool_directory,
                                 std::stop_token stop, Position::Notation notation)
    : rows_(std::move(catalog)),
      files_(files),
      spool_directory_(std::move(spool_directory)),
      stop_(std::move(stop)),
      notation_(notation),
      unstreamed_(files_, spool_directory_) {}

void PgoutputDecoder::feed(std::string_view message, ChangeSink& sink) {
  ByteReader in(message, subject);
  const auto type = static_cast<char>(in.byte());
  const auto expect = [&](bool in_place) {
    if (!in_place) in.fail(fmt::format("a message of type '{}' is out of place", type));
  };
  switch (type) {
    case 'R':
    case 'I':
    case 'U':
    case 'D':
    case 'T':
      expect(current_ != nullptr);
      if (current_ != &unstreamed_) current_->spool.enter(in.fixed<uint32_t>());
      spool(type, in.rest());
      break;
    case 'Y':  // a type's name: the catalog gives it with its modifier
      break;
    case 'O':
      expect(current_ != nullptr);
      in.bytes(sizeof(uint64_t));
      current_->session_tag = session_tag_in(in.zero_terminated());
      break;
    case 'B':
      expect(current_ == nullptr);
      in.bytes(16);
      unstreamed_xid_ = in.fixed<uint32_t>();
      current_ = &unstreamed_;
      break;
    case 'C':
      expect(current_ == &unstreamed_);
      current_ = nullptr;
      deliver(unstreamed_, unstreamed_xid_, in, sink);
      break;
    case 'S': {
      expect(current_ == nullptr);
      const auto xid = in.fixed<uint32_t>();
      if (const bool is_first = in.byte() != 0; is_first) {
        streamed_.erase(xid);
        streamed_.try_emplace(xid, files_, spool_directory_);
      }
      current_ = &streamed(xid, in);
      break;
    }
    case 'E':
      expect(current_ != nullptr && current_ != &unstreamed_);
      current_->spool.park();
      current_ = nullptr;
      break;
    case 'c': {
      expect(current_ == nullptr);
      const auto xid = in.fixed<uint32_t>();
      deliver(streamed(xid, in), xid, in, sink);
      streamed_.erase(xid);
      break;
    }
    case 'A': {
      expect(current_ == nullptr);
      const auto xid = in.fixed<uint32_t>();
      const auto aborted = in.fixed<uint32_t>();
      // The server also announces the end of transactions of which it streamed nothing.
      if (aborted == xid) {
        streamed_.erase(xid);
        stop_following(xid);
      } else if (const auto open = streamed_.find(xid); open != streamed_.end()) {
        open->second.spool.roll_back(aborted);
        if (open->second.spool.bytes() < open->second.scanned_bytes) stop_following(xid);
      }
      break;
    }
    default: in.fail(fmt::format("its type, {:#04x}, is unknown", static_cast<uint8_t>(type)));
  }
}

void PgoutputDecoder::Open::clear() {
  spool.clear();
  session_tag.clear();
  has_own_messages = false;
  has_ddl = false;
  created.clear();
}

void PgoutputDecoder::spool(char type, std::string_view body) {
  if (type == 'R') {
    ByteReader in(body, subject);
    const auto oid = in.fixed<uint32_t>();
    // The schema log and the messages are not in `own_tables_`: their rows keep their order among the users'.
    const TableName name{std::string(in.zero_terminated()), std::string(in.zero_terminated())};
    if (name == schema_log_table) schema_log_ = oid;
    if (name == message_table) messages_ = oid;
    if (name.schema == "tandem" && name != schema_log_table && name != message_table) {
      own_tables_.insert(oid);
    } else {
      own_tables_.erase(oid);
    }
    if (own_tables_.contains(oid) && !is_version_table(name) &&
        !tables_that_tell_provenance().contains(name)) {
      ignored_tables_.insert(oid);
    } else {
      ignored_tables_.erase(oid);
    }
    if (!described_.insert(oid).second && name.schema != "tandem") has_redescribed_ = true;
  } else if (type != 'T' && !ignored_tables_.empty() && ignored_tables_.contains(table_in(body))) {
    return;
  }
  if (is_about_own_table(type, body)) current_->has_own_messages = true;
  if (type == 'I' && schema_log_ == table_in(body) && !note_in(body).starts_with('S')) {
    current_->has_ddl = true;
    for (const uint32_t table : tables_created_by(type, body)) current_->created.insert(table);
  }
  current_->spool.add(type, body);
}

bool PgoutputDecoder::is_about_own_table(char type, std::string_view body) const {
  return type != 'T' && !own_tables_.empty() && own_tables_.contains(table_in(body));
}

std::vector<uint32_t> PgoutputDecoder::tables_created_by(char type, std::string_view body) const {
  const bool is_ddl = type == 'I' && schema_log_ == table_in(body) && !note_in(body).starts_with('S');
  return is_ddl ? tables_created_in(note_in(body)) : std::vector<uint32_t>();
}

void PgoutputDecoder::scan_in_order(Open& open, const std::function<void(std::string_view)>& take) {
  if (open.created.empty()) return void(open.spool.scan(take));
  std::unordered_set<uint32_t> undefined = open.created;
  std::map<uint32_t, TransactionSpool> early;
  open.spool.scan([&](std::string_view message) {
    const char type = message.front();
    const std::string_view body = message.substr(1);
    if (type != 'T' && undefined.contains(table_in(body))) {
      return early.try_emplace(table_in(body), files_, spool_directory_).first->second.add(type, body);
    }
    take(message);
    for (const uint32_t table : tables_created_by(type, body)) {
      undefined.erase(table);
      if (auto rows = early.extract(table)) rows.mapped().scan(take);
    }
  });
  // The definitions of these tables were rolled back, and will be logged later.
  for (auto& [table, rows] : early) rows.scan(take);
}

PgoutputDecoder::Open& PgoutputDecoder::streamed(uint32_t xid, ByteReader& in) {
  const auto open = streamed_.find(xid);
  if (open == streamed_.end()) in.fail("it continues a transaction that never began");
  return open->second;
}

void PgoutputDecoder::deliver(Open& open, uint32_t xid, ByteReader& commit, ChangeSink& sink) {
  stop_following(xid);
  commit.bytes(1 + 8);  // flags, and the start of the commit record
  struct {
    ChangeSink& sink;
    TransactionHeader header;
    bool begun = false;
  } transaction{sink};
  transaction.header.position = {commit.fixed<uint64_t>(), notation_};
  transaction.header.commit_time_us =
      static_cast<int64_t>(commit.fixed<uint64_t>() + microseconds_from_1970_to_2000);
  transaction.header.source_id = xid;
  transaction.header.has_ddl = open.has_ddl;
  if (open.has_ddl) schema_changers_.push_back(xid);

  const std::function<void(const Change&)> take = [&transaction](const Change& change) {
    if (!transaction.begun) transaction.sink.begin(transaction.header);
    transaction.begun = true;
    transaction.sink.add(change);
  };
  uint64_t messages = 0;
  const auto pass = [&](bool own_tables, const std::function<void(const Change&)>& taker) {
    const auto decode = [&](std::string_view message) {
      // Only a long transaction is worth abandoning.
      constexpr uint64_t stop_check_messages = 65536;
      if (++messages % stop_check_messages == 0) throw_if_stopped(stop_);
      const bool is_own = open.has_own_messages && is_about_own_table(message.front(), message.substr(1));
      if (is_own == own_tables) rows_.decode(message, taker);
    };
    own_tables ? void(open.spool.scan(std::cref(decode))) : scan_in_order(open, std::cref(decode));
  };

  // Where a transaction comes from, and the versions of its rows, are logged after the rows.
  transaction.header.provenance.tag = open.session_tag;
  if (open.has_own_messages) {
    bool has_versions = false;
    pass(true, [&](const Change& change) {
      has_versions = has_versions || is_version_table(change.table().name);
      learn_provenance(change, transaction.header.provenance);
    });
    const auto take_version = [&](const Change& change) {
      if (is_version_table(change.table().name) && !change.after.empty()) take(change);
    };
    if (has_versions) pass(true, take_version);
  }
  pass(false, [&](const Change& change) {
    if (change.table().id == messages_) return read_message(change, take);
    if (change.table().id != schema_log_) return take(change);
    read_schema_log(change, rows_.catalog().capture, take);
  });
  open.clear();
  rows_.release_memory();
  if (transaction.begun) sink.commit();
}

std::optional<uint32_t> PgoutputDecoder::follow_long_transaction() {
  constexpr uint64_t least_bytes = 4 * mebibyte;
  for (auto& [xid, open] : streamed_) {
    if (open.spool.bytes() < least_bytes || open.has_ddl || std::exchange(open.was_followed, true)) continue;
    followed_.emplace(Followed{xid, RowDecoder(rows_.catalog())});
    return xid;
  }
  return std::nullopt;
}

void PgoutputDecoder::stop_following(uint32_t xid) {
  if (followed_ && followed_->xid == xid) followed_.reset();
}

bool PgoutputDecoder::read_uncommitted(ChangeSink& sink) {
  // Few enough not to hold up the short transactions that commit meanwhile.
  constexpr uint64_t most_bytes = 32 * mebibyte;
  if (!followed_) return false;
  const auto found = streamed_.find(followed_->xid);
  if (found == streamed_.end() || sink.is_full()) return true;
  Open& open = found->second;
  open.was_followed = true;
  // Tandem's own rows change how the others are read, which is left to deliver().
  if (open.has_ddl || open.has_own_messages) return !open.has_ddl;
  const std::function<void(const Change&)> take = [&](const Change& change) {
    const bool is_row = change.table().id != messages_ && change.table().id != schema_log_;
    if (!is_row || ++open.scanned_changes <= followed_->delivered_changes) return;
    ++followed_->delivered_changes;
    sink.add(change);
  };
  sink.begin({.source_id = followed_->xid});
  open.scanned_bytes =
      open.spool.scan([&](std::string_view message) { followed_->rows.decode(message, take); },
                      open.scanned_bytes, most_bytes);
  sink.commit();
  return true;
}

uint64_t PgoutputDecoder::open_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [xid, open] : streamed_) bytes += open.spool.bytes();
  return bytes;
}

void PgoutputDecoder::forget_open_transactions() {
  streamed_.clear();
  unstreamed_.clear();
  current_ = nullptr;
}

}  // namespace tandem::postgres
