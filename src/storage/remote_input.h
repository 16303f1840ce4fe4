#pragma once

#include <memory>
#include <string>

#include "storage/object_store.h"

namespace calve {

// Reads with few requests: the file's end, or all of a small file, comes with the first, and
// expected ranges are joined and fetched side by side.
std::shared_ptr<InputFile> OpenRemoteInput(std::shared_ptr<ObjectStore> store, std::string location,
                                           int64_t likely_size);

}  // namespace calve
