#pragma once

#include <functional>

#include "model/change.h"

namespace tandem {

// The changes of one transaction, which can be iterated more than once.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;
  virtual const TransactionHeader& header() const = 0;
  // A change is valid only during its call. Equal schemas have the same address on every pass.
  virtual void for_each(const std::function<void(const Change&)>& visit) = 0;
};

}  // namespace tandem
