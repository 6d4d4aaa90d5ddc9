// Plans that are left on the timeline: rollbacks that came to nothing, and services that keep failing.

#include "services/served_table.h"
#include "timeline/plans.h"
#include "timeline/timeline.h"

namespace cowl {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;
using testing::SizeIs;

/// Requests a rollback, as a Spark job does just before it dies.
void PlanRollbackOf(const ServedTable& table, const std::string& time, const std::string& action) {
  const Timeline timeline =
      Must(TableState::Load(Must(Context::Make("/t", {.storage = table.disk})))).timeline;
  const std::string plan = Must(SerializeRollbackPlan({time, action, {}}, "/t"));
  Must(timeline.Write({.time = timeline.NextTime(), .action = Action::kRollback}, plan));
}

/// Hides rollbacks from the handle, as Java passes over them.
class BlindToRollbacks final : public ForwardingStorage {
 public:
  using ForwardingStorage::ForwardingStorage;

  Result<std::vector<FileEntry>> List(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(auto entries, inner()->List(folder));
    std::erase_if(entries,
                  [](const FileEntry& entry) { return entry.name.ends_with(".rollback.requested"); });
    return entries;
  }

  std::function<void(const std::string&)> on_create;

 private:
  Status Intercept(const Call& call, const std::function<Status()>& forward) override {
    if (call.name == "Create" && on_create) on_create(call.paths.front());
    return forward();
  }
};

class StaleRollbackTest : public testing::TestWithParam<int> {
 protected:
  void ExpectWritesGoOn(size_t rows) {
    EXPECT_THAT(table_.Read(), SizeIs(rows));
    Must(table_.Watched(nullptr).Write(AsInput(table_.Next({99}))));
    EXPECT_THAT(table_.Read(), SizeIs(rows + 1));
    EXPECT_EQ(table_.Count("rollback"), 0);
    EXPECT_THAT(Must(table_.Open().Diagnose()), IsEmpty());
  }

  ServedTable table_{{.type = kMor, .version = GetParam()}};
  std::shared_ptr<BlindToRollbacks> blind_ = std::make_shared<BlindToRollbacks>(table_.disk);
  Table spark_ = Must(Table::Open("/t", {.threads = 1, .storage = blind_}));
};

TEST_P(StaleRollbackTest, OfACommitThatOthersBuiltOnIsDropped) {
  PlanRollbackOf(table_, table_.Write({1}), "deltacommit");
  const std::string second = Must(spark_.Write(AsInput(table_.Next({1, 11})))).instant;
  EXPECT_THAT(Must(table_.Open().Rollback("", {.dry_run = true})).undone, ElementsAre(second));
  ExpectWritesGoOn(2);
}

TEST_P(StaleRollbackTest, OfACompactionThatWasRunAgainIsDropped) {
  table_.Rewrite({1}, 2);
  const std::string plan = Must(table_.Open().Compact({.run = false})).instant;
  PlanRollbackOf(table_, plan, "compaction");
  Must(spark_.Compact({.instant = plan}));
  Must(spark_.Clean({.retain_versions = 1}));
  ExpectWritesGoOn(1);
}

TEST_P(StaleRollbackTest, OfAClusteringWhoseOldFilesWereCleanedLosesNoRow) {
  table_.Write({1}, WriteOperation::kBulkInsert);
  table_.Write({2}, WriteOperation::kBulkInsert);
  PlanRollbackOf(table_, Must(table_.Open().Cluster({.sort = {"id"}})).instant, "replacecommit");
  table_.disk->Sleep(1s);
  ASSERT_THAT(Must(spark_.Clean({.retain_versions = 1})).files, SizeIs(2));
  ExpectWritesGoOn(2);
}

TEST_P(StaleRollbackTest, OfAWriterThatWasTakenForDeadLosesNoRow) {
  if (GetParam() < 8) GTEST_SKIP() << "a commit does not say when it completed";
  table_.Write({1});
  blind_->on_create = [&](const std::string& path) {
    if (path.ends_with(".parquet"))
      PlanRollbackOf(table_, Must(table_.Open().Timeline()).back().time, "deltacommit");
  };
  Must(spark_.Write(AsInput(table_.Next({11}))));
  ExpectWritesGoOn(2);
}

INSTANTIATE_TEST_SUITE_P(Versions, StaleRollbackTest, testing::Values(6, 9));

TEST(FailingPlan, IsTriedEverMoreRarelyByWrites) {
  ServedTable table({.type = kMor, .settings = {{"hoodie.compact.inline.max.delta.commits", "2"}}});
  table.Write({1});
  int runs = 0;
  const Table writer = table.Watched([&](std::string_view call, const std::string& path) {
    if (call != "Create" || !path.ends_with(".parquet") || path.find(".hoodie") != path.npos)
      return Status::OK();
    ++runs;
    return Status::IOError("injected");
  });
  const auto runs_after = [&](std::chrono::seconds pause) {
    table.disk->Sleep(pause);
    for (int i = 0; i < 4; ++i) Must(writer.Write(AsInput(table.Next({1}))));
    return runs;
  };
  EXPECT_EQ(runs_after(0s), 3);
  EXPECT_EQ(runs_after(70s), 4);
  EXPECT_EQ(runs_after(70s), 4);
  EXPECT_EQ(runs_after(70s), 5);
  EXPECT_THAT(Must(table.Open().Diagnose()).at(0).message, HasSubstr("no run of it has succeeded"));
  table.disk->Sleep(5min);
  EXPECT_NE(Must(table.Open().Write(AsInput(table.Next({1})))).compaction, "");
  EXPECT_THAT(table.Read(), ElementsAre(Row{1, "p0", table.clock, std::to_string(table.clock)}));
}

TEST(FreshPlan, IsNotStuckForAnHour) {
  ServedTable table({.type = kMor});
  table.Rewrite({1}, 2);
  Must(table.Open().Compact({.run = false}));
  EXPECT_THAT(Must(table.Open().Diagnose()), IsEmpty());
  table.disk->Sleep(1h);
  EXPECT_EQ(Must(table.Open().Diagnose()).at(0).kind, "stuck_instant");
}

}  // namespace
}  // namespace cowl
