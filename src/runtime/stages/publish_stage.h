#pragma once

#include "runtime/setup/setup.h"

namespace tandem {

// Removes its position from Kafka, so that a publisher of that name starts anew.
void forget_publisher(const Setup& setup, const PublishConfig& publish);

}  // namespace tandem
