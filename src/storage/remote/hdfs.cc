#include "storage/remote/hdfs.h"

#include <array>

#include <nlohmann/json.hpp>
#include <pwd.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cowl::remote {
namespace {

std::string ExceptionIn(const Reply& reply) {
  return reply.status < 400 ? "" : JsonText(JsonText(reply.body, "RemoteException"), "exception");
}

bool SaysMissing(const Reply& reply) {
  const std::string exception = ExceptionIn(reply);
  // The second is how a path through a file is refused.
  return exception == "FileNotFoundException" ||
         (reply.status == 403 && reply.body.find("is not a directory") != std::string::npos);
}

bool SaysExists(const Reply& reply) {
  const std::string exception = ExceptionIn(reply);
  return exception == "FileAlreadyExistsException" || exception == "AlreadyBeingCreatedException";
}

Status HdfsRefusal(std::string_view verb, const std::string& path, const Reply& reply) {
  return Failure(SaysMissing(reply) ? ErrorKind::kNotFound : ErrorKind::kIo, verb, path, reply);
}

Status NotWebHdfs(const std::string& path) {
  return Status::IOError(path,
                         ": the server does not answer as WebHDFS does; see the storage option webhdfs_url");
}

FileEntry HdfsEntry(const nlohmann::json& status) {
  return {status.at("pathSuffix").get<std::string>(), status.at("type") == "DIRECTORY",
          status.at("length").get<int64_t>(),
          Time(std::chrono::milliseconds(status.at("modificationTime").get<int64_t>()))};
}

std::string RpcAddressIn(std::string_view url) {
  constexpr std::string_view kField = "namenoderpcaddress=";
  for (const std::string_view field : Split(url.substr(url.find('?') + 1), '&')) {
    if (field.starts_with(kField)) return UrlDecode(field.substr(kField.size()));
  }
  return "";
}

std::string LoginName() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
  return found == nullptr ? Environment("USER") : found->pw_name;
}

class HdfsUpload final : public Upload {
 public:
  HdfsUpload(Hdfs& hdfs, std::string path) : hdfs_(hdfs), path_(std::move(path)) {}

  bool is_parallel() const override { return false; }
  Status Send(int /*number*/, int64_t offset, std::string_view bytes) override {
    return offset == 0 ? hdfs_.PutNew(path_, bytes) : hdfs_.Append(path_, offset, bytes);
  }
  Status Finish(int number, int64_t offset, std::string_view bytes) override {
    return Send(number, offset, bytes);
  }

 private:
  Hdfs& hdfs_;
  const std::string path_;
};

}  // namespace

Hdfs::Hdfs(const Uri& root, const StoreOptions& options, std::vector<std::string> name_nodes)
    : RemoteStorage(root, options),
      name_nodes_(std::move(name_nodes)),
      user_(options.Get("hadoop_user_name")),
      token_(options.Get("hadoop_delegation_token")) {
  if (user_.empty()) user_ = LoginName();
}

Result<Reply> Hdfs::Try(const std::string& method, const std::string& path, Pairs query,
                        std::string_view body) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  const std::string operation = query.front().second;
  query.emplace_back(token_.empty() ? "user.name" : "delegation", token_.empty() ? user_ : token_);
  size_t node = active_;
  Request request{.method = method,
                  .url = name_nodes_[node] + "/webhdfs/v1/" + UrlEncode(key, "/=") + "?" + FormEncode(query),
                  .secrets = {token_}};
  ARROW_ASSIGN_OR_RAISE(Reply reply, http().Send(request));
  if (reply.status == 0 || ExceptionIn(reply) == "StandbyException") {
    active_.compare_exchange_strong(node, (node + 1) % name_nodes_.size());
    reply.is_transient = reply.is_transient || reply.status != 0;
  } else if (reply.status == 401 && reply.Header("www-authenticate").starts_with("Negotiate")) {
    return Unsupported(reply.host, " asks for Kerberos, which is not yet supported");
  } else if (reply.status == 307) {
    const bool is_plain = request.url.starts_with("http://");
    request.url = reply.Header("location");
    // The address holds the token, so it is not repeated, nor sent with less care than before.
    if (!request.url.starts_with("https://") && !(is_plain && request.url.starts_with("http://"))) {
      return Status::IOError(path, ": ", reply.host, " points to a data node that does not use ",
                             is_plain ? "HTTP" : "HTTPS");
    }
    {
      const std::scoped_lock lock(address_mutex_);
      if (rpc_address_.empty()) rpc_address_ = RpcAddressIn(request.url);
    }
    request.body = body;
    if (method != "GET") request.headers = {{"content-type", "application/octet-stream"}};
    ARROW_ASSIGN_OR_RAISE(reply, http().Send(request));
  } else if (reply.ok() && (operation == "CREATE" || operation == "APPEND")) {
    return NotWebHdfs(path);
  }
  const std::string exception = ExceptionIn(reply);
  if (exception == "RetriableException" || exception == "SafeModeException") reply.is_transient = true;
  return reply;
}

Result<Reply> Hdfs::Call(const std::string& method, const std::string& path, const Pairs& query,
                         std::string_view body) {
  return http().Retry([&] { return Try(method, path, query, body); });
}

std::string Hdfs::HadoopPath(const std::string& path) const {
  const std::scoped_lock lock(address_mutex_);
  return root().scheme == "hdfs" || rpc_address_.empty()
             ? path
             : "hdfs://" + rpc_address_ + "/" + Uri::Parse(path).key;
}

Result<std::vector<FileEntry>> Hdfs::List(const std::string& folder) {
  return ListSteadily(folder, [&] { return ListOnce(folder); });
}

Result<PagedListing> Hdfs::ListOnce(const std::string& folder) try {
  constexpr size_t kPage = 1000;  // The name node joins pages of `dfs.ls.limit` into one reply.
  PagedListing listing;
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("GET", folder, {{"op", "LISTSTATUS"}}));
  if (SaysMissing(reply)) return listing;
  if (!reply.ok()) return HdfsRefusal("list", folder, reply);
  const auto json = nlohmann::json::parse(reply.body);
  const auto& statuses = json.at("FileStatuses").at("FileStatus");
  if (statuses.size() > kPage)
    listing.last_early = HdfsEntry(statuses.at((((statuses.size() - 1) / kPage) * kPage) - 1)).name;
  for (const auto& status : statuses) {
    FileEntry entry = HdfsEntry(status);
    const bool is_checksum = !entry.is_folder && entry.name.starts_with('.') && entry.name.ends_with(".crc");
    if (entry.name.empty() || is_checksum || entry.name.starts_with(posix::kTemporaryPrefix)) continue;
    listing.entries.push_back(std::move(entry));
  }
  return listing;
} catch (const nlohmann::json::exception&) {
  return NotWebHdfs(folder);
}

Result<FileEntry> Hdfs::Describe(const std::string& path, Time& now) try {
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("GET", path, {{"op", "GETFILESTATUS"}}));
  if (!reply.ok()) return HdfsRefusal("find", path, reply);
  now = ParseWireTime(reply.Header("date")).value_or(WallClock());
  FileEntry entry = HdfsEntry(nlohmann::json::parse(reply.body).at("FileStatus"));
  entry.name = path.substr(path.rfind('/') + 1);
  return entry;
} catch (const nlohmann::json::exception&) {
  return NotWebHdfs(path);
}

Result<FileEntry> Hdfs::Stat(const std::string& path) {
  Time now;
  return Describe(path, now);
}

Result<Piece> Hdfs::Read(const std::string& path, int64_t offset, int64_t length) {
  Pairs query{{"op", "OPEN"}, {"offset", std::to_string(offset)}};
  if (length >= 0) query.emplace_back("length", std::to_string(length));
  ARROW_ASSIGN_OR_RAISE(Reply reply, Call("GET", path, query));
  if (!reply.ok()) return HdfsRefusal("read", path, reply);
  const int64_t end = offset + std::ssize(reply.body);
  return Piece{.bytes = std::move(reply.body), .offset = offset, .file_size = end};
}

/// The time is read last, so that it is never older than the bytes.
Result<Piece> Hdfs::Fetch(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(Piece piece, Read(path, 0, -1));
  ARROW_ASSIGN_OR_RAISE(const FileEntry entry, Describe(path, piece.now));
  piece.modified = entry.modified;
  return piece;
}

Result<Piece> Hdfs::FetchRange(const std::string& path, int64_t offset, int64_t length) {
  return Read(path, offset, length);
}

Result<Piece> Hdfs::Peek(const std::string& path, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(Piece piece, Read(path, 0, length));
  if (piece.file_size < length) return piece;
  ARROW_ASSIGN_OR_RAISE(const FileEntry entry, Stat(path));
  piece.file_size = std::max(entry.size, length);
  return piece;
}

Result<Reply> Hdfs::CreateFile(const std::string& path, std::string_view bytes, bool overwrite) {
  return Call(
      "PUT", path,
      {{"op", "CREATE"}, {"overwrite", overwrite ? "true" : "false"}, {"createflag", "create,sync_block"}},
      bytes);
}

Status Hdfs::Overwrite(const std::string& path, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const Reply reply, CreateFile(path, bytes, true));
  return reply.ok() ? Status::OK() : Failure(ErrorKind::kIo, "write", path, reply);
}

Status Hdfs::Touch(const std::string& path) { return Overwrite(path, ""); }

Status Hdfs::PutNew(const std::string& path, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const Reply reply, CreateFile(path, bytes, false));
  if (reply.ok()) return Status::OK();
  if (!SaysExists(reply)) return Failure(ErrorKind::kIo, "write", path, reply);
  // A try that was broken off leaves the start of the file.
  if (reply.in_doubt) {
    ARROW_ASSIGN_OR_RAISE(const Piece found, Read(path, 0, -1));
    if (bytes.starts_with(found.bytes)) return found.bytes == bytes ? Status::OK() : Overwrite(path, bytes);
  }
  return Conflict("cannot write ", path, ": it exists");
}

/// Bytes that are sent twice would be there twice, so each further try starts from the file's size.
Status Hdfs::Append(const std::string& path, int64_t offset, std::string_view bytes) {
  const int64_t end = offset + std::ssize(bytes);
  int64_t size = offset;
  bool is_first = true;
  ARROW_ASSIGN_OR_RAISE(const Reply reply, http().Retry([&]() -> Result<Reply> {
    if (!std::exchange(is_first, false)) {
      ARROW_ASSIGN_OR_RAISE(const FileEntry entry, Stat(path));
      size = entry.size;
    }
    if (size < offset || size >= end) return Reply{.status = 200, .in_doubt = true};
    ARROW_ASSIGN_OR_RAISE(Reply sent, Try("POST", path, {{"op", "APPEND"}}, bytes.substr(size - offset)));
    if (SaysExists(sent) || ExceptionIn(sent) == "RecoveryInProgressException") sent.is_transient = true;
    return sent;
  }));
  if (!reply.ok()) return Failure(ErrorKind::kIo, "write", path, reply);
  if (!reply.in_doubt) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const FileEntry entry, Stat(path));
  return entry.size == end ? Status::OK()
                           : Status::IOError("cannot write ", path, ": a part was lost or repeated");
}

Result<std::unique_ptr<Upload>> Hdfs::StartUpload(const std::string& path) {
  return std::make_unique<HdfsUpload>(*this, path);
}

Status Hdfs::Publish(const std::string& from, const std::string& path, std::string_view bytes, bool replace) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  // With options, RENAME says why it refuses, and never moves a file into a folder of the new name.
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("PUT", from,
                                                {{"op", "RENAME"},
                                                 {"destination", "/" + key},
                                                 {"renameoptions", replace ? "OVERWRITE" : "NONE"}}));
  if (reply.ok()) return Status::OK();
  // Once the file is out of the way, no request that is still under way can rename it.
  const Status removed = Remove(from, false);
  if (reply.in_doubt) {
    const Result<Piece> found = Read(path, 0, -1);
    if (found.ok() && found->bytes == bytes) return Status::OK();
    const bool is_known = removed.ok() && (found.ok() ? !replace : Is(found.status(), ErrorKind::kNotFound));
    if (!is_known) return Failure(ErrorKind::kOutcomeUnknown, "tell whether it has written", path, reply);
  }
  return SaysExists(reply) ? Conflict("cannot write ", path, ": it exists")
                           : HdfsRefusal("write", path, reply);
}

Status Hdfs::WriteAside(const std::string& path, std::string_view bytes, bool replace) {
  const std::string aside =
      JoinPath(posix::Parent(path), std::string(posix::kTemporaryPrefix) + RandomUuid());
  ARROW_RETURN_NOT_OK(Overwrite(aside, bytes));
  return Publish(aside, path, bytes, replace);
}

Status Hdfs::PutIfAbsent(const std::string& path, std::string_view bytes) {
  return bytes.empty() ? PutNew(path, bytes) : WriteAside(path, bytes, false);
}

Status Hdfs::Put(const std::string& path, std::string_view bytes) { return WriteAside(path, bytes, true); }

/// By the name node's clock, as the file's first time was.
Status Hdfs::Refresh(const std::string& path, std::string_view /*bytes*/) {
  Time now;
  ARROW_RETURN_NOT_OK(Describe(path, now));
  const std::string millis = std::to_string((now + std::chrono::seconds(1)).time_since_epoch().count());
  ARROW_ASSIGN_OR_RAISE(const Reply reply,
                        Call("PUT", path, {{"op", "SETTIMES"}, {"modificationtime", millis}}));
  return reply.ok() ? Status::OK() : HdfsRefusal("touch", path, reply);
}

Status Hdfs::MakeFolder(const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("PUT", folder, {{"op", "MKDIRS"}}));
  return reply.ok() ? Status::OK() : Failure(ErrorKind::kIo, "create the folder", folder, reply);
}

Status Hdfs::Remove(const std::string& path, bool with_contents) {
  ARROW_ASSIGN_OR_RAISE(
      const Reply reply,
      Call("DELETE", path, {{"op", "DELETE"}, {"recursive", with_contents ? "true" : "false"}}));
  return reply.ok() || SaysMissing(reply) ? Status::OK() : HdfsRefusal("delete", path, reply);
}

Status Hdfs::DeleteAll(const std::vector<std::string>& paths) {
  return ParallelFor(kParallelRequests, paths.size(), [&](size_t i) { return Remove(paths[i], false); });
}

Status Hdfs::DeleteFolder(const std::string& folder) { return Remove(folder, true); }

Result<std::shared_ptr<Storage>> OpenHdfs(const Uri& root, const StoreOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto name_nodes, NameNodesOf(root, options));
  return std::make_shared<Hdfs>(root, options, std::move(name_nodes));
}

}  // namespace cowl::remote
