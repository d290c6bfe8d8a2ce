#include "apply/transaction/target_transaction.h"

#include <algorithm>

namespace tandem {
namespace {

// Well under the second after which a server may look for a deadlock, and pick the application as its victim.
constexpr Duration usual_lock_timeout = 200ms;
constexpr Duration longest_lock_timeout = 700ms;

Use use_for(const WriteSettings& settings) {
  const bool needs_constraints = settings.shares_target || settings.checks_constraints_after ||
                                 !settings.rules->compiled().handlers.empty();
  return needs_constraints ? Use::share : Use::apply;
}

}  // namespace

TargetTransaction::TargetTransaction(Target& target, FencingToken fencing_token,
                                     const WriteSettings& settings)
    : target_(target),
      fencing_token_(fencing_token),
      sets_(settings.part_bytes),
      router_(target, settings.destinations, *settings.rules, use_for(settings)),
      origins_(target, settings.origins) {
  if (settings.shares_target) fencing_token_.lock_timeout = usual_lock_timeout;
  if (settings.sequences && target.has<SchemaEditor>())
    sequences_.emplace(target.schema(), *settings.sequences);
}

void TargetTransaction::write_all(const std::function<void()>& finish) {
  sets_.flush();
  if (sequences_) sequences_->write();
  if (!checks_.finish().empty()) throw Error(ErrorKind::rejected, "a constraint objects");
  finish();
  origins_.write();
  size_.parts_with_updates = 0;
}

void TargetTransaction::commit_and_continue(const std::function<void()>& finish,
                                            const std::function<void()>& committed) {
  write_all(finish);
  target_.transaction().commit_and_continue(fencing_token_, committed);
  origins_.committed();
}

void TargetTransaction::commit(const std::function<void()>& finish) {
  if (!is_open_) return;
  write_all(finish);
  target_.transaction().commit();
  origins_.committed();
  undo_ = nullptr;
  is_open_ = false;
  size_ = {};
  if (fencing_token_.lock_timeout) fencing_token_.lock_timeout = usual_lock_timeout;
}

void TargetTransaction::rollback() {
  sets_.clear();
  checks_.clear();
  origins_.rolled_back();
  size_ = {};
  if (sequences_) sequences_->forget();
  if (std::exchange(is_open_, false)) target_.transaction().rollback();
  if (const auto undo = std::exchange(undo_, nullptr)) undo();
}

void TargetTransaction::extend_lock_timeout() {
  if (auto& timeout = fencing_token_.lock_timeout) timeout = std::min(*timeout * 3 / 2, longest_lock_timeout);
}

}  // namespace tandem
