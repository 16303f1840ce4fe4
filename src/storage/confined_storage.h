#pragma once

#include <memory>

#include "storage/storage.h"

namespace calve {

// Refuses, as kDenied, every location that is not inside the place. See PlaceOf.
std::shared_ptr<Storage> Confine(std::shared_ptr<Storage> storage, std::string place);

}  // namespace calve
