// Copies chunks from global to local memory while the work-group multiplies earlier ones.
//
// A copy is begun, and landed after the multiplication. Ordinarily the chunk waits in registers
// meanwhile; with ASYNC it goes straight to its place. Where `real` is false, zeros arrive.

#include "gemm_tile.cl"

#if WINDOW_L1
#define ASYNC_CACHE "ca"
#else
#define ASYNC_CACHE "cg"
#endif

#if ASYNC

INLINE void begin_copy(Chunk* held, local Chunk* tiles, int to, global const Chunk* source,
                       int from, bool real) {
#if PTX
  __asm__ volatile("cp.async." ASYNC_CACHE ".shared.global [%0], [%1], 16, %2;"
                   :
                   : "r"((uint)(size_t)tiles + to * 16), "l"(source + from), "r"(real ? 16 : 0)
                   : "memory");
#else
  tiles[to] = real ? source[from] : (Chunk)(0);
#endif
}

INLINE void land_copy(const Chunk* held, local Chunk* tiles, int to) {}

#else

INLINE void begin_copy(Chunk* held, local Chunk* tiles, int to, global const Chunk* source,
                       int from, bool real) {
  *held = real ? source[from] : (Chunk)(0);
}

INLINE void land_copy(const Chunk* held, local Chunk* tiles, int to) { tiles[to] = *held; }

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
  __asm__ volatile("cp.async.wait_group %0;" : : "n"(STAGES - 2) : "memory");
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
}
