/*
 * The constants that trade speed against memory, in one table. None of them can change a job's
 * data. Sizes are in bytes and times in nanoseconds unless the name says otherwise, and a DIVISOR
 * of n means "one nth of".
 *
 * Each ends with its evidence:
 *   [replay: ...]   By how many percent the data moved and the modelled waits change, with half and
 *                   with twice the value, in the replay of Mask R-CNN in 1 GiB (see
 *                   docs/performance.md). "flat": by 1 % at most, so that job does not decide it.
 *   [test: x]       The test x checks what it is for. No other value has been measured.
 *   [source]        It follows from how the named program behaves.
 *   [judgement]     It works in the tests and benchmarks, but no other value has been measured.
 */
#pragma once

#include "base/rate.h"

/* A part of some whole, kept within bounds. */
struct margin {
    uint64_t divisor, min, max;
    uint64_t min_divisor; /* if not 0, `min` gives way where it would be more than this part */
};

static inline uint64_t margin_of(struct margin rule, uint64_t whole)
{
    uint64_t min = rule.min_divisor ? min_u64(rule.min, whole / rule.min_divisor) : rule.min;
    return clamp_u64(whole / rule.divisor, min, rule.max);
}

/* ---- Margins ---- */

/* Of the available RAM: left to the rest of the machine when there is no --ram. [judgement] */
#define MACHINE_MARGIN ((struct margin){16, 32 * MIB, 4 * GIB, 0})
/* The least that --ram may be, or fall to. [judgement] */
#define MIN_RAM_BYTES (32 * MIB)
/* Of --ram: kept free for what grows between two measurements. [test: test_spilling.py] */
#define RAM_MARGIN ((struct margin){32, 12 * MIB, GIB, 4})
/* Of a card: its headroom, into which the driver loads kernels. [judgement] */
#define DEVICE_HEADROOM ((struct margin){24, 96 * MIB, 768 * MIB, 8})
/* Of a card: what `fit` leaves for the headroom and for the driver's context. [judgement] */
#define FIT_DEVICE_MARGIN ((struct margin){12, 0, UINT64_MAX, 0})
/*
 * Of a need, added when a budget is recommended: for RAM_MARGIN and partly used chunks, or for a
 * GPU cache's split blocks.
 * [test: test_record.py, test_reports.py]
 */
#define ADVISED_RAM_DIVISOR 12
#define ADVISED_RAM_EXTRA_BYTES (32 * MIB)
#define ADVISED_GPU_DIVISOR 8

/* ---- The budget, in each process ---- */

/* A process may always hold this much, so that it makes progress without waiting. [judgement] */
#define MIN_RESIDENT_LIMIT (8 * MIB)
/* New file pages count as code up to here, until the launcher has classified them. [judgement] */
#define UNCLASSIFIED_FILE_BYTES (16 * MIB)
/* What a forked process may copy on write between two measurements. [test: test_tree.py] */
#define UNSCANNED_COPYING_BYTES (8 * MIB)
/* How long after an eviction the other processes treat this one as short. [judgement] */
#define PRESSURE_LASTS SECOND
/* A process measures itself before the room could be used up at this rate. [judgement] */
#define FASTEST_GROWTH_PER_MILLISECOND (16 * MIB)
/* And whenever a thread has allocated this much in small blocks. [judgement] */
#define BYTES_BETWEEN_CHECKS (512 * KIB)

/* ---- The pager: what it takes on ---- */

/*
 * The least block that is paged; 64 KiB once unpaged memory passes that part of --ram, since mid-
 * sized blocks are quicker in the ordinary allocator.
 * [judgement]
 */
#define FIRST_PAGED_BYTES MIB
#define UNPAGED_DIVISOR 8
/* Times in a row that a mid-sized block is freed, before it counts as scratch. [judgement] */
#define SCRATCH_REPEATS 8
#define MAX_SCRATCH_MISTAKES 12
/* The largest zeroed block that may get huge pages unasked. [source: glibc reuses no larger] */
#define MAX_DENSE_ZEROED_BYTES (32 * MIB)
/* Of --ram: a process that has mapped no more keeps the kernel's own mappings. [judgement] */
#define UNPAGED_MMAP_DIVISOR 16
/* Of --ram: a process that holds less is not worth any threads. [judgement] */
#define THREADS_DIVISOR 64
/* Or less than this, in memory that is not paged. [judgement] */
#define THREADS_FOR_SMALL_DIVISOR 4
/* Of the limit: a system call with larger buffers is made in parts, of at most this. [judgement] */
#define HOLD_DIVISOR 4
#define HOLD_STEP_BYTES (8 * MIB)
/* The most that one process asks another to hold at a time. [judgement] */
#define PEER_HOLD_BYTES (2 * MIB)
/* Of the peak: growth past it that is worth a measurement. [judgement] */
#define PEAK_STEP_DIVISOR 100
/* A ring that has gone again after this long was only a probe. [judgement] */
#define PROBE_LASTS (5 * MILLISECOND)
/* Chunks mapped along with a fault, on a back end whose faults are slow. [judgement] */
#define FAULT_AROUND_CHUNKS 7

/* ---- The pager: eviction ---- */

/* How long after an eviction the job counts as spilling. [judgement] */
#define SPILLING_LASTS (30 * SECOND)
/*
 * Of the limit: kept free or clean without a forecast, for bursts of allocation.
 * [replay: data +4 -1, waits -10 +6]
 */
#define WATERMARK_DIVISOR 5
/*
 * Of the limit: inactive and not yet written, so that what is in use can come back.
 * [replay: flat]
 */
#define SECOND_CHANCE_DIVISOR 16
/* Bytes that may be deactivated ahead of need for each byte evicted. [replay: flat] */
#define WRITE_BEHIND_CREDIT_FACTOR 2
/* A unit makes way for what is needed this many times sooner. [replay: flat] */
#define LEAD_RATIO 4
/* Of the limit: kept ready beyond what the forecast asks for. [replay: data +1 0, waits -1 +1] */
#define UNFORESEEN_DIVISOR 32
/* Units at the old end of ACTIVE among which the furthest is sought. [replay: flat] */
#define ACTIVE_SCAN_UNITS 128

/* ---- The pager: read-ahead ---- */

/* Of the limit: for all streams' windows together; and the most for one. [replay: flat] */
#define READAHEAD_DIVISOR 6
#define MAX_READAHEAD_BYTES (32 * MIB)
/* The most where the window runs on into other, packed, blocks. [judgement] */
#define PACKED_READAHEAD_BYTES (2 * MIB)
/* Of the limit: the most that is queued, or read and unused, on a guess. [replay: flat] */
#define MAX_GUESSES_DIVISOR 3
/* Of a unit: a fault this near an end continues a stream; within the rim, surely. [judgement] */
#define STREAM_EDGE_DIVISOR 4
#define STREAM_RIM_BYTES (16 * KIB)
/* Of the limit: what one unit for each stream may take, at that size. [test: test_spilling.py] */
#define HUGE_UNITS_DIVISOR 4
#define MEDIUM_UNITS_DIVISOR 3
/* Jumps over which a picked item's size is averaged, and the largest such item. [judgement] */
#define PICKING_JUMPS 32
#define MAX_PICKED_BYTES (2 * MIB)
/* The least number of units into which an item is divided. [test: test_spilling.py] */
#define PICKED_UNITS 2

/* ---- The pager: sampling and lookahead ---- */

/*
 * Of the limit: the newest ACTIVE memory, which sampling leaves mapped; and its least.
 * [replay: data +1 +1, waits +4 +9]
 */
#define ACTIVE_WINDOW_DIVISOR 10
#define MIN_ACTIVE_WINDOW_BYTES (24 * MIB)
/* The same for a job that works in place. [test: test_spilling.py] */
#define IN_PLACE_WINDOW_DIVISOR 3
/* Bytes that sampling may deactivate for each byte that the job moves on to. [replay: flat] */
#define SAMPLING_CREDIT_FACTOR 4
/* An allocation of this size is an operation's result, and not its scratch space. [replay: flat] */
#define MIN_RESULT_BYTES MIB
/* Of --ram: the stripes to which touches are rounded; and RAM for each logged event. [judgement] */
#define STRIPE_DIVISOR 512
#define RAM_PER_FORECAST_EVENT 8192
/* Of the limit: the progress after which the distances are measured again. [replay: flat] */
#define REFRESH_DIVISOR 16
/* Predictions in each refresh. [replay: flat] */
#define LOOKAHEAD_PREDICTIONS 2048
/* Distances are counted in these parts of the limit, up to four limits. [judgement] */
#define TICKS_PER_LIMIT 32
#define LOOKAHEAD_TICKS (4 * TICKS_PER_LIMIT)
/*
 * How far ahead units are read. Further, and they push out what is needed sooner.
 * [replay: data -1 +4, waits +17 -6]
 */
#define HORIZON_TICKS 12
/*
 * Of the progress: what may be read ahead in vain. Once the excess passes a part of the limit, the
 * forecast is set aside.
 * [judgement]
 */
#define WASTED_READS_DIVISOR 8
#define MAX_WASTED_READS_DIVISOR 4

/*
 * Of the limit: what must have been read back again, unchanged, for a job to count as rereading;
 * how many times more other traffic counts against that; and what is then read ahead.
 * [test: test_pager_policy.c]
 */
#define REREADING_DIVISOR 8
#define REREADING_DOUBT_FACTOR 4
#define REREADING_AHEAD_BYTES (16 * MIB)

/* ---- The forecast ---- */

/* Events by which one thread may get ahead of another. [replay: flat] */
#define JITTER_EVENTS 384
/* From the cursor, within which a touch counts as foreseen: events, and allocations. [judgement] */
#define SEARCH_EVENTS (JITTER_EVENTS + 128)
#define SEARCH_ALLOCATIONS 8
/* Events, either way, by which a touch of a weight may correct the cursor. [replay: flat] */
#define CORRECTION_EVENTS 512
/*
 * A moving average from 0 to 1, which stays above TRUSTED while about a third of the touches are
 * foreseen.
 * [test: test_forecast.c]
 */
#define TRUST_GAIN (1.0F / 32)
#define TRUST_LOSS (1.0F / 96)
#define TRUSTED 0.6F
/*
 * Items within which a candidate looks for its place: on one item's evidence, where threads reorder
 * them, and on a whole context's.
 * [test: test_forecast.c]
 */
#define MATCH_SKIP 3
#define MATCH_JITTER 6
#define MATCH_REACH 48
/* Misses in a row that cost a candidate its age. [judgement] */
#define MATCH_MAX_MISSES 5
/* Earlier occurrences tried for each item, and items compared to score one. [judgement] */
#define MATCH_SEEDS 3
#define MATCH_MAX_PROOF 16
/* A candidate's moving average: its steps, and where it is trusted and dropped. [judgement] */
#define MATCH_GAIN (1.0F / 16)
#define MATCH_LOSS (1.0F / 12)
#define MATCH_TRUSTED 0.3F
#define MATCH_HOPELESS 0.05F

/* ---- The pager: thrashing, a full disk, and the monitor ---- */

/* Of a second spent waiting, for it to count as thrashing or as bound by the disk. [judgement] */
#define THRASH_WAITING_PERCENT 60
#define DISK_BOUND_PERCENT 85
/* A scattered refault this soon after its eviction was futile. [judgement] */
#define REFAULT_SOON_SECONDS 20
/* Bad seconds before each message, and before the stop; docs/commands.md states them. */
#define THRASH_WARN_SECONDS 5
#define DISK_BOUND_SECONDS 20
#define THRASH_STOP_SECONDS 60
/* Bad seconds that one good second makes up for. [judgement] */
#define THRASH_RECOVERY_SECONDS 4
/* After a failed write: the pause, and how long a waiting job bears failures. [judgement] */
#define WRITE_RETRY_PAUSE (200 * MILLISECOND)
#define WRITE_PATIENCE SECOND
/* The monitor sleeps until the room could be used up at this rate, within bounds. [judgement] */
#define MONITOR_GROWTH_PER_MILLISECOND (8 * MIB)
#define MONITOR_BUSY_TICK (4 * MILLISECOND)
#define MONITOR_IDLE_TICK (100 * MILLISECOND)
/*
 * After so long without a fault, free frames leave this much room.
 * [source: PyTorch's libraries page in over 100 MiB as it exits]
 */
#define LULL_AFTER (500 * MILLISECOND)
#define LULL_ROOM_BYTES (128 * MIB)
/* How long free frames are kept: longer than a training step. [judgement] */
#define IDLE_FRAMES_STAY (120 * SECOND)
/* For reading /proc/self/maps in search of io_uring and RDMA. [judgement] */
#define DEVICE_SCAN_DUTY ((struct duty_rule){500, 250 * MILLISECOND, 0})
/* The same while paging waits for a ring to go. [test: test_rings.py] */
#define RING_GONE_DUTY ((struct duty_rule){100, 250 * MILLISECOND, 0})

/* ---- Swap ---- */

/* Smaller mappings are left alone, and so are smaller files and static data. [judgement] */
#define MIN_SWAPPED_BYTES (64 * KIB)
#define MIN_SWAPPED_FILE_BYTES MIB
#define MIN_SWAPPED_STATIC_BYTES (4 * MIB)
/* Of --ram: what large blocks are left before anything is swapped for them. [judgement] */
#define BLOCKS_FLOOR_DIVISOR 8
/* Of --ram: a step by which that floor moves, and what it leaves at its highest. [judgement] */
#define FLOOR_STEP_DIVISOR 12
#define FLOOR_LEAVES_DIVISOR 4
/* Of a period: the waiting for blocks that raises it, and the swapping that lowers it. [judgement]
 */
#define FLOOR_PERIOD SECOND
#define FLOOR_WAITING_DIVISOR 8
#define FLOOR_SWAPPING_DIVISOR 32
/* Of --ram: what a round frees beyond the excess, so that pauses are few. [judgement] */
#define SWAP_BATCH ((struct margin){16, 4 * MIB, 256 * MIB, 0})
/* Of --ram: what always stays of the swappable memory; and with the budget lost. [judgement] */
#define UNSWAPPED_FLOOR ((struct margin){16, 8 * MIB, UINT64_MAX, 0})
#define UNSWAPPED_FLOOR_OVER_BUDGET ((struct margin){4, 64 * MIB, UINT64_MAX, 0})
/*
 * Nothing announces the growth of such memory, so a round begins this long before the budget would
 * be passed, but with no more than that part of --ram free.
 * [test: test_swap.py]
 */
#define SWAP_LEAD (12 * MILLISECOND)
#define MAX_SLACK_DIVISOR 4
/* Of --ram: the most of that which a new fork assumes. [test: test_swap.py] */
#define FORK_SLACK_DIVISOR 6
/* How long a burst of growth is remembered, and the pagers leave room for it. [judgement] */
#define SLACK_LASTS (5 * SECOND)
/* The monitor's least sleep while such a burst may reach the budget. [test: test_swap.py] */
#define MONITOR_SWAP_TICK MILLISECOND
/* The parts of a read into such memory that the budget has no room for. [judgement] */
#define UNPAUSED_READ_BYTES (4 * MIB)
/* For a thread to leave a system call that cannot be interrupted. [judgement] */
#define PAUSE_PATIENCE SECOND
/* After a round that has failed, or found nothing. [judgement] */
#define SWAP_RETRY_DUTY ((struct duty_rule){10, 5 * MILLISECOND, 0})
/* For counting what can be swapped. [judgement] */
#define SWAP_SURVEY_DUTY ((struct duty_rule){50, 100 * MILLISECOND, 0})
/* A granule that is always back by the next turn sits out up to 2^n turns. [judgement] */
#define MAX_HEAT 3
/* Times in a row that a granule comes back, before it does so in small reads. [judgement] */
#define SCATTERED_HEAT 3
/*
 * Once the job has been over its budget for so long, a process swaps only when it has grown by this
 * much, or after this rest.
 * [test: test_swap.py]
 */
#define FUTILE_AFTER (2 * SECOND)
#define FUTILE_GROWTH_BYTES (4 * MIB)
#define FUTILE_REST (10 * SECOND)
/* A process that has less to free leaves it to the others. [judgement] */
#define GOAL_WORTH_A_PAUSE MIB
/* Reads from the swap file at which the user is told, after DISK_BOUND_SECONDS. [judgement] */
#define CRAWLING_FAULTS_A_SECOND 300
/* For dropping those again, while the process swaps. [judgement] */
#define CODE_DROP_DUTY ((struct duty_rule){0, 500 * MILLISECOND, 0})
/* The least library whose cold pages are dropped. [judgement] */
#define MIN_LIBRARY_BYTES (4 * MIB)

/* ---- Shared memory ---- */

/* A /dev/shm of up to this size is easily filled, so its space is claimed at once. [judgement] */
#define SMALL_SHM_BYTES (2 * GIB)
/* Of /dev/shm: left for semaphores, and for other programs. [judgement] */
#define SHM_SPARE ((struct margin){8, 0, 64 * MIB, 0})
/* Smaller shared memory stays in RAM, even past the budget. [judgement] */
#define MIN_MOVED_SHARED_BYTES MIB

/* ---- GPU overflow ---- */

/* Of the headroom: what small segments leave, as they are few and hold hot tensors. [judgement] */
#define SMALL_SEGMENTS_HEADROOM_DIVISOR 4
/* How long the driver's figure for free memory is believed. [judgement] */
#define FREE_ESTIMATE_LASTS (200 * MILLISECOND)
/* Of a request: by how much a spare may be larger. [judgement] */
#define SPARE_SLACK_DIVISOR 4
/*
 * How long spares are kept: usually, and once pinning has followed unpinning so many times.
 * [test: test_training.py]
 */
#define SPARES_KEPT_BRIEFLY SECOND
#define SPARES_KEPT_IN_A_CYCLE (60 * SECOND)
#define TURNS_OF_A_CYCLE 2
/* Of a request: what a flush must give back to be worth a refusal. [judgement] */
#define FLUSH_GAIN_DIVISOR 4
/*
 * Refusals in one period; and periods with any: the first overflow's, and the first with offload.
 * [test: test_flush_policy.c, test_training.py]
 */
#define MAX_REFUSALS 4
#define MAX_PERIODS_WITH_REFUSALS 2
/* Flushes for no other reason than an overflow: one after each of those periods. [the same] */
#define FREE_FLUSHES 2
/* Periods without a refusal after which their count starts again. [judgement] */
#define FORGETTING_PERIODS 8
/* An overflow within so many periods of a flush shows that it was no cure. [judgement] */
#define RELAPSE_PERIODS 32
/* The most calm periods that a flush waits for, after relapses. [judgement] */
#define MAX_CALM_NEEDED 64
/* Of a peak that has failed to fit: how far it must fall before another try. [judgement] */
#define FAILED_PEAK_DIVISOR 32
/* Periods that show a job to fit. [source: the second step is the first with Adam's state] */
#define PROVING_PERIODS 2
/* A job whose period has not ended for this long has none, or waits for its user. [judgement] */
#define MAX_PERIOD (30 * SECOND)
/*
 * A host-backed segment gets a flush of its own once it has been idle for so many periods, and for
 * a time that grows within these bounds while flushes prove useless.
 * [judgement]
 */
#define STALE_PERIODS 8
#define MIN_IDLE_BEFORE_FLUSH SECOND
#define MAX_IDLE_BEFORE_FLUSH (300 * SECOND)
#define IDLE_FLUSH_DUTY ((struct duty_rule){100, 0, 0})

/* ---- Offload. "The limit" is here what tensors may take on the device ---- */

/* Of the limit: left for the cache's fragmentation. [test: test_training.py] */
#define FRAGMENTATION_DIVISOR 32
/* Of the limit: the most that is being copied in either direction. [judgement] */
#define COPY_WINDOW_DIVISOR 16
/* Of the limit: the most that is set aside for jumps in use, and for waste. [judgement] */
#define MAX_JUMP_DIVISOR 2
#define MAX_WASTE_DIVISOR 2
/* Steps after which a cache that has stayed short of the limit gets half the gap. [judgement] */
#define STEPS_BETWEEN_REVIEWS 64
/* Of the limit: a burst of saves that may not be worth moving. [test: test_training.py] */
#define LARGE_BURST_DIVISOR 4
/* Of the limit, or of the room left: use that is assumed between measurements. [judgement] */
#define ASSUMED_DIVISOR 64
#define ASSUMED_OF_ROOM_DIVISOR 8
/* The most rounds before a tensor that someone else holds is offered again. [judgement] */
#define MAX_ROUNDS_TO_SKIP 32
/* Copy windows by which reading the disk runs ahead of copying in. [judgement] */
#define WINDOWS_TO_EXPECT 4
/* Of --ram: what staging leaves for the job to grow into. [judgement] */
#define RAM_SLACK_DIVISOR 8
/* Of the staging pool: a new slab, within bounds; and what is kept drained. [judgement] */
#define SLAB_DIVISOR 32
#define MIN_SLAB_BYTES (2 * MIB)
#define MAX_SLAB_BYTES (128 * MIB)
#define STAGING_READY_DIVISOR 4
/* Steps after which staging that has not been needed is unpinned. [judgement] */
#define STEPS_BETWEEN_TRIMS 32
/*
 * On the CPU: how often glibc's heap is trimmed; and near the budget, after growth by this part of
 * it.
 * [test: test_jobs.py]
 */
#define MALLOC_TRIM_DUTY ((struct duty_rule){10, 20 * MILLISECOND, 0})
#define TRIM_GROWTH_DIVISOR 128

/* ---- Streaming weights, gradients and optimizer state. "The limit" is as above ---- */

/* Of the limit: left for the cache's fragmentation at first. [test: test_streaming.py] */
#define PLAN_MARGIN_DIVISOR 64
/*
 * Laps with misses before more is left; and the most, of the limit. Misses that outlast that are of
 * tensors that find no hole, and a smaller plan only puts more in host memory.
 * [test: test_plan.c]
 */
#define LAPS_WITH_MISSES_FORGIVEN 2
#define MAX_PLAN_WASTE_DIVISOR 16
/* Of the limit: growth that needs no new plan; and so many times that, shrinking. [judgement] */
#define PLAN_TOLERANCE_DIVISOR 256
#define SHRINKING_FACTOR 4
/* Smaller laps before a plan follows them down a second time; and the most. [judgement] */
#define LEAST_PATIENCE_LAPS 8
#define MAX_PATIENCE_LAPS 64
/* Steps in which a plan lowers the peak; and classes of gaps by their length. [judgement] */
#define PLAN_ROUNDS 32
#define REACH_CLASSES 4
/* Of the limit: the most that is set aside for prefetching; and ever fetched early. [judgement] */
#define PREFETCH_WINDOW_DIVISOR 16
#define MAX_PREFETCH_DIVISOR 4
/* How far ahead in the plan storages are fetched. [judgement] */
#define MAX_PREFETCH_INTERVALS 128
/* Of the capacity: what is lent even where temporaries want all of the card. [judgement] */
#define LENT_ANYWAY_DIVISOR 8
/* Of the limit: kept free while there is no plan. [test: test_streaming.py] */
#define UNPLANNED_RESERVE_DIVISOR 8
/* Intervals over which a rise in use is forgotten. [judgement] */
#define RISE_DECAY 4096
/* Of the limit: the room below which a job under enable() is watched. [judgement] */
#define WATCHED_ROOM_DIVISOR 4
/* Of the limit: overflowed storages that go home between two flushes. [judgement] */
#define MIGRATION_DIVISOR 4
/* Of the device: a slice of an optimizer's step, with its gradients and state. [judgement] */
#define SLICE_DIVISOR 32
/* Of the capacity: a tensor for which a hole is kept; and the most such holes. [judgement] */
#define LARGE_TENSOR_DIVISOR 128
#define MAX_HELD_HOLES 4
/* Of the capacity: one whose hole is kept from as early as there is room. [judgement] */
#define VERY_LARGE_DIVISOR 16
/* Intervals before such a one, whose lowest use is taken for its base. [judgement] */
#define RISE_INTERVALS 4
/* Times that an interval's storages are fetched, where one makes way for another. [judgement] */
#define HOLE_ROUNDS 4
/* Of the limit: with no more in storages, the cache is not packed. [test: test_training.py] */
#define WORTH_PACKING_DIVISOR 8
/* Of a storage: the rounding with which it is still given a segment of its own. [judgement] */
#define OWN_SEGMENT_DIVISOR 32
/* Of the limit: what the packed segment leaves for new small ones. [test: test_streaming.py] */
#define SMALL_SEGMENTS_DIVISOR 128
/* Of the limit, and the least: room that is kept for small ones while there is no plan. [judgement]
 */
#define KEPT_FOR_SMALL_DIVISOR 32
#define LEAST_KEPT_FOR_SMALL (8 * MIB)
/* After a flush that has not won that room, or the headroom. [judgement] */
#define ROUNDS_BETWEEN_RECLAIMS 256
/* The most laps between two packings of the cache, while misses go on. [judgement] */
#define MAX_LAPS_BETWEEN_PACKINGS 256
/* Failed moves in a row after which a plan takes a storage for fixed. [judgement] */
#define FAILURES_TO_BE_FIXED 2
/* Laps: before an idle home is unpinned; before a job that fits is left alone. [judgement] */
#define IDLE_HOME_LAPS 8
#define LAPS_BEFORE_REST 2
/* The history that is kept, in intervals; and compared, in passes. [judgement] */
#define MAX_HISTORY_INTERVALS 65536
#define MAX_MATCHED_PASSES 256
/* Of a lap's time: copying that makes a job bound by the link; and laps timed. [judgement] */
#define LINK_BOUND_PERCENT 75
#define MAX_LINK_READINGS 8

/* ---- The launcher ---- */

/*
 * For reading smaps, which walks a process's page tables: with much room, near the budget or at a
 * new peak of mapped files, at what may be a new resident peak, and when the ledger may be far out.
 * [judgement]
 */
#define SMAPS_DUTY ((struct duty_rule){400, 0, 0})
#define SMAPS_DUTY_NEAR_LIMIT ((struct duty_rule){40, 0, 0})
#define SMAPS_DUTY_AT_PEAK ((struct duty_rule){5, 0, SECOND})
#define SMAPS_DUTY_IN_DOUBT ((struct duty_rule){4, 0, 0})
/* For looking for processes that have escaped. [judgement] */
#define ESCAPE_SCAN_DUTY ((struct duty_rule){200, 50 * MILLISECOND, SECOND})
/* Of --ram, within bounds: what such a process must hold to be worth a word. [judgement] */
#define ESCAPE_WORTH ((struct margin){8, 16 * MIB, 256 * MIB, 0})
/*
 * The machine is read before its free memory could be used up at this rate; within these times, and
 * this part of the launcher's own.
 * [test: tests/kernels]
 */
#define NEIGHBOUR_GROWTH_PER_MILLISECOND (8 * MIB)
#define LEAST_MACHINE_TICK (10 * MILLISECOND)
#define MOST_MACHINE_TICK (250 * MILLISECOND)
#define MACHINE_REST_FACTOR 20
/* Of the machine's margin: a change in the budget that is taken for noise. [judgement] */
#define BUDGET_NOISE_DIVISOR 8
/* Of a pool: with less than this free, launchers that are short get equal shares. [judgement] */
#define CONTENDED_POOL_DIVISOR 8
/* For measuring /dev/shm. Idle time is saved up, as loader workers may live briefly. [judgement] */
#define SHM_SCAN_DUTY ((struct duty_rule){100, 200 * MILLISECOND, 20 * SECOND})
