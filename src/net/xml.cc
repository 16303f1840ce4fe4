#include "net/xml.h"

#include <pugixml.hpp>
#include <sstream>

namespace calve {

Strings XmlTexts(std::string_view document, const char* path) {
  pugi::xml_document parsed;
  Strings texts;
  if (!parsed.load_buffer(document.data(), document.size(),
                          pugi::parse_default | pugi::parse_ws_pcdata_single))
    return texts;
  for (const pugi::xpath_node& found : parsed.select_nodes(path))
    texts.emplace_back(found.node().text().get());
  return texts;
}

std::string XmlText(std::string_view document, const char* path) {
  const Strings texts = XmlTexts(document, path);
  return texts.empty() ? "" : texts[0];
}

std::string XmlElement(std::string_view name, std::string_view text) {
  pugi::xml_document document;
  document.append_child(std::string(name).c_str()).text().set(std::string(text).c_str());
  std::ostringstream out;
  document.first_child().print(out, "", pugi::format_raw);
  return out.str();
}

}  // namespace calve
