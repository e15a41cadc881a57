# shellcheck shell=bash
# Part of tools/vm: compiles for a guest.

# Sets cppflags and ldflags. --sysroot is not enough: a cross compiler looks in its own C library
# first, which may be newer than the guest's.
set_compiler_flags() { # SYSROOT TRIPLET
	local libraries=$1/usr/lib/$2 gcc_libraries=("$1/usr/lib/gcc/$2"/*)
	cppflags=(-nostdinc -isystem "$("$2-gcc" -print-file-name=include)"
		-isystem "$1/usr/include/$2" -isystem "$1/usr/include")
	ldflags=("--sysroot=$1" "-B$libraries" "-L$libraries" "-L$1/lib/$2"
		"${gcc_libraries[@]/#/-L}" "-Wl,-rpath-link,$libraries:$1/lib/$2")
}

build_programs() ( # SYSROOT TRIPLET BUILD DESTINATION
	local cppflags ldflags log
	set_compiler_flags "$1" "$2"
	mkdir -p "$ROOT/$3"
	exec 9>"$ROOT/$3/.lock"
	flock 9
	# The settings of a make that called us are meant for the host.
	unset MAKEFLAGS MAKELEVEL CFLAGS
	log=$(make -s -C "$ROOT" -j "$(nproc)" BUILD="$3" CC="$2-gcc" AR="$2-ar" \
		CPPFLAGS="${cppflags[*]@Q}" LDFLAGS="${ldflags[*]@Q}" all 2>&1) ||
		die "cannot build for the guest:"$'\n'"$log"
	find "$ROOT/$3" -maxdepth 1 -name 'bpfsample*' -type f -executable \
		-exec install -t "$4" {} +
)

add_file() { # SYSROOT TRIPLET FILE DESTINATION
	local cppflags ldflags name=${3##*/}
	local target=$4/${name%.c}
	[[ ! -e $target ]] || die "two added files would both be named '${name%.c}': rename one"
	if [[ $name == *.c ]]; then
		set_compiler_flags "$1" "$2"
		"$2-gcc" -O2 -pthread -D_GNU_SOURCE "${cppflags[@]}" "${ldflags[@]}" \
			-o "$target" "$3" -lm || die "cannot compile $3"
	else
		cp -RL "$3" "$target"
		chmod -R u+w,a+rX "$target"
	fi
}
