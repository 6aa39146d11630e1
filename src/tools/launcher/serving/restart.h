/*
 * The kernel restarts most system calls that a stop has interrupted. The few that it ends with
 * EINTR are restarted here, so that the job sees nothing of a pause.
 */
#pragma once

/* For the tracer of a stopped thread. */
void restart_interrupted_call(int tid);
