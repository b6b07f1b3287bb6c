#include "judge/health/xids.h"

typedef enum {
    ALWAYS,
    UNLESS_RECOVERED, /* some of its kinds need no recovery, which only the driver can tell */
    IF_DRIVER_SAYS,
} severity;

/* From NVIDIA's Xid catalogue. Those that are always a fault need a reset, a reboot or a repair. */
static const struct xid_kind {
    int first, last;
    severity fault;
    const char *meaning;
} kinds[] = {
    {46, 46, ALWAYS, "it stopped processing"},
    {48, 48, ALWAYS, "an uncorrectable ECC error"},
    {54, 54, ALWAYS, "its auxiliary power is not connected"},
    {62, 62, ALWAYS, "a halted microcontroller"},
    {64, 64, ALWAYS, "a row remapping failure"},
    {74, 74, ALWAYS, "an NVLink error"},
    {79, 79, ALWAYS, "it fell off the bus"},
    {92, 92, IF_DRIVER_SAYS, "a high rate of corrected ECC errors"},
    {94, 94, IF_DRIVER_SAYS, "a contained ECC error"},
    {95, 95, ALWAYS, "an uncorrectable ECC error"},
    {109, 109, ALWAYS, "a context switch timeout"},
    {110, 110, ALWAYS, "a security fault"},
    {119, 120, ALWAYS, "a GSP firmware error"},
    {136, 136, ALWAYS, "a failure in link training"},
    {140, 140, ALWAYS, "an uncorrectable ECC error"},
    {143, 143, ALWAYS, "a failure to start"},
    {144, 150, UNLESS_RECOVERED, "an NVLink error"},
    {151, 151, ALWAYS, "a failure to rotate its keys"},
    {154, 154, IF_DRIVER_SAYS, "a change of its recovery action"},
    {155, 155, ALWAYS, "an NVLink that was taken down"},
    {156, 156, ALWAYS, "the retirement of one of its parts"},
    {158, 158, ALWAYS, "a fatal timeout"},
    {167, 167, ALWAYS, "a fatal PCIe timeout"},
    {171, 172, ALWAYS, "an uncorrectable ECC error"},
    {173, 173, ALWAYS, "a fatal failure of NVLink-C2C"},
    {175, 175, IF_DRIVER_SAYS, "a memory subsystem error"},
    {176, 176, ALWAYS, "too many correctable PCIe errors"},
    {182, 182, ALWAYS, "a failed PCIe reset"},
};

static const struct xid_kind *kind_of(int64_t xid) {
    for (size_t i = 0; i < BW_COUNT(kinds); i++)
        if (xid >= kinds[i].first && xid <= kinds[i].last)
            return &kinds[i];
    return NULL;
}

const char *bw_xid_meaning(int64_t xid) {
    const struct xid_kind *kind = kind_of(xid);
    return kind ? kind->meaning : NULL;
}

bool bw_xid_is_fault(bw_xid event) {
    enum { NO_RECOVERY = 0, DRAIN_PEERS = 3 };
    const struct xid_kind *kind = kind_of(event.xid);
    if (!kind || kind->fault == ALWAYS)
        return kind;
    return event.recovery < 0 ? kind->fault == UNLESS_RECOVERED
                              : event.recovery != NO_RECOVERY && event.recovery != DRAIN_PEERS;
}
