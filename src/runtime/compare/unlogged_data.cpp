#include "runtime/compare/unlogged_data.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/topology.h"
#include "runtime/compare/checker.h"
#include "runtime/setup/engines.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {
namespace {

// Records of this kind say which data on the target is a copy of the source's, and so may be replaced.
const std::string brought_kind = "unlogged";
const std::string large_objects_key = "large objects";

bool has_rows(Viewer& viewer, const SourceTable& table) {
  const auto found = viewer.match(table.schema);
  if (!found) return false;
  bool has_any = false;
  const OpenView view(viewer);
  viewer.read({.id = found->id, .name = found->name, .columns = {found->columns.front()}},
              {.where = *table.unlogged_rows}, [&](Row) { has_any = true; });
  return has_any;
}

class UnloggedCopy {
 public:
  UnloggedCopy(const Setup& setup, const ApplyConfig& apply, Target& target,
               const FencingToken& fencing_token, std::stop_token stop)
      : setup_(setup),
        apply_(apply),
        capture_(setup.config().capture(apply.trail)),
        target_(target),
        fencing_token_(fencing_token),
        stop_(std::move(stop)) {}

  std::vector<std::string> run() {
    const auto source = engine_.open_viewer(capture_.database.url(), stop_);
    const auto replica = engine_.open_viewer(apply_.database.url(), stop_);
    const std::vector<SourceTable> tables = source->list_tables();
    for (const SourceTable& table : tables) {
      if (table.unlogged_rows && filter_for(capture_.tables).selects(table.aliases) &&
          filter_for(apply_.tables).selects(table.aliases)) {
        attempt("the rows of " + table.schema.name.to_string(),
                [&] { bring_rows(table, *source, *replica); });
      }
    }
    if (carries_large_objects(setup_, apply_)) attempt(large_objects_key, [&] { bring_large_objects(); });
    return std::move(problems_);
  }

 private:
  void attempt(const std::string& what, const std::function<void()>& bring) {
    try {
      bring();
    } catch (const Error& error) {
      if (!error.is_lasting()) throw;
      target_.transaction().rollback();
      problems_.push_back(fmt::format("{} could not be brought: {}", what, error.cause_and_fix()));
    }
  }

  void bring_rows(const SourceTable& table, Viewer& source, Viewer& replica) {
    const TableName& name = table.schema.name;
    const std::string& condition = *table.unlogged_rows;
    const bool is_ours = !target_.records().read_record(brought_kind, name.to_string()).empty();
    if (!is_ours && has_rows(replica, table)) return;
    if (!target_.tables().has_table(name) && !has_rows(source, table)) return;
    const auto writer = target_.tables().open_table(table.schema, name, Use::load);
    const OpenView view(source);
    target_.transaction().begin(fencing_token_);
    target_.records().write_record(brought_kind, name.to_string(), "brought");
    target_.same_engine().delete_where(name, condition);
    const auto loader = writer->load();
    source.read(table.schema, {.where = condition}, [&](Row row) { loader->add(row); });
    loader->finish();
    target_.transaction().commit();
  }

  // An object that equals the source's counts as copied, so a crash before the record is written is harmless.
  void bring_large_objects() {
    const std::string stored = target_.records().read_record(brought_kind, large_objects_key);
    std::vector<uint64_t> ours;
    for (ByteReader in(stored, "Tandem's records on the target"); !in.at_end();)
      ours.push_back((ours.empty() ? 0 : ours.back()) + in.varint());
    std::string brought;
    uint64_t last = 0;
    const auto judge = [&](const LargeObjectPair& pair) {
      const bool is_ours = !pair.is_on_target || pair.is_equal || std::ranges::binary_search(ours, pair.id);
      if (is_ours && pair.is_on_source) put_varint(brought, pair.id - std::exchange(last, pair.id));
      return is_ours;
    };
    if (engine_.match_large_objects(capture_.database.url(), apply_.database.url(), judge, stop_)
            .lacks_access) {
      problems_.emplace_back(
          "some large objects lack their owner or grants: the target has no such role, or Tandem's is no "
          "member of it");
    }
    if (brought == stored) return;
    target_.transaction().begin(fencing_token_);
    target_.records().write_record(brought_kind, large_objects_key, brought);
    target_.transaction().commit();
  }

  const Setup& setup_;
  const ApplyConfig& apply_;
  const CaptureConfig& capture_;
  const Engine& engine_ = engine_for(apply_.database.url());
  Target& target_;
  FencingToken fencing_token_;
  std::stop_token stop_;
  std::vector<std::string> problems_;
};

}  // namespace

bool carries_unlogged_data(const Setup& setup, const ApplyConfig& apply) {
  const Config& config = setup.config();
  const CaptureConfig& capture = config.capture(apply.trail);
  return !capture.receive && engine_for(apply.database.url()).match_large_objects != nullptr &&
         !crossing_for(capture.database.url(), apply.database.url()) &&
         rule_chain_of(setup, apply).is_plain() && !Topology(config).is_in_loop(apply) &&
         !shares_target_with_strangers(config, apply);
}

bool carries_large_objects(const Setup& setup, const ApplyConfig& apply) {
  return carries_unlogged_data(setup, apply) && filter_for(apply.tables).selects_everything() &&
         filter_for(setup.config().capture(apply.trail).tables).selects_everything();
}

std::vector<std::string> bring_unlogged_data(const Setup& setup, const ApplyConfig& apply, Target& target,
                                             const FencingToken& fencing_token, const std::stop_token& stop) {
  if (!carries_unlogged_data(setup, apply)) return {};
  return UnloggedCopy(setup, apply, target, fencing_token, stop).run();
}

void hand_over_unlogged_data(Target& target, const std::string& apply_id) {
  target.records().erase_records(apply_id, brought_kind, "");
}

}  // namespace tandem
