#include "web/history.h"

#include <algorithm>

namespace tandem {

void History::add(int64_t time_us, const std::vector<StageStatus>& stages) {
  Moment moment{time_us};
  for (const StageStatus& stage : stages) {
    if (stage.kind != "validate")
      moment.stages[stage.name] = {stage.lag_seconds, stage.progress.traffic.changes};
  }
  const std::lock_guard lock(mutex_);
  // If the clock has been set back, drop the samples that are now in the future.
  while (!moments_.empty() && moments_.back().time_us >= time_us) moments_.pop_back();
  moments_.push_back(std::move(moment));
  if (moments_.size() > longest_seconds / step_seconds + 1) moments_.pop_front();
}

Json History::to_json(uint64_t seconds) const {
  constexpr size_t most_points = 300;
  const std::lock_guard lock(mutex_);
  Json json = {{"times", Json::array()}, {"stages", Json::object()}};
  if (moments_.empty()) return json;
  const size_t steps = std::min<size_t>(moments_.size() - 1, seconds / step_seconds);
  const size_t stride = std::max<size_t>((steps + most_points - 1) / most_points, 1);
  for (size_t from = moments_.size() - 1 - steps / stride * stride; from + stride < moments_.size();
       from += stride) {
    const int64_t end_us = moments_[from + stride].time_us;
    json["times"].push_back(static_cast<double>(end_us) / 1e6);
    for (const auto& [name, latest] : moments_.back().stages) {
      std::optional<double> worst_lag;
      uint64_t changes = 0;
      for (size_t at = from; at < from + stride; ++at) {
        const auto before = moments_[at].stages.find(name);
        const auto after = moments_[at + 1].stages.find(name);
        if (before == moments_[at].stages.end() || after == moments_[at + 1].stages.end()) continue;
        worst_lag = std::max(worst_lag, after->second.lag_seconds);
        // The counter restarts from zero when a stage is restarted.
        changes += after->second.changes -
                   (after->second.changes < before->second.changes ? 0 : before->second.changes);
      }
      Json& series = json["stages"][name];
      series["lag_seconds"].push_back(worst_lag ? Json(*worst_lag) : Json());
      series["changes_per_second"].push_back(1e6 * static_cast<double>(changes) /
                                             static_cast<double>(end_us - moments_[from].time_us));
    }
  }
  return json;
}

}  // namespace tandem
