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

  std::unique_ptr<RowLoader> load() override {
    struct Loader : RowLoader {
      explicit Loader(TableWriter& into) : writer(into) {}
      void add(Row row) override { writer.write_row(Operation::insert, {.after = row.data()}); }
      void finish() override {}
      TableWriter& writer;
    };
    return std::make_unique<Loader>(*this);
  }

  OwnedRow find(const Value* image, std::optional<size_t> /*unique_key*/) override {
    const Rows& present = rows();
    const auto found = present.find(key_of(image));
    return found == present.end() ? OwnedRow() : row_of(found->first, found->second);
  }

  std::vector<size_t> find_violations(size_t, std::span<const OwnedRow>) override { fail_unsimulated(); }
  bool has_orphans(size_t) override { fail_unsimulated(); }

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

class NoSchemaChanges : public SchemaEditor {
  std::string alter_column(const TableName&, const std::string&, const ColumnChange&) override {
    fail_unsimulated();
  }
  std::vector<DdlStep> plan(const std::vector<Alteration>&, const DdlOptions&) override {
    fail_unsimulated();
  }
  Outcome run(const DdlStep&) override { fail_unsimulated(); }
  bool has_results_of(const std::vector<Alteration>&) override { fail_unsimulated(); }
  bool holds_first_values(const Alteration&) override { fail_unsimulated(); }
  std::vector<TableName> descendants_of(const TableName&) override { fail_unsimulated(); }
  void write_sequence(const Definition&, SequenceValue) override { fail_unsimulated(); }
  std::optional<SequenceState> read_sequence(const Definition&) override { fail_unsimulated(); }
  bool refresh_view(const TableName&) override { fail_unsimulated(); }
};

class MemoryTarget : public Target {
 public:
  MemoryTarget(TargetDatabase& database, std::string apply_id, const std::stop_token& stop)
      : database_(database), session_(database, stop), apply_id_(std::move(apply_id)) {}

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

  bool has_table(const TableName& table) override { return number_of_table(table).has_value(); }

  bool has_rows(const TableName& table, const ShardKey& /*marks*/) override {
    return !session_.read().tables.at(number_of_table(table).value()).empty();
  }

  std::unique_ptr<TableWriter> open_table(const TableSchema&, const TableName& destination, Use) override {
    return std::make_unique<MemoryTableWriter>(session_, number_of_table(destination).value());
  }

  SchemaEditor& schema() override { return editor_; }
  size_t most_writers() const override { return 1; }
  bool sees(const std::string&) override { return false; }
  bool has_capture(const std::string&) override { return false; }
  std::optional<Position> position_as_backup_of(const std::string&) override { return std::nullopt; }
  std::string analyze_statement(const TableName&) const override { return {}; }
  bool run(const SchemaStep&) override { return true; }
  void keep_versions(const std::vector<TableSchema>&, const Site&) override {}
  void trim_records(const std::string&, const std::string&, uint64_t) override {}
  void write_provenance(const Provenance&) override {}
  void remove_capture_objects(const std::string&) override {}

  std::string capture_followed_by(const std::string&) override { fail_unsimulated(); }
  Executor& executor() override { fail_unsimulated(); }
  void check(const std::vector<SourceTable>&, Diagnostics&) override { fail_unsimulated(); }
  void check_needs(const std::vector<std::string>&, Diagnostics&) override { fail_unsimulated(); }
  std::optional<TableSchema> describe(const TableName&) override { fail_unsimulated(); }
  std::vector<LooseKey> loose_keys(const TableName&) override { fail_unsimulated(); }
  std::vector<std::string> installed_objects() override { fail_unsimulated(); }
  TableName version_table(const TableSchema&) const override { fail_unsimulated(); }
  void prune_tombstones(const TableSchema&, int64_t) override { fail_unsimulated(); }
  int64_t current_epoch() override { fail_unsimulated(); }
  void begin_as_user() override { fail_unsimulated(); }
  std::string read_shared_record(const std::string&, const std::string&) override { fail_unsimulated(); }
  void write_shared_record(const std::string&, const std::string&, const std::string&) override {
    fail_unsimulated();
  }
  void revoke_tokens_of(const std::string&) override { fail_unsimulated(); }
  std::vector<OwnedRow> lock_rows(const TableSchema&, const TableName&, const ShardKey&, size_t) override {
    fail_unsimulated();
  }
  void delete_all(const TableName&, const ShardKey&) override { fail_unsimulated(); }
  void enqueue(const Message&) override { fail_unsimulated(); }
  TableName staging_name(const TableName&) const override { fail_unsimulated(); }
  void create_staging(const TableSchema&, const TableName&) override { fail_unsimulated(); }
  void insert_from_staging(const TableSchema&, const TableName&) override { fail_unsimulated(); }
  void drop_staging(const TableName&) override { fail_unsimulated(); }
  void uninstall() override { fail_unsimulated(); }

 private:
  TargetDatabase& database_;
  Session session_;
  std::string apply_id_;
  NoSchemaChanges editor_;
  Claim lock_;
};

}  // namespace

std::unique_ptr<Target> connect_as_target(TargetDatabase& database, const std::string& apply_id,
                                          const std::stop_token& stop) {
  return std::make_unique<MemoryTarget>(database, apply_id, stop);
}

}  // namespace tandem::simulation
