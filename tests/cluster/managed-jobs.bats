#!/usr/bin/env bats
# Jobs that are suspended, warned, requeued or limited while they run.
# shellcheck disable=SC2016,SC2154

load helpers

WORKS='python3 -c "import time
open(\"started\", \"w\")
while True: sum(range(10**6)); time.sleep(0.05)"'

# start [SBATCH-OPTION]... SCRIPT: until the script has made the file "started".
start() {
    rm -f started
    submit "$@" && eventually 30 test -e started
}

last_words() { job_output | grep '^swhy: ' || true; }

@test "time in suspension is no stall, and hides none" {
    start "srun sh -c 'touch started; sleep 999'"
    local idle=$JOB
    start "srun $WORKS"
    sleep 7
    on login scontrol suspend "$idle,$JOB"
    sleep 13
    assert_verdict '.cause.summary == "suspended" and .warnings == []'
    on login scontrol resume "$idle,$JOB"
    alice scancel "$JOB"
    sleep 3
    alice scancel "$idle"
    wait_job && wait_job "$idle"
    refute_matches "$(verdict '.cause.evidence[]')" 'no progress'
    assert_matches "$(verdict '.cause.evidence[]' "$idle")" 'no progress .* in suspension: sleep .* was sleeping'
}

@test "a job that misses its deadline in the queue never ran" {
    submit -t1 --deadline=now+63 --hold true
    sleep 4
    alice scontrol release "$JOB"
    wait_job
    assert_cause_names 'never started' 'later --deadline'
    assert_verdict '.missing == []'
}

@test "a job that waits for its --begin says until when" {
    submit --begin=2036-01-31T08:00:00 true
    local evidence
    evidence=$(verdict '.cause.evidence[]')
    alice scancel "$JOB"
    assert_equal "$evidence" 'It may not start before 08:00:00 on 2036-01-31.'
}

@test "Slurm's signal close to the time limit is told as a possible warning" {
    start -t1 "srun $WORKS"
    alice scancel --signal=TERM "$JOB"
    wait_job
    assert_cause_names "ended by Slurm's SIGTERM" "before the job's time limit"
    start -t1 "$WORKS"
    alice scancel --batch --signal=USR1 "$JOB"
    wait_job
    assert_cause_names SIGUSR1 "before the job's time limit"
    start -t60 "$WORKS"
    alice scancel --batch --signal=USR1 "$JOB"
    wait_job
    refute_matches "$(verdict .cause)" 'time limit'
}

@test "a script that Slurm only signalled is not told that it was cancelled" {
    start "trap 'kill \$!; wait; exit 0' TERM; $WORKS & wait"
    alice scancel --batch --signal=TERM "$JOB"
    wait_job
    assert_cause none
    assert_equal "$(last_words)" ''
    start "$WORKS"
    alice scancel --batch --signal=KILL "$JOB"
    wait_job
    assert_matches "$(last_words)" "job $JOB: the batch script was killed by SIGKILL"
    refute_matches "$(last_words)" 'handle it'
}

@test "a requeued job says that it is on hold, and then that it was cancelled" {
    start --requeue --open-mode=append "trap 'scontrol requeuehold \$SLURM_JOB_ID' USR1; srun $WORKS & wait"
    alice scancel --batch --signal=USR1 "$JOB"
    eventually 30 job_is PENDING
    assert_matches "$(last_words)" "job $JOB: requeued"
    assert_cause_names 'now on hold' "scontrol release $JOB"
    alice scancel "$JOB"
    wait_job
    assert_cause_names 'then cancelled' 'will not start again'
}

@test "an array's task that went back to the queue has not failed" {
    start --requeue --array=0-1 '[ "$SLURM_ARRAY_TASK_ID" = 0 ] || exit 3; touch started; sleep 99'
    wait_job "${JOB}_1"
    alice scontrol requeuehold "${JOB}_0"
    eventually 30 job_is PENDING "${JOB}_0"
    local summary listed
    summary=$(verdict .cause.summary)
    listed=$(alice swhy list -n -o job,cause)
    alice scancel "$JOB"
    assert_matches "$summary" '^1 of 2 tasks was requeued, and 1 failed: .* code 3'
    assert_matches "$listed" "$JOB +1 of 2 tasks: .* code 3"
}

@test "a step that is ended for a preemption's grace time was preempted" {
    on login 'scontrol create PartitionName=grace Nodes=n2 PreemptMode=CANCEL PriorityTier=1
        scontrol update PartitionName=grace GraceTime=60'
    start -p grace "srun $WORKS"
    alice sbatch -Q -p urgent -w n2 -c16 --mem=100M -o /dev/null --wrap true
    wait_job
    assert_cause cancel.preempted
    assert_matches "$(last_words)" preempted
}

@test "a later attempt is not blamed for what an earlier one wrote" {
    start --requeue --open-mode=append '[ -e again ] && { echo no checkpoint; exit 4; }
        echo "RuntimeError: CUDA out of memory"; touch again started; sleep 99'
    alice scontrol requeue "$JOB"
    eventually 30 job_is PENDING
    restart_now
    wait_job "$JOB" 200
    assert_cause task.exit
    refute_matches "$(verdict .cause)" CUDA
}

@test "a script that submits its successor and gives up has lost no driver" {
    run_job 'sbatch -Q -o /dev/null --wrap true; exit 1'
    assert_cause task.exit
}

@test "a crash under make is the cause, though make first lets its other commands finish" {
    printf 'all: a b\na:\n\tcrash segv; exit $$?\nb:\n\tsleep 2\n' >Makefile
    run_job 'make -j2'
    assert_cause task.crash
    run_job '(crash segv; exit $?); sleep 2; exit 2'
    assert_cause task.exit
}

@test "a stack that overflows is told from a bad pointer" {
    printf 'int main(void) { volatile char big[64 << 20]; big[0] = 1; return big[0]; }' | cc -x c -o deep -
    run_job 'ulimit -s 8192; ./deep'
    assert_cause_names 'ulimit -s unlimited'
    run_job 'crash segv'
    refute_matches "$(verdict .cause)" 'ulimit -s'
}

@test "limits on CPU time and on file size are named, and one that the script set is sought there" {
    run_job 'ulimit -t 1; python3 -c "while True: pass"'
    assert_cause_names 'kernel sent it.*ulimit -t' 'Look for `ulimit -t`'
    run_job 'ulimit -f 100; dd if=/dev/zero of=big bs=1M count=1'
    assert_cause_names 'kernel sent it.*ulimit -f' 'Look for `ulimit -f`'
    run_job 'ulimit -v 100000; python3 -c "bytearray(150_000_000)"'
    assert_cause_names 'did not submit with that limit'
    BEFORE='ulimit -v 1000000' run_job 'python3 -c "bytearray(1_500_000_000)"'
    assert_cause_names 'before you submit'
}
