#pragma once

#include <memory>

#include "storage/storage.h"

namespace calve {

// Serves each location by the store that its scheme names.
std::shared_ptr<Storage> MakeAnyStorage(const StorageSettings& settings,
                                        const std::shared_ptr<Runtime>& runtime);

// The schemes of one store are "s3", "gs", "abfs" or "webhdfs" here. Empty for any other.
std::string_view StoreOf(std::string_view location);

}  // namespace calve
