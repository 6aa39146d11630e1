/* Answers the job's errands, each on a thread of its own, so that none waits for another. */
#pragma once

/* With all signals blocked. */
void serving_begin(void);

/* Lets the pauses under way end first, as their processes may outlive the launcher. */
void serving_end(void);
