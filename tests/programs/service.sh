#!/bin/sh
# Takes the service through its life in a guest with systemd. Prints what it sees under headings,
# for test_service.py to judge. /work/stage is what `make install` gave, without the programs.
set -u
LOGS=/var/log/bpfsample SHARE=/usr/local/share/bpfsample
DROP_INS=/etc/systemd/system/bpfsample.service.d

see() { # HEADING COMMAND...
	echo "== $1"
	shift
	"$@" 2>&1
}

await() { # COMMAND...
	tries=200
	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || { echo "waited in vain for $*" >&2 && return 1; }
		sleep 0.25
	done
}

property() { systemctl show --value -p "$1" bpfsample; }
has_ended() { [ ! -e "/proc/$pid" ]; }
record_count() { gzip -dc "$LOGS"/*.gz 2>/dev/null | grep -c ^END; }
has_records() { [ "$(record_count)" -ge "$1" ]; }
await_records() { await has_records $(($(record_count) + 2)); }
perf_events() { find "/proc/$pid/fd" -lname '*perf_event*' 2>/dev/null | wc -l; }
has_events() { [ "$(perf_events)" = "$1" ]; }
lacks_events() { ! has_events "$1"; }
is_paused() { if [ -e /run/bpfsample.paused ]; then echo paused; else echo counting; fi; }

slurm() { # SCRIPT JOB [CONSTRAINTS]
	env -i SLURM_JOB_ID="$2" SLURM_JOB_CONSTRAINTS="${3-}" "$SHARE/slurm/$1"
	echo "$? $(is_paused)"
}

cp -R /work/stage/. /
mkdir -p "$DROP_INS" /dev/infiniband /etc/tmpfiles.d
# No driver answers to these, so an open that the sandbox allows fails with ENXIO.
mknod -m 600 /dev/infiniband/umad0 c 231 0
mknod -m 600 /dev/disk0 b 240 0
cat >"$DROP_INS/test.conf" <<'END'
[Service]
WatchdogSec=5
RestartSec=0
ExecStartPre=-sh -c 'exec >/var/log/bpfsample/sandbox 2>&1; head /dev/infiniband/umad0 /dev/disk0; touch /etc/x /run/x'
END
echo 'BPFSAMPLE_OPTIONS="-i 300ms -I veth* --jobs=/system.slice/*.service"' >>/etc/default/bpfsample
# As before systemd 251.
echo DefaultLimitMEMLOCK=64K >>/etc/systemd/system.conf
systemctl daemon-reload

systemctl start bpfsample
see ready ls "$LOGS"
pid=$(property MainPID)
see capabilities grep ^CapEff "/proc/$pid/status"
see sandbox cat "$LOGS/sandbox"
rm "$LOGS/sandbox"
ip link add veth0 type veth peer name veth1
ip link set veth0 up
ip link set veth1 up
await_records

counting=$(perf_events)
see counting perf_events
bpfsample pause
see paused perf_events
await_records
bpfsample resume
await has_events "$counting"
see resumed perf_events
touch /var/run/likwid.lock
chown nobody /var/run/likwid.lock
await lacks_events "$counting"
see likwid-taken perf_events
chown root /var/run/likwid.lock
await has_events "$counting"
see likwid-returned perf_events

echo '== shared-node'
slurm prolog 1 'nohwperf&big'
slurm prolog 2 'big&hwperf'
slurm prolog 3 hwperf
slurm epilog 2
slurm epilog 1
slurm epilog 3
echo '== admin-pause'
bpfsample pause
slurm prolog 4 hwperf
slurm epilog 4
bpfsample resume
slurm prolog 5 hwperf
slurm epilog 5
echo '== failing-prolog'
chmod -x /usr/local/bin/bpfsample
slurm prolog 6 hwperf
slurm epilog 6
chmod +x /usr/local/bin/bpfsample

mkdir /tmp/moved
mv "$LOGS"/*.gz /tmp/moved
systemctl reload bpfsample
await_records
see reloaded ls "$LOGS"
see restarts-while-healthy property NRestarts

kill -s STOP "$pid"
await has_ended
await_records
see restarts property NRestarts

systemctl stop bpfsample
see stopped systemctl show -p Result -p ExecMainStatus bpfsample
see rows bpfsample report --format csv /tmp/moved/*.gz "$LOGS"/*.gz
see log zcat "$LOGS"/*.gz

touch -d '91 days ago' "$LOGS/old.log.gz"
touch -d '89 days ago' "$LOGS/recent.log.gz"
systemd-tmpfiles --clean
see retention-off ls "$LOGS"
cp "$SHARE/retention.conf" /etc/tmpfiles.d/bpfsample.conf
systemd-tmpfiles --clean
see retention-on ls "$LOGS"

ln -s /dev/null "$DROP_INS/perf-paranoid.conf"
rm "$DROP_INS/test.conf"
systemctl daemon-reload
see paranoid-3 systemctl start bpfsample
sysctl -q kernel.perf_event_paranoid=2
systemctl restart bpfsample
pid=$(property MainPID)
see least-capabilities grep ^CapEff "/proc/$pid/status"
await_records
see least-counting perf_events

echo 'BPFSAMPLE_OPTIONS="-i never"' >>/etc/default/bpfsample
systemctl restart bpfsample 2>/dev/null
see wrong-options systemctl show -p ActiveState -p ExecMainStatus bpfsample
journalctl --sync
see journal journalctl --output=cat
