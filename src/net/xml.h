#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace calve {

// The text of each element that this XPath selects. None if the document is not XML.
Strings XmlTexts(std::string_view document, const char* path);
// The first of them, or nothing.
std::string XmlText(std::string_view document, const char* path);

std::string XmlElement(std::string_view name, std::string_view text);

}  // namespace calve
