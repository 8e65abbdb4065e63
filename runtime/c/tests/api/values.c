/* Tensors, strings, sequences, maps and allocators. */

#include "check.h"

static void a_tensor_shares_the_callers_memory(void) {
  float elements[] = {1, 2, 3, 4, 5, 6};
  OrtValue *value = rows_over(elements, 2);
  void *address;
  OK(ort->GetTensorMutableData(value, &address));
  CHECK(address == elements);
  OK(ort->TensorAt(value, (int64_t[]){1, 1}, 2, &address));
  CHECK(address == &elements[4]);

  ONNXTensorElementDataType element;
  const int64_t *dims;
  size_t rank;
  const OrtMemoryInfo *memory;
  int difference;
  OK(ort->GetTensorElementTypeAndShapeDataReference(value, &element, &dims, &rank));
  CHECK(element == FLOAT && rank == 2 && dims[0] == 2 && dims[1] == 3);
  OK(ort->GetTensorMemoryInfo(value, &memory));
  OK(ort->CompareMemoryInfo(memory, host, &difference));
  CHECK(difference == 0);
  ort->ReleaseValue(value);
}

static void narrow_elements_are_packed(void) {
  const struct {
    ONNXTensorElementDataType element;
    size_t bytes;
  } cases[] = {
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, 10},
      {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, 3},
  };
  for (size_t index = 0; index < COUNT(cases); index++) {
    OrtValue *value;
    size_t bytes;
    OK(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){5}, 1, cases[index].element, &value));
    OK(ort->GetTensorSizeInBytes(value, &bytes));
    CHECK(bytes == cases[index].bytes);
    ort->ReleaseValue(value);
  }
}

static int allocations;

static void *count_in(OrtAllocator *self, size_t bytes) {
  allocations++;
  return malloc(bytes);
}

static void count_out(OrtAllocator *self, void *address) {
  allocations--;
  free(address);
}

static const OrtMemoryInfo *on_the_host(const OrtAllocator *self) { return host; }

static OrtAllocator own = {.version = 1, .Alloc = count_in, .Free = count_out, .Info = on_the_host};

static void a_programs_own_allocator_is_used(void) {
  OrtValue *allocated, *adopted;
  int64_t length = 4;
  OK(ort->CreateTensorAsOrtValue(&own, &length, 1, FLOAT, &allocated));
  OK(ort->CreateTensorWithDataAndDeleterAsOrtValue(&own, count_in(&own, 16), 16, &length, 1, FLOAT,
                                                   &adopted));
  CHECK(allocations == 2);
  ort->ReleaseValue(allocated);
  ort->ReleaseValue(adopted);
  CHECK(allocations == 0);
}

/* A program may free an input's memory at once, although a plan depends on its values. */
static void a_session_keeps_no_input(void) {
  OrtSession *session = open_model("reshape.onnx", NULL);
  for (int64_t rows = 1; rows <= 3; rows++) {
    OrtValue *inputs[2], *y = NULL;
    int64_t *shape;
    OK(ort->CreateTensorAsOrtValue(&own, (int64_t[]){2 * rows}, 1, FLOAT, &inputs[0]));
    OK(ort->CreateTensorAsOrtValue(&own, (int64_t[]){2}, 1, INT64, &inputs[1]));
    OK(ort->GetTensorMutableData(inputs[1], (void **)&shape));
    shape[0] = rows;
    shape[1] = 2;
    const char *names[] = {"x", "shape", "y"};
    OK(ort->Run(session, NULL, names, (const OrtValue **)inputs, 2, &names[2], 1, &y));
    ort->ReleaseValue(inputs[0]);
    ort->ReleaseValue(inputs[1]);
    CHECK(allocations == 0);
    ort->ReleaseValue(y);
  }
  ort->ReleaseSession(session);
}

static void strings_go_through_a_model(void) {
  OrtValue *words = vector_of_strings((const char *[]){"a", "", "gone"}, 3);
  char *room;
  OK(ort->FillStringTensorElement(words, "caf\xc3\xa9", 0));
  OK(ort->GetResizedStringTensorElementBuffer(words, 2, 2, &room));
  memcpy(room, "xy", 2);

  OrtSession *session = open_model("strings.onnx", NULL);
  OrtValue *doubled = run_one(session, "words", words, "doubled");
  char text[16] = "";
  size_t length, offsets[3];
  OK(ort->GetStringTensorContent(doubled, text, 14, offsets, 3));
  CHECK(strcmp(text, "caf\xc3\xa9" "caf\xc3\xa9xyxy") == 0);
  CHECK(offsets[0] == 0 && offsets[1] == 10 && offsets[2] == 10);
  OK(ort->GetStringTensorElementLength(doubled, 2, &length));
  OK(ort->GetStringTensorElement(doubled, length, 2, text));
  CHECK(length == 4 && memcmp(text, "xyxy", 4) == 0);
  ort->ReleaseValue(words);
  ort->ReleaseValue(doubled);
  ort->ReleaseSession(session);
}

static void a_sequence_goes_through_a_model(void) {
  OrtValue *items[] = {rows_over((float[]){1, 2, 3}, 1), rows_over((float[]){4, 5, 6}, 1)};
  OrtValue *sequence, *last;
  OK(ort->CreateValue((const OrtValue **)items, 2, ONNX_TYPE_SEQUENCE, &sequence));
  ort->ReleaseValue(items[0]);
  ort->ReleaseValue(items[1]);

  OrtSession *session = open_model("sequence.onnx", NULL);
  OrtValue *longer = run_one(session, "items", sequence, "longer");
  enum ONNXType kind;
  size_t count;
  OK(ort->GetValueType(longer, &kind));
  OK(ort->GetValueCount(longer, &count));
  CHECK(kind == ONNX_TYPE_SEQUENCE && count == 3);
  OK(ort->GetValue(longer, 2, allocator, &last));
  ort->ReleaseValue(longer);
  HOLDS(last, -1, -2, -3);
  ort->ReleaseValue(last);
  ort->ReleaseValue(sequence);
  ort->ReleaseSession(session);
}

static void maps_come_in_the_order_of_their_keys(void) {
  OrtSession *session = open_model("zip_map.onnx", NULL);
  OrtValue *x = rows_over((float[]){1, 2, 3, 4, 5, 6}, 2);
  OrtValue *maps = run_one(session, "x", x, "maps"), *map, *keys, *values;
  OK(ort->GetValue(maps, 1, allocator, &map));
  OK(ort->GetValue(map, 0, allocator, &keys));
  OK(ort->GetValue(map, 1, allocator, &values));
  CHECK(holds_strings(keys, "antbeecat"));
  HOLDS(values, 5, 6, 4);
  ort->ReleaseSession(session);

  OrtValue *made;
  OK(ort->CreateValue((const OrtValue *[]){keys, values}, 2, ONNX_TYPE_MAP, &made));
  session = open_model("from_map.onnx", NULL);
  OrtValue *row = run_one(session, "features", made, "row");
  HOLDS(row, 4, 0, 5);
  OrtValue *all[] = {x, maps, map, keys, values, made, row};
  for (size_t index = 0; index < COUNT(all); index++) ort->ReleaseValue(all[index]);
  ort->ReleaseSession(session);
}

static void an_optional_may_be_absent(void) {
  OrtSession *session = open_model("optional.onnx", NULL);
  OrtValue *y = NULL;
  int has_value;
  OK(ort->Run(session, NULL, NULL, NULL, 0, (const char *[]){"y"}, 1, &y));
  OK(ort->HasValue(y, &has_value));
  CHECK(!has_value);
  ort->ReleaseValue(y);
  ort->ReleaseSession(session);
}

static void pairs_keep_the_last_value_of_a_key(void) {
  OrtKeyValuePairs *pairs;
  const char *const *keys, *const *values;
  size_t count;
  ort->CreateKeyValuePairs(&pairs);
  ort->AddKeyValuePair(pairs, "a", "1");
  ort->AddKeyValuePair(pairs, "b", "2");
  ort->AddKeyValuePair(pairs, "b", "3");
  ort->RemoveKeyValuePair(pairs, "a");
  ort->GetKeyValuePairs(pairs, &keys, &values, &count);
  CHECK(count == 1 && strcmp(keys[0], "b") == 0 && strcmp(values[0], "3") == 0);
  CHECK(ort->GetKeyValue(pairs, "a") == NULL);
  ort->ReleaseKeyValuePairs(pairs);
}

void test_values(void) {
  a_tensor_shares_the_callers_memory();
  narrow_elements_are_packed();
  a_programs_own_allocator_is_used();
  a_session_keeps_no_input();
  strings_go_through_a_model();
  a_sequence_goes_through_a_model();
  maps_come_in_the_order_of_their_keys();
  an_optional_may_be_absent();
  pairs_keep_the_last_value_of_a_key();
}
