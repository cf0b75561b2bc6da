#!/usr/bin/env bats
# A heterogeneous job works, stalls or fails as a whole, although each part has records of its own.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers

BUSY='sh -c "while :; do head -c 1M /dev/zero | cksum >/dev/null; sleep 0.02; done"'

has_begun() { [[ $(job_state | sort -u) != *PENDING* ]]; }
is_told_of_a_stall() { [[ $(verdict .cause.summary) == *stalled* ]]; }
closing_lines() { job_output | grep '^swhy: '; }

# start_parts SCRIPT [MINUTES OF THE FIRST PART [OF THE SECOND]]. One at a time: the backfill scheduler, which
# alone starts such jobs, plans whole nodes for those that wait together.
start_parts() { submit -w n1 -t"${2:-1}" --mem=100M : -w n2 -t"${3:-1}" --mem=300M "$1" && eventually 30 has_begun; }

# They take a minute each, so they run side by side.
setup_file() {
    cluster_up --slurm-conf SchedulerParameters=bf_interval=1
    setup
    start_parts 'srun --het-group=0 sleep 500 & srun --het-group=1 sleep 500' && export BOTH=$JOB
    start_parts 'srun --het-group=1 sleep 500' && export ELSEWHERE=$JOB
    start_parts "srun --het-group=0 sleep 500 & srun --het-group=1 $BUSY" && export WORKING=$JOB
    start_parts "srun --het-group=1 false; srun --het-group=0 $BUSY" && export WENT_ON=$JOB
    start_parts 'het-srun sleep 500 : sh -c "sleep 3; exec crash segv"' && export CRASHED=$JOB
    start_parts 'srun --het-group=1 sleep 500' 1 5 && export CUT_OFF=$JOB
    start_parts 'sleep 500' && export UNUSED=$JOB
    # The first srun holds its step and never launches it, so Slurm has no step to signal.
    printf '#!/bin/sh\nexec sleep 500\n' >prolog && chmod 755 prolog
    start_parts 'srun --het-group=1 --prolog=./prolog true & sleep 2; srun --het-group=1 true' && export DENIED=$JOB
    start_parts "srun --het-group=1 $BUSY; sleep 45" 5 && export OUTLIVED=$JOB
    start_parts 'srun --het-group=1 -t1 sleep 500; true' 5 5 && export GOT_OVER=$JOB
}

# The jobs outlive each test.
setup() { cd "$CLUSTER_DIR/home/alice" || return; }
teardown() { :; }

@test "a running job's stall is told once, with the process that holds it up in whichever part" {
    for JOB in "$BOTH" "$ELSEWHERE"; do
        eventually 55 is_told_of_a_stall
        assert_verdict '.cause.summary == "running, but stalled in sleep"'
        assert_equal "$(alice swhy "$JOB" | grep -c 'no progress')" 1
    done
}

@test "a job is not stalled while one of its parts works" {
    JOB=$WORKING assert_verdict '.state == "RUNNING" and .warnings == []'
}

@test "the log's advice after an OOM kill is for the part that had it" {
    start_parts 'het-srun true : hog 900'
    wait_job
    assert_matches "$(closing_lines)" "mem=600M, in the options of part $JOB\\+1"
}

@test "a part that is cancelled alone is named, and the job is not said to have ended" {
    start_parts 'until [ -e "go.$SLURM_JOB_ID" ]; do sleep 0.2; done'
    alice scancel "$JOB+1"
    eventually 20 assert_cause_names "^in $JOB\\+1 alone: cancelled" 'still runs'
    touch "go.$JOB"
    wait_job
    assert_cause_names "^in $JOB\\+1 alone: cancelled" 'nothing went wrong there'
}

@test "nobody cancelled a step that the script left behind in another part" {
    start_parts 'srun --het-group=1 sleep 500 & sleep 3'
    wait_job
    assert_cause cancel.script-ended
    assert_equal "$(verdict .cause.kind "$JOB+1")" cancel.script-ended
}

@test "tasks that -K stops for a failure in another part were cancelled by nobody" {
    local fails='sh -c "sleep 1; exit 3"' stopped=0 step
    for step in "sleep 99 : $fails" "$fails : sleep 99"; do
        start_parts "het-srun -K $step"
        wait_job
        assert_verdict '.cause.summary == "sh exited with code 3 on n'$((2 - stopped))'" and .missing == []'
        assert_matches "$(verdict .cause.summary "$JOB+$stopped")" 'stopped after sh failed'
        assert_matches "$(verdict '.consequences[].summary' "$JOB+$stopped")" 'by srun --kill-on-bad-exit'
        stopped=1
    done
    start_parts "het-srun -K sleep 99 : $fails; echo done"
    wait_job
    assert_verdict '.cause.kind == "none" and (.warnings[0].summary | test("sh exited with code 3"))'
}

@test "--wait counts from a task's end in any part" {
    local step
    for step in 'sleep 99 : sleep 1' 'sleep 1 : sleep 99'; do
        start_parts "het-srun --wait=3 $step"
        wait_job
        assert_verdict '.cause | .kind == "cancel.wait-expired" and .confidence == "confirmed"'
        refute_matches "$(verdict .consequences)" 'a program died'
        refute_matches "$(verdict .cause)" 'That was in part'
    done
    start_parts 'het-srun --wait=3 sleep 99 : crash segv'
    wait_job
    assert_cause task.crash
    assert_matches "$(verdict '.cause.advice[]' "$JOB+0")" "another part.*swhy $JOB"
}

@test "at the time limit, the job and its log tell of the stall" {
    for JOB in "$BOTH" "$ELSEWHERE"; do
        wait_job
        assert_cause timeout.stalled
        assert_cause_names 'stalled in sleep'
        refute_matches "$(verdict .cause)" 'That was in part'
        assert_matches "$(closing_lines)" 'stalled in sleep'
    done
}

@test "or of the work, whatever another part did" {
    for JOB in "$WORKING" "$WENT_ON"; do
        wait_job
        assert_cause timeout.busy
        refute_matches "$(verdict .)" 'stalled|little use'
        assert_equal "$(alice swhy --json --no-slurm "$JOB" | jq -r .cause.kind)" timeout.busy
        assert_matches "$(closing_lines)" 'time limit, while it was working'
    done
}

@test "a crash in one part of a step is the cause of the other's hang" {
    JOB=$CRASHED
    wait_job
    assert_cause task.crash
    assert_verdict '[.consequences[] | select(.kind == "timeout.stalled")] | length == 1'
    assert_matches "$(closing_lines)" SIGSEGV
    assert_matches "$(verdict '.cause.advice[]' "$JOB+0")" "another part.*swhy $JOB"
}

@test "a part that ran no step shares the job's stall, and lacks nothing" {
    JOB=$UNUSED
    wait_job
    assert_verdict '.cause.kind == "timeout.stalled" and .consequences == [] and .missing == []'
    assert_equal "$(verdict .cause.kind "$JOB+1")" timeout.stalled
    refute_matches "$(verdict .missing "$JOB+1")" 'the log'
    assert_matches "$(alice swhy show "$JOB")" "^Job $JOB\\+0"
    assert_matches "$(alice swhy show "$ELSEWHERE")" "^Job $ELSEWHERE\\+1"
}

@test "an srun that is turned away at the time limit is not the cause" {
    JOB=$DENIED
    wait_job
    assert_cause timeout.stalled
    assert_cause_names 'waiting for Slurm to start its step'
    assert_matches "$(closing_lines)" 'time limit, stalled'
    assert_equal "$(alice swhy --json --no-slurm "$JOB" | jq -r .cause.kind)" timeout.stalled
}

@test "nobody cancelled a step that ended at the time limit of the script's part" {
    JOB=$CUT_OFF
    wait_job
    assert_verdict '.cause.kind == "timeout.stalled" and .missing == []'
    assert_matches "$(verdict .cause.summary "$JOB+1")" "script's part reached its time limit"
    assert_matches "$(alice swhy --json --no-slurm "$JOB+1" | jq .cause.summary)" "script's part reached its time limit"
}

@test "a part that reaches its own time limit is not judged by what came after" {
    JOB=$OUTLIVED
    wait_job
    assert_cause timeout.busy
}

@test "a job that got over a stalled step is not said to run once it has ended" {
    JOB=$GOT_OVER
    wait_job
    assert_verdict '.warnings[0].kind == "timeout.stalled"'
    assert_matches "$(verdict .cause.summary)" '^no part failed, but'
}
