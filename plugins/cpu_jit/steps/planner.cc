#include "plugins/cpu_jit/steps/planner.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "base/os/file_system.h"
#include "plugins/cpu_jit/jit/assembler.h"

namespace quern::cpu_jit {
namespace {

Status Dump(const std::string& path, const std::vector<uint8_t>& code) {
  const std::string_view bytes(reinterpret_cast<const char*>(code.data()), code.size());
  const Status status = os::WriteFile(path, bytes, os::Durability::kUnsynced);
  return status.ok() ? status
                     : Error(QUERN_FAILED_PRECONDITION, "dump_sources: ", status.message());
}

}  // namespace

Ref Planner::Refer(const Operand& operand) {
  const auto element_size = static_cast<int64_t>(ElementSize(graph.type(operand.value).element));
  Ref ref = {.value = operand.value, .offset = operand.offset * element_size};
  if (const ConstantPtr& constant = graph.constant(operand.value)) {
    ref.constant = GetOrPack(operand.value, "plain", constant->size(),
                             [&](std::byte* memory) { return constant->Read(memory); });
  } else {
    requirements.values.push_back(operand.value);
  }
  return ref;
}

std::byte* Planner::PackBytes(ValueId constant, std::string_view format, size_t size, Pack pack) {
  return GetOrPack(constant, format, size, [&](std::byte* packed) {
    const Constant& source = *graph.constant(constant);
    const auto plain = std::make_unique_for_overwrite<std::byte[]>(source.size());
    QUERN_TRY(source.Read(plain.get()));
    std::memset(packed, 0, size);
    pack(plain.get(), packed);
    return OkStatus();
  });
}

std::byte* Planner::GetOrPack(ValueId constant, std::string_view format, size_t size,
                              absl::FunctionRef<Status(std::byte*)> fill) {
  if (!requirements.status.ok()) return nullptr;
  const auto memory = device_.weights.Get<WeightArena::Piece>(
      graph.constant(constant)->id(), format, [&]() -> StatusOr<WeightArena::Piece> {
        QUERN_ASSIGN(WeightArena::Piece made, device_.arena.Allocate(device_.host, size));
        QUERN_TRY(fill(made.get()));
        return made;
      });
  requirements.status = memory.status();
  if (!memory.ok()) return nullptr;
  requirements.resources.push_back(*memory);
  return (*memory)->get();
}

Code::Entry Planner::FindKernel(std::string_view name, std::string_view spec,
                                const EpilogueSpec& epilogue,
                                const std::function<void(Assembler&)>& generate) {
  if (!requirements.status.ok()) return nullptr;
  std::string key =
      absl::StrCat(name, spec, epilogue.expression.Key(), epilogue.keeps_denormals ? "d" : "",
                   epilogue.widens_range ? "r" : "", epilogue.stores ? "s" : "");
  for (int i = 0; i < epilogue.tensors(); ++i) {
    const auto [row, column, type] = epilogue.LayoutOf(i);
    absl::StrAppend(&key, " ", row, ",", column, ",", static_cast<int>(type));
  }

  const auto code = device_.kernels.Get<Code>(0, key, [&]() -> StatusOr<Code> {
    QUERN_ASSIGN(const MachineCode made, Assembler::Assemble(machine().isa, generate));
    if (!device_.dump_folder.empty()) {
      QUERN_TRY(Dump(absl::StrCat(device_.dump_folder, "/", name, "_", IsaName(machine().isa), "_",
                                  absl::Hex(std::hash<std::string>()(key)), ".bin"),
                     made.bytes));
    }
    return Code::Load(made);
  });
  requirements.status = code.status();
  if (!code.ok()) return nullptr;
  requirements.resources.push_back(*code);
  return (*code)->entry();
}

int64_t Planner::BookPerThread(int64_t bytes) {
  int64_t& size = requirements.bytes_per_thread;
  return std::exchange(size, size + RoundUp(bytes, 64));
}

Ref Planner::BookShared(Extent bytes) {
  const Extent start = RoundUp(requirements.shared_bytes, 64);
  requirements.shared_bytes = start + bytes;
  return {.offset = start};
}

}  // namespace quern::cpu_jit
