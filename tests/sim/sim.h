/* clang-format off */
/* A simulated machine with NVIDIA GPUs: cudart, NVML and the monotonic clock. Time is virtual, so
 * results are exact and mean nothing about any hardware.
 *
 * BWTEST_SIM:
 *   cards=N memory=MIB gen=N width=N  the machine (1, 192, 4, 16); GPU i is at 0000:1i:00.0
 *   card-gen=N                        what the GPU could do in a better slot
 *   efficiency=X                      of pinned copies, as a share of the link (0.85)
 *   up=X down=X both-ways=X           factors on that: for one direction; while the other is busy
 *   kernel-efficiency=X               the same of kernels that reach pinned memory (0.8)
 *   copy-engine=X                     a factor on copies, and not on kernels
 *   host-memory=GB/S                  caps pinned copies of over 4 MiB, which miss the CPU's cache
 *   page-faults                       downloads into untouched pages are slow
 *   settle=SECONDS                    after a pause, pinned uploads run at 80% for so long
 *   duplex=X                          a factor on large copies whose directions alternate
 *   replays=X bad-tlps=X              errors for each transfer, and for each upload
 *   errors-per-gb=X                   errors for each gigabyte
 *   spell-KEY=X from=S until=S        KEY is X for a while; also gen, width, hang, abort, sticky
 *   switch=N                          each N GPUs share one uplink
 *   peer nvlink                       GPUs reach each other; over PCIe, eight at a time
 *   bad-pair=N cut-pair=N             GPUs N/100 and N%100 are slow, or have no direct path
 *   bridges mesh                      NVLink joins only GPUs 2i and 2i+1, or as in a DGX-1; plain
 *                                     nvlink has 8 links of 25 GB/s from each GPU to a switch
 *   hgx ring nvlinks=N                18 links to switches; two to each neighbour; another count.
 *                                     A mesh of fewer GPUs is part of one, with the rest down
 *   uplink=X small-bar                a factor on copies between switches; direct copies into the
 *                                     GPU deliver nothing
 *   used=MIB recovery=N empty-mig     NVML's used memory and recovery action; GPU 0 has MIG on
 *   nvlinks-up=N no-nvlink-calls      of those 8; NVML tells nothing of the links, as in a VM
 *   fabric=STATE                      of nvmlDeviceGetGpuFabricInfoV; 2 is In Progress
 *   nvlink-replays=X nvlink-recoveries=X  errors for each copy
 *   sockets                           only GPUs in the same half have direct paths over PCIe
 *   peer-efficiency=X                 a factor on direct copies
 *   peer-lost peer-hang               direct copies deliver nothing, or never end; also as KEY=PAIR
 *   xid=N ecc-errors=N                come once the GPU has carried traffic, or with a spell
 *   errors-per-second=X               of the link, whether or not bwtest loads it
 *   busy hidden-busy                  another process computes; one shows only by its memory
 *   watts=N throttled=BITS            of NVML's reasons for lower clocks
 *   nodes=N policy=NODE no-policies   CPU i is on node i%N, and the GPUs fill the nodes in order;
 *                                     the caller has bound memory; a container forbids that
 *   confidential protected-pcie       both refuse mapped and registered memory
 *   cache=MIB                         of the GPU's memory, which the driver counts as taken
 *   driver=VERSION no-fabric-manager graphics c2c-unrated no-poll
 *   serial                            copies and kernels take turns
 *   idle=SECONDS                      the link is Gen1 until it has carried traffic for so long
 *   first=N                           CUDA sees the GPUs from N on, as with CUDA_VISIBLE_DEVICES
 *   mig                               all devices are slices of GPU 0
 *   upgraded-driver                   the kernel's module is newer than the libraries
 *   no-driver old-driver no-device no-kernels no-concurrent no-nvml no-counters dead-counters
 *   integrated host-page-tables c2c hmm one-engine replays lagging-counters
 *   zero-stamps reversed-stamps close-stamps
 *   drop-byte drop-byte-of=BYTES      copies, or those of that size, leave out their middle byte
 *   flip-up=N flip-down=N flip-peer=N  every Nth upload, other copy or peer copy gets a wrong bit
 *   bad-fill bad-check bad-gather     those kernels are faulty; so is bad-large-copy, from 1 MiB
 *   cached                            kernels' bytes never cross the link, at an ordinary rate
 *   one-way-stamps                    the time between two stamps round a download is NaN
 *   hang=BYTES abort=BYTES            a copy of that size never ends, or aborts the process
 *   sticky=BYTES                      it fails, and so does every later call in the process
 *   abort-start abort-describe abort-open
 *   falls-off                         after a sticky error, GPU 0 is no longer listed
 * A GPU's own faults also take the form NAME@CARD.
 * BWTEST_SIM_NAME replaces the GPUs' name.
 */
/* clang-format on */
#ifndef SIM_H
#define SIM_H

#include "script.h"

#include <cuda_runtime_api.h>
#include <stdint.h>

enum { SIM_MOST_CARDS = 16 };
typedef enum { SIM_DOWN, SIM_UP } sim_way;

typedef struct {
    double free_at[3]; /* the copy engines, by sim_way, and the compute engine */
    double traffic_seconds;
    double busy_since; /* the end of the last pause in its pinned copies */
    uint32_t counted[2];
    sim_way last_way; /* of a large copy */
    double replays, bad_packets, nvlink_copies;
    bool open, xid_told;
    size_t used_bytes;
    double closed_at; /* spells and flips count from here */
    long copies[2];   /* since then; the second are uploads */
} sim_card;

/* All state is behind one lock, which SIM_CALL holds until the function returns. */
extern sim_card sim_cards[SIM_MOST_CARDS];
extern _Thread_local int sim_device;
extern bool sim_stuck;
int sim_lock(void);
void sim_unlock(const int *held);
#define SIM_LOCKED __attribute__((cleanup(sim_unlock), unused)) int locked = sim_lock()
#define SIM_CALL                                                                                   \
    SIM_LOCKED;                                                                                    \
    if (sim_fails(__func__))                                                                       \
        return cudaErrorUnknown;                                                                   \
    if (sim_stuck)                                                                                 \
    return cudaErrorIllegalAddress

double sim_now(void);
void sim_advance_to(double seconds);
/* Brings this thread to the time of the one that is furthest. */
void sim_catch_up(void);
int sim_card_of(int device);
/* The card's value of a key that may have a spell. */
double sim_setting(const sim_card *card, const char *key, double usual);
int sim_generation(const sim_card *card);
/* The time that the link takes for the bytes; it also counts them. */
double sim_carry(sim_card *card, sim_way way, size_t bytes, double efficiency);

/* Whether the script's key names these two cards. */
bool sim_is_pair(const char *key, int a, int b);
bool sim_has_access(int card, int peer);
/* Where a card's NVLink leads: to a card, or to one of these. */
enum { SIM_NO_LINK = -3, SIM_LINK_DOWN, SIM_TO_SWITCH };
int sim_far_end(int card, int link);
/* Each way; 0 where NVLink does not join them. */
double sim_nvlink_gb_per_s(int a, int b);
/* The transfers, this one among them, that other threads make through the same links. A host is
 * card -1. */
int sim_sharers(int issuer, int sender, int receiver);
/* The node on which a page lands if this thread touches it now. */
int sim_touch_node(void);
int sim_node_of_card(int card);

typedef enum { SIM_PAGEABLE, SIM_DEVICE, SIM_PINNED, SIM_MANAGED, SIM_OVERRUN } sim_kind;
sim_kind sim_kind_of(const void *pointer, size_t bytes);
/* The card of a device pointer, and the node of a pinned one; otherwise -1. */
int sim_owner(const void *pointer);
int sim_node_of(const void *pointer);
/* Marks pages as held by the device or the host, and returns the bytes that change sides. */
size_t sim_migrate(const void *pointer, size_t bytes, bool to_device);
/* The same by request. A page that moves too often without one is logged as "thrashing". */
size_t sim_prefetch(const void *pointer, size_t bytes, bool to_device);
/* A closed page faults when the host touches it, which brings it back over the link. */
void sim_protect(const void *pointer, size_t bytes, bool closed);
void sim_copy(void *dst, const void *src, size_t bytes);
/* `kernel` is a bw_kernel. */
void sim_run_kernel(int kernel, uint8_t *dst, uint64_t dst_offset, const uint8_t *src,
                    uint64_t src_offset, uint64_t bytes, uint64_t a, uint64_t b, uint64_t c);
/* Runs all work that is still deferred. */
void sim_drain(void);

#endif
