#include "metadata/store.h"
#include "services/served_table.h"
#include "timeline/plans.h"
#include "timeline/timeline.h"

namespace cowl {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

class ArchivalTest : public testing::TestWithParam<int> {
 protected:
  static std::string Folder() { return GetParam() < 8 ? ".hoodie/archived" : ".hoodie/timeline/history"; }
  static TableState StateOf(const ServedTable& table) {
    return Must(TableState::Load(Must(Context::Make("/t", {.storage = table.disk}))));
  }
};

TEST_P(ArchivalTest, KeepsEveryCommitInFewFiles) {
  ServedTable table({.version = GetParam(),
                     .settings = {{"hoodie.clean.commits.retained", "1"},
                                  {"hoodie.keep.min.commits", "2"},
                                  {"hoodie.keep.max.commits", "3"},
                                  {"hoodie.timeline.compaction.batch.size", "3"}}});
  std::vector<std::string> commits;
  for (int i = 0; i < 40; ++i) {
    commits.push_back(table.Write({1}));
    EXPECT_LE(table.Count("commit"), 4);
  }
  EXPECT_LE(table.Files(Folder()).size(), 14);
  EXPECT_LE(table.Files(".hoodie/metadata").size(), 64);
  const TableState state = StateOf(table);
  const Timeline own = Must(metadata::Store::Open(state))->timeline();
  EXPECT_TRUE(own.IsArchived(commits.at(30)));
  std::vector<std::string> recorded;
  for (const auto& instants : {*Must(own.Archived()), own.instants()}) {
    for (const auto& instant : instants) {
      EXPECT_THAT(Must(own.ReadCommit(instant))->stats, SizeIs(1));
      recorded.push_back(instant.time);
    }
  }
  EXPECT_THAT(recorded, testing::IsSupersetOf(commits));
  std::vector<std::string> known;
  for (const auto& instant : *Must(state.timeline.Archived())) {
    known.push_back(instant.time);
    EXPECT_THAT(Must(state.timeline.ReadCommit(instant))->stats.at(0).path, HasSubstr(instant.time));
  }
  for (const auto& instant : state.timeline.instants()) {
    if (instant.is_write()) known.push_back(instant.time);
  }
  EXPECT_EQ(known, commits);
}

TEST_P(ArchivalTest, LeavesNoCompactionOfTheMetadataTableActiveWithoutItsFiles) {
  ServedTable table(
      {.version = GetParam(), .settings = {{"hoodie.metadata.compact.max.delta.commits", "2"}}});
  table.Rewrite({1}, 8);
  const Timeline own = Must(metadata::Store::Open(StateOf(table)))->timeline();
  std::vector<std::string> bases;
  for (const auto& instant : own.instants()) {
    if (instant.action != Action::kCompaction) continue;
    for (const auto& stat : Must(own.ReadCommit(instant))->stats)
      bases.push_back(".hoodie/metadata/" + stat.path);
  }
  EXPECT_THAT(bases, SizeIs(2));
  EXPECT_THAT(table.Files(".hoodie/metadata/files"), testing::IsSupersetOf(bases));
}

TEST_P(ArchivalTest, StopsBeforeASavepointAndAPendingPlan) {
  ServedTable table({.type = kMor, .version = GetParam(), .settings = kByHand});
  table.settings = {{"hoodie.compact.inline", "false"}, {"hoodie.compact.inline.max.delta.commits", "1"}};
  const std::string first = table.Write({1});
  const std::string second = table.Write({1});
  const std::string saved = table.Write({1});
  Must(table.Open().CreateSavepoint());
  table.Write({1});
  const std::string plan = Must(table.Open().Compact({.run = false})).instant;
  table.Rewrite({1}, 3);
  EXPECT_THAT(Must(table.Open().Archive({.min_commits = 1, .dry_run = true})).instants, ElementsAre(first));
  EXPECT_EQ(Must(table.Open().Archive({.min_commits = 1, .dry_run = true})).held_by,
            "the savepoint " + saved);
  Must(table.Open().DeleteSavepoint(saved));
  EXPECT_EQ(Must(table.Open().Archive({.min_commits = 1, .dry_run = true})).held_by,
            "the unfinished compaction " + plan);
  EXPECT_THAT(Must(table.Open().Archive({.min_commits = 1, .dry_run = true})).instants,
              ElementsAre(first, second, saved));
  EXPECT_THAT(table.Files(Folder()), IsEmpty());
}

TEST_P(ArchivalTest, MayPassASavepointWhichThenLeavesNoGap) {
  ServedTable table({.version = GetParam(), .settings = kByHand});
  table.settings = {{"hoodie.archive.beyond.savepoint", "true"}};
  const std::string saved = table.Write({1});
  Must(table.Open().CreateSavepoint());
  for (const int64_t id : {11, 21, 31}) table.Write({id});
  EXPECT_THAT(Must(table.Open().Archive({.min_commits = 1})).instants, SizeIs(2));
  EXPECT_THAT(table.Read({.as_of = saved}), SizeIs(1));
  EXPECT_THAT(ErrorOf(table.Open().Restore(saved)), HasSubstr("has been archived"));
  Must(table.Open().DeleteSavepoint(saved));
  EXPECT_THAT(table.Read(), SizeIs(4));
}

TEST_P(ArchivalTest, AGapThatJavaLeavesCostsNoFile) {
  ServedTable table({.version = GetParam(), .settings = {{"hoodie.metadata.enable", "false"}}});
  table.settings = {{"hoodie.archive.beyond.savepoint", "true"}};
  table.Write({1});
  Must(table.Open().CreateSavepoint());
  for (const int64_t id : {11, 21, 31}) table.Write({id});
  ASSERT_THAT(Must(table.Open().Archive({.min_commits = 1})).instants, SizeIs(2));
  const Timeline timeline = StateOf(table).timeline;
  for (const auto& instant : timeline.instants()) {
    if (instant.action != Action::kSavepoint) continue;
    ASSERT_TRUE(timeline.Erase(instant).ok());
  }
  Must(table.Open().Diagnose({.fix = true, .quick = true}));
  Must(table.Open().Archive({.min_commits = 1}));
  EXPECT_THAT(table.Read(), SizeIs(4));
}

TEST_P(ArchivalTest, AForgottenRollbackTakesNothingOfAnArchivedCommit) {
  ServedTable table({.version = GetParam(), .settings = {{"hoodie.metadata.enable", "false"}}});
  const std::string first = table.Write({1});
  table.Write({11});
  ASSERT_THAT(Must(table.Open().Archive({.min_commits = 1})).instants, ElementsAre(first));
  const Timeline timeline = StateOf(table).timeline;
  const std::string plan = Must(SerializeRollbackPlan({first, "compaction", {}}, "/t"));
  ASSERT_TRUE(timeline.Write({.time = timeline.NextTime(), .action = Action::kRollback}, plan).ok());
  Must(table.Watched(nullptr).Write(AsInput(table.Next({21}))));
  EXPECT_THAT(table.Read(), SizeIs(3));
  EXPECT_EQ(table.Count("rollback"), 0);
}

TEST_P(ArchivalTest, DoesNotFailAReaderWhoseCommitsItTakes) {
  ServedTable table({.type = kMor, .version = GetParam(), .settings = {{"hoodie.metadata.enable", "false"}}});
  table.Rewrite({1, 11}, 8);
  bool archived = false;
  const Table reader = table.Watched([&](std::string_view call, const std::string& path) {
    if (call == "Open" && path.ends_with("commit") && !std::exchange(archived, true)) {
      EXPECT_THAT(Must(table.Open().Archive({.min_commits = 1})).instants, SizeIs(5));
    }
    return Status::OK();
  });
  EXPECT_EQ(Collect(Must(reader.Scan())), table.Read());
  EXPECT_TRUE(archived);
}

/// Shows the first listing of the timeline as one that an archival ran through, from the middle on.
class TornListing final : public ForwardingStorage {
 public:
  explicit TornListing(const ServedTable& table) : ForwardingStorage(table.disk), table_(table) {}

  Result<std::vector<FileEntry>> List(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(auto entries, inner()->List(folder));
    if (missed.empty() ||
        !std::erase_if(entries, [&](const auto& entry) { return entry.name.starts_with(missed); }))
      return entries;
    missed.clear();
    Must(table_.Open().Archive({.min_commits = 1}));
    return entries;
  }

  std::string missed;

 private:
  Status Intercept(const Call& /*call*/, const std::function<Status()>& forward) override {
    return forward();
  }

  const ServedTable& table_;
};

TEST_P(ArchivalTest, DuringAListingShowsNoGap) {
  ServedTable table({.version = GetParam()});
  const auto storage = std::make_shared<TornListing>(table);
  const Table reader = Must(Table::Open("/t", {.storage = storage}));
  table.Write({1});
  storage->missed = table.Write({11});
  table.Write({21});
  EXPECT_THAT(Collect(Must(reader.Scan())), SizeIs(3));
  EXPECT_EQ(storage->missed, "");
}

INSTANTIATE_TEST_SUITE_P(Versions, ArchivalTest, testing::Values(6, 9));

}  // namespace
}  // namespace cowl
