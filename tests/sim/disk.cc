#include "disk.h"

#include <ranges>

#include "world.h"

namespace calve::sim {
namespace {

// The start of the new bytes over the old ones, and perhaps the new size without its contents.
std::string Torn(const Node& file, Dice& dice) {
  constexpr size_t kSectorBytes = 512;
  const std::string& old = file.synced_bytes;
  size_t end = dice.Below(std::ssize(file.bytes) + 1);
  if (end < std::max<size_t>(old.size(), file.allocated)) end -= end % kSectorBytes;
  std::string torn = file.bytes.substr(0, end) + old.substr(std::min(end, old.size()));
  if (dice.OneIn(2)) torn.resize(std::max(torn.size(), file.bytes.size()));
  return torn;
}

// Each unsynced change survives with a chance of one in `luck`.
void Revert(Node& node, int luck, Dice& dice) {
  if (node.bytes != node.synced_bytes && !dice.OneIn(luck))
    node.bytes = dice.OneIn(luck) ? Torn(node, dice) : node.synced_bytes;
  Node::Entries left = node.synced_entries;
  std::erase_if(
      left, [&](const auto& old) { return !node.entries.contains(old.first) && dice.OneIn(luck); });
  for (const auto& [name, child] : node.entries) {
    if (dice.OneIn(luck)) left[name] = child;
  }
  node.entries = std::move(left);
  node.Sync();
  for (const auto& [name, child] : node.entries) Revert(*child, luck, dice);
}

}  // namespace

void Node::Sync() {
  synced_bytes = bytes;
  synced_entries = entries;
}

std::shared_ptr<Node> Disk::Find(std::string_view path) const {
  const std::shared_ptr<Node>* node = &root_;
  for (const auto part : std::views::split(path, '/')) {
    if (part.empty()) continue;
    const auto child = (*node)->entries.find(std::string_view(part.begin(), part.end()));
    if (child == (*node)->entries.end()) return nullptr;
    node = &child->second;
  }
  return *node;
}

std::shared_ptr<Node> Disk::NewNode(bool is_directory) {
  return std::make_shared<Node>(++last_id_, is_directory, NowUs());
}

void Disk::LosePower(Dice& dice) { Revert(*root_, dice.Pick({0, 2}), dice); }

}  // namespace calve::sim
