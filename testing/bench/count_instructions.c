// A plugin for QEMU's user mode. Whenever the program calls getppid, it prints how many
// instructions have been executed since the last such call. It counts one thread only.

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

// What it uses of version 4 of QEMU's interface, whose header the package lacks.
struct qemu_plugin_tb;
typedef void TranslationCallback(uint64_t plugin, struct qemu_plugin_tb* block);
typedef void ExecutionCallback(unsigned cpu, void* data);
typedef void SystemCallback(uint64_t plugin, unsigned cpu, int64_t number, uint64_t, uint64_t,
                            uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb* block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, TranslationCallback* callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, SystemCallback* callback);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb* block, ExecutionCallback* callback,
                                          int flags, void* data);
int qemu_plugin_version = 4;

enum { kGetppidOnAArch64 = 173 };

static __thread uint64_t executed;

static void Count(unsigned cpu, void* instructions) { executed += (uintptr_t)instructions; }

static void Instrument(uint64_t plugin, struct qemu_plugin_tb* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, Count, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void Report(uint64_t plugin, unsigned cpu, int64_t number, uint64_t a, uint64_t b,
                   uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h) {
  if (number != kGetppidOnAArch64) return;
  printf("%" PRIu64 "\n", executed);
  fflush(stdout);
  executed = 0;
}

int qemu_plugin_install(uint64_t plugin, const void* info, int argc, char** argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, Instrument);
  qemu_plugin_register_vcpu_syscall_cb(plugin, Report);
  return 0;
}
