#!/bin/sh
# In a guest: runs /lab/command, sends its stdout, stderr and status to the host on virtio ports
# 1, 2 and 3, and powers off.
set -e
trap 'poweroff -ff' EXIT
export HOME=/root

port() { # NUMBER
	echo /dev/vport*p"$1"
}

until [ -e "$(port 3)" ]; do
	sleep 0.05
done

# A port can be opened only once, so the command gets pipes: then >/dev/stderr works.
mkfifo -m 666 /lab/stdout /lab/stderr
cat /lab/stdout >"$(port 1)" &
stdout_relay=$!
cat /lab/stderr >"$(port 2)" &
stderr_relay=$!

cd /work
status=0
PATH=/work:$PATH setsid sh /lab/command </dev/null >/lab/stdout 2>/lab/stderr || status=$?

# Processes left behind would hold the pipes open. They are stopped first so that none can fork.
set +e
kill -s STOP -- -1
for process in /proc/[0-9]*; do
	case ${process#/proc/} in
	1 | "$$" | "$stdout_relay" | "$stderr_relay") ;;
	*) [ ! -e "$process/exe" ] || kill -s KILL "${process#/proc/}" ;;
	esac
done
kill -s CONT -- -1
wait "$stdout_relay" "$stderr_relay"
echo "$status" >"$(port 3)"
