# shellcheck shell=bash disable=SC2034
# Names and paths that the cluster's scripts and the tests share.

CLUSTER_SOURCE=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/..")
PROJECT=$(readlink -f "$CLUSTER_SOURCE/../..")
CACHE=${SWHY_TEST_CACHE:-/var/cache/swhy-test}
ENVS=${ENVS:-$CACHE/envs}

# On a disk, not in /run or /tmp: a job's page cache must be reclaimable. Every host sees it at this path.
CLUSTER_NAME=${SWHY_CLUSTER_NAME:-swhy-cluster}
CLUSTER_DIR=/var/lib/$CLUSTER_NAME
CLUSTER_ETC=$CLUSTER_DIR/etc
CLUSTER_LOGS=$CLUSTER_DIR/log
STORE=$CLUSTER_DIR/store

NODES=(n1 n2 n3)
HOSTS=(login "${NODES[@]}")
USERS=(alice bob carol) # carol is in the group "support"
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

is_one_of() {
    local wanted=$1 each
    shift
    for each; do [[ $each == "$wanted" ]] && return; done
    return 1
}

# A zombie has ended, although kill -0 still finds it.
is_alive() {
    local stat
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null && [[ ${stat##*) } != Z* ]]
}

has_ended() { ! is_alive "$1"; }

# within SECONDS COMMAND...: polls until COMMAND succeeds. SWHY_TEST_PATIENCE stretches it on slow machines.
within() {
    local patience=${SWHY_TEST_PATIENCE:-1}
    local deadline=$((SECONDS + $1 * patience))
    shift
    until "$@"; do
        ((SECONDS <= deadline)) || return 1
        sleep "$((patience / 10)).$((patience % 10))"
    done
}

# On cgroup v2, slurmstepd 22.05 moves itself to the root cgroup, which a host's namespace does not allow.
without_cgroup_noise() {
    if [[ ! -e /sys/fs/cgroup/cgroup.controllers ]]; then
        cat
        return
    fi
    sed -E '/ error: (common_file_write_uint32s: write pid|Unable to move pid [0-9]+ to init root|error unlocking cgroup)/d'
}
