# shellcheck shell=bash
# Part of tools/vm: lays out a guest's files. A cached archive holds what all guests share; the
# kernel unpacks each run's own archive over it.

# These take the place of busybox's applets of the same name.
readonly GUEST_PROGRAMS=(bin/busybox bin/dash bin/ip usr/bin/rdma usr/bin/lscpu usr/bin/free
	usr/bin/setpriv usr/bin/strace sbin/mkfs.ext4)
# Opened with dlopen, so no program's header names them.
readonly GUEST_LIBRARIES=(libpfm.so.4 libgcc_s.so.1)

pack() { # TREE
	(cd "$1" && find . -print0 | cpio --null --create --format=newc --owner=0:0 --quiet)
}

needed_libraries() { # TRIPLET FILE...
	# readelf complains of files that are not programs, and goes on.
	{ "$1-readelf" --dynamic "${@:2}" 2>/dev/null || true; } |
		sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u
}

# Copies the libraries that the files need, directly or not. The guest's loader reports any that
# the sysroot lacks.
stage_libraries() { # SYSROOT TRIPLET TREE FILE...
	local directory=$3/lib/$2 copied=() name library
	mkdir -p "$directory"
	for name in $(needed_libraries "$2" "${@:4}"); do
		for library in "$1"/{,usr/}lib/"$2/$name"; do
			[[ -e $library && ! -e $directory/$name ]] || continue
			cp "$library" "$directory"
			copied+=("$library")
		done
	done
	((${#copied[@]} == 0)) || stage_libraries "$1" "$2" "$3" "${copied[@]}"
}

# Copies the modules and those they need, named so that they sort in the order of loading.
stage_modules() { # KERNEL TREE MODULE...
	local plan module number=1000
	plan=$(modprobe --config /dev/null --dirname "$1" --set-version "$(ls "$1/lib/modules")" \
		--show-depends --all "${@:3}") || die "--module names a module that this kernel lacks"
	mkdir -p "$2/lab/modules"
	sed -n 's/^insmod \(.*\.ko[.a-z]*\).*/\1/p' <<<"$plan" | awk '!seen[$0]++' |
		while read -r module; do
			# With --force, xz passes an uncompressed file through.
			xz --decompress --stdout --force "$module" \
				>"$2/lab/modules/$number-$(basename "$module" .xz)"
			number=$((number + 1))
		done
}

make_base() { # SYSROOT TRIPLET LOADER
	local programs=("${GUEST_PROGRAMS[@]/#/$1/}") libraries=() name
	for name in "${GUEST_LIBRARIES[@]}"; do
		libraries+=("$(find "$1"/{,usr/}lib/"$2" -maxdepth 1 -name "$name")")
	done
	mkdir -p tree/{bin,dev,etc,proc,root,run,sys,tmp,usr,var,"lib/$2"}
	chmod 1777 tree/tmp
	ln -s ../run tree/var/run
	ln -s bin tree/sbin
	ln -s ../bin tree/usr/bin
	ln -s ../bin tree/usr/sbin
	ln -s dash tree/bin/sh
	ln -s ../proc/self/mounts tree/etc/mtab
	cp "${programs[@]}" tree/bin
	cp "${libraries[@]}" "tree/lib/$2"
	install -D "$1/$3" "tree/$3"
	stage_libraries "$1" "$2" tree "${programs[@]}" "${libraries[@]}"

	cp "$1/etc/mke2fs.conf" tree/etc
	printf '%s\n' root:x:0:0:root:/root:/bin/sh \
		nobody:x:65534:65534:nobody:/nonexistent:/bin/false >tree/etc/passwd
	printf '%s\n' root:x:0: nogroup:x:65534: >tree/etc/group
	echo '127.0.0.1 localhost guest' >tree/etc/hosts
	printf '%s\n' 'NAME="bpfsample lab"' 'PRETTY_NAME="bpfsample lab (Debian 12)"' \
		ID=bpfsample-lab ID_LIKE=debian 'VERSION_ID="12"' >tree/etc/os-release
	pack tree >initrd
	rm -r tree
}

base_directory() { # SYSROOT TRIPLET LOADER
	cached "base-${1##*/sysroot-}-$(fingerprint <"${BASH_SOURCE[0]}")" make_base "$@"
}
