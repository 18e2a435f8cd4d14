#!/bin/sh
# Usage: sh run [test | sanitize | bench [ARGUMENT...]]. It needs the driver and a toolkit, and no Rust.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
export RTC_CORPUS="$here/corpus" RTC_TEST_REQUIRE=gpu,corpus,gpu-pack
task=${1:-test}
[ $# -eq 0 ] || shift

case $task in
test)
    RTC_CACHE_DIR=$(mktemp -d)
    export RTC_CACHE_DIR
    trap 'rm -rf "$RTC_CACHE_DIR"' EXIT
    "$here/rtc" doctor
    "$here/gpu" "$@"
    for example in @EXAMPLES@; do
        echo "== $example"
        "$here/$example"
    done
    echo "== shipped, with no toolkit"
    RTC_TOOLKIT=/nonexistent "$here/shipped"
    ;;
sanitize)
    # Several tests provoke errors from the driver on purpose.
    # The test of a split module runs nvcc many times at once, which can crash the sanitizer itself.
    compute-sanitizer --report-api-errors no --error-exitcode 1 "$here/gpu" \
        --skip a_sanitizer_names --skip a_split_module "$@"
    ;;
bench)
    "$here/bench" "$@"
    ;;
*)
    echo "unknown task: $task" >&2
    exit 2
    ;;
esac
