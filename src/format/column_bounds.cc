#include "format/column_bounds.h"

#include <cmath>

#include <arrow/array/array_base.h>
#include <arrow/compute/api_aggregate.h>
#include <arrow/scalar.h>

#include "base/arrays.h"

namespace cowl {

bool IsNan(const arrow::Scalar& value) {
  if (const auto* real = dynamic_cast<const arrow::DoubleScalar*>(&value)) return std::isnan(real->value);
  const auto* real = dynamic_cast<const arrow::FloatScalar*>(&value);
  return real != nullptr && std::isnan(real->value);
}

Result<ColumnBounds> BoundsOf(const ArrayPtr& values) {
  ColumnBounds bounds{.value_count = values->length(), .null_count = values->null_count()};
  if (arrow::is_nested(values->type_id()) || bounds.null_count == bounds.value_count) return bounds;
  ARROW_RETURN_NOT_OK(InitCompute());
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum extremes, arrow::compute::MinMax(values));
  const auto& pair = extremes.scalar_as<arrow::StructScalar>().value;
  if (pair[0]->is_valid && pair[1]->is_valid && !IsNan(*pair[0]) && !IsNan(*pair[1])) {
    bounds.min = pair[0];
    bounds.max = pair[1];
  }
  return bounds;
}

}  // namespace cowl
