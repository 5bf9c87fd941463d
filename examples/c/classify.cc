// classify.c, in C++20: classify float.onnx

#include <algorithm>
#include <iostream>
#include <quern/quern.hpp>
#include <vector>

int main(int argc, char** argv) try {
  std::vector<float> pixels(28 * 28);  // Two bright stripes, which look like trousers.
  for (int y = 0; y < 28; ++y) {
    for (int x = 9; x < 19; ++x) pixels[28 * y + x] = y < 10 || x < 13 || x > 14 ? 0.8f : 0;
  }

  const quern::Engine engine({{"target", "cpu"}, {"threads", "2"}});
  const quern::Graph graph(argc > 1 ? argv[1] : "float.onnx");
  quern::Instance instance(quern::Program(engine, graph));
  instance.SetInput("images", {pixels, {1, 1, 28, 28}});
  instance.Run();

  const std::span<const float> scores = instance.Output("scores").elements<float>();
  std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << '\n';
} catch (const quern::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
