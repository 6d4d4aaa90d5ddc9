#include "storage/remote/wire.h"

#include <charconv>
#include <cstdlib>
#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <arrow/buffer.h>
#include <nlohmann/json.hpp>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include "base/errors.h"

namespace cowl::remote {
namespace {

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Writable(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string Digest(const EVP_MD* kind, std::string_view bytes) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), Writable(digest), &size, kind, nullptr);
  digest.resize(size);
  return digest;
}

/// The character that `&name;` stands for, or 0. Servers write only ASCII by its number.
char Entity(std::string_view name) {
  if (name == "amp") return '&';
  if (name == "lt") return '<';
  if (name == "gt") return '>';
  if (name == "quot") return '"';
  if (name == "apos") return '\'';
  if (!name.starts_with('#')) return 0;
  const bool is_hex = name.starts_with("#x");
  int code = 0;
  std::from_chars(name.data() + (is_hex ? 2 : 1), name.data() + name.size(), code, is_hex ? 16 : 10);
  return code < 128 ? static_cast<char>(code) : '\0';
}

}  // namespace

std::string UrlEncode(std::string_view text, std::string_view keep) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  constexpr std::string_view kPlain = "-._~";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_isalnum(byte) || kPlain.find(c) != kPlain.npos || keep.find(c) != keep.npos) {
      encoded += c;
    } else {
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

std::string UrlDecode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += text[i] == '+' ? ' ' : text[i];
    }
  }
  return decoded;
}

std::string FormEncode(const Pairs& pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    if (!text.empty()) text += '&';
    text += UrlEncode(name) + '=' + UrlEncode(value);
  }
  return text;
}

std::string_view AuthorityOf(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != url.npos) url.remove_prefix(scheme + 3);
  return url.substr(0, url.find_first_of("/?"));
}

std::vector<std::string_view> XmlElements(std::string_view xml, std::string_view name) {
  const std::string opening = "<" + std::string(name);
  const std::string closing = "</" + std::string(name) + ">";
  std::vector<std::string_view> found;
  for (size_t at = xml.find(opening); at != xml.npos; at = xml.find(opening, at)) {
    at += opening.size();
    const size_t start = xml.find('>', at);
    if (start == xml.npos) break;
    if ((start != at && xml[at] != ' ') || xml[start - 1] == '/') continue;
    at = xml.find(closing, start);
    if (at == xml.npos) break;
    found.push_back(xml.substr(start + 1, at - start - 1));
  }
  return found;
}

std::string XmlText(std::string_view xml, std::string_view name) {
  const auto elements = XmlElements(xml, name);
  const std::string_view escaped = elements.empty() ? "" : elements.front();
  std::string text;
  for (size_t i = 0; i < escaped.size(); ++i) {
    const size_t end = escaped[i] == '&' ? escaped.find(';', i) : escaped.npos;
    const char meant = end == escaped.npos ? '\0' : Entity(escaped.substr(i + 1, end - i - 1));
    text += meant == '\0' ? escaped[i] : meant;
    if (meant != '\0') i = end;
  }
  return text;
}

std::string XmlEscape(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string JsonText(std::string_view json, const std::string& name) {
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

std::optional<Time> ParseWireTime(std::string_view text) {
  for (const char* format : {absl::RFC3339_full, "%a, %d %b %Y %H:%M:%S GMT"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) {
      return Time(std::chrono::milliseconds(absl::ToUnixMillis(time)));
    }
  }
  return std::nullopt;
}

std::string FormatWireTime(const char* format, Time time) {
  return absl::FormatTime(format, absl::FromUnixMillis(time.time_since_epoch().count()), absl::UTCTimeZone());
}

Time WallClock() { return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

std::string Md5(std::string_view bytes) { return Digest(EVP_md5(), bytes); }
std::string Sha256(std::string_view bytes) { return Digest(EVP_sha256(), bytes); }

std::string HmacSha256(std::string_view key, std::string_view bytes) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Unsigned(bytes), bytes.size(),
       Writable(digest), &size);
  digest.resize(size);
  return digest;
}

Result<std::string> SignRsaSha256(std::string_view pem_key, std::string_view bytes) {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(
      BIO_new_mem_buf(pem_key.data(), static_cast<int>(pem_key.size())), BIO_free);
  char no_password = '\0';  // Or OpenSSL would ask for one on the terminal.
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(text.get(), nullptr, nullptr, &no_password), EVP_PKEY_free);
  if (!key) return InvalidInput("its private key cannot be read");
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = EVP_PKEY_get_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), Writable(signature), &size, Unsigned(bytes), bytes.size()) != 1) {
    return InvalidInput("its private key cannot sign");
  }
  signature.resize(size);
  return signature;
}

Pairs WithMd5(Pairs headers, std::string_view body) {
  // OpenSSL has no MD5 in FIPS mode.
  if (const std::string digest = Md5(body); !digest.empty())
    headers.emplace_back("content-md5", absl::Base64Escape(digest));
  return headers;
}

Result<std::string> ReadLocalFile(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, LocalStorage()->Read(path));
  return bytes->ToString();
}

std::string Environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace cowl::remote
