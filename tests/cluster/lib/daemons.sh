# shellcheck shell=bash disable=SC2154
# Starting and stopping the cluster's daemons. Each has a pid file in its host's /run.

host_file() { echo "/proc/$(host_pid "$1")/root$2"; }

# launch HOST SERVICE COMMAND...: runs a daemon apart from the caller's terminal and descriptors.
launch() {
    local host=$1 group=system.slice/$2.service
    shift 2
    (cd / && close_descriptors && enter "$host" "$group" root "$@") </dev/null >>"$CLUSTER_LOGS/boot.log" 2>&1
}

close_descriptors() {
    local fd
    for fd in "/proc/$BASHPID"/fd/*; do
        fd=${fd##*/}
        if ((fd > 2 && fd != 255)); then exec {fd}>&-; fi
    done
}

start_munged() {
    launch login other munged --force --key-file "$CLUSTER_ETC/munge.key" --socket /run/munge/munge.socket.2 \
        --log-file "$CLUSTER_LOGS/munged.log" --pid-file /run/munged.pid --seed-file /run/munged.seed
}

listens() { [[ -n $(in_network_of "$1" ss -Hltn "sport = $2") ]]; }

# It checks no passwords, and listens only on the login host's own loopback.
start_mariadb() {
    local options=(--no-defaults --user=root --datadir="$CLUSTER_DIR/mariadb" --log-error="$CLUSTER_LOGS/mariadb.log"
        --innodb-log-file-size=16M --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync --debug-no-sync)
    # A folder is a database. If slurmdbd must make it, its second connection fails with MariaDB 11.8's client.
    mkdir -p "$CLUSTER_DIR"/mariadb/{slurm_acct_db,mysql}
    # slurmdbd reads associations through stored procedures, which live in the system's tables.
    {
        echo 'USE mysql;'
        find /usr/share/{mysql,mariadb} -maxdepth 1 -name '*_system_tables.sql' -exec cat {} \; -quit 2>/dev/null || true
    } | mariadbd "${options[@]}" --bootstrap || die "MariaDB could not make its system tables."
    launch login other setsid --fork mariadbd "${options[@]}" --skip-grant-tables --bind-address=127.0.0.1 \
        --socket=/run/mariadb.sock
    within 60 listens login 3306 || die "MariaDB did not start."
}

start_slurmdbd() {
    launch login other slurmdbd
    within 60 listens login 6819 || die "slurmdbd did not start."
}

start_slurmctld() {
    launch login other slurmctld
    within 30 listens login 6817 || die "slurmctld did not start."
}

# start_slurmd NODE [VARIABLE=VALUE]...
start_slurmd() {
    # With INVOCATION_ID, slurmd stays in its service's cgroup, as it does under systemd.
    launch "$1" slurmd env -u SWHY_CONF INVOCATION_ID=0 "${@:2}" slurmd || die "slurmd did not start on $1."
    within 30 listens "$1" 6818 || die "slurmd did not start on $1."
}

start_journald() {
    local socket
    socket=$(host_file "$1" /run/systemd/journal/socket)
    mkdir -p "${socket%/*}" "$(host_file "$1" /run/systemd/journald.conf.d)"
    rm -f "$socket"
    # The kernel's log and audit stream are this machine's, not the host's.
    printf '%s\n' '[Journal]' Storage=persistent ReadKMsg=no Audit= RateLimitBurst=0 \
        >"$(host_file "$1" /run/systemd/journald.conf.d/zz-cluster.conf)"
    touch "$(host_file "$1" /run/systemd/journal/flushed)"
    launch "$1" other setsid --fork sh -c 'echo $$ >/run/journald.pid; exec /lib/systemd/systemd-journald'
    within 30 test -S "$socket" || die "systemd-journald did not start on $1."
}

# stop_daemon NAME HOST: ends only the daemon, so that running steps outlive their slurmd.
stop_daemon() {
    local file pid
    file=$(host_file "$2" "/run/$1.pid")
    pid=$(cat "$file" 2>/dev/null) || return 0
    if [[ /proc/$pid/ns/uts -ef /proc/$(host_pid "$2")/ns/uts ]]; then
        kill "$pid"
        within 30 has_ended "$pid" || die "$1 did not stop on $2."
    fi
    rm -f "$file"
}

nodes_are_idle() { [[ $(on_host login sinfo -h -p main -o '%t %D' 2>/dev/null) == "idle ${#NODES[@]}" ]]; }

start_daemons() {
    local host starting=() pid
    start_munged
    if $opt_journal; then
        for host in "${HOSTS[@]}"; do start_journald "$host"; done
    fi
    if $opt_accounting; then
        start_mariadb
        start_slurmdbd
    fi
    start_slurmctld
    for host in "${NODES[@]}"; do
        start_slurmd "$host" &
        starting+=($!)
    done
    for pid in "${starting[@]}"; do wait "$pid"; done
    within 30 nodes_are_idle || die "the nodes did not come into service."
}
