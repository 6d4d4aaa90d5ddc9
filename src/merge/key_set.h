#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/hash/hash.h>
#include <arrow/array/array_binary.h>

namespace cowl {

/// Distinct record keys, numbered in order of first appearance. It does not own their bytes, which are often
/// far apart, so it keeps enough of each hash to look at them only for a match.
class KeySet {
 public:
  void Reserve(size_t count) {
    keys_.reserve(count);
    if (2 * count > slots_.size()) Resize(std::bit_ceil(2 * count));
  }
  /// The key's number, new or not.
  int64_t Add(std::string_view key) {
    if (2 * keys_.size() >= slots_.size()) Resize(std::max(kLeastSlots, 2 * slots_.size()));
    const uint32_t hash = HashOf(key);
    Slot& slot = slots_[PlaceOf(key, hash)];
    if (slot.ordinal == 0) {
      keys_.push_back(key);
      slot = {hash, static_cast<uint32_t>(keys_.size())};
    }
    return int64_t{slot.ordinal} - 1;
  }
  /// The numbers of the keys in these rows. It fetches ahead, as each row of a large batch misses the cache.
  std::vector<int64_t> Add(const arrow::StringArray& keys, std::span<const int64_t> rows) {
    constexpr size_t kAhead = 12;
    Reserve(keys_.size() + rows.size());
    std::vector<int64_t> numbers(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i + (2 * kAhead) < rows.size()) {
        __builtin_prefetch(keys.raw_value_offsets() + rows[i + (2 * kAhead)]);
        const std::string_view coming = keys.GetView(rows[i + kAhead]);
        __builtin_prefetch(coming.data());
        __builtin_prefetch(coming.data() + coming.size());
      }
      numbers[i] = Add(keys.GetView(rows[i]));
    }
    return numbers;
  }
  /// -1 if it is absent.
  int64_t Find(std::string_view key) const {
    return keys_.empty() ? -1 : int64_t{slots_[PlaceOf(key, HashOf(key))].ordinal} - 1;
  }

  int64_t size() const { return std::ssize(keys_); }
  const std::vector<std::string_view>& keys() const { return keys_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t ordinal = 0;  ///< The key's number plus one, or 0 if the slot is free.
  };

  static constexpr size_t kLeastSlots = 16;
  /// A small table is kept sparse, since most look-ups in it miss and a taken slot is a mispredicted branch.
  static constexpr size_t kMostSparseSlots = 32768;

  static uint32_t HashOf(std::string_view key) { return static_cast<uint32_t>(absl::HashOf(key)); }

  size_t PlaceOf(std::string_view key, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    for (size_t place = hash & mask;; place = (place + 1) & mask) {
      const Slot slot = slots_[place];
      if (slot.ordinal == 0 || (slot.hash == hash && keys_[slot.ordinal - 1] == key)) return place;
    }
  }

  void Resize(size_t count) {
    count = std::max(count, std::min(8 * count, kMostSparseSlots));
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (slot.ordinal == 0) continue;
      size_t place = slot.hash & (count - 1);
      while (slots_[place].ordinal != 0) place = (place + 1) & (count - 1);
      slots_[place] = slot;
    }
  }

  std::vector<Slot> slots_;  ///< A power of two, at most half of them taken.
  std::vector<std::string_view> keys_;
};

}  // namespace cowl
