#include "verify/settler.h"

#include <algorithm>

#include "base/error.h"

namespace tandem {
namespace {

// A row is in doubt behind a fence only by bad luck in the order of two commits.
constexpr int most_fences = 8;
constexpr Duration first_pause = 20ms;

class Settler {
 public:
  Settler(const SuspectReader& reader, Aligner& aligner, const SettleSettings& settings, TableReport& report)
      : reader_(reader), table_(reader.table()), aligner_(aligner), settings_(settings), report_(report) {}

  // Returns the suspects that are still in doubt.
  std::vector<Suspect> look(std::vector<Suspect> suspects, bool is_last) {
    const bool may_conclude = aligner_.is_exact() || is_last;
    const OpenViews views(aligner_, settings_.corrections != nullptr && may_conclude);
    Observations observations = reader_.observe(suspects);
    std::erase_if(suspects, [&](const Suspect& suspect) { return observations[suspect.id].is_equal(); });
    if (suspects.empty()) return {};

    const Unsettled unsettled = aligner_.unsettled_in(table_);
    std::vector<Suspect> in_doubt;
    std::vector<Suspect> faults;
    for (Suspect& suspect : suspects) {
      const Observation& observation = observations.at(suspect.id);
      const bool is_moving = !unsettled.everything_because.empty() || unsettled.moving.contains(suspect.id) ||
                             has_moved(suspect.id, observation);
      if (unsettled.parked.contains(suspect.id)) {
        report_.add({RowVerdict::parked, observation.identity}, settings_.most_findings);
      } else if (may_conclude && !is_moving) {
        report_.add(finding_for(observation), settings_.most_findings);
        faults.push_back(std::move(suspect));
      } else if (is_last || unsettled.is_lasting) {
        report_.add({RowVerdict::undecided, observation.identity}, settings_.most_findings);
        report_.why_undecided = why_undecided(unsettled);
      } else {
        in_doubt.push_back(std::move(suspect));
      }
    }
    if (settings_.corrections != nullptr && !faults.empty()) {
      repair(faults, observations, *settings_.corrections);
    }
    return in_doubt;
  }

 private:
  std::string why_undecided(const Unsettled& unsettled) const {
    if (!unsettled.everything_because.empty()) return unsettled.everything_because;
    return aligner_.is_exact() ? "they have changes on their way" : "they kept changing";
  }

  bool has_moved(uint64_t id, const Observation& observation) {
    if (aligner_.is_exact()) return false;
    const BySide<Holding>& first = first_seen_.try_emplace(id, observation.holdings).first->second;
    if (first.source != observation.holdings.source || first.target != observation.holdings.target) {
      moved_.insert(id);
    }
    return moved_.contains(id);
  }

  RowFinding finding_for(const Observation& observation) const {
    const uint64_t wanted = observation.holdings.source.rows;
    const uint64_t found = observation.holdings.target.rows;
    if (wanted > found) return {RowVerdict::missing, observation.identity, wanted - found};
    if (found > wanted) return {RowVerdict::extra, observation.identity, found - wanted};
    RowFinding finding{RowVerdict::different, observation.identity};
    for (const size_t column : observation.differing_columns(table_)) {
      finding.columns.push_back(table_.schema().columns[column].name);
    }
    return finding;
  }

  void repair(const std::vector<Suspect>& faults, const Observations& observations,
              Corrections& corrections) {
    try {
      corrections.begin(table_);
      const uint64_t written = correct(reader_, faults, observations, settings_.is_shared, corrections);
      // In SQLite without WAL, a reader would keep the commit waiting. The transaction now holds the target.
      aligner_.close();
      corrections.commit();
      report_.repaired += written;
    } catch (const Error& error) {
      corrections.abandon();
      if (error.kind() == ErrorKind::transient) throw;
      report_.problem = "could not be repaired: " + error.cause_and_fix();
    }
  }

  const SuspectReader& reader_;
  const TablePair& table_;
  Aligner& aligner_;
  const SettleSettings& settings_;
  TableReport& report_;
  std::unordered_map<uint64_t, BySide<Holding>> first_seen_;
  std::unordered_set<uint64_t> moved_;
};

}  // namespace

void settle(std::vector<Suspect> suspects, const SuspectReader& reader, Aligner& aligner,
            const SettleSettings& settings, TableReport& report, Clock& clock, const std::stop_token& stop) {
  Settler settler(reader, aligner, settings, report);
  const Duration deadline = clock.elapsed() + settings.patience;
  Duration pause = first_pause;
  for (int looks = 1;; ++looks) {
    const bool is_last = aligner.is_exact() ? looks == most_fences : looks > 1 && clock.elapsed() >= deadline;
    suspects = settler.look(std::move(suspects), is_last);
    if (suspects.empty()) return;
    clock.sleep(
        aligner.is_exact() ? first_pause : std::clamp(deadline - clock.elapsed(), Duration::zero(), pause),
        stop);
    pause = std::min(2 * pause, Duration(1s));
  }
}

}  // namespace tandem
