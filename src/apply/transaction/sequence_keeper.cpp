#include "apply/transaction/sequence_keeper.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace tandem {
namespace {

__extension__ using Wide = __int128;

int64_t step_of(const SequenceMark& mark) {
  return parse_integer<int64_t>(mark.sequence.fact("step")).value_or(1);
}

// Grows as a sequence goes on, whichever way it counts.
Wide progress_of(SequenceValue reached, int64_t step) {
  return 2 * Wide(reached.value) * (step < 0 ? -1 : 1) + (reached.is_used ? 1 : 0);
}

}  // namespace

std::string why_unfit(const SequenceMark& mark, const std::optional<SequenceState>& target) {
  if (!target) return "the target has no such sequence";
  if (!target->is_writable) return "the target's role lacks SELECT or UPDATE on it";
  if ((target->step < 0) != (step_of(mark) < 0)) return "it counts the other way on the target";
  if (!mark.reached.is_used ||
      (mark.reached.value >= target->lowest && mark.reached.value <= target->highest)) {
    return {};
  }
  const bool is_beyond = (mark.reached.value > target->highest) == (target->step > 0);
  return is_beyond ? fmt::format("its value, {}, is out of its range on the target", mark.reached.value) : "";
}

std::optional<SequenceValue> value_for(const SequenceMark& mark, const SequenceState& target,
                                       const SequenceSettings& settings) {
  const int64_t step = target.step;
  const bool cycles = mark.sequence.has("cycles");
  Wide value = mark.reached.value;
  if (settings.is_in_loop) {
    // Interleaved sites need a start beyond the old values, and nothing after that. It stays among the site's
    // own numbers and short of the mark, so the mark that comes back moves nothing.
    if (cycles || (std::abs(step) > 1 && target.reached.is_used)) return std::nullopt;
    if (!mark.reached.is_used) value -= step < 0 ? -1 : 1;
    value -= ((value - target.reached.value) % step + step) % step;
  } else if (mark.reached.is_used && !cycles) {
    value = std::clamp(value + Wide(settings.headroom) * step, std::min<Wide>(value, target.lowest),
                       std::max<Wide>(value, target.highest));
  }
  if (value < target.lowest || value > target.highest) return std::nullopt;
  const SequenceValue wanted{static_cast<int64_t>(value), mark.reached.is_used || settings.is_in_loop};
  const bool follows_exactly = !settings.is_shared && (cycles || mark.went_back);
  if (follows_exactly ? wanted == target.reached
                      : progress_of(wanted, step) <= progress_of(target.reached, step)) {
    return std::nullopt;
  }
  return wanted;
}

void SequenceKeeper::add(SequenceMark mark) {
  SequenceMark& kept = marks_[mark.sequence.name];
  mark.went_back = mark.went_back || kept.went_back;
  kept = std::move(mark);
}

void SequenceKeeper::write() {
  for (const auto& [name, mark] : std::exchange(marks_, {})) {
    const std::optional<SequenceState> state = editor_.read_sequence(mark.sequence);
    const std::string why = why_unfit(mark, state);
    if (!state) continue;
    if (!why.empty()) {
      if (warned_.insert(name).second) {
        log::warning("{} is not kept in step: {}", mark.sequence.describe(), why);
      }
    } else if (const auto value = value_for(mark, *state, settings_)) {
      editor_.write_sequence(mark.sequence, *value);
    }
  }
}

}  // namespace tandem
