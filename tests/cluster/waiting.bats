#!/usr/bin/env bats
# Jobs that wait in the queue. Each command that swhy advises is run.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers

setup_file() {
    cluster_up --accounting --slurm-conf AccountingStorageEnforce=limits
    on login 'sacctmgr -Qi add account lab; sacctmgr -Qi add user alice account=lab
        sacctmgr -Qi add user bob account=lab MaxWall=3
        sacctmgr -Qi add qos brief MaxWall=5; sacctmgr -Qi add qos single MaxJobsPerUser=1' >/dev/null
    # slurmdbd tells only a controller that has registered with it, which can take a while.
    cluster restart slurmctld 3>&-
    on login 'scontrol create PartitionName=small Nodes=n[1-2] MaxNodes=1 MaxTime=10
        scontrol create PartitionName=wide Nodes=n[1-3] MinNodes=3 MaxTime=20
        scontrol create PartitionName=secret Nodes=n[1-3] Hidden=YES
        scontrol create PartitionName=others Nodes=n[1-3] DenyAccounts=lab'
    eventually 30 alice 'sbatch --test-only --qos=single --wrap true 2>/dev/null'
}

reason_is() { [[ $(on login squeue -h -j "$JOB" -o %r | sort -u) == "$1"* ]]; }

# waits_for REASON SBATCH-OPTION...
waits_for() { submit "${@:2}" true && eventually 30 reason_is "$1"; }

# The commands in the advice that match a pattern.
advised() { verdict '.cause.advice[]' | grep -oP '`\K[a-z][^`]+(?=`)' | grep -- "$1"; }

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

@test "a limit that passes is told from one that never will" {
    waits_for QOSMaxWallDurationPerJobLimit --qos=brief -t 9
    assert_cause_names 'more than its QOS allows one job, so it will not start' QOSMaxWallDurationPerJobLimit
    submit --qos=single 'sleep 99'
    wait_running
    waits_for QOSMaxJobsPerUserLimit --qos=single
    assert_cause_names 'it would exceed a limit of its QOS' QOSMaxJobsPerUserLimit
    assert_matches "$(alice "$(advised sacctmgr)")" single
    assert_matches "$(alice "$(advised assoc_mgr)")" 'MaxJobsPU=1\(1\)'
}

@test "an account's limit is told as the account's" {
    export JOB_USER=bob
    waits_for AssocMaxWallDurationPerJobLimit -t 9
    assert_cause_names 'more than your account allows one job'
    assert_matches "$(as bob "$(advised sacctmgr)")" 00:03:00
    assert_matches "$(as bob "$(advised assoc_mgr)")" MaxWallPJ=3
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
    assert_cause_names 'no part has failed: 2 pending' "Part $JOB\\+1 is pending" 'small allows 10 min'
}

@test "a request that Slurm turns away did not die of a signal" {
    run alice sbatch --mem=5000 --wrap true
    assert_failure
    JOB=$(on login squeue -h -t failed -S -i -o %A | head -n 1)
    assert_cause_names 'turned it away'
    refute_matches "$(verdict)" 'SIGHUP|who cancelled'
    assert_matches "$(alice "$(advised sinfo)")" 4000
}

@test "maintenance, a drained node and a hold each get their remedy" {
    on login scontrol create reservation=work starttime=now+30minutes duration=60 user=root flags=maint nodes=ALL
    waits_for ReqNodeNotAvail -t 60
    local advice
    advice=$(alice "$(advised reservation)")
    on login scontrol delete reservation=work
    assert_matches "$advice" ReservationName=work
    wait_job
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
