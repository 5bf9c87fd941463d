// For gemm_scalar.cl: adds the eight products of a chunk in halves, and those sums in float32.
//
// The lanes of a multiply-add are columns, so B is in blocks. Longer runs would save few
// instructions, and lose more than storing a result in a half does.
//
// Halves have little range. Each column of B is scaled up by a power of two, which column_scale
// undoes, so that a product underflows only where it is far below the last bit of the least
// activation times the column's largest weight. An overflow leaves an infinity or a NaN in the
// float32 sum, which is then computed again without halves.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef WIDE(half) Halves;

INLINE Sum accumulate_chunk(Sum sum, Chunk row, const Chunk* columns) {
#define TERM(i, word, terms) as_half8(row).s##i* WIDE(as_half)(terms(WORDS(columns, word)))
  Halves run = TERM(0, 0, FIRST_TERMS);
  run += TERM(1, 0, SECOND_TERMS);
  run += TERM(2, 1, FIRST_TERMS);
  run += TERM(3, 1, SECOND_TERMS);
  run += TERM(4, 2, FIRST_TERMS);
  run += TERM(5, 2, SECOND_TERMS);
  run += TERM(6, 3, FIRST_TERMS);
  run += TERM(7, 3, SECOND_TERMS);
  return sum + WIDE(convert_float)(run);
}

// For a work-item's `results`, which are the sums of the chunks from `begin` to `end`.
#define REDO_OVERFLOWS(results, begin, end)                                  \
  FOR_OWNED(i, run) {                                                        \
    if (all(isfinite(results[i][run]))) continue;                            \
    const Spot first = A_SPOT(corner.row + owned_row(id, i));                \
    const int column = corner.column + owned_column(id, run);                \
    Sum sum = 0;                                                             \
    _Pragma("unroll 1") for (int k = begin; k < end; ++k) {                  \
      const Spot distance = distance_to(problem, window, k);                 \
      const bool real = in_image(window, first, distance);                   \
      const Chunk row = real ? a[first.chunk + distance.chunk] : (Chunk)(0); \
      Chunk columns[WIDTH];                                                  \
      FOR(j, WIDTH) columns[j] = B_CHUNK(B_START(column + j), k);            \
      sum = accumulate_words(sum, row, columns);                             \
    }                                                                        \
    results[i][run] = sum;                                                   \
  }
