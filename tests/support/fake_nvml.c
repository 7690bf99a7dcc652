/* A stand-in for NVIDIA's libnvidia-ml.so.1, with the signatures, layouts and error codes of nvml.h.
 *
 * GPU n is the file $FAKE_NVML/n: "UUID UTILISATION USED_MB [PID...]". A utilisation of -E answers with error E.
 * While a file $FAKE_NVML/n.handle holds such a number, the card gives no handle.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };

typedef struct { unsigned gpu, memory; } Utilization;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } ProcessInfo;
typedef struct { char uuid[96]; int utilisation; unsigned long long used_mb; unsigned pids[16], pid_count; } Gpu;

/* A handle is the GPU's index plus one. */
static int load(uintptr_t handle, Gpu *gpu) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%lu", getenv("FAKE_NVML"), (unsigned long)handle - 1);
  FILE *file = fopen(path, "r");
  if (!file) return 0;
  int found = fscanf(file, "%95s %d %llu", gpu->uuid, &gpu->utilisation, &gpu->used_mb) == 3;
  for (gpu->pid_count = 0; gpu->pid_count < 16 && fscanf(file, "%u", &gpu->pids[gpu->pid_count]) == 1;) gpu->pid_count++;
  fclose(file);
  return found;
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "Unknown Error"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
  Gpu gpu;
  for (*count = 0; load(*count + 1, &gpu);) ++*count;
  return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *handle) {
  Gpu gpu;
  char path[4096];
  int code = 0;
  snprintf(path, sizeof path, "%s/%u.handle", getenv("FAKE_NVML"), index);
  FILE *file = fopen(path, "r");
  if (file) {
    if (fscanf(file, "%d", &code) != 1) code = 0;
    fclose(file);
  }
  if (code) return -code;
  *handle = index + 1;
  return load(*handle, &gpu) ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *handle) {
  Gpu gpu;
  for (*handle = 1; load(*handle, &gpu); ++*handle)
    if (strcmp(gpu.uuid, uuid) == 0) return SUCCESS;
  return NOT_FOUND;
}

int nvmlDeviceGetUUID(uintptr_t handle, char *uuid, unsigned length) {
  Gpu gpu;
  if (!load(handle, &gpu)) return INVALID_ARGUMENT;
  return (unsigned)snprintf(uuid, length, "%s", gpu.uuid) < length ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetUtilizationRates(uintptr_t handle, Utilization *rates) {
  Gpu gpu;
  if (!load(handle, &gpu)) return INVALID_ARGUMENT;
  if (gpu.utilisation < 0) return -gpu.utilisation;
  *rates = (Utilization){gpu.utilisation, 0};
  return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(uintptr_t handle, Memory *memory) {
  Gpu gpu;
  if (!load(handle, &gpu)) return INVALID_ARGUMENT;
  *memory = (Memory){16384ULL << 20, (16384 - gpu.used_mb) << 20, gpu.used_mb << 20};
  return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned *count, ProcessInfo *infos) {
  Gpu gpu;
  if (!load(handle, &gpu)) return INVALID_ARGUMENT;
  unsigned room = *count;
  *count = gpu.pid_count;
  if (room < gpu.pid_count) return INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < gpu.pid_count; i++)
    infos[i] = (ProcessInfo){gpu.pids[i], (gpu.used_mb << 20) / gpu.pid_count, 0xFFFFFFFF, 0xFFFFFFFF};
  return SUCCESS;
}
