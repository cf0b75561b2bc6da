# shellcheck shell=bash disable=SC2154
# The guest's own kernel serves the store and the homes over the fabric. It squashes root, and keeps quotas.
# Each host has a network namespace, and so it is a client with caches of its own.

EXPORT=/srv/export
SERVER=198.51.100.20

make_export() {
    truncate --size 256M "$EXPORT.disk"
    mkfs.ext4 -q -O quota "$EXPORT.disk"
    mount --mkdir -o loop,usrquota "$EXPORT.disk" "$EXPORT"
    cp -a "$STORE" "$CLUSTER_DIR/home" "$EXPORT"
}

join_fabric() {
    local switch
    switch=$(<"$CLUSTER_DIR/hosts/switch/pid")
    ip link add server up type veth peer name f-server netns "$switch"
    nsenter --target "$switch" --net ip link set f-server up master fabric
    ip address add "$SERVER/24" dev server
    ip link set lo up
}

# Not as our child, or bats would wait for it.
start_daemon() { systemd-run --quiet -p DefaultDependencies=no -p Type=forking "$@"; }

start_nfs_server() {
    modprobe --dirname "$CACHE/kernel" --all nfsd nfsv3 nfsv4 loop quota_v2
    make_export
    join_fabric
    mount -t nfsd nfsd /proc/fs/nfsd
    mkdir -p /var/lib/nfs/v4recovery /run/rpcbind
    touch /etc/exports /var/lib/nfs/{etab,rmtab}
    start_daemon rpcbind
    exportfs -o rw,root_squash,no_subtree_check,fsid=0 "198.51.100.0/24:$EXPORT"
    start_daemon rpc.mountd
    rpc.nfsd --grace-time 10 4
}

# With the kernel's defaults: hard, and caching what it has looked up for as long as a minute.
mount_nfs() {
    local host folder top=$EXPORT
    [[ $1 == 3 ]] || top=''
    for host in "${HOSTS[@]}"; do
        for folder in store home; do
            on "$host" mount -t nfs -o "vers=$1,nolock" "$SERVER:$top/$folder" "$CLUSTER_DIR/$folder"
        done
    done
}

# While the fabric stands, or the last process of each host would wait for the server for ever.
unmount_nfs() {
    local host
    for host in "${HOSTS[@]}"; do on "$host" umount --lazy --all --types nfs,nfs4; done
}

silence_server() { nft 'add table inet silence; add chain inet silence in { type filter hook input priority 0; policy drop; }'; }
revive_server() { nft 'add table inet silence; delete table inet silence'; }

# set_quota USER KIB [FILES]: 0 lifts it.
set_quota() { setquota --user "$(as "$1" id -u)" 0 "$2" 0 "${3:-0}" "$EXPORT"; }
