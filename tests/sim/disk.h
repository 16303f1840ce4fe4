#pragma once

#include <map>
#include <memory>
#include <string>

#include "scheduler.h"

namespace calve::sim {

class Dice;

// A file or a directory. What has not been synced may be lost, whatever else has been.
struct Node {
  using Entries = std::map<std::string, std::shared_ptr<Node>, std::less<>>;

  int64_t Size() const { return std::max<int64_t>(std::ssize(bytes), allocated); }
  void Sync();

  uint64_t id = 0;
  bool is_directory = false;
  int64_t modified_us = 0;
  std::string bytes;
  std::string synced_bytes;
  // Up to here, writes need no room, and what follows the bytes reads as zeros.
  int64_t allocated = 0;
  Entries entries;
  Entries synced_entries;
  int locked_by = -1;  // A descriptor.
};

struct OpenFile {
  std::shared_ptr<Node> node;
  std::string path;
  std::shared_ptr<Process> owner;
  bool appends = false;
  int64_t offset = 0;
};

// A file system in memory.
class Disk {
 public:
  // nullptr if it is missing.
  std::shared_ptr<Node> Find(std::string_view path) const;
  std::shared_ptr<Node> NewNode(bool is_directory);
  void LosePower(Dice& dice);

  std::map<int, OpenFile> open_files;

 private:
  uint64_t last_id_ = 0;
  std::shared_ptr<Node> root_ = NewNode(true);
};

}  // namespace calve::sim
