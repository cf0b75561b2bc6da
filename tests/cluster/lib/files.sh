# shellcheck shell=bash disable=SC2154
# What the hosts share: accounts, configuration and the test programs.

create_files() {
    mkdir -p "$CLUSTER_ETC" "$CLUSTER_DIR"/{bin,munge,home/root,slurmctld}
    mkdir -m 1777 "$STORE" "$CLUSTER_DIR/tmp"
    write_environment
    write_accounts
    write_hosts_file >"$CLUSTER_ETC/hosts"
    slurm_conf | with_lines "${opt_slurm_conf[@]}" >"$CLUSTER_ETC/slurm.conf"
    cgroup_conf | with_lines "${opt_cgroup_conf[@]}" >"$CLUSTER_ETC/cgroup.conf"
    write_swhy_conf
    (umask 077 && head -c 128 /dev/urandom >"$CLUSTER_ETC/munge.key" && slurmdbd_conf >"$CLUSTER_ETC/slurmdbd.conf")
    touch "$CLUSTER_LOGS"/slurm{ctld,dbd}.log
    chown "$(id_in_cluster slurm)" "$CLUSTER_DIR/slurmctld" "$CLUSTER_ETC/slurmdbd.conf" "$CLUSTER_LOGS"/slurm{ctld,dbd}.log
}

write_environment() {
    {
        echo "PATH=${opt_prefix:+$opt_prefix/bin:}$CLUSTER_DIR/bin:$SYSTEM_PATH"
        echo "SHELL=/bin/bash"
        echo "LANG=C.UTF-8"
        # Julia 1.10 has a library that asks for an executable stack, which glibc refuses from 2.41 on.
        echo "GLIBC_TUNABLES=glibc.rtld.execstack=2"
        echo "SLURM_CONF=$CLUSTER_ETC/slurm.conf"
        echo "SLURM_PMIX_DIRECT_CONN=false" # the firewall rejects PMIx's own connections
        echo "ENVS=$ENVS"
        echo "FIXTURES=$CLUSTER_SOURCE/fixtures"
        [[ $opt_conf == none ]] || echo "SWHY_CONF=$CLUSTER_ETC/swhy.toml"
    } >"$CLUSTER_ETC/environment"
}

id_in_cluster() { awk -F: -v name="$1" '$1 == name { print $3 ":" $4 }' "$CLUSTER_ETC/passwd"; }

# Prints an id that is nobody's here, so that a test user owns none of this machine's files.
unused_id() {
    local id=$1
    while getent passwd "$id" >/dev/null || getent group "$id" >/dev/null; do id=$((id + 1)); done
    echo "$id"
}

write_accounts() {
    local id=42000 user home file
    for file in passwd group; do
        grep -vE '^(alice|bob|carol|slurm|support):' "/etc/$file" >"$CLUSTER_ETC/$file"
    done
    for user in "${USERS[@]}" slurm; do
        id=$(unused_id $((id + 1))) home=$CLUSTER_DIR/home/$user
        echo "$user:*:$id:$id::$home:/bin/bash" >>"$CLUSTER_ETC/passwd"
        echo "$user:*:$id:" >>"$CLUSTER_ETC/group"
        mkdir "$home"
        # For sbatch --export=NONE, which starts from a login shell's environment.
        sed -E "s/^([A-Z_]+)=(.*)/export \1='\2'/" "$CLUSTER_ETC/environment" >"$home/.profile"
        chown -R "$id:$id" "$home"
    done
    echo "support:*:$(unused_id $((id + 1))):carol" >>"$CLUSTER_ETC/group"
}

write_hosts_file() {
    local host
    echo "127.0.0.1 localhost"
    for host in "${HOSTS[@]}"; do echo "192.0.2.${HOST_NUMBER[$host]} $host"; done
}

# Copies its input and adds the lines given. Each replaces the line with its key, or its node or partition.
with_lines() {
    local line added
    while read -r line; do
        for added; do
            case ${added,,} in
            nodename=* | partitionname=*) [[ ${line%% *} != "${added%% *}" ]] || continue 2 ;;
            *) [[ ${line%%=*} != "${added%%=*}" ]] || continue 2 ;;
            esac
        done
        echo "$line"
    done
    printf '%s\n' "$@"
}

slurm_conf() {
    cat <<END
ClusterName=test
SlurmctldHost=login
SlurmUser=slurm
StateSaveLocation=$CLUSTER_DIR/slurmctld
SlurmctldPidFile=/run/slurmctld.pid
SlurmctldLogFile=$CLUSTER_LOGS/slurmctld.log
SlurmdPidFile=/run/slurmd.pid
SlurmdLogFile=$CLUSTER_LOGS/slurmd-%n.log
SlurmdSpoolDir=$CLUSTER_DIR/hosts/%n/spool/slurmd
TmpFS=$CLUSTER_DIR/hosts/%n/tmp
PlugStackConfig=$CLUSTER_ETC/plugstack.conf
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
JobAcctGatherType=jobacct_gather/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=200
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=3
MessageTimeout=$((${SWHY_TEST_PATIENCE:-1} > 1 ? 60 : 10))
ReturnToService=2
SrunPortRange=60001-61000
MaxArraySize=5001
NodeName=n[1-3] CPUs=16 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=9 PreemptMode=off
END
    if $opt_accounting; then
        echo "AccountingStorageType=accounting_storage/slurmdbd"
        echo "AccountingStorageHost=login"
    fi
}

cgroup_conf() {
    echo "ConstrainRAMSpace=yes"
    # With swap, a job over its limit would crawl on instead of being killed.
    if (($(wc -l </proc/swaps) > 1)); then echo "ConstrainSwapSpace=yes"; fi
    if is_cgroup_v2; then
        printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes
    else
        echo CgroupPlugin=cgroup/v1
    fi
}

slurmdbd_conf() {
    cat <<END
DbdHost=login
SlurmUser=slurm
PidFile=/run/slurmdbd.pid
LogFile=$CLUSTER_LOGS/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
END
}

write_swhy_conf() {
    local toml=$CLUSTER_ETC/swhy.toml argument=" conf=$CLUSTER_ETC/swhy.toml"
    case $opt_conf in
    none) argument='' ;;
    default) echo "store = \"$STORE\"" >"$toml" ;;
    *) LC_ALL=C sed "s|@STORE@|$STORE|g" "$opt_conf" >"$toml" ;;
    esac
    if ((${#opt_toml[@]})); then printf '%s\n' "${opt_toml[@]}" >>"$toml"; fi
    echo "${opt_plugin:+$opt_load $opt_plugin$argument}" >"$CLUSTER_ETC/plugstack.conf"
}

# Each C file becomes a command on the hosts' PATH. Builds are cached by content.
build_programs() {
    local source built compiler flags
    mkdir -p "$CACHE/programs"
    for source in "$CLUSTER_SOURCE"/cases/programs/*.c "$CLUSTER_SOURCE"/programs/*.c; do
        [[ -e $source ]] || continue
        built=$CACHE/programs/$(cat "$source" /etc/os-release | sha256sum | cut -c-32)
        if [[ ! -x $built ]]; then
            compiler=gcc flags=(-g -pthread)
            if [[ $source == *.so.c ]]; then flags+=(-shared -fPIC); fi
            if grep -q '<mpi\.h>' "$source"; then compiler=mpicc; fi
            type -P "$compiler" >/dev/null || continue # a machine without MPI can run the other tests
            "$compiler" "${flags[@]}" -o "$built.$$" "$source" || die "cannot build $source."
            mv "$built.$$" "$built"
        fi
        cp "$built" "$CLUSTER_DIR/bin/$(basename "$source" .c)"
    done
    printf '#!/bin/sh\nLD_PRELOAD=%s exec srun "$@"\n' "$CLUSTER_DIR/bin/own-ports.so" >"$CLUSTER_DIR/bin/het-srun"
    chmod 755 "$CLUSTER_DIR/bin/het-srun"
}
