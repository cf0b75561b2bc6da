#!/usr/bin/env bats
# Jobs that wait in the queue. Each command that swhy advises is run.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load waiting

setup_file() {
    cluster_up --accounting --slurm-conf AccountingStorageEnforce=limits --slurm-conf GresTypes=widget \
        --slurm-conf RebootProgram=/bin/true --slurm-conf SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=3 \
        --slurm-conf 'NodeName=n[1-3] CPUs=16 RealMemory=4000 Gres=widget:2'
    on login 'sacctmgr -Qi add account lab; sacctmgr -Qi add user alice account=lab' >/dev/null
    # slurmdbd tells only a controller that has registered with it, which can take a while.
    cluster restart slurmctld 3>&-
    on login 'scontrol create PartitionName=small Nodes=n[1-2] MaxNodes=1 MaxTime=10
        scontrol create PartitionName=wide Nodes=n[1-3] MinNodes=3 MaxTime=20
        scontrol create PartitionName=secret Nodes=n[1-3] Hidden=YES
        scontrol create PartitionName=others Nodes=n[1-3] DenyAccounts=lab'
    eventually 30 alice 'sbatch --test-only --wrap true 2>/dev/null'
}

teardown() {
    on login "sinfo -hN -o '%N %E' | sed -n 's/ bad fan//p' | sort -u | xargs -rI{} scontrol update NodeName={} State=RESUME"
    end_test
    # A resumed node counts as not responding until it has answered.
    eventually 30 on login "! sinfo -h -o %T | grep -qF '*'"
    eventually 30 on login "scontrol -o show reservation | grep -oP '^ReservationName=\S+' | xargs -rn1 scontrol delete"
}

@test "a job that is too long for its partition is told by how much, and either remedy starts it" {
    waits_for PartitionTimeLimit -p small -t 60
    assert_cause_names 'It asks for 1 h.*, and partition small allows 10 min' 'fit main and urgent\.'
    assert_equal "$(alice swhy --json | jq .cause)" "$(verdict .cause)"
    assert_matches "$(alice swhy "$JOB")" "$(advised Partition=)"
    alice "$(advised TimeLimit=)"
    wait_job
    waits_for PartitionTimeLimit -p small -t 60 --array=1-3
    alice "$(advised Partition=)"
    wait_job
    assert_verdict '.state == "COMPLETED"'
}

@test "a job of the wrong size is told every limit that it misses" {
    waits_for Partition -p small -N2 -t 60
    assert_cause_names 'needs 2 nodes, and partition small gives a job at most 1' 'allows 10 min'
    refute_matches "$(verdict .cause)" TimeLimit=
    waits_for Partition -p wide -N1
    assert_cause_names 'asks for 1 node, and partition wide demands at least 3'
}

@test "a job with too many CPUs is told how many there are" {
    submit -p small -n200 true || skip "this Slurm refuses that at submission"
    eventually 30 reason_is Partition
    assert_cause_names 'asks for 200 CPUs, and partition small has 32'
    refute_matches "$(verdict .cause)" Partition=
}

@test "--time-min is taken for the time that a job needs, and no limit for too much" {
    waits_for Partition -p small -N2 -t 60 --time-min=5
    assert_cause_names 'needs 2 nodes'
    refute_matches "$(verdict .cause)" 'allows 10 min'
    waits_for PartitionTimeLimit -p small -t UNLIMITED
    assert_cause_names 'asks for unlimited time' TimeLimit=10
    submit -p small -t 60 --time-min=5 true
    refute_matches "$(verdict .cause)" 'will not start'
}

@test "the part that holds up a heterogeneous job is named" {
    submit -p main -t 5 : -p small -t 60 true
    eventually 30 on login "squeue -h -j $JOB+1 -o %r | grep -q Partition"
    assert_cause_names "^part $JOB\\+1 is pending: .* will not start" 'small allows 10 min'
    refute_matches "$(verdict .cause)" 'drained|expects to start'
    follow Partition=
}

@test "a request that Slurm turns away did not die of a signal" {
    run alice sbatch --mem=5000 --wrap true
    assert_failure
    JOB=$(on login squeue -h -t failed -S -i -o %A | head -n 1)
    assert_cause_names 'turned it away'
    refute_matches "$(verdict)" 'SIGHUP|who cancelled'
    assert_matches "$(alice "$(advised sinfo)")" 4000
}

@test "a job that would run into maintenance is told when that is, and a time with which it starts" {
    on login scontrol create reservation=work starttime=now+30minutes duration=60 user=root flags=maint nodes=ALL
    waits_for ReqNodeNotAvail -t 60
    assert_cause_names 'reserved for maintenance' "Reservation work holds n\[1-3\] from .* until .*, and the job's 1 h" 'TimeLimit=2[34]'
    on login scontrol create reservation=first starttime=now duration=10 user=root nodes=ALL
    assert_cause_names 'Reservation first holds .* until' 'Reservation work holds' 'TimeLimit=1[45]'
    on login scontrol delete reservation=first
    follow TimeLimit=
    on login scontrol delete reservation=work
}

@test "the reservation in the way is named, also beside a drained node" {
    on login 'scontrol create reservation=aside starttime=now duration=90 user=root nodes=n1
        scontrol create reservation=course starttime=now duration=60 user=root nodes=n2'
    waits_for ReqNodeNotAvail -w n2 -t 5
    assert_cause_names 'nodes that it needs are reserved' 'Reservation course holds n2 until'
    refute_matches "$(verdict .cause)" 'aside|TimeLimit='
    on login scontrol update NodeName=n3 State=DRAIN Reason=fan
    waits_for ReqNodeNotAvail -w n2,n3 -t 5
    local cause
    cause=$(verdict .cause)
    on login 'scontrol update NodeName=n3 State=RESUME; scontrol delete reservation=aside; scontrol delete reservation=course'
    assert_matches "$cause" 'Reservation course holds n2'
    assert_matches "$cause" 'Down or drained: n3'
}

@test "a drained node and a hold each get their remedy" {
    local advice
    on login scontrol update NodeName=n3 State=DRAIN Reason=fan
    waits_for ReqNodeNotAvail -w n3
    advice=$(verdict .cause)
    on login scontrol update NodeName=n3 State=RESUME
    assert_matches "$advice" 'Down or drained: n3.* fan'
    waits_for JobHeldUser --hold
    alice "$(advised release)"
    wait_job
}

@test "a job that depends on another names it" {
    submit --hold true
    local first=$JOB
    waits_for Dependency --dependency="afterok:$first"
    assert_cause_names "Its dependency is afterok:$first"
    assert_equal "$(alice swhy --json | jq .cause)" "$(verdict .cause)"
}

@test "a job that its partition does not admit is offered those that do" {
    submit -p others -t 60 true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -qE 'account|PartitionConfig'"
    assert_cause_names 'does not allow its account' 'account is lab, and it was sent to others' 'fit main and urgent\.'
    alice "$(advised Partition=)"
    wait_job
}

@test "a job that waits for its reservation names it" {
    on login scontrol create reservation=later starttime=now+30minutes duration=30 user=alice nodes=n1
    waits_for Reservation --reservation=later -t 5
    assert_matches "$(alice "$(advised reservation)")" ReservationName=later
    alice scancel "$JOB"
    eventually 30 on login scontrol delete reservation=later
}

@test "a request that gave up on a busy cluster is told so" {
    submit -N3 --exclusive 'sleep 99'
    wait_running
    run alice srun -J at-once --immediate true
    JOB=$(on login squeue -h -t all -n at-once -o %A)
    assert_cause_names 'turned it away' 'with --immediate, where none are free'
    run alice srun -J soon --immediate=2 true
    JOB=$(on login squeue -h -t all -n soon -o %A)
    assert_cause_names 'still waiting in the queue' 'its --immediate runs out'
}

@test "a partition is offered only if it has the nodes and their CPUs" {
    on login 'scontrol create PartitionName=first Nodes=n1; scontrol create PartitionName=thin Nodes=n[1-3] MaxCPUsPerNode=2'
    waits_for PartitionTimeLimit -p small -t 60 -w n2
    assert_cause_names 'fit main, urgent and thin\.'
    waits_for PartitionTimeLimit -p small -t 60 -x n1 -c4
    assert_cause_names 'fit main and urgent\.'
    waits_for PartitionTimeLimit -p small -t 60 -c4
    assert_cause_names 'fit main, urgent and first\.'
}

@test "a partition is offered only if its nodes have the job's features and GRES" {
    on login 'scontrol update NodeName=n2 AvailableFeatures=fast; scontrol update NodeName=n2 ActiveFeatures=fast
        scontrol delete PartitionName=thin; scontrol delete PartitionName=first; scontrol create PartitionName=first Nodes=n1'
    waits_for PartitionTimeLimit -p small -t 60 -C fast
    assert_cause_names 'fit main and urgent\.'
    waits_for PartitionTimeLimit -p small -t 60 --gres=widget:2
    assert_cause_names 'fit main, urgent and first\.'
    on login scontrol update NodeName=n1 Gres=widget:1
    assert_cause_names 'fit main and urgent\.'
    alice "$(advised Partition=)"
    wait_job
}

@test "a job whose partition is drained is offered another, but none that is short of nodes too" {
    on login "scontrol update NodeName=n[1-2] State=DRAIN Reason='bad fan'"
    submit -p small -t 1 true
    eventually 30 assert_cause_names 'Down or drained: n\[1-2\]' 'fit main and urgent\.'
    alice "$(advised Partition=)"
    wait_job
    assert_verdict '.state == "COMPLETED"'
    waits_for Partition -p small -N3 -t 1
    refute_matches "$(verdict .cause)" Partition=
}

@test "a drained node is named only if the job needs it, whatever Slurm's reason" {
    local needed spare
    on login scontrol update NodeName=n2 State=DRAIN Reason='bad fan'
    submit -N3 true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -qE 'Nodes|ReqNodeNotAvail'"
    needed=$(verdict .cause)
    alice scancel "$JOB"
    submit -N2 --exclusive 'sleep 99'
    wait_running
    submit true
    submit true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -qv None"
    spare=$(verdict .cause)
    on login scontrol update NodeName=n2 State=RESUME
    assert_matches "$needed" 'Down or drained: n2\. .* is: bad fan"'
    refute_matches "$spare" drained
}

# fill_cluster MINUTES: later jobs wait for Priority.
fill_cluster() {
    submit -N3 --exclusive -t "$1" 'sleep 999'
    wait_running
    waits_for Resources -N2 --exclusive -t 1
}

has_expected_start() { [[ $(on login squeue -h -j "$JOB" -o %S) != N/A ]]; }

@test "a job that waits for Priority is told of a drained node that it needs, however it comes to need it" {
    local options needy=() spare=() job
    fill_cluster 5
    for options in '-w n3' -N3 '-n3 --ntasks-per-node=1' '-n3 -c9' '-n12 --mem-per-cpu=900' '-p small,main -w n3'; do
        # shellcheck disable=SC2086
        submit -t 5 $options true && needy+=("$JOB")
    done
    for options in -N2-3 '-n4 --ntasks-per-node=2' '-n4 -c8 --mem-per-cpu=10' '-n8 --mem-per-cpu=900'; do
        # shellcheck disable=SC2086
        waits_for Priority -t 5 $options && spare+=("$JOB")
    done
    assert_verdict '.cause.summary == "pending: jobs with a higher priority are ahead of it" and .cause.advice == []'
    on login "scontrol update NodeName=n3 State=DRAIN Reason='bad fan'"
    for job in "${needy[@]}"; do assert_matches "$(verdict .cause "$job")" 'Down or drained: n3\. .* is: bad fan"'; done
    for job in "${spare[@]}"; do refute_matches "$(verdict .cause "$job")" drained; done
}

@test "a heterogeneous job at the back of the queue is promised no place in it" {
    fill_cluster 5
    waits_for Resources -t 5 : -t 5
    assert_verdict '.cause.summary == "pending: it waits for nodes to come free"'
}

@test "a hold on any part of a heterogeneous job is why it waits, and the advice releases all of it" {
    waits_for JobHeldUser --hold -t 5 : --hold -t 5
    follow release
    waits_for JobHeldUser --hold -t 5 : --hold -t 5
    alice scontrol release "$JOB+0"
    assert_verdict ".cause.summary == \"part $JOB+1 is pending: you put it on hold\" and .cause.evidence == []"
    follow release
}

@test "a node that is only to be rebooted needs no admin" {
    local cause
    fill_cluster 5
    waits_for Priority -w n3 -t 5
    on login scontrol reboot ASAP nextstate=resume n3
    cause=$(verdict .cause)
    on login scontrol cancel_reboot n3
    assert_matches "$cause" 'until a reboot is over: n3'
    refute_matches "$cause" 'admin|drained'
}

@test "a reservation is named to a job that waits for Priority only if it would still be there at the job's turn" {
    local long
    fill_cluster 100
    waits_for Priority -t 120 && long=$JOB
    waits_for Priority -t 5
    eventually 60 has_expected_start
    on login scontrol create reservation=soon starttime=now+30minutes duration=30 user=root flags=maint,ignore_jobs nodes=ALL
    refute_matches "$(verdict .cause "$long")" soon
    on login 'scontrol delete reservation=soon
        scontrol create reservation=work starttime=now+150minutes duration=60 user=root flags=maint nodes=ALL'
    JOB=$long assert_cause_names 'Reservation work holds n\[1-3\] from' 'Its nodes are busy too'
    refute_matches "$(verdict .cause "$long")" TimeLimit=
    refute_matches "$(verdict .cause)" 'eservation'
}

@test "no shorter time is advised where the nodes are busy for longer than they are reserved" {
    fill_cluster 600
    on login scontrol create reservation=soon starttime=now+30minutes duration=30 user=root flags=maint,ignore_jobs nodes=ALL
    submit -t 120 true
    eventually 60 has_expected_start
    assert_verdict '.cause.advice == []'
}

@test "a reservation that the user may use is offered, and one that takes the job by itself is no obstacle" {
    on login scontrol create reservation=mine starttime=now duration=60 user=alice nodes=n3
    waits_for ReqNodeNotAvail -w n3 -t 90
    refute_matches "$(verdict .cause)" ReservationName
    waits_for ReqNodeNotAvail -w n3 -t 20
    on login scontrol create reservation=work starttime=now+10minutes duration=10 user=root flags=maint nodes=ALL
    refute_matches "$(verdict .cause)" ReservationName
    on login scontrol delete reservation=work
    follow ReservationName=mine
    on login 'scontrol update reservation=mine flags+=magnetic'
    submit -w n3 --exclusive -t 5 'sleep 99'
    wait_running
    submit -w n3 -t 90 true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -qv None"
    refute_matches "$(verdict .cause)" 'mine holds'
}

@test "a reservation of cores is in the way of a job that takes whole nodes" {
    on login scontrol create reservation=some starttime=now duration=60 user=root nodes=n3 corecnt=4
    submit -N3 --exclusive -t 5 true
    eventually 60 has_expected_start
    assert_cause_names 'Reservation some holds cores of n3'
}

@test "a drained node is named to a job of its reservation, and to one that also names a partition too small" {
    on login "scontrol create reservation=mine starttime=now duration=60 user=alice nodes=n3
        scontrol update NodeName=n3 State=DRAIN Reason='bad fan'"
    waits_for ReqNodeNotAvail --reservation=mine -t 5
    assert_cause_names 'Down or drained: n3'
    submit -p main,small -N3 -t 5 true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -qv None"
    assert_cause_names 'Down or drained: n3'
    refute_matches "$(verdict .cause)" Partition=
}

@test "a plain wait does not make slurmctld send every account" {
    submit -N3 --exclusive 'sleep 99'
    wait_running
    waits_for Resources -N3
    install -D -m 755 /dev/stdin bin/scontrol <<END
#!/bin/sh
echo "\$*" >>asked
exec $(type -P scontrol) "\$@"
END
    alice "PATH=$WORK/bin:\$PATH swhy $JOB"
    assert_matches "$(<asked)" 'show nodes'
    refute_matches "$(<asked)" assoc_mgr
}
