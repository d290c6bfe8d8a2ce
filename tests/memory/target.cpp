#include <algorithm>
#include <utility>

#include "memory/engine.h"

namespace tandem::memory {
namespace {

using State = TargetDatabase::State;

// One writer at a time works on a copy of everything. Until its fence, a concurrent transaction holds only
// the rows that it has locked.
class Session {
 public:
  Session(TargetDatabase& database, const std::stop_token& stop)
      : database_(database), travel_(database.server.connect(stop)) {}

  const State& state() const { return draft_ ? *draft_ : database_.committed; }

  const State& read() {
    travel_();
    return state();
  }

  State& write() {
    travel_();
    return draft_.value();
  }

  bool in_transaction() const { return draft_.has_value(); }

  State& begin() {
    TANDEM_ASSERT(!draft_);
    do {
      travel_();
      database_.server.wait_until([&] { return !database_.has_writer; });
    } while (!(writing_ = try_to_claim(database_.has_writer)));
    return draft_.emplace(database_.committed);
  }

  void begin_unfenced() {
    travel_();
    if (database_.unfenced_transactions++ > 0) ++database_.overlaps;
    unfenced_ = Claim(&database_, [](TargetDatabase* database) { --database->unfenced_transactions; });
  }

  State& fence() {
    State& state = begin();
    for (auto& [name, rows] : own_rows_) {
      for (const int64_t key : locked_keys_[name]) state.tables.at(name).rows.erase(key);
      state.tables.at(name).rows.merge(rows);
    }
    return state;
  }

  // A table's rows, of which those with these keys are locked and up to date.
  std::map<int64_t, Cells>& lock_rows(const std::string& table, std::initializer_list<const Value*> images) {
    travel_();
    database_.server.reach_row();
    if (draft_) return draft_->tables.at(table).rows;
    TANDEM_ASSERT(unfenced_ != nullptr);
    for (const Value* image : images) {
      if (image == nullptr || !locked_keys_[table].insert(key_of(image)).second) continue;
      bool& is_locked = database_.row_locks[{table, key_of(image)}];
      database_.server.wait_until([&] { return !is_locked; });
      if (!row_locks_.emplace_back(try_to_claim(is_locked)))
        throw Error(ErrorKind::transient, "a row is locked", {}, ErrorDetail::contention);
      const auto& committed = database_.committed.tables.at(table).rows;
      if (const auto row = committed.find(key_of(image)); row != committed.end())
        own_rows_[table].insert(*row);
    }
    return own_rows_[table];
  }

  // The answer can be lost too.
  void commit() {
    database_.on_commit(write());
    database_.committed = std::move(draft_.value());
    rollback();
    travel_();
  }

  void rollback() {
    draft_.reset();
    writing_.reset();
    unfenced_.reset();
    row_locks_.clear();
    locked_keys_.clear();
    own_rows_.clear();
  }

 private:
  TargetDatabase& database_;
  Server::Travel travel_;
  Claim writing_;
  std::optional<State> draft_;
  Claim unfenced_;
  std::vector<Claim> row_locks_;
  std::map<std::string, std::set<int64_t>> locked_keys_;
  std::map<std::string, std::map<int64_t, Cells>> own_rows_;
};

class MemoryTableWriter : public TableWriter {
 public:
  MemoryTableWriter(Session& session, TableSchema table) : session_(session), table_(std::move(table)) {}

  const TableLayout& layout() const override { return layout_; }

  bool write_row(Operation operation, const RowChange& row) override {
    std::map<int64_t, Cells>& present = session_.lock_rows(table_.name.name, {row.before, row.after});
    Cells cells;
    if (operation != Operation::insert) {
      const auto old = present.find(key_of(row.before));
      if (old == present.end() || !fits(row.before, row_of(table_, old->first, old->second))) return false;
      cells = std::move(present.extract(old).mapped());
    }
    if (operation == Operation::erase) return true;
    for (size_t column = 1; column < table_.columns.size(); ++column) {
      const Value& value = row.after[column];
      if (value.is_sent()) cells[table_.columns[column].name] = value.content();
      if (value.is_null()) cells.erase(table_.columns[column].name);
    }
    if (present.emplace(key_of(row.after), std::move(cells)).second) return true;
    throw Error(ErrorKind::rejected, "the key is taken", {}, ErrorDetail::duplicate);
  }

  void truncate() override { session_.write().tables.at(table_.name.name).rows.clear(); }

  OwnedRow find(const Value* image, std::optional<size_t> /*unique_key*/) override {
    const std::map<int64_t, Cells>& present = session_.lock_rows(table_.name.name, {image});
    const auto found = present.find(key_of(image));
    return found == present.end() ? OwnedRow() : row_of(table_, found->first, found->second);
  }

 private:
  static bool fits(const Value* before, const OwnedRow& found) {
    return std::ranges::equal(
        Row(before, found.view().size()), found.view(),
        [](const Value& sent, const Value& held) { return !sent.is_sent() || sent == held; });
  }

  Session& session_;
  TableSchema table_;
  TableLayout layout_{{0}};
};

class MemoryTarget : public Target,
                     public TransactionControl,
                     public ProgressStore,
                     public RecordStore,
                     public ConcurrentTransactions,
                     public TargetTables {
 public:
  MemoryTarget(TargetDatabase& database, std::string apply_id, const std::stop_token& stop)
      : database_(database), session_(database, stop), apply_id_(std::move(apply_id)) {
    offer(*this);
    offer(*editor_);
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
  size_t spare_connections() override { return 2 * database_.server.choose(5); }
  void begin_unfenced(Duration /*lock_timeout*/) override { session_.begin_unfenced(); }
  void fence(const FencingToken& fencing_token, Position expected) override {
    const State& state = session_.fence();
    if (state.epoch != fencing_token.epoch || state.position != expected) throw fenced_out_error();
  }
  void commit() override { session_.commit(); }
  void rollback() override { session_.rollback(); }

  std::optional<Position> read_position() override { return session_.read().position; }
  void write_position(Position position) override { session_.write().position = position; }

  int64_t current_epoch() override { return session_.read().epoch; }

  std::vector<std::string> installed_objects() override {
    if (current_epoch() == 0) return {};
    return {"an apply's position and records"};
  }

  void uninstall() override {
    State& state = session_.begin();
    state = {std::move(state.tables)};
    session_.commit();
  }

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

  void trim_records(const std::string& kind, const std::string& lowest_key, uint64_t most_bytes) override {
    std::vector<std::string> doomed;
    uint64_t bytes = 0;
    const auto& records = session_.state().records;
    for (auto record = records.rbegin(); record != records.rend(); ++record) {
      const auto& [its_kind, owner, key] = record->first;
      if (its_kind != kind || owner != apply_id_) continue;
      bytes += record->second.size();
      if (key < lowest_key || bytes > most_bytes) doomed.push_back(key);
    }
    if (doomed.empty()) return;
    State& state = session_.begin();
    for (const std::string& key : doomed) state.records.erase({kind, apply_id_, key});
    session_.commit();
  }

  std::optional<TableSchema> describe(const TableName& table) override {
    const Tables& tables = session_.state().tables;
    const auto found = tables.find(table.name);
    return found == tables.end() ? std::nullopt : std::optional(schema_of(found->first, found->second));
  }

  bool has_rows(const TableName& table, const ShardKey& /*shard_key*/) override {
    return !session_.read().tables.at(table.name).rows.empty();
  }

  void delete_all(const TableName& table, const ShardKey& /*shard_key*/) override {
    session_.write().tables.at(table.name).rows.clear();
  }

  std::unique_ptr<TableWriter> open_table(const TableSchema& source, const TableName& destination,
                                          Use) override {
    TableSchema table = source;
    table.name = destination;
    table_for(session_.state().tables, table);
    return std::make_unique<MemoryTableWriter>(session_, std::move(table));
  }

 private:
  TargetDatabase& database_;
  Session session_;
  std::string apply_id_;
  std::unique_ptr<NativeSchemaEditor> editor_ =
      make_schema_editor([this]() -> Tables& { return session_.write().tables; });
  Claim lock_;
};

}  // namespace

std::unique_ptr<Target> connect_as_target(TargetDatabase& database, const std::string& apply_id,
                                          const std::stop_token& stop) {
  return std::make_unique<MemoryTarget>(database, apply_id, stop);
}

}  // namespace tandem::memory
