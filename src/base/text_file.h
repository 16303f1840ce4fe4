#pragma once

#include <string>

namespace calve {

// A file that people write, or with "-" standard input. A larger one is refused, as it was named
// by mistake or may have no end.
std::string ReadTextFile(const std::string& path, int most_mib);

}  // namespace calve
