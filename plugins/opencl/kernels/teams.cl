// The ITEMS work-items of a group form teams, each of which shares one task, such as a line.

#include "base.cl"

typedef struct {
  int size;  // A power of two, as is the next.
  int gap;   // Between the local ids of a team's members.
} Teams;

// No barrier stands in a loop, which PoCL 7 miscompiles. So a team combines its members' values in
// no binary tree, but in two rounds, in each of which a member reads up to so many. Each round
// has a local array of its own: clspv before April 2026 drops the i of array[1][i].
#define FAN_IN 16

INLINE int own_member(Teams teams) { return (int)get_local_id(0) / teams.gap % teams.size; }

INLINE int own_task(Teams teams) {
  const int id = get_local_id(0);
  return get_group_id(0) * (ITEMS / teams.size) + id / (teams.gap * teams.size) * teams.gap +
         id % teams.gap;
}
