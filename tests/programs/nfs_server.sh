#!/bin/sh
# In a guest with nfs-kernel-server: exports /srv/home, and /srv/scratch as the root of NFS 4.
set -eu
mkdir -p /srv/home /srv/scratch /run/rpcbind /var/lib/nfs/v4recovery /mnt
touch /etc/exports /var/lib/nfs/etab /var/lib/nfs/rmtab
echo _rpc:x:999:65534::/run/rpcbind:/bin/false >>/etc/passwd
mount -t tmpfs home /srv/home
mount -t tmpfs scratch /srv/scratch
mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
exportfs -o rw,no_root_squash,fsid=1 127.0.0.1:/srv/home
exportfs -o rw,no_root_squash,fsid=0 127.0.0.1:/srv/scratch
rpc.mountd
rpc.nfsd 2
echo Y >/proc/fs/nfsd/v4_end_grace
