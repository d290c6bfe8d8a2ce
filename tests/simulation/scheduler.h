#pragma once

#include <functional>
#include <list>
#include <random>
#include <semaphore>
#include <string>
#include <thread>

#include "base/clock.h"

namespace tandem::simulation {

// Unwinds an actor whose process has died. No handler in Tandem catches it.
struct Killed {};

// The one source of chance in a run.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t any() { return engine_(); }
  uint64_t below(uint64_t bound) { return engine_() % bound; }
  bool one_in(uint64_t odds) { return odds != 0 && below(odds) == 0; }
  Duration up_to(Duration most) { return Duration(below(most.count() + 1)); }
  // They do not compress. The dice move on alike for any size.
  std::string bytes(size_t size);

 private:
  std::mt19937_64 engine_;
};

// Each actor has a thread, but only one runs at a time, until it waits. Time passes only when all wait. So
// the dice alone decide the order of everything, and the thread that makes the scheduler is an actor too.
class Scheduler : public Clock {
 public:
  explicit Scheduler(Dice& dice) : dice_(dice) {}

  int64_t wall_time_us() override;
  Duration elapsed() override { return now_; }
  void sleep(Duration duration, const std::stop_token& stop) override;
  void wait(EventCount& wakeups, uint64_t seen, Duration at_most, const std::stop_token& stop) override;

  std::shared_ptr<void> start_thread(std::function<void()> work) override;

  // These throw Killed. The first returns whether the condition came true.
  bool wait_until(const std::function<bool()>& condition, Duration at_most);
  // The time that an operation takes: usually little, but one in `stall_odds` takes seconds.
  void take_time();

  uint64_t stall_odds = 0;
  // Differs for runs in which anything happened in another order.
  uint64_t fingerprint = 0;

 private:
  friend class Crowd;

  struct Actor {
    uint64_t number = 0;
    std::binary_semaphore turn{0};
    Duration wakes_at{0};
    const std::function<bool()>* condition = nullptr;
    bool is_killed = false;
    // Set while it waits for other actors to unwind.
    const std::function<bool()>* joins = nullptr;
  };

  void give_way();
  Actor& choose_next();

  Dice& dice_;
  Duration now_{0};
  Actor first_;
  std::list<Actor*> living_{&first_};
  Actor* running_ = &first_;
  uint64_t actors_ever_ = 0;
};

// Actors that die together. Its end kills them, and waits until they have unwound.
class Crowd {
 public:
  explicit Crowd(Scheduler& scheduler) : scheduler_(scheduler) {}
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  ~Crowd();

  // `work` may throw nothing but Killed.
  void start(std::string label, std::function<void()> work);

 private:
  struct Member {
    Scheduler::Actor actor;
    bool has_ended = false;
    std::jthread thread;
  };

  Scheduler& scheduler_;
  std::list<Member> members_;
};

}  // namespace tandem::simulation
