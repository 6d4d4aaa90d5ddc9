#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/buffer_builder.h>
#include <arrow/util/bit_util.h>

#include "base/scratch.h"
#include "base/short_copy.h"

// The two kinds of values that a FlatDecoder gathers. Each takes a dictionary and pages of values that are
// not null, and says whether they were well formed. Finish spreads them among the nulls, if `validity` says
// that there are any, and gives an array's buffers. They throw if memory runs out.

namespace cowl {

template <typename T>
class FixedValues {
 public:
  /// `width` is that in the file, which for a decimal is less than T's.
  explicit FixedValues(size_t width) : width_(width) {}

  void Begin(int64_t expected) { NeedMemory(out_.Reserve(expected * kSize)); }

  bool SetDictionary(std::string_view plain, int64_t count) {
    if (plain.size() / width_ < static_cast<size_t>(count)) return false;
    dictionary_.resize(count);
    Convert(plain, count, dictionary_.data());
    return true;
  }
  size_t dictionary_size() const { return dictionary_.size(); }

  bool AddPlain(std::string_view plain, int64_t count) {
    if (plain.size() / width_ < static_cast<size_t>(count)) return false;
    Convert(plain, count, Extend(count));
    return true;
  }

  bool AddPicked(std::string_view plain, int64_t count, std::span<const uint32_t> picks) {
    if (plain.size() / width_ < static_cast<size_t>(count)) return false;
    T* out = Extend(std::ssize(picks));
    for (const uint32_t pick : picks) Convert(plain.substr(pick * width_), 1, out++);
    return true;
  }

  bool AddIndexed(std::span<const uint32_t> indexes) {
    const T* const entries = dictionary_.data();
    T* out = Extend(std::ssize(indexes));
#pragma GCC unroll 4
    for (const uint32_t index : indexes) *out++ = entries[index];
    return true;
  }

  arrow::BufferVector Finish(const uint8_t* validity, int64_t length) {
    int64_t dense = out_.length() / kSize;
    Extend(length - dense);
    T* const values = out_.mutable_data_as<T>();
    for (int64_t row = length - 1; row >= dense; --row) {
      const bool is_valid = arrow::bit_util::GetBit(validity, row);
      dense -= static_cast<int64_t>(is_valid);
      const std::array<T, 2> choice = {T{}, values[dense]};
      values[row] = choice[static_cast<size_t>(is_valid)];
    }
    return {nullptr, TakeBuffer(out_)};
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  T* Extend(int64_t count) {
    NeedMemory(out_.Reserve(count * kSize));
    T* end = out_.mutable_data_as<T>() + (out_.length() / kSize);
    out_.UnsafeAdvance(count * kSize);
    return end;
  }

  void Convert(std::string_view plain, int64_t count, T* out) const {
    const size_t width = width_;
    if constexpr (sizeof(T) <= 8) {
      if (count > 0) std::memcpy(out, plain.data(), count * sizeof(T));
    } else {
      int64_t i = 0;
      for (; width <= 8 && i < count && (i * width) + 8 <= plain.size(); ++i) {
        const auto high_bytes =
            static_cast<int64_t>(__builtin_bswap64(LoadUnaligned<uint64_t>(&plain[i * width])));
        const std::array<int64_t, 2> words = {high_bytes >> (64 - (8 * width)), high_bytes >> 63};
        std::memcpy(&out[i], words.data(), sizeof(T));
      }
      for (; i < count; ++i) {
        const std::string_view big_endian = plain.substr(i * width, width);
        out[i].fill(static_cast<char>((big_endian.front() & 0x80) != 0 ? 0xFF : 0));
        std::ranges::reverse_copy(big_endian, out[i].begin());
      }
    }
  }

  size_t width_;
  std::vector<T> dictionary_;
  arrow::BufferBuilder out_;
};

class StringValues {
 public:
  void Begin(int64_t expected) {
    expected_ = expected;
    NeedMemory(offsets_.Reserve(expected + 1));
    offsets_.UnsafeAppend(0);
  }

  bool SetDictionary(std::string_view plain, int64_t count) {
    char* const copy = dictionary_bytes_.Room(plain.size() + kShortBytes);
    plain.copy(copy, plain.size());
    dictionary_.clear();
    longest_ = 0;
    return Split({copy, plain.size()}, count, [&](std::string_view value) {
      dictionary_.push_back(value);
      longest_ = std::max(longest_, value.size());
    });
  }
  size_t dictionary_size() const { return dictionary_.size(); }

  bool AddPlain(std::string_view plain, int64_t count) {
    if (std::ssize(plain) / 4 < count) return false;
    return Append(count, std::ssize(plain), [&](char* start, char*& next, int32_t* offset) {
      return Split(plain, count, [&, limit = plain.data() + plain.size()](std::string_view value) {
        next = CopyLoosely(value, limit, next);
        *offset++ = static_cast<int32_t>(next - start);
      });
    });
  }

  bool AddPicked(std::string_view plain, int64_t count, std::span<const uint32_t> picks) {
    std::string picked;
    auto next = picks.begin();
    uint32_t number = 0;
    const bool whole = Split(plain, count, [&](std::string_view value) {
      if (next == picks.end() || *next != number++) return;
      picked.append(value.data() - 4, 4 + value.size());
      ++next;
    });
    return whole && AddPlain(picked, std::ssize(picks));
  }

  bool AddIndexed(std::span<const uint32_t> indexes) {
    const std::string_view* const entries = dictionary_.data();
    const bool all_short = longest_ <= kShortBytes;
    size_t size = all_short ? longest_ * indexes.size() : 0;
    if (!all_short) {
      for (const uint32_t index : indexes) size += entries[index].size();
    }
    return Append(std::ssize(indexes), static_cast<int64_t>(size),
                  [&](char* start, char*& next, int32_t* offset) {
                    for (const uint32_t index : indexes) {
                      const std::string_view value = entries[index];
                      // Copying too much of a short value spares a branch on its length.
                      std::memcpy(next, value.data(), kShortBytes);
                      if (value.size() > kShortBytes) CopyShort(value, next);
                      next += value.size();
                      *offset++ = static_cast<int32_t>(next - start);
                    }
                    return true;
                  });
  }

  arrow::BufferVector Finish(const uint8_t* validity, int64_t length) {
    int64_t dense = offsets_.length() - 1;
    NeedMemory(offsets_.Advance(length - dense));
    int32_t* const offsets = offsets_.mutable_data();
    for (int64_t row = length - 1; row >= dense; --row) {
      offsets[row + 1] = offsets[dense];
      dense -= static_cast<int64_t>(arrow::bit_util::GetBit(validity, row));
    }
    return {nullptr, TakeBuffer(*offsets_.bytes_builder()), TakeBuffer(bytes_)};
  }

 private:
  static constexpr size_t kShortBytes = 16;
  static constexpr int64_t kMostGuessedBytes = 64 << 20;

  template <typename Visit>
  [[gnu::always_inline]] static bool Split(std::string_view plain, int64_t count, const Visit& visit) {
    for (int64_t i = 0; i < count; ++i) {
      if (plain.size() < 4) return false;
      const size_t size = LoadUnaligned<uint32_t>(plain.data());
      if (size > plain.size() - 4) return false;
      visit(std::string_view(plain.data() + 4, size));
      plain.remove_prefix(4 + size);
    }
    return true;
  }

  /// Has `write` add `count` values of at most `size` bytes in all. The first page tells how much all are
  /// likely to take.
  template <typename Write>
  bool Append(int64_t count, int64_t size, const Write& write) {
    if (size > std::numeric_limits<int32_t>::max() - bytes_.length()) return false;
    const int64_t guess = bytes_.capacity() > 0 || count == 0
                              ? 0
                              : std::min(kMostGuessedBytes, size * expected_ / count / 16 * 17);
    NeedMemory(bytes_.Reserve(std::max(size, guess) + static_cast<int64_t>(kLooseBytes)));
    NeedMemory(offsets_.Reserve(count));
    char* const start = bytes_.mutable_data_as<char>();
    char* next = start + bytes_.length();
    if (!write(start, next, offsets_.mutable_data() + offsets_.length())) return false;
    bytes_.UnsafeAdvance(next - start - bytes_.length());
    offsets_.UnsafeAdvance(count);
    return true;
  }

  int64_t expected_ = 0;
  Scratch dictionary_bytes_;
  std::vector<std::string_view> dictionary_;
  size_t longest_ = 0;
  arrow::TypedBufferBuilder<int32_t> offsets_;
  arrow::BufferBuilder bytes_;
};

}  // namespace cowl
