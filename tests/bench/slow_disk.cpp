// Preloaded into PostgreSQL 15, this simulates a network disk under a database that is larger than memory.
// Each block that the server reads from a large file takes a millisecond, unless it follows the one before.
// Any number of reads can wait at once. It acts only while the file that SLOW_DISK_SWITCH names exists.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved names
extern "C" ssize_t pread(int file, void* buffer, size_t size, off_t offset) {
  constexpr off_t smallest_slow_file = 1 << 20;
  static const char* const switch_path = std::getenv("SLOW_DISK_SWITCH");
  static int last_file = -1;
  static off_t last_end = 0;
  struct stat facts {};
  const bool seeks = file != last_file || offset != last_end;
  if (seeks && access(switch_path, F_OK) == 0 && fstat(file, &facts) == 0 &&
      facts.st_size > smallest_slow_file)
    usleep(1000);
  last_file = file;
  last_end = offset + static_cast<off_t>(size);
  return syscall(SYS_pread64, file, buffer, size, offset);
}
