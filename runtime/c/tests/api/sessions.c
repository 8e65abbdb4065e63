/* Options, and what a session says about its model. */

#include "check.h"

static void describes_its_values(void) {
  OrtSession *session = open_model("affine.onnx", NULL);
  size_t count;
  char *name;
  OK(ort->SessionGetInputCount(session, &count));
  CHECK(count == 1);
  OK(ort->SessionGetOutputCount(session, &count));
  CHECK(count == 2);
  OK(ort->SessionGetOverridableInitializerCount(session, &count));
  CHECK(count == 1);
  OK(ort->SessionGetInputName(session, 0, allocator, &name));
  CHECK(is_text(name, "x"));
  OK(ort->SessionGetOutputName(session, 1, allocator, &name));
  CHECK(is_text(name, "product"));
  OK(ort->SessionGetOverridableInitializerName(session, 0, allocator, &name));
  CHECK(is_text(name, "bias"));

  uint64_t start;
  OK(ort->SessionGetProfilingStartTimeNs(session, &start));

  OrtTypeInfo *type;
  const OrtTensorTypeAndShapeInfo *tensor;
  const OrtMapTypeInfo *map;
  OK(ort->SessionGetInputTypeInfo(session, 0, &type));
  ort->ReleaseSession(session);
  OK(ort->CastTypeInfoToMapTypeInfo(type, &map));
  CHECK(map == NULL);
  OK(ort->CastTypeInfoToTensorInfo(type, &tensor));
  ONNXTensorElementDataType element;
  int64_t dims[2];
  const char *names[2];
  OK(ort->GetTensorElementType(tensor, &element));
  OK(ort->GetDimensions(tensor, dims, 2));
  OK(ort->GetSymbolicDimensions(tensor, names, 2));
  CHECK(element == FLOAT && dims[0] == -1 && dims[1] == 3);
  CHECK(strcmp(names[0], "rows") == 0 && strcmp(names[1], "") == 0);
  ort->ReleaseTypeInfo(type);
}

static void describes_a_sequence_of_maps(void) {
  OrtSession *session = open_model("zip_map.onnx", NULL);
  OrtTypeInfo *type, *item, *value;
  const OrtSequenceTypeInfo *sequence;
  const OrtMapTypeInfo *map;
  ONNXTensorElementDataType key;
  enum ONNXType kind;
  OK(ort->SessionGetOutputTypeInfo(session, 0, &type));
  OK(ort->CastTypeInfoToSequenceTypeInfo(type, &sequence));
  OK(ort->GetSequenceElementType(sequence, &item));
  OK(ort->CastTypeInfoToMapTypeInfo(item, &map));
  OK(ort->GetMapKeyType(map, &key));
  OK(ort->GetMapValueType(map, &value));
  OK(ort->GetOnnxTypeFromTypeInfo(value, &kind));
  CHECK(key == STRING && kind == ONNX_TYPE_TENSOR);
  ort->ReleaseTypeInfo(type);
  ort->ReleaseTypeInfo(item);
  ort->ReleaseTypeInfo(value);
  ort->ReleaseSession(session);
}

static void has_metadata(void) {
  OrtSession *session = open_model("affine.onnx", NULL);
  OrtModelMetadata *metadata;
  OK(ort->SessionGetModelMetadata(session, &metadata));
  ort->ReleaseSession(session);

  char *text, **keys;
  int64_t number;
  OK(ort->ModelMetadataGetProducerName(metadata, allocator, &text));
  CHECK(is_text(text, "tests"));
  OK(ort->ModelMetadataGetGraphName(metadata, allocator, &text));
  CHECK(is_text(text, "affine"));
  OK(ort->ModelMetadataGetVersion(metadata, &number));
  CHECK(number == 7);
  OK(ort->ModelMetadataLookupCustomMetadataMap(metadata, allocator, "rate", &text));
  CHECK(is_text(text, "16000"));
  OK(ort->ModelMetadataLookupCustomMetadataMap(metadata, allocator, "absent", &text));
  CHECK(text == NULL);
  OK(ort->ModelMetadataGetCustomMetadataMapKeys(metadata, allocator, &keys, &number));
  CHECK(number == 1 && is_text(keys[0], "rate"));
  OK(ort->AllocatorFree(allocator, keys));
  ort->ReleaseModelMetadata(metadata);
}

static void keeps_config_entries(void) {
  OrtSessionOptions *options = new_options(), *clone;
  OK(ort->AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0"));
  OK(ort->SetIntraOpNumThreads(options, 1));
  OK(ort->CloneSessionOptions(options, &clone));
  ort->ReleaseSessionOptions(options);

  char value[2];
  size_t size = 0;
  int has;
  OK(ort->HasSessionConfigEntry(clone, "other", &has));
  CHECK(!has);
  OK(ort->GetSessionConfigEntry(clone, "session.intra_op.allow_spinning", NULL, &size));
  CHECK(size == 2);
  size = 1;
  INVALID(ort->GetSessionConfigEntry(clone, "session.intra_op.allow_spinning", value, &size), "");
  OK(ort->GetSessionConfigEntry(clone, "session.intra_op.allow_spinning", value, &size));
  CHECK(strcmp(value, "0") == 0);
  ort->ReleaseSessionOptions(clone);
}

static void adds(OrtSession *session, float bias) {
  OrtValue *x = rows_over((float[]){0, 0, 0}, 1), *sum = run_one(session, "x", x, "sum");
  HOLDS(sum, bias, 2 * bias, 3 * bias);
  ort->ReleaseValue(x);
  ort->ReleaseValue(sum);
  ort->ReleaseSession(session);
}

static void loads_from_bytes_with_weights_from_memory(void) {
  char *bytes = malloc(4096);
  FILE *file = fopen("external.onnx", "rb");
  size_t length = fread(bytes, 1, 4096, file), size = 3 * sizeof(float);
  fclose(file);

  OrtSessionOptions *options = new_options();
  OrtSession *session;
  const char *location = "bias.data";
  char *weights = (char *)(float[]){2, 4, 6};
  OK(ort->AddExternalInitializersFromFilesInMemory(options, &location, &weights, &size, 1));
  OK(ort->CreateSessionFromArray(env, bytes, length, options, &session));
  free(bytes);
  ort->ReleaseSessionOptions(options);
  adds(session, 2);
}

static void replaces_an_initializer(void) {
  OrtValue *bias;
  OrtSessionOptions *options = new_options();
  const char *name = "bias";
  float elements[] = {3, 6, 9};
  OK(ort->CreateTensorWithDataAsOrtValue(host, elements, 12, (int64_t[]){3}, 1, FLOAT, &bias));
  OK(ort->AddExternalInitializers(options, &name, (const OrtValue **)&bias, 1));
  adds(open_model("external.onnx", options), 3);
  ort->ReleaseValue(bias);
}

static void saves_a_model_with_a_fixed_size(void) {
  OrtSessionOptions *options = new_options();
  remove("saved.onnx");
  OK(ort->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_BASIC));
  OK(ort->SetOptimizedModelFilePath(options, "saved.onnx"));
  OK(ort->AddFreeDimensionOverrideByName(options, "rows", 1));
  ort->ReleaseSession(open_model("affine.onnx", options));

  OrtSession *session = open_model("saved.onnx", NULL);
  OrtTypeInfo *type;
  const OrtTensorTypeAndShapeInfo *tensor;
  size_t count;
  OK(ort->SessionGetInputTypeInfo(session, 0, &type));
  OK(ort->CastTypeInfoToTensorInfo(type, &tensor));
  OK(ort->GetTensorShapeElementCount(tensor, &count));
  CHECK(count == 3);
  ort->ReleaseTypeInfo(type);
  adds(session, 1);
}

static void says_why_a_model_does_not_load(void) {
  OrtSession *session;
  FAILS(ort->CreateSession(env, "absent.onnx", NULL, &session), ORT_NO_SUCHFILE, "absent.onnx");
  FAILS(ort->CreateSessionFromArray(env, "no model", 8, NULL, &session), ORT_INVALID_PROTOBUF, "");
}

void test_sessions(void) {
  describes_its_values();
  describes_a_sequence_of_maps();
  has_metadata();
  keeps_config_entries();
  loads_from_bytes_with_weights_from_memory();
  replaces_an_initializer();
  saves_a_model_with_a_fixed_size();
  says_why_a_model_does_not_load();
}
