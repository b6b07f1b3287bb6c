#include "model/row_groups.h"

#include "util/index.h"

bw_row_groups bw_group_rows(bw_arena *arena, const bw_rows *rows, bw_row_text *key) {
    bw_index keys = {0};
    bw_row_groups groups = {0};
    BW_EACH (row, *rows) {
        size_t number = bw_index_add(arena, &keys, bw_or(key(arena, *row), ""));
        if (number >= groups.count)
            BW_PUSH(arena, groups, (bw_rows){0});
        BW_PUSH(arena, groups.items[number], *row);
    }
    return groups;
}

const char *bw_size_cell(bw_arena *arena, const bw_result *row) {
    return row->bytes < 0 ? "-" : bw_size_text(arena, (uint64_t)row->bytes);
}

const char *bw_direction_cell(bw_arena *arena, const bw_result *row) {
    static const char *const words[] = {[BW_H2D] = "to device",
                                        [BW_D2H] = "to host",
                                        [BW_BIDIR] = "bidirectional",
                                        [BW_D2D] = "on device"};
    (void)arena;
    return bw_or(words[row->direction], bw_or(BW_NAME(row, direction), ""));
}
