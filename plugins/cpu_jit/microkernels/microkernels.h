// What each generated kernel computes, what is fixed when it is generated (its spec), and what it
// is given when it is called (its arguments, which it may change). Strides count elements.
//
// Results form a matrix whose rows are pixels and whose columns are channels. Every kernel ends in
// an epilogue, which applies the fused elementwise expression while they are still in registers.

#ifndef QUERN_PLUGINS_CPU_JIT_MICROKERNELS_MICROKERNELS_H_
#define QUERN_PLUGINS_CPU_JIT_MICROKERNELS_MICROKERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "base/ir/window.h"
#include "plugins/common/expression.h"
#include "plugins/common/recurrence.h"
#include "plugins/cpu_jit/jit/machine.h"

namespace quern::cpu_jit {

class Assembler;

inline constexpr int kMaxOperands = 6;

// Stands in a spec for a number that each call gives, where the spec allows that.
inline constexpr int64_t kGiven = std::numeric_limits<int64_t>::min();
inline int64_t BakedOrGiven(Extent number) { return number.varies() ? kGiven : number.hint(); }

// A serial float32 sum of n equal terms can be off by n * 2.2e-8 of its value. Longer sums than
// this go in parts, which keeps them within 1e-5.
inline constexpr int64_t kMaxSerialTerms = 384;

// From one row to the next, in bytes: in the output, and then in each operand.
using RowBytes = std::array<int64_t, 1 + kMaxOperands>;

// The ends of a range of floats that holds 0, as their bits. As these integers they are in the
// order of their magnitudes, with NaN last.
struct Range {
  int32_t high = 0;
  uint32_t low = 0x8000'0000;
};

// Points at the first result's place in the output, and in each operand.
struct EpiloguePointers {
  void* output;
  std::array<const void*, kMaxOperands> operands;
  const RowBytes* row_bytes = nullptr;  // Needed if any row stride is kGiven.
  Range* range = nullptr;               // Threads share it.
};

// Its tensors hold float32, int8 or uint8. An output of bytes takes an expression that ends in
// their quantisation, and one of int32 takes an integer product's sums as they are.
struct EpilogueSpec {
  struct Layout {
    int64_t row, column;  // Strides. The second is 0 or 1.
    Type type = Type::kFloat32;

    int64_t size() const { return static_cast<int64_t>(ElementSize(type)); }
  };

  // A term that quantises to uint8, and whose value follows from that of an earlier such term
  // alone. Quantised networks have these for activations such as SiLU.
  struct ByteTable {
    int from, to;
    std::array<uint8_t, 256> entries;
  };

  // Tensors are numbered as in RowBytes.
  int tensors() const { return 1 + static_cast<int>(operands.size()); }
  Layout LayoutOf(int tensor) const {
    return tensor == 0 ? Layout{output_stride, 1, output_type} : operands[tensor - 1];
  }

  Expression expression = Expression::Identity();
  int64_t output_stride = 0;
  std::vector<Layout> operands = {};
  bool keeps_denormals = false;
  Type output_type = Type::kFloat32;

  bool widens_range = false;            // So that the pointers' range holds the results.
  bool stores = true;                   // If not, the output must hold the results already.
  std::optional<ByteTable> table = {};  // Only a quicker way to the same results.
};

// The expression alone, on `rows` rows.
struct ElementwiseSpec {
  static constexpr char kName[] = "elementwise";
  int64_t columns;  // Or kGiven.
  int64_t result_stride =
      0;  // If not 0, the anchor's results are in memory, with rows so far apart.

  struct Arguments {
    EpiloguePointers pointers;
    int64_t rows;
    int64_t columns = 0;
    const float* results = nullptr;
  };
};

// Tiles of rows x columns results, one below the other, of
//   C[m][n] = sum over t < taps and k < depth of A[rows[m] + taps[t] + k] * B[t][k][n].
// Reaching A through two tables of offsets makes this a convolution too, without a copy for each
// tap. B's rows are padded to whole vectors, and aligned.
struct GemmSpec {
  // What the 32 bits of each k hold, in A and in B.
  enum Arithmetic : int64_t {
    kFloats,
    kBfloat16,  // Two of each. The sums are floats.
    // Four uint8, or on Arm int8, and four int8. The sums are int32, and start from `column_terms`.
    kBytes,
    // The same, where no two neighbours in B times any bytes can overflow an int16.
    kSmallBytes,
  };

  static constexpr bool SumsFloats(Arithmetic arithmetic) { return arithmetic < kBytes; }

  // How many values of k lie side by side in each column of B. The depth is a multiple of that.
  // Arm's matrix instructions take two.
  static constexpr int64_t Grouping(Isa isa, Arithmetic arithmetic) {
    return arithmetic != kFloats && isa.Has(Isa::kI8mm) ? 2 : 1;
  }

  static constexpr char kName[] = "gemm";
  int64_t rows, columns, taps;
  int64_t depth;           // Or kGiven.
  int64_t accumulate = 0;  // Whether the sums are added to what the output holds.
  int64_t has_tail = 0;    // Whether only `tail` lanes of the last vector are columns.
  int64_t b_in_place = 0;  // Whether B's rows are not packed so, but lie `b_row_bytes` apart.

  // Each kGemmUnroll values of k prefetch this many lines, and move on by `prefetch_stride` bytes.
  // kGiven stands for all the lines of that stride. Arm leaves B to the processor's prefetcher.
  int64_t prefetch_lines = 0;
  int64_t prefetch_pages = 0;  // Instead, for a single tile: see PrefetchPagesOfB.
  int64_t prefetch_output = 0;

  Arithmetic arithmetic = kFloats;

  // Whether `column_terms` has a second row, which is multiplied by `row_terms` and added too.
  int64_t has_row_terms = 0;

  // The kernel advances these past its tiles, so that another can go on with the tiles below.
  struct Arguments {
    EpiloguePointers pointers;
    const void* a;
    const int64_t* rows;  // In bytes, as is the next.
    const int64_t* taps;
    const void* b;
    const void* prefetch;
    int64_t prefetch_stride = 0;
    int64_t tiles = 0;
    int64_t depth = 0, tail = 0, b_row_bytes = 0;
    const int32_t* column_terms = nullptr;  // As wide as B.
    const int32_t* row_terms = nullptr;
  };
};
inline constexpr int kGemmUnroll = 4;
inline constexpr int kMaxGemmRows = 8;

// The most rows for which a tile of so many vectors has registers.
int64_t TallestTile(Isa isa, GemmSpec::Arithmetic arithmetic, int64_t vectors);

// The same for values of +1, -1 and 0, four to each k. A holds, as uint16, the offset of a
// 16-byte table, which has the four activations' product with each nibble of weights, plus 4. B
// holds one nibble to a byte, byte 4j + q of a vector being column j of its quarter q.
// `prefetch` points at the tables.
struct BinaryGemmSpec {
  static constexpr char kName[] = "binary_gemm";
  int64_t rows, columns, taps, depth;

  using Arguments = GemmSpec::Arguments;
};
inline constexpr int64_t kMaxBinaryDepth = 0xFFFF / 8;  // Sums have 16 bits.

// The same for values of +1 and -1, 32 to each k, with Isa::kPopcount. A result is one of
// `column_terms`, less twice the number of bits that differ. `row_terms` has how many bytes into
// `column_terms` each row's terms start.
struct PopcountGemmSpec {
  static constexpr char kName[] = "popcount_gemm";
  int64_t rows, columns, taps, depth;

  using Arguments = GemmSpec::Arguments;
};
int64_t TallestPopcountTile(Isa isa, int64_t vectors);

// Packs threshold < x, or <=, into bits and flips those set in `flips`. Past the last channel,
// thresholds are NaN and flips are 0 for kBinarizePadding more.
struct BinarizeSpec {
  static constexpr char kName[] = "binarize";
  int64_t channels, inclusive, input_stride, output_bytes;

  struct Arguments {
    const float* input;
    const float* thresholds;
    const uint8_t* flips;
    uint8_t* output;
    int64_t rows;
  };
};
inline constexpr int64_t kBinarizePadding = 64;

// One output row of a depthwise convolution or a pooling, from the input rows that it covers.
struct WindowSpec {
  enum Kind : int64_t { kConvolve, kMax, kAverage, kAverageWithPadding };

  // For sums that are whole. A small bias keeps them below 2^24, and so they can start from it as
  // floats. A large one is added to them as an int32.
  enum Bias : int64_t { kNoBias, kSmallBias, kLargeBias };

  static constexpr char kName[] = "window";
  Kind kind;
  int64_t channels, pixel_stride;
  WindowAxis width;
  int64_t long_sums;  // Whether it adds more than kMaxSerialTerms. A row has no more than that.

  // Whether `width` is only a part of the row, without padding. The kernel then does `repeats` such
  // parts, of which the first reads from `input_offset` bytes into each row.
  int64_t is_part = 0;

  int64_t input_type = static_cast<int64_t>(Type::kFloat32);  // Or int8 or uint8.
  int64_t has_zero = 0;  // Whether `zero` is taken from each input.
  Bias bias = kNoBias;

  Type input() const { return static_cast<Type>(input_type); }

  struct Row {
    const std::byte* input;
    const float* weights;  // [tap][channel], padded to whole vectors.
  };
  struct Arguments {
    EpiloguePointers pointers;
    const Row* rows;
    int64_t row_count;
    float scale;  // For an average: 1 over the rows that count.
    int64_t input_offset = 0, repeats = 0;
    float zero = 0;
    const int32_t* bias = nullptr;
  };
};

// The most output pixels that the kernel keeps in registers.
constexpr int64_t LongestWindowRun(Isa isa) { return VectorRegisters(isa) == 32 ? 14 : 10; }

// At least 1, so that a window of nothing but padding has the average 0.
int64_t TapsInAverage(const WindowAxis& axis, int64_t position, bool with_padding);

// Works along `extent` elements. If `stride` is 1, they are the columns of each of `rows` rows;
// otherwise they are the rows of one strip of `columns` columns. Any of the numbers may be kGiven;
// such a stride is not 1, and such a strip is at most one vector wide.
struct ReduceSpec {
  enum Kind : int64_t { kSum, kMean, kMax, kMin, kDot, kSoftmax, kNormalize, kRootMeanSquare };

  static constexpr char kName[] = "reduce";
  Kind kind;
  int64_t extent, stride, columns;
  int64_t row_stride;  // Of the input, if `stride` is 1.

  bool keeps_extent() const { return kind >= kSoftmax; }

  struct Arguments {
    EpiloguePointers pointers;
    const float* input;
    int64_t rows;
    int64_t extent = 0, columns = 0;
    int64_t stride_bytes = 0;        // Whichever of the two strides is given.
    const float* factors = nullptr;  // What kDot multiplies each row with. Its stride is 1.
    float epsilon = 0;
    float extent_as_float = static_cast<float>(extent);
  };
};
inline constexpr int kReduceVectors = 4;  // In the widest strip.

// For each row of x, in place:
//   largest = max(floor, x),  x = exp(x - largest),  sum = the sum of that x.
// Rows are aligned, and padded to whole vectors, which may hold anything and are overwritten. They
// have at most kMaxSerialTerms vectors.
struct ExponentialsSpec {
  static constexpr char kName[] = "exponentials";
  int64_t stride;

  struct Arguments {
    float* x;
    int64_t rows, columns;
    const float* floors;
    float* largest;
    float* sums;
  };
};

// Takes a patch to its positions; see plugins/common/winograd.h. Pixels outside of the given rows
// and columns of the patch are padding, and are not read. Each output's window must hold some that
// is not.
struct WinogradInputSpec {
  static constexpr char kName[] = "winograd_input";
  int64_t size, channels, pixel_stride, position_stride;
  int64_t first_row, end_row, first_column, end_column;  // The first may be kGiven, for all four.

  // Where a patch's rows or columns are, in bytes. Those of padding repeat the nearest that is not,
  // and have the mask 0.
  struct Axis {
    std::array<int64_t, 6> offsets;
    std::array<uint32_t, 6> masks;
  };

  // Sums of squares over all channels. Every pixel of the patch counts in the first, by a factor of
  // 0.6 to 49. The others are of four pixels, of which each output's window holds one.
  struct Energies {
    float whole = 0;
    std::array<float, 4> centres = {};
  };

  struct Arguments {
    const float* first_pixel;
    const Axis* rows;
    const Axis* columns;
    float* positions;
    Energies* energies;
  };
};

// The epilogue's `row_bytes` are those of a whole row of the image.
struct WinogradOutputSpec {
  static constexpr char kName[] = "winograd_output";
  int64_t size, channels, position_stride;
  int64_t rows, columns;  // Of the tile that lie in the image.

  struct Arguments {
    EpiloguePointers pointers;
    const float* positions;
  };
};

// All the elementwise work of one time step of one sequence, for `units` hidden units, which are
// whole vectors. Each array has that many floats for each of its gates.
struct GatesSpec {
  static constexpr char kName[] = "gates";
  Recurrence::Cell cell;
  int64_t units;
  std::array<Activation, 3> activations;
  int64_t peepholes = 0;
  int64_t reset_only = 0;  // The result is reset * h, for the second product of a kGru.

  struct Arguments {
    const float* from_x;  // The two products.
    const float* from_h;
    const float* parameters;  // The bias, and then the peepholes or the candidate's bias.
    const float* h;
    float* c;
    float* result;  // The next h.
  };
};

void Generate(Assembler& a, const ElementwiseSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const ExponentialsSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const GatesSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const GemmSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const BinaryGemmSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const PopcountGemmSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const BinarizeSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const WindowSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const ReduceSpec& spec, const EpilogueSpec& epilogue);
void Generate(Assembler& a, const WinogradInputSpec& spec, const EpilogueSpec& unused);
void Generate(Assembler& a, const WinogradOutputSpec& spec, const EpilogueSpec& epilogue);

}  // namespace quern::cpu_jit

#endif  // QUERN_PLUGINS_CPU_JIT_MICROKERNELS_MICROKERNELS_H_
