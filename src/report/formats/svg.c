/* The HTML page's charts. Series differ by label or dash as well as by colour. */
#include "report/formats/html.h"
#include "report/formats/scale.h"

#include <inttypes.h>

#define WIDTH 800.0

static void begin(FILE *out, double height, const char *title) {
    fprintf(out, "<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"%s\">\n", WIDTH, height,
            title);
}

/* `safe` is already escaped. */
static void text(FILE *out, double x, double y, const char *anchor, const char *style,
                 const char *safe) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" class=\"%s\">%s</text>\n", x, y,
            anchor, style, safe);
}

/* The reader's font is not known, so this is the width in a wide one. */
static double room_for(const char *words) {
    return 7.4 * (double)bw_width(words);
}

/* It ends at `x`, and is narrowed if it would not fit into `room`. */
static void label(FILE *out, bw_arena *arena, double x, double y, double room, const char *style,
                  const char *words) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"end\" class=\"%s\"", x, y, style);
    if (room_for(words) > room)
        fprintf(out, " textLength=\"%.0f\" lengthAdjust=\"spacingAndGlyphs\"", room);
    fprintf(out, ">%s</text>\n", bw_html(arena, words));
}

static void line(FILE *out, double x1, double y1, double x2, double y2, const char *style) {
    fprintf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" class=\"%s\"/>\n", x1, y1,
            x2, y2, style);
}

static void box(FILE *out, double x, double y, double width, double height, const char *style) {
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" class=\"%s\"/>\n", x,
            y, fmax(width, 0.7), height, style);
}

static const char *series_style(size_t number) {
    static const char *const styles[] = {"s0", "s1", "s2", "s3"};
    return styles[number % BW_COUNT(styles)];
}

static const char *limit_label(bw_arena *arena, double gb_per_s) {
    return bw_format(arena, "link limit %s GB/s", bw_rate_text(arena, gb_per_s));
}

static const char *bar_name(bw_arena *arena, const bw_result *row) {
    return bw_format(arena, "%s %s, %s", bw_or(BW_NAME(row, memory), ""),
                     bw_or(BW_NAME(row, method), ""), bw_direction_cell(arena, row));
}

void bw_draw_bars(FILE *out, bw_arena *arena, const bw_rows *rows) {
    const double right = 680, pitch = 15, gap = 6;
    double limit = NAN, top = 0, y = 22, name_room = 0, id_room = 0;
    bw_texts devices = {0};
    bw_row_groups groups = bw_group_rows(arena, rows, bar_name);
    BW_EACH (row, *rows) {
        limit = fmax(limit, (*row)->limit_gb_per_s);
        top = fmax(top, fmax((*row)->gb_per_s, limit));
        bw_add_once(arena, &devices, (*row)->device);
        name_room = fmin(fmax(name_room, room_for(bar_name(arena, *row))), 280);
        id_room = fmin(fmax(id_room, room_for((*row)->device)), 120);
    }
    double left = name_room + id_room + 16, span = right - left;
    if (!rows->count)
        return;
    top = fmin(top, 8 * limit); /* one absurd result must not flatten the rest */
    double height = y + pitch * (double)rows->count + gap * (double)groups.count;
    begin(out, height, "Bandwidth compared with the link's limit");
    BW_EACH (group, groups) {
        label(out, arena, name_room, y + 10, name_room, "", bar_name(arena, group->items[0]));
        BW_EACH (item, *group) {
            const bw_result *row = *item;
            bool bad = row->verdict == BW_INVALID;
            double length = span * bw_clamp(row->gb_per_s / top);
            size_t device = 0;
            while (device < devices.count && !bw_is(devices.items[device], row->device))
                device++;
            label(out, arena, left - 6, y + 10, id_room, "dim", row->device);
            box(out, left, y, length, 12, bad ? "bad" : series_style(device));
            text(out, left + length + 5, y + 10, "start", bad ? "bad" : "",
                 bw_format(arena, "%s%s", bw_rate_text(arena, row->gb_per_s),
                           bad ? " " BW_INVALID_MARK : ""));
            y += pitch;
        }
        y += gap;
    }
    if (bw_known(limit)) {
        double x = left + span * bw_clamp(limit / top);
        line(out, x, 16, x, height, "limit");
        text(out, x, 11, "middle", "", limit_label(arena, limit));
    }
    fputs("</svg>\n", out);
}

enum { PLOT_LEFT = 56, PLOT_SPAN = 710, PLOT_BOTTOM = 220, PLOT_RISE = 190 };

static void draw_axes(FILE *out, bw_arena *arena, const bw_axes *axes, double top) {
    double step = pow(10, floor(log10(top / 2.5)));
    step *= top / step > 12 ? 5 : top / step > 6 ? 2 : 1;
    for (int i = 0; i * step <= top; i++) {
        double y = PLOT_BOTTOM - PLOT_RISE * i * step / top;
        line(out, PLOT_LEFT, y, PLOT_LEFT + PLOT_SPAN, y, "rule");
        text(out, PLOT_LEFT - 6, y + 4, "end", "dim", bw_format(arena, "%g", i * step));
    }
    text(out, PLOT_LEFT - 6, 14, "end", "dim", "GB/s");
    double last = -INFINITY;
    for (uint64_t bytes = 1; (double)bytes <= axes->most_bytes; bytes *= 2) {
        double x = PLOT_LEFT + PLOT_SPAN * bw_size_position(axes, (double)bytes);
        if ((double)bytes < axes->least_bytes || x - last < 70)
            continue;
        line(out, x, PLOT_BOTTOM, x, PLOT_BOTTOM + 5, "rule");
        text(out, x, PLOT_BOTTOM + 18, "middle", "dim", bw_size_text(arena, bytes));
        last = x;
    }
    if (bw_known(axes->limit_gb_per_s)) {
        double y = PLOT_BOTTOM - PLOT_RISE * bw_clamp(axes->limit_gb_per_s / top);
        line(out, PLOT_LEFT, y, PLOT_LEFT + PLOT_SPAN, y, "limit");
        text(out, PLOT_LEFT + PLOT_SPAN, y - 5, "end", "",
             limit_label(arena, axes->limit_gb_per_s));
    }
}

void bw_draw_curves(FILE *out, bw_arena *arena, const bw_section *section) {
    bw_axes axes = bw_curve_axes(section);
    size_t invalid = 0;
    BW_EACH (curve, section->curves)
        BW_EACH (row, *curve)
            invalid += (*row)->verdict == BW_INVALID;
    if (invalid)
        fprintf(out,
                "<p><b>&#10006; %zu " BW_INVALID_MARK " result%s, left off the curve.</b></p>\n",
                invalid, bw_plural(invalid));
    if (!(axes.top_gb_per_s > 1e-30))
        return;
    double top = fmax(axes.top_gb_per_s, axes.limit_gb_per_s);
    begin(out, PLOT_BOTTOM + 26, "Bandwidth by transfer size, on a log axis");
    draw_axes(out, arena, &axes, top);
    for (size_t i = 0; i < section->curves.count; i++) {
        const bw_rows *curve = &section->curves.items[i];
        double key = PLOT_LEFT + 20 + 120 * (double)i;
        fprintf(out, "<polyline class=\"%s\" points=\"%.0f,10 %.0f,10\"/>\n", series_style(i), key,
                key + 24);
        text(out, key + 30, 14, "start", "", bw_html(arena, curve->items[0]->device));
        fprintf(out, "<polyline class=\"%s\" points=\"", series_style(i));
        BW_EACH (row, *curve)
            if (bw_usable(*row))
                fprintf(out, "%.1f,%.1f ",
                        PLOT_LEFT + PLOT_SPAN * bw_size_position(&axes, (double)(*row)->bytes),
                        PLOT_BOTTOM - PLOT_RISE * bw_clamp((*row)->gb_per_s / top));
        fputs("\"/>\n", out);
    }
    fputs("</svg>\n", out);
}

/* The line is the mean of each stretch, and the band spans its single seconds. */
void bw_draw_soak(FILE *out, bw_arena *arena, const bw_result *row) {
    double top = fmax(bw_soak_top(row), row->limit_gb_per_s),
           seconds = row->series.items[row->series.count - 1].seconds;
    begin(out, PLOT_BOTTOM + (row->events.count ? 44 : 26),
          "Bidirectional bandwidth over time, with events");
    draw_axes(out, arena, &(bw_axes){.limit_gb_per_s = row->limit_gb_per_s}, top);
    for (int i = 0; i <= 4; i++)
        text(out, PLOT_LEFT + PLOT_SPAN * i / 4.0, PLOT_BOTTOM + 18, "middle", "dim",
             bw_clock_text(arena, seconds * i / 4));
    for (int band = 1; band >= 0; band--) {
        size_t count = row->series.count;
        fputs(band ? "<polygon points=\"" : "<polyline class=\"s0\" points=\"", out);
        for (size_t i = 0; i < (band ? 2 * count : count); i++) {
            const bw_point *point = &row->series.items[i < count ? i : 2 * count - 1 - i];
            double rate = !band       ? point->gb_per_s
                          : i < count ? point->max_gb_per_s
                                      : point->min_gb_per_s;
            fprintf(out, "%.1f,%.1f ",
                    PLOT_LEFT + PLOT_SPAN * bw_soak_position(row, point->seconds),
                    PLOT_BOTTOM - PLOT_RISE * bw_clamp(rate / top));
        }
        fputs("\"/>\n", out);
    }
    BW_EACH (event, row->events) {
        double x = PLOT_LEFT + PLOT_SPAN * bw_soak_position(row, event->seconds),
               y = PLOT_BOTTOM - 26 - 14 * (event->id % 5);
        line(out, x, y + 3, x, PLOT_BOTTOM, "event");
        text(out, x, y, "middle", "bad", bw_format(arena, "%c", bw_event_mark(event)));
    }
    if (row->events.count)
        text(out, PLOT_LEFT, PLOT_BOTTOM + 38, "start", "dim", BW_EVENT_LEGEND);
    fputs("</svg>\n", out);
}

static double watts_of(const bw_point *point) {
    return (double)point->watts;
}

static double celsius_of(const bw_point *point) {
    return (double)point->celsius;
}

/* Power and temperature, each from zero to its highest, on the time axis of the soak's bandwidth.
 */
void bw_draw_heat(FILE *out, bw_arena *arena, const bw_result *row) {
    enum { BOTTOM = 110, RISE = 80 };
    static const struct {
        const char *name, *unit, *style;
        double (*of)(const bw_point *);
    } curves[] = {{"power", "W", "s1", watts_of}, {"temperature", "C", "s2", celsius_of}};
    double tops[BW_COUNT(curves)] = {0}, from = PLOT_LEFT;
    bw_texts throttled = {0};
    BW_EACH (point, row->series)
        for (size_t i = 0; i < BW_COUNT(curves); i++)
            tops[i] = fmax(tops[i], curves[i].of(point));
    if (!(tops[0] + tops[1] > 0))
        return;
    begin(out, BOTTOM + 8, "Power, temperature and throttling over time");
    BW_EACH (point, row->series) {
        double to = PLOT_LEFT + PLOT_SPAN * bw_soak_position(row, point->seconds);
        if (point->throttled) {
            box(out, from, BOTTOM - RISE, to - from, RISE, "shade");
            bw_add_once(arena, &throttled, BW_NAME(point, throttled));
        }
        from = to;
    }
    line(out, PLOT_LEFT, BOTTOM, PLOT_LEFT + PLOT_SPAN, BOTTOM, "rule");
    for (size_t i = 0; i < BW_COUNT(curves); i++) {
        double key = PLOT_LEFT + 220 * (double)i;
        if (!(tops[i] > 0))
            continue;
        fprintf(out, "<polyline class=\"%s\" points=\"%.0f,10 %.0f,10\"/>\n", curves[i].style, key,
                key + 24);
        text(out, key + 30, 14, "start", "",
             bw_format(arena, "%s, up to %.0f %s", curves[i].name, tops[i], curves[i].unit));
        fprintf(out, "<polyline class=\"%s\" points=\"", curves[i].style);
        BW_EACH (point, row->series)
            if (curves[i].of(point) >= 0)
                fprintf(out, "%.1f,%.1f ",
                        PLOT_LEFT + PLOT_SPAN * bw_soak_position(row, point->seconds),
                        BOTTOM - RISE * bw_clamp(curves[i].of(point) / tops[i]));
        fputs("\"/>\n", out);
    }
    if (throttled.count)
        text(out, PLOT_LEFT + PLOT_SPAN, 14, "end", "dim",
             bw_html(arena, bw_format(arena, "shaded: throttled by %s",
                                      bw_join(arena, &throttled, ", "))));
    fputs("</svg>\n", out);
}

static const char *group_name(bw_arena *arena, const bw_group *group) {
    return bw_format(arena, "%s, %s", bw_row_name(arena, group->example),
                     bw_size_cell(arena, group->example));
}

/* A dot for each GPU, against its group's median. Dots that would coincide are drawn once. */
void bw_draw_groups(FILE *out, bw_arena *arena, const bw_section *section) {
    enum { RIGHT = 770, PITCH = 24, TOP = 30, MOST_PERCENT = 125, LAYERS = 3 };
    double height = TOP + PITCH * (double)section->groups.count, y = TOP, room = 0;
    BW_EACH (group, section->groups)
        room = fmin(fmax(room, room_for(group_name(arena, *group))), WIDTH / 2);
    double left = ceil(room) + 14, span = RIGHT - left;
    if (!section->groups.count)
        return;
    begin(out, height, "Every GPU's bandwidth compared with the median of its group");
    for (int percent = 0; percent <= MOST_PERCENT; percent += 25) {
        double x = left + span * (double)percent / MOST_PERCENT;
        line(out, x, 16, x, height, percent == 100 ? "limit" : "rule");
        text(out, x, 11, "middle", "dim",
             percent == 100 ? "median" : bw_format(arena, "%d%%", percent));
    }
    BW_EACH (item, section->groups) {
        const bw_group *group = *item;
        unsigned char drawn[RIGHT + 1] = {0};
        label(out, arena, room, y + 4, room, "", group_name(arena, group));
        BW_EACH (rate, group->gb_per_s) {
            double percent = 100 * *rate / group->median;
            long x = lround(left + span * bw_clamp(percent / MOST_PERCENT));
            bool low = 100 - percent > group->scatter_percent;
            if (drawn[x] == LAYERS)
                continue;
            fprintf(out, "<circle cx=\"%ld\" cy=\"%.0f\" r=\"%d\" class=\"%s\"/>\n", x,
                    y + 5 * ((drawn[x] + 1) % LAYERS - 1), low ? 5 : 3, low ? "bad" : "s0");
            drawn[x]++;
        }
        y += PITCH;
    }
    fputs("</svg>\n", out);
}

void bw_draw_timeline(FILE *out, bw_arena *arena, const bw_result *row, double scale_seconds) {
    const double left = 76, span = 714, pitch = 15, top = 26;
    begin(out, top + BW_STAGES * pitch, "Timeline of an overlap job");
    text(out, left, top - 6, "start", "",
         bw_html(arena, bw_format(arena, "%s %s %s, %s", row->device,
                                  bw_or(BW_NAME(row, memory), ""), bw_or(row->variant, ""),
                                  bw_time_text(arena, bw_timeline_seconds(row)))));
    for (size_t stage = 0; stage < BW_STAGES; stage++) {
        double y = top + pitch * (double)stage;
        text(out, left - 8, y + 10, "end", "dim", BW_WORD(stage, BW_UPLOAD + (unsigned)stage));
        line(out, left, y + 6.5, left + span, y + 6.5, "rule");
        BW_EACH (part, row->timeline) {
            double from = left + span * bw_clamp(part->start_seconds / scale_seconds);
            double to = left + span * bw_clamp(part->end_seconds / scale_seconds);
            if (part->stage != BW_UPLOAD + (unsigned)stage)
                continue;
            box(out, from, y, to - from - 1, 13, series_style(stage));
            if (to - from > 14)
                text(out, (from + to) / 2, y + 10, "middle", "in",
                     bw_format(arena, "%" PRId64, part->chunk));
        }
    }
    fputs("</svg>\n", out);
}
