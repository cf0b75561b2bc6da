#!/usr/bin/env bats
# No fault in swhy, its configuration or its store harms a job. SWHY_PLUGIN_LOAD=optional tries that in place of required.
# shellcheck disable=SC2016

load helpers
load faults

setup_file() { cluster_for_faults; }

teardown() {
    local host
    if owns_cluster; then for host in login n1; do revive_store "$host"; done; fi
    restore_helper
    end_test
}

@test "nothing is wrong, and there is no journal" { assert_jobs_unharmed; }
@test "the store is absent" { store_is_absent; }
@test "the store is read-only" { store_is_read_only; }
@test "the store is full" { store_is_full; }
@test "the store hangs" { store_hangs 1; }
@test "the store hangs beyond killing" { store_hangs 2; }
@test "the store holds links, pipes and other users' folders" { store_is_booby_trapped; }
@test "a home folder and a folder on PATH hang" { users_folders_hang; }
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
@test "the submitter has tight resource limits" { limits_are_tight; }

# These boot a cluster of their own, so they come last.
@test "the journal hangs" { journal_hangs; }
@test "a node has no plugin, under optional" { node_has_no_plugin; }
