#pragma once

#include <set>
#include <string>
#include <vector>

#include "connector/target.h"
#include "model/omission.h"
#include "schema/ddl_runner.h"

namespace tandem {

// What an apply could not give its target, and has gone on without. Each is stored there until it has been
// made up for, its object is dropped, or the user dismisses it. Writing is for inside a transaction.
class Omissions {
 public:
  // `target` must outlive it.
  Omissions(Target& target, std::string apply_id);

  // In the order in which they were left out.
  const std::vector<Omission>& all() const { return omissions_; }
  // Something that others may depend on is missing.
  bool has_objects() const;

  void add(Omission omission);
  // Notes in its earlier definition what the target lacks of its object, so that it is tried again.
  void mark(Alteration& alteration) const;
  void forget(const std::string& object_id);
  // Runs their statements again, and keeps those that still fail.
  void retry();
  void dismiss();

 private:
  void erase(const Omission& omission);
  void write(const Omission& omission);

  Target& target_;
  std::string apply_id_;
  std::vector<Omission> omissions_;
};

// Whether rows can flow without it. What needs something that was left out goes the same way.
bool can_do_without(const DdlResult::Failure& failure, const Alteration& alteration,
                    const Omissions& omissions);
// Runs the step's stand-in, and records that it is left out. Throws if the stand-in fails too.
void leave_out(const DdlStep& step, const Definition& object, const std::string& why, Target& target,
               Omissions& omissions);

}  // namespace tandem
