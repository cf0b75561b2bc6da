#!/usr/bin/env bats
# shellcheck disable=SC2016

load ../helpers
load ../reading

@test "an array of 3,000 loses no record, and exactly its crashed tasks are named" {
    submit --array=0-2999 --mem=50M -o /dev/null 'case $SLURM_ARRAY_TASK_ID in 7 | 1234 | 1235 | 2999) crash segv ;; esac'
    wait_job "$JOB" 1500
    assert_equal "$(records_of "$JOB" | wc -l)" 3000
    assert_cause task.crash
    assert_cause_names 'Tasks 7, 1234-1235 and 2999 '
    assert_verdict '.rerun == "--array=7,1234-1235,2999" and [.groups[].count] == [4, 2996]'
}
