#include "storage/forwarding_storage.h"

#include "base/fail.h"
#include "storage/location.h"

namespace calve::storage {

std::shared_ptr<Storage> Confine(const std::shared_ptr<Storage>& storage,
                                 const std::string& prefix) {
  return std::make_shared<ForwardingStorage>([=](const std::string& location, bool) {
    if (!IsInside(location, prefix)) Fail(kDenied, "{} is outside the warehouse", location);
    return ForwardingStorage::Target(*storage, location);
  });
}

std::shared_ptr<Storage> MakeMovedStorage(const std::shared_ptr<Storage>& storage,
                                          const std::string& recorded, const std::string& actual) {
  return std::make_shared<ForwardingStorage>([=](const std::string& location, bool writing) {
    if (writing) Fail(kDenied, "a moved table is read-only");
    const std::string prefix = Child(PathPart(recorded), "");
    const std::string_view path = PathPart(location);
    if (!path.starts_with(prefix)) {
      Fail(kNoSuchFile,
           "{} lies outside the table's recorded location {}, so it has not moved along", location,
           recorded);
    }
    return ForwardingStorage::Target(*storage, Child(actual, path.substr(prefix.size())));
  });
}

}  // namespace calve::storage
