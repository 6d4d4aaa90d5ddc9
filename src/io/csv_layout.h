#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv_parser.h"
#include "io/read_rules.h"
#include "io/source.h"

namespace cowl {

/// How a CSV file is written, and where its rows are.
struct CsvLayout {
  CsvDialect dialect;
  std::vector<std::string> headings;  ///< None in an empty file.
  std::string header;                 ///< As it is written; empty if there is none.
  int64_t header_line = 1;
  int64_t first_line = 1;  ///< Of the rows.
  int64_t begin = 0;
  int64_t end = 0;
};

/// The heading that a trimmed cell of the header gives its column.
std::string HeadingOf(std::string_view cell, size_t column);

/// Looks at the start and the end of the file. Errors name it.
Result<CsvLayout> FindCsvLayout(const Source& source, const ReadRules& rules);

/// Whole records from `offset` on: about `bytes` of them, but at least one.
Result<BufferPtr> ReadCsvBlock(arrow::io::RandomAccessFile& file, const CsvLayout& layout, int64_t offset,
                               int64_t bytes);

}  // namespace cowl
