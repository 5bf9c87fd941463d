// Copies chunks from global to local memory while the work-group multiplies earlier ones.
//
// A copy is begun, and landed after the multiplication. Ordinarily the chunk waits in registers
// meanwhile; with ASYNC it goes straight to its place. Where `real` is false, zeros arrive.
// What is not `cached` may pass the nearest cache by.

#include "gemm_tile.cl"

#define AHEAD (STAGES - 1 - LAG)  // How many stages are on their way while one is multiplied.

#if WARPGROUPS && PTX
#include "warpgroup_instructions.cl"
#define DECLARE_TILES DECLARE_LARGE_TILES
#else
// Unless they start on a line of the banks, asynchronous copies run at half their speed.
#define DECLARE_TILES(name, chunks) local Chunk name[chunks] __attribute__((aligned(128)))
#endif

typedef struct {
  int at, further;  // The place in local memory, whose second part is known at build time.
  bool wanted;
} Destination;

#if ASYNC

INLINE void begin_copy(Chunk* held, local Chunk* tiles, Destination to, global const Chunk* source,
                       int from, bool real, bool cached) {
#if PTX
  // Without branches, this and its address arithmetic can go between the multiplications.
#define COPY_THROUGH(cache)                                                                    \
  __asm__ volatile(                                                                            \
      "{ .reg .pred wanted, zeros;"                                                            \
      "  setp.ne.b32 wanted, %2, 0; setp.eq.b32 zeros, %3, 0;"                                 \
      "  @wanted cp.async." cache ".shared.global.L2::128B [%0], [%1], 16, zeros; }"           \
      :                                                                                        \
      : "r"(local_address(tiles, to.at, to.further)), "l"(source + from), "r"((int)to.wanted), \
        "r"((int)real)                                                                         \
      : "memory")
  if (cached) {
    COPY_THROUGH("ca");
  } else {
    COPY_THROUGH("cg");
  }
#else
  if (to.wanted) tiles[to.at + to.further] = real ? source[from] : (Chunk)(0);
#endif
}

INLINE void land_copy(const Chunk* held, local Chunk* tiles, Destination to) {}

#else

INLINE void begin_copy(Chunk* held, local Chunk* tiles, Destination to, global const Chunk* source,
                       int from, bool real, bool cached) {
  *held = (to.wanted & real) ? source[from] : (Chunk)(0);
}

INLINE void land_copy(const Chunk* held, local Chunk* tiles, Destination to) {
  if (to.wanted) tiles[to.at + to.further] = *held;
}

#endif

// Ends the copies of one stage.
INLINE void commit_stage(void) {
#if ASYNC && PTX
  __asm__ volatile("cp.async.commit_group;" : : : "memory");
#endif
}

// Returns when the oldest stage has arrived, and no work-item reads the one before it any more.
INLINE void await_stage(void) {
#if ASYNC && PTX
  __asm__ volatile("cp.async.wait_group %0;" : : "n"(AHEAD - 1) : "memory");
#endif
#if WARPGROUPS && PTX
  publish_copies();
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
}
