#pragma once

#include "catalog/rest/table_access.h"

namespace calve::catalog {

// Returns a planner that asks the server. `token` is the server's token for the table, if any.
ScanPlanner MakeScanPlanner(std::shared_ptr<RestClient> client, TableName name, std::string token,
                            std::shared_ptr<TableAccess> access);

}  // namespace calve::catalog
