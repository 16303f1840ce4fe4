#pragma once

#include <memory>

#include "storage/storage.h"

namespace calve::storage {

// Local disks and NFS.
std::shared_ptr<Storage> MakeLocalStorage(std::shared_ptr<Runtime> runtime);

}  // namespace calve::storage
