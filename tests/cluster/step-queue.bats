#!/usr/bin/env bats
# Steps that were meant to run side by side, and wait for each other.
# shellcheck disable=SC2016,SC2030,SC2031 # Each test has a $JOB of its own.

load helpers

BUSY='sh -c "while :; do head -c 1M /dev/zero | cksum >/dev/null; sleep 0.02; done"'

# start_steps COUNT SRUN-OPTIONS
start_steps() { submit -N1 -n3 --mem=300M "for _ in {1..$1}; do srun $2 $BUSY & done; wait"; }

@test "steps that run in turn are told so, and the advice lets them run side by side" {
    local advised
    start_steps 3 '--exact -n1 --mem=100M' && advised=$JOB
    start_steps 3 -n1
    eventually 40 assert_cause_names '^2 sruns have waited .* behind step 0' 'each srun --exact'
    JOB=$advised eventually 20 assert_verdict '[.steps[] | select(.outcome == "running")] | length == 4'
    refute_matches "$(verdict .cause "$advised")" waited
    alice scancel "$JOB"
    wait_job
    assert_cause cancel.requested
    assert_cause_names '^2 sruns had waited .*, and never ran'
}

@test "a queue behind steps that share the node is counted, and needs no advice" {
    start_steps 5 '--exact -n1 --mem=100M'
    eventually 40 assert_cause_names '^2 sruns have waited .* behind 3 steps'
    assert_verdict '.cause.advice == []'
}

@test "a step that has started is still known to have waited, under salloc too" {
    printf '#!/bin/sh\necho $SLURM_JOB_ID >id\n[ $SLURM_STEP_ID = 0 ] && exec sleep 8\ntouch second\nexec %s\n' "$BUSY" >work
    chmod 755 work
    alice 'salloc -Q -N1 -n2 --mem=200M sh -c "srun -n1 ./work & srun -n1 ./work; wait"' &>/dev/null &
    eventually 40 test -e second
    JOB=$(<id)
    eventually 30 assert_cause_names '^1 step started only after waiting' 'each srun --exact'
    alice scancel "$JOB"
    wait $! || true
}

@test "a slow prolog of srun is no wait for another step" {
    printf '#!/bin/sh\nexec sleep 6\n' >prolog && chmod 755 prolog
    submit "srun true; srun --prolog=./prolog $BUSY"
    eventually 40 assert_verdict 'any(.steps[]; .step == "1")'
    assert_matches "$(alice swhy show --json "$JOB")" '"waited"'
    refute_matches "$(verdict .cause)" 'only after waiting'
}

@test "a job that is cancelled while idle behind its own step gets the advice too" {
    submit -N1 -n2 --mem=100M 'srun -n1 sleep 99 & srun -n1 sleep 99; wait'
    eventually 40 assert_verdict 'any(.warnings[]; .kind == "timeout.stalled")'
    alice scancel "$JOB"
    wait_job
    assert_cause_names 'Pass --overlap' "swhy $JOB\\.0\` tells of it" 'a larger job'
}

@test "idle steps that have their shares are pointed to, and no shares are advised" {
    submit -N1 -n2 --mem=200M 'for _ in 1 2 3; do srun -n1 --exact --mem=50M sleep 99 & done; wait'
    eventually 40 assert_verdict 'any(.warnings[]; .kind == "timeout.stalled")'
    alice scancel "$JOB"
    wait_job
    assert_cause_names "swhy $JOB\\.[01]\` tells of one" 'a larger job'
    refute_matches "$(verdict .cause)" --exact
    assert_matches "$(verdict '.cause.evidence[]' "$JOB.0")" 'sleep .* was sleeping'
}

@test "a step that was over before its script ended early was not cut short" {
    run_job -N1 -n2 --mem=200M 'srun -n1 true; srun -n1 sleep 99 & sleep 3'
    assert_cause cancel.script-ended
    assert_equal "$(verdict .cause.kind "$JOB.0")" none
    assert_equal "$(verdict .cause.kind "$JOB.1")" cancel.script-ended
}

@test "a script that ends early is told of the sruns that never ran" {
    submit -N1 -n2 --mem=200M 'for _ in {1..6}; do srun -n1 --exact --mem=50M sleep 99 & done; sleep 7'
    wait_job
    assert_cause cancel.script-ended
    assert_cause_names '^4 sruns still waited .* never ran'
    run alice swhy show "$JOB"
    assert_output 'Steps ran +sleep 99'
    run_job -N1 -n2 --mem=200M 'for _ in 1 2; do srun -n1 --exact --mem=50M sleep 99 & done; sleep 7'
    assert_cause cancel.script-ended
    refute_matches "$(verdict .cause)" 'never ran'
}
