#!/usr/bin/env bats
# The command and the library, on a cluster without accounting.
# shellcheck disable=SC2016,SC2030,SC2031,SC2153

load helpers
load reading

# The tests only read these jobs, so they run once, side by side.
setup_file() {
    cluster_up --journal --toml 'support_group = "support"'
    chgrp "$(on login getent group support | cut -d: -f3)" "$STORE" && chmod 3777 "$STORE"
    export JOBS=$CLUSTER_DIR/jobs
    install -d -m 777 "$JOBS" && cd "$JOBS" || return
    submit -J fine 'srun true' && export FINE=$JOB
    submit -J $'odd\e[2J"name' -N2 --mem=100M 'srun sh -c "[ \$SLURM_PROCID = 0 ] || { sleep 1; exec hog 400; }"' && export OOM=$JOB
    submit --array=0-11 --mem=50M '[ $((SLURM_ARRAY_TASK_ID % 5)) != 2 ] || crash segv' && export ARRAY=$JOB
    submit -n1 : -n1 'srun --het-group=1 crash segv' && export HET=$JOB
    BEFORE='export MY_TOKEN=opensesame' submit -o secret.log 'echo "password=hunter2"; srun sh -c "exit 3" sh --api-key hunter2' && export SECRET=$JOB
    JOB_USER=bob submit 'crash ill' && export BOBS=$JOB
    eventually 60 queue_is_empty
    wait_job
}

@test "jobs are taken as people paste them" {
    run alice swhy --json "$OOM.0" "$OOM.batch" "${ARRAY}_7,${ARRAY}_[0-3,5]" "$HET+1" "$JOBS/slurm-$FINE.out" "$JOBS/secret.log"
    assert_success
    assert_equal "$(jq -r .job <<<"$output" | xargs)" "$OOM $OOM ${ARRAY}_7 ${ARRAY}_[0-3,5] $HET+1 $FINE $SECRET"
    assert_equal "$(jq -r .cause.kind <<<"$output" | head -n 2 | xargs)" "oom.limit oom.limit"
    assert_equal "$(alice swhy --json | jq -r .job)" "$SECRET"
    run alice swhy 999
    assert_status 1
    assert_output '^swhy: no job 999: '
    for wrong in 12x lst --jsno --name; do
        run alice swhy "$wrong"
        assert_status 2
    done
    run alice swhy "$OOM" show
    assert_status 2
    assert_output "did you mean swhy show $OOM"
}

@test "an array is one table, and a heterogeneous job one cause" {
    run alice swhy "$ARRAY"
    assert_output '2 of 12 tasks failed'
    assert_output '^ +10 +0-1,3-6,8-11 .* completed$'
    assert_output 'Rerun +--array=2,7$'
    assert_fits
    JOB=$HET assert_cause task.crash
    JOB=$HET assert_verdict '.name | test("^job-\\w+.sh$")'
    assert_equal "$(alice swhy show --json "$HET" | jq -r .job)" "$HET+1"
}

@test "every answer fits 80 columns and its schema, and a job's text stays text" {
    for call in "explain $OOM" "explain $ARRAY" "explain $HET" "show $OOM" list nodes doctor "prune --dry-run" "bundle --dry-run $OOM"; do
        run alice "swhy ${call#explain }"
        assert_success
        assert_fits
        refute_output $'\e'
        assert_schema "${call%% *}" "$(alice "swhy --json ${call#explain }")"
    done
    assert_schema diff "$(alice swhy --json diff "$FINE" "$OOM")"
    assert_schema addr "$(alice swhy --json addr mgmt0)"
    run alice swhy show "$OOM"
    assert_output '^  0 +[a-z]+ +=*x +failed$'
    assert_output '100 MiB \|.*X.* limit$'
    assert_equal "$(alice swhy list -n -o job,kind | awk -v job="$OOM" '$1 == job { print $2 }')" oom.limit
}

@test "the list can be of failed jobs alone" {
    assert_equal "$(alice swhy list --failed -n -o job | xargs)" "$SECRET $HET $ARRAY $OOM"
}

@test "colour comes only on a terminal, and never under NO_COLOR" {
    run alice "TERM=xterm script -qec 'swhy $FINE' /dev/null </dev/null"
    assert_output $'\e\\[1m'
    run alice "NO_COLOR=1 TERM=xterm script -qec 'swhy $FINE' /dev/null </dev/null"
    assert_output "^Job $FINE"
    refute_output $'\e'
}

@test "a user reads only their own records; root and support staff read all" {
    run as bob swhy "$OOM"
    assert_status 1
    assert_output "is alice's"
    run as bob swhy --no-slurm "$OOM"
    assert_status 1
    run as bob cat "$(records_of "$OOM" | head -n 1)"
    assert_output 'Permission denied'
    for reader in root carol; do
        JOB_USER=$reader JOB=$OOM assert_cause oom.limit
        assert_equal "$(as "$reader" swhy nodes --json | jq '[.nodes[].users] | max')" 2
    done
    run as carol swhy nodes --prometheus
    assert_output '^swhy_node_failures_by_kind\{node="n[1-3]",kind="oom.limit"\} 1$'
}

@test "root and staff open no file for a record that its owner could not" {
    run_job 'exit 1'
    for reader in root carol; do
        as "$reader" "umask 077; echo private-words >$WORK/$reader-$JOB"
        alice ln -sf "$WORK/$reader-$JOB" "slurm-$JOB.out"
        as "$reader" swhy bundle "$JOB" -o "$reader.tar.gz"
        run tar -xzOf "$reader.tar.gz"
        assert_output 'the log, which cannot be read'
        refute_output private-words
    done
}

@test "a record that NFS calls stale, as when a node has just replaced it, is read again" {
    need_program strace
    local record
    record=$(find "$STORE" -type f -path "*/$FINE/*batch*")
    ask_with_stale_reads() {
        alice strace -f -o /dev/null -P "$record" -e "inject=read:error=ESTALE:when=$1" swhy --json --no-slurm "$FINE"
    }
    assert_equal "$(ask_with_stale_reads 1)" "$(alice swhy --json --no-slurm "$FINE")"
    assert_matches "$(ask_with_stale_reads 1..2)" 'Stale file handle'
}

@test "a folder squatted by another user blocks nobody, and is not believed" {
    local uid
    uid=$(as carol id -u)
    as bob "mkdir -m 777 $STORE/$uid"
    JOB_USER=carol run_job 'crash segv'
    JOB_USER=carol assert_verdict '.cause.kind == "task.crash" and (.steps | length) == 1'
    chmod 00000 "$STORE/$(alice id -u)"
    run on login swhy doctor --json
    chmod 2750 "$STORE/$(alice id -u)"
    rmdir "$STORE/$uid"
    assert_output "$STORE/$uid, since it belongs to bob and not to carol"
    assert_output 'The owner is shut out of'
}

@test "a bundle says what it holds, and holds no secret" {
    run alice swhy bundle "$SECRET"
    assert_success
    assert_output "$SECRET/records.jsonl"
    run tar -xzOf "swhy-$SECRET.tar.gz"
    assert_output '^password=\[removed\]'
    refute_output 'hunter2|opensesame'
    run alice swhy bundle "$SECRET"
    assert_status 1
    assert_output 'exists already'
}

@test "a waiting job and a running job are answered, and an old job with the id is not mixed in" {
    submit --hold 'sleep 60'
    local old new
    old=$(records_of "$BOBS")
    new=$(dirname "$(dirname "$(records_of "$FINE" | head -n 1)")")/$JOB
    alice mkdir "$new"
    jq -c ".key.job = $JOB | .key.owner = $(alice id -u)" "$old" | alice "cat >$new/$JOB.${old##*/"$BOBS".}"
    assert_equal "$(alice swhy --json --no-slurm "$JOB" | jq -r .cause.kind)" task.crash
    assert_verdict '.state == "PENDING" and .cause.kind == "none" and (.cause.summary | test("held|hold"))'
    alice scontrol release "$JOB"
    wait_running
    assert_verdict '.state == "RUNNING" and .cause.kind == "none"'
}

@test "a log alone is enough for an answer that is not called confirmed" {
    printf '\033[31m 1: slurmstepd: error: Detected 1 oom-kill event(s) in StepId=77.0.\033[0m\r\n\377\376\r\n' >lost.log
    run alice "swhy --json lost.log; swhy --json - <lost.log; gzip <lost.log | swhy --json -"
    assert_equal "$(jq -r '.cause | .kind + " " + .confidence' <<<"$output" | uniq)" 'oom.limit likely'
}

@test "the journal serves through systemd-journal-remote, and a forged entry is not believed" {
    need_program /lib/systemd/systemd-journal-remote
    local record
    record=$(jq -c '.key.job = 999' "$(records_of "$FINE" | head -n 1)")
    printf 'MESSAGE=x\nSYSLOG_IDENTIFIER=swhy\nSWHY_JOB=999\nSWHY_RECORD=%s\n' "$record" >entry
    as_on bob n1 'logger --journald=entry'
    sed 's/999/998/' entry | as_on alice n1 'logger --journald'
    mkdir remote
    for node in n1 n2 n3; do
        on "$node" 'journalctl --sync; journalctl -o export -t swhy' | /lib/systemd/systemd-journal-remote -o "remote/$node.journal" -
    done
    echo "store = \"$WORK/none\"" >bare.toml
    ask() { on login "SWHY_CONF=bare.toml swhy --json --no-slurm --journal=remote $*"; }
    assert_equal "$(ask "$OOM" | jq -r '.cause.kind + " " + .user')" 'oom.limit alice'
    assert_equal "$(ask "$ARRAY" | jq -r .rerun)" --array=2,7
    assert_equal "$(ask nodes | jq '[.nodes[].kinds["oom.limit"]] | add')" 1
    assert_equal "$(ask 998 | jq -r .job)" 998
    run on n1 "SWHY_CONF=bare.toml swhy nodes --json | jq -r '.jobs > 0, .missing[]'"
    assert_equal "${lines[0]}" true
    assert_output '^the store, which cannot be read'
    run ask 999
    assert_status 1

    run journalctl -D remote -o cat --output-fields=MESSAGE_ID SWHY_EVENT=out-of-memory
    assert_matches "$(grep -A1 -- "-- ${lines[0]}" "$SWHY_PREFIX/lib/systemd/catalog/swhy.catalog")" 'ran out of memory'
}

@test "the examples and the completions work" {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$SWHY_PREFIX/lib/pkgconfig pkg-config --cflags --libs swhy)
    cc -std=c99 -Wall -Wextra -Werror "$PROJECT/examples/why.c" "${flags[@]}" -o why
    cp "$PROJECT/examples/retry.py" "$PROJECT/tools/completion/swhy" .
    run alice "export LD_LIBRARY_PATH=$SWHY_PREFIX/lib; ./why $OOM; /usr/bin/python3 retry.py $OOM"
    assert_equal "$output" $'oom.limit (confirmed)\noom.limit: retry with more memory'
    assert_equal "$(nm -D --defined-only "$SWHY_PREFIX/lib/libswhy.so" | grep -cv SWHY_1)" 0
    offers() { alice "source ./swhy; COMP_WORDS=(swhy $*); COMP_CWORD=$#; _swhy swhy; echo \${COMPREPLY[*]}"; }
    assert_equal "$(offers doc)" doctor
    assert_equal "$(offers nodes --pro)" --prometheus
    assert_matches "$(offers show "$OOM")" "^$OOM\b"
}

@test "the doctor names each fault with its fix" {
    run on login swhy doctor
    assert_success
    assert_output "built for Slurm|$(slurm_release)\."
    configure 'keep_day = 3'
    chmod 755 "$STORE"
    run on login swhy doctor --json
    chmod 3777 "$STORE"
    assert_status 1
    assert_equal "$(jq -r '.checks[] | select(.status == "fault") | .check' <<<"$output" | xargs)" 'config store'
    assert_output "chmod 3777 $STORE"

    configure 'netif = "fabrik"' '[netif.aliases]' 'fabric = "ens*"' '[partition.mian]' 'mode = "off"'
    run on login swhy doctor --json
    assert_output 'Did you mean main\?'
    assert_output 'Did you mean fabric\?'
    assert_output 'but \\"off\\" in mian'

    configure 'mode = "off"' '[netif.aliases]' 'fabric = "198.51.100.0/33"' '[partition.main]' 'mode = "on"'
    chmod 600 "$SWHY_TOML"
    run on login swhy doctor --json
    chmod 644 "$SWHY_TOML"
    assert_output 'alias \\"fabric\\" is broken'
    assert_output "chmod a\+r $SWHY_TOML"
    refute_output 'nothing is recorded'
}

@test "the doctor says who cannot read swhy.toml, and who can change it" {
    findings() { jq -r '.checks[] | select(.status != "ok") | "\(.status): \(.detail) \(.fix)"' <<<"$output"; }
    configure 'mode = "record"'
    chmod 600 "$SWHY_TOML"
    run alice swhy doctor --json
    chmod 666 "$SWHY_TOML"
    assert_matches "$(findings)" 'fault: .*Permission denied.*all users can read'
    refute_matches "$(findings)" 'the mode is|None is configured'
    run on login swhy doctor --json
    chmod 644 "$SWHY_TOML"
    assert_matches "$(findings)" 'fault: Any user can change .*chmod go-w'
    chown "$(alice id -u)" "$SWHY_TOML"
    run on login swhy doctor --json
    chown root "$SWHY_TOML"
    assert_matches "$(findings)" 'warning: alice can change'
    configure 'tracer = false'
    run on n1 swhy doctor --json
    refute_matches "$(findings)" 'can change'
    assert_matches "$(findings)" 'still loaded on n1'
}

@test "a store that cannot be read is named in what is missing, also beside older records at home" {
    echo 'store = "/srv/absent"' >"$SWHY_TOML"
    alice 'mkdir -p ~/.local/state/swhy'
    for call in "$OOM" list; do
        run alice "swhy $call --json | jq -r '.missing[]'"
        assert_output 'the store, which cannot be read: /srv/absent'
    done
}

@test "a search that cannot reach the store says so, whether it finds an older job at home or none" {
    folder=$STORE/$(alice id -u)
    alice "mkdir -p ~/.local/state/swhy && cp -r $folder/* ~/.local/state/swhy"
    mode=$(stat -c %a "$STORE") && chmod 700 "$STORE"
    older=$(alice 'swhy --no-slurm --json; swhy --no-slurm --json --name "*"; rm -r ~/.local/state/swhy')
    none=$(alice "swhy --no-slurm $OOM; swhy 99999; swhy --no-slurm; swhy --no-slurm --name x; true" 2>&1)
    chmod "$mode" "$STORE"
    assert_equal "$(jq -r '.missing[]' <<<"$older" | grep -c '^the store, which cannot be read')" 2
    assert_equal "$(grep -c 'Not searched: the store, which cannot be read' <<<"$none")" 4
    refute_matches "$none" 'no records'
}

@test "the doctor finds a folder that is closed to its own user, and its fix opens it" {
    folder=$STORE/$(alice id -u)
    chmod 00000 "$folder"
    answer=$(alice "swhy --no-slurm $OOM" 2>&1 || true)
    fix=$(alice swhy doctor --json | jq -r '.checks[] | select(.check == "store") | .fix // ""')
    on login "$fix"
    assert_matches "$answer" "Not searched: the records in $folder"
    assert_equal "$(alice swhy --no-slurm --json "$OOM" | jq -r .cause.kind)" oom.limit
    assert_equal "$(as carol swhy --no-slurm --json "$OOM" | jq -r .cause.kind)" oom.limit
}

@test "a folder that changed hands or is open to all is named, and the doctor's fix brings its records back" {
    folder=$STORE/$(alice id -u)
    local mishap
    for mishap in 'chown -R root:belongs to root and not to alice' 'chmod -R 777:is open for anyone to write'; do
        ${mishap%:*} "$folder"
        answer=$(alice "swhy --no-slurm $OOM" 2>&1 || true)
        pruning=$(on login swhy prune --dry-run 2>&1)
        check=$(on login swhy doctor --json | jq '.checks[] | select(.check == "store")')
        fix=$(jq -r '.fix // "" | sub(".*: "; "")' <<<"$check")
        on login "$fix"
        assert_matches "$answer" "Not searched: any records in $folder, since it ${mishap#*:}"
        assert_matches "$pruning" "left alone: any records in $folder"
        assert_matches "$(jq -r .detail <<<"$check")" "$folder, since it ${mishap#*:}"
        assert_equal "$(alice swhy --no-slurm --json "$OOM" | jq -r .cause.kind)" oom.limit
    done
}

@test "the doctor counts warnings in its headline, and tells of users' folders beside the store's own fault" {
    mkdir "$STORE"/{77,78}
    run on login swhy doctor
    headline=${lines[0]}
    chmod o-t "$STORE"
    run on login swhy doctor --json
    chmod o+t "$STORE"
    checks=$(jq -c '.checks[] | select(.check == "store")' <<<"$output")
    bash -c "$(jq -r 'select(.status == "warning") | .fix | sub(".*: "; "")' <<<"$checks")"
    owners=$(stat -c %u "$STORE"/{77,78} | sort | xargs) && rmdir "$STORE"/{77,78}
    assert_matches "$headline" ': no fault, but [1-9][0-9]* warnings?$'
    assert_equal "$(jq -r .status <<<"$checks" | xargs)" 'fault warning'
    assert_matches "$checks" 'and 1 other folder.*for each as for the first'
    assert_matches "$owners" '^0 7[78]$'
}

@test "a folder's name stays text in the doctor's fix" {
    local odd="$STORE/77.a b;'\$(touch ran)"
    as bob mkdir "$odd"
    fix=$(on login swhy doctor --json | jq -r '.checks[] | select(.check == "store") | .fix | sub(".*: "; "")')
    bash -c "$fix"
    owner=$(stat -c %u "$odd") && rmdir "$odd"
    assert_equal "$owner" 77
    [[ ! -e ran ]]
}

@test "the doctor notices a journald that has stopped" {
    journal_status() { on n3 swhy doctor --json | jq -r '.checks[] | select(.check == "journal") | .status'; }
    cluster stop journald n3
    stopped=$(journal_status)
    cluster start journald n3
    assert_equal "$stopped" warning
    assert_equal "$(journal_status)" ok
}

@test "support staff are told of a closed folder, and the doctor's fix opens its later records too" {
    folder=$STORE/$(alice id -u)
    chgrp -hR "$(alice id -g)" "$folder" && chmod -R g-srx "$folder"
    for call in "$OOM" 'list -u alice' nodes; do
        run as carol "swhy $call --json | jq -r '.missing[]'"
        assert_output "the records in $folder, which you may not read"
    done
    store_fix() { on login swhy doctor --json | jq -r '.checks[] | select(.check == "store") | .fix // ""'; }
    fix=$(store_fix)
    assert_matches "$fix" '^chgrp '
    on login "$fix"
    assert_equal "$(store_fix)" ''
    assert_equal "$(as carol swhy nodes --json | jq -c .missing)" '[]'
    run_job 'crash segv'
    assert_equal "$(as carol swhy --no-slurm --json "$JOB" | jq -r .cause.kind)" task.crash
}

@test "records answer while slurmctld is down" {
    cluster stop slurmctld
    run alice swhy --json "$OOM"
    cluster start slurmctld
    assert_equal "$(jq -r .cause.kind <<<"$output")" oom.limit
    assert_output "Slurm's view: "
}

@test "pruning takes old records: a user's own, or for root everyone's" {
    { records_of "$FINE" && records_of "$BOBS"; } | xargs touch -d '100 days ago'
    as carol swhy prune
    assert_equal "$(records_of "$BOBS" | wc -l)" 1
    run on login swhy prune
    assert_output '^Removed 3 records .* of 2 jobs'
    assert_equal "$(records_of "$FINE")$(records_of "$BOBS")" ''
    JOB=$OOM assert_cause oom.limit
}
