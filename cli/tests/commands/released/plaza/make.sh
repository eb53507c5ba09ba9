#!/bin/sh
# How the files ../plaza-* were made: sh make.sh PROGRAM, where that is lunatik 0.1.0. They are never written again.
# `sh make.sh PROGRAM cluster` made ../plaza-1.nats.tar.gz, which is the folder of nats-server, and the cluster- files.
set -eu
lunatik=$1 here=$(cd "$(dirname "$0")" && pwd) work=$(mktemp -d)
export LUNATIK_SOCKET="$work/socket"
cp -r "$here"/. "$work"
cd "$work"
cp probe.lsl chair/seat.lsl

keeping="--data data" nats='' prefix=''
serve() {
    nats-server -a 127.0.0.1 -p 14222 -js -sd . &
    nats=$! keeping="--cluster nats://127.0.0.1:14222 --node old" prefix=cluster-
    sleep 1
}
if [ "${2:-}" = cluster ]; then serve; fi

start() {
    # shellcheck disable=SC2086 # It is several arguments.
    "$lunatik" daemon $keeping --checkpoint 3600s --allow io --no-cache &
    daemon=$!
    sleep 1
}
run() { "$lunatik" eval plaza "$(sed 1d "$1")"; }
trap 'kill -9 $daemon $nats; rm -r "$work"' EXIT

start
"$lunatik" load plaza glue.lua chair --allow io
"$lunatik" load plaza probe.lsl --copies 3
"$lunatik" load plaza probe.lsl --as lone
# A state that has Lua only for its world.
"$lunatik" load bare chair
# One that is stored before the object that it replaces has gone.
"$lunatik" load twice chair
"$lunatik" load twice chair --ossl
run act.lua
# The temporary object has three seconds left.
sleep "${AGE:-57}"
"$lunatik" load plaza pend.lua
kill -9 $daemon
wait $daemon || true
if [ "$nats" ]; then
    kill $nats
    wait $nats || true
    tar --owner=0 --group=0 -c jetstream | gzip -9n > "$here/../plaza-1.nats.tar.gz"
    serve
    # The killed node's lease runs out.
    sleep 8
else
    gzip -9nc data/store.redb > "$here/../plaza-1.redb.gz"
    cp state.snapshot "$here/../plaza-1.snapshot"
    cp script.snapshot "$here/../plaza-script-1.snapshot"
fi

# What that release itself makes of its store.
start
until "$lunatik" list plaza > /dev/null; do sleep 1; done
sleep 4
run look.lua > "$here/${prefix}look.txt"
sleep 1
run logs.lua > "$here/${prefix}logs.txt"
