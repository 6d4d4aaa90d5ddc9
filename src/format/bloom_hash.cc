#include "format/bloom_hash.h"

#include <algorithm>
#include <cstring>

namespace cowl {
namespace {

constexpr uint32_t kMultiplier = 0x5bd1e995;

// Vectors of the compiler's own, so that one text serves every instruction set.
struct EightLanes {
  using Unsigned = uint32_t __attribute__((vector_size(32), may_alias));
};

struct SixteenLanes {
  using Unsigned = uint32_t __attribute__((vector_size(64), may_alias));
};

/// Eight at a time with any instructions, since eight doubles fill the widest vector.
[[gnu::always_inline]] inline void PickBits(BloomHasher::State& state, int32_t bit_count) {
  using Unsigned = EightLanes::Unsigned;
  using Signed = int32_t __attribute__((vector_size(32)));
  using Real = double __attribute__((vector_size(64)));
  const auto* hashes = reinterpret_cast<const Unsigned*>(state.seeds.data());
  auto* bits = reinterpret_cast<Unsigned*>(state.bits.data());
  // The product of a 32-bit number and the inverse errs by less than the distance from its true quotient to
  // the next integer. So the truncated quotient is right, or one short where the remainder is zero.
  const double inverse = 1.0 / bit_count;
  const auto divisor = static_cast<uint32_t>(bit_count);
#pragma GCC unroll 8
  for (size_t v = 0; v < BloomHasher::kLanes / 8; ++v) {
    const Signed value = __builtin_convertvector(hashes[v], Signed);
    const Signed quotient = __builtin_convertvector(__builtin_convertvector(value, Real) * inverse, Signed);
    Unsigned remainder = hashes[v] - (__builtin_convertvector(quotient, Unsigned) * divisor);
    remainder = value < 0 ? -remainder : remainder;
    bits[v] = remainder == divisor ? Unsigned{} : remainder;
  }
}

template <typename Vector>
[[gnu::always_inline]] inline void Advance(BloomHasher::State& state, int32_t bit_count) {
  using Unsigned = Vector::Unsigned;
  constexpr size_t kVectors = sizeof(BloomHasher::Lanes) / sizeof(Unsigned);
  auto* seeds = reinterpret_cast<Unsigned*>(state.seeds.data());
  const auto* starts = reinterpret_cast<const Unsigned*>(state.starts.data());
  const auto* word_counts = reinterpret_cast<const Unsigned*>(state.word_counts.data());

  Unsigned hashes[kVectors];  // NOLINT(modernize-avoid-c-arrays): a template would drop the attributes.
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) hashes[v] = seeds[v] ^ starts[v];
  for (size_t w = 0; w < state.common_words; ++w) {
    const auto* words = reinterpret_cast<const Unsigned*>(state.words[w].data());
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) hashes[v] = (hashes[v] * kMultiplier) ^ words[v];
  }
  for (size_t w = state.common_words; w < state.words.size(); ++w) {
    const auto* words = reinterpret_cast<const Unsigned*>(state.words[w].data());
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      hashes[v] =
          word_counts[v] > static_cast<uint32_t>(w) ? (hashes[v] * kMultiplier) ^ words[v] : hashes[v];
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    const Unsigned hash = (hashes[v] ^ (hashes[v] >> 13)) * kMultiplier;
    seeds[v] = hash ^ (hash >> 15);
  }
  PickBits(state, bit_count);
}

void AdvancePortably(BloomHasher::State& state, int32_t bit_count) { Advance<EightLanes>(state, bit_count); }

#ifdef __x86_64__
[[gnu::target("avx2")]] void AdvanceWithAvx2(BloomHasher::State& state, int32_t bit_count) {
  Advance<EightLanes>(state, bit_count);
}

[[gnu::target("avx512f")]] void AdvanceWithAvx512(BloomHasher::State& state, int32_t bit_count) {
  Advance<SixteenLanes>(state, bit_count);
}
#endif

size_t WordCount(std::string_view key) { return (key.size() + 3) / 4; }

}  // namespace

BloomHasher::BloomHasher([[maybe_unused]] Instructions at_most) : next_(AdvancePortably) {
#ifdef __x86_64__
  if (at_most >= Instructions::kAvx2 && __builtin_cpu_supports("avx2")) next_ = AdvanceWithAvx2;
  if (at_most >= Instructions::kAvx512 && __builtin_cpu_supports("avx512f")) next_ = AdvanceWithAvx512;
#endif
}

void BloomHasher::Start(std::span<const std::string_view> keys) {
  if (keys.empty()) return;
  const auto [shortest, longest] = std::ranges::minmax(keys, {}, &std::string_view::size);
  state_.common_words = WordCount(shortest);
  state_.words.resize(WordCount(longest));
  state_.seeds.fill(0);
  BloomHasher::Lanes* const words = state_.words.data();
  for (size_t lane = 0; lane < keys.size(); ++lane) {
    const std::string_view key = keys[lane];
    state_.starts[lane] = static_cast<uint32_t>(key.size());
    state_.word_counts[lane] = static_cast<uint32_t>(WordCount(key));
    const size_t whole = key.size() / 4;
    for (size_t w = 0; w < whole; ++w) {
      uint32_t word = 0;
      std::memcpy(&word, key.data() + (4 * w), sizeof(word));
      word *= kMultiplier;
      words[w][lane] = (word ^ (word >> 24)) * kMultiplier;
    }
    if (key.size() % 4 == 0) continue;
    // The tail is XORed in and the hash multiplied, which is a change to the last word and one more word of
    // zero. Unlike the reference hash, Hudi's takes the last byte lowest and extends each byte's sign.
    uint32_t tail = 0;
    for (const char byte : key.substr(4 * whole)) {
      tail = (tail << 8) ^ static_cast<uint32_t>(int32_t{static_cast<int8_t>(byte)});
    }
    (whole > 0 ? words[whole - 1][lane] : state_.starts[lane]) ^= tail;
    words[whole][lane] = 0;
  }
}

}  // namespace cowl
