#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"

namespace tandem {

// How a config's applies join its databases.
class Topology {
 public:
  // Of the applies that `counts`, or of all. `config` must outlive it.
  explicit Topology(const Config& config, const std::function<bool(const ApplyConfig&)>& counts = {});

  // The applies that write a database.
  std::vector<const ApplyConfig*> feeders_of(const std::string& database) const;
  // Those among them whose sources, on other hosts, get that database's changes in turn.
  std::vector<const ApplyConfig*> distant_peers_of(const std::string& database) const;
  // What is written to the apply's target comes round to its source, or would if it were forwarded.
  bool is_in_loop(const ApplyConfig& apply) const;
  // What the apply writes is forwarded to a database that can also get it by another route.
  bool feeds_a_meeting_of_routes(const ApplyConfig& apply) const;
  // Changes made in `from` can get to `to` without passing through `avoided`.
  bool reaches(const std::string& from, const std::string& to, const std::string& avoided = {}) const;
  // The same for what `apply` writes, which never goes back through its source.
  bool passes_on(const ApplyConfig& apply, const std::string& to) const;
  // Applies lead from the one to the other, whether or not they forward.
  bool joins(const std::string& from, const std::string& to) const {
    return reachable({from}, {}, false).contains(to);
  }
  // The most applies that a change can pass through, or more.
  size_t most_hops() const;

  const CaptureConfig& capture_of(const ApplyConfig& apply) const { return config_.capture(apply.trail); }
  const std::string& source_of(const ApplyConfig& apply) const { return capture_of(apply).database.name; }

 private:
  bool is_two_way(const ApplyConfig& apply) const {
    return capture_of(apply).receive && capture_of(apply).receive->is_two_way;
  }
  std::set<std::string> reachable(std::set<std::string> reached, const std::string& avoided,
                                  bool forwarded) const;
  bool has_two_routes(const std::string& from, const std::string& to) const;

  const Config& config_;
  std::vector<const ApplyConfig*> applies_;
};

}  // namespace tandem
