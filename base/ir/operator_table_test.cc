#include "base/ir/operator_table.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "quern/composites.h"
#include "quern/ops.h"

namespace quern {
namespace {

using enum Type;

// kUnknown stands for an input that is left out.
std::string Violation(const char* op, const std::vector<Type>& inputs,
                      const std::vector<Type>& outputs, const Attributes& attributes = {}) {
  Graph graph;
  Node node = {op, "", {}, {}, attributes};
  const auto add = [&](Type type) {
    return type == kUnknown ? kNoValue : graph.AddValue({"", {type, {1}}, nullptr});
  };
  for (const Type type : inputs) node.inputs.push_back(add(type));
  for (const Type type : outputs) node.outputs.push_back(add(type));
  return SchemaViolation(graph, node);
}

TEST(OperatorTable, FindsEachOperatorByItsOwnName) {
  for (const OperatorSchema& schema : OperatorSchemas()) {
    EXPECT_EQ(FindSchema(schema.name), &schema) << schema.name;
  }
  EXPECT_EQ(FindSchema("Conv"), nullptr);
  EXPECT_EQ(FamilyOf("example::Custom"), Family::kOther);
}

TEST(OperatorTable, PassesNodesThatConform) {
  EXPECT_EQ(Violation(QUERN_OP_WHERE, {kBool, kInt8, kInt8}, {kInt8}), "");
  EXPECT_EQ(Violation(QUERN_OP_CAST, {kBits}, {kFloat32}), "");
  EXPECT_EQ(Violation(QUERN_OP_CONCAT, {kInt8, kInt8, kInt8}, {kInt8}, {{"axis", 0}}), "");
  EXPECT_EQ(Violation(QUERN_OP_ATTENTION, {kFloat32, kFloat32, kFloat32, kUnknown, kBool},
                      {kFloat32}, {{"scale", 0.5F}}),
            "");
}

TEST(OperatorTable, NamesWhatDoesNotConform) {
  EXPECT_EQ(Violation(QUERN_OP_MAT_MUL, {kFloat32, kInt8}, {kFloat32}), "input 1 cannot be int8");
  EXPECT_EQ(Violation(QUERN_OP_MAT_MUL, {kInt8, kInt8}, {kInt32}), "output 0 cannot be int32");
  EXPECT_EQ(Violation(QUERN_OP_GATHER, {kFloat32, kUint8}, {kFloat32}), "input 1 cannot be uint8");
  EXPECT_EQ(Violation(QUERN_OP_CONCAT, {kInt8, kInt8, kBool}, {kInt8}), "input 2 cannot be bool");
  EXPECT_EQ(Violation(QUERN_OP_RELU, {kFloat32, kFloat32}, {kFloat32}), "input 1 is unknown");
  EXPECT_EQ(Violation(QUERN_OP_RELU, {kFloat32}, {kFloat32, kBool}), "it has 2 outputs, not 1");
  EXPECT_EQ(Violation(QUERN_OP_CAST, {kFloat32}, {static_cast<Type>(77)}),
            "the type numbered 77 is unknown");
  EXPECT_EQ(Violation(QUERN_OP_RELU, {kFloat32}, {kFloat32}, {{"alpha", 0.5F}}),
            "the attribute \"alpha\" is unknown, or of another kind");
  EXPECT_EQ(Violation(QUERN_OP_CONCAT, {kInt8}, {kInt8}, {{"axis", 0.5F}}),
            "the attribute \"axis\" is unknown, or of another kind");
}

}  // namespace
}  // namespace quern
