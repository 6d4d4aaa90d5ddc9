// Azure Blob Storage. Accounts with a hierarchical namespace (ADLS Gen2) speak the same protocol.

#include <algorithm>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/remote/credentials.h"
#include "storage/remote/object_storage.h"

namespace cowl::remote {
namespace {

struct AzureAccount {
  std::string name;
  std::string container_url;
  std::string key;  ///< Decoded.
  std::string sas;
};

Result<Credentials> FindAzureToken(const StoreOptions& options) {
  if (!options.Get("azure_storage_token").empty())
    return Credentials{.token = options.Get("azure_storage_token")};
  const Http http(options);
  const std::string client = options.Get("azure_storage_client_id");
  const std::string secret = options.Get("azure_storage_client_secret");
  const std::string file = options.Get("azure_federated_token_file");
  if (secret.empty() && file.empty()) {
    std::string url = options.Get("azure_msi_endpoint");
    if (url.empty()) url = "http://169.254.169.254/metadata/identity/oauth2/token";
    Pairs query{{"api-version", "2019-08-01"}, {"resource", "https://storage.azure.com/"}};
    if (!client.empty()) query.emplace_back("client_id", client);
    return At("no Azure credentials are set, and the machine has no managed identity",
              FetchBearerToken(http, {.url = url + "?" + FormEncode(query),
                                      .headers = {{"metadata", "true"}},
                                      .is_nearby = true}));
  }
  const std::string tenant = options.Get("azure_storage_tenant_id");
  if (client.empty() || tenant.empty())
    return InvalidInput("signing in to Azure needs azure_client_id and azure_tenant_id");
  Pairs form{{"grant_type", "client_credentials"},
             {"scope", "https://storage.azure.com/.default"},
             {"client_id", client}};
  if (secret.empty()) {
    const Result<std::string> token = ReadLocalFile(file);
    if (!token.ok()) return Status::IOError("the federated token: ", token.status().message());
    form.emplace_back("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form.emplace_back("client_assertion", Trim(*token));
  } else {
    form.emplace_back("client_secret", secret);
  }
  ARROW_ASSIGN_OR_RAISE(std::string host, options.Url("azure_storage_authority_host"));
  if (host.empty()) host = "https://login.microsoftonline.com";
  return FetchBearerToken(http, host + "/" + UrlEncode(tenant) + "/oauth2/v2.0/token", form);
}

/// The Authorization header's value. The headers and the query are sorted.
std::string SharedKey(const AzureAccount& account, const Request& request, const Pairs& query) {
  const Reply named{.headers = request.headers};
  std::string text =
      request.method + "\n\n\n" + (request.body.empty() ? "" : std::to_string(request.body.size())) + "\n";
  for (const char* name : {"content-md5", "content-type", "date", "if-modified-since", "if-match",
                           "if-none-match", "if-unmodified-since", "range"}) {
    text += named.Header(name) + "\n";
  }
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-ms-")) text += name + ":" + value + "\n";
  }
  const size_t path = request.url.find('/', request.url.find("://") + 3);
  text += "/" + account.name + request.url.substr(path, request.url.find('?') - path);
  for (const auto& [name, value] : query) text += "\n" + name + ":" + value;
  return "SharedKey " + account.name + ":" + absl::Base64Escape(HmacSha256(account.key, text));
}

class Azure final : public ObjectStorage {
 public:
  Azure(const Uri& root, const StoreOptions& given, AzureAccount account)
      : ObjectStorage(root, given),
        account_(std::move(account)),
        token_([this] { return FindAzureToken(options()); }) {}

  Result<std::unique_ptr<Upload>> StartUpload(const std::string& path) override;

  Result<Reply> Call(const std::string& method, const std::string& key, Pairs query = {},
                     const Pairs& headers = {}, std::string_view body = "") {
    std::sort(query.begin(), query.end());
    std::string url = account_.container_url + (key.empty() ? "" : "/" + UrlEncode(key, "/"));
    if (!query.empty()) url += "?" + FormEncode(query);
    if (!account_.sas.empty()) url += (query.empty() ? "?" : "&") + account_.sas;
    return http().Retry([&]() -> Result<Reply> {
      Request request{method, url, headers, body};
      request.headers.emplace_back("x-ms-date", FormatWireTime("%a, %d %b %Y %H:%M:%S GMT", WallClock()));
      request.headers.emplace_back("x-ms-version", "2021-12-02");
      std::sort(request.headers.begin(), request.headers.end());
      if (!account_.sas.empty()) {
        for (const std::string_view field : Split(account_.sas, '&')) {
          if (field.starts_with("sig="))
            request.secrets = {std::string(field.substr(4)), UrlDecode(field.substr(4))};
        }
      } else if (!account_.key.empty()) {
        request.headers.emplace_back("authorization", SharedKey(account_, request, query));
      } else if (!options().IsOn("azure_skip_signature")) {
        ARROW_ASSIGN_OR_RAISE(const Credentials credentials, token_.Get());
        request.headers.emplace_back("authorization",
                                     "Bearer " + request.secrets.emplace_back(credentials.token));
      }
      ARROW_ASSIGN_OR_RAISE(Reply reply, http().Send(request));
      // Azurite has no code for that.
      if (reply.Header("x-ms-error-code") == "Md5Mismatch" ||
          (reply.status == 400 && reply.body.find("contentMD5") != std::string::npos))
        reply.is_transient = true;
      return reply;
    });
  }

  std::string HadoopPath(const std::string& path) const override {
    Uri uri = Uri::Parse(path);
    if (uri.scheme != "az" && uri.scheme != "azure") return path;
    if (uri.authority.find('@') == std::string::npos)
      uri.authority += "@" + account_.name + ".dfs.core.windows.net";
    return "abfss://" + uri.authority + "/" + uri.key;
  }

 private:
  Result<Reply> GetObject(const std::string& key, const std::string& range) override {
    return Call("GET", key, {}, range.empty() ? Pairs() : Pairs{{"x-ms-range", range}});
  }

  Result<FileEntry> HeadObject(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("HEAD", key));
    ARROW_ASSIGN_OR_RAISE(FileEntry entry, EntryIn(key, reply));
    entry.is_folder = reply.Header("x-ms-meta-hdi_isfolder") == "true";
    return entry;
  }

  Result<Reply> PutObject(const std::string& key, std::string_view bytes,
                          const Condition& condition) override {
    Pairs headers = WithMd5({{"x-ms-blob-type", "BlockBlob"}}, bytes);
    if (condition.wants_absence()) {
      headers.emplace_back("if-none-match", "*");
    } else if (condition.version) {
      headers.emplace_back("if-match", *condition.version);
    }
    return Call("PUT", key, {}, headers, bytes);
  }

  Result<Reply> PutFolder(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(
        Reply reply,
        Call("PUT", key, {},
             {{"x-ms-blob-type", "BlockBlob"}, {"x-ms-meta-hdi_isfolder", "true"}, {"if-none-match", "*"}}));
    return IsUnmetCondition(reply) ? Reply{.status = 200} : reply;
  }

  Result<Reply> DeleteObject(const std::string& key) override { return Call("DELETE", key); }

  Result<Page> ListObjects(const PageRequest& request) override {
    Pairs query{{"restype", "container"},
                {"comp", "list"},
                {"include", "metadata"},
                {"maxresults", std::to_string(request.limit)}};
    if (!request.prefix.empty()) query.emplace_back("prefix", request.prefix);
    if (!request.is_deep) query.emplace_back("delimiter", "/");
    if (!request.token.empty()) query.emplace_back("marker", request.token);
    ARROW_ASSIGN_OR_RAISE(const Reply reply, Call("GET", "", std::move(query)));
    if (!reply.ok()) return Refusal("list", request.prefix, reply);
    if (XmlElements(reply.body, "EnumerationResults").empty()) {
      return Status::IOError("cannot list ", PathOf(request.prefix), ": ", reply.host,
                             " does not answer as Azure does");
    }
    const auto name = [](std::string_view item) {
      const bool is_encoded = item.find("<Name Encoded=\"true\"") != item.npos;
      return is_encoded ? UrlDecode(XmlText(item, "Name")) : XmlText(item, "Name");
    };
    Page page{.next = XmlText(reply.body, "NextMarker")};
    for (const std::string_view item : XmlElements(reply.body, "Blob")) {
      page.entries.push_back({name(item), XmlText(item, "hdi_isfolder") == "true",
                              ParseInt(XmlText(item, "Content-Length")).value_or(0),
                              ParseWireTime(XmlText(item, "Last-Modified")).value_or(Time())});
      page.versions[page.entries.back().name] = XmlText(item, "Etag");
    }
    for (const std::string_view item : XmlElements(reply.body, "BlobPrefix"))
      page.entries.push_back({name(item), true});
    return page;
  }

  bool IsUnmetCondition(const Reply& reply) const override {
    return reply.status == 412 ||
           (reply.status == 409 && reply.Header("x-ms-error-code").ends_with("AlreadyExists"));
  }
  bool IsMissingBucket(const Reply& reply) const override {
    return reply.Header("x-ms-error-code") == "ContainerNotFound";
  }
  bool ReadsFromTheEnd() const override { return false; }
  bool NamesFolders() const override { return true; }

  const AzureAccount account_;
  CredentialCache token_;
};

/// Azure drops blocks that no list takes up, after a week.
class AzureUpload final : public Upload {
 public:
  AzureUpload(Azure& azure, std::string key) : azure_(azure), key_(std::move(key)) {}

  bool is_parallel() const override { return true; }

  Status Send(int number, int64_t /*offset*/, std::string_view bytes) override {
    ARROW_ASSIGN_OR_RAISE(const Reply reply,
                          azure_.Call("PUT", key_, {{"comp", "block"}, {"blockid", BlockId(number)}},
                                      WithMd5({}, bytes), bytes));
    return reply.ok() ? Status::OK() : azure_.Refusal("write", key_, reply);
  }

  Status Finish(int number, int64_t offset, std::string_view bytes) override {
    ARROW_RETURN_NOT_OK(Send(number, offset, bytes));
    std::string body = R"(<?xml version="1.0" encoding="utf-8"?><BlockList>)";
    for (int block = 1; block <= number; ++block) body += "<Latest>" + BlockId(block) + "</Latest>";
    body += "</BlockList>";
    ARROW_ASSIGN_OR_RAISE(const Reply reply,
                          azure_.Call("PUT", key_, {{"comp", "blocklist"}}, {{"if-none-match", "*"}}, body));
    return azure_.JudgeUpload(key_, offset + std::ssize(bytes), reply);
  }

 private:
  /// All have one length, and no other upload of the same name shares any.
  std::string BlockId(int number) const { return absl::Base64Escape(fmt::format("{}{:06}", id_, number)); }

  Azure& azure_;
  const std::string key_;
  const std::string id_ = RandomUuid();
};

Result<std::unique_ptr<Upload>> Azure::StartUpload(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(std::string key, KeyOf(path));
  return std::make_unique<AzureUpload>(*this, std::move(key));
}

}  // namespace

Result<std::shared_ptr<Storage>> OpenAzure(const Uri& root, const StoreOptions& options) {
  const std::string connection = options.Get("azure_storage_connection_string");
  Settings fields;
  for (const std::string_view field : Split(connection, ';')) {
    const size_t equals = field.find('=');
    if (equals != field.npos)
      fields[std::string(Trim(field.substr(0, equals)))] = Trim(field.substr(equals + 1));
  }
  const auto setting = [&](std::string_view option, const std::string& field) {
    return fields[field].empty() || !options.Given(option).empty() ? options.Get(option) : fields[field];
  };
  // Either `container`, or Hadoop's `container@account.dfs.core.windows.net`.
  const size_t at = root.authority.find('@');
  std::string host = at == std::string::npos ? "" : root.authority.substr(at + 1);
  AzureAccount account{.name = host.empty() ? setting("azure_storage_account_name", "AccountName")
                                            : host.substr(0, host.find('.')),
                       .sas = setting("azure_storage_sas_key", "SharedAccessSignature")};
  if (account.name.empty())
    return InvalidInput("a table in Azure needs the storage option azure_storage_account_name");
  if (account.sas.starts_with('?')) account.sas.erase(0, 1);
  if (!absl::Base64Unescape(setting("azure_storage_account_key", "AccountKey"), &account.key)) {
    return InvalidInput("azure_storage_account_key is not in Base64");
  }
  ARROW_ASSIGN_OR_RAISE(
      std::string endpoint,
      options.CheckUrl("azure_storage_endpoint", setting("azure_storage_endpoint", "BlobEndpoint")));
  if (endpoint.empty()) {
    if (host.empty())
      host = account.name + ".blob." +
             (fields["EndpointSuffix"].empty() ? "core.windows.net" : fields["EndpointSuffix"]);
    if (const size_t dfs = host.find(".dfs."); dfs != host.npos) host.replace(dfs, 5, ".blob.");
    endpoint = "https://" + host;
  }
  account.container_url = endpoint + "/" + root.authority.substr(0, at);
  return std::make_shared<Azure>(root, options, std::move(account));
}

}  // namespace cowl::remote
