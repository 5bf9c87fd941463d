// Loops that show what one core can do at best. machine.py builds them for the CPU that it is on.

#include <stddef.h>

#ifdef __AVX512F__
#define LANES 16
#else
#define LANES 8
#endif

// Enough independent sums to keep two FMA units busy.
#define SUMS 12

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

static volatile float sink;

static void Consume(const Vector* sums) {
  Vector total = {0};
  for (int i = 0; i < SUMS; ++i) total += sums[i];
  for (int lane = 0; lane < LANES; ++lane) sink = total[lane];
}

// Returns the number of operations, two to a multiply-add.
size_t MultiplyAndAdd(size_t rounds) {
  const Vector zero = {0};
  const Vector half = zero + 0.5f;
  Vector sums[SUMS];
  for (int i = 0; i < SUMS; ++i) sums[i] = zero + sink;
  for (size_t round = 0; round < rounds; ++round) {
    for (int i = 0; i < SUMS; ++i) sums[i] = sums[i] * half + half;
  }
  Consume(sums);
  return rounds * SUMS * LANES * 2;
}

// Returns the number of bytes read.
size_t Read(const Vector* data, size_t bytes) {
  const size_t rounds = bytes / sizeof(Vector) / SUMS;
  Vector sums[SUMS] = {{0}};
  for (size_t round = 0; round < rounds; ++round) {
    for (int i = 0; i < SUMS; ++i) sums[i] += data[round * SUMS + i];
  }
  Consume(sums);
  return rounds * SUMS * sizeof(Vector);
}
