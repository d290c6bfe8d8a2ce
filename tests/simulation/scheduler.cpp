#include "scheduler.h"

#include <algorithm>
#include <utility>

#include "base/event_count.h"
#include "base/log.h"

namespace tandem::simulation {

std::string Dice::bytes(size_t size) {
  std::string noise(size, '\0');
  uint64_t state = any();
  for (char& byte : noise) {
    state = state * 6364136223846793005 + 1442695040888963407;
    byte = static_cast<char>(state >> 56);
  }
  return noise;
}

int64_t Scheduler::wall_time_us() {
  constexpr int64_t start_us = 1'800'000'000'000'000;
  return start_us + now_.count();
}

void Scheduler::sleep(Duration duration, const std::stop_token& stop) {
  wait_until([&] { return stop.stop_requested(); }, duration);
  throw_if_stopped(stop);
}

void Scheduler::wait(EventCount& wakeups, uint64_t seen, Duration at_most, const std::stop_token& stop) {
  wait_until([&] { return stop.stop_requested() || wakeups.count() != seen; }, at_most);
  throw_if_stopped(stop);
}

std::shared_ptr<void> Scheduler::start_thread(std::function<void()> work) {
  auto crowd = std::make_shared<Crowd>(*this);
  crowd->start(log::thread_label(), std::move(work));
  return crowd;
}

bool Scheduler::wait_until(const std::function<bool()>& condition, Duration at_most) {
  Actor& self = *running_;
  if (!self.is_killed) {
    self.wakes_at = now_ + at_most;
    self.condition = condition ? &condition : nullptr;
    give_way();
    self.condition = nullptr;
  }
  if (self.is_killed) throw Killed();
  return condition && condition();
}

void Scheduler::take_time() { wait_until({}, dice_.up_to(dice_.one_in(stall_odds) ? Duration(3s) : 300us)); }

void Scheduler::give_way() {
  Actor& self = *running_;
  Actor& next = choose_next();
  if (&next == &self) return;
  next.turn.release();
  self.turn.acquire();
}

Scheduler::Actor& Scheduler::choose_next() {
  const auto due_at = [&](const Actor* actor) {
    if (actor->joins != nullptr) return (*actor->joins)() ? Duration::min() : Duration::max();
    if (actor->is_killed) return Duration::min();
    return actor->condition != nullptr && (*actor->condition)() ? now_ : actor->wakes_at;
  };
  running_ = *std::ranges::min_element(living_, {}, due_at);
  now_ = std::max(now_, due_at(running_));
  fingerprint = fingerprint * 1'000'003 + running_->number + static_cast<uint64_t>(now_.count());
  return *running_;
}

void Crowd::start(std::string label, std::function<void()> work) {
  Member& member = members_.emplace_back();
  member.actor.number = ++scheduler_.actors_ever_;
  member.actor.wakes_at = scheduler_.now_;
  scheduler_.living_.push_back(&member.actor);
  member.thread = std::jthread([this, &member, label = std::move(label), work = std::move(work)] {
    member.actor.turn.acquire();
    log::set_thread_label(label);
    try {
      if (!member.actor.is_killed) work();
    } catch (const Killed&) {
      log::debug("killed");
    }
    member.has_ended = true;
    scheduler_.living_.remove(&member.actor);
    scheduler_.choose_next().turn.release();
  });
}

// The killed run before anybody else, and no time passes meanwhile.
Crowd::~Crowd() {
  for (Member& member : members_) member.actor.is_killed = true;
  const std::function<bool()> have_ended = [&] { return std::ranges::all_of(members_, &Member::has_ended); };
  Scheduler::Actor& self = *scheduler_.running_;
  self.joins = &have_ended;
  scheduler_.give_way();
  self.joins = nullptr;
}

}  // namespace tandem::simulation
