/* The descriptions of a machine: its GPUs and backends, and the path to one device. */
#include "report/formats/formats.h"
#include "report/page/page.h"
#include "util/system.h"

#include <inttypes.h>

void bw_write_path(FILE *out, const bw_link *link) {
    bw_arena arena = {0};
    int depth = 0;
    BW_EACH (hop, link->hops) {
        const char *line =
            bw_format(&arena, "%*s%s%s", 2 * depth, "", depth ? "`- " : "", hop->address);
        line = bw_format(&arena, "%-*s %-9s  %s", 15 + 2 * (int)link->hops.count, line,
                         bw_or(hop->id, ""), bw_hop_text(&arena, hop));
        bw_put_plain(out, line);
        if (hop->left_out)
            fprintf(out, "\n%*sleft out: %s", 2 * depth + 3, "", BW_NAME(hop, left_out));
        fputs(bw_is(hop->address, link->limited_by) ? "  <- limits\n" : "\n", out);
        depth++;
    }
    bw_arena_free(&arena);
}

static void put_item(FILE *out, const char *name, const char *text) {
    fputs("  ", out);
    bw_put_plain(out, name);
    size_t width = bw_width(name), padding = width < 9 ? 10 - width : 1;
    fprintf(out, "%*s", (int)padding, "");
    bw_put_wrapped(out, text, 2 + width + padding, 12);
}

static void put_card(FILE *out, bw_arena *arena, const bw_device_record *device) {
    const bw_link *link = bw_real_link(device);
    bw_put_wrapped(out, bw_card_title(arena, device), 0, 2);
    put_item(out, "link",
             bw_format(arena, "%s%s", bw_device_link_text(arena, device),
                       link->generation < link->path_generation
                           ? "; it may be idle, and faster under load"
                           : ""));
    put_item(out, "memory",
             bw_format(arena, "%.1f GiB", (double)device->memory_bytes / (double)BW_GIB));
    if (bw_counters_text(arena, device))
        put_item(out, "errors", bw_counters_text(arena, device));
    if (device->no_pci_reason)
        put_item(out, "address", bw_format(arena, "unknown: %s", device->no_pci_reason));
    if (device->board.slot)
        put_item(out, "slot", device->board.slot);
    if (device->uuid)
        put_item(out, "uuid", device->uuid);
    if (device->numa_node >= 0)
        put_item(out, "node", bw_format(arena, "%" PRId64, device->numa_node));
}

bool bw_write_list(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    const bw_run *run = report->runs.items;
    BW_EACH (device, run->devices) {
        if (device == run->devices.items || device->card != device[-1].card) {
            fputs(device == run->devices.items ? "" : "\n", out);
            put_card(out, &arena, device);
        }
        put_item(out, device->id,
                 bw_format(&arena, "driver %s; supports %s",
                           bw_or(device->driver_version, "unknown"),
                           device->capabilities.count ? bw_join(&arena, &device->capabilities, ", ")
                                                      : "pageable copies"));
    }
    fputs(run->devices.count ? "\nBackends\n" : "No device was found.\n\nBackends\n", out);
    BW_EACH (backend, run->backends)
        put_item(out, backend->name,
                 bw_format(&arena, "%s%s%s", backend->usable ? "works" : "unusable",
                           backend->message ? ": " : "", bw_or(backend->message, "")));
    fputs(run->unseen.count ? "\nGPUs on the PCI bus that no backend lists\n" : "", out);
    BW_EACH (gpu, run->unseen)
        put_item(out, gpu->pci, gpu->reason);
    BW_EACH (note, run->notes)
        bw_put_wrapped(out, *note, 0, 0);
    bw_arena_free(&arena);
    return true;
}
