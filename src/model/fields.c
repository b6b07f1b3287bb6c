#include "model/fields.h"

#include <string.h>

#define VALUE(member, type, flags)                                                                 \
    { #member, offsetof(RECORD, member), type, flags, NULL, NULL, 0 }
#define OBJECT(member, flags, shape)                                                               \
    { #member, offsetof(RECORD, member), BW_OBJECT, flags, &(shape), NULL, 0 }
#define WORD(member, flags, words)                                                                 \
    {                                                                                              \
#member, offsetof(RECORD, member), BW_ENUM, flags, NULL, &(words),                         \
            offsetof(RECORD, foreign.member)                                                       \
    }
#define WORDS(member, words)                                                                       \
    { #member, offsetof(RECORD, member), BW_ENUM, BW_MANY, NULL, &(words), 0 }
#define SHAPE(fields)                                                                              \
    { sizeof(RECORD), fields, BW_COUNT(fields) }

#define RECORD bw_finding
static const bw_field finding_fields[] = {
    WORD(id, BW_REQUIRED, bw_finding_words),
    VALUE(message, BW_TEXT, BW_REQUIRED),
};
static const bw_shape finding_shape = SHAPE(finding_fields);
#undef RECORD

#define RECORD bw_hop
static const bw_field hop_fields[] = {
    VALUE(address, BW_TEXT, BW_REQUIRED), VALUE(id, BW_TEXT, 0),
    VALUE(generation, BW_INTEGER, 0),     VALUE(width, BW_INTEGER, 0),
    VALUE(max_generation, BW_INTEGER, 0), VALUE(max_width, BW_INTEGER, 0),
    WORD(left_out, 0, bw_left_out_words),
};
static const bw_shape hop_shape = SHAPE(hop_fields);
#undef RECORD

#define RECORD bw_link
static const bw_field link_fields[] = {
    WORD(kind, 0, bw_link_kind_words),
    VALUE(generation, BW_INTEGER, 0),
    VALUE(width, BW_INTEGER, 0),
    VALUE(limit_gb_per_s, BW_REAL, 0),
    WORD(source, 0, bw_source_words),
    VALUE(upper_bound, BW_FLAG, 0),
    VALUE(guest, BW_FLAG, 0),
    VALUE(limited_by, BW_TEXT, 0),
    VALUE(path_generation, BW_INTEGER, 0),
    VALUE(path_width, BW_INTEGER, 0),
    VALUE(card_generation, BW_INTEGER, 0),
    VALUE(card_width, BW_INTEGER, 0),
    OBJECT(hops, BW_MANY, hop_shape),
};
const bw_shape bw_link_shape = SHAPE(link_fields);
#undef RECORD

#define RECORD bw_platform
static const bw_field platform_fields[] = {
    WORD(iommu, 0, bw_setting_words),
    WORD(aspm, 0, bw_setting_words),
    WORD(acs, 0, bw_setting_words),
    VALUE(bar_bytes, BW_INTEGER, 0),
    VALUE(largest_bar_bytes, BW_INTEGER, BW_SPARSE),
    VALUE(payload_bytes, BW_INTEGER, 0),
    VALUE(read_request_bytes, BW_INTEGER, 0),
    VALUE(confidential, BW_FLAG, 0),
    VALUE(mig, BW_FLAG, 0),
    WORD(fabric, BW_SPARSE, bw_fabric_words),
};
static const bw_shape platform_shape = SHAPE(platform_fields);
#undef RECORD

#define RECORD bw_error_counter
static const bw_field counter_fields[] = {
    VALUE(name, BW_TEXT, BW_REQUIRED),
    VALUE(before, BW_INTEGER, 0),
    VALUE(after, BW_INTEGER, 0),
};
static const bw_shape counter_shape = SHAPE(counter_fields);
#undef RECORD

#define RECORD bw_health
static const bw_field health_fields[] = {
    WORD(state, BW_REQUIRED, bw_state_words), VALUE(reason, BW_TEXT, 0),
    WORDS(causes, bw_finding_words),          VALUE(advice, BW_TEXT, BW_SPARSE),
    VALUE(proven_by, BW_TEXT, BW_SPARSE),
};
static const bw_shape health_shape = SHAPE(health_fields);
#undef RECORD

#define RECORD bw_nvlink
static const bw_field nvlink_fields[] = {
    VALUE(index, BW_INTEGER, BW_REQUIRED), VALUE(up, BW_FLAG, 0),
    VALUE(gb_per_s, BW_REAL, 0),           WORD(far_end, 0, bw_far_end_words),
    VALUE(far_pci, BW_TEXT, BW_SPARSE),
};
static const bw_shape nvlink_shape = SHAPE(nvlink_fields);
#undef RECORD

#define RECORD bw_board
static const bw_field board_fields[] = {
    VALUE(serial, BW_TEXT, 0), VALUE(part_number, BW_TEXT, 0), VALUE(vbios, BW_TEXT, 0),
    VALUE(slot, BW_TEXT, 0),   VALUE(module, BW_INTEGER, 0),
};
static const bw_shape board_shape = SHAPE(board_fields);
#undef RECORD

#define RECORD bw_xid
static const bw_field xid_fields[] = {
    VALUE(xid, BW_INTEGER, BW_REQUIRED),
    VALUE(recovery, BW_INTEGER, BW_SPARSE),
    VALUE(watts, BW_INTEGER, 0),
};
static const bw_shape xid_shape = SHAPE(xid_fields);
#undef RECORD

#define RECORD bw_spared
static const bw_field spared_fields[] = {
    VALUE(reason, BW_TEXT, BW_REQUIRED),
    VALUE(seconds, BW_REAL, 0),
    VALUE(link_errors, BW_INTEGER, 0),
};
static const bw_shape spared_shape = SHAPE(spared_fields);
#undef RECORD

#define RECORD bw_device_record
static const bw_field device_fields[] = {
    VALUE(id, BW_TEXT, BW_REQUIRED),
    VALUE(card, BW_INTEGER, 0),
    OBJECT(health, BW_NULLABLE, health_shape),
    VALUE(backend, BW_TEXT, BW_REQUIRED),
    VALUE(name, BW_TEXT, BW_REQUIRED),
    WORD(type, 0, bw_type_words),
    VALUE(pci, BW_TEXT, 0),
    VALUE(no_pci_reason, BW_TEXT, BW_SPARSE),
    VALUE(uuid, BW_TEXT, 0),
    VALUE(driver_version, BW_TEXT, 0),
    VALUE(runtime_version, BW_TEXT, 0),
    VALUE(memory_bytes, BW_INTEGER, 0),
    VALUE(copy_engines, BW_INTEGER, 0),
    VALUE(numa_node, BW_INTEGER, 0),
    VALUE(capabilities, BW_TEXT, BW_MANY),
    OBJECT(link, 0, bw_link_shape),
    OBJECT(detected_link, BW_NULLABLE | BW_SPARSE, bw_link_shape),
    OBJECT(platform, 0, platform_shape),
    OBJECT(error_counters, BW_MANY, counter_shape),
    OBJECT(board, 0, board_shape),
    OBJECT(nvlinks, BW_MANY | BW_SPARSE, nvlink_shape),
    OBJECT(ecc_counters, BW_MANY | BW_SPARSE, counter_shape),
    OBJECT(xids, BW_MANY | BW_SPARSE, xid_shape),
    OBJECT(spared, BW_NULLABLE | BW_SPARSE, spared_shape),
    VALUE(unfinished, BW_TEXT, BW_SPARSE),
};
const bw_shape bw_device_shape = SHAPE(device_fields);
#undef RECORD

#define RECORD bw_span
static const bw_field span_fields[] = {
    WORD(stage, BW_REQUIRED, bw_stage_words), VALUE(chunk, BW_INTEGER, BW_REQUIRED),
    VALUE(stream, BW_INTEGER, BW_REQUIRED),   VALUE(start_seconds, BW_REAL, BW_REQUIRED),
    VALUE(end_seconds, BW_REAL, BW_REQUIRED),
};
static const bw_shape span_shape = SHAPE(span_fields);
#undef RECORD

#define RECORD bw_point
static const bw_field point_fields[] = {
    VALUE(seconds, BW_REAL, BW_REQUIRED),
    VALUE(gb_per_s, BW_REAL, BW_REQUIRED),
    VALUE(span_seconds, BW_REAL, 0),
    VALUE(h2d_gb_per_s, BW_REAL, 0),
    VALUE(d2h_gb_per_s, BW_REAL, 0),
    VALUE(min_gb_per_s, BW_REAL, 0),
    VALUE(max_gb_per_s, BW_REAL, 0),
    VALUE(generation, BW_INTEGER, 0),
    VALUE(width, BW_INTEGER, 0),
    VALUE(link_errors, BW_INTEGER, 0),
    VALUE(celsius, BW_INTEGER, 0),
    VALUE(watts, BW_INTEGER, 0),
    WORD(throttled, BW_SPARSE, bw_throttled_words),
};
static const bw_shape point_shape = SHAPE(point_fields);
#undef RECORD

#define RECORD bw_event
static const bw_field event_fields[] = {
    VALUE(seconds, BW_REAL, BW_REQUIRED), WORD(id, BW_REQUIRED, bw_finding_words),
    VALUE(message, BW_TEXT, BW_REQUIRED), WORD(direction, BW_SPARSE, bw_direction_words),
    VALUE(offset, BW_INTEGER, BW_SPARSE), VALUE(wrong_bits, BW_INTEGER, BW_SPARSE),
};
static const bw_shape event_shape = SHAPE(event_fields);
#undef RECORD

#define RECORD bw_link_traffic
static const bw_field traffic_fields[] = {
    VALUE(device, BW_TEXT, BW_REQUIRED),
    VALUE(bytes, BW_INTEGER, BW_REQUIRED),
    VALUE(link_errors, BW_INTEGER, BW_REQUIRED),
    VALUE(nvlink_bytes, BW_INTEGER, BW_SPARSE),
};
static const bw_shape traffic_shape = SHAPE(traffic_fields);
#undef RECORD

#define RECORD bw_result
static const bw_field result_fields[] = {
    WORD(test, 0, bw_test_words),
    VALUE(device, BW_TEXT, 0),
    WORD(memory, 0, bw_memory_words),
    WORD(access, 0, bw_access_words),
    WORD(method, 0, bw_method_words),
    WORD(direction, 0, bw_direction_words),
    VALUE(variant, BW_TEXT, BW_SPARSE),
    VALUE(peer, BW_TEXT, BW_SPARSE),
    WORD(path, BW_SPARSE, bw_path_words),
    VALUE(no_direct_path, BW_FLAG, BW_SPARSE),
    VALUE(bytes, BW_INTEGER, 0),
    VALUE(batch, BW_INTEGER, 0),
    VALUE(threads, BW_INTEGER, BW_SPARSE),
    VALUE(streams, BW_INTEGER, BW_SPARSE),
    VALUE(pieces, BW_INTEGER, BW_SPARSE),
    VALUE(chunk_bytes, BW_INTEGER, BW_SPARSE),
    WORD(clock, 0, bw_clock_words),
    VALUE(gb_per_s, BW_REAL, 0),
    VALUE(spread_percent, BW_REAL, 0),
    VALUE(samples_gb_per_s, BW_REAL, BW_MANY),
    VALUE(seconds, BW_REAL, 0),
    VALUE(p99_seconds, BW_REAL, BW_SPARSE),
    VALUE(host_gb_per_s, BW_REAL, 0),
    VALUE(link_bytes_ratio, BW_REAL, 0),
    VALUE(limit_gb_per_s, BW_REAL, 0),
    VALUE(numa_node, BW_INTEGER, 0),
    VALUE(link_errors, BW_INTEGER, BW_SPARSE),
    OBJECT(link_traffic, BW_MANY | BW_SPARSE, traffic_shape),
    VALUE(earlier_gb_per_s, BW_REAL, BW_MANY | BW_SPARSE),
    VALUE(cached_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(host_memory_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(kernel_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(relay_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(graphics_processes, BW_INTEGER, BW_SPARSE),
    VALUE(verified, BW_FLAG, 0),
    VALUE(first_bad_offset, BW_INTEGER, BW_SPARSE),
    WORD(verdict, BW_REQUIRED, bw_verdict_words),
    VALUE(reason, BW_TEXT, BW_SPARSE),
    OBJECT(findings, BW_MANY, finding_shape),
    OBJECT(parts, BW_MANY | BW_SPARSE, bw_result_shape),
    VALUE(speedup, BW_REAL, BW_SPARSE),
    VALUE(ideal_speedup, BW_REAL, BW_SPARSE),
    VALUE(overlap_percent, BW_REAL, BW_SPARSE),
    OBJECT(timeline, BW_MANY | BW_SPARSE, span_shape),
    VALUE(break_even_transfers, BW_REAL, BW_SPARSE),
    VALUE(alone_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(load_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(true_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(baseline_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(change_percent, BW_REAL, BW_SPARSE),
    VALUE(checked_bytes, BW_INTEGER, BW_SPARSE),
    VALUE(wrong_transfers, BW_INTEGER, BW_SPARSE),
    OBJECT(series, BW_MANY | BW_SPARSE, point_shape),
    OBJECT(events, BW_MANY | BW_SPARSE, event_shape),
    VALUE(fixed_seconds, BW_REAL, BW_SPARSE),
    VALUE(plateau_gb_per_s, BW_REAL, BW_SPARSE),
    VALUE(half_plateau_bytes, BW_INTEGER, BW_SPARSE),
    VALUE(near_plateau_bytes, BW_INTEGER, BW_SPARSE),
};
const bw_shape bw_result_shape = SHAPE(result_fields);
#undef RECORD

#define RECORD bw_backend_record
static const bw_field backend_fields[] = {
    VALUE(name, BW_TEXT, BW_REQUIRED),
    VALUE(module, BW_TEXT, 0),
    VALUE(usable, BW_FLAG, 0),
    VALUE(message, BW_TEXT, 0),
};
static const bw_shape backend_shape = SHAPE(backend_fields);
#undef RECORD

#define RECORD bw_unseen
static const bw_field unseen_fields[] = {
    VALUE(pci, BW_TEXT, BW_REQUIRED),
    VALUE(id, BW_TEXT, 0),
    VALUE(reason, BW_TEXT, BW_REQUIRED),
    VALUE(hidden, BW_FLAG, 0),
    VALUE(slot, BW_TEXT, BW_SPARSE),
    VALUE(present, BW_FLAG, BW_SPARSE),
    OBJECT(link, BW_NULLABLE | BW_SPARSE, bw_link_shape),
};
static const bw_shape unseen_shape = SHAPE(unseen_fields);
#undef RECORD

#define RECORD bw_system
static const bw_field system_fields[] = {
    VALUE(kernel, BW_TEXT, 0),     VALUE(cpu, BW_TEXT, 0),
    VALUE(hypervisor, BW_TEXT, 0), WORD(iommu, 0, bw_setting_words),
    VALUE(chassis, BW_INTEGER, 0), VALUE(nvswitches, BW_INTEGER, BW_SPARSE),
};
static const bw_shape system_shape = SHAPE(system_fields);
#undef RECORD

#define RECORD bw_expectations
static const bw_field expectations_fields[] = {
    VALUE(generation, BW_INTEGER, 0),    VALUE(width, BW_INTEGER, 0),
    VALUE(min_gb_per_s, BW_REAL, 0),     VALUE(min_percent, BW_REAL, BW_SPARSE),
    VALUE(cards, BW_INTEGER, BW_SPARSE),
};
static const bw_shape expectations_shape = SHAPE(expectations_fields);
#undef RECORD

#define RECORD bw_path_health
static const bw_field path_fields[] = {
    VALUE(from, BW_INTEGER, BW_REQUIRED),     VALUE(to, BW_INTEGER, BW_REQUIRED),
    WORD(state, BW_REQUIRED, bw_state_words), VALUE(reason, BW_TEXT, 0),
    WORDS(causes, bw_finding_words),          VALUE(advice, BW_TEXT, BW_SPARSE),
};
static const bw_shape path_shape = SHAPE(path_fields);
#undef RECORD

#define RECORD bw_transfers
static const bw_field transfers_fields[] = {
    VALUE(device, BW_TEXT, BW_REQUIRED),        WORD(direction, BW_REQUIRED, bw_direction_words),
    WORD(memory, BW_REQUIRED, bw_memory_words), VALUE(from_bytes, BW_INTEGER, 0),
    VALUE(count, BW_INTEGER, BW_REQUIRED),      VALUE(bytes, BW_INTEGER, BW_REQUIRED),
    VALUE(seconds, BW_REAL, BW_REQUIRED),
};
static const bw_shape transfers_shape = SHAPE(transfers_fields);
#undef RECORD

#define RECORD bw_program_site
static const bw_field site_fields[] = {
    VALUE(file, BW_TEXT, BW_REQUIRED), VALUE(line, BW_INTEGER, 0),
    VALUE(function, BW_TEXT, 0),       VALUE(offset, BW_INTEGER, BW_SPARSE),
    VALUE(count, BW_INTEGER, 0),       VALUE(seconds, BW_REAL, 0),
    VALUE(source, BW_TEXT, BW_SPARSE), VALUE(library, BW_TEXT, BW_SPARSE),
};
static const bw_shape site_shape = SHAPE(site_fields);
#undef RECORD

#define RECORD bw_profiled_process
static const bw_field process_fields[] = {
    VALUE(pid, BW_INTEGER, 0),
    VALUE(rank, BW_INTEGER, BW_SPARSE),
    VALUE(computing_seconds, BW_REAL, 0),
    VALUE(waiting_seconds, BW_REAL, 0),
};
static const bw_shape process_shape = SHAPE(process_fields);
#undef RECORD

#define RECORD bw_idle_entry
static const bw_field idle_fields[] = {
    WORD(cause, BW_REQUIRED, bw_cause_words),
    VALUE(seconds, BW_REAL, BW_REQUIRED),
    VALUE(count, BW_INTEGER, 0),
    VALUE(recurs, BW_FLAG, 0),
    WORD(phase, BW_SPARSE, bw_phase_words),
    OBJECT(site, BW_NULLABLE, site_shape),
    OBJECT(previous_site, BW_NULLABLE | BW_SPARSE, site_shape),
    VALUE(within, BW_TEXT, BW_SPARSE),
    OBJECT(stack, BW_MANY, site_shape),
};
static const bw_shape idle_shape = SHAPE(idle_fields);
#undef RECORD

#define RECORD bw_advice
static const bw_field advice_fields[] = {
    WORD(id, BW_REQUIRED, bw_change_words), VALUE(seconds_saved, BW_REAL, BW_REQUIRED),
    VALUE(cause, BW_TEXT, BW_SPARSE),       VALUE(message, BW_TEXT, BW_REQUIRED),
    OBJECT(sites, BW_MANY, site_shape),
};
static const bw_shape advice_shape = SHAPE(advice_fields);
#undef RECORD

#define RECORD bw_staging
static const bw_field staging_fields[] = {
    VALUE(outcome, BW_TEXT, 0), VALUE(copies, BW_INTEGER, 0),      VALUE(bytes, BW_INTEGER, 0),
    VALUE(seconds, BW_REAL, 0), VALUE(driver_seconds, BW_REAL, 0), VALUE(seconds_saved, BW_REAL, 0),
};
static const bw_shape staging_shape = SHAPE(staging_fields);
#undef RECORD

#define RECORD bw_program
static const bw_field program_fields[] = {
    WORD(framework, 0, bw_framework_words),
    VALUE(command, BW_TEXT, BW_MANY),
    VALUE(exit_status, BW_INTEGER, 0),
    VALUE(seconds, BW_REAL, 0),
    VALUE(active_seconds, BW_REAL, 0),
    VALUE(link_busy_percent, BW_REAL, 0),
    VALUE(working_seconds, BW_REAL, 0),
    VALUE(computing_seconds, BW_REAL, 0),
    VALUE(waiting_seconds, BW_REAL, 0),
    OBJECT(processes, BW_MANY, process_shape),
    VALUE(lost_records, BW_INTEGER, 0),
    VALUE(partial, BW_FLAG, 0),
    OBJECT(transfers, BW_MANY, transfers_shape),
    OBJECT(advice, BW_MANY, advice_shape),
    OBJECT(blocking_sites, BW_MANY, site_shape),
    VALUE(idle_pid, BW_INTEGER, BW_SPARSE),
    VALUE(kernel_seconds, BW_REAL, 0),
    VALUE(idle_seconds, BW_REAL, 0),
    OBJECT(idle, BW_MANY, idle_shape),
    OBJECT(staging, BW_NULLABLE | BW_SPARSE, staging_shape),
};
static const bw_shape program_shape = SHAPE(program_fields);
#undef RECORD

#define RECORD bw_failure
static const bw_field failure_fields[] = {
    WORD(check, BW_REQUIRED, bw_check_words),
    VALUE(device, BW_TEXT, BW_SPARSE),
    VALUE(unseen, BW_TEXT, BW_SPARSE),
    VALUE(message, BW_TEXT, BW_REQUIRED),
};
static const bw_shape failure_shape = SHAPE(failure_fields);
#undef RECORD

#define RECORD bw_run
static const bw_field run_fields[] = {
    VALUE(complete, BW_FLAG, BW_REQUIRED),
    OBJECT(health, BW_NULLABLE, health_shape),
    VALUE(version, BW_TEXT, 0),
    VALUE(host, BW_TEXT, 0),
    VALUE(time, BW_TEXT, 0),
    VALUE(rank, BW_INTEGER, 0),
    VALUE(command, BW_TEXT, BW_MANY),
    VALUE(excluded, BW_TEXT, BW_MANY),
    VALUE(selection, BW_TEXT, BW_MANY),
    VALUE(listed_gpus, BW_INTEGER, BW_SPARSE),
    VALUE(soak_seconds, BW_REAL, BW_SPARSE),
    VALUE(file_bytes, BW_INTEGER, BW_SPARSE),
    WORD(sizes_chosen_by, 0, bw_chooser_words),
    OBJECT(system, 0, system_shape),
    OBJECT(expected, 0, expectations_shape),
    OBJECT(backends, BW_MANY, backend_shape),
    OBJECT(devices, BW_MANY | BW_REQUIRED, bw_device_shape),
    OBJECT(unseen, BW_MANY, unseen_shape),
    OBJECT(paths, BW_MANY, path_shape),
    VALUE(untried_paths, BW_INTEGER, BW_MANY | BW_SPARSE),
    VALUE(no_direct_paths, BW_FLAG, BW_SPARSE),
    VALUE(could_not_ask, BW_FLAG, BW_SPARSE),
    OBJECT(program, BW_NULLABLE | BW_SPARSE, program_shape),
    OBJECT(results, BW_MANY | BW_REQUIRED, bw_result_shape),
    VALUE(notes, BW_TEXT, BW_MANY),
    OBJECT(failures, BW_MANY | BW_SPARSE, failure_shape),
    VALUE(failed_checks, BW_TEXT, BW_MANY | BW_SPARSE),
    VALUE(failed_check_kinds, BW_TEXT, BW_MANY | BW_SPARSE),
};
const bw_shape bw_run_shape = SHAPE(run_fields);
#undef RECORD

size_t bw_field_bytes(const bw_field *field) {
    static const size_t bytes[] = {[BW_TEXT] = sizeof(char *),
                                   [BW_INTEGER] = sizeof(int64_t),
                                   [BW_REAL] = sizeof(double),
                                   [BW_FLAG] = sizeof(bool),
                                   [BW_ENUM] = sizeof(unsigned)};
    return field->type == BW_OBJECT ? field->shape->bytes : bytes[field->type];
}

/* A list of words keeps no foreign names, since it is worked out again from the rest of the record.
 */
static bool keeps_text(const bw_field *field) {
    return !field->words || !(field->flags & BW_MANY);
}

static ptrdiff_t way_to_text(const bw_field *field) {
    return field->words ? (ptrdiff_t)field->foreign_offset - (ptrdiff_t)field->offset : 0;
}

const char *bw_field_text(const bw_field *field, const void *value) {
    const char *text = NULL;
    if (keeps_text(field))
        memcpy(&text, (const char *)value + way_to_text(field), sizeof text);
    return field->words ? bw_word_name(field->words, *(const unsigned *)value, text) : text;
}

void bw_set_field_text(const bw_field *field, void *value, const char *text) {
    if (field->words)
        *(unsigned *)value = text ? bw_find_word(field->words, text) : 0;
    if (keeps_text(field))
        memcpy((char *)value + way_to_text(field), &text, sizeof text);
}

const bw_field *bw_find_field(const bw_shape *shape, const char *key) {
    BW_EACH (field, *shape)
        if (bw_is(field->key, key))
            return field;
    return NULL;
}

void bw_blank(const bw_shape *shape, void *record) {
    memset(record, 0, shape->bytes);
    BW_EACH (field, *shape) {
        void *value = (char *)record + field->offset;
        if (field->flags & BW_MANY)
            continue;
        if (field->type == BW_INTEGER)
            *(int64_t *)value = -1;
        else if (field->type == BW_REAL)
            *(double *)value = NAN;
        else if (field->type == BW_OBJECT)
            bw_blank(field->shape, value);
    }
}
