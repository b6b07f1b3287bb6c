/* A profiled program on the HTML page. */
#include "report/formats/html.h"

#include <inttypes.h>

static const char *style_of(bw_cause cause) {
    static const char *const styles[BW_CAUSE_END] = {
        [BW_IN_TRANSFER] = "s1", [BW_IN_LAUNCH] = "s3", [BW_ON_CPU] = "s0"};
    return bw_or(styles[cause], "s4");
}

typedef struct {
    const char *style, *name;
    double seconds;
} time_part;

typedef BW_LIST(time_part) time_parts;

/* Records from before release 1.4 know only the time of the transfers. */
static time_parts divide_time(bw_arena *arena, const bw_program *program) {
    time_parts parts = {0};
    double by_cause[BW_CAUSE_END] = {0};
    bool has_causes = bw_known(program->idle_seconds);
    double kernels = has_causes ? program->kernel_seconds : program->computing_seconds;
    BW_EACH (entry, program->idle)
        by_cause[entry->cause] += entry->seconds;
    if (!has_causes) {
        by_cause[BW_IN_TRANSFER] = program->waiting_seconds;
        by_cause[BW_NO_CAUSE] = program->working_seconds - kernels - program->waiting_seconds;
    }
    BW_PUSH(arena, parts, ((time_part){"s2", "kernels", kernels}));
    for (bw_cause cause = 0; cause < BW_CAUSE_END; cause++)
        if (by_cause[cause] > 0)
            BW_PUSH(arena, parts,
                    ((time_part){style_of(cause), bw_cause_text(cause), by_cause[cause]}));
    return parts;
}

static void put_division(FILE *out, bw_arena *arena, const bw_program *program) {
    time_parts parts = divide_time(arena, program);
    double all = 0;
    BW_EACH (part, parts)
        all += part->seconds;
    fputs("<div class=\"time\" role=\"img\" aria-label=\"The GPU's time\">", out);
    BW_EACH (part, parts)
        fprintf(out, "<i class=\"%s\" style=\"width:%.2f%%\"></i>", part->style,
                100 * fmax(part->seconds / all, 0));
    fputs("</div>\n<p>", out);
    BW_EACH (part, parts)
        fprintf(out, "<b class=\"%s\">&#9632;</b> %s: %s &ensp; ", part->style, part->name,
                bw_time_text(arena, part->seconds));
    fputs("</p>\n", out);
}

static void put_idle_time(FILE *out, bw_arena *arena, const bw_program *program) {
    bw_idle_lines lines = bw_describe_idle_time(arena, program);
    if (!lines.count)
        return;
    fputs(
        "<div class=\"scroll\"><table>\n<tr><th>idle</th><th class=\"l\">cause</th><th class=\"l\">where</th></tr>\n",
        out);
    BW_EACH (line, lines)
        fprintf(
            out,
            "<tr><td>%s</td><td class=\"l\"><b class=\"%s\">&#9632;</b> %s</td><td class=\"l\">%s%s<code>%s</code></td></tr>\n",
            bw_time_text(arena, line->seconds), style_of(line->cause), bw_cause_text(line->cause),
            bw_html(arena, line->where), line->source ? "<br>" : "", bw_html(arena, line->source));
    fputs("</table></div>\n", out);
}

static void put_sites(FILE *out, bw_arena *arena, const bw_site_list *sites) {
    if (!sites->count)
        return;
    fputs(
        "<div class=\"scroll\"><table>\n<tr><th class=\"l\">site</th><th>calls</th><th>time</th></tr>\n",
        out);
    BW_EACH (site, *sites)
        fprintf(out,
                "<tr><td class=\"l\"><b>%s</b>%s<code>%s</code>%s%s</td><td>%" PRId64
                "</td><td>%s</td></tr>\n",
                bw_html(arena, bw_site_text(arena, site)), site->source ? "<br>" : "",
                bw_html(arena, site->source), site->library ? "<br>through " : "",
                bw_html(arena, site->library), site->count, bw_time_text(arena, site->seconds));
    fputs("</table></div>\n", out);
}

void bw_draw_program(FILE *out, bw_arena *arena, const bw_section *section) {
    const bw_program *program = section->program;
    if (program->working_seconds > 0)
        put_division(out, arena, program);
    put_idle_time(out, arena, program);
    BW_EACH (advice, program->advice) {
        fprintf(out, "<h3>%s</h3>\n", bw_html(arena, bw_saving_text(arena, program, advice)));
        put_sites(out, arena, &advice->sites);
        fprintf(out, "<p>%s.</p>\n", bw_html(arena, advice->message));
    }
    BW_EACH (sentence, section->conclusions)
        fprintf(out, "<p>%s</p>\n", bw_html(arena, *sentence));
    if (!program->blocking_sites.count)
        return;
    fputs("<details><summary>Every site of a blocking copy</summary>\n", out);
    put_sites(out, arena, &program->blocking_sites);
    fputs("</details>\n", out);
}
