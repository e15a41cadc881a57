#!/bin/sh
# A real NFS server and client under the service, in a guest with systemd. Prints what it sees under
# headings, for test_fs_guest.py to judge. /work/stage is what `make install` gave.
set -eu
LOGS=/var/log/bpfsample
V3=vers=3,nolock,retry=0,actimeo=0,timeo=5

see() { # HEADING COMMAND...
	echo "== $1"
	shift
	"$@" 2>&1
}

record_count() { gzip -dc "$LOGS"/*.gz 2>/dev/null | grep -c ^END || true; }

await_records() { # COUNT
	goal=$(($(record_count) + $1))
	until [ "$(record_count)" -ge $goal ]; do sleep 0.25; done
}

measure() { # COMMAND...
	rm -f /tmp/run.log
	bpfsample --only fs -i 60 --no-tables -o /tmp/run.log -- "$@" >/dev/null
	bpfsample report --total --format csv --scope fs /tmp/run.log
}

cp -R /work/stage/. /
mkdir -p /home/u /bound /scratch
nfs_server.sh

# Stand-ins, at the real paths, for what the sandbox must also let through.
mount -t tmpfs -o mode=700 none /sys/kernel/debug
mount -t tmpfs none /sys/class/drm
mkdir -p /sys/kernel/debug/lustre/llite/lfs-ffff0001 /sys/class/drm/card0/device
echo 'snapshot_time 1.0 secs.nsecs' >/sys/kernel/debug/lustre/llite/lfs-ffff0001/stats
echo 0x1002 >/sys/class/drm/card0/device/vendor
echo 4096 >/sys/class/drm/card0/device/mem_info_vram_used

printf '[Automount]\nWhere=/scratch\n' >/etc/systemd/system/scratch.automount
printf '[Unit]\nDefaultDependencies=no\n[Mount]\nWhat=127.0.0.1:/\nWhere=/scratch\nType=nfs4\n' \
	>/etc/systemd/system/scratch.mount
echo 'BPFSAMPLE_OPTIONS="-i 500ms --only fs,gpu"' >>/etc/default/bpfsample
systemctl daemon-reload
systemctl start scratch.automount bpfsample

mount -t nfs -o $V3 127.0.0.1:/srv/home /home/u
mount --bind /home/u /bound
see writes measure dd if=/dev/zero of=/home/u/file bs=64K count=32 oflag=direct status=none
see reads measure dd if=/bound/file bs=32K count=48 iflag=direct status=none
exec 3</home/u/file
# shellcheck disable=SC2046 # a word for each call
see stats measure stat $(yes - | head -n 100) <&3
exec 3<&-
see not-triggered grep -c ' /scratch ' /proc/mounts

dd if=/dev/zero of=/scratch/file bs=4K count=10 oflag=direct status=none
await_records 2
umount /scratch
await_records 2

# The server stops answering while a write is under way.
exec 3>/home/u/other
ip link set lo down
bpfsample explain -i 500ms --format json -o /tmp/findings -- \
	dd if=/dev/zero bs=4K count=1 oflag=direct conv=notrunc status=none >&3 &
until pgrep -r D -x dd >/dev/null; do sleep 0.25; done
see dead-from record_count
await_records 6
see dead-until record_count
see writers pgrep -c -r D -x dd
ip link set lo up
wait $!
see findings cat /tmp/findings
exec 3>&-

await_records 2
cat /proc/self/mountstats >/tmp/mountstats
see helpers pgrep -c bpfsample-gpu
bpfsample pause
see helpers-paused pgrep -c bpfsample-gpu || true
systemctl stop bpfsample
see age grep -m 1 age: /tmp/mountstats
# It gives rates over the mount's age, so it must see the same text.
# shellcheck disable=SC2016 # for the inner shell
see nfsiostat sh -c 'mount --bind /tmp/mountstats /proc/$$/mountstats && exec nfsiostat /home/u'
see mountstats grep -m 22 -E '^\s+[A-Z]+:' /tmp/mountstats
see rows bpfsample report --format csv "$LOGS"/*.gz
see totals bpfsample report --total --format csv "$LOGS"/*.gz
