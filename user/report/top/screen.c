#include "report/top/screen.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>
#include <fnmatch.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

/* Not the full block: bars in rows that touch would run together. */
#define LEVELS 7
#define TEXT_MAX 1024
#define ESCAPE_DELAY_MS 50

static const struct {
	attr_t plain, coloured;
	short colour; /* or 0 */
} looks[STYLES] = {
	[FAINT] = { A_DIM, A_DIM, 0 },
	[BAR] = { A_REVERSE, A_REVERSE, 0 },
	[HEADING] = { A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE, 0 },
	[SELECTED] = { A_REVERSE, A_REVERSE, COLOR_CYAN },
	[GRAPH] = { A_NORMAL, A_NORMAL, COLOR_GREEN },
	[WARM] = { A_BOLD, A_NORMAL, COLOR_YELLOW },
	[ALARM] = { A_BOLD, A_BOLD, COLOR_RED },
};

/* A process has one terminal. */
static SCREEN *terminal;
static bool has_colours, is_ascii;
static volatile sig_atomic_t stop_signal;

static void restore(void)
{
	/* NOLINTBEGIN(bugprone-signal-handler): a process that is dying has nothing to lose */
	if (terminal && !isendwin())
		endwin();
	/* NOLINTEND(bugprone-signal-handler) */
}

static void restore_and_die(int number)
{
	restore();
	signal(number, SIG_DFL);
	raise(number);
}

/* A second signal ends us at once, as when a read hangs. */
static void take_stop(int number)
{
	if (stop_signal && number != SIGHUP)
		restore_and_die(number);
	stop_signal = number;
}

static void catch_signals(void)
{
	static const int stops[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT };

	for (size_t i = 0; i < ARRAY_SIZE(stops); i++)
		signal(stops[i], take_stop);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		signal(faults[i], restore_and_die);
	atexit(restore);
}

int screen_open(struct error *err)
{
	const char *cure = "run it in one, or use 'bpfsample report --format line'";
	const char *name = getenv("TERM") ?: "", *no_colour = getenv("NO_COLOR");

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(err, cure, "top needs a terminal");
	setlocale(LC_CTYPE, "");
	catch_signals();
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal || !tigetstr("cup")) {
		restore();
		return error_set(err, "set TERM, as to xterm",
				 "the terminal '%s' is unknown, or cannot move its cursor", name);
	}
	/* The console's fonts lack most of the bars. */
	is_ascii = strcmp(nl_langinfo(CODESET), "UTF-8") != 0 ||
		   fnmatch("@(vt[0-9]*|linux*|ansi)", name, FNM_EXTMATCH) == 0;
	has_colours = !(no_colour && no_colour[0]) && has_colors() && start_color() == OK &&
		      use_default_colors() == OK;
	for (short style = 0; has_colours && style < STYLES; style++)
		if (looks[style].colour)
			init_pair(style, looks[style].colour, -1);
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	leaveok(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	/* Until it has been left and entered once, ncurses writes after each move of the cursor. */
	endwin();
	return 0;
}

int screen_close(void)
{
	restore();
	return stop_signal;
}

struct area screen_start(void)
{
	erase();
	return (struct area){ .height = LINES, .width = COLS };
}

void screen_show(void)
{
	refresh();
}

static void use_style(enum style style)
{
	wattr_set(stdscr, has_colours ? looks[style].coloured : looks[style].plain,
		  (short)(has_colours && looks[style].colour ? style : 0), NULL);
}

/* Gives the columns that it takes, up to `room`. What cannot be shown becomes '?'. */
static int widen(const char *text, int room, wchar_t *out)
{
	int columns = 0;

	for (size_t left = strlen(text), used; left; text += used, left -= used) {
		wchar_t c = (unsigned char)*text;

		used = c < 128 ? 1 : mbrtowc(&c, text, left, &(mbstate_t){ 0 });
		if (used > left || (is_ascii && c >= 128) || wcwidth(c) < 1) {
			used = used > left ? 1 : used;
			c = '?';
		}
		if (columns + wcwidth(c) > room)
			break;
		columns += wcwidth(c);
		*out++ = c;
	}
	*out = 0;
	return columns;
}

void screen_text(int row, int column, int width, enum style style, const char *text)
{
	wchar_t wide[TEXT_MAX + 1];
	int room = abs(width), blanks;

	/* Part of a number would be a false one. */
	if (width < 0 && (column + room > COLS || (int)strlen(text) > room))
		text = column + room > COLS ? "" : "#";
	room = room < COLS - column ? room : COLS - column;
	if (room <= 0 || wmove(stdscr, row, column) == ERR)
		return;
	blanks = room - widen(text, room < TEXT_MAX ? room : TEXT_MAX, wide);
	use_style(style);
	for (; width < 0 && blanks; blanks--)
		addch(' ');
	addwstr(wide);
	while (blanks--)
		addch(' ');
}

void screen_level(int row, int column, enum style style, double share)
{
	/* The lowest is for next to nothing, so that any work shows. */
	int level = share < 0.02 ? 0 : (int)fmin(1 + share * (LEVELS - 1), LEVELS - 1);

	use_style(level ? style : FAINT);
	if (is_ascii)
		mvaddch(row, column, (chtype) "_.:-=+#"[level]);
	else
		mvaddnwstr(row, column, &(wchar_t){ 0x2581 + level }, 1);
}

/* False if the terminal has gone. A signal that comes just before the wait ends it too. */
static bool wait_for_input(int timeout_ms, const sigset_t *mask)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct timespec timeout = timespec_of((uint64_t)timeout_ms * NS_PER_MS);

	if (!stop_signal)
		ppoll(&input, 1, timeout_ms < 0 ? NULL : &timeout, mask);
	return !(input.revents & (POLLHUP | POLLERR | POLLNVAL));
}

int screen_key(int timeout_ms)
{
	bool is_there = true;
	sigset_t all, waiting_mask;
	int code;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &waiting_mask);
	code = getch();
	if (code == ERR && timeout_ms)
		is_there = wait_for_input(timeout_ms, &waiting_mask);
	sigprocmask(SIG_SETMASK, &waiting_mask, NULL);
	if (stop_signal || !is_there)
		return PRESSED_QUIT;
	code = code == ERR ? getch() : code;
	if (code == ('L' & 0x1f))
		clearok(curscr, true);
	return code == ERR ? PRESSED_NOTHING : code == KEY_ENTER ? '\n' : code;
}
