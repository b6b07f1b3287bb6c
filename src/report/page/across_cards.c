/* The sections of the tests that span cards. */
#include "report/page/page.h"

#include <string.h>

/* The same card's part in the shared window that follows its row alone. */
static const bw_result *under_load(const bw_rows *rows, const bw_result *const *alone) {
    for (const bw_result *const *row = alone; row < rows->items + rows->count; row++)
        BW_EACH (part, (*row)->parts)
            if (bw_is(part->device, (*alone)->device) && (*row)->bytes == (*alone)->bytes &&
                (*row)->method == (*alone)->method && (*row)->direction == (*alone)->direction)
                return part;
    return NULL;
}

void bw_add_concurrent_section(bw_page *page, const bw_rows *all) {
    bw_arena *arena = page->arena;
    bw_row_groups sizes = bw_group_rows(arena, all, bw_size_cell);
    BW_EACH (rows, sizes) {
        bw_section section = {.title = rows == sizes.items ? "All cards at once" : NULL,
                              .caption = bw_format(arena, "%s for each card; median GB/s",
                                                   bw_size_cell(arena, rows->items[0])),
                              .labels = 3};
        BW_LINE(arena, &section, "method", "direction", "card", "alone", "of link", "together",
                "of link");
        BW_EACH (item, *rows) {
            const bw_result *row = *item;
            const char *direction = bw_direction_cell(arena, row);
            if (bw_is(row->variant, "alone")) {
                const bw_result *part = under_load(rows, item);
                BW_LINE(arena, &section, BW_NAME(row, method), direction, row->device,
                        bw_rate_cell(arena, row), bw_share_cell(arena, row),
                        part ? bw_rate_cell(arena, part) : NULL,
                        part ? bw_share_cell(arena, part) : NULL);
                continue;
            }
            BW_EACH (part, row->parts) {
                if (!part->path)
                    continue;
                BW_LINE(arena, &section, BW_NAME(row, method), direction, part->path, NULL, NULL,
                        bw_rate_cell(arena, part), bw_share_cell(arena, part));
                bw_add_once(arena, &section.remarks,
                            bw_format(arena, "%s share the link at %s, of at most %s GB/s.",
                                      part->device, part->path,
                                      bw_rate_text(arena, part->limit_gb_per_s)));
            }
            BW_LINE(arena, &section, BW_NAME(row, method), direction, row->device, NULL, NULL,
                    bw_rate_cell(arena, row), bw_share_cell(arena, row));
        }
        BW_PUSH(arena, page->sections, section);
    }
}

static const char *matrix_key(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%.*s, %s %s", (int)strcspn(row->device, ":"), row->device,
                     bw_size_cell(arena, row),
                     row->direction == BW_BIDIR ? "both ways" : "one way");
}

static const char *pair_cell(bw_arena *arena, const bw_rows *rows, const char *from,
                             const char *to) {
    BW_EACH (item, *rows) {
        const bw_result *row = *item;
        if (!(bw_is(row->device, from) && bw_is(row->peer, to)) &&
            !(row->direction == BW_BIDIR && bw_is(row->device, to) && bw_is(row->peer, from)))
            continue;
        if (!bw_known(row->gb_per_s))
            return bw_rate_cell(arena, row);
        return bw_format(arena, "%s %s", bw_rate_text(arena, row->gb_per_s),
                         row->verdict == BW_INVALID   ? BW_INVALID_MARK
                         : bw_is(row->path, "host")   ? "H"
                         : bw_is(row->path, "nvlink") ? "N"
                                                      : "D");
    }
    return "-";
}

void bw_add_peer_sections(bw_page *page, const bw_rows *all) {
    bw_arena *arena = page->arena;
    bw_rows pairs = {0};
    BW_EACH (row, *all)
        if ((*row)->peer)
            BW_PUSH(arena, pairs, *row);
    bw_row_groups matrices = bw_group_rows(arena, &pairs, matrix_key);
    BW_EACH (rows, matrices) {
        bw_section section = {
            .title = rows == matrices.items ? "Card to card" : NULL,
            .caption = bw_format(arena, "%s; median GB/s", matrix_key(arena, rows->items[0])),
            .labels = 1};
        bw_texts header = {0};
        BW_PUSH(arena, header, "from \\ to");
        BW_EACH (row, *rows) {
            bw_add_once(arena, &header, (*row)->device);
            bw_add_once(arena, &header, (*row)->peer);
        }
        BW_PUSH(arena, section.lines, header);
        for (size_t from = 1; from < header.count; from++) {
            bw_texts line = {0};
            BW_PUSH(arena, line, header.items[from]);
            for (size_t to = 1; to < header.count; to++)
                BW_PUSH(arena, line, pair_cell(arena, rows, header.items[from], header.items[to]));
            BW_PUSH(arena, section.lines, line);
        }
        if (rows == matrices.items + matrices.count - 1)
            BW_PUSH(arena, section.remarks, "D: direct. N: over NVLink. H: through the host.");
        BW_PUSH(arena, page->sections, section);
    }
}
