#pragma once

#include <memory>
#include <string>

#include "storage/storage.h"

namespace calve {

// Reads a table that was copied from `recorded` to `actual`. It never reaches for the old place,
// and refuses to write.
std::shared_ptr<Storage> MakeMovedStorage(std::shared_ptr<Storage> storage, std::string recorded,
                                          std::string actual);

}  // namespace calve
