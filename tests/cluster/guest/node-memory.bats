#!/usr/bin/env bats
# A node that runs out of memory itself. Only for the small guest of scripts/test-cgroup-v2.

load ../helpers

setup_file() {
    [[ -n ${SWHY_IN_GUEST-} ]] || fail "This exhausts the machine's memory. Run: scripts/test-cgroup-v2 node-memory"
    cluster_up --cgroup-conf ConstrainRAMSpace=no
}

@test "a kill by the node's own shortage is not blamed on the job's limit" {
    run_job -w n2 --mem=3000M 'hog 2500'
    assert_matches "$(job_output)" Killed
    assert_cause oom.node n2
    assert_cause_names hog
}

@test "the tracer works on this kernel too" {
    run_job 'crash segv || exit 1'
    assert_cause task.crash
    assert_cause_names merge_results
}
