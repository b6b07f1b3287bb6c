/* What the program exits with. Scripts rely on the numbers. */
#ifndef BW_EXIT_STATUS_H
#define BW_EXIT_STATUS_H

typedef enum {
    BW_EXIT_OK = 0,
    BW_EXIT_FAILED = 1,
    BW_EXIT_USAGE = 2,
    BW_EXIT_INVALID = 3,
    BW_EXIT_THRESHOLD = 4,
} bw_exit;

#endif
