/* A plain C program whose functions look at their return addresses. Fails if one is not its own. */
extern const char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

#define TRACED __attribute__((noinline, weak))

int sees_caller(void), jumps_to_one_that_sees(void), has_callee_that_sees(void);

static int is_foreign(const char *address)
{
	return address < __executable_start || address >= etext;
}

TRACED int sees_caller(void)
{
	return is_foreign(__builtin_return_address(0));
}

TRACED int jumps_to_one_that_sees(void)
{
	return sees_caller();
}

/* As a logger that walks the frame pointers. */
__attribute__((noinline)) static int read_frame(const char *const *frame)
{
	return is_foreign(frame[1]);
}

TRACED int has_callee_that_sees(void)
{
	return 2 * read_frame(__builtin_frame_address(0));
}

int main(void)
{
	return sees_caller() || jumps_to_one_that_sees() || has_callee_that_sees();
}
