// One thread, the pump, does all reads and writes of the socket, and sends a pulse when there is nothing else
// to send. Each end thus hears the other however busy its stage is, and a slow peer is never taken for a dead
// one. When the incoming queue is full the pump stops reading, which slows the peer down, and does not count
// that time as silence.

#include "transport/socket_channel.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>

namespace tandem {
namespace {

constexpr size_t queue_bytes = mebibyte;
constexpr Duration socket_pulse_interval = 500ms;
constexpr Duration closing_grace = 500ms;

}  // namespace

SocketChannel::SocketChannel(std::unique_ptr<Socket> socket, Duration longest_silence, bool compresses)
    : socket_(std::move(socket)),
      longest_silence_(longest_silence),
      compresses_(compresses),
      alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      buffer_(64 * kibibyte),
      pump_([this] { pump(); }) {}

SocketChannel::~SocketChannel() {
  std::unique_lock lock(mutex_);
  closing_since_ = system_clock().elapsed();
  lock.unlock();
  wake_pump();
  pump_.join();
}

void SocketChannel::wake_pump() const { eventfd_write(alarm_.get(), 1); }

bool SocketChannel::is_broken() const {
  const std::lock_guard lock(mutex_);
  return failure_ != nullptr;
}

void SocketChannel::wait_for_input(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return failure_ || !incoming_.empty(); })) throw Stopped();
  if (failure_) std::rethrow_exception(failure_);
}

void SocketChannel::put(std::string frame, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return failure_ || outgoing_.size() < queue_bytes; })) throw Stopped();
  if (failure_) std::rethrow_exception(failure_);
  if (outgoing_.empty()) wake_pump();
  outgoing_ += frame;
}

std::optional<std::string> SocketChannel::take(Duration at_most, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, at_most, [&] { return failure_ || !incoming_.empty(); });
  throw_if_stopped(stop);
  if (incoming_.empty() && failure_) std::rethrow_exception(failure_);
  if (incoming_.empty()) return std::nullopt;
  if (incoming_bytes_ >= queue_bytes) wake_pump();
  std::string frame = std::move(incoming_.front());
  incoming_.pop_front();
  incoming_bytes_ -= frame.size();
  return frame;
}

bool SocketChannel::write_some() {
  if (written_ == writing_.size()) {
    const std::lock_guard lock(mutex_);
    if (outgoing_.empty()) return false;
    writing_.clear();
    writing_.swap(outgoing_);
    written_ = 0;
    changed_.notify_all();
  }
  try {
    const size_t size = socket_->write(std::string_view(writing_).substr(written_));
    written_ += size;
    return size > 0;
  } catch (const Refusal&) {
    throw;
  } catch (const Error&) {
    // Read what is left: the peer may have sent the reason before it closed the connection.
    for (size_t left = queue_bytes / buffer_.size(); left > 0 && read_some();) --left;
    throw;
  }
}

bool SocketChannel::read_some() {
  const size_t size = socket_->read(buffer_);
  std::string_view rest = read_.append(buffer_.data(), size);
  if (!has_preamble_) {
    if (rest.empty() || (rest.size() < wire_preamble_bytes && rest.front() == wire_preamble().front()))
      return size > 0;
    require_wire_preamble(rest, peer());
    rest.remove_prefix(wire_preamble_bytes);
    peer_names_ = socket_->peer_names();
    has_preamble_ = true;
  }
  while (rest.size() >= frame_header_bytes && rest.size() >= size_of_frame(rest, peer())) {
    const std::string_view frame = rest.substr(0, size_of_frame(rest, peer()));
    rest.remove_prefix(frame.size());
    if (frame.size() == frame_header_bytes && decode_frame(frame, peer()).type == MessageType::pulse)
      continue;
    const std::lock_guard lock(mutex_);
    incoming_bytes_ += incoming_.emplace_back(frame).size();
    changed_.notify_all();
  }
  read_.erase(0, read_.size() - rest.size());
  return size > 0;
}

void SocketChannel::move_bytes() {
  Clock& clock = system_clock();
  for (Duration heard_at = clock.elapsed(), spoke_at = heard_at;;) {
    const Duration now = clock.elapsed();
    std::unique_lock lock(mutex_);
    const bool has_output = written_ < writing_.size() || !outgoing_.empty();
    const bool has_room = incoming_bytes_ < queue_bytes;
    if (closing_since_ && (!has_output || now - *closing_since_ > closing_grace)) return;
    if (!has_output && now - spoke_at >= socket_pulse_interval)
      outgoing_ = encode_frame(MessageType::pulse, "", false, false);
    lock.unlock();

    const bool has_written = write_some();
    const bool has_read = has_room && read_some();
    if (has_written) spoke_at = now;
    if (has_read || !has_room) heard_at = now;
    if (now - heard_at > longest_silence_.load()) {
      throw transient_error(
          fmt::format("{} has been silent for {}", peer(), format_duration(longest_silence_)),
          "look at the network between the hosts; for a very slow one, raise timeout");
    }
    if (has_written || has_read) continue;
    const bool wants_to_write = written_ < writing_.size() && !socket_->awaits_input();
    const auto events = static_cast<int16_t>((has_room ? POLLIN : 0) | (wants_to_write ? POLLOUT : 0));
    std::array<pollfd, 2> watched = {
        {{events == 0 ? -1 : socket_->descriptor(), events, 0}, {alarm_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), socket_pulse_interval / 2ms);
    eventfd_t seen = 0;
    if (watched[1].revents != 0) eventfd_read(alarm_.get(), &seen);
  }
}

void SocketChannel::pump() {
  // Block SIGPIPE: OpenSSL writes without MSG_NOSIGNAL.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  try {
    move_bytes();
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace tandem
