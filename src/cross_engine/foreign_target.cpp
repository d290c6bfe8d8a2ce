#include "cross_engine/foreign_target.h"

#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "cross_engine/foreign_editor.h"
#include "cross_engine/foreign_writer.h"

namespace tandem {
namespace {

class ForeignTarget : public Target {
 public:
  ForeignTarget(std::unique_ptr<Target> inner, const Crossing& crossing)
      : inner_(std::move(inner)), crossing_(crossing), editor_(open_foreign_editor(crossing, *inner_)) {}

  SchemaEditor& schema() override { return *editor_; }

  void check(const std::vector<SourceTable>& tables, Diagnostics& diagnostics) override {
    std::vector<SourceTable> twins;
    std::map<std::string, TableName> sources;
    for (const SourceTable& table : tables) {
      const TableName name =
          twins.emplace_back(SourceTable{crossing_.schema_for(table.schema, std::nullopt), table.aliases})
              .schema.name;
      const std::string folded = crossing_.to.has_schemas ? name.to_string() : ascii_lower(name.to_string());
      const TableName& first = sources.try_emplace(folded, table.schema.name).first->second;
      if (first != table.schema.name) {
        diagnostics.problem(fmt::format("{} and {} would both be {} on the target", first.to_string(),
                                     table.schema.name.to_string(), name.name),
                         "give one another name with a map");
      }
      check_names(table.schema, diagnostics);
    }
    inner_->check(twins, diagnostics);
  }

  void check_needs(const SchemaNeeds& /*needs*/, Diagnostics& /*findings*/) override {}
  void begin_prefetch(const PrefetchList& prefetch_list) override {
    PrefetchList named = prefetch_list;
    for (TableName& table : named.tables) table = name_of(table);
    inner_->begin_prefetch(named);
  }
  void end_prefetch() noexcept override { inner_->end_prefetch(); }

  bool has_table(const TableName& table) override { return inner_->has_table(name_of(table)); }
  std::optional<TableSchema> describe(const TableName& table) override {
    return inner_->describe(name_of(table));
  }
  std::vector<LooseKey> loose_keys(const TableName& table) override {
    return inner_->loose_keys(name_of(table));
  }
  bool has_rows(const TableName& table, const ShardKey& shard_key) override {
    return inner_->has_rows(name_of(table), shard_key);
  }

  std::vector<OwnedRow> lock_rows(const TableSchema& source, const TableName& destination,
                                  const ShardKey& shard_key, size_t most) override {
    const TableSchema twin = twin_of(source, destination);
    RowFitter fitter(crossing_, source, twin);
    ShardKey fitted = shard_key;
    for (ShardValue& shard_value : fitted) {
      const size_t column = source.find_column(shard_value.column).value();
      const auto value = fitter.try_to_fit(column, shard_value.value());
      if (!value) return {};
      shard_value = {twin.columns[column].name, value->form(), std::string(value->content())};
    }
    std::vector<OwnedRow> rows = inner_->lock_rows(twin, name_of(destination), fitted, most);
    for (OwnedRow& row : rows) {
      for (size_t column = 0; column < source.columns.size(); ++column) {
        row.set(column, fitter.fit_back(column, row[column]));
      }
    }
    return rows;
  }

  std::string analyze_statement(const TableName& table) const override {
    return inner_->analyze_statement(name_of(table));
  }

  void keep_versions(const std::vector<TableSchema>& tables, const Site& site) override {
    std::vector<TableSchema> twins;
    for (const TableSchema& table : tables) {
      twins.push_back(crossing_.schema_for(table, describe(table.name)));
    }
    inner_->keep_versions(twins, site);
  }

  TableName version_table(const TableSchema& table) const override {
    return inner_->version_table(renamed(table));
  }
  void prune_tombstones(const TableSchema& table, int64_t older_than_us) override {
    inner_->prune_tombstones(renamed(table), older_than_us);
  }
  void delete_all(const TableName& table, const ShardKey& shard_key) override {
    inner_->delete_all(name_of(table), shard_key);
  }
  TableName staging_name(const TableName& table) const override {
    return inner_->staging_name(name_of(table));
  }

  // With the types that the table itself has, so that putting the copy in place converts nothing.
  void create_staging(const TableSchema& table, const TableName& destination) override {
    inner_->create_staging(crossing_.schema_for(table, describe(destination)), name_of(destination));
  }

  void insert_from_staging(const TableSchema& table, const TableName& destination) override {
    inner_->insert_from_staging(twin_of(table, destination), name_of(destination));
  }
  void drop_staging(const TableName& table) override { inner_->drop_staging(name_of(table)); }

  std::unique_ptr<TableWriter> open_table(const TableSchema& source, const TableName& destination,
                                          Use use) override {
    // A handler writes other tables in the target's own terms.
    if (const auto own = describe(destination); own && *own == source) {
      return inner_->open_table(source, name_of(destination), use);
    }
    const TableSchema twin = twin_of(source, destination);
    return make_foreign_writer(inner_->open_table(twin, name_of(destination), use), crossing_, source, twin);
  }

  // The rest has nothing to do with the source's engine.
  Executor& executor() override { return inner_->executor(); }
  bool sees(const std::string& /*source_presence*/) override { return false; }
  std::optional<Position> read_position() override { return inner_->read_position(); }
  void make_read_position_durable() override { inner_->make_read_position_durable(); }
  std::vector<TargetRecord> read_records(const std::string& kind) override {
    return inner_->read_records(kind);
  }
  std::string read_record(const std::string& kind, const std::string& key) override {
    return inner_->read_record(kind, key);
  }
  bool has_capture(const std::string& capture_id) override { return inner_->has_capture(capture_id); }
  std::string capture_followed_by(const std::string& apply_id) override {
    return inner_->capture_followed_by(apply_id);
  }

  std::optional<Position> position_as_backup_of(const std::string& /*capture_id*/) override {
    return std::nullopt;
  }
  std::vector<std::string> installed_objects() override { return inner_->installed_objects(); }
  size_t most_writers() const override { return inner_->most_writers(); }
  bool try_lock() override { return inner_->try_lock(); }
  int64_t take_over(const std::string& capture_id, size_t slots) override {
    return inner_->take_over(capture_id, slots);
  }
  void trim_records(const std::string& kind, const std::string& lowest_key, uint64_t most_bytes) override {
    inner_->trim_records(kind, lowest_key, most_bytes);
  }
  void begin(const FencingToken& fencing_token) override { inner_->begin(fencing_token); }
  int64_t current_epoch() override { return inner_->current_epoch(); }
  void begin_as_user() override { inner_->begin_as_user(); }
  void commit() override { inner_->commit(); }
  void commit_and_continue(const FencingToken& fencing_token, const std::function<void()>& committed) override {
    inner_->commit_and_continue(fencing_token, committed);
  }
  void rollback() override { inner_->rollback(); }
  void write_position(Position position) override { inner_->write_position(position); }
  void write_provenance(const Provenance& provenance) override { inner_->write_provenance(provenance); }
  std::string read_shared_record(const std::string& kind, const std::string& key) override {
    return inner_->read_shared_record(kind, key);
  }
  void write_shared_record(const std::string& kind, const std::string& key,
                           const std::string& value) override {
    inner_->write_shared_record(kind, key, value);
  }
  void write_record(const std::string& kind, const std::string& key, const std::string& value) override {
    inner_->write_record(kind, key, value);
  }
  void erase_records(const std::string& apply_id, const std::string& kind,
                     const std::string& key_prefix) override {
    inner_->erase_records(apply_id, kind, key_prefix);
  }
  void revoke_tokens_of(const std::string& apply_id) override { inner_->revoke_tokens_of(apply_id); }
  bool run(const SchemaStep& step) override { return inner_->run(step); }
  void enqueue(const Message& message) override { inner_->enqueue(message); }
  void remove_capture_objects(const std::string& /*capture_id*/) override {}
  void uninstall() override { inner_->uninstall(); }

 private:
  void check_names(const TableSchema& table, Diagnostics& diagnostics) const {
    const size_t longest = crossing_.to.longest_name;
    const auto check_length = [&](const std::string& name, const char* key) {
      if (longest == 0 || name.size() <= longest) return;
      diagnostics.problem(fmt::format("in {}, the name {} is longer than the {} bytes that the target takes",
                                   table.name.to_string(), name, longest),
                       fmt::format("give it another with {} in a map", key));
    };
    check_length(table.name.name, "to");
    std::set<std::string> folded;
    for (const Column& column : table.columns) {
      check_length(column.name, "rename");
      if (crossing_.to.has_schemas || folded.insert(ascii_lower(column.name)).second) continue;
      diagnostics.problem(fmt::format("{} has two columns that the target would take for \"{}\"",
                                   table.name.to_string(), column.name),
                       "give one another name with rename in a map");
    }
  }

  TableName name_of(const TableName& table) const { return crossing_.name_of(table); }

  TableSchema renamed(TableSchema table) const {
    table.name = name_of(table.name);
    return table;
  }

  // The real target says which columns it lacks.
  TableSchema twin_of(const TableSchema& source, const TableName& destination) {
    const auto existing = describe(destination);
    if (!existing) throw missing_table_error(name_of(destination));
    return crossing_.schema_for(source, existing);
  }

  std::unique_ptr<Target> inner_;
  Crossing crossing_;
  std::unique_ptr<SchemaEditor> editor_;
};

}  // namespace

std::unique_ptr<Target> make_foreign_target(std::unique_ptr<Target> inner, const Crossing& crossing) {
  return std::make_unique<ForeignTarget>(std::move(inner), crossing);
}

}  // namespace tandem
