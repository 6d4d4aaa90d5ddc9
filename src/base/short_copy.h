#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// For values that are mostly short, where a call to the C library would cost more than its work.

namespace cowl {

template <typename T>
T LoadUnaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

/// Returns the end of the copy.
inline char* CopyShort(std::string_view from, char* to) {
  const char* data = from.data();
  const size_t size = from.size();
  const auto copy_ends = [&]<size_t Width>() {
    std::memcpy(to, data, Width);
    std::memcpy(to + size - Width, data + size - Width, Width);
  };
  if (size > 64) {
    std::memcpy(to, data, size);
  } else if (size > 32) {
    copy_ends.operator()<32>();
  } else if (size >= 16) {
    copy_ends.operator()<16>();
  } else if (size >= 8) {
    copy_ends.operator()<8>();
  } else if (size >= 4) {
    copy_ends.operator()<4>();
  } else {
    for (size_t i = 0; i < size; ++i) to[i] = data[i];
  }
  return to + size;
}

/// How far CopyLoosely may write past its end.
inline constexpr size_t kLooseBytes = 48;

/// CopyShort without its branches on the size, which mispredict where sizes vary. It may read up to `limit`.
inline char* CopyLoosely(std::string_view from, const char* limit, char* to) {
  if (from.size() > kLooseBytes || static_cast<size_t>(limit - from.data()) < kLooseBytes) [[unlikely]]
    return CopyShort(from, to);
  std::memcpy(to, from.data(), kLooseBytes);
  return to + from.size();
}

/// `a < b`.
inline bool IsBefore(std::string_view a, std::string_view b) {
  const size_t common = std::min(a.size(), b.size());
  if (common < 8) return a < b;
  for (size_t at = 0;; at = std::min(at + 8, common - 8)) {
    const auto left = LoadUnaligned<uint64_t>(a.data() + at);
    const auto right = LoadUnaligned<uint64_t>(b.data() + at);
    if (left != right) return __builtin_bswap64(left) < __builtin_bswap64(right);
    if (at == common - 8) return a.size() < b.size();
  }
}

}  // namespace cowl
