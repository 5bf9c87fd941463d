// Single operations on the caller's buffers, without ONNX: a convolution with its bias and ReLU
// finds vertical edges, and a pooling shrinks them. Both share one scratchpad.
//
//   primitives [TARGET]

#include "check.h"

enum { kSide = 8, kChannels = 2 };

static const int64_t kImageShape[] = {1, kSide, kSide, 1};
static const int64_t kEdgesShape[] = {1, kSide, kSide, kChannels};
static const int64_t kPooledShape[] = {1, kSide / 2, kSide / 2, kChannels};

static quern_tensor Floats(int32_t rank, const int64_t* shape, void* data) {
  const quern_tensor tensor = {.struct_size = sizeof tensor,
                               .type = QUERN_FLOAT32,
                               .rank = rank,
                               .shape = shape,
                               .data = data};
  return tensor;
}

// A tensor in new memory on the device. quern_buffer_wrap would take memory that is there already.
static quern_tensor OnDevice(quern_engine* engine, const int64_t* shape) {
  quern_tensor tensor = Floats(4, shape, NULL);
  Check(quern_buffer_create(engine, quern_tensor_bytes(&tensor), &tensor.buffer));
  return tensor;
}

static quern_builder* DescribeEdges(void) {
  float weights[kChannels][3][3] = {{{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}},   // Dark to bright.
                                    {{1, 0, -1}, {2, 0, -2}, {1, 0, -1}}};  // Bright to dark.
  float bias[kChannels] = {-1, -1};
  const quern_tensor w = Floats(4, (int64_t[]){kChannels, 1, 3, 3}, weights);
  const quern_tensor b = Floats(1, (int64_t[]){kChannels}, bias);

  quern_builder* builder;
  Check(quern_builder_create(NULL, &builder));
  const int32_t inputs[] = {quern_builder_input(builder, "x", QUERN_FLOAT32, 4, kImageShape),
                            quern_builder_constant(builder, &w),
                            quern_builder_constant(builder, &b)};
  const int32_t sums = quern_builder_op(builder, "Conv", 3, inputs, "pads=[1,1,1,1] layout=nhwc");
  quern_builder_output(builder, "y", quern_builder_op(builder, "Relu", 1, &sums, NULL));
  return builder;
}

static quern_builder* DescribePooling(void) {
  quern_builder* builder;
  Check(quern_builder_create(NULL, &builder));
  const int32_t x = quern_builder_input(builder, "x", QUERN_FLOAT32, 4, kEdgesShape);
  const char* const attributes = "kernel_shape=[2,2] strides=[2,2] layout=nhwc";
  quern_builder_output(builder, "y", quern_builder_op(builder, "MaxPool", 1, &x, attributes));
  return builder;
}

// Once for each operation.
static quern_instance* Create(quern_engine* engine, quern_builder* description,
                              const quern_tensor* x, const quern_tensor* y) {
  quern_instance* primitive;
  Check(quern_primitive_create(engine, description, &primitive));
  quern_builder_release(description);
  Check(quern_instance_share_scratchpad(primitive, NULL));
  Check(quern_instance_set_input(primitive, "x", x));
  Check(quern_instance_set_output(primitive, "y", y));
  Check(quern_instance_prepare(primitive));
  const quern_step* step;
  for (size_t i = 0; (step = quern_instance_step(primitive, i)) != NULL; ++i) {
    printf("%s runs as %s\n", step->ops, step->implementation);
  }
  return primitive;
}

int main(int argc, char** argv) {
  quern_options* options;
  quern_engine* engine;
  Check(quern_options_create(&options));
  Check(quern_options_set(options, "target", argc > 1 ? argv[1] : "cpu"));
  Check(quern_engine_create(options, &engine));
  quern_options_release(options);

  const quern_tensor image = OnDevice(engine, kImageShape);
  const quern_tensor edges = OnDevice(engine, kEdgesShape);
  const quern_tensor pooled = OnDevice(engine, kPooledShape);
  quern_instance* const convolution = Create(engine, DescribeEdges(), &image, &edges);
  quern_instance* const pooling = Create(engine, DescribePooling(), &edges, &pooled);

  // A bright bar moves to the right.
  for (int frame = 0; frame < 3; ++frame) {
    float pixels[kSide][kSide] = {{0}};
    for (int y = 0; y < kSide; ++y) pixels[y][2 * frame + 1] = 1;
    float result[kSide / 2][kSide / 2][kChannels];

    Check(quern_buffer_write(image.buffer, 0, pixels, sizeof pixels));
    Check(quern_instance_run(convolution));
    Check(quern_instance_run(pooling));
    Check(quern_buffer_read(pooled.buffer, 0, result, sizeof result));

    printf("rising edges in frame %d:", frame);
    for (int x = 0; x < kSide / 2; ++x) printf(" %.1f", result[1][x][0]);
    printf("\n");
  }

  quern_instance_release(pooling);
  quern_instance_release(convolution);
  quern_buffer_release(pooled.buffer);
  quern_buffer_release(edges.buffer);
  quern_buffer_release(image.buffer);
  quern_engine_release(engine);
}
