#include "input/database/secrets.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "db/driver_message.h"

namespace calve::input {
namespace {

constexpr size_t kNowhere = std::string::npos;

bool IsSecret(std::string_view option) {
  static const Strings kWords = {"pwd", "pass", "secret", "token", "key", "credential", "authoriz"};
  return std::ranges::any_of(
      kWords, [lower = Lower(option)](const auto& word) { return Contains(lower, word); });
}

Strings Pieces(std::string text, std::string_view separators) {
  for (const char separator : separators) std::ranges::replace(text, separator, '\0');
  return Split(text, '\0');
}

}  // namespace

std::string ExpandVariables(std::string_view text) {
  const size_t begin = text.find("${");
  const size_t end = text.find('}', begin);
  if (end == kNowhere) return std::string(text);
  const std::string name(text.substr(begin + 2, end - begin - 2));
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) Fail(kInvalid, "the source names ${{{}}}, which is not set", name);
  return Format("{}{}{}", text.substr(0, begin), value, ExpandVariables(text.substr(end + 1)));
}

void Secrets::Add(std::string_view option, const std::string& value) {
  if (IsSecret(option)) secrets_.push_back(value);
  // The value may be a URI. A driver that misreads its password repeats parts of it.
  const size_t scheme = value.find("://");
  const size_t colon = value.find(':', scheme == kNowhere ? 0 : scheme + 3);
  if (const size_t at = value.rfind('@'); at != kNowhere && colon < at) {
    for (const std::string& piece : Pieces(value.substr(colon + 1, at - colon - 1), "@/:?"))
      secrets_.push_back(piece);
  }
  for (const std::string& pair : Pieces(value, "?&; ")) {
    const size_t equals = pair.find('=');
    if (equals != kNowhere && IsSecret(pair.substr(0, equals)))
      secrets_.push_back(pair.substr(equals + 1));
  }
  std::erase(secrets_, "");
  std::ranges::sort(secrets_, std::greater(), &std::string::size);
}

void Secrets::FailRedacted(std::string_view driver, std::string_view state,
                           std::string_view message) const {
  std::string text(message);
  for (const std::string& secret : secrets_) {
    for (size_t at = 0; (at = text.find(secret, at)) != kNowhere; at += 3)
      text.replace(at, secret.size(), "***");
  }
  Fail(db::KindOfFailure(state, message), "{}: {}", driver,
       text.empty() ? "the driver failed without saying why" : db::OneLine(text));
}

}  // namespace calve::input
