/* The view is kept in the address after the #, so that it survives a reload and can be sent on. */
/* exported address */
"use strict";

const address = {
  /* Null if it has none. */
  get(key) {
    return new URLSearchParams(location.hash.slice(1)).get(key);
  },

  /* A null value removes its key. Back still leaves the page. */
  set(values) {
    const url = new URL(location.href);
    const kept = new URLSearchParams(url.hash.slice(1));

    for (const [key, value] of Object.entries(values)) {
      if (value === null)
        kept.delete(key);
      else
        kept.set(key, value);
    }
    url.hash = String(kept);
    history.replaceState(null, "", url);
  },
};
