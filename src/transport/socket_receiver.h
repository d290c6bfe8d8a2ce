#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "transport/arrivals.h"
#include "transport/listener.h"

namespace tandem {

struct ListenerSettings {
  // Throws a refusal unless a sender with these names in its certificate may send this trail. Thread-safe.
  std::function<void(const std::vector<std::string>&)> admit;
  // Called with the same names once the sender's trail has been accepted.
  std::function<void(const std::vector<std::string>&)> remember;
  // The Unix socket through which this host's stages and commands get a channel to the sender.
  std::string channel_path;
  Duration timeout{};
  // Adds to a receipt what has become of the changes.
  std::function<void(Receipt&)> report;
};

// One attempt, which ends only by throwing. Senders come and go meanwhile, and a new one replaces the last.
[[noreturn]] void receive_from_senders(Listener& listener, const ListenerSettings& reception,
                                       const ReceiveSettings& settings, const std::stop_token& stop);

// Opens a channel to the sender through a running receive, in any process. Throws a transient error if the
// receive is not running.
std::unique_ptr<Channel> connect_through_receive(const std::string& channel_path, const std::string& name);

}  // namespace tandem
