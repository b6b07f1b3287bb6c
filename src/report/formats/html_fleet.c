/* A fleet on the HTML page. States differ by shape as well as by colour. */
#include "report/formats/html.h"

/* Beyond this, the squares shrink, and a host's name shows where the pointer rests. */
enum { MOST_NAMED_HOSTS = 48 };

static const char *style_of(const bw_grid_cell *cell) {
    return !cell->state                                    ? "missing"
           : cell->stands_out && cell->state == BW_HEALTHY ? "odd"
                                                           : BW_WORD(state, cell->state);
}

static void put_host(FILE *out, bw_arena *arena, const bw_page *page, const bw_host_entry *host) {
    const char *name = bw_html(arena, host->name);
    fprintf(out, "<a class=\"m%d\" title=\"%s\"", (int)host->tone, name);
    if (host->causes.count)
        fprintf(out, " href=\"#host%td\"", host - page->hosts.items);
    fprintf(out, ">%s<span>", name);
    BW_EACH (cell, host->cells)
        fprintf(out, "<i class=\"c %s\" title=\"%s: %s\">%s</i>", style_of(cell), name,
                bw_html(arena, cell->title), cell->label);
    fputs(host->cells.count ? "</span></a>\n" : "<i class=\"c missing\">?</i></span></a>\n", out);
}

void bw_draw_fleet(FILE *out, bw_arena *arena, const bw_page *page) {
    static const char *const key[][2] = {{"healthy", "healthy"}, {"limited", "limited"},
                                         {"odd", "outlier"},     {"unproven", "unproven"},
                                         {"faulty", "faulty"},   {"missing", "missing"}};
    if (!page->hosts.count)
        return;
    fprintf(out, "<div class=\"fleet%s\">\n", page->hosts.count > MOST_NAMED_HOSTS ? " many" : "");
    BW_EACH (host, page->hosts)
        put_host(out, arena, page, host);
    fputs("</div>\n<p class=\"key\">Each square is a GPU.", out);
    for (size_t i = 0; i < BW_COUNT(key); i++)
        fprintf(out, " <i class=\"c %s\"></i>%s", key[i][0], key[i][1]);
    fputs("</p>\n", out);
    BW_EACH (entry, page->entries) {
        fprintf(out,
                "<section class=\"host\" id=\"host%td\"><h3><b class=\"m%d\">%s</b></h3><ul>\n",
                *entry - page->hosts.items, (int)(*entry)->tone, bw_html(arena, (*entry)->name));
        BW_EACH (cause, (*entry)->causes)
            fprintf(out, "<li>%s</li>\n", bw_html(arena, *cause));
        fputs("</ul></section>\n", out);
    }
}
