/* What the simulator and the OpenCL shim are told to do, and what they report back.
 *
 * BWTEST_SIM holds comma-separated flags and key=value pairs. Lines of "key value" are appended to
 * the file that BWTEST_SIM_LOG names. Both understand:
 *   fail=N    the Nth call fails, counting only calls that come by a new route; once in a run
 *   exclusive  a GPU takes one context at a time
 *   depth=N   the stack frames that make up a route (default 12)
 */
#ifndef SIM_SCRIPT_H
#define SIM_SCRIPT_H

#include <stdbool.h>

#define SIM_EXPORT __attribute__((visibility("default")))

/* Whether the text is anywhere in the script, which is quick to find out. */
bool sim_mentions(const char *key);
bool sim_flag(const char *name);
double sim_number(const char *key, double usual);
/* The same for one GPU, for which "name@CARD" and "key@CARD=value" take precedence. */
bool sim_flag_for(int card, const char *name);
double sim_number_for(int card, const char *key, double usual);
/* Whether any process of this run has logged the key. */
bool sim_logged(const char *key);
/* Takes a GPU or gives it back. With `exclusive`, false if someone else has it. */
bool sim_claim(int card, bool take);
void sim_log(const char *key, const char *text);
void sim_log_number(const char *key, long number);

/* Counts a call, and says whether it is the one to fail. */
bool sim_fails(const char *call);
/* Counts handles; what is left at exit is logged as "leaks", and the routes as "calls". */
void sim_hold(int change);

#endif
