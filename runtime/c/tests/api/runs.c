/* Run, RunAsync and IO binding, and threads that share a session. */

#include <pthread.h>
#include <semaphore.h>

#include "check.h"

static const char *const X[] = {"x"}, *const BOTH[] = {"product", "sum"};

static void fills_an_output_that_is_given(OrtSession *session) {
  float elements[] = {1, 1, 1}, sum[3];
  const OrtValue *x = rows_over(elements, 1);
  OrtValue *given = rows_over(sum, 1), *outputs[] = {NULL, given};
  elements[0] = 5;
  OK(ort->Run(session, NULL, X, &x, 1, BOTH, 2, outputs));
  HOLDS(outputs[0], 5, 2, 3);
  CHECK(outputs[1] == given && sum[0] == 6 && sum[2] == 4);
  ort->ReleaseValue((OrtValue *)x);
  ort->ReleaseValue(outputs[0]);
  ort->ReleaseValue(given);
}

static void runs_on_no_rows(OrtSession *session) {
  OrtValue *x = rows_over(NULL, 0), *sum = run_one(session, "x", x, "sum");
  size_t bytes;
  OK(ort->GetTensorSizeInBytes(sum, &bytes));
  CHECK(bytes == 0);
  ort->ReleaseValue(x);
  ort->ReleaseValue(sum);
}

static void can_be_terminated(OrtSession *session) {
  OrtRunOptions *options;
  const OrtValue *x = rows_over((float[]){1, 1, 1}, 1);
  OrtValue *product = NULL;
  OK(ort->CreateRunOptions(&options));
  OK(ort->RunOptionsSetTerminate(options));
  FAILS(ort->Run(session, options, X, &x, 1, BOTH, 1, &product), ORT_FAIL, "");
  OK(ort->RunOptionsUnsetTerminate(options));
  INVALID(ort->Run(session, options, BOTH, &x, 1, BOTH, 1, &product), "product");
  OK(ort->Run(session, options, X, &x, 1, BOTH, 1, &product));
  HOLDS(product, 1, 2, 3);
  ort->ReleaseValue((OrtValue *)x);
  ort->ReleaseValue(product);
  ort->ReleaseRunOptions(options);
}

static void reads_bound_inputs_at_each_run(OrtSession *session) {
  OrtIoBinding *binding;
  float elements[] = {0, 0, 0}, product[3];
  OrtValue *x = rows_over(elements, 1), *given = rows_over(product, 1), **outputs;
  OK(ort->CreateIoBinding(session, &binding));
  OK(ort->BindInput(binding, "x", x));
  OK(ort->BindOutputToDevice(binding, "sum", host));
  OK(ort->BindOutput(binding, "product", given));
  ort->ReleaseValue(x);
  ort->ReleaseValue(given);
  for (int run = 1; run <= 2; run++) {
    size_t count;
    elements[2] = run;
    OK(ort->RunWithBinding(session, NULL, binding));
    OK(ort->GetBoundOutputValues(binding, allocator, &outputs, &count));
    CHECK(count == 2 && product[2] == 3 * run);
    HOLDS(outputs[0], 1, 2, 3 + run);
    ort->ReleaseValue(outputs[0]);
    ort->ReleaseValue(outputs[1]);
    OK(ort->AllocatorFree(allocator, outputs));
  }

  char *names;
  size_t *lengths, count;
  OK(ort->GetBoundOutputNames(binding, allocator, &names, &lengths, &count));
  CHECK(count == 2 && lengths[0] == 3 && lengths[1] == 7 && memcmp(names, "sumproduct", 10) == 0);
  OK(ort->AllocatorFree(allocator, names));
  OK(ort->AllocatorFree(allocator, lengths));
  ort->ClearBoundOutputs(binding);
  OK(ort->GetBoundOutputValues(binding, allocator, &outputs, &count));
  CHECK(count == 0 && outputs == NULL);
  ort->ReleaseIoBinding(binding);
}

struct Answer {
  sem_t is_given;
  size_t count;
  OrtStatus *status;
};

static void answer(void *user_data, OrtValue **outputs, size_t count, OrtStatus *status) {
  struct Answer *answer = user_data;
  answer->count = count;
  answer->status = status;
  sem_post(&answer->is_given);
}

static void calls_back(OrtSession *session) {
  struct Answer got;
  const OrtValue *x = rows_over((float[]){2, 2, 2}, 1);
  OrtValue *product = NULL;
  sem_init(&got.is_given, 0, 0);
  OK(ort->RunAsync(session, NULL, BOTH, &x, 1, BOTH, 1, &product, answer, &got));
  sem_wait(&got.is_given);
  INVALID(got.status, "product");
  CHECK(got.count == 0);
  OK(ort->RunAsync(session, NULL, X, &x, 1, BOTH, 1, &product, answer, &got));
  sem_wait(&got.is_given);
  OK(got.status);
  CHECK(got.count == 1);
  HOLDS(product, 2, 4, 6);
  ort->ReleaseValue((OrtValue *)x);
  ort->ReleaseValue(product);
}

void test_runs(void) {
  OrtSessionOptions *options = new_options();
  OK(ort->SetIntraOpNumThreads(options, 2));
  OrtSession *session = open_model("affine.onnx", options);
  fills_an_output_that_is_given(session);
  runs_on_no_rows(session);
  can_be_terminated(session);
  reads_bound_inputs_at_each_run(session);
  calls_back(session);
  ort->ReleaseSession(session);
}

static OrtSession *shared_session;
static OrtValue *shared_input;

/* Each thread has a shape and elements of its own, and all also read one value. */
static void *run_many_times(void *number) {
  int64_t rows = (intptr_t)number;
  for (int run = 0; run < 25; run++) {
    float elements[8 * 3], expected[8 * 3];
    for (int index = 0; index < 3 * rows; index++) {
      elements[index] = 1000 * rows + 30 * run + index;
      expected[index] = elements[index] + index % 3 + 1;
    }
    OrtValue *x = rows_over(elements, rows), *sum = run_one(shared_session, "x", x, "sum");
    OrtValue *product = run_one(shared_session, "x", shared_input, "product");
    CHECK(holds(sum, expected, 3 * rows));
    HOLDS(product, 7, 14, 21);
    ort->ReleaseValue(x);
    ort->ReleaseValue(sum);
    ort->ReleaseValue(product);
  }
  return NULL;
}

void test_threads(void) {
  pthread_t threads[8];
  shared_session = open_model("affine.onnx", NULL);
  shared_input = rows_over((float[]){7, 7, 7}, 1);
  for (size_t index = 0; index < COUNT(threads); index++) {
    CHECK(pthread_create(&threads[index], NULL, run_many_times, (void *)(index + 1)) == 0);
  }
  for (size_t index = 0; index < COUNT(threads); index++) pthread_join(threads[index], NULL);
  ort->ReleaseValue(shared_input);
  ort->ReleaseSession(shared_session);
}
