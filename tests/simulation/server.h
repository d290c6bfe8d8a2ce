#pragma once

#include "base/error.h"
#include "memory/databases.h"
#include "scheduler.h"

namespace tandem::simulation {

// The way to a database or to another host, on which calls take time and connections are lost.
class Server : public memory::Server {
 public:
  Server(Scheduler& scheduler, Dice& dice) : scheduler_(scheduler), dice_(dice) {}

  Travel connect(const std::stop_token& stop) override {
    Travel travel = [this, stop, born_in = incarnation_, is_lost = scheduler_.elapsed() < up_at_]() mutable {
      scheduler_.take_time();
      throw_if_stopped(stop);
      is_lost = is_lost || born_in != incarnation_ || dice_.one_in(cut_odds);
      if (is_lost) throw transient_error("the connection is lost");
    };
    travel();
    return travel;
  }

  void wait_until(const std::function<bool()>& condition) override {
    scheduler_.wait_until(condition, 100ms);
  }
  void reach_row() override {
    if (slowest_row > 0us) scheduler_.wait_until({}, dice_.up_to(slowest_row));
  }
  uint64_t choose(uint64_t ways) override { return dice_.below(ways); }

  void crash(Duration down_for) {
    ++incarnation_;
    up_at_ = scheduler_.elapsed() + down_for;
  }

  // One call in this many loses its connection.
  uint64_t cut_odds = 0;
  // A slow target falls behind, and so gets its batches on several connections.
  Duration slowest_row{0};

 private:
  Scheduler& scheduler_;
  Dice& dice_;
  uint64_t incarnation_ = 0;
  Duration up_at_{0};
};

}  // namespace tandem::simulation
