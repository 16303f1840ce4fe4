#include "base/text_file.h"

#include "base/bytes.h"
#include "base/fail.h"
#include "base/file.h"

namespace calve {

std::string ReadTextFile(const std::string& path, int most_mib) {
  const File file = File::ForReading(path);
  std::string text;
  std::string block(64 * kKiB, 0);
  for (size_t size = block.size(); size == block.size();) {
    size = file.Read(block);
    text.append(block, 0, size);
    if (std::ssize(text) > most_mib * kMiB)
      Fail(kInvalid, "{} is larger than the {} MiB that it may have", file.path(), most_mib);
  }
  return text;
}

}  // namespace calve
