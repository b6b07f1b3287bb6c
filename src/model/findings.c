#include "model/findings.h"

#define NAME(id, name, traits, explained) [id] = (name),
#define TRAITS(id, name, traits, explained) [id] = (traits),
static const char *const names[] = {BW_FINDINGS(NAME)};
static const unsigned traits[] = {BW_FINDINGS(TRAITS)};

const bw_vocabulary bw_finding_words = {names, BW_FINDING_END, BW_FINDING_END};

const char *bw_finding_name(const bw_finding *finding) {
    return bw_word_name(&bw_finding_words, finding->id, finding->foreign.id);
}

bool bw_finding_is(bw_finding_id id, bw_finding_trait trait) {
    return (traits[id] & trait) != 0;
}

#define EXPLAINED(id, name, traits, explained) [id] = (explained),

bool bw_finding_explained(bw_finding_id id, bw_word_set causes) {
    static const bw_word_set explained[] = {BW_FINDINGS(EXPLAINED)};
    for (bw_finding_id cause = BW_NO_FINDING; cause < BW_FINDING_END; cause++)
        if (causes & BW_BIT(cause) && explained[cause] & BW_BIT(id))
            return true;
    return false;
}
