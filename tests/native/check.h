/* The checks of the native tests, for C and C++. A test's main returns `failures != 0`. */
#ifndef PYOPS_TESTS_CHECK_H
#define PYOPS_TESTS_CHECK_H

#include <stdio.h>
#include <string.h>

static int failures = 0;

#define CHECK(...)                                                     \
  do {                                                                 \
    if (!(__VA_ARGS__) && ++failures <= 20) {                          \
      printf("%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    }                                                                  \
  } while (0)

#define CHECK_SAME(actual, expected) CHECK(memcmp(actual, expected, sizeof(expected)) == 0)

#define CHECK_FAILS(call, status, phrase) \
  CHECK((call) == (status) && strstr(pyops_last_error(), phrase) != NULL)

#endif
