# shellcheck shell=bash disable=SC2154
# A host is a set of namespaces, held open by one sleeping process.

host_pid() { echo "$(<"$CLUSTER_DIR/hosts/$1/pid")"; }

# hold HOST UNSHARE-ARGUMENTS...: starts the process that holds a host's namespaces.
hold() {
    local host=$1
    shift
    mkdir -p "$CLUSTER_DIR/hosts/$host"
    (join_cgroup "$host" && exec unshare "$@") </dev/null >>"$CLUSTER_LOGS/boot.log" 2>&1 &
    echo $! >"$CLUSTER_DIR/hosts/$host/pid"
}

is_holding() {
    local pid
    pid=$(host_pid "$1")
    is_alive "$pid" || die "could not make the host $1."
    [[ $(<"/proc/$pid/comm") == sleep ]]
}

create_hosts() {
    local host has_plugin
    hold switch --net sleep infinity
    for host in "${HOSTS[@]}"; do
        has_plugin=true
        if is_one_of "$host" "${opt_without_plugin[@]}"; then has_plugin=false; fi
        hold "$host" --net --mount --uts --cgroup "$CLUSTER_SOURCE/cluster" _furnish "$host" "$has_plugin" \
            "$PROJECT" "$ENVS" "$opt_prefix" "${opt_plugin%/*}"
    done
    for host in switch "${HOSTS[@]}"; do within 30 is_holding "$host"; done
}

# furnish_host HOST HAS_PLUGIN FOLDER...: runs first in the new namespaces. Users can reach each FOLDER.
furnish_host() {
    local host=$1 has_plugin=$2 own=$CLUSTER_DIR/hosts/$1 hierarchies='' folder file fd
    local -A handles
    shift 2
    for folder; do
        if [[ -d $folder ]]; then exec {fd}<"$folder" && handles[$folder]=$fd; fi
    done
    is_cgroup_v2 || hierarchies=$(v1_hierarchies)
    echo "$host" >/proc/sys/kernel/hostname

    # From 23.11, Slurm finds the cgroup tree through process 1, and through the first mount that it sees.
    mount --bind "/proc/$$" /proc/1
    umount --lazy /sys
    mount -t sysfs sysfs /sys
    mount_host_cgroups "$hierarchies"
    mount -t bpf -o mode=700 bpf /sys/fs/bpf || echo "$host has no bpffs"
    mount -t tracefs tracefs /sys/kernel/tracing || echo "$host has no tracefs"
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs -o mode=1777 tmpfs /dev/shm

    mkdir -p "$own"/{srv,spool/slurmd,log/journal} /run/{munge,lock}
    mkdir -m 1777 "$own/tmp"
    touch /run/swhy-cluster-host
    mount --bind "$own/srv" /srv
    mount --bind "$own/spool" /var/spool
    mount --bind "$own/log" /var/log
    mount --bind "$CLUSTER_DIR/tmp" /tmp
    mount --bind "$CLUSTER_DIR/munge" /run/munge
    for file in passwd group hosts; do mount --bind "$CLUSTER_ETC/$file" "/etc/$file"; done
    tr -d - </proc/sys/kernel/random/uuid >"$own/machine-id"
    if [[ -e /etc/machine-id ]]; then mount --bind "$own/machine-id" /etc/machine-id; fi
    $has_plugin || mount --bind /dev/null "$CLUSTER_ETC/plugstack.conf"
    # For commands that lose SLURM_CONF, such as those under env -i.
    if [[ -d /etc/slurm ]]; then mount --rbind "$CLUSTER_ETC" /etc/slurm; fi

    # Deepest last, so that a folder does not cover one inside it.
    while read -r folder; do
        fd=${handles[$folder]}
        expose "$folder" "/proc/$$/fd/$fd"
        exec {fd}<&-
    done < <(printf '%s\n' "${!handles[@]}" | sort)
    cd /
    exec sleep infinity
}

others_may_enter() { [[ $(stat -Lc %A "$1") == *[xt] ]]; }

# expose FOLDER HANDLE: lets the test users reach FOLDER at its own path, which programs have compiled
# in, although it lies under a closed folder such as /root. Only this host's view changes.
expose() {
    local folder=$1 handle=$2 path='' part parts entry
    IFS=/ read -ra parts <<<"${folder#/}"
    for part in "${parts[@]}"; do
        path+=/$part
        [[ -d $path ]] || break
        others_may_enter "$path" || mount -t tmpfs -o mode=755 tmpfs "$path"
    done
    [[ $folder -ef $handle ]] && return
    mkdir -p "$folder"
    if others_may_enter "$handle"; then
        mount --no-canonicalize --bind "$handle" "$folder"
        return
    fi
    for entry in "$handle"/*; do
        if [[ -d $entry ]]; then mount --no-canonicalize --bind -o X-mount.mkdir "$entry" "$folder/${entry##*/}"; fi
    done
}

# enter HOST GROUP USER COMMAND...: becomes COMMAND, on HOST, with a clean environment.
enter() {
    local host=$1 group=$2 user=$3 home=$CLUSTER_DIR/home/$3 folder pid variables become=()
    shift 3
    folder=$home
    if [[ $PWD == "$CLUSTER_DIR"/* ]]; then folder=$PWD; fi
    read -r pid <"$CLUSTER_DIR/hosts/$host/pid"
    mapfile -t variables <"$CLUSTER_ETC/environment"
    [[ $user == root ]] || become=(setpriv --reuid "$user" --regid "$user" --init-groups)
    join_cgroup "$host/$group"
    umask 022
    # A shell's background commands ignore SIGINT, and jobs would inherit that from slurmd.
    exec nsenter --target "$pid" --net --mount --uts --cgroup "${become[@]}" \
        env --ignore-environment --default-signal --chdir "$folder" "${variables[@]}" \
        HOME="$home" USER="$user" LOGNAME="$user" TERM="${TERM:-dumb}" "$@"
}

on_host() { (enter "$1" user.slice root "${@:2}"); }
