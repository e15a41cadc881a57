# shellcheck shell=bash
# Part of tools/vm: the small Debian of --systemd, as an archive that holds /debian.

# The packages are unpacked, not installed, which would need root. This tells the guest's dpkg.
register_packages() {
	local file
	mkdir -p var/lib/dpkg/{info,updates}
	for file in apt/archives/*.deb; do
		dpkg-deb --field "$file" Package Version Architecture Maintainer Description Provides
		printf 'Status: install ok installed\n\n'
		touch "var/lib/dpkg/info/$(dpkg-deb --field "$file" Package).list"
	done >var/lib/dpkg/status
}

configure_debian() {
	mkdir -p dev proc root run sys tmp var/{log,tmp}
	chmod 1777 tmp var/tmp
	rm -rf var/run
	ln -s ../run var/run
	cp usr/share/base-passwd/passwd.master etc/passwd
	cp usr/share/base-passwd/group.master etc/group
	printf '%s\n' 'PRETTY_NAME="bpfsample lab (Debian 12)"' ID=debian >etc/os-release
	# With no such file this would be a first boot, on which systemd enables every unit.
	touch etc/machine-id
	# Slow when emulated, and of no use here.
	find lib/systemd/system -path '*.target.wants/*' ! -name 'systemd-journald*' -delete
	rm -r lib/systemd/system-generators
	cat >etc/systemd/system/lab.service <<-END
		[Service]
		ExecStart=/lab/run
		StandardOutput=journal+console
	END
}

make_debian() { # DEBIAN_ARCH PACKAGE...
	echo "vm: fetching systemd for $1 into $LAB"
	mkdir -p tree/debian
	(
		cd tree/debian || exit
		unpack_packages "$@"
		register_packages
		rm -rf apt usr/share/{doc,info,locale,man} usr/lib/*/gconv
		configure_debian
	)
	pack tree >initrd
	rm -r tree
}

debian_directory() { # DEBIAN_ARCH FURTHER_PACKAGE...
	local list=$ROOT/tools/lab/debian-packages packages
	mapfile -t packages < <(grep '^[a-z0-9]' "$list")
	cached "debian-$1-$(cat "$list" "${BASH_SOURCE[0]}" - <<<"${*:2}" | fingerprint)" \
		make_debian "$1" "${packages[@]}" "${@:2}"
}
