/* Providers, memory on the GPU, the log, and opweave.h. */

#include <opweave.h>

#include "check.h"

/* So that the program also starts with ONNX Runtime, for the other groups. */
#pragma weak OrtSessionOptionsAppendExecutionProvider_CUDA
#pragma weak opweave_adapter_at
#pragma weak opweave_adapter_count
#pragma weak opweave_adapter_get_kind
#pragma weak opweave_adapter_get_name
#pragma weak opweave_adapter_kind2str
#pragma weak opweave_cap_tier
#pragma weak opweave_session_adapter
#pragma weak opweave_session_tier
#pragma weak opweave_str2tier
#pragma weak opweave_tier2str
#pragma weak opweave_use_adapter

static int warnings;

static void count_warning(void *count, OrtLoggingLevel level, const char *category,
                          const char *log_id, const char *place, const char *message) {
  CHECK(strcmp(log_id, "mine") == 0 && level != ORT_LOGGING_LEVEL_VERBOSE);
  *(int *)count += level == ORT_LOGGING_LEVEL_WARNING && strstr(message, "no CUDAExecutionProvider");
}

static OrtSessionOptions *options_for_cuda(int device_id) {
  OrtSessionOptions *options = new_options();
  OK(OrtSessionOptionsAppendExecutionProvider_CUDA(options, device_id));
  return options;
}

static void another_provider_warns_once_and_no_dispatch_is_logged(void) {
  OrtEnv *logging;
  OrtCUDAProviderOptionsV2 *cuda;
  OK(ort->CreateEnvWithCustomLogger(count_warning, &warnings, ORT_LOGGING_LEVEL_VERBOSE, "mine",
                                    &logging));
  OrtSessionOptions *options = options_for_cuda(0);
  OK(ort->CreateCUDAProviderOptions(&cuda));
  OK(ort->UpdateCUDAProviderOptions(cuda, (const char *[]){"use_tf32"}, (const char *[]){"0"}, 1));
  OK(ort->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda));
  ort->ReleaseCUDAProviderOptions(cuda);
  OrtSession *session = open_model("affine.onnx", options);
  OrtValue *x = rows_over((float[3]){0}, 1);
  ort->ReleaseValue(run_one(session, "x", x, "sum"));
  ort->ReleaseValue(x);
  ort->ReleaseSession(session);
  CHECK(warnings == 1);
  ort->ReleaseEnv(logging);
  OK(ort->UpdateEnvWithCustomLogLevel(env, ORT_LOGGING_LEVEL_ERROR));
}

static void a_device_id_names_a_gpu(void) {
  OrtSession *session;
  OrtSessionOptions *options = new_options();
  OK(ort->SessionOptionsAppendExecutionProvider_CUDA(options, &(OrtCUDAProviderOptions){99}));
  FAILS(ort->CreateSession(env, "affine.onnx", options, &session), ORT_FAIL, "device_id is 99");
  INVALID(OrtSessionOptionsAppendExecutionProvider_CUDA(options, -1), "device_id");
  ort->ReleaseSessionOptions(options);
}

static void direct_ml_is_one_more_provider(void) {
  const struct {
    OrtStatus *(*append)(OrtSessionOptions *, int device_id);
  } *direct_ml;
  OrtSessionOptions *options = new_options();
  OK(ort->GetExecutionProviderApi("DML", ORT_API_VERSION, (const void **)&direct_ml));
  OK(direct_ml->append(options, 0));
  ort->ReleaseSession(open_model("affine.onnx", options));
}

static int is_on_gpu(const OrtValue *value) {
  const OrtMemoryInfo *memory;
  OrtMemoryInfoDeviceType type;
  OK(ort->GetTensorMemoryInfo(value, &memory));
  ort->MemoryInfoGetDeviceType(memory, &type);
  return type == OrtMemoryInfoDeviceType_GPU;
}

static void values_stay_on_the_gpu(void) {
  OrtSession *session = open_model("affine.onnx", options_for_cuda(0));
  OrtMemoryInfo *gpu;
  OrtAllocator *on_gpu;
  OrtIoBinding *binding;
  OK(ort->CreateMemoryInfo("Cuda", OrtArenaAllocator, 0, OrtMemTypeDefault, &gpu));
  OK(ort->CreateAllocator(session, gpu, &on_gpu));
  OK(ort->CreateIoBinding(session, &binding));

  float elements[] = {1, 1, 1};
  OrtValue *x = rows_over(elements, 1), *product, **outputs;
  size_t count;
  OK(ort->CreateTensorAsOrtValue(on_gpu, (int64_t[]){1, 3}, 2, FLOAT, &product));
  OK(ort->BindInput(binding, "x", x));
  /* For a GPU's provider, an input has been copied by now. */
  elements[0] = 100;
  OK(ort->BindOutputToDevice(binding, "sum", gpu));
  OK(ort->BindOutput(binding, "product", product));
  OK(ort->RunWithBinding(session, NULL, binding));
  OK(ort->SynchronizeBoundOutputs(binding));
  OK(ort->GetBoundOutputValues(binding, allocator, &outputs, &count));
  ort->ReleaseIoBinding(binding);
  CHECK(is_on_gpu(outputs[0]) && is_on_gpu(product));
  OK(ort->CopyTensors(env, (const OrtValue **)&product, &x, NULL, 1));
  HOLDS(x, 1, 2, 3);
  OrtValue *twice = run_one(session, "x", outputs[0], "sum");
  CHECK(!is_on_gpu(twice));
  HOLDS(twice, 3, 5, 7);

  /* Its address can be read and written, and bound again as the GPU's memory. */
  float *address;
  OrtValue *view;
  int64_t shape[] = {1, 3};
  OK(ort->GetTensorMutableData(outputs[0], (void **)&address));
  address[0] *= 10;
  OK(ort->CreateTensorWithDataAsOrtValue(gpu, address, 12, shape, 2, FLOAT, &view));
  OrtValue *again = run_one(session, "x", view, "sum");
  HOLDS(again, 21, 5, 7);
  INVALID(ort->CreateTensorWithDataAsOrtValue(gpu, elements, 12, shape, 2, FLOAT, &view),
          "Another library's GPU memory");

  OrtValue *all[] = {x, product, outputs[0], outputs[1], twice, view, again};
  ort->ReleaseAllocator(on_gpu);
  ort->ReleaseSession(session);
  for (size_t index = 0; index < COUNT(all); index++) ort->ReleaseValue(all[index]);
  OK(ort->AllocatorFree(allocator, outputs));
  ort->ReleaseMemoryInfo(gpu);
}

static void lists_providers_that_a_version_knows(void) {
  char **names;
  int count;
  OK(ort->GetAvailableProviders(&names, &count));
  CHECK(count == 2 && strcmp(names[0], "WebGpuExecutionProvider") == 0);
  OK(ort->ReleaseAvailableProviders(names, count));
  OK(OrtGetApiBase()->GetApi(14)->GetAvailableProviders(&names, &count));
  CHECK(count == 1 && strcmp(names[0], "CPUExecutionProvider") == 0);
  OK(ort->ReleaseAvailableProviders(names, count));
}

static void chooses_an_adapter_and_a_tier(void) {
  const OrtEpDevice *const *devices;
  const opweave_adapter *first, *used;
  size_t count;
  OK(ort->GetEpDevices(env, &devices, &count));
  CHECK(count == opweave_adapter_count() + 1);
  OK(opweave_adapter_at(0, &first));
  INVALID(opweave_adapter_at(count - 1, &used), "is not below");
  const OrtKeyValuePairs *about = ort->HardwareDevice_Metadata(ort->EpDevice_Device(devices[0]));
  const char *kind = opweave_adapter_kind2str(opweave_adapter_get_kind(first));
  CHECK(strcmp(ort->GetKeyValue(about, "kind"), kind) == 0);

  OrtSessionOptions *options = new_options();
  OrtSession *session;
  opweave_tier tier;
  OK(ort->SessionOptionsAppendExecutionProvider_V2(options, env, devices, 1, NULL, NULL, 0));
  OK(opweave_use_adapter(options, "no such GPU"));
  FAILS(ort->CreateSession(env, "affine.onnx", options, &session), ORT_FAIL, "no adapter matches");
  OK(opweave_use_adapter(options, opweave_adapter_get_name(first)));
  INVALID(opweave_cap_tier(options, opweave_str2tier("fastest")), "-1");
  OK(opweave_cap_tier(options, opweave_str2tier("baseline")));
  session = open_model("affine.onnx", options);
  OK(opweave_session_tier(session, &tier));
  OK(opweave_session_adapter(session, &used));
  CHECK(tier == OPWEAVE_TIER_BASELINE && strcmp(opweave_tier2str(tier), "baseline") == 0);
  CHECK(strcmp(opweave_adapter_get_name(used), opweave_adapter_get_name(first)) == 0);
  CHECK(opweave_tier2str(OPWEAVE_TIER_INVALID) == NULL);

  /* A value of another device passes through the host. */
  OrtAllocator *shared;
  OrtValue *zeros;
  const OrtMemoryInfo *memory = ort->EpDevice_MemoryInfo(devices[0], OrtDeviceMemoryType_DEFAULT);
  OK(ort->GetSharedAllocator(env, memory, &shared));
  OK(ort->CreateTensorAsOrtValue(shared, (int64_t[]){1, 3}, 2, FLOAT, &zeros));
  OrtValue *sum = run_one(session, "x", zeros, "sum");
  HOLDS(sum, 1, 2, 3);
  ort->ReleaseValue(zeros);
  ort->ReleaseValue(sum);
  ort->ReleaseSession(session);
}

void test_devices(void) {
  another_provider_warns_once_and_no_dispatch_is_logged();
  a_device_id_names_a_gpu();
  direct_ml_is_one_more_provider();
  values_stay_on_the_gpu();
  lists_providers_that_a_version_knows();
  chooses_an_adapter_and_a_tier();
}
