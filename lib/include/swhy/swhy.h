/* libswhy: why a Slurm job ended. See libswhy(3).
 *
 * Set a context up in one thread; after that, any number of threads may ask through it at once.
 * Every question returns an answer, which the caller frees. It is NULL only when memory ran out,
 * and the swhy_answer_*() functions accept that too. */
#ifndef SWHY_SWHY_H
#define SWHY_SWHY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct swhy_context swhy_context;
typedef struct swhy_answer swhy_answer;

/* The same numbers as the command's exit codes. */
typedef enum swhy_status {
    SWHY_OK = 0,      /* The question was answered, whatever the job's fate. */
    SWHY_FAILED = 1,  /* It could not be; or swhy_check() or swhy_doctor() found a fault. */
    SWHY_BAD_CALL = 2 /* An argument is malformed. */
} swhy_status;

const char* swhy_version(void);

/* With NULL, the configuration is $SWHY_CONF or the system's. Returns NULL only when memory ran out. */
swhy_context* swhy_new(const char* config_file);
void swhy_free(swhy_context* context);
/* What is wrong with the configuration, a line each, or NULL. The rest of it applies. */
const char* swhy_config_problems(const swhy_context* context);

/* Returns NULL, or why the setting was refused; that text lasts until the next swhy_set().
 *
 *   "user"     whose jobs, by name or uid; for root and support staff
 *   "cluster"  which cluster's jobs
 *   "journal"  also read the journal files in this folder; "system" is this host's journal
 *   "slurm"    "off": answer without asking Slurm
 *   "since"    how far back to look, such as "90m", "12h" or "7d"
 *   "limit"    the most jobs that swhy_list() returns
 *   "jobs"     "failed": swhy_list() returns only jobs that failed or were stopped; or "all" */
const char* swhy_set(swhy_context* context, const char* name, const char* value);

/* Called in the asking thread during long scans. `total` is 0 where it is not known. */
typedef void swhy_progress(void* data, size_t done, size_t total);
void swhy_on_progress(swhy_context* context, swhy_progress* report, void* data);

/* Why it ended. `job` is "123", "123.0", "123_7", "123_[1-9]", "123+1", the path of a job's output,
 * or NULL for the user's latest job. */
swhy_answer* swhy_explain(const swhy_context* context, const char* job);
/* One answer for the recent jobs whose name is, or matches the glob, `name`. */
swhy_answer* swhy_explain_name(const swhy_context* context, const char* name);
/* The recorded facts. */
swhy_answer* swhy_show(const swhy_context* context, const char* job);
/* Recent jobs and their causes. */
swhy_answer* swhy_list(const swhy_context* context);
/* What differed between two runs. */
swhy_answer* swhy_diff(const swhy_context* context, const char* first_job, const char* second_job);
/* Writes an archive for a support ticket, and never replaces a file. An empty `path` is
 * swhy-JOB.tar.gz. With NULL it writes nothing, and only says what the archive would hold. */
swhy_answer* swhy_bundle(const swhy_context* context, const char* job, const char* path, int with_logs);

/* This host's address for workers to dial. `spec` is as for --netif, or NULL. */
swhy_answer* swhy_addr(const swhy_context* context, const char* spec);
/* A dry run on real nodes. Both lists end with NULL, and either may be NULL. */
swhy_answer* swhy_check(const swhy_context* context, const char* const* srun_options,
                        const char* const* command);

/* Which nodes fail more than their share. */
swhy_answer* swhy_nodes(const swhy_context* context);
/* Whether the installation is sound. */
swhy_answer* swhy_doctor(const swhy_context* context);
/* Removes the records that are older than "since", or else than keep_days. */
swhy_answer* swhy_prune(const swhy_context* context, int dry_run);

/* Strings belong to the answer. */
swhy_status swhy_answer_status(const swhy_answer* answer);
/* One JSON object on one line; for a failure, at least {"schema":1,"error":"..."}. Never NULL. */
const char* swhy_answer_json(const swhy_answer* answer);
/* Why there is no answer, or NULL. */
const char* swhy_answer_error(const swhy_answer* answer);
/* One text or number of the JSON, by a path such as "cause.kind" or "cause.advice.0"; else NULL. */
const char* swhy_answer_get(const swhy_answer* answer, const char* path);
void swhy_answer_free(swhy_answer* answer);

#ifdef __cplusplus
}
#endif

#endif
