// Uniform random numbers, as QUERN_OP_NOISE defines them.

#include "base.cl"

kernel void draw_noise(Grid grid, global const ulong* restrict counter, TENSORS) {
  int row, column;
  if (!locate(grid, &row, &column)) return;
  ulong z = (*counter + get_global_id(0)) * 0x9e3779b97f4a7c15UL;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9UL;
  z = (z ^ z >> 27) * 0x94d049bb133111ebUL;
  store(((float)(uint)(z >> 41) + 0.5f) * 0x1p-23f, row, column);
}
