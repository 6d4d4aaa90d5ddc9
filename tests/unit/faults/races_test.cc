// Races, locks and full disks, each written out by hand.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include <arrow/buffer.h>

#include "faults/operations.h"
#include "faults/process.h"

namespace cowl::faults {
namespace {

using std::chrono::milliseconds;

const Layout& Named(std::string_view name) {
  return *std::find_if(Layouts().begin(), Layouts().end(), [&](const Layout& it) { return it.name == name; });
}

class RaceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!site_.memory) GTEST_SKIP() << "these need locks that run out on demand";
  }

  void Start(std::string_view layout) {
    Must(site_.Create(Named(layout), site_.Options()));
    Populate(site_);
  }

  /// A handle that calls `rival` before each of its storage calls for which `when` holds.
  Table Interrupted(const std::function<bool(std::string_view, const std::string&)>& when,
                    const std::function<void()>& rival, Settings settings = {}) {
    OpenOptions options = site_.Options(std::make_shared<Process>(site_, [=](const auto& call) {
      if (when(call.name, call.paths.front())) rival();
      return Fault::kNone;
    }));
    options.explain = explain_;
    options.settings = std::move(settings);
    return Must(Table::Open(site_.path, options));
  }

  static bool SyncsData(std::string_view call, const std::string& path) {
    return call == "Sync" && path.find(".hoodie") == std::string::npos;
  }
  /// A handle whose first write is overtaken by `rival` when its files are written.
  Table Overtaken(std::function<void()> rival) {
    return Interrupted(SyncsData, [pending = std::make_shared<std::function<void()>>(std::move(rival))] {
      if (*pending) std::exchange(*pending, nullptr)();
    });
  }

  void Upsert(const RowList& rows, const std::vector<size_t>& deleted = {}) const {
    Must(site_.Open().Write(AsInput(rows, deleted)));
  }
  RowList Where(const std::string& filter) const {
    return Collect(Must(site_.Open().Scan({.where = filter})));
  }
  int64_t retries() const { return explain_->count("retries after a conflict"); }

  Site site_{"race"};
  std::shared_ptr<Explain> explain_ = std::make_shared<Explain>();
};

TEST_F(RaceTest, NonBlockingWritersShareBucketsWithoutARetry) {
  Start("mor8_non_blocking");
  const Table table = Overtaken([&] {
    Upsert({{1, "a", 7, "rival"}, {2, "a", 9, "rival"}, {5, "new", 7, "rival"}});
    Must(site_.Open().Compact());
  });
  Must(table.Write(AsInput({{1, "a", 8, "slow"}, {2, "a", 8, "slow"}, {5, "new", 8, "slow"}})));
  EXPECT_EQ(retries(), 0);
  const RowList expected = {{1, "a", 8, "slow"}, {2, "a", 9, "rival"}, {5, "new", 8, "slow"}};
  EXPECT_EQ(Where("ts > 5"), expected);
  Must(site_.Open().Compact());
  EXPECT_EQ(Collect(Must(site_.Open().Scan({.query = Query::kReadOptimized, .where = "ts > 5"}))), expected);
}

TEST_F(RaceTest, NonBlockingDoesNotReviveADeletedRow) {
  Start("mor8_non_blocking");
  const Table table = Overtaken([&] {
    Upsert({{1, "a", 9, "newest"}});
    Must(site_.Open().Compact());
    Must(site_.Open().Write(FromJson("id bigint", "[[1]]"), {.operation = WriteOperation::kDelete}));
  });
  Must(table.Write(AsInput({{1, "a", 5, "slow"}})));
  EXPECT_EQ(Where("id = 1"), RowList({{1, "a", 5, "slow"}}));
}

TEST_F(RaceTest, NonBlockingLosesNoUpdateOfAStatement) {
  Start("mor8_non_blocking");
  const Table table = Overtaken([&] { Upsert({{1, "a", 10, "rival"}}); });
  Must(table.Modify([&] {
    RowList rows = Where("id = 1");
    ++rows.at(0).ts;
    return AsChanges(rows, RowAction::kReplace);
  }));
  EXPECT_EQ(Where("id = 1"), RowList({{1, "a", 11, "rival"}}));
}

TEST_F(RaceTest, NonBlockingIsRefusedWhereSparkWouldRefuseIt) {
  Layout layout = Named("mor8_non_blocking");
  layout.create.type = kCow;
  EXPECT_THAT(ErrorOf(site_.Create(layout, site_.Options())), HasSubstr("needs a merge-on-read table"));
  Start("mor9_indexes");
  EXPECT_THAT(site_.Open()
                  .Configure({{"hoodie.write.concurrency.mode", "NON_BLOCKING_CONCURRENCY_CONTROL"}})
                  .message(),
              HasSubstr("with the bucket index"));
}

TEST_F(RaceTest, AWriterThatKeepsLosingGetsATurn) {
  Start("cow9");
  int64_t ts = 10;
  const Table table = Interrupted(SyncsData, [&] {
    if (!Must(site_.storage->IsHeld(site_.path + "/.hoodie/lock"))) Upsert({{2, "a", ++ts, "rival"}});
  });
  Must(table.Write(AsInput({{1, "a", 5, "patient"}})));
  EXPECT_EQ(retries(), 3);
  EXPECT_EQ(Where("p = 'a'"), RowList({{1, "a", 5, "patient"}, {2, "a", 13, "rival"}}));
}

TEST_F(RaceTest, AHolderThatWakesCannotCommitOverOthers) {
  Start("cow9");
  bool paused = false;
  const auto completes = [&](std::string_view call, const std::string& path) {
    return call == "PutIfAbsent" && path.ends_with(".commit") && path.find("metadata") == std::string::npos &&
           !std::exchange(paused, true);
  };
  const Table table = Interrupted(completes, [&] {
    site_.memory->Expire(site_.path + "/.hoodie/lock");
    Upsert({{2, "a", 9, "rival"}});
  });
  Must(table.Write(AsInput({{1, "a", 9, "sleeper"}})));
  EXPECT_EQ(retries(), 1);
  EXPECT_EQ(Where("p = 'a'"), RowList({{1, "a", 9, "sleeper"}, {2, "a", 9, "rival"}}));
  site_.ExpectRecovery({9, "z", 1, "probe"});
}

TEST_F(RaceTest, AHolderThatWakesCannotCompleteACompactionOfTheMetadataTable) {
  Start("cow9");
  std::string completed;
  const auto completes = [&](std::string_view call, const std::string& path) {
    if (call != "PutIfAbsent" || !path.ends_with(".commit") || path.find("metadata") == path.npos)
      return false;
    completed = path;
    return true;
  };
  const Table table = Interrupted(completes, [&] { site_.memory->Expire(site_.path + "/.hoodie/lock"); },
                                  {{"hoodie.metadata.compact.max.delta.commits", "1"}});
  Must(table.Write(AsInput({{1, "a", 9, "sleeper"}})));
  ASSERT_NE(completed, "");
  EXPECT_FALSE(Must(site_.storage->Exists(completed)));
  site_.ExpectRecovery({9, "z", 1, "probe"});
}

TEST_F(RaceTest, AMetadataCommitThatLandsAfterItsRollbackCostsNoRebuild) {
  Start("cow9");
  const Settings no_compaction = {{"hoodie.metadata.compact.max.delta.commits", "100"}};
  Must(site_.Open().Configure(no_compaction));
  const std::string time = Must(site_.Open().Write(AsInput({{1, "a", 9, "sleeper"}}))).instant;
  const std::string folder = site_.path + "/.hoodie/metadata/.hoodie/timeline";
  std::string late;
  for (const auto& file : Must(site_.storage->List(folder))) {
    if (file.name.starts_with(time + "_")) late = folder + "/" + file.name;
  }
  const BufferPtr body = Must(site_.storage->Read(late));
  Must(site_.Open().Rollback(time));
  Must(site_.storage->PutIfAbsent(late, std::string_view(*body)));
  // A warning of damage would fail these.
  EXPECT_EQ(Where("id = 1"), RowList({{1, "a", 1, "one"}}));
  site_.ExpectRecovery({9, "z", 1, "probe"});
}

TEST_F(RaceTest, ARunnerTakenForDeadSparesItsSuccessorsFiles) {
  Start("mor9_indexes");
  const RowList rows = site_.Read();
  const Table table = Overtaken([&] {
    const std::string folder = site_.path + "/.hoodie/.heartbeat/";
    for (const auto& file : Must(site_.storage->List(folder.substr(0, folder.size() - 1))))
      site_.memory->Expire(folder + file.name);
    Must(site_.Open().Compact());
  });
  EXPECT_FALSE(table.Compact().ok());
  EXPECT_EQ(Collect(Must(site_.Open().Scan({.query = Query::kReadOptimized}))), rows);
  site_.ExpectRecovery({9, "z", 1, "probe"});
}

TEST_F(RaceTest, ASlowWriterOutlastsTheCleaningAndArchivalOfItsSnapshot) {
  Start("cow9");
  const Table table = Overtaken([&] {
    for (int64_t ts = 2; ts < 12; ++ts) Upsert({{3, "b", ts, "rival"}});
  });
  Must(table.Write(AsInput({{1, "a", 11, "slow"}})));
  EXPECT_EQ(retries(), 0);
  EXPECT_EQ(Where("ts = 11"), RowList({{1, "a", 11, "slow"}, {3, "b", 11, "rival"}}));
}

TEST_F(RaceTest, AWriteThatFillsTheDiskGivesTheRoomBack) {
  Start("cow9");
  const int64_t used = site_.memory->used();
  const auto fills = [](std::string_view call, const std::string& path) {
    return call == "Close" && path.ends_with(".parquet");
  };
  const Table table = Interrupted(fills, [&] { site_.memory->LeaveRoom(0); });
  EXPECT_THAT(ErrorOf(table.Write(AsInput(Bulk(10, 100)))), HasSubstr("No space left"));
  EXPECT_EQ(site_.memory->used(), used);
}

TEST_F(RaceTest, AWaitForTheLockCanBeCancelled) {
  Start("cow9");
  const auto lock = Must(site_.storage->Lock(site_.path + "/.hoodie/lock", {}));
  int tries = 0;
  OpenOptions options = site_.Options(std::make_shared<Process>(site_, [&](const auto& call) {
    tries += static_cast<int>(call.name == "Lock");
    return Fault::kNone;
  }));
  options.cancelled = [&] { return tries > 0; };
  const auto result = Must(Table::Open(site_.path, options)).Write(AsInput({{1, "a", 9, "never"}}));
  EXPECT_TRUE(Is(result.status(), ErrorKind::kCancelled));
  EXPECT_EQ(tries, 1);
}

class LocalLockTest : public testing::Test {
 protected:
  void Plant(const std::string& token, std::chrono::seconds age) const {
    std::ofstream(lock_) << token;
    std::filesystem::last_write_time(lock_, std::filesystem::file_time_type::clock::now() - age);
  }
  bool CanLock() const { return storage_->Lock(lock_, {}).ok(); }

  TestTable table_;
  std::string lock_ = table_.path / ".hoodie/lock";
  std::shared_ptr<Storage> storage_ = LocalStorage();
};

TEST_F(LocalLockTest, OnlyAnAbandonedLockIsTakenOver) {
  using namespace std::chrono_literals;
  Plant("Spark's", 1h);
  EXPECT_FALSE(CanLock());
  Plant("cowl 1 x boot another machine\n", 0s);
  EXPECT_FALSE(CanLock());
  Plant("cowl 1 x boot another machine\n", 3min);
  EXPECT_TRUE(CanLock());
  // As a power cut leaves it.
  Plant(std::string(8, '\0'), 24h * 365 * 20);
  EXPECT_TRUE(CanLock());

  const auto lock = Must(storage_->Lock(lock_, {}));
  EXPECT_FALSE(CanLock());
  std::filesystem::remove(lock_);
  EXPECT_TRUE(Is(lock->Check(), ErrorKind::kConflict));
}

TEST_F(LocalLockTest, AnAbandonedHeartbeatStaysAndIsDead) {
  const std::string path = table_.path / ".hoodie/.heartbeat/1";
  auto heartbeat = Must(storage_->Hold(path));
  EXPECT_TRUE(Must(storage_->IsHeld(path)));
  EXPECT_TRUE(Is(storage_->Hold(path).status(), ErrorKind::kConflict));
  heartbeat->Abandon();
  heartbeat.reset();
  EXPECT_TRUE(Must(storage_->Exists(path)));
  EXPECT_FALSE(Must(storage_->IsHeld(path)));
  Must(storage_->Hold(path));
  EXPECT_FALSE(Must(storage_->Exists(path)));
}

/// Real threads on one handle and a real disk, which is what ThreadSanitizer needs to see.
TEST(ThreadsTest, TransfersNeverShowAWrongTotal) {
  constexpr int kWriters = 3;
  constexpr int kTransfers = 5;
  const TestTable bank({.type = kMor, .index = "record"},
                       {.threads = 3, .on_warning = [](std::string_view) {}});
  bank.Write({{0, "a", 100, "x"}, {1, "b", 100, "x"}, {2, "c", 100, "x"}, {3, "d", 100, "x"}});
  const Table table = bank.Open();
  const std::jthread auditor([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const auto rows = Drain(table.Scan());
      if (Is(rows.status(), ErrorKind::kNotFound)) continue;  // Cleaning overtook it.
      ASSERT_EQ(ErrorOf(rows), "no error");
      int64_t total = 0;
      for (const Row& row : *rows) total += row.ts;
      EXPECT_EQ(total, 400);
      std::this_thread::sleep_for(milliseconds(50));
    }
  });
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 1; writer <= kWriters; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < kTransfers; ++i) EXPECT_EQ(ErrorOf(Transfer(table, 0, writer)), "no error");
    });
  }
  writers.clear();
  EXPECT_EQ(bank.Read(),
            RowList({{0, "a", 85, "x"}, {1, "b", 105, "x"}, {2, "c", 105, "x"}, {3, "d", 105, "x"}}));
}

}  // namespace
}  // namespace cowl::faults
