#include "runtime/service/alerter.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "runtime/service/alert_channel.h"
#include "runtime/service/alert_conditions.h"
#include "runtime/status/overview.h"

namespace tandem {
namespace {

using Json = nlohmann::ordered_json;

constexpr Duration look_interval = 1s;
// A condition that returns within this time is not reported as resolved.
constexpr Duration longest_lull = 5s;
constexpr Duration longest_backoff = 1min;

// A database's text need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json notice_for(const AlertCondition& condition, int64_t since_us) {
  Json notice = {{"status", "firing"}, {"event", name_of(condition.event)}, {"stage", condition.stage}};
  if (!condition.subject.empty()) {
    notice[condition.event == AlertEvent::finding ? "table" : "limit"] = condition.subject;
  }
  notice["text"] = condition.text;
  notice["since"] = format_time(since_us);
  notice["details"] = condition.details;
  return notice;
}

}  // namespace

class Alerter::Notifier {
 public:
  Notifier(const Setup& setup, const AlertConfig& alert, bool is_once, Clock& clock)
      : setup_(setup), alert_(alert), is_once_(is_once), clock_(clock), path_(setup.alert_path(alert.name)) {}

  void tend(bool is_last, const std::stop_token& stop) {
    try {
      if (!lock_ && !take_over()) return;
      const std::set<std::string> unresolved = look(is_last);
      save();
      if (is_last || clock_.elapsed() >= retry_at_) tell(unresolved, is_last, stop);
    } catch (const Error& error) {
      backoff_ = std::clamp(2 * backoff_, look_interval, longest_backoff);
      retry_at_ = clock_.elapsed() + backoff_;
      if (std::exchange(last_error_, error.what()) != error.what()) {
        log::warning("alert {} could not be sent, and will be tried again: {}", alert_.name, error.what());
      }
    }
  }

 private:
  struct Entry {
    int64_t since_us = 0;
    // Null until the condition has lasted long enough.
    Json notice;
    bool is_told = false;
    Duration seen_at{0};
  };

  bool take_over() {
    setup_.files().make_directory(parent_directory(path_));
    auto lock = setup_.files().try_lock(path_ + ".lock");
    if (!lock) return false;
    stored_ = setup_.files().read_file(path_).value_or("");
    lock_ = std::move(lock);
    try {
      const Json state = Json::parse(stored_);
      repairs_ = state.at("repairs").get<std::map<std::string, uint64_t>>();
      for (const auto& [key, entry] : state.at("open").items()) {
        entries_[key] = {entry.at("since_us"), entry.at("notice"), entry.at("is_told"), clock_.elapsed()};
      }
    } catch (const Json::exception&) {
      // The state file is missing or damaged. At worst, a notice is sent twice.
      entries_.clear();
    }
    return true;
  }

  void save() {
    Json open = Json::object();
    for (const auto& [key, entry] : entries_) {
      if (!entry.notice.is_null()) {
        open[key] = {{"since_us", entry.since_us}, {"notice", entry.notice}, {"is_told", entry.is_told}};
      }
    }
    const std::string state = dump({{"open", open}, {"repairs", repairs_}});
    if (state != stored_) setup_.files().replace_file(path_, state);
    stored_ = state;
  }

  // Returns the keys of the conditions that hold, or whose state is unknown.
  std::set<std::string> look(bool is_last) {
    std::vector<StageStatus> stages = read_statuses(setup_, clock_);
    for (StageStatus& stage : stages) {
      if (is_once_ && stage.state == StageState::stopped) stage.state = StageState::running;
    }
    std::set<std::string> unresolved;
    // If a validation's record cannot be read, its open findings must not be reported as resolved.
    for (const StageStatus& stage : stages) {
      for (const auto& [key, entry] : entries_) {
        const bool is_its_finding = !entry.notice.is_null() &&
                                    entry.notice.value("stage", "") == stage.name &&
                                    entry.notice.contains("table");
        if (is_its_finding && !stage.validation) unresolved.insert(key);
      }
    }
    const int64_t now_us = clock_.wall_time_us();
    for (const AlertCondition& condition : find_conditions(setup_, alert_, stages, repairs_)) {
      unresolved.insert(condition.key());
      if (condition.text.empty()) continue;
      Entry& entry = entries_.try_emplace(condition.key(), Entry{now_us}).first->second;
      entry.seen_at = clock_.elapsed();
      const bool is_due = is_last || now_us - entry.since_us >= condition.delay.count();
      if (is_due && !entry.is_told) entry.notice = notice_for(condition, entry.since_us);
    }
    std::erase_if(entries_, [&](const auto& entry) {
      return entry.second.notice.is_null() && !unresolved.contains(entry.first);
    });
    return unresolved;
  }

  void tell(const std::set<std::string>& unresolved, bool is_last, const std::stop_token& stop) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto at = next++;
      Entry& entry = at->second;
      if (entry.notice.is_null()) continue;
      if (!entry.is_told) {
        send(entry.notice, stop);
        entry.is_told = true;
        save();
      }
      if (unresolved.contains(at->first) ||
          (!is_last && clock_.elapsed() - entry.seen_at < std::min(longest_lull, alert_.after))) {
        continue;
      }
      Json notice = entry.notice;
      notice["status"] = "resolved";
      notice["text"] = "Resolved: " + notice.value("text", "");
      send(notice, stop);
      entries_.erase(at);
      save();
    }
  }

  void send(Json notice, const std::stop_token& stop) {
    notice["time"] = format_time(clock_.wall_time_us());
    send_alert(alert_.channel(), dump(notice),
               {{"TANDEM_ALERT_STATUS", notice.value("status", "")},
                {"TANDEM_ALERT_EVENT", notice.value("event", "")},
                {"TANDEM_ALERT_STAGE", notice.value("stage", "")},
                {"TANDEM_ALERT_TEXT", notice.value("text", "")}},
               stop);
    backoff_ = {};
    last_error_.clear();
  }

  const Setup& setup_;
  const AlertConfig& alert_;
  bool is_once_;
  Clock& clock_;
  std::string path_;
  std::unique_ptr<FileLock> lock_;
  std::string stored_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, uint64_t> repairs_;
  Duration backoff_{0};
  Duration retry_at_{0};
  std::string last_error_;
};

Alerter::Alerter(const Setup& setup, const AlertConfig& alert, bool is_once, Clock& clock)
    : teller_(std::make_unique<Notifier>(setup, alert, is_once, clock)),
      thread_([this, &clock](const std::stop_token& stop) {
        try {
          while (true) {
            clock.sleep(look_interval, stop);
            teller_->tend(false, stop);
          }
        } catch (const Stopped&) {
          return;
        }
      }) {}

Alerter::~Alerter() = default;

void Alerter::finish(const std::stop_token& stop) {
  thread_ = {};
  teller_->tend(true, stop);
}

}  // namespace tandem
