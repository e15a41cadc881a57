# shellcheck shell=bash
# Bash completion for bpfsample. Commands and options come from the program's own --help.

# Prints a line for each option: its spellings, its argument and its description, split by |.
_bpfsample_options() { # PROGRAM [COMMAND]
	"$@" --help 2>/dev/null | sed -E ':join; N; s/\n {8,}/ /; t join; P; D' |
		sed -nE 's/^  ((-.), |    )(--[a-z0-9-]+)( ([^ ]+)|\[=[^ ]*)? +/\2 \3|\5|/p'
}

_bpfsample_commands() { # PROGRAM
	"$1" --help 2>/dev/null | sed -nE 's/^  bpfsample ([a-z]+) .*/\1/p'
}

_bpfsample_values() { # PROGRAM ARGUMENT DESCRIPTION
	case $2 in
	FORMAT) sed -E 's/\([^)]*\)//g; s/[;:].*//; s/,| or / /g' <<<"$3" ;;
	GROUP) "$1" groups 2>/dev/null | sed -nE 's/^ *([A-Z][A-Z0-9_]+)  .*/\1/p' ;;
	SOURCES) echo all && "$1" --help 2>/dev/null | sed -nE 's/,//g; s/^Sources [a-z ]+: //p' ;;
	IFACE) echo none && command ls /sys/class/net ;;
	PORT)
		echo none
		compgen -G '/sys/class/infiniband/*/ports/*' | sed -E 's|.*/(.*)/ports/|\1:|'
		;;
	esac
}

_bpfsample() {
	local program=${1/#\~\//$HOME/} current=$2 previous=$3 command=() words='' i
	local spellings argument description listed=''
	COMPREPLY=()

	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
		return
	done
	if ((COMP_CWORD > 1)) && _bpfsample_commands "$program" | grep -qxF -- "${COMP_WORDS[1]}"; then
		command=("${COMP_WORDS[1]}")
	fi
	# Bash splits --format=csv into three words.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}

	while IFS='|' read -r spellings argument description; do
		if [[ $argument && " $spellings " == *" $previous "* ]]; then
			words=$(_bpfsample_values "$program" "$argument" "$description")
			# In a list, complete the last name.
			[[ $argument != SOURCES || $current != *,* ]] || listed=${current%,*},
			break
		fi
		[[ $current != -* ]] || words+=" $spellings"
	done < <(_bpfsample_options "$program" "${command[@]}")

	if [[ -z $argument && $current != -* ]]; then
		((COMP_CWORD > 1)) || words=$(_bpfsample_commands "$program")
		[[ ${command[*]} != groups ]] || words=$(_bpfsample_values "$program" GROUP '')
	fi
	# Not compgen -W, which would expand what an interface's name holds.
	while read -r i; do
		[[ -z $i || $listed$i != "$current"* ]] || COMPREPLY+=("$listed$i")
	done <<<"${words// /$'\n'}"
}

complete -o default -F _bpfsample bpfsample
