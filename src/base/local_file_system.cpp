#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/file_system.h"
#include "base/scratch_cipher.h"

namespace tandem {
namespace {

[[noreturn]] void fail(std::string_view action, const std::string& path, int code = errno) {
  fail_on_file(action, path, code);
}

class LocalFile : public File, public FileLock {
 public:
  LocalFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  size_t read_at(uint64_t offset, std::span<char> buffer) override {
    size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t got = pread(descriptor_.get(), buffer.data() + done, buffer.size() - done,
                                static_cast<off_t>(offset + done));
      if (got == 0) break;
      if (got < 0 && errno != EINTR) fail("read", path_);
      if (got > 0) done += got;
    }
    return done;
  }

  void write_at(uint64_t offset, std::string_view bytes) override {
    size_t done = 0;
    while (done < bytes.size()) {
      const ssize_t put = pwrite(descriptor_.get(), bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(offset + done));
      if (put < 0 && errno != EINTR) fail("write", path_);
      if (put > 0) done += put;
    }
  }

  void truncate(uint64_t size) override {
    if (ftruncate(descriptor_.get(), static_cast<off_t>(size)) != 0) fail("truncate", path_);
  }

  void sync() override {
    if (fdatasync(descriptor_.get()) != 0) fail("sync", path_);
  }

  uint64_t size() override {
    struct stat facts {};
    if (fstat(descriptor_.get(), &facts) != 0) fail("examine", path_);
    return facts.st_size;
  }

  // Open-file-description locks can be tested without being taken, and hold between threads too.
  bool try_lock() {
    struct flock whole {
      .l_type = F_WRLCK, .l_whence = SEEK_SET
    };
    if (fcntl(descriptor_.get(), F_OFD_SETLK, &whole) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) fail("lock", path_);
    return false;
  }

  bool is_locked() {
    struct flock whole {
      .l_type = F_WRLCK, .l_whence = SEEK_SET
    };
    if (fcntl(descriptor_.get(), F_OFD_GETLK, &whole) != 0) fail("test the lock on", path_);
    return whole.l_type != F_UNLCK;
  }

 private:
  Descriptor descriptor_;
  std::string path_;
};

// Encrypted, because a deleted file's blocks stay on the disk and may hold rows.
class ScratchFile : public LocalFile {
 public:
  using LocalFile::LocalFile;

  size_t read_at(uint64_t offset, std::span<char> buffer) override {
    const size_t size = LocalFile::read_at(offset, buffer);
    cipher_.apply(offset, buffer.first(size));
    return size;
  }

  void write_at(uint64_t offset, std::string_view bytes) override {
    constexpr size_t piece_bytes = 1 << 18;
    std::string piece;
    for (size_t done = 0; done < bytes.size(); done += piece_bytes) {
      cipher_.apply(offset + done, piece = bytes.substr(done, piece_bytes));
      LocalFile::write_at(offset + done, piece);
    }
  }

 private:
  ScratchCipher cipher_;
};

bool is_missing(int code) { return code == ENOENT || code == ENOTDIR; }

std::unique_ptr<LocalFile> open_file(const std::string& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor >= 0) return std::make_unique<LocalFile>(descriptor, path);
  if (is_missing(errno) && flags == O_RDONLY) return nullptr;
  fail("open", path);
}

class LocalFileSystem : public FileSystem {
 public:
  std::unique_ptr<File> open_to_read(const std::string& path) override { return open_file(path, O_RDONLY); }

  std::unique_ptr<File> open_to_write(const std::string& path) override {
    return open_file(path, O_RDWR | O_CREAT);
  }

  std::unique_ptr<File> open_scratch(const std::string& directory) override {
    std::string path = directory + "/scratch-XXXXXX";
    const int descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) fail("create a scratch file in", directory);
    unlink(path.c_str());
    return std::make_unique<ScratchFile>(descriptor, path);
  }

  std::optional<uint64_t> size_of(const std::string& path) override {
    struct stat facts {};
    if (stat(path.c_str(), &facts) == 0) return facts.st_size;
    if (is_missing(errno)) return std::nullopt;
    fail("examine", path);
  }

  std::vector<std::string> list(const std::string& directory) override {
    std::error_code problem;
    std::vector<std::string> names;
    for (std::filesystem::directory_iterator entry(directory, problem), end; !problem && entry != end;
         entry.increment(problem)) {
      names.push_back(entry->path().filename());
    }
    if (problem && problem.value() != ENOENT) fail("list", directory, problem.value());
    std::ranges::sort(names);
    return names;
  }

  void create_directory(const std::string& path) override {
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail("create", path);
  }

  void restrict_to_owner(const std::string& directory) override {
    if (chmod(directory.c_str(), S_IRWXU) != 0) fail("set the permissions of", directory);
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail("rename", from);
  }

  void remove(const std::string& path) override {
    std::error_code problem;
    std::filesystem::remove_all(path, problem);
    if (problem) fail("remove", path, problem.value());
  }

  void sync_directory(const std::string& path) override {
    const Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory.get() < 0 || fsync(directory.get()) != 0) fail("sync", path);
  }

  std::unique_ptr<FileLock> try_lock(const std::string& path) override {
    auto file = open_file(path, O_RDWR | O_CREAT);
    if (!file->try_lock()) return nullptr;
    return file;
  }

  bool is_locked(const std::string& path) override {
    const auto file = open_file(path, O_RDONLY);
    return file && file->is_locked();
  }
};

}  // namespace

FileSystem& local_file_system() {
  static LocalFileSystem file_system;
  return file_system;
}

}  // namespace tandem
