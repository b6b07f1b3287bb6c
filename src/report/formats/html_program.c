/* A profiled program on the HTML page. */
#include "report/formats/html.h"

#include <inttypes.h>

static void put_division(FILE *out, bw_arena *arena, const bw_program *program) {
    const struct {
        const char *style, *name;
        double seconds;
    } parts[] = {
        {"s2", "computing", program->computing_seconds},
        {"s1", "waiting for transfers", program->waiting_seconds},
        {"s4", "idle for other reasons",
         fmax(program->working_seconds - program->computing_seconds - program->waiting_seconds,
              0)}};
    fputs("<div class=\"time\" role=\"img\" aria-label=\"The GPU's time\">", out);
    for (size_t i = 0; i < BW_COUNT(parts); i++)
        fprintf(out, "<i class=\"%s\" style=\"width:%.2f%%\"></i>", parts[i].style,
                100 * fmax(parts[i].seconds / program->working_seconds, 0));
    fputs("</div>\n<p>", out);
    for (size_t i = 0; i < BW_COUNT(parts); i++)
        fprintf(out, "<b class=\"%s\">&#9632;</b> %s %s &ensp; ", parts[i].style,
                bw_time_text(arena, parts[i].seconds), parts[i].name);
    fputs("</p>\n", out);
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
