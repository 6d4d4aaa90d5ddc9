#include "ingest/delete_files.h"

#include <vector>

#include <gtest/gtest.h>

#include "support/memory_storage.h"

namespace cowl::ingest {
namespace {

TEST(DeleteFiles, LargeListsAreJoinedWithinTheMemoryLimitAndLoseNothing) {
  constexpr int64_t kListBytes = 2 << 20;
  constexpr int kLists = 30;
  const auto storage = std::make_shared<MemoryStorage>();
  DeleteFiles files(*storage, "/deletes");
  for (char round = 1; round <= kLists; ++round) {
    ASSERT_TRUE(files.Add(std::string(kListBytes, round), round, /*memory_limit=*/256 << 20).ok());
    const std::vector<FileEntry> listed = storage->List("/deletes").ValueOrDie();
    EXPECT_LE(std::ssize(listed), 12);
    for (const FileEntry& file : listed) EXPECT_LE(file.size, (32 << 20) + kListBytes);
  }
  std::vector<int64_t> counts(kLists);
  ASSERT_TRUE(
      files.Visit(0, [&](std::string_view digest, int64_t) { ++counts.at(digest.front() - 1); }).ok());
  EXPECT_EQ(counts, std::vector<int64_t>(kLists, kListBytes / 16));
}

}  // namespace
}  // namespace cowl::ingest
