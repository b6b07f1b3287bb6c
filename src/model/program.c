#include "model/program.h"

#include <inttypes.h>
#include <string.h>

const char *bw_short_path(const char *file) {
    const char *packages = strstr(file, "/site-packages/");
    packages = packages ? packages : strstr(file, "/dist-packages/");
    return packages ? strchr(packages + 1, '/') + 1 : file;
}

const char *bw_line_text(bw_arena *arena, const bw_program_site *site) {
    const char *file = bw_short_path(site->file);
    return site->line >= 0 ? bw_format(arena, "%s:%" PRId64, file, site->line)
                           : bw_format(arena, "%s+%#" PRIx64, file, (uint64_t)site->offset);
}

const char *bw_site_text(bw_arena *arena, const bw_program_site *site) {
    return bw_format(arena, "%s%s%s", bw_line_text(arena, site), site->function ? " in " : "",
                     bw_or(site->function, ""));
}
