#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace cowl {

/// The chain of hashes that Hudi's bloom filters use, for many keys at once. Each hash is a MurmurHash2 of
/// the whole key seeded with the hash before it, so one key's hashes cannot overlap in time, but those of
/// different keys can. The mixing of a key's words does not depend on the seed, and is done once.
class BloomHasher {
 public:
  static constexpr size_t kLanes = 64;
  /// One number for each key, aligned for vector loads.
  struct alignas(64) Lanes : std::array<uint32_t, kLanes> {};

  /// All give the same results.
  enum class Instructions : uint8_t { kPortable, kAvx2, kAvx512 };
  /// Uses the best that the processor has, up to `at_most`.
  explicit BloomHasher(Instructions at_most = Instructions::kAvx512);

  /// Starts the chains of up to kLanes keys.
  void Start(std::span<const std::string_view> keys);
  /// The bit that each key's next hash picks in a row of `bit_count` bits.
  const Lanes& Next(int32_t bit_count) {
    next_(state_, bit_count);
    return state_.bits;
  }

  /// A hash is `seed ^ start`, then `hash * M ^ word` for each of the key's words, then a final mix.
  struct State {
    Lanes seeds;
    Lanes starts;
    Lanes word_counts;
    Lanes bits;
    std::vector<Lanes> words;
    size_t common_words = 0;  ///< How many words every key has.
  };

 private:
  void (*next_)(State&, int32_t);
  State state_{};
};

}  // namespace cowl
