// Writers, readers and services on one table, interleaved at their storage calls and beset by faults, against
// a map that each commit updates at the moment it lands. A run follows from its seed: COWL_TEST_SEED is the
// first, COWL_TEST_RUNS says how many, and COWL_TEST_TRACE=1 prints each step.

#include <algorithm>
#include <iostream>
#include <map>

#include <fmt/format.h>

#include "base/random.h"
#include "faults/operations.h"
#include "faults/process.h"
#include "faults/scheduler.h"
#include "timeline/commit_metadata.h"
#include "timeline/instant.h"

namespace cowl::faults {
namespace {

using Model = std::map<int64_t, Row>;

// Keys. Accounts change by transfers alone. Anyone upserts a shared key. Each writer has keys of its own,
// which it also deletes. The partition "o" is only ever overwritten.
constexpr int64_t kAccounts = 4;
constexpr int64_t kFirstShared = 10;
constexpr int64_t kFirstOwn = 100;
constexpr int64_t kFirstFresh = 1000;

constexpr size_t kWriters = 3;
constexpr size_t kReader = kWriters;
constexpr size_t kActors = kWriters + 2;
constexpr int kRounds = 2;
constexpr int kActsInRound = 4;

std::string PartitionOf(uint64_t number) { return {static_cast<char>('a' + (number % 3))}; }

RowList RowsOf(const Model& model) {
  RowList rows;
  for (const auto& [id, row] : model) rows.push_back(row);
  return rows;
}

class Simulation {
 public:
  Simulation(const Layout& layout, uint64_t seed)
      : layout_(layout),
        site_(fmt::format("simulation-{}-{}", layout.name, seed)),
        random_(seed),
        scheduler_(seed),
        // Some runs have races alone.
        calls_per_fault_(seed % 4 == 0 ? 0 : 150 << (random_() % 3)) {}

  /// Returns a digest of all that happened.
  size_t Run() {
    SeedThread(random_());
    for (int64_t id = 0; id < kAccounts; ++id) model_[id] = {id, PartitionOf(id), 100, "account"};
    Must(Must(site_.Create(layout_, site_.Options())).Write(AsInput(RowsOf(model_))));
    versions_.push_back(RowsOf(model_));
    for (int round = 0; round < kRounds && !testing::Test::HasFailure(); ++round) {
      scheduler_.Run(kActors, [&](size_t actor) {
        SeedThread(random_());
        for (int act = 0; act < kActsInRound && !power_is_out_; ++act) Perform(actor);
      });
      if (std::exchange(power_is_out_, false)) site_.memory->CutPower(&random_);
      EXPECT_EQ(Must(Drain(Must(Table::Open(site_.path, site_.Options(site_.storage))).Scan())),
                versions_.back());
    }
    const Row probe = {kFirstFresh - 1, "z", 1, "probe"};
    model_[probe.id] = probe;
    site_.ExpectRecovery(probe);
    EXPECT_EQ(site_.Read(), RowsOf(model_));
    return digest_;
  }

  size_t commits() const { return versions_.size() - 1; }

 private:
  /// One call of the API, in a process of its own.
  struct Act {
    size_t actor = 0;
    std::function<void(Model&)> effect;  ///< Of a write, until its commit lands.
    bool landed = false;
    bool troubled = false;  ///< Whether it has met a fault.
    bool paused = false;
    std::vector<std::string> holdings;
  };

  void Note(size_t actor, const std::string& text) {
    digest_ = (digest_ * 31) + std::hash<std::string>()(text) + actor;
    if (traces_) std::cout << actor << ": " << text << '\n';
  }

  Fault Decide(Act& act, const ForwardingStorage::Call& call) {
    // A scan reads ahead on a thread of its own, so only its opening of files comes in a fixed order.
    if (call.name == "Read") return Fault::kNone;
    scheduler_.Step();
    Fault fault = Fault::kNone;
    if (random_() % 300 == 0) scheduler_.Stall(random_() % 1500);
    if (calls_per_fault_ > 0 && !act.paused && random_() % calls_per_fault_ == 0) {
      const uint64_t kind = random_() % 16;
      fault = kind < 4 ? Fault::kFailBefore : kind < 8 ? Fault::kFailAfter : Fault::kDie;
      power_is_out_ = power_is_out_ || (kind == 8 && site_.memory);
      if (kind >= 12 && site_.memory && !act.troubled) {
        fault = Fault::kNone;
        Pause(act);
      }
      act.troubled = true;
    }
    if (power_is_out_ && !act.paused) fault = Fault::kDie;
    act.troubled = act.troubled || power_is_out_;
    Note(act.actor,
         fmt::format("{} {}{}", call.name, call.paths.front(),
                     fault == Fault::kNone ? "" : fmt::format(" FAULT {}", static_cast<int>(fault))));
    return fault;
  }

  /// For so long that its lock and heartbeats run out. The call that it was making goes through afterwards.
  void Pause(Act& act) {
    Note(act.actor, "PAUSED");
    act.paused = true;
    for (const auto& path : act.holdings) {
      if (holders_[path] == &act) site_.memory->Expire(path);
    }
    scheduler_.Stall(random_() % 1500);
  }

  void Land(Act& act, const std::string& path, std::string_view body) {
    const auto instant = ParseInstantFileName(path.substr(path.rfind('/') + 1));
    if (!instant || !instant->is_write() || !instant->completed() || path.find("/metadata/") != path.npos)
      return;
    const std::string operation = Must(CommitMetadata::Parse(body)).operation;
    if (operation == "COMPACT" || operation == "CLUSTER") return;
    ASSERT_TRUE(act.effect && !act.landed) << "an unexpected commit " << path;
    act.effect(model_);
    act.landed = true;
    versions_.push_back(RowsOf(model_));
  }

  void Perform(size_t actor) {
    Act act{.actor = actor};
    const auto process =
        std::make_shared<Process>(site_, [&](const auto& call) { return Decide(act, call); });
    process->on_wait = [&] { scheduler_.Stall(20); };
    process->on_commit = [&](const std::string& path, std::string_view body) { Land(act, path, body); };
    process->on_hold = [&](const std::string& path) { holders_[act.holdings.emplace_back(path)] = &act; };
    OpenOptions options = site_.Options(process);
    options.settings["hoodie.write.lock.wait_time_ms"] = "100000000";
    options.on_warning = [&](std::string_view text) { Note(actor, "warning: " + std::string(text)); };

    const auto table = Table::Open(site_.path, options);
    Status status = table.status();
    if (status.ok())
      status = actor < kWriters ? Write(*table, act) : actor == kReader ? Read(*table) : Serve(*table);
    Note(actor, "ended: " + status.ToString());
    for (auto& [path, holder] : holders_) holder = holder == &act ? nullptr : holder;
    if (status.ok() || process->dead()) return;
    EXPECT_TRUE(!act.landed || Is(status, ErrorKind::kOutcomeUnknown)) << status.ToString();
    // A service may lose a race, and a reader may be overtaken by cleaning.
    const bool lost = Is(status, ErrorKind::kConflict) && actor > kReader;
    const bool overtaken = actor == kReader && Is(status, ErrorKind::kNotFound) &&
                           status.message().find("overtaken") != std::string::npos;
    EXPECT_TRUE(act.troubled || lost || overtaken) << "actor " << actor << ": " << status.ToString();
  }

  Status Write(const Table& table, Act& act) {
    const uint64_t kind = random_() % 10;
    Note(act.actor, fmt::format("write of kind {}", kind));
    const auto result = kind < 3   ? Pay(table, act)
                        : kind < 8 ? Upsert(table, act)
                                   : Load(table, act, /*overwrites=*/kind == 9);
    ARROW_RETURN_NOT_OK(result);
    EXPECT_EQ(act.landed, !result->instant.empty());
    if (!act.landed) {
      Model same = model_;
      act.effect(same);
      EXPECT_EQ(RowsOf(same), versions_.back()) << "a write that committed nothing should have";
    }
    return Status::OK();
  }

  Result<WriteResult> Pay(const Table& table, Act& act) {
    const auto from = static_cast<int64_t>(random_() % kAccounts);
    const auto to = static_cast<int64_t>((from + 1 + (random_() % (kAccounts - 1))) % kAccounts);
    act.effect = [=](Model& model) {
      --model[from].ts;
      ++model[to].ts;
    };
    return Transfer(table, from, to);
  }

  Result<WriteResult> Upsert(const Table& table, Act& act) {
    const int64_t ts = ++clock_;
    const auto draw = [&](int64_t first, uint64_t count) {
      const int64_t id = first + static_cast<int64_t>(random_() % count);
      return Row{id, PartitionOf(layout_.keys_move ? random_() : id), ts, fmt::format("at {}", ts)};
    };
    const RowList rows = {draw(kFirstShared, 3), draw(kFirstShared + 3, 3),
                          draw(kFirstOwn + (10 * static_cast<int64_t>(act.actor)), 2)};
    const bool deletes = model_.contains(rows.back().id) && random_() % 2 == 0;
    act.effect = [=](Model& model) {
      for (const Row& row : rows) {
        if (model[row.id].ts <= row.ts) model[row.id] = row;
      }
      if (deletes) model.erase(rows.back().id);
    };
    return table.Write(AsInput(rows, deletes ? std::vector<size_t>{2} : std::vector<size_t>{}));
  }

  Result<WriteResult> Load(const Table& table, Act& act, bool overwrites) {
    const Row row = {kFirstFresh + ++clock_, overwrites ? "o" : "a", 1, "loaded"};
    act.effect = [=](Model& model) {
      std::erase_if(model, [&](const auto& entry) { return overwrites && entry.second.p == row.p; });
      model[row.id] = row;
    };
    return table.Write(AsInput({row}),
                       {.operation = overwrites ? WriteOperation::kOverwrite : WriteOperation::kBulkInsert});
  }

  /// A reader sees the table as it was at some moment of the read.
  Status Read(const Table& table) {
    scheduler_.Stall(random_() % 400);
    const auto first = std::ssize(versions_) - 1;
    const bool filtered = random_() % 2 == 0;
    ARROW_ASSIGN_OR_RAISE(const RowList rows, Drain(table.Scan({.where = filtered ? "ts >= -1000" : ""})));
    EXPECT_THAT(std::vector(versions_.begin() + first, versions_.end()), testing::Contains(rows));
    return Status::OK();
  }

  Status Serve(const Table& table) {
    scheduler_.Stall(random_() % 300);
    const bool may_cluster = layout_.create.index != "bucket";
    const std::vector<std::pair<const char*, std::function<Status()>>> services = {
        {"compact", [&] { return table.Compact().status(); }},
        {"plan a compaction", [&] { return table.Compact({.run = false}).status(); }},
        {"cluster", [&] { return may_cluster ? table.Cluster().status() : Status::OK(); }},
        {"plan a clustering",
         [&] { return may_cluster ? table.Cluster({.run = false}).status() : Status::OK(); }},
        {"clean", [&] { return table.Clean({.retain_commits = 1}).status(); }},
        {"archive", [&] { return table.Archive({.min_commits = 2, .max_commits = 2}).status(); }},
        {"maintain", [&] { return table.Maintain().status(); }},
        {"index", [&] { return table.CreateIndex(random_() % 2 == 0 ? "bloom_filters" : "files"); }},
    };
    const auto& [name, run] = services[random_() % services.size()];
    Note(kActors - 1, name);
    return run();
  }

  const Layout& layout_;
  Site site_;
  // Only the actor whose turn it is touches any of these.
  std::mt19937_64 random_;
  Scheduler scheduler_;
  uint64_t calls_per_fault_;
  Model model_;
  std::vector<RowList> versions_;
  std::map<std::string, const Act*> holders_;
  int64_t clock_ = 0;
  bool power_is_out_ = false;
  size_t digest_ = 0;
  bool traces_ = Knob("COWL_TEST_TRACE", 0) != 0;
};

class SimulationTest : public testing::TestWithParam<Layout> {};

TEST_P(SimulationTest, KeepsToTheModel) {
  const int64_t first = Knob("COWL_TEST_SEED", 1);
  size_t commits = 0;
  for (int64_t seed = first; seed < first + Knob("COWL_TEST_RUNS", 2) && !HasFailure(); ++seed) {
    Simulation simulation(GetParam(), seed);
    try {
      simulation.Run();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    commits += simulation.commits();
    EXPECT_FALSE(HasFailure()) << "replay with COWL_TEST_SEED=" << seed << " COWL_TEST_RUNS=1";
  }
  EXPECT_GT(commits, 0);
}

INSTANTIATE_TEST_SUITE_P(Faults, SimulationTest, testing::ValuesIn(Layouts()),
                         [](const auto& test) { return test.param.name; });

TEST(SimulationReplayTest, ASeedFixesEveryStep) {
  if (!Site("probe").memory) GTEST_SKIP() << "real storage has a real clock";
  const Layout& layout = Layouts()[1];
  const size_t digest = Simulation(layout, 7).Run();
  EXPECT_EQ(Simulation(layout, 7).Run(), digest);
  EXPECT_NE(Simulation(layout, 9).Run(), digest);
}

}  // namespace
}  // namespace cowl::faults
