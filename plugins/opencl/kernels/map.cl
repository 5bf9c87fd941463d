// Elementwise expressions. With no operator in them they are copies, casts and transpositions.

#include "base.cl"

kernel void map_elements(Grid grid, TENSORS) {
  int row, column;
  if (locate(grid, &row, &column)) store(finish((Vector)(0), row, column), row, column);
}
