# shellcheck shell=bash
# What the scripts share. They build from a copy under $CACHE, so that root leaves no file in the
# checkout, and a checkout that has been configured in place does not get in the way.

source "$(dirname "${BASH_SOURCE[0]}")/../tests/cluster/lib/common.sh"

# need_root PURPOSE
need_root() {
    ((EUID == 0)) || die "needs root, $1. Run: sudo $0"
    echo "This script needs root, $1. You are root, so it goes ahead."
    umask 022
}

heading() { printf '\n== %s\n' "$*"; }

# Elsewhere, the user installs the packages that install-deps names.
install_deps() {
    if type -P apt-get >/dev/null; then "$PROJECT/scripts/install-deps" "$@"; fi
}

# copy_project FOLDER: the sources only. A file's time changes only with its content, so make does the least.
copy_project() {
    mkdir -p "$1"
    rsync --recursive --links --checksum --perms --chmod=a+rX --delete --filter=':- .gitignore' \
        --exclude={.git,.libs,.deps,.dirstamp,'*.o','*.lo','*.la',/config.status,/config.h,/Makefile,/libtool} \
        "$PROJECT/" "$1"
}

# quietly LOG COMMAND...: shows the end of its output only if it fails.
quietly() {
    local log=$1
    shift
    "$@" >>"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    echo "${0##*/}: $1 failed; its whole output is in $log." >&2
    return 1
}

# with_progress COMMAND...: says every 20 s that it is still at work, and how far make has come.
with_progress() {
    local ticker status=0 began=$SECONDS
    (
        while sleep 1 >/dev/null 2>&1 && is_alive $$; do
            (((SECONDS - began) % 20)) ||
                echo "  $((SECONDS - began)) s: $(grep -cE '^ +(CC|CXX) ' "$BUILD_LOG" || true) files compiled"
        done
    ) &
    ticker=$!
    "$@" || status=$?
    kill "$ticker" 2>/dev/null || true
    wait "$ticker" 2>/dev/null || true
    return "$status"
}

# configure_variant NAME [CONFIGURE-ARGUMENT]...: sets SOURCE_DIR, BUILD_DIR, BUILD_LOG and PREFIX.
# The variant is this process's until it ends.
configure_variant() {
    local top=$CACHE/builds/$1 recipe compilers=()
    shift
    SOURCE_DIR=$top/source BUILD_DIR=$top/build BUILD_LOG=$top/build.log PREFIX=$top/prefix
    mkdir -p "$top"
    hold_until_exit "$top/lock"
    : >"$BUILD_LOG"
    copy_project "$SOURCE_DIR" || return
    if type -P ccache >/dev/null; then compilers=("CC=ccache ${CC:-gcc}" "CXX=ccache ${CXX:-g++}"); fi
    recipe=$(cd "$SOURCE_DIR" && { echo "$* ${compilers[*]}" && find . -name '*.am' -o -name '*.ac' | sort | xargs cat; } | sha256sum)
    [[ $(cat "$BUILD_DIR/recipe" 2>/dev/null) != "$recipe" ]] || return 0
    rm -rf "$BUILD_DIR" && mkdir "$BUILD_DIR" &&
        quietly "$BUILD_LOG" autoreconf -fi "$SOURCE_DIR" &&
        (cd "$BUILD_DIR" && quietly "$BUILD_LOG" ../source/configure --prefix="$PREFIX" "${compilers[@]}" "$@") &&
        echo "$recipe" >"$BUILD_DIR/recipe"
}

# A process of its own holds the lock, so that nothing which we start inherits it. tail must not keep
# the pipe, because it ends as soon as that has no reader.
hold_until_exit() {
    flock --nonblock "$1" true || echo "${0##*/}: waiting for another run that uses ${1%/*}" >&2
    read -r < <(flock "$1" sh -c "echo; exec tail -s 0.1 --pid=$$ -f /dev/null >/dev/null" 2>/dev/null)
}

# build_and_install [CONFIGURE-ARGUMENT]...: into $PREFIX.
build_and_install() {
    if [[ -d $CACHE/builds/plain/prefix ]]; then
        echo "Bringing the build of swhy up to date."
    else
        echo "Building swhy; the first time takes a few minutes."
    fi
    # Without debugging information and -O2, because somebody is waiting.
    configure_variant plain "CXXFLAGS=${CXXFLAGS:--O1}" "$@" &&
        with_progress quietly "$BUILD_LOG" make -C "$BUILD_DIR" -j"$(nproc)" &&
        rm -rf "$PREFIX" &&
        quietly "$BUILD_LOG" make -C "$BUILD_DIR" install
}

# Builds everything under ASan and UBSan, and notes the compiler's commands for clang-tidy.
build_sanitized() {
    configure_variant sanitized --enable-werror --enable-sanitizers 'CFLAGS=-O0 -g1' 'CXXFLAGS=-O0 -g1' &&
        quietly "$BUILD_LOG" bear --append --output "$BUILD_DIR/compile_commands.json" -- \
            make -C "$BUILD_DIR" -j"$(nproc)" check TESTS=
}
