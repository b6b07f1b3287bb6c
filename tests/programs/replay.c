/* Hands bwtest the events on its input, as if a program had caused them. Each line has an event's
 * numbers, and then the line of its site. */
#include "watch/record.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t next(char **at) {
    return (uint64_t)strtoll(*at, at, 10);
}

int main(void) {
    bw_card_name name = {.backend = "cuda", .uuid[15] = 1};
    if (!bw_open_event_buffer())
        return 1;
    static const char work[] = "program.py\0work\0work";
    uint64_t function = (uint64_t)bw_enter_name(work, sizeof work) << BW_FRAME_NAME_SHIFT;
    uint64_t origin = bw_real_time();
    uint8_t card = bw_enter_card(&name, "", 0);
    for (char line[256], *at; (at = fgets(line, sizeof line, stdin));) {
        bw_program_event event = {.card = card, .kind = (uint8_t)next(&at)};
        event.start = origin + next(&at);
        event.end = event.start + next(&at);
        event.stream = (uint32_t)next(&at);
        event.id = (uint32_t)next(&at);
        event.bytes = next(&at);
        event.direction = next(&at) ? BW_D2H : BW_H2D;
        uint64_t memory = next(&at);
        event.memory = (uint8_t)(memory < 4 ? BW_PAGEABLE + memory : BW_DEVICE_MEMORY);
        event.blocks = (uint8_t)next(&at);
        event.asleep = (int64_t)next(&at);
        event.call_site =
            bw_enter_call_site((uint64_t[]){BW_PYTHON_STACK, function | next(&at)}, 2);
        bw_record(event);
    }
    return 0;
}
