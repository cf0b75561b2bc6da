# shellcheck shell=bash disable=SC2154
# The keeper is the one process that holds the lock. It boots the cluster, and removes it when told to
# or when the owner ends. It has a session of its own, so it outlives a caller that is killed.

LOCK=/run/$CLUSTER_NAME.lock

# keep STARTER OPTION...: prints "ready" once the cluster is up.
keep() {
    local starter=$1
    parse_up_options "${@:2}"
    close_descriptors
    cd /
    umask 022
    exec 9>"$LOCK"
    take_lock "$starter"
    remove_cluster || die "processes of an earlier cluster cannot be ended; see $CLUSTER_DIR/cgroups."

    trap finish EXIT
    trap exit TERM INT HUP PIPE
    mkdir -p "$CLUSTER_LOGS"
    echo $$ >"$CLUSTER_DIR/keeper"
    echo "$opt_owner" >"$CLUSTER_DIR/owner"
    # Not "boot || ...", which would turn set -e off inside it.
    set +e
    (set -e && boot) 9>&- >&2
    local status=$?
    if ((status != 0)); then
        tail -n 8 "$CLUSTER_LOGS"/*.log >&2
        exit 1
    fi
    touch "$CLUSTER_DIR/ready"
    echo ready || exit
    exec >>"$CLUSTER_LOGS/boot.log" 2>&1 8<> <(:)
    while is_alive "$opt_owner"; do read -rt 0.3 -u 8; done
}

take_lock() {
    flock --nonblock 9 && return
    echo "cluster: waiting for the cluster of process $(cat "$CLUSTER_DIR/owner" 2>/dev/null) to end" >&2
    until flock --wait 2 9; do
        is_alive "$1" || exit 1
    done
    is_alive "$1" || exit 1
}

boot() {
    create_cgroups
    create_files
    build_programs
    create_hosts
    create_network
    start_daemons
}

finish() {
    trap '' TERM INT HUP PIPE
    set +e
    rm -f "$CLUSTER_DIR/ready"
    if [[ -n $opt_keep_logs ]]; then mkdir -p "$opt_keep_logs" && cp "$CLUSTER_LOGS"/* "$opt_keep_logs"; fi
    remove_cluster
}

# Also clears up after a keeper that was itself killed.
remove_cluster() {
    remove_cgroups && rm -rf --one-file-system "$CLUSTER_DIR"
}

is_up() { [[ -e $CLUSTER_DIR/ready ]] && ! flock --nonblock "$LOCK" true; }

# The process that called this script, looking past sudo, which ends with it.
calling_process() {
    local pid=$PPID
    while [[ $(<"/proc/$pid/comm") == sudo ]]; do pid=$(awk '/^PPid:/ { print $2 }' "/proc/$pid/status"); done
    echo "$pid"
}

check_machine() {
    local program needed=(slurmd slurmctld sbatch munged ip ss nft unshare nsenter setpriv flock gcc)
    [[ ! -e /run/swhy-cluster-host ]] || die "this is a host of the test cluster; it cannot hold another."
    if $opt_accounting; then needed+=(slurmdbd mariadbd); fi
    if $opt_journal; then needed+=(/lib/systemd/systemd-journald); fi
    for program in "${needed[@]}"; do
        type -P "$program" >/dev/null || die "$program is not installed. Run scripts/install-deps --tests."
    done
}

# bring_up OWNER OPTION...
bring_up() {
    local owner=$1 scope=() answer=''
    shift
    check_machine
    if is_up && [[ $(<"$CLUSTER_DIR/owner") == "$owner" ]]; then die "your cluster is already up."; fi
    # On v2, systemd owns the tree, and gives every controller only to a delegated scope.
    if is_cgroup_v2 && [[ -d /run/systemd/system ]]; then scope=(systemd-run --quiet --scope --collect -p Delegate=yes); fi
    read -r answer < <(exec setsid "${scope[@]}" "$CLUSTER_SOURCE/cluster" _keep $$ --owner "$owner" "$@" </dev/null) || true
    [[ $answer == ready ]] || die "the cluster did not start."
}

# bring_down [OWNER]
bring_down() {
    local keeper
    [[ -d $CLUSTER_DIR ]] || return 0
    if [[ -n ${1-} && $(cat "$CLUSTER_DIR/owner" 2>/dev/null) != "$1" ]]; then return 0; fi
    exec 9>"$LOCK"
    if flock --nonblock 9; then
        remove_cluster
    elif keeper=$(cat "$CLUSTER_DIR/keeper" 2>/dev/null) && kill "$keeper" 2>/dev/null; then
        within 90 has_ended "$keeper" || die "the cluster did not stop."
    fi
    exec 9>&-
}
