/* Elections among replicas that are in doubt. */
#include "broker/cluster/survey.h"
#include "tests/unit/cluster/sandbox.h"

#define SILENT             \
    {                      \
        .leader_epoch = -1 \
    }
#define LOG(epoch, its_end, watermark)                                         \
    {                                                                          \
        .last_epoch = (epoch), .end = (its_end), .high_watermark = (watermark) \
    }
#define EMPTY LOG(-1, 0, 0)

struct story {
    const char *name;
    const char *standing; /* For each replica: e, c or d, or a dot if not in the last set. */
    struct survey_answer logs[3];
    struct verdict at_once;
    struct verdict after_grace;
    struct verdict unclean;
};

#define WAIT             \
    {                    \
        ELECTION_NONE, 0 \
    }
#define ALWAYS(grounds, position)             \
    {grounds, position}, {grounds, position}, \
    {                                         \
        grounds, position                     \
    }

static const struct story stories[] = {
    {"the epoch counts before the offset",
     "ccd",
     {LOG(1, 9, 0), LOG(2, 5, 0), LOG(2, 4, 0)},
     ALWAYS(ELECTION_SURVEYED, 1)},
    {"a wiped replica does not erase the other",
     "dc.",
     {EMPTY, LOG(0, 5, 0), SILENT},
     ALWAYS(ELECTION_SURVEYED, 1)},
    {"a deposed leader's later epoch counts for nothing",
     ".cc",
     {LOG(2, 4, 3), LOG(1, 8, 3), LOG(1, 7, 3)},
     ALWAYS(ELECTION_SURVEYED, 1)},
    {"an outsider wins with more of the same epoch",
     ".dd",
     {LOG(1, 9, 0), LOG(1, 8, 0), LOG(1, 7, 0)},
     ALWAYS(ELECTION_SURVEYED, 0)},
    {"an outsider wins with committed records that the others lost",
     ".dd",
     {LOG(2, 9, 9), LOG(1, 8, 0), LOG(1, 7, 0)},
     ALWAYS(ELECTION_SURVEYED, 0)},
    {"a crashed replica stands for the rest after a grace",
     "cee",
     {LOG(1, 5, 4), SILENT, SILENT},
     WAIT,
     {ELECTION_CRASHED, 0},
     {ELECTION_CRASHED, 0}},
    {"but not if it ends below a watermark",
     "ce.",
     {LOG(1, 5, 4), SILENT, LOG(1, 7, 6)},
     WAIT,
     WAIT,
     {ELECTION_UNCLEAN, 2}},
    {"a doubted replica stands for no other",
     "de.",
     {LOG(1, 5, 4), SILENT, LOG(1, 3, 3)},
     WAIT,
     WAIT,
     {ELECTION_UNCLEAN, 0}},
    {"with all of the last set wiped, every replica is waited for",
     "dd.",
     {EMPTY, EMPTY, SILENT},
     WAIT,
     WAIT,
     {ELECTION_UNCLEAN, 0}},
    {"and then the longest leads",
     "dd.",
     {EMPTY, EMPTY, LOG(0, 2, 0)},
     ALWAYS(ELECTION_SURVEYED, 2)},
    {"a stale replica leads only uncleanly",
     "ee.",
     {SILENT, SILENT, LOG(0, 2, 2)},
     WAIT,
     WAIT,
     {ELECTION_UNCLEAN, 2}},
};

static void assert_verdict(const char *name, struct verdict got, struct verdict wanted)
{
    ck_assert_msg(got.grounds == wanted.grounds && got.position == wanted.position,
                  "%s: got replica %zu on grounds %d", name, got.position, got.grounds);
}

START_TEST(the_longest_log_leads_once_enough_have_answered)
{
    for (const struct story *story = stories; story < stories + COUNT_OF(stories); story++) {
        struct assignment a = {.leader = NO_NODE, .replica_count = 3, .replicas = {1, 2, 3}};
        struct ballot ballot = {0};
        for (size_t i = 0; i < 3; i++) {
            a.eligible |= story->standing[i] == 'e' ? replica_bit(i) : 0;
            a.crashed |= story->standing[i] == 'c' ? replica_bit(i) : 0;
            a.doubted |= story->standing[i] == 'd' ? replica_bit(i) : 0;
            ballot.answered |= story->logs[i].leader_epoch == 0 ? replica_bit(i) : 0;
            ballot.answers[i] = story->logs[i];
        }
        ballot.up = ballot.answered;
        assert_verdict(story->name, ballot_verdict(&ballot, &a, false, true), story->at_once);
        assert_verdict(story->name, ballot_verdict(&ballot, &a, true, false), story->after_grace);
        assert_verdict(story->name, ballot_verdict(&ballot, &a, true, true), story->unclean);
    }
}
END_TEST

static struct ballot ballot_of(struct sandbox *s, const struct survey *survey)
{
    return survey_ballot(survey, &s->proposal, sandbox_topic(s, "t"), 0);
}

START_TEST(an_answer_counts_only_for_its_epoch_and_its_run)
{
    struct sandbox *s = &(struct sandbox){0};
    struct survey survey = {0};
    sandbox_found(s, 4);
    sandbox_create(s, "t", NODES(1, 2, 3));
    sandbox_set_in_sync(s, "t", NODES(1, 2));
    sandbox_fence(s, NODES(1, 2));
    struct survey_answer answer = {sandbox_topic(s, "t")->id, 0, 0, 0, 5, 5, 0};
    survey_note(&survey, &s->metadata, 3, 1, &answer, 10);
    ck_assert_uint_eq(ballot_of(s, &survey).answered, 0);
    answer.leader_epoch = 1;
    survey_note(&survey, &s->metadata, 4, 1, &answer, 20);
    survey_note(&survey, &s->metadata, 3, 1, &answer, 30);
    survey_note(&survey, &s->metadata, 3, 1, &answer, 40);
    ck_assert_uint_eq(ballot_of(s, &survey).answered, replica_bit(2));
    ck_assert_int_eq(ballot_of(s, &survey).opened_us, 30);
    sandbox_register(s, sandbox_next_run(s, 3));
    ck_assert_uint_eq(ballot_of(s, &survey).answered, 0);

    survey_note(&survey, &s->metadata, 3, 2, &answer, 50);
    s->proposal.survey = &survey;
    ck_assert_ok(propose_leader(&s->proposal, sandbox_topic(s, "t"), 0, ELECT_UNCLEAN, &s->err),
                 &s->err);
    sandbox_commit(s);
    ck_assert_picture(s, "t", "3 leads 1 2 3*");
    survey_clear(&survey);
    sandbox_free(s);
}
END_TEST

TEST_SUITE(survey, the_longest_log_leads_once_enough_have_answered,
           an_answer_counts_only_for_its_epoch_and_its_run);
