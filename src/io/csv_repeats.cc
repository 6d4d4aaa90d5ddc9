#include "io/csv_repeats.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "io/encoding.h"
#include "io/spelling.h"

namespace cowl {

HeaderRepeats::HeaderRepeats(const CsvLayout& layout) : layout_(layout) {
  constexpr size_t kRoomForPunctuation = 16;
  for (size_t i = 0; i < layout.headings.size(); ++i) {
    names_.Add(layout.headings[i], static_cast<int>(i));
    longest_cell_ = std::max(longest_cell_, layout.headings[i].size() + kRoomForPunctuation);
  }
  for (char c = '0'; c <= 'z'; ++c) is_foreign_[static_cast<uint8_t>(c)] = IsDigit(c) || IsLetter(c);
  for (const char c : Lower(layout.header) + Upper(layout.header))
    is_foreign_[static_cast<uint8_t>(c)] = false;
}

HeaderRepeat HeaderRepeats::Judge(const CsvParser& record) const {
  if (layout_.header.empty()) return HeaderRepeat::kNone;
  // Every row comes here, and its first bytes rule out nearly each.
  constexpr size_t kGlanceBytes = 16;
  const std::string_view text = record.record();
  for (const char c : text.substr(0, kGlanceBytes)) {
    if (is_foreign_[static_cast<uint8_t>(c)]) return HeaderRepeat::kNone;
  }
  if (text.starts_with(kByteOrderMark)) {
    // The mark hides an opening quote.
    CsvParser unmarked(text.substr(kByteOrderMark.size()), layout_.dialect);
    return unmarked.Next() ? Compare(unmarked) : HeaderRepeat::kNone;
  }
  const HeaderRepeat repeat = Compare(record);
  return repeat != HeaderRepeat::kNone && layout_.headings.size() == 1 ? HeaderRepeat::kDoubtful : repeat;
}

HeaderRepeat HeaderRepeats::Compare(const CsvParser& record) const {
  const std::vector<std::string>& headings = layout_.headings;
  if (!record.problem().empty() || record.filled() != headings.size()) return HeaderRepeat::kNone;
  std::vector<size_t> columns;
  bool is_same = true;
  for (size_t i = 0; i < headings.size(); ++i) {
    const std::string_view cell = TrimAll(record.cells()[i].text);
    if (cell.size() > longest_cell_) return HeaderRepeat::kNone;
    const std::string heading = HeadingOf(cell, i);
    const int column = names_.Find(heading);
    if (column < 0) return HeaderRepeat::kNone;
    // Spaces inside quotes are meant.
    is_same = is_same && !(record.cells()[i].quoted && cell != record.cells()[i].text);
    if (heading != headings[column]) {
      // The sign of a number is no punctuation.
      if (PlainNumberLook(heading) != look::kText) return HeaderRepeat::kNone;
      is_same = false;
    }
    columns.push_back(static_cast<size_t>(column));
  }
  const bool is_in_order = std::ranges::is_sorted(columns);
  std::ranges::sort(columns);
  if (std::ranges::adjacent_find(columns) != columns.end()) return HeaderRepeat::kNone;
  if (!is_in_order) return HeaderRepeat::kReordered;
  return is_same ? HeaderRepeat::kSame : HeaderRepeat::kRespelled;
}

}  // namespace cowl
