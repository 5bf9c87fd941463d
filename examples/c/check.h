// The examples give up at the first error. An application would release it and go on.

#ifndef QUERN_EXAMPLES_C_CHECK_H_
#define QUERN_EXAMPLES_C_CHECK_H_

#include <quern/quern.h>
#include <stdio.h>
#include <stdlib.h>

static inline void Check(quern_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", quern_error_message(error));
  quern_error_release(error);
  exit(1);
}

#endif  // QUERN_EXAMPLES_C_CHECK_H_
