/* Calls every function with zeros, and prints the messages of those that NAMES lists. */

#include <onnxruntime_c_api.h>
#include <stdio.h>

enum { NEWEST_VERSION = 32, FUNCTIONS = 429 };

typedef OrtStatus *Function(long, long, long, long, long, long, long, long, long, long, long, long);

static OrtStatus *call(void *function) {
  return ((Function *)function)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

int main(void) {
  const OrtApi *ort = OrtGetApiBase()->GetApi(NEWEST_VERSION);
  for (int position = 0; position < FUNCTIONS; position++) call(((void **)ort)[position]);
#define CALL(name) puts(ort->GetErrorMessage(call(ort->name)));
  NAMES
}
