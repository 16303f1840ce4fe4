#pragma once

#include "catalog/rest/client.h"

namespace calve::catalog {

Json IdentifierOf(const TableName& name);

// Returns the protocol's request for a commit, as the table's server can take it.
Json BodyOfCommit(const TableName& name, const Table* base, const Restrictions& restrictions,
                  Commit commit);
// Sends several of those as one, with the errors of Catalog::CommitTable.
void SendTransaction(RestClient& client, const Json& bodies);

// Sends a commit, with the errors of Catalog::CommitTable, and returns the reply to one that
// landed. `restrictions` are those of `base`, or of the new table.
net::HttpResponse SendCommit(RestClient& client, const TableName& name, const Table* base,
                             const Restrictions& restrictions, Commit commit);

}  // namespace calve::catalog
