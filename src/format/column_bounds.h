#pragma once

#include <cstdint>
#include <memory>

#include <arrow/type_fwd.h>

#include "cowl/error.h"

namespace cowl {

/// What statistics say about one column in some rows.
struct ColumnBounds {
  /// No value lies outside these, except NaN, which any floating-point column may hold. Strings compare by
  /// byte. Each is a valid scalar, or null for unknown. Its type may be an older one of the column.
  std::shared_ptr<arrow::Scalar> min;
  std::shared_ptr<arrow::Scalar> max;
  int64_t value_count = -1;  ///< Nulls included; -1 for unknown.
  int64_t null_count = -1;   ///< -1 for unknown.
};

/// The bounds of these values. A nested column has only its counts.
Result<ColumnBounds> BoundsOf(const std::shared_ptr<arrow::Array>& values);

/// A NaN is of no use as a bound.
bool IsNan(const arrow::Scalar& value);

}  // namespace cowl
