/* From one parsed JSON document to its runs. */
#ifndef BW_READ_TREE_H
#define BW_READ_TREE_H

#include "model/record.h"

#include <jansson.h>

/* Returns NULL, or what is wrong; some runs may then have been added. */
const char *bw_read_tree(bw_arena *arena, json_t *root, const char *name, bw_report *report);

#endif
