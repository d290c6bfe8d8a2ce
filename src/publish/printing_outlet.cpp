#include <fmt/format.h>

#include <cstdio>
#include <cstring>

#include "base/bytes.h"
#include "base/units.h"
#include "publish/event_outlet.h"
#include "publish/json_text.h"

namespace tandem {
namespace {

class PrintingOutlet : public EventOutlet {
 public:
  PrintingOutlet(FileSystem& files, std::string path, bool prints_keys)
      : files_(files), path_(std::move(path)), prints_keys_(prints_keys) {}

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
    std::string contents;
    put_string(contents, bookmark.position);
    put_string(contents, bookmark.tables);
    files_.replace_file(path_, contents);
  }

 private:
  // One call for whole lines, so that those of two publishers do not mingle.
  void print() {
    if (std::fwrite(lines_.data(), 1, lines_.size(), stdout) != lines_.size() || std::fflush(stdout) != 0) {
      throw operator_error(fmt::format("cannot write to standard output: {}", std::strerror(errno)),
                           "start Tandem again with something that reads it; it goes on with the first event "
                           "that may not have arrived");
    }
    lines_.clear();
  }

  FileSystem& files_;
  std::string path_;
  bool prints_keys_;
  std::string lines_;
};

}  // namespace

std::unique_ptr<EventOutlet> make_printing_outlet(FileSystem& files, std::string bookmark_path,
                                                  bool prints_keys) {
  return std::make_unique<PrintingOutlet>(files, std::move(bookmark_path), prints_keys);
}

}  // namespace tandem
