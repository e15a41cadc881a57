#!/bin/sh
# A guest's first process: prepares the guest, then hands over to run.sh or to systemd.
set -e
trap 'poweroff -f' EXIT
export PATH=/bin
/bin/busybox --install -s /bin

for module in /lab/modules/*; do
	insmod "$module"
done
hostname guest

if [ -d /debian ]; then
	# Services get their own view of the files only if the root is a mount of its own.
	mount --bind /debian /debian
	cd /debian
	mount --move . /
	exec chroot . /lib/systemd/systemd --unit=lab.service
fi

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
exec /lab/run
