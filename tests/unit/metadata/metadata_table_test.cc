#include <fstream>
#include <random>

#include <fmt/format.h>

#include "base/text.h"
#include "metadata/fixture.h"
#include "metadata/keys.h"
#include "metadata/ranges.h"

namespace cowl {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ContainsRegex;
using testing::IsEmpty;
using enum WriteOperation;

constexpr TableType kMor = TableType::kMergeOnRead;

Settings CompactEvery(int commits) {
  return {{"hoodie.metadata.compact.max.delta.commits", std::to_string(commits)}};
}

std::string Slurp(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

void Replace(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// Reads that go by `files`, the record index, a secondary index and statistics.
std::vector<Ids> Answers(Scratch& table, const Settings& settings = {}) {
  std::vector<Ids> answers;
  for (const char* where : {"", "id in (0, 1, 2, 5, 8, 9)", "name = 'b'", "x > 7"}) {
    answers.push_back(table.Read(where, settings));
  }
  return answers;
}

TEST(MetadataKeys, AreJavas) {
  using namespace metadata;  // NOLINT(google-build-using-namespace)
  EXPECT_EQ(ColumnStatsKey("driver", "city=chennai",
                           "036ded81-9ed4-479f-bcea-7145dfa0079b-0_0-986-2792_20251220210108078.parquet"),
            "AjpJ7N1gBZc=qWIoUqdwX74=R0v7g76tSFUukD8HWc7Klw==");
  EXPECT_EQ(PartitionStatsKey("driver", ""), "AjpJ7N1gBZc=FXThHwelITM=");
  EXPECT_EQ(GroupOf("key1", 10'000'000), 3288498);
  EXPECT_EQ(GroupOf("键值", 10'000'000), 1204430);
  EXPECT_EQ(GroupOf("polygenelubricants", 10), 8) << "its hash is the least int";
  EXPECT_EQ(SecondaryKey("a$\\", "k$"), R"(a\$\\$k\$)");
  EXPECT_EQ(RecordKeyOfSecondaryKey(R"(a\$\\$k\$)"), "k$");
}

TEST(Statistics, ThatJavaTookFromAFooterWithoutBoundsSayNothing) {
  using namespace metadata;  // NOLINT(google-build-using-namespace)
  StatsEntry entry{.values = 5, .nulls = 5};
  EXPECT_FALSE(ReadRange(entry, *arrow::utf8(), Origin::kOneGroup).is_known());
  entry = {.min = {WrappedValue::kString, 0, 0, "a"},
           .max = {WrappedValue::kString, 0, 0, "b"},
           .values = 9,
           .nulls = 5};
  EXPECT_TRUE(ReadRange(entry, *arrow::utf8(), Origin::kOneGroup).is_known());
  EXPECT_FALSE(ReadRange(entry, *arrow::utf8(), Origin::kMerged).is_known());
  entry.max.bytes = "\uFFFD";  // Java puts it after "😀", and Spark's filters before.
  EXPECT_FALSE(ReadRange(entry, *arrow::utf8(), Origin::kOneGroup).is_known());
}

class EachVersion : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(MetadataTable, EachVersion, testing::Values(6, 8, 9));

TEST_P(EachVersion, NoDataFolderIsListed) {
  Scratch table({.type = kMor, .version = GetParam()});
  Must(table.Write(RowsOf(0, 8)));
  table.CreateEveryIndex();
  Texts listed;
  table.storage->before = [&](std::string_view call, const std::string& path) {
    if (call == "List" && path.find("/.hoodie") == std::string::npos) listed.push_back(path);
    return Status::OK();
  };
  Must(table.Write(RowsOf(4, 12, "b")));
  Must(table.Write(RowsOf(0, 1), kDelete));
  Must(table.Open().Compact());
  Must(table.Write(RowsOf(8, 10), kOverwrite));
  const auto answers = Answers(table);
  EXPECT_THAT(listed, IsEmpty());
  EXPECT_THAT(answers, ElementsAre(IdsOf(1, 10), Ids{1, 2, 5, 8, 9}, IdsOf(4, 8), IdsOf(8, 10)));
  EXPECT_EQ(table.ReadPlainly(), IdsOf(1, 10));
  EXPECT_EQ(listed.size(), 7) << "without the metadata table, each folder is listed";
  EXPECT_THAT(table.Differences(), IsEmpty());
}

TEST_P(EachVersion, ItStopsGrowing) {
  Scratch table({.type = kMor, .version = GetParam()});
  size_t most = 0;
  for (int commit = 0; commit < 45; ++commit) {
    Must(table.Write(RowsOf(commit % 7, commit % 7 + 2)));
    most = std::max(most, table.Files(".hoodie/metadata/files").size());
  }
  EXPECT_LE(most, 24);
  EXPECT_LE(table.Files(".hoodie/metadata/.hoodie").size(), 120);
  table.CreateEveryIndex();
  Must(table.Write(RowsOf(8, 9)));
  EXPECT_EQ(table.Read(), IdsOf(0, 9));
  EXPECT_THAT(table.Differences(), IsEmpty());
  EXPECT_THAT(table.warnings, IsEmpty());
}

TEST_P(EachVersion, StatisticsChangeNoResult) {
  Scratch table({.type = kMor, .version = GetParam(), .settings = {{"hoodie.parquet.small.file.limit", "0"}}},
                "id bigint, p string, name string, x double, d decimal(10,2), day date, n int");
  Must(table.Open().CreateIndex("column_stats"));
  const std::string stem(5000, 'm');
  const Texts names = {
      "null", R"("")", R"("a")", R"("😀")", R"("\uFFFD")", '"' + stem + R"(a")", '"' + stem + R"(z")"};
  const Texts reals = {"null", "NaN", "-0.0", "1.5", "Inf", "-7"};
  Texts filters = {"name is null",
                   "name is not null",
                   "name = ''",
                   "name > '\uFFFD'",
                   "name < '😀'",
                   "name = '" + stem + "z'",
                   "name < '" + stem + "b'",
                   "x > 100",
                   "x = 0",
                   "x != 1.5",
                   "x is null",
                   "not (x <= 1.5)",
                   "d < -2.5",
                   "d = 1.25",
                   "day > '1970-01-04'",
                   "n > 5 and name = 'a'"};
  std::mt19937 random(GetParam());
  for (int round = 0; round < 14; ++round) {
    const bool evolved = round >= 8;
    if (round == 8) {
      table.schema = Must(ParseSchema(
          "id bigint, p string, name string, x double, d decimal(10,2), day date, n bigint, late int"));
      filters.insert(filters.end(), {"late is null", "late = 9", "late is not null"});
    }
    Texts rows;
    for (int i = 0; i < 3; ++i) {
      const auto id = random() % 16;
      rows.push_back(fmt::format(R"([{}, "p{}", {}, {}, "{}.25", {}, {}{}])", id, id % 4,
                                 names[random() % names.size()], reals[random() % reals.size()],
                                 static_cast<int>(random() % 9) - 4, random() % 6, round,
                                 evolved ? fmt::format(", {}", round) : ""));
    }
    Must(table.Write("[" + Join(rows, ",") + "]", round % 5 == 4 ? kDelete : kUpsert));
    if (round % 3 != 1) continue;
    for (const auto& where : filters) {
      EXPECT_EQ(table.Read(where), table.ReadPlainly(where)) << where.substr(0, 40) << " in round " << round;
    }
    EXPECT_THAT(table.Differences(), IsEmpty());
  }
  EXPECT_GT(table.explain->count("files skipped by column_stats"), 50);
  EXPECT_EQ(table.explain->count("partitions skipped by partition_stats") > 0, GetParam() >= 8);
}

/// The table has every index, and its next write compacts them and removes old files.
Scratch Busy(int version) {
  Scratch table({.type = kMor, .version = version, .index = "record", .settings = CompactEvery(2)});
  Must(table.Write(RowsOf(0, 6)));
  table.CreateEveryIndex();
  Must(table.Write(RowsOf(1, 2, "b")));
  Must(table.Write(RowsOf(2, 3), kDelete));
  return table;
}

/// Fails the Nth call that changes storage and every one after it, as a crash would, for each N in turn.
void CrashAtEachStep(const Scratch& start, const std::function<Status(Scratch&)>& action,
                     const std::function<void(Scratch&, bool)>& check) {
  for (int step = 0, left = -1; left < 0; ++step) {
    SCOPED_TRACE(step);
    Scratch table(start);
    left = step;
    table.storage->before = [&](std::string_view call, const std::string&) {
      const bool changes = call == "Create" || call.starts_with("Put") || call.starts_with("Delete");
      return !changes || --left >= 0 ? Status::OK() : Status::IOError("crash");
    };
    const bool done = action(table).ok();
    table.storage->before = nullptr;
    table.warnings.clear();
    check(table, done);
    EXPECT_THAT(table.Differences(), IsEmpty());
    EXPECT_THAT(table.warnings, IsEmpty());
  }
}

TEST_P(EachVersion, AFailedCommitLeavesNoTrace) {
  Scratch start = Busy(GetParam());
  const auto before = Answers(start);
  const auto write = [](Scratch& table) { return table.Write(RowsOf(5, 9, "b")).status(); };
  CrashAtEachStep(start, write, [&](Scratch& table, bool done) {
    const std::vector<Ids> after = {{0, 1, 3, 4, 5, 6, 7, 8}, {0, 1, 5, 8}, {1, 5, 6, 7, 8}, {8}};
    EXPECT_EQ(Answers(table), done ? after : before);
    EXPECT_EQ(Must(table.Write(RowsOf(8, 10))).inserted, done ? 1 : 2);
  });
}

TEST(MetadataTable, TheNextWriteFinishesARebuild) {
  Scratch start = Busy(9);
  const auto before = Answers(start);
  const auto rebuild = [](Scratch& table) { return table.Open().CreateIndex("files"); };
  CrashAtEachStep(start, rebuild, [&](Scratch& table, bool) {
    EXPECT_EQ(Answers(table), before);
    EXPECT_EQ(Must(table.Write(RowsOf(5, 7))).inserted, 1);
    EXPECT_EQ(Must(table.Open().ListIndexes()).size(), 6);
  });
}

TEST_P(EachVersion, DamageGivesNoWrongRow) {
  Scratch table = Busy(GetParam());
  const auto right = Answers(table);
  size_t noticed = 0;
  for (const auto& file : table.Files(".hoodie")) {
    if (file.find("/metadata/") == std::string::npos && !file.ends_with("index.json")) continue;
    const std::string bytes = Slurp(table.path / file);
    std::string flipped = bytes;
    for (size_t i = bytes.size() / 5; i < bytes.size(); i += 97) flipped[i] ^= 4;
    for (const auto& damaged :
         std::vector<std::optional<std::string>>{{}, "", bytes.substr(0, bytes.size() / 2), flipped}) {
      if (damaged == bytes) continue;
      fs::remove(table.path / file);
      if (damaged) Replace(table.path / file, *damaged);
      table.warnings.clear();
      EXPECT_EQ(Answers(table), right) << file << " with " << damaged.value_or("").size() << " bytes";
      noticed += table.warnings.empty() ? 0 : 1;
    }
    Replace(table.path / file, bytes);
  }
  EXPECT_GT(noticed, 20);
}

TEST_P(EachVersion, AWriteRebuildsWhatIsLost) {
  const Scratch start = Busy(GetParam());
  for (const char* folder : {"", "files", "record_index", ".hoodie"}) {
    Scratch table(start);
    fs::remove_all(table.path / ".hoodie/metadata" / folder);
    EXPECT_EQ(table.Read("id = 4"), Ids{4});
    EXPECT_THAT(table.warnings, Contains(HasSubstr("cowl index TABLE create files")));
    EXPECT_EQ(Must(table.Write(RowsOf(4, 7))).inserted, 1);
    EXPECT_THAT(table.Differences(), IsEmpty()) << folder;
  }
}

TEST_P(EachVersion, ACommitThatSkippedItIsNoticed) {
  Scratch table = Busy(GetParam());
  const Scratch earlier(table);
  Must(table.Write(RowsOf(8, 9)));
  fs::remove_all(table.path / ".hoodie/metadata");
  fs::rename(earlier.path / ".hoodie/metadata", table.path / ".hoodie/metadata");
  EXPECT_EQ(table.Read("x > 7"), Ids{8});
  EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("lacks the commit")));
}

TEST_P(EachVersion, AWriteThatOthersOvertakeIsIndexed) {
  Scratch table({.type = kMor, .version = GetParam(), .settings = CompactEvery(1)});
  Must(table.Write(RowsOf(0, 6)));
  bool overtaken = false;
  table.storage->before = [&](std::string_view call, const std::string&) {
    if (call != "Sync" || std::exchange(overtaken, true)) return Status::OK();
    table.storage = std::make_shared<WatchedStorage>();
    for (int id = 12; id < 15; ++id) Must(table.Write(RowsOf(id, id + 1)));
    table.CreateEveryIndex();
    return table.Write(RowsOf(15, 16)).status();
  };
  Must(table.Write(RowsOf(5, 12, "b")));
  EXPECT_THAT(Answers(table), ElementsAre(IdsOf(0, 16), Ids{0, 1, 2, 5, 8, 9}, IdsOf(5, 12), IdsOf(8, 16)));
  EXPECT_THAT(table.Differences(), IsEmpty());
  EXPECT_THAT(table.warnings, IsEmpty());
}

TEST(MetadataTable, VerifyNamesWhatDiffers) {
  Scratch table({.type = kMor});
  Must(table.Write(RowsOf(0, 4)));
  table.CreateEveryIndex();
  const fs::path properties = table.path / ".hoodie/hoodie.properties";
  const std::string with_indexes = Slurp(properties);
  Replace(properties, with_indexes + "\nhoodie.table.metadata.partitions=files\n");
  Settings off;
  for (const char* name : {"index.column.stats", "index.bloom.filter", "record.index"}) {
    off[fmt::format("hoodie.metadata.{}.enable", name)] = "false";
  }
  Must(table.Write(R"([[1, "p0", "b", 1], [9, "p0", "a", 9]])", kUpsert, off));
  Must(table.Write(RowsOf(2, 3), kDelete, off));
  Replace(properties, with_indexes);
  const std::string base = Must(table.Open().Files()).front().base.name;
  fs::copy(table.path / "p=p0" / base, table.path / "p=p0" / ("stray" + base));
  const Texts differences = table.Differences();
  for (const char* expected : {"files: p=p0/stray.* is not listed", "column_stats: p=p0/.* has no statistics",
                               "partition_stats: id in 'p=p0' runs from '0' to '9' .* says from '0' to '3'",
                               "bloom_filters: .* is missing", "record_index: the key '9' is in .* lacks it",
                               "by_name: the row '1' has the value 'b', and the index lacks it"}) {
    EXPECT_THAT(differences, Contains(ContainsRegex(expected)));
  }
}

TEST(RecordIndex, FindsEveryRowOfARepeatedKey) {
  for (const bool per_partition : {false, true}) {
    Scratch table({.settings = {{"hoodie.parquet.small.file.limit", "0"}}});
    Must(table.Write(R"([[1, "p", "a", 0], [1, "q", "a", 0], [2, "p", "a", 0]])"));
    Must(table.Open().CreateIndex("record_index", {.per_partition = per_partition}));
    Must(table.Open().CreateIndex("by_name", {.columns = {"name"}}));
    Must(table.Write(R"([[2, "p", "a", 0], [3, "r", "c", 0]])", kInsert));
    EXPECT_EQ(table.Read("id in (1, 2, 3)"), (Ids{1, 1, 2, 2, 3}));
    Must(table.Write(R"([[1, "q", "a", 0]])", kDelete));
    EXPECT_EQ(table.Read("name = 'a'"), (Ids{1, 2, 2}));
    Must(table.Write(R"([[2, "p", "a", 0]])", kDelete));
    EXPECT_EQ(table.Read("id in (1, 2, 3)"), (Ids{1, 3}));
    EXPECT_GT(table.explain->count("keys looked up in record index"), 0);
    EXPECT_EQ(Must(table.Open().VerifyIndexes())[1].differences, 0);
  }
}

TEST(RecordIndex, IsBuiltInLittleMemoryAndReadInPart) {
  Scratch table({.type = kMor});
  Texts rows;
  for (int id = 0; id < 60'000; ++id) rows.push_back(fmt::format(R"([{}, "p{}", "a", 0])", id, id % 3));
  Must(table.Write("[" + Join(rows, ",") + "]"));
  table.options.memory_limit = 1 << 20;
  Must(table.Open().CreateIndex("record_index"));
  EXPECT_GT(table.explain->count("bytes spilled"), 60'000);
  EXPECT_EQ(Must(table.Open().VerifyIndexes())[1].entries, 60'000);
  EXPECT_THAT(table.Differences(), IsEmpty());

  // A look-up that read whole files would meet this damage.
  for (const auto& file : table.Files(".hoodie/metadata/record_index")) {
    std::string bytes = Slurp(table.path / file);
    if (file.ends_with(".hfile")) Replace(table.path / file, bytes.replace(bytes.size() / 3, 4, "oops"));
  }
  EXPECT_EQ(table.Read("id in (1, 9999)"), (Ids{1, 9999}));
  EXPECT_THAT(table.warnings, IsEmpty());
  EXPECT_THAT(table.Differences(), ElementsAre(HasSubstr("checksum")));
}

}  // namespace
}  // namespace cowl
