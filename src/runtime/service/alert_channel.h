#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "config/alert_config.h"

namespace tandem {

// Sends `body`, which is JSON, to the webhook or the command. A command also gets `environment`. Throws
// unless the alert is accepted within ten seconds; the error holds no secret.
void send_alert(const AlertChannel& channel, const std::string& body,
                const std::map<std::string, std::string>& environment, const std::stop_token& stop);

}  // namespace tandem
