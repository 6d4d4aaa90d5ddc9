#include "storage/remote/remote_storage.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace cowl::remote {

Uri Uri::Parse(std::string_view text) {
  const size_t colon = text.find("://");
  if (colon == text.npos) return {.key = std::string(text)};
  const std::string_view rest = text.substr(colon + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  return {Lower(text.substr(0, colon)), std::string(authority),
          std::string(rest.substr(std::min(authority.size() + 1, rest.size())))};
}

RemoteStorage::RemoteStorage(Uri root, StoreOptions options)
    : root_(std::move(root)), options_(std::move(options)), http_(options_) {}

Result<std::string> RemoteStorage::KeyOf(const std::string& path) const {
  Uri uri = Uri::Parse(path);
  if (uri.scheme.empty() || uri.authority != root_.authority) {
    return Unsupported(Quoted(path), " is not in ", PathOf(""), ", where the table is");
  }
  // A partition's path may hold empty folders, which a filesystem, and so Hadoop, passes over.
  const auto doubled = [](char a, char b) { return a == '/' && b == '/'; };
  uri.key.erase(std::unique(uri.key.begin(), uri.key.end(), doubled), uri.key.end());
  if (uri.key.ends_with('/')) uri.key.pop_back();
  return std::move(uri.key);
}

std::string RemoteStorage::PathOf(std::string_view key) const {
  return root_.scheme + "://" + root_.authority + "/" + std::string(key);
}

Result<std::vector<FileEntry>> ListSteadily(const std::string& folder,
                                            const std::function<Result<PagedListing>()>& list) {
  constexpr int kMostReadings = 100;
  ARROW_ASSIGN_OR_RAISE(PagedListing listing, list());
  const bool may_be_timeline = folder.ends_with("/.hoodie") || posix::Parent(folder).ends_with("/.hoodie");
  const auto early_files = [&](const PagedListing& reading) {
    std::set<std::string_view> names;
    for (const FileEntry& entry : reading.entries) {
      if (!entry.is_folder && entry.name <= listing.last_early) names.insert(entry.name);
    }
    return names;
  };
  for (int readings = 1; may_be_timeline && !listing.last_early.empty(); ++readings) {
    if (readings == kMostReadings) return Conflict(folder, " keeps changing while it is listed");
    ARROW_ASSIGN_OR_RAISE(PagedListing again, list());
    if (early_files(again) == early_files(listing)) break;
    listing = std::move(again);
  }
  return std::move(listing.entries);
}

Status Failure(ErrorKind kind, std::string_view verb, std::string_view path, const Reply& reply) {
  const std::string reason = kind == ErrorKind::kNotFound ? "there is no such file" : reply.Complaint();
  return MakeError(kind, "cannot " + std::string(verb) + " " + std::string(path) + ": " + reason);
}

}  // namespace cowl::remote
