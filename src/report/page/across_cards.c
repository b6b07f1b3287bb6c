/* The sections of the tests that span GPUs. */
#include "report/page/page.h"

#include <string.h>

static const bw_result *under_load(const bw_rows *rows, const bw_result *const *alone,
                                   bw_direction way) {
    for (const bw_result *const *row = alone + 1; row < rows->items + rows->count; row++)
        BW_EACH (part, (*row)->parts)
            if (bw_is(part->device, (*alone)->device) && part->direction == way &&
                (*row)->bytes == (*alone)->bytes && (*row)->method == (*alone)->method &&
                (*row)->direction == (*alone)->direction)
                return part;
    return NULL;
}

static const char *way_cell(bw_arena *arena, const bw_result *row, const bw_result *part) {
    return bw_format(arena, "%s%s", row->direction == part->direction ? "" : "both: ",
                     bw_direction_cell(arena, part));
}

static void add_card_lines(bw_arena *arena, bw_section *section, const bw_rows *rows,
                           const bw_result *const *item) {
    const bw_result *row = *item;
    for (size_t i = 0; i < BW_MAX(row->parts.count, 1); i++) {
        const bw_result *alone = row->parts.count ? &row->parts.items[i] : row;
        const bw_result *part = under_load(rows, item, alone->direction);
        BW_LINE(arena, section, BW_NAME(row, method), way_cell(arena, row, alone), row->device,
                bw_rate_cell(arena, alone), bw_share_cell(arena, alone),
                part ? bw_rate_cell(arena, part) : NULL, part ? bw_share_cell(arena, part) : NULL);
    }
}

void bw_add_concurrent_section(bw_page *page, const bw_rows *all) {
    bw_arena *arena = page->arena;
    bw_row_groups sizes = bw_group_rows(arena, all, bw_size_cell);
    BW_EACH (rows, sizes) {
        bw_section section = {.title = rows == sizes.items ? "All GPUs at once" : NULL,
                              .caption = bw_format(arena, "%s for each GPU; median GB/s",
                                                   bw_size_cell(arena, rows->items[0])),
                              .labels = 3};
        BW_LINE(arena, &section, "method", "direction", "GPU", "alone", "of link", "together",
                "of link");
        BW_EACH (item, *rows) {
            const bw_result *row = *item;
            const char *direction = bw_direction_cell(arena, row);
            if (bw_is(row->variant, "alone")) {
                add_card_lines(arena, &section, rows, item);
                continue;
            }
            BW_EACH (part, row->parts) {
                if (!part->path)
                    continue;
                BW_LINE(arena, &section, BW_NAME(row, method), way_cell(arena, row, part),
                        BW_NAME(part, path), NULL, NULL, bw_rate_cell(arena, part),
                        bw_share_cell(arena, part));
                bw_add_once(arena, &section.remarks,
                            bw_format(arena, "%s share the link at %s, of at most %s GB/s.",
                                      part->device, BW_NAME(part, path),
                                      bw_rate_text(arena, part->limit_gb_per_s)));
            }
            BW_LINE(arena, &section, BW_NAME(row, method), direction, row->device, NULL, NULL,
                    bw_rate_cell(arena, row), bw_share_cell(arena, row));
        }
        BW_PUSH(arena, page->sections, section);
    }
}

static const char *matrix_key(bw_arena *arena, const bw_result *row) {
    int backend = (int)strcspn(row->device, ":");
    if (bw_is(row->variant, BW_VARIANT_CHASE))
        return bw_format(arena, "%.*s, one load; median ns", backend, row->device);
    return bw_format(arena, "%.*s, %s %s%s%s; median GB/s", backend, row->device,
                     bw_size_cell(arena, row),
                     row->direction == BW_BIDIR ? "bidirectional" : "one way",
                     bw_is(row->variant, BW_VARIANT_PULL) ? ", pulled" : "",
                     row->method == BW_BY_KERNEL ? ", by kernel" : "");
}

static const char *path_mark(const bw_result *row) {
    return row->verdict == BW_INVALID       ? BW_INVALID_MARK
           : row->path == BW_THROUGH_HOST   ? "H"
           : row->path == BW_THROUGH_NVLINK ? "N"
                                            : "D";
}

static void add_fans(bw_page *page, const bw_rows *all, const char *title) {
    bw_arena *arena = page->arena;
    bw_section section = {.title = title,
                          .caption = "One GPU with all the others at once; median GB/s in total",
                          .labels = 4};
    BW_LINE(arena, &section, "pattern", "method", "GPU", "size", "peers", "total", "of link");
    BW_EACH (item, *all) {
        const bw_result *row = *item;
        if (!row->peer && row->bytes > 0 && row->verdict != BW_SKIPPED)
            BW_LINE(arena, &section, row->variant, BW_NAME(row, method), row->device,
                    bw_size_cell(arena, row), bw_format(arena, "%zu", row->parts.count),
                    bw_rate_cell(arena, row), bw_share_cell(arena, row));
    }
    if (section.lines.count > 1)
        BW_PUSH(arena, page->sections, section);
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
        if (bw_is(row->variant, BW_VARIANT_CHASE))
            return bw_format(arena, "%.0f %s", 1e9 * row->seconds, path_mark(row));
        return bw_format(arena, "%s %s", bw_rate_text(arena, row->gb_per_s), path_mark(row));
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
        bw_section section = {.title = rows == matrices.items ? "Peer-to-peer" : NULL,
                              .caption = matrix_key(arena, rows->items[0]),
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
    add_fans(page, all, matrices.count ? NULL : "Peer-to-peer");
}
