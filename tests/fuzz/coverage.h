#pragma once

namespace calve::fuzz {

// Whether the core has taken a branch since the last call that it never took before. Always false
// without CALVE_FUZZ_COVERAGE.
bool TookNewBranch();

}  // namespace calve::fuzz
