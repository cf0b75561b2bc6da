# shellcheck shell=bash disable=SC2154
# For the tests of reading back.

# assert_schema NAME JSON: against that definition of the JSON Schema, and against the whole.
assert_schema() {
    /usr/bin/python3 - "$PROJECT/docs/swhy.schema.json" "$1" "$2" <<'END'
import json, sys, jsonschema
schema, answer = json.load(open(sys.argv[1])), json.loads(sys.argv[3])
jsonschema.validate(answer, {**schema, "anyOf": [{"$ref": "#/$defs/" + sys.argv[2]}]})
jsonschema.validate(answer, schema)
END
}

assert_fits() { refute_matches "$output" '^.{81}'; }

# records_of JOB: the paths of its records in the store.
records_of() { find "$STORE" -path "*/$1/*.json" | sort; }

# count_calls PROGRAM: from now on, alice's calls of it with PATH=$WORK/bin:$PATH are noted in $WORK/calls.
count_calls() {
    mkdir -p "$WORK/bin"
    install -m 666 /dev/null "$WORK/calls"
    printf '#!/bin/sh\necho "$*" >>%s/calls\nexec %s "$@"\n' "$WORK" "$(type -P "$1")" >"$WORK/bin/$1"
    chmod 755 "$WORK/bin/$1"
}
