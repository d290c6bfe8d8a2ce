#pragma once

#include "runtime/setup/setup.h"

namespace tandem {

// Removes the publisher's position from Kafka, so that a new publisher of that name starts afresh.
void forget_publisher(const Setup& setup, const PublishConfig& publish);

}  // namespace tandem
