// The far end gets the trail as if a capture without rules had read a database with only the sent tables and
// columns, so it need not know the send's rules. These fail closed, like a capture's: a change that they
// cannot map for certain is dropped, and its table gets a new revision, which makes the far end copy it
// again.

#include "runtime/stages/send_view.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/log.h"
#include "capture/rule_filter.h"
#include "capture/table_selection.h"
#include "runtime/setup/stage_rules.h"
#include "runtime/stages/sent_tables.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view view_magic = "TNDMVIEW";
// Set in `shape` on tables fresh from the trail. If the rules do not fit a table, map_tables() puts back its
// entry from the last manifest, which lacks this marker.
constexpr uint64_t fresh_from_trail = 1;

uint64_t combined(uint64_t first, uint64_t second) {
  std::string bytes;
  put_fixed(bytes, second);
  return second == 0 ? first : checksum(bytes, first);
}

class SendView : public TrailView, private ChangeSink {
 public:
  SendView(const Setup& setup, TrailUse send)
      : setup_(setup), send_(std::move(send)), capture_(setup.config().capture(send_.trail)) {
    // A capture with maps may rename tables, so it clears the aliases of those that it leaves out instead.
    if (capture_.rules.maps.empty()) of_capture_ = filter_for(capture_.tables);
  }

  ChangeSink& in_front_of(ChangeSink& sink) override {
    sink_ = &sink;
    return *this;
  }

  std::optional<Manifest> next_manifest() override {
    if (!filter_) load();
    const std::optional<uint64_t> digest = trail_.manifest_digest();
    const bool has_news = filter_->take_news();
    if (std::exchange(digest_, digest) == digest && !has_news) return std::nullopt;
    const Manifest incoming = trail_.read_durable_manifest().value();
    CapturedTables following{.logs_ddl_in_order = incoming.has_ddl_in_order};
    std::map<uint64_t, RuleDigest> earlier_rules;
    for (const CapturedTable& table : incoming.tables) {
      sent_.learn(table, stored_.empty());
      if (!selection_.selects(table.aliases)) continue;
      following.tables.push_back(
          {table.schema, table.aliases, table.membership, table.revision, table.as_of, 0, fresh_from_trail});
      earlier_rules[table.schema.id] = table.rules;
    }
    filter_->map_tables(following);
    for (const std::string& misfit : following.put_off) log::warning("the rules do not fit {}", misfit);
    const std::set<uint64_t> doubted = filter_->take_doubted();
    for (CapturedTable& table : following.tables) {
      if (std::exchange(table.shape, 0) == fresh_from_trail)
        carry_over(table, incoming.has_ddl_in_order, doubted);
    }
    Manifest next{std::move(following.tables), incoming.has_ddl_in_order};
    next.succeed(mapped_, Position(), [&] {
      const auto& former = incoming.former_partitions;
      return std::max(trail_.head().position, former.empty() ? Position() : former.back().until);
    });
    mapped_ = std::move(next);
    filter_->forget_tables();
    store();

    Manifest outgoing = mapped_;
    for (CapturedTable& table : outgoing.tables) {
      const RuleDigest& earlier = earlier_rules[table.schema.id];
      table.rules = {combined(earlier.written, table.rules.written),
                     combined(earlier.effect, table.rules.effect)};
      table.stored.reset();
    }
    return outgoing;
  }

 private:
  // Continues a table's entry from the last manifest. If the table may have missed changes, as when it is
  // selected again, it gets a new `logging` number and so a new revision.
  void carry_over(CapturedTable& table, bool has_ddl_in_order, const std::set<uint64_t>& doubted) const {
    const CapturedTable* known = mapped_.find_stored(table.schema.id, table.stored_schema().name);
    if (known == nullptr) {
      table.logging = stored_.empty() && selection_.selects_everything() ? 0 : random_number();
    } else {
      const TableSchema& was = known->stored_schema();
      const bool is_renamed_unseen =
          known->rules.effect != 0 && !has_ddl_in_order && !are_named_alike(was, table.stored_schema());
      const bool has_other_rows =
          was.name != table.stored_schema().name && !known->rules.gives_same_rows_as(table.rules);
      std::tie(table.logging, table.may_lack_changes_through) =
          std::tie(known->logging, known->may_lack_changes_through);
      if (is_renamed_unseen || has_other_rows || doubted.contains(known->schema.id)) {
        table.logging = random_number();
        table.may_lack_changes_through =
            std::max(trail_.head().position, table.as_of == not_logged_yet ? Position() : table.as_of);
      }
    }
    table.revision = combined(table.revision, table.logging);
    table.as_of = std::max(table.as_of, table.may_lack_changes_through);
  }

  void load() {
    RuleSet rules = rules_of(setup_, send_);
    if (const auto contents = setup_.files().read_file(folder_.view_path())) {
      restore(*contents);
    } else if (!rules.is_plain() || !selection_.selects_everything()) {
      sent_.look_ahead(trail_, rules);
      folder_.write_renames(rules.renames().encode());
    }
    filter_.emplace(CaptureRules{std::move(rules), remap_for(setup_, send_.trail),
                                 [this](const Renames& renames) { folder_.write_renames(renames.encode()); },
                                 setup_.config().find_publisher(send_.name) != nullptr},
                    selection_, mapped_);
    filter_->deliver_to(*sink_);
  }

  void restore(std::string_view contents) {
    const std::string path = folder_.view_path();
    const auto payload = unseal(view_magic, contents, path);
    if (!payload) {
      throw operator_error(path + " is damaged",
                           "restore it, or remove it and `tandem recopy --all` what reads from the stage");
    }
    ByteReader in(stored_ = *payload, path);
    mapped_ = Manifest::decode(in);
    sent_.restore(in);
  }

  void store() {
    std::string payload = mapped_.encode();
    sent_.encode(payload);
    if (payload != stored_) setup_.files().replace_file(folder_.view_path(), seal(view_magic, payload));
    stored_ = std::move(payload);
  }

  // The far end does not know the patterns, so an excluded table is marked by clearing its aliases.
  void add_schema_change(SchemaChange change) {
    const auto is_left_out = [&](const Definition& object) {
      return object.belongs_to_table() &&
             (!selection_.selects(object.aliases) || !of_capture_.selects(object.aliases));
    };
    sent_.learn(change);
    std::erase_if(change.alterations, [&](const Alteration& alteration) {
      return is_left_out(alteration.earliest()) && is_left_out(alteration.latest());
    });
    for (Alteration& alteration : change.alterations) {
      for (std::optional<Definition>* side : {&alteration.before, &alteration.after}) {
        if (!*side || !(*side)->belongs_to_table()) continue;
        TableAliases& aliases = (*side)->aliases;
        if (!of_capture_.selects(aliases) || (send_.rules.maps.empty() && !selection_.selects(aliases)))
          aliases = {};
      }
    }
    digest_.reset();
    if (!change.alterations.empty() || !change.rewritten.empty()) filter_->add(Note(change).change());
  }

  void begin(const TransactionHeader& header) override {
    position_ = header.position;
    filter_->begin(header);
  }

  void commit() override { filter_->commit(); }

  void add(const Change& change) override {
    if (change.operation == Operation::ddl) return add_schema_change(SchemaChange::of(change));
    if (sent_.takes(change, position_)) filter_->add(change);
  }

  const Setup& setup_;
  TrailUse send_;
  const CaptureConfig& capture_;
  StageFolder folder_ = setup_.stage(send_.name);
  Trail trail_ = setup_.trail(send_.trail);
  TableFilter selection_ = filter_for(send_.tables);
  SentTables sent_{selection_};
  TableFilter of_capture_;
  ChangeSink* sink_ = nullptr;

  std::optional<uint64_t> digest_;
  // The manifest after the send's rules. Each table's `stored` is its form in the trail.
  Manifest mapped_;
  Position position_;
  std::string stored_;
  std::optional<RuleFilter> filter_;
};

}  // namespace

std::unique_ptr<TrailView> make_send_view(const Setup& setup, const TrailUse& send) {
  return std::make_unique<SendView>(setup, send);
}

}  // namespace tandem
