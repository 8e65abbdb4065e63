#include "check.h"

void check(int holds, const char *what, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, what);
    _Exit(1);
  }
}

void check_status(OrtStatus *status, OrtErrorCode code, const char *part, const char *file,
                  int line) {
  OrtErrorCode got = status ? ort->GetErrorCode(status) : ORT_OK;
  const char *message = status ? ort->GetErrorMessage(status) : "";
  if (got != code || !strstr(message, part)) {
    fprintf(stderr, "%s:%d: expected %d \"%s\", got %d \"%s\"\n", file, line, code, part, got,
            message);
    _Exit(1);
  }
  ort->ReleaseStatus(status);
}

OrtSessionOptions *new_options(void) {
  OrtSessionOptions *options;
  OK(ort->CreateSessionOptions(&options));
  return options;
}

OrtSession *open_model(const char *path, OrtSessionOptions *options) {
  OrtSession *session;
  OK(ort->CreateSession(env, path, options, &session));
  ort->ReleaseSessionOptions(options);
  return session;
}

OrtValue *rows_over(float *elements, int64_t rows) {
  OrtValue *value;
  int64_t shape[] = {rows, 3};
  size_t bytes = rows * 3 * sizeof(float);
  OK(ort->CreateTensorWithDataAsOrtValue(host, elements, bytes, shape, 2, FLOAT, &value));
  return value;
}

OrtValue *vector_of_strings(const char *const *strings, int64_t count) {
  OrtValue *value;
  OK(ort->CreateTensorAsOrtValue(allocator, &count, 1, STRING, &value));
  OK(ort->FillStringTensor(value, strings, count));
  return value;
}

OrtValue *run_one(OrtSession *session, const char *input, const OrtValue *value,
                  const char *output) {
  OrtValue *result = NULL;
  OK(ort->Run(session, NULL, &input, &value, 1, &output, 1, &result));
  return result;
}

int holds(const OrtValue *tensor, const float *expected, size_t count) {
  size_t bytes;
  const void *elements;
  OK(ort->GetTensorSizeInBytes(tensor, &bytes));
  OK(ort->GetTensorData(tensor, &elements));
  return bytes == count * sizeof(float) && memcmp(elements, expected, bytes) == 0;
}

int holds_strings(const OrtValue *tensor, const char *joined) {
  char text[64] = "";
  size_t length, count, offsets[8];
  OrtTensorTypeAndShapeInfo *info;
  OK(ort->GetTensorTypeAndShape(tensor, &info));
  OK(ort->GetTensorShapeElementCount(info, &count));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  OK(ort->GetStringTensorDataLength(tensor, &length));
  OK(ort->GetStringTensorContent(tensor, text, length, offsets, count));
  return strcmp(text, joined) == 0;
}

int is_text(char *text, const char *expected) {
  int is_same = strcmp(text, expected) == 0;
  OK(ort->AllocatorFree(allocator, text));
  return is_same;
}
