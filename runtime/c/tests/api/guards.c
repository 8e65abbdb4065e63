/* A wrong call gives a status, and never a crash. */

#include "check.h"

enum { NEWEST_VERSION = 32 };

static void answers_each_version(void) {
  const OrtApiBase *base = OrtGetApiBase();
  for (uint32_t version = 1; version <= NEWEST_VERSION; version++) CHECK(base->GetApi(version));
  CHECK(!base->GetApi(0) && !base->GetApi(NEWEST_VERSION + 1));
  CHECK(strcmp(base->GetVersionString(), "1.32.0") == 0);
}

static void names_what_it_lacks(void) {
  OrtCustomOpDomain *domain;
  OrtModelCompilationOptions *compilation;
  FAILS(ort->CreateCustomOpDomain("mine", &domain), ORT_NOT_IMPLEMENTED, "CreateCustomOpDomain");
  FAILS(ort->GetCompileApi()->CreateModelCompilationOptionsFromSessionOptions(env, NULL, &compilation),
        ORT_NOT_IMPLEMENTED, "OrtCompileApi");
  CHECK(ort->GetTrainingApi(ORT_API_VERSION) == NULL);
}

static void refuses_bad_tensors(void) {
  OrtValue *value = NULL;
  float elements[6];
  int64_t shape[] = {2, 3}, huge[] = {INT64_MAX, 4};
  INVALID(ort->CreateTensorAsOrtValue(NULL, shape, 2, FLOAT, &value), "argument 1: it is null");
  INVALID(ort->CreateTensorAsOrtValue(allocator, shape, 2, FLOAT, NULL), "argument 5: it is null");
  INVALID(ort->CreateTensorAsOrtValue(allocator, NULL, 2, FLOAT, &value), "is null");
  INVALID(ort->CreateTensorAsOrtValue(allocator, shape, 2, 99, &value), "99 is no type");
  INVALID(ort->CreateTensorAsOrtValue(allocator, shape, 2, 0, &value), "0 is no type");
  INVALID(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){-1}, 1, FLOAT, &value), "negative");
  INVALID(ort->CreateTensorAsOrtValue(allocator, huge, 2, FLOAT, &value), "too many elements");
  INVALID(ort->CreateTensorWithDataAsOrtValue(host, elements, 23, shape, 2, FLOAT, &value),
          "float32[2, 3] takes 24 bytes, and the buffer has 23");
  INVALID(ort->CreateTensorWithDataAsOrtValue(host, NULL, 24, shape, 2, FLOAT, &value), "null");
  INVALID(ort->CreateTensorWithDataAsOrtValue(host, elements, 24, shape, 2, STRING, &value),
          "strings");
  CHECK(value == NULL);
}

/* ONNX gives this number to a type of 8 bits. */
static void numbers_types_as_onnx_runtime_does(void) {
  OrtValue *value;
  size_t bytes;
  ONNXTensorElementDataType element = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  OK(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){5}, 1, element, &value));
  OK(ort->GetTensorSizeInBytes(value, &bytes));
  CHECK(bytes == 2);
  ort->ReleaseValue(value);
}

static void refuses_bad_accesses(void) {
  OrtValue *numbers = rows_over((float[]){1, 2, 3}, 1), *sequence, *part;
  OrtValue *words = vector_of_strings((const char *[]){"ab", "cd"}, 2);
  void *address;
  char text[4];
  size_t size, offsets[2];
  INVALID(ort->TensorAt(numbers, (int64_t[]){0, 3}, 2, &address), "has no element [0, 3]");
  INVALID(ort->TensorAt(numbers, (int64_t[]){0}, 1, &address), "has no element [0]");
  INVALID(ort->GetStringTensorDataLength(numbers, &size), "holds float32, not strings");
  INVALID(ort->GetTensorMutableData(words, &address), "strings");
  INVALID(ort->GetStringTensorContent(words, text, 3, offsets, 2), "room for 3");
  INVALID(ort->GetStringTensorContent(words, text, 4, offsets, 1), "room for 1");
  INVALID(ort->GetStringTensorElement(words, 1, 0, text), "room for 1");
  INVALID(ort->GetStringTensorElement(words, 4, 2, text), "2 is not below 2");
  INVALID(ort->FillStringTensor(words, (const char *[]){"a"}, 1), "has 2 strings, not 1");
  INVALID(ort->FillStringTensor(words, (const char *[]){"a", NULL}, 2), "element 1");
  CHECK(holds_strings(words, "abcd"));

  const OrtValue *mixed[] = {numbers, words};
  INVALID(ort->GetValueCount(numbers, &size), "got a tensor");
  INVALID(ort->CreateValue(mixed, 2, ONNX_TYPE_SEQUENCE, &sequence), "both float32 and string");
  INVALID(ort->CreateValue(mixed, 2, ONNX_TYPE_MAP, &sequence), "keys of a map");
  OK(ort->CreateValue(mixed, 1, ONNX_TYPE_SEQUENCE, &sequence));
  INVALID(ort->GetValue(sequence, -1, allocator, &part), "-1 is not below 1");
  INVALID(ort->GetTensorMutableData(sequence, &address), "got a sequence");

  OrtTensorTypeAndShapeInfo *info;
  OK(ort->GetTensorTypeAndShape(numbers, &info));
  INVALID(ort->GetDimensions(info, (int64_t[]){0}, 1), "room for 1");
  ort->ReleaseTensorTypeAndShapeInfo(info);
  ort->ReleaseValue(numbers);
  ort->ReleaseValue(words);
  ort->ReleaseValue(sequence);
}

static void refuses_bad_runs(void) {
  OrtSession *session = open_model("affine.onnx", NULL);
  const char *x = "x", *sum = "sum";
  const OrtValue *none = NULL, *words = vector_of_strings((const char *[]){"\xff"}, 1);
  const OrtValue *two_rows = rows_over((float[6]){0}, 2);
  OrtValue *output = NULL, *one_row = rows_over((float[3]){0}, 1), *integers;
  OK(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){1, 3}, 2, INT64, &integers));
  char *name;
  INVALID(ort->SessionGetInputName(session, 1, allocator, &name), "1 is not below 1");
  INVALID(ort->Run(session, NULL, &x, &none, 1, &sum, 1, &output), "null");
  INVALID(ort->Run(session, NULL, &x, &two_rows, 1, &sum, 1, NULL), "null");
  INVALID(ort->Run(session, NULL, &x, &two_rows, 1, &sum, 0, &output), "no output");
  INVALID(ort->Run(session, NULL, &x, &words, 1, &sum, 1, &output), "\"\\xff\" is not UTF-8");
  INVALID(ort->Run(session, NULL, &x, (const OrtValue **)&integers, 1, &sum, 1, &output),
          "wrong type");
  INVALID(ort->Run(session, NULL, &x, &two_rows, 1, &sum, 1, &one_row),
          "output \"sum\": expected float32[1, 3], got float32[2, 3]");
  INVALID(ort->RunAsync(session, NULL, &x, &two_rows, 1, &sum, 1, &output, NULL, NULL), "null");
  CHECK(output == NULL);
  ort->ReleaseValue((OrtValue *)words);
  ort->ReleaseValue((OrtValue *)two_rows);
  ort->ReleaseValue(one_row);
  ort->ReleaseValue(integers);
  ort->ReleaseSession(session);
}

static void refuses_entry(const char *key, const char *value, OrtErrorCode code, const char *part) {
  OrtSessionOptions *options = new_options();
  OrtSession *session;
  OK(ort->AddSessionConfigEntry(options, key, value));
  FAILS(ort->CreateSession(env, "affine.onnx", options, &session), code, part);
  ort->ReleaseSessionOptions(options);
}

static void refuses_bad_options(void) {
  OrtEnv *other;
  INVALID(ort->CreateEnv(9, "", &other), "9");
  INVALID(ort->CreateEnvWithCustomLogger(NULL, NULL, 2, "", &other), "null");
  INVALID(ort->SetIntraOpNumThreads(NULL, 1), "null");
  refuses_entry("opweave.float16_product", "1", ORT_INVALID_ARGUMENT,
                "did you mean \"opweave.float16_products\"");
  refuses_entry("opweave.limits.nodes", "1", ORT_INVALID_GRAPH, "nodes");
  refuses_entry("ep.context_enable", "1", ORT_NOT_IMPLEMENTED, "cannot honour");
}

void test_guards(void) {
  answers_each_version();
  names_what_it_lacks();
  refuses_bad_tensors();
  numbers_types_as_onnx_runtime_does();
  refuses_bad_accesses();
  refuses_bad_runs();
  refuses_bad_options();
}
