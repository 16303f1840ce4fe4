#include "storage/confined_storage.h"

#include "base/fail.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"

namespace calve {
namespace {

class ConfinedStorage : public ForwardingStorage {
 public:
  ConfinedStorage(std::shared_ptr<Storage> storage, std::string place)
      : storage_(std::move(storage)), place_(std::move(place)) {}

 protected:
  std::pair<Storage&, std::string> Route(const std::string& location, bool) override {
    if (!IsInside(location, place_)) Fail(kDenied, "{} is outside the warehouse", location);
    return {*storage_, location};
  }

 private:
  std::shared_ptr<Storage> storage_;
  std::string place_;
};

}  // namespace

std::shared_ptr<Storage> Confine(std::shared_ptr<Storage> storage, std::string place) {
  return std::make_shared<ConfinedStorage>(std::move(storage), std::move(place));
}

}  // namespace calve
