# shellcheck shell=bash disable=SC2034
# The options of "cluster up" and "cluster with".

usage() {
    cat <<END
Usage: cluster up [OPTION]...                  boot; it ends with the process that called this
       cluster down [--owner PID]              stop it (with --owner, only if it is that process's)
       cluster with [OPTION]... -- COMMAND...  boot, run COMMAND on this machine, always stop
       cluster run HOST [--user NAME] -- COMMAND...
       cluster shell [HOST] [--user NAME]      default: alice on login
       cluster start|stop|restart slurmd NODE [VARIABLE=VALUE]...
       cluster start|stop|restart slurmctld|slurmdbd
       cluster start|stop|restart journald HOST
       cluster status

A real Slurm cluster in namespaces; needs root. Hosts: ${HOSTS[*]}. Users: ${USERS[*]}.

  --prefix P              load the swhy installed under P (default: \$SWHY_PREFIX, else none)
  --plugin FILE           where the plugin is, if not P/lib/slurm/spank_swhy.so
  --no-plugin             leave the plugin out, and keep P/bin on PATH
  --without-plugin HOST   leave it out on one host
  --required              load it as required instead of optional
  --conf FILE             use FILE as swhy.toml; @STORE@ in it becomes the store's path
  --no-conf               have no swhy.toml (default: one that holds only "store")
  --toml LINE             add a line to swhy.toml
  --slurm-conf LINE       add a line to slurm.conf; it replaces a line with the same key
  --cgroup-conf LINE      the same for cgroup.conf
  --accounting            run slurmdbd on MariaDB
  --journal               run systemd-journald on each host
  --ipv6                  give the fabric 2001:db8::/64 as well
  --keep-logs DIR         copy the daemons' logs to DIR at the end
  --owner PID             end the cluster when PID ends
END
}

wrong_call() {
    echo "cluster: $*. See cluster --help." >&2
    exit 2
}

# Sets the opt_* variables, and "rest" to what follows "--".
parse_up_options() {
    opt_prefix=${SWHY_PREFIX-} opt_plugin='' opt_load=optional opt_conf=default opt_keep_logs='' opt_owner=''
    opt_use_plugin=true opt_accounting=false opt_journal=false opt_ipv6=false
    opt_toml=() opt_slurm_conf=() opt_cgroup_conf=() opt_without_plugin=() rest=()
    while (($#)); do
        case $1 in
        --no-plugin) opt_use_plugin=false ;;
        --required) opt_load=required ;;
        --no-conf) opt_conf=none ;;
        --accounting) opt_accounting=true ;;
        --journal) opt_journal=true ;;
        --ipv6) opt_ipv6=true ;;
        --prefix | --plugin | --conf | --keep-logs | --owner | --toml | --slurm-conf | --cgroup-conf | --without-plugin)
            (($# > 1)) || wrong_call "$1 needs a value"
            set_option "$1" "$2"
            shift
            ;;
        --) rest=("${@:2}") && break ;;
        *) wrong_call "unknown option $1" ;;
        esac
        shift
    done
    [[ -z $opt_prefix ]] || opt_prefix=$(realpath -ms "$opt_prefix")
    [[ -z $opt_prefix || -d $opt_prefix ]] || die "the prefix $opt_prefix does not exist."
    [[ -n $opt_plugin || -z $opt_prefix ]] || opt_plugin=$opt_prefix/lib/slurm/spank_swhy.so
    $opt_use_plugin || opt_plugin=''
    [[ -z $opt_plugin || -f $opt_plugin ]] || die "there is no $opt_plugin. Run make install, or pass --no-plugin."
}

set_option() {
    case $1 in
    --prefix) opt_prefix=$2 ;;
    --plugin) opt_plugin=$(realpath -ms "$2") ;;
    --conf) opt_conf=$(realpath -e "$2") || exit 1 ;;
    --keep-logs) opt_keep_logs=$(realpath -m "$2") ;;
    --owner) opt_owner=$2 ;;
    --toml) opt_toml+=("$2") ;;
    --slurm-conf) opt_slurm_conf+=("$2") ;;
    --cgroup-conf) opt_cgroup_conf+=("$2") ;;
    --without-plugin)
        is_one_of "$2" "${HOSTS[@]}" || wrong_call "there is no host named $2"
        opt_without_plugin+=("$2")
        ;;
    esac
}
