/* Unpacks a series of gzip members, and finds the next whole one after a damaged one. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

enum gunzip_result {
	GUNZIP_TEXT, /* some was added, and there may be more */
	GUNZIP_HUNGRY, /* all that was fed is unpacked */
	GUNZIP_DAMAGE, /* what is added next does not continue what was added before */
	GUNZIP_BOMB,
};

/* Beyond the first 16 MiB. Logs pack by a factor of 5 to 50. */
#define GUNZIP_RATIO_MAX 300

struct gunzip;

#define GZIP_MAGIC "\x1f\x8b\x08"

/* The first member with no name and no time, as the sampler writes them; or NULL. */
const char *gunzip_find_log_member(struct span bytes);

/* `offset` is that of the first byte to be fed, in its file. */
struct gunzip *gunzip_new(uint64_t offset);
void gunzip_free(struct gunzip *gunzip);
void gunzip_feed(struct gunzip *gunzip, struct span packed);

/* The next member has about so much text. If all of it is fed, it is unpacked in one go. */
void gunzip_expect(struct gunzip *gunzip, size_t text_bytes);

/* True if the next member is probably not fed to its end, which makes it slower to unpack. */
bool gunzip_runs_low(const struct gunzip *gunzip);

/* With `at_end`, nothing more will be fed. A last member that is cut short is no damage. */
enum gunzip_result gunzip_unpack(struct gunzip *gunzip, bool at_end, struct buffer *text);

/* A place in the text: its member's offset in the file, and in these low bits that in the member.
 */
#define GUNZIP_MEMBER_SHIFT 24

/* The place so many bytes before the end of the text given, or else the start of its member. */
uint64_t gunzip_position(const struct gunzip *gunzip, size_t bytes_back);
