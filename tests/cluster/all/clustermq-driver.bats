#!/usr/bin/env bats
# shellcheck disable=SC2016

load ../helpers

@test "workers whose clustermq driver crashed are one answer, which names the driver" {
    need_env r
    run alice 'PATH=$ENVS/r/bin:$PATH timeout 120 Rscript $FIXTURES/clustermq-crash.R'
    assert_status 137
    eventually 60 queue_is_empty
    within 2 no_step_is_watched || true
    run alice swhy --name 'cmq*'
    assert_success
    output=$(xargs -d '\n' <<<"$output" | tr -s ' ')
    assert_output 'all 4 tasks (failed )?together: lost the connection to the driver on login'
    assert_output 'submitted there by R \(pid'
}
