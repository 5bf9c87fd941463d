// Checks gemm_scalar.cl's products of bytes, with the driver's dot product, against plain ones.

#define RUNS 1
#include "gemm_scalar.cl"

// The first work-items get the extremes of signed and unsigned bytes, and the others any.
INLINE Chunk some_bytes(uint id, uint row) {
  const uint extreme = (0x807fff00u >> (id + row) % 4 * 8 & 255) * 0x01010101u;
  const Chunk seeds = ((Chunk)(1, 2, 3, 4) + 4 * row + 64 * id) * 0x9e3779b1u;
  return id < 4 ? (Chunk)(extreme) : seeds ^ seeds >> 15;
}

INLINE int plain_dot(uint a, uint b) {
  const int4 products = convert_int4(as_uchar4(a)) * convert_int4(as_char4(b));
  return products.x + products.y + products.z + products.w;
}

kernel void probe_dot_product(global int* verdicts) {
  const uint id = get_global_id(0);
  const Chunk row = some_bytes(id, WIDTH);
  Chunk columns[WIDTH];
  uint expected[WIDTH];
  FOR(j, WIDTH) {
    const Chunk column = columns[j] = some_bytes(id, j);
    expected[j] = plain_dot(row.x, column.x) + plain_dot(row.y, column.y) +
                  plain_dot(row.z, column.z) + plain_dot(row.w, column.w);
  }
  Sums sums = {0};
  sums.of[0][0] = accumulate_chunk(sums.of[0][0], row, columns);
  ADD_TO_ROW(sums, 0, row);
  verdicts[id] = all(result_of(&sums, 0, 0) == WIDE(vload)(0, expected));
}
