#pragma once

#include "catalog/rest/client.h"

namespace calve::catalog {

Json IdentifierOf(const TableName& name);

// Sends a commit, with the errors of Catalog::CommitTable, and returns the reply to one that
// landed. `restrictions` are those of `base`, or of the new table.
net::HttpResponse SendCommit(RestClient& client, const TableName& name, const Table* base,
                             const Restrictions& restrictions, Commit commit);

}  // namespace calve::catalog
