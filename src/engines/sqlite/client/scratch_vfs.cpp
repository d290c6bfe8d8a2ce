#include "engines/sqlite/client/scratch_vfs.h"

#include <sqlite3.h>

#include <algorithm>
#include <new>
#include <string>

#include "base/scratch_cipher.h"

namespace tandem::sqlite {
namespace {

// Stored just after the default VFS's sqlite3_file. pMethods points to `methods`, so that must come first.
struct Encryption {
  sqlite3_io_methods methods;
  const sqlite3_io_methods* plain;
  ScratchCipher cipher;
};

sqlite3_vfs& usual_vfs() {
  static sqlite3_vfs& vfs = *sqlite3_vfs_find(nullptr);
  return vfs;
}

const Encryption& encryption_of(sqlite3_file* file) {
  return *reinterpret_cast<const Encryption*>(file->pMethods);
}

// After a short read SQLite expects zeros beyond the end of the file, so that part is not decrypted.
int read_encrypted(sqlite3_file* file, void* buffer, int size, sqlite3_int64 offset) {
  const Encryption& own = encryption_of(file);
  const int code = own.plain->xRead(file, buffer, size, offset);
  sqlite3_int64 end = offset + size;
  if (code == SQLITE_IOERR_SHORT_READ) own.plain->xFileSize(file, &end);
  own.cipher.apply(offset, {static_cast<char*>(buffer),
                            static_cast<size_t>(std::clamp<sqlite3_int64>(end - offset, 0, size))});
  return code;
}

int write_encrypted(sqlite3_file* file, const void* buffer, int size, sqlite3_int64 offset) {
  const Encryption& own = encryption_of(file);
  std::string bytes(static_cast<const char*>(buffer), size);
  own.cipher.apply(offset, bytes);
  return own.plain->xWrite(file, bytes.data(), size, offset);
}

int open_scratch_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* opened_as) {
  const int code = usual_vfs().xOpen(&usual_vfs(), name, file, flags, opened_as);
  if (code != SQLITE_OK || (name != nullptr && !std::string_view(name).ends_with(encrypted_suffix)))
    return code;
  auto* own = new (reinterpret_cast<char*>(file) + usual_vfs().szOsFile)
      Encryption{*file->pMethods, file->pMethods, {}};
  // Later versions of the interface allow memory mapping, which would bypass decryption.
  own->methods.iVersion = 1;
  own->methods.xRead = read_encrypted;
  own->methods.xWrite = write_encrypted;
  file->pMethods = &own->methods;
  return code;
}

}  // namespace

const char* scratch_vfs() {
  static sqlite3_vfs vfs = usual_vfs();
  [[maybe_unused]] static const int registered = [] {
    vfs.zName = "tandem";
    vfs.szOsFile += sizeof(Encryption);
    vfs.xOpen = open_scratch_file;
    return sqlite3_vfs_register(&vfs, 0);
  }();
  return vfs.zName;
}

}  // namespace tandem::sqlite
