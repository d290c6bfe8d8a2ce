#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/setup/setup.h"

namespace tandem {

// Tells how far an apply and its capture have come, and waits for them, in whichever process they run. The
// shared base of Fence and SchemaWindow.
class StageProbe {
 protected:
  // The references must outlive it.
  StageProbe(const Setup& setup, const ApplyConfig& apply, Clock& clock, std::stop_token stop);

  bool is_working(const std::string& stage) const;
  Position applied_by(const std::string& apply) const;
  Source& source_of(const std::string& capture);
  Target& target_of(const ApplyConfig& apply);
  bool wait_for(const std::string& stage, Position goal, const std::function<Position()>& progress) const;
  std::optional<Position> end_of_changes(const std::string& capture, Position source_position,
                                         const std::function<void()>& meanwhile = {});
  void disconnect();
  static std::string unread_changes(const std::string& capture);

  const Setup& setup_;
  const ApplyConfig& apply_;
  Clock& clock_;
  std::stop_token stop_;
  StageFolder folder_;
  Trail trail_;
  // The other applies whose work can make the two databases differ for a while.
  std::vector<const ApplyConfig*> others_;

 private:
  std::map<std::string, std::unique_ptr<Source>> sources_;
  std::map<std::string, std::unique_ptr<Target>> targets_;
};

}  // namespace tandem
