#include "trail/trail.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "trail/sealed.h"

namespace tandem {
namespace {

constexpr std::string_view segment_suffix = ".segment";
constexpr std::string_view cursor_suffix = ".cursor";
constexpr std::string_view manifest_magic = "TNDMTABL";
constexpr std::string_view cursor_magic = "TNDMCURS";

}  // namespace

std::string Trail::segment_path(uint64_t number) const {
  return fmt::format("{}/{:012}{}", directory_, number, segment_suffix);
}

std::string Trail::cursor_path(const std::string& consumer) const {
  return fmt::format("{}/{}{}", directory_, consumer, cursor_suffix);
}

void Trail::create(const std::string& origin, const Checkpoint& start, uint64_t id) const {
  const Trail draft(*files_, directory_ + ".new");
  files_->remove(draft.directory_);
  files_->make_directory(draft.directory_);
  const std::string header = SegmentHeader{id, 1, origin, start, keys_->id_for_writing()}.encode();
  files_->replace_file(draft.segment_path(1), header);
  files_->replace_file(draft.head_path(), HeadFile::initial_contents({1, header.size(), start.position}));
  files_->rename(draft.directory_, directory_);
  files_->sync_directory(parent_directory(directory_));
}

void Trail::remove() const {
  const std::string discarded = directory_ + ".old";
  files_->remove(discarded);
  if (!exists()) return;
  files_->rename(directory_, discarded);
  files_->sync_directory(parent_directory(directory_));
  files_->remove(discarded);
}

HeadFile Trail::open_head() const {
  auto file = files_->open_to_read(head_path());
  if (!file) fail_damaged(head_path(), "it is missing");
  return {std::move(file), head_path()};
}

std::vector<uint64_t> Trail::segment_numbers() const {
  std::vector<uint64_t> numbers;
  for (const std::string& name : files_->list(directory_)) {
    if (!name.ends_with(segment_suffix)) continue;
    const auto number = parse_integer<uint64_t>(name.substr(0, name.size() - segment_suffix.size()));
    if (number) numbers.push_back(*number);
  }
  if (numbers.empty()) fail_damaged(directory_, "it holds no segment");
  return numbers;
}

std::unique_ptr<SegmentReader> Trail::open_segment(uint64_t number) const {
  return SegmentReader::open(*files_, segment_path(number), number, keys_);
}

SegmentHeader Trail::oldest_segment() const {
  // The writer may delete the oldest between the listing and the opening.
  while (true) {
    if (const auto segment = open_segment(segment_numbers().front())) return segment->header();
  }
}

Checkpoint Trail::last_checkpoint() const {
  Head end = head();
  std::unique_ptr<SegmentReader> segment;
  // The writer may move on, and delete that segment, before it is opened.
  while (!(segment = open_segment(end.segment))) {
    const uint64_t gone = std::exchange(end, head()).segment;
    if (end.segment == gone) fail_damaged(segment_path(gone), "it is missing");
  }
  Checkpoint last = segment->header().start;
  while (segment->offset() < end.offset) {
    if (segment->next_synced(end.offset) == BlockKind::checkpoint) last = segment->checkpoint();
  }
  return last;
}

uint64_t Trail::size_bytes() const {
  uint64_t total = 0;
  for (const uint64_t number : segment_numbers()) total += files_->size_of(segment_path(number)).value_or(0);
  return total;
}

std::optional<std::string> Trail::read_sealed(std::string_view magic, const std::string& path) const {
  const auto contents = files_->read_file(path);
  if (!contents) return std::nullopt;
  const auto payload = unseal(magic, *contents, path);
  if (!payload) fail_damaged(path, "its checksum does not match");
  return std::string(*payload);
}

std::optional<Manifest> Trail::read_manifest() const {
  const std::string path = manifest_path();
  const auto payload = read_sealed(manifest_magic, path);
  if (!payload) return std::nullopt;
  ByteReader in(*payload, path);
  return Manifest::decode(in);
}

std::optional<Manifest> Trail::read_durable_manifest() const {
  std::optional<Manifest> manifest = read_manifest();
  if (manifest) files_->sync_directory(directory_);
  return manifest;
}

std::optional<uint64_t> Trail::manifest_digest() const {
  const auto file = files_->open_to_read(manifest_path());
  if (!file) return std::nullopt;
  return checksum(file->read(0, seal_bytes));
}

void Trail::write_manifest(const Manifest& manifest) const {
  files_->replace_file(manifest_path(), seal(manifest_magic, manifest.encode()));
}

std::map<std::string, Position> Trail::cursors() const {
  std::map<std::string, Position> positions;
  for (const std::string& name : files_->list(directory_)) {
    if (!name.ends_with(cursor_suffix)) continue;
    const std::string consumer = name.substr(0, name.size() - cursor_suffix.size());
    const std::string path = cursor_path(consumer);
    if (const auto payload = read_sealed(cursor_magic, path)) {
      ByteReader in(*payload, path);
      positions[consumer] = Position::decode(in);
    }
  }
  return positions;
}

void Trail::write_cursor(const std::string& consumer, Position position) const {
  std::string payload;
  position.encode(payload);
  files_->replace_file(cursor_path(consumer), seal(cursor_magic, payload));
}

void Trail::remove_cursor(const std::string& consumer) const { files_->remove(cursor_path(consumer)); }

void Trail::remove_cursors_of(const std::string& stage) const {
  remove_cursor(stage);
  for (const std::string& name : files_->list(directory_)) {
    if (name.starts_with(stage + "+")) files_->remove(directory_ + "/" + name);
  }
}

void Trail::prune(const std::vector<std::string>& expected_consumers) const {
  const std::vector<uint64_t> numbers = segment_numbers();
  if (numbers.size() < 2) return;
  const std::map<std::string, Position> positions = cursors();
  const auto has_cursor = [&](const std::string& consumer) { return positions.contains(consumer); };
  if (positions.empty() || !std::ranges::all_of(expected_consumers, has_cursor)) return;
  Position passed = positions.begin()->second;
  for (const auto& [consumer, position] : positions) passed = std::min(passed, position);

  for (size_t i = 0; i + 1 < numbers.size(); ++i) {
    const auto following = open_segment(numbers[i + 1]);
    if (!following || following->header().start.position > passed) return;
    files_->remove(segment_path(numbers[i]));
    // One at a time, so that a power cut leaves no hole.
    files_->sync_directory(directory_);
  }
}

}  // namespace tandem
