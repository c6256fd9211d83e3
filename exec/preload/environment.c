/* Keeps the session's variables alive, whatever a program does to its environment. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload.h"

#define SESSION_PREFIX "KILN_EXEC_"
/* AddressSanitizer refuses to start behind a preloaded library, which might replace malloc. */
#define ASAN_SETTING "verify_asan_link_order"

/* Kiln's variables as the process got them, up to a null pointer. They are copies, since a program
 * may write its title over the originals. The client and libkiln.so read them too. */
KILN_EXPORT char** kiln_exec_variables;

static int starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* It calls nothing, since an allocator or a sanitizer may ask for its options before it is ready.
 */
static char* value_if_named(char* entry, const char* name) {
  for (; *name != '\0' && *name != '=' && *entry == *name; ++name) ++entry;
  return (*name == '\0' || *name == '=') && *entry == '=' ? entry + 1 : NULL;
}

char* find_variable(char* const* environment, const char* name) {
  char* value = NULL;
  for (; value == NULL && environment != NULL && *environment != NULL; ++environment) {
    value = value_if_named(*environment, name);
  }
  return value;
}

static size_t count_entries(char* const* environment, const char* start) {
  size_t count = 0;
  for (; environment != NULL && *environment != NULL; ++environment) {
    count += starts_with(*environment, start);
  }
  return count;
}

void remember_variables(char** environment) {
  if (find_variable(environment, SESSION_PREFIX "FOLDER") == NULL) return;
  char** next = kiln_exec_variables =
      calloc(count_entries(environment, "KILN_") + 1, sizeof(char*));
  for (; next != NULL && *environment != NULL; ++environment) {
    /* That one speaks of a single call of a tool, and not of what the tool starts. */
    if (starts_with(*environment, SESSION_PREFIX "OFFERED=")) continue;
    *next = starts_with(*environment, "KILN_") ? strdup(*environment) : NULL;
    if (*next != NULL) ++next;
  }
}

enum loss loss_without_session(void) {
  const char* state = find_variable(kiln_exec_variables, SESSION_PREFIX "STATE");
  return state != NULL ? (enum loss)(*state - '0') : kLosesNothing;
}

int may_have_options(char* const* environment) {
  if (loss_without_session() >= kLosesOptions) return 1;
  /* The session has judged the variables that it started with, which this one lists. */
  const char* judged = find_variable(kiln_exec_variables, SESSION_PREFIX "VARIABLES");
  for (; judged != NULL && environment != NULL && *environment != NULL; ++environment) {
    const char* entry = *environment;
    const size_t name_size = strcspn(entry, "=");
    const int is_setting = starts_with(entry, "KILN_") || starts_with(entry, "TVM_CUDA_");
    if (!is_setting || starts_with(entry, SESSION_PREFIX) || entry[name_size] == '\0') continue;
    const char* name = memmem(judged, strlen(judged), entry, name_size);
    if (name == NULL || !starts_with(name + name_size + 1, entry + name_size + 1)) return 1;
  }
  return 0;
}

/* A program that keeps a cache of kernels asks for its place here. */
KILN_EXPORT char* getenv(const char* name) {
  static void* found;
  static const char* const cache_variables[] = {KILN_CACHE_VARIABLES};
  if (kiln_exec_variables == NULL) return find_variable(environ, name);
  char* value = ((__typeof__(&getenv))find_next("getenv", &found))(name);
  for (size_t i = 0; i < sizeof(cache_variables) / sizeof(*cache_variables); ++i) {
    if (*name != *cache_variables[i] || strcmp(name, cache_variables[i]) != 0) continue;
    __typeof__(&kiln_client_cache_variable) decide = CLIENT(kiln_client_cache_variable);
    if (decide != NULL) return (char*)decide(name, value);
  }
  return value;
}

/* Writes NAME=LIST:ITEM into `entry`. */
static char* append_item(char* entry, const char* name, const char* list, const char* item) {
  stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(entry, name), "="), list), *list != '\0' ? ":" : ""), item);
  return entry;
}

/* Writes LD_PRELOAD without this library into `entry`. */
static char* remove_self(char* entry, const char* list) {
  const char* self = strstr(list, own_path());
  char* end = mempcpy(stpcpy(entry, "LD_PRELOAD="), list, self - list);
  stpcpy(end, self + strlen(own_path()));
  return entry;
}

int with_session(char* const* environment, int (*start)(void*, char* const*), void* context) {
  const int was_cleared = find_variable(environment, SESSION_PREFIX "FOLDER") == NULL;
  /* While nothing is set, a program that asks for an empty environment gets one. */
  const int has_nothing_to_lose = was_cleared && loss_without_session() == kLosesNothing &&
                                  count_entries(environment, "KILN_") == 0;
  if (kiln_exec_variables == NULL || has_nothing_to_lose) return start(context, environment);

  const char* preloaded = find_variable(environment, "LD_PRELOAD") ?: "";
  const char* asan_options = find_variable(environment, "ASAN_OPTIONS") ?: "";
  char preload_entry[sizeof("LD_PRELOAD=:") + strlen(preloaded) + strlen(own_path())];
  char asan_entry[sizeof("ASAN_OPTIONS=:" ASAN_SETTING "=0") + strlen(asan_options)];
  char* changes[count_entries(kiln_exec_variables, "") + 3];
  char** change = changes;

  const int is_preloaded = strstr(preloaded, own_path()) != NULL;
  if (access(own_path(), R_OK) != 0) {
    /* The program is entering a sandbox without Kiln, where the loader would complain. */
    static const char warning[] =
        "kiln: warning: a program starts where Kiln is not installed, so without its options\n";
    if (is_preloaded) *change++ = remove_self(preload_entry, preloaded);
    if (loss_without_session() >= kLosesOptions) {
      (void)!write(STDERR_FILENO, warning, sizeof(warning) - 1);
    }
  } else {
    if (!is_preloaded) *change++ = append_item(preload_entry, "LD_PRELOAD", preloaded, own_path());
    if (strstr(asan_options, ASAN_SETTING) == NULL) {
      *change++ = append_item(asan_entry, "ASAN_OPTIONS", asan_options, ASAN_SETTING "=0");
    }
    for (char** entry = kiln_exec_variables; *entry != NULL; ++entry) {
      const int must_return = was_cleared || starts_with(*entry, SESSION_PREFIX);
      if (must_return && find_variable(environment, *entry) == NULL) *change++ = *entry;
    }
  }
  *change = NULL;
  if (change == changes) return start(context, environment);

  char* whole[count_entries(environment, "") + (change - changes) + 1];
  char** next = whole;
  for (; environment != NULL && *environment != NULL; ++environment) {
    if (find_variable(changes, *environment) == NULL) *next++ = *environment;
  }
  memcpy(next, changes, (change - changes + 1) * sizeof(char*));
  return start(context, whole);
}
