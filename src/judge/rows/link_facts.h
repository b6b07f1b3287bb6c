/* A link's record, reduced to what the judge needs. Only this file reads its texts. */
#ifndef BW_LINK_FACTS_H
#define BW_LINK_FACTS_H

#include "link/pcie.h"
#include "model/record.h"

typedef enum { BW_NO_LIMIT, BW_UPPER_BOUND, BW_VISIBLE_LIMIT } bw_certainty;

typedef enum { BW_OTHER_CHASSIS, BW_BUILT_IN, BW_DESKTOP, BW_MINI_PC, BW_SERVER } bw_chassis;

/* What is known of the machine round a link. Zeroed, nothing is. */
typedef struct {
    int64_t chassis;  /* as SMBIOS numbers them */
    bw_pcie expected; /* from --expect-link */
} bw_installation;

/* Where one link of the path lies. */
typedef enum { BW_AT_SLOT, BW_ABOVE_SWITCH, BW_ABOVE_CHIPSET, BW_ABOVE_NETWORK_CARD } bw_position;

/* One link of the path, whose two ends are both believed. */
typedef struct {
    bw_pcie now, both; /* as it runs; what both its ends can do */
    bw_position position;
    const char *port;    /* the address of its upper end, or NULL */
    uint64_t port_model; /* equal for ports of one make, speed and width; 0 when unknown */
} bw_segment;

typedef struct {
    double limit_gb_per_s;
    bw_certainty certainty;
    bw_chassis chassis;
    bw_pcie expected;  /* zeroed without --expect-link */
    bool absent;       /* the GPU uses the host's memory, or shares its package */
    bool c2c;          /* NVLink joins it to the CPU */
    bool given;        /* by --link, and not detected */
    bool guest;        /* seen from inside a virtual machine */
    bool tunnel;       /* over Thunderbolt or USB4 */
    bool port_hidden;  /* only the GPU's own end can be seen */
    bool sxm;          /* the GPU is a module on a baseboard */
    bool has_switch;   /* on its path */
    bw_pcie now, card; /* the slowest link; what the GPU can do */
    bw_position limiting_position;
    const char *limiting_port;
    BW_LIST(bw_segment) segments; /* from the GPU up */
    const char *wider_sibling;    /* an identical GPU that is wider on an identical port */
} bw_link_facts;

/* `link` may be NULL, for one of which nothing is known. */
bw_link_facts bw_find_link_facts(bw_arena *arena, const bw_link *link,
                                 bw_installation installation);

#endif
