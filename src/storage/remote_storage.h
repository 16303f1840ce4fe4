#pragma once

#include <memory>

#include "storage/object_store.h"

namespace calve {

// Uploads are cut into parts of `part_bytes`.
std::shared_ptr<Storage> MakeRemoteStorage(std::shared_ptr<ObjectStore> store, int64_t part_bytes);

}  // namespace calve
