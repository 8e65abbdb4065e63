/* Runs the groups of tests that its arguments name. */

#include "check.h"

const OrtApi *ort;
OrtEnv *env;
OrtAllocator *allocator;
OrtMemoryInfo *host;

static const struct {
  const char *name;
  void (*run)(void);
} GROUPS[] = {
    {"sessions", test_sessions}, {"values", test_values}, {"runs", test_runs},
    {"threads", test_threads},   {"guards", test_guards}, {"devices", test_devices},
};

/* For the leak checker. Mesa's software driver loses 48 bytes for each pipeline. */
const char *__lsan_default_suppressions(void) { return "leak:libvulkan_lvp"; }

int main(int count, char **names) {
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OK(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &env));
  OK(ort->GetAllocatorWithDefaultOptions(&allocator));
  OK(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &host));
  for (int name = 1; name < count; name++) {
    for (size_t group = 0; group < COUNT(GROUPS); group++) {
      if (strcmp(names[name], GROUPS[group].name) == 0) {
        GROUPS[group].run();
        puts(names[name]);
      }
    }
  }
  ort->ReleaseMemoryInfo(host);
  ort->ReleaseEnv(env);
}
