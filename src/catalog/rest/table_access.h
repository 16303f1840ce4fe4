#pragma once

#include <mutex>

#include "catalog/rest/client.h"

namespace calve::catalog {

// Sends a call that returns a table, and negotiates access to its files: vended credentials, else
// remote signing, else none. Returns the response, whatever its status.
net::HttpResponse AskWithAccess(RestClient& client, RestClient::Call call);

// The access to one table's files that the catalog has given.
class TableAccess : public storage::Delegation {
 public:
  // `first` is the reply that loaded the table, if any, without its metadata. `staging` is the call
  // that staged the table, if the table does not exist yet.
  TableAccess(std::shared_ptr<RestClient> client, TableName name, std::optional<Json> first,
              std::optional<RestClient::Call> staging);

  Properties For(std::string_view location) override;
  void Discard(std::string_view location, const Properties& refused) override;
  void Sign(net::HttpRequest& request, std::string_view region) override;

  // Adds the "storage-credentials" that came with a scan's plan.
  void Adopt(const Json& credentials, const std::string& plan_id);

 private:
  struct Grant;
  using GrantPtr = std::shared_ptr<const Grant>;

  GrantPtr Current();
  Json FetchNewGrant();
  net::HttpResponse AskSigner(const Grant& grant, const net::HttpRequest& request,
                              std::string_view region);

  const std::shared_ptr<RestClient> client_;
  const TableName name_;
  const std::optional<RestClient::Call> staging_;
  net::Renewing<GrantPtr> grant_;

  std::mutex mutex_;  // Guards the members below.
  std::optional<Json> reply_;
  bool reply_is_used_;
  std::string plan_id_;
};

}  // namespace calve::catalog
