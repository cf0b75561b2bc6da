# shellcheck shell=bash disable=SC2154
# Two bridges join the hosts, and nothing routes out. Host names resolve to the management network,
# where a firewall lets only Slurm's own TCP through. The fabric is open.

declare -A HOST_NUMBER=([login]=10 [n1]=1 [n2]=2 [n3]=3)
declare -A FABRIC_DEVICE=([login]=enp1s0f1np1 [n1]=ens5 [n2]=ens5 [n3]=enp7s0)

in_network_of() { nsenter --target "$(host_pid "$1")" --net "${@:2}"; }

create_network() {
    local host
    if $opt_ipv6 && [[ ! -d /proc/sys/net/ipv6 ]]; then die "--ipv6: this kernel has no IPv6."; fi
    switch_commands | in_network_of switch ip -batch -
    for host in "${HOSTS[@]}"; do
        address_commands "$host" | in_network_of "$host" ip -batch -
        firewall_rules | in_network_of "$host" nft -f -
        # No port that the kernel picks may be one that the firewall lets through, and every rejection is sent.
        in_network_of "$host" sh -ec 'cd /proc/sys/net/ipv4; echo 32768 60000 >ip_local_port_range; echo 0 >icmp_ratemask'
    done
}

switch_commands() {
    local host
    echo "link add mgmt up type bridge"
    echo "link add fabric up type bridge"
    for host in "${HOSTS[@]}"; do
        echo "link add m-$host up master mgmt type veth peer name mgmt0 netns $(host_pid "$host")"
        echo "link add f-$host up master fabric type veth peer name ${FABRIC_DEVICE[$host]} netns $(host_pid "$host")"
    done
}

address_commands() {
    local number=${HOST_NUMBER[$1]} fabric=${FABRIC_DEVICE[$1]}
    echo "address add 192.0.2.$number/24 dev mgmt0"
    echo "address add 198.51.100.$number/24 dev $fabric"
    if $opt_ipv6; then echo "address add 2001:db8::$number/64 dev $fabric nodad"; fi
    printf 'link set %s up\n' lo mgmt0 "$fabric"
}

firewall_rules() {
    cat <<'END'
table inet site {
    chain in {
        type filter hook input priority 0;
        iifname "mgmt0" tcp dport { 6817-6819, 60001-61000 } accept
        iifname "mgmt0" tcp flags & (syn | ack) == syn reject with icmpx type admin-prohibited
    }
}
END
}
