/* Draws the page as one HTML file that needs no script and no network. */
#include "report/formats/html.h"

#include "report/formats/formats.h"
#include "report/formats/scale.h"

#include <string.h>

static const char style[] =
    ":root{color-scheme:light dark;--bg:#fff;--fg:#1c2128;--dim:#59636e;--rule:#d5dae0;"
    "--panel:#f4f6f8;--s0:#1f6fc5;--s1:#c96a00;--s2:#238551;--s3:#8a4fbf;--bad:#c21f2b;"
    "--warn:#8f6200;--good:#1a7f37}\n"
    "@media screen and (prefers-color-scheme:dark){:root{--bg:#12161c;--fg:#e4e9ef;--dim:#9aa5b1;"
    "--rule:#343c47;--panel:#1b212a;--s0:#5aa7f5;--s1:#f0a04b;--s2:#56c288;--s3:#bd93ef;"
    "--bad:#ff7b7b;--warn:#e0b341;--good:#56c271}}\n"
    "body{background:var(--bg);color:var(--fg);font:15px/1.45 system-ui,sans-serif;"
    "max-width:920px;margin:0 auto;padding:24px;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:0 0 12px}h2{font-size:18px;margin:28px 0 6px;padding-top:14px;"
    "border-top:1px solid var(--rule)}h3{font-size:15px;margin:22px 0 6px}\n"
    "h1 span,h2 span{color:var(--dim);font-weight:400;font-size:15px;margin-left:10px;"
    "display:inline-block}\n"
    ".verdict{background:var(--panel);border-left:6px solid var(--good);padding:12px 16px;"
    "font-size:17px;margin:0}.verdict.m1{border-color:var(--warn)}"
    ".verdict.m2{border:3px double var(--bad);border-left:6px solid var(--bad)}\n"
    ".cards{list-style:none;padding:0}b.m0{color:var(--good)}b.m1{color:var(--warn)}"
    "b.m2{color:var(--bad)}footer{margin-top:28px;color:var(--dim);font-size:13px}\n"
    "dl{display:grid;grid-template-columns:fit-content(30%) 1fr;gap:6px 14px}"
    "dt{font-weight:700;color:var(--warn)}dd{margin:0}dt.bad,td.bad{color:var(--bad);font-weight:700}"
    "dt.note{color:var(--dim)}dt.bad::before,td.bad::before{content:'\\2716\\a0'}\n"
    ".path{display:flex;flex-wrap:wrap;gap:8px;list-style:none;padding:0;font-size:13px}"
    ".path li{border:1px solid var(--rule);border-radius:6px;padding:5px 10px;background:var(--panel)}"
    ".path .limits{border:2px solid var(--fg)}.path .out{border-style:dashed;color:var(--dim)}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums;"
    "font-size:14px;margin:8px 0}td,th{padding:2px 10px;text-align:right;white-space:pre;"
    "border-bottom:1px solid var(--rule)}th{color:var(--dim)}.l{text-align:left}"
    ".time{display:flex;height:28px;margin:16px 0 4px;border-radius:4px;overflow:hidden}.time i{background:currentColor}.s4{color:var(--dim)}td code{white-space:pre-wrap}\n"
    ".fleet{display:flex;flex-wrap:wrap;gap:10px;margin:16px 0 6px;font-size:13px}.fleet a{color:inherit;text-decoration:none;border:2px solid var(--rule);border-radius:6px;padding:4px 6px}"
    ".fleet a.m1{border-color:var(--warn)}.fleet a.m2{border-color:var(--bad)}.fleet a>span{display:flex;flex-wrap:wrap;gap:2px}"
    ".c{display:inline-block;width:20px;height:20px;line-height:20px;text-align:center;font:normal 11px/20px system-ui;color:var(--bg);border-radius:3px;box-sizing:border-box}"
    ".healthy{background:var(--good);opacity:.7}.limited{background:var(--s0)}.unproven{background:var(--dim)}.faulty{background:var(--bad);border-radius:50%}"
    ".odd{background:#e8a200;color:#000;border-radius:0 50%}.missing{color:var(--bad);border:2px dashed var(--bad);line-height:16px}\n"
    ".fleet.many{gap:3px;align-items:flex-start}.many a{padding:0;border-color:transparent;border-radius:2px;font-size:0;width:28px}.many a>span{gap:1px}.many .c{width:6px;height:6px;font-size:0;border-width:1px}.many .unproven,.many .limited{border-radius:0}.many .healthy{opacity:.35;border-radius:0}"
    ".key{font-size:13px;color:var(--dim)}.key .c{width:12px;height:12px;margin:0 4px 0 10px;vertical-align:-1px}.host h3{margin:16px 0 2px}.host ul{margin:0;padding-left:20px}\n"
    ".repairs td{white-space:normal}.repairs td:nth-child(-n+4){white-space:nowrap}.repairs td,.repairs th{padding:3px 8px;text-align:left}:target{background:var(--panel);outline:2px solid var(--warn)}a{color:var(--s0)}"
    ".fault{margin:12px 0 2px}.fault+ul{margin:0;padding-left:20px}pre{background:var(--panel);padding:6px 10px;margin:6px 0;overflow-x:auto;font-size:13px}"
    ".fleet.many a.m2{font-size:11px;width:auto;padding:1px 3px}.many a.m2>span{width:28px}\n"
    "summary{color:var(--dim);cursor:pointer}\n"
    "svg{display:block;width:100%;height:auto;font-size:12px;fill:var(--fg)}.dim{fill:var(--dim)}"
    ".rule{stroke:var(--rule)}.limit{stroke:var(--fg);stroke-dasharray:5 4}"
    ".s0{color:var(--s0)}.s1{color:var(--s1)}.s2{color:var(--s2)}.s3{color:var(--s3)}"
    "rect,circle{fill:currentColor}polyline{fill:none;stroke:currentColor;stroke-width:2}"
    "polyline.s1,polyline.s3{stroke-dasharray:6 3}"
    "rect.bad{fill:none;stroke:var(--bad);stroke-width:1.5;stroke-dasharray:3 2}"
    "polygon{fill:var(--s0);opacity:.25}.event{stroke:var(--bad);opacity:.6}"
    "rect.shade{fill:var(--warn);opacity:.15}circle{opacity:.55}circle.bad{fill:var(--bad);opacity:1}"
    "text.bad{fill:var(--bad);font-weight:700}text.in{fill:var(--bg);font-size:10px}\n"
    "@media print{body{padding:0}svg,table,dl>*{break-inside:avoid}h2,h3{break-after:avoid}"
    ".scroll{overflow:visible}}\n";

const char *bw_html(bw_arena *arena, const char *text) {
    text = bw_utf8(arena, bw_or(text, ""));
    char *safe = bw_alloc(arena, strlen(text) + 1, 5), *end = safe;
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            end += snprintf(end, 6, "&#%d;", *text);
        else
            *end++ = (char)((unsigned char)*text < ' ' ? ' ' : *text);
    }
    return safe;
}

static void put_path(FILE *out, bw_arena *arena, const bw_link *link) {
    fputs("<ol class=\"path\"><li>Host<br>memory</li>\n", out);
    BW_EACH (hop, link->hops) {
        bool limits = bw_is(hop->address, link->limited_by);
        fprintf(out, "<li class=\"%s\">&rarr; <b>%s</b> %s<br>%s%s%s</li>\n",
                limits          ? "limits"
                : hop->left_out ? "out"
                                : "hop",
                bw_html(arena, hop->address), bw_html(arena, hop->id), bw_hop_text(arena, hop),
                limits          ? "; sets the limit"
                : hop->left_out ? "; left out: "
                                : "",
                bw_html(arena, BW_NAME(hop, left_out)));
    }
    fputs("</ol>\n", out);
}

static void put_grid(FILE *out, bw_arena *arena, const bw_section *section) {
    fputs("<div class=\"scroll\"><table>\n", out);
    BW_EACH (line, section->lines) {
        const char *tag = line == section->lines.items ? "th" : "td";
        fputs("<tr>", out);
        for (size_t i = 0; i < line->count; i++) {
            const char *cell = line->items[i];
            bool left = i < section->labels || (section->ends_in_words && i + 1 == line->count);
            bool alarm = strstr(cell, BW_INVALID_MARK) || bw_is(cell, BW_ERROR_MARK);
            fprintf(out, "<%s%s>%s</%s>", tag,
                    left    ? " class=\"l\""
                    : alarm ? " class=\"bad\""
                            : "",
                    bw_html(arena, cell), tag);
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void put_section(FILE *out, bw_arena *arena, const bw_section *section) {
    if (section->title)
        fprintf(out, "<h2>%s<span>%s</span></h2>\n", bw_html(arena, section->title),
                bw_html(arena, section->subtitle));
    if (section->link && section->link->hops.count)
        put_path(out, arena, section->link);
    BW_EACH (detail, section->details)
        fprintf(out, "<p>%s</p>\n", bw_html(arena, *detail));
    if (section->program)
        bw_draw_program(out, arena, section);
    if (!section->lines.count)
        return;
    fprintf(out, "<h3>%s</h3>\n", bw_html(arena, section->caption));
    bw_draw_bars(out, arena, &section->bars);
    bw_draw_curves(out, arena, section);
    bw_draw_groups(out, arena, section);
    if (section->soak) {
        bw_draw_soak(out, arena, section->soak);
        bw_draw_heat(out, arena, section->soak);
    }
    fputs(section->curves.count ? "<details><summary>Every size</summary>\n" : "", out);
    put_grid(out, arena, section);
    fputs(section->curves.count ? "</details>\n" : "", out);
    BW_EACH (row, section->timelines)
        bw_draw_timeline(out, arena, *row, bw_timeline_scale(section, *row));
    BW_EACH (remark, section->remarks)
        fprintf(out, "<p>%s</p>\n", bw_html(arena, *remark));
}

bool bw_write_html(FILE *out, const bw_report *report) {
    bw_arena arena = {0};
    bw_page page = bw_make_page(&arena, report);
    const char *subject = bw_html(&arena, page.subject);
    fprintf(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<title>bwtest: %s</title>\n<style>\n%s</style></head><body>\n"
        "<h1>bwtest<span>%s</span></h1>\n<p class=\"verdict m%d\">%s</p>\n",
        subject, style, subject, (int)page.tone, bw_html(&arena, page.summary));
    bw_draw_repair_list(out, &arena, &page.repairs);
    bw_draw_fleet(out, &arena, &page);
    fputs(page.cards.count ? "<ul class=\"cards\">\n" : "", out);
    BW_EACH (card, page.cards)
        fprintf(out, "<li>%s <b class=\"m%d\">%s</b>: %s. %s %s <b>%s</b></li>\n",
                bw_html(&arena, card->label), (int)card->tone, bw_html(&arena, card->state),
                bw_html(&arena, card->reason), bw_html(&arena, card->advice),
                bw_html(&arena, card->more), bw_html(&arena, card->place));
    fputs(page.cards.count ? "</ul>\n" : "", out);
    fputs(page.notices.count ? "<dl>\n" : "", out);
    BW_EACH (notice, page.notices)
        fprintf(out, "<dt%s>%s</dt><dd>%s</dd>\n",
                notice->tone == BW_ALARM     ? " class=\"bad\""
                : notice->tone == BW_NEUTRAL ? " class=\"note\""
                                             : "",
                bw_html(&arena, notice->label), bw_html(&arena, notice->text));
    fputs(page.notices.count ? "</dl>\n" : "", out);
    BW_EACH (section, page.sections)
        put_section(out, &arena, section);
    fprintf(out, "<footer>%s</footer></body></html>\n", bw_html(&arena, page.footer));
    bw_arena_free(&arena);
    return true;
}
