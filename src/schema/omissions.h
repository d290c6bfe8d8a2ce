#pragma once

#include <set>
#include <string>
#include <vector>

#include "connector/target.h"
#include "model/omission.h"
#include "schema/ddl_runner.h"

namespace tandem {

// The schema objects and annotations that an apply could not create, and went on without. Each is stored on
// the target until it is created, its object is dropped, or the user dismisses it. Methods that write need an
// open transaction.
class Omissions {
 public:
  // `target` must outlive it.
  Omissions(Target& target, std::string apply_id);

  // In the order in which they were left out.
  const std::vector<Omission>& all() const { return omissions_; }
  // For `status`: all(), and the policies that the target keeps closed.
  std::vector<Omission> to_report() const;
  // Whether an object, not just an annotation, is missing. Other objects may depend on it.
  bool has_objects() const;

  void add(Omission omission);
  // Notes in `alteration.before` what the target lacks of the object, so that the plan tries that again.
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

// Whether rows can replicate without the failed step. A step that lacks something after another object was
// left out is taken to depend on that object, and is left out too.
bool can_do_without(const DdlResult::Failure& failure, const Alteration& alteration,
                    const Omissions& omissions);
// Runs the step's stand-in, and records that it is left out. Throws if the stand-in fails too.
void leave_out(const DdlStep& step, const Definition& object, const std::string& why, Target& target,
               Omissions& omissions);

}  // namespace tandem
