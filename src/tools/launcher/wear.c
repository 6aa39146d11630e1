#include "tools/launcher/wear.h"

#include "base/sys.h"
#include "job/notices.h"

#define PERIOD (20 * SECOND)
#define DAY (86400 * SECOND)
#define MAX_BYTES_A_DAY 1e12

/* Two periods in a row, since loading a data set once is no wear. */
void wear_watch(void)
{
    static uint64_t began_at, written_before;
    static double last_rate;
    uint64_t now = sys_now();
    uint64_t written = stats_total(TOTAL_WRITTEN);
    if (!written)
        began_at = now;
    if (now - began_at < PERIOD)
        return;
    double rate = (double)(written - written_before) * DAY / (double)(now - began_at);
    if (began_at && rate > MAX_BYTES_A_DAY && last_rate > MAX_BYTES_A_DAY)
        POST_NOTICE(NOTICE_WEAR, (uint64_t)((rate + last_rate) / 2));
    last_rate = rate;
    began_at = now;
    written_before = written;
}
