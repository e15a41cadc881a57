"""A sample of 500 NFS mounts, in a guest whose clock counts instructions."""

import re

from harness import ROOT, Part, output

# Version 3 has the shortest text, so our own work weighs most there.
SCRIPT = """set -e; nfs_server.sh
nfs_mounts mount 3 127.0.0.1:/srv/home 500
nfs_mounts read 5
for log in run.log run.log.gz; do
    bpfsample --only fs --no-tables -i 2 -n 6 -o /tmp/$log
    zcat -f /tmp/$log | grep -c '^FS /mnt/project[0-9]* - [0-9]* 0 ' | sed 's/^/rows /'
    zcat -f /tmp/$log | grep ^SAMPLER | sed "s/^/$log /"
done"""


def measure(part: Part) -> None:
    text = output(ROOT / "tools/vm", "--systemd", "--skip-idle", "--package", "nfs-kernel-server",
                  "--module", "nfsd", "--module", "nfsv3", "--timeout", 600,
                  "--add", ROOT / "tests/programs/nfs_server.sh",
                  "--add", ROOT / "tools/bench/programs/nfs_mounts.c", "--", SCRIPT)
    if re.findall(r"^rows (\d+)", text, re.M) != ["3000", "3000"]:
        raise RuntimeError(f"not every mount has a row in every record: {text}")

    def guest_ms(pattern: str) -> list[float]:
        return [int(ns) / 1e6 for ns in re.findall(pattern, text, re.M)][1:]

    floor = part.figure("reading /proc/self/mountstats", "guest ms", guest_ms(r"^read (\d+)"))
    for log in "run.log", "run.log.gz":
        ours = part.figure(f"bpfsample --only fs -o {log}", "guest ms",
                           guest_ms(rf"^{log} SAMPLER \S+ \S+ \d+ (\d+)"))
        part.target(f"{log} / reading", ours / floor, 1.3)
