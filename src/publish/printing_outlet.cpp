#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <mutex>

#include "base/bytes.h"
#include "base/error.h"
#include "base/process.h"
#include "base/units.h"
#include "publish/event_outlet.h"
#include "publish/json_text.h"

namespace tandem {
namespace {

Error unread_error(int code) {
  return operator_error(fmt::format("cannot write to standard output: {}", std::strerror(code)),
                        "start Tandem again with something that reads it; it goes on with the first event "
                        "that may not have arrived");
}

class PrintingOutlet : public EventOutlet {
 public:
  PrintingOutlet(FileSystem& files, std::string path, bool prints_keys, std::stop_token stop)
      : files_(files), path_(std::move(path)), prints_keys_(prints_keys), stop_(std::move(stop)) {}

  Bookmark open() override {
    const auto contents = files_.read_file(path_);
    if (!contents) return {};
    ByteReader in(*contents, path_);
    return {std::string(in.string()), std::string(in.string())};
  }

  void send(const Event& event) override {
    if (prints_keys_) {
      append_json_string(lines_ += R"({"topic":)", event.topic);
      lines_.append(R"(,"key":)")
          .append(event.key.value_or("null"))
          .append(R"(,"value":)")
          .append(event.value.value_or("null"))
          .append("}\n");
    } else if (event.value) {
      lines_.append(*event.value) += '\n';
    }
    if (lines_.size() >= 64 * kibibyte) print();
  }

  void commit(const Bookmark& bookmark) override {
    print();
    if (!wait_until_output_is_read(stop_)) throw unread_error(EPIPE);
    std::string contents;
    put_string(contents, bookmark.position);
    put_string(contents, bookmark.tables);
    files_.replace_file(path_, contents);
  }

 private:
  // Writes pieces that a pipe takes without blocking, so that a stalled reader cannot keep Tandem from
  // stopping.
  void print() {
    // The lines of two publishers must not mingle.
    static std::mutex turn;
    const std::lock_guard lock(turn);
    for (std::string_view rest = lines_; !rest.empty();) {
      pollfd output{STDOUT_FILENO, POLLOUT, 0};
      if (::poll(&output, 1, 100) <= 0) {
        throw_if_stopped(stop_);
        continue;
      }
      const ssize_t written = ::write(STDOUT_FILENO, rest.data(), std::min<size_t>(rest.size(), PIPE_BUF));
      if (written < 0 && errno != EINTR && errno != EAGAIN) {
        throw unread_error(errno);
      }
      rest.remove_prefix(std::max<ssize_t>(written, 0));
    }
    lines_.clear();
  }

  FileSystem& files_;
  std::string path_;
  bool prints_keys_;
  std::stop_token stop_;
  std::string lines_;
};

}  // namespace

std::unique_ptr<EventOutlet> make_printing_outlet(FileSystem& files, std::string bookmark_path,
                                                  bool prints_keys, std::stop_token stop) {
  return std::make_unique<PrintingOutlet>(files, std::move(bookmark_path), prints_keys, std::move(stop));
}

}  // namespace tandem
