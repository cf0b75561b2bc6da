#!/usr/bin/env bats
# What swhy asks of the controller, and what it leaves behind. SWHY_SOAK_STEPS=5000 makes the last a soak test.
# shellcheck disable=SC2016

load helpers
load faults

# How often slurmctld has been asked about one job. swhy's `scontrol show job` is the only such question here.
job_queries() { on login sdiag | grep -oP 'REQUEST_JOB_INFO_SINGLE .*count:\K\d+' || echo 0; }

# Every kind of RPC with its count, but for sdiag's own and those by which Slurm itself starts and ends work.
other_rpcs() {
    on login sdiag | sed -nE '/by message type/,/by user/s/^\s*(\w+) .*count:([0-9]+).*/\1 \2/p' |
        grep -vE 'STATS_INFO|REGISTRATION|ALLOC|SUBMIT|JOB_READY|STEP_CREATE|COMPLETE' | sort
}

@test "a healthy step and a plain failure add no RPC" {
    local before
    before=$(other_rpcs)
    alice 'srun -N3 true; srun -N3 false; srun crash segv; sbatch --wrap "srun true; touch end"'
    alice 'sbatch --wrap "trap \"touch failed\" EXIT; srun sh -c \"sleep 5; exit 1\""'
    eventually 30 test -e failed
    eventually 30 test -e end
    assert_nothing_left
    assert_equal "$(other_rpcs)" "$before"
    # One question is enough to show.
    alice scontrol show config >/dev/null
    [[ $(other_rpcs) != "$before" ]]
}

@test "a cancelled step asks once, however many nodes it has" {
    local before
    alice 'srun -N3 sh -c "echo \$SLURM_JOB_ID >id; exec sleep 100"' 3>&- &
    eventually 30 test -s id
    sleep 1
    before=$(job_queries)
    alice scancel -u alice
    wait $! || true
    assert_nothing_left
    assert_equal "$(job_queries)" $((before + 1))
}

@test "an array that is cancelled at once asks once for each node" {
    local before after
    submit --array=1-30 --mem=20M 'touch up.$SLURM_ARRAY_TASK_ID; exec sleep 100'
    eventually 60 bash -c '(($(ls up.* 2>/dev/null | wc -l) >= 24))'
    before=$(job_queries)
    alice scancel -u alice
    eventually 60 queue_is_empty
    after=$(job_queries)
    ((after - before <= 3))
    assert_cause cancel.requested
}

tracer_entries() {
    on "$1" 'for map in /sys/fs/bpf/swhy-*/{steps,processes,events,programs,endpoints}; do bpftool -j map dump pinned "$map"; done' | jq -s 'map(length) | add'
}
slurmd_descriptors() { on "$1" 'ls /proc/$(cat /run/slurmd*.pid)/fd | wc -l'; }
is_clean() { (($(tracer_entries "$1") == 0 && $(spooled_on "$1") == 0)); }

@test "many steps leave no process, descriptor, spool file or tracer entry" {
    need_program bpftool
    local node before
    before=$(slurmd_descriptors n1)
    submit -N3 'for step in $(seq '"${SWHY_SOAK_STEPS:-40}"'); do
        case $((step % 10)) in
        0) srun sh -c "crash segv; exit 1" ;;
        5) srun bash -c "echo >/dev/tcp/127.0.0.1/9; true" ;;
        *) srun true ;;
        esac
    done; sleep 1; touch end; sleep 2'
    eventually $((60 + ${SWHY_SOAK_STEPS:-40})) test -e end
    (($(tracer_entries n1) > 0))
    wait_job
    assert_nothing_left
    for node in n1 n2 n3; do eventually 10 is_clean "$node"; done
    (($(slurmd_descriptors n1) <= before))
}
