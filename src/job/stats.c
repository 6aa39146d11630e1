#include "job/stats.h"

#include "job/job.h"

void stats_add(enum statistic total, uint64_t amount)
{
    job->stats.values[total] += amount;
}

void stats_peak(enum statistic peak, uint64_t value)
{
    uint64_t old = job->stats.values[peak];
    while (value > old && !atomic_compare_exchange_weak(&job->stats.values[peak], &old, value))
        continue;
}

uint64_t stats_get(enum statistic statistic)
{
    return job->stats.values[statistic];
}
