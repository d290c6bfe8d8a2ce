#pragma once

#include <functional>

#include "model/change.h"

namespace tandem {

// The changes of one transaction, which can be gone through again and again.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;
  virtual const TransactionHeader& header() const = 0;
  // A change is valid only during its call. An equal schema keeps its address.
  virtual void for_each(const std::function<void(const Change&)>& visit) = 0;
};

}  // namespace tandem
