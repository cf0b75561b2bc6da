#!/usr/bin/env bats
# --netif, swhy addr and swhy check.
# shellcheck disable=SC2016

load helpers
load network

setup_file() { cluster_up --ipv6; }

# each_node VARIABLE [SRUN-OPTION]...: its values on n1, n2 and n3, with "-" where it is unset.
each_node() {
    alice "${BEFORE-} srun -l -N3 ${*:2} sh -c 'echo \${$1--}' | sort | cut -d' ' -f2 | paste -sd' '"
}

@test "each form of SPEC is resolved on each node" {
    configure '[netif.aliases]' "fabric = \"$FABRIC\""
    for spec in "$FABRIC" fabric 'en*' ib0,ens5,enp7s0 route:198.51.100.10 route:198.51.100.1 auto; do
        assert_equal "$spec: $(each_node SWHY_IFACE "--netif='$spec'")" "$spec: ens5 ens5 enp7s0"
    done
    assert_equal "$(each_node SWHY_ADDR --netif=2001:db8::/64)" "2001:db8::1 2001:db8::2 2001:db8::3"
    assert_equal "$(each_node SWHY_IFACE --netif=ens5,none)" "ens5 ens5 -"
}

@test "a node's many tasks get the same variables as a single one, and yield to the user alike" {
    local list="env | grep -E '^(SLURM_)?SWHY_|_MCA_|IFACE|IFNAME|_ADDR|_IP=|UCX_' | grep -Ev '^SLURM_(LAUNCH|SWHY_SUBMISSION)' | sort | xargs"
    local single
    printf '#!/bin/sh\n%s\n' "$list" >plain
    printf '#!/bin/sh\n%s\nexit; mpirun --mca btl_tcp_if_exclude lo\n' "$list" >excluding
    chmod 755 plain excluding
    for script in plain excluding; do
        single=$(alice "srun -w n1 -n1 --netif=$FABRIC ./$script 2>/dev/null")
        assert_matches "$single" 'NCCL_SOCKET_IFNAME==ens5'
        assert_equal "$(alice "srun -w n1 -n8 --netif=$FABRIC ./$script 2>/dev/null" | uniq -c | xargs)" "8 $single"
    done
    refute_matches "$single" '(^| )OMPI_MCA_btl_tcp_if_include='
}

@test "a task epilog sees the same variables however many tasks there are" {
    printf '#!/bin/sh\necho "${SWHY_IFACE-unset},${NCCL_SOCKET_IFNAME-unset}" >>"$SEEN"\n' >epilog
    chmod 755 epilog
    local steps='for n in 1 8; do for spec in mgmt0 none; do srun -O -w n1 -n$n --netif=$spec --task-epilog=$PWD/epilog true; done; done'
    alice "export SEEN=\$PWD/bare; $steps"
    assert_equal "$(uniq -c bare | xargs)" '18 unset,unset'
    run_job -w n1 -n8 --netif="$FABRIC" "export SEEN=\$PWD/batch; $steps"
    assert_equal "$(uniq -c batch | xargs)" '18 ens5,=ens5'
}

@test "a malformed SPEC is refused at submission, and no job is made" {
    for command in "srun --netif=10.0.0.0/40 true" "sbatch --netif=10.0.0.0/40 --wrap true" \
        "SWHY_NETIF=10.0.0.0/40 salloc true"; do
        run alice "$command"
        assert_failure
        assert_output 'prefix length from 0 to 32'
        refute_output '(Submitted|Granted)'
    done
}

@test "no match refuses the step, lists the node's interfaces, and drains nothing" {
    run_job -N3 --netif=ens5 'srun sleep 60'
    assert_matches "$(job_output)" 'n3: no interface matches --netif=ens5'
    assert_cause net.no-interface n3
    assert_cause_names 'enp7s0 \(198.51.100.3/24' "--netif=$FABRIC"
}

@test "a device that is down, has no address or is part of another is explained" {
    on n1 'ip link add ib0 type veth peer name ib1; ip address add 203.0.113.1/24 dev ib0
        ip link add eno1 up type veth peer name eno2; ip link set eno2 up
        ip link add br0 up type bridge; ip link set eno1 master br0
        ip address add 10.1.0.1/24 dev br0; ip address add 10.2.0.1/24 dev br0'
    run alice srun -w n1 --netif=ib0 true
    assert_output 'ib0 is down'
    run alice srun -w n1 --netif=eno2 true
    assert_output 'eno2 has no address'
    run alice srun -w n1 --netif=eno1 true
    assert_output 'eno1 is part of br0'
    assert_equal "$(alice srun -w n1 --netif=br0 printenv SWHY_ADDR)" 10.1.0.1
    assert_equal "$(alice srun -w n1 --netif=10.2.0.0/24 printenv SWHY_ADDR)" 10.2.0.1
    on n1 'ip link delete ib0; ip link delete eno1; ip link delete br0'
}

@test "a malformed request that only --export brings is refused on the node, and called that" {
    run_job --export=ALL,SWHY_NETIF=10.0.0.0/99 true
    assert_cause net.no-interface
    assert_cause_names 'request for a network is not valid' 10.0.0.0/99
}

@test "steps recompute swhy's values and keep the user's, also under --export=NONE" {
    BEFORE="export SWHY_NETIF=$FABRIC" run_job -N3 --export=NONE 'echo "batch $SWHY_IFACE"
        export TP_SOCKET_IFNAME=mgmt0 GLOO_SOCKET_IFNAME=eth9
        srun --export=ALL -N1 -w n3 sh -c "echo step \$NCCL_SOCKET_IFNAME \$TP_SOCKET_IFNAME \$SWHY_FIRST_ADDR \$SWHY_SUBMIT_ADDR"
        SWHY_NETIF=mgmt0 srun -N1 -w n3 /bin/sh -c "echo changed \$SWHY_FIRST_ADDR"
        srun --export=ALL -N1 -w n3 --netif=none sh -c "echo none \${SWHY_ADDR-unset} \${NCCL_SOCKET_IFNAME-unset}"'
    run job_output
    assert_output '^batch ens5$'
    assert_output '^step =enp7s0 mgmt0 198.51.100.1 198.51.100.10$'
    assert_output '^changed 192.0.2.1$'
    assert_output '^none unset unset$'
    assert_output 'GLOO_SOCKET_IFNAME=eth9 is kept'
}

@test "a script's variables win over its job's options, in steps and in the jobs that it submits" {
    local script='show="printenv SWHY_IFACE"
        srun $show
        SWHY_NETIF=mgmt0 srun $show
        SWHY_NETIF=none srun $show || echo unset
        SWHY_NETIF=mgmt0 srun --netif='$FABRIC' $show
        SWHY_REQUIRE_RUNTIME=julia==0.1 srun true 2>/dev/null || echo refused'
    local options=(-w n1 "--netif=$FABRIC" --require-runtime=glibc)
    run_job "${options[@]}" "$script"
    assert_equal "$(job_output | grep -Ev '^(srun|swhy):' | xargs)" 'ens5 mgmt0 unset ens5 refused'
    echo "$script" >script
    assert_equal "$(alice "salloc -Q ${options[*]} sh script 2>/dev/null" | xargs)" 'ens5 mgmt0 unset ens5 refused'

    run_job "${options[@]}" --export=ALL,SWHY_NETIF=mgmt0 'printenv SWHY_IFACE; srun printenv SWHY_IFACE'
    assert_equal "$(job_output | xargs)" 'ens5 ens5'
    run_job "${options[@]}" 'srun --export=ALL,SWHY_NETIF=mgmt0 printenv SWHY_IFACE
        srun --export=ALL,SWHY_REQUIRE_RUNTIME=julia==0.1 true 2>/dev/null || echo refused'
    assert_equal "$(job_output | grep -Ev '^(srun|swhy):' | xargs)" 'mgmt0 refused'

    run_job "${options[@]}" 'sbatch -QW -w n2 -o inherits --wrap "printenv SWHY_IFACE" &
        SWHY_NETIF=mgmt0 sbatch -QW -w n2 -o changed --wrap "srun printenv SWHY_IFACE"; wait'
    assert_equal "$(cat inherits changed | xargs)" 'ens5 mgmt0'
}

@test "auto records why it chose" {
    run_job --netif=auto true
    run alice swhy show --json "$JOB"
    assert_output 'on login, enp1s0f1np1 is as fast as mgmt0'
}

@test "a site's default sets little, differs by partition, and never refuses" {
    configure '[netif]' 'default = "ens5"' 'variables = ["NCCL_*"]' '[partition.urgent]' 'netif = "mgmt0"'
    assert_equal "$(each_node NCCL_SOCKET_IFNAME 2>warnings)" "=ens5 =ens5 -"
    assert_matches "$(<warnings)" "n3: no interface matches the site's default"
    assert_equal "$(each_node GLOO_SOCKET_IFNAME -p urgent)" "- - -"
    assert_equal "$(each_node SWHY_IFACE -p urgent)" "mgmt0 mgmt0 mgmt0"
    assert_equal "$(BEFORE="SWHY_NETIF=$FABRIC" each_node SWHY_IFACE -p urgent)" "ens5 ens5 enp7s0"
}

@test "swhy addr prints one address, or lists the networks and fails" {
    assert_equal "$(alice swhy addr "$FABRIC")" 198.51.100.10
    assert_equal "$(alice 'SWHY_NETIF=mgmt0 swhy addr')" 192.0.2.10
    assert_equal "$(alice 'swhy addr 2>/dev/null; echo $?')" 1
    run alice swhy addr
    assert_output "swhy addr $FABRIC +# 198.51.100.10"
    run alice swhy addr 10.0.0.0/40
    assert_status 2
    configure "netif = \"$FABRIC\""
    assert_equal "$(alice swhy addr)" 198.51.100.10
}

@test "swhy check finds the blocked network, and passes once the job avoids it" {
    run alice swhy check -N3
    assert_status 1
    assert_output "$MANAGEMENT +fails +fails +fails"
    assert_output "$FABRIC +works +works +works"
    assert_output "Use +--netif=$FABRIC"
    run alice swhy check -N3 -n6 --label "--netif=$FABRIC" -- touch ran
    assert_success
    assert_output 'touch can start on n\[1-3\]'
    [[ ! -e ran ]]
    run alice swhy check --bogus
    assert_status 2
    run alice swhy check --netif=mgmt0
    assert_status 1
    assert_output "the chosen network, $MANAGEMENT, does not work"
    run alice salloc -Q -N2 swhy check --json
    assert_equal "$(jq -c '[.netif, .driver_address, [.hosts[].name]]' <<<"${lines[0]}")" \
        "[\"$FABRIC\",\"198.51.100.10\",[\"login\",\"n1\",\"n2\"]]"
}

@test "swhy check says so where the site's mode makes --netif do nothing" {
    configure '[partition.urgent]' 'mode = "record"'
    run alice swhy check -p urgent "--netif=$FABRIC"
    assert_output 'Note +--netif has no effect'
    run alice swhy check -p urgent --json
    assert_equal "$(jq -r .mode <<<"${lines[0]}")" record
    run alice swhy check -p main "--netif=$FABRIC"
    assert_success
    refute_output 'no effect'
}

@test "swhy check gives up on a node that drops packets, and names it" {
    on n3 'nft add table inet deaf; nft add chain inet deaf in "{ type filter hook input priority 0; }"
        nft add rule inet deaf in iifname enp7s0 tcp flags syn drop'
    run alice swhy check -N3
    on n3 nft delete table inet deaf
    assert_status 1
    assert_output 'no node could reach n3: no answer in 3'
    refute_output 'Use +--netif'
}

@test "Open MPI under srun sends its data over the chosen network" {
    need_pmix
    open_firewall
    assert_data_goes_over ens5 mgmt0 alice srun -N2 --mpi=pmix "--netif=$FABRIC" exchange
    assert_data_goes_over mgmt0 ens5 alice srun -N2 --mpi=pmix --netif=mgmt0 exchange
}

@test "an Open MPI exclude breaks nothing, whether the site or the user chose the network" {
    need_pmix
    open_firewall
    configure '[netif]' "default = \"$FABRIC\"" 'variables = ["*"]'
    echo 'mpirun --mca btl_tcp_if_exclude lo --mca oob_tcp_if_exclude lo exchange' >inner.sh
    run_job -N2 'sh inner.sh'
    assert_matches "$(job_output)" 'received on n2'
    run_job -N2 "--netif=$FABRIC" "$(<inner.sh)"
    assert_matches "$(job_output)" 'received on n2'
    assert_cause none

    as bob 'mkdir ~/.openmpi; printf "%s_tcp_if_exclude = lo\n" btl oob >~/.openmpi/mca-params.conf'
    assert_equal "$(as bob srun -N2 --mpi=pmix exchange 2>&1)" 'received on n2'
    assert_data_goes_over ens5 mgmt0 as bob srun -N2 --mpi=pmix "--netif=$FABRIC" exchange
    JOB_USER=bob assert_data_goes_over ens5 mgmt0 run_job -N2 "--netif=$FABRIC" 'mpirun exchange'
}
