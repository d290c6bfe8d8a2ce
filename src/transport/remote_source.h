#pragma once

#include <memory>
#include <stop_token>

#include "connector/source.h"
#include "transport/channel.h"

namespace tandem {

// The source of a received trail, with its tables as that trail has them. It can be read and asked for its
// current position, but not captured or written. Each reader of a snapshot gets a channel of its own.
std::unique_ptr<Source> open_remote_source(Connect connect, const std::stop_token& stop);

}  // namespace tandem
