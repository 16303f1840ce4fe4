#pragma once

#include <memory>

#include "storage/storage.h"

namespace calve {

// Serves each location by the store that its scheme names.
std::shared_ptr<Storage> MakeAnyStorage(const StorageSettings& settings,
                                        const std::shared_ptr<Runtime>& runtime);

}  // namespace calve
