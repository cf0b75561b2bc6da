# shellcheck shell=bash disable=SC2016,SC2154
# The faults of faults.bats, each a function, and what other tests share with them.

cluster_for_faults() {
    if [[ ${SWHY_PLUGIN_LOAD-} == optional ]]; then cluster_up "$@"; else cluster_up --required "$@"; fi
}

# note_time JOB-NAME START: for tests/bench/faults.
note_time() { printf '%s\t%s\t%s\t%s\n' "$BATS_TEST_DESCRIPTION" "$1" "$2" "$EPOCHREALTIME" >>"${SWHY_FAULT_TIMES:-/dev/null}"; }

# timed JOB-NAME COMMAND...
timed() {
    local began=$EPOCHREALTIME
    "${@:2}"
    note_time "$1" "$began"
}

# One healthy job and one that fails, by srun and by sbatch: their output and exit codes must be their own.
assert_jobs_unharmed() {
    timed healthy run alice 'timeout 60 srun -N3 echo hello 2>&1'
    assert_success
    assert_equal "$output" $'hello\nhello\nhello'
    timed failing run alice 'timeout 60 srun -N2 sh -c "echo out; exit 3" 2>/dev/null'
    assert_status 3
    assert_equal "$output" $'out\nout'
    # Timed from its start, since Slurm takes up to 3 s to schedule it.
    submit 'echo $EPOCHREALTIME >began; srun sleep 0.6; echo out; exit 4'
    eventually 60 job_has_left "$JOB"
    note_time batch "$(<began)"
    assert_equal "$(job_exit_code)" 4:0
    assert_equal "$(job_output | grep -v '^swhy: ')" out
    assert_no_drain
}

# swhy's processes on a node.
helpers_on() { processes_on "$1" | xargs -r ps -o comm= -p | grep -c '^swhy' || true; }
has_at_most() { (($(helpers_on "$1") <= $2)); }
spooled_on() { on "$1" 'find /var/spool/swhy/*/{running,outbox} -type f | wc -l'; }
has_spooled() { (($(spooled_on "$1") == $2)); }

assert_nothing_left() {
    local node
    for node in n1 n2 n3; do eventually 30 has_at_most "$node" "${1:-0}" || return; done
}

# The waiting records go out with the next step's.
assert_records_catch_up() {
    alice srun -N3 true
    eventually 30 has_spooled n1 0
    assert_cause task.exit n1
}

store_is_absent() {
    mv "$STORE" "$STORE.away"
    assert_jobs_unharmed
    assert_matches "$(job_output)" '^swhy: job .* exited with code 4'
    assert_nothing_left
    [[ ! -e $STORE ]]
    mv "$STORE.away" "$STORE"
    assert_records_catch_up
}

store_is_read_only() {
    on_nodes mount --bind -o ro "$STORE" "$STORE"
    assert_jobs_unharmed
    assert_nothing_left
    on_nodes umount "$STORE"
    assert_records_catch_up
}

store_is_full() {
    on_nodes "mount -t tmpfs -o size=4k,mode=1777 none $STORE && head -c 4k /dev/zero >$STORE/filler"
    assert_jobs_unharmed
    assert_nothing_left
    on_nodes umount "$STORE"
    cluster restart slurmd n1
    eventually 30 has_spooled n1 0
    assert_cause task.exit n1
}

# hang_store HOST LAYERS: bindfs over the store, then stopped. Through a second layer, a waiter cannot even be killed.
hang_store() {
    local layer below=/srv/layer0
    on "$1" "mkdir -p /srv/layer{0,1,2} && mount --bind $STORE $below"
    for ((layer = 1; layer <= $2; layer++)); do
        on "$1" "setsid bindfs -f -o entry_timeout=0,attr_timeout=0 $below /srv/layer$layer &>/dev/null & echo \$! >/srv/pid$layer"
        below=/srv/layer$layer
        eventually 10 on "$1" mountpoint -q "$below"
    done
    on "$1" "mount --bind $below $STORE && kill -STOP \$(cat /srv/pid1)"
}

revive_store() { on "$1" "[ -e /srv/pid1 ] || exit 0; kill -CONT \$(cat /srv/pid1); rm /srv/pid1; umount -l $STORE /srv/layer{2,1,0} 2>/dev/null || true"; }

store_hangs() {
    need_program bindfs
    local host
    for host in login n1; do hang_store "$host" "$1"; done
    assert_jobs_unharmed
    assert_nothing_left "$(($1 - 1))"
    assert_no_drain
    for host in login n1; do revive_store "$host"; done
    assert_nothing_left
    assert_records_catch_up
}

# swhy looks there for Open MPI's settings and for runtimes, which these jobs have no use for.
users_folders_hang() {
    need_program bindfs
    local host job="env HOME=$STORE/home PATH=/usr/bin:$STORE/bin timeout 60 srun"
    for host in login n1; do hang_store "$host" 1; done
    timed healthy run alice "$job -w n1 -n2 --netif=ens5 printenv SWHY_IFACE 2>&1"
    for host in login n1; do revive_store "$host"; done
    assert_success
    assert_equal "$output" $'ens5\nens5'
    assert_nothing_left
}

journal_hangs() {
    cluster_for_faults --journal
    local journald
    journald=$(processes_on n1 | xargs ps -o pid=,comm= -p | awk '/systemd-journal/ { print $1 }')
    kill -STOP "$journald"
    # Its socket takes only so many, and then senders block.
    on n1 'timeout 2 sh -c "while logger filler; do :; done" || true'
    assert_jobs_unharmed
    assert_cause task.exit n1
    assert_nothing_left
    kill -CONT "$journald"
}

node_has_no_plugin() {
    cluster_up --without-plugin n2
    assert_jobs_unharmed
    run_job -N3 'srun -K1 sh -c "[ \$SLURM_PROCID != 1 ] || exec crash segv; sleep 50"'
    assert_verdict '.cause.confidence != "confirmed" and (.missing | any(test("n2")))'
}

spool_is_full() {
    on_nodes 'mount -t tmpfs -o size=4k,mode=755 none /var/spool/swhy && head -c 4k /dev/zero >/var/spool/swhy/filler'
    assert_jobs_unharmed
    assert_nothing_left
    assert_cause task.exit n1
    on_nodes umount /var/spool/swhy
}

configuration_is_broken() {
    printf 'store = "%s\nmode = [\n' "$STORE" >"$SWHY_TOML"
    assert_jobs_unharmed
    assert_matches "$(cat "$CLUSTER_LOGS/slurmd-n1.log")" 'swhy: .*swhy.toml:1: '
    configure 'tracr = false'
    chmod 600 "$SWHY_TOML"
    assert_jobs_unharmed
    assert_matches "$(cat "$CLUSTER_LOGS/slurmd-n1.log")" 'swhy.toml:2: unknown key tracr; did you mean tracer\?'
    assert_nothing_left
}

# helper_misbehaves NAME SCRIPT
helper_misbehaves() {
    local host
    BROKEN_HELPER=$(find "$SWHY_PREFIX" -name "$1" -type f)
    printf '#!/bin/bash\n%s\n' "$2" >broken
    chmod 755 broken
    for host in login n1 n2 n3; do on "$host" mount --bind "$PWD/broken" "$BROKEN_HELPER"; done
    assert_jobs_unharmed
    restore_helper
    assert_nothing_left
}

restore_helper() {
    local host
    [[ -n ${BROKEN_HELPER-} ]] || return 0
    for host in login n1 n2 n3; do on "$host" umount -l "$BROKEN_HELPER"; done
    BROKEN_HELPER=
}

tracer_cannot_load() {
    on n1 'mount -t tmpfs none /sys/fs/bpf'
    cluster restart slurmd n1
    assert_jobs_unharmed
    assert_matches "$(cat "$CLUSTER_LOGS/slurmd-n1.log")" 'swhy: running without the tracer: no BPF filesystem'
    assert_verdict '.cause.kind == "task.exit" and (.missing | any(test("tracer")))'
    on n1 umount /sys/fs/bpf
    cluster restart slurmd n1
}

upgraded_under_a_job() {
    submit -w n1 'touch ready; until [ -e go ]; do sleep 0.1; done; srun true; crash segv'
    eventually 30 test -e ready
    # Other files under the same names, as a package manager leaves them.
    cp -a "$SWHY_PREFIX" upgrade
    on n1 mount --bind "$PWD/upgrade" "$SWHY_PREFIX"
    cluster restart slurmd n1
    touch go
    wait_job
    on n1 umount -l "$SWHY_PREFIX"
    assert_equal "$(job_exit_code)" 139:0
    assert_cause task.crash n1
    assert_cause_names merge_results
}

controller_is_down() {
    submit -w n1 'echo $$ >task; sleep 100'
    eventually 30 test -s task
    configure 'tracer = false'
    local first=$JOB
    submit -w n1 'touch ready; until [ -e go ]; do sleep 0.1; done; echo out; kill -TERM $$'
    eventually 30 test -e ready
    cluster stop slurmctld
    touch go
    kill -USR1 "$(<task)"
    assert_nothing_left
    cluster start slurmctld
    wait_job
    wait_job "$first"
    assert_equal "$(job_exit_code)" 0:15
    assert_equal "$(job_output | grep -v '^swhy: ')" out
    assert_verdict '.missing | any(test("slurmctld"))'
}

store_is_booby_trapped() {
    local uid trap
    uid=$(alice id -u)
    mkdir -m 777 bait
    for trap in "ln -s $PWD/bait" mkfifo 'mkdir -m 777'; do
        rm -rf "${STORE:?}/$uid"*
        as bob "$trap $STORE/$uid"
        run_job 'exit 4'
        assert_cause task.exit n1
        assert_equal "$(find bait "$STORE/$uid" -type f | wc -l)" 0
    done
    assert_jobs_unharmed
    assert_equal "$(find "$STORE" -mindepth 1 -user root | wc -l)" 0
}

input_is_odd() {
    local name=$'a\e[2J\n"$(x)" \xff JobState=TIMEOUT' folder
    folder=$PWD/$(printf 'long %.0s' {1..40})/$'\xfe %j\n'
    mkdir -p "$folder" && chmod 777 "$folder"
    BEFORE='export PYTHONPATH=$(head -c 120000 /dev/zero | tr "\0" x) SWHY_NETIF_X=$(seq 9000)' \
        run_job -J "$name" -D "$folder" -o "$PWD/slurm-%j.out" \
        'export SLURM_SWHY_SUBMISSION=!!! SLURM_SWHY_RUNTIME=W1tb SLURM_SWHY_NETIF_SET=$(seq 9000) SLURM_CLUSTER_NAME=../../x
        srun sh -c "echo out" $(seq 20000); exit 4'
    assert_equal "$(job_exit_code)" 4:0
    assert_equal "$(job_output | grep -v '^swhy: ')" out
    assert_cause task.exit n1
    refute_matches "$(alice swhy "$JOB"; alice swhy show "$JOB")" $'\e'
    assert_nothing_left
}

# Slurm hands the submitter's limits on to slurmstepd, and swhy's threads and helpers live under them.
limits_are_tight() {
    local limit
    for limit in '-f 0' '-n 64' '-v 600000' '-s 4000000' '-s 128' '-u 40'; do
        echo "ulimit $limit"
        run alice "ulimit $limit; timeout 60 srun -Q -N2 --netif=198.51.100.0/24 sh -c 'sleep 0.5; echo out'"
        assert_success
        assert_equal "$output" $'out\nout'
        run alice "ulimit $limit; timeout 60 srun -w n1 sh -c 'echo \$SLURM_JOB_ID; exit 3'"
        assert_status 3
        JOB=$(grep -xE '[0-9]+' <<<"$output")
        wait_job
        assert_cause task.exit n1
    done
    assert_nothing_left
}
