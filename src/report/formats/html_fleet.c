/* A fleet on the HTML page. States differ by shape as well as by colour. */
#include "report/formats/html.h"

/* Beyond this, the squares shrink, and only hosts with a fault show their names. */
enum { MOST_NAMED_HOSTS = 48 };

static const char *style_of(const bw_grid_cell *cell) {
    return !cell->state                                    ? "missing"
           : cell->stands_out && cell->state == BW_HEALTHY ? "odd"
                                                           : BW_WORD(state, cell->state);
}

static void put_host(FILE *out, bw_arena *arena, const bw_page *page, const bw_host_entry *host) {
    const char *name = bw_html(arena, host->name);
    fprintf(out, "<a class=\"m%d\" title=\"%s\"", (int)host->tone, name);
    if (host->first_fault)
        fprintf(out, " href=\"#fault%zu\"", host->first_fault);
    else if (host->causes.count)
        fprintf(out, " href=\"#host%td\"", host - page->hosts.items);
    fprintf(out, ">%s<span>", name);
    BW_EACH (cell, host->cells)
        fprintf(out, "<i class=\"c %s\" title=\"%s: %s\">%s</i>", style_of(cell), name,
                bw_html(arena, cell->title), cell->label);
    fputs(host->cells.count ? "</span></a>\n" : "<i class=\"c missing\">?</i></span></a>\n", out);
}

/* The rows of open faults can be linked to, and link to their details. */
static void put_table(FILE *out, bw_arena *arena, const bw_section *table, bool open) {
    if (!table->lines.count)
        return;
    fprintf(out, "<h2>%s</h2>\n<div class=\"scroll\"><table class=\"repairs\">\n",
            bw_html(arena, table->caption));
    BW_EACH (line, table->lines) {
        ptrdiff_t number = line - table->lines.items;
        if (open && number)
            fprintf(out, "<tr id=\"fault%td\"><td><a href=\"#details%td\">%s</a></td>", number,
                    number, bw_html(arena, line->items[0]));
        else
            fputs("<tr>", out);
        for (size_t i = open && number; i < line->count; i++)
            fprintf(out, number ? "<td>%s</td>" : "<th>%s</th>", bw_html(arena, line->items[i]));
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

void bw_draw_repair_list(FILE *out, bw_arena *arena, const bw_repair_page *repairs) {
    put_table(out, arena, &repairs->open, true);
}

static void put_details(FILE *out, bw_arena *arena, const bw_repair_page *repairs) {
    fputs(repairs->details.count ? "<h2>Details and retests</h2>\n" : "", out);
    BW_EACH (details, repairs->details) {
        fprintf(out, "<p class=\"fault\" id=\"details%td\"><b>%s</b></p><ul>\n",
                details - repairs->details.items + 1, bw_html(arena, details->heading));
        BW_EACH (line, details->lines)
            fprintf(out, "<li>%s</li>\n", bw_html(arena, *line));
        fputs("</ul>\n", out);
        if (details->retest)
            fprintf(out, "<pre>%s</pre>\n", bw_html(arena, details->retest));
    }
}

static void put_hosts(FILE *out, bw_arena *arena, const bw_page *page) {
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
}

void bw_draw_fleet(FILE *out, bw_arena *arena, const bw_page *page) {
    put_hosts(out, arena, page);
    put_details(out, arena, &page->repairs);
    put_table(out, arena, &page->repairs.cleared, false);
    fputs(page->entries.count ? "<h2>Warnings</h2>\n" : "", out);
    BW_EACH (entry, page->entries) {
        fprintf(out,
                "<section class=\"host\" id=\"host%td\"><h3><b class=\"m%d\">%s</b></h3><ul>\n",
                *entry - page->hosts.items, (int)(*entry)->tone, bw_html(arena, (*entry)->name));
        BW_EACH (cause, (*entry)->causes)
            fprintf(out, "<li>%s</li>\n", bw_html(arena, *cause));
        fputs("</ul></section>\n", out);
    }
}
