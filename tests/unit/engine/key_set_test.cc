#include "merge/key_set.h"

#include <map>
#include <random>
#include <string>

#include "format/checks.h"

namespace cowl {
namespace {

TEST(KeySet, FindsNothingWhileEmpty) {
  KeySet keys;
  EXPECT_EQ(keys.Find(""), -1);
  keys.Reserve(0);
  EXPECT_TRUE(keys.Add(*Must(RepeatString("a", 1)), {}).empty());
  EXPECT_EQ(keys.Find("a"), -1);
  EXPECT_EQ(keys.Add(""), 0);
  EXPECT_EQ(keys.Find(""), 0);
}

TEST(KeySet, NumbersKeysAsAMapDoesWhileItGrows) {
  // Enough to outgrow the sparse table. Some end within others, or differ only by a zero byte.
  std::minstd_rand random(1);
  std::vector<std::string> texts;
  for (int i = 0; i < 60000; ++i)
    texts.push_back(std::to_string(random() % 30000) + std::string(random() % 2, '\0'));
  const StringsPtr column = AsStrings(Must(MakeStrings(texts))->Slice(3));

  KeySet keys;
  std::map<std::string_view, int64_t> model;
  for (size_t count = 1; count < 40000; count += 1 + (count / 2)) {
    std::vector<int64_t> rows(count);
    std::vector<int64_t> expected;
    for (int64_t& row : rows) {
      row = static_cast<int64_t>(random()) % column->length();
      const std::string_view key = column->GetView(row);
      expected.push_back(model.try_emplace(key, std::ssize(model)).first->second);
    }
    std::vector<int64_t> numbers;
    if (random() % 2 == 0) {
      numbers = keys.Add(*column, rows);
    } else {
      for (const int64_t row : rows) numbers.push_back(keys.Add(column->GetView(row)));
    }
    ASSERT_EQ(numbers, expected);
    ASSERT_EQ(keys.size(), std::ssize(model));
  }
  for (const std::string& text : texts) {
    const auto found = model.find(text);
    ASSERT_EQ(keys.Find(text), found == model.end() ? -1 : found->second);
  }
  for (const auto& [key, number] : model) ASSERT_EQ(keys.keys()[number], key);
}

}  // namespace
}  // namespace cowl
