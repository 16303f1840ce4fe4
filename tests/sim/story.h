#pragma once

#include "world.h"

namespace calve::sim {

// Draws a table, its writers and their faults, runs them, and checks what is left.
void PlayStory(World& world);

}  // namespace calve::sim
