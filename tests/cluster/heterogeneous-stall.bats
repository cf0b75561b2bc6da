#!/usr/bin/env bats
# A heterogeneous job works or stalls as a whole, although each part has records of its own.

load helpers

BUSY='sh -c "while :; do :; done"'

is_running() { [[ $(job_state | sort -u) == RUNNING ]]; }

# The backfill scheduler, which alone starts such jobs, plans whole nodes for those that wait together.
start_parts() { submit -w n1 -t1 --mem=100M : -w n2 -t1 --mem=100M "$1" && eventually 30 is_running; }

# They take a minute each, so they run side by side.
setup_file() {
    cluster_up --slurm-conf SchedulerParameters=bf_interval=1
    cd "$CLUSTER_DIR/home/alice" || return
    start_parts 'srun --het-group=0 sleep 500 & srun --het-group=1 sleep 500' && export BOTH=$JOB
    start_parts 'srun --het-group=1 sleep 500' && export ELSEWHERE=$JOB
    start_parts "srun --het-group=0 sleep 500 & srun --het-group=1 $BUSY" && export WORKING=$JOB
}

# The jobs outlive each test.
setup() { cd "$CLUSTER_DIR/home/alice" || return; }
teardown() { :; }

is_told_of_a_stall() { [[ $(verdict .cause.summary) == *stalled* ]]; }

@test "a running job's stall is told once, with the process that holds it up in whichever part" {
    for JOB in "$BOTH" "$ELSEWHERE"; do
        eventually 55 is_told_of_a_stall
        assert_verdict '.cause.summary == "running, but stalled with sleep sleeping"'
        assert_equal "$(alice swhy "$JOB" | grep -c 'no progress')" 1
    done
}

@test "a job is not stalled while one of its parts works" {
    JOB=$WORKING assert_verdict '.state == "RUNNING" and .warnings == []'
}

@test "the same holds at the time limit" {
    for JOB in "$BOTH" "$ELSEWHERE" "$WORKING"; do wait_job; done
    JOB=$WORKING assert_cause timeout.busy
    refute_matches "$(verdict . "$WORKING")" 'stalled|little use'
    for JOB in "$BOTH" "$ELSEWHERE"; do
        assert_cause timeout.stalled
        assert_cause_names 'stalled with sleep sleeping'
    done
}
