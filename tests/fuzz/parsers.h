/* Feeds bytes to the parsers, and aborts if one breaks a promise. */
#ifndef BW_FUZZ_PARSERS_H
#define BW_FUZZ_PARSERS_H

#include <stddef.h>
#include <stdint.h>

enum { FUZZ_VALUES, FUZZ_OPTIONS, FUZZ_SYSFS, FUZZ_RESULTS, FUZZ_KINDS };

/* The first byte chooses the parser. Arguments and sysfs files are separated by newlines. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
