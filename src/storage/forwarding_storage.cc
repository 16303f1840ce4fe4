#include "storage/forwarding_storage.h"

#include "base/fail.h"
#include "storage/location.h"

namespace calve::storage {
namespace {

// One storage, whose locations pass through a function that may change or refuse them.
class Mapped : public ForwardingStorage {
 public:
  using Map = std::function<std::string(const std::string& location, bool writing)>;

  Mapped(std::shared_ptr<Storage> storage, Map map)
      : storage_(std::move(storage)), map_(std::move(map)) {}

 private:
  std::pair<Storage&, std::string> Route(const std::string& location, bool writing) override {
    return {*storage_, map_(location, writing)};
  }

  std::shared_ptr<Storage> storage_;
  Map map_;
};

}  // namespace

std::shared_ptr<Storage> Confine(std::shared_ptr<Storage> storage, const std::string& prefix) {
  return std::make_shared<Mapped>(std::move(storage), [=](const std::string& location, bool) {
    if (!IsInside(location, prefix)) Fail(kDenied, "{} is outside the warehouse", location);
    return location;
  });
}

std::shared_ptr<Storage> MakeMovedStorage(std::shared_ptr<Storage> storage,
                                          const std::string& recorded, const std::string& actual) {
  const auto move = [=](const std::string& location, bool writing) {
    if (writing) Fail(kDenied, "a moved table is read-only");
    const std::string prefix = Child(PathPart(recorded), "");
    const std::string_view path = PathPart(location);
    if (!path.starts_with(prefix)) {
      Fail(kNoSuchFile,
           "{} lies outside the table's recorded location {}, so it has not moved along", location,
           recorded);
    }
    return Child(actual, path.substr(prefix.size()));
  };
  return std::make_shared<Mapped>(std::move(storage), move);
}

}  // namespace calve::storage
