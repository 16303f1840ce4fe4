#include "storage/moved_storage.h"

#include "base/fail.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"

namespace calve {
namespace {

class MovedStorage : public ForwardingStorage {
 public:
  MovedStorage(std::shared_ptr<Storage> storage, std::string recorded, std::string actual)
      : storage_(std::move(storage)), recorded_(std::move(recorded)), actual_(std::move(actual)) {}

 protected:
  std::pair<Storage&, std::string> Route(const std::string& location, bool writing) override {
    if (writing) Fail(kDenied, "a moved table is read-only");
    const std::string prefix = Child(PathPart(recorded_), "");
    const std::string_view path = PathPart(location);
    if (!path.starts_with(prefix)) {
      Fail(kNoSuchFile,
           "{} lies outside the table's recorded location {}, so it has not moved along", location,
           recorded_);
    }
    return {*storage_, Child(actual_, path.substr(prefix.size()))};
  }

 private:
  std::shared_ptr<Storage> storage_;
  std::string recorded_;
  std::string actual_;
};

}  // namespace

std::shared_ptr<Storage> MakeMovedStorage(std::shared_ptr<Storage> storage, std::string recorded,
                                          std::string actual) {
  return std::make_shared<MovedStorage>(std::move(storage), std::move(recorded), std::move(actual));
}

}  // namespace calve
