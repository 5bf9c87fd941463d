// Hopper's wgmma, by which four warps, a warpgroup, multiply 64 rows of A by up to 256 columns of B
// straight from local memory, while they go on with other work. Each warp gets 16 of the rows, laid
// out as mma.sync's are.
//
// OpenCL cannot ask for the target that has these, so they are written as comments, which
// cache/retarget.h uncovers in the program's binary.

#include "gemm_tile.cl"

#define SM_90A(instructions) "// sm_90a: " instructions "\n"

// More local memory than OpenCL allows, aligned for the hardware's shuffle of chunks. A kernel
// starts with this. Until its binary is edited it also ends here, which makes the first build
// short.
#define DECLARE_LARGE_TILES(name, chunks)                                               \
  uint name##_address;                                                                  \
  __asm__ volatile("exit; // unless sm_90a\n" SM_90A("{ .shared .align 1024 .b8 " #name \
                                                     "[%1]; mov.u32 %0, " #name "; }")  \
                   : "=r"(name##_address)                                               \
                   : "n"(16 * (chunks)));                                               \
  local Chunk* const name = (local Chunk*)(size_t)name##_address

// The shuffle shows the compiler that all lanes agree, so that descriptors stay in the warp's
// uniform registers.
INLINE int warpgroup_of(uint id) {
  int warpgroup = id / 128;
  __asm__("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(warpgroup));
  return warpgroup;
}

// Tells wgmma of rows that start at tile[further], and come in eights that are `stride` rows apart.
// Rows of 8, 4 and 2 chunks are shuffled by slot() just as its modes 1, 2 and 3 expect.
INLINE ulong describe(local const Chunk* tile, int further, int stride) {
  const uint mode = DEPTH == 8 ? 1 : DEPTH == 4 ? 2 : 3;
  const uint address = ((uint)(size_t)tile >> 4 & 0x3fff) + further;
  return as_ulong((uint2)(address, mode << 30 | stride * DEPTH));
}

// wgmma reads local memory by another path than the one that copies write it by. This goes between
// a work-item's copies and the barrier.
INLINE void publish_copies(void) {
  __asm__ volatile(SM_90A("fence.proxy.async.shared::cta;") : : : "memory");
}

// These enclose a batch of wgmma.
INLINE void open_batch(void) {
  __asm__ volatile(SM_90A("wgmma.fence.sync.aligned;") : : : "memory");
}
INLINE void close_batch(void) {
  __asm__ volatile(SM_90A("wgmma.commit_group.sync.aligned;") : : : "memory");
}

#define AWAIT_BATCHES(pending) \
  __asm__ volatile(SM_90A("wgmma.wait_group.sync.aligned %0;") : : "n"(pending) : "memory")

// Keeps the compiler from moving a use of a sum across the instructions above.
#define PIN(sum) __asm__ volatile("" : SUM_REGISTER(sum) : : "memory")

// An instruction names each of a lane's sums, after the two descriptors.
#define NAMES_16 "%2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17"
#define NAMES_32 \
  NAMES_16 ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define NAMES_48 \
  NAMES_32 ", %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49"
#define NAMES_64 \
  NAMES_48 ", %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define NAMES_80 \
  NAMES_64 ", %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81"
#define NAMES_96 \
  NAMES_80 ", %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"
#define NAMES_112                                                                              \
  NAMES_96                                                                                     \
  ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
  "%113"
#define NAMES_128                                                                          \
  NAMES_112                                                                                \
  ", %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, " \
  "%128, %129"

#define FOUR(s, i) \
  SUM_REGISTER(s[i]), SUM_REGISTER(s[i + 1]), SUM_REGISTER(s[i + 2]), SUM_REGISTER(s[i + 3])
#define SIXTEEN(s, i) FOUR(s, i), FOUR(s, i + 4), FOUR(s, i + 8), FOUR(s, i + 12)
#define OPERANDS_16(s) SIXTEEN(s, 0)
#define OPERANDS_32(s) OPERANDS_16(s), SIXTEEN(s, 16)
#define OPERANDS_48(s) OPERANDS_32(s), SIXTEEN(s, 32)
#define OPERANDS_64(s) OPERANDS_48(s), SIXTEEN(s, 48)
#define OPERANDS_80(s) OPERANDS_64(s), SIXTEEN(s, 64)
#define OPERANDS_96(s) OPERANDS_80(s), SIXTEEN(s, 80)
#define OPERANDS_112(s) OPERANDS_96(s), SIXTEEN(s, 96)
#define OPERANDS_128(s) OPERANDS_112(s), SIXTEEN(s, 112)

#define TEXT(x) TEXT_EXPANDED(x)
#define TEXT_EXPANDED(x) #x

// The flags have it add to the sums, and neither negate nor transpose an operand.
#if ELEMENT_BITS == 8
#define WGMMA_TYPES "k32.s32.u8.s8"
#define WGMMA_FLAGS "1"
#else
#define WGMMA_TYPES "k16.f32." ELEMENT_TYPE "." ELEMENT_TYPE
#define WGMMA_FLAGS "1, 1, 1, 0, 0"
#endif
#define WGMMA_FORM(columns) "wgmma.mma_async.sync.aligned.m64n" TEXT(columns) WGMMA_TYPES

// Adds a product that is two chunks deep to `count` sums; B has twice as many `columns`.
#define WGMMA(sums, count, columns, a_descriptor, b_descriptor)                            \
  do {                                                                                     \
    ulong first = a_descriptor, second = b_descriptor;                                     \
    __asm__ volatile(                                                                      \
        SM_90A(WGMMA_FORM(columns) " {" JOIN(NAMES_, count) "}, %0, %1, " WGMMA_FLAGS ";") \
        : "+l"(first), "+l"(second), JOIN(OPERANDS_, count)(sums));                        \
  } while (false)

// The same for 64 columns, with A from the warps' fragments, into eight pairs for each of a lane's
// two rows. If B is `transposed`, the rows of its tile run along its columns. Unless it `adds`, the
// product replaces the sums.
INLINE void multiply_fragment(float2* upper, float2* lower, uint4 a, ulong b, bool transposed,
                              int adds) {
  float *const u = (float*)upper, *const l = (float*)lower;
#define RUN(i) "+f"(u[2 * i]), "+f"(u[2 * i + 1]), "+f"(l[2 * i]), "+f"(l[2 * i + 1])
#define MULTIPLY_FRAGMENT(flag)                                                                   \
  __asm__ volatile(SM_90A("{ .reg .pred adds; setp.ne.b32 adds, %1, 0; " WGMMA_FORM(              \
      64) " {" NAMES_32 "}, {%34, %35, %36, %37}, %0, adds, 1, 1, " flag "; }")                   \
                   : "+l"(b), "+r"(adds), RUN(0), RUN(1), RUN(2), RUN(3), RUN(4), RUN(5), RUN(6), \
                     RUN(7)                                                                       \
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))
  if (transposed) {
    MULTIPLY_FRAGMENT("1");
  } else {
    MULTIPLY_FRAGMENT("0");
  }
}
