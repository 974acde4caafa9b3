/* Keeps the tables of docs/settings.md equal to those of the code. A failure shows the row. */
#include "broker/settings/setting.h"
#include "common/base/fs.h"
#include "tests/unit/cluster/support.h"

#ifndef DOCS_FOLDER
#define DOCS_FOLDER "docs"
#endif

static void format_row(const struct setting *setting, bool of_topics, struct buffer *row)
{
    const char *fallback = setting->fallback == NULL ? "" : setting->fallback;
    if (setting->automatic)
        fallback = "automatic";
    buffer_format(row, "\n| `%s` | ", setting->name);
    if (of_topics && setting->broker_name != NULL)
        buffer_format(row, "`%s` | ", setting->broker_name);
    else if (of_topics)
        buffer_text(row, "none | ");
    buffer_format(row, "%s | ", fallback[0] == '\0' ? "none" : fallback);
    setting_describe_range(setting, row);
    buffer_format(row, " | %s |\n", setting->description);
}

static void assert_listed(const char *manual, const struct setting *setting, bool of_topics)
{
    struct buffer row = {0};
    format_row(setting, of_topics, &row);
    ck_assert_msg(strstr(manual, (const char *)row.data) != NULL, "the manual lacks:%s", row.data);
    buffer_free(&row);
}

static size_t count_rows(const char *manual)
{
    size_t count = 0;
    for (const char *at = manual; (at = strstr(at, "\n| `")) != NULL; at++)
        count++;
    return count;
}

START_TEST(the_manual_lists_every_setting_as_it_is_and_no_other)
{
    struct fs *docs = NULL;
    struct buffer text = {0};
    leat_error err;
    ck_assert_ok(posix_fs_open(DOCS_FOLDER, false, &docs, &err), &err);
    ck_assert_ok(fs_read_all(docs, "settings.md", &text, &err), &err);
    buffer_u8(&text, 0);
    const char *tables = strstr((const char *)text.data, "## Broker settings");
    ck_assert_ptr_nonnull(tables);
    for (size_t i = 0; i < broker_setting_count() - TOPIC_SETTING_COUNT; i++) {
        struct setting setting = broker_setting(i);
        assert_listed(tables, &setting, false);
    }
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++)
        assert_listed(tables, &topic_settings[i], true);
    ck_assert_uint_eq(count_rows(tables), broker_setting_count());
    buffer_free(&text);
    posix_fs_close(docs);
}
END_TEST

TEST_SUITE(manual, the_manual_lists_every_setting_as_it_is_and_no_other);
