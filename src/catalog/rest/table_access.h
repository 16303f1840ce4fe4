#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "catalog/rest/client.h"
#include "storage/delegation.h"

namespace calve {

// The access to a table's files that a REST catalog gives: vended credentials, or signatures.
class TableAccess : public Delegation {
 public:
  // `first` is the reply that loaded the table, without its metadata, if there has been one.
  // `staging` is the call that staged it, if it does not exist yet.
  TableAccess(std::shared_ptr<RestClient> client, TableName name, std::optional<Json> first,
              std::optional<RestClient::Call> staging);

  Properties For(std::string_view location) override;
  void Discard(std::string_view location, const Properties& refused) override;
  void Sign(HttpRequest& request, std::string_view region) override;

 private:
  struct Grant;
  using GrantPtr = std::shared_ptr<const Grant>;

  GrantPtr Current();
  Json AskAgain();

  std::shared_ptr<RestClient> client_;
  TableName name_;
  std::optional<RestClient::Call> staging_;
  // These two are only touched while the grant is renewed.
  std::optional<Json> reply_;
  bool reply_is_used_;
  Renewing<GrantPtr> grant_;
};

}  // namespace calve
