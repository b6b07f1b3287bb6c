/* Records as bytes, exactly, for passing between processes of one program. */
#ifndef BW_PACKING_H
#define BW_PACKING_H

#include "model/fields.h"

typedef BW_LIST(char) bw_bytes;

void bw_append_bytes(bw_arena *arena, bw_bytes *bytes, const void *data, size_t count);
/* Takes `count` bytes off the front. False if there are fewer. */
bool bw_take_bytes(bw_bytes *bytes, void *data, size_t count);

void bw_pack(bw_arena *arena, const bw_shape *shape, const void *record, bw_bytes *bytes);
/* Takes a record off the front, with its contents in `arena`. False if the bytes hold none. */
bool bw_unpack(bw_arena *arena, const bw_shape *shape, bw_bytes *bytes, void *record);

/* Makes `copy` a record like `record`, with its contents in `arena`. */
void bw_clone(bw_arena *arena, const bw_shape *shape, const void *record, void *copy);

#endif
