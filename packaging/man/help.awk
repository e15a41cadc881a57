# Turns one --help text into roff.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	return text ~ /^\./ ? "\\&" text : text
}

function trimmed(text) {
	sub(/^ +/, "", text)
	return text
}

/^(Usage|   or): / || (in_usage && /^ +bpfsample /) {
	sub(/^(Usage|   or): /, "")
	print ".PP\n\\fB" roff(trimmed($0)) "\\fR\n.PP"
	in_usage = 1
	next
}
{ in_usage = 0 }

/^Options:$/ { next }

/^$/ {
	in_option = 0
	paragraph_is_due = 1
	next
}

match($0, /^  (-., |    )--[a-z0-9-]+/) {
	spellings = trimmed(substr($0, 1, RLENGTH))
	rest = substr($0, RLENGTH + 1)
	argument = match(rest, /^ ?[^ ]+/) ? substr(rest, 1, RLENGTH) : ""
	print ".TP\n\\fB" roff(spellings) "\\fI" roff(argument) "\\fR"
	print roff(trimmed(substr(rest, length(argument) + 1)))
	in_option = 1
	paragraph_is_due = 0
	next
}

in_option {
	print roff(trimmed($0))
	next
}

paragraph_is_due {
	print ".PP"
	paragraph_is_due = 0
}

/^  bpfsample [a-z]+  / {
	print ".TP\n.B " $2
	sub(/^  bpfsample [a-z]+ +/, "")
	print roff($0)
	next
}

# Other indented lines are lists or examples.
/^ / {
	print ".nf\n" roff($0) "\n.fi"
	next
}

{ print roff($0) }
