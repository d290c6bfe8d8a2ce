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
  // With whatever went wrong meanwhile.
  StageReport report;
  // Unset if it could not be asked.
  std::unique_ptr<Source> source;
  // Why not, for a received trail.
  std::optional<Error> unreached;
  TableFilter filter;
  RuleSet rules;
  Manifest manifest;
  // By stage, for a capture that takes over from another host.
  std::map<std::string, std::string> inherited_renames;

  // The selected tables that the source has now.
  std::vector<SourceTable> tables;
  // These include the tables that are still to be copied there: all, the selected ones as they are logged,
  // and the same as the trail has them.
  std::vector<SourceTable> all;
  std::vector<SourceTable> stored;
  CapturedSite site;

  Renames renames_of(const Setup& setup, const std::string& stage) const;
};

// All by the name of the capture or receive.
struct Survey {
  std::map<std::string, SourceSurvey> sources;
  // Of the sources that could be asked.
  CapturedSites sites;
  // Those to whose databases an apply may bring tables that could not be listed.
  std::set<std::string> incomplete;
};

Survey survey_sources(const Setup& setup, const std::function<bool(const CaptureConfig&)>& is_wanted,
                      Reach reach, const std::stop_token& stop);

}  // namespace tandem
