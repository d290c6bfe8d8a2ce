#include "verify/row_hashes.h"

#include <algorithm>

#include "base/units.h"

namespace tandem {
namespace {

constexpr size_t block_bytes = 16 * kibibyte;
constexpr size_t largest_key_bytes = 4 * kibibyte;
constexpr std::string_view subject = "the hashes of a table's rows";

struct Entry {
  uint64_t id;
  uint64_t hash;
  std::string_view key;

  bool operator<(const Entry& other) const { return id != other.id ? id < other.id : hash < other.hash; }
};

std::vector<Entry> sorted_entries(std::string_view contents) {
  std::vector<Entry> entries;
  for (ByteReader in(contents, subject); !in.at_end();) {
    entries.push_back({in.fixed<uint64_t>(), in.fixed<uint64_t>(), in.string()});
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace

void RowHashes::add(uint64_t id, uint64_t hash, Row row, const std::vector<size_t>& key_columns) {
  // The format of OwnedRow::encode(), without the cost of building an OwnedRow.
  key_.clear();
  put_varint(key_, key_columns.size());
  for (const size_t column : key_columns) {
    put_byte(key_, static_cast<uint8_t>(row[column].form()));
    put_string(key_, row[column].content().substr(0, largest_key_bytes));
  }

  Part& part = parts_.at(id % parts_.size());
  ++rows_;
  ++part.rows;
  part.sum += hash;
  put_fixed(part.tail, id);
  put_fixed(part.tail, hash);
  put_string(part.tail, key_.size() > largest_key_bytes ? std::string_view() : key_);
  if (part.tail.size() < block_bytes) return;
  if (!file_) file_ = files_.open_scratch(directory_);
  file_->write_at(file_size_, part.tail);
  part.blocks.emplace_back(file_size_, part.tail.size());
  file_size_ += part.tail.size();
  part.tail.clear();
}

std::string RowHashes::contents_of(size_t part) {
  std::string contents;
  for (const auto& [offset, size] : parts_.at(part).blocks) contents += file_->read(offset, size);
  return contents + parts_.at(part).tail;
}

void RowHashes::find_suspects(RowHashes& a, RowHashes& b, const std::function<void(Suspect)>& take) {
  for (size_t part = 0; part < a.parts_.size(); ++part) {
    if (a.parts_.at(part).rows == b.parts_.at(part).rows && a.parts_.at(part).sum == b.parts_.at(part).sum) {
      continue;
    }
    const std::string ours = a.contents_of(part);
    const std::string theirs = b.contents_of(part);
    const std::vector<Entry> our_entries = sorted_entries(ours);
    const std::vector<Entry> their_entries = sorted_entries(theirs);
    std::vector<Entry> unmatched;
    std::set_symmetric_difference(our_entries.begin(), our_entries.end(), their_entries.begin(),
                                  their_entries.end(), std::back_inserter(unmatched));
    for (size_t at = 0; at < unmatched.size(); ++at) {
      if (at > 0 && unmatched[at].id == unmatched[at - 1].id) continue;
      ByteReader key(unmatched[at].key, subject);
      take({unmatched[at].id, key.at_end() ? OwnedRow() : OwnedRow::decode(key)});
    }
  }
}

}  // namespace tandem
