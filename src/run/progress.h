/* What is being measured, on a terminal. */
#ifndef BW_PROGRESS_H
#define BW_PROGRESS_H

#include "model/record.h"

/* Replaces the line on standard error, if that is a terminal. With `row` NULL, clears it. */
void bw_show_progress(const bw_result *row, size_t number, size_t total);

#endif
