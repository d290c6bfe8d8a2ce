#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/section.h"

namespace tandem {

// Each reads one section. `folder` is where relative paths start.
// `earlier` are the captures and receives so far.
CaptureConfig read_receive(const std::string& name, const Section& section, const std::string& folder,
                           const std::map<std::string, DatabaseConfig>& databases,
                           const std::vector<CaptureConfig>& earlier);
SendConfig read_send(const std::string& name, const Section& section, const std::string& folder,
                     const CaptureConfig& trail, Routing routing);
PublishConfig read_publish(const std::string& name, const Section& section, const CaptureConfig& trail,
                           Routing routing);

}  // namespace tandem
