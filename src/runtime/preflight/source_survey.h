#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/preflight/preflight.h"
#include "runtime/preflight/writers_check.h"
#include "runtime/setup/stage_rules.h"

namespace tandem {

// The tables of one trail's source, as the checks of its stages need them.
struct SourceSurvey {
  // Holds the errors that the survey met.
  StageReport report;
  // Null if the source could not be queried.
  std::unique_ptr<Source> source;
  // Why `source` is null, for a received trail.
  std::optional<Error> unreached;
  TableFilter filter;
  RuleSet rules;
  Manifest manifest;
  // By stage, for a capture that takes over from another host.
  std::map<std::string, std::string> inherited_renames;

  // The selected tables that the source has now.
  std::vector<SourceTable> tables;
  // These include tables that applies have yet to copy into the source. `all` is every table, `stored` the
  // selected ones as they are logged, and `site` those after the capture's rules.
  std::vector<SourceTable> all;
  std::vector<SourceTable> stored;
  CapturedSite site;

  Renames renames_of(const Setup& setup, const std::string& stage) const;
};

// Each member is keyed by the name of the capture or receive.
struct Survey {
  std::map<std::string, SourceSurvey> sources;
  // Only for the sources that could be queried.
  CapturedSites sites;
  // The captures into whose databases an apply may copy tables that could not be listed.
  std::set<std::string> incomplete;
};

Survey survey_sources(const Setup& setup, const std::function<bool(const CaptureConfig&)>& is_wanted,
                      Reach reach, const std::stop_token& stop);

}  // namespace tandem
