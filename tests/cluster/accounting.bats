#!/usr/bin/env bats
# Causes that need another kind of Slurm: one with accounting, and one that polls for memory.

load helpers

setup_file() {
    cluster_up --accounting --cgroup-conf ConstrainRAMSpace=no --slurm-conf JobAcctGatherType=jobacct_gather/linux \
        --slurm-conf JobAcctGatherParams=OverMemoryKill --slurm-conf JobAcctGatherFrequency=1
}

@test "accounting names who cancelled" {
    local user
    for user in alice root; do
        submit 'srun sleep 100'
        wait_running
        sleep 1
        as "$user" scancel "$JOB"
        wait_job
        assert_cause cancel.requested
        eventually 30 assert_verdict ".cause.summary == \"cancelled by $user\""
    done
}

@test "Slurm's polled kill is not taken for a cancellation or for the kernel's" {
    run_job --mem=50M 'srun hog 200 60'
    assert_cause oom.polled n1
}
