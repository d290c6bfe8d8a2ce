#include <utility>

#include "engine.h"

namespace tandem::simulation {
namespace {

using State = TargetDatabase::State;

// One writer at a time works on a copy of everything.
class Session {
 public:
  Session(TargetDatabase& database, const std::stop_token& stop)
      : database_(database), connection_(database.server, stop) {}

  const State& read() {
    connection_.travel();
    return draft_ ? *draft_ : database_.committed;
  }

  State& write() {
    connection_.travel();
    return draft_.value();
  }

  bool in_transaction() const { return draft_.has_value(); }

  State& begin() {
    TANDEM_ASSERT(!draft_);
    do {
      connection_.travel();
      database_.server.scheduler.wait_until([&] { return !database_.has_writer; }, 100ms);
    } while (!(writing_ = try_to_claim(database_.has_writer)));
    return draft_.emplace(database_.committed);
  }

  // The answer can be lost too.
  void commit() {
    database_.on_commit(write());
    database_.committed = std::move(draft_.value());
    rollback();
    connection_.travel();
  }

  void rollback() {
    draft_.reset();
    writing_.reset();
  }

 private:
  TargetDatabase& database_;
  Connection connection_;
  Claim writing_;
  std::optional<State> draft_;
};

class MemoryTableWriter : public TableWriter {
 public:
  MemoryTableWriter(Session& session, size_t table) : session_(session), table_(table) {}

  const TableLayout& layout() const override { return layout_; }

  void write_set(SetOperation operation, std::span<const RowChange> changes) override {
    for (const RowChange& change : changes) {
      if (!try_to_write(operation, change)) throw row_count_error(table_schemas().at(table_)->name);
    }
  }

  bool write_row(Operation operation, const RowChange& row) override {
    if (operation == Operation::insert) write_set(SetOperation::insert, {&row, 1});
    return operation == Operation::insert ||
           try_to_write(operation == Operation::erase ? SetOperation::erase : SetOperation::update, row);
  }

  void truncate() override { rows().clear(); }

  OwnedRow find(const Value* image, std::optional<size_t> /*unique_key*/) override {
    const Rows& present = rows();
    const auto found = present.find(key_of(image));
    return found == present.end() ? OwnedRow() : row_of(found->first, found->second);
  }

 private:
  Rows& rows() { return session_.write().tables.at(table_); }

  bool try_to_write(SetOperation operation, const RowChange& change) {
    Rows& present = rows();
    if (operation == SetOperation::expect_absent) return !present.contains(key_of(change.before));
    std::string value;
    if (operation != SetOperation::insert) {
      const auto old = present.find(key_of(change.before));
      if (old == present.end() || (change.before[1].is_sent() && change.before[1].content() != old->second)) {
        return false;
      }
      value = present.extract(old).mapped();
    }
    if (operation == SetOperation::erase) return true;
    if (change.after[1].is_sent()) value = change.after[1].content();
    if (present.emplace(key_of(change.after), value).second) return true;
    throw Error(ErrorKind::rejected, "the key is taken", {}, ErrorDetail::duplicate);
  }

  Session& session_;
  size_t table_;
  TableLayout layout_{{0}};
};

class MemoryTarget : public Target,
                     public TransactionControl,
                     public ProgressStore,
                     public RecordStore,
                     public TargetTables {
 public:
  MemoryTarget(TargetDatabase& database, std::string apply_id, const std::stop_token& stop)
      : database_(database), session_(database, stop), apply_id_(std::move(apply_id)) {
    offer(*this);
  }

  bool try_lock() override { return (lock_ = try_to_claim(database_.is_locked)) != nullptr; }

  int64_t take_over(const std::string& /*capture_id*/, size_t /*slots*/) override {
    const int64_t epoch = ++session_.begin().epoch;
    session_.commit();
    return epoch;
  }

  void begin(const FencingToken& fencing_token) override {
    if (session_.begin().epoch != fencing_token.epoch) throw fenced_out_error();
  }
  void commit() override { session_.commit(); }
  void rollback() override { session_.rollback(); }

  std::optional<Position> read_position() override { return session_.read().position; }
  void write_position(Position position) override { session_.write().position = position; }

  std::vector<TargetRecord> read_records(const std::string& kind) override {
    std::vector<TargetRecord> records;
    for (const auto& [name, value] : session_.read().records) {
      if (std::get<0>(name) == kind) records.push_back({std::get<1>(name), std::get<2>(name), value});
    }
    return records;
  }

  std::string read_record(const std::string& kind, const std::string& key) override {
    const auto& records = session_.read().records;
    const auto found = records.find({kind, apply_id_, key});
    return found == records.end() ? "" : found->second;
  }

  void write_record(const std::string& kind, const std::string& key, const std::string& value) override {
    const bool stands_alone = !session_.in_transaction();
    (stands_alone ? session_.begin() : session_.write()).records[{kind, apply_id_, key}] = value;
    if (stands_alone) session_.commit();
  }

  void erase_records(const std::string& apply_id, const std::string& kind,
                     const std::string& key_prefix) override {
    std::erase_if(session_.write().records, [&](const auto& record) {
      const auto& [its_kind, owner, key] = record.first;
      return its_kind == kind && owner == apply_id && key.starts_with(key_prefix);
    });
  }

  bool has_rows(const TableName& table, const ShardKey& /*shard_key*/) override {
    return !session_.read().tables.at(number_of_table(table).value()).empty();
  }

  std::unique_ptr<TableWriter> open_table(const TableSchema&, const TableName& destination, Use) override {
    return std::make_unique<MemoryTableWriter>(session_, number_of_table(destination).value());
  }

  std::optional<TableSchema> describe(const TableName& table) override {
    const auto number = number_of_table(table);
    return number ? std::optional(*table_schemas().at(*number)) : std::nullopt;
  }
  void delete_all(const TableName& table, const ShardKey& /*shard_key*/) override {
    session_.write().tables.at(number_of_table(table).value()).clear();
  }
  int64_t current_epoch() override { return session_.read().epoch; }
  void trim_records(const std::string&, const std::string&, uint64_t) override {}
  std::vector<std::string> installed_objects() override { fail_unsimulated(); }
  void uninstall() override { fail_unsimulated(); }

 private:
  TargetDatabase& database_;
  Session session_;
  std::string apply_id_;

  Claim lock_;
};

}  // namespace

std::unique_ptr<Target> connect_as_target(TargetDatabase& database, const std::string& apply_id,
                                          const std::stop_token& stop) {
  return std::make_unique<MemoryTarget>(database, apply_id, stop);
}

}  // namespace tandem::simulation
