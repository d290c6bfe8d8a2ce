#include "transport/socket.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "base/file_system.h"

namespace tandem {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;
constexpr int stream_type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

Addresses resolve(const HostPort& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
      code != 0) {
    throw transient_error(fmt::format("cannot find the host {}: {}", address.host, gai_strerror(code)),
                          "check its name");
  }
  return {found, freeaddrinfo};
}

void turn_on(int descriptor, int level, int option) {
  const int on = 1;
  setsockopt(descriptor, level, option, &on, sizeof(on));
}

// False if the time ran out.
bool wait_for_event(int descriptor, int16_t event, Duration at_most, const std::stop_token& stop) {
  const Descriptor alarm(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback wake(stop, [&] { eventfd_write(alarm.get(), 1); });
  std::array<pollfd, 2> watched = {{{descriptor, event, 0}, {alarm.get(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(at_most / 1ms));
  throw_if_stopped(stop);
  return watched[0].revents != 0;
}

// A Unix socket's address holds only 107 bytes of a path, so name the folder by its descriptor.
class LocalAddress {
 public:
  explicit LocalAddress(const std::string& path)
      : folder_(open(parent_directory(path).c_str(), O_PATH | O_CLOEXEC)) {
    address_.sun_family = AF_UNIX;
    fmt::format("/proc/self/fd/{}{}", folder_.get(), path.substr(path.rfind('/')))
        .copy(address_.sun_path, sizeof(address_.sun_path) - 1);
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor folder_;
  sockaddr_un address_{};
};

}  // namespace

Socket::Socket(int descriptor, std::string peer) : descriptor_(descriptor), peer_(std::move(peer)) {
  turn_on(descriptor, IPPROTO_TCP, TCP_NODELAY);
}

Socket::~Socket() { SSL_free(tls_); }

std::unique_ptr<Socket> Socket::connect(const HostPort& address, Duration time_limit,
                                        const std::stop_token& stop) {
  const Addresses addresses = resolve(address);
  int problem = 0;
  for (const addrinfo* next = addresses.get(); next != nullptr; next = next->ai_next) {
    auto attempt = std::make_unique<Socket>(socket(next->ai_family, stream_type, 0), address.to_string());
    problem = ::connect(attempt->descriptor(), next->ai_addr, next->ai_addrlen) == 0 ? 0 : errno;
    if (problem == EINPROGRESS) {
      problem = ETIMEDOUT;
      socklen_t size = sizeof(problem);
      if (wait_for_event(attempt->descriptor(), POLLOUT, time_limit, stop)) {
        getsockopt(attempt->descriptor(), SOL_SOCKET, SO_ERROR, &problem, &size);
      }
    }
    if (problem == 0) return attempt;
  }
  throw transient_error(fmt::format("cannot reach {}: {}", address.to_string(), std::strerror(problem)),
                        "start the Tandem that receives there, and see that no firewall is in the way");
}

std::unique_ptr<Socket> Socket::dial_local(const std::string& path, std::string peer) {
  auto attempt = std::make_unique<Socket>(socket(AF_UNIX, stream_type, 0), std::move(peer));
  return ::connect(attempt->descriptor(), LocalAddress(path).get(), sizeof(sockaddr_un)) == 0
             ? std::move(attempt)
             : nullptr;
}

void Socket::accept_tls(const TlsContext& context) {
  tls_ = SSL_new(context.get());
  TANDEM_ASSERT(SSL_set_fd(tls_, descriptor()) == 1);
  SSL_set_accept_state(tls_);
}

void Socket::connect_tls(const TlsContext& context, const std::string& expected_name) {
  accept_tls(context);
  SSL_set_connect_state(tls_);
  // SSL_set1_host() accepts an IP address too.
  TANDEM_ASSERT(!expected_name.empty() && SSL_set1_host(tls_, expected_name.c_str()) == 1);
}

std::vector<std::string> Socket::peer_names() const {
  X509* certificate = tls_ == nullptr ? nullptr : SSL_get0_peer_certificate(tls_);
  return certificate == nullptr ? std::vector<std::string>() : names_in_certificate(certificate);
}

size_t Socket::outcome_of_call(ssize_t result) const {
  if (result > 0) return result;
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  const bool is_closed = result == 0 || errno == ECONNRESET || errno == EPIPE;
  throw transient_error(is_closed
                            ? peer_ + " has closed the connection"
                            : fmt::format("the connection with {} is lost: {}", peer_, std::strerror(errno)),
                        "the log at that end may say why");
}

size_t Socket::outcome_of_tls(int result) {
  const int problem = SSL_get_error(tls_, result);
  if (problem == SSL_ERROR_NONE) return result;
  if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE) return 0;
  if (problem != SSL_ERROR_SSL) return outcome_of_call(0);
  const std::string reason = take_tls_reason();
  if (const int64_t verdict = SSL_get_verify_result(tls_); verdict != X509_V_OK) {
    const bool is_name = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    throw Refusal(fmt::format("the certificate of {} is not accepted: {}", peer_,
                              X509_verify_cert_error_string(verdict)),
                  is_name ? "set receiver = \"NAME\" to the name in it, or issue one for this address"
                          : "issue both hosts' certificates with `tandem certs`, from one authority");
  }
  throw Refusal(fmt::format("TLS with {} failed: {}", peer_, reason),
                "give both ends cert, key and ca, from one authority, and renew any that has expired");
}

size_t Socket::read(std::span<char> buffer) {
  if (tls_ == nullptr) return outcome_of_call(recv(descriptor(), buffer.data(), buffer.size(), 0));
  ERR_clear_error();
  return outcome_of_tls(SSL_read(tls_, buffer.data(), static_cast<int>(buffer.size())));
}

size_t Socket::write(std::string_view bytes) {
  if (tls_ == nullptr) return outcome_of_call(::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  ERR_clear_error();
  const size_t written = outcome_of_tls(SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size())));
  awaits_input_ = SSL_want_read(tls_);
  return written;
}

Port::Port(const HostPort& address) {
  const Addresses addresses = resolve(address);
  descriptor_.reset(socket(addresses->ai_family, stream_type, 0));
  turn_on(descriptor_.get(), SOL_SOCKET, SO_REUSEADDR);
  if (bind(descriptor_.get(), addresses->ai_addr, addresses->ai_addrlen) != 0 ||
      listen(descriptor_.get(), SOMAXCONN) != 0) {
    throw transient_error(fmt::format("cannot listen on {}: {}", address.to_string(), std::strerror(errno)),
                          "name an address of this host, with a port that nothing else uses");
  }
}

Port::Port(const std::string& path) : descriptor_(socket(AF_UNIX, stream_type, 0)) {
  unlink(path.c_str());
  if (bind(descriptor_.get(), LocalAddress(path).get(), sizeof(sockaddr_un)) != 0 ||
      listen(descriptor_.get(), SOMAXCONN) != 0) {
    throw operator_error(fmt::format("cannot make the socket {}: {}", path, std::strerror(errno)),
                         "keep the state folder on a local disk");
  }
}

std::unique_ptr<Socket> Port::accept(const std::stop_token& stop) {
  while (true) {
    if (!wait_for_event(descriptor_.get(), POLLIN, 1min, stop)) continue;
    sockaddr_storage from{};
    socklen_t size = sizeof(from);
    auto* address = reinterpret_cast<sockaddr*>(&from);
    const int accepted = accept4(descriptor_.get(), address, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted < 0) {
      // Descriptors may have run out.
      system_clock().sleep(20ms, stop);
      continue;
    }
    std::array<char, NI_MAXHOST> host{"a process of this host"};
    if (from.ss_family != AF_UNIX)
      getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return std::make_unique<Socket>(accepted, host.data());
  }
}

}  // namespace tandem
