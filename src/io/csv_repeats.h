#pragma once

#include <array>
#include <cstdint>

#include "io/csv_layout.h"
#include "io/names.h"

namespace cowl {

/// What a record is, beside the header.
enum class HeaderRepeat : uint8_t {
  kNone,
  kSame,       ///< But for quotes, spaces around its cells and a byte order mark.
  kRespelled,  ///< It names the same columns, in another case or with other punctuation.
  kReordered,
  kDoubtful,  ///< In a file of one column, where a value may well be the column's name.
};

/// Finds the headers of files that were joined, each of which another program may have written. Thread-safe.
class HeaderRepeats {
 public:
  /// `layout` must outlive this.
  explicit HeaderRepeats(const CsvLayout& layout);

  HeaderRepeat Judge(const CsvParser& record) const;

 private:
  HeaderRepeat Compare(const CsvParser& record) const;

  const CsvLayout& layout_;
  NameIndex names_;
  size_t longest_cell_ = 0;
  std::array<bool, 256> is_foreign_{};  ///< The ASCII letters and digits that the header lacks.
};

}  // namespace cowl
