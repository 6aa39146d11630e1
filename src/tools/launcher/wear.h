#pragma once

/* Posts NOTICE_WEAR once the job keeps writing at a rate that wears out an SSD. Call it often. */
void wear_watch(void);
