#pragma once

#include <bit>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace cowl {

/// The place of the first of three characters from `from` on, or else the text's size.
inline size_t FindAnyOf(std::string_view text, size_t from, char first, char second, char third) {
#ifdef __SSE2__
  for (; from + sizeof(__m128i) <= text.size(); from += sizeof(__m128i)) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + from));
    const __m128i two = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(first)),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8(second)));
    const auto found = static_cast<unsigned>(
        _mm_movemask_epi8(_mm_or_si128(two, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(third)))));
    if (found != 0) return from + std::countr_zero(found);
  }
#endif
  while (from < text.size() && text[from] != first && text[from] != second && text[from] != third) ++from;
  return from;
}

}  // namespace cowl
