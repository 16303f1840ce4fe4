#pragma once

#include <memory>
#include <optional>
#include <string>

#include "catalog/catalog.h"
#include "catalog/pointer/database.h"

namespace calve::server {

// Each may do all that those before it may.
enum class Role { kReader, kWriter, kAdmin };
inline const Strings kRoleNames = {"reader", "writer", "admin"};

std::string NameOf(Role role);
Role ParseRole(std::string_view name);

struct Principal {
  std::string name;  // Also its client id.
  Role role = Role::kReader;
  // It reaches these and all within them, or everything if there are none.
  std::vector<Namespace> namespaces;
  std::string secret_hash;

  bool Reaches(const Namespace& space) const;
  // It also sees the namespaces on the way to its own.
  bool Sees(const Namespace& space) const;
};

// Who may use the server. Secrets and tokens are random, and only their hashes are kept. Nothing is
// cached, so a change holds at once on every server that shares the state.
class Principals {
 public:
  Principals(std::shared_ptr<catalog::Database> state, std::shared_ptr<Runtime> runtime)
      : state_(std::move(state)), runtime_(std::move(runtime)) {}

  // These two return the new secret.
  std::string Add(const Principal& principal);
  std::string Rotate(const std::string& name);
  void Remove(const std::string& name);
  std::vector<Principal> List();

  std::optional<Principal> Find(const std::string& name);
  std::optional<Principal> FindByToken(std::string_view token);
  static bool HasSecret(const Principal& principal, std::string_view secret);
  // It ends when its time is up, or with the secret that the principal has here.
  std::string IssueToken(const Principal& principal, int64_t lifetime_ms);

 private:
  std::vector<Principal> Select(const std::string& condition, const Strings& parameters);
  [[noreturn]] void FailAsUnknown(const std::string& name);

  std::shared_ptr<catalog::Database> state_;
  std::shared_ptr<Runtime> runtime_;
};

}  // namespace calve::server
