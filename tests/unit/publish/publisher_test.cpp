#include "publish/publisher.h"

#include "publish/published.h"
#include "publish/recording.h"
#include "trail/trail_writer.h"

namespace tandem::publish_tests::loop {

TEST(PublisherBookmark, ComesBackAsItWasStored) {
  const Published stored{
      0xfedcba9876543210, {77, Position::Notation::lsn}, 2048, {{1, 2}, {~uint64_t{1}, 0}}};
  const Published read = Published::decode(stored.encode()).value();
  EXPECT_EQ(read.trail_id, stored.trail_id);
  EXPECT_EQ(read.position.to_string(), "0/4D");
  EXPECT_EQ(read.further_changes, 2048U);
  EXPECT_EQ(read.revisions, stored.revisions);
  EXPECT_FALSE(Published::decode({}).has_value());
}

TEST(PublisherBookmark, DamageInEitherPartIsRefused) {
  for (const auto part : {&Bookmark::position, &Bookmark::tables}) {
    Bookmark bookmark = Published{1, {77}, 0, {{1, 2}}}.encode();
    (bookmark.*part).back() ^= 1;
    EXPECT_EQ(between(error_of([&] { Published::decode(bookmark); }), "", "\n"),
              "the publisher's position is damaged");
  }
}

// The rows of public.t at a position, by their ids.
struct Contents {
  Position position{10};
  Lines ids;
};

struct FixedReader : ChunkReader {
  explicit FixedReader(const Contents& held) : contents(held) {}
  void read(const TableSchema& /*table*/, const Chunk& /*chunk*/,
            const std::function<void(Row)>& take) override {
    for (const std::string& id : contents.ids) take(std::vector{integer(id), Value::null()});
  }
  const Contents& contents;
};

struct FixedSnapshot : Snapshot {
  explicit FixedSnapshot(const Contents& held) : contents(held) {}
  Position position() const override { return contents.position; }
  std::vector<Chunk> split(const TableSchema& /*table*/, uint64_t /*bytes*/) override { return {Chunk()}; }
  size_t most_readers() const override { return 1; }
  std::unique_ptr<ChunkReader> open_reader(const std::stop_token& /*stop*/) override {
    return std::make_unique<FixedReader>(contents);
  }
  const Contents& contents;
};

struct FixedSource : Source, SnapshotSource {
  explicit FixedSource(const Contents& held) : contents(held) { offer(*this); }
  std::unique_ptr<Snapshot> take_snapshot() override { return std::make_unique<FixedSnapshot>(contents); }
  Position current_position() override { return contents.position; }
  bool has_changes(const Checkpoint& /*resume*/, Position /*goal*/) override { return true; }
  const Contents& contents;
};

struct WholeTrail : TrailView {
  explicit WholeTrail(const Trail& viewed) : trail(viewed) {}
  std::optional<Manifest> next_manifest() override { return trail.read_manifest(); }
  ChangeSink& in_front_of(ChangeSink& sink) override { return sink; }
  const Trail& trail;
};

std::string created(int id) { return fmt::format(R"(c null {{"id":{},"v":null}})", id); }
std::string read(int id) { return fmt::format(R"(r null {{"id":{},"v":null}})", id); }
const std::string truncated = "t null null";

class PublishTrailTest : public testing::Test {
 protected:
  PublishTrailTest() { set_up_trail(10, 1); }

  void set_up_trail(uint64_t start, uint64_t id) {
    if (trail.exists()) trail.remove();
    trail.create("origin", {{start}}, id);
    trail.write_manifest(manifest);
  }

  // One transaction.
  void insert(uint64_t position, int first_id, int count = 1) {
    TrailWriter writer(trail, gibibyte);
    writer.begin({.position = {position}});
    for (int id = first_id; id < first_id + count; ++id) {
      const std::string digits = std::to_string(id);
      writer.add({Operation::insert, &schema, {}, std::vector{integer(digits), Value::null()}});
    }
    writer.commit();
    writer.sync({{position}});
  }

  // One attempt, until it is idle. Returns what consumers got from it, and then its error if it had one.
  Lines publish() {
    const PublisherSettings settings{
        .config = config,
        .source = source_of(postgres::engine()),
        .goal_digest = [] { return std::optional<uint64_t>(1); },
        .rules = [] { return RuleChain(); },
        .open_source = [this]() -> std::unique_ptr<Source> {
          return std::make_unique<FixedSource>(contents);
        },
        .recopy_requests = [this] { return requests; },
        .forget_requests = [this](const RecopyRequests& /*done*/) { requests = {}; }};
    WholeTrail view(trail);
    CaptureLink link;
    ProgressBoard board;
    clock.waits_left = 1;
    try {
      publish_trail(settings, trail, view, outlet, link, board, clock, {});
    } catch (const Error& error) {
      outlet.committed.emplace_back(error.what());
    } catch (const Stopped&) {
      // It has had nothing more to do.
    }
    return std::exchange(outlet.committed, {});
  }

  ScratchFolder folder;
  Trail trail{local_file_system(), folder.path + "/trail"};
  SharedSchema schema = two_columns();
  Manifest manifest{{{*schema, plain_aliases(schema->name), 0xabcd'0000'0000'0010, 3}}};
  PublishConfig config{.name = "events", .format = {.prefix = "shop"}, .takes_snapshot = false};
  Contents contents;
  RecopyRequests requests;
  RecordingOutlet outlet;
  SteppingClock clock;
};

TEST_F(PublishTrailTest, TheFirstSnapshotTakesThePlaceOfTheChangesBeforeIt) {
  config.takes_snapshot = true;
  insert(11, 2);
  insert(12, 3);
  contents = {{11}, {"1", "2"}};
  EXPECT_EQ(publish(), (Lines{read(1), read(2), created(3)}));
  EXPECT_EQ(publish(), Lines());
}

TEST_F(PublishTrailTest, ARestartGoesOnFromTheBookmarkWithoutRepeatsOrGaps) {
  insert(11, 1);
  EXPECT_EQ(publish(), Lines{created(1)});
  insert(12, 2);
  insert(13, 3);
  outlet.commits_until_failure = 0;
  EXPECT_EQ(publish(), Lines{"the brokers have gone"});
  EXPECT_EQ(publish(), (Lines{created(2), created(3)}));
  EXPECT_EQ(publish(), Lines());
}

TEST_F(PublishTrailTest, TheTrailIsReleasedOnlyAsFarAsEventsAreCommitted) {
  clock.step = 3s;
  insert(11, 1);
  insert(12, 2);
  outlet.commits_until_failure = 1;
  EXPECT_EQ(publish(), (Lines{created(1), "the brokers have gone"}));
  EXPECT_EQ(trail.cursors().at("events").ordinal, 11U);
  EXPECT_EQ(publish(), Lines{created(2)});
  EXPECT_EQ(trail.cursors().at("events").ordinal, 12U);
}

TEST_F(PublishTrailTest, ATransactionThatWasTooSlowForOneCommitResumesInItsMiddle) {
  clock.step = 16s;
  insert(11, 1, 1026);
  outlet.commits_until_failure = 1;
  const Lines first = publish();
  ASSERT_EQ(first.size(), 1025U);
  EXPECT_EQ(first[1023], created(1024));
  insert(12, 2000);
  EXPECT_EQ(publish(), (Lines{created(1025), created(1026), created(2000)}));
}

TEST_F(PublishTrailTest, ALostPositionIsRefusedUntilAllRowsAreAskedForAgain) {
  insert(11, 1);
  publish();
  set_up_trail(10, 2);
  EXPECT_EQ(publish(), Lines{"the events have reached position 11, but the trail has been set up anew"});
  set_up_trail(12, 1);
  EXPECT_EQ(publish(), Lines{"the events have reached position 11, but the trail starts at 12"});
  requests.everything = true;
  contents = {{12}, {"7"}};
  EXPECT_EQ(publish(), (Lines{truncated, read(7)}));
  EXPECT_FALSE(requests.everything);
  EXPECT_EQ(publish(), Lines());
}

TEST_F(PublishTrailTest, ATableThatMayHaveMissedChangesIsTruncatedAndReadAgain) {
  publish();
  ++manifest.tables[0].revision;
  trail.write_manifest(manifest);
  contents.ids = {"7"};
  EXPECT_EQ(publish(), (Lines{truncated, read(7)}));
  EXPECT_EQ(publish(), Lines());
}

TEST_F(PublishTrailTest, WhereATruncateCannotBeSentItStopsUntilARecopy) {
  outlet.takes_truncates = false;
  publish();
  ++manifest.tables[0].revision;
  trail.write_manifest(manifest);
  contents.ids = {"7"};
  EXPECT_EQ(publish(), Lines{"rows of public.t may have gone without an event"});
  requests.tables = {schema->name};
  EXPECT_EQ(publish(), Lines{read(7)});
}

}  // namespace tandem::publish_tests::loop
