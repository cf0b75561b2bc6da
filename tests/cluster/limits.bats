#!/usr/bin/env bats
# The limits of QOS and accounts: why a job waits for one, and advice that keeps within them.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load waiting

setup_file() {
    cluster_up --accounting --slurm-conf AccountingStorageEnforce=limits,safe --slurm-conf GresTypes=widget \
        --slurm-conf AccountingStorageTRES=gres/widget --slurm-conf 'NodeName=n[1-3] CPUs=16 RealMemory=4000 Gres=widget:2'
    on login 'sacctmgr -Qi' >/dev/null <<END
add qos brief MaxWall=5
add qos single MaxJobsPerUser=1
add qos slim MaxTRESPerUser=cpu=4,gres/widget=1 MaxTRESPerJob=mem=1G
add qos team MaxTRESPerAccount=cpu=3 MinTRESPerJob=cpu=2
add qos rules MaxWall=7 MaxTRESPerNode=mem=300
add qos above MaxWall=8 Flags=OverPartQOS
add qos minute MaxWall=1
add qos beyond MaxWall=30 Flags=PartitionTimeLimit
add qos alone MaxSubmitJobsPerUser=1
add qos allowance GrpTRESMins=cpu=20
add qos half LimitFactor=0.5
add account lab
add account hobby
add account faculty GrpTRES=cpu=6
add account course parent=faculty GrpTRESMins=cpu=100
add user alice account=lab qos=normal,brief,single,slim,team,above,minute,beyond DefaultQOS=normal
add user bob account=course MaxWall=60 qos=normal,brief,half DefaultQOS=normal
add user carol account=hobby qos=brief,alone,allowance DefaultQOS=brief
END
    # slurmdbd tells only a controller that has registered with it, which can take a while.
    cluster restart slurmctld 3>&-
    on login 'scontrol create PartitionName=ruled Nodes=n[1-3] QOS=rules
        scontrol create PartitionName=quick Nodes=n[1-3] MaxTime=1 AllowQos=normal'
    eventually 30 alice 'sbatch --test-only --qos=single --wrap true 2>/dev/null'
}

@test "a job that is too long for its QOS is told by how much, and either remedy starts it" {
    waits_for QOSMaxWallDurationPerJobLimit --qos=brief -t 9
    assert_cause_names 'so it will not start' 'It asks for 9 min, and QOS brief allows one job 5 min\.' QOSMaxWallDurationPerJobLimit
    follow TimeLimit=5
    waits_for QOSMaxWallDurationPerJobLimit --qos=brief -t 9
    refute_matches "$(verdict .cause)" 'above|minute|team|Partition='
    follow QOS=
}

@test "a limit that other jobs fill is told with what they hold" {
    submit --qos=single 'sleep 99'
    wait_running
    waits_for QOSMaxJobsPerUserLimit --qos=single
    assert_cause_names 'it would exceed a limit of its QOS' 'QOS single allows each user 1 job at a time\. You have 1 running'
    submit --qos=slim -n3 'sleep 99'
    wait_running
    waits_for QOSMaxCpuPerUserLimit --qos=slim -n2
    assert_cause_names 'asks for 2 CPUs, and QOS slim allows each user 4 CPUs at a time\. Your running jobs hold 3 CPUs' 'can start once'
    submit --qos=team -n2 'sleep 99'
    wait_running
    waits_for MaxCpuPerAccount --qos=team -n2
    assert_cause_names 'allows each account 3 CPUs at a time\. Their running jobs hold 2 CPUs'
}

@test "a job that is over such a limit by itself is not told to wait" {
    waits_for QOSMaxGRESPerUser --qos=slim --gres=widget:2
    assert_cause_names 'so it will not start' 'asks for 2 of gres/widget, and QOS slim allows each user 1 of'
    refute_matches "$(verdict .cause)" 'can start once'
    assert_verdict '.cause.confidence == "confirmed"'
    follow QOS=
    waits_for QOSMinCpu --qos=team
    assert_cause_names 'asks for 1 CPU, and QOS team demands at least 2 CPUs'
}

@test "every limit that bars a job is told, and a smaller request only where it would do" {
    waits_for QOSMaxMemoryPerJob --qos=slim -N2 --mem=600M
    assert_cause_names 'asks for 1.2 GiB, and QOS slim allows one job 1.* GiB'
    follow MinMemoryNode=512
    waits_for QOSMax --qos=slim -n5 --mem=2G
    assert_cause_names 'asks for 2.* GiB' 'asks for 5 CPUs'
    refute_matches "$(verdict .cause)" MinMemoryNode
}

@test "a partition's QOS comes before the job's, unless that overrides it" {
    waits_for QOSMaxWall -p ruled --qos=brief -t 9
    assert_cause_names 'QOS rules of partition ruled allows one job 7 min'
    refute_matches "$(verdict .cause)" 'QOS brief allows'
    follow TimeLimit=7
    waits_for QOSMaxWall -p ruled --qos=above -t 9
    assert_cause_names 'QOS above allows one job 8 min'
    follow TimeLimit=8
}

@test "a partition is offered only if its QOS would take the job, and a QOS if it lifts the limit" {
    waits_for PartitionTimeLimit -p quick -t 9
    assert_cause_names 'fit main and urgent\.'
    on login scontrol create PartitionName=liftable Nodes=n1 MaxTime=2
    waits_for PartitionTimeLimit -p liftable -t 9
    follow QOS=beyond
    on login scontrol delete PartitionName=liftable
}

@test "an account's limit is told with the account that has it" {
    export JOB_USER=bob
    waits_for AssocMaxWallDurationPerJobLimit -t 90
    assert_cause_names 'more than your account allows one job' 'account course allows one job 1 h'
    submit -n4 -t 2 'sleep 99'
    wait_running
    waits_for AssocGrpCpuLimit -n3 -t 2
    assert_verdict '.cause.summary == "pending: it would exceed a limit of your account"'
    assert_cause_names 'account faculty allows all its users together 6 CPUs at a time\. Their running jobs hold 4 CPUs'
    on login scontrol update JobId="$JOB" TimeLimit=90
    eventually 30 reason_is AssocGrp
    assert_verdict '.cause.confidence == "likely"'
}

@test "a job that the time granted does not cover is told a time that it does" {
    export JOB_USER=bob
    waits_for AssocGrpCPUMinutesLimit -n4 -t 50
    assert_cause_names 'asks for 200 CPU-minutes, and account course grants all its users together 100 CPU-minutes' 'Ask an admin'
    follow TimeLimit=
}

@test "a job that takes whole nodes is counted with all their CPUs" {
    waits_for QOSMaxCpuPerUserLimit --qos=slim --exclusive --mem=100M
    assert_cause_names 'will not start' 'asks for 16 CPUs, and QOS slim allows each user 4' 'has --exclusive'
    refute_matches "$(verdict .cause)" 'expects to start'
    assert_matches "$(alice swhy list --json --limit=1)" 'will not start'
    on login scontrol create PartitionName=whole Nodes=n1 OverSubscribe=EXCLUSIVE
    waits_for QOSMaxCpuPerUserLimit --qos=slim -p whole --mem=100M
    assert_cause_names 'Partition whole gives only whole nodes'
    refute_matches "$(verdict .cause)" --exclusive
    alice scancel "$JOB"
    eventually 30 on login scontrol delete PartitionName=whole
}

@test "a QOS is offered to an array only if it can take all its tasks" {
    export JOB_USER=carol
    waits_for QOSMaxWall -t 9 --array=1-3
    refute_matches "$(verdict .cause)" QOS=
    waits_for QOSMaxWall -t 9 --array=1-2
    follow QOS=allowance
    waits_for QOSMaxWall -t 30
    follow QOS=alone
    submit --qos=alone --hold true
    waits_for QOSMaxWall -t 30
    refute_matches "$(verdict .cause)" QOS=
}

@test "where the figures do not bear Slurm out, the answer says so" {
    export JOB_USER=bob
    waits_for AssocGrpCpuLimit --qos=half -n4 -t 2
    assert_cause_names 'allows all its users together 6 CPUs' 'By these figures it would fit'
    assert_matches "$(as bob "$(advised sacctmgr)")" course
    assert_matches "$(as bob "$(advised assoc_mgr)")" Account=course
}

@test "the advice after an OOM kill keeps within a QOS" {
    run_job -p ruled -t 5 --mem=200M 'hog 900'
    assert_equal "$(verdict '.cause.advice[0]')" '--mem=300M. That is the most that QOS rules of partition ruled allows.'
    assert_matches "$(verdict '.cause.advice[1]')" '^Or --partition=main --mem=400M'
    run_job -p ruled -t 5 --mem=300M true
    run_job --qos=slim -N2 --mem=512M 'hog 900'
    assert_equal "$(verdict '.cause.advice[0]')" 'Use less memory: QOS slim allows a job of this size at most 512 MiB.'
    assert_matches "$(verdict '.cause.advice[1]')" '^Or --qos=[a-z]+ --mem=1G, if that QOS'
    refute_matches "$(verdict .cause)" 'more nodes'
}

@test "the advice at a time limit keeps within the partition and the QOS, also once slurmctld has forgotten the job" {
    local busy='while :; do :; done' free by_partition by_qos advice
    submit -t 1 "$busy" && free=$JOB
    submit -p quick "$busy" && by_partition=$JOB
    submit --qos=minute "$busy" && by_qos=$JOB
    for JOB in "$free" "$by_partition" "$by_qos"; do wait_job; done
    assert_equal "$(verdict '.cause.advice | join(" ")' "$free")" '--time=0:02:00, or save checkpoints. How long it needs is unknown.'
    advice=$(verdict '.cause.advice[]' "$by_partition")
    assert_matches "$advice" '^Save checkpoints.*: partition quick allows at most 60 s\.'
    assert_matches "$advice" '^Or --partition=ruled --time=0:02:00, if that partition'
    advice=$(verdict '.cause.advice[]' "$by_qos")
    assert_matches "$advice" 'QOS minute allows at most 60 s\.'
    assert_matches "$advice" '^Or --qos=brief --time=0:02:00, if that QOS'
    run_job --qos=brief --time=0:02:00 true

    JOB=$by_qos
    eventually 30 on login "sacct -nXj $JOB -o State | grep -q TIMEOUT"
    install -D -m 755 /dev/stdin bin/scontrol <<END
#!/bin/sh
case "\$*" in *"show job"*) touch forgot; set -- show job 60000000 ;; esac
exec $(type -P scontrol) "\$@"
END
    assert_equal "$(alice "PATH=$WORK/bin:\$PATH swhy --json $JOB" | jq -r '.cause.advice[]')" "$advice"
    test -e forgot
}

@test "where PrivateData hides an account's limit, the answer says so and gives no figures" {
    local JOB_USER=bob
    echo PrivateData=usage,accounts,users >>"$CLUSTER_ETC/slurm.conf"
    cluster restart slurmctld 3>&-
    eventually 30 as bob 'sbatch --test-only -t 1 --wrap true 2>/dev/null'
    waits_for AssocGrpCpuLimit -n7 -t 1
    assert_cause_names 'Ask an admin for the limits of account course, which this cluster hides'
    refute_matches "$(verdict .cause)" '6 CPUs|sacctmgr'
}
