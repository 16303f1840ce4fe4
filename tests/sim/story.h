#pragma once

#include "world.h"

namespace calve::sim {

// Draws a table, its writers and their faults, runs them, and checks what is left.
void PlayStory(World& world);
// Kills a process on the spool at each of its syncs, lets another go on, and cuts the power.
void PlayRestarts(World& world);
// Runs several ingest services in one consumer group, through rebalances and faults.
void PlayConsumers(World& world);
// Times a delete, an upsert and maintenance, alone and beside a steady appender.
void PlayRivals(World& world);

}  // namespace calve::sim
