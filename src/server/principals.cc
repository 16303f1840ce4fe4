#include "server/principals.h"

#include <algorithm>

#include "base/json.h"
#include "net/auth/crypto.h"

namespace calve::server {
namespace {

constexpr size_t kLongestPrincipal = 128;

// With so many random bits, a slow hash would add nothing.
std::string NewSecret() { return ToHex(net::SecureRandomBytes(24)); }
std::string HashOf(std::string_view secret) { return ToHex(net::Sha256(secret)); }

bool IsValidName(std::string_view name) {
  const auto fits = [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '.' || c == '_' || c == '-' || c == '@';
  };
  return !name.empty() && name.size() <= kLongestPrincipal && name[0] != '-' && name[0] != '@' &&
         std::ranges::all_of(name, fits);
}

std::optional<Principal> FirstOf(std::vector<Principal> found) {
  return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
}

}  // namespace

std::string NameOf(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

Role ParseRole(std::string_view name) {
  const auto found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end()) Fail(kInvalid, "there is no role '{}'", name);
  return static_cast<Role>(found - kRoleNames.begin());
}

std::string Principal::Rights() const {
  Strings spaces;
  for (const Namespace& space : namespaces) spaces.push_back(Join(space, "."));
  return Format("{} of {}", NameOf(role), spaces.empty() ? "all namespaces" : Join(spaces, ", "));
}

bool Principal::HasSecret(std::string_view secret) const { return secret_hash == HashOf(secret); }

bool Principal::CanAccess(const Namespace& space) const {
  return namespaces.empty() || std::ranges::any_of(namespaces, [&](const Namespace& own) {
           return catalog::IsWithin(space, own);
         });
}

bool Principal::CanSee(const Namespace& space) const {
  return CanAccess(space) || std::ranges::any_of(namespaces, [&](const Namespace& own) {
           return catalog::IsWithin(own, space);
         });
}

std::string Principals::Add(const Principal& principal) {
  if (!IsValidName(principal.name)) {
    Fail(kInvalid, "a principal's name has up to {} letters and digits, and . _ - @ between them",
         kLongestPrincipal);
  }
  std::string secret = NewSecret();
  const Strings row = {principal.name, NameOf(principal.role),
                       SerializeJson(Json(principal.namespaces)), HashOf(secret)};
  const std::string insert =
      "INSERT INTO calve_principals VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
  if (state_->Run(insert, row).changed == 0)
    Fail(kInvalid, "there is a principal '{}' already; for a new secret, rotate it",
         principal.name);
  return secret;
}

std::string Principals::Rotate(const std::string& name) {
  std::string secret = NewSecret();
  const std::string update = "UPDATE calve_principals SET secret_hash = $2 WHERE name = $1";
  if (state_->Run(update, {name, HashOf(secret)}).changed == 0) FailAsUnknown(name);
  return secret;
}

void Principals::Remove(const std::string& name) {
  if (state_->Run("DELETE FROM calve_principals WHERE name = $1", {name}).changed == 0)
    FailAsUnknown(name);
}

void Principals::FailAsUnknown(const std::string& name) {
  Strings names;
  for (const Principal& principal : List()) names.push_back(principal.name);
  Fail(kInvalid, "there is no principal '{}'{}", name, Suggestion(name, names));
}

std::vector<Principal> Principals::Select(const std::string& condition, const Strings& parameters) {
  std::vector<Principal> principals;
  const auto found = state_->Run(
      "SELECT name, role, namespaces, p.secret_hash FROM calve_principals p " + condition,
      parameters);
  for (const Strings& row : found.rows)
    principals.push_back({row[0], ParseRole(row[1]), ParseJson(row[2]), row[3]});
  return principals;
}

std::vector<Principal> Principals::List() { return Select("ORDER BY name", {}); }

std::optional<Principal> Principals::Find(const std::string& name) {
  if (!IsValidName(name)) return std::nullopt;
  return FirstOf(Select("WHERE name = $1", {name}));
}

std::optional<Principal> Principals::FindByToken(std::string_view token) {
  return FirstOf(
      Select("JOIN calve_tokens t ON t.principal = name AND t.secret_hash = p.secret_hash WHERE "
             "token_hash = $1 AND expires_ms > CAST($2 AS BIGINT)",
             {HashOf(token), std::to_string(runtime_->NowMs())}));
}

std::string Principals::IssueToken(const Principal& principal, int64_t lifetime_ms) {
  std::string token = NewSecret();
  const int64_t now = runtime_->NowMs();
  state_->Run("DELETE FROM calve_tokens WHERE expires_ms <= CAST($1 AS BIGINT)",
              {std::to_string(now)});
  state_->Run(
      "INSERT INTO calve_tokens VALUES ($1, $2, $3, CAST($4 AS BIGINT))",
      {HashOf(token), principal.name, principal.secret_hash, std::to_string(now + lifetime_ms)});
  return token;
}

}  // namespace calve::server
