/* The launcher's view of the job's processes, from the outside. */
#pragma once

/* Closes the accounts of processes that have ended, and brings the others up to date. */
void proc_accounting_update(void);

/* Kills every process that has joined the job. */
void proc_accounting_kill_all(void);
