#include "storage/remote/http.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include <absl/strings/str_replace.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>

#include "base/errors.h"
#include "base/text.h"

namespace cowl::remote {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kFirstPause{100};
constexpr milliseconds kLongestPause{5000};
constexpr milliseconds kNearbyConnectTimeout{1000};
/// A server that has never been reached is more likely misspelled than busy.
constexpr int kRetriesBeforeFirstConnection = 2;
/// How long a request may make no progress once the caller has cancelled.
constexpr milliseconds kPatienceWhenCancelled{1500};
constexpr size_t kMostIdleHandles = 32;

/// libcurl's functions, and handles that are not in use. Each keeps its connections open.
class Curl {
 public:
  /// Null if the library is missing. It is never destroyed, because threads may outlive static objects.
  static Curl* Get() {
    static Curl* const curl = Load();
    return curl;
  }

  CURL* Borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return init_();
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  void Return(CURL* handle) {
    reset_(handle);
    const std::scoped_lock lock(mutex_);
    if (idle_.size() == kMostIdleHandles) return cleanup_(handle);
    idle_.push_back(handle);
  }

  decltype(&curl_easy_setopt) set = nullptr;
  decltype(&curl_easy_getinfo) get = nullptr;
  decltype(&curl_easy_perform) perform = nullptr;
  decltype(&curl_easy_strerror) explain = nullptr;
  decltype(&curl_slist_append) append = nullptr;
  decltype(&curl_slist_free_all) free_list = nullptr;

 private:
  static Curl* Load() {
    void* library = dlopen("libcurl.so.4", RTLD_NOW);
    if (library == nullptr) library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (library == nullptr) return nullptr;
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
      return function != nullptr;
    };
    auto curl = std::make_unique<Curl>();
    decltype(&curl_global_init) start = nullptr;
    if (!find(start, "curl_global_init") || !find(curl->init_, "curl_easy_init") ||
        !find(curl->reset_, "curl_easy_reset") || !find(curl->cleanup_, "curl_easy_cleanup") ||
        !find(curl->set, "curl_easy_setopt") || !find(curl->get, "curl_easy_getinfo") ||
        !find(curl->perform, "curl_easy_perform") || !find(curl->explain, "curl_easy_strerror") ||
        !find(curl->append, "curl_slist_append") || !find(curl->free_list, "curl_slist_free_all") ||
        start(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
      return nullptr;
    }
    // A forked child must neither use its parent's connections nor close them.
    pthread_atfork([] { Get()->mutex_.lock(); }, [] { Get()->mutex_.unlock(); },
                   [] {
                     Get()->idle_.clear();
                     Get()->mutex_.unlock();
                   });
    return curl.release();
  }

  decltype(&curl_easy_init) init_ = nullptr;
  decltype(&curl_easy_reset) reset_ = nullptr;
  decltype(&curl_easy_cleanup) cleanup_ = nullptr;
  std::mutex mutex_;
  std::vector<CURL*> idle_;
};

struct Transfer {
  Reply reply;
  std::string_view body;
  size_t sent = 0;
  bool is_head = false;
  int starts = 0;  ///< More than one if libcurl found a kept connection dead, and sent the request again.
  const std::function<bool()>* cancelled = nullptr;
  curl_off_t moved = 0;
  steady_clock::time_point last_move = steady_clock::now();
};

size_t OnHeader(char* data, size_t /*one*/, size_t size, void* state) noexcept try {
  auto& transfer = *static_cast<Transfer*>(state);
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    transfer.reply.headers.clear();
  } else if (const size_t colon = line.find(':'); colon != line.npos) {
    const auto& [name, value] =
        transfer.reply.headers.emplace_back(Lower(line.substr(0, colon)), Trim(line.substr(colon + 1)));
    if (name == "content-length" && !transfer.is_head) {
      transfer.reply.body.reserve(std::clamp<int64_t>(ParseInt(value).value_or(0), 0, 64 << 20));
    }
  }
  return size;
} catch (const std::bad_alloc&) {
  return 0;
}

size_t OnBody(char* data, size_t /*one*/, size_t size, void* state) noexcept try {
  static_cast<Transfer*>(state)->reply.body.append(data, size);
  return size;
} catch (const std::bad_alloc&) {
  return 0;
}

size_t OnRead(char* out, size_t size, size_t count, void* state) noexcept {
  auto& transfer = *static_cast<Transfer*>(state);
  const size_t copied = transfer.body.copy(out, size * count, transfer.sent);
  transfer.sent += copied;
  return copied;
}

int OnSeek(void* state, curl_off_t offset, int /*origin*/) noexcept {
  static_cast<Transfer*>(state)->sent = static_cast<size_t>(offset);
  return CURL_SEEKFUNC_OK;
}

int OnStart(void* state, char* /*server*/, char* /*local*/, int /*server_port*/,
            int /*local_port*/) noexcept {
  ++static_cast<Transfer*>(state)->starts;
  return CURL_PREREQFUNC_OK;
}

int OnProgress(void* state, curl_off_t /*to_receive*/, curl_off_t received, curl_off_t /*to_send*/,
               curl_off_t sent) noexcept try {
  auto& transfer = *static_cast<Transfer*>(state);
  if (std::exchange(transfer.moved, received + sent) != received + sent)
    transfer.last_move = steady_clock::now();
  return steady_clock::now() - transfer.last_move > kPatienceWhenCancelled && (*transfer.cancelled)() ? 1 : 0;
} catch (...) {
  return 1;
}

bool IsLasting(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
         code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
}

milliseconds Scattered(milliseconds time) {
  std::random_device random;
  return std::chrono::ceil<milliseconds>(time * std::uniform_real_distribution(0.5, 1.0)(random));
}

/// The code and message of an error in any of the stores' formats.
std::string ServersWords(const std::string& body) {
  std::vector<std::string> words{XmlText(body, "Code"), XmlText(body, "Message")};
  if (const std::string error = JsonText(body, "error"); error.starts_with('{')) {
    words = {JsonText(error, "message")};
  } else if (!error.empty()) {
    words = {error, JsonText(body, "error_description")};
  } else if (const std::string exception = JsonText(body, "RemoteException"); !exception.empty()) {
    words = {JsonText(exception, "exception"), JsonText(exception, "message")};
  }
  std::erase(words, "");
  const std::string text = Join(words, ": ");
  return text.substr(0, std::min<size_t>(text.find_first_of("\r\n"), 400));
}

}  // namespace

std::string Reply::Header(std::string_view name) const {
  for (const auto& [known, value] : headers) {
    if (known == name) return value;
  }
  return "";
}

std::string Reply::Complaint() const {
  if (status == 0) return "no answer from " + host + ": " + body;
  const std::string words = ServersWords(body);
  return host + " answered " + std::to_string(status) + (words.empty() ? "" : ", " + words);
}

Http::Http(const StoreOptions& options)
    : max_retries_(options.max_retries),
      connect_timeout_(options.connect_timeout),
      timeout_(options.timeout),
      ca_bundle_(options.Get("ca_bundle")),
      proxy_(options.Get("proxy_url")),
      cancelled_(options.cancelled) {}

Result<Reply> Http::Send(const Request& request) const {
  Curl* const curl = Curl::Get();
  if (curl == nullptr) {
    return Unsupported("tables in a store need libcurl.so.4, which is missing; install libcurl4 or libcurl");
  }
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl->append(nullptr, "Expect:"),
                                                             curl->free_list);
  for (const auto& [name, value] : request.headers) {
    if (value.find_first_of("\r\n") != value.npos) {
      return InvalidInput("a storage option or credential holds a line break");
    }
    headers.reset(curl->append(headers.release(), (name + ": " + value).c_str()));
  }
  const auto give_back = [curl](CURL* used) { curl->Return(used); };
  const std::unique_ptr<CURL, decltype(give_back)> handle(curl->Borrow(), give_back);
  if (!handle || !headers) return Status::OutOfMemory("out of memory");

  Transfer transfer{.body = request.body, .is_head = request.method == "HEAD", .cancelled = &cancelled_};
  const auto set = [&](CURLoption option, auto value) { return curl->set(handle.get(), option, value); };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_USERAGENT, "cowl");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_CONNECTTIMEOUT_MS,
      static_cast<long>((request.is_nearby ? kNearbyConnectTimeout : connect_timeout_).count()));
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(std::chrono::ceil<std::chrono::seconds>(timeout_).count()));
  if (request.is_nearby) set(CURLOPT_TIMEOUT_MS, static_cast<long>(5 * kNearbyConnectTimeout.count()));
  if (request.is_nearby || !proxy_.empty()) set(CURLOPT_PROXY, request.is_nearby ? "" : proxy_.c_str());
  if (!ca_bundle_.empty()) set(CURLOPT_CAINFO, ca_bundle_.c_str());
  set(CURLOPT_HEADERFUNCTION, OnHeader);
  set(CURLOPT_WRITEFUNCTION, OnBody);
  set(CURLOPT_READFUNCTION, OnRead);
  set(CURLOPT_SEEKFUNCTION, OnSeek);
  set(CURLOPT_XFERINFOFUNCTION, OnProgress);
  set(CURLOPT_NOPROGRESS, cancelled_ ? 0L : 1L);
  const bool counts_starts = set(CURLOPT_PREREQFUNCTION, OnStart) == CURLE_OK;
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA,
                                  CURLOPT_PREREQDATA, CURLOPT_XFERINFODATA}) {
    set(option, static_cast<void*>(&transfer));
  }
  if (transfer.is_head) set(CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  set(CURLOPT_CUSTOMREQUEST, request.method.c_str());

  const CURLcode code = curl->perform(handle.get());
  long status = 0;
  curl->get(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (!counts_starts) {
    // Before libcurl 7.80, a request on a new connection may have gone out on a dead one first.
    long sent = 1;
    long connections = 1;
    curl->get(handle.get(), CURLINFO_REQUEST_SIZE, &sent);
    curl->get(handle.get(), CURLINFO_NUM_CONNECTS, &connections);
    if (sent > 0 || code == CURLE_OK) transfer.starts = connections == 0 ? 1 : 2;
  }
  if (transfer.starts > 0) has_connected_ = true;
  Reply reply = std::move(transfer.reply);
  reply.host = AuthorityOf(request.url);
  if (code != CURLE_OK) {
    reply.body = code == CURLE_ABORTED_BY_CALLBACK ? "interrupted" : curl->explain(code);
    reply.is_transient = !IsLasting(code);
    reply.in_doubt = transfer.starts > 0;
    return reply;
  }
  reply.status = static_cast<int>(status);
  reply.is_transient = status == 408 || status == 429 || (status >= 500 && status != 501);
  reply.in_doubt = transfer.starts > 1 || status >= 500;
  for (const std::string& secret : request.secrets) {
    if (reply.status < 400 || secret.empty()) continue;
    absl::StrReplaceAll({{secret, "***"}, {UrlEncode(secret), "***"}}, &reply.body);
  }
  return reply;
}

Result<Reply> Http::Retry(const std::function<Result<Reply>()>& attempt) const {
  bool in_doubt = false;
  milliseconds pause = kFirstPause;
  for (int retries = 0;; ++retries, pause = std::min(pause * 2, kLongestPause)) {
    Result<Reply> reply = attempt();
    if (!reply.ok() && !in_doubt) return reply;
    // The caller must hear of the doubt, whatever kept this try from being made.
    if (!reply.ok()) return Reply{.body = reply.status().message(), .host = "the server", .in_doubt = true};
    in_doubt = reply->in_doubt = in_doubt || reply->in_doubt;
    const bool gives_up =
        retries >= max_retries_ || (!has_connected_ && retries >= kRetriesBeforeFirstConnection);
    if (!reply->is_transient || gives_up) return reply;
    if (Pause(pause)) continue;
    return in_doubt ? reply : Result<Reply>(Status::Cancelled("interrupted"));
  }
}

bool Http::Pause(milliseconds time) const {
  for (time = Scattered(time);; time -= kFirstPause) {
    if (cancelled_ && cancelled_()) return false;
    if (time <= milliseconds(0)) return true;
    std::this_thread::sleep_for(std::min(time, kFirstPause));
  }
}

Result<Reply> Http::SendWithRetries(const Request& request) const {
  return Retry([&] { return Send(request); });
}

void SleepAbout(milliseconds time) { std::this_thread::sleep_for(Scattered(time)); }

}  // namespace cowl::remote
