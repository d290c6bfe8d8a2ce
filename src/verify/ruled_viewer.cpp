#include "verify/ruled_viewer.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace tandem {
namespace {

std::string encoded_key(Row row, const std::vector<size_t>& columns) {
  std::string bytes;
  for (const size_t column : columns) put_string(bytes, row[column].content());
  return bytes;
}

// Translates keys and rows between a table as the rules make it ("wanted") and one source table ("stored").
class Translation {
 public:
  Translation(const TableSchema& wanted, RowTransform& transform)
      : wanted_(wanted), transform_(transform), stored_(transform.stored()) {
    for (const Column& column : wanted.columns) {
      if (column.expression.empty()) {
        places_.push_back(transform.schema().find_column(column.name));
        continue;
      }
      places_.emplace_back(stored_.columns.size());
      stored_.columns.push_back(column);
    }
    translate_key();
  }

  // The source table, keyed by the columns that find the wanted rows. It has no key if none do.
  const TableSchema& stored() const { return stored_; }
  bool finds_by_key() const { return !stored_.key.empty(); }

  OwnedRow stored_key(const OwnedRow& key) const {
    OwnedRow stored;
    for (size_t part = 0; part < constants_.size(); ++part) {
      if (!constants_[part]) stored.add(key[part]);
    }
    return stored;
  }

  std::vector<OwnedRow> wanted_keys(const std::vector<OwnedRow>& stored) const {
    std::vector<OwnedRow> keys(stored.size());
    for (size_t at = 0; at < stored.size(); ++at) {
      for (size_t next = 0; const std::optional<Value>& constant : constants_) {
        keys[at].add(constant ? *constant : stored[at][next++]);
      }
    }
    return keys;
  }

  // Empty if the rules filter the row out.
  Row wanted_row(Row stored) {
    const Row mapped = transform_.pass(stored.first(transform_.stored().columns.size()));
    if (mapped.empty()) return {};
    values_.clear();
    for (size_t column = 0; column < places_.size(); ++column) {
      const Row from = wanted_.columns[column].expression.empty() ? mapped : stored;
      values_.push_back(places_[column] ? from[*places_[column]] : Value::null());
    }
    return values_;
  }

 private:
  void translate_key() {
    stored_.key.clear();
    for (const size_t column : wanted_.key) {
      const std::optional<size_t> place = column < places_.size() ? places_[column] : std::nullopt;
      const bool is_mapped = place && wanted_.columns[column].expression.empty();
      const std::optional<size_t> source = is_mapped ? transform_.source_of(*place) : place;
      constants_.push_back(is_mapped ? transform_.constant_of(*place, arena_) : std::nullopt);
      if (source) stored_.key.push_back(*source);
      if (!source && !constants_.back()) return stored_.key.clear();
    }
  }

  const TableSchema& wanted_;
  RowTransform& transform_;
  TableSchema stored_;
  // For each wanted column: its place in the mapped row or, for an expression, in the stored one.
  std::vector<std::optional<size_t>> places_;
  // For each column of the wanted key: its value, if the rules set it to a constant.
  std::vector<std::optional<Value>> constants_;
  Arena arena_;
  std::vector<Value> values_;
};

class RuledChangeProbe : public ChangeProbe {
 public:
  RuledChangeProbe(ChangeProbe& source, const RuledTables& tables) : source_(source), tables_(tables) {}

  std::vector<Column> unique_terms(const TableSchema& table) override {
    return tables_.find(table.name) ? std::vector<Column>() : source_.unique_terms(table);
  }

  bool is_indexed(const TableSchema& table) override {
    const auto ruled = tables_.find(table.name);
    if (!ruled) return source_.is_indexed(table);
    return std::ranges::all_of(ruled->parts, [&](const auto& transform) {
      const Translation translation(table, *transform);
      return translation.finds_by_key() && source_.is_indexed(translation.stored());
    });
  }

  std::optional<KeyPage> keys_from(const TableSchema& table, Row start, uint64_t rows) override {
    const auto ruled = tables_.find(table.name);
    if (!ruled) return source_.keys_from(table, start, rows);
    const Translation translation(table, *ruled->parts.front());
    if (ruled->parts.size() > 1 || !translation.finds_by_key()) return std::nullopt;
    std::optional<KeyPage> page = source_.keys_from(translation.stored(), start, rows);
    if (page) page->keys = translation.wanted_keys(page->keys);
    return page;
  }

  std::vector<OwnedRow> recent_keys(const TableSchema& table, const ActivityProbe& probe,
                                    std::string& cursor) override {
    const auto ruled = tables_.find(table.name);
    if (!ruled) return source_.recent_keys(table, probe, cursor);
    RowTransform& transform = *ruled->parts.front();
    const Translation translation(table, transform);
    if (!translation.finds_by_key()) return {};
    ActivityProbe stored = probe;
    const auto modified = transform.schema().find_column(probe.modified);
    const auto source = modified ? transform.source_of(*modified) : std::nullopt;
    stored.modified = source ? transform.stored().columns[*source].name : "";
    return translation.wanted_keys(source_.recent_keys(translation.stored(), stored, cursor));
  }

  std::vector<OwnedRow> keys_of(const TableSchema& table, const std::vector<OwnedRow>& rows) override {
    return source_.keys_of(table, rows);
  }
  std::optional<std::map<uint64_t, uint64_t>> write_counts() override { return source_.write_counts(); }
  void check_log() override { source_.check_log(); }
  std::unique_ptr<LogProbe> open_log() override { return source_.open_log(); }
  std::optional<LogEnd> log_end() override { return source_.log_end(); }
  std::string lineage() override { return source_.lineage(); }
  bool is_standby() override { return source_.is_standby(); }
  std::optional<std::string> ask(const std::string& query) override { return source_.ask(query); }
  std::map<std::string, bool> subscriptions() override { return source_.subscriptions(); }
  std::map<std::string, Position> subscribers() override { return source_.subscribers(); }
  std::map<TableName, std::vector<std::string>> publications_of(
      const std::map<std::string, Position>& subscribers) override {
    return source_.publications_of(subscribers);
  }
  std::map<TableName, Subscribed> published(
      const std::map<TableName, std::vector<std::string>>& publications) override {
    return source_.published(publications);
  }

 private:
  ChangeProbe& source_;
  const RuledTables& tables_;
};

class RuledViewer : public Viewer {
 public:
  RuledViewer(std::unique_ptr<Viewer> source, RuledTables& tables)
      : source_(std::move(source)), tables_(tables) {}

  ChangeProbe& change_probe() override { return change_probe_; }
  std::vector<SourceTable> list_tables() override { return tables_.take_in(source_->list_tables()); }

  uint64_t estimate_rows(const TableSchema& table) override {
    const auto ruled = tables_.find(table.name);
    if (!ruled) return source_->estimate_rows(table);
    uint64_t rows = 0;
    for (const auto& transform : ruled->parts) rows += source_->estimate_rows(transform->stored());
    return rows;
  }

  std::optional<int64_t> key_after(const TableSchema& table, std::optional<int64_t> from,
                                   uint64_t rows) override {
    return source_->key_after(first_part_of(table), from, rows);
  }
  std::optional<int64_t> last_key(const TableSchema& table) override {
    return source_->last_key(first_part_of(table));
  }
  std::string version_term(const TableSchema& table) override {
    return source_->version_term(first_part_of(table));
  }

  void read(const TableSchema& table, const RowSelection& rows,
            const std::function<void(Row)>& take) override {
    const auto ruled = tables_.find(table.name);
    if (!ruled) return source_->read(table, rows, take);
    for (const auto& transform : ruled->parts) read_part(table, *transform, rows, take);
  }

  std::optional<std::map<int64_t, Fingerprint>> fingerprints(const TableSchema& table,
                                                             const RowSelection& rows) override {
    return tables_.find(table.name) ? std::nullopt : source_->fingerprints(table, rows);
  }

  bool converts_text() override { return source_->converts_text(); }
  bool blocks_writers() override { return source_->blocks_writers(); }
  std::optional<TableSchema> match(const TableSchema& wanted) override { return source_->match(wanted); }
  std::string partition_bound(const TableSchema& table) override { return source_->partition_bound(table); }
  bool has_slow_link() override { return source_->has_slow_link(); }
  void begin() override { source_->begin(); }
  Visibility begin_for_capture(const std::string& capture_id, bool is_running) override {
    return source_->begin_for_capture(capture_id, is_running);
  }
  void end() override { source_->end(); }
  std::optional<Position> position_of_apply(const std::string& apply_id) override {
    return source_->position_of_apply(apply_id);
  }
  std::string script_opening() const override { return source_->script_opening(); }
  std::string statement_for(const TableSchema& table, Row before, Row after) const override {
    return source_->statement_for(table, before, after);
  }

 private:
  TableSchema first_part_of(const TableSchema& table) const {
    const auto ruled = tables_.find(table.name);
    return ruled ? Translation(table, *ruled->parts.front()).stored() : table;
  }

  void read_part(const TableSchema& table, RowTransform& transform, const RowSelection& rows,
                 const std::function<void(Row)>& take) {
    Translation translation(table, transform);
    RowSelection stored{rows.from, rows.before, rows.where};
    std::set<std::string> keys;
    std::vector<size_t> parts(table.key.size());
    std::iota(parts.begin(), parts.end(), 0);
    for (const OwnedRow& key : rows.keys) {
      if (translation.finds_by_key()) stored.keys.push_back(translation.stored_key(key));
      keys.insert(encoded_key(key.view(), parts));
    }
    // The source is asked by only part of the key, or none. A key with another source's shard key would then
    // match one of these rows too, so check the whole key.
    const bool may_find_others = !keys.empty() && translation.stored().key.size() < table.key.size();
    source_->read(translation.stored(), stored, [&](Row row) {
      const Row wanted = translation.wanted_row(row);
      if (!wanted.empty() && (!may_find_others || keys.contains(encoded_key(wanted, table.key)))) {
        take(wanted);
      }
    });
  }

  std::unique_ptr<Viewer> source_;
  RuledTables& tables_;
  RuledChangeProbe change_probe_{source_->change_probe(), tables_};
};

}  // namespace

std::unique_ptr<Viewer> view_through_rules(std::unique_ptr<Viewer> source, RuledTables& tables) {
  return std::make_unique<RuledViewer>(std::move(source), tables);
}

}  // namespace tandem
