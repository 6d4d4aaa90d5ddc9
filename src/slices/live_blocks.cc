#include "slices/live_blocks.h"

#include <algorithm>
#include <map>
#include <set>

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "format/byte_io.h"
#include "storage/latency.h"

namespace cowl {
namespace {

using Sees = std::function<bool(std::string_view)>;

/// A log up to this size is read in one call, which also spares a descriptor for each of a long run of them.
constexpr int64_t kSmallLogBytes = 1 << 20;

Result<std::vector<LogBlock>> ReadLog(const Context& context, const FileSlice& slice, const DataFile& log) {
  const std::string path = context.Path(slice.PathOf(log));
  auto opened = context.storage().Open(path);
  if (Is(opened.status(), ErrorKind::kNotFound))
    return Corrupt(path, " is missing, although a commit wrote it");
  ARROW_ASSIGN_OR_RAISE(auto file, std::move(opened));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  if (size < log.size) return Corrupt(path, " is cut short at offset ", size, " of ", log.size);
  if (size <= kSmallLogBytes) {
    ARROW_ASSIGN_OR_RAISE(auto bytes, At(path, file->ReadAt(0, size)));
    file = std::make_shared<arrow::io::BufferReader>(std::move(bytes));
  }
  context.Count("log files read");
  return ReadLogBlocks(file, path);
}

/// A writer that fails leaves the start of a block, or zeros after a power cut. It never leaves anything
/// else.
Result<bool> CouldBeTorn(const LogBlock& block) {
  constexpr std::string_view kMagic = "#HUDI#";
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, block.file->ReadAt(block.offset, kMagic.size()));
  const auto start = std::string_view(*bytes);
  return kMagic.starts_with(start.substr(0, start.find_last_not_of('\0') + 1));
}

/// Whether bytes that could be torn do stop short of their block's end. A whole block gone bad does not.
Result<bool> StopsShort(const LogBlock& block) {
  constexpr int64_t kSizeOffset = 6;
  constexpr int64_t kPrefixSize = 14;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr content, block.ReadContent());
  const std::string_view bytes(*content);
  const int64_t size = std::ssize(bytes);
  const auto number_at = [&](int64_t offset) {
    return ByteReader(bytes.substr(offset)).BigEndian<int64_t>();
  };
  return size < kPrefixSize ||
         (number_at(kSizeOffset) > size - kPrefixSize && number_at(size - 8) != size - 8);
}

/// From version 8 a log has one writer, which committed. Before, failed writes leave torn blocks behind, so
/// damage counts only if it hit a committed one.
Status CheckDamage(const DataFile& log, const std::string& path, const std::vector<LogBlock>& blocks,
                   bool modern, const Sees& sees, const std::set<std::string, std::less<>>& undone) {
  for (const auto& block : blocks) {
    if (block.type != BlockType::kCorrupt) continue;
    const std::string_view instant = block.Get(BlockKey::kInstant);
    ARROW_ASSIGN_OR_RAISE(const bool torn, CouldBeTorn(block));
    if (!modern && instant.empty() && torn) {
      ARROW_ASSIGN_OR_RAISE(const bool is_unfinished, StopsShort(block));
      if (is_unfinished) continue;
    }
    if (modern || (instant.empty() ? !log.writers.empty() || (block.offset == 0 && !torn)
                                   : sees(instant) && !undone.contains(instant))) {
      // A task that Spark tried again wrote the block once more, further on in the same file.
      const bool rewritten =
          !modern && !instant.empty() && std::ranges::any_of(blocks, [&](const LogBlock& later) {
            return later.offset > block.offset && later.type != BlockType::kCorrupt &&
                   later.type != BlockType::kDelete && later.Get(BlockKey::kInstant) == instant;
          });
      if (!rewritten) return Corrupt(block.Place(), ": a committed log block is damaged or cut short");
    }
  }
  for (const auto& writer : log.writers) {
    if (std::ranges::none_of(blocks,
                             [&](const LogBlock& b) { return b.Get(BlockKey::kInstant) == writer; })) {
      return Corrupt(path, " lacks the blocks that commit ", writer, " wrote");
    }
  }
  return Status::OK();
}

/// The blocks of each instant, with the instants in order of first appearance.
class BlocksByInstant {
 public:
  void Add(LogBlock block) {
    const std::string instant(block.Get(BlockKey::kInstant));
    auto& blocks = blocks_[instant];
    if (blocks.empty()) order_.push_back(instant);
    blocks.push_back(std::move(block));
  }

  void Remove(std::string_view instant) {
    blocks_.erase(std::string(instant));
    std::erase(order_, instant);
  }

  /// The blocks of a log compaction take the place of the last instant that they replace.
  void ApplyLogCompactions() {
    for (const auto& instant : std::vector(order_)) {
      const auto blocks = blocks_.find(instant);
      if (blocks == blocks_.end()) continue;
      auto replaced = SplitList(blocks->second.front().Get(BlockKey::kCompactedInstants));
      std::erase(replaced, instant);
      const auto last =
          std::ranges::find_first_of(order_.rbegin(), order_.rend(), replaced.begin(), replaced.end());
      if (last == order_.rend()) continue;
      const auto place = std::ranges::find(replaced, *last);
      std::erase(order_, instant);
      order_.insert(std::ranges::find(order_, *place), instant);
      for (const auto& old : replaced) Remove(old);
    }
  }

  std::vector<LogBlock> Flatten() && {
    std::vector<LogBlock> all;
    for (const auto& instant : order_) std::ranges::move(blocks_[instant], std::back_inserter(all));
    return all;
  }

 private:
  std::vector<std::string> order_;
  std::map<std::string, std::vector<LogBlock>> blocks_;
};

}  // namespace

Result<std::vector<LogBlock>> ReadLiveBlocks(const Context& context, const FileSlice& slice, bool modern,
                                             const Sees& sees) {
  std::vector<std::vector<LogBlock>> files(slice.logs.size());
  ARROW_RETURN_NOT_OK(ParallelFor(ReadsAtOnce(context), files.size(), [&](size_t i) {
    return ReadLog(context, slice, slice.logs[i]).Value(&files[i]);
  }));
  std::set<std::string, std::less<>> undone;
  for (const auto& blocks : files) {
    for (const auto& block : blocks) {
      if (block.type == BlockType::kCommand) undone.emplace(block.Get(BlockKey::kTargetInstant));
    }
  }
  BlocksByInstant live;
  for (size_t i = 0; i < files.size(); ++i) {
    const DataFile& log = slice.logs[i];
    ARROW_RETURN_NOT_OK(CheckDamage(log, context.Path(slice.PathOf(log)), files[i], modern, sees, undone));
    for (auto& block : files[i]) {
      if (block.type == BlockType::kCorrupt) continue;
      if (block.type == BlockType::kChangeData)
        return Corrupt(block.Place(), ": a log of rows holds change data");
      if (block.type == BlockType::kCommand) {
        live.Remove(block.Get(BlockKey::kTargetInstant));
        continue;
      }
      const std::string_view instant = block.Get(BlockKey::kInstant);
      if (!IsDigits(instant)) {
        return Corrupt(block.Place(), ": the log block's header names no instant");
      }
      if (sees(instant)) {
        live.Add(std::move(block));
      } else if (modern && instant != log.instant && slice.base && slice.base->instant != log.instant) {
        // Only a log from before an upgrade, which is named after its base file, holds other instants.
        return Corrupt(block.Place(), ": the log block's header names the wrong instant");
      }
    }
  }
  live.ApplyLogCompactions();
  return std::move(live).Flatten();
}

}  // namespace cowl
