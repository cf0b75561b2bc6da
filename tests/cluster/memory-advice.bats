#!/usr/bin/env bats
# What to ask for after an OOM kill. Slurm must take each request that swhy advises.
# shellcheck disable=SC2016

load helpers

setup_file() {
    cluster_up --slurm-conf MaxMemPerNode=300
    on login 'scontrol create PartitionName=narrow Nodes=n[1-3] MaxMemPerNode=200
        scontrol create PartitionName=roomy Nodes=n[1-3] MaxMemPerNode=600
        scontrol create PartitionName=vast Nodes=n[1-3] MaxMemPerNode=3000
        scontrol create PartitionName=closed Nodes=n[1-3] MaxMemPerNode=500 State=DOWN
        scontrol create PartitionName=hidden Nodes=n[1-3] MaxMemPerNode=510 Hidden=YES
        scontrol create PartitionName=bobs Nodes=n[1-3] MaxMemPerNode=520 AllowGroups=bob
        scontrol create PartitionName=roots Nodes=n[1-3] MaxMemPerNode=530 RootOnly=YES
        scontrol create PartitionName=labs Nodes=n[1-3] MaxMemPerNode=540 AllowAccounts=lab
        scontrol create PartitionName=pair Nodes=n[1-3] MaxMemPerNode=550 MinNodes=2 MaxTime=2'
}

advice() { verdict ".cause.advice[$1]"; }

@test "a request is doubled where the partition gives that much" {
    run_job -p narrow --mem=100M 'hog 900'
    assert_equal "$(verdict '.cause.advice | join(" ")')" --mem=200M.
}

@test "the advice stops at the partition's limit, and names the smallest partition that would give more" {
    run_job -p narrow --mem=160M 'hog 900'
    assert_equal "$(advice 0)" '--mem=200M. That is the most that a node of partition narrow gives.'
    assert_matches "$(advice 1)" '^Or --partition=roomy --mem=320M, if'
    run_job --partition=roomy --mem=320M 'hog 250'
    assert_verdict '.cause.kind == "none"'
}

@test "a job that had all that a node gives is not told to ask for more there" {
    run_job -p narrow --mem=200M 'hog 900'
    assert_equal "$(advice 0)" 'Use less memory: a node of partition narrow gives at most 200 MiB.'
    assert_matches "$(advice 1)" '^Or --partition=roomy --mem=400M, if'
}

@test "the cluster's limit holds where a partition has none of its own" {
    run_job --mem=200M 'hog 900'
    assert_matches "$(advice 0)" '^--mem=300M\. .* partition main'
    run_job --mem=300M true
}

@test "a limit for each CPU is counted over a node's CPUs" {
    on login scontrol create PartitionName=lean Nodes=n1 MaxMemPerCPU=10
    run_job -p lean --mem=100M 'hog 900'
    assert_matches "$(advice 0)" '^--mem=160M\. .* partition lean'
    run alice sbatch -p lean --mem=170M --wrap true
    assert_failure
    run_job -p lean --mem=160M true
}

@test "a job that waits for more memory than it may have is told how much it may" {
    submit --mem=1G true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -q MaxMemPerLimit"
    assert_cause_names 'asks for 1.* GiB on a node, and partition main gives at most 300 MiB' 'would fit vast\.'
    assert_equal "$(alice swhy --json | jq .cause)" "$(verdict .cause)"
    alice "$(advice 0 | grep -oP '`\K[^`]+(?=`)')"
    wait_job
}

@test "memory that a job asks for by default is counted too" {
    submit -p narrow -N1 -n4 true
    eventually 30 on login "squeue -h -j $JOB -o %r | grep -q MaxMemPerLimit"
    assert_cause_names 'asks for 800 MiB on a node, at 200 MiB for each CPU, and partition narrow gives at most 200'
    alice "$(advice 0 | grep -oP '`\K[^`]+(?=`)')"
    wait_job
}

@test "another partition must fit the job's time and nodes" {
    run_job -p narrow -N2 -t 2 --mem=200M 'hog 900'
    assert_matches "$(advice 1)" '^Or --partition=pair '
    run_job -p narrow -N2 -t 3 --mem=200M 'hog 900'
    assert_matches "$(advice 1)" '^Or --partition=roomy '
}

@test "another partition must have the job's nodes, and not cost it more CPUs" {
    on login 'scontrol create PartitionName=first Nodes=n1 MaxMemPerNode=450
        scontrol create PartitionName=costly Nodes=n[1-3] MaxMemPerCPU=26'
    run_job -p narrow -w n3 --mem=200M 'hog 900'
    local elsewhere
    elsewhere=$(advice 1)
    run_job -p narrow -w n1 --mem=200M 'hog 900'
    assert_matches "$(advice 1)" '^Or --partition=first '
    on login 'scontrol delete PartitionName=first; scontrol delete PartitionName=costly'
    assert_matches "$elsewhere" '^Or --partition=roomy '
}

@test "a limit that Slurm did not apply to a request is not held against it" {
    submit -p narrow -n2 --mem-per-cpu=150M 'hog 900'
    within 10 job_has_left "$JOB" || skip "this Slurm does apply it"
    [[ $(alice swhy show --json "$JOB" | jq '[.. | .allocated? // 0] | max') == $((300 << 20)) ]] || skip "this Slurm spreads the tasks"
    assert_equal "$(advice 0)" --mem-per-cpu=300M.
}

@test "a hidden partition's limit holds for a job that ran in it" {
    run_job -p hidden --mem=400M 'hog 900'
    assert_matches "$(advice 0)" '^--mem=510M\. .* partition hidden'
}

@test "a request for each CPU is replaced" {
    run_job -p narrow -N1 -n2 --mem-per-cpu=80M 'srun hog 900'
    assert_matches "$(advice 0)" '^--mem=200M in place of --mem-per-cpu\.'
    assert_matches "$(advice 2)" 'more nodes.* with --mem=200M in place of'
    run_job -p narrow -N2 -n2 --mem=200M true
}

@test "a step is not told to ask for more than a node gives" {
    run_job -p narrow --mem=200M 'srun --mem=150M hog 900'
    assert_matches "$(advice 0)" '^srun --mem=200M, the most that a node of partition narrow gives\. .* the job has 200 MiB\.$'
}

@test "without Slurm, the request is simply doubled" {
    run_job -p narrow --mem=160M 'hog 900'
    assert_equal "$(alice swhy --no-slurm --json "$JOB" | jq -r '.cause.advice[0]')" --mem=320M.
}
