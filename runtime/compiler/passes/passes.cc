#include "runtime/compiler/passes/passes.h"

#include <initializer_list>
#include <utility>

#include "quern/ops.h"
#include "runtime/cancellation.h"
#include "runtime/compiler/passes/families.h"
#include "runtime/compiler/passes/rewrites.h"
#include "runtime/compiler/passes/views.h"
#include "runtime/reference/refusal.h"

namespace quern {
namespace {

using passes::Editor;

StatusOr<Graph> Run(const Graph& graph, std::initializer_list<void (*)(Editor&)> passes,
                    const TakesComposite& takes = {}) {
  Editor editor(graph, takes);
  for (const auto pass : passes) {
    QUERN_TRY(ops::CatchRefusal([&] { pass(editor); }));
    QUERN_TRY(CheckCancelled());
    QUERN_TRY(editor.Commit());
  }
  return std::move(editor).Release();
}

// Makes one View of each movement. SinkMovements would also merge them.
void SpellMovementsAsViews(Editor& editor) {
  for (const Node& node : editor.graph().nodes) {
    if (FamilyOf(node.op) != Family::kMovement) continue;
    if (node.op == QUERN_OP_VIEW || node.op == QUERN_OP_RESHAPE) continue;
    editor.StandIn(node);
    const ValueId output = node.outputs[0];
    editor.Replace(output, Materialise(editor, {node.inputs[0], *MovementOf(editor, node),
                                                editor.shape(output)}));
  }
}

}  // namespace

StatusOr<Graph> Legalise(const Graph& graph) {
  return Run(graph, {passes::StabiliseLogarithms, SpellMovementsAsViews});
}

StatusOr<Graph> Optimise(const Graph& graph, const TakesComposite& takes) {
  return Run(graph,
             {
                 // On the graph as its author arranged it.
                 passes::ShareCommonWork,
                 passes::GatherRampsAsViews,
                 passes::SimplifyArithmetic,
                 passes::StabiliseLogarithms,
                 passes::RaiseNormalisations,
                 passes::GatherAttentionScales,
                 passes::RaiseAttention,
                 passes::FindAttentionBands,
                 passes::RotateHalvesByViews,
                 // From here on, a layer's arithmetic follows it directly.
                 passes::SinkMovements,
                 passes::ShareCommonWork,
                 passes::FinishIntegerProducts,
                 passes::Requantise,
                 passes::FoldPadding,
                 passes::RecogniseOneBitLayers,
                 passes::DropIdleTaps,
                 passes::KeepWeightsNarrow,
                 passes::FoldIntoWeights,
                 passes::MergeProjections,
                 // For the views that those have added.
                 passes::SinkMovements,
                 passes::ShareCommonWork,
             },
             takes);
}

}  // namespace quern
