#include "tests/unit/format/transcript.h"

#define TWO_ROWS "{`a`:1,`b`:`x`}\n{`a`:2,`b`:`y`}\n"

START_TEST(delimiters_are_found)
{
    CHECK_EXAMPLES(
        FORMAT_CSV, {"a,b\n1,x\n2,y\n", TWO_ROWS, SILENT}, {"a;b\n1;x\n2;y", TWO_ROWS, SILENT},
        {"a\tb\r1\tx\r2\ty\r", TWO_ROWS, SILENT}, {"a|b\r\n1|x\n2|y\r\n", TWO_ROWS, SILENT},
        {"sep=:\na:b\n1:x\n2:y\n", TWO_ROWS, SILENT},
        {"a b\n1 x\n2 y\n", TWO_ROWS, .options.csv.delimiter = ' '},
        {"a\nx;y\nz\nw\n", "{`a`:`x;y`}\n{`a`:`z`}\n{`a`:`w`}\n", SILENT},
        {"a;b\nx,y,z;1\n", "{`a`:`x,y,z`,`b`:1}\n", SILENT},
        {"a;b\n1,5;x\n2,5\n3,5\n", "{`a`:1.5,`b`:`x`}\nbad@3\nbad@4\n", SAYS("has 1 field")},
        {"a;b,c\n1;2,3\n", "stop@1\n", SAYS("give --delimiter")});
    CHECK_EXAMPLES(
        FORMAT_TSV, {"a\nx, y\n", "{`a`:`x, y`}\n", SILENT}, {"a,b\n1,x\n2,y\n", TWO_ROWS, SILENT},
        {"a\tb\n\"Hi\" she said\t5\"\n", "{`a`:`\\`Hi\\` she said`,`b`:`5\\``}\n", SILENT});
}
END_TEST

START_TEST(quotes_protect_delimiters_line_breaks_and_spaces)
{
    CHECK_EXAMPLES(
        FORMAT_CSV,
        {"a,b\n\"1,\n\n2\", \" \"\"q\"\" \" \n", "{`a`:`1,\\n\\n2`,`b`:` \\`q\\` `}\n", SILENT},
        {"a,b\r\n\"x\r\ny\",z\r\n", "{`a`:`x\\ny`,`b`:`z`}\n", SILENT},
        {"a,b\n\"x\r\ny\",z\n", "{`a`:`x\\r\\ny`,`b`:`z`}\n", SILENT},
        {"\"a\",\"b\"\n\"1\",\"x\"\n\"2\",\"y\"", TWO_ROWS, SILENT},
        {"a,b\n\"x,y\n", "{`a`:`\\`x`,`b`:`y`}\n", .options.csv.no_quotes = true});
}
END_TEST

START_TEST(what_surrounds_the_table_is_left_out)
{
    CHECK_EXAMPLES(
        FORMAT_CSV, {"\n a , b ,\n\n1, x,\n  \n,,\n2 ,y,,\n\n", TWO_ROWS, SILENT},
        {"Report\na,b\n1,x\n2,y\n", TWO_ROWS, SAYS("2: taken for the header")},
        {"Report,\n,\na,b\n1,x\n2,y\n", TWO_ROWS, SAYS("3: taken for the header")},
        {"Sales, March\n\na;b\n1;x\n2;y\n", TWO_ROWS, SAYS("--header-line")},
        {"# from: a, b, c\n# on: 2024\na,b\n1,x\n2,y\n", TWO_ROWS, SAYS("3: taken")},
        {"Report\n\nland,2023,2024\nx,1,2\n", "{`land`:`x`,`2023`:1,`2024`:2}\n", SAYS("3: taken")},
        {"p,q\na,b\n1,x\n2,y\n", TWO_ROWS, .options.csv.header_line = 2},
        {"a,b\n1,x\n\ufeffa,b\n2,y\n", TWO_ROWS, SAYS("3: the header is repeated")},
        {"a,b\n", "", SILENT}, {"\n\n", "", SILENT},
        {"a,b\n", "stop@2\n", SAYS("no header row"), .options.csv.header_line = 9});
}
END_TEST

START_TEST(rows_of_units_and_totals_are_pointed_out)
{
    CHECK_EXAMPLES(FORMAT_CSV, {"a,b\nkg,\n1,x\n2,y\n", "stop@2\n", SAYS("--data-line 3")},
                   {"Sales, March\n\na,b\n1,x\n2,y\n", "stop@3\n", SAYS("--header-line 3")},
                   {"a,b\nkg,\n1,x\n2,y\n", TWO_ROWS, .options.csv.data_line = 3},
                   {"b,a\nx,1\nTotal,1\n", "{`b`:`x`,`a`:1}\n{`b`:`Total`,`a`:1}\n",
                    SAYS("3: this looks like")},
                   {"b,a\nx,1\nTOTAL,1\n", "{`b`:`x`,`a`:1}\n", .options.csv.skip_totals = true});
}
END_TEST

START_TEST(a_first_row_of_data_is_not_taken_for_names)
{
    CHECK_EXAMPLES(FORMAT_CSV, {"1,x\n2,y\n", "stop@1\n", SAYS("give --no-header")},
                   {"1,x\n", "{`column_1`:1,`column_2`:`x`}\n", .options.csv.no_header = true},
                   {"1,x\n2,y\n", TWO_ROWS, .options.csv = {.no_header = true, .columns = "a,b"}},
                   {"p,q\n1,x\n2,y\n", TWO_ROWS, .options.csv.columns = "a,b"},
                   {"id,1\nx,2\n", "{`id`:`x`,`1`:2}\n", .options.csv.header_line = 1});
}
END_TEST

START_TEST(a_rotated_file_may_repeat_change_or_lack_the_header)
{
    CHECK_EXAMPLES(
        FORMAT_CSV, {"1,x\n2,y\n", TWO_ROWS, .options.csv.earlier_header = "a,b"},
        {"a,b\n1,x\n2,y\n", TWO_ROWS, .options.csv.earlier_header = "a,b"},
        {"a,b\n1,x\n2,y\n", TWO_ROWS, .options.csv.earlier_header = "b,c,a"},
        {"p,b\n", "{`a`:`p`,`b`:`b`}\n", .options.csv.earlier_header = "a,b"},
        {"1,x\n2,y\n", TWO_ROWS,
         .options.csv = {.earlier_header = "a,b", .header_line = 2, .data_line = 4}},
        {"p,q\n1,x\n2,y\n", TWO_ROWS, .options.csv = {.earlier_header = "p,q", .columns = "a,b"}},
        {"p,q\n", "{`a`:`p`,`b`:`q`}\n", .options.csv.earlier_header = "a,b"});
}
END_TEST

START_TEST(names_are_tidied_without_being_merged)
{
    CHECK_EXAMPLES(FORMAT_CSV, {"A ,\u00a0B\n1,x\n2,y\n", TWO_ROWS, SAYS("--keep-case")},
                   {"GRÖSSE,userId,Power (MW)\n1,2,3\n", "{`grösse`:1,`userId`:2,`power (MW)`:3}\n",
                    SAYS("case")},
                   {"A,B\n1,2\n", "{`A`:1,`B`:2}\n", .options.csv.keep_case = true},
                   {"t,T\n1,2\n", "{`t`:1,`T`:2}\n", SILENT},
                   {"a,a,a_2\n1,2,3\n", "{`a`:1,`a_3`:2,`a_2`:3}\n", SAYS("column 2 becomes")},
                   {",a\nx,y\n", "{`column_1`:`x`,`a`:`y`}\n", SILENT},
                   {"wind speed\n1.50\n", "{`wind speed`:1.50} | 1.50\n",
                    .options.fields = WORDS("Wind_Speed")},
                   {"a,b\n1,x\n", "stop@1\n", SAYS("the columns are \"a\", \"b\""),
                    .options.fields = WORDS("c")});
}
END_TEST

START_TEST(typing_loses_nothing)
{
    CHECK_EXAMPLES(
        FORMAT_CSV, {"a\n10001\n00123\n", "{`a`:`10001`}\n{`a`:`00123`}\n", SILENT},
        {"a,b\n9007199254740991,9007199254740992\n",
         "{`a`:9007199254740991,`b`:`9007199254740992`}\n", SILENT},
        {"a,b,c\n1.10,10.357019999999999,-0\n", "{`a`:1.10,`b`:10.357019999999999,`c`:-0}\n",
         SILENT},
        {"a,b,c,d\n+4930123,12E5,1.5E+03,1.0e999\n",
         "{`a`:`+4930123`,`b`:`12E5`,`c`:1.5E+03,`d`:`1.0e999`}\n", SILENT},
        {"a;b;c\n192.168.100.200;555 123 456;1.2.10\n",
         "{`a`:`192.168.100.200`,`b`:`555 123 456`,`c`:`1.2.10`}\n", SILENT},
        {"a,b\nNA,NA\nFR,1\n", "{`a`:`NA`,`b`:null}\n{`a`:`FR`,`b`:1}\n", SILENT},
        {"a\n1\n$2\n3\n", "{`a`:1}\n{`a`:`$2`}\n{`a`:3}\n", SAYS("3: \"$2\" in column \"a\"")},
        {"a,b\nTRUE,\nfalse,\n", "{`a`:true,`b`:null}\n{`a`:false,`b`:null}\n", SILENT},
        {"a\n2024-01-02 03:04:05.60+01\n", "{`a`:`2024-01-02 03:04:05.60+01`}\n", SILENT},
        {"a,b\n-,NA\n1,NA\n", "{`a`:null,`b`:`NA`}\n{`a`:1,`b`:`NA`}\n",
         .options.csv.nulls = WORDS("-")},
        {"a,b\n1,2\n", "{`a`:`1`,`b`:2}\n", .options.csv.text = WORDS("A")},
        {"a,b\n1,NA\n", "{`a`:`1`,`b`:`NA`}\n", .options.csv.text = WORDS("*")});
}
END_TEST

START_TEST(the_decimal_mark_is_shown_by_the_file_or_asked_for)
{
    CHECK_EXAMPLES(
        FORMAT_CSV, {"a;b\n1.234;12,5\n", "{`a`:1234,`b`:12.5}\n", SILENT},
        {"a;b\n1.234;12.5\n", "{`a`:1.234,`b`:12.5}\n", SILENT},
        {"a;b\n1\u00a0234,50;\u2212,5\n", "{`a`:1234.50,`b`:-0.5}\n", SILENT},
        {"a,b\n1.234,x\n", "{`a`:1.234,`b`:`x`}\n", SILENT},
        {"a,b\n\"1,234\",0.5\n", "{`a`:1234,`b`:0.5}\n", SILENT},
        {"a,b\n\"1,5\",x\n", "{`a`:`1,5`,`b`:`x`}\n", SAYS("--decimal-mark")},
        {"a,b\n\"1,5\",x\n", "{`a`:1.5,`b`:`x`}\n", .options.csv.decimal_mark = ','},
        {"a;b\n1;x\n1.234;x\n", "stop@3\n", SAYS("\"1.234\" in column \"a\" could have")},
        {"a,b\n\"1,234\",x\n", "stop@2\n", SAYS("--decimal-mark")},
        {"a;b\n1,234;x\n", "{`a`:1.234,`b`:`x`}\n", .options.csv.decimal_mark = ','},
        {"a;b\n1,234;x\n", "{`a`:1234,`b`:`x`}\n", .options.csv.decimal_mark = '.'});
}
END_TEST

START_TEST(the_order_of_a_date_is_shown_by_the_file_or_asked_for)
{
    CHECK_EXAMPLES(
        FORMAT_CSV,
        {"a\n01/02/2024\n13/02/2024\n", "{`a`:`2024-02-01`}\n{`a`:`2024-02-13`}\n", SILENT},
        {"a,b\n1/2/2024 3:04 PM,2/13/2024\n", "{`a`:`2024-01-02T15:04:00`,`b`:`2024-02-13`}\n",
         SILENT},
        {"a\n01.02.2024\n", "{`a`:`2024-02-01`} | 01.02.2024\n", .options.fields = WORDS("a")},
        {"a\n01/01/2024\n01/02/2024\n", "stop@3\n", SAYS("\"01/02/2024\" in column \"a\"")},
        {"a\n13/01/2024\n01/13/2024\n01/02/2024\n", "stop@4\n", SAYS("--date-order")},
        {"a\n01/02/24\n", "{`a`:`2024-01-02`}\n", .options.csv.date_order = DATE_MONTH_FIRST},
        {"a\n01/02/2024\n", "{`a`:`01/02/2024`}\n", .options.csv.text = WORDS("a")});
}
END_TEST

START_TEST(a_bad_row_names_its_line_and_spares_its_neighbours)
{
    CHECK_EXAMPLES(
        FORMAT_CSV,
        {"a,b\n1,\"x\nx\"\n7\n2,y\n", "{`a`:1,`b`:`x\\nx`}\nbad@4\n{`a`:2,`b`:`y`}\n",
         SAYS("has 1 field, but")},
        {"a,b\n7,8,9\n1,x\n2,y\n", "bad@2\n" TWO_ROWS, SAYS("has 3 fields")},
        {"a,b\np,q,r,s\np,q,r,s\n", "bad@2\nbad@3\n", SAYS("the header has 2")},
        {"a,b\n7,\"oops\n1,x\n2,y\n", "bad@2\n" TWO_ROWS, SAYS("never closed")},
        {"a,b\n7,\"oops\n1,x\n2,\"y\"\n", "bad@2\n" TWO_ROWS, SAYS("follows the closing quote")},
        {"a,b\n7,\"oops\n1,x\n02,y\n", "bad@2\n{`a`:`1`,`b`:`x`}\n{`a`:`02`,`b`:`y`}\n",
         SAYS("never closed")},
        {"a,b\n7,\"oops\n1,x\n2,y\n", "bad@2\n" TWO_ROWS, SAYS("longer than 9"),
         .options.row_bytes_max = 9});
}
END_TEST

TEST_SUITE(csv, delimiters_are_found, quotes_protect_delimiters_line_breaks_and_spaces,
           what_surrounds_the_table_is_left_out, rows_of_units_and_totals_are_pointed_out,
           a_first_row_of_data_is_not_taken_for_names,
           a_rotated_file_may_repeat_change_or_lack_the_header,
           names_are_tidied_without_being_merged, typing_loses_nothing,
           the_decimal_mark_is_shown_by_the_file_or_asked_for,
           the_order_of_a_date_is_shown_by_the_file_or_asked_for,
           a_bad_row_names_its_line_and_spares_its_neighbours);
