#include "client/stream/job/ledger.h"
#include "tests/unit/harness.h"

#define FIRST 0xf1
#define SECOND 0xf2

static int64_t append(struct ledger *ledger, struct note note)
{
    struct buffer value = {0};
    leat_error err;
    note.lineage = note.lineage == 0 ? FIRST : note.lineage;
    note_encode(&note, &value);
    leat_record record = {.value = buffer_bytes(&value), .offset = ledger->next_offset};
    ck_assert_ok(ledger_apply(ledger, &record, &err), &err);
    buffer_free(&value);
    return record.offset;
}

static struct note definition_of(uint32_t generation, uint64_t lineage, int64_t after_cut)
{
    static const int64_t offsets[] = {7, 9};
    return (struct note){NOTE_DEFINE, .definition = {.generation = generation,
                                                     .lineage = lineage,
                                                     .key_groups = 256,
                                                     .parallelism = 2,
                                                     .task_count = 2,
                                                     .rounds = 2,
                                                     .outline = leat_str("now"),
                                                     .base = {"stem", leat_str("then"), 2, offsets},
                                                     .after_cut = after_cut}};
}

static struct ledger given_a_job(void)
{
    struct ledger ledger = {0};
    append(&ledger, definition_of(1, FIRST, NO_CUT));
    return ledger;
}

static int64_t ask_for_cut(struct ledger *ledger, enum cut_kind kind)
{
    return append(ledger, (struct note){NOTE_CUT, .cut_kind = kind});
}

static void reach(struct ledger *ledger, int64_t cut, uint32_t task, uint32_t rounds,
                  int64_t offset)
{
    append(ledger, (struct note){NOTE_REACHED, .cut = cut, .task = task, .rounds = rounds,
                                 .offset = offset});
}

START_TEST(of_two_definitions_of_one_generation_the_first_stands)
{
    struct ledger ledger = given_a_job();
    append(&ledger, definition_of(1, SECOND, NO_CUT));
    const struct definition *current = &ledger_current(&ledger)->definition;
    ck_assert_uint_eq(current->lineage, FIRST);
    ck_assert_str_eq(current->base.stem, "stem");
    ck_assert(bytes_is(current->outline, "now") && bytes_is(current->base.outline, "then"));
    ck_assert_int_eq(current->base.offsets[1], 9);
    ledger_clear(&ledger);
}
END_TEST

START_TEST(a_cut_is_complete_when_every_task_has_ended_every_round)
{
    struct ledger ledger = given_a_job();
    int64_t cut = ask_for_cut(&ledger, CUT_MARK);
    reach(&ledger, cut, 0, 1, 10);
    ck_assert_uint_eq(ledger.least_rounds, 0);
    reach(&ledger, cut, 1, 1, 20);
    reach(&ledger, cut, 0, 2, 12);
    reach(&ledger, cut, 0, 2, 99); /* A successor's, of the same round. */
    ck_assert(ledger.cutting && ledger.least_rounds == 1);
    reach(&ledger, cut, 1, 2, 22);
    ck_assert(!ledger.cutting && !ledger.halted);
    const struct cut *kept = ledger_current(&ledger)->cuts.items;
    ck_assert(kept->offsets[0] == 12 && kept->offsets[1] == 22);
    ledger_clear(&ledger);
}
END_TEST

START_TEST(a_stop_takes_over_an_open_cut_and_halts_the_job_until_it_is_resumed)
{
    struct ledger ledger = given_a_job();
    int64_t cut = ask_for_cut(&ledger, CUT_MARK);
    ask_for_cut(&ledger, CUT_STOP);
    ask_for_cut(&ledger, CUT_MARK);
    reach(&ledger, cut, 0, 2, 1);
    reach(&ledger, cut, 1, 2, 1);
    ask_for_cut(&ledger, CUT_MARK);
    append(&ledger, (struct note){NOTE_RESUME, .cut = cut + 1});
    ck_assert(ledger.halted && ledger.cut.kind == CUT_STOP && ledger.cut.id == cut);
    append(&ledger, (struct note){NOTE_RESUME, .cut = cut});
    ck_assert(!ledger.halted && !ledger.cutting);
    append(&ledger, definition_of(2, SECOND, cut)); /* The job has gone on from that cut. */
    ck_assert_uint_eq(ledger.generations.count, 1);
    ledger_clear(&ledger);
}
END_TEST

START_TEST(late_notes_about_another_cut_or_generation_are_passed_over)
{
    struct ledger ledger = given_a_job();
    int64_t old = ask_for_cut(&ledger, CUT_STOP);
    append(&ledger, (struct note){NOTE_RESUME, .cut = old});
    int64_t cut = ask_for_cut(&ledger, CUT_STOP);
    reach(&ledger, old, 0, 2, 1);
    reach(&ledger, cut, 2, 2, 1);
    ck_assert_uint_eq(ledger.rounds[0], 0);
    append(&ledger, definition_of(2, SECOND, cut));
    append(&ledger, (struct note){NOTE_FINISHED, .task = 0});
    append(&ledger, (struct note){NOTE_FORGET, .rounds = 1});
    ck_assert(ledger.finished_count == 0 && !ledger.generations.items[0]->forgotten);
    append(&ledger, (struct note){NOTE_FORGET, .rounds = 2});
    ck_assert(ledger.generations.items[0]->forgotten);
    ledger_clear(&ledger);
}
END_TEST

START_TEST(a_note_that_is_cut_short_or_from_a_later_release_is_refused)
{
    struct ledger ledger = {0};
    struct buffer value = {0};
    struct note note = definition_of(1, FIRST, NO_CUT);
    note_encode(&note, &value);
    for (size_t size = 0; size < value.size; size++)
        ck_assert_int_eq(ledger_apply(&ledger, &(leat_record){.value = {value.data, size}}, NULL),
                         LEAT_CORRUPT);
    value.data[0]++;
    ck_assert_int_eq(ledger_apply(&ledger, &(leat_record){.value = buffer_bytes(&value)}, NULL),
                     LEAT_UNSUPPORTED);
    ck_assert_ptr_null(ledger_current(&ledger));
    buffer_free(&value);
}
END_TEST

TEST_SUITE(ledger, of_two_definitions_of_one_generation_the_first_stands,
           a_cut_is_complete_when_every_task_has_ended_every_round,
           a_stop_takes_over_an_open_cut_and_halts_the_job_until_it_is_resumed,
           late_notes_about_another_cut_or_generation_are_passed_over,
           a_note_that_is_cut_short_or_from_a_later_release_is_refused);
