#include "apply/transaction/sequence_keeper.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace tandem {
namespace {

const std::string postponed_kind = "postponed sequences";

__extension__ using Wide = __int128;

int64_t step_of(const SequenceUpdate& update) {
  return parse_integer<int64_t>(update.sequence.fact("step")).value_or(1);
}

// Grows as a sequence goes on, whichever way it counts.
Wide progress_of(SequenceValue reached, int64_t step) {
  return 2 * Wide(reached.value) * (step < 0 ? -1 : 1) + (reached.is_used ? 1 : 0);
}

}  // namespace

std::string why_unfit(const SequenceUpdate& update, const std::optional<SequenceState>& target) {
  if (!target) return "the target has no such sequence";
  if (!target->is_writable) return "the target's role lacks SELECT or UPDATE on it";
  if ((target->step < 0) != (step_of(update) < 0)) return "it counts the other way on the target";
  if (!update.reached.is_used ||
      (update.reached.value >= target->lowest && update.reached.value <= target->highest)) {
    return {};
  }
  const bool is_beyond = (update.reached.value > target->highest) == (target->step > 0);
  return is_beyond ? fmt::format("its value, {}, is out of its range on the target", update.reached.value)
                   : "";
}

std::optional<SequenceValue> value_for(const SequenceUpdate& update, const SequenceState& target,
                                       const SequenceSettings& settings) {
  const int64_t step = target.step;
  const bool cycles = update.sequence.has("cycles");
  Wide value = update.reached.value;
  if (settings.is_in_loop) {
    // Interleaved sites need a start beyond the old values, and no updates after that. The value is rounded
    // back to one of this site's own numbers, so the update that returns to the source moves nothing there.
    if (cycles || (std::abs(step) > 1 && target.reached.is_used)) return std::nullopt;
    if (!update.reached.is_used) value -= step < 0 ? -1 : 1;
    value -= ((value - target.reached.value) % step + step) % step;
  } else if (update.reached.is_used && !cycles) {
    value = std::clamp(value + Wide(settings.headroom) * step, std::min<Wide>(value, target.lowest),
                       std::max<Wide>(value, target.highest));
  }
  if (value < target.lowest || value > target.highest) return std::nullopt;
  const SequenceValue wanted{static_cast<int64_t>(value), update.reached.is_used || settings.is_in_loop};
  const bool follows_exactly = !settings.is_shared && (cycles || update.went_back);
  if (follows_exactly ? wanted == target.reached
                      : progress_of(wanted, step) <= progress_of(target.reached, step)) {
    return std::nullopt;
  }
  return wanted;
}

SequenceKeeper::SequenceKeeper(Target& target, SequenceSettings settings)
    : target_(target), settings_(std::move(settings)) {
  const std::string stored = target.records().read_record(postponed_kind, "");
  for (ByteReader in(stored, "Tandem's records on the target"); !in.rest().empty();) {
    const SequenceUpdate update =
        SequenceUpdate::of(Note(Operation::sequence, std::string(in.string())).change());
    postponed_[update.sequence.name] = update;
  }
}

std::function<void(Target&)> SequenceKeeper::postpone() {
  if (updates_.empty()) return nullptr;
  updates_.merge(postponed_);
  postponed_ = std::exchange(updates_, {});
  std::string stored;
  for (const auto& [name, update] : postponed_) put_string(stored, update.encode());
  return [stored](Target& target) { target.records().write_record(postponed_kind, "", stored); };
}

void SequenceKeeper::committed() {
  if (std::exchange(has_written_postponed_, false)) postponed_.clear();
}

void SequenceKeeper::rolled_back() {
  updates_.clear();
  has_written_postponed_ = false;
}

void SequenceKeeper::add(SequenceUpdate update) {
  SequenceUpdate& kept = updates_[update.sequence.name];
  update.went_back = update.went_back || kept.went_back;
  kept = std::move(update);
}

void SequenceKeeper::write() {
  if (!postponed_.empty() && !std::exchange(has_written_postponed_, true)) {
    updates_.insert(postponed_.begin(), postponed_.end());
    target_.records().write_record(postponed_kind, "", "");
  }
  for (const auto& [name, update] : std::exchange(updates_, {})) {
    const std::optional<SequenceState> state = target_.schema().read_sequence(update.sequence);
    const std::string why = why_unfit(update, state);
    if (!state) continue;
    if (!why.empty()) {
      if (warned_.insert(name).second) {
        log::warning("{} is not kept in step: {}", update.sequence.describe(), why);
      }
    } else if (const auto value = value_for(update, *state, settings_)) {
      target_.schema().write_sequence(update.sequence, *value);
    }
  }
}

}  // namespace tandem
