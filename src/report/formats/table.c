/* Draws the page for a terminal, 80 columns wide. */
#include "report/formats/formats.h"
#include "report/formats/scale.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 80, PLOT_WIDTH = 65, PLOT_HEIGHT = 9, MOST_SITES = 4 };

#define BOLD "\033[1m"
#define RED "\033[1;31m"
#define YELLOW "\033[33m"
#define GREEN "\033[32m"
#define PLAIN "\033[0m"

typedef struct {
    FILE *out;
    bw_arena *arena;
    bool colour;
} terminal;

static void put(const terminal *t, const char *style, const char *text) {
    bool styled = t->colour && style;
    fputs(styled ? style : "", t->out);
    bw_put_plain(t->out, text);
    fputs(styled ? PLAIN : "", t->out);
}

static void put_grid(const terminal *t, const bw_section *section) {
    size_t columns = section->lines.items[0].count, total = 0;
    size_t *widths = bw_alloc(t->arena, columns, sizeof *widths);
    for (size_t i = 0; i < columns; i++) {
        BW_EACH (line, section->lines)
            widths[i] = BW_MAX(widths[i], bw_width(line->items[i]));
        total += widths[i];
    }
    size_t gap = total + 2 * (columns - 1) <= WIDTH || section->labels == columns ? 2 : 1;
    BW_EACH (line, section->lines) {
        size_t owed = 0; /* spaces are written only before text */
        for (size_t i = 0; i < columns; i++) {
            const char *cell = line->items[i];
            bool left = i < section->labels || (section->ends_in_words && i + 1 == columns);
            bool alarm = strstr(cell, BW_INVALID_MARK) || bw_is(cell, BW_ERROR_MARK);
            size_t spare = widths[i] - bw_width(cell);
            owed += left ? 0 : spare;
            if (*cell) {
                fprintf(t->out, "%*s", (int)owed, "");
                put(t, alarm ? RED : line == section->lines.items ? BOLD : NULL, cell);
                owed = 0;
            }
            owed += gap + (left ? spare : 0);
        }
        fputc('\n', t->out);
    }
}

static void put_trimmed(FILE *out, const char *cells, int count) {
    while (count > 0 && cells[count - 1] == ' ')
        count--;
    fprintf(out, "%.*s\n", count, cells);
}

static void put_plot(const terminal *t, char plot[PLOT_HEIGHT][PLOT_WIDTH], double top_gb_per_s,
                     const char *left, const char *middle, const char *right) {
    fputc('\n', t->out);
    for (int y = PLOT_HEIGHT - 1; y >= 0; y--) {
        double rate = top_gb_per_s * y / (PLOT_HEIGHT - 1);
        fprintf(t->out, "%8s |", y % 4 ? "" : bw_rate_text(t->arena, rate));
        put_trimmed(t->out, plot[y], PLOT_WIDTH);
    }
    memset(plot[0], '-', PLOT_WIDTH);
    fprintf(t->out, "%8s +%.*s\n%10s%-20s%-25s%20s\n", "GB/s", PLOT_WIDTH, plot[0], "", left,
            middle, right);
}

/* A dot marks a single second that lies below its stretch. */
static void put_soak(const terminal *t, const bw_result *row) {
    char plot[PLOT_HEIGHT][PLOT_WIDTH], marks[PLOT_WIDTH];
    double top = bw_soak_top(row);
    long from = 0;
    memset(plot, ' ', sizeof plot);
    memset(marks, ' ', sizeof marks);
    BW_EACH (point, row->series) {
        long to = lround(bw_soak_position(row, point->seconds) * (PLOT_WIDTH - 1));
        char *worst = &plot[lround(bw_clamp(fmin(point->min_gb_per_s, point->gb_per_s) / top) *
                                   (PLOT_HEIGHT - 1))][to];
        *worst = (char)(*worst == ' ' ? '.' : *worst);
        for (long x = BW_MIN(from, to); x <= to; x++)
            plot[lround(bw_clamp(point->gb_per_s / top) * (PLOT_HEIGHT - 1))][x] = 'x';
        from = to + 1;
    }
    put_plot(t, plot, top, "0:00", "bidirectional, over time",
             bw_clock_text(t->arena, row->series.items[row->series.count - 1].seconds));
    BW_EACH (event, row->events) {
        char *mark = &marks[lround(bw_soak_position(row, event->seconds) * (PLOT_WIDTH - 1))];
        if (*mark == ' ' || *mark == 'E')
            *mark = bw_event_mark(event);
    }
    if (!row->events.count)
        return;
    fprintf(t->out, "%8s  ", "events");
    put_trimmed(t->out, marks, PLOT_WIDTH);
    fprintf(t->out, "%10s" BW_EVENT_LEGEND "\n", "");
}

static void put_curves(const terminal *t, const bw_section *section) {
    static const char marks[] = "xo+#";
    bw_axes axes = bw_curve_axes(section);
    bw_texts legend = {0};
    char plot[PLOT_HEIGHT][PLOT_WIDTH];
    if (!(axes.top_gb_per_s > 0))
        return;
    memset(plot, ' ', sizeof plot);
    for (size_t i = 0; i < section->curves.count; i++) {
        const bw_rows *curve = &section->curves.items[i];
        char mark = marks[i % (sizeof marks - 1)];
        BW_PUSH(t->arena, legend, bw_format(t->arena, "%c %s", mark, curve->items[0]->device));
        BW_EACH (row, *curve) {
            double height = bw_clamp((*row)->gb_per_s / axes.top_gb_per_s);
            double along = bw_size_position(&axes, (double)(*row)->bytes);
            char *cell =
                &plot[lround(height * (PLOT_HEIGHT - 1))][lround(along * (PLOT_WIDTH - 1))];
            if (bw_usable(*row))
                *cell = (char)(*cell == ' ' || *cell == mark ? mark : '*');
        }
    }
    put_plot(t, plot, axes.top_gb_per_s, bw_size_text(t->arena, (uint64_t)axes.least_bytes),
             "size, on a log scale", bw_size_text(t->arena, (uint64_t)axes.most_bytes));
    fprintf(t->out, "%10s", "");
    if (legend.count > 1)
        BW_PUSH(t->arena, legend, "* both");
    bw_put_wrapped(t->out, bw_join(t->arena, &legend, ", "), 10, 10);
}

/* Each chunk is drawn with the last digit of its number. */
static void put_timeline(const terminal *t, const bw_result *row, double scale_seconds) {
    fputc('\n', t->out);
    put(t, NULL,
        bw_format(t->arena, "%s %s %s, %s", row->device, bw_or(BW_NAME(row, memory), ""),
                  bw_or(row->variant, ""), bw_time_text(t->arena, bw_timeline_seconds(row))));
    fputc('\n', t->out);
    for (int stage = 0; stage < BW_STAGES; stage++) {
        char line[PLOT_WIDTH];
        bool used = false;
        memset(line, ' ', sizeof line);
        BW_EACH (span, row->timeline) {
            long from = lround(bw_clamp(span->start_seconds / scale_seconds) * (PLOT_WIDTH - 1));
            long to = lround(bw_clamp(span->end_seconds / scale_seconds) * (PLOT_WIDTH - 1));
            if (span->stage != BW_UPLOAD + (unsigned)stage)
                continue;
            memset(line + from, '0' + (int)llabs(span->chunk % 10), (size_t)BW_MAX(to - from, 1));
            used = true;
        }
        if (!used)
            continue;
        fprintf(t->out, "%10s |", BW_WORD(stage, BW_UPLOAD + (unsigned)stage));
        put_trimmed(t->out, line, PLOT_WIDTH);
    }
}

static void put_title(const terminal *t, const char *title, const char *subtitle) {
    put(t, BOLD, title);
    if (subtitle) {
        fputs(bw_width(title) + 3 + bw_width(subtitle) <= WIDTH ? "   " : "\n", t->out);
        put(t, NULL, subtitle);
    }
    fputc('\n', t->out);
}

/* A site's line is never folded, so that an editor can open it. */
static void put_advice(const terminal *t, const bw_program *program, const bw_advice *advice) {
    bw_put_wrapped(t->out, bw_saving_text(t->arena, program, advice), 0, 2);
    for (size_t i = 0; i < BW_MIN(advice->sites.count, MOST_SITES); i++) {
        const bw_program_site *site = &advice->sites.items[i];
        fputs("  ", t->out);
        put(t, BOLD, bw_site_text(t->arena, site));
        put(t, NULL, site->source ? bw_format(t->arena, ":  %s", site->source) : "");
        fputs(site->library ? "\n    through " : "", t->out);
        put(t, NULL, bw_or(site->library, ""));
        fputc('\n', t->out);
    }
    if (advice->sites.count > MOST_SITES)
        fprintf(t->out, "  and %zu more, which the JSON and the HTML page list\n",
                advice->sites.count - MOST_SITES);
    fputs("  ", t->out);
    bw_put_wrapped(t->out, bw_format(t->arena, "%s.", advice->message), 2, 2);
    fputc('\n', t->out);
}

static void put_idle_time(const terminal *t, const bw_program *program) {
    static const char format[] = "%8s  %-9s  %s";
    bw_idle_lines lines = bw_describe_idle_time(t->arena, program);
    if (!lines.count)
        return;
    put(t, BOLD, bw_format(t->arena, format, "idle", "cause", "where"));
    BW_EACH (line, lines) {
        fputc('\n', t->out);
        put(t, NULL,
            bw_format(t->arena, format, bw_time_text(t->arena, line->seconds),
                      bw_cause_text(line->cause), line->where));
    }
    fputs("\n\n", t->out);
}

static void put_section(const terminal *t, const bw_section *section) {
    if (section->title)
        put_title(t, section->title, section->program ? NULL : section->subtitle);
    if (section->program && section->subtitle)
        bw_put_wrapped(t->out, section->subtitle, 0, 0);
    if (section->program)
        put_idle_time(t, section->program);
    for (size_t i = 0; section->program && i < section->program->advice.count; i++)
        put_advice(t, section->program, &section->program->advice.items[i]);
    if (section->conclusions.count) {
        bw_put_wrapped(t->out, bw_join(t->arena, &section->conclusions, " "), 0, 0);
        fputc('\n', t->out);
    }
    if (!section->lines.count)
        return;
    if (section->caption) {
        bw_put_wrapped(t->out, section->caption, 0, 0);
        fputc('\n', t->out);
    }
    put_grid(t, section);
    put_curves(t, section);
    if (section->soak)
        put_soak(t, section->soak);
    BW_EACH (row, section->timelines)
        put_timeline(t, *row, bw_timeline_scale(section, *row));
    fputs(section->remarks.count ? "\n" : "", t->out);
    BW_EACH (remark, section->remarks)
        bw_put_wrapped(t->out, *remark, 0, 2);
    fputc('\n', t->out);
}

static terminal open_terminal(FILE *out, bw_arena *arena) {
    bool colour =
        isatty(fileno(out)) && !*bw_or(getenv("NO_COLOR"), "") && !bw_is(getenv("TERM"), "dumb");
    return (terminal){out, arena, colour};
}

static void put_table(const terminal *t, const bw_section *table) {
    if (!table->lines.count)
        return;
    put_title(t, table->caption, NULL);
    put_grid(t, table);
    fputc('\n', t->out);
}

void bw_put_repairs(FILE *out, bw_arena *arena, const bw_repair_page *page) {
    terminal t = open_terminal(out, arena);
    put_table(&t, &page->open);
    BW_EACH (details, page->details) {
        put_title(&t, details->heading, NULL);
        BW_EACH (line, details->lines) {
            put(&t, NULL, bw_format(arena, "  %s", *line));
            fputc('\n', out);
        }
        if (details->retest) {
            put(&t, NULL, bw_format(arena, "  Retest: %s", details->retest));
            fputc('\n', out);
        }
    }
    fputs(page->details.count ? "\n" : "", out);
    put_table(&t, &page->cleared);
}

bool bw_write_table(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    terminal t = open_terminal(out, &arena);
    bw_page page = bw_make_page(&arena, report);
    bw_put_repairs(out, &arena, &page.repairs);
    BW_EACH (card, page.cards) {
        size_t column = bw_width(card->label) + bw_width(card->state) + 3;
        put(&t, BOLD, card->label);
        fputc(' ', out);
        put(&t,
            card->tone == BW_ALARM     ? RED
            : card->tone == BW_WARNING ? YELLOW
                                       : GREEN,
            card->state);
        fputs(": ", out);
        bw_put_wrapped(out,
                       card->place ? bw_format(&arena, "%s. %s", card->reason, card->place)
                                   : card->reason,
                       column, 2);
        if (card->more) {
            fputs("  ", out);
            bw_put_wrapped(out, card->more, 2, 2);
        }
    }
    fputs(page.cards.count ? "\n" : "", out);
    BW_EACH (section, page.sections) {
        put_section(&t, section);
        bool last = section + 1 == page.sections.items + page.sections.count;
        if (!section->lines.count && (last || section[1].title))
            fputc('\n', out);
    }
    BW_EACH (entry, page.entries) {
        put(&t, (*entry)->tone == BW_ALARM ? RED : YELLOW, (*entry)->name);
        fputs(": ", out);
        BW_EACH (cause, (*entry)->causes) {
            bool first = cause == (*entry)->causes.items;
            fputs(first ? "" : "  ", out);
            bw_put_wrapped(out, *cause, first ? bw_width((*entry)->name) + 2 : 2, 4);
        }
    }
    BW_EACH (notice, page.notices) {
        put(&t,
            notice->tone == BW_ALARM     ? RED
            : notice->tone == BW_WARNING ? YELLOW
                                         : BOLD,
            notice->label);
        fputs(": ", out);
        bw_put_wrapped(out, notice->text, bw_width(notice->label) + 2, 2);
    }
    fputs(page.notices.count || page.entries.count ? "\n" : "", out);
    if (page.footer)
        bw_put_wrapped(out, page.footer, 0, 2);
    bw_put_wrapped(out, page.summary, 0, 0);
    bw_arena_free(&arena);
    return true;
}

bool bw_write_program(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    terminal t = open_terminal(out, &arena);
    const bw_run *run = report->runs.items;
    bw_section section = bw_program_section(&arena, run);
    section.caption = NULL;
    bw_put_wrapped(out, bw_format(&arena, "bwtest: %s", bw_program_summary(&arena, &run->program)),
                   0, 2);
    fputs(section.lines.count || run->program.idle.count ? "\n" : "", out);
    put_section(&t, &section);
    BW_EACH (card, run->devices)
        if (card->health.state == BW_FAULTY)
            bw_put_wrapped(out,
                           bw_format(&arena, "bwtest: %s looks faulty: %s. Run `bwtest --check`.",
                                     bw_card_label(&arena, card), card->health.reason),
                           0, 2);
    BW_EACH (note, run->notes) {
        put(&t, NULL, bw_format(&arena, "bwtest: %s", *note));
        fputc('\n', out);
    }
    BW_EACH (failure, run->failures) {
        put(&t, RED, bw_format(&arena, "bwtest: check failed: %s", failure->message));
        fputc('\n', out);
    }
    bw_arena_free(&arena);
    return true;
}
