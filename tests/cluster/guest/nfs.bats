#!/usr/bin/env bats
# The store and the homes on NFS, of the version in SWHY_NFS_VERSION. Only for the guest of scripts/test-cgroup-v2.
# shellcheck disable=SC2016

load ../helpers
load ../faults
load nfs

setup_file() {
    [[ -n ${SWHY_IN_GUEST-} ]] || fail "This starts an NFS server. Run: scripts/test-cgroup-v2 nfs3 nfs4"
    # First, since a new /etc/passwd would undo the hosts' mounts on it.
    useradd --system _rpc
    cluster_up --required
    start_nfs_server
    mount_nfs "${SWHY_NFS_VERSION:-4}"
}

teardown_file() {
    unmount_nfs
    cluster_down
}

teardown() {
    revive_server
    set_quota alice 0
    end_test
}

# ask_before_and_after [SBATCH-OPTION]... SCRIPT: the first question makes the submit host remember what is absent.
ask_before_and_after() {
    submit --hold -D "$CLUSTER_DIR/home/${JOB_USER:-alice}" "$@"
    assert_verdict '.state == "PENDING"'
    on login scontrol release "$JOB"
    wait_job
}

assert_crash_is_known() {
    assert_verdict '.cause.kind == "task.crash" and .cause.confidence == "confirmed" and .missing == []'
}

@test "a user's first job, asked about while it waited, has its records as soon as it ends" {
    ask_before_and_after 'crash segv'
    assert_crash_is_known
}

@test "so has a later job" {
    ask_before_and_after 'crash segv'
    assert_crash_is_known
}

@test "so has a job whose records go to its owner's home" {
    : >"$SWHY_TOML"
    JOB_USER=bob ask_before_and_after 'crash segv'
    JOB_USER=bob assert_crash_is_known
}

@test "a log that was looked for too early is read" {
    submit --hold -D "$CLUSTER_DIR/home/alice" 'echo "error: the mesh is not closed"; exit 3'
    run alice "cat ~/slurm-$JOB.out"
    assert_failure
    on login scontrol release "$JOB"
    wait_job
    assert_cause_names 'the mesh is not closed'
}

@test "srun, which looks for warnings before there is a record, still ends with the cause" {
    run alice 'srun -w n2 sh -c "sleep 3; exec crash segv" 2>&1'
    assert_output '^swhy: .*SIGSEGV'
}

@test "a script's closing lines tell of another node's task" {
    run_job -N3 'srun -K1 sh -c "sleep 3; [ \$SLURM_PROCID != 2 ] || exec crash segv; sleep 50"'
    assert_matches "$(job_output)" '^swhy: .*SIGSEGV.* n3'
}

# overrun_quota KIB COMMAND-PREFIX: the job's folder is $RUN on the server.
overrun_quota() {
    local folder=home/alice/run$1$2
    RUN=$EXPORT/$folder
    mkdir -m 777 "$RUN"
    set_quota alice "$1"
    run_job -D "$CLUSTER_DIR/$folder" "$2 dd if=/dev/zero of=results bs=1M count=4 conv=fsync"
    set_quota alice 0
    # The store shares the quota, so the records have waited.
    alice srun -w n1 true
    eventually 30 has_spooled n1 0
    assert_equal "$(find "$RUN" -type f -printf '%f\n' | sort | xargs)" "results slurm-$JOB.out"
    assert_cause storage.full
    assert_cause_names 'quota is used up' "$folder had no quota left"
}

@test "a quota that a job uses up is found" {
    overrun_quota 2048 ''
}

@test "so is one that left the log no room for the error" {
    local launcher
    for launcher in '' srun; do
        overrun_quota 1 "$launcher"
        assert_equal "$(<"$RUN/slurm-$JOB.out")" ''
    done
}

@test "so is a quota on files, which keeps the log from being made" {
    set_quota alice 0 1
    run_job -D "$CLUSTER_DIR/home/alice" true
    set_quota alice 0
    alice srun -w n1 true
    eventually 30 has_spooled n1 0
    assert_cause storage.output
    assert_cause_names 'alice has no quota left'
}

@test "root, whom the server squashes, reads and prunes every user's records" {
    run_job -D "$CLUSTER_DIR/home/alice" 'crash segv'
    JOB_USER=root assert_crash_is_known
    run on login swhy doctor
    assert_output "ok .*$STORE"
    find "$EXPORT/store" -mindepth 2 -exec touch -h -d '100 days ago' {} +
    on n3 swhy prune
    assert_equal "$(find "$EXPORT/store" -type f)" ''
}

@test "the server stops answering" {
    silence_server
    assert_jobs_unharmed
    assert_nothing_left 1
    revive_server
    eventually 60 alice "ls $STORE"
    assert_nothing_left
    assert_records_catch_up
}
