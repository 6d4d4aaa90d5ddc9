#include "storage/stores.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"
#include "storage/remote/remote_storage.h"

namespace cowl {
namespace {

struct StoreKind {
  std::string_view schemes;
  Result<std::shared_ptr<Storage>> (*open)(const remote::Uri&, const remote::StoreOptions&);
};

constexpr std::array kStoreKinds = std::to_array<StoreKind>({
    {"s3 s3a s3n", remote::OpenS3},
    {"hdfs webhdfs swebhdfs", remote::OpenHdfs},
    {"gs", remote::OpenGcs},
    {"az azure abfs abfss wasb wasbs", remote::OpenAzure},
});

Result<const StoreKind*> KindOfStore(const std::string& scheme) {
  for (const StoreKind& kind : kStoreKinds) {
    const auto schemes = Split(kind.schemes, ' ');
    if (std::find(schemes.begin(), schemes.end(), scheme) != schemes.end()) return &kind;
  }
  return Unsupported(scheme,
                     ":// is not supported; use a local path, s3://, hdfs://, webhdfs://, gs:// or abfss://");
}

}  // namespace

bool IsRemote(std::string_view path) {
  const size_t end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
  return end != 0 && end != std::string_view::npos && path.substr(end).starts_with("://") &&
         !EqualsIgnoreCase(path.substr(0, end), "file");
}

bool IsObjectStore(std::string_view path) {
  return IsRemote(path) && !remote::Uri::Parse(path).scheme.ends_with("hdfs");
}

// No message here repeats the URI, which may hold a password.
Result<std::string> ResolveUri(std::string_view text) {
  const remote::Uri uri = remote::Uri::Parse(text);
  ARROW_ASSIGN_OR_RAISE(const StoreKind* kind, KindOfStore(uri.scheme));
  std::string allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._";
  if (kind->open == remote::OpenHdfs) allowed += ":[]";
  if (kind->open == remote::OpenAzure) allowed += "@$";
  const size_t query = uri.key.find('?');
  const bool is_signed = query != std::string::npos && uri.key.find('=', query) != std::string::npos &&
                         uri.key.find('/', query) == std::string::npos;
  if (uri.authority.find_first_not_of(allowed) != std::string::npos || is_signed ||
      (uri.authority.empty() && uri.scheme != "hdfs")) {
    return InvalidInput("a URI must have the form ", uri.scheme, "://",
                        kind->open == remote::OpenHdfs ? "HOST:PORT" : "BUCKET",
                        "/PATH; credentials and endpoints go in storage options");
  }
  std::vector<std::string> folders;
  for (const std::string_view name : Split(uri.key, '/')) {
    if (name == ".." && !folders.empty()) folders.pop_back();
    if (name != ".." && name != "." && !name.empty()) folders.emplace_back(name);
  }
  if (uri.authority.empty() && folders.empty()) return InvalidInput("hdfs:/// names no folder");
  folders.insert(folders.begin(), uri.authority);
  return uri.scheme + "://" + Join(folders, "/");
}

Result<std::shared_ptr<Storage>> OpenStorage(const std::string& path, const Settings& options,
                                             std::function<bool()> cancelled) {
  if (!IsRemote(path)) return LocalStorage();
  const remote::Uri uri = remote::Uri::Parse(path);
  ARROW_ASSIGN_OR_RAISE(const StoreKind* kind, KindOfStore(uri.scheme));
  ARROW_ASSIGN_OR_RAISE(auto parsed, remote::StoreOptions::Parse(options));
  parsed.cancelled = std::move(cancelled);
  return kind->open({uri.scheme, uri.authority}, parsed);
}

}  // namespace cowl
