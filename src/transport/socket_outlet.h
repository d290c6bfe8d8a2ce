#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "model/settings/endpoint.h"
#include "transport/sender.h"

namespace tandem {

struct ReceiverAddress {
  HostPort address;
  std::optional<TlsFiles> tls;
  // The name that the receiver's certificate must have.
  std::string name;
  // The trail's name on the receiving host.
  std::string trail;
  Duration timeout{};
};

std::unique_ptr<Outlet> make_socket_outlet(ReceiverAddress receiver, std::stop_token stop);

}  // namespace tandem
