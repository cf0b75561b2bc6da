# shellcheck shell=bash disable=SC2034,SC2154
# For the tests of --netif: "load network", after "load helpers".

FABRIC=198.51.100.0/24
MANAGEMENT=192.0.2.0/24

# With both networks open, only pinning decides where the data goes.
open_firewall() { on_nodes nft flush chain inet site in; }

received_mib() { on "$1" "echo \$((\$(cat /sys/class/net/$2/statistics/rx_bytes) >> 20))"; }

# assert_data_goes_over DEVICE OTHER-DEVICE COMMAND...: COMMAND sends 16 MiB to n2, all of it over DEVICE.
assert_data_goes_over() {
    local wanted other
    wanted=$(received_mib n2 "$1") other=$(received_mib n2 "$2")
    "${@:3}" || return
    wanted=$(($(received_mib n2 "$1") - wanted)) other=$(($(received_mib n2 "$2") - other))
    ((wanted >= 16 && other <= 1)) || fail "n2 received $wanted MiB on $1 and $other MiB on $2."
}

latest_job() { JOB=$(on login "squeue -h -t all -o %i -S -i | head -n 1"); }

# says REGEX: the answer for $JOB matches, however it is wrapped.
says() { grep -qE -- "$1" <<<"$(alice swhy "$JOB" | tr -s ' \n' ' ')"; }
