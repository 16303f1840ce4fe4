#include "base/yaml.h"

#include <yaml-cpp/depthguard.h>

#include <algorithm>

#include "base/fail.h"
#include "base/file.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

// Guesses the mistake in the lines at which the parser gave up.
std::string_view HintFor(std::string_view lines) {
  const auto has = [&](std::string_view text) { return lines.find(text) != std::string::npos; };
  if (has("\t")) return "; indent with spaces, not tabs";
  if (has("\u00A0")) return "; replace the no-break space with a plain one";
  if (has("```")) return "; remove the fence of backticks";
  if (has("\r") && !has("\r\n")) return "; end lines with LF or CRLF";
  if (has("\\") && has("\"")) return "; within double quotes, write a backslash twice";
  if (has("{")) return "; within braces, a value with braces needs quotes";
  return "; check its indentation, colons, quotes and brackets, and that no key is repeated";
}

// YAML::Load ignores a second document, and YAML::LoadAll never ends on some wrong input.
void RefuseSecondDocument(const Strings& lines, int first, const std::string& path) {
  bool has_ended = false;
  for (size_t i = first + 1; i < lines.size(); ++i) {
    std::string_view line = lines[i];
    if (line.starts_with("---") || line.starts_with("...")) {
      has_ended = true;
      line.remove_prefix(3);
    }
    if (has_ended && !Trim(line).empty() && !Trim(line).starts_with('#'))
      Fail(kInvalid, "{}, line {}: a second document begins; remove the --- before it", path,
           i + 1);
  }
}

}  // namespace

YAML::Node LoadYaml(const std::string& path) {
  const std::string text = ReadTextFile(path, 1);
  try {
    const YAML::Node root = YAML::Load(text);
    if (root.IsMap()) RefuseSecondDocument(Split(text, '\n'), root.Mark().line, path);
    return root;
  } catch (const YAML::DeepRecursion& error) {
    Fail(kInvalid, "{}, line {}: the settings are nested too deeply", path, error.mark.line + 1);
  } catch (const YAML::Exception& error) {
    const Strings lines = Split(text, '\n');
    const size_t line = std::clamp<int64_t>(error.mark.line, 0, std::ssize(lines) - 1);
    Fail(kInvalid, "{}, line {}: this is not YAML{}", path, line + 1,
         HintFor(lines[line > 0 ? line - 1 : 0] + "\n" + lines[line]));
  }
}

}  // namespace calve::inline base
