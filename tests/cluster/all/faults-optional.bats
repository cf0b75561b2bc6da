#!/usr/bin/env bats
# No fault in swhy, its configuration or its store harms a job, with the plugin optional.
# shellcheck disable=SC2016

load ../helpers
load ../faults

setup_file() { cluster_up; }

@test "the store is absent" { store_is_absent; }
@test "the store is read-only" { store_is_read_only; }
@test "the store is full" { store_is_full; }
@test "the store hangs" { store_hangs 1; }
@test "the store hangs beyond killing" { store_hangs 2; }
@test "the store holds links, pipes and other users' folders" { store_is_booby_trapped; }
@test "the spool is full" { spool_is_full; }
@test "the configuration is malformed or unreadable" { configuration_is_broken; }
@test "the watcher crashes" { helper_misbehaves swhy-step 'kill -SEGV $$'; }
@test "the watcher hangs" { helper_misbehaves swhy-step 'exec sleep 6'; }
@test "the inspector crashes" { helper_misbehaves swhy-inspect 'kill -SEGV $$'; }
@test "the inspector hangs" { helper_misbehaves swhy-inspect 'exec sleep 6'; }
@test "the tracer cannot load" { tracer_cannot_load; }
@test "slurmd restarts with new files under a running job" { upgraded_under_a_job; }
@test "slurmctld is down when jobs end" { controller_is_down; }
@test "names, paths and variables are huge or odd" { input_is_odd; }

@test "a node has no plugin" {
    cluster_up --without-plugin n2
    assert_jobs_unharmed
    run_job -N3 'srun -K1 sh -c "[ \$SLURM_PROCID != 1 ] || exec crash segv; sleep 50"'
    assert_verdict '.cause.confidence != "confirmed" and (.missing | any(test("n2")))'
}
