# shellcheck shell=bash
# The cluster's cgroups. They nest under the caller's, so its limits still hold, and teardown ends
# exactly the processes in them. $CLUSTER_DIR/cgroups lists the cluster's folder in each hierarchy.

# The groups of each host, named as systemd would. A host's root stays empty, which v2 demands.
HOST_GROUPS=(init.scope user.slice system.slice system.slice/slurmd.service system.slice/other.service)

is_cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# Prints "CONTROLLERS PATH" for each v1 hierarchy that this process is in and that is mounted.
v1_hierarchies() {
    local id controllers path
    while IFS=: read -r id controllers path; do
        if ((id > 0)) && [[ -d /sys/fs/cgroup/${controllers#name=} ]]; then echo "$controllers $path"; fi
    done </proc/self/cgroup
}

make_cgroup() {
    mkdir "$1"
    # A new v1 cpuset has no CPUs, and takes no process until it has.
    if [[ -e $1/cpuset.cpus && -e $1/tasks ]]; then
        echo "$(<"$1/../cpuset.cpus")" >"$1/cpuset.cpus"
        echo "$(<"$1/../cpuset.mems")" >"$1/cpuset.mems"
    fi
}

enable_controllers() {
    local controller
    for controller in cpu cpuset io memory pids; do
        if [[ " $(<"$1/cgroup.controllers") " == *" $controller "* ]]; then
            echo "+$controller" >"$1/cgroup.subtree_control"
        fi
    done
}

move_processes() {
    local pid
    for pid in $(<"$1/cgroup.procs"); do { echo "$pid" >"$2/cgroup.procs"; } 2>/dev/null || true; done
    [[ -z $(<"$1/cgroup.procs") ]]
}

# v2 hands controllers down only from a cgroup without processes, so ours wait in a child meanwhile.
prepare_v2_parent() {
    local parent=$1
    if [[ -e $parent/cgroup.type ]]; then
        echo "$parent" >"$CLUSTER_DIR/vacated"
        mkdir -p "$parent/$CLUSTER_NAME-callers"
        within 5 move_processes "$parent" "$parent/$CLUSTER_NAME-callers"
    fi
    enable_controllers "$parent"
    grep -qw memory "$parent/cgroup.subtree_control" || die "the cgroup $parent has no memory controller."
}

restore_v2_parent() {
    local parent controller
    parent=$(<"$CLUSTER_DIR/vacated")
    [[ -d $parent/$CLUSTER_NAME-callers ]] || return 0
    for controller in $(<"$parent/cgroup.subtree_control"); do echo "-$controller" >"$parent/cgroup.subtree_control"; done
    within 5 move_processes "$parent/$CLUSTER_NAME-callers" "$parent"
    rmdir "$parent/$CLUSTER_NAME-callers"
}

create_cgroups() {
    local parents=() parent controllers path host
    if is_cgroup_v2; then
        parents=("/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)")
        prepare_v2_parent "${parents[0]}"
    else
        while read -r controllers path; do
            parent=/sys/fs/cgroup/${controllers#name=}
            # A container may have its own part of the hierarchy mounted as the whole.
            if [[ -d $parent$path ]]; then parents+=("$parent$path"); else parents+=("$parent"); fi
        done < <(v1_hierarchies)
    fi
    for parent in "${parents[@]}"; do
        path=${parent%/}/$CLUSTER_NAME-$$
        echo "$path" >>"$CLUSTER_DIR/cgroups"
        make_cgroup "$path" || die "cannot make cgroups. In a container, the cluster needs --privileged."
        if is_cgroup_v2; then enable_controllers "$path"; fi
        if [[ -e $path/cpuset.cpus && -e $path/tasks ]]; then echo 1 >"$path/cgroup.clone_children"; fi
        for host in switch "${HOSTS[@]}"; do
            mkdir "$path/$host" "${HOST_GROUPS[@]/#/$path/$host/}"
        done
    done
}

# join_cgroup HOST[/GROUP]: moves this process there.
join_cgroup() {
    local path file=tasks # on v1, moving one thread spares a machine-wide lock
    if is_cgroup_v2; then file=cgroup.procs; fi
    while read -r path; do echo 0 >"$path/$1/$file"; done <"$CLUSTER_DIR/cgroups"
}

# mount_host_cgroups V1_HIERARCHIES: inside a host, shows its part of the tree as the whole.
mount_host_cgroups() {
    local controllers folder each
    if [[ -z $1 ]]; then
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        echo 0 >/sys/fs/cgroup/init.scope/cgroup.procs
        within 5 enable_controllers /sys/fs/cgroup
        enable_controllers /sys/fs/cgroup/system.slice
        return
    fi
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r controllers _; do
        folder=/sys/fs/cgroup/${controllers#name=}
        mount -t cgroup -o "X-mount.mkdir,${controllers/#name=/none,name=}" cgroup "$folder"
        if [[ $controllers == *,* ]]; then
            for each in ${controllers//,/ }; do ln -s "$controllers" "/sys/fs/cgroup/$each"; done
        fi
    done <<<"$1"
}

# Succeeds once no process and no cgroup of the cluster is left.
clear_cgroups() {
    local paths=() path file pids
    while read -r path; do [[ ! -d $path ]] || paths+=("$path"); done <"$CLUSTER_DIR/cgroups"
    ((${#paths[@]})) || return 0
    mapfile -t pids < <(find "${paths[@]}" -name cgroup.procs -exec cat {} + 2>/dev/null | sort -u)
    ((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null
    # On v1, a suspended job dies only when thawed.
    while read -r file; do echo THAWED >"$file"; done < <(find "${paths[@]}" -name freezer.state) 2>/dev/null
    find "${paths[@]}" -depth -type d -delete 2>/dev/null
}

remove_cgroups() {
    if [[ -e $CLUSTER_DIR/cgroups ]]; then within 30 clear_cgroups || return 1; fi
    if [[ -e $CLUSTER_DIR/vacated ]]; then restore_v2_parent; fi
}
