#include "io/listing.h"

#include <algorithm>
#include <charconv>
#include <span>

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/stores.h"

namespace cowl {
namespace {

constexpr int kDeepestFolder = 32;

class FolderWalk {
 public:
  /// `name` is the root as the user wrote it.
  FolderWalk(std::string name, std::string root, std::shared_ptr<Storage> storage)
      : name_(std::move(name)), root_(std::move(root)), storage_(std::move(storage)) {}

  /// `pattern` has a step for each level. Where it ends, everything below matches.
  Status Visit(const std::string& folder, std::span<const std::string_view> pattern, int depth) {
    if (depth > kDeepestFolder)
      return InvalidInput(name_, ": its folders are more than ", kDeepestFolder,
                          " deep; is there a loop of links?");
    const bool any_depth = !pattern.empty() && pattern.front() == "**";
    if (any_depth) ARROW_RETURN_NOT_OK(Visit(folder, pattern.subspan(1), depth));
    ARROW_ASSIGN_OR_RAISE(const auto entries, storage_->List(JoinPath(root_, folder)));
    for (const FileEntry& entry : entries) {
      if (pattern.empty() && (entry.name == ".hoodie" || entry.name == "_delta_log")) {
        return InvalidInput(JoinPath(name_, folder),
                            " is a table, whose files hold old rows too; give the result of a query on it");
      }
      const bool is_hidden = entry.name.starts_with('.') ||
                             (entry.name.starts_with('_') && entry.name.find('=') == std::string::npos);
      if (is_hidden && (pattern.empty() || pattern.front().substr(0, 1) != entry.name.substr(0, 1))) continue;
      if (!pattern.empty() && fnmatch(std::string(pattern.front()).c_str(), entry.name.c_str(), 0) != 0)
        continue;
      const std::string relative = JoinPath(folder, entry.name);
      if (entry.is_folder) {
        ARROW_RETURN_NOT_OK(
            Visit(relative, pattern.empty() || any_depth ? pattern : pattern.subspan(1), depth + 1));
      } else if (pattern.size() <= 1) {
        files_.push_back({JoinPath(name_, relative), JoinPath(root_, relative),
                          IsRemote(root_) ? storage_ : nullptr, relative, entry});
      }
    }
    return Status::OK();
  }

  std::vector<ListedFile> Finish() {
    std::sort(files_.begin(), files_.end(), [](const auto& a, const auto& b) { return a.path < b.path; });
    files_.erase(std::unique(files_.begin(), files_.end(),
                             [](const auto& a, const auto& b) { return a.path == b.path; }),
                 files_.end());
    return std::move(files_);
  }

 private:
  std::string name_;
  std::string root_;
  std::shared_ptr<Storage> storage_;
  std::vector<ListedFile> files_;
};

/// As Hive escapes the values in folders' names.
std::string PercentDecoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return plain;
}

}  // namespace

Result<std::vector<ListedFile>> ListInputFiles(const std::string& path, const Settings& storage_options,
                                               const std::function<bool()>& cancelled) {
  if (path.empty()) return InvalidInput("the name of an input file is empty");
  if (path == "-") return std::vector<ListedFile>{{"standard input", path}};
  // A pipe such as /dev/fd/63 is among what only its own name leads to.
  if (struct stat status{}; !IsRemote(path) && stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) {
    return std::vector<ListedFile>{{path, path}};
  }
  ARROW_ASSIGN_OR_RAISE(std::string root, ResolvePath(path));
  ARROW_ASSIGN_OR_RAISE(const auto storage, OpenStorage(root, storage_options, cancelled));
  const Result<FileEntry> entry = storage->Stat(root);
  if (entry.ok() && !entry->is_folder)
    return std::vector<ListedFile>{{path, root, IsRemote(root) ? storage : nullptr}};
  if (!entry.ok() && !Is(entry.status(), ErrorKind::kNotFound)) return entry.status();

  std::string name = path;
  std::vector<std::string_view> pattern;
  const size_t wildcard = entry.ok() ? std::string::npos : path.find_first_of("*?[");
  if (wildcard != std::string::npos) {
    const size_t start = path.rfind('/', wildcard) + 1;
    name.resize(start);
    pattern = Split(std::string_view(path).substr(start), '/');
    std::erase(pattern, "");
    ARROW_ASSIGN_OR_RAISE(root, ResolvePath(name.empty() ? "." : name));
  }
  FolderWalk walk(name, root, storage);
  ARROW_RETURN_NOT_OK(walk.Visit("", pattern, 0));
  std::vector<ListedFile> files = walk.Finish();
  if (files.empty() && !entry.ok() && pattern.empty()) return NotFound(path, ": there is no such file");
  return files;
}

std::vector<PathValue> PathValuesOf(const ListedFile& file) {
  std::vector<PathValue> values;
  const auto steps = Split(file.name, '/');
  const size_t inside = file.relative.empty() ? 1 : Split(file.relative, '/').size();
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    const size_t equals = steps[i].find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    PathValue& value = values.emplace_back(PathValue{.name = PercentDecoded(steps[i].substr(0, equals)),
                                                     .is_inside = i + inside >= steps.size()});
    if (const auto text = steps[i].substr(equals + 1); text != "__HIVE_DEFAULT_PARTITION__")
      value.value = PercentDecoded(text);
  }
  return values;
}

}  // namespace cowl
