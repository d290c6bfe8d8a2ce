#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <stop_token>

#include "base/thread_group.h"
#include "runtime/setup/setup.h"
#include "trail/capture_link.h"
#include "transport/sender.h"

namespace tandem {

// Answers what the far end of a send asks of the source, on threads of its own, for as long as it lives.
class SourceServer {
 public:
  // The arguments must outlive it, and the outlet must be open.
  SourceServer(const Setup& setup, const SendConfig& send, Outlet& outlet, CaptureLink& link);
  ~SourceServer();

  // How far the send has read its trail.
  void set_read(Position position) { read_ = position.ordinal; }

 private:
  class ChannelHandler;
  struct OpenSnapshot;

  void accept_channels(Outlet& outlet, const std::stop_token& stop);

  const Setup& setup_;
  const SendConfig& send_;
  CaptureLink& link_;
  std::atomic<uint64_t> read_ = 0;
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<OpenSnapshot>> snapshots_;
  ThreadGroup taker_;
};

}  // namespace tandem
