/* What the tests of the C interface share. They run in a folder with the models of models.py. */

#include <onnxruntime_c_api.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const OrtApi *ort;
extern OrtEnv *env;
extern OrtAllocator *allocator;
extern OrtMemoryInfo *host;

void check(int holds, const char *what, const char *file, int line);
void check_status(OrtStatus *status, OrtErrorCode code, const char *part, const char *file, int line);

#define CHECK(condition) check(!!(condition), #condition, __FILE__, __LINE__)
#define OK(call) check_status(call, ORT_OK, "", __FILE__, __LINE__)
/* The call fails with this code, and with `part` in its message. */
#define FAILS(call, code, part) check_status(call, code, part, __FILE__, __LINE__)
#define INVALID(call, part) FAILS(call, ORT_INVALID_ARGUMENT, part)

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define FLOAT ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define INT64 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

/* Takes over `options`, which may be null. */
OrtSession *open_model(const char *path, OrtSessionOptions *options);
OrtSessionOptions *new_options(void);
/* A float32[rows, 3] over the caller's elements. */
OrtValue *rows_over(float *elements, int64_t rows);
OrtValue *vector_of_strings(const char *const *strings, int64_t count);
OrtValue *run_one(OrtSession *session, const char *input, const OrtValue *value, const char *output);
int holds(const OrtValue *tensor, const float *expected, size_t count);
int holds_strings(const OrtValue *tensor, const char *joined);
/* Frees `text`, which came from `allocator`. */
int is_text(char *text, const char *expected);

#define HOLDS(tensor, ...) \
  CHECK(holds(tensor, (const float[]){__VA_ARGS__}, COUNT(((const float[]){__VA_ARGS__}))))

/* These hold for ONNX Runtime too. */
void test_sessions(void);
void test_values(void);
void test_runs(void);
void test_threads(void);
/* These hold for opweave alone. */
void test_guards(void);
void test_devices(void);
