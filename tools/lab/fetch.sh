# shellcheck shell=bash
# Part of tools/vm: fetches Debian's kernels and libraries into $LAB.

readonly KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints $LAB/NAME. If it is absent, COMMAND first fills its working directory, which then gets
# that name in one step, so an interrupted command leaves nothing that looks complete.
cached() ( # NAME COMMAND...
	local entry=$LAB/$1
	shift
	if [[ ! -d $entry ]]; then
		mkdir -p "$LAB"
		exec 9>"$entry.lock"
		flock 9
	fi
	if [[ ! -d $entry ]]; then
		rm -rf "$entry.partial"
		mkdir "$entry.partial"
		cd "$entry.partial" || exit
		"$@" >&2
		mv "$entry.partial" "$entry"
	fi
	echo "$entry"
)

fingerprint() {
	sha256sum | cut -c 1-8
}

# The host's mirror for that archive. Hosts that are not Debian have none and get the public one.
mirror() { # LABEL PATH
	local uri
	# shellcheck disable=SC2016 # apt expands it
	uri=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
	echo "${uri:-http://deb.debian.org/$2}"
}

# Makes ./apt a private apt state with nothing installed. Of the host's settings it drops sources,
# pins and hooks, and keeps the rest, such as a proxy.
start_apt() { # SUITE DEBIAN_ARCH
	local source="deb [signed-by=$KEYRING]"
	need apt-get apt
	[[ -r $KEYRING ]] || die "$KEYRING is missing: install the package debian-archive-keyring"
	mkdir -p apt/{lists/partial,archives/partial,empty}
	touch apt/status
	echo "$source $(mirror Debian debian) $1 main" >apt/sources.list
	# Security updates for bullseye have ended.
	[[ $1 == bullseye ]] ||
		echo "$source $(mirror Debian-Security debian-security) $1-security main" \
			>>apt/sources.list
	cat >apt/config <<-END
		#clear APT::Update;
		#clear APT::Architectures;
		#clear APT::Default-Release;
		Dir::State "$PWD/apt";
		Dir::State::status "$PWD/apt/status";
		Dir::Cache "$PWD/apt";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::SourceList "$PWD/apt/sources.list";
		Dir::Etc::SourceParts "$PWD/apt/empty";
		Dir::Etc::Preferences "$PWD/apt/empty/preferences";
		Dir::Etc::PreferencesParts "$PWD/apt/empty";
		APT::Architecture "$2";
		APT::Architectures { "$2"; };
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
	END
	apt-get -c apt/config -qq --error-on=any update
}

fetch_kernel() { # DEBIAN_ARCH VERSION
	local suite=bookworm metapackage=linux-image-$1 package
	case $2 in
	5.10) suite=bullseye ;;
	6.12) metapackage=linux-image-6.12-$1 ;;
	esac
	echo "vm: fetching Linux $2 for $1 into $LAB"
	start_apt "$suite" "$1"
	package=$(apt-cache -c apt/config depends "$metapackage" |
		awk '/Depends: linux-image/ { print $2 }')
	apt-get -c apt/config -qq download "$package"
	dpkg-deb --extract ./*.deb .
	mv boot/vmlinuz-* vmlinuz
	depmod --basedir . "$(ls lib/modules)"
	rm -r apt ./*.deb
}

# Leaves the packages' own files in apt/archives.
unpack_packages() { # DEBIAN_ARCH PACKAGE...
	local file
	start_apt bookworm "$1"
	apt-get -c apt/config -qq install --download-only --no-install-recommends "${@:2}" >/dev/null
	for file in apt/archives/*.deb; do
		dpkg-deb --extract "$file" .
	done
}

fetch_sysroot() { # DEBIAN_ARCH PACKAGE...
	local file
	echo "vm: fetching libraries for $1 into $LAB"
	unpack_packages "$@"
	rm -r apt
	# Absolute links would lead to the host's files.
	find . -lname '/*' | while read -r file; do
		ln -sfnr ".$(readlink "$file")" "$file"
	done
}

kernel_directory() { # DEBIAN_ARCH VERSION
	cached "linux-$2-$1" fetch_kernel "$1" "$2"
}

sysroot_directory() { # DEBIAN_ARCH
	local packages
	mapfile -t packages < <(grep '^[a-z0-9]' "$ROOT/tools/lab/packages")
	cached "sysroot-$1-$(fingerprint <<<"${packages[*]}")" fetch_sysroot "$1" "${packages[@]}"
}
