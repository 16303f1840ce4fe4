#pragma once

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"

namespace calve::server {

// Each role includes the rights of those before it.
enum class Role { kReader, kWriter, kAdmin };
inline const Strings kRoleNames = {"reader", "writer", "admin"};

std::string NameOf(Role role);
Role ParseRole(std::string_view name);

struct Principal {
  std::string name;  // Also its client id.
  Role role = Role::kReader;
  // The principal has access to these namespaces and their descendants, or to all if this is empty.
  std::vector<Namespace> namespaces;
  std::string secret_hash;
  bool is_anonymous = false;

  // Such as "reader of sales, hr".
  std::string Rights() const;
  bool HasSecret(std::string_view secret) const;
  bool CanAccess(const Namespace& space) const;
  // Also true for the ancestors of the principal's namespaces, so that it can navigate to them.
  bool CanSee(const Namespace& space) const;
};

// The principals and their tokens. Secrets and tokens are random, and only their hashes are stored.
// Nothing is cached, so a change applies at once on every server that shares the state.
class Principals {
 public:
  Principals(std::shared_ptr<catalog::Database> state, std::shared_ptr<Runtime> runtime)
      : state_(std::move(state)), runtime_(std::move(runtime)) {}

  // Add and Rotate return the new secret.
  std::string Add(const Principal& principal);
  std::string Rotate(const std::string& name);
  void Remove(const std::string& name);
  std::vector<Principal> List();

  std::optional<Principal> Find(const std::string& name);
  std::optional<Principal> FindByToken(std::string_view token);
  // The token is valid for `lifetime_ms`, or until the secret in `principal` is rotated or removed.
  std::string IssueToken(const Principal& principal, int64_t lifetime_ms);

 private:
  std::vector<Principal> Select(const std::string& condition, const Strings& parameters);
  [[noreturn]] void FailAsUnknown(const std::string& name);

  std::shared_ptr<catalog::Database> state_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace calve::server
